"""A set of genomes, from sequence files or from an index.

An index file is MAGIC, a version (uint32), each genome's three arrays, a JSON table of contents, and then
that table's size and CRC-32 (uint64, uint32). Seeds are not stored: they are quick to make, and only for
the genomes in use.
"""

import fcntl
import json
import os
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal.isal_zlib import crc32

from readwhence.engine.arrays import Array
from readwhence.engine.workers import Workers
from readwhence.errors import InputError, some_of
from readwhence.formats.genome_files import GenomeSource, finding_genomes
from readwhence.formats.staging import PathName, staged_file
from readwhence.mapping.genome import Genome, base_codes
from readwhence.mapping.several_genomes import sign_of_several

MAGIC, VERSION = b"readwhence index\n\0\0\0", 1
MAX_MAPPED_AT_ONCE = 32  # `strains` screens a larger database by its sketches

_ARRAYS = {"packed": "u1", "ambiguous": "<u4", "sketch": "<u4"}
_START, _TRAILER = struct.Struct(f"<{len(MAGIC)}sI"), struct.Struct("<QI")
_ALIGNMENT = 8


def _damaged(path: PathName) -> InputError:
    return InputError("the index is damaged or cut short", "Copy it again, or rebuild it.", file=path)


@dataclass(frozen=True)
class Database:
    """Genomes to compare reads with. `open_database` makes one, to use for many samples."""

    genomes: list[Genome] = field(repr=False)
    files: list[Path] = field(repr=False)
    checksums: list[dict[str, int]] = field(default_factory=list, repr=False)  # of an index's arrays
    prepared: dict[tuple[int, ...], Any] = field(default_factory=dict, repr=False)  # the last Reference made
    warnings: list[str] = field(default_factory=list, repr=False)  # about the files that the genomes were read from

    @property
    def names(self) -> list[str]:
        return [genome.name for genome in self.genomes]

    def checked(self, number: int, arrays: Iterable[str] = _ARRAYS) -> Genome:
        """A genome, once the arrays about to be used have proved undamaged."""
        genome = self.genomes[number]
        if self.checksums and any(crc32(getattr(genome, name)) != self.checksums[number][name] for name in arrays):
            raise _damaged(self.files[0])
        return genome


def _is_index(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _open_index(path: Path) -> Database:
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    if len(data) < _START.size + _TRAILER.size:
        raise _damaged(path)
    if (version := _START.unpack_from(data.data)[1]) > VERSION:
        raise InputError(f"the index has format {version}, from a newer readwhence", "Upgrade readwhence.", file=path)
    size, checksum = _TRAILER.unpack_from(data.data, -_TRAILER.size)
    contents = data[-_TRAILER.size - min(size, len(data)) : -_TRAILER.size].tobytes()
    if not contents or crc32(contents) != checksum:
        raise _damaged(path)
    entries = json.loads(contents)
    if entries[-1]["sketch"]["end"] + size + _TRAILER.size != len(data):
        raise _damaged(path)

    def genome(entry: dict[str, Any]) -> Genome:
        arrays = {name: data[entry[name]["start"] : entry[name]["end"]].view(kind) for name, kind in _ARRAYS.items()}
        return Genome(entry["name"], entry["contig_names"], entry["contig_lengths"], **arrays)

    checksums = [{name: entry[name]["crc32"] for name in _ARRAYS} for entry in entries]
    return Database([genome(entry) for entry in entries], [path], checksums)


def _require_distinct(names: Sequence[str], origin: str = "file") -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"two genomes are named {some_of(repeated)}", f"A genome is named by its {origin}: rename one."
        )
    if unsafe := [name for name in names if "|" in name or not name.isprintable()]:
        raise InputError(f"the genome name {unsafe[0]!r} holds a | or a control character", f"Rename its {origin}.")


