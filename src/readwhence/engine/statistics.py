"""The few distributions that are needed. Importing SciPy for them would double the time of a small job."""

from statistics import NormalDist
from typing import Any

import numpy as np

from readwhence.engine.arrays import Floats
from readwhence.engine.jit import inline

Z_95 = 1.96


def normal_below(z: float) -> float:
    return NormalDist().cdf(z)


@inline
def poisson_deviance(count: Any, expected: Any) -> Any:
    """The log-likelihood ratio, in nats, of a count being its own mean. Of numbers, or of arrays."""
    return expected - count + count * np.log(np.maximum(count / expected, 1e-300))


@inline
def poisson_surprise(count: Any, expected: Any) -> Any:
    """That, for a count that is above what was expected; 0 for any other."""
    return poisson_deviance(np.maximum(count, expected), expected)


def upper_count(count: float) -> float:
    """A 97.5% bound on a Poisson mean. On the square-root scale, a count has a deviation of a half."""
    return float((np.sqrt(count + 1) + Z_95 / 2) ** 2)


def logit(share: Floats | float) -> Floats:
    return np.asarray(np.log(share) - np.log1p(np.negative(share)))


def logistic(log_odds: Floats | float) -> Floats:
    return np.asarray(1 / (1 + np.exp(np.negative(log_odds))))
