"""One file set, from its first reads to its last. Each is surveyed and learned from on its own."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from readwhence.demux.census import Reservoir
from readwhence.demux.indices import IndexReads, Reads, index_reads, joined, with_index_reads
from readwhence.demux.learner import Learner
from readwhence.demux.model import Model
from readwhence.demux.outputs import Outputs, Routed
from readwhence.demux.placements import Placement, possible_placements
from readwhence.demux.pool import Pool
from readwhence.demux.posterior import ASSIGNED, FATE, SAMPLE
from readwhence.demux.reading import Reading
from readwhence.demux.records import bam_records, fastq_records, group_names
from readwhence.demux.settings import R1, DemuxSettings
from readwhence.demux.source import Source
from readwhence.demux.summary import written_reads
from readwhence.demux.survey import Survey, survey
from readwhence.demux.tally import Counting, Tally
from readwhence.engine.arrays import Ints
from readwhence.engine.text import Texts
from readwhence.engine.workers import InTurn, Step, Workers
from readwhence.formats.sheets import UNDETERMINED, Sheet

FIRST_CLUSTERS = 200_000  # looked at before any is written; several file sets share them
_MOST_SHARING = 5
_FIRST_BYTES = 200 << 20
_SURVEYED_CLUSTERS = 400_000


class _Called(NamedTuple):
    reads: Reads
    indices: IndexReads
    model: Model
    calls: Ints


class FileSetJob:
    """Its reads can be gone through once: by `route`, or by `scan`."""

    def __init__(self, settings: DemuxSettings, sheet: Sheet, source: Source) -> None:
        self._settings, self._source = settings, source
        self._first = source.first_clusters(FIRST_CLUSTERS // min(len(settings.files), _MOST_SHARING), _FIRST_BYTES)
        self._placements = possible_placements(settings, sheet, source, self._first[0] if self._first else None)
        self._samples = [Reservoir(placement.layout, _SURVEYED_CLUSTERS) for placement in self._placements]
        for reads in self._first:
            self._sample(reads)
        self._batches_ahead = len(self._first)  # that were sampled already, and will come again
        self._survey: Survey | None = None

    def survey(self) -> Survey:
        """What the reads so far show."""
        if self._survey is None:
            samples = [reservoir.sample() for reservoir in self._samples]
            self._survey = survey(self._settings, self._source.files, self._placements, samples)
        return self._survey

    def scan(self, workers: Workers) -> None:
        """Read to the end for the survey's sake, and write nothing."""
        for _ in self._source.clusters(workers, InTurn(self._sample_if_new)):
            pass

    def learner(self, reading: Reading, workers: Workers) -> Learner:
        first = joined([self._extract(reading, reads)[1] for reads in self._first], reading.layout)
        return Learner(Pool(reading.rows, reading.layout), first, self._settings.min_probability, workers)

    def route(self, reading: Reading, outputs: Outputs, workers: Workers) -> Tally:
        learner = self.learner(reading, workers)
        self._first = []
        counting = Counting(learner.model.pool)

        def call(reads: Reads) -> _Called:
            reads, indices = self._extract(reading, reads)
            return _Called(reads, indices, *learner.call(indices))

        def review(batch: _Called) -> _Called:
            self._sample_if_new(batch.reads)
            model, calls = learner.review(batch.indices, batch.model, batch.calls)
            counting.count(model.pool, batch.indices, calls)
            return batch._replace(model=model, calls=calls)

        steps: list[Step] = [call, InTurn(review), self._formatting(learner.model.pool), *outputs.packing]
        outputs.write(self._source.clusters(workers, *steps))
        return counting.tally(learner.model, [*reading.warnings, *self._source.warnings])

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

    def _formatting(self, pool: Pool) -> Step:
        if self._settings.output_format == "bam":
            return partial(_as_bam, group_names([*pool.samples, UNDETERMINED]))
        return partial(_as_fastq, written_reads(pool.layout, self._settings))


def _outputs_of(batch: _Called) -> Ints:
    """Each cluster's sample, with Undetermined last."""
    return np.where(batch.calls[:, FATE] == ASSIGNED, batch.calls[:, SAMPLE], len(batch.model.pool.samples))


def _as_bam(groups: Texts, batch: _Called) -> list[Routed]:
    samples = _outputs_of(batch)
    return [Routed(bam_records(batch.reads, batch.model.pool.layout, batch.calls, groups, samples), samples)]


def _as_fastq(written: Sequence[int], batch: _Called) -> list[Routed]:
    layout, samples = batch.model.pool.layout, _outputs_of(batch)
    return [
        Routed(fastq_records(batch.reads, layout, read, batch.calls), samples * len(written) + place)
        for place, read in enumerate(written)
    ]
