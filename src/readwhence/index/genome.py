"""A genome, packed as an index stores it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, padded
from readwhence.engine.dna import CODE, N
from readwhence.engine.jit import kernel
from readwhence.engine.lazy import lazy
from readwhence.formats.fasta import SequenceRecord
from readwhence.index.words import sketch

_SHORTEST_GAP = 10
_BASES_LOST_AT_A_BREAK = 500  # about a fragment's length, since none is placed across it
_FOUR_CODES = (np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3).astype(np.uint8).view("<u4").ravel()


def _letters(records: Sequence[SequenceRecord]) -> bytes:
    return b"".join(record.letters.data for record in records)


def base_codes(records: Sequence[SequenceRecord]) -> Bytes:
    """Of the records end to end, with slack after them."""
    return padded(_letters(records).translate(CODE.tobytes()))


def _ambiguous_runs(records: Sequence[SequenceRecord]) -> Ints:
    """Found by their edges, so that a run takes the same memory however long it is."""
    letters = np.frombuffer(_letters(records).translate(bytes.maketrans(b"ACGT", bytes(4))), np.uint8)
    starts = np.concatenate([[0], np.flatnonzero(letters[1:] != letters[:-1]) + 1])
    runs = np.column_stack([starts, np.diff(starts, append=len(letters)), letters[starts]])
    return runs[letters[starts] != 0].astype("<u4").ravel()


def pack(codes: Bytes) -> Bytes:
    """Four bases to a byte, the first one lowest, with N as A."""
    fours = np.append(codes, np.zeros(-len(codes) % 4, np.uint8)).view("<u4")
    fours &= np.uint32(0x03030303)
    fours *= np.uint32(0x01041040)
    return fours.view(np.uint8)[3::4].copy()


def unpack(packed: Bytes) -> Bytes:
    return _FOUR_CODES.take(packed).view(np.uint8)


@kernel
def _mark_ambiguous(codes: Bytes, runs: Ints) -> None:
    for run in runs:
        for at in range(run[0], run[0] + run[1]):
            codes[at] = N


class Summary(Protocol):
    """What is known of a genome without its bases."""

    @property
    def name(self) -> str: ...
    @property
    def known_length(self) -> int: ...
    @property
    def pieces(self) -> int: ...
    @property
    def sketch(self) -> Ints: ...


def completeness(genome: Summary) -> int:
    """Higher for the genome that can place more reads."""
    return genome.known_length - _BASES_LOST_AT_A_BREAK * genome.pieces


@dataclass(frozen=True)
class Genome:
    name: str
    contig_names: list[str]
    contig_lengths: list[int]
    packed: Bytes  # the contigs end to end, four bases to a byte, the first one lowest
    ambiguous: Ints  # uint32, flat [run, (start, length, letter)]: the bases other than A, C, G and T

    @classmethod
    def of(cls, name: str, records: Sequence[SequenceRecord], codes: Bytes) -> "Genome":
        """`codes` are the records' own, from `base_codes`."""
        lengths = [len(record.letters) for record in records]
        return cls(
            name,
            [record.name for record in records],
            lengths,
            pack(codes[: sum(lengths)]),
            _ambiguous_runs(records) if codes.max() >= N else np.zeros(0, "<u4"),
        )

    @lazy
    def length(self) -> int:
        return sum(self.contig_lengths)

    @property
    def known_length(self) -> int:
        """Without ambiguous bases, which no read is placed by."""
        return max(self.length - int(self.ambiguous[1::3].sum()), 1)

    @property
    def pieces(self) -> int:
        """Its contigs, with scaffolds counted as cut at their gaps."""
        return len(self.contig_lengths) + int(np.count_nonzero(self.ambiguous[1::3] >= _SHORTEST_GAP))

    @lazy
    def sketch(self) -> Ints:
        """Its distinct words, sorted."""
        words = np.sort(sketch(padded(self.codes()), self.length))
        return words[np.diff(words, prepend=-1) > 0]

    def codes(self) -> Bytes:
        """Every base's code, with ambiguous ones as N."""
        codes = unpack(self.packed)[: self.length]
        _mark_ambiguous(codes, self.ambiguous.reshape(-1, 3).astype(np.int64))
        return codes

    def codes_at(self, positions: Ints) -> Bytes:
        """With ambiguous bases as A."""
        return self.packed[positions >> 2] >> (2 * (positions & 3)).astype(np.uint8) & 3
