"""A genome as the changes that make it from its lineage's backbone."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, ranges
from readwhence.index.alignment import LENGTH, QUERY_START, Alignment
from readwhence.index.genome import Genome, pack, unpack


def _unaligned_positions(alignment: Alignment, length: int) -> Ints:
    segments = alignment.segments
    starts = np.append(0, segments[:, QUERY_START] + segments[:, LENGTH])
    return ranges(starts, np.append(segments[:, QUERY_START], length) - starts)


class Variants(NamedTuple):
    alignment: Alignment  # to the backbone
    unaligned: Bytes  # the bases between its segments, packed

    @classmethod
    def of(cls, genome: Genome, alignment: Alignment) -> "Variants":
        return cls(alignment, pack(genome.codes_at(_unaligned_positions(alignment, genome.length))))

    def applied_to(self, backbone: Bytes, length: int) -> Bytes:
        """The genome's packed bases, from the backbone's."""
        source, codes = unpack(backbone), np.empty(length, np.uint8)
        for start, source_start, size, is_reverse in self.alignment.segments.tolist():
            piece = source[source_start : source_start + size]
            codes[start : start + size] = 3 - piece[::-1] if is_reverse else piece
        codes[self.alignment.snp_positions] = self.alignment.snp_bases
        between = _unaligned_positions(self.alignment, length)
        codes[between] = unpack(self.unaligned)[: len(between)]
        return pack(codes)
