"""A run with deML's inputs and outputs."""

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from readwhence.defaults import DEML_TAGS, Thresholds
from readwhence.demux.deml.reports import Reports
from readwhence.demux.deml.scores import Z0, Z1, Scorer, Scores
from readwhence.demux.deml.table import NO_CANDIDATE, read_index_file
from readwhence.demux.deml.tagging import Chunk, chunks, tagged
from readwhence.demux.indices import UNSTATED, IndexReads, Reads, index_reads, with_index_reads
from readwhence.demux.layout import IN_FILES, IN_TAGS, Layout
from readwhence.demux.outputs import Outputs, Routed
from readwhence.demux.records import group_names
from readwhence.demux.settings import FileSet, check_tags
from readwhence.demux.source import FileSource
from readwhence.engine.progress import report_progress
from readwhence.engine.workers import InTurn, Workers
from readwhence.errors import InputError
from readwhence.formats import bam, bgzf, output_kinds
from readwhence.formats.bam_reader import BamReader
from readwhence.formats.batch import LENGTH
from readwhence.formats.fastq_writer import as_they_are, write_fastq
from readwhence.formats.read_structure import I1, I2, READ_NAMES
from readwhence.formats.sheets import ANY_LANE
from readwhence.formats.staging import PathName, is_written_directly, staged_file, staged_folder
from readwhence.formats.stream import Stream

log = logging.getLogger(__name__)

Counting = Callable[[IndexReads, Scores], None]


@dataclass(frozen=True)
class DemlSettings:
    index: PathName
    files: FileSet  # without `i1`, a BAM
    output: PathName  # a BAM, or the prefix of FASTQ files
    thresholds: Thresholds = field(default_factory=Thresholds)
    tags: Sequence[str] = ()
    phred64: bool = False
    summary: PathName | None = None
    error: PathName | None = None
    maxerr: int = 20
    rgval: PathName | None = None
    ratio: PathName | None = None
    uncompressed: bool = False
    nofail: bool = False

    @property
    def inputs(self) -> list[PathName]:
        return [self.index, *self.files.paths.values()]

    @property
    def quality_offset(self) -> int:
        return 64 if self.phred64 else 33


def run_deml(settings: DemlSettings, threads: int | None = None) -> Reports:
    check_tags(settings.tags)
    rows, descriptions = read_index_file(settings.index)
    scorer = Scorer(rows, settings.thresholds)
    reports, is_bam = Reports(scorer.samples, scorer.widths[0]), not settings.files.i1
    with ExitStack() as stack:
        summary, error, rgval, ratio = _stage_reports(settings, stack)

        def count(reads: IndexReads, scores: Scores) -> None:
            reports.count(reads, scores)
            for file, values in ((rgval, scores.z[:, Z0]), (ratio, scores.z[:, Z1])):
                if file:
                    file.write(values[~np.isnan(values)].tobytes())

        workers = stack.enter_context(Workers(threads))
        if is_bam:
            _tag_bam(settings, scorer, descriptions, count, workers, stack)
        else:
            _sort_fastq(settings, scorer, count, reports, workers, stack)
        if summary:
            summary.write(reports.summary(with_empty_rows=is_bam).encode())
        if error:
            error.write(reports.errors(settings.maxerr).encode())
        for file in filter(None, (summary, error, rgval, ratio)):
            file.flush()  # a full disk must show before the reads take their names
    return reports


def _stage_reports(settings: DemlSettings, stack: ExitStack) -> list[BinaryIO | None]:
    """The files of -s, -e, --rgval and --ratio."""
    paths = [settings.summary, settings.error, settings.rgval, settings.ratio]
    kinds = [output_kinds.DEML_SUMMARY, output_kinds.DEML_ERRORS, output_kinds.DEML_SCORES, output_kinds.DEML_SCORES]
    outputs = paths if settings.files.i1 else [*paths, settings.output]
    files = [Path(path).resolve() for path in outputs if path and path != "-" and not is_written_directly(Path(path))]
    if repeated := [file for file in files if files.count(file) > 1]:
        raise InputError("two outputs have this name", "Give each its own.", file=repeated[0])
    return [
        stack.enter_context(staged_file(path, settings.inputs, kind)) if path else None
        for path, kind in zip(paths, kinds, strict=True)
    ]


def _layout(scorer: Scorer) -> Layout:
    return Layout(IN_FILES, ("+T", "+T", *(f"{width}B" if width else "" for width in scorer.widths)), scorer.widths)


