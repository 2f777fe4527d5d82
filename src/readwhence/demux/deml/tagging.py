"""Passing BAM records through, aligned or not, with deML's tags."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from readwhence.demux.deml.scores import NO_WINNER, Z2, Scores
from readwhence.engine.arrays import SLACK, Bytes, Ints
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import copy_bytes, peek, poke
from readwhence.engine.text import Texts, put_byte, same_bytes
from readwhence.formats import bam
from readwhence.formats.bam_reader import BamReader
from readwhence.formats.batch import FIELD_COUNT, FLAG, NAME, NAME_END, TAGS, TAGS_END, Batch

_RG, _ZQ = map(bam.tag_code, ("RG", "ZQ"))
_Z_TAGS = np.array([bam.tag_code(name) for name in ("Z0", "Z1", "Z2")])
_REPLACED = np.array([_RG, _ZQ, *_Z_TAGS])
_CLASS_LETTERS = np.frombuffer(b"CWI", np.uint8)  # in the order of the classes' bits
_MOST_ADDED = 40  # bytes of tags in a record, besides its sample's name


class Chunk(NamedTuple):
    batch: Batch  # over the raw records; only names, tags and flags are filled in
    clusters: Ints  # [record]: neighbouring mates share one
    earlier: int  # records before it in the file

    @property
    def leaders(self) -> Ints:
        """The first record of each cluster."""
        return np.flatnonzero(np.diff(self.clusters, prepend=-1))


@kernel
def _find_clusters(starts: Ints, batch: Batch, clusters: Ints) -> None:
    data, cluster, awaits_mate = batch.data, -1, False
    for number, record in enumerate(starts):
        row = batch.fields[number]
        row[NAME_END], _, _, row[TAGS], row[TAGS_END] = bam.record_sections(data, record)
        row[NAME], row[FLAG] = record + bam.AT_NAME, peek(data, record + bam.AT_FLAG, np.uint16)
        is_mate = awaits_mate and same_bytes(
            data, row[NAME], data, batch.fields[number - 1, NAME], row[NAME_END] - row[NAME]
        )
        row[NAME_END] -= 1
        clusters[number] = cluster = cluster + (not is_mate)
        awaits_mate = not is_mate and row[FLAG] & bam.PAIRED != 0


def chunks(reader: BamReader) -> Iterator[Chunk]:
    """Runs of records that never part mates."""
    held, held_starts, earlier = np.empty(0, np.uint8), np.empty(0, np.int64), 0
    while True:
        data, starts = reader.records()
        is_last = not len(starts)
        data, starts = np.concatenate([held, data]), np.concatenate([held_starts, starts + len(held)])
        if not len(starts):
            return
        batch, clusters = Batch(data, np.zeros((len(starts), FIELD_COUNT), np.int64)), np.empty_like(starts)
        _find_clusters(starts, batch, clusters)
        ready = len(starts) if is_last else int(np.searchsorted(clusters, clusters[-1]))
        if ready:
            yield Chunk(batch.rows(slice(ready)), clusters[:ready], earlier)
        if is_last:
            return
        held, held_starts = data[starts[ready] : batch.fields[-1, TAGS_END]], starts[ready:] - starts[ready]
        earlier += ready


@inline
def _put_classes(out: Bytes, at: int, data: Bytes, row: Ints, classes: int) -> tuple[int, bool]:
    """ZQ, unless it is empty. Also returns whether the old one held any of our letters."""
    old, was_failed = bam.find_tag(data, row[TAGS], row[TAGS_END], _ZQ), False
    end = start = bam.put_tag(out, at, _ZQ, bam.TEXT)
    if old >= 0 and data[old + 2] == bam.TEXT:
        for letter in data[old + 3 : bam.tag_end(data, old, row[TAGS_END]) - 1]:
            is_ours = False
            for ours in _CLASS_LETTERS:
                is_ours |= letter == ours
            end, was_failed = end if is_ours else put_byte(out, end, letter), was_failed or is_ours
    for bit in range(len(_CLASS_LETTERS)):
        if classes >> bit & 1:
            end = put_byte(out, end, _CLASS_LETTERS[bit])
    return put_byte(out, end, 0) if end > start else at, was_failed


@kernel
def _tag(batch: Batch, clusters: Ints, scores: Scores, groups: Texts, sets_flag: bool, out: Bytes) -> int:
    data, at = batch.data, 0
    for number, cluster in enumerate(clusters):
        row, record, sample = batch.fields[number], at, scores.samples[cluster]
        at = copy_bytes(out, at, data, row[NAME] - bam.AT_NAME, row[TAGS] - row[NAME] + bam.AT_NAME)
        at = bam.copy_tags_except(out, at, data, row[TAGS], row[TAGS_END], _REPLACED)
        if sample != NO_WINNER:
            at = bam.put_text_tag(out, at, _RG, groups, sample)
        for score in range(len(_Z_TAGS)):
            if scores.z[cluster, score] >= (0 if score == Z2 else -0.5):  # never so for NaN
                at = bam.put_integer_tag(out, at, _Z_TAGS[score], int(scores.z[cluster, score] + 0.5))
        end, was_failed = _put_classes(out, at, data, row, scores.classes[cluster])
        if sets_flag and (end > at or was_failed):
            flag = row[FLAG] | bam.FAILED_FILTER if end > at else row[FLAG] & ~bam.FAILED_FILTER
            poke(out, record + bam.AT_FLAG, np.uint16(flag))
        at = bam.end_record(out, record, end)
    return at


def tagged(chunk: Chunk, scores: Scores, groups: Texts, sets_flag: bool) -> Bytes:
    added = _MOST_ADDED + groups.longest
    out = np.empty(len(chunk.batch.data) + added * chunk.batch.size + SLACK, np.uint8)
    return out[: _tag(chunk.batch, chunk.clusters, scores, groups, sets_flag, out)]
