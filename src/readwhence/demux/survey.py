"""Working out, from the sheet and a sample of a file set's reads, where the barcodes are and how they are read."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from readwhence.demux.census import Census
from readwhence.demux.indices import IndexReads
from readwhence.demux.layout import IN_FILES, READ, UNKNOWN, Barcodes, Layout
from readwhence.demux.orientation import AS_WRITTEN, Orientation, as_read, find_orientations
from readwhence.demux.placements import Placement
from readwhence.demux.settings import I1, I2, READ_NAMES, DemuxSettings, FileSet
from readwhence.demux.typos import find_typos
from readwhence.errors import InputError, some_of
from readwhence.formats.read_structure import BARCODE, SKIP, TEMPLATE, Segment, cycles, format_structure
from readwhence.formats.sheets import Sheet, SheetRow, barcode_clashes
from readwhence.formats.tables import refuse

_LEAST_INLINE_MATCHES = 0.1  # of the reads, beyond those that start like a barcode by chance


class Survey(NamedTuple):
    """What one file set shows."""

    layout: Layout
    whole_reads: tuple[int, ...]  # as in `Placement`
    rows: list[SheetRow]  # with their barcodes as the reads hold them
    has_reads: list[bool]  # [row]
    typos: dict[int, Barcodes]  # by row, what was meant, unless another file set has reads of it as it is
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"layout": asdict(self.layout), "typos": list(self.typos.items())}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Survey":
        return cls(
            Layout.from_json(content["layout"]),
            content["whole_reads"],
            [SheetRow(*row) for row in content["rows"]],
            content["has_reads"],
            {number: (i7, i5) for number, (i7, i5) in content["typos"]},
            content["warnings"],
        )


class Reading(NamedTuple):
    """How one file set is to be demultiplexed."""

    layout: Layout
    rows: list[SheetRow]
    warnings: list[str]


class _Fit:
    """How well the sheet matches the reads under one placement."""

    def __init__(self, placement: Placement, sample: IndexReads, as_written: bool) -> None:
        self.placement, self.census = placement, Census(sample, placement.layout.widths)
        is_fixed = as_written or not sample.size
        self.orientations = (
            [AS_WRITTEN] * len(placement.rows) if is_fixed else find_orientations(placement, self.census)
        )
        self.rows = [
            SheetRow(row.sample, *as_read(row, orientation, placement), row.lane, row.line)
            for row, orientation in zip(placement.rows, self.orientations, strict=True)
        ]
        self.has_reads = [self.census.has_library(row.lane, (row.i7, row.i5)) for row in self.rows]
        self.barcodes_seen = len({row.barcode for row, seen in zip(self.rows, self.has_reads, strict=True) if seen})

    @property
    def is_plausible(self) -> bool:
        """Any reads start with something, so a guess at inline barcodes must explain a good part of them."""
        if not self.placement.is_guess:
            return True
        pairs = {(row.lane, (row.i7, row.i5)) for row in self.rows}
        matched = sum(self.census.reads(*pair) for pair in pairs) / self.census.size
        by_chance = sum(0.25 ** len(row.i7 + row.i5) for row in self.rows) / len({row.lane for row in self.rows})
        return matched >= _LEAST_INLINE_MATCHES + min(by_chance, 0.5)

    def beats(self, expected: "_Fit") -> bool:
        if not self.is_plausible:
            return False
        if not expected.is_plausible:
            return True
        is_one_barcode = len({row.barcode for row in self.rows}) == 1
        if self.barcodes_seen < 2 and not is_one_barcode:
            return False
        return self.barcodes_seen > expected.barcodes_seen if self.placement.is_guess else not expected.barcodes_seen


def survey(
    settings: DemuxSettings, files: FileSet, placements: Sequence[Placement], samples: Sequence[IndexReads]
) -> Survey:
    """`samples` hold the same clusters' index reads under each placement."""
    best = _Fit(placements[0], samples[0], settings.as_written)
    for placement, sample in zip(placements[1:], samples[1:], strict=True):
        is_settled = best.is_plausible and all(best.has_reads)
        if sample.size and not is_settled and (placement.is_guess or not settings.as_written):
            other = _Fit(placement, sample, settings.as_written)
            best = other if other.beats(best) else best
    if not best.is_plausible:
        raise InputError(
            "found no index in the read headers or tags, and no barcode of the sheet at the start of the reads",
            "Give the index reads with --i1 and --i2, or say where the barcodes are with --r1-structure.",
            file=files.r1,
        )
    placement = best.placement
    if any(row.i5 for row in placement.rows) and not placement.room[1] and not settings.i2_structure:
        raise InputError(
            "the sheet has i5 barcodes, but the reads have no second index, without which hopped reads would get in",
            "Give it with --i2 or a read structure, or remove the sheet's i5 column to go by the i7 alone.",
            file=files.r1,
        )
    typos = {} if settings.as_written else find_typos(best.rows, best.has_reads, best.census)
    warnings = [*placement.notes, *_cuts(placement), *_reorientations(placement, best.orientations)]
    return Survey(placement.layout, placement.whole_reads, best.rows, best.has_reads, typos, warnings)


