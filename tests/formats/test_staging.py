import errno
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from readwhence.errors import InputError
from readwhence.formats.manifest import MANIFEST
from readwhence.formats.staging import staged_file, staged_folder

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODEL = '{"format": "readwhence model"}'


def snapshot(folder):
    """Every file's text, and any empty folder."""
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_text(errors="replace")
        for path in folder.rglob("*")
        if not path.name.startswith(MANIFEST) and not (path.is_dir() and any(path.iterdir()))
    }


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def produce(folder, files, expected=None, command="run", **settings):
    with staged_folder(folder, command, expected or [name.split("/")[0] for name in files], **settings) as draft:
        write(draft, files)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failure_leaves_what_was_there(tmp_path, failure):
    produce(tmp_path, {"result": MODEL})
    with pytest.raises(type(failure)), staged_file(tmp_path / "result") as file:
        file.write(b"new")
        raise failure
    for folder in [tmp_path, tmp_path / "fresh"]:
        with pytest.raises(type(failure)), staged_folder(folder, "run", ["result"], force=True) as draft:
            (draft / "result").write_text("new")
            raise failure
    assert snapshot(tmp_path) == {"result": MODEL}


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
@pytest.mark.parametrize("staged", [staged_file, lambda path: staged_folder(path, "run", ["done"])])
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
    with pytest.raises(InputError, match="already holds"), staged_folder(tmp_path, "run", ["result"]) as draft:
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
    produce(folder, {"other": "new"}, force=True)
    assert outside.read_text() == "mine"
    (folder / MANIFEST).write_text('{"version": 3}')
    with pytest.raises(InputError, match="newer readwhence"):
        produce(folder, {"result": "newer"}, force=True)
    (folder / MANIFEST).write_text("[")
    with pytest.raises(InputError, match="damaged"):
        produce(folder, {"result": "newer"}, force=True)


def refusal(folder, files, **settings):
    """The message, which is the same with and without force, and so must not recommend it."""
    before, messages = snapshot(folder), set()
    for force in (False, True):
        with pytest.raises(InputError) as refused:
            produce(folder, files, force=force, **settings)
        messages.add(str(refused.value))
    (message,) = messages
    assert "--force" not in message and snapshot(folder) == before
    return message


@pytest.mark.parametrize("mine", ["reads/raw.fq", "reads", "summary"])
def test_force_does_not_take_what_no_manifest_lists(tmp_path, mine):
    write(tmp_path, {mine: "mine"})
    assert "not listed as an earlier result" in refusal(tmp_path, {"reads/a.fq": "new", "summary": "new"})


def test_force_does_not_take_another_commands_results(tmp_path):
    produce(tmp_path, {"a.fq": "old"}, command="demux")
    assert "results of `demux`" in refusal(tmp_path, {"strains.tsv": "new"}, command="strains")
    (tmp_path / "a.fq").unlink()
    produce(tmp_path, {"strains.tsv": "new"}, command="strains")
    assert snapshot(tmp_path) == {"strains.tsv": "new"}


def test_files_and_links_put_among_the_results_stay(tmp_path):
    (tmp_path / "reads").mkdir()  # as a workflow manager may
    produce(tmp_path, {"reads/a.fq": "old", "reads/b.fq": "old", "evidence/a/sites": "old", "summary": "old"})
    write(tmp_path, mine := {"reads/mine.fq": "mine", "raw": "mine"})
    (tmp_path / "reads/link").symlink_to(tmp_path / "raw")
    produce(tmp_path, new := {"reads/a.fq": "new", "summary": "new"}, force=True)
    assert snapshot(tmp_path) == new | mine | {"reads/link": "mine"}
    with pytest.raises(InputError, match="not listed"):
        produce(tmp_path, {"reads/mine.fq": "newer", "summary": "newer"}, force=True)
    assert snapshot(tmp_path) == new | mine | {"reads/link": "mine"}


@pytest.mark.parametrize("moved", ["reads", "reads/a.fq"])
def test_results_moved_behind_a_link_are_no_longer_ours(tmp_path, moved):
    produce(folder := tmp_path / "out", files := {"reads/a.fq": "old", "summary": "old"})
    (folder / moved).symlink_to((folder / moved).rename(tmp_path / "archive"))
    assert "not listed" in refusal(folder, files)
    produce(folder, {"summary": "new"}, force=True)
    assert (folder / "reads/a.fq").read_text() == "old"


def test_runs_with_a_prefix_share_a_folder(tmp_path):
    produce(tmp_path, {"x_a": "1", "x_b": "1", "x_c": "1"}, prefix="x_")
    produce(tmp_path, {"y_a": "2"}, prefix="y_")
    produce(tmp_path, {"x_a": "3"}, ["x_a", "x_b"], prefix="x_", force=True)
    assert snapshot(tmp_path) == {"x_a": "3", "x_c": "1", "y_a": "2"}
    produce(tmp_path, {"x_c": "4"}, prefix="x_", force=True)
    assert snapshot(tmp_path) == {"x_a": "3", "x_c": "4", "y_a": "2"}


@pytest.mark.parametrize(
    "command", ["demux", "run", "strains", "demo", "simulate genome", "simulate reads", "simulate pool"]
)
def test_folders_with_a_version_1_manifest_are_replaced_file_by_file(tmp_path, command):
    subprocess.run(["tar", "-xf", FIXTURES / "format1.results.tar.xz", "-C", tmp_path], check=True)
    folder = tmp_path / command.split()[-1]
    subfolders = [folder, *(path for path in folder.rglob("*") if path.is_dir())]
    names = ("sample1.bam", "mine_R1.fastq.gz")
    mine = {(inner / name).relative_to(folder).as_posix(): "mine" for inner in subfolders for name in names}
    write(folder, mine)
    assert f"results of `{command}`" in refusal(folder, {"result": "new"}, command="run --samples")
    produce(folder, {"result": "new"}, command=command, force=True)
    assert snapshot(folder) == mine | {"result": "new"}


def test_a_version_2_manifest(tmp_path):
    write(tmp_path, {"evidence/sites.tsv": "old", "strains.tsv": "old", "notes": "mine"})
    shutil.copy(FIXTURES / "format2.manifest.json", tmp_path / MANIFEST)
    produce(tmp_path, {"result": "new"}, command="strains", force=True)
    assert snapshot(tmp_path) == {"notes": "mine", "result": "new"}
