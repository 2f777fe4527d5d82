"""What happened to the clusters of a file set. All counts are whole numbers, so tallies add up exactly."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from readwhence.demux.indices import IndexReads, spelled
from readwhence.demux.layout import Barcodes, Layout
from readwhence.demux.model import CycleErrors, Model
from readwhence.demux.patterns import EXACT
from readwhence.demux.pool import NO_SAMPLE, Pool
from readwhence.demux.posterior import (
    ASSIGNED,
    DOUBT,
    FATE,
    FATES,
    HOPPED,
    I5,
    I7,
    MISMATCHES,
    ONE,
    PAIR,
    RIVAL,
    RIVAL_DOUBT,
    SAMPLE,
)
from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.jit import kernel
from readwhence.formats.sheets import ANY_LANE, MAX_LANE, SheetRow

MOST_MISMATCHES = 3  # more are counted with these
# Of the reads that a search assigns: those in which a chimera would have shown, and those with a barcode at one end.
WITNESSES, UNCONFIRMED = "witnesses", "unconfirmed"
_LEAST_RIVAL_DOUBT = ONE // 100_000
_MOST_KEYS = 200_000  # in a table of counts; past that, only its commonest quarter is kept


@dataclass(frozen=True)
class LaneCount:
    lane: int  # 0 where the reads do not say
    sample: str
    i7: str
    i5: str
    reads: int
    perfect: int
    one_mismatch: int
    two_mismatches: int


class Learned(NamedTuple):
    """What there is to report of one file set's model."""

    layout: Layout
    clusters: int
    cycle_errors: Sequence[CycleErrors]
    shifted: Sequence[float]  # the share of the i7 reads, and of the i5 reads
    libraries: Sequence[Barcodes]
    warnings: Sequence[str]


@dataclass
class Tally:
    """Barcodes are as they were read, so those of a sample may differ between file sets."""

    fates: Counter[tuple[int, int]] = field(default_factory=Counter)  # (lane, fate)
    assigned: Counter[tuple[int, str, str, str, int]] = field(default_factory=Counter)  # lane, sample, i7, i5, errors
    doubt: Counter[str] = field(default_factory=Counter)  # reads expected to be misassigned, in units of 1 / ONE
    misassigned: Counter[tuple[str, str]] = field(default_factory=Counter)  # (from, to), in those units
    hopped: Counter[Barcodes] = field(default_factory=Counter)
    undetermined: Counter[tuple[int, str, str]] = field(default_factory=Counter)  # (lane, i7, i5)
    # (lane or none, sample, i7, i5): the file sets that read the row so, and have reads in its lane
    rows: Counter[tuple[int, str, str, str]] = field(default_factory=Counter)
    yields: Counter[tuple[int, str, int, int]] = field(default_factory=Counter)  # (lane, sample, mate, measure)
    files: Counter[tuple[str, int, int, str]] = field(default_factory=Counter)  # each `OutputFile` that is written
    ends: Counter[str] = field(default_factory=Counter)  # WITNESSES and UNCONFIRMED
    learned: list[Learned] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.learned += other.learned
        for name in _COUNTS:
            getattr(self, name).update(getattr(other, name))
        for counts in (self.misassigned, self.hopped, self.undetermined):
            bound_size(counts)

    @property
    def lanes(self) -> set[int]:
        """Those that have reads."""
        return {lane for lane, _ in self.fates}

    def sheet_rows(self) -> list[SheetRow]:
        """Each as it was read in its own lane, since other lanes may have fewer index cycles."""
        met = {(lane, sample) for (lane, sample, _, _), file_sets in self.rows.items() if file_sets}
        return [
            SheetRow(sample, i7, i5, lane)
            for (lane, sample, i7, i5), file_sets in self.rows.items()
            if file_sets or (lane, sample) not in met
        ]

    def to_json(self) -> dict[str, Any]:
        counts = {name: list(getattr(self, name).items()) for name in _COUNTS}
        return counts | {"learned": [(asdict(each.layout), *each[1:]) for each in self.learned]}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Tally":
        tally = cls()
        for name in _COUNTS:
            getattr(tally, name).update({tuple(key) if isinstance(key, list) else key: n for key, n in content[name]})
        for layout, clusters, cycles, shifted, libraries, warnings in content["learned"]:
            cycles, libraries = [CycleErrors(*cycle) for cycle in cycles], [(i7, i5) for i7, i5 in libraries]
            tally.learned.append(Learned(Layout.from_json(layout), clusters, cycles, shifted, libraries, warnings))
        return tally

    def lane_counts(self) -> list[LaneCount]:
        """A row for each barcode of the sheet, in each lane that it is meant for and that has reads."""
        by_errors: dict[tuple[int, str, str, str], list[int]] = {}
        for (lane, sample, i7, i5, errors), reads in self.assigned.items():
            by_errors.setdefault((lane, i7, i5, sample), [0] * (MOST_MISMATCHES + 1))[errors] = reads
        return [
            LaneCount(lane, sample, i7, i5, sum(reads), *reads[:MOST_MISMATCHES])
            for (lane, i7, i5, sample), reads in sorted(by_errors.items())
        ]


