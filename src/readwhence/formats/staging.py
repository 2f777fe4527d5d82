"""Output that appears only when it is complete, and replaces only what the same command wrote before."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO, TextIO

from readwhence.errors import InputError
from readwhence.formats.manifest import MANIFEST, Manifest, read_manifest
from readwhence.formats.output_kinds import kind_of

PathName = str | os.PathLike[str]
Move = tuple[Path, Path]

_ELSEWHERE = "Choose another output, or move this away."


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
    existing = [path for path in doomed if path.exists()]
    sources = [Path(path).resolve() for path in inputs] if existing else []
    protected = {place for source in sources for place in (source, *source.parents)}
    for path in existing:
        if path.resolve() in protected:
            raise InputError("the output would replace an input", "Choose another output.", file=path)


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def require_replaceable(path: Path, kind: str | None) -> None:
    """Refuse a file that is not an earlier output of this kind, or without a kind, of any. An empty file may go."""
    if not _has_content(path):
        return
    found = kind_of(path)
    if not found:
        raise InputError("the file exists, and is not an earlier output of this command", _ELSEWHERE, file=path)
    if kind and found != kind:
        raise InputError(f"the file is {found}, and the output is {kind}", _ELSEWHERE, file=path)


def is_written_directly(path: Path) -> bool:
    """Whether this is a pipe, a device or an open descriptor, which no finished file can take the place of."""
    is_descriptor = path.absolute().is_relative_to("/dev/fd") or path in (Path("/dev/stdout"), Path("/dev/stderr"))
    return path.exists() and (is_descriptor or not path.is_file())


@contextmanager
def staged_file(path: PathName | None, inputs: Iterable[PathName] = (), kind: str | None = None) -> Iterator[BinaryIO]:
    """A file that takes its name on success. Standard output (None or -) and pipes are written directly.

    It replaces only a file of its own kind, as `output_kinds` tells them. If `kind` is not given, it is read from
    the finished file, so that an output of ours of another kind is refused only after the work.
    """
    if path is None or path == "-":
        yield standard(sys.stdout).buffer
        sys.stdout.buffer.flush()
        return
    named = Path(path)
    if path and is_written_directly(named):
        with named.open("ab") as direct:
            yield direct
        return
    with _creating(path):
        _protect(inputs, [named])
        require_replaceable(named, kind)
        target = named.resolve()
        draft = _hidden_beside(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
    try:
        with file:
            yield file
        if _has_content(named):
            require_replaceable(named, kind or kind_of(draft) or "something else")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class _Destination:
    """A folder for results, and what a command may replace in it."""

    folder: Path
    command: str
    inputs: Sequence[PathName]
    force: bool
    prefix: str | None

    @property
    def manifest(self) -> Path:
        return self.folder / (MANIFEST if self.prefix is None else f"{MANIFEST}-{self.prefix}")

    def survey(self, names: Sequence[str]) -> tuple[list[str], list[str]]:
        """The earlier files that must go to make room for `names`, and those that stay. Raises if any may not go."""
        earlier = read_manifest(self.manifest) or Manifest(self.command, [])
        listed, wanted = list(dict.fromkeys(earlier.files)), set(names)
        ours = self._plain_files(listed)
        if ours and earlier.command != self.command:
            cause = f"the folder holds results of `{earlier.command}`, which `{self.command}` does not replace"
            raise InputError(cause, "Choose another folder.", file=self.folder)
        leaving = [name for name in ours if self.prefix is None or name in wanted]
        # What was written into an expected subfolder is likely to be written there again.
        expected = [*names, *(name for name in listed if PurePosixPath(name).parts[0] in wanted)]
        foreign = self._in_the_way(expected, ours)
        _protect(self.inputs, [self.folder / name for name in [*foreign, *leaving]])
        if foreign:
            cause = f"this is in the way of the output, and is not listed as an earlier result of `{self.command}`"
            raise InputError(cause, _ELSEWHERE, file=self.folder / foreign[0])
        if leaving and not self.force:
            cause = f"the folder already holds results ({leaving[-1]})"
            raise InputError(cause, "Choose another folder, or replace them with --force.", file=self.folder)
        return leaving, [name for name in ours if self.prefix is not None and name not in wanted]

    def _plain_files(self, names: list[str]) -> list[str]:
        """Those that are still there as they were written: we make no links, so nothing behind one is ours."""
        links = {folder for folder in _folders_of(names) if (self.folder / folder).is_symlink()}
        return [
            name
            for name in names
            if stat.S_ISREG(_mode(self.folder / name)) and links.isdisjoint(PurePosixPath(name).parents)
        ]

    def _in_the_way(self, names: list[str], ours: list[str]) -> list[str]:
        """Those that something else has. Results may go into an empty subfolder, or one that holds earlier ones."""
        known = {*ours, *map(str, _folders_of(ours))}
        taken = [name for name in names if name not in known and _mode(self.folder / name)]
        return [name for name in taken if not _is_empty_folder(self.folder / name)]


def _mode(path: Path) -> int:
    """The kind of a directory entry, without following a link; 0 if there is none."""
    try:
        return path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0


def _is_empty_folder(path: Path) -> bool:
    return stat.S_ISDIR(_mode(path)) and not any(path.iterdir())


def _folders_of(names: Iterable[str]) -> list[PurePosixPath]:
    """The subfolders that hold these files, deepest first."""
    folders = {folder for name in names for folder in PurePosixPath(name).parents[:-1]}
    return sorted(folders, reverse=True)


@contextmanager
def staged_folder(
    path: PathName,
    command: str,
    names: Sequence[str],
    *,
    force: bool = False,
    inputs: Iterable[PathName] = (),
    prefix: str | None = None,
) -> Iterator[Path]:
    """A hidden folder whose files move into `path` on success, all or none.

    `names` are the entries expected, so that a clash is refused before the work. The last of them is the
    one that marks a finished run: it arrives last. With `force`, the files of an earlier run of `command` go.

    Runs with a `prefix` share their folder: each prefix has its own manifest, and only files of `names` go.
    """
    folder = Path(path)
    destination = _Destination(folder, command, list(inputs), force, prefix)
    is_new, work = not folder.exists(), _hidden_beside(destination.manifest)
    try:
        with _creating(path):
            destination.survey(names)
            (work / "new").mkdir(parents=True)
        yield work / "new"
        _publish(destination, work, names)
    finally:
        shutil.rmtree(work, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # succeeds only if the run failed and left it empty


def _publish(destination: _Destination, work: Path, names: Sequence[str]) -> None:
    """Move the earlier results into `work`, to be deleted with it, and the new ones out."""
    folder, draft = destination.folder, work / "new"
    entries = sorted(draft.iterdir(), key=lambda entry: (entry.name == names[-1], entry.name))
    arrivals = [move for entry in entries for move in _moves_into(entry, folder / entry.name)]
    made = [file.relative_to(draft).as_posix() for entry in entries for file in _files_in(entry)]
    # Again, for entries that were not expected, and results that arrived meanwhile.
    arriving = [target.relative_to(folder).as_posix() for _, target in arrivals]
    leaving, staying = destination.survey(arriving if destination.prefix is None else [*arriving, *names])
    Manifest(destination.command, [*staying, *made]).write(work / MANIFEST)
    departing = [folder / name for name in reversed(leaving)]
    if destination.manifest.exists():
        departing.append(destination.manifest)
    departures = [(file, work / f"old-{number}") for number, file in enumerate(departing)]
    _move_all([*departures, (work / MANIFEST, destination.manifest), *arrivals])
    for subfolder in _folders_of(leaving):
        with suppress(OSError):
            (folder / subfolder).rmdir()  # succeeds only if it is now empty


def _files_in(entry: Path) -> list[Path]:
    return sorted(path for path in entry.rglob("*") if path.is_file()) if entry.is_dir() else [entry]


def _moves_into(source: Path, target: Path) -> Iterator[Move]:
    """A folder moves whole, unless one of its name is there."""
    if source.is_dir() and stat.S_ISDIR(_mode(target)):
        for entry in sorted(source.iterdir()):
            yield from _moves_into(entry, target / entry.name)
    else:
        yield source, target


def _move_all(moves: list[Move]) -> None:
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
