"""A byte string for each read, and joining such strings without a Python loop over reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, padded, starts_of
from readwhence.engine.jit import kernel
from readwhence.engine.memory import copy_bytes

_POWERS_OF_TEN = 10 ** np.arange(18, -1, -1)


class Strings(NamedTuple):
    data: Bytes
    starts: Ints  # int64 [read]
    sizes: Ints  # int64 [read]

    def pick(self, rows: Ints) -> "Strings":
        return Strings(self.data, self.starts[rows], self.sizes[rows])


def strings_of(texts: Sequence[bytes]) -> Strings:
    edges = starts_of([len(text) for text in texts])
    return Strings(padded(b"".join(texts)), edges[:-1], np.diff(edges))


def rows_of(matrix: Bytes) -> Strings:
    count, width = matrix.shape
    return Strings(matrix.ravel(), np.arange(count) * width, np.full(count, width))


def room_for(sizes: Ints) -> Strings:
    edges = starts_of(sizes)
    return Strings(np.empty(edges[-1], np.uint8), edges[:-1], np.diff(edges))


def decimal(numbers: Ints) -> Strings:
    powers = _POWERS_OF_TEN[-len(str(numbers.max(initial=0))) :]
    digits = rows_of((numbers[:, None] // powers % 10 + ord("0")).astype(np.uint8))
    sizes = np.maximum(np.searchsorted(powers[::-1], numbers, "right"), 1)
    return Strings(digits.data, digits.starts + len(powers) - sizes, sizes)


@kernel
def _append(out: Bytes, ends: Ints, part: Strings) -> None:
    for read in range(len(ends)):
        ends[read] = copy_bytes(out, ends[read], part.data, part.starts[read], part.sizes[read])


def join(*parts: Strings | bytes) -> Strings:
    """Each read's parts, end to end; plain bytes go to every read. The result's data has no gaps."""
    first_row = np.zeros(next(len(part.sizes) for part in parts if isinstance(part, Strings)), np.int64)
    columns = [part if isinstance(part, Strings) else strings_of([part]).pick(first_row) for part in parts]
    joined = room_for(sum((column.sizes for column in columns), first_row))
    ends = joined.starts.copy()
    for column in columns:
        _append(joined.data, ends, column)
    return joined
