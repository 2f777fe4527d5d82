"""Where a file set's barcodes may lie, going by the options, the sheet and the lengths of the first reads."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from readwhence.defaults import DEML_TAGS
from readwhence.demux.indices import IndexReads, Reads, index_reads, lanes_of, with_index_reads
from readwhence.demux.layout import BARCODE_ORDER, IN_FILES, IN_HEADERS, IN_TAGS, INLINE, READ, START, STOP, Layout
from readwhence.demux.overrides import Lengths, applicable_overrides
from readwhence.demux.settings import DemuxSettings
from readwhence.demux.source import Source
from readwhence.errors import InputError
from readwhence.formats.batch import LENGTH
from readwhence.formats.platforms import platform_of
from readwhence.formats.read_structure import (
    BARCODE,
    I1,
    I2,
    R1,
    READ_NAMES,
    SKIP,
    TEMPLATE,
    UMI,
    WHOLE,
    Segment,
    Structure,
    cycles,
    format_structure,
    has_barcode,
    parse_structure,
)
from readwhence.formats.sheets import ANY_LANE, Sheet, SheetRow

_USUAL_TAGS = (("BC", "QT"), DEML_TAGS)
_ION_KEY_LENGTH = 4
_LONGEST_SEARCHED = 64  # cycles of an index read in which a barcode may lie at either end


@dataclass(frozen=True)
class Placement:
    """One way to take the indices out of a cluster's reads.

    An index read that holds nothing but a barcode is taken whole, since the barcode may lie at either end of it.
    """

    layout: Layout
    rows: list[SheetRow]  # the sheet's; their offsets count from the first cycle that the layout takes
    room: tuple[int, int]  # the most bases of an i7, and of an i5, that the reads hold
    whole_reads: tuple[int, ...]  # the index reads that are taken whole
    is_guess: bool  # whether nothing but a match with the sheet would show that the barcodes are there
    notes: list[str]
    is_i5_reversed: bool = False  # as the sheet or the run declares

    def index_reads(self, reads: Reads, lane: int | None) -> IndexReads:
        return index_reads(with_index_reads(reads, self.layout.source, self.layout.tags), self.layout, lane)


def possible_placements(settings: DemuxSettings, sheet: Sheet, source: Source, reads: Reads | None) -> list[Placement]:
    """The expected placement, and then any others. `reads` is the first batch of `source`, if it has any."""
    given = [parse_structure(text) if text else () for text in settings.structures]
    rows, notes = rows_by_lane(sheet, source, reads)
    platform = settings.platform or platform_of_reads(sheet, source, reads)
    bare = Layout(INLINE, (), (0, 0), (), settings.phred64, platform, sheet.settings.keeps_umis)
    place, tags = _find_indices(settings, source, reads, given)
    found = list(_placements(replace(bare, source=place, tags=tags), sheet, rows, given, source, reads, notes))
    # The index in a header may be that of a whole pool, whose samples have inline barcodes.
    start_is_known = not has_barcode(found[0].layout.parsed[R1]) and (given[R1] or R1 in found[0].layout.overridden)
    if place in (IN_HEADERS, IN_TAGS) and reads and not (any(given[I1:]) or settings.index_tags or start_is_known):
        found += _placements(bare, sheet, rows, given, source, reads, notes)
    return found


def rows_by_lane(sheet: Sheet, source: Source, reads: Reads | None) -> tuple[list[SheetRow], list[str]]:
    """The sheet's rows, without their lanes if the reads name none and no sample is confined to some of them."""
    if reads is None or lanes_of(reads[R1], source.files.lane).any():
        return sheet.rows, []
    lanes: dict[tuple[str, str], set[int]] = {}
    for row in sheet.rows:
        lanes.setdefault((row.sample, row.barcode), set()).add(row.lane)
    if len({frozenset(own) for own in lanes.values()}) > 1:
        raise InputError(
            f"the sheet puts its samples in different lanes, but read names such as {reads[R1].name(0)} give no lane",
            "Say which lane the files are from with --lane.",
            file=source.files.r1,
        )
    note = "The reads' names give no lane, so all were taken to be from the lanes that the sheet gives every sample."
    return [row._replace(lane=ANY_LANE) for row in sheet.rows], [note] if sheet.rows[0].lane else []


