"""FASTA as a sample: reads without qualities, or an assembly cut into pieces."""

import re

import numpy as np

from readwhence.engine.arrays import SLACK, Bytes, Ints
from readwhence.engine.dna import PHRED_OFFSET
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import copy_bytes
from readwhence.engine.text import MINUS, NEWLINE, RETURN, SPACE, find_byte, find_outside, put_byte, put_integer
from readwhence.formats.batch import (
    BASES,
    COMMENT_END,
    FIELD_COUNT,
    FLAG,
    LENGTH,
    NAME,
    NAME_END,
    NO_QUALITY,
    QUALITIES,
    TAGS,
    TAGS_END,
    Batch,
    Mates,
)
from readwhence.formats.platforms import platform_of
from readwhence.formats.read_names import header_words
from readwhence.formats.records import SOUND, RecordCutter
from readwhence.formats.stream import Stream
from readwhence.formats.text_reader import TextReader

PIECE_LENGTH = 1000  # at most; long enough to span most repeats, and short enough for a narrow band of alignment
ASSEMBLY_QUALITY = 40

_HEADER_MARK, _COLON, _STAR, _POINT, _FIRST_LETTER, _LAST_LETTER = b">:*.Az"
_BAD_BASE, _BAD_HEADER = 1, 2
_FAULTS = {
    _BAD_BASE: ("the sequence holds a character that is not a base", "Check that this is FASTA of nucleotides."),
    _BAD_HEADER: ("the header holds a carriage return", "Save the file with Unix or Windows line endings."),
}
_LEADING_BLANKS = 1024  # how far the first > is looked for
_PLACE_BYTES = 20  # room for ":start-end" after a contig's name

_CONTIG_NAME = re.compile(
    r"NODE_\d+_length_\d+_cov_[\d.]+"  # SPAdes and Velvet
    r"|(.*[_.|])?(contig|scaffold|ctg|tig|utg|ptg|edge)_?\d+[lc]?(_[\d.]+)?"
    r"|k\d+_\d+"  # MEGAHIT
    r"|(chr|chromosome|plasmid)_?\d*"
    r"|([A-Z]{2}_)?[A-Z]{0,6}\d{5,}\.\d+",  # GenBank and RefSeq
    re.IGNORECASE,
)
_ADDED_WORDS = re.compile(r"(?<=\d)(_[A-Za-z]+)+$")  # such as _pilon or _Circ
_UNICYCLER_COMMENT = re.compile(r"length=\d+ depth=")
_SRA_READ_NAME = re.compile(r"[SED]RR\d+(\.\d+)+")
_SHORTEST_ASSEMBLY_CONTIG = 1000  # a file whose records are all shorter holds reads, whatever their names
_ASSEMBLY_N50 = 100_000  # few runs of reads reach this


@kernel
def parse_fasta(data: Bytes, end: int, is_last: bool, fields: Ints) -> tuple[int, int, int]:
    """A `records.Parser`. LENGTH counts bases, but those from BASES on still have line breaks and gaps among them."""
    at = 0
    for read in range(len(fields)):
        while at < end and data[at] <= SPACE:
            at += 1
        if at == end:
            return read, at, SOUND
        header_break = find_byte(data, at, end, NEWLINE)
        if find_byte(data, at, header_break, RETURN) < header_break - 1:
            return read, at, _BAD_HEADER
        place, length = header_break, 0
        while place < end and not (data[place] == _HEADER_MARK and data[place - 1] == NEWLINE):
            letters_end = find_outside(data, place, end, _FIRST_LETTER, _LAST_LETTER)
            if letters_end == place and not _is_layout(data[place]):
                return read, at, _BAD_BASE
            place, length = max(letters_end, place + 1), length + letters_end - place
        if place == end and not is_last:
            return read, at, SOUND
        row = fields[read]
        row[NAME] = at + 1
        row[COMMENT_END] = header_break - (data[header_break - 1] == RETURN)
        row[NAME_END] = find_outside(data, at + 1, row[COMMENT_END], SPACE + 1, 255)
        row[BASES], row[LENGTH] = header_break, length
        row[QUALITIES] = row[TAGS] = row[TAGS_END] = row[FLAG] = 0
        at = place
    return len(fields), at, SOUND


@inline
def _is_layout(byte: int) -> bool:
    """White space, or an alignment's gap."""
    return 0 < byte <= SPACE or byte in (MINUS, _STAR, _POINT)


@inline
def _put_read(out: Batch, read: int, at: int, text: Bytes, source: int, length: int, quality: int) -> tuple[int, int]:
    """Write the next `length` bases of `text`, and their qualities. Return the places after them in both buffers."""
    row = out.fields[read]
    row[BASES], row[QUALITIES], row[LENGTH] = at, at + length, length
    while at < row[QUALITIES]:
        letters = find_outside(text, source, source + row[QUALITIES] - at, _FIRST_LETTER, _LAST_LETTER) - source
        at = copy_bytes(out.data, at, text, source, letters)
        source += max(letters, 1)
    out.data[at : at + length] = quality
    return at + length, source


