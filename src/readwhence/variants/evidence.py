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
from readwhence.variants.haplotype import weigh_candidates
from readwhence.variants.reads import admitted
from readwhence.variants.realignment import ALLELES, ALTERNATIVE, EVIDENCE, MOST_EVIDENCE, OTHER, READS
from readwhence.variants.trouble import find_trouble

# How far a cell's reads can be trusted. Artefacts are far commoner in some, so each sort has priors of its own.
SOUND, ASSEMBLED, TROUBLED, REPEATED = SORTS = range(4)

_REPEAT_AMBIGUITY = 0.25  # of a cell's reads, that may belong elsewhere
_LEAST_ASSEMBLED_DEPTH = 4
_LEAST_ASSEMBLED_SHARE = 0.85  # of the main strain; past that, every site of another strain would stop an extension
_TWO_COPIES = 1.8  # times the usual depth
_VOTE_EVIDENCE = 3 * MOST_EVIDENCE // 4  # a vote ignores the base's quality


class Evidence(NamedTuple):
    candidates: Ints  # of CANDIDATE, in order
    support: Ints  # [candidate, strand, allele, READS or EVIDENCE]
    depths: Ints  # [position]: the reads that count there
    sorts: Ints  # [cell]
    is_unsteady: Flags  # [cell]: other reads of the same strain could well give other calls


def _flanks(genome: Genome, codes: Bytes, found: Candidates, sorts: Ints) -> Flanks:
    is_plain = (found.depths > 1) & (codes != N) & np.repeat(sorts != REPEATED, CELL)[: len(codes)]
    likely = found.table[found.read_shares > 0.4]
    clear(is_plain, likely["position"] - 1, likely["end"] + 1)
    draft, snps = codes.copy(), likely[is_snp(likely)]
    draft[snps["position"]] = snps["bases"][:, 0]
    return Flanks(codes, draft, is_plain, starts_of(genome.contig_lengths))


def _with_assembled(evidence: Evidence, stretches: Sequence[Assembled], usual_depth: float) -> Evidence:
    """An assembled stretch takes the place of the mapped reads there."""
    table, support, depths, sorts, is_unsteady = evidence
    starts, ends = np.array([(stretch.start, stretch.end) for stretch in stretches]).T
    positions, is_assembled = ranges(starts, ends - starts), np.zeros(len(depths), bool)
    is_assembled[positions] = True
    depths[positions] = np.maximum(depths[positions], np.concatenate([stretch.depths for stretch in stretches]))
    is_kept = ~is_assembled[table["position"]] & ~is_assembled[table["end"] - 1]
    sorts[np.flatnonzero(is_assembled[CELL // 2 :: CELL])] = ASSEMBLED
    for stretch in stretches:
        if stretch.has_arrived and stretch.depths.max() < _TWO_COPIES * min(usual_depth, SAMPLED_DEPTH):
            is_unsteady[stretch.start // CELL : stretch.end // CELL + 1] = False

    votes = np.concatenate([stretch.votes for stretch in stretches])
    voted = np.zeros((len(votes), 2, len(ALLELES), 2), np.int32)
    voted[:, :, ALTERNATIVE, READS], voted[:, :, OTHER, READS] = votes[..., AGREEING], votes[..., DISAGREEING]
    voted[..., EVIDENCE] = voted[..., READS] * _VOTE_EVIDENCE
    table = np.concatenate([table[is_kept], *(stretch.variants for stretch in stretches)])
    order = np.lexsort((is_snp(table), table["position"]))
    return Evidence(table[order], np.concatenate([support[is_kept], voted])[order], depths, sorts, is_unsteady)


def gather_evidence(
    sampled: SampledGenome, genome: Genome, is_single_copy: Flags, usual_depth: float, share: float, workers: Workers
) -> Evidence:
    """`is_single_copy` is by cell, and `share` is the main strain's."""
    (batches, depths), codes = sampled, genome.codes()
    reads, ambiguity = admitted(batches, depths, usual_depth)
    found = find_candidates(reads, codes)
    support = weigh_candidates(reads, codes, found, workers)

    is_clipped, is_troubled, is_unsteady = find_trouble(batches, depths, found, support, 1 - share)
    sorts = np.select([~is_single_copy | (ambiguity > _REPEAT_AMBIGUITY), is_troubled], [REPEATED, TROUBLED], SOUND)
    # Where reads are clipped, those that are not have often been bent to fit, by a gap that the strain does not have.
    is_bent = ~is_snp(found.table) & widened(is_clipped)[found.table["position"] // CELL]
    support[is_bent, :, OTHER] += support[is_bent, :, ALTERNATIVE]
    evidence = Evidence(found.table, support, found.depths, sorts, is_unsteady)

    short = [batch for batch in batches if not batch.kind.is_long]  # long ones reach across by themselves
    if not short or usual_depth < _LEAST_ASSEMBLED_DEPTH or share < _LEAST_ASSEMBLED_SHARE:
        return evidence
    stretches = assemble(short, _flanks(genome, codes, found, sorts), is_troubled, workers)
    return _with_assembled(evidence, stretches, usual_depth) if stretches else evidence
