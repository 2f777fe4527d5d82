"""Which sample a read came from: `demultiplex_into`, or its steps `learn`, `route` and `summarise`."""

from readwhence.demux.leak import Leak
from readwhence.demux.model import Model
from readwhence.demux.result import DemuxResult, SampleResult
from readwhence.demux.settings import DemuxSettings, FileSet
from readwhence.demux.steps import demultiplex_into, learn, route
from readwhence.demux.summary import summarise
from readwhence.demux.tally import Tally

__all__ = [
    "DemuxResult",
    "DemuxSettings",
    "FileSet",
    "Leak",
    "Model",
    "SampleResult",
    "Tally",
    "demultiplex_into",
    "learn",
    "route",
    "summarise",
]
