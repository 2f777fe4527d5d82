"""When the reads may change how the sheet is read, and what of the sheet is applied."""

import gzip
import json
import os
import threading

import numpy as np
import pytest
from demux.mixtures import Library, changed, samples_of, sort_pool, turned, write_reads
from demux.pools import SHEET, Pool, counts, read_bam, read_fastq, summary

from readwhence import DemuxSettings, FileSet, InputError
from readwhence.demux import survey_file_set
from readwhence.demux.survey import Survey
from readwhence.engine.workers import Workers


@pytest.fixture
def random():
    return np.random.default_rng(12)


@pytest.fixture
def pool(tmp_path):
    return Pool(tmp_path)


def with_i5_turned(libraries):
    return [library._replace(i5=turned(library.i5)) for library in libraries]


@pytest.mark.parametrize("is_dual", [False, True])
@pytest.mark.parametrize("own_reads", [100, 0])
def test_one_barcode_cannot_outvote_a_sheet(tmp_path, random, is_dual, own_reads):
    sheet = samples_of(random, 4, 100, 6, is_dual)
    samples = [sheet[0]._replace(reads=own_reads), *sheet[1:]]
    neighbour = Library("n", turned(sheet[0].i7), sheet[0].i5, 5000)
    pool = sort_pool(tmp_path, sheet, write_reads(tmp_path / "a", [*samples, neighbour], random))
    assert pool.files["Undetermined"] == {"n": 5000}
    alone = sort_pool(tmp_path, sheet, write_reads(tmp_path / "b", [neighbour], random))
    assert alone.result.assigned == 0


def test_rows_with_reads_as_written_stay_however_many_neighbours_there_are(tmp_path, random):
    samples = samples_of(random, 4, 100)
    neighbours = [each._replace(name="n", reads=2000) for each in with_i5_turned(samples)]
    assert sort_pool(tmp_path, samples, write_reads(tmp_path / "a", samples + neighbours, random)).holds(samples)


def test_one_project_may_be_written_the_other_way(tmp_path, random):
    samples = samples_of(random, 8, 50)
    pool = sort_pool(tmp_path, with_i5_turned(samples[:6]) + samples[6:], write_reads(tmp_path / "a", samples, random))
    assert pool.holds(samples)
    assert pool.warns("reverse complement of the sheet's i5", "s0, s1, s2, s3, s4 and 1 more")


def test_two_single_indices_among_many_are_turned_only_as_a_project(tmp_path, random):
    samples = samples_of(random, 8, 50, is_dual=False)
    sheet = [each._replace(i7=turned(each.i7)) for each in samples[:2]] + samples[2:]
    files = write_reads(tmp_path / "a", samples, random)
    assert sort_pool(tmp_path, sheet, files).files["Undetermined"] == {"s0": 50, "s1": 50}
    assert sort_pool(tmp_path, sheet, files, projects={"s0": "LabA", "s1": "LabA"}).holds(samples)


def test_barcodes_that_are_each_others_reverse_complements_follow_the_sheet(tmp_path, random):
    samples = samples_of(random, 6, 50, is_dual=False)
    samples[1] = samples[1]._replace(i7=turned(samples[0].i7))
    sheet = [each._replace(i7=turned(each.i7)) for each in samples]
    assert sort_pool(tmp_path, sheet, write_reads(tmp_path / "a", samples, random)).holds(samples)


def test_each_file_set_has_its_own_orientation(tmp_path, random):
    samples = samples_of(random, 4, 50)
    runs = write_reads(tmp_path / "a", samples, random), write_reads(tmp_path / "b", with_i5_turned(samples), random)
    pool = sort_pool(tmp_path, samples, *runs)
    assert pool.holds([each._replace(reads=100) for each in samples])
    assert pool.warns("b_I1.fq: The reads hold the reverse complement")


def test_a_failed_cycle_does_not_hide_the_orientation(tmp_path, random):
    samples = samples_of(random, 8, 300)
    dark = [each._replace(i7=changed(each.i7, 0, "G"), i5=changed(each.i5, 5, "G")) for each in with_i5_turned(samples)]
    assert sort_pool(tmp_path, samples, write_reads(tmp_path / "a", dark, random)).holds(samples)


