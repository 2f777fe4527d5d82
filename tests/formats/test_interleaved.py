"""Pairs stay pairs: interleaved FASTQ, and the ways of naming mates."""

import gzip
import os
import threading
from random import Random

import pytest
from demux.pools import Pool, read_bam, read_fastq, write_fastq
from fuzz import read_all
from mapping.samples import body, dna, mirrored, records_of, write_fasta

from readwhence.errors import InputError
from readwhence.formats.reads import ReadFiles

NAMINGS = [
    "r{0}/{1}",
    "r{0}",
    "M:1:FC:1:1101:{0}:9 {1}:N:0:ACGT",
    "SRR1.{0}.{1} {0} length=9",
    "SRR1.{0} {0} length=9",
    "ERR1.{0} name{0}/{1}",
]


def headers(naming, pairs=100):
    return [naming.format(number, mate) for number in range(1, pairs + 1) for mate in (1, 2)]


def saved(path, names):
    return write_fastq(path, names, ["ACGT" * (number % 50) for number in range(len(names))])


def headers_read(*paths, threads=1):
    return [tuple(read[0].decode() for read in cluster) for cluster in read_all(*paths, threads=threads)]


def in_twos(values):
    return list(zip(values[::2], values[1::2], strict=True))


@pytest.mark.usefixtures("tiny_chunks")
class TestReading:
    @pytest.mark.parametrize("threads", [1, 2])
    @pytest.mark.parametrize("pairs", [1, 100])
    @pytest.mark.parametrize("naming", NAMINGS)
    def test_neighbouring_mates_are_pairs(self, tmp_path, naming, pairs, threads):
        names = headers(naming, pairs)
        assert headers_read(saved(tmp_path / "both.fq", names), threads=threads) == in_twos(names)

    def test_a_pipe_of_mates_longer_than_a_chunk(self, tmp_path):
        names = headers("r{}/{}")
        content = gzip.compress(write_fastq(tmp_path / "both.fq", names, ["A" * 900] * len(names)).read_bytes())
        os.mkfifo(pipe := tmp_path / "pipe")
        threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
        assert headers_read(pipe, threads=2) == in_twos(names)

    def test_the_read_number_says_which_mate_is_first(self, tmp_path):
        path = saved(tmp_path / "both.fq", ["a/2", "a/1", "b/1", "b/2"])
        assert headers_read(path) == [("a/1", "a/2"), ("b/1", "b/2")]

    @pytest.mark.parametrize("count", [2, 3, 100])
    @pytest.mark.parametrize("naming", ["SRR1.{}", "SRR1.{}.1", "NC_000913.3.{}", "r{}/1", "same/1", "same 1:N:0:{}"])
    def test_single_reads_stay_single(self, tmp_path, naming, count):
        names = [naming.format(number + 1) for number in range(count)]
        assert headers_read(saved(tmp_path / "reads.fq", names)) == [(name,) for name in names]

    @pytest.mark.parametrize("names", [["read"] * 100, [*"aabcdefgghij"], [f"read/{n}" for n in range(1, 99)]])
    def test_names_that_merely_repeat_are_not_pairs(self, tmp_path, names):
        assert headers_read(saved(tmp_path / "reads.fq", names)) == [(name,) for name in names]

    @pytest.mark.parametrize("lost", [[0], [1], [90], [91, 92], [199]])
    @pytest.mark.parametrize("naming", NAMINGS)
    def test_an_orphan_is_refused_by_its_record(self, tmp_path, naming, lost):
        names = [name for number, name in enumerate(headers(naming)) if number not in lost]
        with pytest.raises(InputError, match="has no mate next to it") as raised:
            read_all(saved(tmp_path / "both.fq", names))
        assert raised.value.record == lost[0] // 2 * 2 + 1

    def test_index_files_hold_one_record_for_each_pair(self, tmp_path):
        names, indices = headers("SRR1.{}.{}"), [f"SRR1.{number}.3" for number in range(1, 101)]
        paths = saved(tmp_path / "both.fq", names), saved(tmp_path / "I1.fq", indices)
        assert headers_read(*paths) == [(*pair, index) for pair, index in zip(in_twos(names), indices, strict=True)]
        with ReadFiles(paths) as files:
            assert files.is_paired_in_one_file
            assert [batch.name(0) for batch in next(files.preview())] == ["SRR1.1"] * 3

    def test_phred64(self, tmp_path):
        with ReadFiles([write_fastq(tmp_path / "both.fq", ["a", "a"], ["AC", "GT"], "h")], phred64=True) as files:
            assert next(files.preview())[1].data[:22].tobytes() == b"@a\nAC\n+\nII\n@a\nGT\n+\nII\n"


@pytest.mark.parametrize("naming", NAMINGS)
def test_pairs_after_single_reads_are_refused(tmp_path, naming):
    path = saved(tmp_path / "mixed.fq", [*(f"single{number}" for number in range(40)), *headers(naming)])
    with pytest.raises(InputError, match=r"record 41: .* is followed by its mate"):
        read_all(path)


