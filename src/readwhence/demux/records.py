"""A cluster's reads as output records: barcodes cut off, UMIs moved to the name or to tags."""

from typing import NamedTuple

import numpy as np

from readwhence.demux.indices import DASH, PLUS, Reads, position
from readwhence.demux.layout import READ, START, START_FOLLOWS, STOP, STOP_FOLLOWS, Layout
from readwhence.demux.posterior import ASSIGNED, FATE, I7_OVERHANG
from readwhence.demux.settings import R1, R2
from readwhence.engine.arrays import SLACK, Bytes, Ints
from readwhence.engine.jit import helper, inline, kernel
from readwhence.engine.memory import copy_bytes, poke
from readwhence.engine.text import SPACE, Texts, put_byte
from readwhence.errors import InputError
from readwhence.formats import bam
from readwhence.formats.batch import BASES, LENGTH, QUALITIES, TAGS, TAGS_END, Batch
from readwhence.formats.fastq_writer import Records, as_they_are, write_fastq
from readwhence.formats.tags import GROUP_TAGS, carry_tags, tag_rules

_BC, _QT, _RX, _QX, _RG = map(bam.tag_code, ("BC", "QT", "RX", "QX", "RG"))
_NO_JOINER = 0
_RECORD_OVERHEAD = 64  # bytes of a BAM record's fixed fields, and of the names and types of our tags


@inline
def _edge(place: int, follows: int, length: int, call: Ints) -> int:
    return position(place + call[I7_OVERHANG + follows] if follows >= 0 else place, length)


@kernel
def _gather(reads: Reads, pieces: Ints, joiner: int, calls: Ints, uncut: Ints, out: Texts) -> None:
    """Join pieces. Clusters of no sample take the `uncut` ones instead."""
    at = 0
    for cluster in range(len(calls)):
        call = calls[cluster]
        chosen = pieces if call[FATE] == ASSIGNED else uncut
        for column in (BASES, QUALITIES):
            end = 0
            for number in range(len(chosen)):
                piece = chosen[number]
                batch = reads[piece[READ]]
                length, origin = batch.fields[cluster, LENGTH], batch.fields[cluster, column]
                start = _edge(piece[START], piece[START_FOLLOWS], length, call)
                if joiner == _NO_JOINER:  # parts of one template, which overlap in a read that is too short
                    start = max(start, end)
                end = max(_edge(piece[STOP], piece[STOP_FOLLOWS], length, call), start)
                count = end - start
                if number and joiner != _NO_JOINER:
                    at = put_byte(out.data, at, joiner if column == BASES else SPACE)
                if origin >= 0:
                    at = copy_bytes(out.data, at, batch.data, origin + start, count)
                else:
                    for _ in range(count):
                        at = put_byte(out.data, at, SPACE)
        out.starts[cluster + 1] = at


def _pieces(reads: Reads, pieces: Ints, joiner: int, calls: Ints, uncut: Ints) -> Texts:
    """For each cluster, the bases of some stretches of its reads, and then their qualities."""
    size = sum(
        2 * int(reads[read].fields[:, LENGTH].sum() + len(calls)) for read in [*pieces[:, READ], *uncut[:, READ]]
    )
    out = Texts(np.empty(size + SLACK, np.uint8), np.zeros(len(calls) + 1, np.int64))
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


def fastq_records(reads: Reads, layout: Layout, read: int, calls: Ints) -> Records:
    """A cluster has one name in all its files, so index reads get the UMI too."""
    if not layout.is_edited(read) and not len(layout.umis) and (records := as_they_are(reads[read])):
        return records
    umis = _pieces(reads, layout.umis, PLUS, calls, layout.umis[:0])
    return write_fastq(reads[read], _template(reads, layout, read, calls), umis)


@helper
def _put_pieces(out: Bytes, at: int, pieces: Texts, cluster: int, bases_tag: int, qualities_tag: int) -> int:
    start, length = pieces.starts[cluster], (pieces.starts[cluster + 1] - pieces.starts[cluster]) // 2
    if length:
        at = copy_bytes(out, bam.put_tag(out, at, bases_tag, bam.TEXT), pieces.data, start, length)
        at = put_byte(out, at, 0)
    if length and pieces.data[start + length] != SPACE:
        at = copy_bytes(out, bam.put_tag(out, at, qualities_tag, bam.TEXT), pieces.data, start + length, length)
        at = put_byte(out, at, 0)
    return at


