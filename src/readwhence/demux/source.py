"""A file set as a stream of clusters, whose start can be looked at first, even through a pipe."""

from collections import deque
from collections.abc import Iterator
from typing import Self

from readwhence.demux.indices import Reads
from readwhence.demux.settings import R1, R2, FileSet
from readwhence.engine.arrays import ranges
from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.formats.batch import LENGTH, QUALITIES, Batch
from readwhence.formats.reads import ReadFiles

_PHRED64_SHIFT = 31
_LOWEST_PHRED64 = ord(";")  # Solexa's scale goes down to -5


class Source:
    def __init__(self, files: FileSet, workers: Workers, phred64: bool = False) -> None:
        self.files, self._phred64 = files, phred64
        self.present = list(files.paths)  # which of R1, R2, I1 and I2 there are
        self._opened = ReadFiles(list(files.paths.values()))
        self.bam_header = self._opened.bam_header
        self._rest = self._read(workers)
        self._ahead: deque[Reads] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.__exit__()

    def look(self, clusters: int, most_bytes: int) -> list[Reads]:
        """The first batches, which `batches` will give again."""
        while clusters > sum(reads[R1].size for reads in self._ahead) and most_bytes > sum(
            len(reads[read].data) for reads in self._ahead for read in self.present
        ):
            if (reads := next(self._rest, None)) is None:
                break
            self._ahead.append(reads)
        return list(self._ahead)

    def batches(self) -> Iterator[Reads]:
        while self._ahead:
            yield self._ahead.popleft()
        yield from self._rest

    def _read(self, workers: Workers) -> Iterator[Reads]:
        for mates in self._opened.batches(workers, "Demultiplexing"):
            if len(mates) > len(self.present):
                self.present = [R1, R2]
            by_read = dict(zip(self.present, mates, strict=True))
            if self._phred64 and not self.bam_header:
                for read, batch in by_read.items():
                    self._to_phred33(batch, read)
            yield tuple(by_read.get(read, mates[0]) for read in range(4))

    def _to_phred33(self, batch: Batch, read: int) -> None:
        places = ranges(batch.fields[:, QUALITIES], batch.fields[:, LENGTH])
        qualities = batch.data[places]
        if (qualities < _LOWEST_PHRED64).any():
            raise InputError("the qualities are not Phred+64", "Drop --phred64.", file=self.files.paths[read])
        batch.data[places] = qualities.clip(ord("@")) - _PHRED64_SHIFT
