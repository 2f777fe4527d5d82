"""A cluster's reads as output records: barcodes cut off, UMIs moved to the name or to tags."""

from typing import NamedTuple

import numpy as np

from readwhence.demux.indices import COLON, DASH, PLUS, Reads, position
from readwhence.demux.layout import READ, START, START_FOLLOWS, STOP, STOP_FOLLOWS, Layout
from readwhence.demux.posterior import ASSIGNED, FATE, I7_OVERHANG
from readwhence.demux.settings import R1
from readwhence.engine.arrays import SLACK, Bytes, Ints, padded, starts_of
from readwhence.engine.jit import helper, inline, kernel
from readwhence.engine.memory import copy_bytes, poke
from readwhence.engine.text import NEWLINE, SPACE, put_byte
from readwhence.errors import InputError
from readwhence.formats import bam
from readwhence.formats.batch import (
    BASES,
    COMMENT_END,
    FLAG,
    LENGTH,
    NAME,
    NAME_END,
    QUALITIES,
    TAGS,
    TAGS_END,
    Batch,
)
from readwhence.formats.fastq import AT

_BC, _QT, _RX, _QX, _RG = map(bam.tag_code, ("BC", "QT", "RX", "QX", "RG"))
_UNKNOWN_QUALITY, _FAILED = b'"Y'  # Q1, which samtools also writes for a read without qualities
_NO_JOINER = 0
_ALIGNMENT_TAGS = [bam.tag_code(tag) for tag in ("NM", "MD", "AS", "SA", "MC", "MQ")]


class Records(NamedTuple):
    data: Bytes
    spans: Ints  # [cluster, 2]: where its bytes start and end


class Pieces(NamedTuple):
    """Stretches of the same clusters' reads, each with its bases and then its qualities."""

    data: Bytes
    starts: Ints  # [cluster + 1]


@inline
def _edge(place: int, follows: int, length: int, call: Ints) -> int:
    return position(place + call[I7_OVERHANG + follows] if follows >= 0 else place, length)


@kernel
def _gather(reads: Reads, pieces: Ints, joiner: int, calls: Ints, uncut: Ints, out: Pieces) -> None:
    """Join pieces. Clusters of no sample take the `uncut` ones instead."""
    at = 0
    for cluster in range(len(calls)):
        call = calls[cluster]
        chosen = pieces if call[FATE] == ASSIGNED else uncut
        for column in (BASES, QUALITIES):
            for number in range(len(chosen)):
                piece = chosen[number]
                batch = reads[piece[READ]]
                length, origin = batch.fields[cluster, LENGTH], batch.fields[cluster, column]
                start = _edge(piece[START], piece[START_FOLLOWS], length, call)
                count = max(_edge(piece[STOP], piece[STOP_FOLLOWS], length, call) - start, 0)
                if number and joiner != _NO_JOINER:
                    at = put_byte(out.data, at, joiner if column == BASES else SPACE)
                if origin >= 0:
                    at = copy_bytes(out.data, at, batch.data, origin + start, count)
                else:
                    for _ in range(count):
                        at = put_byte(out.data, at, SPACE)
        out.starts[cluster + 1] = at


def _pieces(reads: Reads, pieces: Ints, joiner: int, calls: Ints, uncut: Ints) -> Pieces:
    size = sum(
        2 * int(reads[read].fields[:, LENGTH].sum() + len(calls)) for read in [*pieces[:, READ], *uncut[:, READ]]
    )
    out = Pieces(np.empty(size + SLACK, np.uint8), np.zeros(len(calls) + 1, np.int64))
    if size:
        _gather(reads, pieces, joiner, calls, uncut, out)
    return out


def _template(reads: Reads, layout: Layout, read: int, calls: Ints) -> Batch:
    """A read without its barcodes, UMIs and skipped cycles. Only its bases and qualities are filled in."""
    if read > 1 or layout.structures[read] == "+T":
        return reads[read]
    whole = layout.templates[-1].copy()
    whole[:, READ] = read
    data, starts = _pieces(reads, layout.templates[read], _NO_JOINER, calls, whole)
    fields = np.empty_like(reads[read].fields)
    fields[:, LENGTH] = np.diff(starts) // 2
    fields[:, BASES], fields[:, QUALITIES] = starts[:-1], starts[:-1] + fields[:, LENGTH]
    return Batch(data, fields)


@kernel
def _find_plain_records(batch: Batch, spans: Ints) -> bool:
    """Note where the FASTQ records lie, if all are already just as we would write them."""
    for read in range(len(spans)):
        row = batch.fields[read]
        end = row[QUALITIES] + row[LENGTH]
        if row[BASES] != row[COMMENT_END] + 1 or row[QUALITIES] != row[BASES] + row[LENGTH] + 3:
            return False
        if batch.data[end] != NEWLINE:
            return False
        spans[read, 0], spans[read, 1] = row[NAME] - 1, end + 1
    return True


@kernel
def _write_fastq(named: Batch, template: Batch, umis: Pieces, records: Records) -> None:
    out, at = records.data, 0
    for read in range(len(records.spans)):
        records.spans[read, 0] = at
        name, name_end = named.fields[read, NAME], bam.template_name_end(named, read)
        at = copy_bytes(out, put_byte(out, at, AT), named.data, name, name_end - name)
        umi_length = (umis.starts[read + 1] - umis.starts[read]) // 2
        if umi_length > 0:
            at = copy_bytes(out, put_byte(out, at, COLON), umis.data, umis.starts[read], umi_length)
        at = copy_bytes(out, at, named.data, name_end, named.fields[read, COMMENT_END] - name_end)
        row = template.fields[read]
        at = copy_bytes(out, put_byte(out, at, NEWLINE), template.data, row[BASES], row[LENGTH])
        start = put_byte(out, put_byte(out, put_byte(out, at, NEWLINE), PLUS), NEWLINE)
        at = copy_bytes(out, start, template.data, row[QUALITIES], row[LENGTH])
        if at > start and out[start] == SPACE:
            out[start:at] = _UNKNOWN_QUALITY
        records.spans[read, 1] = at = put_byte(out, at, NEWLINE)


