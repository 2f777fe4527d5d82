"""From a read's seeds to chains of anchors: the candidate loci."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Ints, int64
from readwhence.engine.jit import helper, inline
from readwhence.engine.memory import prefetch
from readwhence.index.words import NO_WORD, SEED_LENGTH, canonical_word, next_word, seed_hash
from readwhence.mapping.reference import STRAND_END, STRAND_GENOME, STRAND_START, Seeds, Strands, strand_at

CHAIN = np.dtype(
    [
        (name, np.int64)
        for name in (
            "score",  # about the number of bases that its anchors cover
            "anchors",
            "first",  # anchors, by their number
            "last",
            "strand",
            "next",  # chain of the same genome
        )
    ]
)
NONE = -1
SCORE, BEFORE, CHAIN_NUMBER, ANCHOR_COUNT = range(4)  # columns of Chains.links

_ROW_BITS = 31
_SPARE_ANCHORS = 2048  # in each genome, for a read's repeats
_LOOK_BACK, _LONGEST_LINK = 24, 5000
_MOST_DRIFT, _DRIFT_ONE_IN = 24, 7  # a larger jump between anchors would leave the wide band


class Chains(NamedTuple):
    """Scratch for one read."""

    words: Ints  # [seed, (hash, row, is mirrored)]
    anchors: Ints  # place << _ROW_BITS | row
    spare: Ints
    links: Ints  # int32 [anchor, column]
    chains: Ints  # of CHAIN
    heads: Ints  # [genome]: its first chain; once a fragment's reads are aligned, its first hit
    most_anchors: int  # of one read; further seeds are passed over
    needs_room: Flags  # one item: whether a read had more anchors than fit. The batch is then placed again.


def room_for_chains(longest_read: int, genomes: int, anchors: int) -> Chains:
    most_anchors = (longest_read + _SPARE_ANCHORS) * genomes
    anchors = min(anchors, most_anchors)
    return Chains(
        np.empty((longest_read + 64, 3), np.int64),
        np.empty(anchors, np.int64),
        np.empty(anchors, np.int64),
        np.empty((anchors, 4), np.int32),
        np.empty(anchors, CHAIN),
        np.empty(genomes, np.int64),
        most_anchors,
        np.zeros(1, np.bool_),
    )


@inline
def row_of(anchor: int) -> int:
    return anchor & (1 << _ROW_BITS) - 1


@inline
def diagonal_of(anchor: int) -> int:
    """The place of row 0, were there no gaps."""
    return (anchor >> _ROW_BITS) - row_of(anchor)


@helper
def pick_words(
    seeds: Seeds, codes: Bytes, start: int, end: int, row: int, spacing: int, words: Ints, count: int
) -> int:
    """Add the seeds of codes[start:end], `spacing` apart or more, to `count` others. `row` is that of `start`."""
    at = next_word(codes, start, end, SEED_LENGTH)
    while at < end and count < len(words):
        word, is_mirrored = canonical_word(codes, at, SEED_LENGTH)
        if word != NO_WORD:
            words[count, 0], words[count, 1], words[count, 2] = seed_hash(word), row + at - start, is_mirrored
            prefetch(seeds.buckets, words[count, 0] >> seeds.shift)
            count += 1
        at = next_word(codes, at + spacing, end, SEED_LENGTH)
    return count


@inline
def _look_up(seeds: Seeds, places: int, words: Ints, scratch: Chains, thin_repeats: bool) -> tuple[int, int]:
    """List anchors, and count them and the repeated seeds. Those are passed over or, if `thin_repeats`, sampled."""
    anchors, count, repeats = scratch.anchors, 0, 0
    for word in words:
        bucket = word[0] >> seeds.shift
        first, end = int64(seeds.buckets[bucket]), int64(seeds.buckets[bucket + 1])
        while end - first > 16 and int64(seeds.entries[(first + end) // 2] >> np.uint64(32)) != word[0]:
            middle = (first + end) // 2
            first, end = (middle, end) if int64(seeds.entries[middle] >> np.uint64(32)) < word[0] else (first, middle)
        step = (end - first) // seeds.most_hits + 1
        repeats += step > 1
        if step > 1 and not thin_repeats:
            continue
        if count + (end - first) // step + 1 >= len(anchors):
            scratch.needs_room[0] |= len(anchors) < scratch.most_anchors
            continue
        for index in range(first, end, step):
            entry = seeds.entries[np.uint64(index)]
            place = int64(entry & np.uint64(0xFFFFFFFF))
            anchors[np.uint64(count)] = (places - place - SEED_LENGTH if word[2] else place) << _ROW_BITS | word[1]
            count += int64(entry >> np.uint64(32)) == word[0]
    return count, repeats


@inline
def _sort(values: Ints, spare: Ints, count: int) -> None:
    """Merge sort, without branches that depend on the values."""
    source, target, width, moved = values, spare, 1, False
    while width < count or moved:
        for start in range(0, count, 2 * width):
            left, middle, end = start, min(start + width, count), min(start + 2 * width, count)
            right = middle
            for at in range(start, end):
                first, second = source[np.uint64(left)], source[np.uint64(right)]
                takes_left = (right == end) | (left < middle) & (first <= second)
                target[np.uint64(at)] = first if takes_left else second
                left, right = left + takes_left, right + 1 - takes_left
        source, target, width, moved = target, source, 2 * width, not moved


@inline
def _best_link(scratch: Chains, anchor: int, strand_start: int) -> tuple[int, int]:
    """The best score of a chain that ends in `anchor`, and the anchor before it."""
    key, best, before = scratch.anchors[anchor], SEED_LENGTH, NONE
    unanchored = _LONGEST_LINK  # rows since the last anchor: only those can hide a drift that builds up slowly
    for other in range(anchor - 1, max(anchor - _LOOK_BACK, 0) - 1, -1):
        other_key = scratch.anchors[np.uint64(other)]
        columns, rows = (key >> _ROW_BITS) - (other_key >> _ROW_BITS), row_of(key) - row_of(other_key)
        if columns > _LONGEST_LINK or other_key >> _ROW_BITS < strand_start:
            break
        drift = abs(columns - rows)
        unanchored = min(unanchored, rows) if rows > 0 else unanchored
        if min(columns, rows) > 0 and drift <= min(_MOST_DRIFT + unanchored // _DRIFT_ONE_IN, rows):
            score = scratch.links[other, SCORE] + min(columns, rows, SEED_LENGTH) - min((drift + 1) // 2, 12)
            if score > best:
                best, before = score, other
            if drift <= 1:
                break
    return best, before


@helper
def find_chains(
    strands: Strands, seeds: Seeds, scratch: Chains, word_count: int, thin_repeats: bool
) -> tuple[int, int]:
    """Chain the anchors of the words picked, and list the chains by genome.

    Returns the most anchors in one, and the number of repeated words. Those are used if asked, or if no other is found.
    """
    words, links = scratch.words[:word_count], scratch.links
    for word in words:
        prefetch(seeds.entries, seeds.buckets[word[0] >> seeds.shift])
    while True:
        count, repeats = _look_up(seeds, len(strands.bases), words, scratch, thin_repeats)
        if count or thin_repeats:
            break
        thin_repeats = True
    _sort(scratch.anchors, scratch.spare, count)
    for genome in range(len(scratch.heads)):
        scratch.heads[genome] = NONE
    chain_count = most_anchors = strand = 0
    for anchor in range(count):
        place = scratch.anchors[anchor] >> _ROW_BITS
        if place >= strands.table[strand, STRAND_END]:
            strand = strand_at(strands, place)
        score, before = _best_link(scratch, anchor, strands.table[strand, STRAND_START])
        prefetch(strands.bases, place)
        if before == NONE:
            number, anchors, chain_count = chain_count, 1, chain_count + 1
            chain, genome = scratch.chains[number], strands.table[strand, STRAND_GENOME]
            chain.score, chain.first, chain.strand = 0, anchor, strand
            chain.next, scratch.heads[genome] = scratch.heads[genome], number
        else:
            number, anchors = links[before, CHAIN_NUMBER], links[before, ANCHOR_COUNT] + 1
        links[anchor, SCORE], links[anchor, BEFORE] = score, before
        links[anchor, CHAIN_NUMBER], links[anchor, ANCHOR_COUNT] = number, anchors
        chain = scratch.chains[number]
        if score > chain.score:
            chain.score, chain.anchors, chain.last = score, anchors, anchor
            most_anchors = max(most_anchors, anchors)
    return most_anchors, repeats
