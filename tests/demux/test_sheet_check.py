"""Checking a sheet without reads."""

import random

import pytest
from demux.pools import random_bases
from demux.run_folders import write_run_info

import readwhence


@pytest.fixture
def sheet(tmp_path):
    def write(text):
        (tmp_path / "sheet.csv").write_text(text)
        return tmp_path / "sheet.csv"

    return write


@pytest.mark.parametrize("caps", [(0, 0), (1, 1), (1, 0)])
def test_near_pairs_equal_a_brute_force_search(sheet, caps):
    generator = random.Random(1)
    i7s = dict.fromkeys(random_bases(generator, generator.choice([5, 6, 32])) for _ in range(150))
    rows = [
        (f"s{n}", generator.choice(["", "1", "2"]), i7, random_bases(generator, generator.choice([0, 4])))
        for n, i7 in enumerate(i7s)
    ]
    expected = {}
    for number, (name, lane, *own) in enumerate(rows):
        for _, other_lane, *other in rows[:number]:
            i7, i5 = (sum(a != b for a, b in zip(*pair, strict=False)) for pair in zip(own, other, strict=True))
            if {lane, other_lane} != {"1", "2"} and i7 <= 2 * caps[0] and i5 <= 2 * caps[1]:
                expected[name] = min(expected.get(name, 99), i7 + i5)
    checked = readwhence.check_sheet(sheet("sample,lane,i7,i5\n" + "\n".join(map(",".join, rows))), mismatches=caps)
    assert {pair.sample_2: pair.i7_mismatches + pair.i5_mismatches for pair in checked.near_pairs} == expected


def test_near_pairs_fail_only_if_a_cap_is_named(cli, sheet):
    path = sheet("sample,i7\na,ACGTACGT\nb,ACGTACAA\nc,TTTTCCCC\n")
    shown = cli("check-sheet", path).err
    assert "a, b" in shown
    assert "The sheet can be used. It has 3 samples." in shown
    assert "a read could fit two samples" in cli("check-sheet", path, "--mismatches", 1, code=1).err
    assert "a, b" not in cli("check-sheet", path, "--mismatches", 0).err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sample,i7\na,ACGTAC\nb,ACGTAC", "both have barcode ACGTAC"),
        ("sample,i7\na,ACGTACGT\nb,ACGTACAA", "as far as the index reads go"),
        ("sample,i7,i5\na,ACGTAC,TTGGCC", "the run has no second index read"),
        ("lane,sample,i7\n3,a,ACGTAC", "the run has no lane 3"),
        ("[Settings]\nOverrideCycles,Y50;I8;Y50\n[Data]\nsample,i7\na,ACGTAC", "RunInfo.xml has 50 in R1, 6 in I1"),
    ],
)
def test_a_sheet_that_does_not_fit_the_run(cli, sheet, tmp_path, text, cause):
    write_run_info(tmp_path, {"R1": 50, "I1": 6, "R2": 50}, 2)
    assert cause in cli("check-sheet", sheet(text), "--run-folder", tmp_path / "RunInfo.xml", code=1).err


def test_a_real_sheet_whose_barcodes_are_too_close_for_its_cap(real_data):
    checked = readwhence.check_sheet(real_data / "sample-sheets/v2-nextseq-single-quoted.csv")
    assert checked.near_pairs[0].i7_mismatches == 2
    assert not readwhence.check_sheet(real_data / "sample-sheets/v1-miseq-dual-crlf.csv").near_pairs
