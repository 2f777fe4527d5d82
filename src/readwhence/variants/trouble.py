"""The cells of a genome in which the mapped reads cannot be taken at their word."""

from collections.abc import Sequence

import numpy as np

from readwhence.engine.arrays import Flags, Ints
from readwhence.engine.statistics import poisson_deviance, poisson_surprise
from readwhence.profile.alignments import INSERTED_BASE, Alignments, kind_of
from readwhence.profile.read_sample import CELL, SAMPLED_DEPTH, Batch
from readwhence.variants.candidates import Candidates, is_snp
from readwhence.variants.haplotype import is_near
from readwhence.variants.realignment import ALTERNATIVE, FLANK, OTHER, READS

_SHORTEST_CLIP = 5
_CLIPPED_SHARE = 0.1  # of the depth, that must be clipped within a cell
_SURPRISE = 8.0  # nats, of a depth: chance gives that to one cell in some ten thousand
_DISPUTED = 0.2  # of a candidate's reads, against the rest
_DISPUTED_GAP = 0.35  # the same for one base more or less, which noisy reads often get wrong
_DENSE = 5  # variants in a cell


def clipped_ends(alignments: Alignments) -> Flags:
    """[start or end, alignment]."""
    ends = alignments.table["end_operation"].astype(np.int64)
    starts = np.append(0, ends)[:-1]
    outermost = np.array([starts, ends - 1])
    inner = np.array([starts + _SHORTEST_CLIP - 1, ends - _SHORTEST_CLIP]).clip(starts, ends - 1)
    return np.asarray(
        (kind_of(alignments.operations[outermost]) == INSERTED_BASE)
        & (kind_of(alignments.operations[inner]) == INSERTED_BASE)
    )


def is_often_clipped(batches: Sequence[Batch], depths: Ints) -> Flags:
    cells = [np.zeros(0, np.uint32)]
    for alignments in (batch.alignments for batch in batches):
        cells.append(np.array([alignments.table["start"], alignments.table["end"]])[clipped_ends(alignments)] // CELL)
    clipped = np.bincount(np.concatenate(cells), minlength=len(depths))
    usual = (clipped.sum() + 1) / np.count_nonzero(depths)  # adapters and poor ends are clipped anywhere
    return np.asarray(
        (clipped >= _CLIPPED_SHARE * np.minimum(depths, SAMPLED_DEPTH)) & (poisson_surprise(clipped, usual) > _SURPRISE)
    )


def _is_disputed(candidates: Ints, support: Ints, other_strains: float) -> Flags:
    reads = support[..., READS].sum(axis=1)
    total = reads.sum(axis=1)
    is_one_base = candidates["deleted"] + candidates["inserted"] == 1
    least = np.maximum((np.where(is_one_base, _DISPUTED_GAP, _DISPUTED) + other_strains) * total, 2)
    dissenting = np.minimum(reads[:, ALTERNATIVE], total - reads[:, ALTERNATIVE])
    return np.asarray((dissenting >= least) | (reads[:, OTHER] >= least))


def find_trouble(found: Candidates, support: Ints, cells: int, other_strains: float) -> Flags:
    """Reads are too few there, or they disagree, or the strain is so diverged that some will not map."""
    table, sampled, is_troubled = found.table, found.depths[::CELL], np.zeros(cells, bool)
    expected = float(np.median(sampled))
    is_troubled[: len(sampled)] |= (2 * sampled < expected) & (poisson_deviance(sampled, expected + 1e-9) > _SURPRISE)
    is_troubled[table["position"][_is_disputed(table, support, other_strains)] // CELL] = True
    likely = table[2 * support[:, :, ALTERNATIVE, READS].sum(axis=1) > support[..., READS].sum(axis=(1, 2))]
    is_troubled |= np.bincount(likely["position"] // CELL, minlength=cells) >= _DENSE
    indels = likely[~is_snp(likely)]
    is_crowded = is_near(indels, likely[is_snp(likely)], FLANK) | (indels["deleted"] + indels["inserted"] > 1)
    is_crowded[1:] |= indels["position"][1:] < indels["end"][:-1] + FLANK
    is_troubled[indels["position"][is_crowded] // CELL] = True
    return is_troubled
