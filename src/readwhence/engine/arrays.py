"""Names for the array types in kernel signatures."""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bytes: TypeAlias = NDArray[np.uint8]
Ints: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[Any]
Flags: TypeAlias = NDArray[np.bool_]
Record: TypeAlias = Any  # an item of a structured array, whose fields compiled code reads as attributes

# Compiled code widens small and unsigned numbers with this; to the type checker, the result is an int.
int64 = cast(Callable[[Any], int], np.int64)

SLACK = 256  # spare bytes after a buffer's content, so that a vector may straddle its end


def padded(content: bytes | memoryview | Bytes) -> Bytes:
    """A writable copy of `content`, followed by SLACK zeros."""
    buffer = np.zeros(len(content) + SLACK, np.uint8)
    buffer[: len(content)] = np.frombuffer(content, np.uint8)
    return buffer


def starts_of(sizes: Ints | list[int]) -> Ints:
    """Where each piece starts when pieces of these sizes are laid end to end, and then where they end."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """The ranges [start, start + size), joined."""
    offsets = starts_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def runs_of(flags: Flags) -> Ints:
    """[run, (start, end)] of the flags that are set."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def widened(flags: Flags, reach: int = 1) -> Flags:
    """With their neighbours, so far on either side."""
    return np.asarray(np.convolve(flags, np.ones(2 * reach + 1))[reach:-reach] > 0)
