"""Aligning one genome, the query, to another, the target, as gapless segments and the SNPs in them.

The query is read from left to right. A seed is extended both ways along its diagonal until the score drops, and the
search for a seed resumes where that segment ends. So near genomes need few look-ups, and a repeat is crossed on the
diagonal that led into it.
"""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Ints, int64, runs_of, starts_of
from readwhence.engine.dna import N
from readwhence.engine.jit import helper, inline, kernel
from readwhence.engine.memory import trailing_zeros
from readwhence.engine.vectors import bits, load, reverse
from readwhence.index.genome import Genome
from readwhence.index.seeds import Seeds, bucket_of, hash_of, mirror_and_list_seeds, place_of, seed_table
from readwhence.index.words import NO_WORD, SEED_LENGTH, canonical_word, next_word, seed_hash

QUERY_START, TARGET_START, LENGTH, IS_REVERSE = range(4)
SHORTEST_REPEAT = 100  # a short read spans anything shorter

_LANES = 64
_MARGIN = 2 * _LANES  # around a genome's bases, so that a vector may straddle either end
_SOLID_MATCH = 12  # a segment ends in so many equal bases, which chance gives once in 17 million
_NEAR_DIAGONAL = 1000  # a seed this near to the last segment's diagonal continues it after an indel
_LEAST_SCORE_ELSEWHERE = 50  # any other seed must grow to this score, since short matches are often not orthologous
_LONGEST_PERIOD = 600  # of a tandem repeat: about a fragment
_MOST_HITS = 256
_NO_HIT = -1
_LOW_HALF = 0xFFFFFFFF


class _Scoring(NamedTuple):
    """A match scores 1."""

    mismatch: int
    x_drop: int  # an extension stops when it falls this far below its peak


_ORTHOLOGS = _Scoring(mismatch=4, x_drop=16)  # five mismatches together are more likely a pair of indels
_REPEAT_COPIES = _Scoring(mismatch=32, x_drop=100)  # breaks even at 3%, past which reads tell copies apart


class Alignment(NamedTuple):
    """Segments lie within contigs, and hold no ambiguous base. They may overlap on the target, but not on the query."""

    segments: Ints  # [segment, column], in the query's order. TARGET_START is the lowest position, on either strand.
    snp_positions: Ints  # on the query, sorted
    snp_bases: Bytes  # the query's own


class _Sequence(NamedTuple):
    bases: Bytes
    edges: Ints  # sorted indices into `bases` that no segment crosses: the ends of contigs and of ambiguous runs


@inline
def _mismatches(query: Bytes, query_at: int, target: Bytes, target_at: int, step: int) -> int:
    """A bit for each of the next _LANES pairs of bases that differ, going in the direction of `step`."""
    if step > 0:
        return bits(load(query, query_at, _LANES) != load(target, target_at, _LANES))
    return bits(reverse(load(query, query_at + 1 - _LANES, _LANES) != load(target, target_at + 1 - _LANES, _LANES)))


@helper
def _extend(
    query: Bytes, query_at: int, target: Bytes, target_at: int, step: int, room: int, scoring: _Scoring
) -> tuple[int, int]:
    """The length and score of the best extension, of at most `room` bases, that ends in a solid match."""
    score = peak = best_score = best_length = match_start = 0
    for offset in range(0, room + 1, _LANES):
        differing = _mismatches(query, query_at + step * offset, target, target_at + step * offset, step)
        if room - offset < _LANES:
            differing |= 1 << room - offset
        while differing:
            match_end = offset + trailing_zeros(differing)
            score += match_end - match_start
            peak = max(peak, score)
            if match_end - match_start >= _SOLID_MATCH and score > best_score:
                best_length, best_score = match_end, score
            score -= scoring.mismatch
            if match_end == room or score < peak - scoring.x_drop:
                return best_length, best_score
            match_start = match_end + 1
            differing &= differing - 1
    return best_length, best_score


@inline
def _bounds(sequence: _Sequence, at: int) -> tuple[int, int]:
    """The edges on either side of a base."""
    after = np.searchsorted(sequence.edges, at, side="right")
    return sequence.edges[after - 1], sequence.edges[after]


@helper
def _grow_seed(
    query: Bytes, at: int, bounds: tuple[int, int], target: _Sequence, hit: int, scoring: _Scoring
) -> tuple[int, int, int]:
    """The start and end on the query, within `bounds`, and the score of the segment around a seed; 0 if it has none."""
    low, high = _bounds(target, hit)
    before, after = min(at - bounds[0], hit - low), min(bounds[1] - at, high - hit)
    if after < SEED_LENGTH:
        return at, at, 0
    last = SEED_LENGTH - 1
    left, left_score = _extend(query, at + last, target.bases, hit + last, -1, before + SEED_LENGTH, scoring)
    right, right_score = _extend(query, at, target.bases, hit, 1, after, scoring)
    return at + SEED_LENGTH - left, at + right, left_score + right_score - SEED_LENGTH


@helper
def _find_hit(query: Bytes, at: int, target: Bytes, seeds: Seeds, diagonal: int) -> int:
    """Where the query's seed is in the target: its only copy, or else the one that is near `diagonal`."""
    word, is_mirrored = canonical_word(query, at, SEED_LENGTH)
    hashed = seed_hash(word)
    first, end = bucket_of(seeds, hashed)
    if word == NO_WORD or end - first > seeds.most_hits:
        return _NO_HIT
    nearest, copies, expected = _NO_HIT, 0, at + diagonal
    for entry in seeds.entries[first:end]:
        if hash_of(entry) == hashed:
            hit = place_of(entry, is_mirrored, len(target))
            if copies == 0 or abs(hit - expected) < abs(nearest - expected):
                nearest = hit
            copies += 1
    return nearest if copies == 1 or abs(nearest - expected) <= _NEAR_DIAGONAL else _NO_HIT


