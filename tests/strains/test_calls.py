"""Each status, and what must not make a call. The truth is the simulator's."""

import gzip

import numpy as np
import pytest

import readwhence
from readwhence.formats.fasta import Contig
from readwhence.simulate.genomes import random_genome

both_platforms = pytest.mark.parametrize("platform", ["ion", "illumina"])


def answers(findings):
    return [(row.status, row.strain) for row in findings]


@both_platforms
def test_a_reference_is_present_from_a_trace(lab, platform):
    genomes = {f"g{n}": lab.relative(60, n) for n in range(6)}
    (row,) = lab.call(lab.references(**genomes), (genomes["g4"], 1), depth=0.15, platform=platform)
    assert (row.status, row.strain, row.abundance) == ("present", "g4", 1)
    assert row.depth == pytest.approx(0.15, rel=0.1)
    assert row.breadth == pytest.approx(1 - np.exp(-0.15), rel=0.25)
    assert row.snp_distance_high > 50  # so little depth cannot show that it is identical


def test_identical_references_are_ambiguous(lab):
    db = lab.references(twin1=lab.ancestor, twin2=lab.ancestor, other=lab.relative(50, 1))
    (row,) = lab.call(db, (lab.ancestor, 1))
    assert (row.status, row.strain, row.runner_up) == ("ambiguous", "twin1|twin2", "other")
    assert 40 <= row.separating_sites <= 50


def test_one_site_makes_no_call_at_any_depth(lab):
    db = lab.references(a=lab.ancestor, b=lab.relative(1, 1))
    assert answers(lab.call(db, (lab.ancestor, 1), depth=30)) == [("ambiguous", "a|b")]


@both_platforms
@pytest.mark.parametrize(("share", "depth"), [(0.5, 5), (0.1, 5), (0.004, 30)])
def test_a_mixture_is_two_rows_whose_intervals_hold_the_truth(lab, platform, share, depth):
    genomes = {f"g{n}": lab.relative(200, n) for n in range(3)} | {"ancestor": lab.ancestor}
    parts = (genomes["g0"], 1 - share), (genomes["g1"], share)
    rows = {row.strain: row for row in lab.call(lab.references(**genomes), *parts, depth=depth, platform=platform)}
    assert sorted(answers(rows.values())) == [("present", "g0"), ("present", "g1")]
    width = rows["g1"].abundance_high - rows["g1"].abundance_low
    assert abs(rows["g1"].abundance - share) < width < min(2 * share, 0.1)


def test_abundance_is_in_genome_copies(lab):
    small = random_genome(50_000, seed=2)
    rows = lab.call(lab.references(large=lab.ancestor, small=small), (lab.ancestor, 1), (small, 1))
    assert answers(rows) == [("present", "large"), ("present", "small")]
    assert [row.abundance for row in rows] == pytest.approx([0.5, 0.5], abs=0.03)
    assert [row.fraction_of_reads for row in rows] == pytest.approx([0.75, 0.25], abs=0.03)


@both_platforms
def test_a_mosaic_of_two_references_is_novel_and_no_mixture(lab, platform):
    a, b = lab.relative(300, 1), lab.relative(300, 2)
    from_a = np.arange(len(a[0].letters)) // 700 % 2 == 0
    mosaic = [Contig("mosaic", np.where(from_a, a[0].letters, b[0].letters))]
    (row,) = lab.call(lab.references(a=a, b=b), (mosaic, 1), platform=platform)
    nearest = {"a": a, "b": b}[row.strain]
    assert row.status == "novel"
    assert row.snp_distance == pytest.approx(np.count_nonzero(mosaic[0].letters != nearest[0].letters), rel=0.15)


def test_a_strain_near_its_reference_is_present_with_its_distance(lab):
    (row,) = lab.call(lab.references(a=lab.ancestor, b=lab.relative(200, 1)), (lab.relative(20, 2), 1), depth=10)
    assert (row.status, row.strain) == ("present", "a")
    assert 17 <= row.snp_distance <= 23 and 20 <= row.snp_distance_high < 40


