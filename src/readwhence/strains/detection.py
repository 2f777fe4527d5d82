"""The smallest second strain that a sample's reads would have shown."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from readwhence.engine.arrays import Floats
from readwhence.profile.sites import SiteClasses
from readwhence.strains.likelihood import SiteModel
from readwhence.strains.species import Species
from readwhence.strains.unknown_strain import NEEDED_GAIN, gain_at

_SHARES = (0.005, 0.01, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5)
_SNPS, _MOST_DIVERGENCE = 1000, 0.05  # of the strain supposed; the latter binds only in a small virus
_DRAWS = 2000
_Z_ONE_SIDED_95 = 1.645
_LEAST_DEPTH = 1.0


def detection_limit(species: Species, shares: Sequence[float]) -> float | None:
    """The least share of one more strain that would be found 95% of the time, if any would.

    The sites of such a strain are drawn at the sample's own depths and added to its counts, and the same test is made.
    """
    if species.coverage.depth < _LEAST_DEPTH or not species.clean_counts.any():
        return None
    counts = species.clean_counts.astype(float)
    if len(shares) > 1:  # the sites of the strains found are set aside
        components = species.components(shares)
        chances = components.likelihoods * components.fit(counts).weights
        counts *= chances[:, : species.model.of_one_strain.size].sum(axis=1) / chances.sum(axis=1)
    place = bisect_left(_SHARES, True, key=lambda share: _would_be_found(species, counts, share))
    return _SHARES[place] if place < len(_SHARES) else None


def _would_be_found(species: Species, counts: Floats, share: float) -> bool:
    classes, noise = species.model.classes, species.model.noise
    random = np.random.default_rng(0)
    drawn = random.choice(len(counts), _DRAWS, p=counts / counts.sum())
    depths = np.rint((classes.showing + classes.lacking)[:, drawn]).astype(int)
    showing = random.binomial(depths, share * (1 - noise.total))
    is_transversion = random.random(_DRAWS) < 0.5
    # A true allele is read as well as any base, so better than the mean error chance, which poor bases dominate.
    error_chance = np.where(is_transversion, noise.transversion, noise.transition) / 2
    added = SiteClasses(showing, depths - showing, error_chance, is_transversion)
    model = SiteModel(SiteClasses(*(np.concatenate(pair, axis=-1) for pair in zip(classes, added, strict=True))), noise)
    length = species.chosen.known_length
    seen = min(_SNPS, _MOST_DIVERGENCE * length) * counts.sum() / (3 * length * species.coverage.is_present.mean())
    counts = np.concatenate([counts, np.full(_DRAWS, seen / _DRAWS)])
    null = model.of_one_strain
    gain = gain_at(model, null, null.fit(counts), counts, [share])
    # Twice the gain is a noncentral chi-square, whose square root has a deviation of 1.
    return math.sqrt(2 * max(gain, 0)) > math.sqrt(2 * NEEDED_GAIN) + _Z_ONE_SIDED_95
