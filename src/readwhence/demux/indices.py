"""Taking index reads out of files, headers, BAM tags and the reads themselves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.demux.layout import IN_HEADERS, IN_TAGS, READ, START, STOP, Layout
from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.dna import CODE, LETTERS, PHRED_OFFSET, N
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import trailing_zeros
from readwhence.engine.text import SPACE, ZERO, find_byte, find_outside
from readwhence.engine.vectors import bits, load
from readwhence.formats import bam
from readwhence.formats.batch import (
    BASES,
    COMMENT_END,
    LENGTH,
    NAME,
    NAME_END,
    QUALITIES,
    TAGS,
    TAGS_END,
    Batch,
)
from readwhence.formats.read_structure import I1, I2, R1
from readwhence.formats.sheets import ANY_LANE, MAX_LANE

Reads = tuple[Batch, ...]  # R1, R2, I1 and I2 of the same clusters; R1 stands in for any that is absent

UNSTATED = 94  # the quality of a base that came without one
QUALITY_LEVELS = 95
NOWHERE = -1

COLON, HASH, PLUS, DASH, _UNDERSCORE, _LETTER_A, _LETTER_Z = b":#+-_Az"
_LANE_MARK, _COLUMN_MARK, _ROW_MARK = b"LCR"
_NAME_BLOCK = 32  # bytes of a name that are searched at once


class IndexReads(NamedTuple):
    """The i7's cycles, then the i5's. A cycle that was not read is an N of quality 0."""

    bases: Bytes  # [cluster, cycle]
    qualities: Bytes  # [cluster, cycle]
    lanes: Bytes  # [cluster]; ANY_LANE where unknown

    def rows(self, which: slice | Ints) -> "IndexReads":
        return IndexReads(*(np.ascontiguousarray(array[which]) for array in self))

    @property
    def size(self) -> int:
        return len(self.lanes)

    def thinned(self, most: int) -> "IndexReads":
        """At most so many clusters, drawn evenly. A fixed stride could fall in step with a pattern in the file."""
        if self.size <= most:
            return self
        return self.rows(np.flatnonzero(np.random.default_rng(0).permutation(self.size) < most))


def joined(parts: Sequence[IndexReads], layout: Layout) -> IndexReads:
    no_cycles = np.empty((0, sum(layout.widths)), np.uint8)
    nothing = IndexReads(no_cycles, no_cycles, np.empty(0, np.uint8))
    return IndexReads(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def spelled(bases: Bytes) -> list[bytes]:
    """Each row of base codes as letters."""
    return list(LETTERS[bases].view(f"S{bases.shape[1]}").ravel().tolist())


@inline
def _point(row: Ints, bases: int, length: int, qualities: int) -> None:
    row[BASES], row[LENGTH], row[QUALITIES] = bases, length, qualities


@inline
def _split(data: Bytes, start: int, end: int, qualities: int, first: Ints, second: Ints) -> None:
    """Point two rows at the indices in data[start:end], which +, - or _ joins."""
    middle = find_byte(data, start, find_outside(data, start, end, _LETTER_A, _LETTER_Z), _UNDERSCORE)
    _point(first, start, middle - start, qualities)
    if middle < end and (data[middle] == PLUS or data[middle] == DASH or data[middle] == _UNDERSCORE):
        stop = find_outside(data, middle + 1, end, _LETTER_A, _LETTER_Z)
        _point(second, middle + 1, stop - middle - 1, qualities + (middle + 1 - start) * (qualities >= 0))
    else:
        _point(second, start, 0, NOWHERE)


@kernel
def _find_in_headers(batch: Batch, first: Ints, second: Ints) -> None:
    """After the third or a later colon of a word of the comment (1:N:0:ACGT+ACGT), or else after a # (name#ACGT/1)."""
    data = batch.data
    for read in range(len(batch.fields)):
        start, end, colons = batch.fields[read, NAME_END], batch.fields[read, COMMENT_END], 0
        while start < end and not (colons >= 3 and data[start] >= _LETTER_A):
            colons = 0 if data[start] <= SPACE else colons + (data[start] == COLON)
            start += 1
        if start == end:
            start = min(find_byte(data, batch.fields[read, NAME], end, HASH) + 1, end)
        _split(data, start, end, NOWHERE, first[read], second[read])


@inline
def _text_tag(data: Bytes, tags: int, end: int, code: int) -> tuple[int, int]:
    tag = bam.find_tag(data, tags, end, code)
    if tag < 0 or data[tag + 2] != bam.TEXT:
        return tags, tags
    return tag + 3, find_byte(data, tag + 3, end, 0)


