"""Placing one read in every genome: its best locus, that locus's rivals, and pieces for the rows left over."""

import math

from readwhence.engine.arrays import Ints, Record
from readwhence.engine.jit import helper, inline
from readwhence.hmm.context_align import Costs
from readwhence.hmm.paths import DELETE, INSERT, MATCH, add_step, length_of, state_of
from readwhence.hmm.reads import Reads
from readwhence.index.words import SEED_LENGTH
from readwhence.mapping.chains import NONE, Chains, find_chains, pick_words, row_of
from readwhence.mapping.hits import (
    DISCARDED,
    HIT_COUNT,
    PRIMARY,
    RIVAL,
    STEP_COUNT,
    SUPPLEMENTARY,
    Aligner,
    Hits,
    add_hit,
    candidate_of,
    has_room,
    length_of_read,
    price_clips,
)
from readwhence.mapping.reference import Seeds, Strands

# In nats. A read from nowhere fits its best locus in a bacterial genome about as well as CHANCE_FIT.
CHANCE_FIT, LEAST_FIT = 19.0, 24.0
SPLIT_COST, LONG_GAP_COST = 26.0, 14.0
MAX_MAPQ = 60
CROWD = 32  # loci: of so many, some may not have been tried

_LONG_READ = 1000
_FEW_SEEDS, _LEAST_SPACING = 9, 12
_SURE_ANCHORS = 4  # with this many, a genome that has none of them is truly different
_SHORTEST_PIECE, _MOST_PIECES, _MOST_RIVALS, _LONGEST_GAP, _LONGEST_UNALIGNED = 24, 64, 64, 20_000, 300
_FIFTHS_OF_HEAVIEST = (5, 4, 2)
_FIRST_TRY, _SECOND_TRY, _THROUGH_BEST_GENOME = range(3)


@inline
def phred(probability: float) -> float:
    return -10 * math.log10(max(probability, 1e-30))


@inline
def _weight(scratch: Chains, number: int, first_row: int, end_row: int) -> int:
    """A chain's score within some rows."""
    chain = scratch.chains[number]
    first, end = row_of(scratch.anchors[chain.first]), row_of(scratch.anchors[chain.last]) + SEED_LENGTH
    inside = min(end, end_row) - max(first, first_row)
    if inside == end - first:
        return chain.score
    return chain.score * inside // (end - first) if inside >= SEED_LENGTH else 0


