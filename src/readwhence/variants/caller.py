"""From the sampled reads of one genome to the genotype of its main strain."""

import math

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Floats, Ints, widened
from readwhence.engine.jit import kernel
from readwhence.engine.workers import Workers
from readwhence.index.genome import Genome
from readwhence.profile.alignments import LONGEST_INDEL
from readwhence.profile.coordinates import PAGE
from readwhence.profile.read_sample import CELL, SampledGenome
from readwhence.strains.coverage import Coverage, known_positions
from readwhence.strains.fit import MainStrain
from readwhence.variants.candidates import is_snp
from readwhence.variants.evidence import ASSEMBLED, SORTS, SOUND, Evidence, gather_evidence
from readwhence.variants.genotype import (
    LOW_DEPTH,
    LOW_QUALITY,
    MIXED_READS,
    PASS,
    PASSING_QUALITY,
    STRAND_BIAS,
    VARIANT,
    Genotype,
    clear,
    packed,
)
from readwhence.variants.haplotype import is_near
from readwhence.variants.posteriors import HAS, LACKS, MEANINGS, MIXED, ONE_STRAND, Kind, posteriors
from readwhence.variants.realignment import ALTERNATIVE, FLANK, OTHER, READS, conflict

# By sort of cell: how often a call that the reads leave in no doubt is not one that aligning whole genomes gives.
_MISPLACED = np.select([np.equal(SORTS, SOUND), np.equal(SORTS, ASSEMBLED)], [1e-4, 1e-3], 9e-3)
_OF_ANOTHER_COPY = 0.4  # the same, for a call that is contradicted
_SURE = 0.999  # that a base is not the other allele, for it to be known
_OUTVOTED = 0.99  # the chance of a conflicting candidate, at which that one alone decides what is known
_FALSE_BASES = 0.02  # that a genome may be expected to have among its known ones
_LEAST_READS = 2, 3  # however good they are, since fewer may be misplaced: for the reference's base, and for another
_ASSEMBLY_COPIES = 4  # reads that a base of an assembly stands for
_UNSEEN_LEAK = 0.005  # of a sample's reads, that may be another strain's without the fit showing it
_SLIPPERY = 4  # bases along which an indel can slide, for it to be of a kind of its own
_SITES_PER_POSITION = 3.0, 2.0, 0.05  # SNPs, other indels, and those in homopolymers and short repeats
_PRIOR_VARIANTS, _PRIOR_IN_TROUBLE = (
    (100, 5, 5),
    0.1,
)  # of those kinds, and the share of that elsewhere than in sound cells
_INDEL_FLANKS = 3, 10  # beside one that passes and stands alone, and any other: SNPs there may be its misreading


@kernel
def _find_best_rivals(candidates: Ints, chances: Floats, rivals: Floats) -> None:
    """For each candidate, the highest of the `chances` of those that it conflicts with."""
    for number, own in enumerate(candidates):
        for other in range(number + 1, len(candidates)):
            if candidates[other].position > own.position + own.deleted:
                break
            if conflict(own, candidates[other]):
                rivals[number], rivals[other] = max(rivals[number], chances[other]), max(rivals[other], chances[number])


