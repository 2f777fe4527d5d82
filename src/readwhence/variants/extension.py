"""Extending a sequence base by base through reads that overlap its end exactly, wherever they were mapped."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import SLACK, Bytes, Ints, int64, padded
from readwhence.engine.dna import N
from readwhence.engine.jit import inline, kernel
from readwhence.engine.text import same_bytes
from readwhence.formats.read_kinds import LONGEST_SHORT_READ
from readwhence.index.seeds import Seeds, bucket_of, hash_of, mirror_and_list_seeds, place_of, seed_table
from readwhence.index.words import SEED_LENGTH, canonical_word, next_word, seed_hash
from readwhence.profile.alignments import Alignments
from readwhence.variants.reads import Stretch, rebuild

AGREEING, DISAGREEING = range(2)

_MOST_READS = 1024  # that overlap at once; more are of a repeat with many copies
_MARGIN = 64
_PLACE, _OVERLAP = range(2)
# Where reads disagree, those decide whose overlap is at least this share of the third longest. That gets past any
# repeat that is shorter than about half a read.
_LONG_OVERLAP = 0.6
_BY_CHANCE = 0.02  # that the longest overlaps would agree so well, were the repeat longer than they
_FEWEST_AGREEING, _AGREEING_AGAINST_ONE, _AGREEING_PER_ERROR = 2, 3, 5
_UNDECIDED = -1


class ReadPool(NamedTuple):
    bases: Bytes  # reads as they were sequenced, with an N after each; and then the reverse complement of all that
    seeds: Seeds
    misreads_runs: bool  # whether the platform often gets the length of a homopolymer wrong


class Extension(NamedTuple):
    bases: Bytes
    votes: Ints  # [base, whether the reads were sequenced against its direction, AGREEING or DISAGREEING]


@kernel
def _spell_reads(alignments: Alignments, genome: Bytes, contexts: Ints, bases: Bytes, written: int) -> int:
    first = 0
    for alignment in alignments.table:
        start, operations = int64(alignment.start), alignments.operations[first : alignment.end_operation]
        read, first = bases[written:], int64(alignment.end_operation)
        whole = Stretch(operations, start, start, int64(alignment.end) + 1, alignment.is_reverse, 0)
        length = rebuild(whole, genome, read, contexts)
        if alignment.is_reverse:
            for at in range((length + 1) // 2):
                read[at], read[length - 1 - at] = read[length - 1 - at] ^ 3, read[at] ^ 3
        read[length], written = N, written + length + 1
    return written


def pool_of(batches: Sequence[Alignments], genome: Bytes, misreads_runs: bool) -> ReadPool:
    room = sum(int((each.table["end"] - each.table["start"] + 1).sum()) + len(each.operations) for each in batches)
    bases, written = np.full(2 * (room + 2 * _MARGIN), N, np.uint8), _MARGIN
    for alignments in batches:
        written = _spell_reads(alignments, genome, np.empty(2 * LONGEST_SHORT_READ, np.uint16), bases, written)
    bases[written : room + _MARGIN] = N
    entries = mirror_and_list_seeds(bases, _MARGIN, written)
    entries.sort()
    return ReadPool(bases, seed_table(entries, _MOST_READS), misreads_runs)


@inline
def _recruit(pool: ReadPool, contig: Bytes, length: int, last_seed: int, reads: Ints, count: int) -> int:
    """Add the reads that have the contig's last seed, unless they match back to the seed before, and so are in."""
    word, is_mirrored = canonical_word(contig, length - SEED_LENGTH, SEED_LENGTH)
    first, end = bucket_of(pool.seeds, seed_hash(word))
    for entry in pool.seeds.entries[first:end]:
        if hash_of(entry) != seed_hash(word) or count == _MOST_READS:
            continue
        place, overlap = place_of(entry, is_mirrored, len(pool.bases)) + SEED_LENGTH, SEED_LENGTH
        while (
            overlap < length - max(last_seed, 0) and pool.bases[place - overlap - 1] == contig[length - overlap - 1] < N
        ):
            overlap += 1
        if overlap < length - last_seed:
            reads[count, _PLACE], reads[count, _OVERLAP], count = place, overlap, count + 1
    return count


