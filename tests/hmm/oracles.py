"""Plain, unbanded versions of the alignment kernels. A path is a string of M, I (a read base alone) and D."""

import math
from itertools import groupby

import numpy as np

from readwhence.engine.dna import N
from readwhence.hmm import context_align as columns
from readwhence.hmm.paths import OUTSIDE
from readwhence.hmm.reads import CONTEXT_SHAPE, NO_CALL

STATE_NUMBERS = {"M": 0, "I": 1, "D": 2, "begin": 3, "end": 3}


def path_of(steps):
    return "".join("MID"[step & 15] * int(step >> 4) for step in steps)


def steps_of(path):
    return [len(list(run)) << 4 | "MID".index(state) for state, run in groupby(path)]


def walk(path, row, column):
    """Each state, with the read base and the genome base that are next at that point."""
    for state in path:
        yield state, row, column
        row, column = row + (state != "D"), column + (state != "I")


def plain_contexts(letters, qualities):
    """`qualities` are numbers, or None."""
    letters, contexts = letters.upper(), []
    for at, letter in enumerate(letters):
        if letter not in "ACGT":
            contexts.append(NO_CALL)
            continue
        run = 0 if letters[at + 1 : at + 2] == letter else min(at + 1 - len(letters[: at + 1].rstrip(letter)), 7)
        following = qualities[at + 1] if qualities and at + 1 < len(letters) else 0
        next_class = sum(following >= start for start in (10, 18, 26))
        quality = min(qualities[at], 62) if qualities else 63
        contexts.append(int(np.ravel_multi_index((quality, run, next_class, "ACGT".index(letter)), CONTEXT_SHAPE)))
    return contexts


def _match_scores(cost, base, window):
    is_transition = (base < N) & (window % 2 == base % 2)
    lost = np.where(window == base, 0, np.where(is_transition, cost[columns.TRANSITION], cost[columns.TRANSVERSION]))
    return np.where(window >= OUTSIDE, -np.inf, np.where(window >= N, 0, cost[columns.GAIN] - lost))


def _deletion_costs(cost, base, window):
    return np.where(window == base, cost[columns.DELETE_SAME], cost[columns.DELETE_OTHER])


def _moved_right(values):
    return np.concatenate([[-np.inf], values[:-1]])


def context_optimum(costs, codes, contexts, window, limits=None):
    """The best score of the `context` model in nats, clips paid. `limits` confines each row to (first, end) columns."""
    places, table = np.arange(len(window)), costs.table.astype(float)
    anyhow = inserted = np.full(len(window), -np.inf)
    best, ramp = -np.inf, places * costs.delete_extend
    for row, (base, context) in enumerate(zip(codes, contexts, strict=True)):
        cost = table[context]
        barred = 0 if limits is None else np.where((limits[row][0] <= places) & (places < limits[row][1]), 0, -np.inf)
        entry = -costs.clip_start if row else 0
        matched = np.maximum(_moved_right(anyhow), entry) + _match_scores(cost, base, window) + barred
        inserted = np.maximum(anyhow - cost[columns.INSERT_OPEN], inserted - cost[columns.INSERT_EXTEND])
        inserted += cost[columns.GAIN] + barred
        opened = _moved_right(np.maximum(matched, inserted)) - _deletion_costs(cost, base, window)
        deleted = np.maximum.accumulate(opened + ramp) - ramp + barred
        anyhow = np.maximum.reduce([matched, inserted, deleted])
        best = max(best, matched.max() - (costs.clip_end if row < len(codes) - 1 else 0))
    return best / columns.SCALE


def context_path_score(costs, codes, contexts, window, path, first_row, first_column):
    """In nats, without the price of clips."""
    total, before = 0.0, None
    for state, row, column in walk(path, first_row, first_column):
        row -= state == "D"  # a deletion is priced by the read base before it
        cost, base = costs.table[contexts[row]].astype(float), codes[row]
        if state == "M":
            total += _match_scores(cost, base, window[column])
        elif state == "I":
            total += cost[columns.GAIN] - cost[columns.INSERT_EXTEND if before == "I" else columns.INSERT_OPEN]
        else:
            total -= costs.delete_extend if before == "D" else _deletion_costs(cost, base, window[column])
        before = state
    return float(total) / columns.SCALE


def slot(symbols, alphabet):
    """Where the paper's tables keep the last symbol, given those before it."""
    shorter = sum(alphabet**length for length in range(1, len(symbols)))
    return shorter + sum(int(symbol) * alphabet**power for power, symbol in enumerate(reversed(symbols)))


def _paper_step(tables, read, window, before, state, row, column, counts):
    """The log odds of one step, and the counts (Xc, Yc) after it."""
    x_count, y_count = counts
    order = min(tables.order, {"M": min(counts), "D": x_count, "I": y_count}[state])
    x, y = window[column - order : column + 1], read[row - order : row + 1]
    if state == "M":
        emission = tables.pairs[slot([4 * a + b for a, b in zip(x, y, strict=True)], 16)] + math.log(16)
    else:
        emission = tables.gaps[STATE_NUMBERS[state], slot(x if state == "D" else y, 4)] + math.log(4)
    after = (0 if state == "I" else x_count + 1, 0 if state == "D" else y_count + 1)
    return tables.transitions[STATE_NUMBERS[before], STATE_NUMBERS[state]] + emission, after


def paper_path_score(tables, read, window, path, first_row, first_column):
    total, before, counts = 0.0, "begin", (0, 0)
    for state, row, column in walk(path, first_row, first_column):
        score, counts = _paper_step(tables, read, window, before, state, row, column, counts)
        total, before = total + score, state
    return total + tables.transitions[STATE_NUMBERS[before], STATE_NUMBERS["end"]]


def paper_optimum(tables, clips, read, window):
    """Figure 3 of Poulsen and Frith (2017), on lists of plain bases: the best score, clips paid, and its cells."""
    cells, endings = {}, []
    for row in range(len(read)):
        for column in range(len(window)):
            sources = {"M": (row - 1, column - 1, "MID"), "I": (row - 1, column, "MI"), "D": (row, column - 1, "MD")}
            for state, (*source, befores) in sources.items():
                options = [(before, *cells[*source, before]) for before in befores if (*source, before) in cells]
                if state == "M":
                    options.append(("begin", -clips[0] if row else 0.0, (0, 0), ()))
                for before, score, counts, trail in options:
                    gain, after = _paper_step(tables, read, window, before, state, row, column, counts)
                    if (row, column, state) not in cells or score + gain > cells[row, column, state][0]:
                        cells[row, column, state] = score + gain, after, (*trail, (row, column))
            score, _, trail = cells[row, column, "M"]
            ending = tables.transitions[STATE_NUMBERS["M"], STATE_NUMBERS["end"]]
            endings.append((score + ending - (clips[1] if row < len(read) - 1 else 0), trail))
    return max(endings)


def shortfall(costs, reads, genome, hit, flank=200):
    """By how many nats a mapper's hit is below the best path of its whole read, around the same locus."""
    start, end = reads.bounds[hit["read"]]
    after = end - start - hit["end_row"]
    window = genome[max(hit["start"] - hit["first_row"] - flank, 0) : hit["end"] + after + flank]
    clips = (costs.clip_start * (hit["first_row"] > 0) + costs.clip_end * (after > 0)) / columns.SCALE
    return context_optimum(costs, reads.codes[start:end], reads.contexts[start:end], window) - (hit["score"] - clips)
