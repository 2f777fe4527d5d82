"""Demultiplexing: survey each file set, route its reads, and summarise the tallies.

How the sheet is to be read depends on all the reads. To go through them only once, we go by the first reads,
survey the rest while they are written, and start again in the rare case that they show otherwise.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import starmap
from pathlib import Path

from readwhence.demux.layout import IN_FILES, Layout
from readwhence.demux.opening import open_job, sheet_of
from readwhence.demux.output_files import OutputFiles
from readwhence.demux.outputs import Outputs
from readwhence.demux.reading import Consensus, Reading
from readwhence.demux.result import DemuxResult
from readwhence.demux.settings import DemuxSettings, FileSet
from readwhence.demux.source import Source, open_lane, open_source
from readwhence.demux.summary import summarise
from readwhence.demux.survey import Survey
from readwhence.demux.tally import Tally
from readwhence.engine.workers import Workers
from readwhence.errors import InputError, some_of
from readwhence.formats import bam
from readwhence.formats.read_structure import I1, I2, READ_NAMES
from readwhence.formats.sheets import UNDETERMINED, UNKNOWN, Sheet

log = logging.getLogger(__name__)


def checked_sheet(settings: DemuxSettings, workers: Workers) -> Sheet:
    """Find all that can be found wrong without reading a cluster."""
    sheet = sheet_of(settings)
    for files in settings.files if settings.run_folder else ():
        lane = open_lane(sheet, files)
        list(workers.map(lane.check_set, range(lane.sets)))
    return sheet


def demultiplex_into(settings: DemuxSettings, folder: Path, workers: Workers, sheet: Sheet) -> DemuxResult:
    """Write each sample's reads, and demux.json, to a folder that the caller stages."""
    tally, guessed, surveys = _route_all(settings, sheet, None, folder, workers)
    settled = list(starmap(Consensus(settings, sheet, surveys).reading, enumerate(surveys)))
    if changed := _changed_samples(guessed, settled):
        _check_can_start_again(settings, changed)
        log.info("Later reads show another reading of the sheet for %s. Starting again.", some_of(changed))
        for *_, name in tally.files:
            (folder / name).unlink()
        tally, _, _ = _route_all(settings, sheet, settled, folder, workers)
    result = summarise(settings, sheet, tally)
    result.write(folder)
    for warning in result.warnings:
        log.warning("%s", warning)
    return result


def survey_file_set(settings: DemuxSettings, number: int, workers: Workers) -> Survey:
    """The first step of demultiplexing each file set in a job of its own."""
    sheet = sheet_of(settings)
    with open_source(settings, sheet, settings.files[number]) as source:
        job = open_job(settings, sheet, source, workers)
        job.scan()
        return job.survey()


def route_file_set(
    settings: DemuxSettings, number: int, surveys: Sequence[Survey], folder: Path, workers: Workers
) -> Tally:
    """The second step, into a new folder. FASTQ files of the same name may then be concatenated."""
    sheet, tally = sheet_of(settings), Tally()
    consensus = Consensus(settings, sheet, surveys)
    first, reading = (consensus.reading(each, surveys[each]) for each in (0, number))
    _check_same_reads(first.layout, reading.layout, settings.files[number])
    with (
        open_source(settings, sheet, settings.files[number]) as source,
        _outputs(settings, sheet, first, folder, workers, source, tally) as outputs,
    ):
        tally.add(open_job(settings, sheet, source, workers).route(reading, *outputs))
    return tally


