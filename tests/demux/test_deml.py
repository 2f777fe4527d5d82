import csv
import gzip

import pytest
from demux.pools import Pool, read_bam, read_fastq, unaligned, write_bam

TABLE = "#Index1\tIndex2\tName\nAAAAAAAA\tCCCCCCCC\ts1\nGGGGGGGG\tTTTTTTTT\ts2\n"
# Clusters of deML's test run whose best sample, or whose rank within an index, is a tie.
TIES = ("18144:2489", "17217:2653", "11203:3430", "15717:3855", "16194:3920", "18713:4800", "24292:4847", "7438:5236")
RANK_TIES = ("16023:2915", "18251:5634", "17069:3791")  # the last: RG72 and RG83 both differ at a Q34 and a Q37


def index_tags(i7, i5):
    qualities = [bases.translate(str.maketrans("ACGTN", "IIII!")) for bases in (i7, i5)]
    return f"XI:Z:{i7}\tYI:Z:{qualities[0]}\tXJ:Z:{i5}\tYJ:Z:{qualities[1]}"


@pytest.fixture
def tag(cli, tmp_path):
    def call(lines, *flags, table=TABLE, header=None, code=0):
        (tmp_path / "index.txt").write_text(table)
        source = write_bam(tmp_path / "in.bam", lines, header)
        outcome = cli("deml", "-i", tmp_path / "index.txt", "-o", tmp_path / "out.bam", *flags, source, code=code)
        assert (tmp_path / "out.bam").exists() == (code == 0)
        return outcome.err if code else read_bam(tmp_path / "out.bam")

    return call


def scores(record):
    return {name: value for name, value in record.get_tags() if name[0] in "RZ"}


@pytest.mark.parametrize(
    ("i7", "i5", "expected"),
    [
        ("AAAAAAAA", "CCCCCCCC", {"RG": "s1", "Z0": 0}),
        ("NAAAAAAA", "CCCCCCCC", {"RG": "s1", "Z0": 2}),
        ("AAAAAATT", "CCCCCCCC", {"RG": "s1", "Z0": 80, "ZQ": "I"}),
        ("AAAAAAAA", "TTTTTTTT", {"RG": "s1", "Z0": 320, "Z1": 3, "Z2": 320, "ZQ": "CWI"}),
        ("AAAAAAAA", "NNNNNNNN", {"RG": "s1", "Z0": 16}),
        ("CTCTCTCT", "AGAGAGAG", {"ZQ": "I"}),
        ("AA", "CCCCCCCC", {"RG": "s1", "Z0": 12}),
    ],
)
def test_worked_examples(tag, i7, i5, expected):
    (record,) = tag([unaligned("r", 4, "ACGT", index_tags(i7, i5), "Z1:i:9\tZQ:Z:W")])[1]
    assert scores(record) == expected
    assert record.is_qcfail == ("ZQ" in expected)


def test_aligned_pairs_pass_through(tag, tiny_chunks):
    header = "@HD\tVN:1.6\n@SQ\tSN:chr\tLN:999\n@RG\tID:old\tPL:ILLUMINA\n"
    lines = []
    for pair in range(50):
        lines.append(f"p{pair}\t611\tchr\t5\t60\t4M\t=\t9\t8\tACGT\tIIII\tNM:i:0\t{index_tags('G' * 8, 'T' * 8)}")
        lines.append(f"p{pair}\t659\tchr\t9\t60\t2S2M\t=\t5\t-8\tTTGA\tIIII")
    found, records = tag(lines, header=header)
    assert [record.to_string() for record in records] == [f"{line}\tRG:Z:s2\tZ0:i:0" for line in lines]
    assert [group["ID"] for group in found["RG"]] == ["old", "s1", "s2"]


def test_shift_nofail_and_barcodes_of_one_sample(tag):
    table = "#Index Name\nACGTACCA x\nACGTACCT x\nTTGGCCAA y\n"
    lines = [
        unaligned("r", 4, "A", "XI:Z:ACGTACCN\tYI:Z:IIIIIII#"),
        unaligned("s", 4, "A", "XI:Z:TGGCCAAC\tYI:Z:IIIIIII5"),
    ]
    first, second = tag(lines, "--nofail", table=table)[1]
    assert (scores(first), scores(second), second.flag) == ({"RG": "x", "Z0": 2}, {"ZQ": "I"}, 4)
    assert scores(tag(lines, "--shift", table=table)[1][1]) == {"RG": "y", "Z0": 20}


