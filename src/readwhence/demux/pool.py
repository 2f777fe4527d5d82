"""The barcodes in a pool, numbered so that nothing depends on the order of the sheet's rows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from readwhence.demux.layout import Barcodes, Layout
from readwhence.demux.patterns import (
    ANY,
    EARLY,
    LATE,
    RANDOM_BASE_COST,
    WORST,
    Patterns,
    Shortcuts,
    Variant,
    find_shortcuts,
    pattern_codes,
    pattern_table,
)
from readwhence.engine.arrays import Flags, Floats, Ints
from readwhence.formats.sheets import ANY_LANE, MAX_LANE, UNKNOWN, SheetRow

NO_SAMPLE = NOT_LISTED = -1
_SHIFT_COST = 25  # in the screen only; the true rate is learned
_MOST_SHIFTED = 2000  # barcodes of one side; denser sets cannot tell a shift from another barcode
_MOST_WITH_INDELS = 500


class Pool:
    """Barcodes are numbered with the i7s first. A pair is an i7 with an i5, which may be empty.

    The pairs are those of the sheet, which are also kept apart in `listed`, and those of unlisted libraries.

    Lanes that the sheet names each have a group of their own; all other lanes share group 0.
    """

    def __init__(self, rows: Sequence[SheetRow], layout: Layout, unlisted: Sequence[Barcodes] = ()):
        self.rows, self.layout, self.unlisted = rows, layout, unlisted
        self.samples = list(dict.fromkeys(row.sample for row in rows))
        self.listed = sorted({(row.i7, row.i5) for row in rows})
        self.pairs = sorted({*self.listed, *unlisted})
        self.sides = [sorted({pair[side] for pair in self.pairs}) for side in range(2)]
        self.barcodes = self.sides[0] + self.sides[1]
        numbers = [
            {barcode: number for number, barcode in enumerate(side, first)}
            for side, first in zip(self.sides, (0, len(self.sides[0])), strict=True)
        ]
        self.pair_barcodes = np.array([[numbers[0][i7], numbers[1][i5]] for i7, i5 in self.pairs])
        lanes = sorted({row.lane for row in rows} - {ANY_LANE})
        self.group_of_lane = np.zeros(MAX_LANE + 1, np.int64)
        self.group_of_lane[lanes] = np.arange(len(lanes)) + 1
        self.owner = np.full((len(lanes) + 1, len(self.pairs)), NO_SAMPLE)  # [group, pair]
        self.pair_number = {pair: number for number, pair in enumerate(self.pairs)}
        self.listed_pairs = self.numbers_of(self.listed)
        self.place_in_listed = np.full(len(self.pairs), NOT_LISTED)  # [pair]
        self.place_in_listed[self.listed_pairs] = np.arange(len(self.listed))
        sample_number = {sample: number for number, sample in enumerate(self.samples)}
        for row in rows:
            self.owner[self.groups_of(row), self.pair_number[row.i7, row.i5]] = sample_number[row.sample]

    def groups_of(self, row: SheetRow) -> int | slice:
        return int(self.group_of_lane[row.lane]) if row.lane else slice(None)

    def numbers_of(self, pairs: Iterable[Barcodes]) -> Ints:
        return np.array([self.pair_number[pair] for pair in pairs], np.int64)

    def with_libraries(self, libraries: Iterable[Barcodes]) -> "Pool":
        """Pairs and barcodes are numbered anew, but samples and places in `listed` stay."""
        return Pool(self.rows, self.layout, sorted({*self.unlisted, *libraries}))

    @cached_property
    def may_occur(self) -> Flags:
        """[group, pair]. Another lane's barcode must not take the reads of one that it merely extends."""
        is_own = self.owner != NO_SAMPLE
        may_occur, unlisted = is_own.copy(), self.numbers_of(self.unlisted)
        may_occur[:, unlisted] = True
        if len(is_own) > 1:
            texts = [i7.ljust(self.layout.widths[0], UNKNOWN) + i5 for i7, i5 in self.pairs]
            codes = pattern_codes(texts, sum(self.layout.widths))
            for library in unlisted:
                is_start_of_it = ((codes == ANY) | (codes == codes[library])).all(axis=1) & (codes != ANY).any(axis=1)
                may_occur[:, library] = is_own[:, library] | ~is_own[:, is_start_of_it].any(axis=1)
        return np.asarray(may_occur | ~is_own.any(axis=1, keepdims=True))

    def barcode_shares(self, pair_counts: Floats) -> Floats:
        """Each barcode's share of its side, from the amounts of the pairs in one lane."""
        totals = np.bincount(self.pair_barcodes.ravel(), np.repeat(pair_counts, 2), len(self.barcodes))
        return totals / (pair_counts.sum() or 1)

    def chance_pairings(self, pair_counts: Floats) -> Floats:
        """For each pair, the chance that an i7 and an i5 drawn apart make it."""
        return np.asarray(self.barcode_shares(pair_counts)[self.pair_barcodes].prod(axis=1))

    @cached_property
    def patterns(self) -> Patterns:
        return pattern_table([list(self._variants(side)) for side in range(2)], self.layout.widths)

    @cached_property
    def shortcuts(self) -> Shortcuts:
        return find_shortcuts(self.patterns)

    def _variants(self, side: int) -> Iterator[Variant]:
        width, barcodes = self.layout.widths[side], self.sides[side]
        listed = len({pair[side] for pair in self.listed})
        has_indels = self.layout.is_inline(side) and listed <= _MOST_WITH_INDELS
        for number, barcode in enumerate(barcodes, side * len(self.sides[0])):
            if not side and not barcode and all(i7 or not i5 for i7, i5 in self.pairs):
                yield Variant(
                    "", number, handicap=WORST
                )  # of a sample that has its lane to itself, and competes nowhere
                continue
            unknown = width - len(barcode.replace(UNKNOWN, ""))
            yield Variant(barcode, number, handicap=RANDOM_BASE_COST * unknown)
            if len(barcode) < 4 or listed > _MOST_SHIFTED:
                continue
            lost, gained = {barcode[1:]}, {UNKNOWN + barcode}
            if has_indels:  # a homopolymer read one base short or long
                lost |= {barcode[:at] + barcode[at + 1 :] for at in range(len(barcode) - 1)}
                gained |= {barcode[: at + 1] + barcode[at:] for at in range(len(barcode) - 1)}
                gained -= {barcode + barcode[-1]}
            for kind, variants in ((EARLY, lost), (LATE, gained)):
                for letters in sorted(variants):
                    cost = _SHIFT_COST + RANDOM_BASE_COST * (width - len(letters[:width].replace(UNKNOWN, "")))
                    yield Variant(letters, number, kind, cost, 1 / len(variants))
