"""The names of the samples' files, and which of them each read goes to."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from readwhence.demux.outputs import NO_FILE
from readwhence.demux.recipes import Recipe
from readwhence.demux.settings import DemuxSettings
from readwhence.formats.read_structure import R1, READ_NAMES
from readwhence.formats.sheets import ANY_LANE, MAX_LANE, UNDETERMINED, Sheet, SheetRow, name_faults
from readwhence.formats.tables import refuse

ALL_LANES = ANY_LANE  # as the lane of a file

# What else a folder of demultiplexed reads holds, and so no project can be called.
_OTHER_ENTRIES = ("demux.json", "report.html", "fastq_samples.csv", "fastq_list.csv", "readwhence_qc")


class OutputFile(NamedTuple):
    sample: str
    lane: int
    read: int  # R1 for a BAM file, which has both mates
    name: str  # within the output folder


def project_faults(sheet: Sheet) -> list[str]:
    """Why projects cannot name folders."""
    lines = {sheet.projects[row.sample]: row.line for row in reversed(sheet.rows) if row.sample in sheet.projects}
    return name_faults(lines.items(), _OTHER_ENTRIES)


def possible_files(settings: DemuxSettings, sheet: Sheet) -> Iterator[OutputFile]:
    """All that could be written, whatever the reads show. Undetermined comes last."""
    lanes: Collection[int] = [ALL_LANES]
    if settings.splits_lanes(sheet):
        lanes = sorted({lane for files in settings.files for lane in _lanes_of(files.lane)})
    if settings.naming == "illumina":
        refuse(sheet.path, project_faults(sheet))
    for number, sample in enumerate([*sheet.samples, UNDETERMINED], 1):
        if settings.output_format == "bam":
            yield OutputFile(sample, ALL_LANES, R1, f"{sample}.bam")
            continue
        for lane in lanes:
            for read, read_name in enumerate(READ_NAMES):
                name = f"{sample}_{read_name}.fastq.gz"
                if settings.naming == "illumina":
                    name = _illumina_name(sheet, sample, number * (sample != UNDETERMINED), lane, read_name)
                yield OutputFile(sample, lane, read, name)


def _lanes_of(given: int | None) -> range:
    return range(given or 1, (given or MAX_LANE) + 1)


def _illumina_name(sheet: Sheet, sample: str, number: int, lane: int, read: str) -> str:
    folder = f"{sheet.projects[sample]}/" if sample in sheet.projects else ""
    return f"{folder}{sample}_S{number}{f'_L{lane:03}' if lane else ''}_{read}_001.fastq.gz"


class OutputFiles:
    """Those that reads may go to, by number."""

    def __init__(self, settings: DemuxSettings, sheet: Sheet, recipes: Sequence[Recipe]) -> None:
        """`recipes` are those of the sheet's rows, and of Undetermined."""
        samples = {sample: number for number, sample in enumerate([*sheet.samples, UNDETERMINED])}
        owners = [*(row.sample for row in sheet.rows), UNDETERMINED]
        written = {(sample, read) for sample, recipe in zip(owners, recipes, strict=True) for read in recipe.files}
        is_bam = settings.output_format == "bam"
        self.files = [file for file in possible_files(settings, sheet) if is_bam or (file.sample, file.read) in written]
        self.reads = sorted({file.read for file in self.files})
        self.numbers = np.full((len(READ_NAMES), len(samples), MAX_LANE + 1), NO_FILE)  # [read, sample, lane]
        for number, file in enumerate(self.files):
            # BCL Convert has no unknown lane, so reads that name none are of lane 1.
            lanes = slice(None) if file.lane == ALL_LANES else slice(file.lane * (file.lane > 1), file.lane + 1)
            self.numbers[file.read, samples[file.sample], lanes] = number

    def of_lanes(self, lanes: Collection[int], rows: Sequence[SheetRow]) -> list[OutputFile]:
        """Those that are written, even if empty, when there are reads of these lanes."""
        meant = {(row.sample, max(lane, 1)) for row in rows for lane in lanes if row.lane in (ANY_LANE, lane)}
        meant |= {(UNDETERMINED, max(lane, 1)) for lane in lanes}
        return [file for file in self.files if file.lane == ALL_LANES or (file.sample, file.lane) in meant]
