import bz2
import gzip
import lzma
import os
import random
import threading
import tracemalloc

import dnaio
import pytest
from fuzz import QUALITY_LETTERS, contents, read_all, some
from xopen import xopen

from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.formats import bgzf
from readwhence.formats.fastq import batch_of
from readwhence.formats.reads import ReadFiles, mate_files

pytestmark = pytest.mark.usefixtures("tiny_chunks")


def make_reads(name=b"read%d note", seed=0, count=200, longest=120):
    rng = random.Random(seed)
    lengths = [0, *(rng.randint(0, longest) for _ in range(count - 2)), longest]
    return [
        (name % number, some(rng, b"ACGTacgtN.", length), some(rng, QUALITY_LETTERS, length), b"")
        for number, length in enumerate(lengths)
    ]


def fastq(reads):
    return b"".join(b"@%b\n%b\n+\n%b\n" % read[:3] for read in reads)


READS = make_reads()
TEXT = fastq(READS)
EXPECTED = [(read,) for read in READS]
SAVED = {
    "plain": TEXT,
    "CRLF": TEXT.replace(b"\n", b"\r\n"),
    "no final newline": TEXT[:-1],
    "trailing blank lines": TEXT + b"\n \r\n" * 500,
    "byte-order mark": b"\xef\xbb\xbf" + TEXT,
    "gzip": gzip.compress(TEXT),
    "gzip members": gzip.compress(TEXT[:777]) + gzip.compress(b"", mtime=0) + gzip.compress(TEXT[777:]),
    "BGZF joined": bgzf.compress(TEXT[:777]) + bgzf.END + bgzf.compress(TEXT[777:]) + bgzf.END,
    "bzip2": bz2.compress(TEXT),
    "xz": lzma.compress(TEXT),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="my reads"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def warnings_of(*paths):
    with ReadFiles(paths) as files:
        list(files.batches(Workers(1), "Reading"))
    return files.warnings


def refusal(*paths, threads=1):
    with pytest.raises(InputError) as raised:
        read_all(*paths, threads=threads)
    return raised.value


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_reads(saved, form):
    path = saved(SAVED[form])
    assert read_all(path) == EXPECTED
    assert warnings_of(path) == []


@pytest.mark.parametrize("form", ["plain", "gzip", "xz"])
def test_pipes(tmp_path, form):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[SAVED[form]], daemon=True).start()
    assert read_all(pipe, threads=2) == EXPECTED


@pytest.mark.parametrize("threads", [1, 2])
def test_one_program_feeds_both_mates(tmp_path, monkeypatch, threads):
    monkeypatch.setattr("readwhence.formats.records.CHUNK_BYTES", 1 << 20)  # more than a pipe holds
    pipes = [tmp_path / "R1", tmp_path / "R2"]
    for pipe in pipes:
        os.mkfifo(pipe)

    def feed():
        with pipes[1].open("w") as second, pipes[0].open("w") as first:
            for number in range(5000):
                for file in (first, second):
                    file.write(f"@{number}\n{'A' * 200}\n+\n{'I' * 200}\n")

    threading.Thread(target=feed, daemon=True).start()
    assert len(read_all(*pipes, threads=threads)) == 5000


def test_a_pause_in_non_blocking_input_is_not_its_end(monkeypatch):
    source, sink = os.pipe()
    os.set_blocking(source, False)
    threading.Timer(0.2, lambda: (os.write(sink, b"@r\nA\n+\nI\n"), os.close(sink))).start()
    with os.fdopen(source) as file:
        monkeypatch.setattr("sys.stdin", file)
        assert len(read_all("-")) == 1


def test_standard_input(saved, monkeypatch):
    with saved(SAVED["gzip"]).open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert read_all("-") == EXPECTED


@pytest.mark.parametrize("content", [b"", b"\n\n", gzip.compress(b"", mtime=0), bgzf.END])
def test_empty_files(saved, content):
    assert read_all(saved(content), saved(content, "mates")) == []


def test_real_files_read_as_dnaio_reads_them(real_data, monkeypatch):
    monkeypatch.setattr("readwhence.formats.records.CHUNK_BYTES", 50_000)
    for name in ["iontorrent_DH10B", "nanopore_MG1655", "illumina_ERR1619561_R2"]:
        with dnaio.open(path := real_data / f"reads/{name}.fastq.gz") as file:
            theirs = [((r.name.encode(), r.sequence.encode(), r.qualities.encode(), b""),) for r in file]
        assert read_all(path) == theirs


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_damaged_compression_is_never_read_as_something_else(tmp_path, suffix):
    with xopen(path := tmp_path / f"r.fq.{suffix}", "wb", threads=0) as file:
        file.write(TEXT)
    assert read_all(path) == EXPECTED
    whole = path.read_bytes()
    for size in [*range(1, 12), *range(12, len(whole), 997), *range(len(whole) - 9, len(whole))]:
        path.write_bytes(whole[:size])
        assert refusal(path).file == str(path)
    for at in range(20, len(whole) - 20, 997) if suffix != "zst" else []:  # zstd's checksum is optional
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        assert refusal(path).file == str(path)


