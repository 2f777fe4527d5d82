"""The few distributions that are needed. Importing SciPy for them would double the time of a small job."""

from statistics import NormalDist

import numpy as np

from readwhence.engine.arrays import Floats

Z_95 = 1.96


def normal_below(z: float) -> float:
    return NormalDist().cdf(z)


def poisson_surprise(count: Floats | float, expected: Floats | float) -> Floats:
    """The log-likelihood ratio, in nats, of a count that is above what was expected; 0 for any other."""
    ratio = np.maximum(np.divide(count, expected), 1)
    return np.asarray(expected * (ratio * np.log(ratio) - ratio + 1))


def upper_count(count: float) -> float:
    """A 97.5% bound on a Poisson mean. On the square-root scale, a count has a deviation of a half."""
    return float((np.sqrt(count + 1) + Z_95 / 2) ** 2)


def logit(share: Floats | float) -> Floats:
    return np.asarray(np.log(share) - np.log1p(np.negative(share)))


def logistic(log_odds: Floats | float) -> Floats:
    return np.asarray(1 / (1 + np.exp(np.negative(log_odds))))
