"""Which sample, and which strain, a sequencing read came from, and how sure that is.

The names here are the public API. They load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from readwhence.errors import InputError as InputError

if TYPE_CHECKING:
    from readwhence.compare.results import ComparisonResult  # noqa: F401
    from readwhence.demux import DemuxResult, DemuxSettings, FileSet  # noqa: F401
    from readwhence.demux.sheet_check import SheetCheck, check_sheet  # noqa: F401
    from readwhence.hmm.model import Model  # noqa: F401
    from readwhence.hmm.model_file import load_model  # noqa: F401
    from readwhence.index.building import build_index  # noqa: F401
    from readwhence.index.database import Database, open_database  # noqa: F401
    from readwhence.jobs.comparing import compare_samples  # noqa: F401
    from readwhence.jobs.demux import demultiplex  # noqa: F401
    from readwhence.jobs.in_memory import Placements, map_sequences  # noqa: F401
    from readwhence.jobs.mapping import MappingResult, map_reads, train  # noqa: F401
    from readwhence.jobs.strains import RunResult, call_strains, run_pool, run_samples  # noqa: F401
    from readwhence.report.page import write_report  # noqa: F401
    from readwhence.strains.results import Finding, StrainsResult  # noqa: F401
    from readwhence.strains.verdicts import Verdict  # noqa: F401

__version__ = "0.1.0"

_EXPORTS = {
    "compare.results": ("ComparisonResult",),
    "demux": ("DemuxResult", "DemuxSettings", "FileSet"),
    "demux.sheet_check": ("SheetCheck", "check_sheet"),
    "hmm.model": ("Model",),
    "hmm.model_file": ("load_model",),
    "index.building": ("build_index",),
    "index.database": ("Database", "open_database"),
    "jobs.comparing": ("compare_samples",),
    "jobs.demux": ("demultiplex",),
    "jobs.in_memory": ("Placements", "map_sequences"),
    "jobs.mapping": ("MappingResult", "map_reads", "train"),
    "jobs.strains": ("RunResult", "call_strains", "run_pool", "run_samples"),
    "report.page": ("write_report",),
    "strains.results": ("Finding", "StrainsResult"),
    "strains.verdicts": ("Verdict",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'readwhence' has no attribute {name!r}")
    return getattr(importlib.import_module(f"readwhence.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