def _cuts(placement: Placement) -> Iterator[str]:
    longest = max(len(row.i7) for row in placement.rows), max(len(row.i5) for row in placement.rows)
    for name, room, length in zip(("i7", "i5"), placement.room, longest, strict=True):
        if room < length:
            yield f"The reads hold {room} of the {length} bases of the sheet's {name} barcodes."


def _reorientations(placement: Placement, orientations: Sequence[Orientation]) -> Iterator[str]:
    first, second = (READ_NAMES[read] for read in placement.layout.barcodes[[0, -1], READ])
    wordings = {
        "swapped": "The sheet's i7 barcodes are in the second index read and its i5 in the first",
        "i7_reversed": "The reads hold the reverse complement of the sheet's i7 barcodes",
        "i5_reversed": "The reads hold the reverse complement of the sheet's i5 barcodes",
        "first_at_other_end": f"The barcodes are at the other end of {first}",
        "second_at_other_end": f"The barcodes are at the other end of {second}",
    }
    for change, wording in wordings.items():
        changed = [row.sample for row, each in zip(placement.rows, orientations, strict=True) if getattr(each, change)]
        if changed:
            which = "all samples" if len(changed) == len(orientations) else some_of(changed)
            yield f"{wording}, so that was used for {which}."


def settle(settings: DemuxSettings, sheet: Sheet, surveys: Sequence[Survey]) -> list[Reading]:
    """A reading for each file set. A typo is in the sheet, so a row with reads in any of them has none."""
    with_reads = {row.line for each in surveys for row, seen in zip(each.rows, each.has_reads, strict=True) if seen}
    return [_reading(settings, sheet, each, with_reads) for each in surveys]


def _reading(settings: DemuxSettings, sheet: Sheet, surveyed: Survey, lines_with_reads: set[int]) -> Reading:
    rows, warnings = list(surveyed.rows), list(surveyed.warnings)
    for number, (i7, i5) in surveyed.typos.items():
        if (row := rows[number]).line not in lines_with_reads:
            rows[number] = row._replace(i7=i7, i5=i5)
            typed, meant = (each.barcode.replace(UNKNOWN, "") for each in (row, rows[number]))
            warnings.append(
                f"{row.sample} has no reads of {typed}, which is taken to be a typo for {meant}: its other index "
                f"matches exactly, and is no other sample's. Check line {row.line} of the sheet."
            )
    layout, rows = _narrowed(surveyed, rows)
    refuse(sheet.path, [f"{clash}, as far as the reads go" for clash in barcode_clashes(rows)])
    if ignored := sheet.settings.ignored:
        warnings.append(f"These settings of the sheet were not applied to any sample: {', '.join(ignored)}.")
    return Reading(layout, rows, [*warnings, *_unwritten_cycles(settings, sheet, layout)])


def _narrowed(surveyed: Survey, rows: list[SheetRow]) -> tuple[Layout, list[SheetRow]]:
    """Leave out the cycles that are part of no row's barcode."""
    layout = surveyed.layout
    structures, starts, stops = list(layout.structures), [0, 0], [0, 0]
    for side, barcodes in enumerate(([row.i7 for row in rows], [row.i5 for row in rows if row.i5])):
        stops[side] = max(map(len, barcodes), default=0)
        if barcodes and (read := layout.barcodes[side, READ]) in surveyed.whole_reads:
            starts[side] = min(len(barcode) - len(barcode.lstrip(UNKNOWN)) for barcode in barcodes)
            lengths = starts[side], stops[side] - starts[side], layout.widths[side] - stops[side]
            segments = map(Segment, (SKIP, BARCODE, SKIP), lengths)
            structures[read] = format_structure(tuple(segment for segment in segments if segment.length))
    if any(starts):
        rows = [row._replace(i7=row.i7[starts[0] :], i5=row.i5[starts[1] :]) for row in rows]
    return replace(layout, structures=tuple(structures), widths=(stops[0] - starts[0], stops[1] - starts[1])), rows


def _unwritten_cycles(settings: DemuxSettings, sheet: Sheet, layout: Layout) -> Iterator[str]:
    """Only FASTQ keeps index reads whole: in files of their own, or in the headers."""
    is_bam = settings.output_format == "bam"
    for read in (I1, I2):
        name, structure = READ_NAMES[read], layout.parsed[read]
        has_template = any(segment.kind == TEMPLATE for segment in structure)
        if has_template and (is_bam or (layout.source == IN_FILES and not settings.index_reads)):
            remedy = f"Write FASTQ with its index reads, or skip those cycles with --{name.lower()}-structure."
            raise InputError(f"{name} has template cycles, which would be in no output", remedy)
        is_asked_for = settings.structures[read] or name in sheet.settings.override_cycles
        if is_bam and cycles(structure, SKIP) and not is_asked_for:
            yield (
                f"{cycles(structure, SKIP)} cycles of {name} are no part of a barcode, and so are in no BAM file. "
                f"If they are a UMI, say so with --{name.lower()}-structure."
            )
