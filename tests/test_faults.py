"""What the machine and the user can do to a running command. These use real processes."""

import gzip
import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

import readwhence
from readwhence.cli.main import COMMANDS
from readwhence.formats.fasta import write_fasta
from readwhence.simulate.genomes import random_genome
from readwhence.simulate.pools import simulate_pool

READWHENCE = [sys.executable, "-m", "readwhence"]
PATIENCE = 300  # seconds; a first run compiles


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, genome = tmp_path_factory.mktemp("faults"), random_genome(50_000)
    write_fasta(folder / "g.fasta", genome)
    simulate_pool(folder, {name: {"g": (genome, 1)} for name in "ab"}, reads=40_000, paired=False, indices_in="header")
    readwhence.run_pool(settings(folder), folder / "g.fasta", folder / "warm")
    readwhence.map_reads(folder / "g.fasta", folder / "R1.fastq.gz", output=folder / "warm.sam")
    return folder


def settings(folder):
    return readwhence.DemuxSettings(folder / "sheet.csv", [readwhence.FileSet(folder / "R1.fastq.gz")])


def command_line(name, inputs, reads, out):
    arguments = {
        "demux": ["--sheet", inputs / "sheet.csv", "--r1", reads, "-o", out],
        "map": [inputs / "g.fasta", reads, "-o", out / "reads.sam"],
        "run": ["--sheet", inputs / "sheet.csv", "--r1", reads, "--db", inputs / "g.fasta", "-o", out],
    }
    return [*READWHENCE, name, *arguments[name], "-t", "2"]


def visible(folder):
    return [path.name for path in folder.glob("[!.]*")]


@pytest.mark.parametrize(
    ("name", "number"),
    [("demux", signal.SIGINT), ("map", signal.SIGTERM), ("run", signal.SIGHUP), ("demux", signal.SIGKILL)],
)
def test_a_signal_leaves_nothing_finished_even_while_input_stalls(inputs, tmp_path, name, number):
    out = tmp_path / "out"
    with subprocess.Popen(command_line(name, inputs, "-", out), stdin=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        job.stdin.write(gzip.decompress((inputs / "R1.fastq.gz").read_bytes()) * 2)
        job.stdin.flush()
        deadline = time.monotonic() + PATIENCE
        while not list(out.glob(".incomplete-*")) and time.monotonic() < deadline:
            time.sleep(0.05)
        for _ in range(100):  # later ones must not cut the clearing up short
            job.send_signal(number)
            time.sleep(0.0001)
        code, message = job.wait(PATIENCE), job.stderr.read().decode()
    assert visible(out) == []
    if number != signal.SIGKILL:
        assert code == 128 + number and "stopped" in message and "Traceback" not in message
        assert not list(out.glob(".*"))


@pytest.mark.parametrize("name", ["demux", "map"])
def test_a_full_disk(inputs, tmp_path, name):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    command = command_line(name, inputs, inputs / "R1.fastq.gz", tmp_path / "out")
    job = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, text=True, timeout=PATIENCE)
    assert job.returncode == 1 and job.stderr.splitlines()[-1].startswith("Error:") and "Traceback" not in job.stderr
    assert not list(tmp_path.glob("out/*"))


MEMORY_CAP = 2 << 30
# What is given for which argument: (its start, a megabyte that then repeats without end, the message)
ENDLESS = {
    "line": ("reads", b"@r\n", b"A" * (1 << 20), "longer than the limit of 64 MiB"),
    "read": ("reads", b"@r\n%b\n+\n%b\n" % (b"A" * 5_000_001, b"I" * 5_000_001), b"", "limit of 5,000,000 bases"),
    "genome": ("genome", b">g\n", b"ACGT" * (1 << 18), "over the limit of 500 MB"),
    "sheet": ("sheet", b"sample,i7\n", b"a,ACGTA\n" * (1 << 17), "at most 64 MiB"),
    "samples": ("sheet", b"sample,i7\n" + b"a,ACGTA\n" * 200_001, b"", "200,000"),
}