@inline
def _tally(pool: ReadPool, reads: Ints, least_overlap: int, tally: Ints) -> tuple[int, int]:
    """Count the next bases of the reads with so long an overlap. Return the commonest, and the second."""
    for base in range(4):
        tally[base, 0] = tally[base, 1] = 0
    for read in reads:
        if read[_OVERLAP] >= least_overlap and pool.bases[read[_PLACE]] < N:
            tally[pool.bases[read[_PLACE]], int(read[_PLACE] >= len(pool.bases) // 2)] += 1
    best, second = (0, 1) if _votes(tally, 0) >= _votes(tally, 1) else (1, 0)
    for base in range(2, 4):
        if _votes(tally, base) > _votes(tally, second):
            best, second = (base, best) if _votes(tally, base) > _votes(tally, best) else (best, base)
    return best, second


@inline
def _votes(tally: Ints, base: int) -> int:
    return int64(tally[base, 0] + tally[base, 1])


@inline
def _all_votes(tally: Ints) -> int:
    return _votes(tally, 0) + _votes(tally, 1) + _votes(tally, 2) + _votes(tally, 3)


@inline
def _third_longest_overlap(reads: Ints) -> int:
    first = second = third = 0
    for read in reads:
        overlap = read[_OVERLAP]
        first, second, third = max(first, overlap), max(second, min(first, overlap)), max(third, min(second, overlap))
    return third


@inline
def _last_difference(pool: ReadPool, reads: Ints, base: int) -> int:
    """Of the reads with another base, the longest overlap that a mismatch ends in two of them, or else 0."""
    longest = count = 0
    for read in reads:
        is_cut = pool.bases[read[_PLACE] - read[_OVERLAP] - 1] < N
        if is_cut and pool.bases[read[_PLACE]] < N and pool.bases[read[_PLACE]] != base and read[_OVERLAP] >= longest:
            longest, count = read[_OVERLAP], 1 + count * (read[_OVERLAP] == longest)
    return longest if count > 1 else 0


@inline
def _past_repeat(pool: ReadPool, reads: Ints, tally: Ints) -> int:
    """The base of the reads that overlap furthest, if the rest are shown to be of another copy of a repeat."""
    least_overlap = int(_LONG_OVERLAP * _third_longest_overlap(reads))
    base, _ = _tally(pool, reads, least_overlap, tally)
    difference = _last_difference(pool, reads, base)
    if difference:
        _tally(pool, reads, difference + 1, tally)
        if _votes(tally, base) >= max(
            _FEWEST_AGREEING, _AGREEING_PER_ERROR * (_all_votes(tally) - _votes(tally, base))
        ):
            return base
    # Without a difference that the others share, only their absence among the longest overlaps speaks against them.
    _tally(pool, reads, 0, tally)
    share = _votes(tally, base) / _all_votes(tally)
    _tally(pool, reads, least_overlap, tally)
    longest, dissenting = _votes(tally, base), _all_votes(tally) - _votes(tally, base)
    by_chance = share**longest * (share + (longest + 1) * (1 - share)) ** dissenting
    return base if dissenting <= 1 and by_chance < _BY_CHANCE else _UNDECIDED


@inline
def _next_base(pool: ReadPool, reads: Ints, before: Bytes, tally: Ints) -> int:
    """`before` are the contig's bases so far. `tally` is left with the votes that decided."""
    base, rival = _tally(pool, reads, 0, tally)
    agreeing, disagreeing = _votes(tally, base), _votes(tally, rival)
    if disagreeing <= 1:
        return base if agreeing >= max(_FEWEST_AGREEING, _AGREEING_AGAINST_ONE * disagreeing) else _UNDECIDED
    # Reads that differ only in a homopolymer's length have misread it, and are not of two copies.
    is_misread_run = pool.misreads_runs and before[-1] == before[-2] and before[-1] in (base, rival)
    if is_misread_run and agreeing >= 2 * disagreeing:
        return base
    own = _past_repeat(pool, reads, tally)
    if own != _UNDECIDED:
        return own
    _tally(pool, reads, 0, tally)
    return base if is_misread_run or agreeing >= _AGREEING_PER_ERROR * disagreeing else _UNDECIDED


@kernel
def _extend(pool: ReadPool, given: int, goal: Bytes, contig: Extension, reads: Ints, tally: Ints) -> int:
    count, last_seed = 0, -1
    for length in range(SEED_LENGTH, len(contig.votes)):
        if next_word(contig.bases, length - SEED_LENGTH, length, SEED_LENGTH) < length:
            count, last_seed = _recruit(pool, contig.bases, length, last_seed, reads, count), length - SEED_LENGTH
        if length >= given:
            base = _next_base(pool, reads[:count], contig.bases[:length], tally)
            has_arrived = length > given + len(goal) and same_bytes(
                contig.bases, length - len(goal), goal, 0, len(goal)
            )
            if base == _UNDECIDED or count == _MOST_READS or has_arrived:
                return length
            contig.bases[length] = base
            for strand in range(2):
                everyone = tally[0, strand] + tally[1, strand] + tally[2, strand] + tally[3, strand]
                contig.votes[length, strand, AGREEING] = tally[base, strand]
                contig.votes[length, strand, DISAGREEING] = everyone - tally[base, strand]
        kept = 0
        for read in reads[:count]:
            if pool.bases[read[_PLACE]] == contig.bases[length] < N:
                reads[kept, _PLACE], reads[kept, _OVERLAP], kept = read[_PLACE] + 1, read[_OVERLAP] + 1, kept + 1
        count = kept
    return len(contig.votes)


def extend(pool: ReadPool, flank: Bytes, anchor: Bytes, goal: Bytes, most_bases: int) -> Extension:
    """From `anchor`, until it ends in `goal`, or the reads disagree or run out.

    The `flank` before the anchor only lengthens the overlaps of the right reads, so it need not be exact.
    """
    given, room = len(flank) + len(anchor), len(flank) + most_bases
    contig = Extension(np.full(room + SLACK, N, np.uint8), np.zeros((room, 2, 2), np.int32))
    contig.bases[:given] = np.concatenate([flank, anchor])
    scratch = np.empty((_MOST_READS, 2), np.int64), np.empty((4, 2), np.int32)
    length = _extend(pool, given, padded(goal.copy())[: len(goal)], contig, *scratch)
    contig.votes[:given] = contig.votes[min(given, length - 1)]
    return Extension(contig.bases[len(flank) : length], contig.votes[len(flank) : length])
