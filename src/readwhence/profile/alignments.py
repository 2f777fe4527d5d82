"""Aligned reads as their differences from the genome, from which any stretch of a read can be rebuilt.

An operation is 16 bits: its kind, and a length or a base's error context. Operations run along the genome's forward
strand, but a context is always that of the base as it was sequenced. Matches keep only the read's mean quality.
Clipped bases are kept as if they were inserted before or after all else.
"""

from typing import Any, NamedTuple

import numpy as np

from readwhence.engine.arrays import Ints, Record, int64
from readwhence.engine.dna import N
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import trailing_zeros
from readwhence.engine.vectors import bits, load
from readwhence.formats.read_kinds import LONGEST_SHORT_READ
from readwhence.hmm.paths import DELETE, INSERT, length_of, reverse_steps, state_of
from readwhence.hmm.reads import BASES, NEXT_CLASSES, NO_CALL, RUNS, UNKNOWN_QUALITY, Reads
from readwhence.mapping.chains import NONE
from readwhence.mapping.hits import PRIMARY, length_of_read
from readwhence.profile.observations import CLAIMED, CLOSE, FAR, TIED, UNIQUE_MAPQ, Scene, span_of

# A run of matches, one aligned base with its context, one inserted base with its context, and a run of deleted bases.
MATCHES, ALIGNED_BASE, INSERTED_BASE, DELETED_BASES = range(4)
LONGEST_INDEL = 50  # a longer one is a structural variant
AMBIGUOUS = FAR + 1  # the tier, after CLOSE, DISTANT and FAR, of a read that may belong elsewhere in the genome

ALIGNMENT = np.dtype(
    [
        ("start", np.uint32),  # positions in the profile
        ("end", np.uint32),
        ("end_operation", np.uint32),  # its operations follow those of the alignment before
        ("overlap", np.int16),  # bases that its mate has read already: at its start if positive, else at its end
        ("most_depth", np.uint16),  # it stays in the sample up to this depth
        ("is_reverse", np.bool_),
        ("tier", np.uint8),
        ("quality", np.uint8),
    ]
)

_VALUE_BITS = 14
_LARGEST_VALUE = (1 << _VALUE_BITS) - 1
_RUN_BITS = (RUNS - 1) * NEXT_CLASSES * BASES  # of a context
_QUALITY_UNIT = RUNS * NEXT_CLASSES * BASES
_QUALITY_STRIDE = 7
_STEP = 32


class Alignments(NamedTuple):
    table: Ints  # of ALIGNMENT
    operations: Ints  # uint16


@inline
def kind_of(operation: Any) -> Any:
    """Of one operation, or of an array."""
    return operation >> _VALUE_BITS


@inline
def value_of(operation: int) -> int:
    return int64(operation) & _LARGEST_VALUE


@inline
def reference_length(operation: int) -> int:
    kind = kind_of(operation)
    return 0 if kind == INSERTED_BASE else 1 if kind == ALIGNED_BASE else value_of(operation)


@inline
def base_of(operation: int, is_reverse: bool) -> int:
    """On the genome's forward strand."""
    return N if value_of(operation) == NO_CALL else value_of(operation) % BASES ^ 3 * is_reverse


@inline
def _add(operations: Ints, count: int, kind: int, value: int) -> int:
    operations[count] = kind << _VALUE_BITS | value
    return count + 1


@inline
def _add_run(operations: Ints, count: int, kind: int, length: int) -> int:
    for done in range(0, length, _LARGEST_VALUE):
        count = _add(operations, count, kind, min(length - done, _LARGEST_VALUE))
    return count


@inline
def _add_aligned(scene: Scene, row: int, place: int, length: int, operations: Ints, count: int) -> int:
    """A base keeps its context if it differs, or ends a homopolymer whose length the platform often misreads."""
    reads, done = scene.placed.reads, 0
    for chunk in range(0, length, _STEP):
        is_kept = bits(load(reads.codes, row + chunk, _STEP) != load(scene.strands.bases, place + chunk, _STEP))
        if scene.errors.doubtful_run < RUNS:
            runs = load(reads.contexts, row + chunk, _STEP) & _RUN_BITS
            is_kept |= bits(runs > scene.errors.doubtful_run * NEXT_CLASSES * BASES - 1)
        is_kept &= (1 << min(length - chunk, _STEP)) - 1
        while is_kept:
            at, is_kept = chunk + trailing_zeros(is_kept), is_kept & (is_kept - 1)
            count = _add_run(operations, count, MATCHES, at - done)
            count, done = _add(operations, count, ALIGNED_BASE, reads.contexts[row + at]), at + 1
    return _add_run(operations, count, MATCHES, length - done)


@inline
def _add_inserted(reads: Reads, read: int, row: int, length: int, operations: Ints, count: int) -> int:
    """A long read keeps only enough of them to show that they were too many for an indel."""
    for at in range(length if length_of_read(reads, read) <= LONGEST_SHORT_READ else min(length, LONGEST_INDEL + 1)):
        count = _add(operations, count, INSERTED_BASE, reads.contexts[row + at])
    return count


