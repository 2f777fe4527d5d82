"""One file set with barcodes at fixed places, from its first reads to its last.

Each is surveyed and learned from on its own.
"""

import math
from functools import partial
from typing import NamedTuple

from readwhence.demux.assigning import Assigner, Calls
from readwhence.demux.census import Reservoir
from readwhence.demux.indices import IndexReads, Reads, index_reads, joined, with_index_reads
from readwhence.demux.output_files import OutputFiles
from readwhence.demux.outputs import Outputs, Routed
from readwhence.demux.placements import Placement, possible_placements
from readwhence.demux.pool import Pool
from readwhence.demux.reading import Reading
from readwhence.demux.settings import DemuxSettings
from readwhence.demux.source import Source
from readwhence.demux.survey import Survey, survey
from readwhence.demux.tally import IndexCounting, Tally
from readwhence.demux.writer import Writer, Written
from readwhence.engine.arrays import Ints
from readwhence.engine.workers import InTurn, Workers
from readwhence.formats.read_structure import R1
from readwhence.formats.sheets import Sheet

FIRST_CLUSTERS = 200_000  # looked at before any is written; several file sets share them
_MOST_SHARING = 5
_SURVEYED_CLUSTERS = 400_000


class _Called(NamedTuple):
    reads: Reads
    indices: IndexReads
    by_model: Calls


class _Sorted(NamedTuple):
    written: Written
    pool: Pool
    indices: IndexReads
    calls: Ints


def first_clusters(settings: DemuxSettings, source: Source, workers: Workers) -> list[Reads]:
    sharing = 1 if source.is_sampled_evenly else min(len(settings.files), _MOST_SHARING)
    return source.first_clusters(FIRST_CLUSTERS // sharing, workers)


class FileSetJob:
    """Its reads can be gone through once: by `route`, or by `scan`."""

    def __init__(
        self, settings: DemuxSettings, sheet: Sheet, source: Source, workers: Workers, first: list[Reads]
    ) -> None:
        self._settings, self._source, self._workers, self._first = settings, source, workers, first
        self._placements = possible_placements(settings, sheet, source, self._first[0] if self._first else None)
        self._samples = [Reservoir(placement.layout, _SURVEYED_CLUSTERS) for placement in self._placements]
        for reads in self._first:
            self._sample(reads)
        # The batches that need no sampling when they come.
        self._batches_ahead = math.inf if source.is_sampled_evenly else len(self._first)
        self._survey: Survey | None = None

    def survey(self) -> Survey:
        """What the reads so far show."""
        if self._survey is None:
            samples = [reservoir.sample() for reservoir in self._samples]
            self._survey = survey(self._settings, self._source.files, self._placements, samples)
        return self._survey

    def scan(self) -> None:
        """Read to the end for the survey's sake, and write nothing."""
        if not self._source.is_sampled_evenly:
            for _ in self._source.clusters(self._workers, InTurn(self._sample_if_new)):
                pass

    def assigner(self, reading: Reading) -> Assigner:
        first = joined([self._extract(reading, reads)[1] for reads in self._first], reading.layout)
        return Assigner(Pool(reading.rows, reading.layout), first, self._settings, self._workers)

    def route(self, reading: Reading, files: OutputFiles, outputs: Outputs) -> Tally:
        assigner, self._first = self.assigner(reading), []
        pool = assigner.learner.model.pool
        counting, writer = IndexCounting(pool), Writer(self._settings, pool, reading, files)

        def call(reads: Reads) -> _Called:
            reads, indices = self._extract(reading, reads)
            return _Called(reads, indices, assigner.call(indices))

        def review(batch: _Called) -> _Called:
            self._sample_if_new(batch.reads)
            return batch._replace(by_model=assigner.review(batch.by_model))

        def write(batch: _Called) -> _Sorted:
            pool, calls = batch.by_model.model.pool, assigner.decide(batch.indices, batch.by_model)
            return _Sorted(writer.written(batch.reads, pool, batch.indices.lanes, calls), pool, batch.indices, calls)

        def count(batch: _Sorted) -> list[Routed]:
            counting.count_indices(batch.pool, batch.indices, batch.calls)
            return writer.count(batch.written)

        self._source.name_by(reading.layout, reading.rows)
        outputs.write(
            self._source.clusters(self._workers, call, InTurn(review), write, InTurn(count), *outputs.packing)
        )
        tally = counting.tally_of(assigner.learner.model, [*reading.warnings, *self._source.warnings])
        return writer.complete(tally, self._source.files.lane)

    def _extract(self, reading: Reading, reads: Reads) -> tuple[Reads, IndexReads]:
        reads = with_index_reads(reads, reading.layout.source, reading.layout.tags)
        return reads, index_reads(reads, reading.layout, self._source.files.lane)

    def _sample_if_new(self, reads: Reads) -> None:
        if self._batches_ahead:
            self._batches_ahead -= 1
        else:
            self._sample(reads)
            self._survey = None

    def _sample(self, reads: Reads) -> None:
        def extract(placement: Placement, clusters: Ints) -> IndexReads:
            return placement.index_reads(tuple(batch.rows(clusters) for batch in reads), self._source.files.lane)

        for placement, reservoir in zip(self._placements, self._samples, strict=True):
            reservoir.add(reads[R1].size, partial(extract, placement))
