"""SAM and BAM output. Records are always built as BAM; SAM is their text form."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from readwhence.engine.arrays import SLACK, Bytes, int64
from readwhence.engine.dna import PHRED_OFFSET
from readwhence.engine.jit import helper, inline, kernel
from readwhence.engine.memory import copy_bytes, peek
from readwhence.engine.text import NEWLINE, TAB, Texts, put_byte, put_float, put_integer, put_text
from readwhence.errors import InputError
from readwhence.formats import bam, bgzf
from readwhence.formats.output_kinds import ALIGNMENTS
from readwhence.formats.staging import PathName, staged_file

LONG_CIGAR = bam.tag_code("CG")

_STAR, _EQUALS, _COLON, _COMMA, _LOWER_A = b"*=:,a"
_TEXT_PER_BYTE = 5  # the most that a byte grows: an item of a B:c array, as ",-128"
_NO_QUALITIES = 0xFF


@inline
def _put_field(out: Bytes, at: int, value: int) -> int:
    return put_byte(out, put_integer(out, at, value), TAB)


@helper
def _put_value(out: Bytes, at: int, data: Bytes, value: int, kind: int) -> int:
    if kind == bam.FLOAT:
        return put_float(out, at, np.float64(peek(data, value, np.float32)))
    spare_bits = 64 - 8 * int64(bam.VALUE_SIZES[kind])
    number = peek(data, value, np.int64) << spare_bits >> spare_bits
    return put_integer(out, at, number if kind >= _LOWER_A else number & (1 << 64 - spare_bits) - 1)


@inline
def _put_tags(out: Bytes, at: int, data: Bytes, tag: int, end: int) -> int:
    while tag < end:
        kind, following = data[tag + 2], bam.tag_end(data, tag, end)
        is_text = kind == bam.TEXT or kind == bam.HEX or kind == bam.CHARACTER
        out[at], out[at + 1], out[at + 2], out[at + 3], out[at + 5] = TAB, data[tag], data[tag + 1], _COLON, _COLON
        out[at + 4] = kind if is_text or kind == bam.FLOAT or kind == bam.ARRAY else bam.INT32
        at += 6
        if is_text:
            at = copy_bytes(out, at, data, tag + 3, max(following - tag - 4, int(kind == bam.CHARACTER)))
        elif kind == bam.ARRAY:
            at = put_byte(out, at, data[tag + 3])
            for value in range(tag + 8, following, bam.VALUE_SIZES[data[tag + 3]]):
                at = _put_value(out, put_byte(out, at, _COMMA), data, value, data[tag + 3])
        else:
            at = _put_value(out, at, data, tag + 3, kind)
        tag = following
    return at


@kernel
def _to_text(data: Bytes, size: int, contigs: Texts, out: Bytes) -> int:
    record = at = 0
    while record < size:
        cigar, bases, qualities, tags, end = bam.record_sections(data, record)
        at = put_byte(out, copy_bytes(out, at, data, record + bam.AT_NAME, cigar - record - bam.AT_NAME - 1), TAB)
        at = _put_field(out, at, int64(peek(data, record + bam.AT_FLAG, np.uint16)))
        contig, mate_contig = (
            peek(data, record + bam.AT_CONTIG, np.int32),
            peek(data, record + bam.AT_MATE_CONTIG, np.int32),
        )
        at = put_byte(out, put_text(out, at, contigs, contig) if contig >= 0 else put_byte(out, at, _STAR), TAB)
        at = _put_field(out, at, peek(data, record + bam.AT_POSITION, np.int32) + 1)
        at = _put_field(out, at, int64(data[record + bam.AT_MAPQ]))
        steps, steps_end, tags_end = cigar, bases, end
        if bases - cigar == 8 and data[cigar + 4] & 15 == bam.SKIPPED:  # stands in for the last tag, CG
            tags_end = bam.find_tag(data, tags, end, LONG_CIGAR)
            steps, steps_end = tags_end + 8, end
        for place in range(steps, steps_end, 4):
            step = int64(peek(data, place, np.uint32))
            at = put_byte(out, put_integer(out, at, step >> 4), bam.CIGAR_LETTERS[step & 15])
        at = put_byte(out, at if cigar < bases else put_byte(out, at, _STAR), TAB)
        if mate_contig < 0 or mate_contig == contig:
            at = put_byte(out, at, _STAR if mate_contig < 0 else _EQUALS)
        else:
            at = put_text(out, at, contigs, mate_contig)
        at = _put_field(out, put_byte(out, at, TAB), peek(data, record + bam.AT_MATE_POSITION, np.int32) + 1)
        at = _put_field(out, at, int64(peek(data, record + bam.AT_TEMPLATE_LENGTH, np.int32)))
        length = tags - qualities
        at = put_byte(out, bam.unpack_bases(out, at, data, bases, length) if length else put_byte(out, at, _STAR), TAB)
        if length and data[qualities] != _NO_QUALITIES:
            bam.copy_shifted(out, at, data, qualities, length, PHRED_OFFSET, False)
            at += length
        else:
            at = put_byte(out, at, _STAR)
        record, at = end, put_byte(out, _put_tags(out, at, data, tags, tags_end), NEWLINE)
    return at


class AlignmentWriter:
    """`encode` may run on any thread; `write` takes its results in order."""

    def __init__(self, file: BinaryIO, header: bam.Header, suffix: str) -> None:
        self.write, self._is_bam, self.is_compressed = file.write, suffix == ".bam", suffix in (".bam", ".gz")
        self.contigs = Texts.of([name for name, _ in header.contigs])
        start = header.encode() if self._is_bam else header.text.encode()
        self.write(bgzf.compress(start) if self.is_compressed else start)

    def encode(self, records: Bytes, size: int) -> bytes | memoryview:
        if self._is_bam:
            return bgzf.compress(records[:size])
        most_records = size // bam.AT_NAME
        text = np.empty(size * _TEXT_PER_BYTE + 2 * most_records * self.contigs.longest + SLACK, np.uint8)
        text = text[: _to_text(records, size, self.contigs, text)]
        return bgzf.compress(text) if self.is_compressed else text.data


@contextmanager
def writing_alignments(path: PathName | None, header: bam.Header, inputs: list[PathName]) -> Iterator[AlignmentWriter]:
    """BAM if the name ends in .bam, or else SAM, which .gz compresses."""
    suffix = Path(path or "").suffix.lower()
    if suffix in (".cram", ".bz2", ".xz", ".zst"):
        raise InputError(f"{suffix} is not written", "Name the output .sam, .sam.gz or .bam.", file=path)
    with staged_file(path, inputs, ALIGNMENTS) as file:
        writer = AlignmentWriter(file, header, suffix)
        yield writer
        if writer.is_compressed:
            file.write(bgzf.END)
