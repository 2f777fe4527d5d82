"""The tags and read groups of a BAM input, through `demux` and `map`, as htslib reads them back."""

from array import array

import pysam
import pytest
from demux.pools import read_bam
from mapping.samples import dna, mirrored, samtools, write_fasta, write_fastq

import readwhence

BARCODES = {"a": "ACGTACGT", "b": "GGATCCTA"}
GROUPS = [{"ID": "one", "SM": "patient", "LB": "lib", "PU": "unit"}, {"ID": "two", "SM": "patient"}]
GROUP_TAGS = [("RG", "one"), ("LB", "lib"), ("PU", "unit")]
OF_ALIGNERS = [("NH", 3), ("HI", 1), ("XM", 2), ("XS", 9), ("YT", "UU"), ("nM", 1), ("tp", "P", "A"), ("SM", 37)]
LIKE_QUAL, AS_SEQUENCED, BACKWARDS = ("OQ", "BI", "BD", "U2"), ("ip", "pw", "fi", "fp"), ("ri", "rp")


def make_record(name, bases, tags=(), flag=4, cigar=None):
    """`bases` are as sequenced."""
    record = pysam.AlignedSegment()
    record.query_name, record.flag = name, flag
    record.query_sequence = mirrored(bases) if flag & 16 else bases
    record.query_qualities = array("B", [30] * len(bases))
    if not flag & 4:
        record.reference_id, record.reference_start, record.cigarstring = 0, 0, cigar or f"{len(bases)}M"
    record.set_tags(list(tags))
    return record


def save(path, records, groups=()):
    header = {"SQ": [{"SN": "old", "LN": 9999}], "RG": list(groups)}
    with pysam.AlignmentFile(path, "wb", header=header) as file:
        for record in records:
            file.write(record)
    return path


def modification_tags(random, bases):
    text, scores = "", 0
    for heading, kinds in [("C+mh?", 2), ("A+a.", 1), ("G-76792", 1), ("N+n", 1)]:
        candidates = len(bases) if heading[0] == "N" else bases.count(heading[0])
        called = sorted(random.sample(range(candidates), random.randint(0, candidates)))
        skips = [place - before - 1 for before, place in zip([-1, *called], called, strict=False)]
        text, scores = text + ",".join([heading, *map(str, skips)]) + ";", scores + kinds * len(called)
    return [("MM", text), ("ML", array("B", random.randbytes(scores))), ("MN", len(bases))]


def rich_record(random, name, bases, flag):
    """A record with every kind of tag that has a value for each base."""
    tags = [(tag, "".join(random.choices("#+5?IS", k=len(bases)))) for tag in LIKE_QUAL]
    tags += [(tag, array("B", random.randbytes(len(bases)))) for tag in ("pw", "fi", "fp", *BACKWARDS)]
    tags += [("ip", array("H", random.choices(range(999), k=len(bases)))), ("E2", dna(random, len(bases)))]
    tags += [("mv", array("b", [5, *[1] * len(bases)])), ("qs", 0), ("qe", len(bases)), ("st", "2024-03-12")]
    return make_record(name, bases, [*tags, *modification_tags(random, bases)], flag)


def by_base(record):
    """All that a record says of each base, in the order of sequencing."""
    length, step = record.query_length, -1 if record.is_reverse else 1
    calls = [set() for _ in range(length)]
    for (base, strand, kind), places in record.modified_bases.items():
        for place, score in places:
            calls[place].add((base, strand ^ record.is_reverse, kind, score))
    columns = [record.get_forward_sequence(), (mirrored if record.is_reverse else str)(record.get_tag("E2"))]
    columns += [calls[::step], *(record.get_tag(tag)[::step] for tag in LIKE_QUAL)]
    columns += [*map(record.get_tag, AS_SEQUENCED), *(record.get_tag(tag)[::-1] for tag in BACKWARDS)]
    assert record.get_tag("MN") == length
    return list(zip(*columns, strict=True))


@pytest.fixture
def demuxed(cli, tmp_path):
    def call(records, *options, groups=()):
        (sheet := tmp_path / "sheet.csv").write_text("sample,i7\na,{a}\nb,{b}\n".format(**BARCODES))
        given, out = save(tmp_path / "in.bam", records, groups), tmp_path / "out"
        cli("demux", "--sheet", sheet, "--r1", given, "--format", "bam", "-o", out, *options)
        return {name: read_bam(out / f"{name}.bam")[1] for name in (*BARCODES, "Undetermined")}

    return call


@pytest.fixture
def remapped(cli, tmp_path, genome, untrained):
    def call(records, *options, groups=()):
        fasta, given = write_fasta(tmp_path / "g.fa", {"c": genome}), save(tmp_path / "in.bam", records, groups)
        cli("map", fasta, given, "--model", untrained, "-o", tmp_path / "out.bam", *options)
        return read_bam(tmp_path / "out.bam")

    return call


