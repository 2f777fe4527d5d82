"""Every warning names its samples, and reaches the terminal, strains.json and the report."""

import gzip
import html
import json
import os
import threading

import pytest

import readwhence
from readwhence.engine.workers import Workers
from readwhence.formats import bgzf
from readwhence.formats.samples import Sample
from readwhence.jobs.calling import Caller, CallingOptions
from readwhence.simulate.genomes import random_genome
from readwhence.strains.calls import SampleCalls


def warnings_in(folder):
    warnings = json.loads((folder / "strains.json").read_text())["warnings"]
    page = html.unescape((folder / "report.html").read_text())
    assert all(warning in page for warning in warnings)
    return warnings


def without_end_marker(path):
    path.write_bytes(bgzf.compress(gzip.decompress(path.read_bytes())))
    return path


@pytest.fixture
def db(lab):
    return lab.references(a=lab.ancestor)


def test_one_warning_names_every_sample_whose_file_may_be_cut_short(cli, lab, db, tmp_path):
    files = {name: lab.reads((lab.ancestor, 1), depth=1, name=name)[0] for name in ("x", "y", "z")}
    for name in "xz":
        without_end_marker(files[name])
    (table := tmp_path / "list.csv").write_text("sample,fastq_1\n" + "".join(f"{n},{p}\n" for n, p in files.items()))
    printed = cli("run", "--samples", table, "--db", db, "--hopping-rate", 0, "--evidence", "-o", tmp_path / "out").err
    (warning,) = warnings_in(tmp_path / "out")
    assert warning.startswith(f"Samples x, z: {files['x']} has no BGZF end marker.")
    assert warning.endswith(f"The same holds for {files['z']}.")
    assert printed.count("BGZF") == 1


def test_a_pipe_is_named_and_not_its_copy(lab, db, tmp_path):
    content = without_end_marker(lab.reads((lab.ancestor, 1), depth=1)[0]).read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    readwhence.call_strains(db, pipe, sample="s", evidence=True, output=tmp_path / "out")
    (warning,) = warnings_in(tmp_path / "out")
    assert warning.startswith(f"Sample s: {pipe} has no BGZF end marker.")


def test_a_model_that_could_not_be_trained(lab, db, tmp_path):
    reads = lab.reads((random_genome(20_000, seed=9), 1), depth=1)
    readwhence.call_strains(db, *reads, sample="s", output=tmp_path / "out")
    (warning,) = warnings_in(tmp_path / "out")
    assert warning.startswith("Sample s: base qualities are taken at face value")


def test_many_equal_genomes_are_all_compared_and_need_no_warning(lab, tmp_path):
    genome, names = random_genome(20_000, seed=2), {f"g{number}" for number in range(40)}
    db = lab.references(**dict.fromkeys(names, genome))
    (row,) = readwhence.call_strains(db, *lab.reads((genome, 1), depth=2), output=tmp_path / "out").findings
    assert (row.status, set(row.strain.split("|"))) == ("ambiguous", names)
    assert warnings_in(tmp_path / "out") == []


def test_warnings_about_the_genomes_come_once(lab, db, tmp_path):
    database = readwhence.open_database(db)
    database.warnings.append("notes.txt is not a genome.")
    rows = (f"{name},{lab.reads((lab.ancestor, 1), depth=1, name=name)[0]}\n" for name in "xy")
    (table := tmp_path / "list.csv").write_text("sample,fastq_1\n" + "".join(rows))
    readwhence.run_samples(table, database, tmp_path / "out", hopping_rate=0)
    assert warnings_in(tmp_path / "out") == ["notes.txt is not a genome."]


def test_warnings_survive_the_files_between_the_workflows_jobs(lab, db):
    path = without_end_marker(lab.reads((lab.ancestor, 1), depth=1)[0])
    calls = Caller(readwhence.open_database(db), CallingOptions()).call(Sample("s", [[path]]), Workers(1))
    assert list(SampleCalls.from_json(json.loads(json.dumps(calls.to_json()))).warnings.values()) == [[str(path)]]
