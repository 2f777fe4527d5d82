"""Hits: alignments of a read to one candidate locus each. Identical windows are aligned once."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints, Record, int64
from readwhence.engine.jit import helper, inline
from readwhence.engine.memory import peek
from readwhence.engine.text import same_bytes
from readwhence.engine.vectors import splat
from readwhence.hmm import context_align, paper_align
from readwhence.hmm.context_align import SCALE, Costs, Matrix, cost_totals, gapless_cost
from readwhence.hmm.paper_align import NOT_USED, Tables
from readwhence.hmm.paths import MATCH, STATES, Alignment, add_step
from readwhence.hmm.reads import Reads, rows_of
from readwhence.mapping.chains import BEFORE, NONE, Chains, diagonal_of, row_of
from readwhence.mapping.reference import STRAND_END, STRAND_GENOME, STRAND_START, Strands

NARROW, WIDE = 16, 64  # lanes in a band
_NARROW_ROWS, _NARROW_DRIFT = 640, 8
_NEAR_END = 20  # errors can stop a path this far short of a contig's end
_REACH = 1000  # rows aligned beyond a chain's ends
_SLOTS_PER_GENOME = 16
_HASH_MIXER = 0x2545F4914F6CDD1D

# A hit's role in its genome. A rival is another locus for the primary's rows.
DISCARDED, RIVAL, PRIMARY, SUPPLEMENTARY = range(4)

HIT = np.dtype(
    [
        ("start", np.int64),  # places
        ("end", np.int64),
        ("window", np.int64),
        ("first_step", np.int64),
        ("score", np.float64),  # as in `Alignment`
        ("fit", np.float64),  # the score, less the price of its clips
        ("ideal", np.float32),  # the score of its rows without any error
        ("expected_cost", np.float32),  # of the errors in its rows
        ("window_size", np.int32),  # 0 unless others may copy this alignment
        ("window_first_row", np.int32),
        ("window_end_row", np.int32),
        ("first_row", np.int32),
        ("end_row", np.int32),
        ("steps", np.int32),
        ("read", np.int32),
        ("strand", np.int32),
        ("genome", np.int32),
        ("next_with_hash", np.int32),  # an earlier aligned hit in the same slot of Hits.by_window, or NONE
        ("next_in_genome", np.int32),  # the fragment's next hit in this genome, or NONE: see `list_by_genome`
        ("role", np.int8),
        ("is_crowded", np.bool_),
        ("quality", np.int16),  # MAPQ
    ]
)
HIT_COUNT, STEP_COUNT, FIRST_OF_READ, OVERFLOWED = range(4)  # items of Hits.state


class Hits(NamedTuple):
    """A batch's hits, in order of read or pair."""

    table: Ints  # of HIT
    steps: Ints  # uint32
    state: Ints
    by_window: Ints  # int32, a power of two in size: the last hit aligned to a window with each hash


class Aligner(NamedTuple):
    """The model, and scratch for its kernels."""

    costs: Costs
    paper: Tables
    matrix: Matrix
    paper_rows: Floats
    straight_band: Ints  # int32: 0, 1, 2...
    bent_band: Ints


class Candidate(NamedTuple):
    read: int
    first_row: int  # the rows on offer
    end_row: int
    strand: int
    low_diagonal: int
    high_diagonal: int
    chain: int  # or NONE


def make_aligner(costs: Costs, paper: Tables, longest_read: int) -> Aligner:
    rows = longest_read + 1
    matrix = Matrix(np.empty(rows * STATES * WIDE, np.uint16), np.empty(rows, np.int32))
    bands = np.arange(rows, dtype=np.int32), np.empty(rows, np.int32)
    return Aligner(costs, paper, matrix, np.empty(2 * WIDE * STATES * 3), *bands)


def room_for_hits(hits: int, steps: int, genomes: int) -> Hits:
    slots = np.full(_SLOTS_PER_GENOME << genomes.bit_length(), NONE, np.int32)
    return Hits(np.empty(hits, HIT), np.empty(steps, np.uint32), np.zeros(4, np.int64), slots)


@inline
def list_by_genome(hits: Hits, heads: Ints) -> None:
    """Link the present fragment's hits that have a role, in order. `heads` gets the first of each genome."""
    for genome in range(len(heads)):
        heads[genome] = NONE
    for number in range(hits.state[HIT_COUNT] - 1, hits.state[FIRST_OF_READ] - 1, -1):
        hit = hits.table[number]
        if hit.role != DISCARDED:
            hit.next_in_genome, heads[hit.genome] = heads[hit.genome], number


@inline
def length_of_read(reads: Reads, read: int) -> int:
    return reads.bounds[read, 1] - reads.bounds[read, 0]


