"""BGZF: gzip in independent blocks, which threads can compress apart and any gzip reader can read."""

import re
import struct

from isal import igzip_lib

from readwhence.engine.arrays import Bytes

BLOCK_CONTENT = 0xFF00  # as htslib: even incompressible content then fits a block
LARGEST_BLOCK = 1 << 16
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


def ends_with_whole_block(tail: bytes) -> bool:
    """Whether some block starts in these last bytes of a file, and ends with them."""
    headers = re.finditer(re.escape(_HEADER[:4]) + b".{6}" + re.escape(_HEADER[_SUBFIELD]) + b"(..)", tail, re.DOTALL)
    return any(header.start() + int.from_bytes(header[1], "little") + 1 == len(tail) for header in headers)


def lacks_end(head: bytes, tail: bytes) -> bool:
    """Whether a file that starts and ends so is BGZF without the END marker, as if cut between two blocks."""
    return head[:4] == _HEADER[:4] and head[_SUBFIELD] == _HEADER[_SUBFIELD] and not tail.endswith(END)
