"""Barcodes that the sheet lacks, and that would pass for misreadings of its own."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from readwhence.demux.layout import Barcodes
from readwhence.demux.pool import Pool
from readwhence.demux.search.ends import BARCODE_END, BARCODE_START, LEADER
from readwhence.demux.search.learning import Search, bases_at
from readwhence.demux.unlisted import LEAST_READS
from readwhence.engine.dna import N, decode
from readwhence.formats.batch import Mates

# Longer barcodes are designed to be far apart, and noisier reads repeat their errors too often to tell.
_LONGEST_BARCODE, _MOST_ERRORS = 16, 0.005
_LEAST_SHARE = 0.05  # of a barcode's exact reads, which is far more than any one miscall has


def _readings(search: Search, mates: Mates) -> Iterator[tuple[str, str, int]]:
    """Each barcode, bases that were taken for it without a gap, and how often."""
    ends, lengths = search.ends(mates), search.probe.lengths
    for end, (sites, shown) in enumerate(zip(ends.sites, search.mixture.evidence(ends).shown, strict=True)):
        is_gapless = sites[:, BARCODE_END] - sites[:, BARCODE_START] == lengths[sites[:, LEADER]]
        reads, steps = np.flatnonzero((shown > 0.5) & is_gapless), np.arange(search.overhang)
        bases = bases_at(mates[end % len(mates)], reads, sites[reads, BARCODE_START, None] + steps, end == len(mates))
        bases[steps >= lengths[sites[reads, LEADER], None]] = N
        kinds, counts = np.unique(np.column_stack([sites[reads, LEADER], bases]), axis=0, return_counts=True)
        for kind, count in zip(kinds, counts.tolist(), strict=True):
            yield search.barcodes[kind[0]], decode(kind[1 : 1 + lengths[kind[0]]].astype(np.uint8)), count


def libraries_near(pool: Pool, search: Search, mates: Mates) -> list[Barcodes]:
    """None if most barcodes have such a neighbour, which is then a fault of the instrument."""
    if search.overhang > _LONGEST_BARCODE or search.errors.usual > _MOST_ERRORS:
        return []
    counts = Counter[Barcodes]()
    for barcode, read, count in _readings(search, mates):
        counts[barcode, read] += count
    near = [
        (barcode, read)
        for (barcode, read), count in counts.items()
        if count >= max(LEAST_READS, _LEAST_SHARE * counts[barcode, barcode])
        and read not in search.barcodes
        and "N" not in read
    ]
    if 2 * len({barcode for barcode, _ in near}) > max(len({barcode for barcode, _ in counts}), 2):
        return []
    return [
        (read if i7 == barcode else i7, read if i5 == barcode else i5)
        for barcode, read in near
        for i7, i5 in pool.listed
        if barcode in (i7, i5)
    ]
