"""Variants of the stretches where reads map badly, by assembling across each from its sound flanks.

There, a strain's reads are clipped, or fit another gene of the family better. Its own sequence is still unique.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Ints, ranges, runs_of, starts_of, widened
from readwhence.engine.dna import reverse_complement_codes
from readwhence.engine.workers import Workers
from readwhence.hmm.reads import RUNS
from readwhence.profile.alignments import FAR, Alignments, chosen_from
from readwhence.profile.error_chances import doubtful_run
from readwhence.profile.read_sample import CELL, Batch, models_of
from readwhence.variants.contig_variants import ANCHOR, Assembled, ContigAligner
from readwhence.variants.extension import Extension, ReadPool, extend, pool_of
from readwhence.variants.trouble import clipped_ends

_RUN_UP = 2  # cells between an anchor and the trouble
_KNOWN_FLANK = 160  # bases beyond an anchor, by which its own reads are told from those of a repeat
_SPARE_BASES, _MOST_BASES = 200, 6000  # of an extension: beyond the length of its region, and at all
_SHARES_PER_THREAD = 4


class Flanks(NamedTuple):
    """What is known before assembling."""

    genome: Bytes
    draft: Bytes  # the genome with the strain's likely SNPs
    is_plain: Flags  # [position]: the strain surely has the genome's base, in one copy
    contig_starts: Ints


def _regions(is_troubled: Flags, flanks: Flanks) -> Ints:
    """[region, (start, end)]: from the last anchor before some trouble to the first after it."""
    is_plain = flanks.is_plain & ~np.repeat(widened(is_troubled, _RUN_UP), CELL)[: len(flanks.is_plain)]
    is_plain[flanks.contig_starts[:-1]] = False
    starts, ends = runs_of(is_plain).T
    starts, ends = starts[ends - starts >= ANCHOR], ends[ends - starts >= ANCHOR]
    troubled_before = starts_of(is_troubled)
    has_trouble = troubled_before[starts[1:] // CELL] > troubled_before[ends[:-1] // CELL]
    return np.column_stack([ends[:-1] - ANCHOR, starts[1:] + ANCHOR])[has_trouble]


def _reads_for(is_in_region: Flags, alignments: Alignments) -> Alignments:
    """Those that reach into a region, and those that may be of one: the far and the clipped."""
    table = alignments.table
    is_wanted = is_in_region[table["start"] // CELL] | is_in_region[table["end"] // CELL] | (table["tier"] == FAR)
    return chosen_from(alignments, is_wanted | clipped_ends(alignments).any(axis=0))


def _joined(from_left: Assembled, from_right: Assembled) -> list[Assembled]:
    """Two extensions that pass each other are of two copies. They are cut where that leaves the fewest variants."""
    if from_right.start >= from_left.end:
        return [from_left, from_right]
    cuts = np.arange(from_right.start, from_left.end + 1)
    kept_left = np.searchsorted(from_left.variants["position"], cuts)
    kept_right = len(from_right.variants) - np.searchsorted(from_right.variants["end"], cuts)
    best = cuts[kept_left + kept_right == (kept_left + kept_right).min()]
    cut = int(best[len(best) // 2])
    return [from_left.between(from_left.start, cut), from_right.between(cut, from_right.end)]


def _across(low: int, high: int, pool: ReadPool, flanks: Flanks, aligner: ContigAligner) -> list[Assembled]:
    """From the left anchor and, if that does not arrive, from the right one. They may be on different contigs."""
    first, last = flanks.genome[low : low + ANCHOR], flanks.genome[high - ANCHOR : high]
    before, after = flanks.draft[max(low - _KNOWN_FLANK, 0) : low], flanks.draft[high : high + _KNOWN_FLANK]
    most = min(high - low + _SPARE_BASES, _MOST_BASES)
    left_contig, right_contig = np.searchsorted(flanks.contig_starts, [low, high - 1], "right")
    contig = extend(pool, before, first, last, most)
    from_left = aligner.variants_of(contig, low, min(high, flanks.contig_starts[left_contig]), from_left=True)
    if from_left.has_arrived and left_contig == right_contig:
        return [from_left]
    flank, anchor, goal = map(reverse_complement_codes, (after, last, first))
    bases, votes = extend(pool, flank, anchor, goal, most)
    contig = Extension(reverse_complement_codes(bases), votes[::-1, ::-1])
    from_right = aligner.variants_of(contig, max(low, flanks.contig_starts[right_contig - 1]), high, from_left=False)
    return _joined(from_left, from_right) if from_right.end > from_right.start else [from_left]


def assemble(batches: Sequence[Batch], flanks: Flanks, is_troubled: Flags, workers: Workers) -> list[Assembled]:
    """`is_troubled` is by cell."""
    regions, is_in_region = _regions(is_troubled, flanks), np.zeros(len(is_troubled), bool)
    if not len(regions):
        return []
    first_cells, last_cells = regions.T // CELL
    is_in_region[ranges(first_cells, last_cells - first_cells + 1)] = True
    reads = list(workers.map(lambda batch: _reads_for(is_in_region, batch.alignments), batches))
    misreads_runs = any(doubtful_run(model) < RUNS for model in models_of(batches))
    pool, aligner = pool_of(reads, flanks.genome, misreads_runs), ContigAligner(flanks.genome)

    def across_each(some: Ints) -> list[Assembled]:
        return [stretch for low, high in some.tolist() for stretch in _across(low, high, pool, flanks, aligner)]

    parts = workers.map(across_each, np.array_split(regions, _SHARES_PER_THREAD * workers.threads))
    return [stretch for part in parts for stretch in part if stretch.end > stretch.start]