@kernel
def _find_segments(query: _Sequence, target: _Sequence, seeds: Seeds, segments: Ints) -> int:
    """List the segments, with their starts as indices into the two arrays of bases."""
    count = diagonal = 0
    for edge in range(len(query.edges) - 1):
        floor, ceiling = query.edges[edge], query.edges[edge + 1]
        at = next_word(query.bases, floor, ceiling, SEED_LENGTH)
        while at < ceiling:
            hit, resume = _find_hit(query.bases, at, target.bases, seeds, diagonal), at + 1
            if hit != _NO_HIT:
                start, end, score = _grow_seed(query.bases, at, (floor, ceiling), target, hit, _ORTHOLOGS)
                is_near = abs(hit - at - diagonal) <= _NEAR_DIAGONAL
                if score >= (SEED_LENGTH if is_near else _LEAST_SCORE_ELSEWHERE):
                    diagonal = hit - at
                    segments[count, QUERY_START], segments[count, TARGET_START] = start, start + diagonal
                    segments[count, LENGTH] = end - start
                    count += 1
                    floor = resume = end
            at = next_word(query.bases, resume, ceiling, SEED_LENGTH)
    return count


@kernel
def _list_snps(query: Bytes, target: Bytes, segments: Ints, snps: Ints) -> int:
    count = 0
    for segment in segments:
        for offset in range(0, segment[LENGTH], _LANES):
            differing = _mismatches(query, segment[QUERY_START] + offset, target, segment[TARGET_START] + offset, 1)
            while differing and offset + trailing_zeros(differing) < segment[LENGTH]:
                snps[count] = segment[QUERY_START] + offset + trailing_zeros(differing)
                count += 1
                differing &= differing - 1
    return count


@kernel
def _mark_repeats(target: _Sequence, entries: Ints, is_repeat: Flags) -> None:
    """Extend each seed against its next copy. A repeat is marked on both strands."""
    for index in range(1, len(entries)):
        if entries[index - 1] >> np.uint64(32) != entries[index] >> np.uint64(32):
            continue
        first, second = int64(entries[index - 1]) & _LOW_HALF, int64(entries[index]) & _LOW_HALF
        if first == second or (is_repeat[first] and is_repeat[second]):
            continue
        start, end, _ = _grow_seed(target.bases, first, _bounds(target, first), target, second, _REPEAT_COPIES)
        if end - start >= SHORTEST_REPEAT:
            for at in range(start, end):
                for copy in (at, at + second - first):
                    is_repeat[copy] = is_repeat[len(is_repeat) - 1 - copy] = True


def _laid_out(genome: Genome, strands: int) -> _Sequence:
    """The forward strand between margins, and room for the other if `strands` is 2."""
    bases = np.full(strands * (genome.length + 2 * _MARGIN), N, np.uint8)
    bases[_MARGIN : _MARGIN + genome.length] = genome.codes()
    run_starts, run_lengths = genome.ambiguous[0::3], genome.ambiguous[1::3]
    edges = np.concatenate([starts_of(genome.contig_lengths), run_starts, run_starts + run_lengths])
    return _Sequence(bases, np.sort(edges) + _MARGIN)


class Target:
    """A genome made ready for others to be aligned to it, from any thread."""

    def __init__(self, genome: Genome) -> None:
        self._length = genome.length
        bases, edges = _laid_out(genome, strands=2)
        self._sequence = _Sequence(bases, np.concatenate([edges, len(bases) - edges[::-1]]))
        entries = mirror_and_list_seeds(bases, _MARGIN, _MARGIN + self._length)
        entries.sort()
        self._seeds = seed_table(entries, _MOST_HITS)

    def align(self, genome: Genome) -> Alignment:
        query, target = _laid_out(genome, strands=1), self._sequence.bases
        segments = np.empty((len(query.bases) // SEED_LENGTH, 4), np.int64)
        segments = segments[: _find_segments(query, self._sequence, self._seeds, segments)].copy()
        snps = np.empty(len(query.bases) // _ORTHOLOGS.mismatch, np.int64)  # more would make a score negative
        snps = snps[: _list_snps(query.bases, target, segments, snps)]

        starts = segments[:, TARGET_START]
        segments[:, IS_REVERSE] = is_reverse = starts >= len(target) // 2
        segments[:, TARGET_START] = np.where(is_reverse, len(target) - starts - segments[:, LENGTH], starts) - _MARGIN
        segments[:, QUERY_START] -= _MARGIN
        return Alignment(segments, snps - _MARGIN, query.bases[snps])

    def repeats(self) -> Ints:
        """[interval, (start, end)]: the stretches that have a near-identical copy elsewhere in the genome."""
        is_repeat = np.zeros(len(self._sequence.bases), bool)
        _mark_repeats(self._sequence, self._seeds.entries, is_repeat)
        return runs_of(is_repeat[_MARGIN : _MARGIN + self._length])

    def tandem_repeats(self) -> Ints:
        """[seed, (start, end)]: those that recur nearby. Reads can be aligned to a wrong unit of such a repeat."""
        entries, size = self._seeds.entries, len(self._sequence.bases)
        firsts = np.flatnonzero(np.diff(entries) - np.uint64(1) < _LONGEST_PERIOD)  # one hash, and two near places
        places = (entries[np.append(firsts, firsts + 1)] & np.uint64(_LOW_HALF)).astype(np.int64)
        starts = np.minimum(places, size - SEED_LENGTH - places) - _MARGIN
        return np.column_stack([starts, starts + SEED_LENGTH])
