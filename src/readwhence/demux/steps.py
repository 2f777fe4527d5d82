"""Demultiplexing: survey each file set, route its reads, and summarise the tallies.

How the sheet is to be read depends on all the reads. To go through them only once, we go by the first reads,
survey the rest while they are written, and start again in the rare case that they show otherwise.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import starmap
from pathlib import Path

from readwhence.demux.file_set import FileSetJob
from readwhence.demux.layout import IN_FILES, UNKNOWN, Layout
from readwhence.demux.outputs import Outputs
from readwhence.demux.reading import Consensus, Reading
from readwhence.demux.result import DemuxResult
from readwhence.demux.settings import I1, I2, READ_NAMES, DemuxSettings, FileSet
from readwhence.demux.source import Source
from readwhence.demux.summary import file_names, summarise
from readwhence.demux.survey import Survey
from readwhence.demux.tally import Tally
from readwhence.engine.workers import Workers
from readwhence.errors import InputError, some_of
from readwhence.formats import bam
from readwhence.formats.sheets import UNDETERMINED, Sheet, read_sheet

log = logging.getLogger(__name__)


def demultiplex_into(
    settings: DemuxSettings, folder: Path, workers: Workers, sheet: Sheet | None = None
) -> DemuxResult:
    """Write each sample's reads, and demux.json, to a folder that the caller stages. `sheet` saves reading it again."""
    sheet = sheet or read_sheet(settings.sheet)
    tally, guessed, surveys = _route_all(settings, sheet, None, folder, workers)
    settled = list(starmap(Consensus(settings, sheet, surveys).reading, enumerate(surveys)))
    if changed := _changed_samples(guessed, settled):
        _check_can_start_again(settings, changed)
        log.info("Later reads show another reading of the sheet for %s. Starting again.", some_of(changed))
        for path in _paths(settings, guessed[0], folder):
            path.unlink()
        tally, _, _ = _route_all(settings, sheet, settled, folder, workers)
    result = summarise(settings, tally)
    result.write(folder)
    for warning in result.warnings:
        log.warning("%s", warning)
    return result


def survey_file_set(settings: DemuxSettings, number: int, workers: Workers) -> Survey:
    """The first step of demultiplexing each file set in a job of its own."""
    with Source(settings.files[number], settings.phred64) as source:
        job = FileSetJob(settings, read_sheet(settings.sheet), source)
        job.scan(workers)
        return job.survey()


def route_file_set(
    settings: DemuxSettings, number: int, surveys: Sequence[Survey], folder: Path, workers: Workers
) -> Tally:
    """The second step, into a new folder. FASTQ files of the same name may then be concatenated."""
    sheet = read_sheet(settings.sheet)
    consensus = Consensus(settings, sheet, surveys)
    first, reading = (consensus.reading(each, surveys[each]) for each in (0, number))
    _check_same_reads(first.layout, reading.layout, settings.files[number])
    with (
        Source(settings.files[number], settings.phred64) as source,
        _outputs(settings, first, folder, workers, source) as outputs,
    ):
        return FileSetJob(settings, sheet, source).route(reading, outputs, workers)


def _route_all(
    settings: DemuxSettings, sheet: Sheet, settled: Sequence[Reading] | None, folder: Path, workers: Workers
) -> tuple[Tally, list[Reading], list[Survey]]:
    """Also returns the readings used, which unless `settled` follow the first reads, and the surveys of all reads."""
    tally, readings, surveys, so_far = Tally(), [], [], Consensus(settings, sheet)
    with ExitStack() as writing:
        for number, files in enumerate(settings.files):
            with Source(files, settings.phred64) as source:
                job = FileSetJob(settings, sheet, source)
                readings.append(settled[number] if settled else so_far.reading(number, job.survey()))
                _check_same_reads(readings[0].layout, readings[number].layout, files)
                if not number:
                    outputs = writing.enter_context(_outputs(settings, readings[0], folder, workers, source))
                tally.add(job.route(readings[number], outputs, workers))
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


def _paths(settings: DemuxSettings, reading: Reading, folder: Path) -> list[Path]:
    """Files are numbered by sample, with Undetermined last, and then by read."""
    samples = _barcodes_by_output(reading)
    return [folder / name for sample in samples for name in file_names(sample, reading.layout, settings)]


@contextmanager
def _outputs(
    settings: DemuxSettings, reading: Reading, folder: Path, workers: Workers, source: Source
) -> Iterator[Outputs]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = _paths(settings, reading, folder)
    if taken := {path.name for path in folder.iterdir()} & {path.name for path in paths}:
        raise InputError(f"the folder already holds results ({min(taken)})", file=folder)
    with Outputs(paths, workers) as outputs:
        if settings.output_format == "bam":
            for file, header in enumerate(_bam_headers(reading, source.bam_header)):
                outputs.start_with(file, header.encode())
        elif source.bam_header:
            log.info("FASTQ has no place for the input's BAM tags; --format bam keeps them.")
        yield outputs
        outputs.finish(range(len(paths)))


def _bam_headers(reading: Reading, earlier: bam.Header | None) -> Iterator[bam.Header]:
    programs = bam.program_lines(earlier)
    for sample, own in _barcodes_by_output(reading).items():
        barcode = min(own) if len(own) == 1 else None
        group = bam.header_line("@RG", ID=sample, SM=sample, LB=sample, PL=reading.layout.platform, BC=barcode)
        yield bam.Header("\n".join(["@HD\tVN:1.6\tSO:unsorted\tGO:query", group, *programs, ""]), [])
