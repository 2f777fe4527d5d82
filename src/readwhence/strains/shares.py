"""Searching for the frequency that fits best, and turning log-likelihoods into a share with its interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats
from readwhence.engine.statistics import Z_95, logistic
from readwhence.strains.calls import Share
from readwhence.strains.species import Reference

LEAST_GAIN = 10.0  # nats, for a strain, beyond the logarithm of the number of ways in which it was looked for

# No strain's sites fit its frequency exactly. The misfit, which another strain could seem to mend, grows with them.
MISFIT_PER_SITE = 0.01  # nats

_COARSE_STEP, _FINE_STEPS = 0.6, 4  # in log odds, and how often that is halved around the best
_MAPPING_BIAS = 0.02  # in log odds; no share is known better


class Found(NamedTuple):
    """The best candidate for one more strain."""

    gain: float  # nats, beyond what is needed
    share: Share
    reference: Reference | None
    overstated: float = 0.0  # as of a `Strain`


def profile(score: Callable[[float], float], bounds: Floats, worth_refining: float) -> tuple[Floats, Floats]:
    """Log odds of frequencies within `bounds`, finest around the best, and the score of each."""
    low, high = bounds
    scores = {place: score(float(logistic(place))) for place in np.arange(high, low - 0.01, -_COARSE_STEP).tolist()}
    step = _COARSE_STEP
    for _ in range(_FINE_STEPS if max(scores.values()) > worth_refining else 0):
        best, step = max(scores, key=scores.__getitem__), step / 2
        scores |= {at: score(float(logistic(at))) for at in (best - step, best + step) if low <= at <= high}
    places = sorted(scores)
    return np.array(places), np.array([scores[place] for place in places])


def share_from(places: Floats, scores: Floats, sites_per_read: float, bias: float = 0.0) -> Share:
    """From log-likelihoods of the log odds, under a flat prior on those.

    Sites on one read are one draw from the sample, so the variance grows with `sites_per_read`.
    """
    fine = np.linspace(places[0], places[-1], 2000)
    # Deviances are about parabolic, so their square roots are about straight.
    posterior = np.exp(-(np.interp(fine, places, np.sqrt(scores.max() - scores)) ** 2))
    low, middle, high = np.interp([0.025, 0.5, 0.975], np.cumsum(posterior) / posterior.sum(), fine)
    below, above = (
        np.sqrt(max(sites_per_read, 1) * side**2 + Z_95**2 * (_MAPPING_BIAS**2 + bias**2))
        for side in (middle - low, high - middle)
    )
    return Share(*logistic(np.array([middle, middle - below, middle + above])).tolist())
