"""The index file.

It is MAGIC, a version (uint32), arrays, JSON contents, and then the contents' size and CRC-32 (uint64, uint32).

In format 2, the contents are the genomes' names and the extent of the last array, a table with a row for each genome.
A backbone has the first four of _ARRAYS. A member of its lineage has them all, with only the bases and words that the
backbone lacks in `packed` and `sketch`. In format 1, every genome is whole, and the contents list its contigs and the
extents of its three arrays. Seeds are not stored: they are quick to make, and only for the genomes in use.
"""

import json
import os
import struct
import weakref
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal.isal_zlib import crc32

from readwhence.engine.arrays import Array, Ints
from readwhence.engine.lazy import lazy
from readwhence.errors import InputError
from readwhence.index.alignment import Alignment
from readwhence.index.genome import Genome, Summary
from readwhence.index.variants import Variants

MAGIC, VERSION = b"readwhence index\n\0\0\0", 2
UNGROUPED = -1  # in place of a representative or a backbone that has not been worked out

_START, _TRAILER = struct.Struct(f"<{len(MAGIC)}sI"), struct.Struct("<QI")
_ARRAYS = {
    "packed": "u1",
    "ambiguous": "<u4",
    "sketch": "<u4",
    "contigs": "u1",  # JSON: their names, and their lengths
    "lost_words": "<u4",  # those of the backbone's sketch that the member lacks
    "segments": "<u4",
    "snp_positions": "<u4",
    "snp_bases": "u1",
}
_FORMAT_1_ARRAYS = ("packed", "ambiguous", "sketch")
_COUNTS = ("length", "known_length", "pieces")
_ROW = np.dtype(
    [(name, "<i8") for name in (*_COUNTS, "representative", "backbone")]
    + [(name, "<i8", 3) for name in _ARRAYS]  # an extent: start, end and CRC-32
)


