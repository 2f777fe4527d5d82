"""The ordered thread pipeline.

One thread carries an item through all its steps, so the item stays in that core's cache, and no thread stands
idle while another hands work on.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Self, TypeVar

from readwhence.engine.cpus import usable_cpus

Item = TypeVar("Item")
Result = TypeVar("Result")
Step = Callable[[Any], Any]


@dataclass(frozen=True)
class InTurn:
    """A step that keeps state, and so takes one item at a time, in order."""

    work: Step

    def __call__(self, item: Any) -> Any:
        return self.work(item)


class Exhausted(Exception):
    """Raised by a step: neither this item nor any later one exists."""


# Stands for Exhausted between threads. Kept in a future, the exception would form a cycle with the frames of its
# traceback, whose buffers would then wait for the garbage collector.
_END = object()


class Workers:
    """A pool that keeps its input's order and holds a bounded number of items.

    One thread means no pool: the caller does the work. A task must not itself wait on the pool.
    """

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or usable_cpus()
        self._pool = ThreadPoolExecutor(self.threads, "readwhence") if self.threads > 1 else None
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._is_closed = True
        if self._pool:
            # After a failure, a task may be stuck reading a pipe.
            self._pool.shutdown(wait=failure is None)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return self.line(items, work)

    def line(self, items: Iterable[Any], *steps: Step) -> Iterator[Any]:
        """What the steps, one after another, make of each item."""
        yield from takewhile(lambda result: result is not _END, self._results(items, steps))

    def _results(self, items: Iterable[Any], steps: Sequence[Step]) -> Iterator[Any]:
        running: deque[Future[Any]] = deque()
        passed: list[Future[Any]] = []
        for item in items:
            earlier, passed = passed, [Future() for _ in steps]
            if self._pool is None:
                yield self._carry(item, steps, earlier, passed)
                continue
            running.append(self._pool.submit(self._carry, item, steps, earlier, passed))
            if len(running) > self.threads + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def _carry(self, item: Any, steps: Sequence[Step], earlier: list[Future[Any]], passed: list[Future[Any]]) -> Any:
        """`passed` tells the next item when this one has left each step, as `earlier` tells this one.

        A failure, or the end, is passed on in their place, so that no later item meets a step's state half changed.
        """
        for number, step in enumerate(steps):
            try:
                if self._is_closed:
                    raise CancelledError
                if earlier and isinstance(step, InTurn) and earlier[number].result() is _END:
                    raise Exhausted
                item = step(item)
            except Exhausted:
                for signal in passed[number:]:
                    signal.set_result(_END)
                return _END
            except BaseException as failure:
                for signal in passed[number:]:
                    signal.set_exception(failure)
                raise
            passed[number].set_result(None)
        return item
