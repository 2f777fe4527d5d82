"""Working out, from the sheet and a sample of a file set's reads, where the barcodes are and how they are read."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from readwhence.demux.census import Census, dark_cycles
from readwhence.demux.indices import IndexReads
from readwhence.demux.layout import READ, Barcodes, Layout
from readwhence.demux.orientation import (
    Orientation,
    as_read,
    declared_orientation,
    find_orientations,
    orientation_of_single_indices,
    suggested_orientation,
)
from readwhence.demux.placements import Placement
from readwhence.demux.settings import DemuxSettings, FileSet
from readwhence.demux.typos import find_typos
from readwhence.errors import InputError, some_of
from readwhence.formats.read_structure import R1, READ_NAMES
from readwhence.formats.sheets import ANY_LANE, SheetRow

_LEAST_INLINE_MATCHES = 0.1  # of the reads, beyond those that start like a barcode by chance


class Survey(NamedTuple):
    """What one file set shows."""

    layout: Layout
    whole_reads: tuple[int, ...]  # as in `Placement`
    is_plausible: bool  # false if there is no index, and too few reads start with a barcode
    lanes: list[int]  # that its reads are from
    rows: list[SheetRow]  # with their barcodes as the reads hold them
    has_reads: list[bool]  # [row]
    orientations: list[Orientation]  # [row]
    typos: dict[int, Barcodes]  # by row, what was meant, unless another file set has reads of it as it is
    warnings: list[str]
    matched: float = 0.0  # of a guess at inline barcodes, the share of the reads that hold them exactly
    if_confirmed: "Survey | None" = None  # another way to read it, for which it has too few samples on its own

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {
            "layout": asdict(self.layout),
            "typos": list(self.typos.items()),
            "if_confirmed": self.if_confirmed and self.if_confirmed.to_json(),
        }

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Survey":
        return cls(**content)._replace(
            layout=Layout.from_json(content["layout"]),
            whole_reads=tuple(content["whole_reads"]),
            rows=[
                SheetRow._make(tuple(cell) if isinstance(cell, list) else cell for cell in row)
                for row in content["rows"]
            ],
            orientations=[Orientation(*changes) for changes in content["orientations"]],
            typos={number: (i7, i5) for number, (i7, i5) in content["typos"]},
            if_confirmed=content["if_confirmed"] and cls.from_json(content["if_confirmed"]),
        )


def rows_in_lanes(rows: Sequence[SheetRow], lanes: Sequence[int]) -> list[SheetRow]:
    return [row for row in rows if row.lane == ANY_LANE or row.lane in lanes]


class _Fit:
    """How well the sheet matches the reads under one placement."""

    def __init__(self, placement: Placement, census: Census, orientations: list[Orientation]) -> None:
        self.placement, self.census, self.orientations = placement, census, orientations
        self.rows = [
            SheetRow(row.sample, *as_read(row, orientation, placement), row.lane, row.line, library=row.library)
            for row, orientation in zip(placement.rows, self.orientations, strict=True)
        ]
        self.has_reads = [self.census.has_library(row.lane, (row.i7, row.i5)) for row in self.rows]
        self.barcodes_seen = len({row.barcode for row, seen in zip(self.rows, self.has_reads, strict=True) if seen})

    @property
    def matched(self) -> float:
        pairs = {(row.lane, (row.i7, row.i5)) for row in self.rows}
        return sum(self.census.reads(*pair) for pair in pairs) / (self.census.size or 1)

    @property
    def is_plausible(self) -> bool:
        """Any reads start with something, so a guess at inline barcodes must explain a good part of them."""
        if not self.placement.is_guess or not self.census.size:
            return True
        by_chance = sum(0.25 ** len(row.i7 + row.i5) for row in self.rows) / len({row.lane for row in self.rows})
        return self.matched >= _LEAST_INLINE_MATCHES + min(by_chance, 0.5)

    def beats(self, expected: "_Fit") -> bool:
        if not self.is_plausible:
            return False
        if not expected.is_plausible:
            return True
        is_one_barcode = len({row.barcode for row in self.rows}) == 1
        if self.barcodes_seen < 2 and not is_one_barcode:
            return False
        return self.barcodes_seen > expected.barcodes_seen if self.placement.is_guess else not expected.barcodes_seen


def _best_fit(placement: Placement, sample: IndexReads, as_written: bool) -> _Fit:
    census = Census(sample, placement.layout.widths)
    if as_written or not sample.size:
        return _Fit(placement, census, [declared_orientation(placement)] * len(placement.rows))
    fit = _Fit(placement, census, find_orientations(placement, census))
    if (
        not fit.barcodes_seen
        and not placement.is_guess
        and (turned := orientation_of_single_indices(placement, census))
    ):
        return _Fit(placement, census, [turned] * len(placement.rows))
    if all(fit.has_reads) or placement.is_guess or not (dark := dark_cycles(sample)):
        return fit
    # A failed cycle hides every barcode that lacks a G there, in whichever orientation.
    census = Census(sample, placement.layout.widths, skipped=dark)
    without_dark = _Fit(placement, census, find_orientations(placement, census))
    return without_dark if without_dark.barcodes_seen > fit.barcodes_seen + 1 else fit


def survey(
    settings: DemuxSettings, files: FileSet, placements: Sequence[Placement], samples: Sequence[IndexReads]
) -> Survey:
    """`samples` hold the same clusters' index reads under each placement."""
    as_written = not settings.follows_reads
    best, runner_up = _best_fit(placements[0], samples[0], as_written), None
    for placement, sample in zip(placements[1:], samples[1:], strict=True):
        is_settled = best.is_plausible and all(best.has_reads)
        if sample.size and not is_settled and (placement.is_guess or not as_written):
            other = _best_fit(placement, sample, as_written)
            if other.beats(best):
                best, runner_up = other, None
            elif placement.is_guess and other.is_plausible and best.barcodes_seen <= other.barcodes_seen == 1:
                runner_up = other
    placement, census = best.placement, best.census
    needs_i5 = any(row.i5 for row in rows_in_lanes(placement.rows, census.lanes))
    if best.is_plausible and needs_i5 and not placement.room[1] and not settings.i2_structure:
        raise InputError(
            "the sheet has i5 barcodes, but the reads have no second index, without which hopped reads would get in",
            "Give it with --i2 or a read structure, or remove the sheet's i5 column to go by the i7 alone.",
            file=files.r1,
        )
    may_be_turned = len(settings.files) > 1 and not (runner_up or as_written or best.barcodes_seen)
    if may_be_turned and (orientation := suggested_orientation(placement, census)):
        runner_up = _Fit(placement, census, [orientation] * len(placement.rows))
    if_confirmed = _survey_of(runner_up, as_written) if runner_up else None
    return _survey_of(best, as_written)._replace(if_confirmed=if_confirmed)