@pytest.fixture
def sample(tmp_path):
    """A genome, and the mates of 100 fragments of it in turn."""
    genome = dna(Random(0), 5000)
    fragments = [genome[start : start + 300] for start in range(0, 4000, 40)]
    reads = [read for fragment in fragments for read in (fragment[:100], mirrored(fragment)[:100])]
    return write_fasta(tmp_path / "g.fa", {"c": genome}), reads


def three_files(folder, names, reads):
    parts = {"both": slice(None), "R1": slice(0, None, 2), "R2": slice(1, None, 2)}
    return [write_fastq(folder / f"{name}.fq", names[part], reads[part]) for name, part in parts.items()]


@pytest.mark.parametrize(("naming", "shared"), [("r{}/{}", "r{}"), ("SRR1.{}.{}", "SRR1.{}"), ("a.b.{0}", "a.b.{}")])
def test_map_gives_mates_one_name_from_one_file_or_two(cli, tmp_path, sample, naming, shared):
    fasta, reads = sample
    both, *apart = three_files(tmp_path, headers(naming), reads)
    cli("map", fasta, both, "--sample", "s", "-o", sam := tmp_path / "out.sam")
    assert [(record.query_name, record.is_proper_pair) for record in records_of(sam)] == [
        (name, True) for name in headers(shared)
    ]
    assert body(sam.read_text()) == body(cli("map", fasta, *apart, "--sample", "s").out)
    assert "interleaved pairs, but a file of mates" in cli("map", fasta, both, apart[1], code=1).err


def test_map_keeps_the_names_of_single_sra_reads(cli, tmp_path, sample):
    fasta, reads = sample
    names = [f"SRR1.{number + 1}" for number in range(len(reads))]
    cli("map", fasta, write_fastq(tmp_path / "reads.fq", names, reads), "-o", sam := tmp_path / "out.sam")
    assert [(record.query_name, record.is_paired) for record in records_of(sam)] == [(name, False) for name in names]


def test_strains_calls_the_same_from_one_file_or_two(cli, tmp_path, sample):
    fasta, reads = sample
    both, *apart = three_files(tmp_path, headers("r{}/{}"), reads)
    for name, files in {"one": [both], "two": apart}.items():
        cli("strains", fasta, *files, "--sample", "s", "-o", tmp_path / name)
    assert (tmp_path / "one/strains.tsv").read_text() == (tmp_path / "two/strains.tsv").read_text()


def test_demux_writes_both_mates_of_an_interleaved_file(cli, tmp_path):
    pool = Pool(tmp_path)
    names = [name for name in pool.names for _ in range(2)]
    reads = [read for pair in zip(pool.r1, pool.r2, strict=True) for read in pair]
    pool.demux(cli, "--r1", write_fastq(tmp_path / "both.fq", names, reads), *pool.files("i1", "i2"))
    for sample in "abc":
        assert pool.bases(sample, "R1") == pool.of(sample, pool.r1)
        assert pool.bases(sample, "R2") == pool.of(sample, pool.r2)


def test_deml_writes_both_mates_of_an_interleaved_file(cli, tmp_path):
    pool = Pool(tmp_path)
    names = [name for name in pool.names for _ in range(2)]
    both = write_fastq(tmp_path / "both.fq", names, [r for pair in zip(pool.r1, pool.r2, strict=True) for r in pair])
    (table := tmp_path / "table.txt").write_text(f"#Index1\tName\n{pool.i1[0]}\ta\n{pool.i1[1]}\tb\n{pool.i1[2]}\tc\n")
    cli("deml", "-i", table, "-f", both, "-if1", pool.files("i1")[1], "-o", tmp_path / "x")
    assert [bases for _, bases, _ in read_fastq(tmp_path / "x_a_r2.fq.gz")] == pool.of("a", pool.r2)


def sra_files(pool):
    for number, read in enumerate(["r1", "r2", "i1", "i2"], 1):
        names = [f"SRR1.{spot}.{number}" for spot in range(len(pool.names))]
        yield from (f"--{read}", write_fastq(pool.folder / f"{read}.fq", names, getattr(pool, read)))


def test_demux_gives_sra_mates_one_name_in_bam(cli, tmp_path):
    pool = Pool(tmp_path)
    pool.demux(cli, *sra_files(pool), "--format", "bam")
    names = pool.of("a", [f"SRR1.{spot}" for spot in range(len(pool.names))])
    assert in_twos([record.query_name for record in read_bam(pool.out / "a.bam")[1]]) == [(n, n) for n in names]


@pytest.mark.parametrize("is_sra", [False, True])
def test_every_file_of_a_cluster_names_its_umi(cli, tmp_path, is_sra):
    pool = Pool(tmp_path)
    pool.demux(cli, *(sra_files(pool) if is_sra else pool.files()), "--r1-structure", "6M+T")
    paths = [pool.out / f"a_{read}.fastq.gz" for read in ("R1", "R2", "I1", "I2")]
    names = [f"SRR1.{spot}" for spot in range(len(pool.names))] if is_sra else pool.names
    for number, path in enumerate(paths, 1):
        suffix = f".{number}" if is_sra else ""
        expected = [f"{name}:{read[:6]}{suffix}" for name, read in zip(names, pool.r1, strict=True)]
        assert [header for header, _, _ in read_fastq(path)] == pool.of("a", expected)
    assert len(read_all(*paths)) == len(pool.of("a", names))
