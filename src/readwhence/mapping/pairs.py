"""Pairs: the price of an insert size, and finding a mate beside its partner."""

import math

import numpy as np

from readwhence.engine.arrays import Ints, Record, int64
from readwhence.engine.jit import inline
from readwhence.engine.memory import count_ones
from readwhence.engine.vectors import bits, load
from readwhence.hmm.model import Inserts
from readwhence.hmm.reads import Reads
from readwhence.mapping.chains import NONE, Chains
from readwhence.mapping.hits import (
    PRIMARY,
    RIVAL,
    Aligner,
    Candidate,
    Hits,
    add_hit,
    length_of_read,
    list_by_genome,
)
from readwhence.mapping.pieces import LEAST_FIT
from readwhence.mapping.reference import STRAND_END, STRAND_START, Strands

UNPAIRED_COST = 14.0  # nats: a chimeric fragment, whose mate lies at one given place
PROPER_DEVIATIONS = 4.5
LONGEST_INSERT = 5000
_STEP = 32


@inline
def insert_size(strands: Strands, first: Record, second: Record) -> int:
    """The span of two hits that face each other on one contig, or 0."""
    is_facing = first.strand + second.strand == len(strands.table) - 1
    return max(len(strands.bases) - first.start - second.start, 0) if is_facing else 0


@inline
def insert_deviations(inserts: Inserts, size: int) -> float:
    """Short inserts are never suspect: libraries hold many, and chance makes few."""
    if not 0 < size <= LONGEST_INSERT:
        return np.inf
    deviations = (math.log(size) - inserts.log_mean) / inserts.log_deviation
    return deviations if deviations > 0 else min(-deviations, PROPER_DEVIATIONS - 1.5)


@inline
def longest_insert(inserts: Inserts) -> int:
    return int(min(math.exp(inserts.log_mean + 3.5 * inserts.log_deviation), LONGEST_INSERT))


@inline
def is_proper_pair(strands: Strands, inserts: Inserts, first: Record, second: Record) -> bool:
    return insert_deviations(inserts, insert_size(strands, first, second)) < PROPER_DEVIATIONS


@inline
def pairing_cost(strands: Strands, inserts: Inserts, first: Record, second: Record) -> float:
    return min(insert_deviations(inserts, insert_size(strands, first, second)) ** 2 / 2, UNPAIRED_COST)


@inline
def is_locus(hit: Record, read: int) -> bool:
    return hit.read == read and RIVAL <= hit.role <= PRIMARY


@inline
def _search_near(reads: Reads, strands: Strands, inserts: Inserts, placed: Record, read: int) -> Candidate:
    """The diagonal facing a placed mate on which most of `read` matches; no rows if none stands out."""
    number = len(strands.table) - 1 - placed.strand
    start, length = reads.bounds[read, 0], min(length_of_read(reads, read), 5 * _STEP)
    reach = longest_insert(inserts)
    last = min(len(strands.bases) - placed.start, strands.table[number, STRAND_END] - length + 1)
    most, diagonal = length * 2 // 5 + 8, NONE
    for place in range(max(len(strands.bases) - placed.start - reach, strands.table[number, STRAND_START]), last):
        matches = 0
        for at in range(0, length, _STEP):
            matches += count_ones(bits(load(reads.codes, start + at, _STEP) == load(strands.bases, place + at, _STEP)))
        if matches > most:
            most, diagonal = matches, place
    return Candidate(read, 0, 0 if diagonal == NONE else length_of_read(reads, read), number, diagonal, diagonal, NONE)


@inline
def rescue_mates(
    aligner: Aligner,
    reads: Reads,
    strands: Strands,
    inserts: Inserts,
    scratch: Chains,
    hits: Hits,
    first_read: int,
    primaries: Ints,
) -> None:
    """Look for a mate beside each primary that has none there."""
    list_by_genome(hits, scratch.heads)
    for genome in range(primaries.shape[1]):
        for mate in range(2):
            primary, other = primaries[mate, genome], primaries[1 - mate, genome]
            if primary == NONE:
                continue
            placed, read = hits.table[primary], first_read + 1 - mate
            is_paired = other != NONE and pairing_cost(strands, inserts, placed, hits.table[other]) < UNPAIRED_COST
            number = scratch.heads[genome]
            while number != NONE and not is_paired:
                hit = hits.table[number]
                is_paired = is_locus(hit, read) and pairing_cost(strands, inserts, placed, hit) < UNPAIRED_COST
                number = int64(hit.next_in_genome)
            if is_paired or placed.fit < LEAST_FIT:
                continue
            number = add_hit(
                aligner, reads, strands, scratch, hits, _search_near(reads, strands, inserts, placed, read)
            )
            if number == NONE or hits.table[number].fit < LEAST_FIT / 2:
                continue
            if other == NONE:
                hits.table[number].role, primaries[1 - mate, genome] = PRIMARY, number
            elif hits.table[number].start != hits.table[other].start:
                hits.table[number].role = RIVAL
