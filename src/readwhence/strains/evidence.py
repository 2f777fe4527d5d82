"""What a sample's reads say about each genome, kept compactly once their alignments are gone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints, Record, ranges, starts_of
from readwhence.engine.dna import N
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import prefetch, trailing_zeros
from readwhence.engine.vectors import bits, load
from readwhence.hmm.paths import DELETE, INSERT, MATCH, length_of, state_of
from readwhence.mapping.chains import NONE
from readwhence.mapping.mapper import Placed
from readwhence.mapping.pieces import LEAST_FIT
from readwhence.mapping.reference import Strands

ABSENT = -np.inf
MISMATCH = np.dtype(
    [("column", np.int32), ("row", np.int32), ("context", np.uint16), ("base", np.uint8), ("genome_base", np.uint8)]
)
LENGTH, MISMATCH_COUNT = range(2)  # columns of Evidence.alignments
UNIQUE_MAPQ = 20

_STEP, _LOOK_AHEAD = 32, 16


class Evidence(NamedTuple):
    """One row for each fragment that maps. Genomes that share an alignment share its mismatches."""

    numbers: Ints  # [fragment]: its number in the input
    best: Ints  # int32 [fragment]: the likeliest genome
    fits: Floats  # float32 [fragment, genome]: at the genome's best locus, less the best fit of all; or ABSENT
    copies: Floats  # float32 [fragment, genome]: what its other loci add
    starts: Ints  # uint32 [fragment, mate, genome]: a place, or 0
    is_unique: Ints  # bool [fragment, mate, genome]
    aligned: Ints  # int32 [fragment, mate, genome]: a row of `alignments`; row 0 is empty
    alignments: Ints  # int32 [alignment, column]
    mismatches: Ints  # of MISMATCH, by alignment


@inline
def _list_mismatches(placed: Placed, strands: Strands, hit: Record, mismatches: Ints, count: int) -> int:
    reads, start = placed.reads, placed.reads.bounds[hit.read, 0]
    row, place = start + hit.first_row, hit.start
    for step in placed.hits.steps[hit.first_step : hit.first_step + hit.steps]:
        state, length = state_of(step), length_of(step)
        for offset in range(0, length if state == MATCH else 0, _STEP):
            bases, genome = load(reads.codes, row + offset, _STEP), load(strands.bases, place + offset, _STEP)
            differing = bits((bases != genome) & (bases | genome < N)) & (1 << min(length - offset, _STEP)) - 1
            while differing:
                at, differing = offset + trailing_zeros(differing), differing & (differing - 1)
                if count < len(mismatches):
                    found = mismatches[count]
                    found.column, found.row, found.context = (
                        place + at - hit.start,
                        row + at - start,
                        reads.contexts[row + at],
                    )
                    found.base, found.genome_base = reads.codes[row + at], strands.bases[place + at]
                count += 1
        row, place = row + length * (state != DELETE), place + length * (state != INSERT)
    return count


@kernel
def _gather(placed: Placed, strands: Strands, out: Evidence) -> tuple[int, int]:
    """Fill the rows of `out.numbers`, and count the alignments and mismatches, for which there may be no room."""
    table, verdicts = placed.hits.table, placed.verdicts
    _, mates, genomes = out.starts.shape
    alignments, mismatches = 1, 0
    for row, fragment in enumerate(out.numbers):
        top = ABSENT
        for genome in range(genomes):
            top = max(top, verdicts.fits[fragment, genome] - verdicts.copies[fragment, genome])
        for genome in range(genomes):
            fit, copies = verdicts.fits[fragment, genome], verdicts.copies[fragment, genome]
            out.fits[row, genome], out.copies[row, genome] = fit - copies - top if fit >= LEAST_FIT else ABSENT, copies
            for mate in range(mates):
                primaries, cell = verdicts.primaries[fragment, mate], (row, mate, genome)
                if primaries[genome] == NONE or fit < LEAST_FIT:
                    continue
                hit = table[primaries[genome]]
                out.starts[cell], out.is_unique[cell] = hit.start, hit.quality >= UNIQUE_MAPQ
                for other in range(genome):
                    if out.aligned[row, mate, other] and table[primaries[other]].first_step == hit.first_step:
                        out.aligned[cell] = out.aligned[row, mate, other]
                        break
                else:
                    end = _list_mismatches(placed, strands, hit, out.mismatches, mismatches)
                    out.alignments[alignments, LENGTH] = hit.end - hit.start
                    out.alignments[alignments, MISMATCH_COUNT] = end - mismatches
                    out.aligned[cell], alignments, mismatches = alignments, alignments + 1, end
    return alignments, mismatches


def gather(placed: Placed, strands: Strands) -> Evidence:
    """A batch's evidence, numbered within the batch."""
    numbers = np.flatnonzero(placed.verdicts.table["genome"] != NONE)
    best, shape = placed.verdicts.table["genome"][numbers], (len(numbers), *placed.verdicts.primaries.shape[1:])
    room = len(placed.reads.codes) // 8
    while True:
        out = Evidence(
            numbers,
            best,
            fits=np.empty(shape[::2], np.float32),
            copies=np.empty(shape[::2], np.float32),
            starts=np.zeros(shape, np.uint32),
            is_unique=np.zeros(shape, np.bool_),
            aligned=np.zeros(shape, np.int32),
            alignments=np.zeros((len(placed.hits.table) + 1, 2), np.int32),
            mismatches=np.empty(room, MISMATCH),
        )
        alignments, mismatches = _gather(placed, strands, out)
        if mismatches <= room:
            kept = out.alignments[:alignments].copy(), out.mismatches[:mismatches].copy()
            return out._replace(alignments=kept[0], mismatches=kept[1])
        room = mismatches


