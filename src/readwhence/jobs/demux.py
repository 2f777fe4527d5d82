"""Demultiplexing with its reports. It stands apart from the other jobs, so that `demux` need not load the mapper."""

from pathlib import Path

from readwhence.demux import DemuxResult, DemuxSettings, demultiplex_into
from readwhence.demux.result import SUMMARY_NAME
from readwhence.demux.settings import READ_NAMES
from readwhence.engine.workers import Workers
from readwhence.formats.batch import LENGTH
from readwhence.formats.reads import ReadFiles
from readwhence.formats.sheets import UNDETERMINED, read_sheet
from readwhence.formats.staging import PathName, staged_folder
from readwhence.report.multiqc import write_demux_sections
from readwhence.report.page import REPORT_NAME, write_report
from readwhence.report.summaries import QC_FOLDER, Summary, read_summary
from readwhence.report.tables import write_bcl_convert_reports, write_fastq_sheet

FASTQ_SHEET = "fastq_samples.csv"


def demultiplex(
    settings: DemuxSettings, output: PathName, *, threads: int | None = None, force: bool = False
) -> DemuxResult:
    """Write each sample's reads, demux.json and the reports to the folder `output`; or nothing, on failure."""
    sheet = read_sheet(settings.sheet)
    endings = [".bam"] if settings.output_format == "bam" else [f"_{read}.fastq.gz" for read in READ_NAMES]
    reads = [sample + ending for sample in [*sheet.samples, UNDETERMINED] for ending in endings]
    names = [*reads, FASTQ_SHEET, QC_FOLDER, REPORT_NAME, SUMMARY_NAME]
    staged = staged_folder(output, "demux", names, force=force, inputs=settings.inputs)
    with staged as folder, Workers(threads) as workers:
        result = demultiplex_into(settings, folder, workers, sheet)
        write_for_other_tools(settings, folder, Path(output))
        write_report(folder)
    return result


def write_for_other_tools(settings: DemuxSettings, folder: Path, home: Path) -> None:
    """Add to a folder of demultiplexed reads, whose entries will move to `home`."""
    summary = read_summary(folder / SUMMARY_NAME)
    write_demux_sections(summary, folder / QC_FOLDER)
    write_bcl_convert_reports(summary, _read_lengths(summary, folder), folder / QC_FOLDER)
    if settings.output_format == "fastq":
        write_fastq_sheet(summary, folder / FASTQ_SHEET, home)


def _read_lengths(summary: Summary, folder: Path) -> list[int]:
    """The mean length of each mate, in the first reads of the largest sample."""
    largest = max(summary["samples"], key=lambda sample: sample["reads"])
    with ReadFiles([folder / largest[mate] for mate in ("r1", "r2") if largest[mate]]) as files:
        first = next(files.preview(), ())
        return [round(batch.fields[:, LENGTH].mean()) for batch in first] or [0]
