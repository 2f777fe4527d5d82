"""The posterior over what a cluster's index reads came from.

With L(b) the likelihood of an index read under barcode b, relative to random bases, and u(b) the
barcode's share of its side, the evidence for a cluster is the sum of

    pairs      sum of share(i7, i5) L(i7) L(i5) over the pairs in the pool
    hopped     hopping * sum of u(i7) L(i7) u(i5) L(i5) over all other pairs
    i7 only    stray[I7_ONLY] * sum of u(i7) L(i7), and likewise the i5
    random     stray[RANDOM]
"""

from typing import NamedTuple

import numpy as np

from readwhence.demux.indices import IndexReads
from readwhence.demux.patterns import (
    ANY,
    LANES,
    MARGIN,
    RANDOM_BASE_COST,
    WORST,
    Patterns,
    Shortcuts,
    likelihood,
    screen,
    slot_of,
)
from readwhence.demux.pool import NO_SAMPLE
from readwhence.engine.arrays import Bytes, Flags, Floats, Ints
from readwhence.engine.dna import N
from readwhence.engine.jit import inline, kernel

I7_ONLY, I5_ONLY, RANDOM, HOPPED_PAIR = range(4)  # kinds of stray cluster
ASSIGNED, AMBIGUOUS, UNCERTAIN, HOPPED, UNLISTED, OTHER_LANE, BEYOND_CAP = FATES = range(7)  # a cluster's fate

# Columns of a table of calls. PAIR and SAMPLE are the likeliest listed, whatever the fate; DOUBT is the
# probability that SAMPLE is wrong, and RIVAL_DOUBT the part of it that is RIVAL's, both in units of 1 / ONE.
FATE, SAMPLE, PAIR, DOUBT, RIVAL, RIVAL_DOUBT, MISMATCHES, I7, I5, I7_OVERHANG, I5_OVERHANG = range(11)
I7_PATTERN, I5_PATTERN = 11, 12  # how the likeliest listed pair was read
CALL_COLUMNS = 13
NO_MATCH = 255  # the MISMATCHES of a cluster that no listed pair comes near
ONE = 1 << 32


class Mixture(NamedTuple):
    emit: Floats  # [cycle, quality, base read, pattern's code], relative to a random base
    price: Bytes  # [cycle, quality, base read]: the least that a mismatch costs, in Phred
    pattern_prior: Floats  # [pattern]
    group_of_lane: Ints  # [lane]
    first_pair: Ints  # [i7 + 1]: pairs are sorted by i7, then i5
    pair_i5: Ints  # [pair]
    owner: Ints  # [group, pair]
    share: Floats  # [group, pair]
    barcode_share: Floats  # [group, barcode]
    stray: Floats  # [group, kind of stray]; none in a group with samples is zero
    has_samples: Ints  # [group]
    keeps_exact: Flags  # [group, pair]: whether an exact read of it is weighed against the sheet's barcodes alone


class Expected(NamedTuple):
    """Counts expected under the posterior."""

    pairs: Floats  # [group, pair]
    strays: Floats  # [group, kind of stray]
    kinds: Floats  # [side, kind of pattern]
    bases: Floats  # [cycle, quality, base read, pattern's code]


class Scratch(NamedTuple):
    prices: Bytes  # [cycle]
    costs: Bytes  # [pattern]
    found: Ints  # [side, candidate]: patterns
    found_weight: Floats  # [side, candidate]
    barcodes: Ints  # [side, candidate]: their barcodes, each once
    sizes: Ints  # [side, 2]: of `found` and `barcodes`
    best: Ints  # [barcode]: its likeliest candidate
    like: Floats  # [barcode]: L(b), zero but for candidates
    credit: Floats  # [barcode]
    pairs: Ints  # [candidate, 2]: a pair and its i7
    pair_weight: Floats  # [candidate]


def scratch_for(patterns: Patterns, mixture: Mixture) -> Scratch:
    count, barcodes, pairs = len(patterns.kind), mixture.barcode_share.shape[1], len(mixture.pair_i5)
    return Scratch(
        np.empty(patterns.cycles[-1], np.uint8),
        np.empty(count, np.uint8),
        np.empty((2, count), np.int64),
        np.empty((2, count)),
        np.empty((2, count), np.int64),
        np.zeros((2, 2), np.int64),
        np.zeros(barcodes, np.int64),
        np.zeros(barcodes),
        np.zeros(barcodes),
        np.empty((pairs, 2), np.int64),
        np.empty(pairs),
    )