@both_platforms
@pytest.mark.parametrize("identity", [None, 0.85])
def test_another_species_is_no_finding_and_hides_none(lab, platform, identity):
    stranger = lab.relative(round(150_000 * (1 - identity)), 5) if identity else random_genome(150_000, seed=5)
    db = lab.references(a=lab.ancestor, b=lab.relative(200, 1))
    (row,) = lab.call(db, (stranger, 1), platform=platform)
    assert (row.status, row.unmatched_fraction) == ("related" if identity else "none", 1)
    assert row.status == "related" or (row.strain is None and 0 < row.detection_depth < 0.1)
    (row,) = lab.call(db, (stranger, 99), (lab.ancestor, 1), depth=30, platform=platform)
    assert (row.status, row.strain) == ("present", "a")
    assert row.unmatched_fraction == pytest.approx(0.99, abs=0.005)


def test_a_shared_plasmid_makes_no_call(lab):
    plasmid = random_genome(15_000, seed=7, name="plasmid")
    a, b = lab.relative(10, 1), lab.relative(10, 2)
    db = lab.references(a=a, b=b + plasmid)
    assert answers(lab.call(db, (a, 1), (plasmid, 8), depth=15)) == [("present", "a")]
    assert answers(lab.call(db, (plasmid, 1), depth=30)) == [("none", None)]


def test_a_borrowed_plasmid_does_not_inflate_a_minor_strain(lab):
    plasmid = random_genome(8_000, seed=7, name="plasmid")
    a, b = lab.relative(100, 1), lab.relative(100, 2)
    rows = lab.call(lab.references(a=a, b=b + plasmid), (a + plasmid, 9), (b + plasmid, 1), depth=20)
    assert answers(rows) == [("present", "a"), ("present", "b")]
    assert rows[1].abundance == pytest.approx(0.1, abs=0.025)


def test_duplicates_of_a_few_stray_reads_make_no_call(lab):
    a, b = lab.relative(300, 1), lab.relative(300, 2)
    (reads,), (strays,) = lab.reads((a, 1)), lab.reads((b, 1), depth=0.005, name="strays")
    reads.write_bytes(reads.read_bytes() + gzip.compress(gzip.decompress(strays.read_bytes()) * 300))
    assert answers(readwhence.call_strains(lab.references(a=a, b=b), reads).findings) == [("present", "a")]


@both_platforms
def test_four_strains_each_get_their_share(lab, platform):
    genomes = {f"g{n}": lab.relative(200, n) for n in range(5)}
    parts = [(genomes[f"g{n}"], n + 1) for n in range(4)]
    rows = lab.call(lab.references(**genomes), *parts, depth=20, platform=platform)
    assert answers(rows) == [("present", f"g{n}") for n in (3, 2, 1, 0)]
    assert [row.abundance for row in rows] == pytest.approx([0.4, 0.3, 0.2, 0.1], abs=0.02)


@both_platforms
@pytest.mark.parametrize(("depth", "copies"), [(0.1, 5), (0.5, 30)])
def test_duplicates_do_not_hide_a_strain(lab, platform, depth, copies):
    a, b = lab.relative(200, 1), lab.relative(200, 2)
    reads = lab.reads((a, 1), depth=depth, platform=platform)
    for path in reads:
        path.write_bytes(path.read_bytes() * copies)
    (row,) = readwhence.call_strains(lab.references(a=a, b=b), *reads).findings
    assert (row.status, row.strain) == ("present", "a")
    assert row.breadth == pytest.approx(1 - np.exp(-depth), rel=0.25)


@both_platforms
@pytest.mark.parametrize("share", [0.5, 0.2])
def test_a_known_strain_is_not_given_the_snps_of_a_novel_one_beside_it(lab, platform, share):
    known, other = lab.relative(200, 1), lab.relative(200, 2)
    novel = lab.relative(1500, 3, of=other)
    db = lab.references(known=known, other=other)
    rows = {row.strain: row for row in lab.call(db, (known, share), (novel, 1 - share), depth=20, platform=platform)}
    # At even shares, nothing tells which strain has the new alleles, and only the bounds show them.
    assert sorted(rows) == ["known", "other"] and rows["known"].status == "present"
    assert rows["other"].status == ("present" if share == 0.5 else "novel")
    assert rows["known"].snp_distance <= 10 and rows["other"].snp_distance_high >= 1500


