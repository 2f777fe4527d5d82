"""The result of demultiplexing, which demux.json holds field for field."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from readwhence.demux.leak import Hopping, Leak
from readwhence.demux.tally import LaneCount
from readwhence.formats.summary import write_summary

SUMMARY_NAME = "demux.json"
SCHEMA_VERSION = 2


@dataclass(frozen=True)
class LaneFiles:
    lane: int | None  # None if they hold all lanes
    r1: str  # or the BAM file
    r2: str | None


@dataclass(frozen=True)
class LaneYield:
    """What was written of one mate, after trimming."""

    lane: int  # 0 where the reads do not say
    sample: str
    read: int  # 1 or 2
    bases: int
    q30_bases: int
    quality_sum: int
    trimmed_reads: int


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
    r1: str | None  # these two are the first of `files`
    r2: str | None
    files: list[LaneFiles]  # empty if lanes are split, and none of the sample's was read
    project: str | None
    bases: int
    q30_bases: int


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
    yields: list[LaneYield]
    mismatches: list[int] | None  # the caps for the i7 and the i5, if they decided in place of the model
    is_rescue: bool  # the input holds only what an earlier demultiplexing left out

    def write(self, folder: Path) -> None:
        write_summary(folder / SUMMARY_NAME, SCHEMA_VERSION, asdict(self))
