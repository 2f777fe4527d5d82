"""Clusters as FASTQ records, with Illumina's headers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import SLACK, Bytes, Ints, padded
from readwhence.engine.dna import PHRED_OFFSET, C, G, T
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import copy_bytes, peek, poke, prefetch
from readwhence.engine.text import NEWLINE, PLUS, SPACE, ZERO, put_byte, put_integer
from readwhence.engine.vectors import load, select, store
from readwhence.formats.batch import (
    BASES,
    COMMENT_END,
    FIELD_COUNT,
    LENGTH,
    NAME,
    NAME_END,
    QUALITIES,
    Batch,
    Mates,
)
from readwhence.formats.illumina.base_calls import BASE_BITS, NO_CALL
from readwhence.formats.illumina.run_info import RunInfo
from readwhence.formats.illumina.stretches import BLOCK, Stretch
from readwhence.formats.read_structure import READ_NAMES

_A, _C, _G, _T, _N, _COLON, _FAILED, _PASSED, _NO_CALL_QUALITY = np.frombuffer(b"ACGTN:YN#", np.uint8)
_FIRST_CYCLE, _CYCLES, _NUMBER = range(3)  # columns of `Naming.reads`
_STEP = 32
_NUMBERS_AND_MARKS = 48  # bytes of a header, beside its prefix and its indices
_PREFETCHED = 64  # clusters ahead


class Naming(NamedTuple):
    """How a lane's clusters become records."""

    prefix: Bytes  # of every header: @instrument:run:flow cell:lane:
    reads: Ints  # [read, column]
    indices: Ints  # [index, (first cycle, cycles)]: those that the header shows

    @classmethod
    def of(cls, info: RunInfo, lane: int, reads: Sequence[str], indices: Sequence[tuple[int, int]]) -> "Naming":
        table = [(info.reads[name].first_cycle, info.reads[name].cycles, int(name[1])) for name in reads]
        prefix = f"@{info.name_prefix}:{lane}:".encode()
        return cls(padded(prefix)[: len(prefix)], np.array(table), np.array(indices, np.int64).reshape(-1, 2))


@inline
def _exchanged(upper: int, lower: int, shift: int, mask: int) -> tuple[int, int]:
    """Of two rows of a square of bytes, swap the upper one's right blocks with the lower one's left ones."""
    difference = (upper >> shift ^ lower) & mask
    return upper ^ difference << shift, lower ^ difference


@inline
def _four_rows(calls: Bytes, at: int, stride: int) -> tuple[int, int, int, int]:
    """With their squares of four bytes by four transposed."""
    a, b = _exchanged(peek(calls, at, np.int64), peek(calls, at + stride, np.int64), 8, 0x00FF00FF00FF00FF)
    at += 2 * stride
    c, d = _exchanged(peek(calls, at, np.int64), peek(calls, at + stride, np.int64), 8, 0x00FF00FF00FF00FF)
    (a, c), (b, d) = _exchanged(a, c, 16, 0x0000FFFF0000FFFF), _exchanged(b, d, 16, 0x0000FFFF0000FFFF)
    return a, b, c, d


