"""Which way round the reads hold each row's barcodes.

Rows are the witnesses, not reads: an unlisted library can have any number of reads, but it is one barcode.
"""

import itertools
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from readwhence.demux.census import Census
from readwhence.demux.layout import Barcodes
from readwhence.demux.placements import Placement
from readwhence.engine.dna import reverse_complement
from readwhence.engine.statistics import poisson_surprise
from readwhence.formats.sheets import ANY_LANE, UNKNOWN, SheetRow

_LEAST_SURPRISE = 4.6  # nats: unlisted libraries would match so many rows by chance once in about a hundred runs
_FEWEST_SINGLE_INDICES = 3


class Orientation(NamedTuple):
    """How the reads differ from the sheet."""

    swapped: bool = False
    i7_reversed: bool = False
    i5_reversed: bool = False
    first_at_other_end: bool = False  # the barcode in the first index read, where that has cycles to spare
    second_at_other_end: bool = False


def declared_orientation(placement: Placement) -> Orientation:
    return Orientation(i5_reversed=placement.is_i5_reversed)


def _reversed(barcode: str) -> str:
    return reverse_complement(barcode).replace("N", UNKNOWN).rstrip(UNKNOWN)


def as_read(row: SheetRow, orientation: Orientation, placement: Placement) -> Barcodes:
    """The row's barcodes as the reads would hold them."""
    i7 = _reversed(row.i7) if orientation.i7_reversed else row.i7
    i5 = _reversed(row.i5) if orientation.i5_reversed else row.i5
    first, second = (i5, i7) if orientation.swapped else (i7, i5)
    widths, room = placement.layout.widths, list(map(min, placement.room, row.room))
    return (
        _placed(first[: room[0]], row.offsets[0], widths[0], orientation.first_at_other_end),
        _placed(second[: room[1]], row.offsets[1], widths[1], orientation.second_at_other_end),
    )


def _placed(barcode: str, offset: int, width: int, at_other_end: bool) -> str:
    if at_other_end:
        offset = max(width - len(barcode) - offset, 0)
    return (UNKNOWN * offset + barcode)[:width] if barcode else ""


def _other_orientations(placement: Placement) -> list[Orientation]:
    """Those with fewer changes come first."""
    rows, layout = placement.rows, placement.layout
    can_move = [
        not layout.is_inline(side) and any(0 < len((row.i7, row.i5)[side]) < layout.widths[side] for row in rows)
        for side in range(2)
    ]
    has_i5 = layout.widths[1] > 0
    possible = has_i5 and all(row.i7 and row.i5 for row in rows if row.barcode), True, has_i5, *can_move
    combinations = itertools.product(*((False, True)[: 1 + is_possible] for is_possible in possible))
    declared = declared_orientation(placement)
    return [Orientation(*map(operator.xor, declared, changes)) for changes in sorted(combinations, key=sum)[1:]]


