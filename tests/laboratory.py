"""Small genomes, and samples of them."""

import zlib

import numpy as np

import readwhence
from readwhence.formats.fasta import Contig, write_fasta
from readwhence.simulate.genomes import mutate, random_genome
from readwhence.simulate.reads import simulate_reads

ILLUMINA_30X = {"platform": "illumina", "depth": 30}


class Lab:
    """Genomes of 150 kb, references made of them, and samples."""

    def __init__(self, folder):
        self.folder = folder
        self.ancestor = random_genome(150_000, seed=1)

    def relative(self, snps, seed, of=None):
        return mutate(of or self.ancestor, snps, seed=seed)[0]

    def references(self, **genomes):
        folder = self.folder / "genomes"
        folder.mkdir()
        for name, contigs in genomes.items():
            write_fasta(folder / f"{name}.fasta", contigs)
        return folder

    def reads(self, *parts, depth=5, platform="ion", seed=0, name="reads"):
        """Each part is a genome and its copies."""
        paths = [self.folder / f"{name}_R{mate}.fastq.gz" for mate in (1, 2)][: 1 + (platform == "illumina")]
        mixture = {f"part{number}": part for number, part in enumerate(parts)}
        simulate_reads(paths, mixture, platform=platform, depth=depth, seed=seed)
        return paths

    def call(self, db, *parts, **sequencing):
        return readwhence.call_strains(db, *self.reads(*parts, **sequencing)).findings

    def results(self, name, reference, *parts, **sequencing):
        """The folder that `strains` writes for a sample. With no platform, the first genome is its assembly."""
        write_fasta(self.folder / f"{reference[0]}.fasta", reference[1])
        if sequencing.get("platform", "") is None:
            write_fasta(assembly := self.folder / f"{name}-assembly.fasta", parts[0][0])
            reads = [assembly]
        else:
            reads = self.reads(*parts, name=name, seed=zlib.crc32(name.encode()), **ILLUMINA_30X | sequencing)
        readwhence.call_strains(self.folder / f"{reference[0]}.fasta", *reads, output=self.folder / name, sample=name)
        return self.folder / name


def text_of(contigs):
    return "".join(contig.letters.tobytes().decode() for contig in contigs)


def genome_of(*texts):
    return [Contig(f"contig_{number}", np.frombuffer(text.encode(), np.uint8)) for number, text in enumerate(texts, 1)]


def substituted(text, positions):
    letters = list(text)
    for position in positions:
        letters[position] = "CGTA"["ACGT".index(letters[position])]
    return "".join(letters)


def diverged(text, start, end, share, seed=0):
    return substituted(text, start + np.flatnonzero(np.random.default_rng(seed).random(end - start) < share))
