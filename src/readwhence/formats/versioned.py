"""Reading the JSON files that we write, each of which states its version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from readwhence.errors import InputError
from readwhence.formats.staging import PathName

_MAX_BYTES = 256 << 20


@contextmanager
def versioned_json(path: PathName, kind: str, key: str, newest: int, remedy: str = "") -> Iterator[dict[str, Any]]:
    """The content, whose version is under `key`. Whatever fails in taking it apart is blamed on the file."""
    try:
        with Path(path).open("rb") as file:
            content = json.loads(file.read(_MAX_BYTES))
        if content[key] > newest:
            cause = f"the {kind} has format {content[key]}, from a newer readwhence"
            raise InputError(cause, "Upgrade readwhence.", file=path)
        yield content
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise InputError(f"this is not a readwhence {kind}, or it is damaged", remedy, file=path) from error
