"""A genome, packed as an index stores it."""

from dataclasses import dataclass

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, padded
from readwhence.engine.dna import CODE, N
from readwhence.formats.fasta import genome_name, read_fasta
from readwhence.formats.staging import PathName
from readwhence.mapping.words import sketch

_SHORTEST_GAP = 10
_FOUR_CODES = (np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3).astype(np.uint8).view("<u4").ravel()


@dataclass(frozen=True)
class Genome:
    name: str
    contig_names: list[str]
    contig_lengths: list[int]
    packed: Bytes  # the contigs end to end, four bases to a byte, the first one lowest
    ambiguous: Ints  # uint32, flat [run, (start, length, letter)]: the bases other than A, C, G and T
    sketch: Ints  # uint32, sorted

    @classmethod
    def from_fasta(cls, path: PathName, sketched: bool = True) -> "Genome":
        contigs = read_fasta(path)
        letters = b"".join(contig.letters.data for contig in contigs)
        size = len(letters)
        codes = padded(letters.translate(CODE.tobytes()))
        places = np.flatnonzero(codes == N)
        kinds = np.frombuffer(letters, np.uint8)[places]
        starts = np.flatnonzero((np.diff(places, prepend=-2) > 1) | (np.diff(kinds, prepend=np.uint8(0)) != 0))
        runs = np.column_stack([places[starts], np.diff(starts, append=len(places)), kinds[starts]])
        fours = codes[: (size + 3) // 4 * 4].view("<u4") & np.uint32(0x03030303)
        return cls(
            genome_name(path),
            [contig.name for contig in contigs],
            [len(contig.letters) for contig in contigs],
            (fours * np.uint32(0x01041040) >> 24).astype(np.uint8),
            runs.astype("<u4").ravel(),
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
