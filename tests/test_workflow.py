import fcntl
import gzip
import json
import re
from importlib.util import find_spec

import pysam
import pytest

from readwhence.formats.fasta import write_fasta
from readwhence.index.building import build_index
from readwhence.simulate.genomes import mutate, random_genome
from readwhence.simulate.pools import simulate_pool

pytestmark = pytest.mark.skipif(not find_spec("snakemake"), reason="Snakemake is not installed")

LANES, READS = 4, 12_000
SIDE_BY_SIDE = ("-t", 2, "--", "--max-threads", 1)


@pytest.fixture
def pool(tmp_path):
    """The options for a pool of four lanes, under names that a shell or Snakemake would misread."""
    folder = tmp_path / "a {pool}'s $files"
    folder.mkdir()
    first = random_genome(30_000, seed=1)
    genomes = {"first": first, "second": mutate(first, 40, seed=2)[0]}
    for name, genome in genomes.items():
        write_fasta(folder / f"{name}.fasta", genome)
    build_index(sorted(folder.glob("*.fasta")), folder / "strains.db")
    mixtures = {"{mixed} $(one)": {"first": (first, 0.7), "second": (genomes["second"], 0.3)}}
    mixtures |= {"pure": {"first": (first, 1)}, "water": {}}
    made = simulate_pool(folder, mixtures, reads=READS, lanes=LANES, design="combinatorial", hopping=0.05)
    options = ["--db", folder / "strains.db", "--sheet", made.sheet]
    for role, path in made.files.items():
        lines, step = gzip.decompress(path.read_bytes()).splitlines(keepends=True), 4 * READS // LANES
        for lane in range(LANES):
            part = folder / f"{role}_L{lane + 1}.fastq"
            part.write_bytes(b"".join(lines[lane * step : (lane + 1) * step]))
            options += [f"--{role}", part]
    return options


def content(folder):
    """Every result but the page, less what names the folder or the command."""
    files = {}
    for path in folder.rglob("*.*"):
        name = str(path.relative_to(folder))
        if path.suffix == ".gz":
            files[name] = gzip.decompress(path.read_bytes())
        elif path.suffix == ".json":
            files[name] = json.loads(path.read_text()) | {"command": None}
        elif path.suffix in (".tsv", ".csv", ".xml", ".nwk"):
            files[name] = path.read_text().replace(str(folder), "")
    return files


def test_a_run_folder_gives_the_same_by_either_command(cli, tmp_path):
    genome, run = random_genome(20_000, seed=1), tmp_path / "run"
    write_fasta(tmp_path / "only.fasta", genome)
    made = simulate_pool(
        run, {name: {"only": (genome, 1)} for name in "abc"}, reads=4000, lanes=3, output_format="cbcl"
    )
    rows = (
        f"{lane},{name},{i7},{i5},{name}x\n"
        for lane, (name, (i7, i5)) in zip(["1-2", 2, 3], made.barcodes.items(), strict=True)
    )
    made.sheet.write_text("".join(["Lane,Sample_ID,index,index2,Sample_Project\n", *rows]))
    options = ["--run-folder", run, "--lane", 1, "--lane", 2, "--naming", "illumina", "--db", tmp_path / "only.fasta"]
    cli("run", *options, "-o", tmp_path / "whole")
    cli("workflow", *options, "-o", tmp_path / "jobs", *SIDE_BY_SIDE)
    whole = content(tmp_path / "whole")
    assert content(tmp_path / "jobs") == whole
    assert "reads/ax/a_S1_L002_R2_001.fastq.gz" in whole
    findings = [(row["sample"], row["status"]) for row in whole["strains.json"]["findings"]]
    assert findings == [("a", "present"), ("b", "present"), ("c", "none")]


def test_a_resumed_workflow_equals_run(cli, pool, tmp_path):
    whole, jobs, index = tmp_path / "whole", tmp_path / "the {0} {jobs}", pool[1]
    cli("run", *pool, "--evidence", "--blank", "pure", "-o", whole)
    command = ["workflow", *pool, "--evidence", "--blank", "pure", "-o", jobs, *SIDE_BY_SIDE]

    sound = index.read_bytes()
    index.write_bytes(sound[:100] + bytes(100) + sound[200:])  # not noticed until the genomes are used
    failed = cli(*command, code=1).err
    assert "the index is damaged" in failed and "The same command resumes it" in failed
    assert [path.name for path in jobs.iterdir()] == ["unfinished"]
    assert "has other settings" in cli("workflow", *pool, "-o", jobs, code=1).err

    with (jobs / "unfinished/plan.json").open() as plan:
        fcntl.flock(plan, fcntl.LOCK_EX)
        assert "another workflow is running" in cli(*command, code=1).err

    index.write_bytes(sound)
    assert set(re.findall(r"rule (\w+):", cli(*command).err)) == {"train", "call", "conclude"}
    expected = content(whole)
    assert content(jobs) == expected
    assert [lane["lane"] for lane in expected["reads/demux.json"]["lanes"]] == [1, 2, 3, 4]
    assert {row["status"] for row in expected["strains.json"]["findings"]} >= {"present", "carryover"}
    assert [row["verdict"] for row in expected["strains.json"]["samples"]] == ["mixed", "contaminated", "none"]
    assert {path.name for path in jobs.iterdir()} == {path.name for path in whole.iterdir()}
    assert "already holds results" in cli(*command, code=1).err


def test_samples_that_come_demultiplexed(cli, pool, tmp_path):
    cli("demux", *pool[2:], "-o", tmp_path / "reads")
    options = ["--db", pool[1], "--samples", tmp_path / "reads/fastq_samples.csv", "--blank", "water"]
    cli("run", *options, "-o", tmp_path / "whole")
    cli("workflow", *options, "-o", tmp_path / "jobs", *SIDE_BY_SIDE)
    assert content(tmp_path / "jobs") == content(tmp_path / "whole")
    assert "variants/pure.vcf.gz" in content(tmp_path / "jobs")


def test_bam_parts_are_joined(cli, pool, tmp_path):
    cli("demux", *pool[2:], "--format", "bam", "-o", tmp_path / "whole")
    cli("workflow", *pool, "--format", "bam", "-o", tmp_path / "jobs", *SIDE_BY_SIDE, "--until", "merge", code=1)
    records = []
    for folder in ("whole", "jobs/unfinished/results/reads"):
        with pysam.AlignmentFile(tmp_path / folder / "pure.bam", check_sq=False) as file:
            records.append([file.header["RG"], *(record.to_string() for record in file)])
    assert records[0] == records[1] and len(records[0]) > READS / 2


def test_an_unknown_blank_is_refused_before_any_job(cli, pool, tmp_path):
    assert "the blank H2O is not among" in cli("workflow", *pool, "--blank", "H2O", "-o", tmp_path / "out", code=1).err
    assert not (tmp_path / "out").exists()


def test_pipes_are_refused(cli, pool, tmp_path):
    assert "cannot share a pipe" in cli("workflow", *pool[:4], "--r1", "-", "-o", tmp_path / "out", code=1).err


def test_a_users_folder_is_not_taken_for_the_work_folder(cli, pool, tmp_path):
    (plan := tmp_path / "out/unfinished/plan.json").parent.mkdir(parents=True)
    plan.write_text('{"my": "plan"}')
    assert "needs this name" in cli("workflow", *pool, "-o", tmp_path / "out", "--force", code=1).err
    assert plan.read_text() == '{"my": "plan"}'
