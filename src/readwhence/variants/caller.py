"""From the sampled reads of one genome to the genotype of its main strain."""

import math

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Floats, Ints
from readwhence.engine.jit import kernel
from readwhence.engine.workers import Workers
from readwhence.index.genome import Genome
from readwhence.profile.alignments import LONGEST_INDEL
from readwhence.profile.coordinates import PAGE
from readwhence.profile.read_sample import CELL, SampledGenome
from readwhence.strains.coverage import Coverage, known_positions
from readwhence.strains.fit import MainStrain
from readwhence.variants.candidates import is_snp
from readwhence.variants.evidence import ASSEMBLED, SORTS, Evidence, gather_evidence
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
from readwhence.variants.posteriors import HAS, LACKS, MEANINGS, MIXED, ONE_STRAND, posteriors
from readwhence.variants.realignment import ALTERNATIVE, OTHER, READS, conflict

_MOST_QUALITY = 99.0
_SURE = 0.999  # of a base, for it to be known
_FALSE_BASES = 1e-8  # for each known position: one genome in 30 has such a base
_ASSEMBLY_COPIES = 4  # reads that a base of an assembly stands for
_LEAST_OF_USUAL_DEPTH = 0.15  # under this, reads may all be leak or strays
_SLIPPERY = 4  # bases along which an indel can slide, for it to be of a kind of its own
_SITES_PER_POSITION = 3.0, 2.0, 0.05  # SNPs, other indels, and those in homopolymers and short repeats
_INDEL_FLANK = 10  # where one haplotype may be written with different SNPs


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
            if len(own := np.flatnonzero((kinds == kind) & (sorts == sort))):
                chances[own] = posteriors(evidence.support[own], positions[sort] * sites, shares, kind > 0, copies)
    _find_best_rivals(table, chances[:, HAS].copy(), rivals)
    chances[:, MIXED] += chances[:, HAS] * rivals
    chances[:, HAS] *= 1 - rivals
    return chances, rivals


def _fewest_reads(strain: MainStrain, variant_rate: float) -> int:
    """So many reads all show a wrong base too seldom to matter: by errors, or as another strain's."""
    error, wrong_strain = strain.noise.substitution / 3 + strain.noise.gap / 10, 1 - strain.share
    by_errors = math.log(_FALSE_BASES / 3) / math.log(error)
    by_others = math.log(_FALSE_BASES / variant_rate) / math.log(min(error + wrong_strain, 0.5))
    return math.ceil(max(by_errors, by_others))


def _is_too_thin(depths: Ints, usual_depth: float, share: float) -> Flags:
    """[cell]: whether the reads there may all be of other strains, in sequence that the main strain lacks."""
    others, own = usual_depth * (1 - share), usual_depth * share
    least = max(_LEAST_OF_USUAL_DEPTH * usual_depth, min(others + 4 * math.sqrt(others), others + own / 2))
    return np.asarray(np.maximum(depths, np.append(depths[1:], 0)) < least)


def _filters(chances: Floats, is_thin: Flags) -> Ints:
    is_sure = chances[:, HAS] >= 1 - 10 ** (-PASSING_QUALITY / 10)
    doubt = (chances * (np.arange(len(MEANINGS)) != HAS)).argmax(axis=1)  # the likeliest other meaning
    reasons = [is_thin, is_sure, doubt == MIXED, doubt == ONE_STRAND]
    return np.select(reasons, [LOW_DEPTH, PASS, MIXED_READS, STRAND_BIAS], LOW_QUALITY)


def _records(candidates: Ints, support: Ints, has: Floats, filters: Ints, depths: Ints) -> tuple[Ints, Bytes]:
    variants = np.zeros(len(candidates), VARIANT)
    for field in ("position", "deleted", "inserted"):
        variants[field] = candidates[field]
    variants["filter"], variants["reads"] = filters, support[:, :, :OTHER, READS]
    variants["quality"] = -10 * np.log10(np.maximum(1 - has, 10 ** (-_MOST_QUALITY / 10)))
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

    variant_rate = (np.count_nonzero(is_passed) + 1) / (np.count_nonzero(evidence.depths[::CELL]) * CELL + 1)
    is_known = evidence.depths >= math.ceil(_fewest_reads(strain, variant_rate) / copies)
    is_known &= known_positions(genome)[: genome.length] & by_position(~is_thin)
    doubtful = table[(rivals < _SURE) & (np.where(is_passed, chances[:, HAS], chances[:, LACKS]) < _SURE)]
    clear(is_known, doubtful["position"] - (doubtful["deleted"] == 0), doubtful["end"])

    is_comparable = is_known & by_position(is_single_copy & ~evidence.is_unsteady)
    indels = table[is_listed & ~is_snp(table)]
    clear(is_comparable, indels["position"] - _INDEL_FLANK, indels["end"] + _INDEL_FLANK)
    records = _records(
        table[is_listed], evidence.support[is_listed], chances[is_listed, HAS], filters[is_listed], sampled.depths
    )
    masks = is_known, is_comparable, by_position(coverage.is_present, PAGE)
    return Genotype(genome, strain.share, *records, *map(packed, masks))
