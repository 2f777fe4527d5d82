"""Four-line FASTQ, of single reads or of interleaved pairs."""

from collections.abc import Sequence

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, padded
from readwhence.engine.jit import inline, kernel
from readwhence.engine.text import NEWLINE, PLUS, RETURN, SPACE, TAB, find_byte, find_outside
from readwhence.errors import InputError
from readwhence.formats.batch import (
    BASES,
    COMMENT_END,
    FIELD_COUNT,
    FLAG,
    LENGTH,
    NAME,
    NAME_END,
    QUALITIES,
    TAGS,
    TAGS_END,
    Batch,
    Mates,
)
from readwhence.formats.read_names import UNNUMBERED, neighbours_of
from readwhence.formats.records import SOUND, RecordCutter, equals_sign_error
from readwhence.formats.stream import BYTE_ORDER_MARK, RECOPY, UTF16, UTF16_MARKS, Stream

AT = ord("@")
_FIRST_BASE, _LAST_BASE, _FIRST_QUALITY, _LAST_QUALITY = b".z!~"
_NO_AT, _BAD_BASE, _NO_PLUS, _BAD_QUALITY, _UNEQUAL = range(1, 6)
_FAULTS = {
    _NO_AT: ("a FASTQ record must start with @", "Check that this is a FASTQ or BAM file of reads."),
    _BAD_BASE: ("the sequence holds a character that is not a base", RECOPY),
    _NO_PLUS: (
        "the third line must start with +",
        "FASTQ must have four lines a record; unwrap it (seqtk seq).",
    ),
    _BAD_QUALITY: ("the qualities hold a character outside ! to ~", RECOPY),
    _UNEQUAL: ("the sequence and its qualities differ in length", RECOPY),
}

_RECORDS_THAT_SHOW_PAIRING = 32
_SEPARATE_ORPHANS = "Keep pairs and single reads in separate files; BBTools' repair.sh separates them."

_OTHER_FORMATS: dict[tuple[bytes, ...], tuple[str, str]] = {
    (b">",): (
        "this is FASTA, but reads must be FASTQ or BAM",
        "Check the order of the arguments; give FASTA reads qualities with seqtk seq -F 5.",
    ),
    (b"@HD\tVN:", b"@SQ\tSN:", b"@RG\tID:", b"@PG\tID:", b"CRAM"): (
        "this is SAM or CRAM, but reads must be FASTQ or BAM",
        "Convert it with samtools view -b.",
    ),
    UTF16_MARKS: UTF16,
}


@inline
def _line_break(data: Bytes, at: int, end: int) -> int:
    """The place of the newline if a line's text stops at `at`, `end` if the buffer does, or else -1."""
    if at < end and data[at] == RETURN:
        at += 1
    return at if at >= end or data[at] == NEWLINE else -1


@kernel
def parse_fastq(data: Bytes, end: int, is_last: bool, fields: Ints) -> tuple[int, int, int]:
    """A `records.Parser` that fills the rows of a Batch. Blank lines between records are passed over."""
    at = 0
    for read in range(len(fields)):
        while at < end and (data[at] == NEWLINE or data[at] == RETURN or data[at] == SPACE or data[at] == TAB):
            at += 1
        if at == end:
            return read, at, SOUND
        if data[at] != AT:
            return read, at, _NO_AT
        header_break = find_byte(data, at, end, NEWLINE)
        bases = header_break + 1
        bases_end = find_outside(data, bases, end, _FIRST_BASE, _LAST_BASE)
        plus = _line_break(data, bases_end, end) + 1
        if plus == 0:
            return read, at, _BAD_BASE
        if plus >= end:
            return read, at, SOUND
        if data[plus] != PLUS:
            return read, at, _NO_PLUS
        qualities = find_byte(data, plus, end, NEWLINE) + 1
        qualities_end = find_outside(data, qualities, end, _FIRST_QUALITY, _LAST_QUALITY)
        last_break = _line_break(data, qualities_end, end)
        if last_break < 0:
            return read, at, _BAD_QUALITY
        missing = (bases_end - bases) - (qualities_end - qualities)
        if last_break == end and (not is_last or missing > 0):
            return read, at, SOUND
        if missing:
            return read, at, _UNEQUAL
        row = fields[read]
        row[NAME] = at + 1
        row[COMMENT_END] = header_break - (data[header_break - 1] == RETURN)
        row[NAME_END] = find_outside(data, at + 1, row[COMMENT_END], SPACE + 1, 255)
        row[BASES], row[QUALITIES], row[LENGTH] = bases, qualities, bases_end - bases
        row[TAGS] = row[TAGS_END] = row[FLAG] = 0
        at = min(last_break + 1, end)
    return len(fields), at, SOUND


