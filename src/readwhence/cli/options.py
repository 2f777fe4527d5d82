"""Options that several commands share, each declared once."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

Command = Callable[..., None]

INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)
MAX_THREADS = 1024


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(function: Command) -> Command:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _with_terminal(function: Command) -> Command:
    @wraps(function)
    def command(quiet: bool, **arguments: Any) -> None:
        from readwhence.cli.terminal import messages_and_progress

        with messages_and_progress(quiet):
            function(**arguments)

    return command


# Goes last, next to the function, which receives `threads`.
common = together(
    click.option(
        "-t",
        "--threads",
        type=click.IntRange(1, MAX_THREADS),
        metavar="N",
        help="Threads.  [default: all usable CPUs]",
    ),
    click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors."),
    _with_terminal,
)
force = click.option("--force", is_flag=True, help="Replace this command's earlier results in the output folder.")
output_folder = together(
    click.option("-o", "--output", required=True, type=click.Path(file_okay=False), help="Folder for the results."),
    force,
)
