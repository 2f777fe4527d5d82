import bz2
import gzip
import io
import lzma
import random
import sys
from contextlib import closing

import pytest

from readwhence.errors import InputError
from readwhence.formats import bgzf
from readwhence.formats.fasta import read_fasta
from readwhence.formats.stream import Stream

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COMPRESSORS = {
    "gz": gzip.compress,
    "bgz": bgzf.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda text: zstd.compress(text, options={zstd.CompressionParameter.checksum_flag: 1}),
}
PARTS = [bytes(random.Random(seed).choices(b"ACGT", k=300)) for seed in range(3)]
WHOLE = b"".join(PARTS)


def content(path, compressed):
    """What is read of a file, or None if it is refused."""
    path.write_bytes(compressed)
    with closing(Stream(path)) as stream:
        try:
            buffer, size = stream.look(1 << 20)
        except InputError as error:
            assert "compressed data" in error.cause and error.file == str(path)
            return None
    return buffer[:size].tobytes()


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_damage_or_a_cut_anywhere_in_a_later_stream_loses_nothing_in_silence(tmp_path, suffix):
    path = tmp_path / f"reads.{suffix}"
    first, second, third = map(COMPRESSORS[suffix], PARTS)
    assert content(path, first + COMPRESSORS[suffix](b"") + second + third) == WHOLE
    for at in range(len(second)):
        for byte in (0, second[at] ^ 0x55):
            damaged = second[:at] + bytes([byte]) + second[at + 1 :]
            assert content(path, first + damaged + third) in (None, WHOLE), at  # some header fields do not matter
        assert content(path, first + second[: max(at, 1)]) is None, at
    assert content(path, first + PARTS[1]) is None


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_the_content_decides_and_not_the_name(tmp_path, suffix):
    skippable_frame = b"\x50\x2a\x4d\x18\x04\0\0\0size"
    forms = [WHOLE, skippable_frame + zstd.compress(WHOLE), *(compress(WHOLE) for compress in COMPRESSORS.values())]
    assert {content(tmp_path / f"reads.{suffix}", form) for form in forms} == {WHOLE}


@pytest.mark.parametrize("zeros", [4, 8, 200_000])
def test_xz_padding_is_read_through(tmp_path, zeros):
    assert content(tmp_path / "reads.xz", b"".join(lzma.compress(part) + bytes(zeros) for part in PARTS)) == WHOLE
    assert content(tmp_path / "reads.xz", bytes(zeros + 1).join(map(lzma.compress, PARTS))) is None


@pytest.mark.parametrize("suffix", ["xz", "bz2"])
def test_streams_that_straddle_reads(tmp_path, monkeypatch, suffix):
    compressed = b"".join(map(COMPRESSORS[suffix], PARTS))
    for size in (1, 7, len(COMPRESSORS[suffix](PARTS[0]))):
        monkeypatch.setattr("readwhence.formats.compression._READ_BYTES", size)
        assert content(tmp_path / "reads", compressed) == WHOLE


@pytest.mark.parametrize("private", [{}, {"_buffer": b"something else"}])
def test_gzip_is_read_without_its_private_buffer(tmp_path, monkeypatch, private):
    changed = type("ChangedGzipFile", (io.BytesIO,), private)
    monkeypatch.setattr("readwhence.formats.compression.xopen", lambda *_, **__: changed(WHOLE))
    assert content(tmp_path / "reads.gz", gzip.compress(WHOLE)) == WHOLE


@pytest.mark.parametrize("suffix", ["xz", "bz2"])
def test_a_genome_keeps_all_its_streams(tmp_path, suffix):
    first, second = (COMPRESSORS[suffix](b">contig%d\n%b\n" % (number, PARTS[number])) for number in range(2))
    (path := tmp_path / f"genome.fasta.{suffix}").write_bytes(first + bytes(4 if suffix == "xz" else 0) + second)
    assert [contig.letters.tobytes() for contig in read_fasta(path)] == PARTS[:2]
    path.write_bytes(first + b"?" + second[1:])
    with pytest.raises(InputError, match="damaged"):
        read_fasta(path)
