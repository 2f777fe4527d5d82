from random import Random

import pytest
from mapping.samples import check_records, dna, records_of, write_fasta, write_fastq

from readwhence.hmm.model import Model
from readwhence.hmm.model_file import model_text


@pytest.fixture
def random():
    return Random(1)


@pytest.fixture(scope="session")
def genome():
    return dna(Random(0), 30_000)


@pytest.fixture(scope="session")
def untrained(tmp_path_factory):
    """A model that takes qualities at face value, for inputs too odd or too few to learn from."""
    path = tmp_path_factory.mktemp("model") / "untrained.model"
    path.write_text(model_text(Model()))
    return path


@pytest.fixture
def mapped(cli, tmp_path, untrained):
    """Map reads to {genome: {contig: letters}}, and return the records, once they have proved sound."""

    def call(genomes, *mates, options=("--model", untrained), quality="?"):
        for name, contigs in genomes.items():
            write_fasta(tmp_path / "db" / f"{name}.fa", contigs)
        files = [write_fastq(tmp_path / f"reads_R{n}.fq", reads, quality) for n, reads in enumerate(mates, 1)]
        cli("map", tmp_path / "db", *files, "-o", tmp_path / "out.bam", *options)
        records = records_of(tmp_path / "out.bam")
        check_records(records, {name: text for contigs in genomes.values() for name, text in contigs.items()}, *mates)
        return records

    return call