@both_platforms
@pytest.mark.parametrize(("share", "depth"), [(0.5, 5), (0.8, 20)])
def test_a_novel_strain_beside_a_known_one_gets_its_share(lab, platform, share, depth):
    known, other = lab.relative(200, 1), lab.relative(200, 2)
    novel = lab.relative(1500, 3, of=other)
    db = lab.references(known=known, other=other)
    rows = lab.call(db, (known, share), (novel, 1 - share), depth=depth, platform=platform)
    assert {row.strain: row.abundance for row in rows} == pytest.approx({"known": share, "other": 1 - share}, abs=0.06)


@both_platforms
@pytest.mark.parametrize(("share", "depth"), [(0.5, 5), (0.2, 20), (0.8, 20)])
def test_a_reference_and_its_novel_descendant_are_two_rows(lab, platform, share, depth):
    known = lab.relative(200, 1)
    parts = (known, share), (lab.relative(400, 3, of=known), 1 - share)
    reads = lab.reads(*parts, depth=depth, platform=platform)
    db, out = lab.references(known=known, other=lab.relative(200, 2)), lab.folder / "out"
    rows = readwhence.call_strains(db, *reads, output=out, evidence=True).findings
    novel, present = sorted(rows, key=lambda row: row.status)
    assert answers([novel, present]) == [("novel", "known"), ("present", "known")]
    assert present.abundance == pytest.approx(share, abs=0.05)
    assert novel.snp_distance == pytest.approx(400, rel=0.2) and present.snp_distance < 20
    assert sorted(path.name for path in out.glob("evidence/*R1*")) == ["known_R1.fastq.gz"]


def test_a_diverged_second_copy_of_a_region_is_no_second_strain(lab):
    region = [Contig("copy", lab.ancestor[0].letters[20_000:40_000])]
    rows = lab.call(lab.references(a=lab.ancestor), (lab.ancestor + lab.relative(400, 1, of=region), 1), depth=20)
    assert answers(rows) == [("present", "a")]


def test_errors_that_repeat_on_one_strand_are_no_second_strain(lab):
    true, misread = (genome[0].letters.tobytes() for genome in (lab.ancestor, lab.relative(400, 1)))
    strands = true, misread[::-1].translate(bytes.maketrans(b"ACGT", b"TGCA"))
    pieces = (strand[start : start + 150] for strand in strands for start in range(0, 149_850, 15))
    (lab.folder / "reads.fq").write_bytes(b"".join(b"@r\n%b\n+\n%b\n" % (piece, b"I" * 150) for piece in pieces))
    rows = readwhence.call_strains(lab.references(a=lab.ancestor), lab.folder / "reads.fq").findings
    assert answers(rows) == [("present", "a")]


@both_platforms
def test_pairs_of_reads_show_a_distant_strain_at_low_depth(lab, platform):
    (row,) = lab.call(lab.references(a=lab.ancestor), (lab.relative(1000, 1), 1), depth=0.3, platform=platform)
    assert row.status == "novel" and row.snp_distance == pytest.approx(1000, rel=0.5)


@pytest.mark.parametrize("pattern", ["iontorrent*.gz", "pacbio*.gz", "nanopore*.gz"])
def test_real_reads_of_a_distant_strain_are_one_novel_row(real_data, pattern):
    reads = (real_data / "reads").glob(pattern)
    (row,) = readwhence.call_strains(real_data / "genomes/SE15.fasta.gz", *reads).findings
    assert row.status == "novel" and row.snp_distance_high > 80_000  # K-12 is about 110,000 SNPs from SE15


@both_platforms
def test_duplicates_do_not_narrow_an_interval(lab, platform):
    a, b = lab.relative(200, 1), lab.relative(200, 2)
    db, reads = lab.references(a=a, b=b), lab.reads((a, 7), (b, 3), depth=3, platform=platform)
    once = readwhence.call_strains(db, *reads).findings[1]
    for path in reads:
        path.write_bytes(path.read_bytes() * 9)
    copied = readwhence.call_strains(db, *reads).findings[1]
    width = once.abundance_high - once.abundance_low
    assert copied.abundance_high - copied.abundance_low == pytest.approx(width, rel=0.2)


def test_amplicons_of_a_few_loci_make_no_call(lab):
    loci = [lab.ancestor[0].letters[start : start + 250].tobytes().decode() for start in range(1000, 150_000, 13_000)]
    (lab.folder / "amplicons.fq").write_text("".join(f"@r\n{locus}\n+\n{'I' * 250}\n" for locus in loci) * 100)
    rows = readwhence.call_strains(lab.references(a=lab.ancestor), lab.folder / "amplicons.fq").findings
    assert answers(rows) == [("none", None)]


