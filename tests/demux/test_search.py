"""Barcodes at no fixed place: long reads, kits, spacers and either orientation."""

import csv
import random
import re
from collections import Counter

import numpy as np
import pytest
from demux.pools import (
    SHEET,
    counts,
    random_bases,
    read_bam,
    read_fastq,
    summary,
    unaligned,
    write_bam,
    write_fastq,
    write_sheet,
)

from readwhence.demux.search.ends import weigh_ends
from readwhence.demux.search.probe import Errors, probe_of
from readwhence.engine.dna import reverse_complement
from readwhence.formats.fasta import Contig
from readwhence.formats.kits import KITS, Flanks
from readwhence.formats.reads import ReadFiles
from readwhence.simulate.kit_pools import simulate_kit_pool
from readwhence.simulate.molecules import parse_name
from readwhence.simulate.pools import simulate_pool

NATIVE = KITS["SQK-NBD114-24"]
GENOME = {"g": ([Contig("c", np.frombuffer(random_bases(random.Random(1), 50_000).encode(), np.uint8))], 1)}


def native(number):
    return "GTTCAGTTACGT" + NATIVE.flanks.before + NATIVE.barcode(number) + NATIVE.flanks.after[0]


def inserts(count, length=300):
    generator = random.Random(count)
    return [random_bases(generator, length) for _ in range(count)]


def write_reads(path, sequences):
    return write_fastq(path, [f"r{number}" for number in range(len(sequences))], sequences, "5")


def barcoded(numbers, length=300):
    return [
        native(number) + insert + reverse_complement(native(number))
        for number, insert in zip(numbers, inserts(len(numbers), length), strict=True)
    ]


def bases(folder, sample, read="R1"):
    return [letters for _, letters, _ in read_fastq(folder / f"{sample}_{read}.fastq.gz")]