def platform_of_reads(sheet: Sheet, source: Source, reads: Reads | None) -> str:
    if source.bam_header and (stated := re.search(r"^@RG.*\tPL:(\w+)", source.bam_header.text, re.MULTILINE)):
        return stated[1].upper()
    return "IONTORRENT" if sheet.is_ion_torrent else (reads and platform_of(reads[R1].name(0))) or ""


def _find_indices(
    settings: DemuxSettings, source: Source, reads: Reads | None, given: Sequence[Structure]
) -> tuple[str, tuple[str, ...]]:
    if settings.index_tags and not source.bam_header:
        raise InputError("index tags are named, but the input is not BAM", file=source.files.r1)
    if I1 in source.present:
        return IN_FILES, ()
    if any(map(has_barcode, given[:I1])) and not any(given[I1:]):
        return INLINE, ()
    place = IN_TAGS if source.bam_header else IN_HEADERS
    for tags in [tuple(settings.index_tags)] if settings.index_tags else _USUAL_TAGS:
        if reads is None or with_index_reads(reads, place, tags)[I1].fields[:, LENGTH].any():
            return place, tags if source.bam_header else ()
    if settings.index_tags:
        raise InputError(f"the first reads have no tag {settings.index_tags[0]}", file=source.files.r1)
    return INLINE, ()


def _read_lengths(layout: Layout, source: Source, reads: Reads | None) -> Lengths:
    reads = reads and with_index_reads(reads, layout.source, layout.tags)
    present = source.present + ([I1, I2] if layout.source in (IN_HEADERS, IN_TAGS) else [])
    lengths = {read: int(reads[read].fields[:, LENGTH].max()) if reads else 0 for read in present}
    if layout.source != IN_FILES and reads and not lengths.get(I2):
        lengths.pop(I2, None)
    return lengths


def _placements(
    bare: Layout,
    sheet: Sheet,
    rows: list[SheetRow],
    given: Sequence[Structure],
    source: Source,
    reads: Reads | None,
    notes: list[str],
) -> Iterator[Placement]:
    """Those with the indices in one place, which `bare` names."""
    lengths = _read_lengths(bare, source, reads)
    if absent := [READ_NAMES[read] for read in range(4) if given[read] and read not in lengths]:
        raise InputError(f"a read structure is given for {absent[0]}, but there is no such read")
    overrides, remarks = applicable_overrides(sheet, source.files.lane, given, lengths)
    stated = [given[read] or overrides.get(read, ()) for read in range(4)]
    rows = _split_joined(rows, stated, lengths)
    own = replace(sheet, rows=rows).rows_of_lane(source.files.lane)
    longest = max(len(row.i7) for row in own), max(len(row.i5) for row in own)
    if longest[1] and not longest[0]:  # the first barcode segment is the i7's, though no sample has one
        longest = 1, longest[1]
    is_guess = bare.source == INLINE and any(longest) and not any(map(has_barcode, stated))
    is_i5_reversed = sheet.settings.is_i5_reversed and I2 in lengths
    choices = _structure_choices(is_guess, stated, given, lengths, longest)
    for structures in itertools.product(*choices):
        moves = [
            f"The barcode is at the other end of {READ_NAMES[read]}, "
            f"which was read as {format_structure(structures[read])}."
            for read in (I1, I2)
            if structures[read] != choices[read][0]
        ]
        layout = replace(bare, structures=tuple(map(format_structure, structures)), overridden=tuple(overrides))
        placement = Placement(
            layout, rows, _room(layout, longest), (), is_guess, notes + remarks + moves, is_i5_reversed
        )
        yield _with_whole_index_reads(placement, given, overrides, lengths)


def _split_joined(rows: list[SheetRow], stated: Sequence[Structure], lengths: Lengths) -> list[SheetRow]:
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


