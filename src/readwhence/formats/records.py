"""Cutting a stream into runs of whole records, whatever their format."""

from collections.abc import Callable, Mapping

import numpy as np

from readwhence.engine.arrays import Bytes, Ints
from readwhence.errors import InputError
from readwhence.formats.batch import MAX_RECORD_BYTES
from readwhence.formats.stream import RECOPY, Stream

CHUNK_BYTES = 4 << 20
SOUND = 0  # the status of a parser that met no fault

# (buffer, bytes in it, whether they are the last, rows to fill) -> (records, bytes used, status)
Parser = Callable[[Bytes, int, bool, Ints], tuple[int, int, int]]


def equals_sign_error(read: str, file: str) -> InputError:
    """SAM may write = for a base that matches the reference, which we do not have."""
    remedy = "Give the reads as they were before samtools calmd -e, or the like, removed those bases."
    return InputError(f"read {read} has = in place of bases", remedy, file=file)


class RecordCutter:
    def __init__(self, stream: Stream, parse: Parser, columns: int, faults: Mapping[int, tuple[str, str]]) -> None:
        self._stream, self._parse, self._columns, self._faults = stream, parse, columns, faults
        self._record_bytes = 32.0

    def take(self, count: int | None = None) -> tuple[Bytes, Ints]:
        """A buffer and the rows of its next `count` records, or of a chunk's worth. Fewer means the end."""
        buffer, rows, size = self.look(count)
        self._stream.advance(size, len(rows))
        return buffer, rows

    def look(self, count: int | None = None) -> tuple[Bytes, Ints, int]:
        """What `take` would give, and how many bytes it would take."""
        stream = self._stream
        size = int(count * self._record_bytes * 1.02) + 64 if count else CHUNK_BYTES
        while True:
            buffer, filled = stream.look(size)
            rows = np.empty((count or int(filled / self._record_bytes * 1.25) + 2, self._columns), np.int64)
            found, used, status = self._parse(buffer, filled, stream.exhausted, rows)
            record = stream.records + found + 1
            if status != SOUND:
                raise InputError(*self._faults[status], file=stream.name, record=record)
            if found < len(rows) and stream.exhausted and used < filled:
                raise InputError("the file ends in the middle of this record", RECOPY, file=stream.name, record=record)
            if found >= (count or 1) or stream.exhausted:
                self._record_bytes = used / found if found else self._record_bytes
                return buffer, rows[:found], used
            if filled - used > MAX_RECORD_BYTES:
                cause = f"the record is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB"
                raise InputError(cause, "Check that the file holds reads.", file=stream.name, record=record)
            if used and not found:  # only blank lines, which must not pile up
                stream.advance(used)
            else:
                size = max(size, filled) * 3 // 2 + 1