@inline
def _find_kept(pieces: Ints, length: int, call: Ints, kept: Ints) -> int:
    """Fill `kept` with the [start, end) of each stretch of a read that is written, and return their number."""
    if call[FATE] != ASSIGNED:
        kept[0, 0], kept[0, 1] = 0, length
        return 1
    end = 0
    for number in range(len(pieces)):
        piece = pieces[number]
        kept[number, 0] = start = max(_edge(piece[START], piece[START_FOLLOWS], length, call), end)
        kept[number, 1] = end = max(_edge(piece[STOP], piece[STOP_FOLLOWS], length, call), start)
    return len(pieces)


class _Templates(NamedTuple):
    """What is written of R1 and R2."""

    reads: Reads
    pieces: tuple[Ints, Ints]
    calls: Ints
    kept: Ints  # scratch for `_find_kept`


class _Tags(NamedTuple):
    barcodes: Texts
    umis: Texts
    groups: Texts  # a name for each output
    rules: Bytes  # for the input's tags


@kernel
def _write_bam(reads: Reads, templates: _Templates, flags: Ints, tags: _Tags, outputs: Ints, records: Records) -> None:
    out, at = records.data, 0
    for cluster in range(len(outputs)):
        records.spans[cluster, 0] = at
        for mate in range(len(flags)):
            batch, template, record = reads[mate], templates.reads[mate], at
            at = bam.begin_record(out, record, batch, cluster, flags[mate])
            poke(out, record + bam.AT_LENGTH, np.int32(template.fields[cluster, LENGTH]))
            at = bam.put_read(out, at, template, cluster, False)
            row = batch.fields[cluster]
            if row[TAGS] < row[TAGS_END]:
                count = _find_kept(templates.pieces[mate], row[LENGTH], templates.calls[cluster], templates.kept)
                at = carry_tags(out, at, batch, cluster, tags.rules, templates.kept[:count], False)
            at = bam.put_text_tag(out, at, _RG, tags.groups, outputs[cluster])
            at = _put_pieces(out, at, tags.barcodes, cluster, _BC, _QT)
            at = _put_pieces(out, at, tags.umis, cluster, _RX, _QX)
            bam.end_record(out, record, at)
        records.spans[cluster, 1] = at


def group_names(names: list[str]) -> Texts:
    if foreign := [name for name in names if not name.isascii()]:
        raise InputError(f"BAM allows only ASCII in the name of a read group, unlike {foreign[0]!r}", "Rename it.")
    return Texts.of(names)


def bam_records(reads: Reads, layout: Layout, calls: Ints, groups: Texts, outputs: Ints) -> Records:
    """Unaligned records, a cluster's mates together."""
    barcodes = _pieces(reads, layout.barcodes, DASH, calls, layout.barcodes)
    umis = _pieces(reads, layout.umis, DASH, calls, layout.umis[:0])
    rules = tag_rules((*GROUP_TAGS, "BC", "QT", *(("RX", "QX") if len(layout.umis) else ())))
    pair = bam.PAIRED | bam.UNMAPPED | bam.MATE_UNMAPPED
    flags = [pair | bam.FIRST_MATE, pair | bam.SECOND_MATE] if len(layout.mates) > 1 else [bam.UNMAPPED]
    cut = tuple(_template(reads, layout, read if read in layout.mates else R1, calls) for read in range(2))
    pieces = layout.templates[R1], layout.templates[R2]
    templates = _Templates(cut, pieces, calls, np.empty((max(1, *map(len, pieces)), 2), np.int64))
    added = len(barcodes.data) + len(umis.data) + len(calls) * (_RECORD_OVERHEAD + groups.longest)
    size = sum(len(reads[mate].data) + added for mate in layout.mates)
    records = Records(np.empty(size, np.uint8), np.empty((len(calls), 2), np.int64))
    _write_bam(reads, templates, np.array(flags), _Tags(barcodes, umis, groups, rules), outputs, records)
    return records