@kernel
def _unwrap(records: Batch, out: Batch) -> None:
    at = 0
    for read, record in enumerate(records.fields):
        row = out.fields[read]
        row[NAME], row[NAME_END] = at, at + record[NAME_END] - record[NAME]
        row[COMMENT_END] = at = copy_bytes(out.data, at, records.data, record[NAME], record[COMMENT_END] - record[NAME])
        at, _ = _put_read(out, read, at, records.data, record[BASES], record[LENGTH], NO_QUALITY)


@kernel
def _tile(contigs: Batch, pieces: Ints, out: Batch) -> None:
    """Cut each contig into its number of `pieces`, of equal length to within a base, named contig:first-last."""
    at = read = 0
    for contig, record in enumerate(contigs.fields):
        source, length = record[BASES], record[LENGTH]
        for piece in range(pieces[contig]):
            start, end = length * piece // pieces[contig], length * (piece + 1) // pieces[contig]
            row = out.fields[read]
            row[NAME] = at
            at = copy_bytes(out.data, at, contigs.data, record[NAME], record[NAME_END] - record[NAME])
            at = put_integer(out.data, put_byte(out.data, at, _COLON), start + 1)
            row[NAME_END] = row[COMMENT_END] = at = put_integer(out.data, put_byte(out.data, at, MINUS), end)
            at, source = _put_read(out, read, at, contigs.data, source, end - start, ASSEMBLY_QUALITY + PHRED_OFFSET)
            read += 1


def _room_for(reads: int, header_bytes: int, bases: int) -> Batch:
    return Batch(np.zeros(header_bytes + 2 * bases + SLACK, np.uint8), np.zeros((reads, FIELD_COUNT), np.int64))


def _unwrapped(records: Batch) -> Batch:
    fields = records.fields
    out = _room_for(records.size, (fields[:, COMMENT_END] - fields[:, NAME]).sum(), fields[:, LENGTH].sum())
    _unwrap(records, out)
    return out


def _cutter(stream: Stream) -> RecordCutter:
    return RecordCutter(stream, parse_fasta, FIELD_COUNT, _FAULTS)


def is_fasta(stream: Stream) -> bool:
    buffer, filled = stream.look(_LEADING_BLANKS)
    return buffer[: min(filled, _LEADING_BLANKS)].tobytes().lstrip().startswith(b">")


def holds_assembly(stream: Stream) -> bool:
    """Whether FASTA holds contigs, and not reads, by its first name and the lengths of its first records.

    In doubt they are reads, whose errors are then learned and not believed.
    """
    cutter = _cutter(stream)
    data, fields, _ = cutter.look(len(cutter.look()[1]) + 1)  # the record that overruns a chunk may be the chromosome
    lengths = fields[:, LENGTH]
    name, *comment = header_words(Batch(data, fields), 0)
    if lengths.max() < _SHORTEST_ASSEMBLY_CONTIG or platform_of(name) or _SRA_READ_NAME.fullmatch(name):
        return False
    if _CONTIG_NAME.fullmatch(_ADDED_WORDS.sub("", name)) or _UNICYCLER_COMMENT.match(" ".join(comment)):
        return True
    return len(lengths) == 1 or 2 * lengths[lengths >= _ASSEMBLY_N50].sum() >= lengths.sum()


class FastaReader(TextReader):
    def __init__(self, stream: Stream, may_be_paired: bool = True) -> None:
        super().__init__(stream, _cutter(stream), may_be_paired)

    def take(self, count: int | None = None) -> Mates:
        return tuple(map(_unwrapped, super().take(count)))


class AssemblyReader:
    """Gives every base of an assembly once, in pieces that are mapped like accurate reads."""

    is_paired = False

    def __init__(self, stream: Stream) -> None:
        self._cutter = _cutter(stream)

    def take(self, count: int | None = None) -> Mates:
        """The pieces of the next contigs."""
        contigs = Batch(*self._cutter.take(count))
        while contigs.size and not contigs.fields[:, LENGTH].any():
            contigs = Batch(*self._cutter.take(count))
        fields = contigs.fields
        pieces = -(-fields[:, LENGTH] // PIECE_LENGTH)
        name_bytes = pieces @ (fields[:, NAME_END] - fields[:, NAME] + _PLACE_BYTES)
        out = _room_for(pieces.sum(), name_bytes, fields[:, LENGTH].sum())
        _tile(contigs, pieces, out)
        return (out,)
