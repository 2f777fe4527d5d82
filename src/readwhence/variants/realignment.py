"""What each read says of each candidate: the pair HMM's score of the read on the haplotype with it, less without it.

Both haplotypes carry the neighbouring variants that are accepted, so a read is not blamed for those.
"""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Ints, Record, int64
from readwhence.engine.dna import LETTERS, PHRED_OFFSET, N
from readwhence.engine.jit import helper, inline, kernel
from readwhence.engine.memory import copy_bytes
from readwhence.engine.vectors import splat
from readwhence.hmm.context_align import SCALE, Costs, Matrix, best_score, cost_totals, mismatch_cost
from readwhence.hmm.paths import STATES
from readwhence.hmm.reads import MARGIN, NO_CALL, UNKNOWN_QUALITY, Read, Reads, encode_read, plain_context, room_for
from readwhence.mapping.hits import NARROW, WIDE
from readwhence.profile.alignments import (
    ALIGNED_BASE,
    INSERTED_BASE,
    LONGEST_INDEL,
    Alignments,
    kind_of,
    reference_length,
    value_of,
)
from readwhence.variants.candidates import is_snp
from readwhence.variants.reads import NO_CONTEXT, Stretch, counted_span, rebuild

FLANK = 16  # bases on either side of a candidate that are realigned

# Axes of the support for a candidate: [strand, allele, (READS, EVIDENCE)]. Evidence is in 1/SCALE nats.
REFERENCE, ALTERNATIVE, OTHER = ALLELES = range(3)
READS, EVIDENCE = range(2)

MOST_EVIDENCE = 8 * SCALE  # of one read: PCR and chimeras make one in some thousands wrong, whatever its qualities
_LEAST_EVIDENCE = SCALE // 2
# A read that costs this much more than its expected errors, on both haplotypes, is of neither: three sure mismatches.
_MISFIT, _MISFIT_PER_EXPECTED = 22 * SCALE, 2
_MOST_ROWS = 512
_HAPLOTYPE_FLANK = LONGEST_INDEL + 6
_HAPLOTYPE_ROOM = 4096
_NARROW_DRIFT = 6


class Haplotype(NamedTuple):
    """A genome, its candidates, and which of them are accepted for now."""

    genome: Bytes
    candidates: Ints  # of CANDIDATE
    is_accepted: Flags
    is_near_indel: Flags  # an accepted one


class Scratch(NamedTuple):
    read: Reads  # room for one stretch of a read
    bases: Bytes  # of that stretch, on the forward strand
    contexts: Ints  # beside `bases`: those that were kept, or NO_CONTEXT
    text: Bytes
    forward: Bytes  # a haplotype
    backward: Bytes
    matrix: Matrix
    band: Ints


def room_for_realigning() -> Scratch:
    matrix = Matrix(np.empty(_MOST_ROWS * STATES * WIDE, np.uint16), np.empty(_MOST_ROWS, np.int32))
    return Scratch(
        room_for(np.array([_MOST_ROWS])),
        np.empty(_MOST_ROWS, np.uint8),
        np.empty(_MOST_ROWS, np.uint16),
        np.zeros(2 * (_MOST_ROWS + MARGIN), np.uint8),
        np.full(_HAPLOTYPE_ROOM, N, np.uint8),
        np.full(_HAPLOTYPE_ROOM, N, np.uint8),
        matrix,
        np.arange(_MOST_ROWS, dtype=np.int32),
    )


@inline
def conflict(first: Record, second: Record) -> bool:
    """Whether two candidates cannot both be written. In a VCF, an indel also takes the base before it."""
    anchor = 0 if is_snp(first) or is_snp(second) else 1
    first_end, second_end = first.position + first.deleted, second.position + second.deleted
    return bool(first.position - anchor < second_end and second.position - anchor < first_end)


