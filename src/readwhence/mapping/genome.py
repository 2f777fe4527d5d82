"""A genome, packed as an index stores it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, padded
from readwhence.engine.dna import CODE, N
from readwhence.formats.fasta import SequenceRecord
from readwhence.mapping.words import sketch

_SHORTEST_GAP = 10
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


@dataclass(frozen=True)
class Genome:
    name: str
    contig_names: list[str]
    contig_lengths: list[int]
    packed: Bytes  # the contigs end to end, four bases to a byte, the first one lowest
    ambiguous: Ints  # uint32, flat [run, (start, length, letter)]: the bases other than A, C, G and T
    sketch: Ints  # uint32, sorted

    @classmethod
    def of(cls, name: str, records: Sequence[SequenceRecord], codes: Bytes, sketched: bool) -> "Genome":
        """`codes` are the records' own, from `base_codes`."""
        lengths = [len(record.letters) for record in records]
        size = sum(lengths)
        fours = codes[: (size + 3) // 4 * 4].view("<u4") & np.uint32(0x03030303)
        return cls(
            name,
            [record.name for record in records],
            lengths,
            (fours * np.uint32(0x01041040) >> 24).astype(np.uint8),
            _ambiguous_runs(records) if codes.max() >= N else np.zeros(0, "<u4"),
            np.unique(sketch(codes, size)).astype("<u4") if sketched else np.zeros(0, "<u4"),
        )

    @property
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

    def unambiguous_codes(self) -> Bytes:
        """Every base's code, with ambiguous ones as A."""
        return _FOUR_CODES.take(self.packed).view(np.uint8)[: self.length]
