"""Variants and consensus, against the genomes that the reads were simulated from."""

import gzip
import shutil
import subprocess

import numpy as np
import pysam
import pytest
from laboratory import diverged, genome_of, substituted, text_of

import readwhence
from readwhence.formats.fasta import read_fasta, write_fasta
from readwhence.simulate.genomes import mutate, random_genome

TEXT = text_of(random_genome(60_000, seed=3))
REFERENCE = ("reference", genome_of(TEXT))


def records(folder):
    with pysam.VariantFile(folder / f"variants/{folder.name}.vcf.gz") as file:
        return list(file)


def passing(folder):
    return {(record.pos, *record.alleles) for record in records(folder) if "PASS" in record.filter}


def snps_between(text, other):
    return {(at + 1, old, new) for at, (old, new) in enumerate(zip(text, other, strict=True)) if old != new}


def consensus(folder):
    return text_of(read_fasta(folder / f"variants/{folder.name}.fasta.gz"))


def assert_spells(text, truth, least_known):
    assert len(text) == len(truth)
    assert [at for at, (base, true) in enumerate(zip(text, truth, strict=True)) if base not in (true, "N")] == []
    assert text.count("N") <= (1 - least_known) * len(text)


def with_indels(text, lengths):
    """One every 1,000 bases: a deletion for a negative length."""
    extra, pieces = text_of(random_genome(100, seed=4)), [text[:1000]]
    for number, length in enumerate(lengths, 1):
        pieces.append(extra[: max(length, 0)] + text[1000 * number - min(length, 0) : 1000 * (number + 1)])
    return "".join(pieces) + text[1000 * (len(lengths) + 1) :]


@pytest.mark.parametrize(("platform", "least_known"), [("illumina", 0.99), ("ion", 0.98), ("long", 0.9)])
def test_the_consensus_is_the_strain(lab, platform, least_known):
    strain, _ = mutate(REFERENCE[1], 400, 40, seed=1)
    assert_spells(consensus(lab.results("s", REFERENCE, (strain, 1), platform=platform)), text_of(strain), least_known)


def test_an_assembly_gives_its_snps(lab):
    strain = substituted(TEXT, range(500, 60_000, 1000))
    assert passing(lab.results("s", REFERENCE, (genome_of(strain), 1), platform=None)) == snps_between(TEXT, strain)


def test_indels_of_every_length(lab):
    strain = with_indels(TEXT, [sign * length for length in range(1, 51, 2) for sign in (1, -1)])
    assert_spells(consensus(lab.results("s", REFERENCE, (genome_of(strain), 1))), strain, 0.995)


def test_homopolymers_on_ion_torrent(lab):
    def with_runs(lengths):
        return (
            "".join(TEXT[at * 600 : at * 600 + 600] + "C" + "A" * length + "G" for at, length in enumerate(lengths))
            + TEXT[-999:]
        )

    usual = np.arange(90) % 4 + 3
    strain = with_runs(usual + np.arange(90) % 3 - 1)
    folder = lab.results("s", ("reference", genome_of(with_runs(usual))), (genome_of(strain), 1), platform="ion")
    assert_spells(consensus(folder), strain, 0.98)


def test_a_gene_that_fits_its_paralog_better_is_assembled_in_place(lab):
    gene = TEXT[20_000:20_600]
    paralog = diverged(gene, 0, 600, 0.12)
    reference = TEXT[:40_000] + paralog + TEXT[40_000:]
    strain = TEXT[:20_000] + substituted(paralog, range(10, 600, 25)) + reference[20_600:]
    assert_spells(
        consensus(lab.results("s", ("reference", genome_of(reference)), (genome_of(strain), 1))), strain, 0.997
    )


@pytest.mark.parametrize(("share", "least_called"), [(0.02, 0.95), (0.1, 0.95), (0.3, 0.7)])
def test_a_minor_strain_puts_no_allele_into_the_main_one(lab, share, least_called):
    lacked = range(30_000, 33_000)
    main, minor = substituted(TEXT, range(100, 60_000, 200)), substituted(TEXT, range(170, 60_000, 200))
    parts = (genome_of(main[: lacked.start] + main[lacked.stop :]), 1 - share), (genome_of(minor), share)
    folder = lab.results("s", REFERENCE, *parts, depth=80)
    own = {snp for snp in snps_between(TEXT, main) if snp[0] not in lacked}
    assert passing(folder) <= own
    assert len(passing(folder)) >= least_called * len(own)
    assert set(consensus(folder)[lacked.start + 100 : lacked.stop - 100]) == {"N"}


def test_an_even_mixture_has_no_base_where_its_strains_differ(lab):
    sites = range(100, 60_000, 200)
    parts = [(genome_of(substituted(TEXT, some)), 1) for some in (sites[::2], sites[1::2])]
    folder = lab.results("s", REFERENCE, *parts, depth=50)
    assert passing(folder) == set()
    assert {consensus(folder)[site] for site in sites} == {"N"}


