"""The same strain is named, whatever form its sample comes in."""

import json

import dnaio
import pysam
import pytest

import readwhence
from readwhence.formats.fasta import Contig, write_fasta


@pytest.fixture
def db(lab):
    return lab.references(a=lab.ancestor, b=lab.relative(200, 1))


def answers(result):
    return [(row.sample, row.status, row.strain) for row in result.findings]


def test_fasta_reads_and_sorted_bam_count_as_their_fastq_does(lab, db, tmp_path):
    paths = lab.reads((lab.ancestor, 1), depth=3, platform="illumina")
    for mate, path in enumerate(paths):
        with dnaio.open(path) as reads:
            (tmp_path / f"{mate}.fa").write_text("".join(f">{read.name}\n{read.sequence}\n" for read in reads))
    readwhence.map_reads(db, tmp_path / "0.fa", tmp_path / "1.fa", output=tmp_path / "mapped.bam")
    pysam.sort("-o", str(tmp_path / "sorted.bam"), str(tmp_path / "mapped.bam"))
    (expected,) = readwhence.call_strains(db, *paths).findings
    for form in ([tmp_path / "0.fa", tmp_path / "1.fa"], [tmp_path / "sorted.bam"]):
        (row,) = readwhence.call_strains(db, *form).findings
        assert (row.status, row.strain, row.reads) == ("present", "a", expected.reads)


def test_an_assembly_is_a_sample(lab, db, tmp_path):
    letters = lab.relative(200, 1)[0].letters
    write_fasta(tmp_path / "p7.fasta", [Contig("contig_1", letters[:90_000]), Contig("contig_2", letters[90_000:])])
    assert answers(readwhence.call_strains(db, tmp_path / "p7.fasta")) == [("p7", "present", "b")]


def test_the_folder_that_demux_wrote_is_a_run(cli, lab, db, tmp_path):
    (tmp_path / "sheet.csv").write_text("Sample_ID,index\ns_1,ACGTACGT\ns_2,TTGGCCAA\nempty,GAGAGTCT\n")
    genomes = {"ACGTACGT": lab.ancestor, "TTGGCCAA": lab.relative(200, 1)}
    with dnaio.open(tmp_path / "r1.fq", mode="w") as r1, dnaio.open(tmp_path / "i1.fq", mode="w") as i1:
        for index, genome in genomes.items():
            with dnaio.open(lab.reads((genome, 1), depth=2)[0]) as reads:
                for read in reads:
                    r1.write(read)
                    i1.write(dnaio.SequenceRecord(read.name, index, "I" * 8))
    pool = ["--sheet", tmp_path / "sheet.csv", "--r1", tmp_path / "r1.fq", "--i1", tmp_path / "i1.fq"]
    cli("demux", *pool, "-o", tmp_path / "reads")
    result = readwhence.run_samples(tmp_path / "reads", db, tmp_path / "out", hopping_rate=0)
    assert answers(result) == [("empty", "none", None), ("s_1", "present", "a"), ("s_2", "present", "b")]
    assert "Undetermined_R1.fastq.gz" in " ".join(json.loads((tmp_path / "out/strains.json").read_text())["warnings"])
