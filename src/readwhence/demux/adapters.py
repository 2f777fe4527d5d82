"""Finding where a cluster's insert ends and its adapters begin.

If the insert has n bases, then from cycle n on each mate reads its adapter, and up to there each is the other's
reverse complement. Each of those comparisons adds to the log-odds of n, against an insert longer than the reads.
`docs/adapters.md` gives the equations.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Floats, Ints
from readwhence.engine.dna import CODE, PHRED_OFFSET, N
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import trailing_zeros
from readwhence.engine.text import Texts
from readwhence.engine.vectors import (
    Vector,
    bits,
    lane_numbers,
    load,
    maximum,
    minimum,
    select,
    splat,
    subtract_saturated,
)
from readwhence.formats.batch import BASES, LENGTH, NO_QUALITY, QUALITIES, Batch, Mates
from readwhence.formats.sheet_settings import Trimming

NO_ADAPTER = 1 << 30  # as the end of an insert

# Log-odds, in nats.
_PRIOR = math.log(0.002)  # of each length: an ordinary library's inserts are spread over some 500
_ALONE = math.log(0.001)  # that one mate has an adapter while the other tells another story
_ADAPTER_DIFFERS = -10.0  # from some base on: an indel, or a sheet that gives both mates one adapter
_MOST_OVERLAP = 14.0  # either way. Mates of a tandem repeat overlap at many lengths, so more would be too sure.
_SURE = 40.0
_LEAST_ERROR, _UNSTATED_ERROR = 0.002, 0.01  # of a base, whatever its quality says; and of one without a quality

# A screen compares every position with the adapter's first bases, and counts 2 for a match and -3 for a mismatch.
_LANES, _SCREENED = 64, 12
_MATCH_GAIN, _MISMATCH_COST = 5, 3
_ZERO = _MISMATCH_COST * _SCREENED  # added, so that scores are unsigned
_PAIR_PASSES, _MATE_PASSES, _SINGLE_PASSES = -3, 12, 4
_UPPER_CASE = 0xDF

_MASKS, _LEAST_LENGTH, _MASKED_BELOW, _LEAST_OVERLAP = range(4)  # columns of `Adapters.rules`
_MASK_BASE, _MASK_QUALITY = b"N#"


def _log_ratios() -> Floats:
    """[quality's symbol, whether the base matches]: against a random base."""
    errors = np.clip(10 ** ((PHRED_OFFSET - np.arange(256)) / 10), _LEAST_ERROR, 0.75)
    errors[NO_QUALITY] = _UNSTATED_ERROR
    return np.log(4 * np.column_stack([errors / 3, 1 - errors]))


_LOG_RATIOS = _log_ratios()


class Adapters(NamedTuple):
    sequences: Texts
    firsts: Ints  # [2 * recipe + mate + 1]: where its sequences start
    rules: Ints  # [recipe, column]

    @classmethod
    def of(cls, trimmings: Sequence[Trimming]) -> "Adapters":
        by_mate = [adapters for trimming in trimmings for adapters in trimming.adapters]
        sequences = Texts.of([adapter for adapters in by_mate for adapter in adapters])
        rules = np.array([trimming[1:] for trimming in trimmings], np.int64)
        return cls(sequences, np.cumsum([0, *map(len, by_mate)]), rules)

    @property
    def is_empty(self) -> bool:
        return not self.firsts[-1]


class _Mate(NamedTuple):
    """One read, and the numbers of its adapters."""

    data: Bytes
    bases: int
    qualities: int
    length: int
    first_adapter: int
    end_adapter: int


@inline
def _mate(batch: Batch, cluster: int, adapters: Adapters, place: int, is_there: bool) -> _Mate:
    row, first = batch.fields[cluster], adapters.firsts[place]
    end = adapters.firsts[place + 1] if is_there else first
    return _Mate(batch.data, row[BASES], row[QUALITIES], row[LENGTH] if is_there else 0, first, end)


@inline
def _screened(mate: _Mate, sequences: Texts, start: int) -> Vector:
    """The score of the best adapter at each of the positions from `start`."""
    best = splat(np.uint8(0), _LANES)
    if start >= mate.length or mate.first_adapter == mate.end_adapter:
        return best + _ZERO
    remaining = subtract_saturated(min(mate.length - start, 255), lane_numbers(best))
    for adapter in range(mate.first_adapter, mate.end_adapter):
        first, matches = sequences.starts[adapter], splat(np.uint8(0), _LANES)
        screened = min(sequences.starts[adapter + 1] - first, _SCREENED)
        for at in range(screened):
            is_equal = load(mate.data, mate.bases + start + at, _LANES) & _UPPER_CASE == sequences.data[first + at]
            matches = select(is_equal, matches + 1, matches)
        compared = minimum(remaining, screened)  # bytes past the read may match by chance, which only lets more pass
        best = maximum(best, minimum(matches, compared) * _MATCH_GAIN + _ZERO - compared * _MISMATCH_COST)
    return best


@inline
def _adapter_evidence(mate: _Mate, sequences: Texts, start: int) -> float:
    best = 0.0 if mate.first_adapter == mate.end_adapter else -_SURE
    for adapter in range(mate.first_adapter, mate.end_adapter):
        first, total, peak = sequences.starts[adapter], 0.0, 0.0
        for at in range(min(sequences.starts[adapter + 1] - first, mate.length - start)):
            base = CODE[mate.data[mate.bases + start + at]]
            if base != N:
                total += _LOG_RATIOS[
                    mate.data[mate.qualities + start + at], int(base == CODE[sequences.data[first + at]])
                ]
                peak = max(peak, total)
                if total > _SURE or total < peak + 2 * _ADAPTER_DIFFERS:
                    break
        best = max(best, total, peak + _ADAPTER_DIFFERS)
    return best


@inline
def _overlap_evidence(first: _Mate, second: _Mate, insert: int) -> float:
    total = 0.0
    for at in range(max(insert - second.length, 0), min(insert, first.length)):
        across = insert - 1 - at
        base, other = CODE[first.data[first.bases + at]], CODE[second.data[second.bases + across]]
        if max(base, other) < N:
            quality = min(first.data[first.qualities + at], second.data[second.qualities + across])
            total += _LOG_RATIOS[quality, int(base == other ^ 3)]
            if abs(total) > _MOST_OVERLAP:
                return math.copysign(_MOST_OVERLAP, total)
    return total


@inline
def _candidates(first: _Mate, second: _Mate, sequences: Texts, start: int) -> int:
    """A bit for each length of insert from `start` that is worth weighing."""
    one, other = _screened(first, sequences, start), _screened(second, sequences, start)
    if second.length:
        found = bits(one + other > 2 * _ZERO + _PAIR_PASSES - 1) | bits(maximum(one, other) > _ZERO + _MATE_PASSES - 1)
    else:
        found = bits(one > _ZERO + _SINGLE_PASSES - 1)
    reach = max(
        first.length * (first.first_adapter < first.end_adapter),
        second.length * (second.first_adapter < second.end_adapter),
    )
    return found if reach - start >= _LANES else found & (1 << max(reach - start, 0)) - 1


@inline
def _likeliest_ends(first: _Mate, second: _Mate, sequences: Texts) -> tuple[int, int]:
    together = first_alone = second_alone = (0.0, NO_ADAPTER)  # the best log-odds, and their length
    alone = _PRIOR + _ALONE * (second.length > 0)
    for start in range(0, max(first.length, second.length), _LANES):
        candidates = _candidates(first, second, sequences, start)
        while candidates:
            insert, candidates = start + trailing_zeros(candidates), candidates & (candidates - 1)
            one, other = _adapter_evidence(first, sequences, insert), _adapter_evidence(second, sequences, insert)
            if one + alone > first_alone[0]:
                first_alone = one + alone, insert
            if other + alone > second_alone[0]:
                second_alone = other + alone, insert
            if one + other + _PRIOR + _MOST_OVERLAP > together[0]:
                odds = one + other + _PRIOR + _overlap_evidence(first, second, insert)
                if odds > together[0]:
                    together = odds, insert
    if together[0] > max(first_alone[0], second_alone[0]):
        return together[1], together[1]
    return first_alone[1], second_alone[1]


@kernel
def _find_ends(one: Batch, other: Batch, is_paired: bool, adapters: Adapters, recipes: Ints, ends: Ints) -> None:
    for cluster, recipe in enumerate(recipes):
        mates = (
            _mate(one, cluster, adapters, 2 * recipe, True),
            _mate(other, cluster, adapters, 2 * recipe + 1, is_paired),
        )
        found = NO_ADAPTER, NO_ADAPTER
        if mates[0].first_adapter < mates[1].end_adapter:
            found = _likeliest_ends(mates[0], mates[1], adapters.sequences)
        for number, mate in enumerate(mates):
            is_cut = mate.length - found[number] >= max(adapters.rules[recipe, _LEAST_OVERLAP], 1)
            ends[number, cluster] = found[number] if is_cut and mate.first_adapter < mate.end_adapter else NO_ADAPTER


def insert_ends(mates: Mates, adapters: Adapters, recipes: Ints) -> Ints:
    """[mate, cluster]: the cycle at which the adapter starts, or NO_ADAPTER."""
    ends = np.empty((2, len(recipes)), np.int64)
    _find_ends(mates[0], mates[-1], len(mates) > 1, adapters, recipes, ends)
    return ends


@kernel
def trim(reads: Batch, ends: Ints, adapters: Adapters, recipes: Ints) -> None:
    """Cut or mask each read, in place, from its end on."""
    for cluster, end in enumerate(ends):
        row, rule = reads.fields[cluster], adapters.rules[recipes[cluster]]
        if end < row[LENGTH]:
            if not rule[_MASKS]:
                row[LENGTH] = min(max(end, rule[_LEAST_LENGTH]), row[LENGTH])
            for at in range(0 if end < rule[_MASKED_BELOW] else end, row[LENGTH]):
                reads.data[row[BASES] + at], reads.data[row[QUALITIES] + at] = _MASK_BASE, _MASK_QUALITY
