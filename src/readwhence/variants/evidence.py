"""All that a genome's reads say about its variants: weighed where they map well, and assembled where they do not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Ints, ranges, starts_of, widened
from readwhence.engine.dna import N
from readwhence.engine.workers import Workers
from readwhence.index.genome import Genome
from readwhence.profile.read_sample import CELL, SAMPLED_DEPTH, SampledGenome
from readwhence.variants.assembly import Flanks, assemble
from readwhence.variants.candidates import Candidates, find_candidates, is_snp
from readwhence.variants.contig_variants import Assembled
from readwhence.variants.extension import AGREEING, DISAGREEING
from readwhence.variants.genotype import clear
from readwhence.variants.haplotype import is_near, weigh_candidates
from readwhence.variants.reads import admitted
from readwhence.variants.realignment import (
    ALLELES,
    ALTERNATIVE,
    EVIDENCE,
    FLANK,
    MOST_EVIDENCE,
    OTHER,
    READS,
    REFERENCE,
)
from readwhence.variants.trouble import find_trouble

# How far a cell's reads can be trusted. Artefacts are far commoner in some, so each sort has priors of its own.
SOUND, ASSEMBLED, TROUBLED, REPEATED, THIN = SORTS = range(5)

_REPEAT_AMBIGUITY = 0.25  # of a cell's reads, that may belong elsewhere
_LEAST_ASSEMBLED_DEPTH = 4
_LEAST_ASSEMBLED_SHARE = 0.85  # of the main strain; past that, every site of another strain would stop an extension
_TWO_COPIES, _PEAK_OF_COPIES, _THIN = 1.8, 2.2, 0.3  # times the usual depth
_REPEAT_REACH = 50  # bases, over which the votes of another copy show that an extension may have strayed into it
_CONTRADICTING = 0.1  # of the usual depth, in mapped reads that have the reference's allele
_VOTE_EVIDENCE = 3 * MOST_EVIDENCE // 4  # a vote ignores the base's quality


class Evidence(NamedTuple):
    candidates: Ints  # of CANDIDATE, in order
    support: Ints  # [candidate, strand, allele, READS or EVIDENCE]
    is_contradicted: (
        Flags  # [candidate]: it was assembled in a repeat, of which another copy has the reference's allele
    )
    depths: Ints  # [position]: the reads that count there
    sorts: Ints  # [cell]
    is_unsteady: Flags  # [cell]: other reads of the same strain could well give other calls


def _flanks(genome: Genome, codes: Bytes, found: Candidates, sorts: Ints) -> Flanks:
    is_plain = (found.depths > 1) & (codes != N) & np.repeat(sorts < REPEATED, CELL)[: len(codes)]
    likely = found.table[found.read_shares > 0.4]
    clear(is_plain, likely["position"] - 1, likely["end"] + 1)
    draft, snps = codes.copy(), likely[is_snp(likely)]
    draft[snps["position"]] = snps["bases"][:, 0]
    return Flanks(codes, draft, is_plain, starts_of(genome.contig_lengths))


def _is_disputed(mapped: Evidence, variants: Ints, usual_depth: float) -> Flags:
    """Whether mapped reads have the reference's allele where each of these was assembled."""
    with_reference = mapped.depths.copy()
    with_reference[mapped.candidates["position"]] = mapped.support[:, :, REFERENCE, READS].sum(axis=1)
    return np.asarray(with_reference[variants["position"]] >= max(_CONTRADICTING * usual_depth, 2))


def _is_in_repeat(variants: Ints, assembled_depths: Ints, usual_depth: float) -> Flags:
    nearby = variants["position"][:, None] + np.arange(-_REPEAT_REACH, _REPEAT_REACH)
    return np.asarray(assembled_depths.take(nearby, mode="clip").max(axis=1) > _PEAK_OF_COPIES * usual_depth)


