"""One file set whose barcodes are searched for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from readwhence.demux.indices import Reads, lanes_of
from readwhence.demux.orientation import Orientation
from readwhence.demux.output_files import OutputFiles
from readwhence.demux.outputs import Outputs, Routed
from readwhence.demux.posterior import ASSIGNED, FATE, HOPPED, I5, I5_OVERHANG, I7, I7_OVERHANG
from readwhence.demux.reading import Reading
from readwhence.demux.search.calling import NOT_SHOWN, Caller, Searched
from readwhence.demux.search.causes import NO_BARCODE
from readwhence.demux.search.choice import Chosen
from readwhence.demux.search.learning import Search
from readwhence.demux.settings import DemuxSettings
from readwhence.demux.source import Source
from readwhence.demux.survey import Survey
from readwhence.demux.tally import UNCONFIRMED, WITNESSES, Counting, Learned, Tally
from readwhence.demux.writer import Writer, Written
from readwhence.engine.arrays import Bytes, Flags, Ints
from readwhence.engine.workers import InTurn, Workers
from readwhence.formats.batch import BASES, Batch, join_batches
from readwhence.formats.read_structure import R1, R2


class _Sorted(NamedTuple):
    written: Written
    calls: Ints


class SearchJob:
    def __init__(self, settings: DemuxSettings, source: Source, chosen: Chosen, workers: Workers) -> None:
        self._settings, self._source, self._chosen, self._workers = settings, source, chosen, workers

    def survey(self) -> Survey:
        pool, rows = self._chosen.pool, list(self._chosen.pool.rows)
        as_written = [Orientation()] * len(rows)
        return Survey(pool.layout, (), True, [], rows, [False] * len(rows), as_written, {}, self._chosen.warnings)

    def scan(self) -> None:
        """Later reads change nothing of its survey."""

    def route(self, reading: Reading, files: OutputFiles, outputs: Outputs) -> Tally:
        pool, search, clusters, _ = self._chosen
        caller, mates = Caller(pool, search, self._settings.min_probability), len(pool.layout.mates)
        counting, writer, by_ends = Counting(pool), Writer(self._settings, pool, reading, files), _ByEnds(search)

        def sort(reads: Reads) -> _Sorted:
            lanes = lanes_of(reads[R1], self._source.files.lane)
            searched = caller.call(reads[:mates], lanes)
            if mates > 1:
                reads = _in_one_orientation(reads, searched)
            else:
                searched.calls[:, I5_OVERHANG] *= -1  # it moves the read's end back
            return _Sorted(writer.written(reads, pool, lanes, searched.calls), searched.calls)

        def count(batch: _Sorted) -> list[Routed]:
            counting.count(pool, batch.written.lanes, batch.calls)
            by_ends.count(batch.written.lanes, batch.calls)
            return writer.count(batch.written)

        outputs.write(self._source.clusters(self._workers, sort, InTurn(count), *outputs.packing))
        warnings = [*reading.warnings, *self._source.warnings]
        tally = counting.tally(pool, Learned(pool.layout, clusters, [], [0.0, 0.0], [], warnings))
        tally.add(by_ends.tally)
        return writer.complete(tally, self._source.files.lane)


def _in_one_orientation(reads: Reads, searched: Searched) -> Reads:
    """Swap the mates of backward pairs, and what is cut off them. Each header stays in its file."""
    calls, is_backward = searched.calls, searched.is_backward
    if not is_backward.any():
        return reads
    calls[is_backward, I7_OVERHANG : I5_OVERHANG + 1] = calls[is_backward][:, [I5_OVERHANG, I7_OVERHANG]]
    both = join_batches(reads[: R2 + 1])
    fields = both.fields.reshape(2, len(calls), -1)
    fields[:, is_backward, BASES:] = fields[::-1][:, is_backward, BASES:]
    return Batch(both.data, fields[R1]), Batch(both.data, fields[R2]), *reads[R2 + 1 :]


class _ByEnds:
    """Counts of what the reads' ends show."""

    def __init__(self, search: Search) -> None:
        self.tally = Tally()
        self._barcodes = [*search.barcodes, NO_BARCODE]  # the last is NOT_SHOWN
        # With a barcode at one end only, a chimera shows by that of its second molecule, inside the read.
        self._shows_inside_only = search.is_long and not search.starts[1].any()

    def count(self, lanes: Bytes, calls: Ints) -> None:
        is_assigned, has_both = calls[:, FATE] == ASSIGNED, (calls[:, [I7, I5]] != NOT_SHOWN).all(axis=1)
        self.tally.ends[WITNESSES] += int(np.sum(is_assigned & (has_both | self._shows_inside_only)))
        self.tally.ends[UNCONFIRMED] += int(np.sum(is_assigned & ~has_both))
        for lane, first, second, reads in self._kinds(lanes, calls, ~is_assigned):
            self.tally.undetermined[lane, min(first, second), max(first, second)] += reads
        disagree = (calls[:, FATE] == HOPPED) & has_both & (calls[:, I7] != calls[:, I5])
        for _, first, second, reads in self._kinds(lanes, calls, disagree):
            self.tally.hopped[first, second] += reads

    def _kinds(self, lanes: Bytes, calls: Ints, which: Flags) -> Iterator[tuple[int, str, str, int]]:
        """Each lane and pair of barcodes among some reads, with its count."""
        kinds, counts = np.unique(np.column_stack([lanes, calls[:, [I7, I5]]])[which], axis=0, return_counts=True)
        for (lane, first, second), reads in zip(kinds.tolist(), counts.tolist(), strict=True):
            yield lane, self._barcodes[first], self._barcodes[second], reads
