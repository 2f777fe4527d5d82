"""Demultiplexing with its reports. It stands apart from the other jobs, so that `demux` need not load the mapper."""

from pathlib import Path

from readwhence.demux import DemuxResult, DemuxSettings, checked_sheet, demultiplex_into
from readwhence.demux.output_files import possible_files
from readwhence.demux.result import SUMMARY_NAME
from readwhence.engine.workers import Workers
from readwhence.formats.staging import PathName, staged_folder
from readwhence.report.multiqc import write_demux_sections
from readwhence.report.page import REPORT_NAME, write_report
from readwhence.report.summaries import QC_FOLDER, read_summary
from readwhence.report.tables import write_bcl_convert_reports, write_fastq_list, write_fastq_sheet

FASTQ_SHEET, FASTQ_LIST = "fastq_samples.csv", "fastq_list.csv"


def demultiplex(
    settings: DemuxSettings, output: PathName, *, threads: int | None = None, force: bool = False
) -> DemuxResult:
    """Write each sample's reads, demux.json and the reports to the folder `output`; or nothing, on failure."""
    with Workers(threads) as workers:
        sheet = checked_sheet(settings, workers)
        names = [file.name for file in possible_files(settings, sheet)]
        names += [*[FASTQ_LIST] * (settings.naming == "illumina"), FASTQ_SHEET, QC_FOLDER, REPORT_NAME, SUMMARY_NAME]
        with staged_folder(output, "demux", names, force=force, inputs=settings.inputs) as folder:
            result = demultiplex_into(settings, folder, workers, sheet)
            write_for_other_tools(settings, folder, Path(output))
            write_report(folder)
    return result


def write_for_other_tools(settings: DemuxSettings, folder: Path, home: Path) -> None:
    """Add to a folder of demultiplexed reads, whose entries will move to `home`."""
    summary = read_summary(folder / SUMMARY_NAME)
    write_demux_sections(summary, folder / QC_FOLDER)
    write_bcl_convert_reports(summary, folder / QC_FOLDER)
    if settings.output_format == "fastq":
        write_fastq_sheet(summary, folder / FASTQ_SHEET, home)
    if settings.naming == "illumina":
        write_fastq_list(summary, folder / FASTQ_LIST, home)