def _is_lone_slip(candidates: Ints, assembled: Ints, is_unsteady: Flags) -> Flags:
    """One base more or less, where reads map well. The error model weighs those better than a vote does."""
    is_one_base = candidates["deleted"] + candidates["inserted"] == 1
    firsts, ends = (np.searchsorted(assembled["position"], candidates["position"] + each) for each in (-FLANK, FLANK))
    others = starts_of(assembled["deleted"] + assembled["inserted"] > 1)
    is_alone = (others[ends] == others[firsts]) & (ends - firsts <= 1)
    return np.asarray(is_one_base & is_alone & ~is_unsteady[candidates["position"] // CELL])


def _with_assembled(mapped: Evidence, stretches: Sequence[Assembled], usual_depth: float) -> Evidence:
    """An assembled stretch takes the place of the mapped reads there."""
    starts, ends = np.array([(stretch.start, stretch.end) for stretch in stretches]).T
    depths, usual_depth = np.zeros_like(mapped.depths), min(usual_depth, SAMPLED_DEPTH)
    depths[ranges(starts, ends - starts)] = np.concatenate([stretch.depths for stretch in stretches])
    sorts, is_unsteady = mapped.sorts.copy(), mapped.is_unsteady.copy()
    sorts[np.flatnonzero(depths[CELL // 2 :: CELL])] = ASSEMBLED
    for stretch in stretches:
        if stretch.has_arrived and stretch.depths.max() < _TWO_COPIES * usual_depth:
            is_unsteady[stretch.start // CELL : stretch.end // CELL + 1] = False

    variants = np.concatenate([stretch.variants for stretch in stretches])
    votes = np.concatenate([stretch.votes for stretch in stretches])
    voted = np.zeros((len(votes), 2, len(ALLELES), 2), np.int32)
    voted[:, :, ALTERNATIVE, READS], voted[:, :, OTHER, READS] = votes[..., AGREEING], votes[..., DISAGREEING]
    voted[..., EVIDENCE] = voted[..., READS] * _VOTE_EVIDENCE
    is_slip, is_disputed = (
        _is_lone_slip(variants, variants, mapped.is_unsteady),
        _is_disputed(mapped, variants, usual_depth),
    )
    is_replaced = (depths[mapped.candidates["position"]] > 0) | (depths[mapped.candidates["end"] - 1] > 0)
    is_replaced &= ~is_near(mapped.candidates, variants[is_slip], FLANK)  # a misread run may hide a SNP beside it
    is_replaced &= ~_is_lone_slip(mapped.candidates, variants, mapped.is_unsteady)
    is_replaced |= np.isin(mapped.candidates["position"], variants["position"][~is_slip])  # or it would rival itself
    is_kept = np.append(~is_replaced, ~is_slip)
    # Another sample's assembly could well have followed those other reads.
    is_unsteady |= widened(np.bincount(variants["position"][is_disputed & ~is_slip] // CELL, minlength=len(sorts)) > 0)
    table, support = np.concatenate([mapped.candidates, variants]), np.concatenate([mapped.support, voted])
    is_contradicted = np.append(mapped.is_contradicted, is_disputed & _is_in_repeat(variants, depths, usual_depth))
    order = np.lexsort((is_snp(table), table["position"]))
    kept = order[is_kept[order]]
    depths = np.maximum(depths, mapped.depths)
    return Evidence(table[kept], support[kept], is_contradicted[kept], depths, sorts, is_unsteady)


def gather_evidence(
    sampled: SampledGenome, genome: Genome, is_single_copy: Flags, usual_depth: float, share: float, workers: Workers
) -> Evidence:
    """`is_single_copy` is by cell, and `share` is the main strain's."""
    (batches, depths), codes = sampled, genome.codes()
    reads, ambiguity = admitted(batches, depths, usual_depth)
    found = find_candidates(reads, codes)
    support = weigh_candidates(reads, codes, found, workers)

    is_clipped, is_troubled, is_unsteady = find_trouble(batches, depths, found, support, 1 - share)
    is_repeated, is_thin = ambiguity > _REPEAT_AMBIGUITY, depths < _THIN * usual_depth
    sorts = np.select([is_repeated, is_thin, ~is_single_copy, is_troubled], [REPEATED, THIN, REPEATED, TROUBLED], SOUND)
    # Where reads are clipped, the few that are not have often been bent to fit, by a gap that the strain does not have.
    are_few = 2 * support[:, :, ALTERNATIVE, READS].sum(axis=1) < min(usual_depth, SAMPLED_DEPTH)
    is_bent = ~is_snp(found.table) & are_few & widened(is_clipped)[found.table["position"] // CELL]
    support[is_bent, :, OTHER] += support[is_bent, :, ALTERNATIVE]
    evidence = Evidence(found.table, support, np.zeros(len(support), bool), found.depths, sorts, is_unsteady)

    short = [batch for batch in batches if not batch.kind.is_long]  # long ones reach across by themselves
    if not short or usual_depth < _LEAST_ASSEMBLED_DEPTH or share < _LEAST_ASSEMBLED_SHARE:
        return evidence
    stretches = assemble(short, _flanks(genome, codes, found, sorts), is_troubled, workers)
    return _with_assembled(evidence, stretches, usual_depth) if stretches else evidence
