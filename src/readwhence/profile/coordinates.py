"""Positions in a profile: the genomes end to end, each starting on a page, with their contigs unpadded."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Ints, starts_of
from readwhence.mapping.reference import STRAND_START, Reference

PAGE = 256  # positions that are stored together, and the unit in which coverage is summed


class Coordinates(NamedTuple):
    genome_starts: Ints  # [genome + 1]
    genome_lengths: Ints  # [genome]
    contig_shifts: Ints  # [contig]: a position in the profile, less its place in the mapper's reference

    @classmethod
    def of(cls, reference: Reference) -> "Coordinates":
        lengths = np.array([genome.length for genome in reference.genomes])
        starts = starts_of(-(-lengths // PAGE) * PAGE)
        contig_starts = [
            start + starts_of(genome.contig_lengths)[:-1]
            for start, genome in zip(starts, reference.genomes, strict=False)
        ]
        return cls(starts, lengths, np.concatenate(contig_starts) - reference.contigs[:, STRAND_START])

    def pages_of(self, genome: int) -> slice:
        return slice(self.genome_starts[genome] // PAGE, self.genome_starts[genome + 1] // PAGE)