@inline
def candidate_of(scratch: Chains, number: int, read: int, first_row: int, end_row: int) -> Candidate:
    chain = scratch.chains[number]
    anchor = chain.last
    low = high = diagonal_of(scratch.anchors[anchor])
    while anchor != NONE:
        diagonal, anchor = diagonal_of(scratch.anchors[anchor]), scratch.links[anchor, BEFORE]
        low, high = min(low, diagonal), max(high, diagonal)
    first_row = max(first_row, row_of(scratch.anchors[chain.first]) - _REACH)
    end_row = min(end_row, row_of(scratch.anchors[chain.last]) + _REACH)
    return Candidate(read, first_row, end_row, chain.strand, low, high, number)


@inline
def _bend_band(scratch: Chains, candidate: Candidate, band: Ints) -> int:
    """Steer the band along the chain, by one lane a row at most. Row r is centred on the result + band[r]."""
    anchor = NONE if candidate.chain == NONE else scratch.chains[candidate.chain].last
    while anchor != NONE and scratch.links[anchor, BEFORE] != NONE:
        if row_of(scratch.anchors[scratch.links[anchor, BEFORE]]) < candidate.end_row:
            break
        anchor = scratch.links[anchor, BEFORE]
    base = diagonal = candidate.low_diagonal if anchor == NONE else diagonal_of(scratch.anchors[anchor])
    owed = 0
    for row in range(candidate.end_row - 1, candidate.first_row - 1, -1):
        while anchor != NONE and row_of(scratch.anchors[anchor]) > row:
            anchor, owed = scratch.links[anchor, BEFORE], 0
        if anchor != NONE:
            rows, drift = row - row_of(scratch.anchors[anchor]), diagonal_of(scratch.anchors[anchor]) - diagonal
            owed += abs(drift)
            if drift and owed > rows:
                diagonal, owed = diagonal + (1 if drift > 0 else -1), 0
        band[row] = diagonal - base + row
    return base


@inline
def _window_slot(hits: Hits, strands: Strands, hit: Record) -> int:
    mixed = 0
    for at in range(hit.window, hit.window + hit.window_size - 7, 8):
        mixed = mixed * 33 + peek(strands.bases, at, np.int64)
    return (mixed ^ mixed >> 32) * _HASH_MIXER >> 32 & len(hits.by_window) - 1


@inline
def _copy_of(hits: Hits, strands: Strands, hit: Record, slot: int) -> int:
    """An earlier hit of the same rows on the same bases, or NONE."""
    number = int64(hits.by_window[slot])
    while number >= hits.state[FIRST_OF_READ]:
        other = hits.table[number]
        if (
            other.window_size == hit.window_size
            and (other.read, other.window_first_row) == (hit.read, hit.window_first_row)
            and other.window_end_row == hit.window_end_row
            and same_bytes(strands.bases, other.window, strands.bases, hit.window, hit.window_size)
        ):
            return number
        number = int64(other.next_with_hash)
    return NONE


@inline
def _align_window(
    aligner: Aligner, reads: Reads, strands: Strands, hit: Record, band: Ints, width: int, steps: Ints
) -> Alignment:
    start = reads.bounds[hit.read, 0] + hit.window_first_row
    read = rows_of(reads, start, start + len(band))
    window, costs = strands.bases[hit.window :], aligner.costs
    if aligner.paper.order != NOT_USED:
        rows = aligner.paper_rows[: 2 * width * STATES * 3].reshape(2, width, STATES, 3)
        clips = costs.clip_start / SCALE, costs.clip_end / SCALE
        return paper_align.align(aligner.paper, clips, read.codes, window, band, rows, aligner.matrix.cells, steps)
    if width == WIDE:
        return context_align.align(costs, read, window, band, aligner.matrix, splat(np.uint16(0), WIDE), steps)
    return context_align.align(costs, read, window, band, aligner.matrix, splat(np.uint16(0), NARROW), steps)