@pytest.mark.parametrize(
    ("structure", "barcode_at", "kept"),
    [
        ("8B+T", 0, [slice(8, None)]),
        ("10T8B4M+T5S", 10, [slice(10), slice(22, -5)]),
    ],
)
@pytest.mark.parametrize("is_paired", [False, True])
def test_cutting_a_read_cuts_its_tags(demuxed, random, structure, barcode_at, kept, is_paired):
    records = []
    for number, barcode in enumerate([*BARCODES.values()] * 60 + ["TTTTTTTT"]):
        bases, flag = (
            dna(random, barcode_at) + barcode + dna(random, random.randint(30, 300)),
            random.choice([4, 0, 16]),
        )
        records.append(rich_record(random, f"r{number}", bases, flag | 0x41 * is_paired))
        if is_paired:
            records.append(rich_record(random, f"r{number}", dna(random, 60), flag | 0x81))
    given = {(record.query_name, record.is_read2): by_base(record) for record in records}
    out = demuxed(records, "--r1-structure", structure, *(["--r2-structure", "3S+T"] if is_paired else []))
    assert len(out["a"]) == len(out["b"]) == 60 * len(out["Undetermined"])
    for record in out["a"] + out["b"]:
        whole, parts = given[record.query_name, record.is_read2], [slice(3, None)] if record.is_read2 else kept
        assert by_base(record) == [base for part in parts for base in whole[part]]
        assert {"mv", "qs", "qe", "st"} & dict(record.get_tags()).keys() == {"st"}
    for record in out["Undetermined"]:
        assert by_base(record) == given[record.query_name, record.is_read2]
        assert record.has_tag("mv")


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ([("MM", "C+m,1,0;C+h;")], {"MM": "C+m,0;C+h;"}),
        ([("Mm", "C+m,0,2;"), ("Ml", array("B", [7, 8]))], {"Mm": "C+m,1;", "Ml": array("B", [8])}),
        ([("MM", "C+m,0;"), ("ML", array("B", [7]))], {"MM": "C+m;", "ML": array("B")}),
        ([("MM", "C+m,99999999999999999999999;"), ("ML", array("B", [7]))], {}),
        ([("MM", "C+m,2,0;"), ("ML", array("B", [7]))], {}),
        ([("MM", "C+m,2;"), ("ML", array("B", [7])), ("MN", 500)], {}),
        ([("MM", "C+m,,2")], {}),
        ([("qs", 12), ("ts", 10), ("XM", "ACGTAC")], {"qs": 12, "ts": 10, "XM": "ACGTAC"}),
    ],
)
def test_tags_that_do_not_fit_the_read_go_and_namesakes_stay(demuxed, tags, expected):
    out = demuxed([make_record("r", BARCODES["a"] + "CCCCAAAA", tags)], "--r1-structure", "8B+T")
    assert {tag: value for tag, value in out["a"][0].get_tags() if tag not in ("RG", "BC", "QT")} == expected


def test_damaged_modification_tags_harm_no_other(demuxed, random):
    records = []
    for number in range(2000):
        bases = BARCODES["a"] + dna(random, random.randrange(12))
        (_, text), *others = modification_tags(random, bases)
        at = random.randrange(len(text))
        text = text[:at] + random.choice(["", *",;9CNm+"]) + text[at + random.choice([0, 1, 99]) :]
        records.append(make_record(f"r{number}", bases, [("MM", text), *others, ("zz", number)]))
    out = demuxed(records, "--r1-structure", "8B+T")["a"]
    assert [record.get_tag("zz") for record in out] == list(range(2000))
    assert {sum(map(record.has_tag, ("MM", "ML", "MN"))) for record in out} == {0, 3}


def test_tags_turn_with_the_read_in_every_record(remapped, random, genome):
    reads = [
        genome[100:300],
        mirrored(genome[500:700]),
        genome[900:1100] + mirrored(genome[9000:9150]),
        dna(random, 99),
    ]
    records = [
        rich_record(random, f"r{number}_{flag}", bases, flag)
        for number, bases in enumerate(reads)
        for flag in (4, 0, 16)
    ]
    given = {record.query_name: by_base(record) for record in records}
    _, out = remapped(records)
    assert {record.flag for record in out} == {0, 4, 16, 0x810}
    for record in out:
        assert by_base(record) == given[record.query_name]


def test_hard_clipped_reads_lose_only_the_tags_of_their_former_length(remapped, genome, random):
    bases, stale = genome[:100], [("OQ", "I" * 120), ("MM", "N+n,3;"), ("ML", array("B", [9]))]
    current = rich_record(random, "current", bases, 0)
    current.cigarstring = "100M20H"
    supplementary = make_record("stale", genome[200:220], stale, 0x800, "100H20M")
    _, (first, second) = remapped([make_record("stale", bases, stale, 0, "20H100M"), supplementary, current])
    assert not dict(first.get_tags()).keys() & dict(stale).keys()
    assert by_base(second) == by_base(current)


