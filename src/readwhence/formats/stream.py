"""An input file as a stream of decompressed bytes."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from readwhence.engine.arrays import SLACK, Bytes
from readwhence.engine.lazy import lazy
from readwhence.errors import InputError
from readwhence.formats import bgzf
from readwhence.formats.compression import DECOMPRESSION_ERRORS, decompressed
from readwhence.formats.pipes import Pipe
from readwhence.formats.staging import PathName, standard

STANDARD_STREAM = "-"
RECOPY = "Copy or download the file again."
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
UTF16 = ("the file is UTF-16 text", "Save it as plain text or UTF-8.")


@contextmanager
def decompressing(file: PathName, record: int | None = None) -> Iterator[None]:
    """Word the failures of every decompressor in one way."""
    try:
        yield
    except EOFError as error:
        raise InputError("the compressed data is cut short", RECOPY, file=file, record=record) from error
    except DECOMPRESSION_ERRORS as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"the compressed data is damaged ({error})", RECOPY, file=file, record=record) from error


def input_name(path: PathName) -> str:
    return "standard input" if path == STANDARD_STREAM else os.fspath(path)


def open_input(path: PathName) -> io.FileIO | Pipe:
    origin = os.dup(standard(sys.stdin).fileno()) if path == STANDARD_STREAM else path
    is_file = stat.S_ISREG(os.stat(origin).st_mode)  # noqa: PTH116 (may be a descriptor)
    return io.FileIO(origin) if is_file else Pipe(partial(io.FileIO, origin))


def _direct_reader(file: Any) -> Any:
    """GzipFile's own readinto copies everything once more, and holds the GIL to do so. Its private reader does not."""
    inner = getattr(file, "_buffer", None)
    return inner if isinstance(inner, io.BufferedReader) else file


class Stream:
    """Parsers `look` at the bytes ahead, and `advance` over the whole records among them."""

    def __init__(self, path: PathName) -> None:
        self.name, self._raw = input_name(path), open_input(path)
        self._size = 0 if isinstance(self._raw, Pipe) else os.fstat(self._raw.fileno()).st_size
        self._ahead = np.zeros(0, np.uint8)
        self.records = 0
        self.exhausted = False  # nothing follows the bytes last looked at

    @lazy
    def _file(self) -> Any:
        """Opened on first use: that reads from a pipe, whose writer may be waiting for another to be opened."""
        return decompressed(io.BufferedReader(self._raw))

    @property
    def lacks_end(self) -> bool:
        """Whether this is BGZF without its end marker. Of a pipe, that is known only once it is exhausted."""
        if isinstance(self._raw, Pipe):
            return self.exhausted and bgzf.lacks_end(self._raw.head, self._raw.tail)
        size = len(bgzf.END)
        return bgzf.lacks_end(*(os.pread(self._raw.fileno(), size, at) for at in (0, max(self._size - size, 0))))

    def look(self, size: int) -> tuple[Bytes, int]:
        """A new buffer with the next `size` bytes or more (fewer only at the end), and how many it holds."""
        filled = len(self._ahead)
        buffer = np.empty(max(size, filled) + SLACK, np.uint8)
        buffer[:filled] = self._ahead
        with decompressing(self.name, self.records + 1 if self.records else None):
            source = _direct_reader(self._file)
            while filled < size and not self.exhausted:
                received = source.readinto(buffer.data[filled:size])
                self.exhausted = not received
                filled += received
        self._ahead = buffer[:filled]
        return buffer, filled

    def advance(self, size: int, records: int = 0) -> None:
        self._ahead = self._ahead[size:]
        self.records += records

    def starts_with(self, *prefixes: bytes) -> bool:
        size = max(map(len, prefixes))
        buffer, filled = self.look(size)
        return buffer[: min(filled, size)].tobytes().startswith(prefixes)

    def fraction(self) -> float | None:
        return None if isinstance(self._raw, Pipe) else self._raw.tell() / max(self._size, 1)

    def close(self) -> None:
        """Also free the buffers, as a run may go through thousands of streams between two garbage collections."""
        self._raw.close()
        self._ahead = np.zeros(0, np.uint8)
        vars(self).pop("_file", None)
