"""Stretches in which sites are far denser than in the rest of the genome."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Flags, Floats, Ints, runs_of
from readwhence.engine.jit import inline, kernel
from readwhence.engine.statistics import poisson_surprise
from readwhence.profile.coordinates import PAGE

PAGES_PER_WINDOW = 4  # about a gene
WINDOW = PAGES_PER_WINDOW * PAGE

_DENSER = 3  # times the genome's rate, that a window reaches by the uneven conservation of genes alone
_UNUSUAL = 2.0  # nats, from which a window is left out of the genome's rate
_FALSE_STRETCHES = 0.2  # expected in a genome whose sites lie at random


class Clusters(NamedTuple):
    is_clustered: Flags  # [window]
    clustered: float  # the weight of the sites in those, beyond the genome's rate
    scattered: float  # that of all others
    stretches: int

    @property
    def stretch_of_window(self) -> Ints:
        """Numbered from 1, with 0 outside any."""
        starts = np.diff(self.is_clustered, prepend=False) & self.is_clustered
        return np.asarray(np.cumsum(starts) * self.is_clustered)


def by_window(by_page: Ints) -> Floats:
    return np.add.reduceat(by_page, np.arange(0, len(by_page), PAGES_PER_WINDOW)).astype(float)


@inline
def mark_clustered(counts: Floats, seen: Floats, surprise: float, is_clustered: Flags) -> float:
    """Mark the windows whose count beats `surprise`, in nats; or by default, what chance seldom gives in a genome.

    Return the genome's rate, which is taken from the other windows.
    """
    total = all_seen = windows_seen = 0.0
    for window in range(len(counts)):
        total, all_seen, windows_seen = (
            total + counts[window],
            all_seen + seen[window],
            windows_seen + (seen[window] > 0),
        )
        is_clustered[window] = False
    rate, dense = (total + 1) / (all_seen + 1), 0
    while True:  # each round leaves out the densest windows, and so lowers the rate
        denser, sites, positions = 0, total + 1, all_seen + 1
        for window in range(len(counts)):
            if _is_dense(counts[window], rate * (seen[window] + 1), _UNUSUAL):
                denser, sites, positions = denser + 1, sites - counts[window], positions - seen[window]
        if denser <= dense:
            break
        rate, dense = sites / positions, denser
    surprise = surprise or np.log((windows_seen + 1) / _FALSE_STRETCHES)
    for window in range(len(counts)):
        if _is_dense(counts[window], rate * (seen[window] + 1), max(surprise, _UNUSUAL)):
            for nearby in range(
                max(window - 1, 0), min(window + 2, len(counts))
            ):  # a stretch seldom ends with a window
                is_clustered[nearby] = True
    return rate


@inline
def _is_dense(count: float, expected: float, surprise: float) -> bool:
    return bool(count > 1 and count > _DENSER * expected and poisson_surprise(count, expected) > surprise)


@kernel
def _mark_clustered(counts: Floats, seen: Floats, surprise: float, is_clustered: Flags) -> float:
    return mark_clustered(counts, seen, surprise, is_clustered)


def find_clusters(positions: Ints, weights: Floats, seen: Floats, surprise: float = 0.0) -> Clusters:
    """`seen` gives for each window the positions at which a site could have been found."""
    total, is_clustered = float(weights.sum()), np.zeros(len(seen), bool)
    if total < 1.5:
        return Clusters(is_clustered, 0.0, total, 0)
    counts = np.bincount(positions // WINDOW, weights, len(seen))
    rate = _mark_clustered(counts, seen, surprise, is_clustered)
    clustered = max(float(counts[is_clustered].sum() - rate * seen[is_clustered].sum()), 0.0)
    return Clusters(is_clustered, clustered, total - clustered, len(runs_of(is_clustered)))
