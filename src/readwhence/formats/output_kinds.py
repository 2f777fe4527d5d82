"""Telling, by its content, whether a file is one of readwhence's single outputs, and which."""

import io
import itertools
import math
import re
import struct
from pathlib import Path
from typing import BinaryIO

from readwhence.formats.compression import DECOMPRESSION_ERRORS, decompressed

# Each is worded to follow "the file is".
ALIGNMENTS = "an alignment from readwhence map"
INDEX = "a readwhence index"
REPORT = "a readwhence report"
SIMULATED_READS = "FASTQ from readwhence simulate"
SIMULATED_TRUTH = "a truth table from readwhence simulate"
DEML_BAM = "a BAM from readwhence deml"
DEML_SUMMARY = "a deml summary"
DEML_ERRORS = "a deml error report"
DEML_SCORES = "a list of deml scores"

DEML_PROGRAM_FIELD = "\tDS:deml"  # ends the @PG line of DEML_BAM

_HEAD_BYTES = 4096
_STARTS = {
    INDEX: rb"readwhence index\n",
    REPORT: rb"(?s)\s*<!doctype html>.*readwhence</title>",
    SIMULATED_READS: rb"@(r|SIM:1:FLOWCELL:[\d:]+:)0,[^,]*,[^,]*,\d+,\d+,[+-]",
    SIMULATED_TRUTH: rb"sample\tgenome\tabundance\treads\tdepth\n",
    DEML_SUMMARY: rb"RG\ttotal\ttotal%\t",
    DEML_ERRORS: rb"-+\nConflict:\n",
}
_JSON_FORMAT = re.compile(rb'\{\s*"format": "(readwhence [a-z ]+)"')  # of a model, for one
_SAM_START, _BAM_MAGIC = b"@HD\t", b"BAM\1"
_LARGEST_SCORE = 1e5  # scores are in Phred


def kind_of(path: Path) -> str | None:
    """None for any other file: reads, genomes, another program's output, or one too damaged to tell."""
    with path.open("rb") as raw:
        try:
            content = decompressed(raw)
            head = content.read(_HEAD_BYTES)
            if head.startswith((_SAM_START, _BAM_MAGIC)):
                return _kind_of_alignments(_header_lines(head, content))
        except (EOFError, struct.error, *DECOMPRESSION_ERRORS):
            return None
    if stated := _JSON_FORMAT.match(head):
        return f"a {stated[1].decode()}"
    for kind, start in _STARTS.items():
        if re.match(start, head):
            return kind
    return DEML_SCORES if _holds_scores(head) else None


def _header_lines(head: bytes, rest: BinaryIO) -> list[bytes]:
    if head.startswith(_BAM_MAGIC):
        _, size = (start := struct.Struct("<4sI")).unpack_from(head)
        text = head[start.size :]
        return (text + rest.read(max(size - len(text), 0)))[:size].splitlines()
    lines = itertools.chain(io.BytesIO(head + rest.readline()), rest)
    return list(itertools.takewhile(lambda line: line.startswith(b"@"), lines))


def _kind_of_alignments(header: list[bytes]) -> str | None:
    """A file is ours if no program has worked on it since. Without @SQ lines, it is a sample's reads from demux."""
    programs = [line.decode(errors="replace") for line in header if line.startswith(b"@PG")]
    if not programs or "\tPN:readwhence\t" not in programs[-1]:
        return None
    if DEML_PROGRAM_FIELD in programs[-1] or re.search(r"\tCL:\S+ deml ", programs[-1]):
        return DEML_BAM
    return ALIGNMENTS if any(line.startswith(b"@SQ") for line in header) else None


def _holds_scores(head: bytes) -> bool:
    """Whether these bytes are raw doubles of a score's size, and no text."""
    if not head or len(head) % struct.calcsize("d") or re.fullmatch(rb"[\s -~]+", head):
        return False
    return all(abs(score) < _LARGEST_SCORE or math.isinf(score) for (score,) in struct.iter_unpack("d", head))