def _as_one_genome(source: GenomeSource, sketched: bool = True, checked: bool = True) -> list[Genome]:
    records = source.records()
    codes = base_codes(records)
    if checked and (sign := sign_of_several(records, codes)):
        remedy = (
            "Give each genome a file of its own, or make each record a genome with `readwhence index --each-record`. "
            "If it is one genome after all, use `readwhence index --each-file`."
        )
        raise InputError(f"the file holds several genomes: {sign}", remedy, file=source.files[0].path)
    return [Genome.of(source.name, records, codes, sketched)]


def _as_genome_per_record(source: GenomeSource) -> list[Genome]:
    """A | is common in records' names, but parts the genomes of an ambiguous call."""
    return [
        Genome.of(record.name.strip("|").replace("|", "_") or source.name, [record], base_codes([record]), True)
        for record in source.records()
    ]


def open_database(source: PathName | Database, threads: int | None = None) -> Database:
    """Open an index, or read a FASTA or GenBank file, or a folder or zip archive of them."""
    if isinstance(source, Database):
        return source
    if _is_index(Path(source)):
        return _open_index(Path(source))
    with finding_genomes([source]) as found, Workers(threads) as workers:
        _require_distinct([genome.name for genome in found.sources])
        read = partial(_as_one_genome, sketched=len(found.sources) > MAX_MAPPED_AT_ONCE)
        return Database(
            list(chain.from_iterable(workers.map(read, found.sources))), found.paths, warnings=found.warnings
        )


def _write(file: BinaryIO, genomes: Iterator[Genome]) -> list[str]:
    """Write an index, and return its genomes' names."""
    written = file.write(_START.pack(MAGIC, VERSION))

    def write_array(array: Array) -> dict[str, int]:
        nonlocal written
        start = written + file.write(bytes(-written % _ALIGNMENT))
        written = start + file.write(array.data)
        return {"start": start, "end": written, "crc32": crc32(array.data)}

    entries: list[dict[str, Any]] = [
        {"name": genome.name, "contig_names": genome.contig_names, "contig_lengths": genome.contig_lengths}
        | {name: write_array(getattr(genome, name)) for name in _ARRAYS}
        for genome in genomes
    ]
    contents = json.dumps(entries).encode()
    file.write(contents + _TRAILER.pack(len(contents), crc32(contents)))
    return [entry["name"] for entry in entries]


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


def _earlier_genomes(target: Path, add: bool, force: bool) -> Database:
    """What a new index keeps of the file that it replaces, if it may."""
    if (add or target.exists()) and not _is_index(target):
        remedy = "Name an existing index to add to." if add else "Choose another output."
        raise InputError("this is not a readwhence index", remedy, file=target)
    if target.exists() and not (add or force):
        raise InputError("the index already exists", "Add to it with --add, or replace it with --force.", file=target)
    return _open_index(target) if add else Database([], [])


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

    An existing index keeps its genomes with `add`, and is replaced with `force`. A file is one genome, and is refused
    if it plainly holds several. With `each_file` it is not refused; with `each_record` its records are the genomes.
    """
    if each_record and each_file:
        raise InputError("--each-record and --each-file contradict each other", "Give one of them.")
    paths, target = [genomes] if isinstance(genomes, str | os.PathLike) else genomes, Path(output)
    if not paths:
        raise InputError("no genomes are given", "Name a file or a folder.")
    read = _as_genome_per_record if each_record else partial(_as_one_genome, checked=not each_file)
    _earlier_genomes(target, add, force)  # so that a refusal neither waits for the lock nor makes one
    with finding_genomes(paths) as found, _locked(target.resolve()):
        earlier = _earlier_genomes(target, add, force)
        if not each_record:  # their names are known before the work
            _require_distinct([*earlier.names, *(source.name for source in found.sources)])
        with Workers(threads) as workers, staged_file(target, found.paths) as file:
            kept = map(earlier.checked, range(len(earlier.genomes)))
            names = _write(file, chain(kept, chain.from_iterable(workers.map(read, found.sources))))
            _require_distinct(names, "record")
        return replace(_open_index(target), warnings=found.warnings)
