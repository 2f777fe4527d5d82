"""Placing a batch of fragments (single reads, or pairs), and weighing the genomes against each other."""

import math
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints, Record
from readwhence.engine.dna import N
from readwhence.engine.jit import helper, inline, kernel
from readwhence.engine.memory import count_ones
from readwhence.engine.vectors import bits, load
from readwhence.hmm.model import Inserts
from readwhence.hmm.reads import Reads
from readwhence.mapping.chains import NONE, Chains
from readwhence.mapping.hits import (
    DISCARDED,
    FIRST_OF_READ,
    HIT_COUNT,
    OVERFLOWED,
    PRIMARY,
    RIVAL,
    SUPPLEMENTARY,
    Aligner,
    Candidate,
    Hits,
    add_hit,
    length_of_read,
    overhang,
)
from readwhence.mapping.pieces import CHANCE_FIT, LEAST_FIT, MAX_MAPQ, SPLIT_COST, phred, place_read
from readwhence.mapping.reference import STRAND_END, STRAND_START, Seeds, Strands

UNPAIRED_COST = 14.0  # nats: a chimeric fragment, whose mate lies at one given place
PROPER_DEVIATIONS = 4.5
LONGEST_INSERT = 5000
_ELSEWHERE_COST = 23.0  # nats: a read that fits well, yet comes from sequence that no reference holds
_LEAST_ELSEWHERE_COST, _COST_TAKEN_AT_FACE_VALUE = 6.0, 100.0
_CROWD = 32
_MATCH_GAIN = math.log(4)
_STEP = 32

VERDICT = np.dtype(
    [
        ("first_hit", np.int64),
        ("end_hit", np.int64),
        ("genome", np.int32),  # the likeliest, or NONE
        ("quality", np.float32),  # gq
    ]
)


class Verdicts(NamedTuple):
    table: Ints  # of VERDICT, [fragment]
    fits: Floats  # [fragment, genome]: log P(fragment | genome) over the background, summed over its loci
    copies: Floats  # [fragment, genome]: what that sum adds to the fit of the best locus alone
    primaries: Ints  # int32 [fragment, mate, genome]: a hit, or NONE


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
def _longest_insert(inserts: Inserts) -> int:
    return int(min(math.exp(inserts.log_mean + 3.5 * inserts.log_deviation), LONGEST_INSERT))


@inline
def is_proper_pair(strands: Strands, inserts: Inserts, first: Record, second: Record) -> bool:
    return insert_deviations(inserts, insert_size(strands, first, second)) < PROPER_DEVIATIONS


@inline
def _pairing_cost(strands: Strands, inserts: Inserts, first: Record, second: Record) -> float:
    return min(insert_deviations(inserts, insert_size(strands, first, second)) ** 2 / 2, UNPAIRED_COST)


@inline
def _is_locus(hit: Record, read: int) -> bool:
    return hit.read == read and RIVAL <= hit.role <= PRIMARY


