"""Working out, from the first reads and the sheet, where the barcodes are and which way round."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from readwhence.defaults import DEML_TAGS
from readwhence.demux.indices import Reads, index_reads, spelled, with_index_reads
from readwhence.demux.layout import BARCODE_ORDER, IN_FILES, IN_HEADERS, IN_TAGS, INLINE, START, STOP, Layout
from readwhence.demux.settings import I1, I2, R1, R2, READ_NAMES, DemuxSettings
from readwhence.demux.source import Source
from readwhence.engine.dna import N, encode, reverse_complement
from readwhence.errors import InputError
from readwhence.formats.batch import LENGTH
from readwhence.formats.platforms import platform_of
from readwhence.formats.read_structure import (
    BARCODE,
    SKIP,
    TEMPLATE,
    UMI,
    Segment,
    Structure,
    cycles,
    format_structure,
    parse_structure,
)
from readwhence.formats.sheets import Sheet, SheetRow, barcode_clashes
from readwhence.formats.tables import refuse

_USUAL_TAGS = (("BC", "QT"), DEML_TAGS)
_ION_KEY_LENGTH = 4
_WHOLE = (Segment(TEMPLATE, None),)
_CLEAR_MAJORITY = 2  # another reading must match this many times as many reads as the sheet's own
_LEAST_INLINE_MATCHES = 0.1


class Survey(NamedTuple):
    layout: Layout
    rows: list[SheetRow]  # with barcodes as the sequencer reads them
    notes: list[str]


def survey(settings: DemuxSettings, sheet: Sheet, source: Source, reads: Reads | None) -> Survey:
    """`reads` is the first batch of `source`, if it has any."""
    given = [parse_structure(text) if text else () for text in settings.structures]
    place, tags = _find_indices(settings, source, reads, given)
    reads = reads and with_index_reads(reads, place, tags)
    present = source.present + ([I1, I2] if place in (IN_HEADERS, IN_TAGS) else [])
    lengths = {read: int(reads[read].fields[:, LENGTH].max()) if reads else 0 for read in present}
    if place != IN_FILES and reads and not lengths.get(I2):
        lengths.pop(I2, None)
    if absent := [READ_NAMES[read] for read in range(4) if given[read] and read not in lengths]:
        raise InputError(f"a read structure is given for {absent[0]}, but there is no such read")
    notes: list[str] = []
    stated = _stated_structures(sheet, given, lengths, notes)
    rows = _split_joined(sheet.rows, stated, lengths)
    platform = settings.platform or _platform(sheet, source, reads)
    choices = (
        _fit(Layout(place, structures, (0, 0), tags, settings.phred64, platform), turned, notes + remarks)
        for structures, moves in _placements(place, stated, given, lengths, rows)
        for turned, remarks in _orientations(rows, moves)
    )
    best = next(choices)
    matched = _share_matched(best, reads) if reads else 1.0
    while reads and matched * _CLEAR_MAJORITY < 1 and (choice := next(choices, None)):
        if (share := _share_matched(choice, reads)) > max(_CLEAR_MAJORITY * matched, 0.01):
            best, matched = choice, share
    if place == INLINE and not any(map(_has_barcode, stated)) and matched < _LEAST_INLINE_MATCHES:
        raise InputError(
            "found no index in the read headers or tags, and no barcode of the sheet at the start of the reads",
            "Give the index reads with --i1 and --i2, or say where the barcodes are with --r1-structure.",
            file=source.files.r1,
        )
    refuse(sheet.path, [f"{clash}, as far as the reads go" for clash in barcode_clashes(best.rows)])
    return best


def _has_barcode(structure: Structure) -> bool:
    return any(segment.kind == BARCODE for segment in structure)


def _find_indices(
    settings: DemuxSettings, source: Source, reads: Reads | None, given: Sequence[Structure]
) -> tuple[str, tuple[str, ...]]:
    if settings.index_tags and not source.bam_header:
        raise InputError("index tags are named, but the input is not BAM", file=source.files.r1)
    if I1 in source.present:
        return IN_FILES, ()
    if any(map(_has_barcode, given[:I1])) and not any(given[I1:]):
        return INLINE, ()
    place = IN_TAGS if source.bam_header else IN_HEADERS
    for tags in [tuple(settings.index_tags)] if settings.index_tags else _USUAL_TAGS:
        if reads is None or with_index_reads(reads, place, tags)[I1].fields[:, LENGTH].any():
            return place, tags if source.bam_header else ()
    if settings.index_tags:
        raise InputError(f"the first reads have no tag {settings.index_tags[0]}", file=source.files.r1)
    return INLINE, ()


def _platform(sheet: Sheet, source: Source, reads: Reads | None) -> str:
    if source.bam_header and (stated := re.search(r"^@RG.*\tPL:(\w+)", source.bam_header.text, re.MULTILINE)):
        return stated[1].upper()
    return "IONTORRENT" if sheet.is_ion_torrent else (reads and platform_of(reads[R1].name(0))) or ""


def _stated_structures(
    sheet: Sheet, given: Sequence[Structure], lengths: dict[int, int], notes: list[str]
) -> list[Structure]:
    """The user's structures, or else the sheet's, where a read still has the cycles that the sheet describes."""
    parts = sheet.override_cycles
    has_mate = len(parts) == 4 or (len(parts) > 1 and cycles(parts[-1], TEMPLATE) > 0)
    order = [*(R1, I1, I2)[: len(parts) - has_mate], R2]
    stated = list(given)
    for read, part in zip(order, parts, strict=False):
        if given[read] or read not in lengths or cycles(part) == cycles(part, TEMPLATE):
            continue
        if lengths[read] in (0, cycles(part)):
            stated[read] = part
        elif cycles(part, UMI):
            notes.append(
                f"{READ_NAMES[read]} has {lengths[read]} cycles where OverrideCycles describes {cycles(part)}, "
                "so its UMI is taken to have been removed already."
            )
    return stated


def _split_joined(rows: list[SheetRow], stated: Sequence[Structure], lengths: dict[int, int]) -> list[SheetRow]:
    """Part barcodes that the sheet runs together, as fqtk's does."""
    room = [
        segment.length or lengths[read]
        for read in BARCODE_ORDER
        if read in lengths
        for segment in stated[read] or ([Segment(BARCODE, None)] if read >= I1 else [])
        if segment.kind == BARCODE
    ]
    if len(room) < 2 or not room[0] or any(row.i5 or len(row.i7) <= room[0] for row in rows):
        return rows
    if any(len(row.i7) != sum(room) for row in rows):
        raise InputError(
            f"the sheet's barcodes have {len(rows[0].i7)} bases, but the index reads {' + '.join(map(str, room))}",
            "Give i7 and i5 a column each, or say which cycles count with --i1-structure and --i2-structure.",
        )
    return [row._replace(i7=row.i7[: room[0]], i5=row.i7[room[0] :]) for row in rows]


