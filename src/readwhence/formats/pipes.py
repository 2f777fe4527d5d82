"""Pipes, each drained by a thread of its own.

So one program can feed the files of a run, whichever it opens first, and a signal is heard while one stalls.
"""

import io
import os
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, BinaryIO

_READ_AHEAD = 32 << 20  # more than the mates of a batch
_KEPT = 64


class Pipe(io.RawIOBase):
    def __init__(self, connect: Callable[[], BinaryIO]) -> None:
        """`connect` opens the pipe, unbuffered. A named one blocks until it has a writer."""
        self.head = self.tail = b""  # the first and last bytes that have come
        self._chunks: deque[memoryview] = deque()
        self._waiting, self._has_ended = 0, False
        self._failure: OSError | None = None
        self._changed = threading.Condition()
        threading.Thread(target=self._drain, args=[connect], daemon=True).start()

    def _drain(self, connect: Callable[[], BinaryIO]) -> None:
        try:
            with connect() as source:
                os.set_blocking(source.fileno(), True)  # or a pause would pass for the end
                while not self.closed and (chunk := source.read(1 << 16)):
                    self.head += chunk[: _KEPT - len(self.head)]
                    self.tail = (self.tail + chunk[-_KEPT:])[-_KEPT:]
                    with self._changed:
                        self._chunks.append(memoryview(chunk))
                        self._waiting += len(chunk)
                        self._changed.notify_all()
                        self._changed.wait_for(lambda: self._waiting < _READ_AHEAD or self.closed)
        except OSError as failure:
            self._failure = failure
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        filled = 0
        with self._changed:
            while filled < len(buffer):
                self._changed.wait_for(lambda: self._chunks or self._has_ended or self.closed)
                if self._failure:
                    raise self._failure
                if not self._chunks:
                    break
                chunk = self._chunks.popleft()
                size = min(len(chunk), len(buffer) - filled)
                buffer[filled : filled + size] = chunk[:size]
                if size < len(chunk):
                    self._chunks.appendleft(chunk[size:])
                filled, self._waiting = filled + size, self._waiting - size
                self._changed.notify_all()
        return filled

    def close(self) -> None:
        """A thread that waits for more sees the end."""
        with self._changed:
            super().close()
            self._changed.notify_all()
