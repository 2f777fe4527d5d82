"""A hit's path as SAM describes it: along the forward strand, as a CIGAR and an MD tag."""

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, Record, int64
from readwhence.engine.dna import LETTERS, N
from readwhence.engine.jit import helper, inline
from readwhence.engine.memory import poke, trailing_zeros
from readwhence.engine.text import put_byte, put_integer
from readwhence.engine.vectors import bits, load, reverse
from readwhence.formats import bam
from readwhence.hmm.paths import DELETE, INSERT, MATCH, length_of, state_of
from readwhence.hmm.reads import Reads
from readwhence.mapping.hits import Hits
from readwhence.mapping.reference import Strands, forward_span

_CARET = ord("^")
_STEP = 32


@inline
def _letter(strands: Strands, ambiguous: Ints, place: int) -> int:
    if strands.bases[place] < N:
        return LETTERS[strands.bases[place]]
    low, high = 0, len(ambiguous)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if ambiguous[middle, 0] <= place else (low, middle)
    return ambiguous[low, 2]


@inline
def forward_steps(reads: Reads, strands: Strands, hits: Hits, hit: Record, steps: Ints) -> None:
    """A hit's path along the forward strand, with each gap as far left as it can go, as variant callers expect."""
    contig, place, _ = forward_span(strands, hit)
    is_reversed, start = contig != hit.strand, reads.bounds[hit.read, 0]
    row, direction = (start + hit.end_row - 1, -1) if is_reversed else (start + hit.first_row, 1)
    for index in range(hit.steps):
        steps[index] = hits.steps[hit.first_step + (hit.steps - 1 - index if is_reversed else index)]
    for index in range(hit.steps):
        state, length, moved = state_of(steps[index]), length_of(steps[index]), 0
        if state != MATCH and state_of(steps[index - 1]) == MATCH and state_of(steps[index + 1]) == MATCH:
            codes, at, way = (strands.bases, place, 1) if state == DELETE else (reads.codes, row, direction)
            while moved + 1 < length_of(steps[index - 1]):
                if codes[at - way * (moved + 1)] != codes[at + way * (length - moved - 1)]:
                    break
                moved += 1
            steps[index - 1] -= moved << 4
            steps[index + 1] += moved << 4
        row += direction * (length * (state != DELETE) - moved)
        place += length * (state != INSERT) - moved


@inline
def clips_of(hit: Record, read_length: int, is_reversed: bool) -> tuple[int, int]:
    before, after = int64(hit.first_row), read_length - hit.end_row
    return (after, before) if is_reversed else (before, after)


@inline
def put_step(out: Bytes, at: int, length: int, operation: int) -> int:
    return poke(out, at, np.uint32(length << 4 | operation)) if length else at


@helper
def put_cigar(out: Bytes, at: int, steps: Ints, clips: tuple[int, int]) -> int:
    at = put_step(out, at, clips[0], bam.SOFT_CLIPPED)
    for step in steps:
        at = poke(out, at, step)
    return put_step(out, at, clips[1], bam.SOFT_CLIPPED)


@helper
def put_differences(
    out: Bytes, at: int, reads: Reads, strands: Strands, ambiguous: Ints, hit: Record, steps: Ints
) -> tuple[int, int]:
    """The text of an MD tag, and the edit distance."""
    contig, place, _ = forward_span(strands, hit)
    is_reversed, start = contig != hit.strand, reads.bounds[hit.read, 0]
    done, matching_since, edits = 0, place, 0
    for step in steps:
        state, length = state_of(step), length_of(step)
        for offset in range(0, length if state == MATCH else 0, _STEP):
            if is_reversed:
                codes = reverse(load(reads.codes, start + hit.end_row - done - offset - _STEP, _STEP)) ^ 3
            else:
                codes = load(reads.codes, start + hit.first_row + done + offset, _STEP)
            differing = bits((codes != load(strands.bases, place + offset, _STEP)) | (codes > N - 1))
            differing &= (1 << min(length - offset, _STEP)) - 1
            while differing:
                site, differing = place + offset + trailing_zeros(differing), differing & (differing - 1)
                at = put_byte(out, put_integer(out, at, site - matching_since), _letter(strands, ambiguous, site))
                matching_since, edits = site + 1, edits + 1
        if state == DELETE:
            at = put_byte(out, put_integer(out, at, place - matching_since), _CARET)
            for site in range(place, place + length):
                at = put_byte(out, at, _letter(strands, ambiguous, site))
            matching_since = place + length
        done, place = done + length * (state != DELETE), place + length * (state != INSERT)
        edits += length * (state != MATCH)
    return put_integer(out, at, place - matching_since), edits
