"""Which of a sheet's read structures apply to a file set, and where they put the barcodes of all its samples."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from readwhence.errors import InputError
from readwhence.formats.read_structure import (
    BARCODE,
    I1,
    I2,
    READ_NAMES,
    SKIP,
    TEMPLATE,
    UMI,
    WHOLE,
    Segment,
    Structure,
    cycles,
    from_kinds,
    has_barcode,
)
from readwhence.formats.sheets import Sheet

Lengths = dict[int, int]  # the longest of each read that is present; 0 in a file without reads


class Overrides(NamedTuple):
    shared: dict[int, Structure]  # by read; its barcode segment spans those of all samples
    notes: list[str]


def applicable_overrides(sheet: Sheet, lane: int | None, given: Sequence[Structure], lengths: Lengths) -> Overrides:
    """Those for the reads that still have the cycles that the sheet describes, and notes on the rest."""
    shared, notes, rows = {}, [], sheet.rows_of_lane(lane)
    libraries = [sheet.settings.libraries[number] for number in {row.library for row in rows}]
    for read, name in enumerate(READ_NAMES):
        choices = {library.structures[read] for library in libraries}
        stated = [structure for structure in choices if structure]
        kinds = {segment.kind for structure in stated for segment in structure}
        if given[read] or not stated or (read < I1 and kinds == {TEMPLATE}):
            continue
        described = {cycles(structure) for structure in stated if structure[-1].length}
        if len(described) > 1:
            raise InputError(f"samples differ in how many cycles their OverrideCycles give {name}", file=sheet.path)
        length, kept = (
            lengths.get(read),
            {cycles(structure, TEMPLATE if read < I1 else BARCODE) for structure in stated},
        )
        if length is None:
            if kinds & {UMI, TEMPLATE}:
                notes.append(f"The sheet describes UMI or template cycles in {name}, which is not among the reads.")
        elif not length or described <= {length}:
            shared[read] = _shared_structure(choices, read, sheet)
        elif length not in kept or UMI in kinds:
            notes.append(
                f"{name} has {length} cycles where the sheet describes {min(described)}, so it is taken to "
                "have been cut already, and no UMI or other cycles were taken from it."
            )
    if I1 in shared and not has_barcode(shared[I1]) and has_barcode(shared.get(I2, ())) and any(row.i5 for row in rows):
        shared[I1] = (Segment(BARCODE, cycles(shared[I1])),)  # the first barcode segment is always the i7's
    return Overrides(shared, notes)


def _shared_structure(choices: Collection[Structure], read: int, sheet: Sheet) -> Structure:
    if len(choices) == 1:
        return next(iter(choices))
    if read < I1 and not any(map(has_barcode, choices)):
        return WHOLE
    length = max(map(cycles, choices))
    by_cycle = ["".join(kind * (count or 0) for kind, count in each) or BARCODE * length for each in choices]
    outlines = {kinds.replace(BARCODE, SKIP) for kinds in by_cycle}
    if read < I1 and len(outlines) > 1:
        cause = f"samples differ in the template or UMI cycles of {READ_NAMES[read]}, which also holds their barcodes"
        raise InputError(
            cause, "Demultiplex each kind of library in a lane, or with a sheet, of its own.", file=sheet.path
        )
    outline = outlines.pop() if len(outlines) == 1 else SKIP * length
    barcode_cycles = [cycle for kinds in by_cycle for cycle, kind in enumerate(kinds) if kind == BARCODE]
    span = range(min(barcode_cycles, default=0), max(barcode_cycles, default=-1) + 1)
    return from_kinds(BARCODE if kind == SKIP and cycle in span else kind for cycle, kind in enumerate(outline))