class FastqReader:
    """The first records decide whether the file is interleaved, and all the others must bear that out."""

    def __init__(self, stream: Stream, may_be_paired: bool = True) -> None:
        if stream.starts_with(BYTE_ORDER_MARK):
            stream.advance(len(BYTE_ORDER_MARK))
        for prefixes, fault in _OTHER_FORMATS.items():
            if stream.starts_with(*prefixes):
                raise InputError(*fault, file=stream.name)
        self._stream, self._may_be_paired = stream, may_be_paired
        self._cutter = RecordCutter(stream, parse_fastq, FIELD_COUNT, _FAULTS)
        first = Batch(*self._cutter.look(_RECORDS_THAT_SHOW_PAIRING)[:2])
        self.is_paired = may_be_paired and neighbours_of(first).are_mostly_pairs
        # A file made from such a BAM has = in nearly every read, so the parser need not look for it.
        for read, (start, length) in enumerate(first.fields[:, [BASES, LENGTH]]):
            if b"=" in first.data[start : start + length].tobytes():
                raise equals_sign_error(first.name(read), stream.name)

    def take(self, count: int | None = None) -> Mates:
        """One batch of single reads, or two of mates."""
        if self.is_paired:
            return self._take_pairs(count)
        batch = Batch(*self._cutter.take(count))
        if self._may_be_paired:
            self._refuse_pairs(batch)
        return (batch,)

    def _take_pairs(self, count: int | None) -> Mates:
        data, fields, size = self._cutter.look(count and 2 * count)
        if len(fields) == 1:
            data, fields, size = self._cutter.look(2)
        if len(fields) > 1 and len(fields) % 2:  # the last record waits for its mate
            fields, size = fields[:-1], fields[-1, NAME] - len("@")
        batch = Batch(data, fields)
        numbers, is_mate_of_next = neighbours_of(batch)
        starts = np.arange(0, batch.size, 2)
        if len(orphans := starts[~is_mate_of_next[starts]]):
            raise InputError(
                f"the file holds interleaved pairs, but read {batch.name(orphans[0])} has no mate next to it",
                _SEPARATE_ORPHANS,
                file=self._stream.name,
                record=self._stream.records + int(orphans[0]) + 1,
            )
        self._stream.advance(size, batch.size)
        is_swapped = (numbers[starts] > numbers[starts + 1]) & (numbers[starts + 1] != UNNUMBERED)
        return batch.rows(starts + is_swapped), batch.rows(starts + ~is_swapped)

    def _refuse_pairs(self, batch: Batch) -> None:
        """A name may come twice by accident, so mates without read numbers count only if they are the rule."""
        neighbours = neighbours_of(batch)
        starts = neighbours.pair_starts
        starts = starts[starts < batch.size - 2]  # the next batch may start with a third record of that name
        if not (batch.size >= _RECORDS_THAT_SHOW_PAIRING and neighbours.are_mostly_pairs):
            starts = starts[(neighbours.numbers[starts] == 1) & (neighbours.numbers[starts + 1] == 2)]
        if len(starts):
            raise InputError(
                f"the file starts with single reads, but read {batch.name(starts[0])} is followed by its mate",
                _SEPARATE_ORPHANS,
                file=self._stream.name,
                record=self._stream.records - batch.size + int(starts[0]) + 1,
            )


def batch_of(
    sequences: Sequence[str], qualities: Sequence[str] | None = None, names: Sequence[str] | None = None
) -> Batch:
    """Reads that are already in memory. Without qualities, each base counts as Q20."""
    qualities = qualities or ["5" * length for length in map(len, sequences)]
    if len(qualities) != len(sequences) or len(names or sequences) != len(sequences):
        raise InputError("there must be as many names and quality strings as sequences")
    text = "".join(map("@{}\n{}\n+\n{}\n".format, names or range(len(sequences)), sequences, qualities)).encode()
    batch = Batch(padded(text), np.empty((len(sequences), FIELD_COUNT), np.int64))
    found, _, status = parse_fastq(batch.data, len(text), True, batch.fields)
    if status != SOUND:
        raise InputError(_FAULTS[status][0], record=found + 1)
    return batch
