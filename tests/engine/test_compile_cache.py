"""The cache as later runs see it. Each run is a process, as damaged machine code would crash it."""

import os
import subprocess
import sys

import pytest

RUN_A_KERNEL = """
import logging
logging.basicConfig(level=logging.INFO)
from readwhence.formats.batch import Batch
from readwhence.formats import fastq_writer
import numpy as np
batch = Batch(np.zeros(1, np.uint8), np.zeros((0, 8), np.int64))
assert fastq_writer.as_they_are(batch).spans.shape == (0, 2)
"""
DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "a page zeroed": lambda content: content[:2048] + bytes(4096) + content[6144:],
}
CHANGES_TO_NUMBA = {
    "no rebuilding": "del numba.core.compiler.CompileResult._rebuild",
    "no saving": "del numba.core.compiler.CompileResult._reduce",
    "no options": "numba.core.cpu.CPUTargetOptions = object",
}


def compiles(cache, change="pass"):
    """Run a kernel, and tell whether it had to be compiled."""
    command = [sys.executable, "-c", f"import numba; {change}\n{RUN_A_KERNEL}"]
    done = subprocess.run(command, env=os.environ | {"READWHENCE_CACHE_DIR": cache}, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return "Compiling" in done.stderr


def test_a_damaged_cache_is_rebuilt(tmp_path):
    assert compiles(tmp_path)
    for name, damage in DAMAGE.items():
        (path,) = tmp_path.glob("*/*")
        path.write_bytes(damage(path.read_bytes()))
        assert compiles(tmp_path), name
    assert not compiles(tmp_path)


@pytest.mark.parametrize("change", CHANGES_TO_NUMBA)
def test_a_change_in_numba_costs_only_time(tmp_path, change):
    for _ in range(2):
        assert compiles(tmp_path, CHANGES_TO_NUMBA[change])
