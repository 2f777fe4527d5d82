"""Which sample a read came from: `demultiplex_into`, or its steps for each file set and then `summarise`."""

from readwhence.demux.leak import Leak
from readwhence.demux.opening import sheet_of
from readwhence.demux.result import DemuxResult, SampleResult
from readwhence.demux.settings import DemuxSettings, FileSet
from readwhence.demux.steps import checked_sheet, demultiplex_into, route_file_set, survey_file_set
from readwhence.demux.summary import summarise
from readwhence.demux.tally import Tally

__all__ = [
    "DemuxResult",
    "DemuxSettings",
    "FileSet",
    "Leak",
    "SampleResult",
    "Tally",
    "checked_sheet",
    "demultiplex_into",
    "route_file_set",
    "sheet_of",
    "summarise",
    "survey_file_set",
]
