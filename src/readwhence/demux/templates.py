"""Cutting a cluster's reads down to what is written: without barcodes, UMIs, skipped cycles and adapters."""

from typing import NamedTuple

import numpy as np

from readwhence.demux.adapters import NO_ADAPTER, insert_ends, trim
from readwhence.demux.indices import Reads, position
from readwhence.demux.layout import READ, START, START_FOLLOWS, STOP, STOP_FOLLOWS
from readwhence.demux.posterior import I7_OVERHANG
from readwhence.demux.recipes import Pieces, Recipes
from readwhence.engine.arrays import SLACK, Flags, Ints
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import copy_bytes
from readwhence.engine.text import SPACE, Texts, put_byte
from readwhence.formats.batch import BASES, LENGTH, QUALITIES, Batch

_NO_JOINER = 0


class Cutting(NamedTuple):
    """[cluster]."""

    calls: Ints
    recipes: Ints


class Templates(NamedTuple):
    reads: Reads  # of those that were cut, only the bases and qualities are filled in
    is_trimmed: Flags  # [mate, cluster]


@inline
def _edge(place: int, follows: int, length: int, call: Ints) -> int:
    return position(place + call[I7_OVERHANG + follows] if follows >= 0 else place, length)


@inline
def _own(pieces: Pieces, cutting: Cutting, cluster: int) -> tuple[int, int]:
    return pieces.starts[cutting.recipes[cluster]], pieces.starts[cutting.recipes[cluster] + 1]


@inline
def _span(piece: Ints, length: int, call: Ints, earliest: int) -> tuple[int, int]:
    start = max(_edge(piece[START], piece[START_FOLLOWS], length, call), earliest)
    return start, max(_edge(piece[STOP], piece[STOP_FOLLOWS], length, call), start)


@kernel
def _gather(reads: Reads, pieces: Pieces, joiner: int, cutting: Cutting, out: Texts) -> None:
    at = 0
    for cluster in range(len(cutting.calls)):
        first, last = _own(pieces, cutting, cluster)
        own = pieces.table[first:last]
        for column in (BASES, QUALITIES):
            end = 0
            for number in range(len(own)):
                batch = reads[own[number, READ]]
                length, origin = batch.fields[cluster, LENGTH], batch.fields[cluster, column]
                # Parts of one template would overlap in a read that is too short.
                start, end = _span(own[number], length, cutting.calls[cluster], end if joiner == _NO_JOINER else 0)
                if number and joiner != _NO_JOINER:
                    at = put_byte(out.data, at, joiner if column == BASES else SPACE)
                if origin >= 0:
                    at = copy_bytes(out.data, at, batch.data, origin + start, end - start)
                else:
                    for _ in range(start, end):
                        at = put_byte(out.data, at, SPACE)
        out.starts[cluster + 1] = at


def gathered(reads: Reads, pieces: Pieces, cutting: Cutting, joiner: int = _NO_JOINER) -> Texts:
    """For each cluster, the bases of its pieces, and then their qualities."""
    clusters, most_pieces = len(cutting.calls), int(np.diff(pieces.starts).max())
    bases = sum(int(reads[read].fields[:, LENGTH].sum()) for read in np.unique(pieces.table[:, READ]))
    out = Texts(np.empty(2 * most_pieces * (bases + clusters) + SLACK, np.uint8), np.zeros(clusters + 1, np.int64))
    if most_pieces:
        _gather(reads, pieces, joiner, cutting, out)
    return out


@inline
def find_kept(pieces: Pieces, cutting: Cutting, cluster: int, length: int, most: int, kept: Ints) -> int:
    """List the [start, end) of each stretch of a read that is written, up to `most` bases, and return their number."""
    first, last = _own(pieces, cutting, cluster)
    own, end = pieces.table[first:last], 0
    for number in range(len(own)):
        start, end = _span(own[number], length, cutting.calls[cluster], end)
        kept[number, 0], kept[number, 1] = start, min(end, start + most)
        most -= kept[number, 1] - start
    return len(own)


def room_for_kept(pieces: Pieces) -> Ints:
    return np.empty((len(pieces.table), 2), np.int64)


@kernel
def _to_template_positions(read: Batch, pieces: Pieces, cutting: Cutting, kept: Ints, ends: Ints) -> None:
    for cluster, end in enumerate(ends):
        if end != NO_ADAPTER:
            ends[cluster], length = 0, read.fields[cluster, LENGTH]
            for stretch in kept[: find_kept(pieces, cutting, cluster, length, length, kept)]:
                ends[cluster] += min(max(end, stretch[0]), stretch[1]) - stretch[0]


def _cut(reads: Reads, read: int, pieces: Pieces, cutting: Cutting) -> Batch:
    data, starts = gathered(reads, pieces, cutting)
    fields = np.empty_like(reads[read].fields)
    fields[:, LENGTH] = np.diff(starts) // 2
    fields[:, BASES], fields[:, QUALITIES] = starts[:-1], starts[:-1] + fields[:, LENGTH]
    return Batch(data, fields)


def cut_templates(reads: Reads, mates: int, recipes: Recipes, cutting: Cutting) -> Templates:
    """A read that no recipe changes is given back as it is."""
    cut = [
        _cut(reads, read, recipes.templates[read], cutting) if recipes.is_cut[read] else batch
        for read, batch in enumerate(reads)
    ]
    is_trimmed = np.zeros((mates, len(cutting.calls)), bool)
    if not recipes.adapters.is_empty:
        for mate, ends in enumerate(insert_ends(reads[:mates], recipes.adapters, cutting.recipes)[:mates]):
            if recipes.is_cut[mate]:
                pieces = recipes.templates[mate]
                _to_template_positions(reads[mate], pieces, cutting, room_for_kept(pieces), ends)
            is_trimmed[mate] = ends < cut[mate].fields[:, LENGTH]
            if is_trimmed[mate].any():
                cut[mate] = Batch(cut[mate].data, cut[mate].fields.copy())
                trim(cut[mate], ends, recipes.adapters, cutting.recipes)
    return Templates(tuple(cut), is_trimmed)
