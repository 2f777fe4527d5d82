"""The JSON summaries that commands leave beside their results."""

import json
import shlex
import sys
from pathlib import Path
from typing import Any

from readwhence import __version__


def write_summary(path: Path, schema_version: int, content: dict[str, Any]) -> None:
    provenance = {
        "schema_version": schema_version,
        "program": "readwhence",
        "version": __version__,
        "command": shlex.join(sys.argv),
    }
    path.write_text(json.dumps(provenance | content, indent=1, allow_nan=False) + "\n", encoding="utf-8")
