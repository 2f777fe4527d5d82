"""The distance in SNPs that a pileup shows."""

import math
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints
from readwhence.strains.pileup import ALLELE_BITS, Pileup, chances_of_showing

_FIXED_SHARE = 0.75
_FALSE_SITES = 10  # allowed for in a whole genome
_Z_95 = 1.96
_SHALLOW, _SITES_APART = 0.2, 5000
_MISSED_PER_ERROR = np.array([1, 3])  # a read misses a SNP by an error at it; at worst, by one beside it too


def normal_below(z: float) -> float:
    return (1 + math.erf(z / math.sqrt(2))) / 2


def upper_count(count: float) -> float:
    """A 97.5% bound. On the square-root scale, a Poisson count has a deviation of a half."""
    return (math.sqrt(count + 1) + _Z_95 / 2) ** 2


def _spread_count(sites: Ints) -> int:
    """Sites count fully only if they lie in many places: a few places may be repeats that the reference lacks."""
    _, counts = np.unique((sites >> ALLELE_BITS) // _SITES_APART, return_counts=True)
    return int(counts.clip(max=len(counts) // 8 + 1).sum())


class Distance(NamedTuple):
    estimate: float
    high: float  # 97.5% upper bound
    sites: float  # that show it
    share_seen: float  # of the genome, deeply enough to tell
    false_sites: float = _FALSE_SITES  # that errors may give in a whole genome

    @classmethod
    def counted(cls, sites: int, seen: Floats) -> "Distance":
        """`seen` is the likeliest share seen, and the least."""
        if not seen.all():
            return cls(0.0, math.inf, 0, 0.0)
        return cls(sites / seen[0], upper_count(sites) / seen[1], sites, seen[0])

    @property
    def low(self) -> float:
        fewest = max(math.sqrt(self.sites) - _Z_95 / 2, 0) ** 2
        return fewest / self.share_seen - self.false_sites if self.share_seen else -math.inf

    def chance_over(self, snps: float) -> float:
        if not self.share_seen:
            return 0.0
        return normal_below(2 * (math.sqrt(self.sites) - math.sqrt((snps + self.false_sites) * self.share_seen)))


def _error_rate(pileup: Pileup, agreeing: int) -> float:
    """Where several reads overlap, the rate of mismatches that most of them do not share; at most that of all."""
    overlapped = pileup.bases - pileup.covered(1) + pileup.covered(2)
    is_deep = overlapped > 0.99 * pileup.bases
    mismatches = len(pileup.sites) if is_deep else np.count_nonzero(pileup.depth(pileup.sites >> ALLELE_BITS) > 1)
    of_all = upper_count(len(pileup.sites)) / max(pileup.bases, 1)
    return float(np.clip(min((mismatches - agreeing + 3) / max(overlapped, 1), of_all), 1e-4, 0.25))


def _share_seen(pileup: Pileup, length: int, least: int, shown: Floats) -> Floats:
    """The share of SNPs that `least` reads, and most of those there, would show, if each does with chance `shown`."""
    depths, places = pileup.sampled_depths
    depths, places = np.append(depths[depths >= least], least), np.append(places[depths >= least], 1)
    chances = chances_of_showing(shown, depths, np.maximum(least, _FIXED_SHARE * depths))
    return pileup.covered(least) / length * np.average(chances, 1, places)


def measure_distance(pileup: Pileup, length: int, noise: float) -> Distance:
    """SNPs are counted where so many reads agree that errors, even shared ones, cannot explain them.

    Where few places are that deep, fewer reads, or single ones, may show more than their errors could.
    `noise` is the rate of errors of all kinds.
    """
    sites, showing = pileup.repeated_sites()
    is_agreed = showing >= _FIXED_SHARE * pileup.depth(sites >> ALLELE_BITS)
    sites, showing, shown = sites[is_agreed], showing[is_agreed], (1 - _MISSED_PER_ERROR * noise).clip(0.6)
    alone = Distance.counted(len(pileup.sites), shown * pileup.bases / length)
    error_rate = _error_rate(pileup, showing.sum())
    # A second read repeats an error far more often than chance: take the root of the rate for that.
    errors, repeats = length * error_rate, math.sqrt(error_rate)
    least = max(1 + math.ceil(math.log(_FALSE_SITES / errors) / math.log(repeats)), 2)

    def agreed_by(reads: int) -> Distance:
        return Distance.counted(int(np.count_nonzero(showing >= reads)), _share_seen(pileup, length, reads, shown))

    best = agreed_by(least)
    if best.share_seen < _SHALLOW:
        ways = [
            agreed_by(reads)._replace(
                sites=_spread_count(sites[showing >= reads]), false_sites=errors * repeats ** (reads - 1)
            )
            for reads in range(2, least)
        ]
        sure, most_errors = pileup.sure_mismatches
        by_qualities = alone._replace(sites=sure, false_sites=most_errors * length)
        by_qualities = by_qualities._replace(estimate=max(alone.estimate - noise * length, by_qualities.low))
        if by_qualities.low < best.high:  # or the qualities are made up
            ways.append(by_qualities)
        best = max([best, *(way for way in ways if way.low > 0)], key=lambda way: way.low)
    high = min(best.high, alone.high, length)
    return best._replace(estimate=min(best.estimate, high), high=high)
