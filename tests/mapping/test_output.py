"""SAM and BAM records, against htslib."""

import os
import subprocess
import sys
from array import array
from random import Random

import pysam
import pytest
from mapping.samples import (
    body,
    check_records,
    dna,
    mirrored,
    noisy,
    primaries,
    records_of,
    samtools,
    shotgun,
    write_fasta,
    write_fastq,
    write_unaligned,
)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory, genome):
    """A FASTA file and pairs of every sort: proper, far apart, on one strand, split, and half or wholly unmapped."""
    random, folder = Random(2), tmp_path_factory.mktemp("pairs")
    contigs = {"a": genome[:20_000] + genome[3000:3600], "b": genome[20_000:]}
    first, second = {}, {}
    for number in range(600):
        start, far = random.randrange(29_000), random.randrange(29_000)
        end = start + round(random.gauss(350, 30))
        left, right = genome[start : start + 120], mirrored(genome[end - 120 : end])
        odd = [
            (left, mirrored(genome[far : far + 120])),
            (left, mirrored(right)),
            (left, dna(random, 120)),
            (dna(random, 120), dna(random, 120)),
            (left[:70] + genome[far : far + 60], right),
        ]
        mates = odd[number % 30] if number % 30 < len(odd) else (left, right)
        first[f"p{number}"], second[f"p{number}"] = (noisy(random, mate) for mate in random.sample(mates, 2))
    files = write_fastq(folder / "R1.fq", first), write_fastq(folder / "R2.fq", second)
    return (write_fasta(folder / "g.fa", contigs), *files), (contigs, first, second)


def test_sam_is_the_text_of_the_bam_and_agrees_with_calmd(cli, tmp_path, pairs):
    files, truth = pairs
    sam = cli("map", *files, "--secondary", 2).out
    cli("map", *files, "--secondary", 2, "-o", bam := tmp_path / "out.bam")
    check_records(records_of(bam), *truth)
    samtools("quickcheck", bam)
    assert body(sam) == body(samtools("view", bam))
    assert body(sam) == body(samtools("calmd", bam, files[0]))  # which moves a tag that it corrects to the end


def test_mate_fields_agree_with_fixmate(cli, tmp_path, pairs):
    cli("map", *pairs[0], "-o", tmp_path / "out.bam")
    samtools("view", "-x", "MC", "-x", "MQ", "-o", tmp_path / "bare.bam", tmp_path / "out.bam")
    samtools("fixmate", tmp_path / "bare.bam", tmp_path / "fixed.bam")
    ours, fixed = (primaries(records_of(tmp_path / name)) for name in ("out.bam", "fixed.bam"))
    for number, (record, theirs) in enumerate(zip(ours, fixed, strict=True)):
        assert record.to_string().split("\t")[:8] == theirs.to_string().split("\t")[:8]
        mate = ours[number ^ 1]
        for tag in ("MC", "MQ"):  # for an unmapped mate, fixmate writes MC:Z:*, which Picard takes for an error
            assert dict(record.get_tags()).get(tag) == (theirs.get_tag(tag) if mate.is_mapped else None)
        assert record.template_length == -mate.template_length
        if record.is_proper_pair or not theirs.template_length:
            assert record.template_length == theirs.template_length
        else:  # fixmate measures between 5' ends; the specification, between the outermost bases
            assert abs(record.template_length) == max(record.aend, mate.aend) - min(record.pos, mate.pos)
    assert 0.8 < sum(record.is_proper_pair for record in ours) / len(ours) < 0.9


def test_every_record_of_a_read_describes_the_mates_primary(cli, tmp_path, pairs):
    cli("map", *pairs[0], "--secondary", 2, "-o", tmp_path / "out.bam")
    records = records_of(tmp_path / "out.bam")
    by_mate = {(record.query_name, record.is_read1): record for record in primaries(records)}
    others = [record for record in records if record.flag & 0x900 and record.mate_is_mapped]
    assert {record.flag & 0x900 for record in others} == {0x100, 0x800}
    for record in others:
        mate = by_mate[record.query_name, not record.is_read1]
        assert (record.get_tag("MC"), record.get_tag("MQ")) == (mate.cigarstring, mate.mapping_quality)


def test_threads_and_batches_change_nothing(cli, pairs, monkeypatch):
    whole = body(cli("map", *pairs[0], "-t", 1).out)
    monkeypatch.setattr("readwhence.formats.records.CHUNK_BYTES", 5000)
    one, two, eight = (body(cli("map", *pairs[0], "-t", threads).out) for threads in (1, 2, 8))
    assert whole == one == two == eight


