"""What a workflow is to do, in a form that a job on any node can read."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from readwhence.demux import DemuxSettings, FileSet
from readwhence.formats.staging import PathName
from readwhence.index.database import open_database
from readwhence.jobs.calling import Caller, CallingOptions

# In the work folder. The Snakefile names them too.
PLAN, LAUNCH, RESULTS = Path("plan.json"), Path("launch.json"), Path("results")

_PATHS = {"sheet", "r1", "r2", "i1", "i2", "db", "output", "model"}


def _with_absolute_paths(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: str(Path(value).absolute()) if value and name in _PATHS else value for name, value in fields}


@dataclass(frozen=True)
class Plan:
    """The arguments of `run_pool`."""

    settings: DemuxSettings
    db: PathName
    output: PathName
    options: CallingOptions
    blanks: Sequence[str] = ()

    def caller(self, threads: int | None) -> Caller:
        return Caller(open_database(self.db, threads), self.options)

    def to_text(self) -> str:
        return json.dumps(asdict(self, dict_factory=_with_absolute_paths), indent=1)

    @classmethod
    def from_text(cls, text: str) -> "Plan":
        content = json.loads(text)
        file_sets = [FileSet(**files) for files in content["settings"]["files"]]
        settings = DemuxSettings(**content["settings"] | {"files": file_sets})
        return cls(settings, content["db"], content["output"], CallingOptions(**content["options"]), content["blanks"])
