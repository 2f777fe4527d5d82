"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest

from readwhence.cli.main import readwhence

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SELF_CONTAINED = ("api.md", "tutorial.md", "simulate.md")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("name", SELF_CONTAINED)
def test_examples_run(name, tmp_path, monkeypatch):
    page, path = ROOT / "docs" / name, f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-euc", "".join(blocks(page, "sh"))], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks(page, "python")), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_other_examples_use_real_commands_and_options(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    for words in (shlex.split(line, comments=True) for line in lines if line.startswith("readwhence ")):
        command = readwhence
        while hasattr(command, "get_command") and not words[1].startswith("-"):
            command = command.get_command(None, words.pop(1))
        options = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        own = takewhile(lambda word: word != "--", words)  # the rest is passed on to Snakemake
        assert {word for word in own if re.match(r"--?[a-z]", word)} <= {*options, "--help"}
    assert page.name in SELF_CONTAINED or not blocks(page, "python")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
