"""What read names tell about mates.

Mates share a name, but for a read number that may follow it: `name/1`, or SRA's `SRR1.7.1` (run, spot, read).
The number may also be in the comment, as in Illumina's `name 1:N:0:ACGT` and ENA's `ERR1.7 name/1`.
"""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Flags, Ints, int64
from readwhence.engine.jit import inline, kernel
from readwhence.engine.text import POINT, ZERO, find_byte, same_bytes
from readwhence.formats import bam
from readwhence.formats.batch import COMMENT_END, NAME, NAME_END, Batch

UNNUMBERED = 0
_SLASH, _COLON, _R, _NINE = b"/:R9"
_SUFFIX_SIZE = 2  # of "/1" or ".1"
_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)  # of the FNV-1a hash


class Neighbours(NamedTuple):
    """How each record of a file stands to the next."""

    numbers: Ints  # [record]: the read number, or UNNUMBERED
    is_mate_of_next: Flags  # [record]

    @property
    def pair_starts(self) -> Ints:
        """The first of each two neighbouring mates. Three or more records of one name are no pair."""
        linked = np.concatenate(([False], self.is_mate_of_next, [False]))
        return np.flatnonzero(linked[1:-1] & ~linked[:-2] & ~linked[2:])

    @property
    def are_mostly_pairs(self) -> bool:
        return 2 * len(self.pair_starts) > len(self.numbers) / 2


@inline
def _ends_in_dotted_number(batch: Batch, start: int, end: int) -> bool:
    """True of SRR1.7.1, but not of SRR1.7, whose one number counts spots."""
    point = end - _SUFFIX_SIZE
    return point > start and batch.data[point] == POINT and find_byte(batch.data, start, point, POINT) < point


@kernel
def match_names(first: Batch, other: Batch) -> int:
    """Return the first row whose names differ by more than a read number, or -1.

    Only this comparison shows that a final ".1" is a read number, so here it is moved from the name to the comment.
    """
    for read in range(len(other.fields)):
        start, other_start = first.fields[read, NAME], other.fields[read, NAME]
        size = bam.template_name_end(first, read) - start
        other_size = bam.template_name_end(other, read) - other_start
        if size == other_size and same_bytes(first.data, start, other.data, other_start, size):
            continue
        shared = other_size - _SUFFIX_SIZE
        # The comparison with an earlier file may have shortened the first name already.
        if size not in (other_size, shared) or not _ends_in_dotted_number(other, other_start, other_start + other_size):
            return read
        if not same_bytes(first.data, start, other.data, other_start, shared + 1):
            return read
        first.fields[read, NAME_END], other.fields[read, NAME_END] = start + shared, other_start + shared
    return -1


@inline
def _digit(batch: Batch, at: int) -> int:
    return int64(batch.data[at]) - ZERO if ZERO <= batch.data[at] <= _NINE else UNNUMBERED


@inline
def _split_name(batch: Batch, read: int) -> tuple[int, int]:
    """The size of the name that mates would share, and the read number."""
    data, row = batch.data, batch.fields[read]
    start, end, comment_end = row[NAME], row[NAME_END], row[COMMENT_END]
    # Within one file, only a run accession (SRR, ERR or DRR) tells SRA's read numbers from a count of single reads.
    is_sra = data[start + 1] == _R and data[start + 2] == _R and _ends_in_dotted_number(batch, start, end)
    if is_sra or bam.template_name_end(batch, read) < end:
        return end - _SUFFIX_SIZE - start, _digit(batch, end - 1)
    if comment_end > end + _SUFFIX_SIZE and data[end + 2] == _COLON:
        return end - start, _digit(batch, end + 1)
    if comment_end > end + _SUFFIX_SIZE and data[comment_end - 2] == _SLASH:
        return end - start, _digit(batch, comment_end - 1)
    return end - start, UNNUMBERED


@kernel
def _compare_neighbours(batch: Batch, found: Neighbours) -> None:
    earlier_size = -1
    for read in range(len(batch.fields)):
        size, number = _split_name(batch, read)
        found.numbers[read] = number
        if 0 < size == earlier_size and (number == UNNUMBERED or number != found.numbers[read - 1]):
            start, earlier_start = batch.fields[read, NAME], batch.fields[read - 1, NAME]
            found.is_mate_of_next[read - 1] = same_bytes(batch.data, start, batch.data, earlier_start, size)
        earlier_size = size


@kernel
def _hash_names(batch: Batch, hashes: Ints) -> None:
    for read in range(len(batch.fields)):
        start, value = batch.fields[read, NAME], _FNV_START
        for at in range(start, start + _split_name(batch, read)[0]):
            value = (value ^ np.uint64(batch.data[at])) * _FNV_PRIME
        hashes[read] = value


def name_hashes(batch: Batch) -> Ints:
    """For each read, a 64-bit hash of the name that it shares with its mate."""
    hashes = np.empty(batch.size, np.uint64)
    _hash_names(batch, hashes)
    return hashes


def header_words(batch: Batch, read: int) -> list[str]:
    """A read's name, and then the words of its comment."""
    header = batch.data[batch.fields[read, NAME] : batch.fields[read, COMMENT_END]]
    return header.tobytes().decode(errors="replace").split() or [""]


def neighbours_of(batch: Batch) -> Neighbours:
    found = Neighbours(np.empty(batch.size, np.int8), np.zeros(batch.size, np.bool_))
    _compare_neighbours(batch, found)
    return found
