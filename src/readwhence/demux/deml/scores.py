"""deML's scores, on the Phred scale: Z0 the winner's cost, Z1 its lead, Z2 the odds of mispaired indices."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.defaults import Thresholds
from readwhence.demux.indices import QUALITY_LEVELS, IndexReads
from readwhence.demux.patterns import ANY, WORST, Patterns, Variant, likelihood, pattern_table, screen
from readwhence.engine.arrays import Bytes, Floats, Ints
from readwhence.engine.dna import N
from readwhence.engine.jit import helper, inline, kernel
from readwhence.formats.sheets import SheetRow

CONFLICT, WRONG, UNKNOWN = 1, 2, 4  # classes, as bits
Z0, Z1, Z2 = range(3)
NO_WINNER = -1

_LEAST_QUALITY = 2
_NEAR_TIE = 0.01
_PAIRING_BIAS = 3
_RANDOM_BASE = 0.25
_TINY = 1e-300


class Scores(NamedTuple):
    samples: Ints  # [cluster]: the winner, or NO_WINNER
    z: Floats  # [cluster, score]: NaN where undefined
    classes: Ints  # [cluster]


class _Table(NamedTuple):
    emit: Floats  # [cycle, quality, base read, pattern's code]
    first_pattern: Ints  # [row, side]
    padding_cost: Floats  # [row]: of the cycles beyond its barcodes
    sample: Ints  # [row]
    variants: int  # patterns of each barcode
    mismatches: int


class _Scratch(NamedTuple):
    prices: Bytes  # [cycle]
    screened: Bytes  # [pattern]
    found: Ints  # [pattern]
    near: Ints  # [pattern]: for a barcode's first, the last cluster that came within reach of it
    rows: Ints  # [candidate]
    costs: Floats  # [candidate, side]


@inline
def _phred(chance: float) -> float:
    return -10 * math.log10(max(chance, _TINY))


@helper
def _either(first: float, second: float) -> float:
    """The cost of the sum of two likelihoods."""
    return min(first, second) + _phred(1 + 10 ** (-abs(first - second) / 10))


@helper
def _cheapest(costs: Floats, count: int, side: int, excluded: int) -> int:
    best = -1
    for candidate in range(count):
        if candidate != excluded and (best < 0 or costs[candidate, side] < costs[best, side]):
            best = candidate
    return best


@inline
def _mispairing(costs: Floats, count: int, winner: int) -> float:
    a, b = _cheapest(costs, count, 0, -1), _cheapest(costs, count, 1, -1)
    a = winner if costs[winner, 0] - costs[a, 0] < _NEAR_TIE else a
    b = winner if costs[winner, 1] - costs[b, 1] < _NEAR_TIE else b
    if a != b:
        listed = _either(costs[a, 0] + costs[a, 1], costs[b, 0] + costs[b, 1])
        return float(listed - costs[a, 0] - costs[b, 1] + _PAIRING_BIAS)
    next_a, next_b = _cheapest(costs, count, 0, a), _cheapest(costs, count, 1, b)
    mixed = _either(costs[a, 0] + costs[next_b, 1], costs[next_a, 0] + costs[b, 1])
    return float(costs[winner, 0] + costs[winner, 1] - mixed - _PAIRING_BIAS)


@inline
def _find_candidates(patterns: Patterns, table: _Table, reads: IndexReads, cluster: int, work: _Scratch) -> int:
    """Rows with either barcode within reach, and the costs of both."""
    for side in range(2 if patterns.cycles[2] > patterns.cycles[1] else 1):
        bases = reads.bases[cluster, patterns.cycles[side] : patterns.cycles[side + 1]]
        span, limits = (patterns.first[side], patterns.first[side + 1]), (WORST, table.mismatches)
        count = screen(patterns.masks, patterns.handicap, span, bases, work.prices, limits, work.screened, work.found)
        for pattern in work.found[:count]:
            work.near[span[0] + patterns.barcode[pattern] * table.variants] = cluster
    count = 0
    for row in range(len(table.sample)):
        if work.near[table.first_pattern[row, 0]] != cluster and work.near[table.first_pattern[row, 1]] != cluster:
            continue
        for side in range(2):
            first, end, best = patterns.cycles[side], patterns.cycles[side + 1], 0.0
            bases, qualities = reads.bases[cluster, first:end], reads.qualities[cluster, first:end]
            for variant in range(table.variants):
                codes = patterns.codes[table.first_pattern[row, side] + variant]
                best = max(best, likelihood(codes, table.emit, first, bases, qualities))
            work.costs[count, side] = _phred(best)
        work.rows[count] = row
        count += 1
    return count


@kernel
def _score(patterns: Patterns, table: _Table, reads: IndexReads, work: _Scratch, samples: Ints, z: Floats) -> None:
    costs = work.costs
    for cluster in range(len(samples)):
        count = _find_candidates(patterns, table, reads, cluster, work)
        if not count:
            continue
        best = 0
        for candidate in range(count):
            if costs[candidate, 0] + costs[candidate, 1] < costs[best, 0] + costs[best, 1] - 1e-9:
                best = candidate
        cost, samples[cluster] = costs[best, 0] + costs[best, 1], table.sample[work.rows[best]]
        z[cluster, Z0] = max(cost - table.padding_cost[work.rows[best]], 0.0)
        kept, winner, others = 0, 0, np.inf
        for candidate in range(count):
            if candidate == best:
                winner = kept
            elif table.sample[work.rows[candidate]] == samples[cluster]:
                continue  # a sample's barcodes do not compete
            else:
                others = _either(others, costs[candidate, 0] + costs[candidate, 1])
            costs[kept, 0], costs[kept, 1] = costs[candidate, 0], costs[candidate, 1]
            kept += 1
        if kept > 1:
            z[cluster, Z1] = others - _either(others, cost)
            if patterns.cycles[2] > patterns.cycles[1]:
                z[cluster, Z2] = _mispairing(costs, kept, winner)


def _face_value(cycles: int) -> Floats:
    """A differing base has the whole error probability, and an N differs from all."""
    error = 10 ** (-np.maximum(np.arange(QUALITY_LEVELS), _LEAST_QUALITY) / 10)
    emit = np.empty((cycles, QUALITY_LEVELS, N + 1, ANY + 1))
    emit[:] = error[:, None, None]
    emit[:, :, range(N), range(N)] = 1 - error[:, None]
    emit[..., ANY] = _RANDOM_BASE
    return emit


class Scorer:
    def __init__(self, rows: Sequence[SheetRow], thresholds: Thresholds) -> None:
        self.thresholds, self.samples = thresholds, sorted({row.sample for row in rows})
        listed = list(dict.fromkeys((row.i7, row.i5, row.sample) for row in rows))  # ties go to the first
        sides = [sorted({row[side] for row in listed}) for side in range(2)]
        self.widths = max(map(len, sides[0])), max(map(len, sides[1]))
        count = 3 if thresholds.shift else 1
        variants = [
            [
                Variant(letters, number)
                for number, barcode in enumerate(side)
                for letters in (barcode, barcode[1:] + "N", "N" + barcode[:-1])[:count]
            ]
            for side in sides
        ]
        self._patterns = pattern_table(variants, self.widths)
        places = [{barcode: number * count for number, barcode in enumerate(side)} for side in sides]
        numbers = {sample: number for number, sample in enumerate(self.samples)}
        self._table = _Table(
            _face_value(sum(self.widths)),
            np.array([(places[0][i7], places[1][i5]) for i7, i5, _ in listed]) + self._patterns.first[:2],
            np.array([(sum(self.widths) - len(i7 + i5)) * _phred(_RANDOM_BASE) for i7, i5, _ in listed]),
            np.array([numbers[sample] for _, _, sample in listed]),
            count,
            thresholds.mismatches,
        )

    def score(self, reads: IndexReads) -> Scores:
        patterns, rows, limits = len(self._patterns.kind), len(self._table.sample), self.thresholds
        work = _Scratch(
            np.ones(max(self.widths), np.uint8),
            np.empty(patterns, np.uint8),
            np.empty(patterns, np.int64),
            np.full(patterns, -1),
            np.empty(rows, np.int64),
            np.empty((rows, 2)),
        )
        samples, z = np.full(len(reads.lanes), NO_WINNER), np.full((len(reads.lanes), 3), np.nan)
        _score(self._patterns, self._table, reads, work, samples, z)
        classes = (
            CONFLICT * (z[:, Z1] < limits.fracconf)
            + WRONG * (z[:, Z2] > limits.wrongness)
            + UNKNOWN * ((z[:, Z0] > limits.rgqual) | (samples == NO_WINNER))
        )
        return Scores(samples, z, classes)
