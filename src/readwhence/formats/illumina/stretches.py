"""Reading a set of tiles a stretch of clusters at a time, so that memory does not depend on a tile's size."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Ints
from readwhence.engine.workers import Workers
from readwhence.formats.illumina.base_calls import NOT_STORED, CycleReader
from readwhence.formats.illumina.clusters import SHARED_LOCS
from readwhence.formats.illumina.lanes import TileSet

BLOCK = 8  # clusters and cycles that are transposed at once
STRETCH_CLUSTERS = 1 << 17

_CACHE_LINE = 64
_CYCLES_PER_TASK = 8


class Stretch(NamedTuple):
    calls: Bytes  # [cycle, cluster], with a BLOCK to spare both ways
    tiles: Ints  # [cluster]
    positions: Ints  # [cluster, (x, y)]
    has_passed: Flags  # [cluster]
    share_read: float  # of its set of tiles, once it is done


class Choice(NamedTuple):
    """Which clusters and cycles are read."""

    include_failed: bool
    excluded_tiles: Collection[int]
    every: int = 1  # cluster, of those
    cycles: Collection[int] | None = None  # the others have no call


def _room_for_calls(cycles: int, clusters: int) -> Bytes:
    """Rows are an odd number of cache lines long, or all would compete for the same few sets of the cache."""
    return np.zeros((cycles + BLOCK, ((clusters + BLOCK) // _CACHE_LINE + 1 | 1) * _CACHE_LINE), np.uint8)


def stretches(tiles: TileSet, choice: Choice, workers: Workers) -> Iterator[Stretch]:
    """The cycles of each are inflated side by side."""
    cycles = range(len(tiles.cycles)) if choice.cycles is None else choice.cycles
    stored = tiles.stored_clusters()
    readers = [(cycle, CycleReader(tiles.cycles[cycle], stored[cycle])) for cycle in cycles]
    tasks = [readers[first : first + _CYCLES_PER_TASK] for first in range(0, len(readers), _CYCLES_PER_TASK)]
    for start in range(0, tiles.filter.clusters, STRETCH_CLUSTERS):
        has_passed = tiles.filter.passed(start, min(start + STRETCH_CLUSTERS, tiles.filter.clusters))
        is_wanted = has_passed | choice.include_failed
        for place in np.flatnonzero(np.isin(tiles.tiles, list(choice.excluded_tiles))):
            is_wanted[slice(*np.maximum(tiles.starts[place : place + 2] - start, 0))] = False
        chosen = np.flatnonzero(is_wanted)[:: choice.every]
        calls = _read_calls(tasks, len(tiles.cycles), has_passed, chosen, workers)
        clusters = start + chosen
        tile = np.searchsorted(tiles.starts, clusters, "right") - 1
        in_file = clusters - tiles.starts[tile] if tiles.places.path.name == SHARED_LOCS else clusters
        share_read = (start + len(has_passed)) / tiles.filter.clusters
        yield Stretch(
            calls, tiles.tiles[tile].astype(np.int64), tiles.places.positions(in_file), has_passed[chosen], share_read
        )


def _read_calls(
    tasks: list[list[tuple[int, CycleReader]]], cycles: int, has_passed: Flags, chosen: Ints, workers: Workers
) -> Bytes:
    calls, passed = _room_for_calls(cycles, len(chosen)), int(np.count_nonzero(has_passed))
    among_all = None if len(chosen) == len(has_passed) else chosen
    among_passed = None
    if len(chosen) != passed or not has_passed[chosen].all():
        among_passed = np.where(has_passed, np.cumsum(has_passed) - 1, NOT_STORED)[chosen]

    def read(task: list[tuple[int, CycleReader]]) -> None:
        for cycle, reader in task:
            if reader.cycle.has_failed_clusters:
                reader.read_into(calls[cycle], len(has_passed), among_all)
            else:
                reader.read_into(calls[cycle], passed, among_passed)

    list(workers.map(read, tasks))
    return calls
