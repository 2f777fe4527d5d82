"""Where a tile's clusters lie, and which of them passed the instrument's filter."""

import struct
from pathlib import Path

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Floats, Ints, int64
from readwhence.engine.jit import kernel
from readwhence.formats.illumina.base_calls import damaged, size_of

FILTER_HEADER, FILTER_VERSION = struct.Struct("<III"), 3  # zero, the version, the number of clusters
LOCS_HEADER = struct.Struct("<IfI")  # 1, 1.0, the number of clusters
SHARED_LOCS = "s.locs"  # of a patterned flow cell, on which every tile has the same wells
# A name gives a position in tenths of a pixel, from this origin.
UNITS_PER_PIXEL, ORIGIN = 10, 1000

_LOCS_RECORD = np.dtype(("<f4", 2))
_CLOCS_HEADER = struct.Struct("<BI")  # the version, the number of bins
_BIN_SIZE, _BINS_PER_ROW = 25 * UNITS_PER_PIXEL, 82  # clocs cuts an image of 2,048 pixels into squares
_DAMAGED = -1


def _header(path: Path, layout: struct.Struct) -> tuple[int, ...]:
    if size_of(path) < layout.size:
        raise damaged(path, "the file is cut short")
    with path.open("rb") as file:
        return layout.unpack(file.read(layout.size))


class Filter:
    def __init__(self, path: Path) -> None:
        self.path, (zero, _, self.clusters) = path, _header(path, FILTER_HEADER)
        if zero or size_of(path) != FILTER_HEADER.size + self.clusters:
            raise damaged(path, "the file is cut short, or is no filter file")

    def passed(self, start: int, end: int) -> Flags:
        return (np.fromfile(self.path, np.uint8, end - start, offset=FILTER_HEADER.size + start) & 1).view(bool)


class Locs:
    def __init__(self, path: Path) -> None:
        self.path, (_, _, self.clusters) = path, _header(path, LOCS_HEADER)
        if size_of(path) < LOCS_HEADER.size + self.clusters * _LOCS_RECORD.itemsize:
            raise damaged(path, "the file is cut short")

    def positions(self, clusters: Ints) -> Ints:
        """[cluster, (x, y)]."""
        first, last = (int(clusters.min()), int(clusters.max())) if len(clusters) else (0, -1)
        offset = LOCS_HEADER.size + first * _LOCS_RECORD.itemsize
        pixels: Floats = np.fromfile(self.path, _LOCS_RECORD, last + 1 - first, offset=offset).take(
            clusters - first, axis=0
        )
        if not (np.abs(pixels) < 1e8).all():
            raise damaged(self.path, "a cluster's position is not a number of pixels")
        return np.floor(pixels * UNITS_PER_PIXEL + ORIGIN + 0.5).astype(np.int32)


@kernel
def _decode_bins(content: Bytes, bins: int, positions: Ints) -> int:
    """A bin is its number of clusters, and then each one's x and y within it. Return the number of clusters."""
    at = count = 0
    for number in range(bins):
        if at >= len(content) or at + 2 * int64(content[at]) >= len(content):
            return _DAMAGED
        for _ in range(content[at]):
            positions[count, 0] = ORIGIN + number % _BINS_PER_ROW * _BIN_SIZE + content[at + 1]
            positions[count, 1] = ORIGIN + number // _BINS_PER_ROW * _BIN_SIZE + content[at + 2]
            at, count = at + 2, count + 1
        at += 1
    return count


class Clocs:
    def __init__(self, path: Path) -> None:
        self.path, (_, bins) = path, _header(path, _CLOCS_HEADER)
        content = np.fromfile(path, np.uint8, offset=_CLOCS_HEADER.size)
        self._positions = np.empty((len(content) // 2, 2), np.int32)
        self.clusters = _decode_bins(content, bins, self._positions)
        if self.clusters == _DAMAGED:
            raise damaged(path, "the file is cut short")

    def positions(self, clusters: Ints) -> Ints:
        return self._positions.take(clusters, axis=0)
