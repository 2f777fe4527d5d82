"""Deciding how a file set is demultiplexed, from its own survey and those of the others."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import compress, count
from typing import NamedTuple

from readwhence.defaults import SEARCHED
from readwhence.demux.layout import IN_FILES, INLINE, READ, Layout
from readwhence.demux.orientation import Orientation
from readwhence.demux.recipes import Recipe, recipes_of
from readwhence.demux.settings import DemuxSettings
from readwhence.demux.survey import Survey, rows_in_lanes
from readwhence.errors import InputError
from readwhence.formats.read_structure import (
    BARCODE,
    I1,
    I2,
    READ_NAMES,
    SKIP,
    TEMPLATE,
    Segment,
    cycles,
    format_structure,
    has_kind,
)
from readwhence.formats.sheets import UNKNOWN, Sheet, SheetRow, barcode_clashes
from readwhence.formats.tables import refuse


class Reading(NamedTuple):
    """How one file set is to be demultiplexed."""

    layout: Layout
    rows: list[SheetRow]
    recipes: list[Recipe]  # of each row, and then of Undetermined
    warnings: list[str]


class _Way(NamedTuple):
    """How a row's barcodes are read."""

    is_inline: bool
    orientation: Orientation


class Consensus:
    """What the file sets show together. It decides what one of them has too few reads or samples to show alone."""

    def __init__(self, settings: DemuxSettings, sheet: Sheet, surveys: Iterable[Survey] = ()) -> None:
        self._settings, self._sheet = settings, sheet
        self._lines_with_reads: set[int] = set()
        self._witnesses = defaultdict[_Way, set[str]](set)  # the sheet's barcodes that are read in each way
        self._has_inline_barcodes = False
        for surveyed in surveys:
            self.add(surveyed)

    def add(self, surveyed: Survey) -> None:
        self._lines_with_reads |= _lines_with_reads(surveyed)
        for each in filter(None, (surveyed, surveyed.if_confirmed)):
            for way, barcode in self._witnesses_in(each):
                self._witnesses[way].add(barcode)
        if surveyed.layout.source == INLINE and surveyed.is_plausible and any(surveyed.has_reads):
            self._has_inline_barcodes = True

    def reading(self, number: int, surveyed: Survey) -> Reading:
        """That of the file set with this number and survey, which need not have been added."""
        # One barcode cannot outvote the sheet.
        if surveyed.if_confirmed and self._support(surveyed.if_confirmed) > max(self._support(surveyed), 1):
            surveyed = surveyed.if_confirmed
        if not surveyed.is_plausible and not self._has_inline_barcodes:
            raise InputError(
                "found no index in the read headers or tags, and no barcode of the sheet near the start of the reads",
                "Give the index reads with --i1 and --i2, or say where the barcodes are with --r1-structure.",
                file=self._settings.files[number].r1,
            )
        rows, mended = _mended(surveyed, self._lines_with_reads | _lines_with_reads(surveyed))
        layout, rows = (surveyed.layout, rows) if surveyed.layout.source == SEARCHED else _narrowed(surveyed, rows)
        clashes = barcode_clashes(rows_in_lanes(rows, surveyed.lanes))
        refuse(self._sheet.path, [f"{clash}, as far as the reads go" for clash in clashes])
        recipes = recipes_of(self._settings, self._sheet, layout, rows)
        unwritten = _unwritten_cycles(self._settings, layout, set(recipes))
        return Reading(layout, rows, recipes, [*surveyed.warnings, *mended, *unwritten])

    def _witnesses_in(self, surveyed: Survey) -> list[tuple[_Way, str]]:
        """Rows whose barcodes are read alike are one witness."""
        is_inline, found = surveyed.layout.source == INLINE, {}
        for number in compress(count(), surveyed.has_reads):
            way = _Way(is_inline, surveyed.orientations[number])
            found[surveyed.rows[number].barcode] = way, self._sheet.rows[number].barcode
        return list(found.values())

    def _support(self, surveyed: Survey) -> int:
        """The number of barcodes, in all file sets, that are read as this one reads its own."""
        return max((len(self._witnesses[way] | {barcode}) for way, barcode in self._witnesses_in(surveyed)), default=0)


def _lines_with_reads(surveyed: Survey) -> set[int]:
    return {row.line for row, has_reads in zip(surveyed.rows, surveyed.has_reads, strict=True) if has_reads}


def _mended(surveyed: Survey, lines_with_reads: set[int]) -> tuple[list[SheetRow], list[str]]:
    """The rows without typos, and a warning for each. A row that has reads in any file set has none."""
    rows, warnings = list(surveyed.rows), []
    for number, (i7, i5) in surveyed.typos.items():
        if (row := rows[number]).line not in lines_with_reads:
            rows[number] = row._replace(i7=i7, i5=i5)
            typed, meant = (each.barcode.replace(UNKNOWN, "") for each in (row, rows[number]))
            warnings.append(
                f"{row.sample} has no reads of {typed}, which is taken to be a typo for {meant}: its other index "
                f"matches exactly, and is no other sample's. Check line {row.line} of the sheet."
            )
    return rows, warnings


def _narrowed(surveyed: Survey, rows: list[SheetRow]) -> tuple[Layout, list[SheetRow]]:
    """Leave out the cycles that are part of no row's barcode."""
    layout = surveyed.layout
    structures, starts, stops = list(layout.structures), [0, 0], [0, 0]
    for side, barcodes in enumerate(([row.i7 for row in rows if row.i7], [row.i5 for row in rows if row.i5])):
        stops[side] = max(map(len, barcodes), default=0 if side else layout.widths[0])
        if barcodes and (read := layout.barcodes[side, READ]) in surveyed.whole_reads:
            starts[side] = min(len(barcode) - len(barcode.lstrip(UNKNOWN)) for barcode in barcodes)
            lengths = starts[side], stops[side] - starts[side], layout.widths[side] - stops[side]
            segments = map(Segment, (SKIP, BARCODE, SKIP), lengths)
            structures[read] = format_structure(tuple(segment for segment in segments if segment.length))
    if any(starts):
        rows = [row._replace(i7=row.i7[starts[0] :], i5=row.i5[starts[1] :]) for row in rows]
    return replace(layout, structures=tuple(structures), widths=(stops[0] - starts[0], stops[1] - starts[1])), rows


def _unwritten_cycles(settings: DemuxSettings, layout: Layout, recipes: Collection[Recipe]) -> Iterator[str]:
    """Only FASTQ keeps index reads whole: in files of their own, or in the headers."""
    is_bam = settings.output_format == "bam"
    for read in (I1, I2):
        name, structure = READ_NAMES[read], layout.parsed[read]
        has_template = any(has_kind(recipe.structures[read], TEMPLATE) for recipe in recipes)
        if has_template and (is_bam or (layout.source == IN_FILES and settings.index_reads is False)):
            remedy = f"Write FASTQ with its index reads, or skip those cycles with --{name.lower()}-structure."
            raise InputError(f"{name} has template cycles, which would be in no output", remedy)
        is_asked_for = settings.structures[read] or read in layout.overridden
        if is_bam and cycles(structure, SKIP) and not is_asked_for:
            yield (
                f"{cycles(structure, SKIP)} cycles of {name} are no part of a barcode, and so are in no BAM file. "
                f"If they are a UMI, say so with --{name.lower()}-structure."
            )
