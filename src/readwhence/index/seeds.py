"""A table of where each seed occurs, on either strand of some sequence."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, int64
from readwhence.engine.jit import inline, kernel
from readwhence.engine.vectors import load, reverse, store
from readwhence.index.words import NO_WORD, SEED_LENGTH, canonical_word, next_word, seed_hash

_STEP = 32
_LOW_HALF = 0xFFFFFFFF


class Seeds(NamedTuple):
    entries: Ints  # uint64, sorted: a word's hash << 32 | a place where its canonical form starts
    buckets: Ints  # uint32: where the entries of each hash >> shift start
    shift: int
    most_hits: int  # a seed with more is a repeat that says little


@inline
def bucket_of(seeds: Seeds, hashed: int) -> tuple[int, int]:
    """The range of the entries with this hash, and a few others."""
    return int64(seeds.buckets[hashed >> seeds.shift]), int64(seeds.buckets[(hashed >> seeds.shift) + 1])


@inline
def hash_of(entry: int) -> int:
    return int64(entry) >> 32 & _LOW_HALF


@inline
def place_of(entry: int, is_mirrored: bool, places: int) -> int:
    """Where the word that was looked up starts, among so many places on both strands."""
    return places - SEED_LENGTH - (int64(entry) & _LOW_HALF) if is_mirrored else int64(entry) & _LOW_HALF


@kernel
def _list_seeds(bases: Bytes, start: int, end: int, entries: Ints) -> int:
    for at in range(start, end, _STEP):
        store(bases, len(bases) - at - _STEP, reverse(load(bases, at, _STEP)) ^ 3)
    count, at = 0, next_word(bases, start, end, SEED_LENGTH)
    while at < end:
        word, is_mirrored = canonical_word(bases, at, SEED_LENGTH)
        entries[count] = seed_hash(word) << 32 | (len(bases) - at - SEED_LENGTH if is_mirrored else at)
        count += word != NO_WORD
        at = next_word(bases, at + 2, end, SEED_LENGTH)
    return count


def mirror_and_list_seeds(bases: Bytes, start: int, end: int) -> Ints:
    """Write the reverse complement of bases[start:end] as far from the array's other end, and list its seeds."""
    entries = np.empty((end - start) // 2 + 1, np.uint64)
    return entries[: _list_seeds(bases, start, end, entries)]


@kernel
def _find_buckets(entries: Ints, shift: int, buckets: Ints) -> None:
    for entry in entries:
        buckets[(entry >> np.uint64(32 + shift)) + np.uint64(1)] += 1
    for bucket in range(1, len(buckets)):
        buckets[bucket] += buckets[bucket - 1]


def seed_table(sorted_entries: Ints, most_hits: int) -> Seeds:
    bucket_bits = (len(sorted_entries) // 4 + 1).bit_length()
    buckets = np.zeros((1 << bucket_bits) + 1, np.uint32)
    _find_buckets(sorted_entries, 32 - bucket_bits, buckets)
    return Seeds(sorted_entries, buckets, 32 - bucket_bits, most_hits)
