"""Clipping the ends of alignments that an indel just inside the read could have made up.

Past an indel, a read's last few bases are random with respect to the genome. The likeliest path often explains them
by a short gap and a chance match, since few reads cross an indel. That path gives the right likelihood, but a variant
caller looks exactly where reads do cross one, and there they all invent the same gap. So the ends that are reported are
scored again, for a read that is taken to cross a variant (`ContextModel.at_variant`). Likelihoods are left as they are.
"""

from typing import NamedTuple

from readwhence.engine.arrays import Ints, Record, int64
from readwhence.engine.jit import helper, inline, kernel
from readwhence.hmm.context_align import GAIN, SCALE, Costs, gap_score, substitution_cost
from readwhence.hmm.paths import DELETE, INSERT, MATCH, add_step, length_of, state_of
from readwhence.hmm.reads import Reads, rows_of
from readwhence.mapping.fragments import Verdicts
from readwhence.mapping.hits import PRIMARY, STEP_COUNT, Hits, has_room, length_of_read
from readwhence.mapping.pieces import LONG_GAP_COST
from readwhence.mapping.reference import Strands

_FROM_START, _FROM_END = 1, -1
_ANCHORED = 40 * SCALE  # an end that has earned this much, some 30 matches, is no chance: the search stops there
# Where gaps are common errors, two or three chance matches would pay for one. So the gap nearest to an end counts as
# rare, about 1 in 10,000 bases as in Illumina reads. If every gap did, a noisy long read would be clipped far inward.
_LEAST_OUTER_GAP_COST = 9 * SCALE


class _Cut(NamedTuple):
    """What one end of an alignment loses."""

    read_bases: int
    genome_bases: int
    columns: int  # of the alignment: matched, inserted and deleted bases together


@helper
def _best_cut(costs: Costs, reads: Reads, strands: Strands, hit: Record, steps: Ints, direction: int) -> _Cut:
    """Walk inward from one end, and cut where the part passed scores least, if that is worse than a clip."""
    start, length = reads.bounds[hit.read, 0], length_of_read(reads, hit.read)
    read = rows_of(reads, start, start + length)
    if direction == _FROM_START:
        row, place, least = int64(hit.first_row), hit.start, 0 if hit.first_row else -costs.clip_start
    else:
        row, place, least = hit.end_row - 1, hit.end - 1, 0 if hit.end_row < length else -costs.clip_end
    best, score, read_bases, genome_bases, columns = _Cut(0, 0, 0), 0, 0, 0, 0
    for index in range(len(steps)):
        step = int64(steps[index if direction == _FROM_START else len(steps) - 1 - index])
        state, size = state_of(step), length_of(step)
        if state == MATCH:
            for passed in range(size):
                if score > _ANCHORED or 2 * (read_bases + passed + 1) > hit.end_row - hit.first_row:
                    return best
                if score < least:
                    best, least = _Cut(read_bases + passed, genome_bases + passed, columns + passed), score
                at, letter = (
                    row + direction * (read_bases + passed),
                    strands.bases[place + direction * (genome_bases + passed)],
                )
                score += int64(costs.table[read.contexts[at], GAIN]) - substitution_cost(costs, read, at, letter)
        else:
            gap_row, gap_place = row + read_bases, place + genome_bases
            if direction == _FROM_END:
                gap_row = row + 1 - read_bases - (size if state == INSERT else 0)
                gap_place = place + 1 - genome_bases - (size if state == DELETE else 0)
            gap = gap_score(costs, read, gap_row, strands.bases[gap_place], state, size)
            if index == 1:
                gap = min(gap, -_LEAST_OUTER_GAP_COST)
            score += max(gap, -int(LONG_GAP_COST * SCALE))
        read_bases += size if state != DELETE else 0
        genome_bases += size if state != INSERT else 0
        columns += size
    return best


@inline
def _apply(hits: Hits, hit: Record, steps: Ints, front: _Cut, back: _Cut) -> None:
    """The shorter path is written anew, since hits on identical windows share their steps."""
    end_column = -back.columns
    for step in steps:
        end_column += int64(length_of(step))
    kept, count, column = hits.steps[hits.state[STEP_COUNT] :], 0, 0
    for step in steps:
        following = column + int64(length_of(step))
        inside = min(following, end_column) - max(column, front.columns)
        count, column = add_step(kept, count, int64(state_of(step)), max(inside, 0)), following
    hit.first_row, hit.start = hit.first_row + front.read_bases, hit.start + front.genome_bases
    hit.end_row, hit.end = hit.end_row - back.read_bases, hit.end - back.genome_bases
    hit.first_step, hit.steps = hits.state[STEP_COUNT], count
    hits.state[STEP_COUNT] += count


@kernel
def clip_doubtful_ends(costs: Costs, reads: Reads, strands: Strands, hits: Hits, verdicts: Verdicts) -> None:
    """Shorten the primary and supplementary hits of each fragment, in its likeliest genome."""
    cheapest_clip = min(costs.clip_start, costs.clip_end) / SCALE
    for verdict in verdicts.table:
        for hit in hits.table[verdict.first_hit : verdict.end_hit]:
            if hit.role < PRIMARY or hit.genome != verdict.genome:
                continue
            if hit.steps == 1 and hit.ideal - hit.score < cheapest_clip:
                continue
            steps = hits.steps[hit.first_step : hit.first_step + hit.steps]
            front = _best_cut(costs, reads, strands, hit, steps, int64(_FROM_START))
            back = _best_cut(costs, reads, strands, hit, steps, int64(_FROM_END))
            if (front.columns or back.columns) and has_room(hits, hit.steps):
                _apply(hits, hit, steps, front, back)