@kernel
def _find_in_tags(batch: Batch, codes: Ints, first: Ints, second: Ints) -> None:
    for read in range(len(batch.fields)):
        tags, tags_end = batch.fields[read, TAGS], batch.fields[read, TAGS_END]
        for side in range(len(codes) // 2):
            start, end = _text_tag(batch.data, tags, tags_end, codes[2 * side])
            qualities, qualities_end = _text_tag(batch.data, tags, tags_end, codes[2 * side + 1])
            if qualities_end - qualities != end - start:
                qualities = NOWHERE
            if side == 0:
                _split(batch.data, start, end, qualities, first[read], second[read])
            elif end > start:
                _point(second[read], start, end - start, qualities)


def with_index_reads(reads: Reads, source: str, tags: tuple[str, ...]) -> Reads:
    """The reads, with indices from headers or tags standing as I1 and I2, over the buffer of R1."""
    if source not in (IN_HEADERS, IN_TAGS):
        return reads
    batch = reads[R1]
    first, second = np.empty_like(batch.fields), np.empty_like(batch.fields)
    if source == IN_HEADERS:
        _find_in_headers(batch, first, second)
    else:
        codes = [bam.tag_code(tag) for tag in tags] + [0] * (len(tags) % 2)
        _find_in_tags(batch, np.array(codes, np.int64), first, second)
    return (*reads[:I1], Batch(batch.data, first), Batch(batch.data, second), *reads[I2 + 1 :])


@inline
def position(place: int, length: int) -> int:
    """A place in a read structure, as an offset within a read of this length."""
    return min(place, length) if place >= 0 else max(length + place + 1, 0)


@kernel
def _copy_cycles(batch: Batch, start: int, first: int, count: int, offset: int, out: IndexReads) -> None:
    data = batch.data
    for read in range(len(batch.fields)):
        length, stated = batch.fields[read, LENGTH], batch.fields[read, QUALITIES]
        skipped = position(start, length)
        letters, present = batch.fields[read, BASES] + skipped, min(count, length - skipped)
        bases, qualities = out.bases[read, first:], out.qualities[read, first:]
        for cycle in range(present):
            bases[cycle] = CODE[data[np.uint64(letters + cycle)]]
            symbol = np.int64(data[np.uint64(stated + skipped + cycle)]) if stated >= 0 else 0
            qualities[cycle] = min(max(symbol - offset, 0), UNSTATED - 1) if symbol > SPACE else UNSTATED
        for cycle in range(present, count):
            bases[cycle], qualities[cycle] = N, 0


@inline
def _is_digit(letter: int) -> bool:
    return bool(ZERO <= letter <= ZERO + 9)


@inline
def _lane_after_colon(data: Bytes, start: int, end: int) -> int:
    """The fourth of the seven or more fields of an Illumina or AVITI name, or the second of an old name's five."""
    colons, after_first, after_third = 0, end, end
    for block in range(start, end, _NAME_BLOCK):
        found = bits(load(data, block, _NAME_BLOCK) == COLON) & ((1 << min(end - block, _NAME_BLOCK)) - 1)
        while found:
            colons += 1
            if colons == 1:
                after_first = block + trailing_zeros(found) + 1
            elif colons == 3:
                after_third = block + trailing_zeros(found) + 1
            found &= found - 1
    if colons < 4:
        return ANY_LANE
    at, lane = after_third if colons >= 6 else after_first, 0
    while _is_digit(data[at]) and lane <= MAX_LANE:
        lane, at = 10 * lane + data[at] - ZERO, at + 1
    return lane if data[at] == COLON and lane <= MAX_LANE else ANY_LANE


@inline
def _lane_of_mgi(data: Bytes, start: int, end: int) -> int:
    """After the flow cell come the lane, the column and the row, as in V300000001L2C001R0010000000."""
    at = find_byte(data, start, end, _LANE_MARK)
    while at + 6 < end:
        if _is_digit(data[at + 1]) and data[at + 2] == _COLUMN_MARK and data[at + 6] == _ROW_MARK:
            return int(data[at + 1] - ZERO)
        at = find_byte(data, at + 1, end, _LANE_MARK)
    return ANY_LANE


@kernel
def _find_lanes(batch: Batch, lanes: Bytes) -> None:
    for read in range(len(lanes)):
        start, end = batch.fields[read, NAME], batch.fields[read, NAME_END]
        lanes[read] = _lane_after_colon(batch.data, start, end)
        if lanes[read] == ANY_LANE:
            lanes[read] = _lane_of_mgi(batch.data, start, end)


def lanes_of(batch: Batch, lane: int | None) -> Bytes:
    lanes = np.full(batch.size, lane or ANY_LANE, np.uint8)
    if lane is None:
        _find_lanes(batch, lanes)
    return lanes


def index_reads(reads: Reads, layout: Layout, lane: int | None, offset: int = PHRED_OFFSET) -> IndexReads:
    shape = reads[R1].size, sum(layout.widths)
    out = IndexReads(np.empty(shape, np.uint8), np.empty(shape, np.uint8), lanes_of(reads[R1], lane))
    cycle = 0
    for number, piece in enumerate(layout.barcodes.tolist()):
        count = min(piece[STOP] - piece[START], (shape[1] if number else layout.widths[0]) - cycle)
        _copy_cycles(reads[piece[READ]], piece[START], cycle, count, offset, out)
        cycle += count
    out.bases[:, cycle:], out.qualities[:, cycle:] = N, 0  # where no sample has a barcode
    return out
