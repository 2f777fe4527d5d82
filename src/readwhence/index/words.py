"""Choosing and hashing the words that seeds and sketches are made of.

A word is taken only where its middle two bases are a purine and then a pyrimidine. That picks a quarter of
all places, never two neighbours, and the same ones on both strands (Frith, Noé and Kucherov's idea of
minimally overlapping words).
"""

import numpy as np

from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import peek, trailing_zeros
from readwhence.engine.vectors import bits, load

SEED_LENGTH = 16
NO_WORD = -1

# These three are part of the index format, which stores sketches.
SKETCH_LENGTH = 24
_SKETCH_ONE_IN = 32
_SKETCH_MIXER = 0x2545F4914F6CDD1D

_SEED_MIXER = 0x9E3779B1  # odd, so distinct seeds keep distinct hashes
_STEP = 32


@inline
def next_word(codes: Bytes, at: int, end: int, length: int) -> int:
    """The first place from `at` where a chosen word starts; `end` if none fits before it."""
    middle = length // 2
    while at + length <= end:
        chosen = bits(load(codes, at + middle - 1, _STEP) & 1 < load(codes, at + middle, _STEP) & 1)
        if chosen:
            at += trailing_zeros(chosen)
            return at if at + length <= end else end
        at += _STEP
    return end


@inline
def canonical_word(codes: Bytes, at: int, length: int) -> tuple[int, bool]:
    """The lesser of a word and its reverse complement (NO_WORD if it holds an N), and whether that is the latter."""
    word = mirrored = unknown = 0
    for offset in range(0, length, 8):
        eight = peek(codes, at + offset, np.int64)
        unknown |= eight & 0x0C0C0C0C0C0C0C0C
        forward = (eight | eight >> 6) & 0x000F000F000F000F
        forward = (forward | forward >> 12) & 0x000000FF000000FF
        word |= ((forward | forward >> 24) & 0xFFFF) << 2 * offset
        backward = (eight << 2 | eight >> 8) & 0x000F000F000F000F
        backward = (backward << 4 | backward >> 16) & 0x000000FF000000FF
        mirrored = mirrored << 16 | ((backward << 8 | backward >> 32) & 0xFFFF) ^ 0xFFFF
    return NO_WORD if unknown else min(word, mirrored), mirrored < word


@inline
def seed_hash(word: int) -> int:
    return word * _SEED_MIXER & 0xFFFFFFFF


@kernel
def _sketch(codes: Bytes, end: int, hashes: Ints) -> int:
    count, at = 0, next_word(codes, 0, end, SKETCH_LENGTH)
    while at < end:
        word, _ = canonical_word(codes, at, SKETCH_LENGTH)
        mixed = (word ^ word >> 23) * _SKETCH_MIXER
        mixed = (mixed ^ mixed >> 29) * _SKETCH_MIXER
        hashes[count] = mixed >> 32
        count += word != NO_WORD and (mixed >> 24) % _SKETCH_ONE_IN == 0
        at = next_word(codes, at + 2, end, SKETCH_LENGTH)
    return count


def sketch(codes: Bytes, end: int) -> Ints:
    """Hashes of one word in 128 of codes[:end], in order, with repeats. `codes` needs a vector of slack."""
    hashes = np.empty(end // 2 + 1, np.uint32)
    return hashes[: _sketch(codes, end, hashes)].copy()
