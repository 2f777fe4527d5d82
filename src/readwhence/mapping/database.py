"""A set of genomes, from FASTA files or from an index.

An index file is MAGIC, a version (uint32), each genome's three arrays, a JSON table of contents, and then
that table's size and CRC-32 (uint64, uint32). Seeds are not stored: they are quick to make, and only for
the genomes in use.
"""

import json
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal.isal_zlib import crc32

from readwhence.engine.arrays import Array
from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.formats.fasta import genome_files, genome_name
from readwhence.formats.staging import PathName, staged_file
from readwhence.mapping.genome import Genome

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


def _require_distinct(names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"two genomes are named {', '.join(repeated[:5])}", "A genome is named by its file: rename one."
        )
    if unsafe := [name for name in names if "|" in name or not name.isprintable()]:
        raise InputError(f"the genome name {unsafe[0]!r} holds a | or a control character", "Rename its file.")


def open_database(source: PathName | Database, threads: int | None = None) -> Database:
    """Open an index, or read a FASTA file or a folder of them."""
    if isinstance(source, Database):
        return source
    if _is_index(Path(source)):
        return _open_index(Path(source))
    files = genome_files([source])
    _require_distinct([genome_name(file) for file in files])
    with Workers(threads) as workers:
        read = partial(Genome.from_fasta, sketched=len(files) > MAX_MAPPED_AT_ONCE)
        return Database(list(workers.map(read, files)), files)


def _write(file: BinaryIO, genomes: Iterator[Genome]) -> None:
    written = file.write(_START.pack(MAGIC, VERSION))

    def write_array(array: Array) -> dict[str, int]:
        nonlocal written
        start = written + file.write(bytes(-written % _ALIGNMENT))
        written = start + file.write(array.data)
        return {"start": start, "end": written, "crc32": crc32(array.data)}

    entries = [
        {"name": genome.name, "contig_names": genome.contig_names, "contig_lengths": genome.contig_lengths}
        | {name: write_array(getattr(genome, name)) for name in _ARRAYS}
        for genome in genomes
    ]
    contents = json.dumps(entries).encode()
    file.write(contents + _TRAILER.pack(len(contents), crc32(contents)))


def build_index(
    genomes: Sequence[PathName] | PathName, output: PathName, *, add: bool = False, threads: int | None = None
) -> Database:
    """Index FASTA files, or folders of them. With `add`, the genomes already in `output` stay."""
    files = genome_files([genomes] if isinstance(genomes, str | Path) else genomes)  # type: ignore[arg-type]
    target = Path(output)
    if (add or target.exists()) and not _is_index(target):
        remedy = "Name an existing index to add to." if add else "Choose another output."
        raise InputError("this is not a readwhence index", remedy, file=target)
    earlier = _open_index(target) if add else Database([], [])
    _require_distinct([*earlier.names, *map(genome_name, files)])
    with Workers(threads) as workers, staged_file(target, files) as file:
        _write(file, chain(map(earlier.checked, range(len(earlier.genomes))), workers.map(Genome.from_fasta, files)))
    return _open_index(target)
