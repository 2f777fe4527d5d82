"""Each way in which indices arrive, and each output."""

import json
import random
import resource
import subprocess
import sys

import pytest
from demux.pools import (
    SHEET,
    Pool,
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

from readwhence import demultiplex
from readwhence.demux import DemuxSettings, FileSet, Tally, route_file_set, summarise, survey_file_set
from readwhence.demux.opening import sheet_of
from readwhence.demux.survey import Survey
from readwhence.engine.workers import Workers


def turned(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


@pytest.fixture
def pool(tmp_path):
    return Pool(tmp_path)


@pytest.mark.parametrize("threads", [1, 3])
def test_every_record_lands_once_in_order(cli, pool, tiny_chunks, monkeypatch, threads):
    monkeypatch.setattr("readwhence.demux.outputs._PENDING_BYTES", 1)
    pool.i1[4], pool.i2[4], pool.samples[4] = "GGGGGGGG", "GGGGGGGG", "Undetermined"
    write_sheet(pool.sheet, SHEET | {"empty": ("CTTGGACC", "GTCAATGT")})
    pool.demux(cli, *pool.files(), "-t", threads)
    for sample in [*SHEET, "empty", "Undetermined"]:
        for read in ("r1", "r2", "i1", "i2"):
            records = [(n, b, "I" * len(b)) for n, b in zip(pool.names, getattr(pool, read), strict=True)]
            assert read_fastq(pool.out / f"{sample}_{read.upper()}.fastq.gz") == pool.of(sample, records)
    assert "poly-G" in summary(pool.out)["unlisted"][0]["cause"]


@pytest.mark.parametrize("form", ["{} 1:N:0:{}+{}", "{}#{}+{}/1", "SRR1.1 {} 1:N:0:{}+{} length=30"])
def test_indices_in_headers(cli, pool, form):
    pool.i1[0] = "N" + pool.i1[0][1:]
    pool.names = list(map(form.format, pool.names, pool.i1, pool.i2))
    pool.demux(cli, *pool.files("r1"))
    assert pool.is_sorted(pool.r1)


def test_a_sample_number_in_the_header_is_no_index(cli, pool):
    pool.names = [f"{name} 1:N:0:3" for name in pool.names]
    assert "--i1" in pool.demux(cli, *pool.files("r1"), code=1).err
    assert not pool.out.exists()


@pytest.mark.parametrize("tags", ["BC:Z:{}-{}\tQT:Z:IIIIIIII IIIIIIII", "BC:Z:{}-{}", "XI:Z:{}\tXJ:Z:{}"])
def test_bam_in_and_out(cli, pool, tags):
    lines = [
        unaligned(name, flag, bases, tags.format(i7, i5), "ZM:B:s,1,2")
        for name, i7, i5, *mates in zip(pool.names, pool.i1, pool.i2, pool.r1, pool.r2, strict=True)
        for flag, bases in zip((77 + 512, 141 + 512), mates, strict=True)
    ]
    source = write_bam(pool.folder / "in.bam", lines)
    pool.demux(cli, "--bam", source, "--format", "bam")
    header, records = read_bam(pool.out / "b.bam")
    assert header["RG"] == [{"ID": "b", "SM": "b", "LB": "b", "PL": "ILLUMINA", "BC": "GGATCCTA-CATGTCAG"}]
    assert [record.query_sequence for record in records[1::2]] == pool.of("b", pool.r2)
    assert [record.flag for record in records[:2]] == [77 + 512, 141 + 512]
    found = dict(records[0].get_tags())
    assert (found["RG"], found["BC"], list(found["ZM"])) == ("b", "GGATCCTA-CATGTCAG", [1, 2])
    assert found.get("QT") == ("IIIIIIII IIIIIIII" if "QT" in tags else None)
    pool.demux(cli, "--bam", source, "--force")
    assert pool.is_sorted(pool.r1)
    assert pool.bases("c", "R2") == pool.of("c", pool.r2)


def test_inline_barcodes_on_both_mates_with_umis(cli, pool):
    templates, mates = pool.r1, pool.r2
    pool.r1 = [f"{i7}AACC{'T'}{bases}" for i7, bases in zip(pool.i1, templates, strict=True)]
    pool.r2 = [f"GT{i5}{bases}" for i5, bases in zip(pool.i2, mates, strict=True)]
    pool.r1[0], pool.r2[0], pool.samples[0], templates[0] = "NNN", "", "Undetermined", "NNN"
    arguments = *pool.files("r1", "r2"), "--r1-structure", "8B4M1S+T", "--r2-structure", "2m 8b +t"
    pool.demux(cli, *arguments)
    assert pool.is_sorted(templates)
    assert read_fastq(pool.out / "b_R2.fastq.gz")[0] == (f"{pool.names[1]}:AACC+GT", mates[1], "I" * 30)
    pool.demux(cli, *arguments, "--format", "bam", "--force")
    record = read_bam(pool.out / "b.bam")[1][0]
    assert (record.query_sequence, record.get_tag("RX"), record.get_tag("QX")) == (templates[1], "AACC-GT", "IIII II")


@pytest.mark.parametrize("key", ["", "TCAG"])
def test_ion_torrent_barcodes_of_mixed_length_with_homopolymer_errors(cli, tmp_path, key):
    barcodes = {"Ion_1": ("CTAAGGTAAC", ""), "Ion_2": ("TAAGGAGAAC", ""), "Ion_3": ("TTCCGATCGTC", "")}
    pool = Pool(tmp_path, barcodes)
    rows = (f"{number},{name},{i7},GAT\n" for number, (name, (i7, _)) in enumerate(barcodes.items(), 1))
    pool.sheet.write_text("index,id_str,sequence,adapter\n" + "".join(rows))
    pool.i1[0], pool.i1[3], pool.i1[6] = "CTAAGTAAC", "CTAAAGGTAAC", "CTAAGGTAC"
    templates, pool.r1 = pool.r1, [f"{key}{i7}GAT{bases}" for i7, bases in zip(pool.i1, pool.r1, strict=True)]
    pool.demux(cli, *pool.files("r1", quality="5"))
    assert pool.is_sorted(templates)
    assert summary(pool.out)["layout"]["platform"] == "IONTORRENT"


def test_mixed_lengths_single_and_dual_and_several_barcodes(cli, tmp_path):
    pool = Pool(tmp_path, SHEET | {"short": ("CAGATC", ""), "a2": ("ACGTACGA", "TTGCAAGC")})
    pool.sheet.write_text(pool.sheet.read_text().replace("a2", "a"))
    pool.samples = [sample.replace("a2", "a") for sample in pool.samples]
    pool.i1, pool.i2 = [i7.ljust(10, "A") for i7 in pool.i1], [i5 or "TCTTTCCC" for i5 in pool.i2]
    pool.demux(cli, *pool.files())
    assert pool.is_sorted(pool.r1)


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda i7, i5: (i7, turned(i5)), "reverse complement of the sheet's i5"),
        (lambda i7, i5: (turned(i7), i5), "reverse complement of the sheet's i7"),
        (lambda i7, i5: (i5, i7), "second index read"),
        (lambda i7, i5: (i7 + "AT", "AC" + turned(i5)), "other end of I2"),
        (lambda i7, i5: (i7[:6], i5), "6 of the 8 bases"),
        (lambda i7, i5: ("N" + i7[1:], turned(i5)), "Cycle 1 of the i7 is N"),
        (lambda i7, i5: ("T" + i7[:-1], i5), "i7 is shifted"),
    ],
)
def test_the_sheet_is_fitted_to_the_reads(cli, pool, change, note):
    pool.i1, pool.i2 = zip(*map(change, pool.i1, pool.i2), strict=True)
    assert note in pool.demux(cli, *pool.files()).err
    assert pool.is_sorted(pool.r1)


