"""Reading a sample's files more than once, even if some are pipes."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.formats.sample_files import FileSet
from readwhence.formats.staging import PathName
from readwhence.formats.stream import STANDARD_STREAM, input_name, open_input


@contextmanager
def rereadable(file_sets: Sequence[FileSet]) -> Iterator[tuple[Sequence[FileSet], dict[str, str]]]:
    """The same files, with copies in place of pipes; and the name that the user knows each copy by."""
    pipes = [path for paths in file_sets for path in paths if path == STANDARD_STREAM or not Path(path).is_file()]
    if not pipes:
        yield file_sets, {}
        return
    # One program may be feeding both mates, so they are copied at the same time.
    with Workers(2) as workers, TemporaryDirectory(prefix="readwhence-") as folder, ExitStack() as stack:
        sources = {pipe: stack.enter_context(open_input(pipe)) for pipe in pipes}
        copies = {pipe: str(Path(folder, f"pipe{number}")) for number, pipe in enumerate(pipes)}

        def copy(pipe: PathName) -> None:
            with Path(copies[pipe]).open("wb") as file:
                shutil.copyfileobj(sources[pipe], file)

        list(workers.map(copy, pipes))
        known_as = {copies[pipe]: input_name(pipe) for pipe in pipes}
        try:
            yield [[copies.get(path, path) for path in paths] for paths in file_sets], known_as
        except InputError as error:
            for name, pipe_name in known_as.items():
                error.cause = error.cause.replace(name, pipe_name)
                error.file = pipe_name if error.file == name else error.file
            raise
