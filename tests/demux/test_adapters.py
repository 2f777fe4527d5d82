"""Trimming adapters as the sheet asks."""

import random

import pytest
from demux.pools import SHEET, Pool, random_bases, read_bam, read_fastq, summary

from readwhence.engine.dna import reverse_complement

ADAPTERS = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCA", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT"
NEXTERA = "CTGTCTCTTATACACATCT"
BOTH = f"AdapterRead1,{ADAPTERS[0]}\nAdapterRead2,{ADAPTERS[1]}"
UNPADDED = f"{BOTH}\nMinimumTrimmedReadLength,0"
LENGTH = 150


def pool_of(tmp_path, inserts, settings, adapters=ADAPTERS):
    """Every cluster is of sample a."""
    pool = Pool(tmp_path, {"a": SHEET["a"]}, len(inserts))
    pool.r1, pool.r2 = (
        [(strand(insert) + adapter + "G" * LENGTH)[:LENGTH] for insert in inserts]
        for strand, adapter in zip((str, reverse_complement), adapters, strict=True)
    )
    pool.sheet.write_text(f"[Settings]\n{settings}\n[Data]\nSample_ID,index,index2\na,{','.join(SHEET['a'])}\n")
    return pool


def inserts_of(lengths, seed=0):
    generator = random.Random(seed)
    return [random_bases(generator, length) for length in lengths]


def test_mates_show_an_adapter_of_any_length(cli, tmp_path):
    pool = pool_of(tmp_path, inserts := inserts_of(range(LENGTH + 40)), UNPADDED)
    pool.demux(cli, *pool.files(), "--trim-adapters")
    assert pool.bases("a") == [insert[:LENGTH] for insert in inserts]
    assert pool.bases("a", "R2") == [reverse_complement(insert)[:LENGTH] for insert in inserts]
    assert [row["trimmed_reads"] for row in summary(pool.out)["yields"]] == [LENGTH, LENGTH]


def test_a_chance_match_at_the_end_of_both_mates_is_no_adapter(cli, tmp_path):
    parts = zip(range(1, 7), inserts_of([400] * 6), strict=True)
    inserts = [
        insert[: LENGTH - size] + ADAPTERS[0][:size] + reverse_complement(insert[-LENGTH:-size] + ADAPTERS[1][:size])
        for size, insert in parts
    ]
    pool = pool_of(tmp_path, inserts, UNPADDED)
    pool.demux(cli, *pool.files(), "--trim-adapters")
    assert (pool.bases("a"), pool.bases("a", "R2")) == (pool.r1, pool.r2)


def test_a_single_read_needs_five_bases_of_adapter(cli, tmp_path):
    pool = pool_of(tmp_path, inserts_of(range(LENGTH + 1)), UNPADDED)
    pool.demux(cli, *pool.files("r1", "i1", "i2"), "--trim-adapters")
    assert [len(bases) for bases in pool.bases("a")] == [*range(LENGTH - 4), *[LENGTH] * 5]


def test_errors_and_a_ruined_mate_do_not_hide_an_adapter(cli, tmp_path):
    pool, generator = pool_of(tmp_path, inserts_of([100] * 60), UNPADDED), random.Random(1)
    misread = lambda bases: "".join(generator.choice("ACGT") if generator.random() < 0.1 else base for base in bases)  # noqa: E731
    pool.r1, pool.r2 = list(map(misread, pool.r1)), [*map(misread, pool.r2[:30]), *["N" * LENGTH] * 30]
    pool.demux(cli, *pool.files(quality="+"), "--trim-adapters")
    lengths = [len(bases) for bases in pool.bases("a")]
    assert lengths[:30] == [100] * 30
    assert lengths[30:].count(100) >= 28  # the screen lets two of a single mate's first twelve bases be wrong


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", [(0, 35), (22, 13), (34, 1), (100, 0), (148, 0)]),
        ("AdapterBehavior,mask", [(0, 150), (22, 128), (34, 116), (100, 50), (148, 2)]),
        ("MinimumTrimmedReadLength,15", [(21, 0), (22, 0), (34, 0), (100, 0), (148, 0)]),
        ("MinimumTrimmedReadLength,25\nMaskShortReads,30", [(0, 25), (0, 25), (34, 0), (100, 0), (148, 0)]),
        ("MinimumAdapterOverlap,3", [(0, 35), (22, 13), (34, 1), (100, 0), (150, 0)]),
    ],
)
def test_short_reads_are_filled_up_or_masked(cli, tmp_path, settings, expected):
    """Each expected read is so many of its own bases, and then so many N."""
    pool = pool_of(tmp_path, inserts_of([21, 22, 34, 100, 148]), f"{BOTH}\n{settings}")
    pool.demux(cli, *pool.files(), "--trim-adapters")
    assert [record[1:] for record in read_fastq(pool.out / "a_R1.fastq.gz")] == [
        (bases[:own] + "N" * masked, "I" * own + "#" * masked)
        for bases, (own, masked) in zip(pool.r1, expected, strict=True)
    ]


