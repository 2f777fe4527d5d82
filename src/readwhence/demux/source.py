"""A file set as a stream of clusters."""

from collections.abc import Iterator
from typing import Any

from readwhence.demux.indices import Reads
from readwhence.demux.settings import R2, FileSet
from readwhence.engine.workers import Step, Workers
from readwhence.formats.batch import Mates
from readwhence.formats.reads import ReadFiles


class Source(ReadFiles):
    def __init__(self, files: FileSet, phred64: bool = False) -> None:
        super().__init__(list(files.paths.values()), phred64, second_holds_mates=R2 in files.paths)
        self.files = files
        self.present = list(files.paths)  # which of R1, R2, I1 and I2 there are
        if self.is_paired_in_one_file:
            self.present.insert(1, R2)

    def first_clusters(self, clusters: int, most_bytes: int) -> list[Reads]:
        first = []
        for mates in self.preview():
            first.append(self._by_read(mates))
            clusters, most_bytes = clusters - mates[0].size, most_bytes - sum(len(batch.data) for batch in mates)
            if min(clusters, most_bytes) <= 0:
                break
        return first

    def clusters(self, workers: Workers, *steps: Step) -> Iterator[Any]:
        return self.batches(workers, "Demultiplexing", self._by_read, *steps)

    def _by_read(self, mates: Mates) -> Reads:
        by_read = dict(zip(self.present, mates, strict=True))
        return tuple(by_read.get(read, mates[0]) for read in range(4))
