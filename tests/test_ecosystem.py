"""Our files, as other programs see them."""

import csv
import gzip
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pysam
import pytest

import readwhence
from readwhence.formats.fasta import write_fasta
from readwhence.report.multiqc import write_strain_sections
from readwhence.simulate.genomes import mutate, random_genome
from readwhence.simulate.pools import simulate_pool
from readwhence.simulate.reads import simulate_reads

READS, LENGTH = 6000, 100


def outside(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def records_of(path):
    lines = gzip.decompress(Path(path).read_bytes()).decode().splitlines()
    return list(zip(lines[::4], lines[1::4], strict=True))


@pytest.fixture(scope="module")
def genomes(tmp_path_factory):
    folder, first = tmp_path_factory.mktemp("genomes"), random_genome(30_000, seed=1)
    sequences = {"first": first, "second": mutate(first, 60, seed=2)[0]}
    for name, sequence in sequences.items():
        write_fasta(folder / f"{name}.fasta", sequence)
    return folder, sequences


@pytest.fixture(scope="module")
def pool(tmp_path_factory, genomes):
    samples = {name: {strain: (genomes[1][strain], 1)} for name, strain in (("a", "first"), ("b,2", "second"))}
    design = {"reads": READS, "length": LENGTH, "lanes": 2, "hopping": 0.02, "index_error": 0.02}
    return simulate_pool(tmp_path_factory.mktemp("pool"), samples | {"water": {}}, **design)


@pytest.fixture(scope="module")
def results(tmp_path_factory, genomes, pool):
    folder = tmp_path_factory.mktemp("results")
    readwhence.run_pool(readwhence.DemuxSettings(pool.sheet, [readwhence.FileSet(**pool.files)]), genomes[0], folder)
    return folder


def test_bcl_convert_tables_count_what_the_files_hold(pool, results):
    reads, unknown = results / "reads", Counter()
    stats = rows_of(reads / "readwhence_qc" / "Demultiplex_Stats.csv")
    assert [(row["Lane"], row["SampleID"]) for row in stats] == [
        (lane, sample) for lane in "12" for sample in [*pool.barcodes, "Undetermined"]
    ]
    for row in stats:
        files = (records_of(reads / f"{row['SampleID']}_{read}.fastq.gz") for read in ("I1", "I2"))
        seen = [f"{i7}-{i5}" for (name, i7), (_, i5) in zip(*files, strict=True) if name.split(":")[3] == row["Lane"]]
        assert int(row["# Reads"]) == len(seen)
        assert float(row["% Reads"]) == pytest.approx(len(seen) / (READS / 2), abs=1e-4)
        if row["SampleID"] == "Undetermined":
            unknown.update((row["Lane"], index) for index in seen)
            continue
        mismatches = Counter(sum(a != b for a, b in zip(index, row["Index"], strict=True)) for index in seen)
        counted = [int(row[f"# {kind} Index Reads"]) for kind in ("Perfect", "One Mismatch", "Two Mismatch")]
        assert counted == [mismatches[0], mismatches[1], mismatches[2]]
    top = rows_of(reads / "readwhence_qc" / "Top_Unknown_Barcodes.csv")
    assert top and {(row["Lane"], f"{row['index']}-{row['index2']}"): int(row["# Reads"]) for row in top} == unknown


def test_multiqc_shows_our_sections(results, tmp_path):
    outside("multiqc", results, "--outdir", tmp_path, "--no-version-check", "--no-ai", "--strict")
    data = json.loads((tmp_path / "multiqc_data" / "multiqc_data.json").read_text())
    plots = {"readwhence_reads_plot", "readwhence_strains_plot", "bclconvert_undetermined", "general_stats_table"}
    assert plots <= data["report_plot_data"].keys()
    reads = len(records_of(results / "reads" / "a_R1.fastq.gz"))
    converted = data["report_saved_raw_data"]["multiqc_bclconvert_bysample"]["a"]
    assert (converted["clusters"], converted["yield_"]) == (reads, 2 * LENGTH * reads)
    general = data["report_saved_raw_data"]["multiqc_general_stats"]["a"].values()
    assert reads in general and "first" in general
    (verdict, *_) = json.loads((results / "strains.json").read_text())["samples"]
    assert verdict["verdict"] in general
    with (results / "comparison/clusters.tsv").open() as file:
        row = next(csv.DictReader(file, delimiter="\t"))
    assert (row["cluster"] or row["left_out"]) in general


AWKWARD_NAMES = ["E.faecalis_1", "E.faecium_2", "low_quality", "low", "accs", "1.10", "#7.b"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory, genomes):
    """Results for names that MultiQC would cut. The first sample has two barcodes, and so twice the reads."""
    folder, mixture = tmp_path_factory.mktemp("awkward"), {"first": (genomes[1]["first"], 1)}
    pool = simulate_pool(folder, dict.fromkeys([*AWKWARD_NAMES, "again"], mixture), reads=READS, length=LENGTH)
    pool.sheet.write_text(pool.sheet.read_text().replace("again", AWKWARD_NAMES[0]).replace("#7.b", '"#7.b"'))
    settings = readwhence.DemuxSettings(pool.sheet, [readwhence.FileSet(**pool.files)])
    readwhence.run_pool(settings, genomes[0], folder / "out")
    reads = {name: len(records_of(folder / f"out/reads/{name}_R1.fastq.gz")) for name in AWKWARD_NAMES}
    return folder / "out", reads, pool.barcodes


def test_a_sample_has_one_row_in_a_lane(awkward):
    folder, reads, barcodes = awkward
    *rows, _ = rows_of(folder / "reads/readwhence_qc/Demultiplex_Stats.csv")
    assert [(row["SampleID"], int(row["# Reads"])) for row in rows] == list(reads.items())
    assert set(rows[0]["Index"].split(";")) == {"-".join(barcodes[name]) for name in (AWKWARD_NAMES[0], "again")}


def test_names_that_multiqc_would_cut_are_kept_out_of_its_json(awkward):
    section = awkward[0] / "readwhence_qc/readwhence_strains_mqc"
    assert list(json.loads(section.with_suffix(".json").read_text())["data"]) == ["low"]
    rows = csv.DictReader(section.with_suffix(".tsv").read_text().splitlines()[1:], delimiter="\t")
    assert {row["Sample"]: float(row["first"]) for row in rows} == dict.fromkeys(set(AWKWARD_NAMES) - {"low"}, 100)


def test_multiqc_keeps_samples_apart(awkward, tmp_path):
    folder, reads, _ = awkward
    outside("multiqc", folder, "--outdir", tmp_path, "--no-version-check", "--no-ai", "--strict")
    data = json.loads((tmp_path / "multiqc_data" / "multiqc_data.json").read_text())["report_saved_raw_data"]
    assert data["multiqc_general_stats"].keys() == reads.keys()
    for name, count in reads.items():
        general = data["multiqc_general_stats"][name]
        assert [value for key, value in general.items() if key.endswith(("-reads", "main_strain"))] in (
            [count, "first"],
            ["first", count],
        )
        assert data["multiqc_bclconvert_bysample"][name]["clusters"] == count
        assert sum(data["multiqc_readwhence_reads_plot"][name].values()) == count
        assert data["multiqc_readwhence_strains_plot"][name] == {"first": 100}


def test_multiqc_shows_verdicts_and_keeps_a_source_as_text(tmp_path):
    strains = json.loads((Path(__file__).with_name("fixtures") / "format2.strains.json").read_text())
    mixed = readwhence.Verdict("E.faecalis", "mixed", 0.25, 0.2, 0.3, likely_source="1.10")
    strains["samples"] = [vars(mixed), vars(readwhence.Verdict("water", "none"))]
    write_strain_sections(strains, tmp_path / "qc")
    outside("multiqc", tmp_path / "qc", "--outdir", tmp_path, "--no-version-check", "--no-ai", "--strict")
    data = json.loads((tmp_path / "multiqc_data" / "multiqc_data.json").read_text())["report_saved_raw_data"]
    assert {"mixed", 25, "from 1.10"} <= set(data["multiqc_general_stats"]["E.faecalis"].values())


def test_evidence_of_awkward_names(tmp_path):
    genomes = {name: random_genome(20_000, seed=seed) for seed, name in enumerate(["-x", "_x", '"q'])}
    for name, genome in genomes.items():
        write_fasta(tmp_path / f"{name}.fasta", genome)
    simulate_reads(reads := tmp_path / "reads.fq", {name: (genome, 1) for name, genome in genomes.items()}, reads=1500)
    reads.write_text(reads.read_text().replace("@r", '@"r'))
    readwhence.call_strains(tmp_path, reads, output=tmp_path / "out", evidence=True)
    with gzip.open(tmp_path / "out/evidence/assignments.tsv.gz", "rt", newline="") as file:
        assigned = [(row["read"], row["strain"]) for row in csv.DictReader(file, delimiter="\t", strict=True)]
    assert assigned == [(line[1:], line.split(",")[1]) for line in reads.read_text().splitlines()[::4]]
    for stem, genome in {"_x": "_x", "_x~2": "-x", '"q': '"q'}.items():
        names = [name[1:] for name, _ in records_of(tmp_path / f"out/evidence/{stem}_R1.fastq.gz")]
        assert names == [read for read, strain in assigned if strain == genome]


def test_the_fastq_sheet_leads_to_the_same_calls(cli, genomes, pool, results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("demux", "--sheet", pool.sheet, *(f"--{role}={path}" for role, path in pool.files.items()), "-o", "out")
    for folder in (tmp_path / "out", results / "reads"):
        assert rows_of(folder / "fastq_samples.csv") == [
            {"sample": name} | {f"fastq_{mate}": str(folder / f"{name}_R{mate}.fastq.gz") for mate in "12"}
            for name in pool.barcodes
        ]
    again = readwhence.run_samples("out/fastq_samples.csv", genomes[0], "again", hopping_rate=0).findings
    first = json.loads((results / "strains.json").read_text())["findings"]
    assert [(row.sample, row.strain, row.reads) for row in again] == [
        (row["sample"], row["strain"], row["reads"]) for row in first
    ]


def check_bam(path, *options):
    outside("samtools", "quickcheck", "-u", path)
    with pysam.AlignmentFile(path, check_sq=False) as file:
        assert int(outside("samtools", "view", "-c", path)) == sum(1 for _ in file) > 0
    assert "No errors found" in outside("PicardCommandLine", "ValidateSamFile", "-I", path, *options)


@pytest.mark.parametrize("mates", [["r1"], ["r1", "r2"]])
def test_demultiplexed_bam_is_valid(cli, pool, tmp_path, mates):
    files = [f"--{role}={pool.files[role]}" for role in [*mates, "i1", "i2"]]
    cli("demux", "--sheet", pool.sheet, *files, "--r1-structure", "6M+T", "--format", "bam", "-o", tmp_path)
    check_bam(tmp_path / "a.bam")
    assert not (tmp_path / "fastq_samples.csv").exists()


@pytest.mark.parametrize(
    ("simulated", "platform"), [("--platform=ion", "IONTORRENT"), ("--paired", "ILLUMINA"), ("--platform=long", "ONT")]
)
def test_mapped_bam_is_valid(cli, genomes, tmp_path, simulated, platform):
    mapped, ordered, reference = (tmp_path / name for name in ("mapped.bam", "sorted.bam", "reference.fasta"))
    write_fasta(foreign := tmp_path / "foreign.fasta", random_genome(30_000, seed=3))
    cli("simulate", "reads", *genomes[0].iterdir(), foreign, simulated, "--depth", 15, "-o", tmp_path / "reads")
    reads = sorted((tmp_path / "reads").glob("*.fastq.gz"))
    cli("map", genomes[0], *reads, "--platform", platform, "--secondary", 1, "-o", mapped)
    outside("samtools", "sort", "-o", ordered, mapped)
    # With the reference, Picard checks NM too.
    with pysam.AlignmentFile(mapped) as file:
        texts = {line["SN"]: (genomes[0] / f"{line['AS']}.fasta").read_text() for line in file.header["SQ"]}
    reference.write_text("".join(f">{name}\n{text.partition(chr(10))[2]}" for name, text in texts.items()))
    outside("samtools", "faidx", reference)
    outside("samtools", "dict", reference, "-o", reference.with_suffix(".dict"))
    check_bam(ordered, "-R", reference)


@pytest.mark.parametrize(
    ("typed", "offered"), [("dem", "demo demux deml"), ("st", "strains"), ("demux --format b", "bam")]
)
def test_bash_completes(tmp_path, typed, offered):
    if not shutil.which("bash"):
        pytest.skip("bash is not installed")
    (program := tmp_path / "readwhence").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m readwhence "$@"\n')
    program.chmod(0o755)
    script = f"""
        eval "$(_READWHENCE_COMPLETE=bash_source readwhence)"
        COMP_WORDS=(readwhence {typed}) COMP_CWORD={len(typed.split())}
        _readwhence_completion readwhence
        echo "${{COMPREPLY[@]}}"
    """
    assert outside("env", f"PATH={tmp_path}{os.pathsep}{os.environ['PATH']}", "bash", "-c", script).strip() == offered