def _sort_fastq(
    settings: DemlSettings, scorer: Scorer, count: Counting, reports: Reports, workers: Workers, stack: ExitStack
) -> None:
    source = stack.enter_context(FileSource(settings.files))
    prefix, layout, present = Path(f"{settings.output}_"), _layout(scorer), source.present
    if scorer.widths[1] and I2 not in present:
        raise InputError("the table has two indices, but the reads one", "Add -if2.", file=settings.index)
    if not prefix.parent.is_dir():
        raise InputError("there is no such folder", "Create it first.", file=prefix.parent)
    names = [
        f"{prefix.name}{sample}_{READ_NAMES[read].lower()}{ending}.fq.gz"
        for sample in [*scorer.samples, NO_CANDIDATE]
        for ending in ("", ".fail")
        for read in present
    ]
    # As with deML, a second run needs no --force.
    draft = stack.enter_context(
        staged_folder(prefix.parent, "deml", names, force=True, inputs=settings.inputs, prefix=prefix.name)
    )

    def sort(reads: Reads) -> tuple[IndexReads, Scores, list[Routed]]:
        indices = index_reads(reads, layout, ANY_LANE, settings.quality_offset)
        scores = scorer.score(indices)
        first = (scores.samples % (len(scorer.samples) + 1) * 2 + (scores.classes > 0)) * len(present)
        records = (as_they_are(reads[read]) or write_fastq(reads[read]) for read in present)
        routed = [Routed(each, first + place) for place, each in enumerate(records)]
        return indices, scores, routed

    def counted(batch: tuple[IndexReads, Scores, list[Routed]]) -> list[Routed]:
        count(*batch[:2])
        return batch[2]

    with Outputs([draft / name for name in names], workers) as outputs:
        outputs.write(source.clusters(workers, sort, InTurn(counted), *outputs.packing))
        outputs.finish(np.flatnonzero(np.repeat(reports.counts.any(axis=1), 2 * len(present))).tolist())
    for warning in source.warnings:
        log.warning("%s", warning)


def _header(earlier: bam.Header, descriptions: dict[str, str]) -> bam.Header:
    platforms = set(re.findall(r"\tPL:(\w+)", "\n".join(earlier.lines("@RG"))))
    platform = platforms.pop() if len(platforms) == 1 else None
    groups = [
        bam.header_line("@RG", ID=name, SM=name, PL=platform, DS=descriptions[name]) for name in sorted(descriptions)
    ]
    ours = {line.split("\t")[1] for line in groups}
    kept = [
        line
        for line in earlier.lines("@")
        if not line.startswith("@PG") and not (line.startswith("@RG") and ours & set(line.split("\t")))
    ]
    programs = bam.program_lines(earlier)
    programs[-1] += output_kinds.DEML_PROGRAM_FIELD
    return earlier._replace(text="\n".join([*kept, *groups, *programs, ""]))


def _cluster_indices(settings: DemlSettings, layout: Layout, chunk: Chunk) -> IndexReads:
    tags, leaders = (*settings.tags, *DEML_TAGS[len(settings.tags) :]), chunk.leaders
    reads = with_index_reads((chunk.batch,) * 4, IN_TAGS, tags)
    indices = index_reads(reads, layout, ANY_LANE, settings.quality_offset)
    is_tagged, own = reads[I1].fields[:, LENGTH] > 0, leaders[chunk.clusters]
    lacks_i5 = layout.widths[1] and not chunk.earlier and not reads[I2].fields[:, LENGTH].any()
    faults = {
        f"has no index in tag {tags[0]}": ~is_tagged[own],
        f"has no second index in tag {tags[2]}, though the table has two": is_tagged & bool(lacks_i5),
        "lacks qualities for its index, or has too few or too many": (indices.qualities[own] == UNSTATED).any(axis=1),
        "has other indices than its mate": is_tagged & (indices.bases != indices.bases[own]).any(axis=1),
    }
    for fault, records in faults.items():
        if records.any():
            record = int(records.argmax())
            cause, remedy = f"read {chunk.batch.name(record)} {fault}", "Check the tags named by --bamtags."
            raise InputError(cause, remedy, file=settings.files.r1, record=chunk.earlier + record + 1)
    return indices.rows(leaders)


def _tag_bam(
    settings: DemlSettings,
    scorer: Scorer,
    descriptions: dict[str, str],
    count: Counting,
    workers: Workers,
    stack: ExitStack,
) -> None:
    stream = stack.enter_context(closing(Stream(settings.files.r1)))
    if not stream.starts_with(bam.MAGIC):
        raise InputError("this is not a BAM file", "Give FASTQ with -f and -if1.", file=stream.name)
    reader, layout, groups = BamReader(stream), _layout(scorer), group_names(scorer.samples)
    level = 0 if settings.uncompressed else bgzf.FAST

    def tag(chunk: Chunk) -> tuple[IndexReads, Scores, bytes]:
        indices = _cluster_indices(settings, layout, chunk)
        scores = scorer.score(indices)
        return indices, scores, bgzf.compress(tagged(chunk, scores, groups, not settings.nofail), level)

    out = stack.enter_context(staged_file(settings.output, settings.inputs, output_kinds.DEML_BAM))
    out.write(bgzf.compress(_header(reader.header, descriptions).encode(), level))
    for indices, scores, blocks in workers.map(tag, chunks(reader)):
        count(indices, scores)
        out.write(blocks)
        report_progress("Demultiplexing", stream.records, stream.fraction())
    out.write(bgzf.END)
