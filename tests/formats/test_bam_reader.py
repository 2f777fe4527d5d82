import array
import gzip
import os
import random
import threading

import pysam
import pytest
from fuzz import read_all

from readwhence.errors import InputError
from readwhence.formats import bgzf
from readwhence.formats.reads import ReadFiles

pytestmark = pytest.mark.usefixtures("tiny_chunks")

HEADER = {"SQ": [{"SN": f"contig{number}", "LN": 1000 + number} for number in range(5000)]}
FIRST, SECOND = 0x41, 0x81


def write_bam(path, flags, names=None):
    """Returns the name, bases and qualities of each primary record, as pysam says they were sequenced."""
    rng, primaries = random.Random(1), []
    with pysam.AlignmentFile(path, "wb", header=HEADER) as file:
        for name, flag in zip(names or map(str, range(len(flags))), flags, strict=True):
            record, length = pysam.AlignedSegment(file.header), rng.randint(1, 100)
            record.query_name, record.flag = name, flag
            record.query_sequence = "".join(rng.choices("ACGTN", k=length))
            record.query_qualities = array.array("B", rng.choices(range(94), k=length))
            record.set_tags([("RG", "group"), ("ZM", array.array("h", [1, 2]))])
            file.write(record)
            qualities = bytes(quality + 33 for quality in record.get_forward_qualities())
            if not flag & 0x900:
                tags = b"RGZgroup\0ZMBs\2\0\0\0\1\0\2\0"
                primaries.append((name.encode(), record.get_forward_sequence().encode(), qualities, tags))
    return primaries


@pytest.fixture
def path(tmp_path):
    return tmp_path / "reads.bam"


def test_single_reads_come_back_as_sequenced(path):
    reads = write_bam(path, [4, 16, 0x200, *[0x100] * 30, 0x810] * 10)
    assert read_all(path) == [(read,) for read in reads]
    with ReadFiles([path]) as files:
        assert files.bam_header.contigs == [(line["SN"], line["LN"]) for line in HEADER["SQ"]]


@pytest.mark.parametrize("threads", [1, 2])
def test_mates_pair_up_across_chunks_and_secondary_records(path, threads):
    flags = [FIRST, FIRST | 0x100, SECOND | 16, SECOND, SECOND | 0x800, FIRST] * 50
    reads = write_bam(path, flags, [f"pair{number // 3}" for number in range(len(flags))])
    pairs = list(zip(reads[::2], reads[1::2], strict=True))
    assert read_all(path, threads=threads) == [pair[:: -1 if n % 2 else 1] for n, pair in enumerate(pairs)]


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ([FIRST, SECOND, FIRST], "aab"),
        ([FIRST, FIRST, SECOND, SECOND], "abab"),
        ([FIRST, SECOND], "ab"),
        ([FIRST, SECOND, 4, 4], "aabc"),
        ([4, FIRST, SECOND], "abb"),
    ],
)
def test_mates_apart_are_refused(path, flags, names):
    write_bam(path, flags, names)
    with pytest.raises(InputError, match="samtools collate"):
        read_all(path)


def test_no_records(path):
    write_bam(path, [])
    assert read_all(path) == []


def test_truncation(path):
    write_bam(path, [4] * 20)
    whole = path.read_bytes()
    content = gzip.decompress(whole)
    for cut, message in [
        (whole[: -len(bgzf.END)], "end marker is missing"),
        (whole[:-100], "cut short"),
        (bgzf.compress(content[:-5]) + bgzf.END, "record 20: the file ends in the middle"),
        (bgzf.compress(content[:90_000]) + bgzf.END, "header is damaged or cut short"),
    ]:
        path.write_bytes(cut)
        with pytest.raises(InputError, match=message):
            read_all(path)


def test_a_piped_file_cut_between_blocks(path, tmp_path):
    write_bam(path, [4] * 20)
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[path.read_bytes()[: -len(bgzf.END)]], daemon=True).start()
    with pytest.raises(InputError, match="end marker is missing"):
        read_all(pipe)


def test_bam_is_given_alone(path, tmp_path):
    write_bam(path, [4])
    (tmp_path / "mates.fq").touch()
    with pytest.raises(InputError, match="alone"):
        read_all(tmp_path / "mates.fq", path)


@pytest.mark.parametrize("size", [0, 1, bgzf.BLOCK_CONTENT, 3 * bgzf.BLOCK_CONTENT + 1])
def test_htslib_reads_our_bgzf_of_incompressible_bytes(path, size):
    content = random.Random(size).randbytes(size)
    path.write_bytes(bgzf.compress(content) + bgzf.END)
    with pysam.BGZFile(str(path), "rb") as file:
        assert file.read() == gzip.decompress(path.read_bytes()) == content
