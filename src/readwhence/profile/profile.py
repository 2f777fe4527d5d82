"""A sample's profile: coverage by page, and allele counts by position and strand.

All sums that depend on the reads' order are made in that order, so a profile does not depend on the threads.
"""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints, Record, int64
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import prefetch
from readwhence.profile.coordinates import PAGE, Coordinates
from readwhence.profile.error_chances import ErrorChances
from readwhence.profile.observations import CLAIMED, KINDS, READ_AGAIN, TRACKS, Observations

# Columns of Arrays.coverage. The first, one for each kind of fragment, hold the aligned bases of distinct molecules.
ALL_BASES, PILED_BLOCKS = len(KINDS), len(KINDS) + 1  # the former include duplicates, but no claimed fragments
# Columns of Arrays.totals
READS, READ_BASES, MOLECULES, MOLECULE_BASES, MISMATCHES = range(5)
# The last axis of Arrays.alleles, after the counts in each track
EVIDENCE = TRACKS

UNTOUCHED = 0  # the slot of a page that no read has reached; it stays empty
MOST_EVIDENCE_READS = 1000  # whose evidence is summed, so that it fits in 16 bits

_MOST_BLOCKS = 60_000  # piled on one page, so that no count overflows
_AMPLICON_COPIES = 32  # PCR makes a few duplicates; past so many, the fragment is an amplicon of many molecules
_ASSEMBLY_READS = 2  # on each strand, that a base of an assembly stands for
_LOOK_AHEAD = 4


class Arrays(NamedTuple):
    """Pages get a slot when a read first reaches them, so a thin sample touches little memory."""

    slots: Ints  # [page + 1]; the last item counts the slots in use
    depths: Ints  # uint16 [slot, track, offset]
    alleles: Ints  # uint16 [slot, offset, change - 1, track or EVIDENCE]
    last_started: (
        Ints  # uint8 [slot, strand, offset, 2]: the far end of the last fragment to start here, and its copies
    )
    coverage: Ints  # [page, column]
    totals: Ints  # [genome, column]


@inline
def _slot_for(arrays: Arrays, page: int) -> int:
    if arrays.slots[page] == UNTOUCHED:
        arrays.slots[-1] += 1
        arrays.slots[page] = arrays.slots[-1]
    return int64(arrays.slots[page])


@inline
def _is_duplicate(arrays: Arrays, fragment: Record) -> bool:
    last = arrays.last_started[_slot_for(arrays, fragment.start // PAGE), fragment.strand, fragment.start % PAGE]
    copies = last[1] if last[0] == fragment.far_end else 0
    last[0], last[1] = fragment.far_end, min(copies + 1, _AMPLICON_COPIES)
    return bool(0 < copies < _AMPLICON_COPIES)


@inline
def _cover(arrays: Arrays, span: Record, column: int, weight: int) -> None:
    start, end = int64(span.start), int64(span.end)
    for page in range(start // PAGE, (end - 1) // PAGE + 1):
        arrays.coverage[page, column] += weight * (min(end, (page + 1) * PAGE) - max(start, page * PAGE))


@inline
def _pile_block(arrays: Arrays, block: Record, track: int) -> None:
    start, end = int64(block.start), int64(block.end)
    for page in range(start // PAGE, (end - 1) // PAGE + 1):
        arrays.coverage[page, PILED_BLOCKS] += 1
        depths = arrays.depths[_slot_for(arrays, page), track]
        for offset in range(max(start - page * PAGE, 0), min(end - page * PAGE, PAGE)):
            depths[np.uint64(offset)] += np.uint16(1)


@inline
def _pile_allele(arrays: Arrays, allele: Record, track: int) -> None:
    counts = arrays.alleles[arrays.slots[allele.position // PAGE], allele.position % PAGE, allele.change - 1]
    if track != READ_AGAIN and counts[0] + counts[1] < MOST_EVIDENCE_READS:
        counts[EVIDENCE] += allele.evidence
    counts[track] += 1


@inline
def _has_room(arrays: Arrays, blocks: Ints) -> bool:
    for block in blocks:
        for page in range(block.start // PAGE, (block.end - 1) // PAGE + 1):
            if arrays.coverage[page, PILED_BLOCKS] >= _MOST_BLOCKS:
                return False
    return True


@kernel
def _add(arrays: Arrays, seen: Observations, is_assembly: bool) -> None:
    first_span = first_block = first_allele = 0
    weight = 2 * _ASSEMBLY_READS if is_assembly else 1
    for number, fragment in enumerate(seen.fragments):
        _prefetch_for(arrays, seen.fragments[min(number + _LOOK_AHEAD, len(seen.fragments) - 1)])
        spans, blocks = seen.spans[first_span : fragment.end_span], seen.blocks[first_block : fragment.end_block]
        alleles = seen.alleles[first_allele : fragment.end_allele]
        first_span, first_block, first_allele = fragment.end_span, fragment.end_block, fragment.end_allele
        is_molecule = fragment.is_molecule = fragment.kind == CLAIMED or not _is_duplicate(arrays, fragment)
        aligned = 0
        for span in spans:
            aligned += int64(span.end) - int64(span.start)
            _cover(arrays, span, fragment.kind, weight * is_molecule)
            _cover(arrays, span, ALL_BASES, fragment.is_likeliest)
        if fragment.is_likeliest:
            totals = arrays.totals[fragment.genome]
            totals[READS] += 1
            totals[READ_BASES] += aligned
            totals[MOLECULES] += weight * is_molecule
            totals[MOLECULE_BASES] += weight * aligned * is_molecule
            totals[MISMATCHES] += fragment.mismatches
        for copy in range(weight if is_molecule and _has_room(arrays, blocks) else 0):
            for block in blocks:
                _pile_block(arrays, block, block.track ^ copy % 2)
            for allele in alleles:
                _pile_allele(arrays, allele, allele.track ^ copy % 2)


@inline
def _prefetch_for(arrays: Arrays, fragment: Record) -> None:
    slot, offset = arrays.slots[fragment.start // PAGE], fragment.start % PAGE
    prefetch(arrays.last_started, 2 * ((2 * slot + fragment.strand) * PAGE + offset))
    prefetch(arrays.depths, (TRACKS * slot + fragment.strand) * PAGE + offset)


class Profile:
    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, pages = coordinates, int(coordinates.genome_starts[-1]) // PAGE
        self.arrays = Arrays(
            np.zeros(pages + 1, np.int32),
            np.zeros((pages + 1, TRACKS, PAGE), np.uint16),
            np.zeros((pages + 1, PAGE, 3, TRACKS + 1), np.uint16),
            np.zeros((pages + 1, 2, PAGE, 2), np.uint8),
            np.zeros((pages, PILED_BLOCKS + 1), np.int64),
            np.zeros((len(coordinates.genome_lengths), MISMATCHES + 1), np.int64),
        )
        self._error_sums, self._gap_sum = np.zeros(3), 0.0

    def add(self, seen: Observations, errors: ErrorChances, is_assembly: bool) -> None:
        _add(self.arrays, seen, is_assembly)
        self._error_sums += seen.error_sums
        self._gap_sum += errors.gap_rate * seen.error_sums[-1]

    @property
    def error_chances(self) -> Floats:
        """The mean chances that a piled base is misread by a transition, and by one given transversion."""
        return np.asarray((self._error_sums[:2] + 1e-6) / (self._error_sums[-1] + 1e-3))

    @property
    def gap_rate(self) -> float:
        return float(self._gap_sum / max(self._error_sums[-1], 1))