@inline
def _context_at(stretch: Stretch, genome: Bytes, position: int) -> tuple[int, bool]:
    """The context of the read's base at a position, and whether the stretch has a gap."""
    at, context = stretch.first_position, plain_context(stretch.quality, genome[position] ^ 3 * stretch.is_reverse)
    for operation in stretch.operations:
        if at >= stretch.end:
            break
        if kind_of(operation) >= INSERTED_BASE:
            return context, True
        if kind_of(operation) == ALIGNED_BASE and at == position:
            context = value_of(operation)
        at += reference_length(operation)
    return context, False


@inline
def _rebuild_read(stretch: Stretch, genome: Bytes, scratch: Scratch) -> Read:
    """As it was sequenced."""
    rows, qualities = rebuild(stretch, genome, scratch.bases, scratch.contexts), _MOST_ROWS + MARGIN
    for row in range(rows):
        base = scratch.bases[rows - 1 - row] ^ 3 if stretch.is_reverse else scratch.bases[row]
        scratch.text[row] = LETTERS[min(base, N)]
        scratch.text[qualities + row] = 0 if stretch.quality == UNKNOWN_QUALITY else stretch.quality + PHRED_OFFSET
    start = scratch.read.bounds[0, 0]
    scratch.read.bounds[0, 1] = start + rows
    encode_read(scratch.read, 0, scratch.text, 0, qualities)
    for row in range(rows):
        context = scratch.contexts[rows - 1 - row if stretch.is_reverse else row]
        if context != NO_CONTEXT:
            scratch.read.contexts[start + row] = context
    return Read(scratch.read.codes[start : start + rows], scratch.read.contexts[start : start + rows])


@inline
def _spell(haplotype: Haplotype, number: int, has_it: bool, stretch: Stretch, out: Bytes) -> tuple[int, int, int]:
    """Write the haplotype around a stretch, with or without one candidate, between margins of N.

    Return where the stretch starts and ends in `out`, and where the last margin ends.
    """
    candidates, genome, own = haplotype.candidates, haplotype.genome, haplotype.candidates[number]
    at, last = max(stretch.start - _HAPLOTYPE_FLANK, 0), min(stretch.end + _HAPLOTYPE_FLANK, len(genome))
    written, first = WIDE, number
    start, end = written + stretch.start - at, written + stretch.end - at
    while first > 0 and candidates[first - 1].position >= at:
        first -= 1
    for other in range(first, len(candidates)):
        variant = candidates[other]
        if variant.position + variant.deleted > last or written > _HAPLOTYPE_ROOM // 2:
            break
        is_applied = has_it if other == number else haplotype.is_accepted[other]
        if not is_applied or variant.position < at or (has_it and other != number and conflict(own, variant)):
            continue
        copy_bytes(out, written, genome, at, variant.position - at)
        written += variant.position - at
        for base in variant.bases[: variant.inserted]:
            out[written], written = base, written + 1
        at = variant.position + variant.deleted
        if variant.position < stretch.start:
            start += variant.inserted - min(variant.deleted, stretch.start - variant.position)
        if variant.position < stretch.end:
            end += variant.inserted - min(variant.deleted, stretch.end - variant.position)
    copy_bytes(out, written, genome, at, last - at)
    written += last - at
    for margin in range(WIDE):
        out[written + margin] = N
    return start, end, written + WIDE


