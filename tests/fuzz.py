"""Random, mostly damaged, input for each parser, checked against plain Python written from the formats.

The tests try a few hundred inputs. For a long run with bounds checks on:

    python tests/fuzz.py [INPUTS [FIRST_SEED]]
"""

import os
import sys

if __name__ == "__main__":
    os.environ["NUMBA_BOUNDSCHECK"] = "1"  # before Numba is imported

import logging
import random
import re
import struct
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np

from readwhence.engine.arrays import SLACK
from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.formats import records
from readwhence.formats.bam_reader import find_records
from readwhence.formats.batch import BASES, COMMENT_END, FIELD_COUNT, LENGTH, NAME, QUALITIES, TAGS, TAGS_END
from readwhence.formats.fasta import read_fasta
from readwhence.formats.fasta_reads import parse_fasta
from readwhence.formats.fastq import parse_fastq
from readwhence.formats.read_structure import parse_structure
from readwhence.formats.reads import ReadFiles, SampleReads
from readwhence.formats.sheets import read_sheet

REFUSED = "refused"
BAM_HEADER = b"BAM\1" + struct.pack("<i4sii2si", 4, b"@CO\n", 1, 2, b"c", 100)
LENGTHS = [0, 1, 2, 3, 7, 31, 32, 33, 64, 65]  # around the vectors' widths
PACKED_BASES = [byte for byte in range(256) if 0 not in divmod(byte, 16)]  # any two but =
QUALITY_LETTERS = bytes(range(33, 127))


def contents(batch):
    """Each read's header, bases, qualities and tags."""
    text = batch.data.tobytes()
    return [
        (
            text[row[NAME] : row[COMMENT_END]],
            text[row[BASES] : row[BASES] + row[LENGTH]],
            text[row[QUALITIES] : row[QUALITIES] + row[LENGTH]],
            text[row[TAGS] : row[TAGS_END]],
        )
        for row in batch.fields.tolist()
    ]


def read_all(*paths, threads=1, opener=ReadFiles):
    """A tuple of mates for each cluster."""
    with opener(paths) as files, Workers(threads) as workers:
        batches = files.batches(workers, "Reading")
        return [cluster for mates in batches for cluster in zip(*map(contents, mates), strict=True)]


def some(rng, alphabet, count):
    return bytes(rng.choices(alphabet, k=count))


def damage(rng, text):
    for _ in range(rng.choice([0, 0, 1, 1, 3])):
        at, noise = rng.randrange(len(text) + 1), rng.choice([*b"\0\1\n\r @+>A\xff", rng.randrange(256)])
        head, tail = text[:at], text[at:]
        changes = [b"", tail[rng.randint(1, 9) :], bytes([noise]) + tail, bytes([noise]) + tail[1:], text]
        text = head + rng.choice(changes)
    return text


def random_fastq(rng):
    newline, lines = rng.choice([b"\n", b"\r\n"]), []
    for length in rng.choices(LENGTHS, k=rng.randrange(5)):
        header = some(rng, b"ab:/1 \t@+", rng.choice(LENGTHS))
        lines += [b"@" + header, some(rng, b"ACGTNacgt.", length), b"+" + rng.choice([b"", header])]
        lines += [some(rng, QUALITY_LETTERS, length)] + [b""] * rng.choice([0, 0, 0, 2])
    return newline.join(lines) + rng.choice([newline, newline, b""])


def plain_fastq(text):
    record = re.compile(rb"@([^\n]*?)\r?\n([.-z]*)\r?\n\+[^\n]*\n([!-~]*)\r?(?:\n|\Z)")
    reads = []
    while text := text.lstrip(b" \t\r\n"):
        match = record.match(text)
        if not match or len(match[2]) != len(match[3]) or b"=" in match[2]:
            return REFUSED
        reads.append(((*match.groups(), b""),))
        text = text[match.end() :]
    return unless_mates(reads)


def unless_mates(reads):
    names = [re.sub(rb"(?<=.)/[1-4]$", b"", re.match(rb"[^\0- ]*", header)[0]) for ((header, *_),) in reads]
    if any(name and name == following for name, following in pairwise(names)):
        return None  # chance or damage made mates: there is only to be no crash
    return reads


