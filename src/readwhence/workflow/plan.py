"""What a workflow is to do, in a form that a job on any node can read."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from readwhence.demux import DemuxSettings, FileSet
from readwhence.formats.staging import PathName
from readwhence.index.database import open_database
from readwhence.pipeline import Calling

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
    model: PathName | None
    kind: str
    novel_distance: float
    evidence: bool

    def calling(self, threads: int | None) -> Calling:
        return Calling(open_database(self.db, threads), self.model, self.kind, self.novel_distance, self.evidence)

    def to_text(self) -> str:
        return json.dumps(asdict(self, dict_factory=_with_absolute_paths), indent=1)

    @classmethod
    def from_text(cls, text: str) -> "Plan":
        content = json.loads(text)
        settings = content.pop("settings")
        return cls(DemuxSettings(**settings | {"files": [FileSet(**files) for files in settings["files"]]}), **content)