def fastq_records(reads: Reads, layout: Layout, read: int, calls: Ints) -> Records:
    batch, spans = reads[read], np.empty((len(calls), 2), np.int64)
    if not layout.is_edited(read) and _find_plain_records(batch, spans):
        return Records(batch.data, spans)
    umis = _pieces(reads, layout.umis if read < 2 else layout.umis[:0], PLUS, calls, layout.umis[:0])
    records = Records(np.empty(len(batch.data) + len(umis.data) + 8 * len(calls), np.uint8), spans)
    _write_fastq(batch, _template(reads, layout, read, calls), umis, records)
    return records


@helper
def _put_pieces(out: Bytes, at: int, pieces: Pieces, cluster: int, bases_tag: int, qualities_tag: int) -> int:
    start, length = pieces.starts[cluster], (pieces.starts[cluster + 1] - pieces.starts[cluster]) // 2
    if length:
        at = copy_bytes(out, bam.put_tag(out, at, bases_tag, bam.TEXT), pieces.data, start, length)
        at = put_byte(out, at, 0)
    if length and pieces.data[start + length] != SPACE:
        at = copy_bytes(out, bam.put_tag(out, at, qualities_tag, bam.TEXT), pieces.data, start + length, length)
        at = put_byte(out, at, 0)
    return at


@inline
def _failed_filter(batch: Batch, read: int) -> bool:
    """By its BAM flag, or by the Y in a comment such as 1:Y:0:ACGT."""
    comment = batch.fields[read, NAME_END]
    if batch.fields[read, COMMENT_END] - comment > 4 and batch.data[comment + 3] == _FAILED:
        return bool(batch.data[comment + 2] == COLON and batch.data[comment + 4] == COLON)
    return bool(batch.fields[read, FLAG] & bam.FAILED_FILTER)


class _Tags(NamedTuple):
    barcodes: Pieces
    umis: Pieces
    groups: Pieces  # a name for each output
    replaced: Ints  # codes of the input's tags that are left out


@kernel
def _write_bam(reads: Reads, templates: Reads, flags: Ints, tags: _Tags, outputs: Ints, records: Records) -> None:
    out, at = records.data, 0
    for cluster in range(len(outputs)):
        records.spans[cluster, 0] = at
        for mate in range(len(flags)):
            batch, template, record = reads[mate], templates[mate], at
            flag = flags[mate] | bam.FAILED_FILTER * _failed_filter(batch, cluster)
            at = bam.begin_record(out, record, batch, cluster, flag)
            poke(out, record + bam.AT_LENGTH, np.int32(template.fields[cluster, LENGTH]))
            at = bam.put_read(out, at, template, cluster, False)
            row = batch.fields[cluster]
            at = bam.copy_tags_except(out, at, batch.data, row[TAGS], row[TAGS_END], tags.replaced)
            group, group_end = tags.groups.starts[outputs[cluster]], tags.groups.starts[outputs[cluster] + 1]
            at = copy_bytes(out, bam.put_tag(out, at, _RG, bam.TEXT), tags.groups.data, group, group_end - group)
            at = _put_pieces(out, put_byte(out, at, 0), tags.barcodes, cluster, _BC, _QT)
            at = _put_pieces(out, at, tags.umis, cluster, _RX, _QX)
            bam.end_record(out, record, at)
        records.spans[cluster, 1] = at


def group_names(names: list[str]) -> Pieces:
    if foreign := [name for name in names if not name.isascii()]:
        raise InputError(f"BAM allows only ASCII in the name of a read group, unlike {foreign[0]!r}", "Rename it.")
    encoded = [name.encode() for name in names]
    return Pieces(padded(b"".join(encoded)), starts_of(list(map(len, encoded))))


def bam_records(reads: Reads, layout: Layout, calls: Ints, groups: Pieces, outputs: Ints) -> Records:
    """Unaligned records, a cluster's mates together."""
    barcodes = _pieces(reads, layout.barcodes, DASH, calls, layout.barcodes)
    umis = _pieces(reads, layout.umis, DASH, calls, layout.umis[:0])
    replaced = np.array([_RG, _BC, _QT, *([_RX, _QX] if len(layout.umis) else []), *_ALIGNMENT_TAGS])
    pair = bam.PAIRED | bam.UNMAPPED | bam.MATE_UNMAPPED
    flags = [pair | bam.FIRST_MATE, pair | bam.SECOND_MATE] if len(layout.mates) > 1 else [bam.UNMAPPED]
    templates = tuple(_template(reads, layout, read if read in layout.mates else R1, calls) for read in range(2))
    added = len(barcodes.data) + len(umis.data) + len(calls) * (64 + int(np.diff(groups.starts).max()))
    size = sum(len(reads[mate].data) + added for mate in layout.mates)
    records = Records(np.empty(size, np.uint8), np.empty((len(calls), 2), np.int64))
    _write_bam(reads, templates, np.array(flags), _Tags(barcodes, umis, groups, replaced), outputs, records)
    return records
