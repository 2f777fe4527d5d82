"""Where in a cluster's reads its barcodes, UMIs and templates lie."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from readwhence.engine.arrays import Ints
from readwhence.formats.read_structure import BARCODE, END, I1, I2, R1, R2, Structure, parse_structure, spans

IN_FILES, IN_HEADERS, IN_TAGS, INLINE = "index files", "read headers", "BAM tags", "the reads themselves"
BARCODE_ORDER, UMI_ORDER = (I1, I2, R1, R2), (R1, I1, I2, R2)

# Columns of a table of pieces. A piece that follows an inline barcode moves with that barcode's true end.
READ, START, STOP, START_FOLLOWS, STOP_FOLLOWS = range(5)
FIXED = -1

Barcodes = tuple[str, str]  # an i7 and an i5 as they are read, each starting at its side's first cycle


def whole_read(read: int) -> Ints:
    return np.array([[read, 0, END, FIXED, FIXED]])


@dataclass(frozen=True)
class Layout:
    source: str  # of the index reads
    structures: tuple[str, ...]  # of R1, R2, I1 and I2; empty for a read that is absent
    widths: tuple[int, int]  # the cycles compared with the i7 and with the i5 barcodes
    tags: tuple[str, ...] = ()
    phred64: bool = False
    platform: str = ""
    keeps_umis: tuple[int, ...] = ()  # the reads in which a UMI stays, besides being copied to the name
    overridden: tuple[int, ...] = ()  # the reads whose structure is the sheet's, which may differ between samples
    kit: str = ""

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Layout":
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in content.items()
        }
        return cls(**fields)

    @cached_property
    def parsed(self) -> list[Structure]:
        return [parse_structure(text) if text else () for text in self.structures]

    @property
    def mates(self) -> list[int]:
        return [read for read in (R1, R2) if self.structures[read]]

    @cached_property
    def barcodes(self) -> Ints:
        """The first piece holds the i7; any others, joined, the i5."""
        return np.concatenate([self.pieces(BARCODE, read, self.parsed[read]) for read in BARCODE_ORDER])

    def is_inline(self, side: int) -> bool:
        return side < len(self.barcodes) and self.barcodes[side, READ] in (R1, R2)

    def between_barcodes(self, mate: int) -> Ints:
        """The piece of a read that a search leaves. Each of a molecule's ends has a cut of its own."""
        return np.array([[mate, 0, END, mate, FIXED if len(self.mates) > 1 else 1]])

    def pieces(self, kinds: str, read: int, structure: Structure) -> Ints:
        """The segments of these kinds in a structure of one read."""
        holders = [each for each in BARCODE_ORDER for part in self.parsed[each] if part.kind == BARCODE]
        is_movable = read in (R1, R2) and holders.count(read) == 1 and len(holders) <= 2
        pieces, follows = [], FIXED
        for segment, (start, stop) in zip(structure, spans(structure), strict=True):
            if segment.kind in kinds:
                pieces.append([read, start, stop, *(FIXED if at < 0 else follows for at in (start, stop))])
            if segment.kind == BARCODE and is_movable:
                follows = holders.index(read)
        return np.array(pieces, np.int64).reshape(-1, 5)
