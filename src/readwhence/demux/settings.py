"""What to demultiplex, and how."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from readwhence.defaults import MAX_MISMATCHES, MIN_PROBABILITY
from readwhence.errors import InputError
from readwhence.formats.illumina.lanes import lanes_in
from readwhence.formats.illumina.run_info import RUN_INFO, read_run_info
from readwhence.formats.kits import kit_named
from readwhence.formats.sheets import MAX_LANE, Sheet
from readwhence.formats.staging import PathName
from readwhence.formats.stream import STANDARD_STREAM

SHEET_IN_RUN_FOLDER = "SampleSheet.csv"


@dataclass(frozen=True)
class FileSet:
    """Files whose records correspond, such as those of one lane. `r1` may stand alone as a BAM or a folder."""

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
    def is_folder(self) -> bool:
        return Path(self.r1).is_dir()

    @property
    def is_run_folder(self) -> bool:
        return self.is_folder and Path(self.r1, RUN_INFO).exists()

    @property
    def name(self) -> str:
        return f"lane {self.lane}" if self.is_run_folder else str(self.r1)

    @property
    def can_be_read_again(self) -> bool:
        return self.is_folder or all(path != STANDARD_STREAM and Path(path).is_file() for path in self.paths.values())


@dataclass(frozen=True)
class DemuxSettings:
    sheet: PathName | None  # without one, the barcodes of a Nanopore kit are the samples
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
    index_reads: bool | None = None  # whether they get FASTQ files too; by default, unless a run folder's sheet says no
    platform: str | None = None
    as_written: bool = False  # whether the reads may never change how the sheet's barcodes are read
    mismatches: int | Sequence[int] | None = None  # the most in each index, in place of the model
    trim_adapters: bool | None = None  # as the sheet asks; by default, only from a run folder
    naming: Literal["plain", "illumina"] = "plain"
    lane_splitting: bool | None = None  # of Illumina's names; by default, as the sheet says
    include_failed: bool = False  # of a run folder, the clusters that failed the filter
    kit: str | None = None  # of Nanopore barcodes; by default, as the sheet says or the reads show
    keep_barcodes: bool = False  # whether reads that hold their barcodes are written whole

    @classmethod
    def for_run_folder(
        cls, folder: PathName, sheet: PathName | None = None, lanes: Sequence[int] = (), **options: Any
    ) -> "DemuxSettings":
        """By default with the folder's own sheet, and all its lanes."""
        files = [FileSet(folder, lane=lane) for lane in sorted(set(lanes)) or lanes_in(read_run_info(folder))]
        sheet = sheet or Path(folder, SHEET_IN_RUN_FOLDER)
        if not Path(sheet).exists():
            raise InputError("there is no such sample sheet", "Name one with --sheet.", file=sheet)
        options["platform"] = options.get("platform") or "ILLUMINA"
        return cls(sheet, files, **options)

    def __post_init__(self) -> None:
        if not self.files:
            raise InputError("no reads are given")
        if not 0.5 < self.min_probability < 1:
            raise InputError("the least probability must lie between 0.5 and 1")
        check_hopping_rate(self.hopping_rate)
        if self.output_format not in ("fastq", "bam"):
            raise InputError("the output format must be fastq or bam")
        check_tags(self.index_tags)
        if self.naming not in ("plain", "illumina") or (self.naming, self.output_format) == ("illumina", "bam"):
            raise InputError("the naming must be plain, or for FASTQ, illumina")
        if self.lane_splitting and self.naming == "plain":
            raise InputError("only Illumina's names tell lanes apart", "Add --naming illumina.")
        if self.mismatches is not None:
            checked_caps(self.mismatches)
        if self.kit:
            kit_named(self.kit)
        if not self.sheet and (self.run_folder or any(len(files.paths) > 1 for files in self.files)):
            raise InputError("no sample sheet is given", "Name one with --sheet.")
        self._check_run_folder()

    def _check_run_folder(self) -> None:
        if self.include_failed and not self.run_folder:
            raise InputError("only a run folder has clusters that were left out for failing the filter")
        folders = [files for files in self.files if files.is_run_folder or (files.is_folder and len(files.paths) > 1)]
        is_one_run = all(files.lane and files.paths == {0: self.run_folder} for files in self.files)
        if folders and not is_one_run:
            raise InputError("a folder is given as reads", "Give a run folder with --run-folder.", file=folders[0].r1)

    @property
    def run_folder(self) -> PathName | None:
        return self.files[0].r1 if self.files[0].is_run_folder else None

    @property
    def caps(self) -> tuple[int, int] | None:
        return None if self.mismatches is None else checked_caps(self.mismatches)

    @property
    def follows_reads(self) -> bool:
        """Whether they may change how the sheet's barcodes are read."""
        return not self.as_written and self.mismatches is None

    @property
    def trims(self) -> bool:
        return bool(self.run_folder) if self.trim_adapters is None else self.trim_adapters

    def splits_lanes(self, sheet: Sheet) -> bool:
        is_wanted = sheet.settings.splits_lanes if self.lane_splitting is None else self.lane_splitting
        return self.naming == "illumina" and is_wanted

    @property
    def structures(self) -> tuple[str | None, ...]:
        return self.r1_structure, self.r2_structure, self.i1_structure, self.i2_structure

    @property
    def inputs(self) -> list[PathName]:
        sheets = [self.sheet] if self.sheet else []
        if self.run_folder:
            return [*sheets, Path(self.run_folder, RUN_INFO)]
        return [*sheets, *(path for files in self.files for path in files.paths.values())]


def checked_caps(mismatches: int | Sequence[int]) -> tuple[int, int]:
    """For the i7 and the i5."""
    caps = [mismatches] if isinstance(mismatches, int) else list(mismatches)
    if not 1 <= len(caps) <= 2 or not all(0 <= cap <= MAX_MISMATCHES for cap in caps):
        raise InputError(f"mismatches must be one number from 0 to {MAX_MISMATCHES}, or one for each index")
    return caps[0], caps[-1]


def check_hopping_rate(rate: float | None) -> None:
    if rate is not None and not 0 <= rate <= 0.5:
        raise InputError("the hopping rate must be from 0 to 0.5")


def check_tags(tags: Sequence[str]) -> None:
    if len(tags) > 4 or not all(len(tag) == 2 and tag.isascii() and tag.isalnum() for tag in tags):
        raise InputError("index tags must be up to four two-letter names, such as BC,QT or XI,YI,XJ,YJ")
