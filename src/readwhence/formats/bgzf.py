"""BGZF: gzip in independent blocks, which threads can compress apart and any gzip reader can read."""

import os
import struct

from isal import igzip_lib

from readwhence.engine.arrays import Bytes

BLOCK_CONTENT = 0xFF00  # as htslib: even incompressible content then fits a block
END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
FAST = 1

_HEADER = END[:16]
_SUBFIELD = slice(10, 16)


def compress(content: Bytes | bytes, level: int = FAST) -> bytes:
    """`content` as BGZF blocks, without the END marker."""
    view = memoryview(content)  # type: ignore[arg-type]
    pieces = []
    for start in range(0, len(view), BLOCK_CONTENT):
        body = igzip_lib.compress(view[start : start + BLOCK_CONTENT], level, igzip_lib.COMP_GZIP_NO_HDR)
        pieces += [_HEADER, struct.pack("<H", len(_HEADER) + len(body) + 1), body]
    return b"".join(pieces)


def lacks_end(descriptor: int, size: int) -> bool:
    """Whether a regular file is BGZF without the END marker, as it would be if cut between two blocks."""
    start = os.pread(descriptor, len(_HEADER), 0)
    if start[:4] != _HEADER[:4] or start[_SUBFIELD] != _HEADER[_SUBFIELD]:
        return False
    return os.pread(descriptor, len(END), max(size - len(END), 0)) != END