def join_evidence(parts: Sequence[Evidence], batch_sizes: Sequence[int]) -> Evidence:
    firsts = zip(starts_of(list(batch_sizes)), starts_of([len(part.alignments) for part in parts]), strict=True)
    for part, (first_read, first_alignment) in zip(parts, firsts, strict=False):
        part.numbers[:] += first_read
        part.aligned[:] += first_alignment
    return Evidence(*map(np.concatenate, zip(*parts, strict=True)))


def mismatches_of(evidence: Evidence, aligned: Ints) -> tuple[Ints, Ints]:
    """The mismatches of some alignments, and for each its index in `aligned`."""
    counts = evidence.alignments[:, MISMATCH_COUNT]
    having = np.flatnonzero(counts[aligned])
    sizes = counts[aligned[having]]
    return evidence.mismatches[ranges(starts_of(counts)[aligned[having]], sizes)], np.repeat(having, sizes)


@kernel
def _count_equal(keys: Ints, table: Ints, counts: Ints) -> None:
    """Count each key at its first place. `table` is a hash table of those places, and starts as NONE."""
    last = len(table) - 1
    for at, key in enumerate(keys):
        prefetch(table, _slot(keys[min(at + _LOOK_AHEAD, len(keys) - 1)], last))
        slot = _slot(key, last)
        while table[slot] != NONE and keys[table[slot]] != key:
            slot = slot + 1 & last
        if table[slot] == NONE:
            table[slot] = at
        counts[table[slot]] += 1


@inline
def _slot(key: int, last: int) -> int:
    return (key ^ key >> 29) * 0x2545F4914F6CDD1D >> 32 & last


def molecule_copies(evidence: Evidence, rows: Ints, genome: int) -> Ints:
    """For the first of each set of duplicates, whose mates start at the same places, their number; for others 0."""
    places = evidence.starts[:, :, genome][rows].astype(np.int64)
    table, copies = np.full(2 << len(rows).bit_length(), NONE, np.int32), np.zeros(len(rows), np.int64)
    _count_equal(places[:, 0] << 32 | places[:, -1], table, copies)
    return copies


def forward_spans(evidence: Evidence, strands: Strands, rows: Ints, genome: int) -> tuple[Ints, Ints]:
    """[row, mate]: where reads lie on a genome's forward strands. Both are 0 for a mate that is not there."""
    starts = evidence.starts[:, :, genome][rows].astype(np.int64)
    lengths = evidence.alignments[:, LENGTH][evidence.aligned[:, :, genome][rows]]
    starts = np.minimum(starts, len(strands.bases) - starts - lengths)
    return starts, starts + lengths
