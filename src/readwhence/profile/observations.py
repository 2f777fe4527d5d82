"""What a batch of aligned reads shows, listed compactly on any thread, to be added to a profile in turn."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints, Record
from readwhence.engine.dna import N
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import trailing_zeros
from readwhence.engine.vectors import bits, load
from readwhence.hmm.paths import DELETE, INSERT, MATCH, length_of, state_of
from readwhence.mapping.chains import NONE
from readwhence.mapping.hits import PRIMARY, length_of_read
from readwhence.mapping.mapper import Placed
from readwhence.mapping.pieces import LEAST_FIT
from readwhence.mapping.reference import Strands, forward_span
from readwhence.profile.coordinates import Coordinates
from readwhence.profile.error_chances import SPECIES_BOUNDARY, ErrorChances

# What a fragment is to a genome.
KINDS = range(5)
CLOSE, DISTANT, FAR = KINDS[:3]  # within the species boundary, up to twice as far, and further or barely aligned
TIED, CLAIMED = KINDS[3:]  # another species explains it about as well, or better

FRAGMENT = np.dtype(
    [
        ("number", np.int32),  # in its batch
        ("genome", np.int32),
        ("kind", np.int8),
        ("is_likeliest", np.bool_),  # whether the fragment is counted among this genome's reads
        ("is_molecule", np.bool_),  # and no duplicate; the profile sets this
        ("strand", np.int8),
        ("far_end", np.uint8),  # a hash of where it ends; with `start` and `strand`, the same for duplicates
        ("start", np.int64),
        ("end_span", np.int32),  # its spans, blocks and alleles each follow those of the fragment before
        ("end_block", np.int32),
        ("end_allele", np.int32),
        ("mismatches", np.int32),
    ]
)
STRETCH = np.dtype([("start", np.uint32), ("end", np.uint32), ("track", np.uint8)], align=True)
ALLELE = np.dtype(
    [("position", np.uint32), ("change", np.uint8), ("track", np.uint8), ("evidence", np.uint8)], align=True
)
# Bases are counted in tracks: one for each strand, and one for those that a molecule's other mate has read already.
READ_AGAIN, TRACKS = 2, 3
TRANSITION_CHANGE = 2  # an allele's change is its base XOR the genome's, which is the same on both strands
FRAGMENTS, SPANS, BLOCKS, ALLELES = range(4)  # items of Observations.sizes

UNIQUE_MAPQ = 20
_CLAIMING = 15.0  # nats: two SNPs, since one may be an error that happens to match the other species
_PLASMID_SIZE = 3  # a genome that many times smaller keeps the reads that it shares with a larger one
_LEAST_ALIGNED = 80  # bases, or half the read: shorter matches come from any DNA
_END_TRIMMED = 3
_STEP, _SAMPLED_ONE_IN = 32, 32


class Observations(NamedTuple):
    fragments: Ints  # of FRAGMENT; one for each genome that a fragment aligns to
    spans: Ints  # of STRETCH: whole alignments
    blocks: Ints  # of STRETCH: their gapless parts that can show alleles
    alleles: Ints  # of ALLELE: the mismatches in those blocks
    sizes: Ints  # of those four; a list that outgrows its room is only counted
    error_sums: Floats  # of sampled bases: their chances of a transition and of one transversion, and their number


class Scene(NamedTuple):
    """A batch of placed reads, and what is needed to read their alignments."""

    placed: Placed
    strands: Strands
    coordinates: Coordinates
    errors: ErrorChances


@inline
def _add_stretch(stretches: Ints, sizes: Ints, which: int, start: int, end: int, track: int) -> None:
    if sizes[which] < len(stretches):
        stretch = stretches[sizes[which]]
        stretch.start, stretch.end, stretch.track = start, end, track
    sizes[which] += 1


@inline
def span_of(scene: Scene, hit: Record) -> tuple[int, int, int]:
    """A hit's start and end in the profile, and its strand."""
    contig, start, end = forward_span(scene.strands, hit)
    shift = scene.coordinates.contig_shifts[contig]
    return start + shift, end + shift, int(contig != hit.strand)


