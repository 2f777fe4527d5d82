"""Two strains behind one reference, told apart by alleles that no reference has.

A strain alone has each of its own alleles fixed. Beside another, they all show at its share of the sample. So do
paralogs and repeated errors, but paralogs lie in few places, and repeated errors on one strand.
"""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints
from readwhence.strains.distance import Distance, upper_count
from readwhence.strains.pileup import ALLELE_BITS, FIXED_FREQUENCY, PLACES_SAMPLED, Pileup, chances_of_showing

_SHARES = np.linspace(0.06, 0.94, 45)  # of the strain that holds most of the mixed sites; the same when reversed
_OTHERS_PARTS = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5])  # of the mixed sites, that the other strain holds
_SHARE_DEVIATION = 0.01  # at least
_ERROR_FREQUENCY = 0.04  # the rarest allele looked at, and how often an error may repeat
_LEAST_SHARE, _SHARE_PER_ERROR = 0.12, 15  # noisy reads miss a fixed allele so often that it seems mixed
_LEAST_SITES, _MOST_SITES, _ROUNDS = 20, 1000, 40
_LEAST_MIXED_PER_FIXED = 0.25
_REGIONS = 20
_LEAST_ON_BOTH_STRANDS = 0.6  # of sites with three reads or more; by chance it is over 0.75
_LEAST_GAIN, _WITHIN_95 = 30.0, 1.92  # nats
_GAIN_FOR_BOTH, _GAIN_FOR_BOTH_PER_SITE = 4.0, 0.05  # shares vary a little by site, which is no second novel strain
_NEAR_EQUAL, _SEEMING_FIXED = 0.06, 0.03


class Pair(NamedTuple):
    """The first strain is the further from the reference."""

    shares: Floats
    log_covariance: Floats  # of the shares
    distances: list[Distance]


def _least_listed(depths: Ints) -> Floats:
    return np.maximum(_ERROR_FREQUENCY * depths, 2)


def _fit(absent: Floats, likelihoods: Floats, exposures: Floats) -> tuple[Floats, Floats, Floats]:
    """EM for the rate of each kind of site, in several models at once; `likelihoods` is [..., kind, site].

    Returns each model's log likelihood, its rates for each place, and each site's chance of being of each kind.
    """
    rates = len(absent) / 3 / exposures
    for _ in range(_ROUNDS):
        weights = rates[..., None] * likelihoods / 3
        totals = absent + weights.sum(axis=-2) + 1e-300
        chances = weights / totals[..., None, :]
        score, rates = np.log(totals).sum(axis=-1) - (rates * exposures).sum(axis=-1), chances.sum(axis=-1) / exposures
    return score, rates, chances


def _are_true_alleles(pileup: Pileup, sites: Ints, chances: Floats) -> bool:
    """Whether the likely ones lie all over the genome, and show on both strands."""
    edges = np.quantile(pileup.starts[:: len(pileup.starts) // PLACES_SAMPLED + 1], np.arange(1, _REGIONS) / _REGIONS)
    by_region = np.bincount(np.searchsorted(edges, sites >> ALLELE_BITS), chances, _REGIONS)
    first, showing = pileup.showing(sites)
    reversed_so_far = np.append(0, np.cumsum(pileup.are_reversed))
    on_both = (reversed_so_far[first + showing] - reversed_so_far[first]) % showing > 0
    deep = chances * (showing >= 3)
    return bool(np.median(by_region) > 0.6 * by_region.mean() and deep @ on_both > _LEAST_ON_BOTH_STRANDS * deep.sum())


def find_pair(pileup: Pileup, length: int, least_chance: float, noise: float) -> Pair | None:
    """`least_chance` is the rate at which any read may show an allele, whatever its quality.

    `noise` is the rate of errors of all kinds.
    """
    least_share = max(_LEAST_SHARE, _SHARE_PER_ERROR * noise)
    sites, showing = pileup.repeated_sites()
    sites = sites[showing >= _least_listed(pileup.depth(sites >> ALLELE_BITS))]
    if len(sites) < _LEAST_SITES or least_share > 0.5:
        return None
    absent, fixed, *mixed = pileup.likelihoods(sites, np.array([0, FIXED_FREQUENCY, 0.2, 0.5, 0.8]), least_chance)
    if np.count_nonzero(np.max(mixed, axis=0) > 1e4 * absent + 5 * fixed) < _LEAST_SITES:
        return None
    sites = sites[absent < 0.1]
    one_in = len(sites) // _MOST_SITES + 1
    frequencies = np.array([0, _ERROR_FREQUENCY, FIXED_FREQUENCY, *_SHARES])
    table = pileup.likelihoods(sites := sites[::one_in], frequencies, least_chance)
    depths, places = pileup.sampled_depths
    # For each frequency, the number of places at which such an allele would be among `sites`.
    exposures = chances_of_showing(frequencies, depths, _least_listed(depths)) @ places / one_in + 1

    def with_mixed(by_frequency: Floats) -> Floats:
        """[others' part, share, (error, fixed, mixed), ...]"""
        own = by_frequency[3:]
        both = own + np.multiply.outer(_OTHERS_PARTS, own[::-1] - own)
        return np.stack(np.broadcast_arrays(by_frequency[1], by_frequency[2], both), axis=2)

    scores, rates, chances = _fit(table[0], with_mixed(table), with_mixed(exposures))
    price = (_GAIN_FOR_BOTH + _GAIN_FOR_BOTH_PER_SITE * len(sites)) * (_OTHERS_PARTS > 0)
    best = np.unravel_index((scores - price[:, None]).argmax(), scores.shape)
    same_side = np.abs(_SHARES - _SHARES[best[1]]) <= 0.2
    weights = np.exp(scores[best[0]] - scores[best]) * same_side
    share = np.average(_SHARES, weights=weights)
    _, fixed_snps, mixed_snps = rates[best] * length
    if (
        scores[best] - _fit(table[0], table[1:3], exposures[1:3])[0] < _LEAST_GAIN
        or min(share, 1 - share) < least_share
        or mixed_snps < _LEAST_MIXED_PER_FIXED * fixed_snps
        or not _are_true_alleles(pileup, sites, chances[best][2])
    ):
        return None

    part, most = _OTHERS_PARTS[best[0]], _OTHERS_PARTS[scores.max(axis=1) > scores.max() - _WITHIN_95].max()
    if most == _OTHERS_PARTS[-1] or abs(share - 0.5) < _NEAR_EQUAL:  # nothing says which strain holds which site
        most = 1
    seen, doubtful = float(with_mixed(exposures)[best][2] / length), chances[best][0].sum()
    distances = [
        Distance(
            snps, upper_count(seen * fixed_snps + utmost * (seen * mixed_snps + doubtful)) / seen, seen * snps, seen
        )
        for snps, utmost in ((fixed_snps + (1 - part) * mixed_snps, 1), (fixed_snps + part * mixed_snps, most))
    ]
    distances[1] = distances[1]._replace(false_sites=distances[1].false_sites + _SEEMING_FIXED * mixed_snps)
    slopes = np.array([1 / share, -1 / (1 - share)])
    variance = np.average((_SHARES - share) ** 2, weights=weights) + _SHARE_DEVIATION**2
    return Pair(np.array([share, 1 - share]), variance * np.outer(slopes, slopes), distances)
