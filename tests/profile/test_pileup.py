"""A profile, against a pileup of reads whose alignments are known because they were built from them."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

import readwhence
from readwhence.formats.fasta import write_fasta
from readwhence.jobs import calling
from readwhence.profile.coordinates import PAGE
from readwhence.profile.profile import MOLECULES, READS, Profile
from readwhence.profile.sites import UNREAD, Sites
from readwhence.simulate.genomes import random_genome

BASES, CONTIG, LENGTH = "ACGT", 3000, 120
END_TRIMMED, GAP_TRIMMED = 3, 6  # bases that show no allele, for reads that seldom have gaps
CONTIGS = random_genome(2 * CONTIG, contigs=2, seed=1)
GENOME = "".join(contig.letters.tobytes().decode() for contig in CONTIGS)
SNPS = {position: BASES[BASES.index(GENOME[position]) ^ (1 + position % 3)] for position in range(40, 2 * CONTIG, 97)}


class Read(NamedTuple):
    letters: str  # as sequenced
    strand: int
    span: range
    shown: dict  # the base at each position that counts


def read_at(start, strand, has_snps=False, gap=None, before="", after=""):
    """A read may have a one-base gap at its middle, and letters that hang over the ends of its contig."""
    span, middle = range(start, start + LENGTH), start + LENGTH // 2
    bases = {at: SNPS.get(at, GENOME[at]) if has_snps and at in span[20:-20] else GENOME[at] for at in span}
    hidden = {*span[:END_TRIMMED], *span[-END_TRIMMED:]}
    shown = dict(bases)
    if gap:
        # A gap beside an equal base could be placed on either side of it.
        middle = next(at for at in range(middle, span[-1]) if len(set(GENOME[at - 1 : at + 2])) == 3)
        hidden |= set(range(middle - GAP_TRIMMED, middle + GAP_TRIMMED + (gap == "deletion")))
        inserted = next(base for base in BASES if base not in GENOME[middle - 1 : middle + 1])
        bases[middle] = "" if gap == "deletion" else inserted + bases[middle]
    letters = before + "".join(bases.values()) + after
    letters = letters[::-1].translate(str.maketrans("ACGT", "TGCA")) if strand else letters
    return Read(letters, strand, span, {at: base for at, base in shown.items() if at not in hidden})


def starts(count, span, seed):
    """Distinct starts of fragments that lie within a contig."""
    possible = [start for start in range(2 * CONTIG) if start % CONTIG + span <= CONTIG]
    return np.random.default_rng(seed).choice(possible, count, replace=False).tolist()


def single_reads(count=400):
    return [[read_at(start, number % 2, number % 3 > 0)] for number, start in enumerate(starts(count, LENGTH, 1))]


def pairs(insert):
    mates = [[read_at(start, 0, True), read_at(start + insert - LENGTH, 1, True)] for start in starts(200, insert, 2)]
    return [pair[::-1] if number % 2 else pair for number, pair in enumerate(mates)]


def gapped_reads():
    kinds = [(strand, gap) for strand in (0, 1) for gap in ("insertion", "deletion")]
    clear = [start for start in starts(400, LENGTH, 3) if SNPS.keys().isdisjoint(range(start + 45, start + 85))]
    return [[read_at(start, strand, True, gap)] for start, (strand, gap) in zip(clear, kinds * 99, strict=False)]


def reads_at_contig_ends():
    overhang = "TTGACCGTAGGCATCA"
    return [
        *([read_at(0, strand, True)] for strand in (0, 1)),
        *([read_at(CONTIG - LENGTH, strand, True, after=overhang)] for strand in (0, 1)),
        *([read_at(CONTIG, strand, True, before=overhang)] for strand in (0, 1)),
        *([read_at(2 * CONTIG - LENGTH, strand, True)] for strand in (0, 1)),
    ]


def plain_pileup(fragments):
    """Depths [position, strand] and alleles [position, change - 1, strand]. Where mates overlap, the first counts."""
    depths, alleles = np.zeros((len(GENOME), 2), int), np.zeros((len(GENOME), 3, 2), int)
    for mates in fragments:
        for read in mates:
            for at, base in read.shown.items():
                if read is mates[0] or at not in mates[0].span:
                    depths[at, read.strand] += 1
                    if change := BASES.index(base) ^ BASES.index(GENOME[at]):
                        alleles[at, change - 1, read.strand] += 1
    return depths, alleles


def pileup_of(profile):
    slots = profile.arrays.slots[:-1]
    depths = profile.arrays.depths[slots, :2].transpose(0, 2, 1).reshape(-1, 2)
    return depths[: len(GENOME)], profile.arrays.alleles[slots][..., :2].reshape(-1, 3, 2)[: len(GENOME)]


def assert_piled(profile, fragments):
    for found, expected in zip(pileup_of(profile), plain_pileup(fragments), strict=True):
        assert expected.any()
        np.testing.assert_array_equal(found, expected)


@pytest.fixture
def profile_of(tmp_path, monkeypatch):
    """The profile that `call_strains` makes of some fragments."""
    made = []
    monkeypatch.setattr(calling, "Profile", lambda coordinates: made.append(Profile(coordinates)) or made[-1])
    write_fasta(tmp_path / "genome.fasta", CONTIGS)

    def call(fragments, threads=1):
        paths = [tmp_path / f"R{mate + 1}.fastq" for mate in range(len(fragments[0]))]
        for path, reads in zip(paths, zip(*fragments, strict=True), strict=True):
            records = (f"@r{n}\n{read.letters}\n+\n{'?' * len(read.letters)}\n" for n, read in enumerate(reads))
            path.write_text("".join(records))
        readwhence.call_strains(tmp_path / "genome.fasta", *paths, model=readwhence.Model(), threads=threads)
        return made.pop()

    return call


@pytest.mark.parametrize(
    "fragments",
    [single_reads(), pairs(330), pairs(170), pairs(LENGTH), gapped_reads(), reads_at_contig_ends()],
    ids=["both strands", "pairs", "overlapping mates", "mates that coincide", "indels", "contig ends"],
)
def test_counts_equal_a_plain_pileup(profile_of, fragments):
    assert_piled(profile_of(fragments), fragments)


@pytest.mark.parametrize("fragments", [single_reads(), pairs(330)], ids=["single", "paired"])
def test_duplicates_count_once(profile_of, fragments):
    profile = profile_of(fragments + fragments[::2] + fragments[::4])
    assert_piled(profile, fragments)
    assert profile.arrays.totals[0, [READS, MOLECULES]].tolist() == [1.75 * len(fragments), len(fragments)]


def test_pairs_that_share_only_a_start_are_no_duplicates(profile_of):
    fragments = [[read_at(500, 0, True), read_at(start, 1, True)] for start in (680, 700, 701)]
    assert_piled(profile_of(fragments), fragments)


def test_threads_change_nothing(profile_of, tiny_chunks):
    fragments = pairs(170)
    one, three = (profile_of(fragments + fragments[::3], threads) for threads in (1, 3))
    assert_piled(three, fragments)
    assert all(np.array_equal(*arrays) for arrays in zip(one.arrays, three.arrays, strict=True))
    assert one.error_chances.tolist() == three.error_chances.tolist()


@pytest.mark.parametrize(("reads", "tolerance"), [(100, 0), (3000, 0.25)], ids=["exact counts", "binned counts"])
def test_each_site_is_in_a_class_of_its_own_counts(profile_of, reads, tolerance):
    fragments = single_reads(reads)
    depths, alleles = plain_pileup(fragments)
    mask = np.arange(-(-len(GENOME) // PAGE) * PAGE) >= 500
    sites = Sites(profile_of(fragments), 0, mask)
    positions, changes = np.divmod(np.arange(3 * len(GENOME)), 3)
    numbers = sites.classes_of(4 * positions + changes + 1)
    is_read = mask[positions] & depths[positions].any(axis=1)
    np.testing.assert_array_equal(numbers != UNREAD, is_read)

    positions, changes, numbers = positions[is_read], changes[is_read], numbers[is_read]
    showing = alleles[positions, changes]
    order = np.argsort(-showing, axis=1, kind="stable")
    for means, counts in ((sites.classes.showing, showing), (sites.classes.lacking, depths[positions] - showing)):
        np.testing.assert_allclose(means.T[numbers], np.take_along_axis(counts, order, 1), rtol=tolerance)
    is_transition = [
        {GENOME[at], BASES[BASES.index(GENOME[at]) ^ change + 1]} in ({"A", "G"}, {"C", "T"})
        for at, change in zip(positions, changes, strict=True)
    ]
    np.testing.assert_array_equal(~sites.classes.is_transversion[numbers], is_transition)
    assert Counter(dict(enumerate(sites.counts))) == Counter(numbers)
    within = sites.counts_within(np.arange(len(mask)) < CONTIG)
    assert Counter(dict(enumerate(within))) == Counter(numbers[positions < CONTIG])
    covered = depths[500:].sum(axis=1)
    assert (sites.covered_once.sum(), sites.covered_again.sum()) == (sum(covered == 1), sum(covered > 1))
    all_sites = 4 * positions + changes + 1
    assert set(all_sites[showing.sum(axis=1) > 3]) <= set(sites.notable) <= set(all_sites[showing.sum(axis=1) > 1])
