"""Reading BAM: its header, its raw records, and its reads as batches."""

import numpy as np

from readwhence.engine.arrays import SLACK, Bytes, Ints
from readwhence.engine.dna import COMPLEMENT, PHRED_OFFSET
from readwhence.engine.jit import inline, kernel
from readwhence.engine.lazy import lazy
from readwhence.engine.memory import copy_bytes, peek
from readwhence.engine.text import SPACE, find_byte, find_outside
from readwhence.errors import InputError
from readwhence.formats import bam
from readwhence.formats.batch import (
    BASES,
    COMMENT_END,
    FIELD_COUNT,
    FLAG,
    HARD_CLIPPED,
    LENGTH,
    MAX_RECORD_BYTES,
    NAME,
    NAME_END,
    QUALITIES,
    TAGS,
    TAGS_END,
    Batch,
    Mates,
    join_batches,
)
from readwhence.formats.records import SOUND, RecordCutter, equals_sign_error
from readwhence.formats.stream import RECOPY, Stream

_MALFORMED = 1
_FAULTS = {_MALFORMED: ("the BAM record is malformed", RECOPY)}
_MAX_HEADER_BYTES = 1 << 30
_EQUALS = ord("=")
_MAX_QUALITY, _MISSING_QUALITY = 93, 0xFF


@kernel
def find_records(data: Bytes, end: int, is_last: bool, starts: Ints) -> tuple[int, int, int]:
    """A `records.Parser` that notes where records start, having checked each of their parts."""
    at = 0
    for record in range(len(starts)):
        if at + bam.AT_NAME > end:
            return record, at, SOUND
        cigar, _, qualities, tags, record_end = bam.record_sections(data, at)
        if tags > record_end or record_end - at > MAX_RECORD_BYTES or data[at + bam.AT_NAME_SIZE] == 0:
            return record, at, _MALFORMED
        if record_end > end:
            return record, at, SOUND
        # Text formats could not hold a control character in the name, or a higher quality.
        low, high = (0, _MAX_QUALITY) if data[qualities] != _MISSING_QUALITY else (_MISSING_QUALITY, _MISSING_QUALITY)
        name_end = find_outside(data, at + bam.AT_NAME, cigar, SPACE, 255)
        if name_end != cigar - 1 or find_outside(data, qualities, tags, low, high) < tags:
            return record, at, _MALFORMED
        while tags < record_end:
            tags = bam.tag_end(data, tags, record_end)
        if tags > record_end:
            return record, at, _MALFORMED
        starts[record, 0], at = at, record_end
    return len(starts), at, SOUND


@inline
def _is_hard_clipped(data: Bytes, cigar: int, end: int) -> bool:
    return cigar < end and bam.HARD_CLIP in (data[cigar] & 15, data[end - 4] & 15)