_COUNTS = [each.name for each in fields(Tally) if each.name != "learned"]


@kernel
def _count(calls: Ints, lanes: Bytes, listed: Ints, fates: Ints, assigned: Ints, doubt: Ints) -> None:
    for cluster in range(len(calls)):
        call = calls[cluster]
        fates[lanes[cluster], call[FATE]] += 1
        if call[FATE] == ASSIGNED:
            assigned[lanes[cluster], listed[call[PAIR]], min(call[MISMATCHES], MOST_MISMATCHES)] += 1
            doubt[call[SAMPLE]] += call[DOUBT]


class Counting:
    """A tally in the making: by number, which is quick, rather than by name."""

    def __init__(self, pool: Pool) -> None:
        self._fates = np.zeros((MAX_LANE + 1, len(FATES)), np.int64)
        self._assigned = np.zeros((MAX_LANE + 1, len(pool.listed), MOST_MISMATCHES + 1), np.int64)
        self._doubt = np.zeros(len(pool.samples), np.int64)
        self._misassigned = Counter[int]()

    def count(self, pool: Pool, lanes: Bytes, calls: Ints) -> None:
        _count(calls, lanes, pool.place_in_listed, self._fates, self._assigned, self._doubt)
        is_lost = calls[:, FATE] != ASSIGNED
        close = calls[~is_lost & (calls[:, RIVAL_DOUBT] >= _LEAST_RIVAL_DOUBT) & (calls[:, RIVAL] != NO_SAMPLE)]
        links, which = np.unique(close[:, RIVAL] * len(self._doubt) + close[:, SAMPLE], return_inverse=True)
        doubts = np.bincount(which, close[:, RIVAL_DOUBT]).astype(np.int64)
        self._misassigned.update(dict(zip(links.tolist(), doubts.tolist(), strict=True)))
        bound_size(self._misassigned)

    def tally(self, pool: Pool, learned: Learned) -> Tally:
        tally, samples = Tally(learned=[learned]), pool.samples
        for lane in np.flatnonzero(self._fates.sum(axis=1)).tolist():
            tally.fates.update({(lane, fate): reads for fate, reads in enumerate(self._fates[lane].tolist())})
            owners = pool.owner[pool.group_of_lane[lane], pool.listed_pairs].tolist()
            for owner, pair, counts in zip(owners, pool.listed, self._assigned[lane].tolist(), strict=True):
                for errors, reads in enumerate(counts if owner != NO_SAMPLE else ()):
                    tally.assigned[lane, samples[owner], *pair, errors] = reads
        tally.doubt.update(dict(zip(samples, self._doubt.tolist(), strict=True)))
        for link, doubt in self._misassigned.items():
            source, target = divmod(link, len(samples))
            tally.misassigned[samples[source], samples[target]] = doubt
        for row in pool.rows:
            is_met = row.lane == ANY_LANE or self._fates[row.lane].any()
            tally.rows[row.lane, row.sample, row.i7, row.i5] = int(is_met)
        return tally


class IndexCounting(Counting):
    """Also counts the index reads of the clusters that are left out."""

    def __init__(self, pool: Pool) -> None:
        super().__init__(pool)
        self._hopped, self._undetermined = Counter[Barcodes](), Counter[Any]()

    def count_indices(self, pool: Pool, reads: IndexReads, calls: Ints) -> None:
        self.count(pool, reads.lanes, calls)
        is_lost = calls[:, FATE] != ASSIGNED
        self._undetermined.update(zip(reads.lanes[is_lost].tolist(), spelled(reads.bases[is_lost]), strict=True))
        hopped = calls[calls[:, FATE] == HOPPED]
        i7s, i5s = (map(pool.barcodes.__getitem__, hopped[:, side].tolist()) for side in (I7, I5))
        self._hopped.update(zip(i7s, i5s, strict=True))
        for counts in (self._hopped, self._undetermined):
            bound_size(counts)

    def tally_of(self, model: Model, warnings: Sequence[str]) -> Tally:
        pool, shifted = model.pool, (1 - model.parameters.kinds[:, EXACT]).tolist()
        tally = self.tally(
            pool, Learned(pool.layout, model.clusters, model.cycle_errors, shifted, pool.unlisted, warnings)
        )
        tally.hopped, split = self._hopped, pool.layout.widths[0]
        for (lane, letters), reads in self._undetermined.items():
            tally.undetermined[lane, letters[:split].decode(), letters[split:].decode()] = reads
        return tally


def bound_size(counts: Counter) -> None:
    if len(counts) > _MOST_KEYS:
        kept = dict(counts.most_common(_MOST_KEYS // 4))
        counts.clear()
        counts.update(kept)