@pytest.mark.parametrize("case", ENDLESS)
def test_input_past_a_limit_is_refused_under_a_memory_cap(inputs, tmp_path, case):
    role, start, repeated, message = ENDLESS[case]
    (path := tmp_path / "input").write_bytes(start)
    if repeated and role == "sheet":
        path.write_bytes(start + repeated * 65)
    elif repeated:  # 4 GB, as gzip members
        path.write_bytes(gzip.compress(start) + gzip.compress(repeated) * 4096)
    arguments = {
        "reads": ["map", inputs / "g.fasta", path],
        "genome": ["index", path],
        "sheet": ["demux", "--sheet", path, "--r1", inputs / "R1.fastq.gz"],
    }
    job = subprocess.run(
        [*READWHENCE, *arguments[role], "-o", tmp_path / "out", "-t", "2"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert job.returncode == 1 and message in job.stderr and "Traceback" not in job.stderr
    assert visible(tmp_path) == ["input"]


def test_a_closed_pipe_ends_the_run_quietly(inputs):
    command = [*READWHENCE, "map", inputs / "g.fasta", inputs / "R1.fastq.gz", "-q"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        assert job.stdout.readline().startswith(b"@HD")
        job.stdout.close()
        assert (job.wait(PATIENCE), job.stderr.read()) == (1, b"")


@pytest.mark.parametrize(("reads", "descriptor"), [("-", 0), ("R1.fastq.gz", 1)])
def test_a_closed_standard_stream(inputs, reads, descriptor):
    command = [*READWHENCE, "map", "g.fasta", reads]
    job = subprocess.run(command, cwd=inputs, preexec_fn=lambda: os.close(descriptor), stderr=subprocess.PIPE)
    assert job.returncode == 1 and b"is closed" in job.stderr and b"Traceback" not in job.stderr


@pytest.mark.parametrize("how", ["closed", "unread"])
def test_standard_error_is_not_needed(inputs, tmp_path, how):
    reading, writing = os.pipe()
    os.close(reading)
    stderr = {"closed": {"preexec_fn": lambda: os.close(2)}, "unread": {"stderr": writing}}[how]
    command = [*READWHENCE, "strains", "g.fasta", "R1.fastq.gz", "-o", tmp_path]
    jobs = [subprocess.run(command, cwd=inputs, stdout=subprocess.PIPE, **stderr) for _ in range(2)]
    os.close(writing)
    assert [(job.returncode, job.stdout) for job in jobs] == [(0, b""), (1, b"")]  # the second lacks --force
    assert "\tg\tpresent\t" in (tmp_path / "strains.tsv").read_text()


def test_names_beyond_an_ascii_locale(inputs, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text((inputs / "sheet.csv").read_text().replace("\na,", "\nZoë,"), "utf-8")
    command = [*READWHENCE, "demux", "--sheet", sheet, "--r1", inputs / "R1.fastq.gz", "-o", tmp_path / "out"]
    subprocess.run(command, env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}, check=True)
    reads = [(inputs / "warm/reads/a_R1.fastq.gz"), (tmp_path / "out/Zoë_R1.fastq.gz")]
    assert len({gzip.decompress(path.read_bytes()) for path in reads}) == 1


def test_a_failing_worker_stops_the_run(inputs, tmp_path, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr("readwhence.jobs.calling.observe", fail)
    with pytest.raises(MemoryError):
        readwhence.run_pool(settings(inputs), inputs / "g.fasta", tmp_path / "out", threads=2)
    assert not (tmp_path / "out").exists()


def start_indexing(inputs, output, cache):
    environment = os.environ | {"READWHENCE_CACHE_DIR": str(cache)}
    command = [*READWHENCE, "index", inputs / "g.fasta", "-o", output]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def test_jobs_compile_into_one_cache_at_once_and_say_so(inputs, tmp_path):
    jobs = [start_indexing(inputs, tmp_path / f"{number}.db", tmp_path / "cache") for number in range(3)]
    assert any(["Compiling" in job.communicate(timeout=PATIENCE)[1] for job in jobs])  # noqa: C419 (wait for all)
    assert "Compiling" not in start_indexing(inputs, tmp_path / "3.db", tmp_path / "cache").communicate()[1]
    assert len({(tmp_path / f"{number}.db").read_bytes() for number in range(4)}) == 1


def test_no_writable_cache(inputs, tmp_path):
    (tmp_path / "file").touch()
    job = start_indexing(inputs, tmp_path / "a.db", tmp_path / "file" / "cache")
    assert "READWHENCE_CACHE_DIR" in job.communicate(timeout=PATIENCE)[1] and job.returncode == 0
    assert readwhence.open_database(tmp_path / "a.db").names == ["g"]


def test_nothing_is_written_into_the_install(inputs, tmp_path):
    installed = shutil.copytree(readwhence.__path__[0], tmp_path / "lib/readwhence", ignore=lambda *_: ["__pycache__"])
    before = sorted(installed.rglob("*"))
    environment = os.environ | {"PYTHONPATH": str(installed.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [*READWHENCE, "index", inputs / "g.fasta", "-o", tmp_path / "a.db"]
    subprocess.run(command, env=environment | {"READWHENCE_CACHE_DIR": str(tmp_path / "cache")}, check=True)
    assert sorted(installed.rglob("*")) == before and list((tmp_path / "cache").rglob("*.nbc"))


def test_help_has_examples_and_loads_no_heavy_library():
    script = (
        "import sys; from readwhence.cli.main import run, COMMANDS; run(['--help'])\n"
        "for name in COMMANDS: run([name, '--help'])\n"
        "print(sorted({'numpy', 'numba', 'rich', 'pysam'} & set(sys.modules)))"
    )
    text = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert text.splitlines()[-1] == "[]"
    assert text.count("Example") == len(COMMANDS) + 1
