"""What to demultiplex, and how."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from readwhence.defaults import MIN_PROBABILITY
from readwhence.errors import InputError
from readwhence.formats.sheets import MAX_LANE
from readwhence.formats.staging import PathName
from readwhence.formats.stream import STANDARD_STREAM

READ_NAMES = ("R1", "R2", "I1", "I2")
R1, R2, I1, I2 = range(4)


@dataclass(frozen=True)
class FileSet:
    """Files whose records correspond, such as those of one lane. `r1` may be a BAM, which stands alone."""

    r1: PathName
    r2: PathName | None = None
    i1: PathName | None = None
    i2: PathName | None = None
    lane: int | None = None  # in place of the lane in the reads' names

    def __post_init__(self) -> None:
        if self.i2 and not self.i1:
            raise InputError("the second index read is given without the first", "Add --i1.")
        if self.lane is not None and not 1 <= self.lane <= MAX_LANE:
            raise InputError(f"the lane must be from 1 to {MAX_LANE}")

    @property
    def paths(self) -> dict[int, PathName]:
        return {read: path for read, path in enumerate((self.r1, self.r2, self.i1, self.i2)) if path}

    @property
    def can_be_read_again(self) -> bool:
        return all(path != STANDARD_STREAM and Path(path).is_file() for path in self.paths.values())


@dataclass(frozen=True)
class DemuxSettings:
    sheet: PathName
    files: Sequence[FileSet]
    r1_structure: str | None = None
    r2_structure: str | None = None
    i1_structure: str | None = None
    i2_structure: str | None = None
    index_tags: Sequence[str] = ()  # in BAM: bases and qualities, then those of a second index
    phred64: bool = False
    min_probability: float = MIN_PROBABILITY
    hopping_rate: float | None = None  # for the expected leak, in place of the measured rate
    output_format: Literal["fastq", "bam"] = "fastq"
    index_reads: bool = True  # whether index files are demultiplexed into FASTQ too
    platform: str | None = None
    as_written: bool = False  # whether the reads may never change how the sheet's barcodes are read

    def __post_init__(self) -> None:
        if not self.files:
            raise InputError("no reads are given")
        if not 0.5 < self.min_probability < 1:
            raise InputError("the least probability must lie between 0.5 and 1")
        check_hopping_rate(self.hopping_rate)
        if self.output_format not in ("fastq", "bam"):
            raise InputError("the output format must be fastq or bam")
        check_tags(self.index_tags)

    @property
    def structures(self) -> tuple[str | None, ...]:
        return self.r1_structure, self.r2_structure, self.i1_structure, self.i2_structure

    @property
    def inputs(self) -> list[PathName]:
        return [self.sheet, *(path for files in self.files for path in files.paths.values())]


def check_hopping_rate(rate: float | None) -> None:
    if rate is not None and not 0 <= rate <= 0.5:
        raise InputError("the hopping rate must be from 0 to 0.5")


def check_tags(tags: Sequence[str]) -> None:
    if len(tags) > 4 or not all(len(tag) == 2 and tag.isascii() and tag.isalnum() for tag in tags):
        raise InputError("index tags must be up to four two-letter names, such as BC,QT or XI,YI,XJ,YJ")
