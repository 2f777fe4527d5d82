"""Indices and models: kept, damaged, and given in the wrong place."""

import json
import lzma
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mapping.samples import body, mirrored, records_of, shotgun, write_fasta, write_fastq

from readwhence.engine.workers import Workers
from readwhence.hmm.model_file import load_model
from readwhence.index.building import build_index
from readwhence.index.database import open_database
from readwhence.index.stored import MAGIC
from readwhence.mapping.reference import prepare

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def files(cli, tmp_path, random, genome):
    """Two FASTA files, an index of both, and reads."""
    first = write_fasta(tmp_path / "db/a.fa", {"x": genome[:2001] + "NNRN", "y": genome[2001:3000]})
    second = write_fasta(tmp_path / "db/b.fa", {"z": genome[3000:6000]})
    cli("index", tmp_path / "db", "-o", tmp_path / "both.db")
    return first, second, tmp_path / "both.db", write_fastq(tmp_path / "r.fq", shotgun(random, genome[:6000], 40))


def test_an_index_maps_as_its_fasta_files_do(cli, files):
    first, second, index, reads = files
    assert cli("map", index, reads).out == cli("map", first.parent, reads).out
    assert cli("map", index, reads, "--genome", "b").out == cli("map", second, reads).out
    assert "no genome named c" in cli("map", index, reads, "--genome", "c", code=1).err


def test_adding_to_an_index(cli, tmp_path, files):
    first, second, index, _ = files
    grown = tmp_path / "grown.db"
    assert "not a readwhence index" in cli("index", first, "-o", grown, "--add", code=1).err
    cli("index", first, "-o", grown)
    cli("index", second, "-o", grown, "--add")
    assert "two genomes are named b" in cli("index", second, "-o", grown, "--add", code=1).err
    assert grown.read_bytes() == index.read_bytes()


def test_an_index_is_replaced_only_if_asked(cli, files):
    first, second, index, reads = files
    before = {path: path.read_bytes() for path in files}
    assert "--force" in cli("index", first, "-o", index, code=1).err
    for precious in (first, second, reads):
        assert "not a readwhence index" in cli("index", first, "-o", precious, "--force", code=1).err
    assert before == {path: path.read_bytes() for path in files}
    cli("index", first, "-o", index, "--force")
    assert open_database(index).names == ["a"]


def test_jobs_that_add_at_once_lose_no_genome(tmp_path, files, genome):
    *_, index, _ = files
    added = [write_fasta(tmp_path / f"new/g{number}.fa", {"c": genome}) for number in range(12)]
    before = set(tmp_path.iterdir())
    with ThreadPoolExecutor(len(added)) as pool:
        list(pool.map(lambda fasta: build_index(fasta, index, add=True, threads=1), added))
    assert sorted(open_database(index).names) == sorted(["a", "b", *(fasta.stem for fasta in added)])
    assert set(tmp_path.iterdir()) == before


def test_of_jobs_that_make_one_index_at_once_only_one_succeeds(tmp_path, genome):
    fastas = [write_fasta(tmp_path / f"g{number}.fa", {"c": genome}) for number in range(6)]
    with ThreadPoolExecutor(len(fastas)) as pool:
        jobs = [pool.submit(build_index, fasta, tmp_path / "db", threads=1) for fasta in fastas]
    (winner,) = (fasta.stem for fasta, job in zip(fastas, jobs, strict=True) if job.exception() is None)
    assert open_database(tmp_path / "db").names == [winner]


def test_ns_take_no_more_memory_than_bases(tmp_path, genome):
    def peak(name, filling):
        fasta = write_fasta(tmp_path / f"{name}.fa", {"c": genome + filling})
        tracemalloc.start()
        with Workers(1) as workers:
            prepare(build_index(fasta, tmp_path / f"{name}.db", threads=1), workers)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak("compiling", "N")
    assert peak("gaps", "N" * 3_000_000) <= 1.1 * peak("bases", genome * 100)
    assert open_database(tmp_path / "gaps.db").checked(0).ambiguous.tolist() == [len(genome), 3_000_000, ord("N")]


def test_a_damaged_index_is_refused(cli, tmp_path, files):
    *_, index, reads = files
    sound = index.read_bytes()
    cut = [sound[:size] for size in (0, 5, len(MAGIC), 30, 500, len(sound) - 1)]
    flipped = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in (0, 100, 1200, -100, -12, -5, -1)]
    for content in [*cut, *flipped, sound + b"\n", sound[:100] + sound[108:]]:
        index.write_bytes(content)
        assert "both.db" in cli("map", index, reads, "-o", tmp_path / "out.sam", code=1).err
    index.write_bytes(MAGIC + b"\3" + sound[len(MAGIC) + 1 :])
    assert "newer readwhence" in cli("map", index, reads, "-o", tmp_path / "out.sam", code=1).err
    assert not (tmp_path / "out.sam").exists()