def test_override_cycles(cli, pool):
    rows = pool.sheet.read_text()
    pool.sheet.write_text(f"[BCLConvert_Settings]\nOverrideCycles,N2Y28;I8U3;N2I8;Y30\n[BCLConvert_Data]\n{rows}")
    pool.i1, pool.i2 = [i7 + "CAT" for i7 in pool.i1], ["GT" + i5 for i5 in pool.i2]
    pool.demux(cli, *pool.files())
    assert pool.is_sorted([bases[2:] for bases in pool.r1])
    assert read_fastq(pool.out / "a_R2.fastq.gz")[0][:2] == (f"{pool.names[0]}:CAT", pool.r2[0])


def test_phred64(cli, pool):
    pool.demux(cli, *pool.files(quality="h"), "--phred64")
    assert read_fastq(pool.out / "a_R1.fastq.gz")[0][2] == "I" * 30
    assert "not Phred+64" in pool.demux(cli, *pool.files(quality="5"), "--phred64", "--force", code=1).err


def test_lanes_have_their_own_barcodes(cli, tmp_path):
    lanes = [Pool(tmp_path / str(lane), {"x": SHEET["a"]}, 10 * lane, lane) for lane in (1, 2, 3)]
    first = lanes[0]
    first.sheet.write_text("Lane,Sample_ID,index\n1,one,ACGTACGT\n2,two,ACGTACGT\n")
    first.demux(cli, *(argument for lane in lanes for argument in lane.files("r1", "i1")))
    assert counts(first.out) == {"one": 10, "two": 20}
    assert {row["reason"]: row["reads"] for row in summary(first.out)["lost"]}["other_lane"] == 30
    first.names = [f"read{number}" for number in range(10)]
    assert "--lane" in first.demux(cli, *first.files("r1", "i1"), "--force", code=1).err
    first.demux(cli, *first.files("r1", "i1"), "--force", "--lane", 2)
    assert counts(first.out) == {"one": 0, "two": 10}


