"""Barcodes as patterns to compare index reads with, and a fast screen for those that a read may come from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Floats, Ints, starts_of
from readwhence.engine.dna import N, byte_table
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import trailing_zeros
from readwhence.engine.vectors import add_saturated, bits, largest, load, minimum, select, splat, store

ANY = 5  # a pattern's code for a cycle beyond its barcode; its N matches no base at all
EXACT, EARLY, LATE = range(3)  # a pattern's kind: the barcode itself, or it with a base lost or gained
LANES = 64
WORST = 255
MARGIN = 50  # Phred; a pattern that much less likely than the best is left out
RANDOM_BASE_COST = 6

_PATTERN_CODE = byte_table(b"ACGTN", range(5), ANY)
_MATCHES = np.array([1, 2, 4, 8, 0, 31], np.uint8)  # for each code, the bases that it matches, as bits
_CLEARANCES = (3, 5, 7, 10, 13, 17, 26, 51)
_SCRAMBLE = 0x2545F4914F6CDD1D


class Variant(NamedTuple):
    """A way in which a barcode may be read. In `letters`, a dot stands for any base."""

    letters: str
    barcode: int
    kind: int = EXACT
    handicap: int = 0  # its cost in the screen before any mismatch
    portion: float = 1.0  # of the barcode's variants of this kind


class Patterns(NamedTuple):
    """The patterns of the i7 side, then those of the i5 side, each padded to whole vectors."""

    cycles: Ints  # [side + 1]: where each side's cycles start
    first: Ints  # [side + 1]: where each side's patterns start
    codes: Bytes  # [pattern, cycle of its side]
    masks: Bytes  # [vector, cycle of its side, lane]: the codes, as the bases that they match
    handicap: Bytes  # [pattern]
    barcode: Ints  # [pattern]
    kind: Ints  # [pattern]
    portion: Floats  # [pattern]
    overhang: Ints  # [pattern]: how far past the side's last cycle it ends


class Shortcuts(NamedTuple):
    """For the usual read that equals a barcode: the few patterns near that barcode, which alone need screening."""

    table: Ints  # [side, slot]: a hash table of entries, or -1
    keys: Ints  # [entry]
    clearance: Bytes  # [entry]: if every mismatch costs this much, no pattern but these passes the screen
    near: Ints  # [entry * LANES]: patterns
    masks: Bytes  # [entry, cycle of its side, lane]: theirs
    handicap: Bytes  # [entry * LANES]: theirs, and WORST in a spare lane


def _masks(codes: Bytes) -> Bytes:
    return np.ascontiguousarray(_MATCHES[codes].reshape(-1, LANES, codes.shape[1]).transpose(0, 2, 1))


def pattern_codes(patterns: Sequence[str], width: int) -> Bytes:
    text = "".join(pattern[:width].ljust(width, ".") for pattern in patterns)
    return _PATTERN_CODE[np.frombuffer(text.encode(), np.uint8)].reshape(-1, width)


def pattern_table(sides: Sequence[Sequence[Variant]], widths: Sequence[int]) -> Patterns:
    widest = max(widths)
    padding = Variant("N" * widest, 0, handicap=WORST)
    padded = [[*side, *[padding] * (-len(side) % LANES)] for side in sides]
    variants = [variant for side in padded for variant in side]
    letters, barcodes, kinds, handicaps, portions = zip(*variants, strict=True)
    codes = pattern_codes(letters, widest)
    counts = [len(side) for side in padded]
    return Patterns(
        starts_of(list(widths)),
        starts_of(counts),
        codes,
        _masks(codes),
        np.minimum(handicaps, WORST).astype(np.uint8),
        np.array(barcodes),
        np.array(kinds),
        np.array(portions),
        np.array(list(map(len, letters))) - np.repeat(widths, counts),
    )


@inline
def screen(
    masks: Bytes,
    handicap: Bytes,
    span: tuple[int, int],
    bases: Bytes,
    prices: Bytes,
    limits: tuple[int, int],
    costs: Bytes,
    found: Ints,
) -> int:
    """List the patterns in `span` that cost at most limits[0] more than the cheapest, and at most limits[1].

    A pattern costs its handicap, and the price of each cycle at which it differs from `bases`.
    """
    cheapest = splat(np.uint8(WORST), LANES)
    for start in range(span[0], span[1], LANES):
        cost = load(handicap, start, LANES)
        for cycle in range(len(bases)):
            differs = load(masks, start * masks.shape[1] + cycle * LANES, LANES) & (1 << bases[cycle]) == 0
            cost = select(differs, add_saturated(cost, prices[cycle]), cost)
        store(costs, start - span[0], cost)
        cheapest = minimum(cheapest, cost)
    limit = min(WORST - largest(cheapest ^ WORST) + limits[0], limits[1], WORST - 1)
    count = 0
    for start in range(span[0], span[1], LANES):
        passed = bits(load(costs, start - span[0], LANES) < limit + 1)
        while passed:
            found[count] = start + trailing_zeros(passed)
            count, passed = count + 1, passed & (passed - 1)
    return count


@inline
def likelihood(codes: Bytes, emit: Floats, first_cycle: int, bases: Bytes, qualities: Bytes) -> float:
    """The product of emit[cycle, quality, base read, pattern's code] over one index read."""
    product = 1.0
    for cycle in range(len(bases)):
        product *= emit[np.uint64(first_cycle + cycle), qualities[cycle], bases[cycle], codes[cycle]]
    return product


@inline
def slot_of(shortcuts: Shortcuts, side: int, key: int) -> int:
    """The slot that holds a key, or the empty one that would."""
    last = shortcuts.table.shape[1] - 1
    slot = (key * _SCRAMBLE >> 40) & last
    while shortcuts.table[side, slot] >= 0 and shortcuts.keys[shortcuts.table[side, slot]] != key:
        slot = (slot + 1) & last
    return slot


@kernel
def _fill_shortcuts(patterns: Patterns, exact: Ints, out: Shortcuts, prices: Bytes, costs: Bytes, found: Ints) -> None:
    for entry, pattern in enumerate(exact):
        side = int(pattern >= patterns.first[1])
        span = patterns.first[side], patterns.first[side + 1]
        bases, key = patterns.codes[pattern, : patterns.cycles[side + 1] - patterns.cycles[side]], 0
        for base in bases:
            key = key << 2 | base
        out.keys[entry] = key
        out.table[side, slot_of(out, side, key)] = entry
        for price in _CLEARANCES:
            prices[:] = price
            count = screen(patterns.masks, patterns.handicap, span, bases, prices, (MARGIN, WORST), costs, found)
            if count <= LANES:
                out.clearance[entry] = price
                for lane in range(count):
                    out.near[entry * LANES + lane] = found[lane]
                    out.handicap[entry * LANES + lane] = patterns.handicap[found[lane]]
                break


def find_shortcuts(patterns: Patterns) -> Shortcuts:
    """Only patterns without a handicap are entered: those have a plain base at every cycle."""
    (count, widest), exact = patterns.codes.shape, np.flatnonzero(patterns.handicap == 0)
    shortcuts = Shortcuts(
        np.full((2, 4 << len(exact).bit_length()), -1),
        np.zeros(len(exact), np.int64),
        np.full(len(exact), WORST, np.uint8),
        np.zeros(len(exact) * LANES, np.int32),
        patterns.masks,
        np.full(len(exact) * LANES, WORST, np.uint8),
    )
    scratch = np.empty(widest, np.uint8), np.empty(count, np.uint8), np.empty(count, np.int64)
    _fill_shortcuts(patterns, exact, shortcuts, *scratch)
    return shortcuts._replace(masks=_masks(patterns.codes[shortcuts.near]))


def mismatches(patterns: Patterns, side: int, bases: Bytes) -> Ints:
    """How far one index read is from each pattern of its side. An N counts for nothing."""
    codes = patterns.codes[patterns.first[side] : patterns.first[side + 1], : len(bases)]
    bases = bases[: codes.shape[1]]
    return np.asarray(((codes != bases) & (codes != ANY) & (bases != N)).sum(axis=1))
