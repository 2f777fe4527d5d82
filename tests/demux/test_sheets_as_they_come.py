"""Sheets and headers as other programs, and people, write them."""

import io
import random

import openpyxl
import pytest
from demux.pools import SHEET, Pool, counts, write_fastq

from readwhence.errors import InputError
from readwhence.formats.sheets import read_sheet

PLAIN = [("a", "ACGTACGT", "TTGCAAGC", 0), ("b", "GGATCCTA", "CATGTCAG", 0)]
BODY = "a,ACGTACGT,TTGCAAGC\nb,GGATCCTA,CATGTCAG\n"
SINGLE = [(name, i7, "", 0) for name, i7, _, _ in PLAIN]


def spreadsheet(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def rows_of(tmp_path, content):
    (tmp_path / "sheet").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [row[:4] for row in read_sheet(tmp_path / "sheet").rows]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            f"[SETTINGS]\nSettingName,Value,Lane\nR1AdapterTrim,FALSE,1+2\n[SAMPLES]\nSampleName,Index1,Index2\n{BODY}",
            PLAIN,
        ),
        ("sample-id\tbarcode-sequence\n#q2:types\tcategorical\na\tACGTACGT\nb\tGGATCCTA\n", SINGLE),
        (">a first\nACGT\nACGT\n\n>b\n^GGATCCTA\n", SINGLE),
        ("id\tseq\tkit\na\tACGTACGT\tmine\nb\tGGATCCTA\tmine\n", SINGLE),
        (f"Run 7\n\nsample,Forward barcode,Reverse barcode\n{BODY}", PLAIN),
        ("well,Reverse tag,Forward tag\na,TTGCAAGC,ACGTACGT\nb,CATGTCAG,GGATCCTA\n", PLAIN),
        ("sample,i7,i5\na,ACGTACGT,.\nb,GGATCCTA,na\n", SINGLE),
        ("sample,i7\na,ACGTACGTNN\nb,GGATCCTANNNNNNNNN\n", SINGLE),
        ("sample,i7\na,ACGTACGT_TTGCAAGC\nb,GGATCCTA_CATGTCAG\n", PLAIN),
        ("sample,i5\na,TTGCAAGC\n", [("a", "", "TTGCAAGC", 0)]),
        (
            "Lane,sample,i7\n*,a,ACGT\n2 - 3,b,TTGA\n",
            [("a", "ACGT", "", 0), ("b", "TTGA", "", 2), ("b", "TTGA", "", 3)],
        ),
        (spreadsheet([["A title"], [], ["Lane", "sample", "i7"], [1, 1001, "ACGT"]]), [("1001", "ACGT", "", 1)]),
    ],
)
def test_other_layouts(tmp_path, content, expected):
    assert rows_of(tmp_path, content) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Müller", "5µl", "Ødegård"])
def test_names_survive_each_encoding(tmp_path, name, encoding):
    assert rows_of(tmp_path, f"sample\ti7\r\n{name}\tACGT\r\n".encode(encoding)) == [(name, "ACGT", "", 0)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,ACGTXCGT\nb,GGATCCTA\nc,TCCAGTTG\n", "line 1: barcode 'ACGTXCGT'"),
        ("sample,P7 tag,i5\n" + BODY, "'P7 tag' holds sequences.*head the column i7"),
        ("[Data]\nSample_ID,P7 tag\na,ACGTACGT\n", "head the column i7"),
        ("sample,i7,i5\nc,,AGACCTCA\n" + BODY, "line 2: 'c' has no i7"),
        ("sample,i7\na,ACNTACGT\n", "must be a sequence of A, C, G and T"),
        ("Lane,sample,i7\n3-1,a,ACGT\n", "lane '3-1'"),
        (b"PK\3\4 and no more", "no .xlsx file"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "Save it as CSV"),
    ],
)
def test_what_stays_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        rows_of(tmp_path, content)


def test_no_damage_to_a_spreadsheet_crashes_its_reader(tmp_path):
    whole, generator = spreadsheet([["sample", "i7", "i5"], *(row[:3] for row in PLAIN)]), random.Random(0)
    for _ in range(100):
        at = generator.randrange(len(whole))
        try:
            assert (
                rows_of(tmp_path, whole[:at] + generator.randbytes(2) + whole[at + generator.choice([2, 9999]) :])
                == PLAIN
            )
        except InputError as error:
            assert "sheet" in str(error)


@pytest.mark.parametrize("comment", ["1:N:0::{}+{}", "1:N:0:{}_{}"])
def test_indices_in_other_headers(cli, tmp_path, comment):
    pool = Pool(tmp_path)
    headers = [
        f"{name} {comment.format(*SHEET[sample])}" for name, sample in zip(pool.names, pool.samples, strict=True)
    ]
    pool.demux(cli, "--r1", write_fastq(tmp_path / "plain.fastq.gz", headers, pool.r1))
    assert pool.is_sorted(pool.r1)


@pytest.mark.parametrize("options", [[], ["--as-written"]])
@pytest.mark.parametrize("row", ["{},,{i5}", "{},NN{i7:.6},{i5}"])
def test_barcodes_that_leave_out_cycles(cli, tmp_path, row, options):
    pool = Pool(tmp_path)
    rows = (row.format(name, i7=i7[2:], i5=i5) for name, (i7, i5) in SHEET.items())
    pool.sheet.write_text("\n".join(["sample,i7,i5", *rows]))
    pool.demux(cli, *pool.files(), *options)
    assert counts(pool.out) == dict.fromkeys(SHEET, 100)