@helper
def _align(
    aligner: Aligner,
    reads: Reads,
    strands: Strands,
    hit: Record,
    band: Ints,
    width: int,
    is_straight: bool,
    steps: Ints,
) -> bool:
    """Fill in a hit from its window, and tell whether its path touches the band's edge."""
    costs, start = aligner.costs, reads.bounds[hit.read, 0] + hit.window_first_row
    read = rows_of(reads, start, start + len(band))
    gain, expected, cheapest_gap = cost_totals(costs, read.contexts)
    cost = limit = min(cheapest_gap, costs.clip_start, costs.clip_end)
    if is_straight and aligner.paper.order == NOT_USED:
        cost = gapless_cost(costs, reads.codes, start, read, strands.bases, hit.window + width // 2, limit)
    if cost < limit:  # no gap or clip could do better
        count = add_step(steps, 0, MATCH, len(band))
        path = Alignment((gain - cost) / SCALE, 0, len(band), width // 2, width // 2 + len(band), count, False)
    else:
        path = _align_window(aligner, reads, strands, hit, band, width, steps)
        if path.end_row - path.first_row < len(band):
            gain, expected, _ = cost_totals(costs, read.contexts[path.first_row : path.end_row])
    hit.score, hit.ideal, hit.expected_cost, hit.steps = path.score, gain / SCALE, expected / SCALE, path.steps
    hit.first_row, hit.end_row = hit.window_first_row + path.first_row, hit.window_first_row + path.end_row
    hit.start, hit.end = hit.window + path.first_column, hit.window + path.end_column
    return path.touches_edge


@inline
def overhang(strands: Strands, hit: Record, read_length: int) -> tuple[int, int]:
    """The rows before and after a hit that lie beyond its contig."""
    strand = strands.table[hit.strand]
    before = hit.first_row if hit.start - strand[STRAND_START] < min(hit.first_row, _NEAR_END) else 0
    after = read_length - hit.end_row
    return before, after if strand[STRAND_END] - hit.end < min(after, _NEAR_END) else 0


@inline
def price_clips(costs: Costs, strands: Strands, hit: Record, read_length: int) -> None:
    """Set a hit's fit. A clip at a contig's end is free."""
    before, after = overhang(strands, hit, read_length)
    clips = costs.clip_start * (hit.first_row > before) + costs.clip_end * (read_length - hit.end_row > after)
    hit.fit = hit.score - clips / SCALE


@inline
def has_room(hits: Hits, steps: int) -> bool:
    """If not, the batch is placed again with more."""
    if hits.state[HIT_COUNT] == len(hits.table) or hits.state[STEP_COUNT] + steps > len(hits.steps):
        hits.state[OVERFLOWED] = 1
    return not hits.state[OVERFLOWED]


@helper
def add_hit(aligner: Aligner, reads: Reads, strands: Strands, scratch: Chains, hits: Hits, candidate: Candidate) -> int:
    """Align a candidate, and return its hit, as yet DISCARDED; or NONE."""
    if not has_room(hits, 2 * (candidate.end_row - candidate.first_row)):
        return NONE
    number, strand = hits.state[HIT_COUNT], strands.table[candidate.strand]
    hit, drift = hits.table[number], candidate.high_diagonal - candidate.low_diagonal
    width = NARROW if drift <= _NARROW_DRIFT and candidate.end_row - candidate.first_row <= _NARROW_ROWS else WIDE
    while True:
        band, centre = aligner.straight_band, candidate.low_diagonal + (drift + 1) // 2
        if width == WIDE:
            band, centre = aligner.bent_band, _bend_band(scratch, candidate, aligner.bent_band)
        first_row, end_row = candidate.first_row, candidate.end_row
        while first_row < end_row and centre + band[first_row] < strand[STRAND_START] - width // 4:
            first_row += 1
        while first_row < end_row and centre + band[end_row - 1] >= strand[STRAND_END] + width // 4:
            end_row -= 1
        if first_row == end_row:
            return NONE
        offset = band[first_row]
        hit.read, hit.window_first_row, hit.window_end_row = candidate.read, first_row, end_row
        hit.window, hit.window_size = centre + offset - width // 2, band[end_row - 1] - offset + width
        slot = _window_slot(hits, strands, hit)
        twin = _copy_of(hits, strands, hit, slot)
        if twin != NONE:
            moved = hit.window - hits.table[twin].window
            hits.table[number] = hits.table[twin]
            hit.start, hit.end, hit.window_size = hit.start + moved, hit.end + moved, 0
            break
        if width == WIDE:
            for row in range(first_row, end_row):
                band[row - first_row] = band[row] - offset
        hit.first_step, steps = hits.state[STEP_COUNT], hits.steps[hits.state[STEP_COUNT] :]
        is_straight = width == NARROW and drift == 0
        if (
            not _align(aligner, reads, strands, hit, band[: end_row - first_row], width, is_straight, steps)
            or width == WIDE
        ):
            hits.state[STEP_COUNT] += hit.steps
            hit.next_with_hash, hits.by_window[slot] = hits.by_window[slot], number
            break
        width = WIDE
    hit.strand, hit.genome, hit.role, hit.quality = candidate.strand, strand[STRAND_GENOME], DISCARDED, 0
    hit.is_crowded = False
    price_clips(aligner.costs, strands, hit, length_of_read(reads, candidate.read))
    hits.state[HIT_COUNT] += 1
    return number
