"""Each strain's distance in SNPs from its nearest reference.

Sites are grouped by which of the strains' references have their allele. In each group, a weight is fitted for every
pattern of strains that may have it. A strain's distance is the weight of the patterns in which it departs from its
reference, scaled to the whole genome.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Flags, Floats, Ints, ranges
from readwhence.engine.statistics import normal_below, upper_count
from readwhence.profile.coordinates import PAGE
from readwhence.profile.sites import UNREAD
from readwhence.strains.likelihood import Components, joined
from readwhence.strains.recombination import WINDOW, find_clusters
from readwhence.strains.species import MOST_STRAINS_COMBINED, Species
from readwhence.strains.strain import Strain, frequency_of, signatures

_FALSE_SNPS = 10  # that artefacts and errors of the reference give in a genome
_FALSE_PER_KNOWN_SNP = 0.02  # and for each SNP between the strains, or from the genome that the reads were mapped to
_UNSEEN_SHARE = 0.2  # of SNPs, at most, in stretches too diverged for reads to be piled
_ODD_SITE_COST = 20.0  # one in so many of a reference's alleles looks like an artefact
_DEPARTURE_GAIN, _DEPARTURE_GAIN_PER_SITE = 5.0, 0.03  # nats, for a strain of a mixture to be other than its reference
_NO_PATTERN = -1


class Distance(NamedTuple):
    snps: float
    high: float  # a 97.5% upper bound
    clustered: float  # of `snps`, in recombined stretches
    identity: float
    events: float  # scattered SNPs, and stretches
    share_seen: float  # the chance that an event was seen, as far as the estimate's variance shows it
    false_snps: float
    departures: Ints  # the sites at which it more likely than not differs from its reference

    def chance_over(self, events: float) -> float:
        """On the square-root scale, the count of the events seen has a deviation of a half."""
        gap = math.sqrt(self.events) - math.sqrt(events + self.false_snps)
        return normal_below(2 * gap * math.sqrt(self.share_seen))


class _Part(NamedTuple):
    """What one group of sites adds to a strain's distance."""

    snps: float
    variance: float
    most: float  # were the strain allowed every departure that the reads do not exclude
    most_variance: float
    chances: Floats  # [class]: that a site is a departure


class _Group:
    def __init__(self, species: Species, strains: Sequence[Strain], signature: int) -> None:
        model, everyone = species.read_model if signature else species.model, (1 << len(strains)) - 1
        self._references_differ = len({strain.reference.genome for strain in strains}) > 1
        flips = {signature ^ 1 << number for number in range(len(strains))}
        patterns = set(range(everyone)) if len(strains) <= MOST_STRAINS_COMBINED else {signature, *flips}
        mixed = sorted(patterns - {0, everyone})
        absent = model.errors if not signature else Components.free(species.at(0.0), start=0.1)
        fixed = model.fixed if not signature else Components.free(species.at(1.0), start=0.5)
        odd = model.artefacts
        if signature:
            odd = Components.free(*odd.likelihoods.T, start=0.01, cost=_ODD_SITE_COST)
        at_frequencies = model.at_frequencies([round(frequency_of(pattern, strains), 6) for pattern in mixed])
        self._components = joined(absent, fixed, odd, *at_frequencies)
        labels = np.repeat([0, everyone, _NO_PATTERN, *mixed], [absent.size, fixed.size, odd.size, *[2] * len(mixed)])
        # [strain, component]: whether the strain departs from its reference
        self._departs = ((labels ^ signature) >> np.arange(len(strains))[:, None] & 1 > 0) & (labels != _NO_PATTERN)

    def part(self, counts: Ints, sites: float, number: int) -> _Part:
        """`counts` are of the sites that were read, among so many in all."""
        whole = self._components.fit(counts)
        kept, fit = np.ones(self._components.size, bool), whole
        # Where the reads cannot say which strain an allele belongs to, as few strains as possible depart.
        # Between different references, each strain has the benefit of the doubt, and the bound holds what it may be.
        for departs in np.roll(self._departs, -number * self._references_differ, 0) if len(self._departs) > 1 else ():
            trial = self._some(kept & ~departs).fit(counts)
            allowed = _DEPARTURE_GAIN + _DEPARTURE_GAIN_PER_SITE * counts.sum() * (fit.weights @ departs[kept])
            if trial.log_likelihood > fit.log_likelihood - allowed:
                kept, fit = kept & ~departs, trial
        departs, chances = self._departs[number], self._some(kept).likelihoods * fit.weights
        departing = chances @ departs[kept] / chances.sum(axis=1)
        return _Part(
            sites * float(counts @ departing / counts.sum()),
            sites**2 * fit.variance_of_sum(departs[kept]),
            sites * float(whole.weights @ departs),
            sites**2 * whole.variance_of_sum(departs),
            departing,
        )

    def _some(self, kept: Flags) -> Components:
        return Components(*(array[..., kept] for array in self._components))


