"""Samples as labs hold them: named on the command line, listed in a table, or found in a folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from readwhence.errors import InputError
from readwhence.formats.reads import mate_files, sample_name
from readwhence.formats.sample_files import FileSet, SampleFiles
from readwhence.formats.sample_folders import FolderSearch
from readwhence.formats.sample_list import read_sample_list
from readwhence.formats.staging import PathName
from readwhence.formats.stream import STANDARD_STREAM


class Sample(NamedTuple):
    name: str
    file_sets: Sequence[FileSet]  # which may differ in kind, and in being paired

    @property
    def paths(self) -> list[PathName]:
        return [path for paths in self.file_sets for path in paths]


def opened(file_sets: Sequence[FileSet]) -> Iterator[SampleFiles]:
    """Each file set in turn, open until the next is asked for."""
    for paths in file_sets:
        with SampleFiles(paths) as files:
            yield files


def sample_from(reads: PathName, mates: PathName | None = None, name: str | None = None) -> tuple[Sample, list[str]]:
    """One sample from a file, a pair of files or a folder; and warnings about the files passed over."""
    if reads == STANDARD_STREAM or not Path(reads).is_dir():
        return Sample(name or sample_name(reads), [mate_files(reads, mates)]), []
    if mates is not None:
        raise InputError("a folder is given with a file of mates", "Give the folder alone.", file=reads)
    search = FolderSearch()
    file_sets = search.one_sample(Path(reads))
    return Sample(name or Path(reads).resolve().name, file_sets), search.warnings


def samples_from(table_or_folder: PathName) -> tuple[list[Sample], list[str]]:
    """The samples of a run, in the table's order or by name; and warnings about the files passed over."""
    search, path = FolderSearch(), Path(table_or_folder)
    found = search.samples(path) if path.is_dir() else read_sample_list(path, search)
    return [Sample(name, file_sets) for name, file_sets in found.items()], search.warnings
