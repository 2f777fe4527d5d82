"""A folder of a Nanopore run's reads, such as fastq_pass, as one stream."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self

from readwhence.demux.indices import Reads
from readwhence.demux.layout import Layout
from readwhence.demux.result import SUMMARY_NAME
from readwhence.demux.settings import FileSet
from readwhence.engine.workers import Step, Workers
from readwhence.errors import InputError
from readwhence.formats.batch import Mates
from readwhence.formats.fasta import COMPRESSED
from readwhence.formats.read_structure import R1
from readwhence.formats.reads import ReadFiles
from readwhence.formats.sheets import SheetRow
from readwhence.formats.staging import PathName

_READ_FILE = re.compile(rf"[^.].*\.(fastq|fq|bam){COMPRESSED}", re.IGNORECASE)
_MATE_FILE = re.compile(r"(.*_)?[RI][12](_001)?\.[^_]*")
_MOST_SAMPLED_FILES = 50


def read_files_in(folder: PathName) -> list[Path]:
    """Those of its subfolders too, as MinKNOW makes one for each barcode; but not hidden ones, nor our own results."""
    entries = sorted(Path(folder).rglob("*"))
    skipped = {path for path in entries if path.name.startswith(".")}
    skipped |= {path.parent for path in entries if path.name == SUMMARY_NAME}
    paths = [
        path
        for path in entries
        if _READ_FILE.fullmatch(path.name) and path.is_file() and skipped.isdisjoint(path.parents)
    ]
    if not paths:
        remedy = "Name a folder such as fastq_pass, or give Illumina's run folder with --run-folder."
        raise InputError("the folder holds no FASTQ or BAM files", remedy, file=folder)
    if mates := [path for path in paths if _MATE_FILE.fullmatch(path.name)]:
        remedy = "Name such files one by one, with --r1, --r2, --i1 and --i2."
        raise InputError("a folder is read as single reads, but this is named like a mate", remedy, file=mates[0])
    if len({path.suffix.lower() == ".bam" for path in paths}) > 1:
        remedy = "Name fastq_pass or bam_pass alone."
        raise InputError("the folder holds both FASTQ and BAM, which may be the same reads", remedy, file=folder)
    return paths


def _as_reads(mates: Mates) -> Reads:
    return mates * 4


class FolderSource:
    is_sampled_evenly = True

    def __init__(self, files: FileSet, phred64: bool) -> None:
        self.files, self._paths, self._phred64 = files, read_files_in(files.r1), phred64
        self.present, self.warnings = [R1], list[str]()
        with self._open(self._paths[0]) as first:
            self.bam_header = first.bam_header

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """No file stays open."""

    def first_clusters(self, clusters: int, _: Workers) -> list[Reads]:
        """The first reads of files throughout the folder."""
        first, chosen = [], self._paths[:: -(-len(self._paths) // _MOST_SAMPLED_FILES)]
        for path in chosen:
            with self._open(path) as file:
                for (batch,) in islice(file.preview(), 1):
                    first.append(_as_reads((batch.rows(slice(clusters // len(chosen) + 1)),)))
        return first

    def name_by(self, layout: Layout, rows: Sequence[SheetRow]) -> None:
        """These reads have their headers already."""

    def clusters(self, workers: Workers, *steps: Step) -> Iterator[Any]:
        for number, path in enumerate(self._paths, 1):
            with self._open(path) as file:
                yield from file.batches(workers, f"Demultiplexing {number} of {len(self._paths)}", _as_reads, *steps)
                self.warnings += file.warnings

    def _open(self, path: Path) -> ReadFiles:
        file = ReadFiles([path], self._phred64)
        if file.is_paired_in_one_file:
            with file:
                raise InputError("a folder is read as single reads, but this file holds pairs", "Name it.", file=path)
        return file