def test_a_collapsed_copy_is_filtered_and_unknown(lab):
    copy = substituted(TEXT[10_000:13_000], range(500, 2600, 300))
    folder = lab.results("s", REFERENCE, (genome_of(TEXT[:40_000] + copy + TEXT[40_000:]), 1))
    filters = {record.pos - 1: list(record.filter) for record in records(folder)}
    for site in range(10_500, 12_600, 300):
        assert (filters[site], consensus(folder)[site]) == (["Mixed"], "N")


def test_quality_is_calibrated_at_low_depth(lab):
    strain = lab.relative(1500, seed=2)
    true = snps_between(text_of(lab.ancestor), text_of(strain))
    folder = lab.results("s", ("reference", lab.ancestor), (strain, 1), depth=2)
    snps = [record for record in records(folder) if record.alts and len(record.ref) == len(record.alts[0])]
    expected = sum(10 ** (-record.qual / 10) for record in snps)
    false = sum((record.pos, *record.alleles) not in true for record in snps)
    assert len(snps) > 1000
    assert abs(false - expected) < 3 * expected**0.5 + 0.3 * expected
    assert_spells(consensus(folder), text_of(strain), 0.4)


def test_variants_are_against_the_named_reference_whichever_was_mapped_to(lab):
    # One imported stretch holds more k-mers than the few scattered SNPs, but is fewer events.
    strain = diverged(substituted(TEXT, [5000, 15_000]), 30_000, 32_000, 0.05)
    decoy = substituted(strain, range(40_000, 60_000, 1000))
    db = lab.references(named=genome_of(TEXT), decoy=genome_of(decoy))
    reads = lab.reads((genome_of(strain), 1), depth=30, platform="illumina")
    (finding,) = readwhence.call_strains(db, *reads, output=lab.folder / "s", sample="s").findings
    assert finding.strain == "named"
    assert {record.contig for record in records(lab.folder / "s")} == {"named:contig_1"}
    assert passing(lab.folder / "s") == snps_between(TEXT, strain)


def test_results_do_not_depend_on_threads(lab, tiny_chunks):
    write_fasta(lab.folder / "reference.fasta", genome_of(TEXT[:8000]))
    reads = lab.reads((mutate(genome_of(TEXT[:8000]), 80, 20)[0], 1), depth=70, platform="illumina")
    for threads in (1, 3):
        readwhence.call_strains(
            lab.folder / "reference.fasta", *reads, output=lab.folder / f"{threads}", threads=threads
        )
    assert len({path.read_bytes() for path in lab.folder.glob("[13]/profiles/reads.profile")}) == 1


@pytest.mark.parametrize(("name", "stem"), [("../up", "%2E.%2Fup"), ("a b", "a b")])
def test_a_name_cannot_lead_out_of_the_folder(lab, name, stem):
    db = lab.references(reference=REFERENCE[1])
    readwhence.call_strains(db, *lab.reads((REFERENCE[1], 1)), output=lab.folder / "out", sample=name)
    with pysam.VariantFile(lab.folder / f"out/variants/{stem}.vcf.gz") as file:
        assert list(file.header.samples) == [name]


@pytest.mark.skipif(not shutil.which("bcftools"), reason="bcftools is not installed")
@pytest.mark.parametrize(("platform", "depth"), [("illumina", 30), ("ion", 3), ("long", 15)])
def test_bcftools_agrees(lab, platform, depth):
    repeats = "".join(
        TEXT[at : at + 300] + unit * 4 for at, unit in zip(range(0, 9000, 300), ["A", "CT", "GAT"] * 10, strict=True)
    )
    reference = genome_of(repeats + "N" * 20 + TEXT[9000:30_000], TEXT[30_000:])
    strain = genome_of(repeats.replace("CTCT", "CT").replace("AAAA", "AAAAA") + TEXT[9000:30_000], TEXT[30_000:])
    folder = lab.results(
        "s", ("reference", reference), (mutate(strain, 1200, 400)[0], 1), platform=platform, depth=depth
    )
    vcf, fasta = folder / "variants/s.vcf.gz", lab.folder / "reference.fasta"

    def bcftools(*arguments):
        done = subprocess.run(["bcftools", *arguments, vcf], capture_output=True, text=True, check=True)
        assert "[W::" not in done.stderr and "overlaps" not in done.stderr
        return [line for line in done.stdout.splitlines() if not line.startswith("#")]

    assert bcftools("norm", "-f", fasta) == bcftools("view")
    assert 0 < len(bcftools("view", "-r", "contig_2")) < len(bcftools("view"))
    ours = gzip.decompress((folder / "variants/s.fasta.gz").read_bytes()).decode().splitlines()
    for options in ([], ["-i", 'FILTER="PASS"']):
        theirs = bcftools("consensus", "-f", fasta, *options)
        assert [line for line in theirs if line[0] == ">"] == [line for line in ours if line[0] == ">"]
        assert_spells(consensus(folder), "".join(line for line in theirs if line[0] != ">"), 0.5)
