"""Each command replaces its own earlier output, and nothing else."""

import errno
import gzip
import shutil
from pathlib import Path

import pysam
import pytest

from readwhence import InputError
from readwhence.cli.main import run
from readwhence.formats.fasta import write_fasta
from readwhence.simulate.genomes import random_genome
from readwhence.simulate.pools import simulate_pool
from readwhence.simulate.reads import simulate_reads

GENOME = random_genome(20_000)
POOL = "--sheet sheet.csv --r1 R1.fastq.gz --i1 I1.fastq.gz --i2 I2.fastq.gz"
DEML = "deml -i index.txt -f R1.fastq.gz -if1 I1.fastq.gz -if2 I2.fastq.gz"
# An output file, and the command that writes it
WRITERS = {
    "out.bam": "map g.fasta R1.fastq.gz -o",
    "out.sam": "map g.fasta R1.fastq.gz -o",
    "out.sam.gz": "map g.fasta R1.fastq.gz -o",
    "out.model": "train g.fasta R1.fastq.gz -o",
    "tagged.bam": "deml -i index.txt --bamtags BC,QT demuxed/a.bam -o",
    "summary.txt": f"{DEML} -o run -s",
    "errors.txt": f"{DEML} -o run -e",
    "scores.bin": f"{DEML} -o run --rgval",
}
OTHER_FILES = ["R2.fastq.gz", "reads.fq", "other.fasta", "notes.txt", "g.db", "demuxed/b.bam", "sorted.bam"]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("prepared"))
        for name in ("g", "other"):
            write_fasta(f"{name}.fasta", GENOME)
        pool = simulate_pool(".", {name: {"g": (GENOME, 1)} for name in "ab"}, reads=400)
        Path("index.txt").write_text("".join(f"{i7} {i5} {name}\n" for name, (i7, i5) in pool.barcodes.items()))
        Path("reads.fq").write_text("@read\nACGT\n+\nIIII\n")
        Path("notes.txt").write_text("1234\t56\n")
        commands = [f"demux {POOL} --format bam -o demuxed", "index g.fasta -o g.db"]
        for command in commands + [f"{writer} {name}" for name, writer in WRITERS.items()]:
            assert run(command.split()) == 0
        pysam.sort("-o", "sorted.bam", "out.bam")
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "copy"))


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(cli, command):
    before = snapshot()
    message = cli(*command.split(), code=1).err
    assert snapshot() == before and "--force" not in message
    return message


def test_map_refuses_its_output_before_it_maps(cli, monkeypatch):
    monkeypatch.delattr("readwhence.formats.sam.AlignmentWriter.encode")
    assert "the file is a readwhence index" in refused(cli, "map g.fasta R1.fastq.gz -o g.db")


@pytest.mark.parametrize("own", WRITERS)
def test_an_output_file_replaces_only_its_own_kind(cli, own):
    for other in OTHER_FILES + [name for name in WRITERS if WRITERS[name] != WRITERS[own]]:
        assert f"{other}: the file " in refused(cli, f"{WRITERS[own]} {other}")
    Path("empty").touch()
    earlier = Path(own).stat().st_ino
    for name in (own, "empty"):
        cli(*WRITERS[own].split(), name)
    assert Path(own).stat().st_ino != earlier and Path("empty").stat().st_size


@pytest.mark.parametrize("other", ["R2.fastq.gz", "other.fasta", "out.bam", "out.model"])
def test_an_index_lands_on_no_other_file(cli, other):
    before = snapshot()
    cli("index", "g.fasta", "-o", other, code=1)
    assert snapshot() == before


@pytest.mark.parametrize("name", ["out.sam", "out.bam"])
def test_an_alignment_with_a_long_header_is_known_as_ours(cli, name):
    write_fasta("draft.fasta", random_genome(200_000, contigs=400))
    for _ in range(2):
        cli("map", "draft.fasta", "reads.fq", "-o", name)
    with pysam.AlignmentFile(name) as file:
        assert file.nreferences == 400


def test_report_replaces_only_a_report(cli):
    cli("report", "demuxed")
    Path("demuxed/report.html").write_text("<!doctype html><title>My notes</title>")
    assert "not an earlier output" in refused(cli, "report demuxed")


@pytest.mark.parametrize("name", ["reads", "evidence"])
@pytest.mark.parametrize("force", ["", "--force"])
def test_run_leaves_a_projects_own_folders(cli, name, force):
    Path("project", name).mkdir(parents=True)
    shutil.copy("reads.fq", f"project/{name}")
    Path("project", name, "link.fastq.gz").symlink_to(Path("R1.fastq.gz").resolve())
    assert f"project/{name}: " in refused(cli, f"run {POOL} --db g.db --evidence -o project {force}")


def test_run_replaces_its_own_results(cli):
    cli(*f"run {POOL} --db g.db --evidence -o out".split())
    shutil.copy("reads.fq", "out/evidence/a")
    assert "--force" in cli(*f"run {POOL} --db g.db -o out".split(), code=1).err
    cli(*f"run {POOL} --db g.db --format bam -o out --force".split())
    assert [path.as_posix() for path in Path("out").glob("evidence/**/*.*")] == ["out/evidence/a/reads.fq"]
    assert Path("out/reads/a.bam").exists() and not list(Path("out/reads").glob("*.gz"))


@pytest.mark.parametrize(
    "command", ["strains g.db R1.fastq.gz --force -o", "simulate reads g.fasta --reads 5 --force -o", "demo"]
)
def test_no_command_replaces_demultiplexed_reads(cli, command):
    assert "results of `demux`" in refused(cli, f"{command} demuxed")


def test_simulate_leaves_real_reads_and_sheets(cli):
    Path("real").mkdir()
    Path("real/R1.fastq.gz").write_bytes(gzip.compress(Path("reads.fq").read_bytes()))
    shutil.copy("sheet.csv", "real")
    assert "R1.fastq.gz" in refused(cli, "simulate reads g.fasta --reads 5 -o real --force")
    before, mixture = snapshot(), {"g": (GENOME, 1)}
    with pytest.raises(InputError, match="not an earlier output"):
        simulate_reads("real/R1.fastq.gz", mixture, reads=5)
    with pytest.raises(InputError, match=r"sheet\.csv"):
        simulate_pool("real", {"a": mixture}, reads=5)
    assert snapshot() == before
    for reads in (5, 6):
        simulate_pool(".", {"a": mixture}, reads=reads)
        simulate_reads("simulated.fq", mixture, reads=reads)
    assert len(Path("simulated.fq").read_text().splitlines()) == 4 * 6


def test_deml_replaces_only_the_fastq_files_that_it_wrote(cli):
    shutil.copy("R2.fastq.gz", "lane_b_r1.fq.gz")
    assert "lane_b_r1.fq.gz" in refused(cli, f"{DEML} -o lane")
    assert "two outputs" in refused(cli, f"{DEML} -o run -s both -e both")


def test_deml_writes_all_its_files_or_none(cli, monkeypatch):
    rename = Path.rename

    def fail_once(source, target):
        if target.name == "run_b_r1.fq.gz" and source.parent.name == "new":
            raise OSError(errno.EIO, "failed")
        rename(source, target)

    monkeypatch.setattr(Path, "rename", fail_once)
    assert "failed" in refused(cli, f"{DEML} -o run --rgqual 0 -s summary.txt")