@helper
def _score(
    costs: Costs, read: Read, haplotype: Haplotype, number: int, has_it: bool, stretch: Stretch, scratch: Scratch
) -> int:
    (start, end, size), bases = _spell(haplotype, number, has_it, stretch, scratch.forward), scratch.forward
    if stretch.is_reverse:
        for at in range(size):
            scratch.backward[at] = scratch.forward[size - 1 - at] ^ 3
        start, end, bases = size - end, size - start, scratch.backward
    # On the read's own haplotype, both ends of the stretch are on one diagonal.
    rows, last_diagonal = len(read.codes), end - len(read.codes)
    diagonal, band = min(max((start + last_diagonal) // 2, WIDE // 2), size), scratch.band[:rows]
    if abs(start - last_diagonal) > _NARROW_DRIFT:
        return best_score(costs, read, bases[diagonal - WIDE // 2 :], band, scratch.matrix, splat(np.uint16(0), WIDE))
    return best_score(costs, read, bases[diagonal - NARROW // 2 :], band, scratch.matrix, splat(np.uint16(0), NARROW))


@inline
def _realigned(costs: Costs, haplotype: Haplotype, number: int, stretch: Stretch, scratch: Scratch) -> tuple[int, int]:
    """The allele that a read shows, and the evidence for it."""
    read = _rebuild_read(stretch, haplotype.genome, scratch)
    if len(read.codes) == 0:
        return OTHER, 0
    with_it = without = 0
    for has_it in (False, True):
        without, with_it = with_it, _score(costs, read, haplotype, number, has_it, stretch, scratch)
    perfect, expected, _ = cost_totals(costs, read.contexts)
    if perfect - max(with_it, without) > _MISFIT + _MISFIT_PER_EXPECTED * expected:
        return OTHER, MOST_EVIDENCE
    return ALTERNATIVE if with_it > without else REFERENCE, abs(with_it - without)


@inline
def _compared(costs: Costs, context: int, reference: int, alternative: int) -> tuple[int, int]:
    """The same for a SNP far from any gap, where only one base of the read matters. Bases are on the read's strand."""
    base = context % 4
    if context == NO_CALL:
        return OTHER, 0
    if base == alternative:
        return ALTERNATIVE, mismatch_cost(costs, context, base, reference)
    return REFERENCE if base == reference else OTHER, mismatch_cost(costs, context, base, alternative)


@inline
def _weigh_one(costs: Costs, haplotype: Haplotype, number: int, stretch: Stretch, scratch: Scratch) -> tuple[int, int]:
    candidate, flip = haplotype.candidates[number], 3 * stretch.is_reverse
    if is_snp(candidate) and not haplotype.is_near_indel[number]:
        context, has_gap = _context_at(stretch, haplotype.genome, candidate.position)
        if not has_gap:
            return _compared(costs, context, haplotype.genome[candidate.position] ^ flip, candidate.bases[0] ^ flip)
    return _realigned(costs, haplotype, number, stretch, scratch)


@kernel
def weigh(
    costs: Costs,
    alignments: Alignments,
    trimmed: int,
    haplotype: Haplotype,
    chosen: tuple[Ints, Ints],
    scratch: Scratch,
    support: Ints,
) -> None:
    """Add each read to the `support` of the candidates that it spans. `chosen` has their numbers and positions."""
    (numbers, positions), operations, first_operation = chosen, alignments.operations, 0
    for alignment in alignments.table:
        (low, high), at, position = counted_span(alignment, trimmed), first_operation, int64(alignment.start)
        first_operation = int64(alignment.end_operation)
        for index in range(np.searchsorted(positions, low), len(positions)):
            if positions[index] >= high:
                break
            candidate = haplotype.candidates[numbers[index]]
            if not is_snp(candidate) and (candidate.position == low or candidate.end >= high):
                continue
            start = max(candidate.position - FLANK, int64(alignment.start))
            end = min(candidate.end + FLANK, int64(alignment.end))
            while position + reference_length(operations[at]) <= start:
                at, position = at + 1, position + reference_length(operations[at])
            own = operations[at:first_operation]
            stretch = Stretch(own, position, start, end, alignment.is_reverse, int64(alignment.quality))
            allele, evidence = _weigh_one(costs, haplotype, numbers[index], stretch, scratch)
            if evidence >= _LEAST_EVIDENCE:
                sums = support[index, int(alignment.is_reverse), allele]
                sums[READS] += 1
                sums[EVIDENCE] += min(evidence, MOST_EVIDENCE)