@helper
def _best_in_rows(
    aligner: Aligner,
    reads: Reads,
    strands: Strands,
    scratch: Chains,
    hits: Hits,
    task: tuple[int, int, int, int],
    least: int,
) -> int:
    """Align a genome's heavier chains to some rows of a read. Return the best hit, with its MAPQ, or NONE."""
    read, genome, first_row, end_row = task
    heaviest, number = 0, scratch.heads[genome]
    while number != NONE:
        heaviest, number = max(heaviest, _weight(scratch, number, first_row, end_row)), scratch.chains[number].next
    first_hit, best = hits.state[HIT_COUNT], NONE
    # Heavy chains first, so that the limit on rivals cuts the light ones.
    ceiling = heaviest
    for tier in range(3 if end_row - first_row <= _LONG_READ else 2):
        floor, number = max(heaviest * _FIFTHS_OF_HEAVIEST[tier] // 5, least), scratch.heads[genome]
        while number != NONE and hits.state[HIT_COUNT] - first_hit < _MOST_RIVALS:
            if floor <= _weight(scratch, number, first_row, end_row) <= ceiling:
                candidate = candidate_of(scratch, number, read, first_row, end_row)
                hit = add_hit(aligner, reads, strands, scratch, hits, candidate)
                if hit != NONE and (best == NONE or hits.table[hit].fit > hits.table[best].fit):
                    best = hit
            number = scratch.chains[number].next
        ceiling = floor - 1
    if best == NONE:
        return NONE
    winner, doubt = hits.table[best], math.exp(min(CHANCE_FIT - hits.table[best].fit, 50))
    for number in range(first_hit, hits.state[HIT_COUNT]):
        hit = hits.table[number]
        hit.is_crowded = hits.state[HIT_COUNT] - first_hit >= CROWD
        shared = min(hit.end_row, winner.end_row) - max(hit.first_row, winner.first_row)
        is_new = number != best and 2 * shared > hit.end_row - hit.first_row
        for other in hits.table[first_hit : number + 1]:
            is_new &= other.role != RIVAL or (other.start != hit.start and other.end != hit.end)
        if is_new and hit.start != winner.start and hit.end != winner.end:
            hit.role, doubt = RIVAL, doubt + math.exp(hit.fit - winner.fit)
    winner.quality = min(round(phred(doubt / (1 + doubt))), MAX_MAPQ)
    return best


@inline
def _join(hits: Hits, left: Record, right: Record) -> bool:
    """Make two pieces one alignment, in `left`, if only a long gap parts them."""
    overlap = max(left.end - right.start, 0)  # a tandem copy: those rows are inserted
    inserted, deleted = right.first_row - left.end_row + overlap, right.start + overlap - left.end
    if (
        left.strand != right.strand
        or max(inserted, deleted) > min(_LONGEST_GAP, 4 * (right.end_row - left.first_row - inserted))
        or overlap >= length_of(hits.steps[right.first_step])
        or min(inserted, deleted) > _LONGEST_UNALIGNED
        or not has_room(hits, left.steps + right.steps + 2)
    ):
        return False
    steps, count = hits.steps[hits.state[STEP_COUNT] :], 0
    for step in hits.steps[left.first_step : left.first_step + left.steps]:
        count = add_step(steps, count, state_of(step), length_of(step))
    count = add_step(steps, add_step(steps, count, INSERT, inserted), DELETE, deleted)
    count = add_step(steps, count, MATCH, length_of(hits.steps[right.first_step]) - overlap)
    for step in hits.steps[right.first_step + 1 : right.first_step + right.steps]:
        count = add_step(steps, count, state_of(step), length_of(step))
    left.end_row, left.end = right.end_row, right.end
    left.first_step, left.steps, left.window_size = hits.state[STEP_COUNT], count, 0
    left.score, left.ideal = left.score + right.score - LONG_GAP_COST, left.ideal + right.ideal - LONG_GAP_COST
    left.expected_cost += right.expected_cost
    left.role, left.quality, right.role = min(left.role, right.role), max(left.quality, right.quality), DISCARDED
    hits.state[STEP_COUNT] += count
    return True


@inline
def _next_piece(hits: Hits, first_hit: int, row: int) -> int:
    """The first piece that reaches past `row`, or NONE."""
    found = NONE
    for number in range(first_hit, hits.state[HIT_COUNT]):
        hit = hits.table[number]
        if hit.role >= PRIMARY and hit.end_row > row and (found == NONE or hit.first_row < hits.table[found].first_row):
            found = number
    return found


@inline
def _join_pieces(costs: Costs, strands: Strands, hits: Hits, first_hit: int, length: int) -> int:
    """Join what can be joined, drop pieces that are not worth a split, and make the best one the primary."""
    left, primary = _next_piece(hits, first_hit, 0), NONE
    while left != NONE:
        hit, right = hits.table[left], _next_piece(hits, first_hit, hits.table[left].end_row)
        if right != NONE and _join(hits, hit, hits.table[right]):
            price_clips(costs, strands, hit, length)
            continue
        if hit.role == SUPPLEMENTARY and hit.score < SPLIT_COST + LEAST_FIT / 4:
            hit.role = DISCARDED
        elif primary == NONE or hit.fit > hits.table[primary].fit:
            primary = left
        left = right
    if hits.table[primary].role == SUPPLEMENTARY:  # a lighter chain made the better piece
        for hit in hits.table[first_hit : hits.state[HIT_COUNT]]:
            hit.role = SUPPLEMENTARY if hit.role >= PRIMARY else DISCARDED
        hits.table[primary].role = PRIMARY
    return primary


@inline
def _place_in_genome(
    aligner: Aligner, reads: Reads, strands: Strands, scratch: Chains, hits: Hits, read: int, genome: int, least: int
) -> int:
    """Give roles to a read's hits in one genome, and return the primary or NONE."""
    if scratch.heads[genome] == NONE:
        return NONE
    length, first_hit = length_of_read(reads, read), hits.state[HIT_COUNT]
    primary, first_row, end_row, pieces = NONE, 0, length, 0
    while first_row < length and pieces < _MOST_PIECES:
        first_new = hits.state[HIT_COUNT]
        best = _best_in_rows(aligner, reads, strands, scratch, hits, (read, genome, first_row, end_row), least)
        is_piece = best != NONE and hits.table[best].fit >= LEAST_FIT / 2
        for hit in hits.table[first_new : hits.state[HIT_COUNT] if pieces or not is_piece else 0]:
            hit.role = DISCARDED  # only the primary keeps its rivals
        if is_piece:
            primary, pieces = primary if pieces else best, pieces + 1
            hits.table[best].role = PRIMARY if best == primary else SUPPLEMENTARY
        else:
            first_row = end_row
        while first_row < length:  # on to the next stretch that could hold a piece
            following = _next_piece(hits, first_hit, first_row)
            end_row = length if following == NONE else hits.table[following].first_row
            if end_row - first_row >= _SHORTEST_PIECE:
                break
            first_row = length if following == NONE else hits.table[following].end_row
    return _join_pieces(aligner.costs, strands, hits, first_hit, length) if pieces > 1 else primary


@helper
def place_read(
    aligner: Aligner,
    reads: Reads,
    strands: Strands,
    seeds: Seeds,
    scratch: Chains,
    hits: Hits,
    read: int,
    primaries: Ints,
) -> None:
    """Set `primaries`, by genome.

    A few seeds usually settle it. If they are in doubt, all are used; if the best hit is clipped, all of those
    in its clips. A read that few seeds tie to one genome could have missed the others by chance, so last of all
    they are searched with that genome's own, error-free, bases. So are they for a read that is mostly repeat.
    """
    start, length = reads.bounds[read, 0], length_of_read(reads, read)
    spacing = 2 if length > _LONG_READ else max(length // _FEW_SEEDS, _LEAST_SPACING)
    first_hit, best, words, anchors, repeats, lacking = hits.state[HIT_COUNT], NONE, 0, 0, 0, False
    for attempt in range(_THROUGH_BEST_GENOME + 1):
        if attempt == _FIRST_TRY:
            words = pick_words(seeds, reads.codes, start, start + length, 0, spacing, scratch.words, 0)
        elif attempt == _SECOND_TRY:
            first_row = end_row = 0
            if best != NONE and (
                anchors >= _SURE_ANCHORS or (anchors > 1 and not lacking and _fits_well(hits.table[best]))
            ):
                first_row, end_row = hits.table[best].first_row, hits.table[best].end_row
            if spacing == 2 or (end_row and max(first_row, length - end_row) < _SHORTEST_PIECE):
                continue
            words = 0
            for first, end, apart in ((0, first_row, 2), (first_row, end_row, spacing), (end_row, length, 2)):
                words = pick_words(seeds, reads.codes, start + first, start + end, first, apart, scratch.words, words)
        elif best != NONE and lacking and (anchors < _SURE_ANCHORS * (3 if spacing == 2 else 1) or 2 * repeats > words):
            hit = hits.table[best]
            end = min(hit.end, hit.start + length - hit.first_row)
            words = pick_words(seeds, strands.bases, hit.start, end, hit.first_row, 2, scratch.words, 0)
        else:
            break
        most, repeats = find_chains(strands, seeds, scratch, words, attempt == _THROUGH_BEST_GENOME)
        if attempt == _FIRST_TRY and most < 2 and spacing > 2:
            continue
        anchors = most
        for hit in hits.table[first_hit : hits.state[HIT_COUNT]]:
            hit.role = DISCARDED
        best, lacking = NONE, False
        # Chance anchors are many in a long read, and in a large database.
        least = SEED_LENGTH + (1 if length > _LONG_READ or most >= 2 * _SURE_ANCHORS else 0)
        for genome in range(len(primaries)):
            primary = primaries[genome] = _place_in_genome(aligner, reads, strands, scratch, hits, read, genome, least)
            lacking |= primary == NONE
            if primary != NONE and (best == NONE or hits.table[primary].fit > hits.table[best].fit):
                best = primary


@inline
def _fits_well(hit: Record) -> bool:
    return hit.ideal - hit.score < 2 * hit.expected_cost + 12
