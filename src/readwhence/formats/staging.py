"""Output that appears only when it is complete, and never at the cost of an input or an earlier result."""

import json
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

from readwhence.errors import InputError

MANIFEST = ".readwhence-results"  # lists what a run put in a folder, so that --force removes just that

PathName = str | os.PathLike[str]


def standard(stream: TextIO | None) -> TextIO:
    if stream is None:
        raise InputError("standard input or output is closed", "Name a file instead.")
    return stream


def _hidden_beside(path: Path) -> Path:
    return path.with_name(f".incomplete-{secrets.token_hex(4)}")


@contextmanager
def _creating(output: PathName) -> Iterator[None]:
    """A failure names the output that was asked for, not its hidden draft."""
    if not os.fspath(output):  # as from a shell variable that is not set
        raise InputError("the name of the output is empty", "Give a name; a dot is the working folder.")
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write here ({error.strerror})", "Choose another output.", file=output) from error


def _protect(inputs: Iterable[PathName], doomed: Iterable[Path]) -> None:
    sources = [Path(path).resolve() for path in inputs]
    protected = {place for source in sources for place in (source, *source.parents)}
    for path in doomed:
        if path.exists() and path.resolve() in protected:
            raise InputError("the output would replace an input", "Choose another output.", file=path)


@contextmanager
def staged_file(path: PathName | None, inputs: Iterable[PathName] = ()) -> Iterator[BinaryIO]:
    """A file that takes its name on success. Standard output (None or -) and pipes are written directly."""
    if path is None or path == "-":
        yield standard(sys.stdout).buffer
        sys.stdout.buffer.flush()
        return
    target = Path(path)
    if (
        path
        and target.exists()
        and (not target.is_file() or target.absolute().is_relative_to("/dev/fd") or target == Path("/dev/stdout"))
    ):
        with target.open("ab") as direct:
            yield direct
        return
    _protect(inputs, [target])
    target = target.resolve()
    draft = _hidden_beside(target)
    with _creating(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
    try:
        with file:
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def staged_folder(
    path: PathName, names: Sequence[str], *, force: bool = False, inputs: Iterable[PathName] = ()
) -> Iterator[Path]:
    """A hidden folder whose entries move into `path` on success.

    `names` are the entries expected, so that a clash is refused before the work. The last of them is the
    one that marks a finished run: it arrives last.
    """
    folder, inputs = Path(path), list(inputs)
    _to_replace(folder, names, force, inputs)
    is_new = not folder.exists()
    work = _hidden_beside(folder / MANIFEST)
    draft, replaced = work / "new", work / "old"
    try:
        with _creating(path):
            draft.mkdir(parents=True)
            replaced.mkdir()
        yield draft
        made = sorted((entry.name for entry in draft.iterdir()), key=lambda name: name == names[-1])
        (draft / MANIFEST).write_text(json.dumps(made))
        # Again, for entries that were not expected, and results that arrived meanwhile.
        leaving = _to_replace(folder, made, force, inputs) + [MANIFEST] * (folder / MANIFEST).exists()
        _move_all(
            [(folder / name, replaced / name) for name in leaving]
            + [(draft / name, folder / name) for name in [MANIFEST, *made]]
        )
    finally:
        shutil.rmtree(work, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # succeeds only if the run failed and left it empty


def _to_replace(folder: Path, names: Sequence[str], force: bool, inputs: Iterable[PathName]) -> list[str]:
    """Earlier results, with the mark of a finished run first, and whatever else has one of these names."""
    manifest = folder / MANIFEST
    try:
        listed = json.loads(manifest.read_text()) if manifest.exists() else []
        listed = [name for name in listed if Path(name).name == name and name.strip(".")]
    except (ValueError, TypeError) as error:
        raise InputError("the list of earlier results is damaged", "Delete it.", file=manifest) from error
    clashes = [name for name in dict.fromkeys([*listed[::-1], *names]) if os.path.lexists(folder / name)]
    _protect(inputs, [folder / name for name in clashes])
    if clashes and not force:
        cause = f"the folder already holds results ({clashes[0]})"
        raise InputError(cause, "Choose another folder, or replace them with --force.", file=folder)
    return clashes


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move, or none."""
    done = []
    try:
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        raise
