"""The BAM record layout (SAMv1, section 4.2), and writing it."""

import re
import shlex
import struct
import sys
from typing import NamedTuple

import numpy as np

from readwhence import __version__
from readwhence.engine.arrays import Bytes, Ints, int64
from readwhence.engine.dna import COMPLEMENT, PHRED_OFFSET, byte_table
from readwhence.engine.jit import helper, inline
from readwhence.engine.memory import copy_bytes, peek, poke
from readwhence.engine.text import SPACE, Texts, find_byte, find_outside, put_byte, put_text
from readwhence.engine.vectors import load, reverse, store
from readwhence.formats.batch import BASES, COMMENT_END, FLAG, LENGTH, MAX_NAME_LENGTH, NAME, NAME_END, QUALITIES, Batch

MAGIC = b"BAM\1"

PAIRED, PROPER_PAIR, UNMAPPED, MATE_UNMAPPED, REVERSE, MATE_REVERSE = 0x1, 0x2, 0x4, 0x8, 0x10, 0x20
FIRST_MATE, SECOND_MATE, SECONDARY, FAILED_FILTER, SUPPLEMENTARY = 0x40, 0x80, 0x100, 0x200, 0x800

# Byte offsets within a record, which starts with the size of the rest.
AT_CONTIG, AT_POSITION, AT_NAME_SIZE, AT_MAPQ, AT_BIN, AT_CIGAR_SIZE, AT_FLAG = 4, 8, 12, 13, 14, 16, 18
AT_LENGTH, AT_MATE_CONTIG, AT_MATE_POSITION, AT_TEMPLATE_LENGTH, AT_NAME = 20, 24, 28, 32, 36

CIGAR_LETTERS = np.frombuffer(b"MIDNSHP=X???????", np.uint8)
ALIGNED, INSERTED, DELETED, SKIPPED, SOFT_CLIPPED, HARD_CLIP = range(6)
MAX_CIGAR_SIZE = 0xFFFF

NIBBLE_LETTERS = np.frombuffer(b"=ACMGRSVTWYHKDBN", np.uint8)
_NIBBLES = byte_table(NIBBLE_LETTERS.tobytes(), range(16), 15)
_COMPLEMENT_NIBBLES = _NIBBLES[COMPLEMENT]

TEXT, HEX, ARRAY, CHARACTER, FLOAT, UINT8, INT32, UINT32 = b"ZHBAfCiI"
TAG_HEAD, ARRAY_HEAD = 3, 8  # bytes of name and type; and with an array's type and count too
VALUE_SIZES = np.zeros(256, np.uint8)
VALUE_SIZES[list(b"AcCsSiIf")] = [1, 1, 1, 2, 2, 4, 4, 4]

_SLASH, _ONE, _FOUR, _AT, _UNDERSCORE, _STAR, _TILDE, _COLON, _FAILED = b"/14@_*~:Y"
_STEP = 32


class Header(NamedTuple):
    text: str
    contigs: list[tuple[str, int]]

    def lines(self, kind: str) -> list[str]:
        return [line for line in self.text.splitlines() if line.startswith(kind)]

    def encode(self) -> bytes:
        text = self.text.encode()
        pieces = [MAGIC, struct.pack("<i", len(text)), text, struct.pack("<i", len(self.contigs))]
        for name, length in self.contigs:
            pieces += [struct.pack("<i", len(name.encode()) + 1), name.encode(), struct.pack("<xi", length)]
        return b"".join(pieces)


def printable(text: str) -> str:
    """Users' text as SAM allows it: it cannot start a field or a line."""
    return re.sub(r"[^ -~]", "_", text)


def header_line(kind: str, **values: object) -> str:
    """A header line. Empty values are left out."""
    fields = (f"{key}:{printable(str(value))}" for key, value in values.items() if value)
    return "\t".join([kind, *fields])