def test_hard_clips_draw_a_warning(cli, tmp_path, genome):
    given = save(tmp_path / "in.bam", [make_record("r", genome[:100], flag=0, cigar="20H100M")])
    assert "in.bam has hard-clipped" in cli("map", write_fasta(tmp_path / "g.fa", {"c": genome}), given).err


def test_tags_of_an_earlier_alignment_go(remapped, demuxed, genome):
    tags = [*OF_ALIGNERS, ("BC", BARCODES["a"]), ("CB", "cell"), ("BQ", "@" * 100)]
    records = [make_record("bowtie", genome[:100], tags, 0), make_record("unmapped", genome[:100], tags)]
    records.append(make_record("bismark", genome[:100], [("XM", "." * 100), ("XG", "CT"), *tags[-3:]], 0))
    ours = {"NM", "MD", "AS", "gn", "gq"}
    _, out = remapped(records)
    assert [dict(record.get_tags()).keys() - ours for record in out] == [{"RG", "BC", "CB"}] * 3
    again = demuxed(records + out)["a"]
    assert [dict(record.get_tags()).keys() for record in again] == [{"RG", "BC", "CB"}] * 6


def group_tags(records):
    return [{tag: value for tag, value in record.get_tags() if tag in dict(GROUP_TAGS)} for record in records]


def test_demux_leaves_no_library_or_unit_of_the_old_header(demuxed):
    out = demuxed([make_record("r", "ACGT", [*GROUP_TAGS, ("BC", BARCODES["a"])])], groups=GROUPS)
    assert group_tags(out["a"]) == [{"RG": "a"}]


@pytest.mark.parametrize(
    ("groups", "options", "header", "tags"),
    [
        (GROUPS, [], GROUPS, [dict(GROUP_TAGS), {}]),
        (GROUPS[:1], [], GROUPS[:1], [dict(GROUP_TAGS), {"RG": "one"}]),
        (GROUPS, ["--sample", "x"], [group | {"SM": "x"} for group in GROUPS], [dict(GROUP_TAGS), {}]),
        ([], [], [{"ID": "in", "SM": "in"}], [{"RG": "in"}] * 2),
        (GROUPS, ["-R", r"@RG\tID:n\tSM:x y\tLB:z"], [{"ID": "n", "SM": "x y", "LB": "z"}], [{"RG": "n"}] * 2),
    ],
)
def test_records_agree_with_the_read_groups(remapped, genome, groups, options, header, tags):
    records = [make_record("grouped", genome[:100], GROUP_TAGS), make_record("bare", genome[:100])]
    written, out = remapped(records, *options, groups=groups)
    assert (written["RG"], group_tags(out)) == (header, tags)


def test_a_read_group_for_fastq(cli, tmp_path, genome):
    files = write_fasta(tmp_path / "g.fa", {"c": genome}), write_fastq(tmp_path / "r.fq", {"r": genome[:100]})
    readwhence.map_reads(*files, output=tmp_path / "out.bam", read_group="@RG\tID:n\tPL:ONT")
    header, records = read_bam(tmp_path / "out.bam")
    assert (header["RG"], group_tags(records)) == ([{"ID": "n", "PL": "ONT"}], [{"RG": "n"}])
    for line in ["", "ID:n", r"@RG\tSM:x", r"@RG\tID:a\tID:b", "@RG\tID:n\n@CO\tx", r"@RG\tID:é", r"@RG\tID:"]:
        assert "bwa mem -R" in cli("map", *files, "--read-group", line, code=1).err
    assert "as SM and PL" in cli("map", *files, "--read-group", r"@RG\tID:n", "--sample", "x", code=1).err


def test_reads_that_failed_the_filter_are_flagged(cli, tmp_path, genome):
    comments = ["{}:Y:0:ACGT", "{}:N:0:ACGT", "NY:Y"]
    files = [
        write_fastq(
            tmp_path / f"R{mate}.fq", {f"SRR1.{n}.{mate} {c.format(mate)}": genome[:99] for n, c in enumerate(comments)}
        )
        for mate in (1, 2)
    ]
    cli("map", write_fasta(tmp_path / "g.fa", {"c": genome}), *files, "-o", tmp_path / "out.bam")
    assert [record.is_qcfail for record in read_bam(tmp_path / "out.bam")[1]] == [True] * 2 + [False] * 4


@pytest.mark.parametrize(("turn", "name"), [(str, "equals.bam"), (mirrored, "equals.bam"), (str, "equals.fq")])
def test_equals_signs_for_bases_are_refused(cli, tmp_path, remapped, genome, turn, name):
    remapped([make_record("r", turn(genome[:100]))])
    fasta, sam = tmp_path / "g.fa", tmp_path / "equals.sam"
    sam.write_text(samtools("calmd", "-e", tmp_path / "out.bam", fasta))
    samtools("view", "-o", tmp_path / "equals.bam", sam)
    (tmp_path / "equals.fq").write_text(samtools("fastq", sam))
    assert "read r has = in place of bases" in cli("map", fasta, tmp_path / name, code=1).err
