"""The reads of one sample."""

import os
from collections.abc import Sequence

from numpy.random import Generator

from readwhence.engine.arrays import Bytes, Ints
from readwhence.errors import InputError
from readwhence.formats.staging import PathName
from readwhence.simulate.artefacts import Artefacts
from readwhence.simulate.molecules import Library, Mixture, Molecules
from readwhence.simulate.platforms import Platform
from readwhence.simulate.runs import Run, Truth, fastq
from readwhence.simulate.strings import decimal, join


def simulate_reads(
    paths: PathName | Sequence[PathName],
    mixture: Mixture,
    *,
    platform: str = "illumina",
    depth: float | None = None,
    reads: int | None = None,
    length: int | None = None,
    insert: int | None = None,
    untrimmed: bool = False,
    gc_bias: float = 0.0,
    duplicates: float = 0.0,
    recurrent_errors: float = 0.0,
    seed: int = 0,
    threads: int | None = None,
) -> list[Truth]:
    """Write FASTQ to one path, or pairs to two. `depth` is the sum of the genomes' depths."""
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    sequencer = Platform.checked(platform, length, len(paths), insert, untrimmed)
    library = Library([mixture], [1.0], Artefacts(gc_bias, duplicates, recurrent_errors))
    if reads is None and depth is not None:
        reads = round(depth * (library.abundances @ library.genome_sizes) / (sequencer.length * len(paths)))
    elif reads is None or depth is not None:
        raise InputError("the amount to simulate is unclear", "Give either a depth or a number of reads.")

    def make_chunk(random: Generator, numbers: Ints) -> tuple[Molecules, list[Bytes]]:
        molecules, mates = sequencer.sequence(library, random, len(numbers))
        names = join(b"r", decimal(numbers), library.describe(molecules))
        return molecules, [fastq(names, *calls.fastq_lines()) for calls in mates]

    return Run(library, ["reads"], sequencer, reads, seed).write(paths, make_chunk, threads)
