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
)
from readwhence.formats.records import SOUND, RecordCutter, equals_sign_error
from readwhence.formats.stream import RECOPY, UTF16, UTF16_MARKS, Stream
from readwhence.formats.text_reader import TextReader

AT = ord("@")
_FIRST_BASE, _LAST_BASE, _FIRST_QUALITY, _LAST_QUALITY = b".z!~"
_NO_AT, _BAD_BASE, _NO_PLUS, _BAD_QUALITY, _UNEQUAL = range(1, 6)
_FAULTS = {
    _NO_AT: ("a FASTQ record must start with @", "Check that this is a FASTQ, FASTA or BAM file of reads."),
    _BAD_BASE: ("the sequence holds a character that is not a base", RECOPY),
    _NO_PLUS: (
        "the third line must start with +",
        "FASTQ must have four lines a record; unwrap it (seqtk seq).",
    ),
    _BAD_QUALITY: ("the qualities hold a character outside ! to ~", RECOPY),
    _UNEQUAL: ("the sequence and its qualities differ in length", RECOPY),
}

_OTHER_FORMATS: dict[tuple[bytes, ...], tuple[str, str]] = {
    (b">",): (
        "this is FASTA, but reads to demultiplex must be FASTQ or BAM",
        "Give FASTA reads qualities with seqtk seq -F 5.",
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


class FastqReader(TextReader):
    def __init__(self, stream: Stream, may_be_paired: bool = True) -> None:
        for prefixes, fault in _OTHER_FORMATS.items():
            if stream.starts_with(*prefixes):
                raise InputError(*fault, file=stream.name)
        super().__init__(stream, RecordCutter(stream, parse_fastq, FIELD_COUNT, _FAULTS), may_be_paired)
        # A file made from such a BAM has = in nearly every read, so the parser need not look for it.
        first = self._first_records()
        for read, (start, length) in enumerate(first.fields[:, [BASES, LENGTH]]):
            if b"=" in first.data[start : start + length].tobytes():
                raise equals_sign_error(first.name(read), stream.name)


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
