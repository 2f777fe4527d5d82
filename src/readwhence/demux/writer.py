"""A batch whose samples are decided, as records on their way to files."""

from typing import NamedTuple

import numpy as np

from readwhence.demux.indices import Reads
from readwhence.demux.output_files import OutputFiles
from readwhence.demux.outputs import Routed
from readwhence.demux.pool import Pool
from readwhence.demux.posterior import ASSIGNED, FATE, SAMPLE
from readwhence.demux.reading import Reading
from readwhence.demux.recipes import Recipes
from readwhence.demux.records import Clusters, bam_records, fastq_records, group_names
from readwhence.demux.settings import DemuxSettings
from readwhence.demux.tally import Tally
from readwhence.demux.templates import Cutting, cut_templates
from readwhence.demux.yields import Yields, measured
from readwhence.engine.arrays import Bytes, Ints
from readwhence.formats.sheets import ANY_LANE, UNDETERMINED


class Written(NamedTuple):
    routed: list[Routed]
    lanes: Bytes
    samples: Ints  # [cluster], with Undetermined last
    measures: Ints


class Writer:
    """A batch goes through `written`, and then through `count` in its turn."""

    def __init__(self, settings: DemuxSettings, pool: Pool, reading: Reading, files: OutputFiles) -> None:
        self._recipes, self._rows, self._files = Recipes(pool, reading.recipes), reading.rows, files
        self._mates, self._yields = len(pool.layout.mates), Yields([*pool.samples, UNDETERMINED])
        self._groups = group_names([*pool.samples, UNDETERMINED]) if settings.output_format == "bam" else None

    def written(self, reads: Reads, pool: Pool, lanes: Bytes, calls: Ints) -> Written:
        samples = np.where(calls[:, FATE] == ASSIGNED, calls[:, SAMPLE], len(pool.samples))
        cutting = Cutting(calls, self._recipes.of_clusters(pool, lanes, calls))
        templates = cut_templates(reads, self._mates, self._recipes, cutting)
        clusters = Clusters(reads, templates.reads, cutting)
        if self._groups:
            records = [bam_records(clusters, self._mates, self._recipes, self._groups, samples)]
        else:
            records = fastq_records(clusters, self._recipes, self._files.reads)
        files = (self._files.numbers[read][samples, lanes] for read in self._files.reads)
        return Written(list(map(Routed, records, files)), lanes, samples, measured(templates))

    def count(self, batch: Written) -> list[Routed]:
        self._yields.add(batch.measures, batch.lanes, batch.samples)
        return batch.routed

    def complete(self, tally: Tally, lane: int | None) -> Tally:
        """Add what was written to the tally of a file set, whose `lane` may be given."""
        tally.yields.update(dict(self._yields.counts()))
        tally.files.update(self._files.of_lanes(tally.lanes or [lane or ANY_LANE], self._rows))
        return tally