def test_kits_hold_the_published_barcodes(real_data):
    with (real_data / "nanopore-barcodes/barcodes.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    for kit, column in (("SQK-NBD114-96", "NB"), ("EXP-PBC096", "BC"), ("SQK-RBK114-96", "RBK")):
        assert list(KITS[kit].barcodes) == [row[column] for row in rows]


def forward_sum(sequence, read, match, mismatch, insertion, deletion):
    """Over all alignments of the sequence that start at the read's first base."""
    row = np.zeros(len(read) + 1)
    row[0] = 1
    for base in sequence:
        above, row = row, row * deletion
        for j, letter in enumerate(read, 1):
            row[j] += above[j - 1] * (match if letter == base else mismatch) + row[j - 1] * insertion
    return row.sum()


def test_likelihoods_equal_a_plain_forward_sum(tmp_path):
    generator, errors = random.Random(3), Errors(0.02, 0.01, 0.01, 0.0, 0.01)
    barcodes = [random_bases(generator, 16) for _ in range(40)]
    reads = [own[:4] + own[5:9] + "AC" + own[10:] + random_bases(generator, 80) for own in barcodes]
    with ReadFiles([write_reads(tmp_path / "reads.fq", reads)]) as file:
        mates = next(file.preview())
    probe = probe_of(barcodes, Flanks(), errors)
    starts = np.zeros((2, probe.lead + 8))
    starts[0, probe.lead] = 1
    found = weigh_ends(mates, probe, starts).likelihoods[0].diagonal()
    expected = [forward_sum(*pair, *errors.chances()[ord("5")]) for pair in zip(barcodes, reads, strict=True)]
    assert found == pytest.approx(expected, rel=0.01)


def test_one_end_is_enough_and_chimeras_go_to_no_sample(cli, tmp_path):
    whole, (head, tail, first, second, bare) = barcoded([1, 2] * 40), inserts(5)
    odd = [native(1) + head, tail + reverse_complement(native(2))]
    left_out = [
        native(1) + first + reverse_complement(native(2)),
        native(1) + first + reverse_complement(native(1)) + native(2) + second,
        bare,
        "",
        "ACG",
    ]
    cli(
        "demux",
        "--kit",
        NATIVE.name,
        "--r1",
        write_reads(tmp_path / "r.fq", whole + odd + left_out),
        "-o",
        tmp_path / "o",
    )
    assert bases(tmp_path / "o", "barcode01") == [*inserts(80)[::2], head]
    assert bases(tmp_path / "o", "barcode02") == [*inserts(80)[1::2], tail]
    assert bases(tmp_path / "o", "Undetermined") == left_out
    assert {loss["reason"]: loss["reads"] for loss in summary(tmp_path / "o")["lost"]}["hopped"] == 2


@pytest.mark.parametrize(
    "sheet",
    [
        "flow_cell_id,kit,sample_id,experiment_id,barcode,alias\nF,SQK-NBD114.24,pool,e,barcode01,ann\nF,SQK-NBD114.24,pool,e,barcode02,bob\n",
        "alias;barcode\nann;Barcode 1\nbob;NB02\n",
        f"sample,barcode\nann,{NATIVE.barcode(1)}\nbob,{NATIVE.barcode(2)}\n",
        f"sample,barcode\nann,{reverse_complement(NATIVE.barcode(1))}\nbob,{reverse_complement(NATIVE.barcode(2))}\n",
    ],
    ids=["MinKNOW's", "no kit", "sequences", "reversed"],
)
def test_a_library_missing_from_the_sheet_goes_to_no_sample(cli, tmp_path, sheet):
    (tmp_path / "sheet.csv").write_text(sheet)
    reads = write_reads(tmp_path / "r.fq", barcoded([1, 2, 3] * 30, 800))
    cli("demux", "--sheet", tmp_path / "sheet.csv", "--r1", reads, "-o", tmp_path / "o")
    assert counts(tmp_path / "o") == {"ann": 30, "bob": 30}
    assert bases(tmp_path / "o", "ann") == inserts(90, 800)[::3]


def test_a_folder_is_read_whole_and_its_kit_recognised(cli, tmp_path):
    reads = barcoded([1] * 30 + [7] * 30)
    for name, part in (("barcode01/a.fastq", reads[:30]), ("barcode07/a.fastq", reads[30:]), ("empty.fastq", [])):
        (tmp_path / "fastq_pass" / name).parent.mkdir(parents=True, exist_ok=True)
        write_reads(tmp_path / "fastq_pass" / name, part)
    cli("demux", "--r1", tmp_path / "fastq_pass", "--keep-barcodes", "-o", tmp_path / "o")
    assert bases(tmp_path / "o", "barcode01") + bases(tmp_path / "o", "barcode07") == reads
    assert summary(tmp_path / "o")["layout"]["kit"] == "SQK-NBD114-96"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "no Nanopore kit"),
        (["--kit", "SQK-LSK114"], "not a barcoding kit"),
        (["--kit", NATIVE.name, "--mismatches", 1], "Leave out"),
    ],
)
def test_refusals(cli, tmp_path, options, message):
    reads = write_reads(tmp_path / "r.fq", inserts(50))
    assert message in cli("demux", "--r1", reads, *options, "-o", tmp_path / "o", code=1).err


def test_a_row_without_an_alias_does_not_take_the_pools_name(cli, tmp_path):
    rows = (f"{NATIVE.name},pool,barcode0{number},{alias}\n" for number, alias in enumerate(("ann", "", ""), 1))
    (tmp_path / "sheet.csv").write_text("kit,sample_id,barcode,alias\n" + "".join(rows))
    assert "the sample has no name" in cli("check-sheet", tmp_path / "sheet.csv", code=1).err


def behind_spacers(barcodes, seed, length=60):
    generator = random.Random(seed)
    return [
        random_bases(generator, generator.randrange(6)) + each + "GTGCCAGCAGCC" + random_bases(generator, length)
        for each in barcodes
    ]


def test_an_unlisted_library_one_base_away_stays_out(cli, tmp_path):
    listed = [i7 for i7, _ in SHEET.values()]
    reads = behind_spacers([*listed, "ACGTTCGT"] * 100, 1)
    sheet = write_sheet(tmp_path / "sheet.csv", {name: (i7, "") for name, (i7, _) in SHEET.items()})
    cli("demux", "--sheet", sheet, "--r1", write_fastq(tmp_path / "r.fq", range(400), reads), "-o", tmp_path / "o")
    assert counts(tmp_path / "o") == {"a": 100, "b": 100, "c": 100}
    assert any("ACGTTCGT, which is not in the sheet" in warning for warning in summary(tmp_path / "o")["warnings"])


