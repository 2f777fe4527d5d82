"""The result of demultiplexing, which demux.json holds field for field."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from readwhence.demux.leak import Hopping, Leak
from readwhence.demux.tally import LaneCount
from readwhence.formats.summary import write_summary

SUMMARY_NAME = "demux.json"
SCHEMA_VERSION = 1


@dataclass(frozen=True)
class SampleResult:
    """Reads are counted as clusters: a pair is one. Files are named within the output folder."""

    sample: str
    barcodes: str
    reads: int
    fraction: float
    perfect_reads: int
    expected_misassigned: float  # its reads whose barcodes were really others
    expected_leaked_in: float  # its reads that belong to other samples, by hopping too
    r1: str  # or the BAM file
    r2: str | None


@dataclass(frozen=True)
class Loss:
    reason: str
    meaning: str
    reads: int


@dataclass(frozen=True)
class UnlistedBarcode:
    i7: str
    i5: str
    reads: int
    cause: str


@dataclass(frozen=True)
class DemuxResult:
    reads: int
    assigned: int
    min_probability: float
    warnings: list[str]
    samples: list[SampleResult]
    lost: list[Loss]
    unlisted: list[UnlistedBarcode]
    hopping: Hopping
    leak: Leak
    cycles: list[dict[str, Any]]
    index_map: dict[str, list[Any]]
    lanes: list[dict[str, Any]]
    lane_counts: list[LaneCount]
    layout: dict[str, Any]

    def write(self, folder: Path) -> None:
        write_summary(folder / SUMMARY_NAME, SCHEMA_VERSION, asdict(self))
