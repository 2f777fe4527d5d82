import gzip
import random

import dnaio
import fuzz
import pytest
from fuzz import some

from readwhence.errors import InputError
from readwhence.formats.reads import ReadFiles, open_sample

pytestmark = pytest.mark.usefixtures("tiny_chunks")


def records(name, seed=0):
    rng = random.Random(seed)
    return [(name % number, some(rng, b"ACGTacgtN", rng.choice([0, 1, 31, 32, 60, 150]))) for number in range(100)]


def fasta(reads, width=1000):
    lines = ([b">" + name, *(bases[at : at + width] for at in range(0, len(bases), width))] for name, bases in reads)
    return b"".join(line + b"\n" for record in lines for line in record)


def read_all(*paths):
    return fuzz.read_all(*paths, threads=2, opener=open_sample)


def without_qualities(reads):
    return [(name, bases, b" " * len(bases), b"") for name, bases in reads]


READS = records(b"read%d a > b")
SAVED = {
    "plain": fasta(READS),
    "wrapped": fasta(READS, 60),
    "CRLF": fasta(READS, 60).replace(b"\n", b"\r\n"),
    "no final newline": fasta(READS)[:-1],
    "blank lines": b"\n" + fasta(READS, 7).replace(b"\n>", b"\n\n>") + b"\n\n",
    "byte-order mark": b"\xef\xbb\xbf" + fasta(READS),
    "gzip": gzip.compress(fasta(READS, 60)),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_reads(tmp_path, form):
    (tmp_path / "reads").write_bytes(SAVED[form])
    assert read_all(tmp_path / "reads") == [(read,) for read in without_qualities(READS)]


def test_wrapped_reads_are_those_that_dnaio_finds(tmp_path):
    (path := tmp_path / "reads.fasta").write_bytes(SAVED["wrapped"])
    with dnaio.open(path) as theirs:
        assert [read[:2] for (read,) in read_all(path)] == [(r.name.encode(), r.sequence.encode()) for r in theirs]


def test_pairs_come_from_two_files_or_from_one(tmp_path):
    first, second = records(b"read%d/1", 1), records(b"read%d/2", 2)
    both = [read for pair in zip(first, second, strict=True) for read in pair]
    for name, reads in {"1": first, "2": second, "both": both}.items():
        (tmp_path / name).write_bytes(fasta(reads, 60))
    expected = list(zip(without_qualities(first), without_qualities(second), strict=True))
    assert read_all(tmp_path / "1", tmp_path / "2") == read_all(tmp_path / "both") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b">a\nACGT\n>b\nAC=T\n", "record 2: the sequence holds a character that is not a base"),
        (b">a\nACGT>b\nACGT\n", "record 1: the sequence holds a character that is not a base"),
        (b">a\rACGT\r>b\rACGT\r", "record 1: the header holds a carriage return"),
        (b">NC_000913.3 E. coli\n" + b"ACGT" * 500, "a genome or an assembly, not reads. Genomes come before reads"),
    ],
    ids=["equals sign", "joined files", "old Mac", "genome"],
)
def test_what_is_not_reads_is_refused(tmp_path, text, message):
    (tmp_path / "reads").write_bytes(text)
    with pytest.raises(InputError, match=message):
        read_all(tmp_path / "reads")


def test_a_pool_needs_qualities(tmp_path):
    (tmp_path / "reads").write_bytes(SAVED["plain"])
    with pytest.raises(InputError, match="this is FASTA, but reads to demultiplex"):
        ReadFiles([tmp_path / "reads"])
