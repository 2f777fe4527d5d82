"""Reads stacked on one genome."""

import math
from dataclasses import dataclass

import numpy as np

from readwhence.engine.arrays import Flags, Floats, Ints, ranges
from readwhence.engine.lazy import lazy
from readwhence.hmm.context import ALTERNATIVES, ERRORS, INSERTION, TRANSITION, TRANSVERSION
from readwhence.hmm.reads import CONTEXT_SHAPE, UNKNOWN_QUALITY
from readwhence.mapping.reference import Strands
from readwhence.strains.evidence import Evidence, forward_spans, mismatches_of, molecule_copies

ALLELE_BITS = 2  # a site is a forward place << ALLELE_BITS | a base other than the genome's
FIXED_FREQUENCY = 0.98  # the share of reads that show a fixed allele
PLACES_SAMPLED = 2000

_DEEP_ENOUGH = 150
_SURE_QUALITY, _MOST_SURE_ERRORS = 31, 0.005


def error_chances(rates: Floats, mismatches: Ints) -> Floats:
    """The chance of each mismatch as a sequencing error."""
    kinds = np.where(mismatches["base"] ^ mismatches["genome_base"] == 2, TRANSITION, TRANSVERSION)
    by_context = (rates.reshape(len(ERRORS), -1) / ALTERNATIVES[:, None]).astype(np.float32)
    return by_context[kinds, mismatches["context"]]


def _sure_mismatches(rates: Floats, mismatches: Ints) -> tuple[int, float]:
    """The mismatches of high stated quality, and the most that errors could give for each base.

    A run with many indels gets that much more allowance, in case its qualities are made up.
    """
    qualities = np.unravel_index(mismatches["context"], CONTEXT_SHAPE)[0]
    sure = mismatches["context"][(qualities >= _SURE_QUALITY) & (qualities != UNKNOWN_QUALITY)]
    indel_rate = rates[INSERTION:].sum(axis=0).ravel()[sure].sum() / max(len(sure), 1)
    return len(sure), _MOST_SURE_ERRORS + float(indel_rate)


def chances_of_showing(frequencies: Floats, depths: Ints, least: Floats) -> Floats:
    """[frequency, depth]: the binomial chance that an allele shows in at least so many reads."""
    frequency = frequencies[:, None]
    missed, exactly = np.zeros((len(frequencies), len(depths))), (1 - frequency) ** depths
    for showing in range(math.ceil(least.max())):
        missed += exactly * (showing < least)
        exactly *= (depths - showing) / (showing + 1) * frequency / (1 - frequency)
    return 1 - missed


@dataclass(frozen=True)
class Pileup:
    """Uniquely placed reads. Duplicates count once, and so do bases where mates overlap."""

    starts: Ints  # uint32, sorted
    ends: Ints  # likewise, on their own
    sites: Ints  # sorted, once for each read that shows it
    chances: Floats  # that each of those is an error
    are_reversed: Flags  # whether its read is
    sure_mismatches: tuple[int, float]

    @classmethod
    def of(cls, evidence: Evidence, strands: Strands, rows: Ints, genome: int, rates: Floats) -> "Pileup":
        rows = rows[molecule_copies(evidence, rows, genome) > 0]
        places = evidence.starts[:, :, genome][rows].astype(np.int64).ravel()
        starts, ends = forward_spans(evidence, strands, rows, genome)
        ends = np.where(evidence.is_unique[:, :, genome][rows], ends, starts)
        if starts.shape[1] == 2:
            starts_inside = (starts[:, 0] <= starts[:, 1]) & (starts[:, 1] < ends[:, 0])
            starts[:, 1] = np.where(starts_inside, ends.min(axis=1), starts[:, 1])
            ends_inside = (starts[:, 1] < starts[:, 0]) & (starts[:, 0] < ends[:, 1]) & (starts[:, 0] < ends[:, 0])
            ends[:, 1] = np.where(ends_inside, starts[:, 0], ends[:, 1])
        starts, ends = starts.ravel(), ends.ravel()

        mismatches, owners = mismatches_of(evidence, evidence.aligned[:, :, genome][rows].ravel())
        place = places[owners] + mismatches["column"]
        is_reversed = place >= len(strands.bases) // 2
        place = np.where(is_reversed, len(strands.bases) - 1 - place, place)
        counted = (starts[owners] <= place) & (place < ends[owners])
        sites = (place << ALLELE_BITS | mismatches["base"] ^ 3 * is_reversed)[counted]
        order = np.argsort(sites)
        starts, ends = (np.sort(edges[starts < ends].astype(np.uint32)) for edges in (starts, ends))
        mismatches = mismatches[counted][order]
        chances, are_reversed = error_chances(rates, mismatches), is_reversed[counted][order]
        return cls(starts, ends, sites[order], chances, are_reversed, _sure_mismatches(rates, mismatches))

    @lazy
    def bases(self) -> int:
        return int((self.ends - self.starts).sum())

    def depth(self, places: Ints) -> Ints:
        places = places.astype(np.uint32)
        return np.searchsorted(self.starts, places, "right") - np.searchsorted(self.ends, places, "right")

    def covered(self, depth: int) -> int:
        """The number of places with at least so many reads: each lies between some start and an earlier end."""
        ends = self.ends[: max(len(self.ends) - depth + 1, 0)].astype(np.int64)
        return int((ends - np.maximum(self.starts[depth - 1 :], np.append(0, ends[:-1])[: len(ends)])).clip(0).sum())

    def showing(self, sites: Ints) -> tuple[Ints, Ints]:
        """Where each site's reads start in `self.sites`, and their number."""
        first = np.searchsorted(self.sites, sites)
        return first, np.searchsorted(self.sites, sites, "right") - first

    def repeated_sites(self) -> tuple[Ints, Ints]:
        """Those that two reads or more show, and how many do."""
        sites, repeats = np.unique(self.sites[1:][self.sites[1:] == self.sites[:-1]], return_counts=True)
        return sites, repeats + 1

    def likelihoods(self, sites: Ints, frequencies: Floats, least_chance: float) -> Floats:
        """[frequency of the allele, site], each site scaled to a largest of 1."""
        first, showing = self.showing(sites)
        odds = 1 / self.chances[ranges(first, showing)].clip(least_chance) - 1
        owners = np.repeat(np.arange(len(sites)), showing)
        logs = np.array([np.bincount(owners, np.log1p(share * odds), len(sites)) for share in frequencies], float)
        logs += np.log1p(-frequencies)[:, None] * (self.depth(sites >> ALLELE_BITS) - showing)
        return np.exp(logs - logs.max(axis=0))

    @lazy
    def sampled_depths(self) -> tuple[Ints, Floats]:
        """The depths that occur at evenly spaced places, and how many places each stands for."""
        first, end = (int(self.starts[0]), int(self.ends[-1])) if len(self.starts) else (0, 0)
        depths = self.depth(np.linspace(first, end, PLACES_SAMPLED)).clip(max=_DEEP_ENOUGH)
        depths, counts = np.unique(depths, return_counts=True)
        return depths, counts * (end - first) / PLACES_SAMPLED