@pytest.mark.parametrize(
    ("settings", "lengths"),
    [
        (f"Adapter,{NEXTERA}", (90, 90)),
        (f"AdapterRead1,{NEXTERA}", (90, LENGTH)),
        (f"AdapterRead1,{ADAPTERS[0]}+{NEXTERA.lower()}\nAdapterRead2,{NEXTERA}", (90, 90)),
        (BOTH, (LENGTH, LENGTH)),
    ],
)
def test_which_adapters_each_mate_has(cli, tmp_path, settings, lengths):
    pool = pool_of(tmp_path, inserts_of([90] * 20), settings, (NEXTERA, NEXTERA))
    pool.demux(cli, *pool.files(), "--trim-adapters")
    assert [set(map(len, pool.bases("a", read))) for read in ("R1", "R2")] == [{length} for length in lengths]


def test_each_sample_has_its_own_adapters_and_undetermined_none(cli, tmp_path):
    pool = Pool(tmp_path)
    pool.r1 = [bases + NEXTERA for bases in pool.r1]
    rows = f"a,{','.join(SHEET['a'])},{NEXTERA},0\nb,{','.join(SHEET['b'])},,\n"
    pool.sheet.write_text(f"[BCLConvert_Data]\nSample_ID,Index,Index2,AdapterRead1,MinimumTrimmedReadLength\n{rows}")
    pool.demux(cli, *pool.files("r1", "i1", "i2"), "--trim-adapters")
    assert [set(map(len, pool.bases(sample))) for sample in ("a", "b", "Undetermined")] == [{30}, {49}, {49}]


def test_a_umi_is_taken_before_the_adapter_is_cut(cli, tmp_path):
    inserts = inserts_of([3, 60, 149])
    pool = pool_of(tmp_path, inserts, f"{UNPADDED}\nOverrideCycles,U5N1Y144;I8;I8;Y150")
    pool.demux(cli, *pool.files(), "--trim-adapters", "--format", "bam")
    records = read_bam(pool.out / "a.bam")[1][::2]
    assert [(each.get_tag("RX"), each.query_sequence or "") for each in records] == [
        (bases[:5], insert[6:]) for bases, insert in zip(pool.r1, inserts, strict=True)
    ]


def test_fastq_is_trimmed_only_if_asked(cli, tmp_path):
    pool = pool_of(tmp_path, inserts_of([90] * 20), BOTH)
    assert "Add --trim-adapters to apply the sheet's AdapterRead1, AdapterRead2" in pool.demux(cli, *pool.files()).err
    assert pool.bases("a") == pool.r1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("AdapterRead1,AGATXGG", "adapter 'AGATXGG' must be"),
        (f"{BOTH}\nAdapterBehavior,cut", "must be trim or mask"),
        (f"{BOTH}\nMaskShortReads,some", "MaskShortReads is 'some'"),
    ],
)
def test_bad_settings(cli, tmp_path, settings, cause):
    pool = pool_of(tmp_path, inserts_of([90]), settings)
    assert cause in pool.demux(cli, *pool.files(), "--trim-adapters", code=1).err