def measure_distance(species: Species, strains: Sequence[Strain], number: int) -> Distance:
    sites, reference = species.sites, strains[number].reference
    is_shared = _shared_positions(species, strains[number])
    compared = int(np.count_nonzero(is_shared))
    known, first = np.unique(np.concatenate([strain.reference.sites for strain in strains]), return_index=True)
    classes = np.concatenate([strain.reference.classes for strain in strains])[first][is_shared[known // 4]]
    known = known[is_shared[known // 4]]
    is_whole = len(reference.sites) == 0 and np.diff(reference.relative.shared).sum() == species.chosen.length
    counts = sites.counts.copy() if is_whole else sites.counts_within(is_shared)
    of_known, parts, found = signatures(known, strains), [], []
    for signature in np.unique(of_known).tolist():
        own = np.bincount(classes[of_known == signature], minlength=len(counts))
        total, own[UNREAD] = own.sum(), 0
        if own.any():
            counts -= own
            parts.append(_Group(species, strains, signature).part(own, total, number))
            is_read = (of_known == signature) & (classes != UNREAD)
            found.append((known[is_read], parts[-1].chances[classes[is_read]]))
    if not counts.any():
        return Distance(0.0, compared, 0.0, math.nan, 0.0, 0.0, _FALSE_SNPS, known[:0])
    parts.append(_Group(species, strains, 0).part(counts, 3 * compared, number))
    is_new = is_shared[sites.notable // 4] & (signatures(sites.notable, strains) == 0)
    found.append((sites.notable[is_new], parts[-1].chances[sites.notable_classes[is_new]]))
    snps, variance, most, most_variance = np.sum([part[:4] for part in parts], axis=0).tolist()
    high = upper_count(most**2 / most_variance) * most_variance / most
    share = strains[number].share  # the rarer a strain, the more sites its reads stand for
    high *= (1 + _UNSEEN_SHARE) * (share.estimate / max(share.low, 1e-4)) ** 2
    high = min(high, _bound_by_mismatches(species, strains, number, compared), compared)
    share_seen = min(snps / variance, 1.0) if snps else 0.0
    positions, chances = map(np.concatenate, zip(*found, strict=True))
    if share_seen < 0.5:
        # Where few are seen, those of one window may all be a stray read's, so they are one draw.
        share_seen *= (np.bincount(positions // (4 * WINDOW), chances).clip(0, 1).sum() + 0.1) / (chances.sum() + 0.1)
        snps = snps if snps * share_seen >= 2 else 0.0  # the estimate would be the prior's
    snps = min(snps, high)
    clusters = find_clusters(positions // 4, chances, species.overlapped)
    clustered = snps * clusters.clustered / max(clusters.clustered + clusters.scattered, 1)
    events = snps - clustered + min(clusters.stretches, clustered)
    between = len(reference.sites) + (1 - strains[number].share.estimate) * len(sites.notable)
    false_snps = _FALSE_SNPS + _FALSE_PER_KNOWN_SNP * between
    if len(strains) > 1:  # where a thin strain has no read, it cannot be told which strain an allele belongs to
        false_snps += len(sites.notable) * math.exp(-share.estimate * species.coverage.depth)
    return Distance(
        snps, high, clustered, 100 * (1 - snps / compared), events, share_seen, false_snps, positions[chances > 0.5]
    )


def _shared_positions(species: Species, strain: Strain) -> Flags:
    """Those of the mapped genome that the strain's reference has, and that the sample is not shown to lack."""
    shared = strain.reference.relative.shared
    gap_starts, gap_ends = np.append(0, shared[:, 1]), np.append(shared[:, 0], species.chosen.length)
    is_shared = np.repeat(species.coverage.is_present, PAGE) & species.is_known
    is_shared[ranges(gap_starts, gap_ends - gap_starts)] = False
    return is_shared


def _bound_by_mismatches(species: Species, strains: Sequence[Strain], number: int, compared: int) -> float:
    """The distance if no mismatch were an error. Where reads do not overlap, that is all there is to go by."""
    classes, counts = species.sites.classes, species.sites.counts
    mismatches, bases = (
        counts @ classes.showing.sum(axis=0),
        counts @ (classes.showing + classes.lacking).sum(axis=0) / 3,
    )
    seen = bases * strains[number].share.low * max(1 - 3 * species.model.noise.total, 0.5)
    return (1 + _UNSEEN_SHARE) * upper_count(mismatches) / max(seen, 1) * compared + len(
        strains[number].reference.sites
    )
