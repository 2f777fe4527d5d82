"""The base calls of one cycle, from BCL or CBCL files.

A call is a byte, as BCL has it: the base in its two low bits, and the quality above them. Zero is no call.
"""

import io
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from isal import igzip

from readwhence.engine.arrays import Bytes, Ints, starts_of
from readwhence.engine.jit import kernel
from readwhence.engine.memory import poke
from readwhence.errors import InputError
from readwhence.formats import bgzf
from readwhence.formats.stream import decompressing

NO_CALL, BASE_BITS, HIGHEST_QUALITY = 0, 2, 63
NOT_STORED = -1  # as a cluster's place among a cycle's calls
COPY_AGAIN = (
    "If the run is still being written or copied, wait for it. Otherwise copy this file again; "
    "or if the instrument spoiled a tile, name that in the sheet's ExcludeTiles."
)

CLUSTER_COUNT = struct.Struct("<I")  # with which a BCL file starts
CBCL_START = struct.Struct("<HIBBI")  # version, header size, bits of a base, bits of a quality, quality bins
CBCL_VERSION = 1
CBCL_BLOCK = np.dtype([("tile", "<u4"), ("clusters", "<u4"), ("size", "<u4"), ("compressed_size", "<u4")])

_LARGEST_CBCL_HEADER = 1 << 20


