"""What is written of each sample's reads: which cycles are template or UMI, and which adapters end them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.defaults import SEARCHED
from readwhence.demux.adapters import Adapters
from readwhence.demux.layout import IN_FILES, READ, START, UMI_ORDER, Layout, whole_read
from readwhence.demux.pool import Pool
from readwhence.demux.posterior import ASSIGNED, FATE, PAIR
from readwhence.demux.settings import DemuxSettings
from readwhence.engine.arrays import Bytes, Ints, starts_of
from readwhence.formats.read_structure import (
    BARCODE,
    I1,
    I2,
    SKIP,
    TEMPLATE,
    UMI,
    WHOLE,
    Structure,
    barcode_start,
    has_barcode,
    has_kind,
)
from readwhence.formats.sheet_settings import Trimming
from readwhence.formats.sheets import UNKNOWN, Sheet, SheetRow


class Recipe(NamedTuple):
    structures: tuple[Structure, ...]  # of R1, R2, I1 and I2; empty for a read that is absent
    written_kinds: tuple[str, ...]  # by read, the kinds of segment that its file gets; empty if it is written whole
    trimming: Trimming
    files: tuple[int, ...]  # the reads that get FASTQ files

    def template(self, layout: Layout, read: int) -> Ints:
        kinds = self.written_kinds[read]
        if kinds and layout.source == SEARCHED:
            return layout.between_barcodes(read)
        return layout.pieces(kinds, read, self.structures[read]) if kinds else whole_read(read)

    def umis(self, layout: Layout) -> Ints:
        return np.concatenate([layout.pieces(UMI, read, self.structures[read]) for read in UMI_ORDER])


def recipes_of(settings: DemuxSettings, sheet: Sheet, layout: Layout, rows: Sequence[SheetRow]) -> list[Recipe]:
    """One for each row, with its barcodes as they are read; and then that of Undetermined, which changes nothing."""
    known: dict[tuple[int, ...], Recipe] = {}
    recipes = []
    for row in rows:
        if (key := (row.library, _leading_cycles(row.i7), _leading_cycles(row.i5))) not in known:
            known[key] = _recipe(settings, sheet, layout, row)
        recipes.append(known[key])
    files = {read for recipe in known.values() for read in recipe.files}.union(_usual_files(settings, sheet, layout))
    return [*recipes, Recipe(((),) * 4, ("",) * 4, Trimming(), tuple(sorted(files)))]


def _leading_cycles(barcode: str) -> int:
    return len(barcode) - len(barcode.lstrip(UNKNOWN))


def _usual_files(settings: DemuxSettings, sheet: Sheet, layout: Layout) -> list[int]:
    is_wanted = settings.index_reads
    if is_wanted is None:
        is_wanted = sheet.settings.writes_index_reads or not settings.run_folder
    indices = [read for read in (I1, I2) if is_wanted and layout.source == IN_FILES and layout.structures[read]]
    return layout.mates + indices


def _recipe(settings: DemuxSettings, sheet: Sheet, layout: Layout, row: SheetRow) -> Recipe:
    library = sheet.settings.libraries[row.library]
    # A row of another lane must get the same files here as there.
    is_own = [
        read in layout.overridden or bool(settings.run_folder and stated and not settings.structures[read])
        for read, stated in enumerate(library.structures)
    ]
    structures = tuple(
        _structure(layout, row, read, stated) if is_own[read] else layout.parsed[read]
        for read, stated in enumerate(library.structures)
    )
    kept = [TEMPLATE + UMI * (read in layout.keeps_umis) for read in range(4)]
    kinds = [kept[read] if _is_cut(settings, layout, structures[read]) else "" for read in range(I1)] + ["", ""]
    files = _usual_files(settings, sheet, layout)
    if settings.run_folder:  # as from BCL Convert, skipped cycles are in no file, and a read that is all such has none
        kinds[I1:] = [kept[read] + BARCODE if is_own[read] and structures[read] else "" for read in (I1, I2)]
        with_template = [read for read in (I1, I2) if has_kind(structures[read], TEMPLATE)]
        files = [
            read
            for read in sorted({*files, *with_template})
            if not kinds[read] or has_kind(structures[read], kinds[read])
        ]
        files = files if set(files) & set(layout.mates) else [layout.mates[0], *files]
    return Recipe(structures, tuple(kinds), library.trimming if settings.trims else Trimming(), tuple(files))


def _is_cut(settings: DemuxSettings, layout: Layout, structure: Structure) -> bool:
    if has_barcode(structure) or (structure and layout.source == SEARCHED):
        return not settings.keep_barcodes
    return structure not in (WHOLE, ())


def _structure(layout: Layout, row: SheetRow, read: int, stated: Structure) -> Structure:
    shared = layout.parsed[read]
    if read < I1 and has_barcode(shared):
        return shared
    if read < I1:
        return stated if has_kind(stated, UMI + SKIP) else WHOLE
    # The reads may have shown that the barcode is at the other end, and then so is everything else.
    for piece, barcode in zip(layout.barcodes, (row.i7, row.i5), strict=False):
        if piece[READ] == read and barcode:
            start = piece[START] + _leading_cycles(barcode)
            return min(stated, stated[::-1], key=lambda structure: abs(barcode_start(structure) - start))
    return stated


class Pieces(NamedTuple):
    """Stretches of a cluster's reads, for each recipe."""

    table: Ints  # [piece, column]
    starts: Ints  # [recipe + 1]

    @classmethod
    def of(cls, tables: Sequence[Ints]) -> "Pieces":
        return cls(np.concatenate(tables), starts_of([len(table) for table in tables]))


class Recipes:
    """A file set's distinct recipes, as tables for compiled code."""

    def __init__(self, pool: Pool, by_row: Sequence[Recipe]) -> None:
        numbers = {recipe: number for number, recipe in enumerate(dict.fromkeys(by_row))}
        self.distinct, self._undetermined, layout = list(numbers), numbers[by_row[-1]], pool.layout
        self.templates = [Pieces.of([recipe.template(layout, read) for recipe in numbers]) for read in range(4)]
        self.is_cut = [any(recipe.written_kinds[read] for recipe in numbers) for read in range(4)]
        self.umis = Pieces.of([recipe.umis(layout) for recipe in numbers])
        self.barcodes = Pieces.of([layout.barcodes] * len(numbers))
        self.adapters = Adapters.of([recipe.trimming for recipe in numbers])
        self._of_pair = np.zeros((len(pool.owner), len(pool.listed)), np.int64)
        for row, recipe in zip(pool.rows, by_row, strict=False):
            self._of_pair[pool.groups_of(row), pool.place_in_listed[pool.pair_number[row.i7, row.i5]]] = numbers[recipe]

    def of_clusters(self, pool: Pool, lanes: Bytes, calls: Ints) -> Ints:
        own = self._of_pair[pool.group_of_lane[lanes], pool.place_in_listed[calls[:, PAIR]]]
        return np.where(calls[:, FATE] == ASSIGNED, own, self._undetermined)