def _chances(evidence: Evidence, strain: MainStrain, copies: int) -> tuple[Floats, Floats]:
    """[candidate, meaning]; and for each, the chance that the main strain has another in its place."""
    table, sampled = evidence.candidates, evidence.depths[::CELL]
    kinds = np.where(is_snp(table), 0, 1 + (table["end"] - table["position"] - table["deleted"] >= _SLIPPERY))
    sorts, shares = evidence.sorts[table["position"] // CELL], (strain.share, strain.other_shares)
    positions = CELL * np.bincount(evidence.sorts[: len(sampled)][sampled > 0], minlength=len(SORTS))
    chances, rivals = np.zeros((len(table), len(MEANINGS))), np.zeros(len(table))
    for sort in SORTS:
        for kind, sites in enumerate(_SITES_PER_POSITION):
            prior = _PRIOR_VARIANTS[kind] * (1 if sort in (SOUND, ASSEMBLED) else _PRIOR_IN_TROUBLE)
            if len(own := np.flatnonzero((kinds == kind) & (sorts == sort))):
                chances[own] = posteriors(
                    evidence.support[own], Kind(kind > 0, positions[sort] * sites, prior), shares, copies
                )
    _find_best_rivals(table, chances[:, HAS].copy(), rivals)
    for doubt in (rivals, _OF_ANOTHER_COPY * evidence.is_contradicted):
        chances[:, MIXED] += chances[:, HAS] * doubt
        chances[:, HAS] *= 1 - doubt
    return chances, rivals


def _fewest_reads(positions: Ints, sites_per_position: float, wrong_read: float) -> int:
    """The least depth at which the reads of a site are too seldom all wrong to matter. `positions` is by depth."""
    wrong_sites = sites_per_position * positions * min(wrong_read, 0.5) ** np.arange(len(positions))
    return int(np.count_nonzero(np.cumsum(wrong_sites[::-1]) > _FALSE_BASES))


def _needed_depths(depths: Ints, strain: MainStrain, variants: int, copies: int) -> tuple[int, int, float]:
    """The depths at which a reference base and a variant are known, and the share of the former that has the latter.

    Only a variant's site can be taken wrongly for the reference's base, whereas any site can seem to be a variant.
    """
    positions = CELL * np.bincount(depths[::CELL], minlength=2)
    error = (strain.noise.substitution / 3 + strain.noise.gap / 10) ** copies
    positions[0], variant_rate = 0, (variants + 1) / (positions[1:].sum() + 1)
    least_for_reference, least_for_variant = (math.ceil(reads / copies) for reads in _LEAST_READS)
    for_reference = max(_fewest_reads(positions, variant_rate, error + 1 - strain.share), least_for_reference)
    for_variant = max(_fewest_reads(positions, 3, error), for_reference, least_for_variant)
    return (
        for_reference,
        for_variant,
        float((positions[for_variant:].sum() + 1) / (positions[for_reference:].sum() + 1)),
    )


def _is_too_thin(depths: Ints, usual_depth: float, share: float) -> Flags:
    """[cell]: whether the reads there may all be of other strains, in sequence that the main strain lacks."""
    others, own = usual_depth * max(1 - share, _UNSEEN_LEAK), usual_depth * share
    return np.asarray(np.maximum(depths, np.append(depths[1:], 0)) < others + min(4 * math.sqrt(others), own / 2))


def _filters(chances: Floats, is_thin: Flags) -> Ints:
    is_sure = chances[:, HAS] >= 1 - 10 ** (-PASSING_QUALITY / 10)
    doubt = (chances * (np.arange(len(MEANINGS)) != HAS)).argmax(axis=1)  # the likeliest other meaning
    reasons = [is_thin, is_sure, doubt == MIXED, doubt == ONE_STRAND]
    return np.select(reasons, [LOW_DEPTH, PASS, MIXED_READS, STRAND_BIAS], LOW_QUALITY)


def _records(candidates: Ints, support: Ints, wrong: Floats, filters: Ints, depths: Ints) -> tuple[Ints, Bytes]:
    variants = np.zeros(len(candidates), VARIANT)
    for field in ("position", "deleted", "inserted"):
        variants[field] = candidates[field]
    variants["filter"], variants["reads"] = filters, support[:, :, :OTHER, READS]
    variants["quality"] = -10 * np.log10(wrong)
    nearest_cells = (candidates["position"] + CELL // 2) // CELL
    variants["depth"] = np.maximum(depths[nearest_cells], variants["reads"].sum(axis=(1, 2)))
    return variants, candidates["bases"][np.arange(LONGEST_INDEL) < candidates["inserted"][:, None]]


def call_variants(
    sampled: SampledGenome, genome: Genome, strain: MainStrain, coverage: Coverage, workers: Workers
) -> Genotype:
    def by_position(flags: Flags, size: int = CELL) -> Flags:
        return np.repeat(flags, size)[: genome.length]

    is_single_copy = np.append(np.repeat(coverage.is_single_copy, PAGE // CELL), False)
    usual_depth = float(sampled.depths[is_single_copy].sum() / max(np.count_nonzero(is_single_copy), 1))
    copies = _ASSEMBLY_COPIES if all(batch.kind.is_assembly for batch in sampled.batches) else 1
    evidence = gather_evidence(sampled, genome, is_single_copy, usual_depth, strain.share, workers)
    table, (chances, rivals) = evidence.candidates, _chances(evidence, strain, copies)
    is_thin = _is_too_thin(sampled.depths, usual_depth, strain.share) & (evidence.sorts != ASSEMBLED)
    filters = _filters(chances, is_thin[table["position"] // CELL])
    is_passed = filters == PASS
    is_repeated_snp = is_snp(table) & (evidence.support[:, :, ALTERNATIVE, READS].sum(axis=1) > 1)
    is_listed = is_passed | ((chances[:, LACKS] < np.where(is_repeated_snp, _SURE, 0.5)) & (rivals < 0.5))

    for_reference, for_variant, share_deep = _needed_depths(evidence.depths, strain, int(is_passed.sum()), copies)
    is_known = (evidence.depths >= for_reference) & known_positions(genome)[: genome.length] & by_position(~is_thin)
    is_deep, is_steady = evidence.depths[table["position"]] >= for_variant, is_single_copy & ~evidence.is_unsteady
    if copies > 1:  # an assembly has each base once, so more are copies that the reference lacks
        is_steady &= ~widened(sampled.depths > 1)
    is_sure = is_passed & is_deep & (chances[:, LACKS] < 1 - _SURE)
    # Doubt takes out the sites of SNPs, and seldom any other. Distances must know how many SNPs it has cost.
    is_expected = is_snp(table) & is_deep & is_known[table["position"]] & is_steady[table["position"] // CELL]
    sensitivity = share_deep * (chances[is_expected & is_sure, HAS].sum() + 1) / (chances[is_expected, HAS].sum() + 1)
    winners = np.zeros(len(table))  # of two rivals that both seemed sure, neither outvotes the other
    _find_best_rivals(table, chances[:, HAS].copy(), winners)
    doubtful = table[~is_sure & (chances[:, LACKS] < _SURE) & (winners < _OUTVOTED)]
    clear(is_known, doubtful["position"] - (doubtful["deleted"] == 0), doubtful["end"])

    is_comparable = is_known & by_position(is_steady)
    is_indel = is_listed & ~is_snp(table)
    is_alone = ~is_near(table[is_indel], table[is_listed & is_snp(table)], FLANK)
    flanks = np.where(is_passed[is_indel] & is_alone, *_INDEL_FLANKS)
    clear(is_comparable, table["position"][is_indel] - flanks, table["end"][is_indel] + flanks)
    wrong = np.maximum(1 - chances[:, HAS], _MISPLACED[evidence.sorts[table["position"] // CELL]])
    records = _records(
        table[is_listed], evidence.support[is_listed], wrong[is_listed], filters[is_listed], sampled.depths
    )
    masks = is_known, is_comparable, by_position(coverage.is_present, PAGE)
    return Genotype(genome, strain.share, float(sensitivity), *records, *map(packed, masks))