@inline
def _transpose(calls: Bytes, first: int, by_cluster: Bytes) -> None:
    """by_cluster[k, cycle] = calls[cycle, first + k], for a BLOCK of clusters."""
    stride, width = calls.shape[1], by_cluster.shape[1]
    for cycle in range(0, len(calls) - BLOCK, BLOCK):
        at = cycle * stride + first
        prefetch(calls, at + first // BLOCK % BLOCK * stride + _PREFETCHED)
        upper, lower = _four_rows(calls, at, stride), _four_rows(calls, at + 4 * stride, stride)
        for row in range(4):
            left, right = _exchanged(upper[row], lower[row], 32, 0xFFFFFFFF)
            poke(by_cluster, row * width + cycle, left)
            poke(by_cluster, (row + 4) * width + cycle, right)


@inline
def _put_bases(out: Bytes, at: int, calls: Bytes, first: int, count: int) -> int:
    for done in range(0, count, _STEP):
        some = load(calls, first + done, _STEP)
        codes = some & 3
        letters = select(codes == C, _C, select(codes == G, _G, select(codes == T, _T, _A)))
        store(out, at + done, select(some == NO_CALL, _N, letters))
    return at + count


@inline
def _put_qualities(out: Bytes, at: int, calls: Bytes, first: int, count: int) -> int:
    for done in range(0, count, _STEP):
        some = load(calls, first + done, _STEP)
        store(out, at + done, select(some == NO_CALL, _NO_CALL_QUALITY, (some >> BASE_BITS) + PHRED_OFFSET))
    return at + count


@inline
def _put_header(out: Bytes, naming: Naming, stretch: Stretch, cluster: int, calls: Bytes) -> tuple[int, int]:
    """@prefix:tile:x:y 1:N:0:i7+i5. Return where the name ends, and where the header does."""
    at = put_integer(out, copy_bytes(out, 0, naming.prefix, 0, len(naming.prefix)), stretch.tiles[cluster])
    at = put_integer(out, put_byte(out, at, _COLON), stretch.positions[cluster, 0])
    name_end = at = put_integer(out, put_byte(out, at, _COLON), stretch.positions[cluster, 1])
    at = put_byte(out, put_byte(out, put_byte(out, at, SPACE), ZERO), _COLON)
    at = put_byte(out, put_byte(out, at, _PASSED if stretch.has_passed[cluster] else _FAILED), _COLON)
    at = put_byte(out, put_byte(out, at, ZERO), _COLON)
    for number in range(len(naming.indices)):
        at = put_byte(out, at, PLUS) if number else at
        at = _put_bases(out, at, calls, naming.indices[number, _FIRST_CYCLE], naming.indices[number, _CYCLES])
    return name_end, at if len(naming.indices) else put_byte(out, at, ZERO)


@kernel
def _write_records(
    stretch: Stretch, first: int, naming: Naming, by_cluster: Bytes, header: Bytes, batches: Mates
) -> None:
    for number in range(len(batches[0].fields)):
        if number % BLOCK == 0:
            _transpose(stretch.calls, first + number, by_cluster)
        calls = by_cluster[number % BLOCK]
        name_end, header_end = _put_header(header, naming, stretch, first + number, calls)
        for read in range(len(naming.reads)):
            (out, fields), cycle, length = batches[read], naming.reads[read, _FIRST_CYCLE], naming.reads[read, _CYCLES]
            start, row = fields[number - 1, QUALITIES] + length + 1 if number else 0, fields[number]
            row[NAME], row[NAME_END], row[LENGTH] = start + 1, start + name_end, length
            row[COMMENT_END] = at = copy_bytes(out, start, header, 0, header_end)
            out[start + name_end + 1] = ZERO + naming.reads[read, _NUMBER]
            row[BASES] = at = put_byte(out, at, NEWLINE)
            at = _put_bases(out, at, calls, cycle, length)
            row[QUALITIES] = at = put_byte(out, put_byte(out, put_byte(out, at, NEWLINE), PLUS), NEWLINE)
            put_byte(out, _put_qualities(out, at, calls, cycle, length), NEWLINE)


def cluster_reads(stretch: Stretch, clusters: range, naming: Naming) -> Mates:
    """A batch for each of the naming's reads. `clusters` start at a multiple of BLOCK."""
    header_size = len(naming.prefix) + _NUMBERS_AND_MARKS + int(naming.indices[:, _CYCLES].sum())
    sizes = len(clusters) * (header_size + 2 * naming.reads[:, _CYCLES] + len("\n\n+\n\n")) + SLACK
    batches = tuple(Batch(np.empty(size, np.uint8), np.zeros((len(clusters), FIELD_COUNT), np.int64)) for size in sizes)
    scratch = np.empty((BLOCK, len(stretch.calls) + _STEP), np.uint8), np.empty(header_size + _STEP, np.uint8)
    # With always four batches, the kernel is compiled only once.
    _write_records(stretch, clusters.start, naming, *scratch, (batches * len(READ_NAMES))[: len(READ_NAMES)])
    return batches
