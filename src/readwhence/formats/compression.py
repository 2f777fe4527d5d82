"""Reading gzip, bzip2, xz and zstd, to the end of the last stream or with an error."""

import bz2
import io
import lzma
import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO, cast

from isal import isal_zlib
from xopen import xopen

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

# What damaged data raises; data that is cut short raises EOFError.
DECOMPRESSION_ERRORS: tuple[Any, ...] = (OSError, zlib.error, isal_zlib.error, lzma.LZMAError, ZstdError)

_XZ_MAGIC, _BZIP2_MAGIC, _GZIP_MAGIC, _ZSTD_MAGIC = b"\xfd7zXZ\0", b"BZh", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE_MAGIC = b"\x2a\x4d\x18"  # after one byte that varies; pzstd starts its files with such a frame
_XZ_PADDING_UNIT = 4  # zero bytes may follow an xz stream, in multiples of this
_READ_BYTES = 1 << 16


class _ConcatenatedStreams(io.RawIOBase):
    """The streams of an xz or bzip2 file, one after another.

    Python's own readers, which xopen uses, stop in silence at padding and at a stream whose start is damaged.
    """

    def __init__(self, file: BinaryIO, new_decompressor: Callable[[], Any], *, allows_padding: bool) -> None:
        self._file, self._new_decompressor, self._allows_padding = file, new_decompressor, allows_padding
        self._decompressor = new_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not content:
            compressed = b""
            if self._decompressor.eof:
                compressed = self._start_of_next_stream()
                if not compressed:
                    return 0
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input:
                compressed = self._file.read(_READ_BYTES)
                if not compressed:
                    raise EOFError
            content = self._decompressor.decompress(compressed, len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def _start_of_next_stream(self) -> bytes:
        """The bytes that follow a finished stream and its padding; none at the end of the file."""
        following = self._decompressor.unused_data or self._file.read(_READ_BYTES)
        padding = 0
        while self._allows_padding and following.startswith(b"\0"):
            rest = following.lstrip(b"\0")
            padding += len(following) - len(rest)
            following = rest or self._file.read(_READ_BYTES)
        if padding % _XZ_PADDING_UNIT:
            raise lzma.LZMAError("invalid padding after a stream")
        return following


def decompressed(file: io.BufferedReader) -> BinaryIO:
    """The content of a file, compressed or not, whatever its name says. The caller closes `file`."""
    start = file.peek(len(_XZ_MAGIC))
    if start.startswith(_XZ_MAGIC):
        new_decompressor = partial(lzma.LZMADecompressor, lzma.FORMAT_XZ)
        return io.BufferedReader(_ConcatenatedStreams(file, new_decompressor, allows_padding=True))
    if start.startswith(_BZIP2_MAGIC):
        return io.BufferedReader(_ConcatenatedStreams(file, bz2.BZ2Decompressor, allows_padding=False))
    if start.startswith(_GZIP_MAGIC):
        return cast(BinaryIO, xopen(file, "rb", threads=0, format="gz"))
    if start.startswith(_ZSTD_MAGIC) or start[1:].startswith(_ZSTD_SKIPPABLE_MAGIC):
        return cast(BinaryIO, xopen(file, "rb", threads=0, format="zst"))
    return file