@inline
def _add_operations(scene: Scene, hit: Record, operations: Ints, count: int) -> int:
    reads, steps = scene.placed.reads, scene.placed.hits.steps[hit.first_step : hit.first_step + hit.steps]
    row, place = reads.bounds[hit.read, 0] + hit.first_row, hit.start
    count = _add_inserted(reads, hit.read, row - hit.first_row, hit.first_row, operations, count)
    for number, step in enumerate(steps):
        state, length = state_of(step), int64(length_of(step))
        if state == DELETE:
            count = _add_run(operations, count, DELETED_BASES, length)
        elif state == INSERT:
            count = _add_inserted(reads, hit.read, row, length, operations, count)
        elif number + 1 < len(steps):  # the base before a gap sets that gap's chance of being an error
            count = _add_aligned(scene, row, place, length - 1, operations, count)
            count = _add(operations, count, ALIGNED_BASE, reads.contexts[row + length - 1])
        else:
            count = _add_aligned(scene, row, place, length, operations, count)
        row, place = row + length * (state != DELETE), place + length * (state != INSERT)
    return _add_inserted(reads, hit.read, row, reads.bounds[hit.read, 1] - row, operations, count)


@inline
def _mean_quality(contexts: Ints) -> int:
    total = count = 0
    for context in contexts[::_QUALITY_STRIDE]:
        total, count = total + context // _QUALITY_UNIT * (context != NO_CALL), count + (context != NO_CALL)
    return total // count if count else UNKNOWN_QUALITY


@inline
def _overlap(span: tuple[int, int, int], mate: tuple[int, int, int]) -> int:
    if min(span[1], mate[1]) <= max(span[0], mate[0]):
        return 0
    overlap = min(mate[1], span[1]) - span[0] if mate[0] <= span[0] else mate[0] - span[1]
    return max(min(overlap, _LARGEST_VALUE), -_LARGEST_VALUE)


@kernel
def _list(scene: Scene, fragments: Ints, out: Alignments, owners: Ints) -> tuple[int, int]:
    """Return the numbers of alignments and operations, or NONE if the latter outgrow their room."""
    placed, listed, count = scene.placed, 0, 0
    for number, fragment in enumerate(fragments):
        verdict, first_mate = placed.verdicts.table[fragment.number], placed.verdicts.primaries[fragment.number, 0]
        for hit in placed.hits.table[verdict.first_hit : verdict.end_hit]:
            if hit.role < PRIMARY or hit.genome != fragment.genome or fragment.kind == CLAIMED:
                continue
            if count + length_of_read(placed.reads, hit.read) + 3 * hit.steps > len(out.operations):
                return NONE, NONE
            alignment, span, first = out.table[listed], span_of(scene, hit), count
            count = _add_operations(scene, hit, out.operations, count)
            if span[2]:
                reverse_steps(out.operations[first:], count - first)
            alignment.start, alignment.end, alignment.is_reverse, alignment.end_operation = *span, count
            alignment.overlap = 0
            if first_mate[hit.genome] != NONE and placed.hits.table[first_mate[hit.genome]].read != hit.read:
                alignment.overlap = _overlap(span, span_of(scene, placed.hits.table[first_mate[hit.genome]]))
            tier = CLOSE if fragment.kind == TIED else fragment.kind
            alignment.tier = tier if hit.quality >= UNIQUE_MAPQ else AMBIGUOUS
            contexts = placed.reads.contexts[placed.reads.bounds[hit.read, 0] :]
            alignment.quality = _mean_quality(contexts[hit.first_row : hit.end_row])
            owners[listed], listed = number, listed + 1
    return listed, count


def list_alignments(scene: Scene, fragments: Ints) -> tuple[Alignments, Ints]:
    """The alignments of these observed fragments, and for each the index of its fragment."""
    hits, room = len(scene.placed.hits.table), len(scene.placed.reads.codes)
    while True:
        out, owners = Alignments(np.empty(hits, ALIGNMENT), np.empty(room, np.uint16)), np.empty(hits, np.int64)
        listed, operations = _list(scene, fragments, out, owners)
        if listed != NONE:
            return Alignments(out.table[:listed], out.operations[:operations]), owners[:listed]
        room *= 4


@kernel
def _copy_chosen(alignments: Alignments, is_chosen: Ints, out: Alignments) -> None:
    first = listed = count = 0
    for number, alignment in enumerate(alignments.table):
        if is_chosen[number]:
            for at in range(first, alignment.end_operation):
                out.operations[count], count = alignments.operations[at], count + 1
            out.table[listed] = alignment
            out.table[listed].end_operation, listed = count, listed + 1
        first = int64(alignment.end_operation)


def chosen_from(alignments: Alignments, is_chosen: Ints) -> Alignments:
    """A copy that takes no more memory than it needs."""
    sizes = np.diff(alignments.table["end_operation"], prepend=np.uint32(0))
    out = Alignments(np.empty(np.count_nonzero(is_chosen), ALIGNMENT), np.empty(sizes[is_chosen].sum(), np.uint16))
    _copy_chosen(alignments, is_chosen, out)
    return out
