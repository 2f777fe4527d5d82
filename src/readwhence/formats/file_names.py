"""What the name of a file of reads says, as instruments, archives and trimming programs write it; and our own names."""

import re
import zlib
from typing import NamedTuple

from readwhence.formats.fasta import COMPRESSED
from readwhence.formats.reads import FORMAT_SUFFIX

_SUFFIXES = re.compile(FORMAT_SUFFIX + COMPRESSED, re.IGNORECASE)
_ORPHANS = r"unpaired|singletons?|singles?|orphans?|merged"
_TRIMMED = r"paired|trimmed|trim|cleaned|clean|filtered|fastp"
_SAMPLE_AND_LANE = r"(?P<sample>.+?)(?P<lane>[._]L\d{3})?"
# The first that fits applies.
_STEMS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<sample>.+)_S(?P<number>\d+)(?P<lane>_L\d{3})?_(?P<role>[RI]\d)(?P<part>_\d{3})(?P<tail>[._-].*)?",
        _SAMPLE_AND_LANE + r"[._-](?P<role>[RrI]\d)(?P<part>_\d{3})?",
        _SAMPLE_AND_LANE + rf"[._-](?P<role>R?[12])(?P<part>_\d{{3}})?(?P<tail>[._-]?[PU]|_val_[12]|[._-]({_TRIMMED}))",
        _SAMPLE_AND_LANE + rf"([._-](?P<role>R?[12])(_\d{{3}})?)?(?P<tail>[._-]({_ORPHANS})(_R?[12])?)",
        _SAMPLE_AND_LANE + r"[._-](?P<role>R[12])(?P<part>_\d{3})?(?P<tail>[._-](?!.*[._-]R[12]([._-]|$)).*)",
        _SAMPLE_AND_LANE + r"[._](?P<role>\d+)",
        _SAMPLE_AND_LANE,
    )
]
_UNSAFE, _LONGEST_STEM = re.compile(r"^\.|[/\\%\x00-\x1f]"), 200
_ORPHAN_TAIL = re.compile(rf"^[._-]?U$|[._-]({_ORPHANS})")


class FileName(NamedTuple):
    stem: str  # the name without the suffixes of format and compression
    sample: str
    number: str  # Illumina's S number
    lane: str  # with the number of the part, where a lane is split
    role: str  # R1, R2, I1 and so on; or a bare number, which need not be a mate's; or nothing
    tail: str  # what a later program added, the same for both mates
    holds_orphans: bool


def parse_file_name(name: str) -> FileName | None:
    """None unless it is named as FASTQ, FASTA or BAM."""
    stem = _SUFFIXES.sub("", name)
    if stem in (name, ""):
        return None
    matches = (pattern.fullmatch(stem) for pattern in _STEMS)
    parts = next((match.groupdict("") for match in matches if match), {"sample": stem})
    tail = re.sub(r"_val_[12]$", "_val", parts.get("tail", ""))
    return FileName(
        stem,
        parts["sample"],
        parts.get("number", ""),
        parts.get("lane", "") + parts.get("part", ""),
        parts.get("role", "").upper(),
        tail,
        bool(_ORPHAN_TAIL.search(tail)),
    )


def file_stem(name: str) -> str:
    """A name, fit to start a file's. What could lead out of a folder or hide the file is written as in a URL."""
    stem = _UNSAFE.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", name)
    encoded = stem.encode(errors="replace")
    if len(encoded) <= _LONGEST_STEM:
        return stem
    return f"{encoded[:_LONGEST_STEM].decode(errors='ignore')}-{zlib.crc32(encoded):08x}"