def test_an_unlisted_library_that_shares_one_barcode_stays_out(cli, tmp_path):
    libraries = [*SHEET.values(), (SHEET["a"][0], "GCGTTAAC")] * 100
    r1, r2 = (
        write_fastq(tmp_path / f"{side}.fq", range(400), behind_spacers([pair[side] for pair in libraries], side))
        for side in range(2)
    )
    cli("demux", "--sheet", write_sheet(tmp_path / "sheet.csv"), "--r1", r1, "--r2", r2, "-o", tmp_path / "o")
    assert counts(tmp_path / "o") == {"a": 100, "b": 100, "c": 100}


def test_short_barcodes_at_the_start_of_long_reads_of_which_few_are_listed(cli, tmp_path):
    barcodes = inserts(12, 8)
    reads = [barcode + insert for barcode, insert in zip(barcodes * 50, inserts(600, 800), strict=True)]
    sheet = write_sheet(tmp_path / "sheet.csv", {f"s{number}": (barcodes[number], "") for number in range(4)})
    cli("demux", "--sheet", sheet, "--r1", write_fastq(tmp_path / "r.fq", range(600), reads), "-o", tmp_path / "o")
    assert bases(tmp_path / "o", "s0") == inserts(600, 800)[::12]


def test_results_inside_the_input_folder_are_not_read_again(cli, tmp_path):
    write_reads(tmp_path / "reads.fastq", barcoded([1] * 30))
    for _ in range(2):
        cli("demux", "--kit", NATIVE.name, "--r1", tmp_path, "--keep-barcodes", "-o", tmp_path / "o", "--force")
        assert summary(tmp_path / "o")["reads"] == 30


def test_no_reads(cli, tmp_path):
    cli("demux", "--kit", NATIVE.name, "--r1", write_reads(tmp_path / "r.fq", []), "-o", tmp_path / "o")
    assert summary(tmp_path / "o")["warnings"] == ["The input holds no reads."]


def test_methylation_calls_follow_the_trimmed_read(cli, tmp_path):
    reads, records = barcoded([1] * 20), []
    for number, read in enumerate(reads):
        cytosines = read.count("C")
        tags = f"MM:Z:C+m?{',0' * cytosines};", f"ML:B:C,{','.join(map(str, range(cytosines)))}", "BC:Z:barcode01"
        records.append(unaligned(f"r{number}", 4, read, *tags))
    cli(
        "demux",
        "--kit",
        NATIVE.name,
        "--bam",
        write_bam(tmp_path / "in.bam", records),
        "--format",
        "bam",
        "-o",
        tmp_path / "o",
    )
    written = read_bam(tmp_path / "o/barcode01.bam")[1]
    assert [record.query_sequence for record in written] == inserts(20)
    for record in written:
        places = [match.start() for match in re.finditer("C", record.query_sequence)]
        assert record.modified_bases["C", 0, "m"] == [(at, n) for n, at in enumerate(places, native(1).count("C"))]


def test_asymmetric_pairs_need_both_ends_where_they_share_a_barcode(cli, tmp_path):
    first, second, third = inserts(3, 16)
    pairs = {"a": (first, second), "b": (first, third)}
    templates = inserts(80, 900)
    reads = [
        i7 + insert + reverse_complement(i5) for (i7, i5), insert in zip([*pairs.values()] * 40, templates, strict=True)
    ]
    reads = [*reads[:40], *map(reverse_complement, reads[40:]), first + inserts(1, 900)[0]]
    sheet = write_sheet(tmp_path / "sheet.csv", pairs)
    cli("demux", "--sheet", sheet, "--r1", write_reads(tmp_path / "r.fq", reads), "-o", tmp_path / "o")
    assert bases(tmp_path / "o", "b") == [*templates[1:40:2], *map(reverse_complement, templates[41::2])]
    assert bases(tmp_path / "o", "Undetermined") == reads[-1:]


