"""Writing a simulated run: FASTQ in seeded chunks, and a table of what went into it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.progress import report_progress
from readwhence.engine.workers import Workers
from readwhence.formats import bgzf
from readwhence.formats.output_kinds import SIMULATED_READS
from readwhence.formats.staging import PathName, staged_file
from readwhence.simulate.molecules import Library, Molecules
from readwhence.simulate.platforms import Platform
from readwhence.simulate.strings import Strings, join

CHUNK_BASES = 2_000_000

Chunk = TypeVar("Chunk")
# (generator, the reads' numbers) -> (their molecules, the FASTQ text for each file)
ChunkMaker = Callable[[Generator, Ints], tuple[Molecules, list[Bytes]]]


class Truth(NamedTuple):
    sample: str
    genome: str
    abundance: float  # share of the sample's genome copies
    reads: int  # a pair counts once
    depth: float


def fastq(header: Strings, bases: Strings, qualities: Strings) -> Bytes:
    return join(b"@", header, b"\n", bases, b"\n+\n", qualities, b"\n").data


class Run(NamedTuple):
    library: Library
    samples: Sequence[str]
    platform: Platform
    reads: int
    seed: int

    def write(self, paths: Sequence[PathName], make_chunk: ChunkMaker, threads: int | None) -> list[Truth]:
        """Files named *.gz are BGZF, and the others plain."""
        packed = [str(path).endswith(".gz") for path in paths]

        def encoded_chunk(random: Generator, numbers: Ints) -> tuple[Molecules, list[bytes]]:
            molecules, texts = make_chunk(random, numbers)
            return molecules, [bgzf.compress(t) if pack else t.tobytes() for t, pack in zip(texts, packed, strict=True)]

        def write_chunk(texts: list[bytes]) -> None:
            for file, text in zip(files, texts, strict=True):
                file.write(text)

        with ExitStack() as stack:
            files = [stack.enter_context(staged_file(path, kind=SIMULATED_READS)) for path in paths]
            truth = self.deliver(encoded_chunk, write_chunk, stack.enter_context(Workers(threads)))
            write_chunk([bgzf.END if pack else b"" for pack in packed])
        return truth

    def deliver(
        self,
        make_chunk: Callable[[Generator, Ints], tuple[Molecules, Chunk]],
        take: Callable[[Chunk], None],
        workers: Workers,
    ) -> list[Truth]:
        """Make the run's chunks, and give them to `take` in order."""
        library, platform = self.library, self.platform
        step = max(CHUNK_BASES // (platform.length * platform.mates), 1)

        def chunk(first: int) -> tuple[Molecules, Chunk]:
            return make_chunk(
                np.random.default_rng([self.seed, first]), np.arange(first, min(first + step, self.reads))
            )

        reads, bases = np.zeros((2, len(library.components)))
        for molecules, content in workers.map(chunk, range(0, self.reads, step)):
            take(content)
            component = library.component[molecules.source]
            covered = 2 * np.minimum(molecules.size, platform.length) if platform.mates > 1 else molecules.size
            reads += np.bincount(component, minlength=len(reads))
            bases += np.bincount(component, covered, minlength=len(reads))
            report_progress("Simulating", int(reads.sum()), reads.sum() / self.reads)
        rows = zip(library.components, library.abundances, reads, bases / library.genome_sizes, strict=True)
        return [
            Truth(self.samples[sample], genome, round(float(abundance), 8), int(count), round(float(depth), 5))
            for (sample, genome), abundance, count, depth in rows
        ]
