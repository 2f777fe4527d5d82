"""Judging a sheet without reads: how far apart its barcodes are, and whether they fit the run's cycles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from readwhence.demux.output_files import project_faults
from readwhence.demux.overrides import applicable_overrides
from readwhence.demux.patterns import ANY, pattern_codes
from readwhence.demux.settings import checked_caps
from readwhence.engine.arrays import Ints
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import count_ones
from readwhence.errors import some_of
from readwhence.formats.illumina.run_info import RunInfo, read_run_info
from readwhence.formats.read_structure import BARCODE, I1, I2, READ_NAMES, Structure, cycles, has_barcode
from readwhence.formats.sheets import ANY_LANE, MAX_BARCODE_LENGTH, Sheet, SheetRow, barcode_clashes, read_sheet
from readwhence.formats.staging import PathName
from readwhence.formats.tables import refuse

_USUAL_CAPS = 1, 1  # BCL Convert's
_BASES, _IS_BASE = range(2)  # words of a packed barcode, with two bits for each cycle
_SAMPLE, _LANE = range(2)
_OTHER, _I7_APART, _I5_APART = range(3)
_NONE = -1


@dataclass(frozen=True)
class NearPair:
    """Two samples of one lane that one read could be within the caps of."""

    lane: int  # 0 for every lane
    sample_1: str
    sample_2: str
    barcodes_1: str
    barcodes_2: str
    i7_mismatches: int
    i5_mismatches: int


@dataclass(frozen=True)
class SheetCheck:
    samples: int
    lanes: list[int]  # that the sheet names
    mismatches: tuple[int, int]  # the caps by which pairs are near
    near_pairs: list[NearPair]  # each row with the nearest of those before it; the nearest pairs first
    warnings: list[str]


def check_sheet(
    sheet: PathName, run: PathName | None = None, mismatches: int | Sequence[int] | None = None
) -> SheetCheck:
    """Raise InputError for all that would stop `demux`. `run` is a run folder, or its RunInfo.xml."""
    info = read_run_info(run) if run else None
    checked = read_sheet(sheet, info)
    caps = checked_caps(checked.settings.mismatches or _USUAL_CAPS if mismatches is None else mismatches)
    rows, warnings = _as_far_as_read(checked, info)
    refuse(sheet, [f"{clash}, as far as the index reads go" for clash in barcode_clashes(rows)])
    lengths = {READ_NAMES.index(name): read.cycles for name, read in info.reads.items()} if info else {}
    for lane in {row.lane for row in rows}:
        applicable_overrides(checked, lane, [()] * len(READ_NAMES), lengths or dict.fromkeys(range(len(READ_NAMES)), 0))
    if info and "I1" not in info.reads and any(row.barcode for row in rows):
        warnings.append("The run has no index reads, so the barcodes must be in the reads themselves.")
    warnings += [f"With --naming illumina, this would be refused: {fault}." for fault in project_faults(checked)]
    if ignored := checked.settings.ignored:
        warnings.append(f"These settings of the sheet would not be applied: {', '.join(ignored)}.")
    near = sorted(_near_pairs(rows, caps), key=lambda pair: pair.i7_mismatches + pair.i5_mismatches)
    return SheetCheck(len(checked.samples), sorted({row.lane for row in rows} - {ANY_LANE}), caps, near, warnings)


def _as_far_as_read(sheet: Sheet, run: RunInfo | None) -> tuple[list[SheetRow], list[str]]:
    """The rows with their barcodes cut to the cycles that hold them, and a warning if any was cut."""
    rows, cut, faults = [], [], []
    for row in sheet.rows:
        structures = sheet.settings.libraries[row.library].structures
        i7, i5 = row.i7, row.i5
        if not any(map(has_barcode, structures[:I1])) and (not run or "I1" in run.reads):  # else they are inline
            if run and i5 and "I2" not in run.reads:
                faults.append(f"line {row.line}: {row.sample!r} has an i5, but the run has no second index read")
            room = [_room(structures[read], run, read) for read in (I1, I2)]
            if i5 or not room[1] or len(i7) != sum(room):  # else the two are run together
                i7 = i7[: room[0] or room[1]]
            i5 = i5[max(len(i5) - room[1], 0) :] if sheet.settings.is_i5_reversed else i5[: room[1]]
        rows.append(row._replace(i7=i7, i5=i5))
        cut += [row.sample] if rows[-1] != row else []
    refuse(sheet.path, list(dict.fromkeys(faults)))
    return rows, [f"The index reads are shorter than the barcodes of {some_of(cut)}."] if cut else []


def _room(structure: Structure, run: RunInfo | None, read: int) -> int:
    if structure:
        return cycles(structure, BARCODE)
    if run:
        return run.reads[READ_NAMES[read]].cycles if READ_NAMES[read] in run.reads else 0
    return MAX_BARCODE_LENGTH


def _packed(barcodes: Sequence[str]) -> Ints:
    """[barcode, word]."""
    codes, shifts = pattern_codes(barcodes, MAX_BARCODE_LENGTH).astype(np.int64), 2 * np.arange(MAX_BARCODE_LENGTH)
    return np.column_stack([((codes & 3) << shifts).sum(axis=1), ((codes != ANY) << shifts).sum(axis=1)])


@kernel
def _find_nearest(barcodes: Ints, owners: Ints, reach: Ints, nearest: Ints) -> None:
    """`barcodes` are [side, row, word]. Only cycles that both barcodes have can tell them apart."""
    for row in range(len(owners)):
        for other in range(row):
            if owners[row, _LANE] != owners[other, _LANE] and min(owners[row, _LANE], owners[other, _LANE]) != ANY_LANE:
                continue
            i7 = _mismatches(barcodes[0, row], barcodes[0, other])
            if i7 > reach[0] or owners[row, _SAMPLE] == owners[other, _SAMPLE]:
                continue
            i5, best = _mismatches(barcodes[1, row], barcodes[1, other]), nearest[row]
            if i5 <= reach[1] and (best[_OTHER] == _NONE or i7 + i5 < best[_I7_APART] + best[_I5_APART]):
                best[_OTHER], best[_I7_APART], best[_I5_APART] = other, i7, i5


@inline
def _mismatches(one: Ints, other: Ints) -> int:
    differing = one[_BASES] ^ other[_BASES]
    return count_ones((differing | differing >> 1) & one[_IS_BASE] & other[_IS_BASE])


def _near_pairs(rows: Sequence[SheetRow], caps: tuple[int, int]) -> Iterator[NearPair]:
    barcodes = np.array([_packed([row.i7 for row in rows]), _packed([row.i5 for row in rows])])
    samples = np.unique([row.sample for row in rows], return_inverse=True)[1]
    nearest = np.full((len(rows), 3), _NONE)
    _find_nearest(barcodes, np.column_stack([samples, [row.lane for row in rows]]), 2 * np.array(caps), nearest)
    for row, (number, i7, i5) in zip(rows, nearest.tolist(), strict=True):
        if number != _NONE:
            other = rows[number]
            yield NearPair(row.lane or other.lane, other.sample, row.sample, other.barcode, row.barcode, i7, i5)