def test_amplicons_behind_spacers_come_out_in_one_orientation(cli, tmp_path):
    samples, settings = dict.fromkeys("abcdef", GENOME), {"reads": 1500, "index_error": 0, "length": 60}
    pool = simulate_pool(tmp_path / "p", samples, indices_in="inline", spacer=7, either_way=True, **settings)
    plain = simulate_pool(tmp_path / "q", samples, **settings)
    cli("demux", "--sheet", pool.sheet, "--r1", pool.files["r1"], "--r2", pool.files["r2"], "-o", tmp_path / "o")
    for mate in ("R1", "R2"):
        for sample in samples:
            own = [read for read in read_fastq(plain.files[mate.lower()]) if parse_name(read[0]).sample == sample]
            assert read_fastq(tmp_path / f"o/{sample}_{mate}.fastq.gz") == own


@pytest.mark.parametrize("kit", ["SQK-NBD114-24", "SQK-RBK114-24"])
def test_a_simulated_pool_on_any_number_of_threads(cli, tmp_path, kit):
    samples = dict.fromkeys("abcdefgh", GENOME)
    pool = simulate_kit_pool(tmp_path / "p", samples, kit=kit, reads=6000, accuracy=0.9, hopping=0.05, length=400)
    for threads in (1, 3):
        cli("demux", "--sheet", pool.sheet, "--r1", pool.files["r1"], "-t", threads, "-o", tmp_path / str(threads))
    outcomes = Counter()
    for sample in samples:
        reads = read_fastq(tmp_path / f"1/{sample}_R1.fastq.gz")
        assert reads == read_fastq(tmp_path / f"3/{sample}_R1.fastq.gz")
        origins = (parse_name(name) for name, _, _ in reads)
        outcomes.update("chimera" if each.hopped else each.sample == sample for each in origins)
    assert outcomes[True] > 5000 and outcomes[False] == 0 and outcomes["chimera"] < 60
    result = summary(tmp_path / "1")
    assert 0.03 < result["hopping"]["measured_rate"] < 0.1
    assert all(row["expected_leaked_in"] > 0 for row in result["samples"])


def test_run_takes_a_kit_pool_to_clusters(cli, tmp_path):
    for name, seed in (("one", 1), ("two", 2)):
        (tmp_path / f"{name}.fasta").write_text(f">{name}\n{random_bases(random.Random(seed), 40_000)}\n")
    genomes, pool = [tmp_path / "one.fasta", tmp_path / "two.fasta"], tmp_path / "pool"
    cli("index", *genomes, "-o", tmp_path / "db")
    options = "--kit SQK-NBD114-24 --samples 4 --reads 3000 --length 2000 --accuracy 0.98 --hopping 0.04"
    cli("simulate", "pool", *genomes, *options.split(), "-o", pool)
    cli(
        "run",
        "--kit",
        NATIVE.name,
        "--r1",
        pool / "R1.fastq.gz",
        "--db",
        tmp_path / "db",
        "-o",
        tmp_path / "o",
    )
    with (tmp_path / "o/strains.tsv").open() as table:
        found = {
            (row["sample"], row["strain"])
            for row in csv.DictReader(table, delimiter="\t")
            if row["status"] == "present"
        }
    assert found == {("barcode01", "one"), ("barcode02", "two"), ("barcode03", "one"), ("barcode04", "two")}
    with (tmp_path / "o/comparison/clusters.tsv").open() as table:
        clusters = {row["sample"]: row["cluster"] for row in csv.DictReader(table, delimiter="\t")}
    assert clusters["barcode01"] == clusters["barcode03"] != clusters["barcode02"] == clusters["barcode04"]


def test_real_reads_go_only_to_the_barcodes_that_were_used(cli, tmp_path, real_data):
    cli("demux", "--r1", real_data / "nanopore-barcodes/ebola_native.fastq.gz", "-o", tmp_path)
    used = {sample: reads for sample, reads in counts(tmp_path).items() if reads}
    assert used.keys() == {"barcode03", "barcode04", "barcode05", "barcode06"} and sum(used.values()) > 14_100
