"""Banded Viterbi for the `context` model, one band row to a vector.

A cell holds TOP minus the cost of the best path to it, in 1/SCALE nats, where a perfect match costs nothing.
Zero is "no path", so saturating subtraction and lane shifts need no special cases. Integers make the
result the same on every processor.
"""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, int64
from readwhence.engine.dna import N
from readwhence.engine.jit import helper, inline
from readwhence.engine.memory import trailing_zeros
from readwhence.engine.vectors import (
    Vector,
    add_saturated,
    bits,
    convert,
    lane_count,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    running_maximum,
    select,
    shift,
    splat,
    store,
)
from readwhence.engine.vectors import subtract_saturated as pay
from readwhence.hmm.paths import DELETE, INSERT, MATCH, OUTSIDE, STATES, Alignment, add_step, reverse_steps
from readwhence.hmm.reads import Read

SCALE = 32

# Columns of Costs.table. GAIN is what a match earns over the background, so also what clipping the base
# costs; EXPECTED is the mean cost of the base's errors.
GAIN, TRANSITION, TRANSVERSION, INSERT_OPEN, INSERT_EXTEND, DELETE_SAME, DELETE_OTHER, EXPECTED = range(8)
COST_COLUMNS = 8

_TOP, _LIFT, _LIFT_EVERY, _IMPOSSIBLE = 56_000, 20_000, 16, 0xFFFF
_TRANSITION_BITS = 2  # A ^ G and C ^ T
_STEP = 32


class Costs(NamedTuple):
    table: Ints  # uint16 [context, column]
    delete_extend: int
    clip_start: int
    clip_end: int


class Matrix(NamedTuple):
    cells: Ints  # uint16, flat [row, state, lane]
    entries: Ints  # int32 [row]: the value of a path that starts at this row


@inline
def _substitution(costs: Costs, context: int, base: int, genome: Vector) -> Vector:
    cost = costs.table[context]
    difference = genome ^ base
    mismatch = select(difference == _TRANSITION_BITS, cost[TRANSITION], cost[TRANSVERSION])
    unknown = select(genome > OUTSIDE - 1, np.uint16(_IMPOSSIBLE), cost[GAIN])
    return select(genome > N - 1, unknown, select(difference == 0, 0, mismatch))


@inline
def mismatch_cost(costs: Costs, context: int, base: int, genome_base: int) -> int:
    return largest(_substitution(costs, context, base, splat(np.uint16(genome_base), 1)))


@inline
def substitution_cost(costs: Costs, read: Read, row: int, genome_base: int) -> int:
    return mismatch_cost(costs, read.contexts[row], read.codes[row], genome_base)


@inline
def gap_score(costs: Costs, read: Read, row: int, genome_base: int, state: int, length: int) -> int:
    """What a gap adds to a path's score. `row` and `genome_base` are the first that the path before it has not used."""
    if state == DELETE:
        opening = DELETE_SAME if genome_base == read.codes[row - 1] else DELETE_OTHER
        return -int64(costs.table[read.contexts[row - 1], opening]) - (length - 1) * costs.delete_extend
    score = 0
    for at in range(row, row + length):
        cost = costs.table[read.contexts[at]]
        score += int64(cost[GAIN]) - int64(cost[INSERT_OPEN if at == row else INSERT_EXTEND])
    return score


@helper
def _fill(costs: Costs, read: Read, window: Bytes, band: Ints, matrix: Matrix, none: Vector) -> tuple[int, int]:
    """Fill the band, whose row i starts at column band[i]; return the best score, clips paid, and its row.

    M[i,j] = max(H[i-1,j-1], entry[i]) - substitution[i](window[j])
    I[i,j] = max(H[i-1,j] - insert_open[i], I[i-1,j] - insert_extend[i])
    D[i,j] = max over k < j of max(M, I)[i,k] - delete_open[i](window[k+1]) - (j-k-1) delete_extend
    H = max(M, I, D)
    """
    width, last_row = lane_count(none), len(read.codes) - 1
    ramp = lane_numbers(none) * costs.delete_extend
    best, inserted = none, none
    all_clipped, best_score, best_row, column = _TOP, -_IMPOSSIBLE, 0, band[0] - 1
    for row in range(last_row + 1):
        at = np.uint64(row)
        entry = max(all_clipped - (costs.clip_start if row else 0), 0)
        matrix.entries[at] = entry
        if row % _LIFT_EVERY == _LIFT_EVERY - 1 and max(largest(best), all_clipped) < _TOP - _LIFT:
            best, inserted = select(best > 0, best + _LIFT, 0), select(inserted > 0, inserted + _LIFT, 0)
            all_clipped, entry = all_clipped + _LIFT, entry + _LIFT if entry else 0
        if band[at] == column:
            best, inserted = shift(best, 1), shift(inserted, 1)
        elif band[at] == column + 2:
            best, inserted = shift(best, -1), shift(inserted, -1)
        column, base, context = band[at], read.codes[at], read.contexts[at]
        cost = costs.table[context]

        genome = convert(load(window, column, none), np.uint16)
        matched = pay(maximum(best, entry), _substitution(costs, context, base, genome))
        inserted = shift(maximum(pay(best, cost[INSERT_OPEN]), pay(inserted, cost[INSERT_EXTEND])), -1)
        undeleted = maximum(matched, inserted)
        following = convert(load(window, column + 1, none), np.uint16)
        opened = pay(add_saturated(undeleted, ramp), select(following == base, cost[DELETE_SAME], cost[DELETE_OTHER]))
        deleted = shift(pay(running_maximum(opened), ramp), 1)
        best = maximum(undeleted, deleted)

        store(matrix.cells, (row * STATES + MATCH) * width, matched)
        store(matrix.cells, (row * STATES + INSERT) * width, inserted)
        store(matrix.cells, (row * STATES + DELETE) * width, deleted)
        all_clipped -= cost[GAIN]
        top = largest(matched)
        score = top - all_clipped - (costs.clip_end if row < last_row else 0)
        if score >= best_score and top > 0:
            best_score, best_row = score, row
    return best_score, best_row


