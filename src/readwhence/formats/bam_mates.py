"""Bringing together the mates of a BAM file in any order, in one pass and in bounded memory."""

from collections import deque

import numpy as np

from readwhence.engine.arrays import SLACK, Bytes, Ints, starts_of
from readwhence.engine.jit import kernel
from readwhence.engine.memory import copy_bytes
from readwhence.formats import bam
from readwhence.formats.bam_reader import BamReader
from readwhence.formats.batch import FLAG, LENGTH, NAME, TAGS_END, Batch, Mates, join_batches
from readwhence.formats.read_names import name_hashes
from readwhence.formats.stream import Stream

# In a sorted file, the reads that wait are those of one insert's length: this holds them at a depth of 10,000.
MOST_WAITING_BYTES = 16 << 20

_ROLE = bam.PAIRED | bam.FIRST_MATE | bam.SECOND_MATE
_FIRST, _SECOND = bam.PAIRED | bam.FIRST_MATE, bam.PAIRED | bam.SECOND_MATE


@kernel
def _copy_records(batch: Batch, out: Bytes) -> None:
    at = 0
    for row in batch.fields:
        at = copy_bytes(out, at, batch.data, row[NAME], row[TAGS_END] - row[NAME])


def _record_sizes(batch: Batch) -> Ints:
    return batch.fields[:, TAGS_END] - batch.fields[:, NAME]


def _compacted(batch: Batch) -> Batch:
    """Reads from BAM in a buffer of their own, so that they do not keep a larger one alive."""
    starts = starts_of(_record_sizes(batch))
    data = np.zeros(starts[-1] + SLACK, np.uint8)
    _copy_records(batch, data)
    fields = batch.fields + (starts[:-1] - batch.fields[:, NAME])[:, None]
    fields[:, [LENGTH, FLAG]] = batch.fields[:, [LENGTH, FLAG]]
    return Batch(data, fields)


def _find_pairs(batch: Batch, candidates: Ints) -> tuple[Ints, Ints]:
    """The rows of first mates and of their second mates, in the order in which the pairs became complete."""
    hashes = name_hashes(batch.rows(candidates))
    order = np.argsort(hashes, kind="stable")
    rows, hashes = candidates[order], hashes[order]
    is_first = batch.fields[rows, FLAG] & _ROLE == _FIRST
    # Merged files may use a name again, so the records of one name are taken two at a time.
    opens_pair = (np.arange(len(rows)) - np.searchsorted(hashes, hashes)) % 2 == 0
    earlier = np.flatnonzero(opens_pair[:-1] & (hashes[:-1] == hashes[1:]) & (is_first[:-1] != is_first[1:]))
    earlier = earlier[np.argsort(rows[earlier + 1])]
    return rows[earlier + ~is_first[earlier]], rows[earlier + is_first[earlier]]


class AnyOrderBamReader(BamReader):
    """Gives each primary record once: some batches hold pairs, and others single reads.

    A read whose mate is missing, or too far off in the file to wait for, is given as a single read.
    """

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self._waiting = join_batches([])
        self._ready: deque[Mates] = deque()

    def take(self, count: int | None = None) -> Mates:
        while not self._ready:
            batch = self._next_primaries(count)
            if not batch.size:
                rest, self._waiting = self._waiting, batch
                return (rest,)
            self._ready.extend(self._pair_up(join_batches([self._waiting, batch]) if self._waiting.size else batch))
        return self._ready.popleft()

    def _pair_up(self, batch: Batch) -> list[Mates]:
        """The pairs and the single reads, the more numerous first. Reads whose mates may yet come are kept back."""
        roles = batch.fields[:, FLAG] & _ROLE
        is_single = (roles != _FIRST) & (roles != _SECOND)
        first, second = _find_pairs(batch, np.flatnonzero(~is_single))
        is_waiting = ~is_single
        is_waiting[first] = is_waiting[second] = False
        waited = np.cumsum(_record_sizes(batch) * is_waiting)
        if waited[-1] > MOST_WAITING_BYTES:
            is_single |= is_waiting & (waited <= waited[-1] - MOST_WAITING_BYTES // 2)
        self._waiting = _compacted(batch.rows(np.flatnonzero(is_waiting & ~is_single)))
        found: list[Mates] = [(batch.rows(first), batch.rows(second)), (batch.rows(np.flatnonzero(is_single)),)]
        return sorted((mates for mates in found if mates[0].size), key=lambda mates: -mates[0].size)
