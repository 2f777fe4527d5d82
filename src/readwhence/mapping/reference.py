"""The genomes in use, laid out for the kernels.

All contigs lie in one array, with padding between them, followed by the reverse complement of it all. A
*place* is an index into that array, so every alignment runs forward, and a *strand* is one side of one contig.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, Record, int64, starts_of
from readwhence.engine.jit import inline
from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.hmm.paths import OUTSIDE
from readwhence.index.database import Database
from readwhence.index.genome import Genome
from readwhence.index.seeds import Seeds, mirror_and_list_seeds, seed_table

PADDING = 160  # more than a band and a vector
MAX_BASES = 2_000_000_000  # places are 32-bit
STRAND_START, STRAND_END, STRAND_GENOME = range(3)


class Strands(NamedTuple):
    bases: Bytes
    table: Ints  # [strand, column], in order of place; contig c is strand c


@inline
def strand_at(strands: Strands, place: int) -> int:
    low, size = 0, len(strands.table)
    while size > 1:
        half = size // 2
        low += half if strands.table[low + half, STRAND_START] <= place else 0
        size -= half
    return low


@inline
def forward_span(strands: Strands, hit: Record) -> tuple[int, int, int]:
    """A hit's contig, and its start and end as places on the forward strand."""
    if hit.strand < len(strands.table) // 2:
        return int64(hit.strand), hit.start, hit.end
    return len(strands.table) - 1 - hit.strand, len(strands.bases) - hit.end, len(strands.bases) - hit.start


@dataclass(frozen=True)
class Reference:
    genomes: list[Genome]
    strands: Strands
    seeds: Seeds
    ambiguous: Ints  # [run, (place, length, letter)], on the forward strands

    @property
    def contigs(self) -> Ints:
        return self.strands.table[: len(self.strands.table) // 2]


def _lay_out(genome: Genome, starts: Ints, bases: Bytes) -> tuple[Ints, Ints]:
    """Put a genome in `bases`, with its contigs at `starts`. Return its seeds and its ambiguous runs."""
    codes, offsets = genome.codes(), starts_of(genome.contig_lengths)
    runs = genome.ambiguous.reshape(-1, 3).astype(np.int64)
    for start, first, last in zip(starts, offsets, offsets[1:], strict=False):
        bases[start : start + last - first] = codes[first:last]
    entries = mirror_and_list_seeds(bases, starts[0], starts[-1] + genome.contig_lengths[-1])
    runs[:, 0] += (starts - offsets[:-1])[np.searchsorted(offsets, runs[:, 0], "right") - 1]
    return entries, runs


def _sorted_in_halves(entries: Ints, workers: Workers) -> Ints:
    if workers.threads > 1 and len(entries) > 1 << 20:
        entries.partition(len(entries) // 2)
        list(workers.map(np.ndarray.sort, np.split(entries, [len(entries) // 2])))
    else:
        entries.sort()
    return entries


def _build(genomes: list[Genome], workers: Workers) -> Reference:
    lengths = np.concatenate([genome.contig_lengths for genome in genomes])
    owners = np.repeat(np.arange(len(genomes)), [len(genome.contig_lengths) for genome in genomes])
    starts = starts_of(lengths + PADDING) + PADDING
    if starts[-1] > MAX_BASES:
        cause = f"these genomes hold {starts[-1]:,} bases, over the limit of {MAX_BASES:,} for mapping at once"
        raise InputError(cause, "Choose some with --genome; `readwhence strains` tells which matter.")
    bases = np.full(2 * starts[-1], OUTSIDE, np.uint8)
    forward = np.column_stack([starts[:-1], starts[:-1] + lengths, owners])
    backward = np.column_stack([len(bases) - forward[:, STRAND_END], len(bases) - forward[:, STRAND_START], owners])
    own_starts = np.split(starts[:-1], np.flatnonzero(np.diff(owners)) + 1)
    seeds, runs = zip(
        *workers.map(lambda pair: _lay_out(*pair, bases), zip(genomes, own_starts, strict=True)), strict=True
    )

    entries = _sorted_in_halves(np.concatenate(seeds), workers)
    strands = Strands(bases, np.concatenate([forward, backward[::-1]]))
    return Reference(genomes, strands, seed_table(entries, 64 * len(genomes)), np.concatenate(runs))


def prepare(database: Database, workers: Workers, chosen: Sequence[int] | None = None) -> Reference:
    """The chosen genomes, or all, ready for mapping."""
    key = tuple(range(len(database.genomes)) if chosen is None else chosen)
    reference = database.prepared.get(key)
    if reference is None:
        database.prepared.clear()
        reference = database.prepared[key] = _build([database.checked(number) for number in key], workers)
    return reference
