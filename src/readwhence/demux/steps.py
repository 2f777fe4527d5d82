"""Demultiplexing: learn from the first reads, route each file set, and summarise the tallies."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from readwhence.demux.indices import IndexReads, Reads, index_reads, lanes_of, with_index_reads
from readwhence.demux.layout import IN_FILES, Layout
from readwhence.demux.learning import fit_model
from readwhence.demux.model import Model
from readwhence.demux.outputs import Outputs, Routed
from readwhence.demux.pool import Pool
from readwhence.demux.posterior import ASSIGNED, FATE, SAMPLE
from readwhence.demux.records import bam_records, fastq_records, group_names
from readwhence.demux.result import DemuxResult
from readwhence.demux.settings import I1, I2, R1, READ_NAMES, DemuxSettings, FileSet
from readwhence.demux.source import Source
from readwhence.demux.summary import file_names, summarise, written_reads
from readwhence.demux.survey import survey
from readwhence.demux.tally import Tally
from readwhence.engine.arrays import Ints
from readwhence.engine.text import Texts
from readwhence.engine.workers import InTurn, Workers
from readwhence.errors import InputError
from readwhence.formats import bam
from readwhence.formats.sheets import ANY_LANE, UNDETERMINED, Sheet, SheetRow, barcode_clashes, read_sheet

log = logging.getLogger(__name__)

LEARNING_CLUSTERS = 200_000
_LEARNING_BYTES = 200 << 20
_MOST_SETS_LEARNED_FROM = 8


def demultiplex_into(
    settings: DemuxSettings, folder: Path, workers: Workers, sheet: Sheet | None = None
) -> DemuxResult:
    """Write each sample's reads, and demux.json, to a folder that the caller stages. `sheet` saves reading it again."""
    with ExitStack() as opened:
        model, started = _learn(settings, sheet or read_sheet(settings.sheet), workers, opened)
        tally = Tally.empty(model.pool)
        with _outputs(settings, model, folder, workers, next(iter(started.values()))) as outputs:
            for number, files in enumerate(settings.files):
                with started.get(number) or Source(files, settings.phred64) as source:
                    tally += _route(settings, model, source, outputs, workers)
    result = summarise(settings, model, tally)
    result.write(folder)
    for warning in result.warnings:
        log.warning("%s", warning)
    return result


def learn(settings: DemuxSettings, workers: Workers) -> Model:
    """The model that `demultiplex_into` would use."""
    with ExitStack() as opened:
        return _learn(settings, read_sheet(settings.sheet), workers, opened)[0]


def route(settings: DemuxSettings, model: Model, files: FileSet, folder: Path, workers: Workers) -> Tally:
    """Demultiplex one file set into a new folder. FASTQ files of the same name may then be concatenated."""
    with (
        Source(files, settings.phred64) as source,
        _outputs(settings, model, folder, workers, source) as outputs,
    ):
        return _route(settings, model, source, outputs, workers)