def test_file_sets_of_one_sample_each_show_an_orientation_together(tmp_path, random):
    samples = samples_of(random, 3, 40)
    file_sets = [write_reads(tmp_path / each.name, with_i5_turned([each]), random) for each in samples]
    assert sort_pool(tmp_path, samples, *file_sets).holds(samples)
    assert sort_pool(tmp_path, samples, *file_sets, as_written=True).result.assigned == 0
    one_barcode = [write_reads(tmp_path / name, with_i5_turned(samples[:1]), random) for name in "ab"]
    assert sort_pool(tmp_path, samples, *one_barcode).result.assigned == 0


def test_a_lone_library_is_not_turned_against_the_other_file_sets(tmp_path, random):
    samples = samples_of(random, 3, 40)
    foreign = write_reads(tmp_path / "b", with_i5_turned([samples[0]._replace(name="n")]), random)
    assert sort_pool(tmp_path, samples, write_reads(tmp_path / "a", samples, random), foreign).holds(samples)


def test_a_survey_survives_the_workflows_json(tmp_path, random):
    samples = samples_of(random, 3, 40)
    files = write_reads(tmp_path / "a", with_i5_turned(samples[:1]), random)
    sort_pool(tmp_path, samples, files)
    with Workers(1) as workers:
        survey = survey_file_set(DemuxSettings(tmp_path / "sheet.csv", [files, files]), 0, workers)
    restored = Survey.from_json(json.loads(json.dumps(survey.to_json())))
    assert survey.if_confirmed and restored == survey


def test_a_file_set_without_any_inline_barcode_follows_the_others(tmp_path, random):
    samples = samples_of(random, 3, 40, is_dual=False)
    sets = {"a": [each._replace(i7=each.i7 + "N" * 20) for each in samples], "b": [Library("junk", "N" * 28, "", 5)]}
    good, junk = (FileSet(write_reads(tmp_path / name, libraries, random).r1) for name, libraries in sets.items())
    assert sort_pool(tmp_path, samples, good, junk).holds(samples)
    with pytest.raises(InputError, match="found no index"):
        sort_pool(tmp_path, samples, junk, junk)


def test_projects_may_lie_at_different_ends_of_an_index_read(tmp_path, random):
    sheet = samples_of(random, 6, 50)
    samples = [each._replace(i5=each.i5 + "GT" if number < 3 else "AC" + each.i5) for number, each in enumerate(sheet)]
    assert sort_pool(tmp_path, sheet, write_reads(tmp_path / "a", samples, random)).holds(samples)


def test_as_written_turns_and_mends_nothing(tmp_path, random):
    samples = samples_of(random, 4, 50)
    files = write_reads(tmp_path / "a", samples, random)
    assert sort_pool(tmp_path, with_i5_turned(samples), files, as_written=True).result.assigned == 0
    sheet = [samples[0]._replace(i7=changed(samples[0].i7, 3)), *samples[1:]]
    assert sort_pool(tmp_path, sheet, files, as_written=True).files["Undetermined"] == {"s0": 50}


@pytest.mark.parametrize("side", ["i7", "i5"])
def test_a_typo_is_mended_with_a_warning(tmp_path, random, side):
    samples = samples_of(random, 8, 2000)
    sheet = [samples[0]._replace(**{side: changed(getattr(samples[0], side), 3)}), *samples[1:]]
    pool = sort_pool(tmp_path, sheet, write_reads(tmp_path / "a", samples, random, 0.03, 1e-3))
    assert pool.files["s0"]["s0"] > 1990
    assert pool.warns("s0 has no reads of", "typo", "line 2")


@pytest.mark.parametrize("doubt", ["single index", "shared i5", "reads in another file set"])
def test_a_near_barcode_is_no_typo_without_proof(tmp_path, random, doubt):
    sheet = samples_of(random, 6, 100, is_dual=doubt != "single index")
    if doubt == "shared i5":
        sheet[1] = sheet[1]._replace(i5=sheet[0].i5)
    neighbour = Library("n", changed(sheet[0].i7, 3), sheet[0].i5, 300)
    files = [write_reads(tmp_path / "a", [neighbour, *sheet[1:]], random)]
    if doubt == "reads in another file set":
        files.append(write_reads(tmp_path / "b", sheet, random))
    assert sort_pool(tmp_path, sheet, *files).files["Undetermined"] == {"n": 300}


