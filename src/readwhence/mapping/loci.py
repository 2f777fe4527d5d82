"""Weighing a fragment's loci within one genome."""

import math
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Ints, Record, int64
from readwhence.engine.jit import helper, inline
from readwhence.hmm.model import Inserts
from readwhence.mapping.chains import NONE
from readwhence.mapping.hits import (
    PRIMARY,
    RIVAL,
    SUPPLEMENTARY,
)
from readwhence.mapping.pairs import is_locus, pairing_cost
from readwhence.mapping.pieces import CHANCE_FIT, CROWD, MAX_MAPQ, SPLIT_COST, phred
from readwhence.mapping.reference import Strands


class _Sum(NamedTuple):
    total: float  # of the likelihoods, relative to that of the primaries so far
    best_fit: float  # likewise relative
    best: tuple[int, int]  # hits of the two mates
    terms: int


@inline
def _lot(hit: Record, salt: int) -> int:
    """Spreads reads evenly over identical loci, the same way in every run."""
    return ((hit.start + 1) * (2 * salt + 1) * 0x2545F4914F6CDD1D) >> 32


@inline
def _locus_from(table: Ints, number: int, read: int) -> int:
    """The first locus of `read` in a genome's list of hits, from hit `number` on; or NONE."""
    while number != NONE and not is_locus(table[number], read):
        number = int64(table[number].next_in_genome)
    return number


@helper
def _sum_loci(
    strands: Strands,
    inserts: Inserts,
    table: Ints,
    head: int,
    primaries: tuple[int, int],
    fixed: tuple[int, int],
    salt: int,
) -> _Sum:
    """Sum over the loci of a read, or over those of both mates. A `fixed` hit, unless NONE, is its mate's only one."""
    first, second = primaries
    total, best_fit, best, terms = 0.0, -np.inf, primaries, 0
    one = _locus_from(table, head, table[first].read) if fixed[0] == NONE else fixed[0]
    while one != NONE:
        other = _locus_from(table, head, table[second].read) if second != NONE and fixed[1] == NONE else fixed[1]
        while True:  # once, for a single read
            fit = table[one].fit - table[first].fit
            if second != NONE:
                fit += table[other].fit - table[second].fit - pairing_cost(strands, inserts, table[one], table[other])
            total, terms = total + (math.exp(fit) if fit else 1.0), terms + 1
            if fit > best_fit or (fit == best_fit and _lot(table[one], salt) > _lot(table[best[0]], salt)):
                best_fit, best = fit, (one, other)
            if second == NONE or fixed[1] != NONE:
                break
            other = _locus_from(table, int64(table[other].next_in_genome), table[second].read)
            if other == NONE:
                break
        one = _locus_from(table, int64(table[one].next_in_genome), table[first].read) if fixed[0] == NONE else NONE
    return _Sum(total, best_fit, best, terms)


@helper
def weigh_loci(
    strands: Strands, inserts: Inserts, table: Ints, head: int, salt: int, primaries: Ints
) -> tuple[float, float]:
    """Settle a fragment's primaries in one genome, and their MAPQ. Return its fit there, and what copies add to it.

    `head` is the first of the fragment's hits in that genome, and `primaries` has one hit, or NONE, for each mate.
    """
    lone = 0 if primaries[0] != NONE else 1
    is_pair = len(primaries) == 2 and min(primaries[0], primaries[-1]) != NONE
    placed, anywhere = (primaries[lone], primaries[1] if is_pair else NONE), (int64(NONE), int64(NONE))
    fit = table[placed[0]].fit + (table[placed[1]].fit if is_pair else 0.0)
    loci = _sum_loci(strands, inserts, table, head, placed, anywhere, salt)
    # In a crowded repeat not every copy was tried, and one that was not may fit better.
    is_crowded = loci.terms >= (CROWD * CROWD if is_pair else CROWD)
    untried = math.exp(min(CHANCE_FIT - fit, 50)) + (loci.total / 2 if is_crowded else 0.0)
    for mate in range(1 + is_pair):
        fixed = (anywhere[0], loci.best[1]) if mate else (loci.best[0], anywhere[1])
        own = _sum_loci(strands, inserts, table, head, placed, fixed, salt).total if loci.terms > 1 else loci.total
        doubt, hit = 1 - own / (loci.total + untried), table[loci.best[mate]]
        quality = 0 if doubt > 0.499 else min(round(phred(doubt)), MAX_MAPQ)
        hit.quality = quality if is_pair else min(quality, hit.quality)
        table[placed[mate]].role = RIVAL
        hit.role, primaries[lone + mate] = PRIMARY, loci.best[mate]
    number = head
    while number != NONE:
        if table[number].role == SUPPLEMENTARY:
            fit += table[number].score - SPLIT_COST
        number = int64(table[number].next_in_genome)
    log_total = 0.0 if loci.total == 1 else math.log(loci.total)
    return fit + log_total, log_total - loci.best_fit