@inline
def _cell(matrix: Matrix, width: int, row: int, state: int, lane: int) -> int:
    return matrix.cells[np.uint64((row * STATES + state) * width + lane)] if 0 <= lane < width else 0


@helper
def _trace(
    costs: Costs, read: Read, window: Bytes, band: Ints, matrix: Matrix, width: int, score: int, row: int, steps: Ints
) -> Alignment:
    """Walk back from the best match of `row`. A tie goes to the gap, which puts gaps at the end of their run."""
    lane = 0
    for other in range(width):
        if _cell(matrix, width, row, MATCH, other) > _cell(matrix, width, row, MATCH, lane):
            lane = other
    end_row, end_column = row + 1, band[row] + lane + 1
    state, count, touches_edge = MATCH, 0, False
    while True:
        touches_edge |= lane == 0 or lane == width - 1
        if state == DELETE:
            cost, origin, best = costs.table[read.contexts[row]], 0, -_IMPOSSIBLE
            for other in range(lane):
                opening = cost[DELETE_SAME if window[band[row] + other + 1] == read.codes[row] else DELETE_OTHER]
                value = max(_cell(matrix, width, row, MATCH, other), _cell(matrix, width, row, INSERT, other))
                value += other * costs.delete_extend - opening
                if value > best:
                    origin, best = other, value
            count, lane = add_step(steps, count, DELETE, lane - origin), origin
            is_match = _cell(matrix, width, row, MATCH, lane) > _cell(matrix, width, row, INSERT, lane)
            state = MATCH if is_match else INSERT
            continue
        last, starts_here, matched, inserted, deleted = row, False, 0, 0, 0
        while True:  # over a whole run of matches, or one inserted base
            starts_here = row == 0
            if starts_here:
                break
            above = lane + band[row] - band[row - 1] - (state == MATCH)
            matched = _cell(matrix, width, row - 1, MATCH, above)
            inserted = _cell(matrix, width, row - 1, INSERT, above)
            deleted = _cell(matrix, width, row - 1, DELETE, above)
            starts_here = state == MATCH and matrix.entries[row] > max(matched, inserted, deleted)
            if starts_here or not 0 <= above < width:
                starts_here = True
                break
            row, lane = row - 1, above
            if state == INSERT or matched <= max(inserted, deleted):
                break
        count = add_step(steps, count, state, last - row + starts_here)
        if starts_here:
            break
        cost = costs.table[read.contexts[row + 1]]
        extends = inserted + cost[INSERT_OPEN] >= max(matched, inserted, deleted) + cost[INSERT_EXTEND]
        if state == INSERT and extends:
            continue
        state = MATCH if matched > max(inserted, deleted) else DELETE if deleted > inserted else INSERT
    reverse_steps(steps, count)
    score += (costs.clip_start if row else 0) + (costs.clip_end if end_row < len(read.codes) else 0)
    return Alignment(score / SCALE, row, end_row, band[row] + lane, end_column, count, touches_edge)


@helper
def align(costs: Costs, read: Read, window: Bytes, band: Ints, matrix: Matrix, none: Vector, steps: Ints) -> Alignment:
    """The best path in a band as wide as the vector of zeros `none`."""
    score, row = _fill(costs, read, window, band, matrix, none)
    return _trace(costs, read, window, band, matrix, lane_count(none), score, row, steps)


@inline
def best_score(costs: Costs, read: Read, window: Bytes, band: Ints, matrix: Matrix, none: Vector) -> int:
    """That path's score alone, in 1/SCALE nats, with its clips paid."""
    return _fill(costs, read, window, band, matrix, none)[0]


@inline
def cost_totals(costs: Costs, contexts: Ints) -> tuple[int, int, int]:
    """Over some rows: the sums of GAIN and EXPECTED, and the cheapest way to open a gap."""
    total, least = splat(np.int32(0), COST_COLUMNS), splat(np.uint16(_IMPOSSIBLE), COST_COLUMNS)
    for context in contexts:
        row = load(costs.table, context * COST_COLUMNS, COST_COLUMNS)
        total, least = total + convert(row, np.int32), minimum(least, row)
    column = lane_numbers(total)
    opens_gap = (column == INSERT_OPEN) | (column == DELETE_SAME) | (column == DELETE_OTHER)
    cheapest_gap = _IMPOSSIBLE - largest(select(opens_gap, least ^ _IMPOSSIBLE, 0))
    return largest(select(column == GAIN, total, 0)), largest(select(column == EXPECTED, total, 0)), cheapest_gap


@helper
def gapless_cost(
    costs: Costs, reads_codes: Bytes, start: int, read: Read, genome: Bytes, place: int, limit: int
) -> int:
    """The cost of laying the read, which starts at reads_codes[start], on genome[place:]; `limit` if it is no less."""
    length, total = len(read.codes), 0
    for at in range(0, length, _STEP):
        differing = bits(load(reads_codes, start + at, _STEP) != load(genome, place + at, _STEP))
        differing &= (1 << min(length - at, _STEP)) - 1
        while differing:
            row = at + trailing_zeros(differing)
            differing &= differing - 1
            total += substitution_cost(costs, read, row, genome[place + row])
            if total >= limit:
                return limit
    return total
