"""A cluster's reads as output records, with its UMIs in the name or in tags."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.demux.indices import DASH, PLUS, Reads
from readwhence.demux.recipes import Pieces, Recipes
from readwhence.demux.templates import Cutting, find_kept, gathered, room_for_kept
from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.jit import helper, kernel
from readwhence.engine.memory import copy_bytes, poke
from readwhence.engine.text import SPACE, Texts, put_byte
from readwhence.errors import InputError
from readwhence.formats import bam
from readwhence.formats.batch import LENGTH, TAGS, TAGS_END
from readwhence.formats.fastq_writer import Records, as_they_are, write_fastq
from readwhence.formats.read_structure import R1, R2
from readwhence.formats.tags import GROUP_TAGS, carry_tags, tag_rules

_BC, _QT, _RX, _QX, _RG = map(bam.tag_code, ("BC", "QT", "RX", "QX", "RG"))
_RECORD_OVERHEAD = 64  # bytes of a BAM record's fixed fields, and of the names and types of our tags


class Clusters(NamedTuple):
    reads: Reads
    templates: Reads  # what is written of each
    cutting: Cutting


def fastq_records(clusters: Clusters, recipes: Recipes, written: Sequence[int]) -> list[Records]:
    """For each of the `written` reads. A cluster has one name in all its files, so index reads get the UMI too."""
    reads, templates, cutting = clusters
    umis = gathered(reads, recipes.umis, cutting, PLUS)
    is_plain = [template is read and not umis.starts[-1] for read, template in zip(reads, templates, strict=True)]
    return [
        (is_plain[read] and as_they_are(reads[read])) or write_fastq(reads[read], templates[read], umis)
        for read in written
    ]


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


class _Tags(NamedTuple):
    barcodes: Texts
    umis: Texts
    groups: Texts  # a name for each output
    rules: Bytes  # for the input's tags, which must stay true to what is written of each mate:
    pieces: tuple[Pieces, Pieces]
    kept: Ints  # scratch


@kernel
def _write_bam(clusters: Clusters, flags: Ints, tags: _Tags, outputs: Ints, records: Records) -> None:
    out, at = records.data, 0
    for cluster in range(len(outputs)):
        records.spans[cluster, 0] = at
        for mate in range(len(flags)):
            batch, template, record = clusters.reads[mate], clusters.templates[mate], at
            row, length = batch.fields[cluster], template.fields[cluster, LENGTH]
            at = bam.begin_record(out, record, batch, cluster, flags[mate])
            poke(out, record + bam.AT_LENGTH, np.int32(length))
            at = bam.put_read(out, at, template, cluster, False)
            if row[TAGS] < row[TAGS_END]:
                count = find_kept(tags.pieces[mate], clusters.cutting, cluster, row[LENGTH], length, tags.kept)
                at = carry_tags(out, at, batch, cluster, tags.rules, tags.kept[:count], False)
            at = bam.put_text_tag(out, at, _RG, tags.groups, outputs[cluster])
            at = _put_pieces(out, at, tags.barcodes, cluster, _BC, _QT)
            at = _put_pieces(out, at, tags.umis, cluster, _RX, _QX)
            bam.end_record(out, record, at)
        records.spans[cluster, 1] = at


def group_names(names: list[str]) -> Texts:
    if foreign := [name for name in names if not name.isascii()]:
        raise InputError(f"BAM allows only ASCII in the name of a read group, unlike {foreign[0]!r}", "Rename it.")
    return Texts.of(names)


def bam_records(clusters: Clusters, mates: int, recipes: Recipes, groups: Texts, outputs: Ints) -> Records:
    """Unaligned records, a cluster's mates together."""
    barcodes, umis = (
        gathered(clusters.reads, each, clusters.cutting, DASH) for each in (recipes.barcodes, recipes.umis)
    )
    rules = tag_rules((*GROUP_TAGS, "BC", "QT", *(("RX", "QX") if len(recipes.umis.table) else ())))
    pair = bam.PAIRED | bam.UNMAPPED | bam.MATE_UNMAPPED
    flags = [pair | bam.FIRST_MATE, pair | bam.SECOND_MATE] if mates > 1 else [bam.UNMAPPED]
    pieces = recipes.templates[R1], recipes.templates[R2]
    tags = _Tags(barcodes, umis, groups, rules, pieces, max(map(room_for_kept, pieces), key=len))
    added = int(barcodes.starts[-1] + umis.starts[-1]) + len(outputs) * (_RECORD_OVERHEAD + groups.longest)
    size = sum(len(batch.data) + added for batch in clusters.reads[:mates])
    records = Records(np.empty(size, np.uint8), np.empty((len(outputs), 2), np.int64))
    _write_bam(clusters, np.array(flags), tags, outputs, records)
    return records
