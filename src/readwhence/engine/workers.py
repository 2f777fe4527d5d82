"""The ordered thread pipeline. Stages are generators, driven by the calling thread, over one pool."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """A pool whose stages keep their input's order and hold a bounded number of items.

    One thread means no pool: the caller does the work. A task must not itself wait on the pool.
    """

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or usable_cpus()
        self._pool = ThreadPoolExecutor(self.threads, "readwhence") if self.threads > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._pool:
            # After a failure, a task may be stuck reading a pipe.
            self._pool.shutdown(wait=failure is None, cancel_futures=True)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`work` on several items at once."""
        return self._stage(work, items, at_once=self.threads + 2)

    def in_turn(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`work` on one item at a time, a step ahead of the consumer: for work that keeps state."""
        return self._stage(work, items, at_once=1)

    def _stage(self, work: Callable[[Item], Result], items: Iterable[Item], at_once: int) -> Iterator[Result]:
        if self._pool is None:
            yield from map(work, items)
            return
        running: deque[Future[Result]] = deque()
        for item in items:
            done = [running.popleft().result()] if len(running) == at_once else []
            running.append(self._pool.submit(work, item))
            yield from done
        while running:
            yield running.popleft().result()
