import shutil

import pytest
from index.kin import diverged, in_pieces, named
from mapping.samples import dna

from readwhence import open_database


def test_drafts_and_parts_of_a_genome(database_of, random):
    whole = dna(random, 200_000)
    database = database_of(
        draft=in_pieces(diverged(random, whole, 0.02), 5000),
        genes=in_pieces(whole, 1000, kept=0.88),
        plasmid=whole[:40_000],
        sister=diverged(random, whole, 0.08),
        whole=whole,
    )
    assert named(database, database.species) == [["whole", "draft", "genes"], ["plasmid"], ["sister"]]
    assert named(database, database.lineages(0)) == [["draft"], ["whole", "genes"]]


def test_intermediates_do_not_chain_species(database_of, random):
    steps = [dna(random, 200_000)]
    for _ in range(4):
        steps.append(diverged(random, steps[-1], 0.025))
    database = database_of(**{f"step{number}": letters for number, letters in enumerate(steps)})
    assert database.species_of(0) == database.species_of(1) != database.species_of(4)


@pytest.mark.parametrize(("between", "species"), [(1, 2), (2, 1)])
def test_only_several_genomes_between_two_founders_make_them_one_species(database_of, random, between, species):
    centre = dna(random, 200_000)
    far = {name: diverged(random, centre, 0.032) + dna(random, 2000) for name in ("east", "west")}
    database = database_of(**far, **{f"middle{n}": diverged(random, centre, 0.002) for n in range(between)})
    assert len({database.species_of(genome) for genome in range(2 + between)}) == species


def test_lineages_hold_only_near_identical_genomes(database_of, random):
    a = dna(random, 200_000)
    database = database_of(a=a, b=diverged(random, a, 0.001), c=diverged(random, a, 0.004))
    assert database.lineages(0) == [[0, 1], [2]]


def test_real_species(real_data, tmp_path):
    expected = [
        {"Ec_ATCC11775", "Ec_MG1655_draft", "Shigella_flexneri"},
        {"Hp_ELS37", "Hp_G27", "Hp_SJM180"},
        {"Klebsiella_variicola"},
        {"Kp_MGH78578"},
        {"Strep_mitis"},
        {"Strep_pneumoniae"},
    ]
    for name in set.union(*expected):
        shutil.copy(real_data / f"panel/{name}.fasta.gz", tmp_path)
    database = open_database(tmp_path)
    assert [set(names) for names in named(database, database.species)] == expected
