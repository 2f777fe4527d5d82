"""Reading the files of a run in step."""

import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Self

from readwhence.engine.arrays import ranges
from readwhence.engine.progress import report_progress
from readwhence.engine.workers import Exhausted, InTurn, Step, Workers
from readwhence.errors import InputError
from readwhence.formats import bam
from readwhence.formats.bam_reader import BamReader
from readwhence.formats.batch import LENGTH, QUALITIES, Batch, Mates
from readwhence.formats.fasta import COMPRESSED
from readwhence.formats.fasta_reads import AssemblyReader, FastaReader, holds_assembly, is_fasta
from readwhence.formats.fastq import FastqReader
from readwhence.formats.read_names import match_names
from readwhence.formats.staging import PathName
from readwhence.formats.stream import BYTE_ORDER_MARK, STANDARD_STREAM, Stream
from readwhence.formats.text_reader import TextReader

_SAME_RUN = "Give files of the same run, with their reads in the same order."
_GIVEN_TWICE = "is given twice."
_NO_END_MARKER = "has no BGZF end marker. bcl2fastq writes none; otherwise the file may be cut short."
_HARD_CLIPS = "has hard-clipped primary records. Those reads are taken without the bases that were clipped off."
FORMAT_SUFFIX = r"\.(fastq|fq|bam|fasta|fa|fna|fas|fsa)"
_READ_FILE_SUFFIXES = re.compile(f"([._]R?1(_001)?)?({FORMAT_SUFFIX})?{COMPRESSED}", re.IGNORECASE)
_PHRED64_SHIFT = 31
_LOWEST_PHRED64 = ord(";")  # Solexa's scale goes down to -5

Reader = BamReader | TextReader | AssemblyReader


def _same_file(first: PathName, second: PathName) -> bool:
    return first == second if STANDARD_STREAM in (first, second) else Path(first).samefile(second)


def mate_files(reads: PathName, mates: PathName | None) -> list[PathName]:
    """The files of single or paired reads. One file as both mates would count all its evidence twice."""
    if mates is not None and _same_file(reads, mates):
        raise InputError("the file is given as both mates", "Give R1 and R2, or one file alone.", file=mates)
    return [reads] if mates is None else [reads, mates]


def sample_name(reads: PathName) -> str:
    name = "" if reads == STANDARD_STREAM else _READ_FILE_SUFFIXES.sub("", Path(reads).name, count=1)
    return name or "sample"


def _repeated_files(paths: Sequence[PathName]) -> Iterator[str]:
    """An index file may stand in for the reads, but a pipe can be read only once."""
    for first, second in itertools.combinations(paths, 2):
        if not _same_file(first, second):
            continue
        if first == STANDARD_STREAM or not Path(first).is_file():
            name = "standard input" if first == STANDARD_STREAM else f"the pipe {first}"
            raise InputError(f"{name} is named twice", "Use process substitution, <(...), for the others.")
        yield str(first)


