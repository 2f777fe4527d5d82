"""The cells of a genome in which the mapped reads cannot be taken at their word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Flags, Ints, widened
from readwhence.engine.statistics import poisson_deviance, poisson_surprise
from readwhence.profile.alignments import INSERTED_BASE, Alignments, kind_of
from readwhence.profile.read_sample import CELL, SAMPLED_DEPTH, Batch
from readwhence.variants.candidates import Candidates, is_snp
from readwhence.variants.haplotype import is_near
from readwhence.variants.realignment import ALTERNATIVE, FLANK, OTHER, READS

_SHORTEST_CLIP = 5
_CLIPPED_SHARE = 0.1  # of the depth, that must be clipped within a cell
_SURPRISE = 8.0  # nats, of a count: chance gives that to one cell in some ten thousand
_DISPUTED = 0.2  # of a candidate's reads, against the rest
_DISPUTED_GAP = 0.35  # the same for one base more or less, which noisy reads often get wrong
_DENSE = 5  # variants in a cell
_DEVIATIONS_PER_MEDIAN_DEVIATION = 1.48


class Trouble(NamedTuple):
    """[cell]."""

    is_clipped: Flags
    is_troubled: Flags  # in any way, so that assembling may do better
    is_unsteady: Flags  # other reads of the same strain could well give other SNPs


def clipped_ends(alignments: Alignments) -> Flags:
    """[start or end, alignment]."""
    ends = alignments.table["end_operation"].astype(np.int64)
    starts = np.append(0, ends)[:-1]
    inner = np.array([starts + _SHORTEST_CLIP - 1, ends - _SHORTEST_CLIP]).clip(starts, ends - 1)
    return np.asarray(np.all(kind_of(alignments.operations[np.array([[starts, ends - 1], inner])]) == INSERTED_BASE, 0))


def _is_often_clipped(batches: Sequence[Batch], depths: Ints) -> Flags:
    cells = [np.zeros(0, np.uint32)]
    for alignments in (batch.alignments for batch in batches):
        cells.append(np.array([alignments.table["start"], alignments.table["end"]])[clipped_ends(alignments)] // CELL)
    clipped = np.bincount(np.concatenate(cells), minlength=len(depths))
    usual = (clipped.sum() + 1) / (np.count_nonzero(depths) + 1)  # adapters and poor ends are clipped anywhere
    is_common = clipped >= _CLIPPED_SHARE * np.minimum(depths, SAMPLED_DEPTH)
    return np.asarray(is_common & (poisson_surprise(clipped, usual) > _SURPRISE))


def _is_shallow(depths: Ints) -> Flags:
    """For the sample's own unevenness."""
    usual = float(np.median(depths)) + 1e-9
    dispersion = max((_DEVIATIONS_PER_MEDIAN_DEVIATION * float(np.median(np.abs(depths - usual)))) ** 2 / usual, 1)
    return np.asarray((2 * depths < usual) & (poisson_deviance(depths, usual) > _SURPRISE * dispersion))


def _is_disputed(candidates: Ints, support: Ints, other_strains: float) -> Flags:
    reads = support[..., READS].sum(axis=1)
    total = reads.sum(axis=1)
    is_one_base = candidates["deleted"] + candidates["inserted"] == 1
    least = np.maximum((np.where(is_one_base, _DISPUTED_GAP, _DISPUTED) + other_strains) * total, 2)
    dissenting = np.minimum(reads[:, ALTERNATIVE], total - reads[:, ALTERNATIVE])
    return np.asarray((dissenting >= least) | (reads[:, OTHER] >= least))


def _complex_indels(variants: Ints) -> Ints:
    """Those of several bases, or with a neighbour: reads often have a gap in some other place for them."""
    indels = variants[~is_snp(variants)]
    is_complex = is_near(indels, variants[is_snp(variants)], FLANK) | (indels["deleted"] + indels["inserted"] > 1)
    is_complex[1:] |= indels["position"][1:] < indels["end"][:-1] + FLANK
    return np.asarray(indels[is_complex])


def find_trouble(batches: Sequence[Batch], depths: Ints, found: Candidates, support: Ints, others: float) -> Trouble:
    """`depths` are those of all reads, and `others` is the share of the species that is not the main strain."""

    def by_cell(candidates: Ints) -> Ints:
        return np.bincount(candidates["position"] // CELL, minlength=len(depths))

    is_clipped, is_shallow = _is_often_clipped(batches, depths), np.zeros(len(depths), bool)
    is_shallow[: -(-len(found.depths) // CELL)] = _is_shallow(found.depths[::CELL])
    disputed = found.table[_is_disputed(found.table, support, others)]
    likely = found.table[2 * support[:, :, ALTERNATIVE, READS].sum(axis=1) > support[..., READS].sum(axis=(1, 2))]
    # One disputed SNP is an error that recurs. Several together are the reads of another copy.
    is_contested = np.convolve(by_cell(disputed[is_snp(disputed)]), [1, 1, 1])[1:-1] > 1
    is_unsteady = is_clipped | is_shallow | is_contested | (by_cell(likely) >= _DENSE)
    is_troubled = is_unsteady | (by_cell(disputed) > 0) | (by_cell(_complex_indels(likely)) > 0)
    return Trouble(is_clipped, is_troubled, widened(is_unsteady, 2))