@both_platforms
def test_a_draft_beats_a_complete_relative(lab, platform):
    truth = lab.relative(8, 1)
    draft = [Contig(f"c{start}", truth[0].letters[start : start + 2500]) for start in range(0, 150_000, 3000)]
    assert answers(lab.call(lab.references(draft=draft, complete=lab.ancestor), (truth, 1), platform=platform)) == [
        ("present", "draft")
    ]


def test_a_large_database_gives_the_same_answer(lab, tmp_path):
    clades = [lab.relative(1500, clade) for clade in range(8)]
    genomes = {f"c{c}m{m}": lab.relative(30, 100 + 10 * c + m, of=clades[c]) for c in range(8) for m in range(6)}
    db = readwhence.build_index(lab.references(**genomes), tmp_path / "db")
    rows = lab.call(db, (genomes["c5m3"], 7), (genomes["c2m1"], 3), depth=10)
    assert answers(rows) == [("present", "c5m3"), ("present", "c2m1")]
    assert rows[1].abundance == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize(
    ("pattern", "answer"),
    [
        ("iontorrent*.gz", ("present", "DH10B")),
        ("illumina*.gz", ("novel", "SE15")),
        ("pacbio*.gz", ("present", "MG1655")),
        ("nanopore*.gz", ("present", "MG1655")),
    ],
)
def test_real_reads(real_data, pattern, answer):
    reads = sorted((real_data / "reads").glob(pattern))
    assert answers(readwhence.call_strains(real_data / "genomes", *reads).findings) == [answer]


def test_sure_bases_show_a_distant_strain_even_where_no_reads_overlap(lab):
    (row,) = lab.call(lab.references(a=lab.ancestor), (lab.relative(4500, 1), 1), depth=0.06, platform="illumina")
    assert (row.status, row.strain) == ("novel", "a")
    assert row.snp_distance == pytest.approx(4500, rel=0.3)


def test_a_consensus_that_is_mostly_n_is_still_found(lab):
    letters = np.where(np.arange(150_000) % 10_000 < 6500, np.uint8(ord("N")), lab.ancestor[0].letters)
    (row,) = lab.call(lab.references(a=[Contig("consensus", letters)]), (lab.ancestor, 1))
    assert (row.status, row.depth) == ("present", pytest.approx(5, rel=0.15))


def test_reads_that_suit_a_sister_species_as_well_do_not_show_it(lab):
    positions, own = np.arange(150_000), lab.ancestor[0].letters
    near, far = (lab.relative(snps, seed)[0].letters for snps, seed in ((1500, 1), (15_000, 2)))
    sister = np.where(positions % 1500 < 400, near, far)
    isolate = np.where((positions % 1500 < 400) & (positions % 3 == 0), near, own)
    db = lab.references(own=lab.ancestor, sister=[Contig("sister", sister)])
    rows = lab.call(db, ([Contig("isolate", isolate)], 1), depth=40, platform="illumina")
    assert [row.strain for row in rows if row.status != "related"] == ["own"]


def test_a_stray_pair_of_reads_gives_a_thin_strain_no_distance(lab):
    reads = lab.reads((lab.ancestor, 1), depth=0.03, platform="ion")
    stray = lab.ancestor[0].letters[70_000:70_200].copy()
    stray[[60, 80, 100]] = [next(b for b in b"ACGT" if b != base) for base in stray[[60, 80, 100]]]
    with gzip.open(reads[0], "at") as file:
        for start in (0, 10):
            file.write(f"@stray{start}\n{stray[start:].tobytes().decode()}\n+\n{'?' * (200 - start)}\n")
    (row,) = readwhence.call_strains(lab.references(a=lab.ancestor), *reads).findings
    assert (row.status, row.snp_distance) == ("present", 0)


def test_a_thin_distant_minor_strain_keeps_its_own_name(lab):
    db = lab.references(main=lab.ancestor, minor=(minor := lab.relative(3000, 1)))
    rows = lab.call(db, (lab.ancestor, 97), (minor, 3), depth=3, platform="illumina")
    assert answers(rows) == [("present", "main"), ("present", "minor")]