def is_index(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


class IndexFile:
    """Arrays are read when they are wanted, from any thread, and checked each time."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._path, self._descriptor = path, os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        self._format_1_contigs: list[tuple[list[str], list[int]]] = []
        version, contents, arrays_end = self._read_contents()
        last_end = contents[-1]["sketch"]["end"] if version == 1 else contents["table"][1]
        if last_end != arrays_end:
            raise self._damaged()
        if version == 1:
            self._take_format_1(contents)
        else:
            self.names: list[str] = contents["names"]
            self.table = np.frombuffer(self._read(*contents["table"]), _ROW)

    def _damaged(self) -> InputError:
        return InputError("the index is damaged or cut short", "Copy it again, or rebuild it.", file=self._path)

    def _read(self, start: int, end: int, checksum: int) -> bytes:
        data = os.pread(self._descriptor, end - start, start) if end > start else b""
        if len(data) != end - start or crc32(data) != checksum:
            raise self._damaged()
        return data

    def _read_contents(self) -> tuple[int, Any, int]:
        """The version, the contents, and where they start."""
        end = os.fstat(self._descriptor).st_size - _TRAILER.size
        if end < _START.size:
            raise self._damaged()
        _, version = _START.unpack(os.pread(self._descriptor, _START.size, 0))
        if version > VERSION:
            cause = f"the index has format {version}, from a newer readwhence"
            raise InputError(cause, "Upgrade readwhence.", file=self._path)
        size, checksum = _TRAILER.unpack(os.pread(self._descriptor, _TRAILER.size, end))
        if not 0 < size < end:
            raise self._damaged()
        contents = json.loads(self._read(end - size, end, checksum))
        if version != (1 if isinstance(contents, list) else 2):
            raise self._damaged()
        return version, contents, end - size

    def _take_format_1(self, entries: list[dict[str, Any]]) -> None:
        self.names = [entry["name"] for entry in entries]
        self._format_1_contigs = [(entry["contig_names"], entry["contig_lengths"]) for entry in entries]
        self.table = np.zeros(len(entries), _ROW)
        self.table["representative"] = self.table["backbone"] = UNGROUPED
        for name in _FORMAT_1_ARRAYS:
            self.table[name] = [[entry[name][key] for key in ("start", "end", "crc32")] for entry in entries]
        for number, contigs in enumerate(self._format_1_contigs):
            without_bases = Genome("", *contigs, np.zeros(0, np.uint8), self.array(number, "ambiguous"))
            for name in _COUNTS:
                self.table[name][number] = getattr(without_bases, name)

    def array(self, number: int, name: str) -> Array:
        return np.frombuffer(self._read(*self.table[name][number].tolist()), _ARRAYS[name])

    def contigs(self, number: int) -> tuple[list[str], list[int]]:
        if self._format_1_contigs:
            return self._format_1_contigs[number]
        names, lengths = json.loads(self.array(number, "contigs").tobytes())
        return names, lengths

    def genomes(self) -> list["StoredGenome"]:
        columns = (self.table[name].tolist() for name in (*_COUNTS, "backbone"))
        return [StoredGenome(self, number, *row) for number, row in enumerate(zip(*columns, strict=True))]


class StoredGenome:
    """A genome of an index. Nothing is read until it is asked for."""

    def __init__(
        self, file: IndexFile, number: int, length: int, known_length: int, pieces: int, backbone: int
    ) -> None:
        self._file, self._number = file, number
        self.name, self.length, self.known_length, self.pieces = file.names[number], length, known_length, pieces
        self.backbone = None if backbone in (number, UNGROUPED) else backbone  # if it is stored as variants of one

    @lazy
    def _contigs(self) -> tuple[list[str], list[int]]:
        return self._file.contigs(self._number)

    @property
    def contig_names(self) -> list[str]:
        return self._contigs[0]

    @property
    def contig_lengths(self) -> list[int]:
        return self._contigs[1]

    @property
    def sketch(self) -> Ints:
        if self.backbone is None:
            return self._array("sketch")
        gained, lost = self.sketch_changes()
        inherited = self._file.array(self.backbone, "sketch")
        return np.sort(np.concatenate([np.delete(inherited, np.searchsorted(inherited, lost)), gained]))

    def sketch_changes(self) -> tuple[Ints, Ints]:
        """The words that a member has gained and lost, against its backbone."""
        return self._array("sketch"), self._array("lost_words")

    @property
    def snp_count(self) -> int:
        """Of a member, against its backbone."""
        start, end, _ = self._file.table["snp_bases"][self._number].tolist()
        return int(end - start)

    def alignment(self) -> Alignment:
        """Of a member to its backbone."""
        segments, positions = (self._array(name).astype(np.int64) for name in ("segments", "snp_positions"))
        return Alignment(segments.reshape(-1, 4), positions, self._array("snp_bases"))

    def arrays(self) -> dict[str, Array]:
        return {name: self._array(name) for name in _ARRAYS}

    def whole(self) -> Genome:
        arrays = self.arrays()  # all of them, so that damage to any is noticed
        packed = arrays["packed"]
        if self.backbone is not None:
            packed = Variants(self.alignment(), packed).applied_to(
                self._file.array(self.backbone, "packed"), self.length
            )
        return Genome(self.name, self.contig_names, self.contig_lengths, packed, arrays["ambiguous"])

    def _array(self, name: str) -> Array:
        return self._file.array(self._number, name)


class Entry(NamedTuple):
    """What is written of one genome."""

    genome: Summary
    arrays: dict[str, Array]

    @classmethod
    def whole(cls, genome: Genome, sketch: Ints) -> "Entry":
        contigs = np.frombuffer(json.dumps([genome.contig_names, genome.contig_lengths]).encode(), np.uint8)
        return cls(
            genome, {"packed": genome.packed, "ambiguous": genome.ambiguous, "sketch": sketch, "contigs": contigs}
        )

    @classmethod
    def member(cls, genome: Genome, sketch: Ints, variants: Variants, backbone_sketch: Ints) -> "Entry":
        changes = {
            "packed": variants.unaligned,
            "sketch": np.setdiff1d(sketch, backbone_sketch, assume_unique=True),
            "lost_words": np.setdiff1d(backbone_sketch, sketch, assume_unique=True),
        }
        return cls(genome, cls.whole(genome, sketch).arrays | changes | variants.alignment._asdict())


class IndexWriter:
    """Genomes may be added in any order."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, file.write(_START.pack(MAGIC, VERSION))
        self._rows: dict[int, tuple[str, tuple[Any, ...]]] = {}

    def add(self, number: int, entry: Entry, representative: int = UNGROUPED, backbone: int = UNGROUPED) -> None:
        extents = [self._write(np.asarray(entry.arrays.get(name, ()), kind)) for name, kind in _ARRAYS.items()]
        counts = [getattr(entry.genome, name) for name in _COUNTS]
        self._rows[number] = entry.genome.name, (*counts, representative, backbone, *extents)

    def finish(self) -> None:
        names, rows = zip(*(self._rows[number] for number in range(len(self._rows))), strict=True)
        contents = json.dumps({"names": names, "table": self._write(np.array(list(rows), _ROW))}).encode()
        self._file.write(contents + _TRAILER.pack(len(contents), crc32(contents)))
        self._file.flush()

    def _write(self, array: Array) -> tuple[int, int, int]:
        data, start = array.tobytes(), self._size
        self._size += self._file.write(data)
        return start, self._size, crc32(data)
