"""Building an index, or adding to one.

Species and lineages depend on all the genomes, which need not fit in memory. So new genomes are first set aside, whole,
in a temporary index, from which they are grouped and written.
"""

import fcntl
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

from readwhence.engine.lazy import lazy
from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.formats.genome_files import finding_genomes
from readwhence.formats.staging import PathName, staged_file
from readwhence.index.alignment import Target
from readwhence.index.database import Database, open_index
from readwhence.index.genome import Genome
from readwhence.index.reading import as_genome_per_record, as_one_genome, require_distinct
from readwhence.index.stored import Entry, IndexFile, IndexWriter, StoredGenome, is_index
from readwhence.index.variants import Variants


def _entries(genomes: list[Genome]) -> list[Entry]:
    return [Entry.whole(genome, genome.sketch) for genome in genomes]


def _set_aside(entries: Iterable[list[Entry]], target: Path) -> list[StoredGenome]:
    with TemporaryFile(dir=target.resolve().parent) as file:
        writer = IndexWriter(file)
        for number, entry in enumerate(chain.from_iterable(entries)):
            writer.add(number, entry)
        writer.finish()
        return IndexFile(file, target).genomes()


class _Backbone:
    """Encodes the genomes of its lineage."""

    def __init__(self, database: Database, number: int) -> None:
        self._database, self.number = database, number

    @lazy
    def _target(self) -> Target:
        return Target(self._database.checked(self.number))

    def entry(self, number: int) -> Entry:
        stored = self._database.genomes[number]
        if isinstance(stored, StoredGenome) and stored.backbone == self.number:
            return Entry(stored, stored.arrays())
        genome = self._database.checked(number)
        if number == self.number:
            return Entry.whole(genome, stored.sketch)
        variants = Variants.of(genome, self._target.align(genome))
        return Entry.member(genome, stored.sketch, variants, self._database.genomes[self.number].sketch)


class _Task(NamedTuple):
    number: int
    representative: int
    backbone: _Backbone


def _tasks(database: Database) -> Iterator[_Task]:
    for species, genomes in enumerate(database.species):
        for lineage in database.lineages(species):
            backbone = _Backbone(database, lineage[0])
            yield from (_Task(number, genomes[0], backbone) for number in lineage)


def _write_grouped(file: BinaryIO, database: Database, workers: Workers) -> None:
    writer = IndexWriter(file)
    for task, entry in workers.map(lambda task: (task, task.backbone.entry(task.number)), _tasks(database)):
        writer.add(task.number, entry, task.representative, task.backbone.number)
    writer.finish()


@contextmanager
def _locked(index: Path) -> Iterator[None]:
    """Wait until no other job is changing the index. The lock is a file beside it, as the index itself is replaced."""
    lock = index.with_name(f".{index.name}.lock")
    index.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with lock.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if _is_named(file, lock):  # or else its last holder has removed it
                try:
                    yield
                finally:
                    lock.unlink(missing_ok=True)
                return


def _is_named(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _earlier_genomes(target: Path, add: bool, force: bool) -> Sequence[Genome | StoredGenome]:
    """What a new index keeps of the file that it replaces, if it may."""
    if (add or target.exists()) and not is_index(target):
        remedy = "Name an existing index to add to." if add else "Choose another output."
        raise InputError("this is not a readwhence index", remedy, file=target)
    if target.exists() and not (add or force):
        raise InputError("the index already exists", "Add to it with --add, or replace it with --force.", file=target)
    return open_index(target).genomes if add else []


def build_index(
    genomes: Sequence[PathName] | PathName,
    output: PathName,
    *,
    add: bool = False,
    force: bool = False,
    each_record: bool = False,
    each_file: bool = False,
    threads: int | None = None,
) -> Database:
    """Index FASTA or GenBank files, or folders or zip archives of them.

    An existing index keeps its genomes with `add`, which also brings it to the newest format, and is replaced with
    `force`. A file is one genome, and is refused if it plainly holds several. With `each_file` it is not refused; with
    `each_record` its records are the genomes.
    """
    if each_record and each_file:
        raise InputError("--each-record and --each-file contradict each other", "Give one of them.")
    paths, target = [genomes] if isinstance(genomes, str | os.PathLike) else genomes, Path(output)
    if not paths and not add:
        raise InputError("no genomes are given", "Name a file or a folder.")
    read = as_genome_per_record if each_record else partial(as_one_genome, checked=not each_file)
    _earlier_genomes(target, add, force)  # so that a refusal neither waits for the lock nor makes one
    with finding_genomes(paths) as found, _locked(target.resolve()):
        earlier = _earlier_genomes(target, add, force)
        if not each_record:  # their names are known before the work
            require_distinct([genome.name for genome in chain(earlier, found.sources)])
        with Workers(threads) as workers, staged_file(target, found.paths) as file:
            entries = workers.map(lambda source: _entries(read(source)), found.sources)
            added = _set_aside(entries, target) if found.sources else []
            database = Database([*earlier, *added], [])
            require_distinct(database.names, "record")
            _write_grouped(file, database, workers)
        return open_index(target, found.warnings)
