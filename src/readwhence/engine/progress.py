"""Progress, sent through `logging` so that library code needs no handle on a display."""

import logging
from typing import NamedTuple

log = logging.getLogger(__name__)


class Progress(NamedTuple):
    task: str
    reads: int
    fraction: float | None  # of the input consumed; unknown for a pipe


def report_progress(task: str, reads: int, fraction: float | None) -> None:
    """A task without a name is part of a larger one, and keeps silent."""
    if task:
        log.debug("%s: %d reads", task, reads, extra={"progress": Progress(task, reads, fraction)})
