"""The variants of an assembled sequence, from its alignment to the stretch of the genome that it set out to cross."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Ints, ranges, starts_of
from readwhence.engine.dna import N, reverse_complement_codes
from readwhence.engine.jit import kernel
from readwhence.engine.vectors import splat
from readwhence.hmm.context import ContextModel
from readwhence.hmm.context_align import Costs, Matrix, align
from readwhence.hmm.paths import DELETE, INSERT, MATCH, OUTSIDE, STATES, length_of, state_of
from readwhence.hmm.reads import Read
from readwhence.profile.alignments import LONGEST_INDEL
from readwhence.variants.candidates import CANDIDATE, is_snp
from readwhence.variants.extension import AGREEING, DISAGREEING, Extension

ANCHOR = 24  # bases that are the genome's beyond doubt, from which an extension starts and at which it ends

_BAND = 128  # lanes: room for the longest indel either way
_SOLID_MATCH = 16  # equal bases, in which the part that is used must end
# Where an extension does not arrive, a structural variant may be near, and its last columns could be aligned otherwise.
_DOUBTFUL_COLUMNS = 60
_AROUND_GAP = np.array([0, -1, *range(1, 10)])  # columns, among which a homopolymer's length was decided
_FOREVER = 1900.0  # nats, for clipping the anchor: more than any path can gain
_HOMOLOGS = {
    "substitution_divergence": 0.02,
    "indel_divergence": 0.002,
    "insertion_extends": 0.8,
    "deletion_extends": 0.8,
}


class Assembled(NamedTuple):
    """One stretch of the genome, as the reads spell it."""

    start: int
    end: int
    has_arrived: bool  # it runs from one anchor to the other
    variants: Ints  # of CANDIDATE
    votes: Ints  # [variant, strand, AGREEING or DISAGREEING]
    depths: Ints  # [position]: the reads that agree

    def between(self, start: int, end: int) -> "Assembled":
        is_inside = (self.variants["position"] >= start) & (self.variants["end"] <= end)
        depths, is_whole = self.depths[start - self.start : end - self.start], (start, end) == self[:2]
        return Assembled(
            start, end, self.has_arrived and is_whole, self.variants[is_inside], self.votes[is_inside], depths
        )


class _Columns(NamedTuple):
    """Of an alignment, along the genome's forward strand."""

    states: Ints
    rows: Ints
    positions: Ints
    is_equal: Flags
    is_barred: Flags  # it is over an N, or in a gap too long for an indel


@kernel
def _align(costs: Costs, read: Read, window: Bytes, band: Ints, matrix: Matrix, steps: Ints) -> tuple[int, int, int]:
    path = align(costs, read, window, band, matrix, splat(np.uint16(0), _BAND), steps)
    return path.steps, path.end_row, path.end_column


def _usable(is_equal: Flags, is_barred: Flags, has_arrived: bool) -> int:
    """How many columns, counted from the anchor."""
    if has_arrived and not is_barred.any():
        return len(is_equal)
    end = len(is_equal)
    equal_before = starts_of(is_equal & ~np.logical_or.accumulate(is_barred))
    solid_ends = _SOLID_MATCH + np.flatnonzero(
        equal_before[_SOLID_MATCH:] - equal_before[:-_SOLID_MATCH] == _SOLID_MATCH
    )
    for doubtful in (0, _DOUBTFUL_COLUMNS):
        end = int(solid_ends[solid_ends <= end - doubtful].max(initial=0))
    return end


