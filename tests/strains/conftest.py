import pytest

import readwhence
from readwhence.formats.fasta import write_fasta
from readwhence.simulate.genomes import mutate, random_genome
from readwhence.simulate.reads import simulate_reads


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


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