def test_separate_jobs_equal_one_run(tmp_path):
    lanes = [Pool(tmp_path / str(lane), lane=lane) for lane in (1, 2)]
    for lane in lanes:
        lane.i2[::7] = lane.i2[1::7]
        lane.i1[::11] = ["ACGTCCTA"] * len(lane.i1[::11])
    settings = DemuxSettings(lanes[0].sheet, [FileSet(*lane.files(quality="+")[1::2]) for lane in lanes])
    whole = demultiplex(settings, tmp_path / "whole")
    with Workers(2) as workers:
        texts = [json.dumps(survey_file_set(settings, number, workers).to_json()) for number in range(2)]
        surveys, total = [Survey.from_json(json.loads(text)) for text in texts], Tally()
        for number, lane in enumerate(lanes):
            text = json.dumps(route_file_set(settings, number, surveys, lane.out, workers).to_json())
            total.add(Tally.from_json(json.loads(text)))
    assert summarise(settings, sheet_of(settings), total) == whole
    assert 0 < whole.assigned < whole.reads
    parts = [record for lane in lanes for record in read_fastq(lane.out / "a_R2.fastq.gz")]
    assert parts == read_fastq(tmp_path / "whole" / "a_R2.fastq.gz")


def test_the_wrong_sheet_is_loud(cli, pool):
    write_sheet(pool.sheet, {"x": ("CTTGGACC", "GTCAATGT"), "y": ("AAGCTCTC", "TGTGCCAA")})
    assert "ALMOST NOTHING MATCHES" in pool.demux(cli, *pool.files(), "--quiet").err
    assert counts(pool.out) == {"x": 0, "y": 0}


@pytest.mark.parametrize("reads", [["r1"], ["r1", "r2", "i1", "i2"]])
def test_empty_input(cli, tmp_path, reads):
    pool = Pool(tmp_path, size=0)
    assert "no reads" in pool.demux(cli, *pool.files(*reads)).err
    assert pool.bases("a") == []


def test_a_short_index_file_leaves_nothing(cli, pool):
    arguments = pool.files()
    write_fastq(pool.folder / "i2.fq", pool.names[:-1], pool.i2[:-1])
    assert "i2.fq, record 300" in pool.demux(cli, *arguments, code=1).err
    assert not pool.out.exists()


def test_many_samples_through_a_pipe_with_few_descriptors(tmp_path):
    generator = random.Random(1)
    barcodes = {f"s{number}": (random_bases(generator, 10), random_bases(generator, 10)) for number in range(400)}
    pool = Pool(tmp_path, barcodes, 800)
    command = [sys.executable, "-m", "readwhence", "demux", "--sheet", pool.sheet, "-o", pool.out, "--r1", "-"]
    subprocess.run(
        [*command, *pool.files()[2:]],
        input=(tmp_path / "r1.fq").read_bytes(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
        check=True,
    )
    assert pool.is_sorted(pool.r1)


def test_real_run_with_umis_and_unlisted_libraries(cli, real_data, tmp_path):
    data = real_data / "umi-miseq"
    files = [part for read in ("r1", "r2", "i1", "i2") for part in (f"--{read}", data / f"undemux.{read}.fastq.gz")]
    arguments = "demux", "--sheet", data / "samplekey.txt", *files, "-o", tmp_path
    assert "--i1-structure" in cli(*arguments, code=1).err
    cli(*arguments, "--i1-structure", "1S7B", "--i2-structure", "1S7B8M")
    unlisted = [(row["i7"], row["i5"], row["reads"]) for row in summary(tmp_path)["unlisted"][:2]]
    assert unlisted == [("GACTCCT", "ACCTAGT", 2219), ("AGGCATG", "GGATTGT", 246)]
    assert counts(tmp_path)["mysample"] >= 4462  # as many as lie within a mismatch of each index
    assert counts(tmp_path)["sample2"] >= 2498
    for sample in ("mysample", "sample2"):
        reads, indices = (read_fastq(tmp_path / f"{sample}_{read}.fastq.gz") for read in ("R1", "I2"))
        assert [name.split()[0][-9:] for name, _, _ in reads] == [f":{bases[8:]}" for _, bases, _ in indices]
        assert not {bases[1:8] for _, bases, _ in indices} & {"ACCTAGT", "GGATTGT"}