@inline
def _weigh_side(
    patterns: Patterns,
    shortcuts: Shortcuts,
    mixture: Mixture,
    reads: IndexReads,
    cluster: int,
    side: int,
    work: Scratch,
) -> None:
    """Set L(b) for the barcodes that one index read may come from."""
    for candidate in range(work.sizes[side, 1]):
        work.like[work.barcodes[side, candidate]] = 0.0
    first, end = patterns.cycles[side], patterns.cycles[side + 1]
    bases, qualities = reads.bases[cluster, first:end], reads.qualities[cluster, first:end]
    key, lowest = 0, WORST - 1
    for cycle in range(len(bases)):
        work.prices[cycle] = price = mixture.price[np.uint64(first + cycle), qualities[cycle], bases[cycle]]
        key, lowest = key << 2 | bases[cycle], min(lowest, price)  # an N costs nothing, so takes no shortcut
    entry = shortcuts.table[side, slot_of(shortcuts, side, key)]
    limits, found = (MARGIN, MARGIN + RANDOM_BASE_COST * len(bases)), work.found[side]
    if entry >= 0 and lowest >= shortcuts.clearance[entry]:
        span = entry * LANES, (entry + 1) * LANES
        count = screen(shortcuts.masks, shortcuts.handicap, span, bases, work.prices, limits, work.costs, found)
        for candidate in range(count):
            found[candidate] = shortcuts.near[found[candidate]]
    else:
        span = patterns.first[side], patterns.first[side + 1]
        count = screen(patterns.masks, patterns.handicap, span, bases, work.prices, limits, work.costs, found)
    distinct = 0
    for candidate in range(count):
        pattern = work.found[side, candidate]
        barcode = patterns.barcode[pattern]
        weight = likelihood(patterns.codes[pattern], mixture.emit, first, bases, qualities)
        work.found_weight[side, candidate] = weight = weight * mixture.pattern_prior[pattern]
        if work.like[barcode] == 0:
            work.barcodes[side, distinct], work.best[barcode] = barcode, candidate
            distinct += 1
        elif weight > work.found_weight[side, work.best[barcode]]:
            work.best[barcode] = candidate
        work.like[barcode] += weight
    work.sizes[side, 0], work.sizes[side, 1] = count, distinct


@inline
def _side_total(mixture: Mixture, group: int, side: int, work: Scratch) -> tuple[float, int]:
    """The sum of u(b) L(b), and the barcode that adds most to it."""
    total, most, leader = 0.0, 0.0, -1
    for candidate in range(work.sizes[side, 1]):
        barcode = work.barcodes[side, candidate]
        term = mixture.barcode_share[group, barcode] * work.like[barcode]
        total += term
        if term > most:
            most, leader = term, barcode
    return total, leader


@inline
def weigh_pairs(mixture: Mixture, group: int, work: Scratch) -> tuple[int, float, float]:
    """List the candidate pairs. Returns their number, their weight, and their part of the product of the sides."""
    count, total, by_chance = 0, 0.0, 0.0
    for candidate in range(work.sizes[0, 1]):
        i7 = work.barcodes[0, candidate]
        low, high = mixture.first_pair[i7], mixture.first_pair[i7 + 1]
        while work.sizes[1, 1] == 1 and high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if mixture.pair_i5[middle] > work.barcodes[1, 0] else (middle, high)
        for pair in range(low, high):
            i5 = mixture.pair_i5[pair]
            both = work.like[i7] * work.like[i5]
            if both > 0:
                work.pairs[count, 0], work.pairs[count, 1] = pair, i7
                work.pair_weight[count] = mixture.share[group, pair] * both
                total += work.pair_weight[count]
                by_chance += mixture.barcode_share[group, i7] * mixture.barcode_share[group, i5] * both
                count += 1
    return count, total, by_chance


@inline
def likeliest(mixture: Mixture, group: int, count: int, excluded: int, work: Scratch) -> tuple[int, int, float]:
    """The best candidate pair of any sample but `excluded`, that sample, and the weight of all its pairs."""
    best, sample, most, weight = -1, NO_SAMPLE, 0.0, 0.0
    for candidate in range(count):
        owner = mixture.owner[group, work.pairs[candidate, 0]]
        if owner != NO_SAMPLE and owner != excluded and work.pair_weight[candidate] > most:
            best, sample, most = candidate, owner, work.pair_weight[candidate]
    for candidate in range(count if best >= 0 else 0):
        if mixture.owner[group, work.pairs[candidate, 0]] == sample:
            weight += work.pair_weight[candidate]
    return best, sample, weight


@inline
def _add_expected(
    patterns: Patterns,
    mixture: Mixture,
    reads: IndexReads,
    cluster: int,
    count: int,
    sides: tuple[float, float],
    evidence: float,
    work: Scratch,
    expected: Expected,
) -> None:
    group = mixture.group_of_lane[reads.lanes[cluster]]
    stray, shares = mixture.stray[group], mixture.barcode_share[group]
    for side in range(2):
        for barcode in work.barcodes[side, : work.sizes[side, 1]]:
            partners = stray[side] + stray[HOPPED_PAIR] * sides[1 - side]
            work.credit[barcode] = shares[barcode] * work.like[barcode] * partners
    for candidate in range(count):
        pair, i7 = work.pairs[candidate, 0], work.pairs[candidate, 1]
        i5, weight = mixture.pair_i5[pair], work.pair_weight[candidate]
        expected.pairs[group, pair] += weight / evidence
        weight -= stray[HOPPED_PAIR] * shares[i7] * shares[i5] * work.like[i7] * work.like[i5]
        work.credit[i7] += weight
        work.credit[i5] += weight
    for side in range(2):
        for candidate in range(work.sizes[side, 0]):
            pattern = work.found[side, candidate]
            barcode = patterns.barcode[pattern]
            chance = work.credit[barcode] / evidence * work.found_weight[side, candidate] / work.like[barcode]
            if chance > 1e-6:
                expected.kinds[side, patterns.kind[pattern]] += chance
                for cycle in range(patterns.cycles[side], patterns.cycles[side + 1]):
                    code = patterns.codes[pattern, cycle - patterns.cycles[side]]
                    quality, base = reads.qualities[cluster, cycle], reads.bases[cluster, cycle]
                    expected.bases[cycle, quality, base, code] += chance