def program_lines(earlier: Header | None) -> list[str]:
    """The input's @PG lines, and ours after them."""
    lines = earlier.lines("@PG") if earlier else []
    taken = re.findall(r"\tID:([^\t\n]*)", "\n".join(lines))
    names = ["readwhence", *(f"readwhence.{number + 1}" for number in range(len(taken)))]
    ours = next(name for name in names if name not in taken)
    previous = taken[-1] if taken else None
    return [
        *lines,
        header_line("@PG", ID=ours, PN="readwhence", VN=__version__, PP=previous, CL=shlex.join(sys.argv)),
    ]


def tag_code(name: str) -> int:
    """A tag's two letters as the number that compiled code compares."""
    return int.from_bytes(name.encode(), "little")


@inline
def record_sections(data: Bytes, record: int) -> tuple[int, int, int, int, int]:
    """Where a record's CIGAR, bases, qualities and tags start, and where it ends."""
    length = int64(peek(data, record + AT_LENGTH, np.uint32))
    cigar = record + AT_NAME + int64(data[record + AT_NAME_SIZE])
    bases = cigar + 4 * int64(peek(data, record + AT_CIGAR_SIZE, np.uint16))
    qualities = bases + (length + 1) // 2
    return cigar, bases, qualities, qualities + length, record + 4 + peek(data, record, np.int32)


@helper
def tag_end(data: Bytes, tag: int, end: int) -> int:
    """Where the tag that starts at `tag` ends; past `end` if it is malformed."""
    kind, value = data[tag + 2], tag + 3
    if kind == TEXT or kind == HEX:  # noqa: SIM109
        return find_byte(data, value, end, 0) + 1
    if kind == ARRAY:
        size = int64(VALUE_SIZES[data[value]])
        return value + 5 + size * int64(peek(data, value + 1, np.uint32)) if size else end + 1
    return value + VALUE_SIZES[kind] if VALUE_SIZES[kind] else end + 1


@helper
def find_tag(data: Bytes, tags: int, end: int, code: int) -> int:
    """Where a tag starts among data[tags:end], or -1."""
    while tags < end:
        if peek(data, tags, np.uint16) == code:
            return tags
        tags = tag_end(data, tags, end)
    return -1


@helper
def copy_tags_except(out: Bytes, at: int, data: Bytes, tags: int, end: int, dropped: Ints) -> int:
    while tags < end:
        following, keep = tag_end(data, tags, end), True
        for code in dropped:
            keep &= peek(data, tags, np.uint16) != code
        if keep:
            at = copy_bytes(out, at, data, tags, following - tags)
        tags = following
    return at


@inline
def put_tag(out: Bytes, at: int, code: int, kind: int) -> int:
    """A tag's name and type; its value goes at the place returned."""
    return put_byte(out, poke(out, at, np.uint16(code)), kind)


@inline
def put_text_tag(out: Bytes, at: int, code: int, texts: Texts, number: int) -> int:
    return put_byte(out, put_text(out, put_tag(out, at, code, TEXT), texts, number), 0)


@inline
def put_integer_tag(out: Bytes, at: int, code: int, value: int) -> int:
    return poke(out, put_tag(out, at, code, INT32), np.int32(value))


@inline
def template_name_end(batch: Batch, read: int) -> int:
    """Where the name that mates share ends: before a /1 to /4."""
    start, end = batch.fields[read, NAME], batch.fields[read, NAME_END]
    numbered = end - start > 2 and batch.data[end - 2] == _SLASH and _ONE <= batch.data[end - 1] <= _FOUR
    return end - 2 if numbered else end


@inline
def _failed_filter(batch: Batch, read: int) -> bool:
    """By its BAM flag, or by the Y in a comment such as 1:Y:0:ACGT."""
    data, row = batch.data, batch.fields[read]
    comment = find_outside(data, row[NAME_END], row[COMMENT_END], SPACE + 1, 255) + 1
    if row[COMMENT_END] - comment > 3 and data[comment + 2] == _FAILED:
        return bool(data[comment + 1] == _COLON and data[comment + 3] == _COLON)
    return bool(row[FLAG] & FAILED_FILTER)


