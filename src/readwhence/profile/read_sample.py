"""A random sample of a sample's alignments, to a bounded depth, in which variants are weighed.

Each read draws the greatest depth at which it stays. The draw knows nothing of its bases, so the sample favours no
allele, and no part of the input.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Flags, Ints
from readwhence.engine.jit import kernel
from readwhence.formats.read_kinds import ReadKind
from readwhence.hmm.model import Model
from readwhence.profile.alignments import Alignments, chosen_from

SAMPLED_DEPTH = 40
CELL = 32  # positions for which one depth is kept

_DEEPEST = np.iinfo(np.uint16).max
_GROWTH_BEFORE_THINNING = 1.15


class Batch(NamedTuple):
    alignments: Alignments
    model: Model
    kind: ReadKind


class SampledGenome(NamedTuple):
    """The reads of one genome, with positions counted from its start."""

    batches: list[Batch]
    depths: Ints  # [cell + 1]: of all molecules, sampled or not


def models_of(batches: Iterable[Batch]) -> list[Model]:
    return list({id(batch.model): batch.model for batch in batches}.values())


@kernel
def count_depths(table: Ints, is_counted: Flags, depths: Ints) -> None:
    """Add, for each cell, the molecules that cover its first position."""
    for number, alignment in enumerate(table):
        if is_counted[number]:
            start, end = alignment.start + max(alignment.overlap, 0), alignment.end + min(alignment.overlap, 0)
            for cell in range((start + CELL - 1) // CELL, (end + CELL - 1) // CELL):
                depths[cell] += 1


@kernel
def _find_staying(table: Ints, depths: Ints, stays: Flags) -> None:
    """A read stays for the sake of the thinnest place that it covers."""
    for number, alignment in enumerate(table):
        least = _DEEPEST
        for cell in range((alignment.start + CELL - 1) // CELL, (alignment.end + CELL - 1) // CELL):
            least = min(least, depths[cell])
        stays[number] &= least <= alignment.most_depth


class ReadSample:
    def __init__(self, positions: int) -> None:
        self.depths = np.zeros(positions // CELL + 1, np.int32)
        self._batches: list[Batch] = []
        self._random = np.random.default_rng(0)
        self._kept = self._kept_when_thinned = 0

    def add(self, batch: Batch, is_molecule: Flags) -> None:
        table = batch.alignments.table
        table["most_depth"] = np.minimum(SAMPLED_DEPTH / (1 - self._random.random(len(table))), _DEEPEST)
        count_depths(table, is_molecule, self.depths)
        self._batches.append(self._thinned(batch, is_molecule))
        kept = len(self._batches[-1].alignments.table)
        self._kept += kept
        is_deep = kept < 0.9 * np.count_nonzero(is_molecule)
        if is_deep and self._kept > _GROWTH_BEFORE_THINNING * self._kept_when_thinned:
            self.thin()

    def thin(self) -> None:
        """Drop the reads that were kept when the depth was less."""
        for number, batch in enumerate(self._batches):
            self._batches[number] = self._thinned(batch, np.ones(len(batch.alignments.table), bool))
        self._kept = self._kept_when_thinned = sum(len(batch.alignments.table) for batch in self._batches)

    def of_genome(self, start: int, end: int) -> SampledGenome:
        batches = []
        for batch in self._batches:
            starts = batch.alignments.table["start"]
            own = chosen_from(batch.alignments, (starts >= start) & (starts < end))
            own.table["start"] -= np.uint32(start)
            own.table["end"] -= np.uint32(start)
            if len(own.table):
                batches.append(batch._replace(alignments=own))
        return SampledGenome(batches, np.append(self.depths[start // CELL : end // CELL], 0))

    def _thinned(self, batch: Batch, is_wanted: Flags) -> Batch:
        stays = is_wanted.copy()
        _find_staying(batch.alignments.table, self.depths, stays)
        return batch._replace(alignments=chosen_from(batch.alignments, stays))
