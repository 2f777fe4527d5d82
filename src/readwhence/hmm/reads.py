"""Reads as the models see them: base codes, and for each base the context that sets its error rates."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.dna import PHRED_OFFSET, N
from readwhence.engine.jit import helper, inline
from readwhence.engine.vectors import convert, load, minimum, select, splat, store

# A context is a place in an array of this shape: [quality, run, next base's quality class, base].
# `run` is the length of the homopolymer that the base ends, or INSIDE_RUN.
QUALITIES, RUNS, NEXT_CLASSES, BASES = CONTEXT_SHAPE = (64, 8, 4, 4)
INSIDE_RUN, UNKNOWN_QUALITY = 0, QUALITIES - 1
NEXT_CLASS_STARTS = (10, 18, 26)
NO_CALL = QUALITIES * RUNS * NEXT_CLASSES * BASES  # the context of an N
MARGIN = 32  # Ns before, between and after the reads

_A, _C, _G, _T = b"acgt"
_LOWER_CASE = 0x20
_STEP = 32


class Reads(NamedTuple):
    codes: Bytes
    contexts: Ints  # uint16, beside `codes`
    bounds: Ints  # [read, start or end]


class Read(NamedTuple):
    codes: Bytes
    contexts: Ints


def room_for(lengths: Ints) -> Reads:
    ends = np.cumsum(lengths + MARGIN)
    size = int(lengths.sum()) + MARGIN * (len(lengths) + 4)
    return Reads(np.full(size, N, np.uint8), np.empty(size, np.uint16), np.column_stack([ends - lengths, ends]))


@inline
def rows_of(reads: Reads, start: int, end: int) -> Read:
    return Read(reads.codes[start:end], reads.contexts[start:end])


@inline
def plain_context(quality: int, base: int) -> int:
    """That of a base in no homopolymer, which is followed by one of the same quality."""
    next_class = 0
    for class_start in NEXT_CLASS_STARTS:
        next_class += class_start <= quality < UNKNOWN_QUALITY
    return ((quality * RUNS + 1) * NEXT_CLASSES + next_class) * BASES + base


@helper
def encode_read(reads: Reads, read: int, text: Bytes, letters: int, qualities: int) -> None:
    """Fill in one read from its letters and Phred+33 qualities in `text`. Reads must be filled in order."""
    codes, start = reads.codes, reads.bounds[read, 0]
    length = reads.bounds[read, 1] - start
    for at in range(0, length, _STEP):
        letter = load(text, letters + at, _STEP) | _LOWER_CASE
        is_base = (letter == _A) | (letter == _C) | (letter == _G) | (letter == _T)
        store(codes, start + at, select(is_base, ((letter >> 1) ^ (letter >> 2)) & 3, N))
    store(codes, start + length, splat(np.uint8(N), _STEP))
    for at in range(0, length, _STEP):
        base = load(codes, start + at, _STEP)
        run, unbroken = splat(np.uint8(1), _STEP), base == base
        for back in range(1, RUNS - 1):
            unbroken = unbroken & (load(codes, start + at - back, _STEP) == base)
            run = select(unbroken, run + 1, run)
        run = select(load(codes, start + at + 1, _STEP) == base, INSIDE_RUN, run)
        following, next_class = load(text, qualities + at + 1, _STEP), splat(np.uint8(0), _STEP)
        for class_start in NEXT_CLASS_STARTS:
            next_class = select(following < class_start + PHRED_OFFSET, next_class, next_class + 1)
        symbol = load(text, qualities + at, _STEP)
        quality = select(symbol < PHRED_OFFSET, UNKNOWN_QUALITY, minimum(symbol - PHRED_OFFSET, UNKNOWN_QUALITY - 1))
        rest = convert((run * NEXT_CLASSES + next_class) * BASES + base, np.uint16)
        context = convert(quality, np.uint16) * (RUNS * NEXT_CLASSES * BASES) + rest
        store(reads.contexts, start + at, select(base == N, NO_CALL, context))
    if length:  # the last base has no next one, whatever byte follows its quality
        reads.contexts[start + length - 1] &= ~((NEXT_CLASSES - 1) * BASES)