def test_bgzf_without_its_end_marker_is_read_with_a_warning(saved, tmp_path):
    """bcl2fastq writes such files."""
    path = saved(bgzf.compress(TEXT))
    assert read_all(path) == EXPECTED
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[path.read_bytes()], daemon=True).start()
    assert [warning.split(". ")[0] for warning in warnings_of(path, pipe)] == [
        f"{name} has no BGZF end marker" for name in (path, pipe)
    ]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (b"@r", "ends in the middle"),
        (b"@r\nACGT\n", "ends in the middle"),
        (b"@r\nACGT\n+\nIII", "ends in the middle"),
        (b"@r\nACGT\n+\nIII\n", "differ in length"),
        (b"@r\nACGT\n+\nIIIII", "differ in length"),
        (b"@r\nAC\nGT\n+\nII\nII\n", "must start with +"),
        (b"@r\nAC\0T\n+\nIIII\n", "not a base"),
        (b"@r\nACGT\n+\nII I\n", "outside ! to ~"),
        (b"r\nACGT\n+\nIIII\n", "must start with @"),
    ],
)
@pytest.mark.parametrize("threads", [1, 2])
def test_damaged_records_are_named(saved, record, cause, threads):
    error = refusal(path := saved(TEXT + record), threads=threads)
    assert cause in error.cause
    assert (error.file, error.record) == (str(path), len(READS) + 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(b">chromosome\nACGT\n"), "FASTA"),
        (b"@HD\tVN:1.6\n@SQ\tSN:c\tLN:9\n", "SAM"),
        (b"CRAM\3\0", "CRAM"),
        (TEXT.decode().encode("utf-16"), "UTF-16"),
    ],
    ids=range(4),
)
def test_other_formats_are_named(saved, content, cause):
    assert cause in refusal(saved(content)).cause


def test_an_endless_record_is_refused(saved, monkeypatch):
    monkeypatch.setattr("readwhence.formats.records.MAX_RECORD_BYTES", 10_000)
    assert "longer than the limit" in refusal(saved(b"@r\n" + b"A" * 100_000)).cause


def test_blank_lines_do_not_pile_up_in_memory(saved):
    path = saved(b"\n" * 2_000_000 + fastq(READS[:2]))
    assert read_all(path) == EXPECTED[:2]
    tracemalloc.start()
    read_all(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 500_000


@pytest.mark.parametrize("threads", [1, 2, 8])
@pytest.mark.parametrize("name", ["r%d {}:N:0:1", "r%d/{}", "SRR1.%d.{} length=9", "SRR1.%d 7/{}"])
def test_files_are_read_in_step(saved, name, threads):
    sizes = {1: 8, 2: 300, 3: 20}
    files = [make_reads(name.format(mate).encode(), mate, longest=size) for mate, size in sizes.items()]
    paths = [saved(fastq(reads), f"file{number}") for number, reads in enumerate(files)]
    assert read_all(*paths, threads=threads) == list(zip(*files, strict=True))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("kept", [0, 1, 150, 199])
def test_files_of_different_lengths(saved, kept, threads):
    whole, short = saved(TEXT), saved(fastq(READS[:kept]), "short")
    for paths in [(whole, short), (short, whole)]:
        error = refusal(*paths, threads=threads)
        assert (error.file, error.record) == (str(short), kept + 1)


@pytest.mark.parametrize("name", [b"read%d", b"SRR1.%d", b"SRR1.%d.1"])
def test_files_out_of_step(saved, name):
    reads = make_reads(name)
    swapped = [*reads[:3], reads[4], reads[3], *reads[5:]]
    error = refusal(saved(fastq(reads)), mates := saved(fastq(swapped), "mates"))
    assert "out of step" in error.cause
    assert (error.file, error.record) == (str(mates), 4)


def test_one_file_given_twice(saved, tmp_path):
    (link := tmp_path / "link").symlink_to(path := saved(TEXT))
    with pytest.raises(InputError, match="both mates"):
        mate_files(path, link)
    assert read_all(path, link) == list(zip(READS, READS, strict=True))
    assert warnings_of(path, link) == [f"{path} is given twice."]
    os.mkfifo(pipe := tmp_path / "pipe")
    assert "named twice" in refusal(pipe, pipe).cause
    assert "named twice" in refusal("-", "-").cause


def test_reads_in_memory():
    assert contents(batch_of(["AC", ""])) == [(b"0", b"AC", b"55", b""), (b"1", b"", b"", b"")]
    with pytest.raises(InputError, match=r"record 2.*differ in length"):
        batch_of(["A", "AC"], ["I", "I"])
