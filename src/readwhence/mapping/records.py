"""Placed reads as BAM records."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import SLACK, Bytes, Ints, Record, int64
from readwhence.engine.jit import helper, inline, kernel
from readwhence.engine.memory import poke
from readwhence.engine.text import Texts, put_byte, put_integer, put_text
from readwhence.formats import bam
from readwhence.formats.batch import LENGTH, TAGS, TAGS_END, Batch, Mates
from readwhence.formats.tags import WHOLE_READ, carry_tags
from readwhence.hmm.model import Inserts
from readwhence.hmm.paths import length_of, state_of
from readwhence.mapping.chains import NONE
from readwhence.mapping.cigar import clips_of, forward_steps, put_cigar, put_differences, put_step
from readwhence.mapping.fragments import Verdicts
from readwhence.mapping.hits import PRIMARY, RIVAL, SUPPLEMENTARY, length_of_read
from readwhence.mapping.mapper import Placed
from readwhence.mapping.pairs import is_proper_pair
from readwhence.mapping.pieces import LEAST_FIT
from readwhence.mapping.reference import STRAND_START, Strands, forward_span

_NM, _MD, _AS, _SA, _CG, _RG = map(bam.tag_code, ("NM", "MD", "AS", "SA", "CG", "RG"))
_MC, _MQ, _GN, _GQ, _GC = map(bam.tag_code, ("MC", "MQ", "gn", "gq", "gc"))
_COMMA, _SEMICOLON, _PLUS, _MINUS = b",;+-"
_BYTES_PER_LISTED_PIECE = 80


class Layout(NamedTuple):
    """What records need, beside the hits."""

    contigs: Texts
    genomes: Texts
    read_group: Texts  # one ID, which may be empty, for reads that keep none of their own
    keeps_groups: bool
    tag_rules: Bytes  # for the tags of a BAM input
    ambiguous: Ints
    inserts: Inserts
    secondaries: int  # at most, for each read
    margin: float  # for the gc tag; negative for none


@inline
def _put_operation(out: Bytes, at: int, length: int, operation: int) -> int:
    """One operation of a CIGAR, as text."""
    return put_byte(out, put_integer(out, at, length), bam.CIGAR_LETTERS[operation]) if length > 0 else at


@helper
def _put_mate_tags(out: Bytes, at: int, placed: Placed, strands: Strands, mate: Record, steps: Ints) -> int:
    """MQ and MC: the mapping quality and the CIGAR of the mate's primary record."""
    at = put_byte(out, bam.put_tag(out, at, _MQ, bam.UINT8), mate.quality)
    forward_steps(placed.reads, strands, placed.hits, mate, steps)
    is_reversed = forward_span(strands, mate)[0] != mate.strand
    before, after = clips_of(mate, length_of_read(placed.reads, mate.read), is_reversed)
    at = _put_operation(out, bam.put_tag(out, at, _MC, bam.TEXT), before, bam.SOFT_CLIPPED)
    for step in steps[: mate.steps]:
        at = _put_operation(out, at, length_of(step), state_of(step))
    return put_byte(out, _put_operation(out, at, after, bam.SOFT_CLIPPED), 0)


@inline
def _put_input_tags(out: Bytes, at: int, batch: Batch, read: int, layout: Layout, is_reversed: bool) -> int:
    """The read group, and the tags that the read came with."""
    tags, end = batch.fields[read, TAGS], batch.fields[read, TAGS_END]
    has_group = layout.keeps_groups and bam.find_tag(batch.data, tags, end, _RG) >= 0
    if not has_group and layout.read_group.starts[1] > 0:
        at = bam.put_text_tag(out, at, _RG, layout.read_group, 0)
    return carry_tags(out, at, batch, read, layout.tag_rules, WHOLE_READ, is_reversed) if tags < end else at


@inline
def _put_piece(out: Bytes, at: int, placed: Placed, strands: Strands, layout: Layout, hit: Record, steps: Ints) -> int:
    """One entry of an SA tag. Its CIGAR gives only the spans, with one gap for their difference."""
    contig, start, end = forward_span(strands, hit)
    forward_steps(placed.reads, strands, placed.hits, hit, steps)
    _, edits = put_differences(out, at, placed.reads, strands, layout.ambiguous, hit, steps[: hit.steps])
    at = put_byte(out, put_text(out, at, layout.contigs, contig), _COMMA)
    at = put_byte(out, put_integer(out, at, start - strands.table[contig, STRAND_START] + 1), _COMMA)
    at = put_byte(out, put_byte(out, at, _PLUS if contig == hit.strand else _MINUS), _COMMA)
    before, after = clips_of(hit, length_of_read(placed.reads, hit.read), contig != hit.strand)
    rows, columns = hit.end_row - hit.first_row, end - start
    lengths = (before, min(rows, columns), rows - columns, columns - rows, after)
    for index, operation in enumerate((bam.SOFT_CLIPPED, bam.ALIGNED, bam.INSERTED, bam.DELETED, bam.SOFT_CLIPPED)):
        at = _put_operation(out, at, lengths[index], operation)
    at = put_byte(out, put_integer(out, put_byte(out, at, _COMMA), int64(hit.quality)), _COMMA)
    return put_byte(out, put_integer(out, at, edits), _SEMICOLON)