@pytest.fixture
def late_evidence(tmp_path, random, monkeypatch):
    """A neighbour that looks like a typo, until the sample's own reads come."""
    monkeypatch.setattr("readwhence.demux.file_set.FIRST_CLUSTERS", 500)
    monkeypatch.setattr("readwhence.formats.records.CHUNK_BYTES", 20_000)
    samples = samples_of(random, 4, 1000)
    samples[0] = samples[0]._replace(place=(1, 2))
    neighbour = Library("n", changed(samples[0].i7, 3), samples[0].i5, 1000)
    return samples, write_reads(tmp_path / "a", [*samples, neighbour], random)


def test_later_reads_undo_a_reading(tmp_path, late_evidence):
    samples, files = late_evidence
    pool = sort_pool(tmp_path, samples, files)
    assert pool.holds(samples)
    assert not pool.warns("typo")


def test_a_pipe_whose_later_reads_undo_a_reading_is_refused(tmp_path, late_evidence):
    samples, files = late_evidence
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[files.r1.read_bytes()], daemon=True).start()
    with pytest.raises(InputError, match=r"disagree on the barcodes of s0.*--as-written"):
        sort_pool(tmp_path, samples, FileSet(pipe, None, files.i1, files.i2))
    assert not (tmp_path / "out").exists()


def test_an_orientation_that_only_later_reads_show(tmp_path, random, monkeypatch):
    monkeypatch.setattr("readwhence.demux.file_set.FIRST_CLUSTERS", 500)
    monkeypatch.setattr("readwhence.formats.records.CHUNK_BYTES", 20_000)
    samples = samples_of(random, 4, 200)
    files = write_reads(tmp_path / "a", [Library("junk", "N" * 8, "N" * 8, 3000, (-1, 0)), *samples], random)
    assert sort_pool(tmp_path, with_i5_turned(samples), files).holds(samples)


@pytest.mark.parametrize("pool_index", ["ACGTACGT", "ATCACGAT"], ids=["a sample's barcode", "another"])
def test_a_pools_index_in_the_header_does_not_hide_inline_barcodes(cli, tmp_path, pool_index):
    pool = Pool(tmp_path, {name: (i7, "") for name, (i7, _) in SHEET.items()})
    templates, pool.r1 = pool.r1, [i7 + bases for i7, bases in zip(pool.i1, pool.r1, strict=True)]
    pool.names = [f"{name} 1:N:0:{pool_index}" for name in pool.names]
    pool.demux(cli, *pool.files("r1"))
    assert pool.is_sorted(templates)


@pytest.mark.parametrize("pool_index", ["TTTTCCCC", SHEET["a"][0]])
def test_file_sets_of_one_sample_each_show_inline_barcodes_together(cli, tmp_path, pool_index):
    rows = "".join(f"{name},{i7}\n" for name, (i7, _) in SHEET.items())
    (sheet := tmp_path / "sheet.csv").write_text(f"sample,i7\n{rows}")
    options = []
    for name, (i7, _) in SHEET.items():
        (path := tmp_path / f"{name}.fq").write_text(f"@read 1:N:0:{pool_index}\n{i7}CC\n+\n{'F' * 10}\n" * 20)
        options += ["--r1", path]
    cli("demux", "--sheet", sheet, *options, "-o", tmp_path / "out")
    assert counts(tmp_path / "out") == dict.fromkeys(SHEET, 20)