@inline
def _add_block(out: Observations, span: tuple[int, int, int], start: int, end: int, track: int) -> None:
    """Offsets count along the read's own strand, from the start of its `span`."""
    if start < end:
        low = span[1] - end if span[2] else span[0] + start
        _add_stretch(out.blocks, out.sizes, BLOCKS, low, low + end - start, track)


@inline
def _sample_errors(scene: Scene, first_row: int, position: int, length: int, out: Observations) -> None:
    """By position, which favours no part of a read."""
    for at in range(-position % _SAMPLED_ONE_IN, length, _SAMPLED_ONE_IN):
        context = scene.placed.reads.contexts[first_row + at]
        out.error_sums[0] += scene.errors.chances[0, context]
        out.error_sums[1] += scene.errors.chances[1, context]
        out.error_sums[2] += 1


@inline
def _walk(scene: Scene, hit: Record, mate: tuple[int, int], out: Observations) -> tuple[int, float]:
    """List a hit's blocks and alleles, if it is unique. Return its mismatches, and how many are likely to be true.

    `mate` is the span of the fragment that is listed already.
    """
    reads, errors, genome = scene.placed.reads, scene.errors, scene.strands.bases
    span = span_start, span_end, strand = span_of(scene, hit)
    again = (span_end - mate[1], span_end - mate[0]) if strand else (mate[0] - span_start, mate[1] - span_start)
    row, offset, mismatches, true_mismatches = reads.bounds[hit.read, 0] + hit.first_row, 0, 0, 0.0
    for number in range(hit.steps):
        operation = scene.placed.hits.steps[hit.first_step + number]
        state, length = state_of(operation), length_of(operation)
        start = offset + (errors.trimmed if number else _END_TRIMMED)
        end = offset + length - (errors.trimmed if number < hit.steps - 1 else _END_TRIMMED)
        if state != MATCH or hit.quality < UNIQUE_MAPQ:
            end = start
        _add_block(out, span, start, min(end, again[0]), strand)
        _add_block(out, span, max(start, again[0]), min(end, again[1]), READ_AGAIN)
        _add_block(out, span, max(start, again[1]), end, strand)
        _sample_errors(scene, row + start - offset, hit.start + start, end - start, out)
        for chunk in range(0, length if state == MATCH else 0, _STEP):
            bases, expected = load(reads.codes, row + chunk, _STEP), load(genome, hit.start + offset + chunk, _STEP)
            differing = bits((bases != expected) & (bases | expected < N)) & (1 << min(length - chunk, _STEP)) - 1
            while differing:
                at, differing = chunk + trailing_zeros(differing), differing & (differing - 1)
                change, context = reads.codes[row + at] ^ genome[hit.start + offset + at], reads.contexts[row + at]
                kind = int(change != TRANSITION_CHANGE)
                mismatches, true_mismatches = mismatches + 1, true_mismatches + errors.true_share[kind, context]
                if start <= offset + at < end:
                    position = span_end - 1 - offset - at if strand else span_start + offset + at
                    track = READ_AGAIN if again[0] <= offset + at < again[1] else strand
                    _add_allele(out, position, change, track, errors.evidence[kind, context])
        row, offset = row + length * (state != DELETE), offset + length * (state != INSERT)
    return mismatches, true_mismatches


@inline
def _add_allele(out: Observations, position: int, change: int, track: int, evidence: int) -> None:
    if out.sizes[ALLELES] < len(out.alleles):
        allele = out.alleles[out.sizes[ALLELES]]
        allele.position, allele.change, allele.track, allele.evidence = position, change, track, evidence
    out.sizes[ALLELES] += 1


@inline
def _standing(scene: Scene, fragment: int, genome: int) -> tuple[int, bool]:
    """Among the species: CLOSE for now if the fragment is this one's alone, or TIED or CLAIMED; and if it leads."""
    fits, copies = scene.placed.verdicts.fits[fragment], scene.placed.verdicts.copies[fragment]
    lengths, own = scene.coordinates.genome_lengths, fits[genome] - copies[genome]
    kind, is_likeliest = CLOSE, True
    for other in range(len(fits)):
        if other == genome or fits[other] < LEAST_FIT:
            continue
        lead = own - (fits[other] - copies[other])
        if lead < -_CLAIMING:
            return CLAIMED, False
        if lead < _CLAIMING and lengths[other] < _PLASMID_SIZE * lengths[genome]:
            is_ahead = lead > 0 or (lead == 0 and genome < other)
            kind, is_likeliest = TIED, is_likeliest and is_ahead and lengths[genome] < _PLASMID_SIZE * lengths[other]
    return kind, is_likeliest


