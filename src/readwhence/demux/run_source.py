"""One lane of a run folder as a stream of clusters."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from readwhence.demux.indices import Reads
from readwhence.demux.layout import READ, START, STOP, Layout
from readwhence.demux.settings import FileSet
from readwhence.engine.progress import report_progress
from readwhence.engine.workers import Step, Workers
from readwhence.formats.illumina.cluster_reads import Naming, cluster_reads
from readwhence.formats.illumina.lanes import Lane
from readwhence.formats.illumina.stretches import Choice, Stretch, stretches
from readwhence.formats.read_structure import I1, R1, READ_NAMES
from readwhence.formats.sheets import ANY_LANE, UNKNOWN, SheetRow

BATCH_CLUSTERS = 8192
_SAMPLED_TILES = 16


class RunSource:
    bam_header = None
    warnings: Sequence[str] = ()
    is_sampled_evenly = True  # so that the first clusters stand for all, and do not come again as they are

    def __init__(self, files: FileSet, lane: Lane, include_failed: bool, has_inline_barcodes: bool) -> None:
        self.files, self._lane, self._choice = files, lane, Choice(include_failed, lane.excluded)
        self.present = [read for read, name in enumerate(READ_NAMES) if name in self._lane.info.reads]
        self._holding_barcodes = (
            self.present if has_inline_barcodes or I1 not in self.present else self.present[self.present.index(I1) :]
        )
        self._naming = self._naming_with([])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def first_clusters(self, clusters: int, workers: Workers) -> list[Reads]:
        """Drawn from all over the lane. Only the reads that can hold barcodes are filled in."""
        numbers = np.unique(np.linspace(0, self._lane.sets - 1, _SAMPLED_TILES).round().astype(int)).tolist()
        reads = [self._lane.info.reads[READ_NAMES[read]] for read in self._holding_barcodes]
        cycles = [read.first_cycle + cycle for read in reads for cycle in range(read.cycles)]
        batches: list[Reads] = []
        for tiles in map(self._lane.open_set, numbers):
            every = max(math.ceil(tiles.filter.clusters * len(numbers) / clusters), 1)
            for stretch in stretches(tiles, self._choice._replace(every=every, cycles=cycles), workers):
                batches += map(self._reads, _batches(stretch))
        return batches

    def name_by(self, layout: Layout, rows: Sequence[SheetRow]) -> None:
        """Have headers show the cycles in which this lane's samples have their barcodes."""
        rows, spans = [row for row in rows if row.lane in (ANY_LANE, self.files.lane)] or rows, []
        for side, piece in enumerate(layout.barcodes.tolist()):
            start, stop = 0, piece[STOP] - piece[START]
            if len(layout.barcodes) <= 2:
                barcodes = [barcode for row in rows if (barcode := (row.i7, row.i5)[side])]
                start = min((len(barcode) - len(barcode.lstrip(UNKNOWN)) for barcode in barcodes), default=0)
                stop = max(map(len, barcodes), default=0)
            if piece[READ] >= I1 and stop > start:
                read = self._lane.info.reads[READ_NAMES[piece[READ]]]
                first = min(piece[START] + start, read.cycles)
                spans.append((read.first_cycle + first, min(stop - start, read.cycles - first)))
        self._naming = self._naming_with(spans)

    def clusters(self, workers: Workers, *steps: Step) -> Iterator[Any]:
        return workers.line(self._all_batches(workers), self._reads, *steps)

    def _all_batches(self, workers: Workers) -> Iterator[tuple[Stretch, range]]:
        task, clusters = f"Demultiplexing lane {self._lane.number}", 0
        for number in range(self._lane.sets):
            tiles = self._lane.open_set(number)
            for stretch in stretches(tiles, self._choice, workers):
                yield from _batches(stretch)
                clusters += len(stretch.tiles)
                report_progress(task, clusters, (number + stretch.share_read) / self._lane.sets)

    def _naming_with(self, indices: Sequence[tuple[int, int]]) -> Naming:
        return Naming.of(self._lane.info, self._lane.number, [READ_NAMES[read] for read in self.present], indices)

    def _reads(self, batch: tuple[Stretch, range]) -> Reads:
        by_read = dict(zip(self.present, cluster_reads(*batch, self._naming), strict=True))
        return tuple(by_read.get(read, by_read[R1]) for read in range(len(READ_NAMES)))


def _batches(stretch: Stretch) -> Iterator[tuple[Stretch, range]]:
    size = len(stretch.tiles)
    return ((stretch, range(first, min(first + BATCH_CLUSTERS, size))) for first in range(0, size, BATCH_CLUSTERS))
