"""Verdicts, carryover and likely sources, through `run --samples`."""

import csv
import gzip
import json

import dnaio
import pytest

import readwhence
from readwhence.engine.workers import Workers
from readwhence.formats.fasta import write_fasta
from readwhence.formats.samples import Sample
from readwhence.jobs.calling import Caller, CallingOptions
from readwhence.simulate.genomes import random_genome


@pytest.fixture
def db(lab):
    return lab.references(a=lab.ancestor, b=lab.relative(600, 1), other=random_genome(150_000, seed=7))


@pytest.fixture
def run(cli, lab, db):
    """Each sample is a list of file sets. Returns the verdicts and the findings, by sample."""

    def call(samples, *options):
        rows = (",".join(map(str, [name, *paths, ""][:3])) for name, sets in samples.items() for paths in sets)
        (table := lab.folder / "list.csv").write_text("\n".join(["sample,fastq_1,fastq_2", *rows, ""]))
        cli("run", "--samples", table, "--db", db, "-o", lab.folder / "out", *options)
        summary = json.loads((lab.folder / "out/strains.json").read_text())
        verdicts = {row["sample"]: readwhence.Verdict(**row) for row in summary["samples"]}
        with (lab.folder / "out/samples.tsv").open() as file:
            written = [(row["sample"], row["verdict"]) for row in csv.DictReader(file, delimiter="\t")]
        assert written == [(name, verdicts[name].verdict) for name in samples]
        findings = [readwhence.Finding(**row) for row in summary["findings"]]
        return verdicts, {name: [row for row in findings if row.sample == name] for name in samples}

    return call


def sequenced(lab, **samples):
    """Each sample is a list of genomes with their depths."""
    return {
        name: [lab.reads(*parts, depth=sum(depth for _, depth in parts), platform="illumina", seed=seed, name=name)]
        for seed, (name, parts) in enumerate(samples.items())
    }


def statuses(rows):
    return [(row.strain, row.status) for row in rows]


def test_each_verdict(run, lab):
    a, b, other = lab.ancestor, lab.relative(600, 1), random_genome(150_000, seed=7)
    samples = sequenced(
        lab,
        pure=[(a, 40)],
        mixed=[(a, 24), (b, 6)],
        unresolved=[(b, 3)],
        none=[(random_genome(20_000, seed=8), 2)],
        contaminated=[(other, 1)],
    )
    verdicts, _ = run(samples, "--blank", "contaminated")
    assert {name: row.verdict for name, row in verdicts.items()} == {name: name for name in samples}
    assert verdicts["mixed"].minor_fraction_low < 0.2 < verdicts["mixed"].minor_fraction_high
    assert verdicts["pure"].minor_fraction == 0 and verdicts["pure"].detection_limit <= 0.05
    assert verdicts["none"].unmatched_fraction == 1


@pytest.fixture
def leaky_run(run, lab):
    first, second, third = (lab.relative(700, seed) for seed in (11, 12, 13))
    return run(sequenced(lab, x=[(first, 58), (second, 2)], y=[(second, 40)], z=[(third, 50)]), "--hopping-rate", 0.15)


def test_leak_between_two_novel_strains_is_carryover_from_its_source(leaky_run):
    verdicts, findings = leaky_run
    assert statuses(findings["x"]) == [("a", "novel"), ("a", "carryover")]
    assert (verdicts["x"].minor_fraction, verdicts["x"].likely_source) == (0, "y")
    assert [(verdicts[name].verdict, verdicts[name].likely_source) for name in "yz"] == [("pure", None)] * 2


def test_a_deep_sample_with_carryover_is_pure(leaky_run):
    assert leaky_run[0]["x"].verdict == "pure"


def test_a_contaminant_that_matches_no_sample_is_not_carryover(run, lab):
    first, second, stranger = (lab.relative(700, seed) for seed in (11, 12, 13))
    samples = sequenced(lab, x=[(first, 57), (stranger, 3)], y=[(second, 60)])
    verdicts, findings = run(samples, "--hopping-rate", 0.15)
    assert statuses(findings["x"]) == [("a", "novel")] * 2
    assert (verdicts["x"].verdict, verdicts["x"].likely_source) == ("mixed", None)
    assert verdicts["x"].minor_fraction_low < 0.05 < verdicts["x"].minor_fraction_high


