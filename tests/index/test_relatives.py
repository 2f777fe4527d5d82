import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from index.kin import diverged, named
from mapping.samples import dna, mirrored, records_of, substituted

from readwhence import open_database
from readwhence.engine.dna import encode
from readwhence.index.relatives import lineages_around


def relatives(database, chosen):
    lineages = lineages_around(database, database.names.index(chosen))
    return {database.names[member.genome]: member for lineage in lineages for member in lineage.members()}


def assert_agrees_with_letters(relative, chosen, own):
    """Every shared base of the relative is the chosen genome's, or else the allele of a listed SNP."""
    expected = encode(chosen)
    assert np.all(expected[relative.positions] != relative.alleles)
    expected[relative.positions] = relative.alleles
    positions, is_reverse = relative.own_positions(np.arange(len(chosen)))
    shared = np.concatenate([np.arange(*interval) for interval in relative.shared])
    assert np.flatnonzero(positions >= 0).tolist() == shared.tolist()
    assert len(set(positions[shared])) == len(shared)
    bases = encode(own)[positions[shared]]
    assert np.where(is_reverse[shared], 3 - bases, bases).tolist() == expected[shared].tolist()


@pytest.mark.parametrize("chosen", ["a", "b", "c", "d"])
def test_every_genome_is_seen_from_any_other(database_of, random, chosen):
    """Two lineages, whose members are cut and turned differently, and revert or change their backbones' SNPs."""
    a = dna(random, 60_000)
    b = substituted(a, [1000, 2000, 41_000])
    c = substituted(a, range(1000, 59_000, 100))
    d = substituted(c, [1100, 1100, 1100, 1200, 45_050])
    genomes = {
        "a": [a],
        "b": [mirrored(b[30_020:]), b[:10_020] + b[10_023:30_020]],
        "c": [c[:20_050] + mirrored(c[20_050:50_050]) + "ACGTT" + c[50_050:]],
        "d": [d[40_030:], "NNRN" + mirrored(d[:40_030])],
    }
    database = database_of(**genomes)
    lineages = lineages_around(database, database.names.index(chosen))
    expected = [["a", "b"], ["c", "d"]]
    assert named(database, [each.genomes for each in lineages]) == expected[:: 1 if chosen in "ab" else -1]
    assert [each.radius for each in lineages] == [3, 3]
    found = relatives(database, chosen)
    assert found.pop(chosen).shared.tolist() == [[0, len("".join(genomes[chosen]))]]
    unrearranged = {"a": a, "b": b, "c": c, "d": d}
    for name, relative in found.items():
        assert_agrees_with_letters(relative, "".join(genomes[chosen]), "".join(genomes[name]))
        assert len(relative.positions) == np.count_nonzero(encode(unrearranged[chosen]) != encode(unrearranged[name]))
        assert np.diff(relative.shared).sum() > 59_950


def test_a_distant_strain_with_indels_gives_no_false_snps(database_of, random):
    a = dna(random, 100_000)
    b = diverged(random, a, 0.04)
    gapped = "".join(b[at : at + 997] + dna(random, random.choice([0, 1, 2, 4, 9])) for at in range(0, len(b), 1000))
    relative = relatives(database_of(a=a, b=gapped), "a")["b"]
    true = set(np.flatnonzero(encode(a) != encode(b)))
    assert set(relative.positions) <= true
    assert len(set(relative.positions) & true) > 0.9 * len(true)
    assert_agrees_with_letters(relative, a, gapped)


def test_replaced_and_ambiguous_stretches_are_not_shared(database_of, random):
    a = dna(random, 30_000)
    b = a[:10_000] + substituted(a[10_000:10_300], range(300)) + a[10_300:20_000] + "N" * 50 + a[20_050:]
    relative = relatives(database_of(a=a, b=b), "a")["b"]
    assert relative.shared.tolist() == [[0, 10_000], [10_300, 20_000], [20_050, 30_000]]
    assert len(relative.positions) == 0


@pytest.mark.parametrize("copies", ["both", "chosen", "relative"])
def test_snps_in_repeats_are_left_out(database_of, random, copies):
    left, repeat, middle, right = (dna(random, size) for size in (10_000, 1000, 10_000, 10_000))
    a = left + repeat + middle + (mirrored(repeat) if copies != "relative" else "") + right
    b = left + repeat + middle + (mirrored(repeat) if copies != "chosen" else "") + right
    relative = relatives(database_of(a=a, b=substituted(b, [5000, 10_500])), "a")["b"]
    assert relative.positions.tolist() == [5000]
    assert relative.own_positions(np.array([10_500]))[0].tolist() == [10_500]


def test_a_genome_alone_is_its_own_lineage(database_of, random):
    (lineage,) = lineages_around(database_of(a="ACGTACGT", b=dna(random, 5000)), 0)
    (itself,) = lineage.members()
    assert (lineage.radius, itself.genome, len(itself.positions), itself.shared.tolist()) == (0, 0, 0, [[0, 8]])


def test_threads_see_the_same_relatives(database_of, random):
    ancestor = dna(random, 50_000)
    genomes = {f"g{number}": substituted(ancestor, [1000 * (number + 1)]) for number in range(6)}
    database = database_of(**genomes)
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda name: relatives(database, name)["g0"].positions.tolist(), genomes))
    assert seen == [[], *([1000, 1000 * number] for number in range(2, 7))]


@pytest.mark.skipif(not shutil.which("minimap2"), reason="minimap2 is absent")
def test_real_snps_agree_with_minimap2(real_data, tmp_path):
    files = [shutil.copy(real_data / f"panel/{name}.fasta.gz", tmp_path) for name in ("Sa_COL", "Sa_N315")]
    database = open_database(tmp_path)
    relative, chosen = relatives(database, "Sa_COL")["Sa_N315"], database.genomes[0]
    sam = subprocess.run(["minimap2", "-t1", "-ax", "asm20", "--MD", *files], capture_output=True, check=True).stdout
    (tmp_path / "pair.sam").write_bytes(sam)
    starts = dict(zip(chosen.contig_names, np.cumsum([0, *chosen.contig_lengths]).tolist(), strict=False))
    theirs = {
        starts[record.reference_name] + position
        for record in records_of(tmp_path / "pair.sam")
        if not record.is_secondary and not record.is_unmapped
        for _, position, base in record.get_aligned_pairs(matches_only=True, with_seq=True)
        if base.islower()
    }
    ours = set(relative.positions.tolist())
    # Measured: 96% and 79%. minimap2 also runs through repeats, and through phages that differ.
    assert len(ours & theirs) > 0.94 * len(ours)
    assert len(ours & theirs) > 0.75 * len(theirs)