@inline
def _observe_in_genome(scene: Scene, fragment: int, genome: int, out: Observations) -> None:
    placed = scene.placed
    verdict, primaries = placed.verdicts.table[fragment], placed.verdicts.primaries[fragment]
    kind, is_likeliest = _standing(scene, fragment, genome)
    leading = placed.hits.table[primaries[0 if primaries[0, genome] != NONE else -1, genome]]
    leading_start, leading_end, strand = span_of(scene, leading)
    first_block, first_allele = out.sizes[BLOCKS], out.sizes[ALLELES]
    aligned, mismatches, true_mismatches, far_end = 0, 0, 0.0, 0
    for hit in placed.hits.table[verdict.first_hit : verdict.end_hit]:
        if hit.role < PRIMARY or hit.genome != genome:
            continue
        start, end, _ = span_of(scene, hit)
        _add_stretch(out.spans, out.sizes, SPANS, start, end, strand)
        aligned += end - start
        far_end += hit.start if hit.read != leading.read else 0
        if kind != CLAIMED:
            mate = (leading_start, leading_end) if hit.read != leading.read else (start, start)
            found, true = _walk(scene, hit, mate, out)
            mismatches, true_mismatches = mismatches + found, true_mismatches + true
    is_mere_match = aligned < min(_LEAST_ALIGNED, length_of_read(placed.reads, leading.read) // 2)
    if is_mere_match or true_mismatches > 2 * SPECIES_BOUNDARY * aligned:
        kind = FAR if is_likeliest else CLAIMED
    elif true_mismatches > SPECIES_BOUNDARY * aligned:
        kind = DISTANT if is_likeliest else CLAIMED
    if kind in (FAR, CLAIMED):
        out.sizes[BLOCKS], out.sizes[ALLELES] = first_block, first_allele
    if out.sizes[FRAGMENTS] < len(out.fragments):
        listed = out.fragments[out.sizes[FRAGMENTS]]
        listed.genome, listed.kind, listed.is_likeliest, listed.mismatches = genome, kind, is_likeliest, mismatches
        listed.number, listed.start, listed.strand = fragment, leading_end - 1 if strand else leading_start, strand
        listed.far_end = (far_end or leading.end) % 255 + 1
        listed.end_span, listed.end_block, listed.end_allele = out.sizes[SPANS], out.sizes[BLOCKS], out.sizes[ALLELES]
    out.sizes[FRAGMENTS] += 1


@kernel
def _observe(scene: Scene, out: Observations) -> None:
    verdicts = scene.placed.verdicts
    for fragment in range(len(verdicts.table)):
        for genome in range(verdicts.fits.shape[1]):
            has_primary = max(verdicts.primaries[fragment, 0, genome], verdicts.primaries[fragment, -1, genome]) != NONE
            if has_primary and verdicts.fits[fragment, genome] >= LEAST_FIT:
                _observe_in_genome(scene, fragment, genome, out)


def observe(scene: Scene) -> Observations:
    placed = scene.placed
    hits = len(placed.hits.table)
    blocks = int(placed.hits.table["steps"].sum()) // 2 + 3 * hits
    alleles = len(placed.reads.codes) // 16
    while True:
        lists = np.empty(hits, FRAGMENT), np.empty(hits, STRETCH), np.empty(blocks, STRETCH), np.empty(alleles, ALLELE)
        out = Observations(*lists, np.zeros(4, np.int64), np.zeros(3))
        _observe(scene, out)
        if out.sizes[ALLELES] <= alleles:
            fragments, spans, piled, found = (each[:size] for each, size in zip(lists, out.sizes, strict=True))
            return out._replace(fragments=fragments, spans=spans, blocks=piled, alleles=found)
        alleles = out.sizes[ALLELES]
