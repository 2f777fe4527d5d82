"""Read structures, in fgbio's notation (8B+T) and in that of Illumina's OverrideCycles (I8Y143)."""

import re
from typing import NamedTuple

from readwhence.errors import InputError

TEMPLATE, BARCODE, UMI, SKIP = "TBMS"
END = -1  # positions below zero count from here, the end of the read

_ILLUMINA_KINDS = {"Y": TEMPLATE, "I": BARCODE, "U": UMI, "N": SKIP}


class Segment(NamedTuple):
    kind: str
    length: int | None  # None takes the rest of the read


Structure = tuple[Segment, ...]


def parse_structure(text: str) -> Structure:
    compact = "".join(text.split()).upper()
    if not re.fullmatch(r"(([1-9][0-9]{0,6}|\+)[TBMS])+", compact) or compact.count("+") > 1:
        raise InputError(
            f"{text!r} is not a read structure",
            "Write a length and a kind (T template, B barcode, M UMI, S skip) for each segment, as in 8B4M+T. "
            "One length may be +.",
        )
    segments = re.findall(r"(\d+|\+)(.)", compact)
    return tuple(Segment(kind, None if length == "+" else int(length)) for length, kind in segments)


def format_structure(structure: Structure) -> str:
    return "".join(f"{segment.length or '+'}{segment.kind}" for segment in structure)


def parse_override_cycles(text: str) -> list[Structure]:
    """A structure for each read, in the order sequenced."""
    parts = [part.split(":")[-1] for part in "".join(text.split()).upper().strip(";").split(";")]
    if len(parts) > 4 or not all(re.fullmatch(r"([YIUN][1-9][0-9]{0,6})+", part) for part in parts):
        raise InputError(f"OverrideCycles {text!r} is not like Y151;I8U9;I8;Y151")
    return [
        tuple(Segment(_ILLUMINA_KINDS[kind], int(length)) for kind, length in re.findall(r"(\D)(\d+)", part))
        for part in parts
    ]


def cycles(structure: Structure, kinds: str = "TBMS") -> int:
    """The cycles in segments of fixed length."""
    return sum(segment.length or 0 for segment in structure if segment.kind in kinds)


def spans(structure: Structure) -> list[tuple[int, int]]:
    """Where each segment starts and ends. Past a segment of open length, positions count from END."""
    edges = [0]
    for place, segment in enumerate(structure):
        edges.append(edges[-1] + segment.length if segment.length else END - cycles(structure[place + 1 :]))
    return [(edges[place], edges[place + 1]) for place in range(len(structure))]
