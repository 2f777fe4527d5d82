"""The SNPs and indels that enough reads are aligned with to be worth weighing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Ints, Record, int64
from readwhence.engine.dna import N
from readwhence.engine.jit import inline, kernel
from readwhence.profile.alignments import (
    ALIGNED_BASE,
    DELETED_BASES,
    INSERTED_BASE,
    LONGEST_INDEL,
    Alignments,
    base_of,
    kind_of,
    reference_length,
)
from readwhence.profile.read_sample import Batch
from readwhence.variants.reads import counted_span, trimmed_bases

LONGEST_REPEAT = 200  # along which an indel may slide

# A candidate replaces `deleted` bases from `position` with the first `inserted` of `bases`. Indels are left-aligned.
CANDIDATE = np.dtype(
    [
        ("position", np.int32),
        ("end", np.int32),  # of what it replaces, were it aligned as far right as it goes
        ("deleted", np.uint8),
        ("inserted", np.uint8),
        ("bases", np.uint8, (LONGEST_INDEL,)),
    ]
)

# Shares of the depth. A long indel has a gap in only some of the reads that hold it.
_LEAST_SNP_SHARE, _LEAST_INDEL_SHARE = 0.2, 0.15
_MOST_DEPTH_FOR_ONE_GAP = 3
_MOST_COUNT = 255


class Candidates(NamedTuple):
    table: Ints  # of CANDIDATE, by position, with indels before SNPs
    read_shares: Ints  # of the reads at each, that are aligned with it
    depths: Ints  # [position]: the reads that count there


class _Pileup(NamedTuple):
    depths: Ints  # [position + 1]: first as the change from the position before
    substitutions: Bytes  # [position, base]
    gaps: Bytes  # [position]: reads with a gap that starts here once it is left-aligned


@inline
def is_snp(candidate: Ints) -> Flags:
    return candidate["deleted"] == candidate["inserted"]


@inline
def _read_gap(operations: Ints, at: int, end: int, position: int, is_reverse: bool, gap: Record) -> int:
    """Describe the gap that starts at operation `at`, and return the operation after it. Too long a gap is empty."""
    gap.position, gap.deleted, gap.inserted = position, 0, 0
    if kind_of(operations[at]) == DELETED_BASES:
        gap.deleted = reference_length(operations[at]) * (reference_length(operations[at]) <= LONGEST_INDEL)
        return at + 1
    first, is_whole = at, True
    while at < end and kind_of(operations[at]) == INSERTED_BASE:
        is_whole &= at - first < LONGEST_INDEL and base_of(operations[at], is_reverse) != N
        if is_whole:
            gap.bases[at - first] = base_of(operations[at], is_reverse)
        at += 1
    gap.inserted = (at - first) * is_whole
    return at


@inline
def _slide(genome: Bytes, gap: Record, low: int, high: int) -> bool:
    """Left-align a gap, and find its `end`. Return whether all the places that it may have lie within these bounds."""
    length, position = int64(gap.deleted + gap.inserted), int64(gap.position)
    if length == 0 or position + gap.deleted >= high:
        return False
    for at in range(gap.deleted):
        gap.bases[at] = genome[position + at]
        if gap.bases[at] == N:
            return False
    end = position + gap.deleted
    while end < high and genome[end] == gap.bases[(end - position) % length]:
        end += 1
    while position > low and genome[position - 1] == gap.bases[length - 1]:
        for at in range(length - 1, 0, -1):
            gap.bases[at] = gap.bases[at - 1]
        gap.bases[0], position = genome[position - 1], position - 1
    gap.position, gap.end = position, end
    return low < position and end < high and end - position <= LONGEST_REPEAT and genome[position - 1] != N


@kernel
def _walk(alignments: Alignments, trimmed: int, genome: Bytes, pileup: _Pileup, is_wanted: Flags, gaps: Ints) -> int:
    """With no `is_wanted`, add the reads to the pileup. Otherwise list and count their gaps at those positions."""
    operations, at, listed = alignments.operations, 0, 0
    for alignment in alignments.table:
        (low, high), position, end = counted_span(alignment, trimmed), int64(alignment.start), alignment.end_operation
        is_piled = len(is_wanted) == 0 and low < high
        if is_piled:
            pileup.depths[low] += 1
            pileup.depths[high] -= 1
        while at < end:
            kind, length, following = kind_of(operations[at]), reference_length(operations[at]), at + 1
            if kind == ALIGNED_BASE and is_piled and low <= position < high:
                base = base_of(operations[at], alignment.is_reverse)
                if base != genome[position] and max(base, genome[position]) < N:
                    pileup.substitutions[position, base] += pileup.substitutions[position, base] < _MOST_COUNT
            elif kind == DELETED_BASES and length > LONGEST_INDEL and is_piled:
                pileup.depths[min(max(position, low), high)] -= 1
                pileup.depths[min(max(position + length, low), high)] += 1
            elif kind >= INSERTED_BASE:
                gap = gaps[listed]
                following = _read_gap(operations, at, end, position, alignment.is_reverse, gap)
                if _slide(genome, gap, low, high):
                    if is_piled:
                        pileup.gaps[gap.position] += pileup.gaps[gap.position] < _MOST_COUNT
                    elif is_wanted[gap.position] and listed + 1 < len(gaps):
                        for unused in range(gap.inserted, LONGEST_INDEL):
                            gap.bases[unused] = 0
                        listed += 1
            at, position = following, position + length
    return listed


def _is_common_gap(counts: Ints, depths: Ints) -> Flags:
    return (counts >= _LEAST_INDEL_SHARE * depths) & ((counts > 1) | (depths <= _MOST_DEPTH_FOR_ONE_GAP))


def _indels(batches: Sequence[Batch], genome: Bytes, pileup: _Pileup) -> tuple[Ints, Ints]:
    positions = np.flatnonzero(pileup.gaps)
    positions = positions[_is_common_gap(pileup.gaps[positions], pileup.depths[positions])]
    is_wanted = np.zeros(len(genome), bool)
    is_wanted[positions] = True
    gaps, listed = np.zeros(int(pileup.gaps[positions].sum()) + 1, CANDIDATE), 0
    for reads in batches:
        listed += _walk(reads.alignments, trimmed_bases(reads), genome, pileup, is_wanted, gaps[listed:])
    distinct, counts = np.unique(gaps[:listed].view(f"V{CANDIDATE.itemsize}"), return_counts=True)
    indels = distinct.view(CANDIDATE)
    is_common = _is_common_gap(counts, pileup.depths[indels["position"]])
    return indels[is_common], counts[is_common]


def _snps(pileup: _Pileup) -> tuple[Ints, Ints]:
    sites = np.flatnonzero(pileup.substitutions.ravel() > 0)
    sites = sites[pileup.substitutions.ravel()[sites] >= _LEAST_SNP_SHARE * pileup.depths[sites // 4]]
    snps = np.zeros(len(sites), CANDIDATE)
    snps["position"], snps["end"], snps["bases"][:, 0] = sites // 4, sites // 4 + 1, sites % 4
    snps["deleted"] = snps["inserted"] = 1
    return snps, pileup.substitutions.ravel()[sites]


def find_candidates(batches: Sequence[Batch], genome: Bytes) -> Candidates:
    size = len(genome)
    pileup = _Pileup(np.zeros(size + 1, np.int16), np.zeros((size, 4), np.uint8), np.zeros(size, np.uint8))
    for reads in batches:
        _walk(reads.alignments, trimmed_bases(reads), genome, pileup, np.zeros(0, bool), np.zeros(1, CANDIDATE))
    np.cumsum(pileup.depths, out=pileup.depths)
    table, counts = map(np.concatenate, zip(_indels(batches, genome, pileup), _snps(pileup), strict=True))
    order = np.argsort(table["position"], kind="stable")
    shares = counts / np.maximum(pileup.depths[table["position"]], 1)
    return Candidates(table[order], shares[order], pileup.depths[:size])