@inline
def _put_verdict(out: Bytes, at: int, verdicts: Verdicts, fragment: int, layout: Layout) -> int:
    """gn and gq; and gc by the paper's rule: aligned to one genome only, or better there by over the margin."""
    verdict, fits = verdicts.table[fragment], verdicts.fits[fragment]
    at = bam.put_text_tag(out, at, _GN, layout.genomes, verdict.genome)
    at = poke(out, bam.put_tag(out, at, _GQ, bam.FLOAT), verdict.quality)
    for genome in range(len(fits) if layout.margin >= 0 else 0):
        if genome != verdict.genome and fits[genome] >= max(fits[verdict.genome] - layout.margin, LEAST_FIT):
            return at
    return bam.put_text_tag(out, at, _GC, layout.genomes, verdict.genome) if layout.margin >= 0 else at


@inline
def _put_position(out: Bytes, at: int, strands: Strands, hit: Record) -> tuple[int, int]:
    contig, start, end = forward_span(strands, hit)
    origin = strands.table[contig, STRAND_START]
    poke(out, poke(out, at, np.int32(contig)), np.int32(start - origin))
    return start - origin, end - origin


@inline
def _put_positions(
    out: Bytes, record: int, strands: Strands, table: Ints, number: int, partner: int, is_pair: bool
) -> None:
    """An unmapped read stands at its mate's position."""
    if max(number, partner) == NONE:
        return
    hit, mate = table[partner if number == NONE else number], table[number if partner == NONE else partner]
    start, end = _put_position(out, record + bam.AT_CONTIG, strands, hit)
    poke(out, record + bam.AT_BIN, np.uint16(bam.index_bin(start, start + 1 if number == NONE else end)))
    if not is_pair:
        return
    mate_start, mate_end = _put_position(out, record + bam.AT_MATE_CONTIG, strands, mate)
    if min(number, partner) != NONE and forward_span(strands, hit)[0] == forward_span(strands, mate)[0]:
        span = max(end, mate_end) - min(start, mate_start)
        is_leftmost = (start, hit.strand, hit.read) < (mate_start, mate.strand, mate.read)
        poke(out, record + bam.AT_TEMPLATE_LENGTH, np.int32(span if is_leftmost else -span))


