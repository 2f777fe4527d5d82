"""Reads stacked on one genome, and the distance in SNPs that they show."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints
from readwhence.hmm.context import ALTERNATIVES, ERRORS, INSERTION, TRANSITION, TRANSVERSION
from readwhence.hmm.reads import CONTEXT_SHAPE, UNKNOWN_QUALITY
from readwhence.mapping.reference import Strands
from readwhence.strains.evidence import Evidence, forward_spans, mismatches_of, molecule_keys

ALLELE_BITS = 2  # a site is a forward place << ALLELE_BITS | a base other than the genome's

_FIXED_SHARE = 0.75
_FALSE_SITES = 10  # allowed for in a whole genome
_SURE_QUALITY, _MOST_SURE_ERRORS = 31, 0.005
_Z_95 = 1.96


def normal_below(z: float) -> float:
    return (1 + math.erf(z / math.sqrt(2))) / 2


def error_chances(rates: Floats, mismatches: Ints) -> Floats:
    """The chance of each mismatch as a sequencing error."""
    kinds = np.where(mismatches["base"] ^ mismatches["genome_base"] == 2, TRANSITION, TRANSVERSION)
    by_context = (rates.reshape(len(ERRORS), -1) / ALTERNATIVES[:, None]).astype(np.float32)
    return by_context[kinds, mismatches["context"]]


def _least_divergence(rates: Floats, mismatches: Ints, bases: int) -> float:
    """Where reads do not overlap, training cannot tell differences from errors, but stated qualities bound the errors.

    A run with many indels gets that much more allowance, in case its qualities are made up.
    """
    qualities = np.unravel_index(mismatches["context"], CONTEXT_SHAPE)[0]
    sure = mismatches["context"][(qualities >= _SURE_QUALITY) & (qualities != UNKNOWN_QUALITY)]
    if len(sure) < _FALSE_SITES:
        return 0.0
    indel_rate = rates[INSERTION:].sum(axis=0).ravel()[sure].mean()
    return float((math.sqrt(len(sure)) - _Z_95) ** 2 / bases - _MOST_SURE_ERRORS - indel_rate)


class Distance(NamedTuple):
    estimate: float
    high: float  # 97.5% upper bound
    sites: int  # that the reads agree on
    share_seen: float  # of the genome, deeply enough to tell
    least: float = 0.0  # from single reads, whose sure bases differ more often than errors could

    def chance_over(self, snps: float) -> float:
        """On the square-root scale, a Poisson count has a deviation of a half."""
        if self.least > snps or not self.share_seen:
            return float(self.least > snps)
        return normal_below(2 * (math.sqrt(self.sites) - math.sqrt((snps + _FALSE_SITES) * self.share_seen)))


@dataclass(frozen=True)
class Pileup:
    """Uniquely placed reads. Duplicates count once, and so do bases where mates overlap."""

    starts: Ints  # uint32, sorted
    ends: Ints  # likewise, on their own
    sites: Ints  # sorted, once for each read that shows it
    chances: Floats  # that each of those is an error
    least_divergence: float = 0.0

    @classmethod
    def of(cls, evidence: Evidence, strands: Strands, rows: Ints, genome: int, rates: Floats) -> "Pileup":
        rows = rows[np.unique(molecule_keys(evidence, rows, genome), return_index=True)[1]]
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
        least = _least_divergence(rates, mismatches, int((ends - starts).sum()))
        return cls(starts, ends, sites[order], error_chances(rates, mismatches), least)

    @cached_property
    def bases(self) -> int:
        return int((self.ends - self.starts).sum())

    def depth(self, places: Ints) -> Ints:
        places = places.astype(np.uint32)
        return np.searchsorted(self.starts, places, "right") - np.searchsorted(self.ends, places, "right")

    def covered(self, depth: int) -> int:
        """The number of places with at least so many reads: each lies between some start and an earlier end."""
        ends = self.ends[: max(len(self.ends) - depth + 1, 0)].astype(np.int64)
        return int((ends - np.maximum(self.starts[depth - 1 :], np.append(0, ends[:-1])[: len(ends)])).clip(0).sum())

    def distance(self, length: int) -> Distance:
        """SNPs are counted only where so many reads agree that errors, even shared ones, cannot explain them."""
        sites, showing = np.unique(self.sites, return_counts=True)
        depths = self.depth(sites >> ALLELE_BITS)
        all_mismatches = (math.sqrt(len(self.sites) + 1) + _Z_95 / 2) ** 2 / max(self.bases, 1)
        error_rate = float(np.clip(min(all_mismatches, 3 * self._error_rate(showing, depths)), 1e-4, 0.25))
        # A second read repeats an error far more often than chance: take the root of the rate for that.
        least = max(1 + math.ceil(math.log(_FALSE_SITES / (length * error_rate)) / math.log(error_rate**0.5)), 2)
        fixed = int(np.count_nonzero(showing >= np.maximum(least, _FIXED_SHARE * depths)))
        seen = self.covered(least) / length
        high = min((math.sqrt(fixed + 1) + _Z_95 / 2) ** 2 / seen if seen else np.inf, min(all_mismatches, 1) * length)
        estimate = min(fixed / seen, high) if seen else 0.0
        if estimate < (least_snps := self.least_divergence * length) < high:
            return Distance(min(len(self.sites) / self.bases * length, high), high, fixed, seen, least_snps)
        return Distance(estimate, high, fixed, seen)

    def _error_rate(self, showing: Ints, depths: Ints) -> float:
        """Where several reads overlap, the rate of mismatches that most of them do not share."""
        overlapped = self.bases - self.covered(1) + self.covered(2)
        return (showing[showing < _FIXED_SHARE * depths].sum() + 3) / max(overlapped, 1) / 3