@helper
def begin_record(out: Bytes, record: int, batch: Batch, read: int, flag: int) -> int:
    """The fixed fields, as for an unplaced read, and the name. Then come CIGAR, `put_read`, tags, `end_record`."""
    start = batch.fields[read, NAME]
    size = min(template_name_end(batch, read) - start, MAX_NAME_LENGTH)
    at = record + AT_NAME
    name, written = batch.data[start : start + size], out[at : at + size]
    for index in range(size):
        written[index] = _UNDERSCORE if (name[index] == _AT) | (name[index] > _TILDE) else name[index]
    at = put_byte(out, at + size if size else put_byte(out, at, _STAR), 0)
    poke(out, record + AT_CONTIG, int64(-1))
    out[record + AT_NAME_SIZE], out[record + AT_MAPQ] = at - record - AT_NAME, 0
    poke(out, record + AT_BIN, np.uint32(index_bin(-1, 0)))
    poke(out, record + AT_FLAG, np.uint16(flag | FAILED_FILTER * _failed_filter(batch, read)))
    poke(out, record + AT_LENGTH, np.int32(batch.fields[read, LENGTH]))
    poke(out, record + AT_MATE_CONTIG, int64(-1))
    poke(out, record + AT_TEMPLATE_LENGTH, np.int32(0))
    return at


@helper
def put_read(out: Bytes, at: int, batch: Batch, read: int, reversed_: bool) -> int:
    """Packed bases and qualities. `out` needs a vector of slack."""
    data, length = batch.data, batch.fields[read, LENGTH]
    bases, qualities = batch.fields[read, BASES], batch.fields[read, QUALITIES]
    nibbles = _COMPLEMENT_NIBBLES if reversed_ else _NIBBLES
    source, step = (bases + length - 1, -1) if reversed_ else (bases, 1)
    for pair in range(length // 2):
        letters = np.uint64(source + 2 * pair * step), np.uint64(source + (2 * pair + 1) * step)
        out[np.uint64(at + pair)] = nibbles[data[letters[0]]] << 4 | nibbles[data[letters[1]]]
    at += length // 2
    if length % 2:
        at = put_byte(out, at, nibbles[data[source + (length - 1) * step]] << 4)
    copy_shifted(out, at, data, qualities, length, -PHRED_OFFSET, reversed_)
    return at + length


@inline
def copy_shifted(out: Bytes, at: int, data: Bytes, start: int, count: int, offset: int, reversed_: bool) -> None:
    """Copy bytes, adding `offset` to each. Both buffers need a vector of slack."""
    whole = count - count % _STEP if reversed_ else count
    for done in range(0, whole, _STEP):
        if reversed_:
            store(out, at + done, reverse(load(data, start + count - done - _STEP, _STEP)) + offset)
        else:
            store(out, at + done, load(data, start + done, _STEP) + offset)
    for done in range(whole, count):
        out[at + done] = data[start + count - 1 - done] + offset


_LETTER_PAIRS = (NIBBLE_LETTERS[:, None] | NIBBLE_LETTERS.astype(np.uint16) << 8).ravel()


@inline
def unpack_bases(out: Bytes, at: int, data: Bytes, bases: int, length: int) -> int:
    """Packed bases as letters. One byte after them is overwritten."""
    for pair in range((length + 1) // 2):
        poke(out, at + 2 * pair, _LETTER_PAIRS[data[np.uint64(bases + pair)]])
    return at + length


@inline
def end_record(out: Bytes, record: int, end: int) -> int:
    poke(out, record, np.int32(end - record - 4))
    return end


@inline
def index_bin(start: int, end: int) -> int:
    """The smallest bin of a BAM index that holds [start, end)."""
    for level in range(5, 0, -1):
        width = 29 - 3 * level
        if start >> width == (end - 1) >> width:
            return ((1 << 3 * level) - 1) // 7 + (start >> width)
    return 0