@inline
def _put_record(
    out: Bytes,
    record: int,
    batch: Batch,
    placed: Placed,
    strands: Strands,
    layout: Layout,
    line: tuple[int, int, int, int],
    steps: Ints,
) -> int:
    """One line: of hit `number` (NONE if unmapped), whose mate's primary is `partner`."""
    fragment, number, partner, flag = line
    table, fields, verdict = placed.hits.table, batch.fields[fragment], placed.verdicts.table[fragment]
    forward_strands = len(strands.table) // 2
    is_reversed = number != NONE and table[number].strand >= forward_strands
    flag |= (bam.UNMAPPED if number == NONE else 0) | (bam.REVERSE if is_reversed else 0)
    if flag & bam.PAIRED:
        flag |= bam.MATE_UNMAPPED if partner == NONE else bam.MATE_REVERSE * (table[partner].strand >= forward_strands)
    at = cigar = bam.begin_record(out, record, batch, fragment, flag)
    _put_positions(out, record, strands, table, number, partner, flag & bam.PAIRED != 0)
    clips, path, is_cigar_a_tag = (0, 0), steps[:0], False
    if number != NONE:
        hit = table[number]
        forward_steps(placed.reads, strands, placed.hits, hit, steps)
        clips, path = clips_of(hit, fields[LENGTH], is_reversed), steps[: hit.steps]
        is_cigar_a_tag = hit.steps + 2 > bam.MAX_CIGAR_SIZE
        if is_cigar_a_tag:
            at = put_step(out, put_step(out, at, fields[LENGTH], bam.SOFT_CLIPPED), hit.end - hit.start, bam.SKIPPED)
        else:
            at = put_cigar(out, at, path, clips)
        poke(out, record + bam.AT_CIGAR_SIZE, np.uint16((at - cigar) // 4))
        out[record + bam.AT_MAPQ] = 0 if flag & bam.SECONDARY else hit.quality
    at = bam.put_read(out, at, batch, fragment, is_reversed)
    if number != NONE:
        hit = table[number]
        at, edits = put_differences(
            out, bam.put_tag(out, at, _MD, bam.TEXT), placed.reads, strands, layout.ambiguous, hit, path
        )
        at = bam.put_integer_tag(out, put_byte(out, at, 0), _NM, edits)
        at = bam.put_integer_tag(out, at, _AS, round(hit.fit))
        if not flag & (bam.SECONDARY | bam.SUPPLEMENTARY):
            at = _put_verdict(out, at, placed.verdicts, fragment, layout)
        tag = at
        for role in range(PRIMARY, PRIMARY if flag & bam.SECONDARY else SUPPLEMENTARY + 1):
            for other in range(verdict.first_hit, verdict.end_hit):
                piece = table[other]
                if other != number and (piece.role, piece.read, piece.genome) == (role, hit.read, hit.genome):
                    at = bam.put_tag(out, at, _SA, bam.TEXT) if at == tag else at
                    at = _put_piece(out, at, placed, strands, layout, piece, steps)
        at = at if at == tag else put_byte(out, at, 0)
    if partner != NONE:
        at = _put_mate_tags(out, at, placed, strands, table[partner], steps)
    at = _put_input_tags(out, at, batch, fragment, layout, is_reversed)
    if is_cigar_a_tag:
        forward_steps(placed.reads, strands, placed.hits, table[number], steps)  # SA and MC have used `steps` since
        count = put_byte(out, bam.put_tag(out, at, _CG, bam.ARRAY), bam.UINT32)
        at = put_cigar(out, count + 4, path, clips)
        poke(out, count, np.uint32((at - count) // 4 - 1))
    return bam.end_record(out, record, at)


@kernel
def _write(
    first: Batch, last: Batch, placed: Placed, strands: Strands, layout: Layout, steps: Ints, spare: int, out: Bytes
) -> int:
    """Return the bytes written, or -1 if fewer than `spare` were left for some record."""
    table, at, mates = placed.hits.table, 0, placed.verdicts.primaries.shape[1]
    for fragment, verdict in enumerate(placed.verdicts.table):
        primaries = placed.verdicts.primaries[fragment]
        for mate in range(mates):
            primary = NONE if verdict.genome == NONE else int64(primaries[mate, verdict.genome])
            partner = NONE if verdict.genome == NONE or mates == 1 else int64(primaries[1 - mate, verdict.genome])
            shared = 0 if mates == 1 else bam.PAIRED | bam.FIRST_MATE << mate
            if min(primary, partner) != NONE and is_proper_pair(
                strands, layout.inserts, table[primary], table[partner]
            ):
                shared |= bam.PROPER_PAIR
            secondaries = layout.secondaries
            for turn in range(verdict.first_hit - 1, verdict.first_hit if primary == NONE else verdict.end_hit):
                number, flag = primary, shared
                if turn >= verdict.first_hit:
                    number, hit = turn, table[turn]
                    if number == primary or hit.read != fragment * mates + mate:
                        continue
                    if hit.role == SUPPLEMENTARY and hit.genome == verdict.genome:
                        flag |= bam.SUPPLEMENTARY
                    elif secondaries and RIVAL <= hit.role <= PRIMARY and hit.fit >= 0.8 * table[primary].fit:
                        flag, secondaries = flag & ~bam.PROPER_PAIR | bam.SECONDARY, secondaries - 1
                    else:
                        continue
                if at + spare > len(out):
                    return -1
                at = _put_record(
                    out, at, last if mate else first, placed, strands, layout, (fragment, number, partner, flag), steps
                )
    return at


def bam_records(mates: Mates, placed: Placed, strands: Strands, layout: Layout) -> tuple[Bytes, int]:
    """A buffer of records, and how much of it they fill."""
    table = placed.hits.table
    longest = max(int(batch.fields[:, LENGTH].max(initial=0)) for batch in mates)
    tags = max(int((batch.fields[:, TAGS_END] - batch.fields[:, TAGS]).max(initial=0)) for batch in mates)
    names = (
        65 * (layout.contigs.longest + _BYTES_PER_LISTED_PIECE) + 2 * layout.genomes.longest + layout.read_group.longest
    )
    span = int((table["end"] - table["start"]).max(initial=0))
    mate_cigar = 4 * longest + span
    spare = 12 * longest + 6 * span + mate_cigar + tags + names + 4 * SLACK
    steps, size = np.empty(2 * longest + 4, np.uint32), 2 * sum(len(batch.data) for batch in mates)
    while True:
        out = np.empty(size + spare, np.uint8)
        if (written := _write(mates[0], mates[-1], placed, strands, layout, steps, spare, out)) >= 0:
            return out, written
        size *= 4
