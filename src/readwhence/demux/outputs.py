"""Writing records to any number of BGZF files, in full blocks, with bounded memory and few descriptors."""

import os
import resource
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.jit import kernel
from readwhence.engine.memory import copy_bytes
from readwhence.engine.workers import InTurn, Step, Workers
from readwhence.formats import bgzf
from readwhence.formats.fastq_writer import Records

NO_FILE = -1  # for a record that is not written

_PENDING_BYTES = 1200 << 20  # for all files together; beyond about 19,000 files, blocks get smaller
_SMALLEST_BLOCK = 1024
_BLOCKS_PER_TASK = 64

Block = tuple[int, Bytes]  # a file, and content for it


class Routed(NamedTuple):
    """Records of one batch, and the file that each goes to."""

    records: Records
    files: Ints


@kernel
def _distribute(records: Records, files: Ints, pending: Bytes, filled: Ints, full: Bytes, owners: Ints) -> None:
    """Add each record to its file's pending block, and move blocks to `full` as they fill."""
    size, blocks = pending.shape[1], 0
    for record in range(len(files)):
        file, start, end = files[record], records.spans[record, 0], records.spans[record, 1]
        if file == NO_FILE:
            continue
        while filled[file] + end - start >= size:
            room = size - filled[file]
            at = copy_bytes(full, blocks * size, pending, file * size, filled[file])
            copy_bytes(full, at, records.data, start, room)
            owners[blocks], filled[file] = file, 0
            blocks, start = blocks + 1, start + room
        copy_bytes(pending, file * size + filled[file], records.data, start, end - start)
        filled[file] += end - start


class Outputs:
    def __init__(self, paths: Sequence[Path], workers: Workers) -> None:
        self._paths, self._workers = [os.fspath(path) for path in paths], workers
        self._most_open = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] % (1 << 31) // 2, 8192)
        size = min(max(_PENDING_BYTES // len(paths), _SMALLEST_BLOCK), bgzf.BLOCK_CONTENT)
        self._pending = np.empty((len(paths), size), np.uint8)
        self._filled = np.zeros(len(paths), np.int64)
        self._open: dict[int, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._open:
            os.close(self._open.popitem()[1])

    def start_with(self, file: int, header: bytes) -> None:
        self._append(file, bgzf.compress(header))

    @property
    def packing(self) -> tuple[Step, ...]:
        """The steps that take a batch's list of `Routed`, and give what `write` takes."""
        return InTurn(self._fill), _compress

    def write(self, batches: Iterable[list[tuple[int, bytes]]]) -> None:
        for blocks in batches:
            for file, content in blocks:
                self._append(file, content)

    def finish(self, files: Iterable[int]) -> None:
        """Write what is pending for these files, and end them, even if empty."""
        rest = [(file, self._pending[file, : self._filled[file]]) for file in files]
        tasks = (rest[start : start + _BLOCKS_PER_TASK] for start in range(0, len(rest), _BLOCKS_PER_TASK))
        for blocks in self._workers.map(_compress, tasks):
            for file, content in blocks:
                self._append(file, content + bgzf.END)

    def _fill(self, batch: Sequence[Routed]) -> list[Block]:
        size = self._pending.shape[1]
        blocks: list[Block] = []
        for records, files in batch:
            sizes = records.spans[:, 1] - records.spans[:, 0]
            most = self._blocks_filled(files, sizes)
            full, owners = np.empty((most, size), np.uint8), np.empty(most, np.int64)
            _distribute(records, files, self._pending, self._filled, full, owners)
            blocks += zip(owners.tolist(), full, strict=True)
        return blocks

    def _blocks_filled(self, files: Ints, sizes: Ints) -> int:
        added = np.bincount(files - NO_FILE, sizes)[1:].astype(np.int64)
        return int(((self._filled[: len(added)] + added) // self._pending.shape[1]).sum())

    def _append(self, file: int, content: bytes) -> None:
        """Bare descriptors, as thousands of samples mean an open and a close for every block."""
        descriptor = self._open.get(file) or os.open(self._paths[file], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        if len(self._open) < self._most_open:
            self._open[file] = descriptor
        try:
            while content:
                content = content[os.write(descriptor, content) :]
        finally:
            if file not in self._open:
                os.close(descriptor)


def _compress(blocks: list[Block]) -> list[tuple[int, bytes]]:
    return [(file, bgzf.compress(content)) for file, content in blocks]
