"""Samples at the edge of the models give finite figures and no warnings."""

import json

import numpy as np
import pytest
from demux.pools import read_fastq, unaligned, write_bam, write_fastq

from readwhence import map_reads
from readwhence.formats.fasta import Contig
from readwhence.simulate.genomes import mutate, random_genome
from readwhence.simulate.pools import simulate_pool

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def findings(folder):
    rows = json.loads((folder / "strains.json").read_text(), parse_constant=pytest.fail)["findings"]
    for row in rows:
        if row["status"] not in ("none", "carryover"):
            assert 0 <= row["abundance_low"] <= row["abundance"] <= row["abundance_high"] <= 1
            assert 0 <= row["snp_distance"] <= row["snp_distance_high"] and 0 <= row["probability"] <= 1
    return rows


def answers(folder):
    return sorted((row["status"], row["strain"]) for row in findings(folder))


def tiles(genome, step, length=100):
    letters = genome[0].letters.tobytes().decode()
    reads = [letters[start : start + length] for start in range(0, len(letters) - length + 1, step)]
    reads[::2] = [read[::-1].translate(str.maketrans("ACGT", "TGCA")) for read in reads[::2]]
    return reads


@pytest.fixture
def call(cli, lab):
    def called(genomes, *reads):
        cli("strains", lab.references(**genomes), *reads, "-o", lab.folder / "out", "--evidence")
        return answers(lab.folder / "out")

    return called


@pytest.mark.parametrize("length", [100, 120, 1000])
def test_a_tiny_genome_at_great_depth(call, lab, length):
    genome = random_genome(length)
    reads = tiles(genome, 1)
    reads *= 5000 // len(reads)
    path = write_fastq(lab.folder / "r.fq", range(len(reads)), reads)
    assert call({"a": genome}, path) in ([("present", "a")], [("none", None)])


def test_two_strains_of_a_virus_at_great_depth(call, lab):
    genome = random_genome(8000)
    reads = lab.reads((genome, 2), (mutate(genome, 200)[0], 1), depth=400, platform="illumina")
    assert call({"a": genome}, *reads) == [("novel", "a"), ("present", "a")]


@pytest.mark.parametrize("unit", [2, 3000])
def test_a_genome_with_no_unique_reads(call, lab, unit):
    genome = [Contig("c", random_genome(unit, seed=3)[0].letters[[*range(unit)] * (12_000 // unit)])]
    rows = call({"a": genome, "b": mutate(genome, 5)[0]}, *lab.reads((genome, 1), depth=5))
    assert not {("present", "b"), ("novel", "a"), ("novel", "b")} & set(rows)


@pytest.mark.parametrize("platform", ["ion", "illumina"])
@pytest.mark.parametrize(("copies", "seed"), [(30, 0), (30, 1), (70, 0), (70, 1)])
def test_errors_in_a_repeat_do_not_call_the_genome_with_an_odd_copy(call, lab, platform, copies, seed):
    array = [Contig("c", np.tile(random_genome(171, seed=3)[0].letters, copies))]
    flanks = np.split(random_genome(60_000, seed=9)[0].letters, 2)
    a, b = (
        [Contig("c", np.concatenate([flanks[0], repeat[0].letters, flanks[1]]))]
        for repeat in (array, mutate(array, 5, seed=seed)[0])
    )
    assert ("present", "b") not in call({"a": a, "b": b}, *lab.reads((a, 1), platform=platform, seed=seed))


def test_two_strains_behind_a_draft(call, lab):
    genome = random_genome(40_000)
    draft = [Contig(f"c{start}", genome[0].letters[start : start + 900]) for start in range(0, 40_000, 1000)]
    reads = lab.reads((genome, 2), (mutate(genome, 400)[0], 1), depth=30, platform="illumina")
    assert call({"a": draft}, *reads) == [("novel", "a"), ("present", "a")]


@pytest.mark.parametrize("quality", ["none", "!", "~"])
@pytest.mark.parametrize(("snps", "status"), [(0, "present"), (300, "novel")])
def test_qualities_that_say_nothing(call, lab, quality, snps, status):
    genome = random_genome(30_000)
    reads = tiles(mutate(genome, snps)[0], 10)
    if quality == "none":
        lines = (unaligned(f"r{number}", 4, read).replace("I" * 100, "*") for number, read in enumerate(reads))
        path = write_bam(lab.folder / "r.bam", lines)
    else:
        path = write_fastq(lab.folder / "r.fq", range(len(reads)), reads, quality)
    assert call({"a": genome}, path) == [(status, "a")]


def test_two_rows_of_one_name_go_through_a_run(cli, lab):
    known = random_genome(40_000)
    samples = {"x": {"known": (known, 2), "new": (mutate(known, 400)[0], 1)}, "y": {"known": (known, 1)}, "water": {}}
    pool = simulate_pool(lab.folder / "pool", samples, reads=8000, design="combinatorial", hopping=0.02)
    files, out = [f"--{role}={path}" for role, path in pool.files.items()], lab.folder / "out"
    cli("run", "--sheet", pool.sheet, *files, "--db", lab.references(known=known), "-o", out, "--evidence")
    own = [(row["sample"], row["status"]) for row in findings(out) if row["status"] not in ("none", "carryover")]
    assert own == [("x", "present"), ("x", "novel"), ("y", "present")]
    suiting, all_reads = read_fastq(out / "evidence/x/known_R1.fastq.gz"), read_fastq(out / "reads/x_R1.fastq.gz")
    assert len(suiting) == len(set(suiting) & set(all_reads)) > 0.95 * len(all_reads)
    (bars,) = out.rglob("readwhence_strains_mqc.json")
    assert sorted(json.loads(bars.read_text())["data"]["x"].values()) == pytest.approx([33, 67], abs=6)
    page = (out / "report.html").read_text()
    cli("report", out)
    assert (out / "report.html").read_text() == page


@pytest.mark.parametrize("platform", ["ion", "illumina"])
def test_reads_at_the_edges_of_a_common_repeat_favour_neither_of_two_equal_genomes(lab, platform):
    spacers, unit = random_genome(100_000, seed=9)[0].letters.reshape(200, -1), random_genome(600, seed=3)[0].letters
    genome = [Contig("c", np.hstack([spacers, np.tile(unit, (200, 1))]).ravel())]
    db, reads = lab.references(a=genome, b=genome), lab.reads((genome, 1), platform=platform)
    assert [count.sure_reads for count in map_reads(db, *reads, output=lab.folder / "o.sam").genomes] == [0, 0]