def _survey_of(fit: _Fit, as_written: bool) -> Survey:
    placement, lanes = fit.placement, fit.census.lanes
    return Survey(
        placement.layout,
        placement.whole_reads,
        fit.is_plausible,
        lanes,
        fit.rows,
        fit.has_reads,
        fit.orientations,
        typos={} if as_written else find_typos(fit.rows, fit.has_reads, fit.census),
        warnings=[*placement.notes, *_cuts(placement, lanes), *_reorientations(placement, fit.orientations)],
        matched=fit.matched if placement.is_guess else 0.0,
    )


def _cuts(placement: Placement, lanes: Sequence[int]) -> Iterator[str]:
    rows = rows_in_lanes(placement.rows, lanes)
    for name, room in zip(("i7", "i5"), placement.room, strict=True):
        length = max((len(getattr(row, name)) for row in rows), default=0)
        if room < length:
            yield f"The reads hold {room} of the {length} bases of the sheet's {name} barcodes."


def _reorientations(placement: Placement, orientations: Sequence[Orientation]) -> Iterator[str]:
    declared, holders = declared_orientation(placement), placement.layout.barcodes[:, READ].tolist() or [R1]
    first, second = READ_NAMES[holders[0]], READ_NAMES[holders[-1]]
    wordings = {
        "swapped": "The sheet's i7 barcodes are in the second index read and its i5 in the first",
        "i7_reversed": "The reads hold the reverse complement of the sheet's i7 barcodes",
        "i5_reversed": "The reads hold the reverse complement of the sheet's i5 barcodes",
        "first_at_other_end": f"The barcodes are at the other end of {first}",
        "second_at_other_end": f"The barcodes are at the other end of {second}",
    }
    if declared.i5_reversed:
        wordings["i5_reversed"] = (
            "The i5 barcodes are declared to be read backwards, but the reads hold them as written"
        )
    for change, wording in wordings.items():
        rows = zip(placement.rows, orientations, strict=True)
        changed = [row.sample for row, each in rows if getattr(each, change) != getattr(declared, change)]
        if changed:
            which = "all samples" if len(changed) == len(orientations) else some_of(changed)
            yield f"{wording}, so that was used for {which}."
