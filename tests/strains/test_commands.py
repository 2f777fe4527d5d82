"""`strains`, `run` and `demo`, through the command line."""

import csv
import gzip
import re
import subprocess
import sys

import dnaio
import pytest

import readwhence
from readwhence.simulate.molecules import parse_name
from readwhence.simulate.pools import simulate_pool

CONTRACT = (
    "sample strain status probability abundance abundance_low abundance_high reads fraction_of_reads depth "
    "snp_distance snp_distance_high"
)


def table(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def statuses(folder):
    return {(row["sample"], row["strain"]): row["status"] for row in table(folder / "strains.tsv")}


@pytest.fixture
def pair(lab):
    a, b = lab.relative(150, 1), lab.relative(150, 2)
    return lab.references(a=a, b=b), a, b


def test_results_do_not_depend_on_threads(cli, lab, pair, tmp_path):
    db, a, b = pair
    reads = lab.reads((a, 4), (b, 1), depth=25, platform="illumina")
    for threads in (1, 2, 8):
        assert cli("strains", db, *reads, "-o", tmp_path / str(threads), "-t", threads).out == ""
    assert len({(tmp_path / name / "strains.tsv").read_text() for name in "128"}) == 1
    assert list(table(tmp_path / "1/strains.tsv")[0])[:12] == CONTRACT.split()


def test_evidence_from_a_pipe(lab, pair, tmp_path):
    db, a, b = pair
    (reads,) = lab.reads((a, 1), (b, 1))
    command = [sys.executable, "-m", "readwhence", "strains", db, "-", "-o", tmp_path / "out", "--evidence"]
    subprocess.run(command, input=reads.read_bytes(), check=True)
    records = {record.name: record for record in dnaio.open(reads)}
    assignments = table(tmp_path / "out/evidence/assignments.tsv.gz")
    assert [row["read"] for row in assignments] == list(records)
    sure = [row for row in assignments if row["strain"] and float(row["probability"]) > 0.99]
    wrong = [row for row in sure if parse_name(row["read"]).genome != {"a": "part0", "b": "part1"}[row["strain"]]]
    assert len(sure) > 800 and len(wrong) < len(sure) / 200
    own = list(dnaio.open(tmp_path / "out/evidence/a_R1.fastq.gz"))
    assert all(record == records[record.name] for record in own)
    assert {row["read"] for row in sure if row["strain"] == "a"} <= {record.name for record in own}
    assert not {row["read"] for row in sure if row["strain"] == "b"} & {record.name for record in own}


def test_listed_sites_are_the_planted_ones(cli, lab, pair, tmp_path):
    db, a, b = pair
    cli("strains", db, *lab.reads((a, 1), depth=10), "-o", tmp_path / "out", "--evidence")
    listed = {site for row in table(tmp_path / "out/evidence/sites.tsv") for site in row["substitutions"].split(",")}
    pairs = enumerate(zip(a[0].letters, b[0].letters, strict=True), 1)
    planted = {f"{own:c}{position}{other:c}" for position, (own, other) in pairs if own != other}
    assert listed - {""} <= planted and len(listed) > 0.6 * len(planted)


@pytest.mark.parametrize("text", ["", "@r\n\n+\n\n", "@r\nACGTTGCAAC\n+\nIIIIIIIIII\n"])
def test_a_sample_without_evidence_still_has_its_row(cli, pair, tmp_path, text):
    (tmp_path / "=cmd.fastq").write_text(text)
    cli("strains", pair[0], tmp_path / "=cmd.fastq", "-o", tmp_path / "out", "--evidence")
    assert statuses(tmp_path / "out") == {("'=cmd", ""): "none"}


def test_a_failed_run_keeps_earlier_results(cli, lab, pair, tmp_path):
    (reads,), out = lab.reads((pair[1], 1)), tmp_path / "out"
    cli("strains", pair[0], reads, "-o", out)
    before = {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}
    assert "--force" in cli("strains", pair[0], reads, "-o", out, code=1).err
    reads.write_bytes(reads.read_bytes()[:-5000])
    assert "cut short" in cli("strains", pair[0], reads, "-o", out, "--force", code=1).err
    assert {path: path.is_file() and path.read_bytes() for path in out.rglob("*")} == before


def test_leak_is_carryover_and_a_true_minor_strain_is_present(cli, lab, pair, tmp_path):
    db, a, b = pair
    samples = {
        "x": {"a": (a, 1)},
        "y": {"b": (b, 1)},
        "z": {"a": (a, 90), "b": (b, 10)},
        "w": {"b": (b, 1)},
        "blank": {},
    }
    pool = simulate_pool(tmp_path / "pool", samples, reads=60_000, design="combinatorial", hopping=0.01)
    files = [word for option, path in pool.files.items() for word in (f"--{option}", path)]
    cli("run", "--sheet", pool.sheet, *files, "--db", db, "-o", tmp_path / "pooled")
    truth = {(sample, strain) for sample, mixture in samples.items() for strain in mixture}

    listing = tmp_path / "pooled/reads/mine.csv"
    rows = (f"{name};{name}_R1.fastq.gz;{name}_R2.fastq.gz\r\n" for name in samples)
    listing.write_text("My run\r\n\r\nSample;FASTQ 1;FASTQ 2\r\n" + "".join(rows))
    cli("run", "--samples", listing, "--blank", "blank", "--db", db, "-o", tmp_path / "by-blank")
    cli("run", "--samples", listing, "--hopping-rate", 0.01, "--db", db, "-o", tmp_path / "by-rate")
    for folder in ("pooled", "by-blank", "by-rate"):
        found = statuses(tmp_path / folder)
        assert {key for key, status in found.items() if status != "carryover"} == truth
        assert any(sample == "blank" for sample, _ in found)
    cli("run", "--samples", listing, "--hopping-rate", 0, "--db", db, "-o", tmp_path / "unpooled")
    assert "carryover" not in statuses(tmp_path / "unpooled").values()


def test_a_blank_of_a_pool_that_holds_a_strain_is_contaminated(cli, pair, tmp_path):
    db, a, b = pair
    pool = simulate_pool(tmp_path / "pool", {"x": {"a": (a, 1)}, "water": {"b": (b, 1)}}, reads=2000)
    files = [word for option, path in pool.files.items() for word in (f"--{option}", path)]
    command = ["run", "--sheet", pool.sheet, *files, "--db", db, "-o", tmp_path / "out"]
    assert "the blank H2O is not among the samples" in cli(*command, "--blank", "H2O", code=1).err
    assert not (tmp_path / "out").exists()
    assert re.search("water +contaminated", cli(*command, "--blank", "water").err)
    assert "A blank is contaminated: water" in (tmp_path / "out/report.html").read_text()


def test_faults_of_a_sample_list_come_in_one_message(cli, lab, pair, tmp_path):
    (reads,) = lab.reads((pair[1], 1), depth=0.1)
    (tmp_path / "list.csv").write_text(f"sample,fastq_1,fastq_2\na,{reads},\nb,{reads},\n../c,gone.fq.gz,\n")
    message = cli("run", "--samples", tmp_path / "list.csv", "--db", pair[0], "-o", tmp_path / "out", code=1).err
    assert all(part in message for part in ("line 3", "listed twice", "line 4", "no file gone.fq.gz", "'../c'"))
    assert not (tmp_path / "out").exists()


def test_a_paired_bam_and_single_reads_are_one_sample(cli, lab, pair, tmp_path):
    db, a, _ = pair
    cli("map", db, *lab.reads((a, 1), depth=0.5, platform="illumina"), "-o", tmp_path / "pairs.bam")
    (single,) = lab.reads((a, 1), depth=0.5, name="single")
    (tmp_path / "list.csv").write_text(f"sample,fastq_1\nx,pairs.bam\nx,{single}\n")
    cli("run", "--samples", tmp_path / "list.csv", "--db", db, "-o", tmp_path / "out", "--evidence")
    assert statuses(tmp_path / "out") == {("x", "a"): "present"}
    with dnaio.open(tmp_path / "reads_R1.fastq.gz") as pairs, dnaio.open(single) as singles:
        assert len(table(tmp_path / "out/evidence/x/assignments.tsv.gz")) == len([*pairs, *singles])


@pytest.mark.parametrize("option", [["--phred64"], ["--r1-structure", "8M+T"], ["--format", "bam"], ["--r1", "-"]])
def test_options_of_a_pool_are_not_ignored_beside_samples(cli, pair, tmp_path, option):
    (tmp_path / "list.csv").touch()
    message = cli("run", "--samples", tmp_path / "list.csv", "--db", pair[0], "-o", tmp_path / "o", *option, code=2).err
    assert f"{option[0]} goes with --sheet" in message


@pytest.mark.parametrize(("depth", "warning"), [(0, "hold no reads"), (0.03, None), (2, "contamination")])
def test_a_blank_that_cannot_measure_leak_is_warned_of(lab, pair, tmp_path, depth, warning):
    db, a, _ = pair
    (reads,), (blank,) = lab.reads((a, 1)), lab.reads((a, 1), depth=depth or 1, seed=1, name="blank")
    if not depth:
        blank.write_bytes(b"")
    (tmp_path / "list.csv").write_text(f"sample,fastq_1\nx,{reads}\nwater,{blank}\n")
    warnings = readwhence.run_samples(tmp_path / "list.csv", db, tmp_path / "out", blanks=["water"]).strains.warnings
    assert [warning in text for text in warnings] == [True] * bool(warning)


def test_the_api_takes_one_blank_by_name_and_checks_the_rate(pair, tmp_path):
    (tmp_path / "water.fq").touch()
    (tmp_path / "list.csv").write_text("sample,fastq_1\nwater,water.fq\n")
    arguments = tmp_path / "list.csv", pair[0], tmp_path / "out"
    for rate in (-0.01, 2, float("nan")):
        with pytest.raises(readwhence.InputError, match="hopping rate"):
            readwhence.run_samples(*arguments, hopping_rate=rate)
    assert [row.status for row in readwhence.run_samples(*arguments, blanks="water").findings] == ["none"]


def test_demo_finds_its_truth_and_can_be_repeated(cli, tmp_path):
    for _ in range(2):
        printed = cli("demo", tmp_path / "demo").err
    assert "truth" in printed and re.search(r"patient2 +mixed +\d", printed)
    verdicts = [row["verdict"] for row in table(tmp_path / "demo/samples.tsv")]
    assert verdicts == ["pure", "mixed", "pure", "mixed", "pure", "pure", "none"]
    assert re.search(r"C1 +3 +patient3, patient5, patient6", printed)
    found = {key: status for key, status in statuses(tmp_path / "demo").items() if status != "carryover"}
    present = [
        ("patient1", "alpha"),
        ("patient2", "beta"),
        ("patient2", "gamma"),
        ("patient4", "alpha"),
        ("patient4", "beta"),
    ]
    assert found == dict.fromkeys(present, "present") | {(f"patient{case}", "gamma"): "novel" for case in "356"}


def test_a_nul_in_a_table_of_samples(cli, lab):
    (lab.folder / "samples.csv").write_text("sample,fastq_1\na,r\0.fq\n")
    arguments = ["--samples", lab.folder / "samples.csv", "--db", lab.references(a=lab.ancestor)]
    assert "neither a table of text" in cli("run", *arguments, "-o", lab.folder / "out", code=1).err