def test_our_own_paired_bam_maps_again_to_the_same(cli, tmp_path, pairs):
    cli("map", *pairs[0], "-o", bam := tmp_path / "out.bam")
    again = body(cli("map", pairs[0][0], bam).out)
    assert [sorted(line.split("\t")) for line in again] == [
        sorted(line.split("\t")) for line in body(samtools("view", bam))
    ]


def test_standard_input(cli, pairs):
    fasta, reads, _ = pairs[0]
    command = [sys.executable, "-m", "readwhence", "map", fasta, "-", "--sample", "s"]
    piped = subprocess.run(command, input=reads.read_text(), capture_output=True, text=True, check=True, env=os.environ)
    assert body(piped.stdout) == body(cli("map", fasta, reads, "--sample", "s").out)


def test_tags_and_read_groups_of_a_bam_are_kept(cli, tmp_path, random, genome):
    tags = [("RG", "run.1"), ("XZ", ""), ("XC", "x", "A"), ("XI", -(2**31)), ("XU", 2**32 - 1), ("XH", "1AE3", "H")]
    tags += [(f"F{n}", value, "f") for n, value in enumerate([0.0, -1.5, 0.1, 1e-7, 123456.7, 3e20])]
    tags += [("ZF", array("f", [0.25, -1e-5, 1e6])), ("ZM", array("h", [-32768, 0, 255] * 300))]
    tags += [("Zb", array("b", [-128] * 2000)), ("ZI", array("I", [2**32 - 1])), ("ZE", array("B"))]
    header = {"HD": {"VN": "1.6"}, "RG": [{"ID": "run.1", "SM": "patient", "PL": "IONTORRENT"}]}
    reads = shotgun(random, genome, 6) | {"junk": dna(random, 80)}
    given = write_unaligned(tmp_path / "in.bam", reads, [*tags, ("NM", 99)], header)
    fasta = write_fasta(tmp_path / "g.fa", {"c": genome})
    cli("map", fasta, given, "-o", bam := tmp_path / "out.bam")
    check_records(records_of(bam), {"c": genome}, reads)
    for record, original in zip(records_of(bam), records_of(given), strict=True):
        assert record.query_qualities is None
        assert record.get_tags(with_value_type=True)[-len(tags) :] == original.get_tags(with_value_type=True)[:-1]
        assert len(dict(record.get_tags())) == len(record.get_tags())
    with pysam.AlignmentFile(bam) as file:
        assert file.header["RG"] == header["RG"]
    assert body(cli("map", fasta, given).out) == body(samtools("view", bam))


def test_colliding_contig_names_become_distinct(cli, tmp_path, genome):
    write_fasta(tmp_path / "db/a.fa", {"contig_1": genome[:1000], "x(1) note": genome[1000:2000]})
    write_fasta(tmp_path / "db/b.fa", {"contig_1": genome[2000:3000], "contig_1 again": genome[3000:4000]})
    reads = write_fastq(tmp_path / "r.fq", {f"r{at}": genome[at : at + 100] for at in range(0, 4000, 1000)})
    cli("map", tmp_path / "db", reads, "-o", tmp_path / "out.sam")
    records = records_of(tmp_path / "out.sam")
    assert [(r.reference_id, r.get_tag("gn")) for r in records] == list(enumerate("aabb"))
    assert [r.reference_name for r in records[:3]] == ["a:contig_1", "x_1_", "b:contig_1"]


def test_a_cigar_too_long_for_bam(mapped, cli, tmp_path, random, untrained):
    contig, pieces = dna(random, 620_000), []
    for at in range(0, len(contig), 100):
        pieces.append(contig[at : at + 40])
        for gap in range(at + 40, at + 100, 20):
            pieces += [contig[gap + 1 : gap + 10], dna(random, 1), contig[gap + 10 : gap + 20]]
    other = dna(random, 2000)  # splits the read, so that the record has an SA tag too
    record, piece = mapped({"g": {"c": contig, "d": other}}, {"long": mirrored("".join(pieces) + other)}, quality="+")
    assert len(record.cigartuples) > 65_535
    sam = cli("map", tmp_path / "db", tmp_path / "reads_R1.fq", "--model", untrained).out
    assert body(sam) == [record.to_string(), piece.to_string()]


@pytest.mark.parametrize("mates", [1, 2])
def test_no_reads_give_a_header_alone(mapped, genome, mates):
    assert mapped({"g": {"c": genome}}, *[{}] * mates, options=[]) == []
