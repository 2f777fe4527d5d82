"""What people see while a command runs. All of it goes to standard error."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from readwhence.engine.progress import Progress

log = logging.getLogger("readwhence")

_SECONDS_BETWEEN_LOG_LINES = 30


def _console() -> Any:
    from rich.console import Console

    # Users' names are text, never markup or emoji; in a log file, nothing is wrapped.
    width = None if sys.stderr.isatty() else 1000
    return Console(stderr=True, markup=False, emoji=False, highlight=False, width=width)


class _Display(logging.Handler):
    """Messages as plain lines; progress as a bar on a terminal, and as an occasional line elsewhere."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None
        self._task: str | None = None
        self._started = self._logged = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "progress"):
            self._advance(record.progress)
        elif record.levelno >= logging.INFO:
            self._print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())

    def _print(self, text: str) -> None:
        if self._bar:
            self._bar.console.print(text, soft_wrap=True)
        else:
            with suppress(OSError):  # a reader of messages that has gone away is no reason to lose the results
                print(text, file=sys.stderr, flush=True)

    def _advance(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.task != self._task:
            self.clear()
            self._task, self._started, self._logged = progress.task, now, now
        rate = f"{progress.reads:,} reads, {progress.reads / max(now - self._started, 0.1):,.0f} a second"
        if sys.stderr.isatty():
            self._bar = self._bar or self._start_bar(progress)
            self._bar.update(self._bar.task_ids[0], completed=progress.fraction or 0, rate=rate)
        elif now - self._logged > _SECONDS_BETWEEN_LOG_LINES:
            self._logged = now
            self._print(f"{progress.task}: {rate}" + (f", {progress.fraction:.0%} done" if progress.fraction else ""))

    @staticmethod
    def _start_bar(progress: Progress) -> Any:
        from rich import progress as bars

        bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TextColumn("{task.fields[rate]}", markup=False),
            bars.TimeRemainingColumn(),
            console=_console(),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bar.add_task(progress.task, total=None if progress.fraction is None else 1, rate="")
        bar.start()
        return bar

    def clear(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = self._task = None


@contextmanager
def messages_and_progress(quiet: bool) -> Iterator[None]:
    display, level = _Display(), log.level
    log.addHandler(display)
    log.setLevel(logging.WARNING if quiet else logging.DEBUG)
    try:
        yield
    finally:
        display.clear()
        log.removeHandler(display)
        log.setLevel(level)


def show_table(headings: Sequence[str], rows: Sequence[Sequence[str]], most: int = 30) -> None:
    """A short summary. Columns of figures are aligned right."""
    if not log.isEnabledFor(logging.INFO):
        return
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, heading in enumerate(headings):
        is_figure = all(row[column][:1] in "0123456789<" for row in rows)
        table.add_column(heading, justify="right" if is_figure else "left", overflow="fold")
    for row in rows[:most]:
        table.add_row(*row)
    console = _console()
    with console.capture() as drawn:
        console.print(table)
    more = f"\n... and {len(rows) - most:,} more rows" if len(rows) > most else ""
    log.info("%s", "\n".join(line.rstrip() for line in drawn.get().splitlines()) + more)
