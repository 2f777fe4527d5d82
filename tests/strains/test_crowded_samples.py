"""Samples with several strains, or with a relative that the database lacks."""

import pytest

import readwhence
from readwhence.formats.fasta import write_fasta
from readwhence.simulate.genomes import random_genome


@pytest.fixture
def lab(lab):
    lab.ancestor = random_genome(60_000, seed=1)
    return lab


def called(lab, db, *parts, depth=60, seed=0):
    result = readwhence.call_strains(db, *lab.reads(*parts, depth=depth, platform="illumina", seed=seed))
    return result.findings, result.samples[0]


@pytest.mark.parametrize(("identity", "share"), [(0.93, 0.1), (0.9, 0.45), (0.88, 0.1), (0.85, 0.2)])
def test_a_relative_beside_the_species_is_neither_a_strain_nor_absorbed(lab, identity, share):
    relative = lab.relative(round(60_000 * (1 - identity)), 5)
    rows, verdict = called(lab, lab.references(a=lab.ancestor), (lab.ancestor, 1 - share), (relative, share))
    assert [row.status for row in rows] == ["present", "related"]
    assert verdict.verdict == "unresolved"
    if share < 0.4:  # a relative as deep as the species blurs the two depths
        assert rows[0].depth == pytest.approx(60 * (1 - share), rel=0.06)
        assert verdict.unmatched_fraction == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize(("shares", "depth"), [((0.6, 0.3, 0.1), 60), ((0.7, 0.2, 0.1), 100)])
def test_three_strains_with_no_reference_get_their_shares(lab, shares, depth):
    parts = [(lab.relative(150, seed), share) for seed, share in enumerate(shares)]
    rows, _ = called(lab, lab.references(a=lab.ancestor), *parts, depth=depth)
    assert [row.abundance for row in rows] == pytest.approx(shares, abs=0.03)
    assert all(row.snp_distance_high >= 150 for row in rows)


@pytest.mark.parametrize("seed", [2, 3])
def test_four_references_at_even_shares(lab, seed):
    genomes = {name: lab.relative(150, number) for number, name in enumerate("abcd")}
    rows, _ = called(lab, lab.references(**genomes), *((each, 1) for each in genomes.values()), seed=seed)
    assert sorted((row.strain, row.status) for row in rows) == [(name, "present") for name in "abcd"]


def test_two_strains_of_a_virus_are_mixed_beside_a_bacterium(lab):
    virus = random_genome(10_000, seed=4)
    other = lab.relative(200, 1, of=virus)
    db = lab.references(virus=virus, other=other, bacterium=lab.ancestor)
    assert called(lab, db, (virus, 100), (other, 100), (lab.ancestor, 30), depth=230)[1].verdict == "mixed"


@pytest.mark.parametrize("length", [3200, 7500])
def test_the_assembly_of_a_small_virus_is_found(lab, length):
    write_fasta(assembly := lab.folder / "assembly.fasta", virus := random_genome(length, seed=4))
    (row,) = readwhence.call_strains(lab.references(virus=virus), assembly).findings
    assert (row.status, row.snp_distance) == ("present", 0)


def test_a_strain_that_no_other_sample_holds_is_not_leak_of_its_relative(lab):
    a, b = lab.relative(150, 1), lab.relative(150, 2)
    (lab.folder / "reads").mkdir()
    for name, genome, depth in (("big", a, 200), ("water", b, 3)):
        lab.reads((genome, 1), depth=depth, platform="illumina", name=f"reads/{name}")
    db, out = lab.references(a=a, b=b), lab.folder / "out"
    result = readwhence.run_samples(lab.folder / "reads", db=db, output=out, blanks="water")
    assert {each.sample: each.verdict for each in result.strains.samples} == {"big": "pure", "water": "contaminated"}
