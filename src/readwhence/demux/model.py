"""All that is learned about a file set, and the calls that follow from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from readwhence.demux.indices import IndexReads
from readwhence.demux.miscalls import Miscalls, emissions
from readwhence.demux.pool import NO_SAMPLE, Pool
from readwhence.demux.posterior import CALL_COLUMNS, Expected, Mixture, scratch_for, weigh_clusters
from readwhence.engine.arrays import Flags, Floats, Ints, starts_of


class Parameters(NamedTuple):
    share: Floats  # [group, pair]
    stray: Floats  # [group, kind of stray]
    kinds: Floats  # [side, kind of pattern]
    miscalls: Miscalls


class CycleErrors(NamedTuple):
    """In the reads learned from."""

    side: str  # i7 or i5
    cycle: int
    error_rate: float  # of the bases called
    stated_error_rate: float | None  # by their qualities
    n_rate: float
    commonest_miscall: str


@dataclass(frozen=True, eq=False)
class Model:
    pool: Pool
    parameters: Parameters
    clusters: int = 0  # learned from
    cycle_errors: tuple[CycleErrors, ...] = ()
    keeps_exact: Flags | None = None  # [group, place in the listed pairs]; see `Mixture`

    @cached_property
    def mixture(self) -> Mixture:
        pool, (share, stray, kinds, miscalls) = self.pool, self.parameters
        patterns = pool.patterns
        sides = np.repeat([0, 1], np.diff(patterns.first))
        keeps_exact = np.zeros(pool.owner.shape, bool)
        if self.keeps_exact is not None:
            keeps_exact[:, pool.listed_pairs] = self.keeps_exact
        return Mixture(
            *emissions(miscalls),
            kinds[sides, patterns.kind] * patterns.portion,
            pool.group_of_lane,
            starts_of(np.bincount(pool.pair_barcodes[:, 0])),
            np.ascontiguousarray(pool.pair_barcodes[:, 1]),
            pool.owner,
            share,
            np.array([pool.barcode_shares(shares) for shares in share]),
            stray,
            (pool.owner != NO_SAMPLE).sum(axis=1),
            keeps_exact,
        )

    def prepared(self) -> "Model":
        """Build the tables now, once, before several threads ask for them."""
        _ = self.mixture, self.pool.shortcuts
        return self

    def call(self, reads: IndexReads, min_probability: float) -> Ints:
        """A row for each cluster, with the columns that `posterior` names."""
        calls = np.empty((len(reads.lanes), CALL_COLUMNS), np.int64)
        nothing = np.zeros((0, 0))
        self._weigh(reads, min_probability, calls, Expected(nothing, nothing, nothing, np.zeros((0,) * 4)))
        return calls

    def expect(self, reads: IndexReads) -> Expected:
        like = (*self.parameters[:3], self.mixture.emit)
        expected = Expected(*(np.zeros(array.shape) for array in like))
        self._weigh(reads, 1.0, np.empty((0, CALL_COLUMNS), np.int64), expected)
        return expected

    def _weigh(self, reads: IndexReads, min_probability: float, calls: Ints, expected: Expected) -> None:
        pool, mixture = self.pool, self.mixture
        work = scratch_for(pool.patterns, mixture)
        weigh_clusters(pool.patterns, pool.shortcuts, mixture, reads, min_probability, work, calls, expected)
