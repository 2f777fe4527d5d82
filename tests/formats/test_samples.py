"""Assemblies, BAM in any order, kinds of reads, and the samples of folders and tables."""

import gzip
import random

import pysam
import pytest
from fuzz import read_all, some

from readwhence.errors import InputError
from readwhence.formats import bam_mates, records
from readwhence.formats.read_kinds import ASSEMBLY, ReadKind
from readwhence.formats.sample_files import SampleFiles
from readwhence.formats.samples import sample_from, samples_from

ONT_NAME = "0a1b2c3d-0000-1111-2222-0123456789ab"


def bases(length, seed=0):
    return some(random.Random(seed), b"ACGT", length).decode()


def fragments(path, threads=2):
    return read_all(path, threads=threads, opener=SampleFiles)


def kind_of(path):
    with SampleFiles([path]) as files:
        return files.kind


@pytest.mark.parametrize("chunk_bytes", [50, 1 << 20])
def test_pieces_tile_each_contig_once(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(records, "CHUNK_BYTES", chunk_bytes)
    contigs = {f"contig_{n}": bases(length, n) for n, length in enumerate([12_345, *[0] * 9, 1, 1000, 1001])}
    lines = ([f">{name} x", *(text[at : at + 70] for at in range(0, len(text), 70))] for name, text in contigs.items())
    (path := tmp_path / "a.fasta").write_text("\n".join(line for record in lines for line in record))
    joined = dict.fromkeys(contigs, "")
    for ((name, piece, qualities, _),) in fragments(path):
        contig, place = name.decode().split(":")
        assert place == f"{len(joined[contig]) + 1}-{len(joined[contig]) + len(piece)}"
        assert min(500, len(contigs[contig])) <= len(piece) <= 1000 and qualities == b"I" * len(piece)
        joined[contig] += piece.decode()
    assert joined == contigs


@pytest.mark.parametrize(
    ("header", "lengths", "expected"),
    [
        ("NODE_1_length_5000_cov_7.5", [5000, 300], ASSEMBLY),
        ("NODE_4_length_98_cov_539.14_refined", [98, 5000], ASSEMBLY),
        ("contig_1_pilon_pilon", [5000, 300], ASSEMBLY),
        ("contig00001 len=5000", [5000, 300], ASSEMBLY),
        ("Contig_1_45.3", [300, 5000], ASSEMBLY),
        ("k141_7 flag=1", [300, 5000], ASSEMBLY),
        ("1 length=5000 depth=1.00x", [5000, 300], ASSEMBLY),
        ("NZ_JAAXYZ010000001.1 Listeria", [5000, 300], ASSEMBLY),
        ("mine", [3000, 120_000, 9000], ASSEMBLY),
        ("virus", [9000], ASSEMBLY),
        ("mine", [9000, 20_000], ReadKind(None, True, False)),
        (ONT_NAME, [120_000, 300], ReadKind("ONT", True, False)),
        ("m64011_190830_220126/1/ccs", [15_000], ReadKind("PACBIO", True, False)),
        ("SRR1234567.1", [9000, 20_000], ReadKind(None, True, False)),
        ("contig_1", [150, 150], ReadKind(None, False, False)),
        ("SRR1.5 M02143:61:000000000-BGW9N:1:1101:16803:1162/1", [150], ReadKind("ILLUMINA", False, False)),
    ],
)
def test_kinds_of_fasta(tmp_path, header, lengths, expected):
    headers = [header, "second", "third"]
    (tmp_path / "x").write_text("".join(f">{h}\n{bases(n)}\n" for h, n in zip(headers, lengths, strict=False)))
    assert kind_of(tmp_path / "x") == expected


def test_kinds_of_fastq(tmp_path):
    (tmp_path / "ion").write_text("@0JU8V:01308:00107\nACGT\n+\nIIII\n")
    (tmp_path / "empty").touch()
    assert (kind_of(tmp_path / "ion"), kind_of(tmp_path / "empty")) == (ReadKind("IONTORRENT"), None)


@pytest.fixture
def sorted_bam(tmp_path):
    """Pairs near and far, orphans, single reads and secondary records; and each primary read as it was sequenced."""
    rng, lines, reads = random.Random(1), [], []
    for number in range(600):
        flags = rng.choice([[65, 145], [81, 129], [65, 145, 321], [65], [129], [0], [16, 2048]])
        start = rng.randint(1, 9000)
        for flag in flags:
            text, place = bases(40, rng.random()), start + rng.choice([0, 50, 200, 200, 5000])
            lines.append(f"r{number}\t{flag}\tc\t{place}\t60\t40M\t*\t0\t0\t{text}\t{'I' * 40}\n")
            if not flag & 0x900:
                sequenced = text[::-1].translate(str.maketrans("ACGT", "TGCA")) if flag & 16 else text
                reads.append((f"r{number}".encode(), sequenced.encode()))
    (tmp_path / "in.sam").write_text("@SQ\tSN:c\tLN:20000\n@RG\tID:1\tPL:illumina\n" + "".join(lines))
    pysam.sort("-o", str(tmp_path / "sorted.bam"), str(tmp_path / "in.sam"))
    return tmp_path / "sorted.bam", reads


@pytest.mark.parametrize("chunk_bytes", [100, 3000, 1 << 20])
def test_sorted_bam_gives_every_read_once_beside_its_mate(sorted_bam, monkeypatch, chunk_bytes):
    monkeypatch.setattr(records, "CHUNK_BYTES", chunk_bytes)
    path, reads = sorted_bam
    by_name = {}
    for read in reads:
        by_name.setdefault(read[0], []).append(read)
    assert sorted([read[:2] for read in row] for row in fragments(path)) == sorted(by_name.values())
    assert fragments(path, threads=1) == fragments(path)
    assert kind_of(path) == ReadKind("ILLUMINA")
    with SampleFiles([path]) as files:
        assert len({len(mates) for mates in files.first_batches()}) == 1


def test_mates_too_far_apart_count_as_single_reads(sorted_bam, monkeypatch):
    path, reads = sorted_bam
    pairs = sum(len(row) == 2 for row in fragments(path))
    monkeypatch.setattr(records, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(bam_mates, "MOST_WAITING_BYTES", 4000)
    found = fragments(path)
    assert sorted(read[:2] for row in found for read in row) == sorted(reads)
    assert 0 < sum(len(row) == 2 for row in found) < pairs


def fill(folder, names):
    """FASTA files are assemblies. All the others start with the same read, unless their name holds `own`."""
    for name in names.split():
        text = f">contig_1\n{bases(2000)}\n" if ".fasta" in name else f"@{name if 'own' in name else 'r'}\nA\n+\nI\n"
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return folder


def layout(sample):
    return sorted("+".join(path.name for path in paths) for paths in sample.file_sets)


@pytest.mark.parametrize(
    "expected",
    [
        {"a_R1": "a_R1_S1_L001_R1_001.fq+a_R1_S1_L001_R2_001.fq a_R1_S1_L002_R1_001.fq+a_R1_S1_L002_R2_001.fq"},
        {"a": "a_S1_R1_001.fastq.gz", "a_2": "a_2_S2_R1_001.fastq.gz"},
        {"SRR1": "SRR1.fastq SRR1_1.fastq+SRR1_2.fastq", "SRR2": "SRR2_1.fastq", "SRR3": "SRR3.fastq"},
        {"iso_1": "iso_1.fasta", "iso_2": "iso_2.fasta", "GCF_000005845.2": "GCF_000005845.2.fasta.gz"},
        {"a": "a_1P.fq+a_2P.fq a_1U.fq a_2U.fq"},
        {"a": "a_R1_paired.fq+a_R2_paired.fq a_R1_unpaired.fq a_R2_unpaired.fq"},
        {"a": "a_R1_unpaired_1.fq a_R1_val_1.fq+a_R2_val_2.fq a_R2_unpaired_2.fq"},
        {"a": "a.R1.fq+a.R2.fq a.singletons.fq", "b": "b_R1.nohost.fq+b_R2.nohost.fq"},
        {"a_R1_x": "a_R1_x_R1.fq+a_R1_x_R2.fq", "day_7": "day_7.fq", "s_1": "s_1_R1.fq", "s_2": "s_2_R1.fq"},
    ],
    ids=lambda expected: next(iter(expected.values()))[:20],
)
def test_samples_of_a_folder(tmp_path, expected):
    samples, warnings = samples_from(fill(tmp_path, " ".join(expected.values()).replace("+", " ")))
    assert {sample.name: " ".join(layout(sample)) for sample in samples} == expected
    assert not warnings


def test_what_is_no_sample_is_named(tmp_path):
    others = "a_S1_I1_001.fq Undetermined_S0_R1_001.fq notes.txt unclassified/x_0.fq old/b.fq"
    parts = " ".join(f"barcode01/FAX_pass_barcode01_ab_own_{number}.fq" for number in range(3))
    samples, warnings = samples_from(fill(tmp_path, f"a_S1_R1_001.fq ._a.fq {parts} {others}"))
    assert [(sample.name, len(sample.file_sets)) for sample in samples] == [("a", 1), ("barcode01", 3)]
    assert all(name.split("/")[0] in " ".join(warnings) for name in others.split())


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("a_R2.fq", "a_R2.fq is not the second file of a pair"),
        ("a_R1.fq a_R2.fq a_R3.fq", "a_R3.fq is not the second file"),
        ("a_R1.fq a_R1.fq.gz", "may hold the same reads"),
        ("own_1.fq own_2.fq", "could be mates, parts of one sample or two samples"),
        ("a_S1_R1_001.fq a_S2_R1_001.fq", "different sample numbers"),
        ("a_R1.fq a_R1.trimmed.fq", "before and after trimming"),
        ("a_R1.fq a_L001_R1.fq", "by lane and joined"),
        ("SRR1.fasta SRR1_1.fq SRR1_2.fq", "in two forms"),
        ("a.fq A.fq", "would share its files"),
        ("fastq_pass/a.fq", "holds no sample's.*fastq_pass"),
    ],
)
def test_ambiguous_folders_are_refused(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        samples_from(fill(tmp_path, names))


def test_a_folder_of_one_sample(tmp_path):
    fill(tmp_path, "p7/a_L001_R1.fq p7/a_L001_R2.fq p7/a_L002_R1.fq p7/a_L002_R2.fq p7/nanopore.fq")
    sample, _ = sample_from(tmp_path / "p7")
    assert (sample.name, layout(sample)) == (
        "p7",
        ["a_L001_R1.fq+a_L001_R2.fq", "a_L002_R1.fq+a_L002_R2.fq", "nanopore.fq"],
    )


@pytest.mark.parametrize("names", ["a_R1.fq b_R1.fq", "a.fasta b.fasta", "barcode01.fq barcode02.fq"])
def test_a_folder_of_several_samples_is_not_one(tmp_path, names):
    with pytest.raises(InputError, match="several samples"):
        sample_from(fill(tmp_path, names))


@pytest.mark.parametrize(
    "table",
    [
        "sample,fastq_1,fastq_2\nx,a.fq,b.fq\nx,c.fq,\n",
        "sample,group,short_reads_1,short_reads_2,long_reads\nx,0,a.fq,b.fq,c.fq\n",
        "ID\tR1\tR2\tLongFastQ\tFast5\nx\ta.fq\tb.fq\tNA\tNA\nx\tNA\tNA\tmore\tNA\n",
        "sample,fastq_1,fastq_2,fasta\nx,a.fq,b.fq,\nx,,,c.fq\n",
    ],
)
def test_tables_of_nf_core(tmp_path, table):
    (fill(tmp_path, "a.fq b.fq c.fq more/c.fq") / "list.csv").write_text(table)
    (sample,), warnings = samples_from(tmp_path / "list.csv")
    assert (sample.name, layout(sample), warnings) == ("x", ["a.fq+b.fq", "c.fq"], [])
