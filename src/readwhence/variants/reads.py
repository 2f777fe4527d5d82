"""A genome's sampled reads: which are evidence for its variants, where, and what their bases were."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Floats, Ints, Record
from readwhence.engine.jit import inline
from readwhence.profile.alignments import (
    AMBIGUOUS,
    DELETED_BASES,
    MATCHES,
    base_of,
    chosen_from,
    kind_of,
    reference_length,
    value_of,
)
from readwhence.profile.read_sample import CELL, Batch, count_depths

NO_CONTEXT = 0xFFFF

# Bases at an alignment's ends are no evidence, since an indel there looks like a few SNPs. An assembly is cut into
# pieces that do not overlap, so nothing would outvote such an end.
_END_TRIMMED, _END_TRIMMED_IN_ASSEMBLY = 4, 16
_ENOUGH_NEARER = 0.6  # of the species' depth


class Stretch(NamedTuple):
    """The part of one read that lies between two positions."""

    operations: Ints  # from the first that reaches it
    first_position: int  # of that operation
    start: int
    end: int
    is_reverse: bool
    quality: int


def trimmed_bases(batch: Batch) -> int:
    return _END_TRIMMED_IN_ASSEMBLY if batch.kind.is_assembly else _END_TRIMMED


@inline
def rebuild(stretch: Stretch, genome: Bytes, bases: Bytes, contexts: Ints) -> int:
    """Write its bases on the forward strand, with their contexts or NO_CONTEXT. Return how many, or 0 if too many."""
    at, rows = stretch.first_position, 0
    for operation in stretch.operations:
        if at >= stretch.end:
            break
        kind, length = kind_of(operation), reference_length(operation)
        start, end = max(at, stretch.start), min(at + length, stretch.end)
        if kind != DELETED_BASES and rows + end - start >= len(contexts):
            return 0
        if kind == MATCHES:
            for position in range(start, end):
                bases[rows], contexts[rows], rows = genome[position], NO_CONTEXT, rows + 1
        elif kind != DELETED_BASES:
            bases[rows], contexts[rows], rows = base_of(operation, stretch.is_reverse), value_of(operation), rows + 1
        at += length
    return rows


@inline
def counted_span(alignment: Record, trimmed: int) -> tuple[int, int]:
    """Where a read is evidence. Where mates overlap, the first one speaks for the molecule."""
    start = alignment.start + max(alignment.overlap - trimmed, trimmed)
    return start, alignment.end - max(-alignment.overlap - trimmed, trimmed)


def admitted(batches: Sequence[Batch], depths: Ints, usual_depth: float) -> tuple[list[Batch], Floats]:
    """The reads that count, and for each cell the share of its reads that may belong elsewhere in the genome.

    A diverged read counts only where nearer reads are too few. Otherwise it is of a second copy, or another species.
    `depths` are those of all reads, by cell.
    """
    sampled = np.zeros((AMBIGUOUS + 1, len(depths)), np.int32)
    for batch in batches:
        for tier, of_tier in enumerate(sampled):
            count_depths(batch.alignments.table, batch.alignments.table["tier"] == tier, of_tier)
    shares = sampled / np.maximum(sampled.sum(axis=0), 1).astype(np.float32)
    is_needed = (np.cumsum(shares, axis=0) - shares) * depths < _ENOUGH_NEARER * usual_depth
    is_needed[AMBIGUOUS] = False
    kept = []
    for batch in batches:
        table = batch.alignments.table
        first, last = (table["start"] + CELL - 1) // CELL, (table["end"] - 1) // CELL
        is_kept = np.any([is_needed[table["tier"], cell] for cell in (first, (first + last) // 2, last)], axis=0)
        kept.append(batch._replace(alignments=chosen_from(batch.alignments, is_kept)))
    return kept, shares[AMBIGUOUS]