def test_a_damaged_model_is_refused(cli, tmp_path, files, untrained):
    *_, index, reads = files
    text, model = untrained.read_text(), tmp_path / "bad.model"
    sound = json.loads(text)
    context, rows = sound["context"], sound["context"]["rows"]
    changes = [{"kind": "varhmm"}, {"kind": "other"}, {"version": None}, {"inserts": {}}]
    changes += [
        {"context": context | change}
        for change in (
            {"rows": rows[1:]},
            {"rows": rows[::-1]},
            {"rows": [[*rows[0][:-1], float("nan")], *rows[1:]]},
            {"clip_end": -1},
        )
    ]
    for content in ["", "[]", text[: len(text) // 2], *(json.dumps(sound | change) for change in changes)]:
        model.write_text(content)
        assert "bad.model: this is not a readwhence model" in cli("map", index, reads, "--model", model, code=1).err
    model.write_text(json.dumps(sound | {"version": 2}))
    assert "newer readwhence" in cli("map", index, reads, "--model", model, code=1).err


def test_swapped_arguments_are_named(cli, files, untrained):
    fasta, _, index, reads = files
    assert "genomes come before reads" in cli("map", reads, fasta, code=1).err
    assert "genomes come before reads" in cli("map", reads, index, code=1).err
    assert "both.db" in cli("map", fasta, index, code=1).err
    assert "untrained.model" in cli("map", untrained, reads, code=1).err
    assert "not a readwhence model" in cli("map", index, reads, "--model", index, code=1).err


def test_one_file_is_not_both_mates(cli, files):
    *_, index, reads = files
    assert "both mates" in cli("map", index, reads, reads, code=1).err


def test_an_output_never_replaces_an_input(cli, tmp_path, files, untrained):
    fasta, _, index, reads = files
    (model := tmp_path / "m").write_bytes(untrained.read_bytes())
    before = {path: path.read_bytes() for path in (*files, model)}
    for command in (
        ["map", index, reads, "-o", reads],
        ["map", index, reads, "-o", index],
        ["map", fasta.parent, reads, "-o", fasta],
        ["map", index, reads, "--model", model, "-o", model],
        ["train", index, reads, "-o", reads],
        ["train", index, reads, "-o", index],
        ["index", fasta, "-o", fasta],
    ):
        assert "Choose another output" in cli(*command, code=1).err
    assert before == {path: path.read_bytes() for path in before}


def test_a_cut_read_file_leaves_no_output(cli, tmp_path, files, untrained, tiny_chunks):
    *_, index, reads = files
    reads.write_bytes(reads.read_bytes()[:-50])
    before = set(tmp_path.iterdir())
    assert "record 40" in cli("map", index, reads, "--model", untrained, "-o", tmp_path / "out.bam", code=1).err
    assert set(tmp_path.iterdir()) == before


def test_format_1_still_opens(cli, tmp_path):
    """The fixtures are never rewritten: see their README."""
    index, model = FIXTURES / "format1.db", tmp_path / "format1.model"
    model.write_bytes(lzma.decompress((FIXTURES / "format1.model.xz").read_bytes()))
    database = open_database(index)
    rebuilt = build_index([FIXTURES / "alpha.fasta", FIXTURES / "beta.fasta"], tmp_path / "rebuilt.db")
    assert database.names == ["alpha", "beta"]
    for number, fresh in enumerate(rebuilt.genomes):
        assert database.genomes[number].sketch.tolist() == fresh.sketch.tolist() != []
        assert database.checked(number).ambiguous.tolist() == rebuilt.checked(number).ambiguous.tolist()
    loaded = load_model(model)
    assert (loaded.kind, loaded.paper.order, loaded.paper.min_count, loaded.training_reads) == ("varhmm", 3, 100, 400)

    alpha, beta = ((FIXTURES / f"{name}.fasta").read_text().split()[1] for name in database.names)
    reads = {"alpha": alpha[400:600], "beta": mirrored(beta[400:600]), "gap": alpha[1000:1100] + alpha[1103:1200]}
    write_fastq(fastq := tmp_path / "r.fq", reads)
    cli("map", index, fastq, "--model", model, "-o", tmp_path / "out.bam")
    assert [
        (r.reference_name, r.reference_start, r.reference_end, r.get_tag("NM"), r.get_tag("gq") > 10)
        for r in records_of(tmp_path / "out.bam")
    ] == [("alpha_1", 400, 600, 0, True), ("beta_1", 400, 600, 0, True), ("alpha_1", 1000, 1200, 3, False)]
    assert body(cli("map", index, fastq, "--model", model).out) == body(
        cli("map", FIXTURES, fastq, "--model", model).out
    )
