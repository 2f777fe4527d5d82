import pytest

from readwhence.errors import InputError
from readwhence.formats.read_structure import READ_NAMES, format_structure, parse_structure, spans
from readwhence.formats.sheets import read_sheet


def structures_of(sheet):
    (library,) = sheet.settings.libraries
    return {name: format_structure(each) for name, each in zip(READ_NAMES, library.structures, strict=True) if each}


def sheet_of(tmp_path, text):
    (tmp_path / "sheet").write_bytes(text.encode())
    return read_sheet(tmp_path / "sheet")


@pytest.mark.parametrize(
    "text",
    [
        "sample,i7,i5\none,ACGT,TTGA\ntwo,GGCA,CATC",
        "\ufeffRun 12, March;;\r\n;;\r\nSample ID;Index 2;INDEX\r\none;ttga;acgt\r\n;;\r\ntwo; CATC ;GGCA;\r\n",
        "#Index1\tIndex2\tName\nACGT\tTTGA\tone\nGGCA\tCATC\ttwo\n\n",
        "# Index1 Index2 Name\nACGT   TTGA one\n# a remark\nGGCA CATC  two\n",
        "one\tACGT-TTGA\ntwo\tGGCA+CATC\n",
        '[Header]\nx,y\n"[Data]",,\nSample_Name,Sample_ID,index,index2\nx,one,ACGT,TTGA\nx,two,GGCA,CATC\n[Other]\nz',
    ],
)
def test_layouts(tmp_path, text):
    assert [row[:3] for row in sheet_of(tmp_path, text).rows] == [("one", "ACGT", "TTGA"), ("two", "GGCA", "CATC")]


def test_all_faults_come_in_one_message(tmp_path):
    rows = ["a,AAAA", "b,AAAA", "A,CCCC", "../x,GGGG", "undetermined,TTTT", "c,SI-GA-A1", "d,", ",ACAC", "=1,AGAG"]
    with pytest.raises(InputError) as caught:
        sheet_of(tmp_path, "\n".join(["sample,barcode", *rows]))
    for part in ["8 things", "lines 2 and 3", *(f"line {line}:" for line in range(4, 11))]:
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,i7\n", "no samples"),
        ("x,y,z\n1,2,3\n", "header row"),
        ("sample,i7,lane\na,ACGT,99\n", "from 1 to 16"),
        ("sample,i7,lane\na,ACGT,1\nb,ACGT,\n", "in lane 1"),
        ("sample,i7\na," + "A" * 33, "at most 32"),
        ("sample,i7,OverrideCycles\na,AC,Y9;I2U2\nb,GT,Y9;I2X2\n", "line 3: OverrideCycles"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        sheet_of(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "rows", "samples", "lengths", "cycles"),
    [
        ("v1-miseq-dual-crlf", 18, 18, (8, 8), ""),
        ("v1-nextseq-single", 7, 7, (8, 0), ""),
        ("v1-novaseq-four-barcodes-per-sample", 44, 11, (8, 0), ""),
        ("v2-nextseq-single-quoted", 23, 23, (6, 0), ""),
        ("v2-nextseq-dual", 2, 2, (10, 10), ""),
        ("v2-nextseq-atac-umi", 4, 4, (8, 0), "53T 8B 8S16M 53T"),
        ("v2-umi-in-i7", 2, 2, (8, 8), "147T 8B9M 8B 146T"),
        ("v2-novaseqx-dual", 24, 3, (8, 8), "151T 8B2S 8B2S 151T"),  # its i5 is declared to be read backwards
        ("v2-novaseqx-eight-lanes", 11, 11, (1, 0), "15T 1B 15T"),
    ],
)
def test_real_sheets(real_data, name, rows, samples, lengths, cycles):
    sheet = read_sheet(real_data / "sample-sheets" / f"{name}.csv")
    assert (len(sheet.rows), len(sheet.samples)) == (rows, samples)
    assert {(len(row.i7), len(row.i5)) for row in sheet.rows} == {lengths}
    assert " ".join(filter(None, map(structures_of(sheet).get, ("R1", "I1", "I2", "R2")))) == cycles