def _variants(columns: _Columns, contig: Extension) -> tuple[Ints, Ints]:
    """With the votes for each."""
    states, rows, positions, is_equal, _ = columns
    is_edge = np.ones(len(states) + 1, bool)
    is_edge[1:-1] = (states[1:] == MATCH) | (states[1:] != states[:-1])
    edges = np.flatnonzero(is_edge)
    differing = np.flatnonzero(~is_equal[edges[:-1]])
    firsts, lengths = edges[differing], edges[differing + 1] - edges[differing]
    variants, inserted = np.zeros(len(firsts), CANDIDATE), lengths * (states[firsts] != DELETE)
    variants["deleted"], variants["inserted"] = lengths * (states[firsts] != INSERT), inserted
    variants["position"], variants["end"] = positions[firsts], positions[firsts] + variants["deleted"]
    variants["bases"][np.arange(LONGEST_INDEL) < inserted[:, None]] = contig.bases[ranges(rows[firsts], inserted)]
    nearby = contig.votes[rows[(firsts[:, None] + np.outer(~is_snp(variants), _AROUND_GAP)).clip(0, len(rows) - 1)]]
    doubts = nearby[..., DISAGREEING].sum(axis=2) / np.maximum(nearby.sum(axis=(2, 3)), 1)
    return variants, nearby[np.arange(len(firsts)), doubts.argmax(axis=1)]


class ContigAligner:
    def __init__(self, genome: Bytes) -> None:
        self._genome, no_errors = genome, np.zeros_like(ContextModel().rates)
        self._from_left = ContextModel(no_errors, **_HOMOLOGS, clip_end=_FOREVER).costs()
        self._from_right = ContextModel(no_errors, **_HOMOLOGS, clip_start=_FOREVER).costs()

    def variants_of(self, contig: Extension, low: int, high: int, from_left: bool) -> Assembled:
        """Between two positions, at one of which the contig has its anchor."""
        columns, outward = self._columns(contig.bases, low, high, from_left), slice(None, None, 1 if from_left else -1)
        is_at_end = np.array([columns.positions[0] == low, columns.positions[-1] == high - 1])[outward]
        usable = _usable(columns.is_equal[outward], columns.is_barred[outward], bool(is_at_end.all()))
        if usable < ANCHOR or not is_at_end[0]:
            return Assembled(low, low, False, np.zeros(0, CANDIDATE), contig.votes[:0], np.zeros(0, int))
        columns = _Columns(*(each[outward][:usable][outward] for each in columns))
        depths = contig.votes[columns.rows[columns.states != INSERT], :, AGREEING].sum(axis=1)
        start = int(columns.positions[0])
        return Assembled(start, start + len(depths), len(depths) == high - low, *_variants(columns, contig), depths)

    def _columns(self, bases: Bytes, low: int, high: int, from_left: bool) -> _Columns:
        """The aligner puts a gap at the end of its run. So aligning the reverse strand leaves indels left-aligned."""
        rows, width = len(bases), len(bases) + _BAND
        window_end = (low + rows if from_left else high) + _BAND // 2
        start, end = max(low, window_end - width), min(high, window_end)
        window = np.full(width + _BAND, OUTSIDE, np.uint8)
        window[window_end - end : window_end - start] = reverse_complement_codes(self._genome[start:end])
        matrix = Matrix(np.empty(rows * STATES * _BAND, np.uint16), np.empty(rows, np.int32))
        read, steps = Read(reverse_complement_codes(bases), np.zeros(rows, np.uint16)), np.empty(2 * rows, np.uint32)
        costs = self._from_left if from_left else self._from_right
        count, end_row, end_column = _align(costs, read, window, np.arange(rows, dtype=np.int32), matrix, steps)

        runs = np.array([(state_of(step), length_of(step)) for step in steps[:count][::-1].tolist()])
        states, lengths = np.repeat(runs, runs[:, 1], axis=0).T
        at_rows = rows - end_row + starts_of(states != DELETE)[:-1]
        positions = window_end - end_column + starts_of(states != INSERT)[:-1]
        expected = self._genome.take(positions, mode="clip")
        is_barred = ((states != MATCH) & (lengths > LONGEST_INDEL)) | (expected == N)
        return _Columns(states, at_rows, positions, (states == MATCH) & (bases[at_rows] == expected), is_barred)