@inline
def _listed_weight(mixture: Mixture, group: int, count: int, work: Scratch) -> float:
    total = 0.0
    for candidate in range(count):
        if mixture.owner[group, work.pairs[candidate, 0]] != NO_SAMPLE:
            total += work.pair_weight[candidate]
    return total


@inline
def describe_match(patterns: Patterns, bases: Bytes, barcodes: tuple[int, int], work: Scratch, call: Ints) -> None:
    call[MISMATCHES] = 0
    for side in range(2):
        pattern = work.found[side, work.best[barcodes[side]]]
        call[I7_PATTERN + side], call[I7_OVERHANG + side] = pattern, patterns.overhang[pattern]
        codes, read = patterns.codes[pattern], bases[patterns.cycles[side] : patterns.cycles[side + 1]]
        differing = 2 * (patterns.kind[pattern] > 0)
        for cycle in range(len(read)):
            differing += (codes[cycle] != ANY) & ((codes[cycle] != read[cycle]) | (read[cycle] == N))
        call[MISMATCHES] += differing


@inline
def fate_of_unassigned(has_samples: bool, weight: float, rival_weight: float, hopped: float, evidence: float) -> int:
    """The weights are those of the likeliest sample, of the next, and of hopped pairs."""
    if not has_samples:
        return OTHER_LANE
    if 2 * hopped > evidence:
        return HOPPED
    if weight + rival_weight < 0.2 * evidence:
        return UNLISTED
    return AMBIGUOUS if 3 * rival_weight > evidence - weight else UNCERTAIN


@kernel
def weigh_clusters(
    patterns: Patterns,
    shortcuts: Shortcuts,
    mixture: Mixture,
    reads: IndexReads,
    min_probability: float,
    work: Scratch,
    calls: Ints,
    expected: Expected,
) -> None:
    """Fill `calls`; or, if that is empty, add to `expected`."""
    for cluster in range(len(reads.lanes)):
        group = mixture.group_of_lane[reads.lanes[cluster]]
        for side in range(2):
            _weigh_side(patterns, shortcuts, mixture, reads, cluster, side, work)
        i7_total, i7 = _side_total(mixture, group, 0, work)
        i5_total, i5 = _side_total(mixture, group, 1, work)
        count, paired, by_chance = weigh_pairs(mixture, group, work)
        stray = mixture.stray[group]
        hopped = stray[HOPPED_PAIR] * max(i7_total * i5_total - by_chance, 0.0)
        strays = stray[I7_ONLY] * i7_total, stray[I5_ONLY] * i5_total, stray[RANDOM], hopped
        foreign = strays[I7_ONLY] + strays[I5_ONLY] + strays[RANDOM]
        evidence = paired + hopped + foreign
        if not len(calls):
            for kind in range(4):
                expected.strays[group, kind] += strays[kind] / evidence
            sides = i7_total, i5_total
            _add_expected(patterns, mixture, reads, cluster, count, sides, evidence, work, expected)
            continue
        call = calls[cluster]
        best, sample, weight = likeliest(mixture, group, count, NO_SAMPLE, work)
        _, rival, rival_weight = likeliest(mixture, group, count, sample, work)
        call[SAMPLE], call[PAIR] = sample, work.pairs[best, 0] if best >= 0 else -1
        call[DOUBT] = max(1 - weight / evidence, 0.0) * ONE + 0.5
        call[RIVAL], call[RIVAL_DOUBT] = rival, rival_weight / evidence * ONE + 0.5
        call[I7], call[I5], call[MISMATCHES] = i7, i5, NO_MATCH
        if best >= 0:
            barcodes = work.pairs[best, 1], mixture.pair_i5[call[PAIR]]
            describe_match(patterns, reads.bases[cluster], barcodes, work, call)
        is_sure = weight >= min_probability * evidence
        if not is_sure and call[MISMATCHES] == 0 and mixture.keeps_exact[group, call[PAIR]]:
            is_sure = weight >= min_probability * (_listed_weight(mixture, group, count, work) + hopped)
        has_samples = mixture.has_samples[group] > 0
        call[FATE] = ASSIGNED if is_sure else fate_of_unassigned(has_samples, weight, rival_weight, hopped, evidence)
