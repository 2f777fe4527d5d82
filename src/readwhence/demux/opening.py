"""Opening the sheet and the file sets, which for searched barcodes depends on the first reads."""

import logging
from functools import partial

from readwhence.demux.file_set import FileSetJob, first_clusters
from readwhence.demux.search.choice import LEARNED_READS, Chooser, recognised_kit, sample_of
from readwhence.demux.search.job import SearchJob
from readwhence.demux.settings import DemuxSettings
from readwhence.demux.source import Source, open_files
from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.formats.illumina.run_info import read_run_info
from readwhence.formats.kits import Kit, kit_named
from readwhence.formats.sheets import Sheet, read_sheet, sheet_of_kit

log = logging.getLogger(__name__)


def sheet_of(settings: DemuxSettings) -> Sheet:
    named = kit_named(settings.kit) if settings.kit else None
    if not settings.sheet:
        return sheet_of_kit(named or _kit_of_reads(settings))
    run = read_run_info(settings.run_folder) if settings.run_folder else None
    return read_sheet(settings.sheet, run, named, None if run else partial(_kit_of_reads, settings))


def _kit_of_reads(settings: DemuxSettings) -> Kit:
    remedy = "Give a sheet of barcode sequences with --sheet, or name a Nanopore kit with --kit."
    for files in settings.files:
        if not files.can_be_read_again:
            raise InputError("a kit cannot be recognised from a pipe", remedy, file=files.r1)
        with open_files(settings, files) as source:
            kit = recognised_kit(sample_of(source.first_clusters(LEARNED_READS, Workers(1)), 1))
        if kit:
            log.info("The reads hold barcodes like those of %s.", kit.name)
            return kit
    raise InputError("the reads hold the barcodes of no Nanopore kit that we know", remedy, file=settings.files[0].r1)


def open_job(settings: DemuxSettings, sheet: Sheet, source: Source, workers: Workers) -> FileSetJob | SearchJob:
    first = first_clusters(settings, source, workers)
    chooser = Chooser(settings, sheet, source, first)
    if chosen := chooser.for_long_reads():
        return SearchJob(settings, source, chosen, workers)
    fixed = FileSetJob(settings, sheet, source, workers, first)
    chosen = chooser.in_place_of(fixed.survey())
    return SearchJob(settings, source, chosen, workers) if chosen else fixed