class ReadFiles:
    """FASTQ files whose records correspond, or one BAM.

    A paired BAM, or a first FASTQ file that is interleaved, gives two batches at a time: R1 and R2. Each further
    file gives one. `second_holds_mates` says that the second file is R2, so the first must not be interleaved.
    """

    def __init__(self, paths: Sequence[PathName], phred64: bool = False, second_holds_mates: bool = False) -> None:
        self._repeated = list(dict.fromkeys(_repeated_files(paths)))
        self.files_by_warning: dict[str, list[str]] = {}  # each warning reads on from a file's name
        self._readers: list[Reader] = []
        with ExitStack() as opened:
            self._streams = [opened.enter_context(closing(Stream(path))) for path in paths]
            for stream in self._streams:
                if stream.starts_with(BYTE_ORDER_MARK):
                    stream.advance(len(BYTE_ORDER_MARK))
                is_bam = stream.starts_with(bam.MAGIC)
                if is_bam and len(paths) > 1:
                    raise InputError("a BAM file holds both mates", "Give it alone.", file=stream.name)
                is_first = not self._readers
                self._readers.append(self._bam_reader(stream) if is_bam else self._text_reader(stream, is_first))
            self.is_paired_in_one_file: bool = self._readers[0].is_paired
            if self.is_paired_in_one_file and second_holds_mates:
                cause = "the file holds interleaved pairs, but a file of mates is given too"
                raise InputError(cause, "Give it without R2.", file=self._streams[0].name)
            self._note_warnings()
            self._opened = opened.pop_all()
        self.bam_header = self._readers[0].header if isinstance(self._readers[0], BamReader) else None
        followers = (InTurn(partial(self._follow, file)) for file in range(1, len(paths)))
        self._reading: list[Step] = [InTurn(self._lead), *followers]
        if phred64 and not self.bam_header:
            self._reading.append(self._to_phred33)
        self._previewed: deque[Mates] = deque()
        self._reads = 0

    def _bam_reader(self, stream: Stream) -> Reader:
        return BamReader(stream)

    def _text_reader(self, stream: Stream, may_be_paired: bool) -> Reader:
        return FastqReader(stream, may_be_paired)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()
        self._reading.clear()  # its steps refer back to this object, whose buffers would wait for the collector

    @property
    def warnings(self) -> list[str]:
        """For the owner of the result to log. They are complete once `batches` has ended."""
        return [f"{file} {warning}" for warning, files in self.files_by_warning.items() for file in files]

    def preview(self) -> Iterator[Mates]:
        """As many of the first batches as are asked for. `batches` gives them again, even from a pipe."""
        yield from list(self._previewed)
        for mates in Workers(1).line(itertools.count(), *self._reading):
            self._previewed.append(mates)
            yield mates

    def batches(self, workers: Workers, task: str, *steps: Step) -> Iterator[Any]:
        """What `steps` make of each batch. Where batches are cut never depends on the threads."""
        yield from workers.line((self._previewed.popleft() for _ in range(len(self._previewed))), *steps)
        for result in workers.line(itertools.count(), *self._reading, *steps):
            report_progress(task, self._reads, self._streams[0].fraction())
            yield result
        for stream, reader in zip(self._streams[1:], self._readers[1:], strict=True):
            if reader.take(1)[0].size:
                raise self._ended_early(self._streams[0], stream)
        self._note_warnings()
        report_progress(task, self._reads, 1.0)

    def _note_warnings(self) -> None:
        has_hard_clips = isinstance(self._readers[0], BamReader) and self._readers[0].has_hard_clips
        found = {
            _GIVEN_TWICE: self._repeated,
            _NO_END_MARKER: list(dict.fromkeys(stream.name for stream in self._streams if stream.lacks_end)),
            _HARD_CLIPS: [self._streams[0].name] if has_hard_clips else [],
        }
        self.files_by_warning = {warning: files for warning, files in found.items() if files}

    def _lead(self, _: int) -> Mates:
        mates: Mates = self._readers[0].take()
        if not mates[0].size:
            raise Exhausted
        if mates[1:]:
            self._check_names(mates[0], mates[1], self._streams[0], None)
        self._reads += mates[0].size
        return mates

    def _follow(self, file: int, mates: Mates) -> Mates:
        stream = self._streams[file]
        earlier = stream.records
        (batch,) = self._readers[file].take(mates[0].size)
        self._check_names(mates[0], batch, stream, earlier)
        if batch.size < mates[0].size:
            raise self._ended_early(stream, self._streams[0])
        return (*mates, batch)

    def _to_phred33(self, mates: Mates) -> Mates:
        streams = [self._streams[0], *self._streams] if self.is_paired_in_one_file else self._streams
        for batch, stream in zip(mates, streams, strict=True):
            places = ranges(batch.fields[:, QUALITIES], batch.fields[:, LENGTH])
            qualities = batch.data[places]
            if (qualities < _LOWEST_PHRED64).any():
                raise InputError("the qualities are not Phred+64", "Drop --phred64.", file=stream.name)
            batch.data[places] = qualities.clip(ord("@")) - _PHRED64_SHIFT
        return mates

    def _check_names(self, first: Batch, other: Batch, stream: Stream, earlier: int | None) -> None:
        read = match_names(first, other)
        if read < 0:
            return
        cause = f"read {other.name(read)} is out of step with {first.name(read)} in {self._streams[0].name}"
        if earlier is None:
            raise InputError(cause, "Group mates with samtools collate.", file=stream.name)
        raise InputError(cause, _SAME_RUN, file=stream.name, record=earlier + read + 1)

    @staticmethod
    def _ended_early(shorter: Stream, longer: Stream) -> InputError:
        cause = f"the file ends here, but {longer.name} goes on"
        return InputError(cause, _SAME_RUN, file=shorter.name, record=shorter.records + 1)


class SampleReads(ReadFiles):
    """A sample's reads, or its reads and their mates. They may also be FASTA."""

    def __init__(self, paths: Sequence[PathName]) -> None:
        super().__init__(paths, second_holds_mates=len(paths) > 1)

    def _text_reader(self, stream: Stream, may_be_paired: bool) -> Reader:
        if not is_fasta(stream):
            return FastqReader(stream, may_be_paired)
        return self._assembly_reader(stream) if holds_assembly(stream) else FastaReader(stream, may_be_paired)

    def _assembly_reader(self, stream: Stream) -> Reader:
        remedy = "Genomes come before reads on the command line. As a sample, `strains` takes an assembly alone."
        raise InputError("this is a genome or an assembly, not reads", remedy, file=stream.name)


def open_sample(paths: Sequence[PathName]) -> ReadFiles:
    return SampleReads(paths)
