"""Which of several near-identical references a strain is.

Evidence is summed within regions of the genome, and no region counts for more than MOST_PER_REGION. So
duplicate reads, one bad site or a phage cannot make a call, however many reads repeat them.
"""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints
from readwhence.engine.jit import kernel
from readwhence.mapping.reference import Reference
from readwhence.strains.evidence import ABSENT, Evidence, forward_spans

MOST_PER_REGION = float(np.log(60))
SEPARATING = 2.0  # nats: a read that favours one genome by this much counts as separating them

_REGIONS, _LONGEST_REGION = 50, 100_000
_MOST_PER_READ = 30.0
_DRAFT_PIECES = 10


def region_size(length: int) -> int:
    return min(length // _REGIONS + 1, _LONGEST_REGION)


class Contest(NamedTuple):
    """One strain of a sample, whose other strains stay as they are."""

    evidence: Evidence
    reference: Reference
    rows: Ints
    genome: int
    others: list[int]
    odds_of_others: Floats  # their reads, for each one of this strain's

    def margins(self, rival: int) -> tuple[Ints, Floats]:
        """The reads that tell `rival` from this strain's genome, and by how much each favours the latter."""
        fits = self.evidence.fits
        rows = self.rows[(fits[:, self.genome] != fits[:, rival])[self.rows]]
        # Among all the reads of a repeat, some have an error that matches the one copy in which the genomes differ.
        both = np.ix_(rows, range(self.evidence.starts.shape[1]), [self.genome, rival])
        rows = rows[(self.evidence.is_unique[both] | (self.evidence.starts[both] == 0)).all(axis=(1, 2))]
        own, theirs = (fits[rows, genome].astype(float) for genome in (self.genome, rival))
        rest = np.logaddexp.reduce(fits[np.ix_(rows, self.others)] + np.log(self.odds_of_others), axis=1)
        rest = np.maximum(rest, np.maximum(own, theirs) - _MOST_PER_READ)
        return rows, np.logaddexp(rest, own) - np.logaddexp(rest, theirs)

    def lead_over(self, rival: int) -> float:
        rows, margins = self.margins(rival)
        lacking = np.zeros(2)
        is_shared = (self.evidence.fits[rows, self.genome] > ABSENT) & (self.evidence.fits[rows, rival] > ABSENT)
        for side, (genome, sign) in enumerate(((rival, 1), (self.genome, -1))):
            # Sequence that one genome lacks is mobile as often as not, and a draft may only seem to lack it.
            if self.reference.genomes[genome].pieces < _DRAFT_PIECES:
                lacking[side] = min((sign * margins[~is_shared]).clip(0).sum(), MOST_PER_REGION)
        rows, margins = rows[is_shared], margins[is_shared]
        # Support is counted on the map of the genome it favours: a plasmid is one region only there.
        support = self._support(rows, margins, self.genome) - self._support(rows, -margins, rival)
        return float(support + lacking[0] - lacking[1])

    def _support(self, rows: Ints, margins: Floats, genome: int) -> float:
        """The lesser sum over two staggered grids of regions, since one site may straddle a border of either."""
        places = self.evidence.starts[:, :, genome][rows].max(axis=1, initial=0).astype(np.int64)
        places = np.minimum(places, len(self.reference.strands.bases) - places)
        size = region_size(self.reference.genomes[genome].length)
        grids = (np.bincount((places + offset) // size, margins) for offset in (0, size // 2))
        return float(min(regions.clip(0, MOST_PER_REGION).sum() for regions in grids))

    def separating_sites(self, rival: int) -> Ints:
        """[site, (start, end, reads)]: the fewest stretches of the genome that meet every read in its favour."""
        rows, margins = self.margins(rival)
        starts, ends = forward_spans(self.evidence, self.reference.strands, rows[margins > SEPARATING], self.genome)
        first = np.where(ends > starts, starts, starts.max(axis=1, keepdims=True, initial=0)).min(axis=1)
        last = ends.max(axis=1, initial=0)
        order, sites = np.argsort(last), np.zeros((len(last), 3), np.int64)
        return sites[: _stab(first[order], last[order], sites)]


@kernel
def _stab(starts: Ints, ends: Ints, sites: Ints) -> int:
    count = 0
    for read in range(len(starts)):
        if count == 0 or starts[read] >= sites[count - 1, 1]:
            sites[count, 1], count = ends[read], count + 1
        sites[count - 1, 0] = max(sites[count - 1, 0], starts[read])
        sites[count - 1, 2] += 1
    return count


def settle(contest: Contest, candidates: list[int]) -> tuple[Contest, dict[int, float]]:
    """The contest of the candidate that no other beats, and each candidate's probability, highest first."""
    tried = set()
    while True:
        tried.add(contest.genome)
        leads = {rival: contest.lead_over(rival) for rival in candidates if rival != contest.genome}
        strongest = min(leads, key=lambda rival: leads[rival], default=contest.genome)
        if strongest in tried or leads[strongest] >= 0:
            break
        contest = contest._replace(genome=strongest)
    odds = {contest.genome: 1.0} | {
        rival: float(np.exp(-max(leads[rival], 0))) for rival in sorted(leads, key=lambda rival: leads[rival])
    }
    return contest, {genome: value / sum(odds.values()) for genome, value in odds.items()}
