"""Read structures, in fgbio's notation (8B+T) and in that of Illumina's OverrideCycles (I8Y143)."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from readwhence.errors import InputError

TEMPLATE, BARCODE, UMI, SKIP = "TBMS"
READ_NAMES = ("R1", "R2", "I1", "I2")
R1, R2, I1, I2 = range(4)
END = -1  # positions below zero count from here, the end of the read

_ILLUMINA_KINDS = {"Y": TEMPLATE, "I": BARCODE, "U": UMI, "N": SKIP}
_USUAL_ORDER = ("R1", "I1", "I2", "R2")


class Segment(NamedTuple):
    kind: str
    length: int | None  # None takes the rest of the read


Structure = tuple[Segment, ...]
WHOLE: Structure = (Segment(TEMPLATE, None),)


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


def parse_override_cycles(text: str, sequenced: Sequence[str] = ()) -> dict[str, Structure]:
    """The structure of each read, by its name: R1, I1, I2 or R2. `sequenced` are the run's reads in order, if known."""
    parts = [part.rpartition(":") for part in "".join(text.split()).upper().strip(";").split(";")]
    labels = [label for label, _, _ in parts if label]
    is_labelled_well = len(set(labels) & set(_USUAL_ORDER)) == len(parts)
    is_spelled_well = all(re.fullmatch(r"([YIUN][1-9][0-9]{0,6})+", letters) for _, _, letters in parts)
    if len(parts) > len(_USUAL_ORDER) or not is_spelled_well or (labels and not is_labelled_well):
        raise InputError(f"OverrideCycles {text!r} is not like Y151;I8U9;I8;Y151 or R1:Y151;I1:I8;R2:Y151")
    structures = [
        tuple(Segment(_ILLUMINA_KINDS[kind], int(length)) for kind, length in re.findall(r"(\D)(\d+)", letters))
        for _, _, letters in parts
    ]
    return dict(zip(labels or _read_names(structures, sequenced), structures, strict=False))


def _read_names(structures: Sequence[Structure], sequenced: Sequence[str]) -> list[str]:
    """Which reads the parts of an OverrideCycles without labels describe."""
    has_template = [cycles(structure, TEMPLATE) > 0 for structure in structures]
    if cycles(structures[0], BARCODE) and not has_template[0] and any(has_template):  # an index-first run
        return [*("I1", "I2")[: has_template.index(True)], "R1", "R2"]
    if len(sequenced) == len(structures):
        return list(sequenced)
    has_mate = len(structures) > 1 and has_template[-1]
    return [*_USUAL_ORDER[: len(structures) - has_mate], "R2"]


def cycles(structure: Structure, kinds: str = "TBMS") -> int:
    """The cycles in segments of fixed length."""
    return sum(segment.length or 0 for segment in structure if segment.kind in kinds)


def has_kind(structure: Structure, kinds: str) -> bool:
    return any(segment.kind in kinds for segment in structure)


def has_barcode(structure: Structure) -> bool:
    return has_kind(structure, BARCODE)


def from_kinds(kinds: Iterable[str]) -> Structure:
    """From the kind of each cycle."""
    return tuple(Segment(kind, len(list(run))) for kind, run in itertools.groupby(kinds))


def barcode_start(structure: Structure) -> int:
    """The cycles before the first barcode segment; 0 if there is none."""
    kinds = [segment.kind for segment in structure]
    return cycles(structure[: kinds.index(BARCODE)]) if BARCODE in kinds else 0


def spans(structure: Structure) -> list[tuple[int, int]]:
    """Where each segment starts and ends. Past a segment of open length, positions count from END."""
    edges = [0]
    for place, segment in enumerate(structure):
        edges.append(edges[-1] + segment.length if segment.length else END - cycles(structure[place + 1 :]))
    return [(edges[place], edges[place + 1]) for place in range(len(structure))]
