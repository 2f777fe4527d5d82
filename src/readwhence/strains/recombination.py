"""Stretches in which sites are far denser than in the rest of the genome."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Flags, Floats, Ints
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


def find_clusters(positions: Ints, weights: Floats, seen: Floats, surprise: float | None = None) -> Clusters:
    """`seen` gives for each window the positions at which a site could have been found.

    A window is clustered if its count beats `surprise`, in nats. The genome's rate is taken from the other windows.
    """
    total = float(weights.sum())
    if total < 1.5:
        return Clusters(np.zeros(len(seen), bool), 0.0, total, 0)
    counts = np.bincount(positions // WINDOW, weights, len(seen))
    windows = np.flatnonzero(counts > 1)
    surprise = surprise or float(np.log((np.count_nonzero(seen) + 1) / _FALSE_STRETCHES))
    is_dense, all_seen = np.zeros(len(windows), bool), seen.sum()
    while True:  # each round leaves out the densest windows, and so lowers the rate
        rate = (total - counts[windows[is_dense]].sum() + 1) / (all_seen - seen[windows[is_dense]].sum() + 1)
        expected = rate * (seen[windows] + 1)
        surprises = poisson_surprise(counts[windows], expected)
        denser = (counts[windows] > _DENSER * expected) & (surprises > _UNUSUAL)
        if np.count_nonzero(denser) <= np.count_nonzero(is_dense):
            break
        is_dense = denser
    dense = windows[is_dense & (surprises > surprise)]
    is_clustered = np.zeros(len(seen), bool)
    # A stretch seldom ends where a window does.
    is_clustered[np.clip(np.concatenate([dense - 1, dense, dense + 1]), 0, len(seen) - 1)] = True
    clustered = max(float(counts[is_clustered].sum() - rate * seen[is_clustered].sum()), 0.0)
    stretches = np.count_nonzero(np.diff(is_clustered, prepend=False)[is_clustered])
    return Clusters(is_clustered, clustered, total - clustered, int(stretches))
