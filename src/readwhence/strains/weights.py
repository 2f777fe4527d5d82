"""Fitting the weights of a mixture to counts of site classes."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats

_PSEUDO_SITES = 0.1  # of each component; it keeps weights positive, and defines those that the data leave open
_MOST_ROUNDS, _TOLERANCE = 100, 1e-3
_MOST_SHRINKING = 0.01  # of a weight in one round


class Fit(NamedTuple):
    weights: Floats  # [component]: the share of the sites
    log_likelihood: float  # with the weights' costs
    information: Floats  # [component, component]: the observed information about the weights' logarithms

    def variance_of_sum(self, chosen: Floats) -> float:
        weights = self.weights * chosen
        return float(weights @ np.linalg.solve(self.information, weights))


def fit_weights(likelihoods: Floats, counts: Floats, costs: Floats, start: Floats) -> Fit:
    """Maximise sum(counts * log(likelihoods @ w)) - (sum(counts) + costs) @ w, by Newton's method.

    `likelihoods` is [class, component]. A cost is the rate of an exponential prior on that component's weight.
    EM would crawl, because most sites of a rare component look just like the rest.
    """
    sites = max(counts.sum(), 1)
    prices, weights = sites + costs, start.copy()

    def objective(weights: Floats) -> float:
        return float(counts @ np.log(likelihoods @ weights) - prices @ weights + _PSEUDO_SITES * np.log(weights).sum())

    for _ in range(2):  # EM finds the order of magnitude
        weights = (weights * ((counts / (likelihoods @ weights)) @ likelihoods) + _PSEUDO_SITES) / prices
    reached = objective(weights)
    for _ in range(_MOST_ROUNDS):
        posteriors = likelihoods * weights / (likelihoods @ weights)[:, None]
        surplus = prices * weights - counts @ posteriors
        information = (posteriors.T * counts) @ posteriors + np.diag(np.maximum(surplus, _PSEUDO_SITES))
        gradient = _PSEUDO_SITES - surplus
        step = np.linalg.solve(information, gradient)
        if step @ gradient < _TOLERANCE:
            break
        stride = min(1.0, (1 - _MOST_SHRINKING) / max(-step.min(), 1e-9))
        while (trial := objective(weights * (1 + stride * step))) < reached and stride > 1e-6:
            stride /= 2
        weights, reached = weights * (1 + stride * step), trial
    return Fit(weights, float(reached + sites - _PSEUDO_SITES * np.log(weights).sum()), information)
