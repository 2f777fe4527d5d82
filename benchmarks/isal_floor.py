"""Only inflate and deflate: `isal_floor.py THREADS FOLDER FILE...`. No demultiplexer can do less."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from isal import igzip, isal_zlib


def recompress(path):
    with igzip.open(path) as source, Path(sys.argv[2], Path(path).name).open("wb") as target:
        while content := source.read(1 << 20):
            target.write(isal_zlib.compress(content, 1, wbits=31))


if __name__ == "__main__":
    with ThreadPoolExecutor(int(sys.argv[1])) as threads:
        list(threads.map(recompress, sys.argv[3:]))
