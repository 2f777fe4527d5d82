"""Banded Viterbi for the pair HMMs of Poulsen and Frith (2017), whose order depends on the path.

The paper's X is our DELETE (a genome base alone) and its Y is our INSERT. Each cell carries the number of
genome bases (Xc) and read bases (Yc) since the last gap in that sequence, which bound the order of the next
emission. That makes each cell a look-up of its own, so this kernel is scalar.
"""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Floats, Ints, int64
from readwhence.engine.dna import N
from readwhence.engine.jit import helper, inline
from readwhence.hmm.paths import DELETE, INSERT, MATCH, OUTSIDE, STATES, Alignment, add_step, reverse_steps

BEGIN = END = STATES
NOT_USED = -1

# Scores are log odds against independent random bases, which gives a clipped base its price.
_RANDOM_BASE = float(np.log(1 / 4))

_PAIR_BITS = (1 << 32) - 1


class _Cell(NamedTuple):
    score: float
    x_count: int
    y_count: int
    origin: int  # the state that the path came from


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


@inline
def _fetch(cells: Floats, lane: int, state: int) -> _Cell:
    """A cell of the row above, as the origin of a step; lane -1 lies outside the band."""
    if lane < 0:
        return _Cell(-np.inf, 0, 0, int64(state))
    at = (lane * STATES + state) * 3
    return _Cell(cells[at], int(cells[at + 1]), int(cells[at + 2]), int64(state))


@inline
def _keep(cells: Floats, origins: Ints, lane: int, place: int, state: int, cell: _Cell) -> None:
    at = (lane * STATES + state) * 3
    cells[at], cells[at + 1], cells[at + 2] = cell.score, cell.x_count, cell.y_count
    origins[place * STATES + state] = cell.origin


@inline
def _better(first: _Cell, second: _Cell) -> _Cell:
    return second if second.score > first.score else first


@inline
def _match(tables: Tables, before: _Cell, pairs: int) -> _Cell:
    """`pairs` is -1 if either base is an N."""
    slot = pair_slot(min(before.x_count, before.y_count), pairs)
    score = before.score + (0.0 if before.origin == BEGIN else tables.transitions[before.origin, MATCH])
    score += 0.0 if pairs < 0 else tables.pairs[slot] - 2 * _RANDOM_BASE
    return _Cell(score, min(before.x_count + 1, tables.order), min(before.y_count + 1, tables.order), before.origin)


@inline
def _insert(tables: Tables, before: _Cell, word: int) -> _Cell:
    score = before.score + tables.transitions[before.origin, INSERT]
    score += tables.gaps[INSERT, gap_slot(before.y_count, word)] - _RANDOM_BASE
    return _Cell(score, 0, min(before.y_count + 1, tables.order), before.origin)


@inline
def _delete(tables: Tables, before: _Cell, code: int, word: int) -> _Cell:
    score = before.score + tables.transitions[before.origin, DELETE]
    score += 0.0 if code >= N else tables.gaps[DELETE, gap_slot(before.x_count, word)] - _RANDOM_BASE
    return _Cell(score, min(before.x_count + 1, tables.order), 0, before.origin)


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
    transitions, cells = tables.transitions, rows.reshape(-1)
    best_score, best_row, best_lane = -np.inf, 0, 0
    for row in range(last_row + 1):
        here, above = row % 2 * width, (1 - row % 2) * width
        moved = band[row] - band[row - 1] if row else width + 1
        read_word, read_pairs = _words(read, row, order)
        genome_word, genome_pairs = _words(window, band[row] - 1, order)
        entry = _Cell(transitions[BEGIN, MATCH] - (clips[0] if row else 0.0), 0, 0, BEGIN)
        matched = deleted = _Cell(-np.inf, 0, 0, BEGIN)
        for lane in range(width):
            code = window[band[row] + lane]
            genome_word, genome_pairs = genome_word << 2 | code & 3, genome_pairs << 4 | code & 3

            opened = _delete(tables, _Cell(matched.score, matched.x_count, 0, MATCH), code, genome_word)
            deleted = _better(
                opened, _delete(tables, _Cell(deleted.score, deleted.x_count, 0, DELETE), code, genome_word)
            )
            source = above + lane + moved if lane + moved < width else -1
            opened = _insert(tables, _fetch(cells, source, MATCH), read_word)
            inserted = _better(opened, _insert(tables, _fetch(cells, source, INSERT), read_word))
            source = above + lane + moved - 1 if 0 < lane + moved <= width else -1
            pairs = -1 if max(code, read[row]) >= N else (genome_pairs << 2 | read_pairs) & _PAIR_BITS
            matched = _match(tables, _fetch(cells, source, MATCH), pairs)
            matched = _better(matched, _match(tables, _fetch(cells, source, INSERT), pairs))
            matched = _better(matched, _match(tables, _fetch(cells, source, DELETE), pairs))
            matched = _better(matched, _match(tables, entry, pairs))
            if code >= OUTSIDE:
                matched = inserted = deleted = _Cell(-np.inf, 0, 0, BEGIN)

            _keep(cells, origins, here + lane, row * width + lane, MATCH, matched)
            _keep(cells, origins, here + lane, row * width + lane, INSERT, inserted)
            _keep(cells, origins, here + lane, row * width + lane, DELETE, deleted)
            score = matched.score + transitions[MATCH, END] - (clips[1] if row < last_row else 0.0)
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