@pytest.mark.parametrize(
    ("tags", "table", "message"),
    [
        ("NM:i:0", TABLE, "record 1: read r has no index in tag XI"),
        ("XI:Z:AAAAAAAA\tYI:Z:IIIIIIII", TABLE, "no second index"),
        ("XI:Z:AAAAAAAA\tXJ:Z:CCCCCCCC", TABLE, "lacks qualities"),
        ("NM:i:0", "#a b c\n341 33 x\n", "given as numbers"),
        ("NM:i:0", "#a b\nACGT unknown\n", "line 2"),
    ],
)
def test_refusals(tag, tags, table, message):
    assert message in tag([unaligned("r", 4, "A", tags)], table=table, code=1)


def test_fastq_files_and_reports(cli, tmp_path):
    pool = Pool(tmp_path, {"ok": ("A" * 8, "C" * 8), "bad": ("AAAAATTT", "C" * 8), "none": ("CT" * 4, "AG" * 4)}, 4)
    pool.sheet.write_text(TABLE)
    r1, i1, i2 = pool.files("r1", "i1", "i2")[1::2]
    reports = "-s", tmp_path / "s", "-e", tmp_path / "e", "--rgval", tmp_path / "z0"
    cli("deml", "-i", pool.sheet, "-o", tmp_path / "run", "-f", r1, "-if1", i1, "-if2", i2, *reports)
    found = {path.name: [bases for _, bases, _ in read_fastq(path)] for path in tmp_path.glob("run_*_r1*")}
    assert found == {
        "run_s1_r1.fq.gz": pool.r1[::3],
        "run_s1_r1.fail.fq.gz": [pool.r1[1]],
        "run_unknown_r1.fq.gz": [],
        "run_unknown_r1.fail.fq.gz": [pool.r1[2]],
    }
    assert "s1\t3\t75%\t2\t66.6667%\t1\t33.3333%\t0\t0%\t0\t0%\n" in (tmp_path / "s").read_text()
    assert "CTCTCTCT\tAGAGAGAG\t1\t?\t?\n" in (tmp_path / "e").read_text()
    assert (tmp_path / "z0").stat().st_size == 3 * 8


def test_the_recorded_results_of_deml(cli, tag, real_data, tmp_path):
    data = real_data / "deml-miseq"
    first, second = (read_fastq(data / f"todemultiplex.{read}.gz") for read in ("i1", "i2"))
    lines = [
        unaligned(name, 4, "A", f"XI:Z:{i7}\tYI:Z:{q7}\tXJ:Z:{i5}\tYJ:Z:{q5}")
        for (name, i7, q7), (_, i5, q5) in zip(first, second, strict=True)
    ]
    _, records = tag(lines, table=(data / "index.txt").read_text())
    with gzip.open(data / "deml-default-output.tsv.gz", "rt") as file:
        recorded = {row.pop("read"): row for row in csv.DictReader(file, delimiter="\t")}
    differing = [
        record.query_name
        for record in records
        if recorded[record.query_name]["RG"]
        and {name: str(value) for name, value in scores(record).items()}
        != {name: value for name, value in recorded[record.query_name].items() if value}
    ]
    assert [name for name in differing if not name.endswith(TIES + RANK_TIES)] == []
    assert len(differing) <= 5
    assert sum(not record.has_tag("RG") for record in records) == 29

    i1, i2 = (data / f"todemultiplex.{read}.gz" for read in ("i1", "i2"))
    cli("demux", "--sheet", data / "index.txt", "--r1", i1, "--i1", i1, "--i2", i2, "-o", tmp_path / "out")
    ours = {
        name: path.name.split("_")[0]
        for path in (tmp_path / "out").glob("[!U]*_R1.fastq.gz")
        for name, _, _ in read_fastq(path)
    }
    agreeing = [sample == recorded[name]["RG"] for name, sample in ours.items() if not recorded[name]["ZQ"]]
    assert len(ours) >= 45_000
    assert sum(agreeing) >= 0.999 * len(agreeing)
