"""All that is learned about a run, which is all that is needed to demultiplex any file of it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from readwhence.demux.indices import IndexReads
from readwhence.demux.layout import Layout
from readwhence.demux.miscalls import Miscalls, emissions
from readwhence.demux.pool import NO_SAMPLE, Pool
from readwhence.demux.posterior import CALL_COLUMNS, Expected, Mixture, scratch_for, weigh_clusters
from readwhence.engine.arrays import Floats, Ints, starts_of
from readwhence.formats.sheets import SheetRow
from readwhence.formats.staging import PathName, staged_file
from readwhence.formats.versioned import versioned_json

FORMAT_VERSION = 1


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
    notes: tuple[str, ...] = ()

    @cached_property
    def mixture(self) -> Mixture:
        pool, (share, stray, kinds, miscalls) = self.pool, self.parameters
        patterns = pool.patterns
        sides = np.repeat([0, 1], np.diff(patterns.first))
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
        )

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

    def save(self, path: PathName) -> None:
        *weights, miscalls = self.parameters
        content = {
            "layout": asdict(self.pool.layout),
            "rows": self.pool.rows,
            "unlisted": self.pool.unlisted,
            "weights": [np.asarray(array).tolist() for array in weights],
            "miscalls": [array.tolist() for array in miscalls],
            "clusters": self.clusters,
            "cycle_errors": self.cycle_errors,
            "notes": self.notes,
        }
        save_versioned(path, "model", content)

    @classmethod
    def load(cls, path: PathName) -> "Model":
        with load_versioned(path, "model") as content:
            fields = {key: tuple(v) if isinstance(v, list) else v for key, v in content["layout"].items()}
            layout = Layout(**fields)  # type: ignore[arg-type]
            unlisted = [(i7, i5) for i7, i5 in content["unlisted"]]
            pool = Pool([SheetRow(*row) for row in content["rows"]], layout, unlisted)
            share, stray, kinds = (np.array(array, float) for array in content["weights"])
            miscalls = Miscalls(*(np.array(array, float) for array in content["miscalls"]))
            shapes = share.shape, stray.shape, len(miscalls.factor)
            if shapes != (pool.owner.shape, (len(pool.owner), 4), sum(layout.widths)):
                raise ValueError("its tables differ in size")
            errors = tuple(CycleErrors(*row) for row in content["cycle_errors"])
            parameters = Parameters(share, stray, kinds, miscalls)
            return cls(pool, parameters, content["clusters"], errors, tuple(content["notes"]))


def save_versioned(path: PathName, kind: str, content: dict[str, Any]) -> None:
    with staged_file(path) as file:
        stamp = {"format": f"readwhence demux {kind}", "format_version": FORMAT_VERSION}
        file.write(json.dumps(stamp | content, allow_nan=False).encode())


@contextmanager
def load_versioned(path: PathName, kind: str) -> Iterator[dict[str, Any]]:
    with versioned_json(path, f"demultiplexing {kind}", "format_version", FORMAT_VERSION) as content:
        if content["format"] != f"readwhence demux {kind}":
            raise ValueError("format")
        yield content
