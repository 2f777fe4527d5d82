"""The paper's models: counts of transitions and emissions, and the probabilities that follow from them."""

from dataclasses import dataclass

import numpy as np

from readwhence.engine.arrays import Floats, Ints
from readwhence.engine.dna import N
from readwhence.engine.jit import kernel
from readwhence.hmm.paper_align import BEGIN, END, NOT_USED, Tables, gap_slot, pair_slot
from readwhence.hmm.paths import (
    DELETE,
    FIRST_ROW,
    FIRST_STEP,
    INSERT,
    MATCH,
    READ,
    START,
    STATES,
    STEP_COUNT,
    Paths,
    length_of,
    state_of,
)

UNUSED_TABLES = Tables(NOT_USED, np.zeros((0, 0)), np.zeros(0), np.zeros((0, 0)))


@kernel
def _count(paths: Paths, order: int, transitions: Ints, pairs: Ints, gaps: Ints) -> None:
    """Each emission counts at every order that the bases since the last gap allow."""
    for path in paths.table:
        row, place = paths.reads.bounds[path[READ], 0] + path[FIRST_ROW], path[START]
        before, genome_word, read_word, pair_word, x_count, y_count = BEGIN, 0, 0, 0, 0, 0
        for step in paths.steps[path[FIRST_STEP] : path[FIRST_STEP] + path[STEP_COUNT]]:
            state = state_of(step)
            for _ in range(length_of(step)):
                base, code = paths.reads.codes[row], paths.genome[place]
                transitions[before, state] += 1
                if state != INSERT:
                    genome_word, place = genome_word << 2 | code & 3, place + 1
                if state != DELETE:
                    read_word, row = read_word << 2 | base & 3, row + 1
                pair_word = pair_word << 4 | (code & 3) << 2 | base & 3
                for length in range(order + 1):
                    if state == MATCH and length <= min(x_count, y_count) and max(base, code) < N:
                        pairs[pair_slot(length, pair_word)] += 1
                    elif state == DELETE and length <= x_count and code < N:
                        gaps[DELETE, gap_slot(length, genome_word)] += 1
                    elif state == INSERT and length <= y_count and base < N:
                        gaps[INSERT, gap_slot(length, read_word)] += 1
                x_count, y_count = 0 if state == INSERT else x_count + 1, 0 if state == DELETE else y_count + 1
                before = state
        transitions[before, END] += 1


def _log_emissions(counts: Ints, symbols: int, order: int, min_count: int) -> Floats:
    """Maximum likelihood at each order; an event seen under `min_count` times takes the order below.

    One pseudo-observation for each context keeps unseen events possible.
    """
    tables: list[Floats] = []
    start = 0
    for length in range(order + 1):
        seen = counts[start : start + symbols ** (length + 1)].reshape(-1, symbols)
        start += seen.size
        estimate = (seen + (tables[0] if tables else 1 / symbols)) / (seen.sum(axis=1, keepdims=True) + 1)
        tables.append(np.where(seen < min_count, np.tile(tables[-1], (symbols, 1)), estimate) if tables else estimate)
    return np.log(np.concatenate(tables).ravel())


@dataclass(frozen=True)
class PaperModel:
    order: int
    min_count: int  # 0 for a fixed order
    transitions: Ints  # counts, laid out as in `Tables`
    pairs: Ints
    gaps: Ints

    @classmethod
    def empty(cls, order: int, min_count: int) -> "PaperModel":
        shapes = (STATES + 1, STATES + 1), pair_slot(order + 1, 0), (STATES, gap_slot(order + 1, 0))
        return cls(order, min_count, *(np.zeros(shape, np.int64) for shape in shapes))

    def refit(self, paths: Paths) -> "PaperModel":
        model = self.empty(self.order, self.min_count)
        _count(paths, model.order, model.transitions, model.pairs, model.gaps)
        return model

    def tables(self) -> Tables:
        transitions = self.transitions + 1.0
        transitions[INSERT, DELETE] = transitions[DELETE, INSERT] = 0
        with np.errstate(divide="ignore"):
            log_transitions = np.log(transitions / transitions.sum(axis=1, keepdims=True))
        gaps = np.array([_log_emissions(counts, 4, self.order, self.min_count) for counts in self.gaps])
        return Tables(self.order, log_transitions, _log_emissions(self.pairs, 16, self.order, self.min_count), gaps)