@kernel
def decode_records(data: Bytes, starts: Ints, batch: Batch) -> tuple[int, bool]:
    """Fill a batch, twice the size of `data`, with the primary records as they were sequenced.

    Return the number of reads, and whether the one after them stopped the work by having = for a base.
    """
    out, at, read = batch.data, 0, 0
    for record in starts:
        flag = peek(data, record + bam.AT_FLAG, np.uint16)
        if flag & (bam.SECONDARY | bam.SUPPLEMENTARY):
            continue
        cigar, bases, qualities, tags, end = bam.record_sections(data, record)
        row, length, is_reversed = batch.fields[read], tags - qualities, flag & bam.REVERSE != 0
        row[NAME], row[LENGTH], row[FLAG] = at, length, flag | HARD_CLIPPED * _is_hard_clipped(data, cigar, bases)
        at = copy_bytes(out, at, data, record + bam.AT_NAME, cigar - record - bam.AT_NAME - 1)
        row[NAME_END] = row[COMMENT_END] = row[BASES] = at
        row[QUALITIES] = bam.unpack_bases(out, at, data, bases, length)
        if find_byte(out, at, at + length, _EQUALS) < at + length:
            return read, True
        if is_reversed:
            for left in range(at, at + (length + 1) // 2):
                right = 2 * at + length - 1 - left
                out[left], out[right] = COMPLEMENT[out[right]], COMPLEMENT[out[left]]
        bam.copy_shifted(out, at + length, data, qualities, length, PHRED_OFFSET, is_reversed)
        row[TAGS] = at + 2 * length
        row[TAGS_END] = at = copy_bytes(out, row[TAGS], data, tags, end - tags)
        read += 1
    return read, False


def decode(data: Bytes, starts: Ints, file: str) -> Batch:
    batch = Batch(np.empty(2 * len(data) + SLACK, np.uint8), np.empty((len(starts), FIELD_COUNT), np.int64))
    reads, has_equals_sign = decode_records(data, starts, batch)
    if has_equals_sign:
        raise equals_sign_error(batch.name(reads), file)
    return Batch(batch.data[: (batch.fields[reads - 1, TAGS_END] if reads else 0) + SLACK], batch.fields[:reads])


class BamReader:
    """Mates must be neighbours, as they are in unaligned and name-sorted files."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._check_end()
        self._cutter = RecordCutter(stream, find_records, 1, _FAULTS)
        self._read_ahead: list[Batch] = []
        self.has_hard_clips = False  # in the primary records read so far
        self.header = self._read_header()

    @lazy
    def is_paired(self) -> bool:
        """As the first primary record says."""
        first = self._primaries(None)
        self._read_ahead.append(first)
        return bool(first.size and first.fields[0, FLAG] & bam.PAIRED)

    def records(self, count: int | None = None) -> tuple[Bytes, Ints]:
        """Raw records: a buffer, and where each starts."""
        data, rows = self._cutter.take(count)
        if not len(rows):
            self._check_end()
        return data, rows.ravel()

    def _check_end(self) -> None:
        if self._stream.lacks_end:
            raise InputError("the file is cut short: its BGZF end marker is missing", RECOPY, file=self._stream.name)

    def take(self, count: int | None = None) -> Mates:
        """One batch of single reads, or two of mates."""
        is_paired = self.is_paired
        batch = self._next_primaries(count)
        if is_paired and batch.size % 2:
            batch = join_batches([batch, self._primaries(1)])
        roles = batch.fields[:, FLAG] & (bam.PAIRED | bam.FIRST_MATE | bam.SECOND_MATE)
        if not is_paired:
            self._require(roles & bam.PAIRED == 0, batch)
            return (batch,)
        places = np.arange(batch.size)
        partners = np.append(roles, 0)[places ^ 1]
        self._require((roles & partners == bam.PAIRED) & (roles ^ partners == bam.FIRST_MATE | bam.SECOND_MATE), batch)
        return batch.rows(places[roles & bam.FIRST_MATE > 0]), batch.rows(places[roles & bam.SECOND_MATE > 0])

    def _next_primaries(self, count: int | None) -> Batch:
        return self._read_ahead.pop() if self._read_ahead else self._primaries(count)

    def _primaries(self, count: int | None) -> Batch:
        while True:
            data, starts = self.records(count)
            batch = decode(data, starts, self._stream.name)
            self.has_hard_clips |= bool((batch.fields[:, FLAG] & HARD_CLIPPED).any())
            if batch.size or not len(starts):
                return batch

    def _require(self, in_place: np.ndarray, batch: Batch) -> None:
        if not in_place.all():
            raise InputError(
                f"read {batch.name(int(np.argmin(in_place)))} is not next to a mate, "
                "or pairs and single reads are mixed",
                "Group mates with samtools collate, and keep single reads in a file of their own.",
                file=self._stream.name,
            )

    def _read_header(self) -> bam.Header:
        data, filled, at = *self._stream.look(1 << 16), len(bam.MAGIC)

        def read(size: int) -> bytes:
            nonlocal data, filled, at
            if filled < at + size < _MAX_HEADER_BYTES:
                data, filled = self._stream.look(2 * (at + size))
            if at + size > filled:
                raise InputError("the BAM header is damaged or cut short", RECOPY, file=self._stream.name)
            at += size
            return data[at - size : at].tobytes()

        def number() -> int:
            return int.from_bytes(read(4), "little")

        def text() -> str:
            return read(number()).rstrip(b"\0").decode(errors="replace")

        header = bam.Header(text(), [(text(), number()) for _ in range(number())])
        self._stream.advance(at)
        return header
