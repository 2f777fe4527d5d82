"""Banded Viterbi for the pair HMMs of Poulsen and Frith (2017), whose order depends on the path.

The paper's X is our DELETE (a genome base alone) and its Y is our INSERT. Each cell carries the number of
genome bases (Xc) and read bases (Yc) since the last gap in that sequence, which bound the order of the next
emission. That makes each cell a look-up of its own, so this kernel is scalar.
"""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Floats, Ints
from readwhence.engine.dna import N
from readwhence.engine.jit import helper, inline
from readwhence.hmm.paths import DELETE, INSERT, MATCH, OUTSIDE, STATES, Alignment, add_step, reverse_steps

BEGIN = END = STATES
NOT_USED = -1

# Scores are log odds against independent random bases, which gives a clipped base its price.
_RANDOM_BASE = float(np.log(1 / 4))

_SCORE, _SINCE_GENOME_GAP, _SINCE_READ_GAP = range(3)


class Tables(NamedTuple):
    """Log probabilities. Emission tables hold each order after the one below it."""

    order: int  # or NOT_USED
    transitions: Floats  # [state or BEGIN, state or END]
    pairs: Floats  # see `pair_slot`
    gaps: Floats  # [state, see `gap_slot`]


@inline
def gap_slot(order: int, word: int) -> int:
    """`word` holds the latest bases of one sequence, two bits each, with the emitted one lowest."""
    size = 4 << 2 * order
    return (0x55555554 & (size - 1)) + (word & (size - 1))


@inline
def pair_slot(order: int, word: int) -> int:
    """`word` holds the latest pairs, four bits each (genome base, then read base)."""
    size = 16 << 4 * order
    return (0x11111110 & (size - 1)) + (word & (size - 1))


@inline
def _words(codes: Bytes, at: int, order: int) -> tuple[int, int]:
    """The bases up to `at`, packed in two bits each, and in four."""
    dense = spread = 0
    for back in range(max(at - order, 0), at + 1):
        dense, spread = dense << 2 | codes[back] & 3, spread << 4 | codes[back] & 3
    return dense, spread


@helper
def align(
    tables: Tables, clips: tuple[float, float], read: Bytes, window: Bytes, band: Ints, rows: Floats, origins: Ints,
    steps: Ints,
) -> Alignment:  # fmt: skip
    """The best path in a band. `rows` is scratch, [2, lane, state, 3]; `origins` is flat [row, lane, state].

    V_M(i,j) = max over s of V_s(i-1,j-1) a_sM p(pair | the last min(Xc, Yc, order) pairs)
    V_X(i,j) = max over s of V_s(i,j-1) a_sX q(genome base | the last min(Xc, order) of them), and V_Y likewise.
    """
    width, order, last_row = rows.shape[1], tables.order, len(read) - 1
    best_score, best_row, best_lane = -np.inf, 0, 0
    for row in range(last_row + 1):
        cells, above = rows[row & 1], rows[1 - (row & 1)]
        moved = band[row] - band[row - 1] if row else width + 1
        read_word, read_pairs = _words(read, row, order)
        genome_word, genome_pairs = _words(window, band[row] - 1, order)
        entry = tables.transitions[BEGIN, MATCH] - (clips[0] if row else 0.0)
        for lane in range(width):
            code = window[band[row] + lane]
            genome_word, genome_pairs = genome_word << 2 | code & 3, genome_pairs << 4 | code & 3
            for state in range(STATES):
                source = lane - 1 if state == DELETE else lane + moved - (state == MATCH)
                top, origin, since_genome_gap, since_read_gap = -np.inf, BEGIN, 0, 0
                for before in range(STATES + 1):
                    if before == BEGIN and state == MATCH:
                        score, x_count, y_count = entry, 0, 0
                    elif before != BEGIN and 0 <= source < width and (MATCH in (before, state) or before == state):
                        cell = cells[source, before] if state == DELETE else above[source, before]
                        score = cell[_SCORE] + tables.transitions[before, state]
                        x_count, y_count = int(cell[_SINCE_GENOME_GAP]), int(cell[_SINCE_READ_GAP])
                    else:
                        continue
                    if state == DELETE:
                        score += (
                            0.0 if code >= N else tables.gaps[DELETE, gap_slot(x_count, genome_word)] - _RANDOM_BASE
                        )
                    elif state == INSERT:
                        score += tables.gaps[INSERT, gap_slot(y_count, read_word)] - _RANDOM_BASE
                    elif code < N and read[row] < N:
                        pairs = genome_pairs << 2 | read_pairs
                        score += tables.pairs[pair_slot(min(x_count, y_count), pairs)] - 2 * _RANDOM_BASE
                    if score > top:
                        top, origin, since_genome_gap, since_read_gap = score, before, x_count, y_count
                cell = cells[lane, state]
                cell[_SCORE] = -np.inf if code >= OUTSIDE else top
                cell[_SINCE_GENOME_GAP] = 0 if state == INSERT else min(since_genome_gap + 1, order)
                cell[_SINCE_READ_GAP] = 0 if state == DELETE else min(since_read_gap + 1, order)
                origins[(row * width + lane) * STATES + state] = origin
            score = cells[lane, MATCH, _SCORE] + tables.transitions[MATCH, END] - (clips[1] if row < last_row else 0.0)
            if score > best_score:
                best_score, best_row, best_lane = score, row, lane

    row, lane, state, count, touches_edge = best_row, best_lane, MATCH, 0, False
    while True:
        count = add_step(steps, count, state, 1)
        touches_edge |= lane == 0 or lane == width - 1
        before = origins[(row * width + lane) * STATES + state]
        if before == BEGIN:
            break
        if state == DELETE:
            lane -= 1
        else:
            row, lane = row - 1, lane + band[row] - band[row - 1] - (state == MATCH)
        state = before
    reverse_steps(steps, count)
    best_score += (clips[0] if row else 0.0) + (clips[1] if best_row < last_row else 0.0)
    end_column = band[best_row] + best_lane + 1
    return Alignment(best_score, row, best_row + 1, band[row] + lane, end_column, count, touches_edge)
