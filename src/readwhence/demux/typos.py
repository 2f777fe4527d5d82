"""Barcodes with one base mistyped in the sheet."""

from collections.abc import Sequence

from readwhence.demux.census import Census, one_base_away
from readwhence.demux.layout import Barcodes
from readwhence.formats.sheets import ANY_LANE, SheetRow

_LEAST_READS = 10  # fewer could be the miscalls of a few stray reads


def find_typos(rows: Sequence[SheetRow], has_reads: Sequence[bool], census: Census) -> dict[int, Barcodes]:
    """By row, the barcodes that were meant. `rows` hold their barcodes as the reads would.

    A row qualifies if it has no reads, one of its indices is its alone, and most reads with that index have the
    same other index, one base from the row's.
    """
    owners: dict[tuple[int, str], set[tuple[int, str]]] = {}
    for row in rows:
        for side, barcode in enumerate((row.i7, row.i5)):
            owners.setdefault((side, barcode), set()).add((row.lane, row.barcode))

    def is_taken(row: SheetRow, side: int, barcode: str) -> bool:
        return any(
            pair != row.barcode and (lane == row.lane or ANY_LANE in (lane, row.lane))
            for lane, pair in owners.get((side, barcode), ())
        )

    typos = {}
    for number, row in enumerate(rows):
        if has_reads[number] or not row.i5:
            continue
        for mistyped, intact in ((0, 1), (1, 0)):
            barcodes = row.i7, row.i5
            with_intact = census.reads(row.lane, _replaced(barcodes, mistyped, ""))
            if with_intact < _LEAST_READS or is_taken(row, intact, barcodes[intact]):
                continue
            for meant in map(bytes.decode, one_base_away(barcodes[mistyped].encode())):
                reads = census.reads(row.lane, _replaced(barcodes, mistyped, meant))
                if reads >= _LEAST_READS and 2 * reads > with_intact and not is_taken(row, mistyped, meant):
                    typos[number] = _replaced(barcodes, mistyped, meant)
    # Where most rows are one base off, a cycle has failed, which the model learns by itself.
    return typos if len(set(typos.values())) <= max(sum(has_reads), 1) else {}


def _replaced(barcodes: Barcodes, side: int, barcode: str) -> Barcodes:
    return (barcodes[0], barcode) if side else (barcode, barcodes[1])