class _Poll:
    """The rows that speak for another orientation, and those that speak against it.

    A row whose barcodes all occur in the sheet both ways says nothing: its reads may be another row's, or hopped.
    """

    def __init__(
        self,
        placement: Placement,
        census: Census,
        now: Sequence[Barcodes],
        has_reads: Sequence[bool],
        other: Orientation,
    ) -> None:
        self.orientation, self._rows, self._census, self._now = other, placement.rows, census, now
        self._then = [as_read(row, other, placement) for row in placement.rows]
        self._against = [number for number in _peculiar(now, self._then) if has_reads[number]]
        self._movable = [number for number in _peculiar(self._then, now) if not has_reads[number]]
        self.in_favour = [n for n in self._movable if census.has_library(self._rows[n].lane, self._then[n])]

    def rows_to_turn(self) -> list[int]:
        if not self.is_beyond_chance:
            return []
        if not self._against:
            is_whole_sheet = len({row.barcode for row in self._rows}) == 1
            has_two = len({self._rows[number].barcode for number in self.in_favour}) > 1
            return list(range(len(self._rows))) if is_whole_sheet or has_two else []
        return self._rows_of_mixed_sheet() if self._changed_barcodes() > 1 else []

    @property
    def is_beyond_chance(self) -> bool:
        if not self.in_favour:
            return False
        counts, _ = self._census.look_up(self._rows[self.in_favour[0]].lane, self._then[self.in_favour[0]])
        witnesses, tried = ({self._then[number] for number in rows} for rows in (self.in_favour, self._movable))
        return bool(poisson_surprise(len(witnesses), len(tried) * counts.chance_of_library()) > _LEAST_SURPRISE)

    def _changed_barcodes(self) -> int:
        """The rows of a plate that share one i7 are a single witness to how that i7 is read."""
        changes = {
            tuple(then for now, then in zip(self._now[number], self._then[number], strict=True) if now != then)
            for number in self.in_favour
        }
        return len(changes)

    def _rows_of_mixed_sheet(self) -> list[int]:
        """Some rows are right as they are, so each group, a project in a lane, is judged apart."""
        groups = [(row.lane, row.project) for row in self._rows]
        in_favour, against = (Counter(groups[number] for number in rows) for rows in (self.in_favour, self._against))
        # Kits share barcodes, some reverse-complemented, so single indices must also outnumber the rows against.
        turned = [n for n in self.in_favour if self._rows[n].i5 or in_favour[groups[n]] > against[groups[n]]]
        followers = [n for n in self._movable if in_favour[groups[n]] and not against[groups[n]]]
        return sorted({*turned, *followers})


def _peculiar(barcodes: Sequence[Barcodes], others: Sequence[Barcodes]) -> Iterator[int]:
    """The rows that have, in `barcodes`, an i7 or an i5 that no row has in `others`."""
    first, second = map(set, zip(*others, strict=True))
    return (number for number, (i7, i5) in enumerate(barcodes) if i7 not in first or i5 not in second)


def suggested_orientation(placement: Placement, census: Census) -> Orientation | None:
    """For reads that match no row as written: the orientation that some row speaks for, though too few to decide."""
    now = [as_read(row, declared_orientation(placement), placement) for row in placement.rows]
    has_reads = [False] * len(placement.rows)
    polls = (_Poll(placement, census, now, has_reads, other) for other in _other_orientations(placement))
    return next((poll.orientation for poll in polls if poll.is_beyond_chance), None)


def find_orientations(placement: Placement, census: Census) -> list[Orientation]:
    """One for each row. Different projects may need different ones, so the best is applied until none is left."""
    rows = placement.rows
    found = [declared_orientation(placement)] * len(rows)
    others = _other_orientations(placement)
    while others:
        now = [as_read(row, orientation, placement) for row, orientation in zip(rows, found, strict=True)]
        has_reads = [census.has_library(row.lane, barcodes) for row, barcodes in zip(rows, now, strict=True)]
        if all(has_reads):
            break
        polls = (_Poll(placement, census, now, has_reads, other) for other in others)
        decided = [(poll, turned) for poll in polls if (turned := poll.rows_to_turn())]
        if not decided:
            break
        poll, turned = max(decided, key=lambda choice: len(choice[0].in_favour))
        others.remove(poll.orientation)
        for number in turned:
            found[number] = poll.orientation
    return found


def orientation_of_single_indices(placement: Placement, census: Census) -> Orientation | None:
    """For reads from which those of the samples were taken out: what is left has one index right, or the other."""

    def share_seen(orientation: Orientation, side: int) -> float:
        barcodes = {(row.lane, as_read(row, orientation, placement)[side]) for row in placement.rows if row.i5}
        alone = [(lane, ("", barcode) if side else (barcode, "")) for lane, barcode in barcodes]
        in_lanes = [each for each in alone if each[0] in (ANY_LANE, *census.lanes)]
        return sum(census.has_library(*each) for each in in_lanes) / max(len(in_lanes), _FEWEST_SINGLE_INDICES)

    declared = declared_orientation(placement)
    turned = declared._replace(i5_reversed=not declared.i5_reversed)
    return turned if min(share_seen(turned, 0), share_seen(turned, 1)) > 0.5 > 2 * share_seen(declared, 1) else None
