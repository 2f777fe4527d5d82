"""Shares of a sample's genome copies, with intervals from seeded draws."""

from collections.abc import Sequence

import numpy as np

from readwhence.engine.arrays import Floats
from readwhence.engine.statistics import Z_95, logistic, logit
from readwhence.strains.calls import Call, Share

_DRAWS = 4000


class Depths:
    """The depths of a sample's calls, and draws of what they may be."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self._estimates = np.array([call.depth for call in calls])
        self._draws = np.ones((len(calls), _DRAWS if len(calls) > 1 else 1))
        random = np.random.default_rng(0)
        for species in dict.fromkeys(call.species for call in calls) if len(calls) > 1 else ():
            first, *others = (number for number, call in enumerate(calls) if call.species == species)
            for number in others:
                self._draws[number] = _drawn(calls[number].share, random.standard_normal(_DRAWS))
            self._draws[first] = np.maximum(1 - self._draws[others].sum(axis=0), 1e-6)
            depth = calls[first].species_depth * random.lognormal(0, calls[first].depth_deviation, _DRAWS)
            self._draws[[first, *others]] *= depth

    def share(self, some: Sequence[int], among: Sequence[int]) -> Share:
        """That of some calls among others, which include them."""
        estimate = float(self._estimates[list(some)].sum() / self._estimates[list(among)].sum())
        draws = self._draws[list(some)].sum(axis=0) / self._draws[list(among)].sum(axis=0)
        low, high = np.quantile(draws, [0.025, 0.975]).tolist()
        return Share(estimate, min(low, estimate), max(high, estimate))


def _drawn(share: Share, deviations: Floats) -> Floats:
    """The two sides of an interval may differ in width."""
    middle, low, high = logit(np.array(share))
    return logistic(middle + deviations * np.where(deviations < 0, middle - low, high - middle) / Z_95)