def _placements(
    place: str,
    stated: Sequence[Structure],
    given: Sequence[Structure],
    lengths: dict[int, int],
    rows: Sequence[SheetRow],
) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Structures for the four reads, the expected ones first, and remarks on any others."""
    widths = [max(len(row.i7) for row in rows), max(len(row.i5) for row in rows)]
    unplaced = sum(map(bool, widths)) - sum(part.kind == BARCODE for read in stated for part in read)
    choices: list[list[Structure]] = [[()]] * 4
    side = 0
    for read in (read for read in BARCODE_ORDER if read in lengths):
        width, structure = widths[min(side, 1)] or 1, stated[read]
        if structure:
            choices[read] = [_with_barcode_length(structure, width)]
        elif unplaced > 0 and read >= I1:
            spare = lengths[read] - width
            barcode = Segment(BARCODE, min(width, lengths[read] or width))
            choices[read] = [(barcode, Segment(SKIP, spare)) if spare > 0 else (barcode,)]
        elif unplaced > 0 and place == INLINE and not any(map(_has_barcode, stated)):
            plain = (Segment(BARCODE, width), *_WHOLE)
            choices[read] = [plain, (Segment(SKIP, _ION_KEY_LENGTH), *plain)]
        else:
            choices[read] = [_WHOLE if read < I1 else (Segment(SKIP, None),)]
        first = choices[read][0]
        if read >= I1 and not given[read] and len(first) > 1:
            choices[read].append(first[::-1])
        side += sum(segment.kind == BARCODE for segment in first)
        unplaced -= not structure and _has_barcode(first)
    if not side:
        raise InputError("no read structure has a barcode segment (B)")
    for structures in itertools.product(*choices):
        moves = [
            f"The barcode is at the other end of {READ_NAMES[read]}, "
            f"which was read as {format_structure(structures[read])}."
            for read in (I1, I2)
            if structures[read] != choices[read][0]
        ]
        yield tuple(map(format_structure, structures)), moves


def _with_barcode_length(structure: Structure, width: int) -> Structure:
    if Segment(BARCODE, None) not in structure:
        return structure
    at = structure.index(Segment(BARCODE, None))
    return (*structure[:at], Segment(BARCODE, width), Segment(SKIP, None), *structure[at + 1 :])


def _orientations(rows: list[SheetRow], remarks: list[str]) -> Iterator[tuple[list[SheetRow], list[str]]]:
    """The sheet as written, then with either index reverse-complemented, then with the two swapped."""
    is_dual = any(row.i5 for row in rows)
    can_swap = all(row.i5 for row in rows)
    for swap, turn_i7, turn_i5 in itertools.product(range(1 + can_swap), range(2), range(1 + is_dual)):
        turned, notes = rows, list(remarks)
        if turn_i7:
            turned = [row._replace(i7=reverse_complement(row.i7)) for row in turned]
            notes.append("The reads hold the reverse complement of the sheet's i7 barcodes, so that was used.")
        if turn_i5:
            turned = [row._replace(i5=reverse_complement(row.i5)) for row in turned]
            notes.append("The reads hold the reverse complement of the sheet's i5 barcodes, so that was used.")
        if swap:
            turned = [row._replace(i7=row.i5, i5=row.i7) for row in turned]
            notes.append("The sheet's i7 barcodes are in the second index read and its i5 in the first.")
        yield turned, notes


def _fit(layout: Layout, rows: list[SheetRow], notes: list[str]) -> Survey:
    """Cut the barcodes to the cycles that were read."""
    room = (layout.barcodes[:, STOP] - layout.barcodes[:, START]).tolist()
    longest = max(len(row.i7) for row in rows), max(len(row.i5) for row in rows)
    widths = min(longest[0], room[0]), min(longest[1], sum(room[1:]))
    for name, width, length in zip(("i7", "i5"), widths, longest, strict=True):
        if width < length:
            notes.append(f"The reads hold {width} of the {length} bases of the sheet's {name} barcodes.")
    if widths != longest:
        rows = [row._replace(i7=row.i7[: widths[0]], i5=row.i5[: widths[1]]) for row in rows]
    return Survey(replace(layout, widths=widths), rows, notes)


def _share_matched(choice: Survey, reads: Reads) -> float:
    """The share of reads that hold a listed barcode exactly, apart from cycles that are mostly N."""
    bases = index_reads(reads, choice.layout, None).bases
    blank = np.flatnonzero((bases == N).mean(axis=0) > 0.5)
    split = choice.layout.widths[0]
    matched = np.zeros(len(bases), bool)
    for i7, i5 in {(len(row.i7), len(row.i5)) for row in choice.rows}:
        listed = "".join(row.i7 + row.i5 for row in choice.rows if (len(row.i7), len(row.i5)) == (i7, i5))
        columns = np.r_[:i7, split : split + i5]
        live = ~np.isin(columns, blank)
        if live.any():
            barcodes = np.ascontiguousarray(encode(listed).reshape(-1, i7 + i5)[:, live])
            matched |= np.isin(spelled(np.ascontiguousarray(bases[:, columns[live]])), spelled(barcodes))
    return float(matched.mean())
