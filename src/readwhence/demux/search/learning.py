"""Learning from a sample of reads: the flanks, where barcodes start, the errors and the mixture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from readwhence.demux.search.ends import BARCODE_END, BARCODE_START, Ends, weigh_ends
from readwhence.demux.search.mixture import SHOWN, Mixture
from readwhence.demux.search.probe import Errors, Probe, probe_of, stated_errors
from readwhence.engine.arrays import Bytes, Floats, Ints
from readwhence.engine.dna import CODE, N, decode
from readwhence.formats.batch import BASES, LENGTH, QUALITIES, Batch, Mates
from readwhence.formats.kits import Flanks

LONG_REACH, SHORT_REACH = 150, 32  # from a molecule's end, within which a barcode starts
SURE = 0.99  # that an end shows a barcode, for it to be learned from

_ROUNDS = 8
_FEW_READS = 500  # for the steps that weigh the reads many times over
_FLAT_SHARE = 0.05  # of the prior on where a barcode starts, which no reads take away
_LONGEST_FLANK, _FLANK_MAJORITY, _FEWEST_VOTERS = 24, 0.7, 12
_UNBARCODED_END = 0.002  # an end that shows a barcode more rarely is not searched
_ERROR_STEPS, _ERROR_SPREAD = (1.0, 0.5, 0.25), 2.0  # of the logarithms: steps, and their prior's standard deviation


@dataclass(frozen=True, eq=False)
class Search:
    barcodes: Sequence[str]
    flanks: Flanks
    errors: Errors
    starts: Floats  # [end, position]: the prior of a barcode's start, from a whole barcode before the molecule's end
    mixture: Mixture
    is_long: bool
    cuts_flank: bool = True  # whether the second flank is cut off with the barcode

    @cached_property
    def probe(self) -> Probe:
        return probe_of(self.barcodes, self.flanks, self.errors)

    @property
    def overhang(self) -> int:
        return max(map(len, self.barcodes))

    def ends(self, mates: Mates) -> Ends:
        return weigh_ends(mates, self.probe, np.pad(self.starts, ((0, 0), (len(self.flanks.before), 0))))

    def log_likelihood(self, mates: Mates) -> float:
        return float(np.log(self.mixture.evidence(self.ends(mates)).total).sum())


def some_of_reads(mates: Mates, most: int) -> Mates:
    chosen = np.sort(np.random.default_rng(0).permutation(mates[0].size)[:most])
    return tuple(batch.rows(chosen) for batch in mates)


def first_search(mates: Mates, barcodes: Sequence[str], pairs: Ints, flanks: Flanks, is_long: bool) -> Search:
    """It takes the qualities at their word, and a barcode anywhere within reach."""
    overhang, fields = max(map(len, barcodes)), mates[0].fields
    at = fields[:, QUALITIES, None] + np.minimum(np.arange(20, 80, 6), fields[:, LENGTH, None] - 1)
    usual = (
        float(np.median(stated_errors()[mates[0].data[at[fields[:, LENGTH] > 0]]])) if fields[:, LENGTH].any() else 0.01
    )
    rates = (usual / 3,) * 3 if is_long else (usual, usual / 20, usual / 20)
    starts = np.ones((2, overhang + (LONG_REACH if is_long else SHORT_REACH)))
    starts[:, :overhang] = is_long  # only a long read may begin within its barcode
    starts[:, overhang] = starts.sum(axis=1)  # so that a short barcode at the very end is sure enough to learn from
    mixture = Mixture.first_guess(pairs, len(barcodes))
    return Search(
        barcodes, flanks, Errors(*rates, 0.8, usual), starts / starts.sum(axis=1, keepdims=True), mixture, is_long
    )


def fitted(search: Search, mates: Mates) -> tuple[Search, Ends, Floats]:
    """With the mixture and the starts fitted. Also returns the ends, and the probability that each shows a barcode."""
    ends, mixture = search.ends(mates), search.mixture
    for _ in range(_ROUNDS):
        mixture = mixture.refitted(ends)
    shown, size = mixture.evidence(ends).shown, search.starts.shape[1]
    places = (ends.sites[..., BARCODE_START] + search.overhang).clip(0, size - 1)
    counts = np.array([np.bincount(own, weights > SURE, size) for own, weights in zip(places, shown, strict=True)])
    flat = np.tile(np.arange(size) >= search.overhang * (not search.is_long), (2, 1))
    starts = counts + flat * (_FLAT_SHARE * counts.sum(axis=1, keepdims=True) + size / 10) / flat.sum(
        axis=1, keepdims=True
    )
    return replace(search, mixture=mixture, starts=starts / starts.sum(axis=1, keepdims=True)), ends, shown


def learned(search: Search, mates: Mates) -> Search:
    """Flanks are learned unless they are known."""
    few = some_of_reads(mates, _FEW_READS)
    search, ends, shown = fitted(search, few)
    if search.flanks == Flanks():
        search, _, _ = fitted(_with_flanks(search, few, ends, shown), few)
    search, _, _ = fitted(_with_errors(search, few), mates)
    is_barcoded = search.mixture.states[:, SHOWN] >= min(_UNBARCODED_END, search.mixture.states[:, SHOWN].max())
    # Short reads lose no barcode, so one that lacks its partner is another library's.
    needs_both = not search.is_long and (len(mates) > 1 or bool(is_barcoded.all()))
    mixture = replace(search.mixture, needs_both=needs_both)
    return replace(search, starts=search.starts * is_barcoded[:, None], mixture=mixture)


def _with_errors(search: Search, mates: Mates) -> Search:
    """By maximum likelihood, changing one parameter at a time."""
    first = np.log(search.errors[:4])

    def tried(logs: Floats) -> tuple[float, Floats]:
        prior = -0.5 * float(np.sum(((logs - first) / _ERROR_SPREAD) ** 2))
        return with_logs(logs).log_likelihood(mates) + prior, logs

    def with_logs(logs: Floats) -> Search:
        return replace(search, errors=Errors._make([*np.exp(logs).tolist(), search.errors.usual]))

    best = tried(first)
    for step in _ERROR_STEPS:
        for change in np.diag([step, step, step, step / 2]):
            for direction in (1, -1):
                was = best[0]
                while (other := tried(best[1] + direction * change))[0] > best[0] + 1:
                    best = other
                if best[0] > was:
                    break
    return with_logs(best[1])


def bases_at(batch: Batch, reads: Ints, positions: Ints, is_reverse: bool) -> Bytes:
    """[read, position], counted from one end. N beyond the read."""
    lengths, starts = batch.fields[reads, LENGTH, None], batch.fields[reads, BASES, None]
    is_inside = (positions >= 0) & (positions < lengths)
    codes = CODE[batch.data[starts + (lengths - 1 - positions if is_reverse else positions) * is_inside]]
    return np.where(is_inside & (codes < N), codes ^ 3 * is_reverse, N).astype(np.uint8)


def _consensus(bases: Bytes) -> str:
    """Of rows that start alike, for as long as most agree. A row that has differed once has no more say."""
    found: list[int] = []
    for column in range(bases.shape[1]):
        votes = np.bincount(bases[:, column], minlength=N + 1)
        if votes[:N].max() < max(_FLANK_MAJORITY * votes.sum(), _FEWEST_VOTERS):
            break
        found.append(int(votes[:N].argmax()))
        bases = bases[bases[:, column] == found[-1]]
    return decode(np.array(found, np.uint8))


def _with_flanks(search: Search, mates: Mates, ends: Ends, shown: Floats) -> Search:
    outwards, inwards, steps = [], [], np.arange(_LONGEST_FLANK)
    for end, (sites, chances) in enumerate(zip(ends.sites, shown, strict=True)):
        batch, reads, is_reverse = mates[end % len(mates)], np.flatnonzero(chances > SURE), end == len(mates)
        outwards.append(bases_at(batch, reads, sites[reads, BARCODE_START, None] - 1 - steps, is_reverse))
        inwards.append(bases_at(batch, reads, sites[reads, BARCODE_END, None] + steps, is_reverse))
    before, after = (_consensus(np.concatenate(bases)) for bases in (outwards, inwards))
    # Constant sequence that goes on is a primer and its amplicon, and so is any in a short read. Those are the user's.
    return replace(
        search, flanks=Flanks(before[::-1], (after,)), cuts_flank=search.is_long and len(after) < _LONGEST_FLANK
    )