def test_a_read_too_short_for_its_structure_repeats_no_base(cli, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text("sample,i7\na,ACGTACGT\n")
    (reads := tmp_path / "reads.fq").write_text(f"@read\nACGTACGTAACCGT\n+\n{'F' * 14}\n" * 20)
    cli("demux", "--sheet", sheet, "--r1", reads, "--r1-structure", "8B4T+S4T", "-o", tmp_path / "out")
    assert gzip.decompress((tmp_path / "out/a_R1.fastq.gz").read_bytes()) == b"@read\nAACCGT\n+\nFFFFFF\n" * 20


def test_an_amplicon_that_starts_like_one_barcode_is_not_that_sample(cli, tmp_path):
    pool = Pool(tmp_path, {name: (i7, "") for name, (i7, _) in SHEET.items()})
    pool.r1, pool.names = [SHEET["a"][0] + bases for bases in pool.r1], [f"{n} 1:N:0:ATCACGAT" for n in pool.names]
    pool.demux(cli, *pool.files("r1"))
    assert summary(pool.out)["assigned"] == 0


@pytest.mark.parametrize(
    "name",
    [
        "V300000001L2C001R001{:07}/1",
        "AV233803:20240312_a-run-name-that-goes-on-and-on-and-on:2325432541:2:10102:{}:0031",
        "HWUSI-EAS100R:2:73:941:{}#0/1",
    ],
    ids=["MGI", "AVITI", "old Illumina"],
)
def test_lanes_are_read_from_names(cli, tmp_path, name):
    pool = Pool(tmp_path, {"x": SHEET["a"]}, 30)
    pool.sheet.write_text("Lane,Sample_ID,index\n1,one,ACGTACGT\n2,two,ACGTACGT\n")
    pool.names = list(map(name.format, range(30)))
    pool.demux(cli, *pool.files("r1", "i1"))
    assert counts(pool.out) == {"one": 0, "two": 30}


def test_lanes_that_cannot_be_applied_stop_the_run(cli, pool):
    pool.names = [f"read{number}" for number in range(300)]
    pool.sheet.write_text("Lane,Sample_ID,index\n1,a,ACGTACGT\n2,b,GGATCCTA\n")
    assert "--lane" in pool.demux(cli, *pool.files("r1", "i1"), code=1).err
    pool.sheet.write_text("Lane,Sample_ID,index\n2,a,ACGTACGT\n2,b,GGATCCTA\n")
    pool.demux(cli, *pool.files("r1", "i1"))
    assert counts(pool.out) == {"a": 100, "b": 100}
    assert "give no lane" in summary(pool.out)["warnings"][0]


def test_a_lane_needs_only_the_index_cycles_of_its_own_samples(cli, tmp_path):
    rows = ["1,a,ACGTACGTAA,TTGCAAGC", "1,b,ACGTACGTAA,CATGTCAG", "2,c,GGATCC,"]
    (sheet := tmp_path / "sheet.csv").write_text("\n".join(["Lane,Sample_ID,index,index2", *rows]))
    options = []
    for lane, index in ((1, "ACGTACGTAA+TTGCAAGC"), (2, "GGATCC")):
        (path := tmp_path / f"{lane}.fq").write_text(f"@M:1:FC:{lane}:1:1:1 1:N:0:{index}\nACGT\n+\nFFFF\n" * 20)
        options += ["--r1", path]
    cli("demux", "--sheet", sheet, *options, "-o", out := tmp_path / "out")
    assert counts(out) == {"a": 20, "b": 0, "c": 20}
    assert summary(out)["samples"][0]["barcodes"] == "ACGTACGTAA+TTGCAAGC"
    assert not any("The reads hold" in warning for warning in summary(out)["warnings"])


def test_a_barcode_of_another_lane_is_not_called_unlisted(cli, pool):
    pool.names = [f"M:1:FC:2:1101:{number}:1" for number in range(300)]
    pool.sheet.write_text("Lane,Sample_ID,index\n1,a,ACGTACGT\n2,b,GGATCCTA\n")
    pool.demux(cli, *pool.files("r1", "i1"))
    warnings = " ".join(summary(pool.out)["warnings"])
    assert "the barcode of a, but in another lane" in warnings and "Libraries that" not in warnings


def test_an_i5_that_cannot_be_applied_stops_the_run(cli, pool):
    assert "no second index" in pool.demux(cli, *pool.files("r1", "i1"), code=1).err


def with_settings(pool, settings, reads=""):
    rows = pool.sheet.read_text()
    pool.sheet.write_text(f"[Reads]\n{reads}\n[BCLConvert_Settings]\n{settings}\n[BCLConvert_Data]\n{rows}")


@pytest.mark.parametrize("options", [[], ["--as-written"]])
def test_each_row_has_its_own_override_cycles(cli, tmp_path, options):
    pool = Pool(tmp_path, {"long": ("GTCGAGACAA", "CCCAGAGCCT"), "short": ("AAGGAGATAT", "ACCGCCGGCC")})
    rows = "long,GTCGAGACAA,CCCAGAGCCT,Y30;I10;I10\nshort,AAGGAGAT,CGCCGGCC,Y30;I8N2;N2I8\n"
    pool.sheet.write_text(f"[BCLConvert_Data]\nSample_ID,Index,Index2,OverrideCycles\n{rows}")
    pool.demux(cli, *pool.files("r1", "i1", "i2"), *options)
    assert pool.is_sorted(pool.r1)
    assert summary(pool.out)["samples"][1]["barcodes"] == "AAGGAGAT+CGCCGGCC"


@pytest.mark.parametrize("cycles", ["U7Y23;I8;I8", "I1:I8;I2:I8;R1:U7Y23"])
@pytest.mark.parametrize(("setting", "cut"), [("TrimUMI,0", 0), ("TrimUMI,1", 7), ("", 7)])
def test_trim_umi(cli, pool, cycles, setting, cut):
    with_settings(pool, f"OverrideCycles,{cycles}\n{setting}")
    pool.demux(cli, *pool.files("r1", "i1", "i2"))
    name, bases, _ = read_fastq(pool.out / "a_R1.fastq.gz")[0]
    assert (name, bases) == (f"{pool.names[0]}:{pool.r1[0][:7]}", pool.r1[0][cut:])


def test_settings_that_are_not_applied_are_named(cli, pool):
    with_settings(pool, "ExcludeTiles,1101\nAdapterStringency,0.8\nReverseComplement,0\nSoftwareVersion,4.2\nNew,1")
    pool.demux(cli, *pool.files())
    warning = "These settings of the sheet were not applied to any sample: ExcludeTiles, AdapterStringency, New."
    assert warning in summary(pool.out)["warnings"]
    assert warning in (pool.out / "report.html").read_text()


def test_override_cycles_that_do_not_fit_the_reads_are_named(cli, pool):
    with_settings(pool, "OverrideCycles,N2Y149;I8;I8")
    assert "R1 has 30 cycles where the sheet describes 151" in pool.demux(cli, *pool.files("r1", "i1", "i2")).err


def test_template_cycles_of_an_index_read_are_written_or_the_run_stops(cli, tmp_path):
    pool = Pool(tmp_path, {name: (i7, "") for name, (i7, _) in SHEET.items()})
    with_settings(pool, "OverrideCycles,Y30;I8;Y8", "Read1Cycles,30\nIndex1Cycles,8\nIndex2Cycles,8")
    pool.i2 = ["CCCCAAAA"] * 300
    files = pool.files("r1", "i1", "i2")
    for options in (["--format", "bam"], ["--no-index-reads"]):
        assert "I2 has template cycles" in pool.demux(cli, *files, *options, code=1).err
    pool.demux(cli, *files)
    assert pool.bases("a", "I2") == ["CCCCAAAA"] * 100


def test_index_cycles_that_bam_has_no_place_for_are_named(cli, pool):
    pool.i1 = [i7 + "ACGTTGCAA" for i7 in pool.i1]
    assert "9 cycles of I1 are no part of a barcode" in pool.demux(cli, *pool.files(), "--format", "bam").err
    assert read_bam(pool.out / "a.bam")[1][0].get_tag("BC") == "-".join(SHEET["a"])


def test_warnings_of_reading_reach_the_summary(cli, pool):
    index = pool.files("i1")[1]
    pool.demux(cli, "--r1", index, *pool.files("i1", "i2"))
    assert f"{index} is given twice." in summary(pool.out)["warnings"]