@inline
def _search_near(reads: Reads, strands: Strands, inserts: Inserts, placed: Record, read: int) -> Candidate:
    """The diagonal facing a placed mate on which most of `read` matches; no rows if none stands out."""
    number = len(strands.table) - 1 - placed.strand
    start, length = reads.bounds[read, 0], min(length_of_read(reads, read), 5 * _STEP)
    reach = _longest_insert(inserts)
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
def _rescue_mates(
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
    for genome in range(primaries.shape[1]):
        for mate in range(2):
            primary, other = primaries[mate, genome], primaries[1 - mate, genome]
            if primary == NONE:
                continue
            placed, read = hits.table[primary], first_read + 1 - mate
            is_paired = other != NONE and _pairing_cost(strands, inserts, placed, hits.table[other]) < UNPAIRED_COST
            for hit in hits.table[hits.state[FIRST_OF_READ] : 0 if is_paired else hits.state[HIT_COUNT]]:
                is_paired |= _is_locus(hit, read) and _pairing_cost(strands, inserts, placed, hit) < UNPAIRED_COST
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


@inline
def _lot(hit: Record, salt: int) -> int:
    """Spreads reads evenly over identical loci, the same way in every run."""
    return ((hit.start + 1) * (2 * salt + 1) * 0x2545F4914F6CDD1D) >> 32


@helper
def _weigh_genome(
    strands: Strands, inserts: Inserts, table: Ints, first_read: int, salt: int, primaries: Ints
) -> tuple[float, float]:
    """Sum a fragment's likelihood over one genome's loci, and settle its primaries and their MAPQ.

    `table` holds the fragment's hits and `primaries` counts within it. A missing mate fits as by chance.
    """
    genome = table[max(primaries[0], primaries[-1])].genome
    is_pair = len(primaries) == 2 and min(primaries[0], primaries[-1]) != NONE
    lone = 0 if primaries[0] != NONE else 1
    offset = table[primaries[lone]].fit + (table[primaries[1]].fit if is_pair else 0.0)
    total = extra = own = other_own = 0.0
    best, chosen, chosen_other, combinations = -np.inf, NONE, NONE, 0
    for is_counting_own in (False, True):
        for number in range(len(table)):
            hit = table[number]
            if hit.genome != genome:
                continue
            if hit.role == SUPPLEMENTARY and not is_counting_own:
                extra += hit.score - SPLIT_COST
            if not _is_locus(hit, first_read + lone):
                continue
            for other_number in range(len(table) if is_pair else 1):
                other, fit = table[other_number], hit.fit - offset
                if is_pair and (other.genome != genome or not _is_locus(other, first_read + 1)):
                    continue
                fit += other.fit - _pairing_cost(strands, inserts, hit, other) if is_pair else 0.0
                if is_counting_own:
                    own += math.exp(fit) if number == chosen else 0.0
                    other_own += math.exp(fit) if other_number == chosen_other else 0.0
                    continue
                total, combinations = total + (math.exp(fit) if fit else 1.0), combinations + 1
                if fit > best or (fit == best and _lot(hit, salt) > _lot(table[chosen], salt)):
                    best, chosen, chosen_other = fit, number, other_number
        if total == (math.exp(best) if is_pair else 1.0):
            own = other_own = total
            break
    # In a crowded repeat not every copy was tried, and one that was not may fit better.
    is_crowded = combinations >= (_CROWD * _CROWD if is_pair else _CROWD)
    untried = math.exp(min(CHANCE_FIT - offset, 50)) + (total / 2 if is_crowded else 0.0)
    for mate, number, share in ((lone, chosen, own), (1, chosen_other, other_own)):
        table[primaries[mate]].role = RIVAL
        table[number].role, primaries[mate] = PRIMARY, number
        doubt = 1 - share / (total + untried)
        table[number].quality = 0 if doubt > 0.499 else min(round(phred(doubt)), MAX_MAPQ)
        if not is_pair:
            break
    log_total = 0.0 if total == 1 else math.log(total)
    return offset + log_total + extra, log_total - best


@inline
def _unknown_gain(reads: Reads, strands: Strands, inserts: Inserts, hits: Hits, hit: Record, primaries: Ints) -> float:
    """What bases over Ns or past a contig's end, a mate's too, might have earned. They tell against no genome."""
    before, after = overhang(strands, hit, length_of_read(reads, hit.read))
    rows = before + after
    if len(primaries) == 2 and strands.table[hit.strand, STRAND_END] - hit.start < _longest_insert(inserts):
        mate = primaries[1 - hit.read % 2, hit.genome]
        if mate == NONE or not is_proper_pair(strands, inserts, hit, hits.table[mate]):
            rows += length_of_read(reads, hit.read ^ 1)
    unknown = 0
    for at in range(hit.start, hit.end, _STEP):
        unknown += count_ones(bits(load(strands.bases, at, _STEP) > N - 1) & (1 << min(hit.end - at, _STEP)) - 1)
    return (rows + unknown) * _MATCH_GAIN + (SPLIT_COST if rows else 0.0)


@inline
def _judge(reads: Reads, strands: Strands, inserts: Inserts, hits: Hits, verdicts: Verdicts, fragment: int) -> None:
    """Name the likeliest genome, and the chance that it is the wrong one."""
    verdict, fits, primaries = verdicts.table[fragment], verdicts.fits[fragment], verdicts.primaries[fragment]
    best = 0
    for genome in range(len(fits)):
        best = genome if fits[genome] > fits[best] else best
    verdict.genome, verdict.quality = best if fits[best] >= LEAST_FIT else NONE, 0.0
    if verdict.genome == NONE:
        return
    cost = expected = 0.0
    for hit in hits.table[verdict.first_hit : verdict.end_hit]:
        if hit.role >= PRIMARY and hit.genome == best:
            cost, expected = cost + hit.ideal - hit.score, expected + hit.expected_cost
        elif hit.role >= PRIMARY and fits[hit.genome] < fits[best]:
            fits[hit.genome] = min(
                fits[hit.genome] + _unknown_gain(reads, strands, inserts, hits, hit, primaries), fits[best]
            )
    # A read that fits even the best genome badly may come from sequence that none of them holds.
    misfit = max(cost - 1.25 * expected - 4 * math.sqrt(8 * expected + 16), 0.0)
    # In long noisy reads, bands and chains decide some of the difference between genomes, so it counts for less.
    temper = max(math.sqrt(expected / _COST_TAKEN_AT_FACE_VALUE), 1.0)
    most = max(_ELSEWHERE_COST / temper, _LEAST_ELSEWHERE_COST)
    elsewhere = math.exp(max(min(misfit / temper - most, 0.0), CHANCE_FIT - fits[best]))
    others = 0.0
    for genome in range(len(fits)):
        others += max(math.exp((fits[genome] - fits[best]) / temper), elsewhere) if genome != best else 0.0
    verdict.quality = min(phred(others / (1 + others)), phred(math.exp(-_ELSEWHERE_COST)))
    if len(primaries) == 2 and min(primaries[0, best], primaries[1, best]) != NONE:
        first, second = hits.table[primaries[0, best]], hits.table[primaries[1, best]]
        weaker = int(second.fit < first.fit)
        if min(first.fit, second.fit) < LEAST_FIT and not is_proper_pair(strands, inserts, first, second):
            hits.table[primaries[weaker, best]].role, primaries[weaker, best] = DISCARDED, NONE


@kernel
def place_fragments(
    aligner: Aligner,
    reads: Reads,
    strands: Strands,
    seeds: Seeds,
    inserts: Inserts,
    scratch: Chains,
    hits: Hits,
    verdicts: Verdicts,
    chosen: Ints,
) -> None:
    """Mates are neighbours in `reads`. `chosen` is scratch, one item for each mate."""
    _, mates, genomes = verdicts.primaries.shape
    for fragment in range(len(verdicts.table)):
        verdict, primaries, first_read = verdicts.table[fragment], verdicts.primaries[fragment], fragment * mates
        first_hit = verdict.first_hit = hits.state[FIRST_OF_READ] = hits.state[HIT_COUNT]
        for mate in range(mates):
            place_read(aligner, reads, strands, seeds, scratch, hits, first_read + mate, primaries[mate])
        if mates == 2:
            _rescue_mates(aligner, reads, strands, inserts, scratch, hits, first_read, primaries)
        if hits.state[OVERFLOWED]:
            return
        verdict.end_hit, salt = hits.state[HIT_COUNT], 0
        for context in reads.contexts[reads.bounds[first_read, 0] : reads.bounds[first_read, 1]][:24]:
            salt = salt * 31 + context
        for genome in range(genomes):
            found = 0
            for mate in range(mates):
                chosen[mate] = max(primaries[mate, genome] - first_hit, NONE)
                found += chosen[mate] != NONE
            fit = copies = 0.0
            if found:
                fit, copies = _weigh_genome(
                    strands, inserts, hits.table[first_hit : verdict.end_hit], first_read, salt, chosen
                )
            verdicts.fits[fragment, genome], verdicts.copies[fragment, genome] = fit, copies
            for mate in range(mates):
                primaries[mate, genome] = NONE if chosen[mate] == NONE else first_hit + chosen[mate]
        _judge(reads, strands, inserts, hits, verdicts, fragment)
