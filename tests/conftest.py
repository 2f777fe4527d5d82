import os
from pathlib import Path
from typing import NamedTuple

import pytest
from laboratory import Lab

from readwhence.cli.main import run

REAL_DATA = Path(os.environ.get("READWHENCE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Run a command through the entry point, and check its exit code."""

    def call(*arguments, code=0):
        outcome = Outcome(run([str(argument) for argument in arguments]), *capfd.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return call


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip("real data is absent; set READWHENCE_TEST_DATA to its folder")
    return REAL_DATA


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture
def tiny_chunks(monkeypatch):
    """Make records straddle chunks."""
    monkeypatch.setattr("readwhence.formats.records.CHUNK_BYTES", 700)
