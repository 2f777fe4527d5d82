"""Where in a cluster's reads its barcodes, UMIs and templates lie."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from readwhence.demux.settings import I1, I2, R1, R2
from readwhence.engine.arrays import Ints
from readwhence.formats.read_structure import BARCODE, TEMPLATE, UMI, Structure, parse_structure, spans

IN_FILES, IN_HEADERS, IN_TAGS, INLINE = "index files", "read headers", "BAM tags", "the reads themselves"
BARCODE_ORDER = (I1, I2, R1, R2)

# Columns of a table of pieces. A piece that follows an inline barcode moves with that barcode's true end.
READ, START, STOP, START_FOLLOWS, STOP_FOLLOWS = range(5)
FIXED = -1

Barcodes = tuple[str, str]  # an i7 and an i5 as they are read, each starting at its side's first cycle
UNKNOWN = "."  # in those, a cycle that is no part of the barcode


@dataclass(frozen=True)
class Layout:
    source: str  # of the index reads
    structures: tuple[str, ...]  # of R1, R2, I1 and I2; empty for a read that is absent
    widths: tuple[int, int]  # the cycles compared with the i7 and with the i5 barcodes
    tags: tuple[str, ...] = ()
    phred64: bool = False
    platform: str = ""
    keeps_umis: bool = False  # whether a UMI stays in its read, besides being copied to the name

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
        return self._pieces(BARCODE, BARCODE_ORDER)

    @cached_property
    def umis(self) -> Ints:
        return self._pieces(UMI, (R1, I1, I2, R2))

    @cached_property
    def templates(self) -> list[Ints]:
        """For each read, what is written of it. Index reads are written whole."""
        return [
            *(self._pieces(TEMPLATE + UMI * self.keeps_umis, (read,)) for read in (R1, R2)),
            *(np.array([[read, 0, -1, FIXED, FIXED]]) for read in (I1, I2)),
        ]

    def is_edited(self, read: int) -> bool:
        return read in (R1, R2) and (self.structures[read] != "+T" or len(self.umis) > 0)

    def is_inline(self, side: int) -> bool:
        return side < len(self.barcodes) and self.barcodes[side, READ] in (R1, R2)

    def _pieces(self, kinds: str, reads: tuple[int, ...]) -> Ints:
        holders = [read for read in BARCODE_ORDER for part in self.parsed[read] if part.kind == BARCODE]
        pieces = []
        for read in reads:
            is_movable = read in (R1, R2) and holders.count(read) == 1 and len(holders) <= 2
            follows = FIXED
            for segment, (start, stop) in zip(self.parsed[read], spans(self.parsed[read]), strict=True):
                if segment.kind in kinds:
                    pieces.append([read, start, stop, *(FIXED if at < 0 else follows for at in (start, stop))])
                if segment.kind == BARCODE and is_movable:
                    follows = holders.index(read)
        return np.array(pieces, np.int64).reshape(-1, 5)
