"""The one exception that a user's files or options can cause, and help in wording messages."""

from collections.abc import Iterable
from os import PathLike

_MOST_NAMED = 5


def some_of(names: Iterable[str]) -> str:
    listed = list(dict.fromkeys(names))
    rest = len(listed) - _MOST_NAMED
    return ", ".join(listed[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


class InputError(Exception):
    """Input that cannot be used: where, why, and what to do. `line` and `record` count from 1."""

    def __init__(
        self,
        cause: str,
        remedy: str = "",
        *,
        file: str | PathLike[str] | None = None,
        line: int | None = None,
        record: int | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause, self.remedy = cause, remedy
        self.file, self.line, self.record = file, line, record

    def __str__(self) -> str:
        places = [
            str(self.file or ""),
            self.record and f"record {self.record}",
            self.line and f"line {self.line}",
        ]
        where = ", ".join(place for place in places if place)
        message = f"{where}: {self.cause}" if where else self.cause
        return f"{message}. {self.remedy}" if self.remedy else message
