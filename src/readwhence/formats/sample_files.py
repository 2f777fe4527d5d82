"""One of a sample's file sets, opened: reads in any format and order, or an assembly."""

from collections.abc import Iterable, Iterator, Sequence

from readwhence.formats.bam_mates import AnyOrderBamReader
from readwhence.formats.batch import Mates
from readwhence.formats.fasta_reads import AssemblyReader
from readwhence.formats.read_kinds import ASSEMBLY, ReadKind, read_kind
from readwhence.formats.reads import Reader, SampleReads
from readwhence.formats.staging import PathName
from readwhence.formats.stream import Stream

FileSet = Sequence[PathName]  # one file, or reads and their mates

_MOST_BATCHES_SKIPPED = 16  # previewed batches stay in memory


def of_one_layout(batches: Iterable[Mates]) -> Iterator[Mates]:
    """Only pairs or only single reads, as the first batch is. It ends early where the others prevail."""
    files = skipped = 0
    for mates in batches:
        files = files or len(mates)
        if len(mates) == files:
            yield mates
        elif (skipped := skipped + 1) > _MOST_BATCHES_SKIPPED:
            return


class SampleFiles(SampleReads):
    """`batches` gives every read once. From a BAM file, some batches may hold pairs and others single reads."""

    def __init__(self, paths: FileSet) -> None:
        self._is_alone = len(paths) == 1
        super().__init__(paths)

    @property
    def kind(self) -> ReadKind | None:
        """None if there are no reads."""
        first = next(self.preview(), None)
        if first is None:
            return None
        return ASSEMBLY if isinstance(self._readers[0], AssemblyReader) else read_kind(first[0], self.bam_header)

    def first_batches(self) -> Iterator[Mates]:
        """Batches to train on, as many as are asked for. `batches` gives them again, even from a pipe."""
        return of_one_layout(self.preview())

    def _bam_reader(self, stream: Stream) -> Reader:
        return AnyOrderBamReader(stream)

    def _assembly_reader(self, stream: Stream) -> Reader:
        return AssemblyReader(stream) if self._is_alone else super()._assembly_reader(stream)
