"""Simulated reads, kept in shuffled chunks, and the samples that are mixed from them."""

import mmap
from itertools import pairwise
from typing import NamedTuple

import dnaio
import numpy as np

from panel.cache import kept, output_of
from panel.genomes import Genome, seed_of, write_contigs

CHUNK_DEPTH = 5
SMALLEST_CHUNK = 1_000_000  # bases, so that a deep sample of a small genome needs few chunks
BLOCK_BASES = 5_000  # a sample's reads are shuffled in blocks of about this size
PBSIM_MODEL = "/usr/share/pbsim/models/model_qc_clr"
PBSIM_SHORTEST_CONTIG = 1_000
ARTEFACTS = {"gc_bias": 1.0, "duplicates": 0.1, "recurrent_errors": 0.0002}


class Part(NamedTuple):
    """One genome's share of a sample."""

    genome: Genome
    depth: float
    platform: str = "art"


def _art(genome, depth, seed, folder, layout=("-m", 400, "-s", 60)):
    options = ["-ss", "HS25", "-p", "-l", 150, *layout, "-na", "-q", "-f", depth, "-rs", seed]
    output_of("art_illumina", *options, "-i", genome.path, "-o", folder / "art")
    return [[folder / "art1.fq"], [folder / "art2.fq"]]


def _art_amplicons(genome, depth, seed, folder):
    """Each contig is an amplicon. In this mode, ART's fold coverage is the number of pairs from each."""
    return _art(genome, depth, seed, folder, ["-amp"])


def _pbsim(accuracy, length):
    def simulate(genome, depth, seed, folder):
        write_contigs(folder / "in.fasta", [c for c in genome.contigs() if len(c) >= PBSIM_SHORTEST_CONTIG])
        options = ["--model_qc", PBSIM_MODEL, "--depth", depth, "--seed", seed, "--accuracy-mean", accuracy]
        options += ["--length-mean", length, "--length-sd", length // 3, "--length-max", length * 4]
        output_of("pbsim", *options, "--prefix", folder / "pbsim", folder / "in.fasta")
        return [sorted(folder.glob("pbsim*.fastq"))]

    return simulate


def _ours(platform, mates=1, **settings):
    def simulate(genome, depth, seed, folder):
        from readwhence.formats.fasta import read_fasta
        from readwhence.simulate.reads import simulate_reads

        paths = [folder / f"ours{mate}.fastq.gz" for mate in range(mates)]
        mixture = {"genome": (read_fasta(genome.path), 1)}
        simulate_reads(paths, mixture, platform=platform, depth=depth, seed=seed, threads=1, **settings)
        return [[path] for path in paths]

    return simulate


# Each writes reads into a folder, and returns the files of each mate.
PLATFORMS = {
    "art": _art,
    "amplicons": _art_amplicons,
    "pbsim88": _pbsim(0.88, 8_000),
    "pbsim95": _pbsim(0.95, 8_000),
    "pbsim99": _pbsim(0.99, 8_000),
    "pbsim95-15kb": _pbsim(0.95, 15_000),
    "illumina": _ours("illumina", mates=2, **ARTEFACTS),
    "ion": _ours("ion"),
    "long": _ours("long"),
}


def _records(paths):
    for path in paths:
        with dnaio.open(path, fileformat="fastq") as records:
            yield from records


def _chunk(work, part, number):
    """A folder with `R1.fastq`, perhaps `R2.fastq`, and `index.npz`: their bases, and where each record starts."""
    seed = seed_of(part.genome.name, part.platform, number) >> 1  # the simulators take a signed seed

    def make(folder):
        depth = max(CHUNK_DEPTH, SMALLEST_CHUNK // part.genome.length)
        mates = [[*_records(paths)] for paths in PLATFORMS[part.platform](part.genome, depth, seed, folder)]
        for file in [*folder.iterdir()]:
            file.unlink()
        order, starts = np.random.default_rng(seed).permutation(len(mates[0])).tolist(), []
        for mate, records in enumerate(mates, 1):
            texts = [f"@{seed:x}-{at}\n{records[at].sequence}\n+\n{records[at].qualities}\n" for at in order]
            (folder / f"R{mate}.fastq").write_text("".join(texts))
            starts.append(np.cumsum([0, *map(len, texts)]))
        np.savez(folder / "index.npz", starts=starts, bases=sum(sum(map(len, records)) for records in mates))

    return kept(work / "reads" / part.genome.name / f"{part.platform}-{number}", make)


def _mapped(path):
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _blocks(work, part, random):
    """Blocks of the part's reads, each with the text of every mate."""
    bases_wanted, number = part.depth * part.genome.length, 0
    while bases_wanted > 0:
        folder = _chunk(work, part, number)
        with np.load(folder / "index.npz") as index:
            starts, bases = index["starts"], int(index["bases"])
        texts, available = [_mapped(path) for path in sorted(folder.glob("R?.fastq"))], starts.shape[1] - 1
        count = available if bases_wanted >= bases else min(random.poisson(available * bases_wanted / bases), available)
        first = random.integers(available - count + 1)
        edges = [*range(first, first + count, max(BLOCK_BASES * available // bases, 1)), first + count]
        offsets = starts[:, edges].T.tolist()
        for start, end in pairwise(offsets):
            yield [text[at:to] for text, at, to in zip(texts, start, end, strict=True)]
        bases_wanted, number = bases_wanted - bases, number + 1


def sample_blocks(work, parts, seed):
    """The reads of a sample, shuffled. Whatever they need is simulated now, unless it is in the cache."""
    random = np.random.default_rng(seed)
    blocks = [block for part in parts for block in _blocks(work, part, random)]
    return [blocks[at] for at in random.permutation(len(blocks))]


def write_sample(blocks, folder, name):
    paths = []
    for mate, texts in enumerate(zip(*blocks, strict=True), 1):
        paths.append(folder / f"{name}_R{mate}.fastq")
        with paths[-1].open("wb", buffering=1 << 20) as file:
            file.writelines(texts)
    return paths