def test_a_contaminant_beyond_leak_names_its_source(run, lab):
    first, second, third = (lab.relative(700, seed) for seed in (11, 12, 13))
    verdicts, _ = run(sequenced(lab, x=[(first, 24), (second, 6)], y=[(second, 20)], z=[(third, 25)]))
    assert (verdicts["x"].verdict, verdicts["x"].likely_source) == ("mixed", "y")


def test_a_distant_descendant_of_a_contaminant_is_not_its_source(run, lab):
    b = lab.relative(600, 1)
    verdicts, _ = run(sequenced(lab, x=[(lab.ancestor, 24), (b, 6)], y=[(lab.relative(300, 2, of=b), 20)]))
    assert (verdicts["x"].verdict, verdicts["x"].likely_source) == ("mixed", None)


def test_a_relative_that_shares_ancestral_alleles_is_not_the_source(run, lab):
    b, novel = lab.relative(600, 1), lab.relative(700, 11)
    verdicts, _ = run(sequenced(lab, x=[(novel, 24), (b, 6)], y=[(lab.ancestor, 20)]))
    assert (verdicts["x"].verdict, verdicts["x"].likely_source) == ("mixed", None)


def test_each_kind_of_reads_has_its_own_model(run, lab, db):
    samples = {name: [lab.reads((lab.ancestor, 1), depth=8, platform=name, name=name)] for name in ("illumina", "long")}
    _, findings = run(samples, "--hopping-rate", 0)
    assert list(map(statuses, findings.values())) == [[("a", "present")]] * 2
    assert all(row.snp_distance <= 2 for (row,) in findings.values())
    caller = Caller(readwhence.open_database(db), CallingOptions())
    caller.learn([Sample(name, file_sets) for name, file_sets in samples.items()], Workers(1))
    deletions = {kind.is_long: model.error_profile["deletion_other"][0] for kind, model in caller.models.items()}
    assert deletions[True] > 20 * deletions[False]


def test_an_assembly_is_a_sample_of_a_run(run, lab):
    write_fasta(assembly := lab.folder / "assembly.fasta", lab.relative(12, 5))
    _, findings = run({"assembly": [[assembly]], **sequenced(lab, reads=[(lab.ancestor, 10)])}, "--hopping-rate", 0.2)
    assert [(row.strain, row.status, row.snp_distance) for row in findings["assembly"]] == [("a", "present", 12)]


@pytest.mark.parametrize("depth", [5, 40])
def test_fasta_reads_are_a_sample_of_a_run(run, lab, depth):
    with dnaio.open(lab.reads((lab.relative(600, 1), 1), depth=depth, platform="illumina")[0]) as reads:
        (fasta := lab.folder / "reads.fa").write_text("".join(f">{read.name}\n{read.sequence}\n" for read in reads))
    _, findings = run({"fasta": [[fasta]]})
    assert statuses(findings["fasta"]) == [("b", "present")]


def test_evidence_keeps_pairs_and_orphans_apart(run, lab):
    pairs = lab.reads((lab.ancestor, 1), depth=2, platform="illumina")
    orphans = lab.reads((lab.ancestor, 1), depth=0.5, platform="illumina", seed=1, name="orphans")[:1]
    _, findings = run({"x": [pairs, orphans]}, "--evidence")
    folder, given = lab.folder / "out/evidence/x", [list(dnaio.open(path)) for path in pairs + orphans]
    assert [list(dnaio.open(folder / f"a_{ending}.fastq.gz")) for ending in ("R1", "R2", "singles")] == given
    with gzip.open(folder / "assignments.tsv.gz", "rt") as file:
        assigned = [(row["read"], row["strain"]) for row in csv.DictReader(file, delimiter="\t")]
    assert assigned == [(read.id, "a") for read in given[0] + given[2]]
    assert [row.sample_reads for row in findings["x"]] == [len(assigned)]
