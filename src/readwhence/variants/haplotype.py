"""The set of candidates that best explains the reads, found by changing one at a time in each neighbourhood."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Floats, Ints
from readwhence.engine.jit import kernel
from readwhence.engine.workers import Workers
from readwhence.hmm.context_align import SCALE, Costs
from readwhence.hmm.model import Model
from readwhence.profile.read_sample import Batch, models_of
from readwhence.variants.candidates import LONGEST_REPEAT, Candidates, is_snp
from readwhence.variants.reads import trimmed_bases
from readwhence.variants.realignment import (
    ALLELES,
    ALTERNATIVE,
    EVIDENCE,
    FLANK,
    REFERENCE,
    Haplotype,
    conflict,
    room_for_realigning,
    weigh,
)

_MOST_ROUNDS = 6
# Of the reads, aligned with a SNP or an indel, for it to be accepted at first. Noise often turns a SNP into two gaps.
_FIRST_SHARES = 0.4, 0.7
_VARIANT_COST = 2 * SCALE  # only enough to prefer the shorter of two ways to write a haplotype; priors come later
_UNLISTED_DIVERGENCE = 1e-4  # from a haplotype that already has every candidate
_NO_CLIPPING = 100.0  # nats


def _costs_of(model: Model) -> Costs:
    return replace(
        model.context,
        substitution_divergence=_UNLISTED_DIVERGENCE,
        indel_divergence=_UNLISTED_DIVERGENCE,
        clip_start=_NO_CLIPPING,
        clip_end=_NO_CLIPPING,
    ).costs()


def is_near(candidates: Ints, others: Ints, distance: int) -> Flags:
    """Whether each candidate lies within this distance of any of the others, which are in order too."""
    reach = np.append(-distance - 1, np.maximum.accumulate(others["end"]))
    return np.asarray(
        reach[np.searchsorted(others["position"], candidates["end"] + distance)] + distance > candidates["position"]
    )


@kernel
def _change_best(haplotype: Haplotype, order: Ints, reach: int, is_changed: Flags) -> None:
    """Accept or reject candidates in this order, except those whose support an earlier change has put out of date.

    That is so of the ones that it conflicts with and, unless both are plain SNPs, of those within `reach`.
    """
    candidates = haplotype.candidates
    for number in order:
        own, first, last, is_free = candidates[number], number, number, True
        while first > 0 and candidates[first - 1].position + LONGEST_REPEAT + FLANK > own.position:
            first -= 1
        while last < len(candidates) and candidates[last].position < own.end + FLANK:
            last += 1
        for other in range(first, last):
            if is_changed[other]:
                gap = max(candidates[other].position - own.end, own.position - candidates[other].end)
                are_plain = is_snp(own) and is_snp(candidates[other]) and not haplotype.is_near_indel[number]
                is_free &= not conflict(own, candidates[other]) and (are_plain or gap >= reach)
        if is_free:
            for other in range(first, last):
                if other != number and not haplotype.is_accepted[number] and conflict(own, candidates[other]):
                    haplotype.is_accepted[other] = False
            haplotype.is_accepted[number], is_changed[number] = not haplotype.is_accepted[number], True


def _changed(haplotype: Haplotype, gains: Floats, reach: int) -> Flags:
    wanted, is_changed = np.flatnonzero(gains > 0), np.zeros(len(gains), bool)
    _change_best(haplotype, wanted[np.argsort(-gains[wanted], kind="stable")], reach, is_changed)
    table = haplotype.candidates
    haplotype.is_near_indel[:] = is_near(table, table[haplotype.is_accepted & ~is_snp(table)], FLANK)
    return is_changed


def weigh_candidates(batches: Sequence[Batch], genome: Bytes, found: Candidates, workers: Workers) -> Ints:
    """[candidate, strand, allele, READS or EVIDENCE]: each one's support, among the others that the reads favour."""
    table = found.table
    haplotype = Haplotype(genome, table, np.zeros(len(table), bool), np.zeros(len(table), bool))
    support = np.zeros((len(table), 2, len(ALLELES), 2), np.int32)
    costs = {id(model): _costs_of(model) for model in models_of(batches)}
    _changed(haplotype, found.read_shares - np.where(is_snp(table), *_FIRST_SHARES), reach=-LONGEST_REPEAT)
    numbers = np.arange(len(table))

    def weigh_share(first: int) -> Ints:
        sums, scratch = np.zeros((len(numbers), *support.shape[1:]), np.int32), room_for_realigning()
        chosen = numbers, table["position"][numbers].astype(np.int64)
        for reads in batches[first :: workers.threads]:
            weigh(costs[id(reads.model)], reads.alignments, trimmed_bases(reads), haplotype, chosen, scratch, sums)
        return sums

    for _ in range(_MOST_ROUNDS):
        if not len(numbers):
            break
        support[numbers] = sum(workers.map(weigh_share, range(min(workers.threads, len(batches)))))
        evidence = support[..., EVIDENCE].sum(axis=1)
        gains = evidence[:, ALTERNATIVE] - evidence[:, REFERENCE] - _VARIANT_COST
        is_changed = _changed(haplotype, np.where(haplotype.is_accepted, -gains, gains), FLANK)
        # A candidate's own support does not depend on whether it is accepted.
        has_neighbour = np.zeros(len(table), bool)
        has_neighbour[1:] = table["position"][1:] < np.maximum.accumulate(table["end"])[:-1] + FLANK
        has_neighbour[:-1] |= has_neighbour[1:]
        numbers = np.flatnonzero(has_neighbour & is_near(table, table[is_changed], FLANK))
    return support
