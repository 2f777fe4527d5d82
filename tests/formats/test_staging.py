import errno
import json
from pathlib import Path

import pytest

from readwhence.errors import InputError
from readwhence.formats.staging import MANIFEST, staged_file, staged_folder


def snapshot(folder):
    return {path.name: path.read_text() for path in folder.rglob("*") if path.name != MANIFEST}


def produce(folder, files, expected=None, **settings):
    with staged_folder(folder, expected or list(files), **settings) as draft:
        for name, text in files.items():
            (draft / name).write_text(text)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failure_leaves_what_was_there(tmp_path, failure):
    produce(tmp_path, {"result": "old"})
    with pytest.raises(type(failure)), staged_file(tmp_path / "result") as file:
        file.write(b"new")
        raise failure
    for folder in [tmp_path, tmp_path / "fresh"]:
        with pytest.raises(type(failure)), staged_folder(folder, ["result"], force=True) as draft:
            (draft / "result").write_text("new")
            raise failure
    assert snapshot(tmp_path) == {"result": "old"}


def test_a_file_appears_at_the_end_and_through_a_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with staged_file(tmp_path / "link") as file:
        file.write(b"text")
        assert not (tmp_path / "real").exists()
    assert (tmp_path / "link").is_symlink()
    assert snapshot(tmp_path) == {"link": "text", "real": "text"}


@pytest.mark.parametrize(
    ("name", "message"), [("", "name of the output is empty"), ("file/x", "^file/x: cannot write here")]
)
@pytest.mark.parametrize("staged", [staged_file, lambda path: staged_folder(path, ["done"])])
def test_an_output_that_cannot_be_made(tmp_path, monkeypatch, staged, name, message):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    Path("file").touch()
    with pytest.raises(InputError, match=message), staged(name):
        pass
    assert [path.name for path in tmp_path.rglob("*")] == ["work", "file"]


def test_standard_output(capfd):
    with staged_file("-") as file:
        file.write(b"text")
    assert capfd.readouterr().out == "text"


def test_force_replaces_all_earlier_results_and_nothing_else(tmp_path):
    (tmp_path / "notes").write_text("mine")
    produce(tmp_path, {"stale": "old", "result": "old"})
    with pytest.raises(InputError, match="--force"):
        produce(tmp_path, {"other": "new"})
    produce(tmp_path, {"result": "new"}, force=True)
    assert snapshot(tmp_path) == {"notes": "mine", "result": "new"}


def test_inputs_are_never_replaced(tmp_path):
    (reads := tmp_path / "reads").write_text("precious")
    with pytest.raises(InputError, match="replace an input"), staged_file(reads, [reads]):
        pass
    for expected in [["reads"], ["something else"]]:
        with pytest.raises(InputError, match="replace an input"):
            produce(tmp_path, {"reads": "new"}, expected, force=True, inputs=iter([reads]))
    with pytest.raises(InputError, match="replace an input"):
        produce(tmp_path.parent, {tmp_path.name: "new"}, force=True, inputs=[reads])
    assert snapshot(tmp_path) == {"reads": "precious"}


def test_the_slower_of_two_runs_does_not_overwrite_the_other(tmp_path):
    with pytest.raises(InputError, match="already holds"), staged_folder(tmp_path, ["result"]) as draft:
        (draft / "result").write_text("slow")
        produce(tmp_path, {"result": "fast"})
    assert snapshot(tmp_path) == {"result": "fast"}


@pytest.mark.parametrize("failing", range(6))
def test_a_failed_move_is_undone(tmp_path, monkeypatch, failing):
    produce(tmp_path, old := {"reads": "old", "summary": "old"})
    moves, rename = iter(range(99)), Path.rename

    def flaky(source, target):
        if next(moves) == failing:
            raise OSError(errno.EIO, "failed")
        rename(source, target)
        reads, summary = tmp_path / "reads", tmp_path / "summary"
        assert not summary.exists() or reads.read_text() == summary.read_text()

    monkeypatch.setattr(Path, "rename", flaky)
    with pytest.raises(OSError, match="failed"):
        produce(tmp_path, {"reads": "new", "summary": "new"}, force=True)
    assert snapshot(tmp_path) == old


def test_a_damaged_manifest(tmp_path):
    (outside := tmp_path / "outside").write_text("mine")
    produce(folder := tmp_path / "results", {"result": "old"})
    (folder / MANIFEST).write_text(json.dumps(["../outside", "..", "", str(outside)]))
    produce(folder, {"result": "new"}, force=True)
    assert outside.read_text() == "mine"
    (folder / MANIFEST).write_text("[")
    with pytest.raises(InputError, match="damaged"):
        produce(folder, {"result": "newer"}, force=True)