def _structure_choices(
    is_guess: bool,
    stated: Sequence[Structure],
    given: Sequence[Structure],
    lengths: Lengths,
    longest: tuple[int, int],
) -> list[list[Structure]]:
    """For each of the four reads, the structure that is expected, and then any other that it may have."""
    unplaced = sum(map(bool, longest)) - sum(part.kind == BARCODE for read in stated for part in read)
    choices: list[list[Structure]] = [[()]] * 4
    side = 0
    for read in (read for read in BARCODE_ORDER if read in lengths):
        width, structure = longest[min(side, 1)] or 1, stated[read]
        if structure:
            choices[read] = [_with_barcode_length(structure, width)]
        elif unplaced > 0 and read >= I1:
            choices[read] = [(Segment(BARCODE, min(width, lengths[read] or width)),)]
        elif unplaced > 0 and is_guess:
            plain = (Segment(BARCODE, width), *WHOLE)
            choices[read] = [plain, (Segment(SKIP, _ION_KEY_LENGTH), *plain)]
        else:
            choices[read] = [WHOLE if read < I1 else (Segment(SKIP, lengths[read] or None),)]
        first = choices[read][0]
        # BCL Convert reverses OverrideCycles for an index that the instrument reads backwards.
        if read >= I1 and not given[read] and has_barcode(first) and cycles(first, UMI + TEMPLATE):
            choices[read].append(first[::-1])
        side += sum(segment.kind == BARCODE for segment in first)
        unplaced -= not structure and has_barcode(first)
    if not side and any(longest):
        raise InputError("no read structure has a barcode segment (B)")
    return choices


def _with_barcode_length(structure: Structure, width: int) -> Structure:
    if Segment(BARCODE, None) not in structure:
        return structure
    at = structure.index(Segment(BARCODE, None))
    return (*structure[:at], Segment(BARCODE, width), Segment(SKIP, None), *structure[at + 1 :])


def _room(layout: Layout, longest: tuple[int, int]) -> tuple[int, int]:
    first, *others = (layout.barcodes[:, STOP] - layout.barcodes[:, START]).tolist() or [0]
    return min(longest[0], first), min(longest[1], sum(others))


def _with_whole_index_reads(
    placement: Placement, given: Sequence[Structure], overrides: dict[int, Structure], lengths: Lengths
) -> Placement:
    """Fill in the layout's widths, taking whole each index read of which nothing else is known."""
    layout, widths = placement.layout, list(placement.room)
    structures, whole_reads = list(layout.structures), []
    first_cycles: dict[int, int] = {}  # by index read, where the rows' offsets count from
    for side, piece in enumerate(layout.barcodes.tolist() if len(layout.barcodes) <= 2 else []):
        read, structure = piece[READ], layout.parsed[piece[READ]]
        is_alone = read >= I1 and (layout.barcodes[:, READ] == read).sum() == 1
        if not widths[side] or not is_alone or given[read]:
            continue
        if cycles(structure, UMI + TEMPLATE) or not 0 < lengths[read] <= _LONGEST_SEARCHED:
            widths[side], first_cycles[read] = piece[STOP] - piece[START], piece[START]
        else:
            widths[side], first_cycles[read] = lengths[read], 0
            structures[read] = f"{lengths[read]}{BARCODE}"
            whole_reads.append(read)

    def offset(row: SheetRow, side: int) -> int:
        read = I1 + side
        if read not in overrides or read not in first_cycles or layout.barcodes[side, READ] != read:
            return 0
        is_turned = layout.parsed[read] != overrides[read]
        stated = cycles(overrides[read]) - row.offsets[side] - row.room[side] if is_turned else row.offsets[side]
        return max(stated - first_cycles[read], 0)

    rows = [row._replace(offsets=(offset(row, 0), offset(row, 1))) for row in placement.rows]
    layout = replace(layout, structures=tuple(structures), widths=(max(widths[0], 1), widths[1]))
    return replace(placement, layout=layout, rows=rows, whole_reads=tuple(whole_reads))
