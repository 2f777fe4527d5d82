"""A file set as a stream of clusters."""

from collections.abc import Iterator, Sequence
from typing import Any

from readwhence.demux.folder_source import FolderSource
from readwhence.demux.indices import Reads
from readwhence.demux.layout import Layout
from readwhence.demux.run_source import RunSource
from readwhence.demux.settings import DemuxSettings, FileSet
from readwhence.engine.workers import Step, Workers
from readwhence.formats.batch import Mates
from readwhence.formats.illumina.lanes import Lane
from readwhence.formats.illumina.run_info import read_run_info
from readwhence.formats.read_structure import I1, R2, has_barcode, parse_structure
from readwhence.formats.reads import ReadFiles
from readwhence.formats.sheets import ANY_LANE, Sheet, SheetRow

_MOST_FIRST_BYTES = 200 << 20


class FileSource(ReadFiles):
    is_sampled_evenly = False

    def __init__(self, files: FileSet, phred64: bool = False) -> None:
        super().__init__(list(files.paths.values()), phred64, second_holds_mates=R2 in files.paths)
        self.files = files
        self.present = list(files.paths)  # which of R1, R2, I1 and I2 there are
        if self.is_paired_in_one_file:
            self.present.insert(1, R2)

    def first_clusters(self, clusters: int, _: Workers) -> list[Reads]:
        first, room = [], _MOST_FIRST_BYTES
        for mates in self.preview():
            first.append(self._by_read(mates))
            clusters, room = clusters - mates[0].size, room - sum(len(batch.data) for batch in mates)
            if min(clusters, room) <= 0:
                break
        return first

    def name_by(self, layout: Layout, rows: Sequence[SheetRow]) -> None:
        """These reads have their headers already."""

    def clusters(self, workers: Workers, *steps: Step) -> Iterator[Any]:
        return self.batches(workers, "Demultiplexing", self._by_read, *steps)

    def _by_read(self, mates: Mates) -> Reads:
        by_read = dict(zip(self.present, mates, strict=True))
        return tuple(by_read.get(read, mates[0]) for read in range(4))


Source = FileSource | FolderSource | RunSource


def open_lane(sheet: Sheet, files: FileSet) -> Lane:
    excluded = [tile for lane, tile in sheet.settings.excluded_tiles if lane in (ANY_LANE, files.lane)]
    return Lane(read_run_info(files.r1), files.lane or 1, excluded)


def open_files(settings: DemuxSettings, files: FileSet) -> FileSource | FolderSource:
    return (FolderSource if files.is_folder else FileSource)(files, settings.phred64)


def open_source(settings: DemuxSettings, sheet: Sheet, files: FileSet) -> Source:
    if not settings.run_folder:
        return open_files(settings, files)
    of_mates = [parse_structure(text) for text in settings.structures[:I1] if text]
    of_mates += [structure for library in sheet.settings.libraries for structure in library.structures[:I1]]
    return RunSource(files, open_lane(sheet, files), settings.include_failed, any(map(has_barcode, of_mates)))
