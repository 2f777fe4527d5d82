from random import Random

import pytest
from mapping.samples import write_fasta

from readwhence import build_index, open_database


@pytest.fixture
def random():
    return Random(1)


@pytest.fixture(params=["folder", "index"])
def database_of(request, tmp_path):
    """Open {genome: letters, or a list of contigs}, as files and as an index. Genomes are numbered by name."""

    def call(**genomes):
        for name, contigs in genomes.items():
            listed = [contigs] if isinstance(contigs, str) else contigs
            write_fasta(tmp_path / f"genomes/{name}.fa", {f"{name}_{n}": text for n, text in enumerate(listed)})
        if request.param == "index":
            return build_index(tmp_path / "genomes", tmp_path / "genomes.db")
        return open_database(tmp_path / "genomes")

    return call
