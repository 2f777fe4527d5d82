"""The strains of one species in a sample: as few as the data need."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from readwhence.engine.arrays import Flags, Floats, Ints
from readwhence.engine.lazy import lazy
from readwhence.hmm.model import Model
from readwhence.mapping.reference import Reference
from readwhence.strains.distance import Distance, measure_distance
from readwhence.strains.evidence import ABSENT, Evidence, forward_spans, molecule_copies
from readwhence.strains.hidden import Pair, find_pair
from readwhence.strains.identity import SEPARATING, Contest, region_size, settle
from readwhence.strains.mixture import (
    MOST_EVIDENCE,
    classes_of,
    fit_mixture,
    gains_from_adding,
    log_covariance,
    log_likelihood,
)
from readwhence.strains.pileup import Pileup
from readwhence.strains.sites import Mixed, weigh_mixture

LEAST_READS = 10
LEAST_GAIN = 10.0  # nats, for a further strain
_SHARED_WITH_SPECIES = 0.6  # of a genome's reads, that also align to the species' leading genome
_LEAST_BREADTH = 0.5  # of what the number of reads would cover by chance
_PILED_UP = 5
_MORE_THAN_AMPLICONS = 50  # many copies of fewer molecules are a marker gene's, or a typing panel's
_INSERT_SIZES = 100  # about so many are common in a library
_MOST_STRAINS, _CANDIDATES_TRIED, _READS_SURVEYED = 8, 3, 20_000


@dataclass(frozen=True)
class Sample:
    evidence: Evidence
    reference: Reference
    model: Model
    differences: Callable[[int], list[Ints]]  # as in `sites`


@dataclass(frozen=True)
class Member:
    contest: Contest
    probabilities: dict[int, float]  # of the genomes that it may be
    reads: float
    gain: float  # for its being there at all


class Species:
    def __init__(self, sample: Sample, rows: Ints, genomes: list[int], lead: int) -> None:
        """`rows` are its reads, `genomes` its references, and `lead` the one that fits most reads."""
        self.sample, self.all_rows, self.genomes, self.lead = sample, rows, genomes, lead
        self._lengths = np.array([genome.known_length for genome in sample.reference.genomes])
        self.rows, self.is_present, self.duplication = self._spread_out(rows)

    def _spread_out(self, rows: Ints) -> tuple[Ints, bool, float]:
        """The reads outside pile-ups; whether they cover the genome as a whole strain's would; and how many copies
        a read's molecule has on average, by which the variance of any count grows.

        Plasmids, and the genes that another species shares, give many reads in few places.
        """
        starts, ends = forward_spans(self.sample.evidence, self.sample.reference.strands, rows, self.lead)
        places, length = np.maximum(starts[:, 0], starts[:, -1]), self._lengths[self.lead]
        on_lead = places > 0
        if on_lead.sum() < LEAST_READS:
            return rows, False, 1.0
        span = max(int((ends - starts).sum() / on_lead.sum()), 200)
        places = places - places[on_lead].min()
        bins = places.clip(0) // (4 * span)
        counts = np.bincount(bins[on_lead])
        is_kept = ~on_lead | (counts <= _PILED_UP * (np.median(counts[counts > 0]) + 2))[bins]
        places = places[on_lead & is_kept]
        # Duplicates cover nothing new, and must not raise what is expected of the others.
        copies = molecule_copies(self.sample.evidence, rows[on_lead & is_kept], self.lead)
        molecules = max(int(np.count_nonzero(copies)), min(len(places), _MORE_THAN_AMPLICONS))
        width = int(np.clip(3 * length / molecules, min(span, length / 50), length / 50)) + 1
        hit, by_chance = np.count_nonzero(np.bincount(places // width)), -np.expm1(-molecules * width / length)
        is_present = bool(hit >= max(_LEAST_BREADTH * by_chance * length / width, LEAST_READS * 0.7))
        coinciding = len(places) / (2 * length * _INSERT_SIZES ** (starts.shape[1] - 1))
        return rows[is_kept], is_present, max(float(copies @ copies / len(places) - coinciding), 1.0)

    @lazy
    def _classes(self) -> tuple[Floats, Floats]:
        """Likelihoods for each read of a genome, over all genomes."""
        evidence = self.sample.evidence
        likelihoods, counts = classes_of((evidence.fits + evidence.copies).take(self.rows, axis=0))
        return likelihoods * (self._lengths[self.lead] / self._lengths), counts

    @lazy
    def pileup(self) -> Pileup:
        return self.pile(self.rows, self.lead)

    def pile(self, rows: Ints, genome: int) -> Pileup:
        sample = self.sample
        return Pileup.of(sample.evidence, sample.reference.strands, rows, genome, sample.model.context.rates)

    def _fit(self, genomes: list[int]) -> tuple[Floats, float]:
        likelihoods, counts = self._classes
        reads = fit_mixture(likelihoods[:, genomes], counts)
        return reads, log_likelihood(likelihoods[:, genomes], counts, reads)

    def _weigh(self, candidate: int, chosen: list[int]) -> Mixed:
        sites, length = self.sample.differences(self.lead), self._lengths[self.lead]
        own = np.setdiff1d(sites[candidate], np.concatenate([sites[genome] for genome in chosen]))
        return weigh_mixture(self.pileup, own, region_size(length), self._least_chance)

    def measure(self, pileup: Pileup, genome: int) -> Distance:
        return measure_distance(pileup, int(self._lengths[genome]), self.sample.model.noise)

    @lazy
    def distance(self) -> Distance:
        return self.measure(self.pileup, self.lead)

    @property
    def _least_chance(self) -> float:
        """Of an allele in any read. The further the sample is from the lead, the more are misplaced paralogs."""
        return float(self.distance.estimate / self._lengths[self.lead]) + 1e-5

    def pair_behind_lead(self) -> Pair | None:
        return find_pair(self.pileup, int(self._lengths[self.lead]), self._least_chance, self.sample.model.noise)

    def _choose(self) -> dict[int, Mixed | None]:
        """Add strains while both the reads and the sites call for one; then drop those that others replace."""
        likelihoods, counts = self._classes
        chosen: dict[int, Mixed | None] = {self.lead: None}
        needed = LEAST_GAIN + np.log(len(self.genomes))
        while len(chosen) < _MOST_STRAINS and (rest := [genome for genome in self.genomes if genome not in chosen]):
            reads, _ = self._fit(list(chosen))
            gains = gains_from_adding(likelihoods[:, rest], counts, likelihoods[:, list(chosen)] @ reads / reads.sum())
            hopeful = [rest[index] for index in np.argsort(-gains)[:_CANDIDATES_TRIED] if gains[index] > needed]
            tests = ((genome, self._weigh(genome, list(chosen))) for genome in hopeful)
            if not (passed := next((test for test in tests if test[1].gain > needed), None)):
                break
            chosen[passed[0]] = passed[1]
        for genome in list(chosen) if len(chosen) > 1 else ():
            others = [other for other in chosen if other != genome]
            if others and self._fit(list(chosen))[1] - self._fit(others)[1] < needed:
                del chosen[genome]
        # A strain's sites were first weighed with those that it shares with strains found after it.
        for genome, test in list(chosen.items()) if len(chosen) > 2 else ():
            if test:
                alone = self._weigh(genome, [other for other in chosen if other != genome])
                chosen[genome] = alone._replace(gain=test.gain)
        return chosen

    def _amounts(self, chosen: dict[int, Mixed | None]) -> tuple[Floats, Floats]:
        """Each strain's reads, and the covariance of their logarithms.

        All the reads give the sharper estimate. But a strain that has another's plasmid or phage lends it reads,
        so where the sites disagree, they decide.
        """
        likelihoods, counts = self._classes
        genomes = list(chosen)
        reads, _ = self._fit(genomes)
        covariance = log_covariance(likelihoods[:, genomes], counts, reads)
        tests = [test for test in chosen.values() if test]
        shares = np.array([test.frequency for test in tests])
        if len(tests) == len(chosen) - 1 > 0 and shares.sum() < 0.95 and shares.all():
            copies = reads / self._lengths[genomes]
            variances = np.array([(1 - test.frequency) / max(test.reads, 1) for test in tests])
            if (np.abs(np.log(copies[1:] / copies.sum() / shares)) > 3 * np.sqrt(variances) + 0.1).any():
                reads = np.append(1 - shares.sum(), shares) * self._lengths[genomes]
                links = np.vstack([-shares / (1 - shares.sum()), np.eye(len(tests))])
                return reads * counts.sum() / reads.sum(), links * variances @ links.T + 1 / counts.sum()
        return reads, covariance

    def members(self) -> tuple[list[Member], Floats]:
        """The strains, and the covariance of the logarithms of their reads."""
        sample = self.sample
        alone = Contest(sample.evidence, sample.reference, self.rows, self.lead, [], np.zeros(0))
        contest, probabilities = settle(alone, self.genomes)
        self.lead = contest.genome
        chosen = self._choose()
        if list(chosen) == [self.lead]:
            return [Member(contest, probabilities, len(self.rows), np.inf)], np.array([[1 / len(self.rows)]])
        genomes, tests, settled = list(chosen), list(chosen.values()), []
        reads, _ = self._amounts(chosen)
        for index, genome in enumerate(genomes):
            others = genomes[:index] + genomes[index + 1 :]
            contest = alone._replace(
                genome=genome, others=others, odds_of_others=np.delete(reads, index) / reads[index]
            )
            settled.append(settle(contest, [candidate for candidate in self.genomes if candidate not in others]))
            genomes[index] = settled[-1][0].genome
        reads, covariance = self._amounts(dict(zip(genomes, tests, strict=True)))
        gains = [test.gain if test else np.inf for test in tests]
        return [Member(*pair, *figures) for pair, *figures in zip(settled, reads, gains, strict=True)], covariance


def species_in(sample: Sample, is_usable: Flags) -> Iterator[Species]:
    """Share the reads among species, commonest first, and give those that are present."""
    fits, best = sample.evidence.fits, sample.evidence.best
    rows, is_free = np.flatnonzero(is_usable), np.ones(fits.shape[1], bool)
    while len(rows) >= LEAST_READS and is_free.any():
        survey = fits[rows[:: len(rows) // _READS_SURVEYED + 1]]
        lead = int(np.where(is_free, survey.clip(-MOST_EVIDENCE).sum(axis=0, dtype=float), -np.inf).argmax())
        suits = survey > -SEPARATING
        shared = (suits & (survey[:, [lead]] > ABSENT)).sum(axis=0) >= _SHARED_WITH_SPECIES * suits.sum(axis=0)
        is_kin = is_free & shared & (survey > ABSENT).any(axis=0)
        is_kin[lead] = True
        is_claimed = is_kin[best[rows]] | (fits[:, lead][rows] > -SEPARATING)
        species = Species(sample, rows[is_claimed], np.flatnonzero(is_kin).tolist(), lead)
        if species.is_present:
            yield species
        rows, is_free = rows[~is_claimed], is_free & ~is_kin
