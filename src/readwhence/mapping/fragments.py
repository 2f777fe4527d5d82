"""Placing a batch of fragments (single reads, or pairs), and weighing the genomes against each other."""

import math
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints, Record
from readwhence.engine.dna import N
from readwhence.engine.jit import inline, kernel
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
    Aligner,
    Hits,
    length_of_read,
    list_by_genome,
    overhang,
)
from readwhence.mapping.loci import weigh_loci
from readwhence.mapping.pairs import is_proper_pair, longest_insert, rescue_mates
from readwhence.mapping.pieces import CHANCE_FIT, LEAST_FIT, SPLIT_COST, phred, place_read
from readwhence.mapping.reference import STRAND_END, Seeds, Strands

_ELSEWHERE_COST = 23.0  # nats: a read that fits well, yet comes from sequence that no reference holds
_LEAST_ELSEWHERE_COST, _COST_TAKEN_AT_FACE_VALUE, _MOST_TEMPER = 5.0, 100.0, 1.75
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
def _unknown_gain(reads: Reads, strands: Strands, inserts: Inserts, hits: Hits, hit: Record, primaries: Ints) -> float:
    """What bases over Ns or past a contig's end, a mate's too, might have earned. They tell against no genome."""
    before, after = overhang(strands, hit, length_of_read(reads, hit.read))
    rows = before + after
    if len(primaries) == 2 and strands.table[hit.strand, STRAND_END] - hit.start < longest_insert(inserts):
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
            gain = np.inf if hit.is_crowded else _unknown_gain(reads, strands, inserts, hits, hit, primaries)
            fits[hit.genome] = min(fits[hit.genome] + gain, fits[best])
    # A read that fits even the best genome badly may come from sequence that none of them holds.
    misfit = max(cost - 1.25 * expected - 4 * math.sqrt(8 * expected + 16), 0.0)
    # In long noisy reads, bands and chains decide some of the difference between genomes, so it counts for less.
    temper = max(math.sqrt(expected / _COST_TAKEN_AT_FACE_VALUE), 1.0)
    most = max(_ELSEWHERE_COST / temper, _LEAST_ELSEWHERE_COST)
    elsewhere = math.exp(max(min(misfit / temper - most, 0.0), CHANCE_FIT - fits[best]))
    others = 0.0
    for genome in range(len(fits)):
        odds = math.exp((fits[genome] - fits[best]) / min(temper, _MOST_TEMPER))
        others += max(odds, elsewhere) if genome != best else 0.0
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
        verdict.first_hit = hits.state[FIRST_OF_READ] = hits.state[HIT_COUNT]
        for mate in range(mates):
            place_read(aligner, reads, strands, seeds, scratch, hits, first_read + mate, primaries[mate])
        if mates == 2:
            rescue_mates(aligner, reads, strands, inserts, scratch, hits, first_read, primaries)
        if hits.state[OVERFLOWED] or scratch.needs_room[0]:
            return
        verdict.end_hit, salt = hits.state[HIT_COUNT], 0
        for context in reads.contexts[reads.bounds[first_read, 0] : reads.bounds[first_read, 1]][:24]:
            salt = salt * 31 + context
        list_by_genome(hits, scratch.heads)
        for genome in range(genomes):
            found = 0
            for mate in range(mates):
                chosen[mate] = primaries[mate, genome]
                found += chosen[mate] != NONE
            fit = copies = 0.0
            if found:
                fit, copies = weigh_loci(strands, inserts, hits.table, scratch.heads[genome], salt, chosen)
            verdicts.fits[fragment, genome], verdicts.copies[fragment, genome] = fit, copies
            for mate in range(mates):
                primaries[mate, genome] = chosen[mate]
        _judge(reads, strands, inserts, hits, verdicts, fragment)
