"""Would summing over alignments (Forward) tell two genomes apart better than the best alignment (Viterbi)?"""

import numba
import numpy as np
from curves import curve_of
from discrimination import both_strains, planted_panel, simulated_truth
from harness import main, show

import readwhence
from readwhence.engine.workers import Workers
from readwhence.formats.reads import ReadFiles
from readwhence.hmm import context_align as column
from readwhence.mapping.mapper import Mapper
from readwhence.mapping.reference import prepare

FLANK, HALF_BAND = 12, 10


@numba.njit
def score(table, prices, codes, contexts, window, summing):
    """The `context` model in floating point, with the read's start near window[FLANK]."""
    extend, clip_start, clip_end = prices

    def join(a, b):
        return np.logaddexp(a, b) if summing else max(a, b)

    best, inserted, total = np.full(len(window) + 1, -np.inf), np.full(len(window) + 1, -np.inf), -np.inf
    for row, base in enumerate(codes):
        cost, above, deleted, undeleted = table[contexts[row]], best.copy(), -np.inf, -np.inf
        centre = FLANK + row * (len(window) - 2 * FLANK) // len(codes)
        best[:] = -np.inf
        for at in range(centre - HALF_BAND, centre + HALF_BAND):
            difference, gain = window[at] ^ base, cost[column.GAIN]
            mismatch = 0.0 if difference == 0 else cost[column.TRANSITION if difference == 2 else column.TRANSVERSION]
            matched = join(above[at], -clip_start if row else 0.0) + gain - mismatch
            opened = above[at + 1] - cost[column.INSERT_OPEN]
            inserted[at + 1] = join(opened, inserted[at + 1] - cost[column.INSERT_EXTEND]) + gain
            opening = cost[column.DELETE_SAME if difference == 0 else column.DELETE_OTHER]
            deleted, undeleted = join(undeleted - opening, deleted - extend), join(matched, inserted[at + 1])
            best[at + 1] = join(undeleted, deleted)
            total = join(total, matched - (clip_end if row < len(codes) - 1 else 0.0))
    return total


def planted(bench):
    panel = planted_panel(bench)
    reads, database = both_strains(panel, 244, 60_000), readwhence.open_database(panel.index())
    mapper = Mapper(prepare(database, Workers(1)), readwhence.train(database, reads))
    costs, bases, calls = mapper.model.context.costs(), mapper.reference.strands.bases, {"Viterbi": [], "Forward": []}
    model = costs.table / column.SCALE, tuple(price / column.SCALE for price in costs[1:])
    with ReadFiles([reads]) as files:
        for (batch,) in files.batches(Workers(1), ""):
            placed = mapper.place((batch,))
            for read, primaries in enumerate(placed.verdicts.primaries[:, 0]):
                hits, rows = placed.hits.table[primaries], slice(*placed.reads.bounds[read])
                if primaries.min() < 0 or hits["first_step"][0] == hits["first_step"][1]:
                    continue
                starts, ends = hits["start"] - hits["first_row"], hits["end"] + rows.stop - rows.start - hits["end_row"]
                windows = [bases[start - FLANK : end + FLANK] for start, end in zip(starts, ends, strict=True)]
                sequence = placed.reads.codes[rows], placed.reads.contexts[rows]
                for name, made in calls.items():
                    first, second = (score(*model, *sequence, window, name == "Forward") for window in windows)
                    is_right = database.names[int(second > first)] == simulated_truth(batch.name(read))
                    made.append((abs(first - second), is_right))
    levels = np.array([0.5, 0.9, 0.95, 0.99]) * sum(right for margin, right in calls["Viterbi"] if margin > 1)
    rows = [[name, *curve_of(made).wrong_at(levels).round(1)] for name, made in calls.items()]
    show("Wrong calls, planted copy, reads of 244 bases", ["", *(f"at {level:,.0f} right" for level in levels)], rows)


if __name__ == "__main__":
    main(__doc__, {"planted": planted}, ("--seed", {"type": int, "default": 1, "help": "of the reads"}))