class CycleFile(NamedTuple):
    """Where the calls of one cycle lie, for one tile or for a whole lane."""

    path: Path
    start: int = 0
    end: int | None = None
    decoding: Bytes | None = None  # of CBCL: [stored byte, call in it]
    has_failed_clusters: bool = True
    size: int = 0  # of a CBCL block, once inflated

    @property
    def is_compressed(self) -> bool:
        return self.path.suffix != ".bcl"

    def stored_bytes(self, clusters: int) -> int:
        return CLUSTER_COUNT.size + clusters if self.decoding is None else -(-clusters // self.decoding.shape[1])


def damaged(path: Path, cause: str) -> InputError:
    return InputError(cause, COPY_AGAIN, file=path)


def size_of(path: Path) -> int:
    if not path.is_file():
        raise damaged(path, "the file is missing")
    return path.stat().st_size


class Cbcl:
    """One cycle of the tiles of one surface, each a gzip block."""

    def __init__(self, path: Path) -> None:
        self.path, size = path, size_of(path)
        try:
            with path.open("rb") as file:
                version, header_size, base_bits, quality_bits, bins = CBCL_START.unpack(file.read(CBCL_START.size))
                if version != CBCL_VERSION or not CBCL_START.size < header_size < _LARGEST_CBCL_HEADER:
                    raise ValueError(f"version {version}")
                header = file.read(header_size - CBCL_START.size)
            qualities = np.frombuffer(header, "<u4", 2 * bins).reshape(bins, 2)
            (tiles,) = CLUSTER_COUNT.unpack_from(header, qualities.nbytes)
            self._blocks = np.frombuffer(header, CBCL_BLOCK, tiles, qualities.nbytes + CLUSTER_COUNT.size)
            self._has_failed_clusters = not header[qualities.nbytes + CLUSTER_COUNT.size + self._blocks.nbytes]
            self._decoding = _decoding(base_bits, quality_bits, qualities)
        except (struct.error, ValueError, IndexError) as error:
            raise damaged(path, "the file does not start with a whole CBCL header") from error
        self._starts = header_size + starts_of(self._blocks["compressed_size"])
        if size < self._starts[-1]:
            raise damaged(path, f"the file has {size:,} of its {self._starts[-1]:,} bytes")
        self.tiles: Ints = self._blocks["tile"]

    def block(self, place: int) -> CycleFile:
        start, end = self._starts[place : place + 2].tolist()
        size, is_last = int(self._blocks[place]["size"]), place + 1 == len(self._blocks)
        return CycleFile(self.path, start, None if is_last else end, self._decoding, self._has_failed_clusters, size)


def _decoding(base_bits: int, quality_bits: int, bins: Ints) -> Bytes:
    """The first cluster of a byte is in its low bits. `bins` are [bin, (its number, its quality)]."""
    bits = base_bits + quality_bits
    if base_bits != BASE_BITS or bits not in (4, 8):
        raise ValueError(f"{bits} bits a call")
    qualities = np.arange(1 << quality_bits)
    qualities[bins[:, 0]] = np.minimum(bins[:, 1], HIGHEST_QUALITY)
    stored = (np.arange(256)[:, None] >> np.arange(0, 8, bits)) & (1 << bits) - 1
    return np.where(stored, qualities[stored >> BASE_BITS] << BASE_BITS | stored & 3, NO_CALL).astype(np.uint8)


def check_cycle(cycle: CycleFile, clusters: int) -> None:
    """Whether it has so many calls, as far as that shows without inflating it."""
    expected = cycle.stored_bytes(clusters)
    if cycle.decoding is not None:
        is_whole = cycle.size == expected
    elif not cycle.is_compressed:
        is_whole = size_of(cycle.path) == expected
    else:
        start = max(size_of(cycle.path) - bgzf.LARGEST_BLOCK, 0)
        tail = _FilePart(cycle.path, start, None).readall()
        is_whole = tail.endswith(CLUSTER_COUNT.pack(expected % (1 << 32))) or bgzf.ends_with_whole_block(tail)
    if not is_whole:
        raise _miscounted(cycle)


def _miscounted(cycle: CycleFile) -> InputError:
    return damaged(cycle.path, "the file is cut short, or has other clusters than the filter file")


class _FilePart(io.RawIOBase):
    """Opens its file for each read, since a run may have more cycles than a process may have open files."""

    def __init__(self, path: Path, start: int, end: int | None) -> None:
        self._path, self._at, self._end = path, start, size_of(path) if end is None else end

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with io.FileIO(self._path) as file:
            file.seek(self._at)
            received = file.readinto(memoryview(buffer)[: self._end - self._at])
        self._at += received
        return received


@kernel
def _unpack_pairs(stored: Bytes, pairs: Ints, calls: Bytes) -> None:
    for at, byte in enumerate(stored):
        poke(calls, 2 * at, pairs[byte])


@kernel
def _pick(calls: Bytes, places: Ints, picked: Bytes) -> None:
    for at, place in enumerate(places):
        picked[at] = calls[np.uint64(place)] if place != NOT_STORED else NO_CALL


class CycleReader:
    """Gives a cycle's calls in order, inflating only as many as are asked for."""

    def __init__(self, cycle: CycleFile, clusters: int) -> None:
        self.cycle, self._left = cycle, cycle.stored_bytes(clusters)
        part = io.BufferedReader(_FilePart(cycle.path, cycle.start, cycle.end))
        self._file: Any = igzip.IGzipFile(fileobj=part) if cycle.is_compressed else part
        self._spare = np.empty(0, np.uint8)  # the second call of a byte whose first was taken
        if cycle.decoding is None and self._take(CLUSTER_COUNT.size).tobytes() != CLUSTER_COUNT.pack(clusters):
            raise _miscounted(cycle)

    def read_into(self, out: Bytes, count: int, places: Ints | None) -> None:
        """Go through `count` calls, and write those at these `places`, or else all. `out` has a byte to spare."""
        decoding = self.cycle.decoding
        calls = out if places is None else np.empty(count + 1, np.uint8)
        if decoding is None:
            calls[:count] = self._take(count)
        elif decoding.shape[1] == 1:
            calls[:count] = decoding[self._take(count), 0]
        else:
            spare, stored = len(self._spare), self._take((count - len(self._spare) + 1) // 2)
            calls[:spare] = self._spare
            _unpack_pairs(stored, decoding.view("<u2").ravel(), calls[spare:])
            self._spare = calls[count : spare + 2 * len(stored)].copy()
        if places is not None:
            _pick(calls, places, out)

    def _take(self, size: int) -> Bytes:
        with decompressing(self.cycle.path):
            content, self._left = self._file.read(size), self._left - size
            # Reading on to the end also tests the checksum.
            if len(content) < size or (not self._left and self._file.read(1)):
                raise _miscounted(self.cycle)
        return np.frombuffer(content, np.uint8)