def _route_all(
    settings: DemuxSettings, sheet: Sheet, settled: Sequence[Reading] | None, folder: Path, workers: Workers
) -> tuple[Tally, list[Reading], list[Survey]]:
    """Also returns the readings used, which unless `settled` follow the first reads, and the surveys of all reads."""
    if settings.run_folder and not settled and len(settings.files) > 1:
        # Surveying every lane is quick, unlike starting again.
        surveys = [survey_file_set(settings, number, workers) for number in range(len(settings.files))]
        settled = list(starmap(Consensus(settings, sheet, surveys).reading, enumerate(surveys)))
    tally, readings, surveys, so_far = Tally(), [], [], Consensus(settings, sheet)
    with ExitStack() as writing:
        for number, files in enumerate(settings.files):
            with open_source(settings, sheet, files) as source:
                job = open_job(settings, sheet, source, workers)
                readings.append(settled[number] if settled else so_far.reading(number, job.survey()))
                _check_same_reads(readings[0].layout, readings[number].layout, files)
                if not number:
                    opened = _outputs(settings, sheet, readings[0], folder, workers, source, tally)
                    outputs = writing.enter_context(opened)
                tally.add(job.route(readings[number], *outputs))
                surveys.append(job.survey())
                so_far.add(surveys[-1])
    return tally, readings, surveys


def _changed_samples(guessed: Sequence[Reading], settled: Sequence[Reading]) -> list[str]:
    return [
        row.sample
        for guess, reading in zip(guessed, settled, strict=True)
        for guessed_row, row in zip(guess.rows, reading.rows, strict=True)
        if guessed_row != row or guess.layout != reading.layout
    ]


def _check_can_start_again(settings: DemuxSettings, samples: Sequence[str]) -> None:
    if piped := [files for files in settings.files if not files.can_be_read_again]:
        raise InputError(
            f"the first reads and the later ones disagree on the barcodes of {some_of(samples)}, "
            "and a pipe cannot be read again",
            "Give the reads as files, or use --as-written.",
            file=piped[0].r1,
        )


def _check_same_reads(first: Layout, layout: Layout, files: FileSet) -> None:
    def given(layout: Layout) -> str:
        indices = [read for read in (I1, I2) if layout.source == IN_FILES and layout.structures[read]]
        return ", ".join(READ_NAMES[read] for read in layout.mates + indices)

    if given(layout) != given(first):
        raise InputError(f"this file set has {given(layout)}, but the first has {given(first)}", file=files.r1)


def _barcodes_by_output(reading: Reading) -> dict[str, set[str]]:
    barcodes: dict[str, set[str]] = {}
    for row in reading.rows:
        barcodes.setdefault(row.sample, set()).add(row.barcode.replace("+", "-").replace(UNKNOWN, ""))
    return barcodes | {UNDETERMINED: set()}


@contextmanager
def _outputs(
    settings: DemuxSettings,
    sheet: Sheet,
    reading: Reading,
    folder: Path,
    workers: Workers,
    source: Source,
    tally: Tally,
) -> Iterator[tuple[OutputFiles, Outputs]]:
    """On leaving, the files that the `tally` then lists are ended."""
    files = OutputFiles(settings, sheet, reading.recipes)
    paths = [folder / file.name for file in files.files]
    for parent in {path.parent for path in paths}:
        parent.mkdir(parents=True, exist_ok=True)
    if taken := set(folder.rglob("*")).intersection(paths):
        raise InputError(f"the folder already holds results ({min(taken).name})", file=folder)
    with Outputs(paths, workers) as outputs:
        if settings.output_format == "bam":
            for file, header in enumerate(_bam_headers(reading, source.bam_header)):
                outputs.start_with(file, header.encode())
        elif source.bam_header:
            log.info("FASTQ has no place for the input's BAM tags; --format bam keeps them.")
        yield files, outputs
        outputs.finish(number for number, file in enumerate(files.files) if file in tally.files)
    for project in {path.parent for path in paths} - {folder}:
        if not any(project.iterdir()):  # its samples are in other lanes
            project.rmdir()


def _bam_headers(reading: Reading, earlier: bam.Header | None) -> Iterator[bam.Header]:
    programs = bam.program_lines(earlier)
    for sample, own in _barcodes_by_output(reading).items():
        barcode = min(own) if len(own) == 1 else None
        group = bam.header_line("@RG", ID=sample, SM=sample, LB=sample, PL=reading.layout.platform, BC=barcode)
        yield bam.Header("\n".join(["@HD\tVN:1.6\tSO:unsorted\tGO:query", group, *programs, ""]), [])