def _learn(
    settings: DemuxSettings, sheet: Sheet, workers: Workers, opened: ExitStack
) -> tuple[Model, dict[int, Source]]:
    """The model, and the file sets that were opened for it, which still hold all their reads."""
    chosen = range(0, len(settings.files), -(-len(settings.files) // _MOST_SETS_LEARNED_FROM))
    sources = {n: opened.enter_context(Source(settings.files[n], settings.phred64)) for n in chosen}
    first = [
        (source, reads)
        for source in sources.values()
        for reads in source.first_clusters(LEARNING_CLUSTERS // len(chosen), _LEARNING_BYTES // len(chosen))
    ]
    layout, rows, notes = survey(settings, sheet, *(first[0] if first else (sources[0], None)))
    if not all(lanes_of(reads[R1], source.files.lane).any() for source, reads in first[:1]):
        rows = _without_lanes(sheet, rows)
    none = np.empty((0, sum(layout.widths)), np.uint8)
    parts = [IndexReads(none, none, np.empty(0, np.uint8))]
    for source, reads in first:
        _check_reads(source, layout)
        parts.append(index_reads(with_index_reads(reads, layout.source, layout.tags), layout, source.files.lane))
    sample = IndexReads(*map(np.concatenate, zip(*parts, strict=True)))
    if first and first[0][0].bam_header and settings.output_format == "fastq":
        log.info("FASTQ has no place for the input's BAM tags; --format bam keeps them.")
    return fit_model(Pool(rows, layout), sample, workers, tuple(notes)), sources


def _without_lanes(sheet: Sheet, rows: Sequence[SheetRow]) -> list[SheetRow]:
    merged = [row._replace(lane=ANY_LANE) for row in rows]
    if barcode_clashes(merged):
        raise InputError(
            "the sheet uses a barcode for different samples in different lanes, but the reads' names give no lane",
            "Say which lane the files are from with --lane.",
            file=sheet.path,
        )
    return merged


def _check_reads(source: Source, layout: Layout) -> None:
    indices = [read for read in (I1, I2) if layout.source == IN_FILES and layout.structures[read]]
    if source.present != layout.mates + indices:
        found, wanted = (", ".join(READ_NAMES[r] for r in rs) for rs in (source.present, layout.mates + indices))
        raise InputError(f"this file set has {found}, but the first has {wanted}", file=source.files.r1)


@contextmanager
def _outputs(
    settings: DemuxSettings, model: Model, folder: Path, workers: Workers, source: Source
) -> Iterator[Outputs]:
    """Files are numbered by sample, with Undetermined last, and then by read."""
    folder.mkdir(parents=True, exist_ok=True)
    samples, layout = [*model.pool.samples, UNDETERMINED], model.pool.layout
    paths = [folder / name for sample in samples for name in file_names(sample, layout, settings)]
    if taken := {path.name for path in folder.iterdir()} & {path.name for path in paths}:
        raise InputError(f"the folder already holds results ({min(taken)})", file=folder)
    with Outputs(paths, workers) as outputs:
        if settings.output_format == "bam":
            for file, header in enumerate(_bam_headers(model.pool, source.bam_header)):
                outputs.start_with(file, header.encode())
        yield outputs
        outputs.finish(range(len(paths)))


def _bam_headers(pool: Pool, earlier: bam.Header | None) -> Iterator[bam.Header]:
    barcodes: dict[str, set[str]] = {sample: set() for sample in [*pool.samples, UNDETERMINED]}
    for row in pool.rows:
        barcodes[row.sample].add(row.barcode.replace("+", "-"))
    programs = bam.program_lines(earlier)
    for sample, own in barcodes.items():
        barcode = min(own) if len(own) == 1 else None
        group = bam.header_line("@RG", ID=sample, SM=sample, LB=sample, PL=pool.layout.platform, BC=barcode)
        yield bam.Header("\n".join(["@HD\tVN:1.6\tSO:unsorted\tGO:query", group, *programs, ""]), [])


def _route(settings: DemuxSettings, model: Model, source: Source, outputs: Outputs, workers: Workers) -> Tally:
    tally = Tally.empty(model.pool)
    groups = group_names([*model.pool.samples, UNDETERMINED]) if settings.output_format == "bam" else None
    sort = partial(_sort_batch, settings, model, source, groups)

    def count(batch: tuple[IndexReads, Ints, list[Routed]]) -> list[Routed]:
        tally.count(*batch[:2])
        return batch[2]

    outputs.write(source.clusters(workers, sort, InTurn(count), *outputs.packing))
    return tally


def _sort_batch(
    settings: DemuxSettings, model: Model, source: Source, groups: Texts | None, reads: Reads
) -> tuple[IndexReads, Ints, list[Routed]]:
    layout = model.pool.layout
    _check_reads(source, layout)
    reads = with_index_reads(reads, layout.source, layout.tags)
    indices = index_reads(reads, layout, source.files.lane)
    calls = model.call(indices, settings.min_probability)
    samples = np.where(calls[:, FATE] == ASSIGNED, calls[:, SAMPLE], len(model.pool.samples))
    if groups:
        return indices, calls, [Routed(bam_records(reads, layout, calls, groups, samples), samples)]
    written = written_reads(layout, settings)
    routed = [
        Routed(fastq_records(reads, layout, read, calls), samples * len(written) + place)
        for place, read in enumerate(written)
    ]
    return indices, calls, routed
