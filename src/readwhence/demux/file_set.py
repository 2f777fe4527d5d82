"""One file set, from its first reads to its last. Each is surveyed and learned from on its own."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from readwhence.demux.assigning import Assigner, Calls
from readwhence.demux.census import Reservoir
from readwhence.demux.indices import IndexReads, Reads, index_reads, joined, with_index_reads
from readwhence.demux.output_files import OutputFiles
from readwhence.demux.outputs import Outputs, Routed
from readwhence.demux.placements import Placement, possible_placements
from readwhence.demux.pool import Pool
from readwhence.demux.posterior import ASSIGNED, FATE, SAMPLE
from readwhence.demux.reading import Reading
from readwhence.demux.recipes import Recipes
from readwhence.demux.records import Clusters, bam_records, fastq_records, group_names
from readwhence.demux.settings import DemuxSettings
from readwhence.demux.source import Source
from readwhence.demux.survey import Survey, survey
from readwhence.demux.tally import Counting, Tally
from readwhence.demux.templates import Cutting, cut_templates
from readwhence.demux.yields import Yields, measured
from readwhence.engine.arrays import Ints
from readwhence.engine.workers import InTurn, Workers
from readwhence.formats.read_structure import R1
from readwhence.formats.sheets import ANY_LANE, UNDETERMINED, Sheet

FIRST_CLUSTERS = 200_000  # looked at before any is written; several file sets share them
_MOST_SHARING = 5
_SURVEYED_CLUSTERS = 400_000


class _Called(NamedTuple):
    reads: Reads
    indices: IndexReads
    by_model: Calls


class _Written(NamedTuple):
    """A batch as records, and what is to be counted of it."""

    routed: list[Routed]
    pool: Pool
    indices: IndexReads
    calls: Ints
    samples: Ints  # [cluster], with Undetermined last
    measures: Ints


class FileSetJob:
    """Its reads can be gone through once: by `route`, or by `scan`."""

    def __init__(self, settings: DemuxSettings, sheet: Sheet, source: Source, workers: Workers) -> None:
        self._settings, self._source, self._workers = settings, source, workers
        sharing = 1 if source.is_sampled_evenly else min(len(settings.files), _MOST_SHARING)
        self._first = source.first_clusters(FIRST_CLUSTERS // sharing, workers)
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
        counting, yields = Counting(pool), Yields([*pool.samples, UNDETERMINED])
        writer = _Writer(self._settings, pool, Recipes(pool, reading.recipes), files)

        def call(reads: Reads) -> _Called:
            reads, indices = self._extract(reading, reads)
            return _Called(reads, indices, assigner.call(indices))

        def review(batch: _Called) -> _Called:
            self._sample_if_new(batch.reads)
            return batch._replace(by_model=assigner.review(batch.by_model))

        def write(batch: _Called) -> _Written:
            return writer.written(batch, assigner.decide(batch.indices, batch.by_model))

        def count(batch: _Written) -> list[Routed]:
            counting.count(batch.pool, batch.indices, batch.calls)
            yields.add(batch.measures, batch.indices.lanes, batch.samples)
            return batch.routed

        self._source.name_by(reading.layout, reading.rows)
        outputs.write(
            self._source.clusters(self._workers, call, InTurn(review), write, InTurn(count), *outputs.packing)
        )
        tally = counting.tally(assigner.learner.model, [*reading.warnings, *self._source.warnings])
        tally.yields.update(dict(yields.counts()))
        tally.files.update(files.of_lanes(tally.lanes or [self._source.files.lane or ANY_LANE], reading.rows))
        return tally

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


class _Writer:
    def __init__(self, settings: DemuxSettings, pool: Pool, recipes: Recipes, files: OutputFiles) -> None:
        self._recipes, self._files, self._mates = recipes, files, len(pool.layout.mates)
        self._groups = group_names([*pool.samples, UNDETERMINED]) if settings.output_format == "bam" else None

    def written(self, batch: _Called, calls: Ints) -> _Written:
        pool, lanes = batch.by_model.model.pool, batch.indices.lanes
        samples = np.where(calls[:, FATE] == ASSIGNED, calls[:, SAMPLE], len(pool.samples))
        cutting = Cutting(calls, self._recipes.of_clusters(pool, lanes, calls))
        templates = cut_templates(batch.reads, self._mates, self._recipes, cutting)
        clusters = Clusters(batch.reads, templates.reads, cutting)
        if self._groups:
            records = [bam_records(clusters, self._mates, self._recipes, self._groups, samples)]
        else:
            records = fastq_records(clusters, self._recipes, self._files.reads)
        files = (self._files.numbers[read][samples, lanes] for read in self._files.reads)
        return _Written(list(map(Routed, records, files)), pool, batch.indices, calls, samples, measured(templates))