def random_bam_records(rng):
    tags = [b"NMi\1\0\0\0", b"RGZgroup\0", b"XAAx", b"ZMBs\2\0\0\0abcd", b"XHH1A\0", b"XEBc\0\0\0\0"]
    pieces = []
    for length in rng.choices(LENGTHS, k=rng.randrange(5)):
        name, operations = some(rng, b"abc:", rng.choice(LENGTHS)) + b"\0", rng.randrange(3)
        flag = rng.choice([0, 4, 16, 16, 256, 2048])
        body = struct.pack("<iiBBHHHiiii", 0, 0, len(name), 0, 0, operations, flag, length, -1, -1, 0)
        body += name + rng.randbytes(4 * operations) + some(rng, PACKED_BASES, (length + 1) // 2)
        body += some(rng, rng.choice([range(94), range(94), [255]]), length)
        body += b"".join(rng.sample(tags, rng.randrange(4)))
        pieces.append(struct.pack("<i", len(body)) + body)
    return b"".join(pieces)


class Cursor:
    def __init__(self, rest):
        self.rest = rest

    def take(self, size):
        require(0 <= size <= len(self.rest))
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def number(self):
        return int.from_bytes(self.take(4), "little")


def require(condition):
    if not condition:
        raise ValueError


def check_tags(tags):
    sizes = {b"A": 1, b"c": 1, b"C": 1, b"s": 2, b"S": 2, b"i": 4, b"I": 4, b"f": 4}
    while tags.rest:
        kind = tags.take(3)[2:]
        if kind in (b"Z", b"H"):
            tags.take(tags.rest.index(0) + 1)
        else:
            tags.take(sizes[tags.take(1)] * tags.number() if kind == b"B" else sizes[kind])


def plain_bam_read(record):
    _, _, name_size, _, _, operations, flag, length = struct.unpack_from("<iiBBHHHI", record.take(32))
    name = record.take(name_size)
    require(re.fullmatch(rb"[ -\xff]*[\0-\x1f]", name))
    record.take(4 * operations)
    nibbles = [nibble for byte in record.take((length + 1) // 2) for nibble in divmod(byte, 16)][:length]
    qualities, tags = record.take(length), record.rest
    require(set(qualities) == {255} or max(qualities, default=0) <= 93)
    check_tags(record)
    require(flag & 0x900 or 0 not in nibbles)
    letters, step = (b"NTGKCYSBAWRDMHVN", -1) if flag & 16 else (b"=ACMGRSVTWYHKDBN", 1)
    bases = bytes(letters[nibble] for nibble in nibbles)[::step]
    return flag, (name[:-1], bases, bytes((quality + 33) % 256 for quality in qualities)[::step], tags)


def plain_bam(text):
    file, reads = Cursor(text), []
    try:
        file.take(4)
        file.take(file.number())
        for _ in range(file.number()):
            file.take(file.number() + 4)
        while file.rest:
            reads.append(plain_bam_read(Cursor(file.take(file.number()))))
    except (ValueError, KeyError):
        return REFUSED
    primaries = [(flag, read) for flag, read in reads if not flag & 0x900]
    if not any(flag & 1 for flag, _ in primaries):
        return [(read,) for _, read in primaries]
    return None  # damage made a pair, or half of one: there is only to be no crash


def random_fasta(rng):
    lines = []
    for _ in range(rng.randrange(4)):
        lines.append(b">" + some(rng, b"ab| >", rng.randrange(6)))
        lines += [some(rng, b"ACGTacgtNRyU- 1", rng.choice(LENGTHS)) for _ in range(rng.randrange(3))]
    return rng.choice([b"\n", b"\r\n", b"\r"]).join(lines) + rng.choice([b"", b"\n"])


def plain_fasta(text):
    if not text.lstrip().startswith(b">"):
        return REFUSED
    contigs = []
    for number, (header, body) in enumerate(re.findall(rb">([^\r\n]*)([^>]*)", text), 1):
        letters = re.sub(rb"[ \t\r\n0-9*-]", b"", body).upper().replace(b"U", b"T").replace(b"X", b"N")
        if letters.strip(b"ACGTMRWSYKVHDBN"):
            return REFUSED
        name = [*header.decode(errors="replace").split(), f"contig_{number}"][0]
        contigs += [(name, letters)] if letters else []
    return contigs or REFUSED


def outcome(read, path, text):
    path.write_bytes(text)
    try:
        return read(path)
    except InputError:
        return REFUSED


def check_every_boundary(rng, parse, columns, text):
    """Whatever follows a buffer, a prefix gives the first of the same records, and no fault of its own."""
    rows, whole = np.zeros((2, len(text) // 6 + 1, columns), np.int64)
    found, _, status = parse(np.frombuffer(bytearray(text + bytes(SLACK)), np.uint8), len(text), True, whole)
    junk, earlier = some(rng, b"\0\n\r@+AI\xff", SLACK), 0
    for end in range(len(text) + 1):
        count, used, fault = parse(np.frombuffer(bytearray(text[:end] + junk), np.uint8), end, False, rows)
        assert earlier <= count <= found and used <= end
        assert fault in (records.SOUND, status)
        assert rows[:count].tobytes() == whole[:count].tobytes()
        earlier = count


def fuzz_fastq(rng, path):
    text = damage(rng, random_fastq(rng))
    check_every_boundary(rng, parse_fastq, FIELD_COUNT, text)
    return outcome(read_all, path, text), plain_fastq(text)


def fuzz_bam(rng, path):
    body = damage(rng, random_bam_records(rng))
    check_every_boundary(rng, find_records, 1, body)
    text = BAM_HEADER[:4] + (damage(rng, BAM_HEADER[4:]) if rng.random() < 0.1 else BAM_HEADER[4:]) + body
    return outcome(read_all, path, text), plain_bam(text)


def fuzz_fasta(rng, path):
    text = damage(rng, random_fasta(rng))
    contigs = outcome(lambda path: [(c.name, c.letters.tobytes()) for c in read_fasta(path)], path, text)
    return contigs, plain_fasta(text)


def plain_fasta_reads(text):
    reads = []
    for record in re.split(rb"\n(?=>)", text):
        header, _, body = record[1:].partition(b"\n")
        header, bases = header.removesuffix(b"\r"), re.sub(rb"[\1- *.-]", b"", body)
        if b"\r" in header or re.search(rb"[^A-z]", bases):
            return REFUSED
        reads.append(((header, bases, b" " * len(bases), b""),))
    return unless_mates(reads)


def fuzz_fasta_reads(rng, path):
    text = b">" + damage(rng, random_fasta(rng)[1:].replace(b"1", b"A"))
    check_every_boundary(rng, parse_fasta, FIELD_COUNT, text)
    return outcome(lambda path: read_all(path, opener=SampleReads), path, text), plain_fasta_reads(text)


def fuzz_sheet(rng, path):
    """A sound sheet gives its rows. A damaged one is refused, or gives rows that are safe to use."""
    rows = [
        (f"s{n}", some(rng, b"ACGT", 12).decode(), some(rng, b"ACGT", 8).decode()) for n in range(rng.randint(1, 4))
    ]
    order, separator = rng.sample(range(3), 3), rng.choice(",;\t|")
    table = [[row[column] for column in order] for row in [("Sample_ID", "index", "index2"), *rows]]
    above = [["[Settings]"], ["OverrideCycles", "Y9"], ["[Data]"]] * rng.randrange(2)
    sound = rng.choice(["\n", "\r\n", "\r"]).join(map(separator.join, above + table)).encode()
    text = damage(rng, sound)
    ours = outcome(lambda path: [row[:3] for row in read_sheet(path).rows], path, text)
    for name, i7, i5 in () if ours == REFUSED else ours:
        assert re.fullmatch(r"[^/\0-\x1f]+", name) and re.fullmatch(r"[ACGT]+\+[ACGT]*|\+[ACGT]+", f"{i7}+{i5}")
    return ours, rows if text == sound else None


def plain_structure(text):
    segments, length = [], ""
    for letter in "".join(text.split()).upper():
        if letter not in "TBMS":
            length += letter
        elif length == "+" or (length.isascii() and length.isdigit() and length[0] != "0" and len(length) < 8):
            segments, length = [*segments, (letter, None if length == "+" else int(length))], ""
        else:
            return REFUSED
    return tuple(segments) if segments and not length and text.count("+") < 2 else REFUSED


def fuzz_structure(rng, path):
    segments = (rng.choice(["+", *map(str, LENGTHS)]) + rng.choice("TBMSt") for _ in range(rng.randrange(4)))
    text = damage(rng, "".join(segments).encode())
    ours = outcome(lambda path: parse_structure(path.read_text("latin-1")), path, text)
    return ours, plain_structure(text.decode("latin-1"))


TARGETS = [fuzz_fastq, fuzz_bam, fuzz_fasta, fuzz_fasta_reads, fuzz_sheet, fuzz_structure]


def fuzz(seeds, folder):
    """How many inputs of each parser were read and refused."""
    tally = Counter()
    for seed in seeds:
        rng, target = random.Random(seed), TARGETS[seed % len(TARGETS)]
        try:
            with patch.object(records, "CHUNK_BYTES", rng.randint(1, 400)):
                ours, expected = target(rng, folder / "input")
            assert expected is None or ours == expected, (ours, expected)
        except Exception as error:
            error.add_note(f"{target.__name__}, seed {seed}")
            raise
        tally[target.__name__, REFUSED if ours == REFUSED else "read"] += 1
    return tally


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # damaged sheets give many
    inputs = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    first = int(sys.argv[2]) if sys.argv[2:] else 0
    with tempfile.TemporaryDirectory() as scratch:
        for (parser, result), count in sorted(fuzz(range(first, first + inputs), Path(scratch)).items()):
            print(f"{parser}: {count:,} {result}")
