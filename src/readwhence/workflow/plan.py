"""What a workflow is to do, in a form that a job on any node can read."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from readwhence.demux import DemuxSettings, FileSet
from readwhence.formats.samples import Sample
from readwhence.formats.staging import PathName
from readwhence.index.database import open_database
from readwhence.jobs.calling import Caller, CallingOptions

# In the work folder. The Snakefile names them too.
PLAN, LAUNCH, SAMPLES, RESULTS = Path("plan.json"), Path("launch.json"), Path("samples.json"), Path("results")

_PATHS = {"sheet", "r1", "r2", "i1", "i2", "db", "output", "model", "samples"}


def _with_absolute_paths(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: str(Path(value).absolute()) if value and name in _PATHS else value for name, value in fields}


def samples_text(samples: Sequence[Sample]) -> str:
    return json.dumps(samples, default=str)


@dataclass(frozen=True)
class Plan:
    """The arguments of `run_pool`, or else of `run_samples`."""

    settings: DemuxSettings | None
    db: PathName
    output: PathName
    options: CallingOptions
    blanks: Sequence[str] = ()
    samples: PathName | None = None
    hopping_rate: float | None = None

    def caller(self, threads: int | None) -> Caller:
        return Caller(open_database(self.db, threads), self.options)

    def to_text(self) -> str:
        return json.dumps(asdict(self, dict_factory=_with_absolute_paths), indent=1)

    @classmethod
    def from_text(cls, text: str) -> "Plan":
        content = json.loads(text)
        if settings := content["settings"]:
            settings = DemuxSettings(**settings | {"files": [FileSet(**files) for files in settings["files"]]})
        return cls(**content | {"settings": settings, "options": CallingOptions(**content["options"])})