def test_segments_after_an_open_one_count_from_the_end():
    assert spans(parse_structure("8B+T4M")) == [(0, 8), (8, -5), (-5, -1)]


@pytest.mark.parametrize("text", ["", "8", "8X", "+T+B", "0B"])
def test_bad_read_structures(text):
    with pytest.raises(InputError, match="not a read structure"):
        parse_structure(text)


@pytest.mark.parametrize(
    ("columns", "cells", "i5"),
    [
        ("index2_workflow_a(i5)", "TTGCAAGC", "TTGCAAGC"),
        ("index2_workflow_a(i5),index2_workflow_b(i5)", "ttgcaagc,gcttgcaa", "TTGCAAGC"),
        ("LinkerPrimerSequence,I5_Index_ID", "GTGCCAGCAGCC,D501", ""),
    ],
)
def test_an_i5_under_another_heading_is_used(tmp_path, columns, cells, i5):
    assert sheet_of(tmp_path, f"sample,i7,{columns}\na,ACGTACGT,{cells}\n").rows[0].i5 == i5


@pytest.mark.parametrize("rows", ["a,ACGTACGT,TTGCAAGC", "a,ACGTACGT,\nb,GGATCCTA,CATGTCAG"])
def test_sequences_under_an_unknown_heading_stop_the_run(tmp_path, rows):
    with pytest.raises(InputError, match=r"line 1: the column 'second' holds sequences.*head the column i5"):
        sheet_of(tmp_path, f"sample,i7,second\n{rows}\n")


@pytest.mark.parametrize(
    "text",
    [
        "[Data]\nLane,Sample_ID,index,Sample_Project\n1,x,ACGT,LabA\n2,x,TTGA,LabB\n",
        "[Cloud_Data]\nSample_ID,ProjectName\nx,LabA\nx,LabB\n[BCLConvert_Data]\nSample_ID,Index\nx,ACGT\nx,TTGA\n",
    ],
)
def test_samples_of_two_projects_are_never_merged(tmp_path, text):
    with pytest.raises(InputError, match=r"lines 3 and 4: 'x' names a sample of project 'LabA' and one of 'LabB'"):
        sheet_of(tmp_path, text)
    assert sheet_of(tmp_path, text.replace("LabB", "laba")).samples == ["x"]


@pytest.mark.parametrize(
    ("reads", "text", "structures"),
    [
        ("", "I1:I8;I2:N2I8;R1:U7Y13;R2:Y20", {"I1": "8B", "I2": "2S8B", "R1": "7M13T", "R2": "20T"}),
        ("", "I8;N2I8;U7Y13;Y20", {"I1": "8B", "I2": "2S8B", "R1": "7M13T", "R2": "20T"}),
        ("", "Y20;I8;Y9", {"R1": "20T", "I1": "8B", "R2": "9T"}),
        ("Read1Cycles,20\nIndex1Cycles,8\nIndex2Cycles,9", "Y20;I8;Y9", {"R1": "20T", "I1": "8B", "I2": "9T"}),
    ],
)
def test_which_read_each_part_of_override_cycles_describes(tmp_path, reads, text, structures):
    sheet = sheet_of(tmp_path, f"[Reads]\n{reads}\n[Settings]\nOverrideCycles,{text}\n[Data]\nSample_ID,index\na,ACGT")
    assert structures_of(sheet) == structures


@pytest.mark.parametrize("title", [",,[Cloud_Data]", "[Cloud_Data],,checked"])
def test_a_section_ends_at_a_title_that_a_spreadsheet_moved_or_filled(tmp_path, title):
    text = f"[BCLConvert_Data]\nSample_ID,Index\n[a],ACGT\nb,TTGA\n{title}\nSample_ID,ProjectName\nb,mine\n"
    (tmp_path / "sheet.csv").write_text(text)
    assert [row[:2] for row in read_sheet(tmp_path / "sheet.csv").rows] == [("[a]", "ACGT"), ("b", "TTGA")]
