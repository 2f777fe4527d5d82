"""Training and mapping, from files to files."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from readwhence.engine.text import Texts
from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.formats.bam import printable
from readwhence.formats.batch import Mates
from readwhence.formats.platforms import platform_of
from readwhence.formats.reads import ReadFiles, mate_files, open_sample, sample_name
from readwhence.formats.sam import writing_alignments
from readwhence.formats.staging import PathName, staged_file
from readwhence.formats.tags import GROUP_TAGS, tag_rules
from readwhence.hmm.kinds import DEFAULT_KIND, DEFAULT_MAX_ORDER, DEFAULT_MIN_COUNT
from readwhence.hmm.model import Model
from readwhence.hmm.model_file import model_text
from readwhence.index.database import Database, open_database
from readwhence.mapping.chains import NONE
from readwhence.mapping.header import mapping_header
from readwhence.mapping.mapper import Mapper
from readwhence.mapping.read_groups import ReadGroups, given_group, inherited_groups, new_group
from readwhence.mapping.records import Layout, bam_records
from readwhence.mapping.reference import Reference, prepare
from readwhence.mapping.training import Training, files_of, given_or_learned, learn, take_sample

log = logging.getLogger(__name__)

SURE_GQ = 20


@dataclass(frozen=True)
class GenomeCount:
    genome: str
    reads: int  # whose likeliest genome this is; a tie goes to the first
    sure_reads: int  # of those, with gq of 20 or more


@dataclass(frozen=True)
class MappingResult:
    """A pair counts as one read."""

    reads: int
    mapped: int
    genomes: list[GenomeCount]


def _reference(database: Database, workers: Workers, genomes: Sequence[str]) -> Reference:
    if unknown := [name for name in genomes if name not in database.names]:
        remedy = f"It has {', '.join(database.names[:10])}{'...' if len(database.names) > 10 else '.'}"
        raise InputError(f"the database has no genome named {unknown[0]}", remedy)
    return prepare(database, workers, sorted({database.names.index(name) for name in genomes}) or None)


def _log_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        log.warning("%s", warning)


def train(
    db: Database | PathName,
    reads: PathName,
    mates: PathName | None = None,
    *,
    output: PathName | None = None,
    kind: str = DEFAULT_KIND,
    max_order: int = DEFAULT_MAX_ORDER,
    min_count: int = DEFAULT_MIN_COUNT,
    max_reads: int | None = None,
    alignments: PathName | None = None,
    genomes: Sequence[str] = (),
    threads: int | None = None,
) -> Model:
    """Learn an error model from the first reads, and save it if there is an `output`."""
    training, database, paths = (
        Training(kind, max_order, min_count),
        open_database(db, threads),
        mate_files(reads, mates),
    )
    if alignments and kind == DEFAULT_KIND:
        raise InputError("only the paper's kinds start from alignments", "Choose one with --kind.")
    with Workers(threads) as workers, open_sample(paths) as files:
        reference, start = _reference(database, workers, genomes), None
        if alignments:
            from readwhence.mapping import imported

            start = imported.read_paths(alignments, reference, max_reads)
        model = learn(reference, take_sample(files.preview(), max_reads), workers, training, start)
    _log_warnings(files.warnings)
    if not model.training_reads:
        raise InputError("no read maps confidently, so there is nothing to learn", "Check the genomes.", file=reads)
    if output is not None:
        with staged_file(output, [*paths, *database.files, alignments or reads]) as file:
            file.write(model_text(model).encode())
    return model


def _groups_of(files: ReadFiles, reads: PathName, sample: str | None, platform: str | None) -> ReadGroups:
    if files.bam_header and (lines := files.bam_header.lines("@RG")):
        return inherited_groups(lines, sample, platform)
    first = next(files.preview(), None)
    return new_group(sample or sample_name(reads), platform or (platform_of(first[0].name(0)) if first else None))


def map_reads(
    db: Database | PathName,
    reads: PathName,
    mates: PathName | None = None,
    *,
    output: PathName | None = None,
    model: Model | PathName | None = None,
    kind: str = DEFAULT_KIND,
    secondary: int = 0,
    margin: float | None = None,
    sample: str | None = None,
    platform: str | None = None,
    read_group: str | None = None,
    genomes: Sequence[str] = (),
    threads: int | None = None,
) -> MappingResult:
    """Write alignments as SAM, to standard output by default, or as BAM if `output` ends in .bam.

    `read_group` is an @RG line for all the reads, as for bwa mem -R.
    """
    if read_group is not None and (sample or platform):
        raise InputError("a read group is given with a sample or platform", "Put those in its line, as SM and PL.")
    groups = None if read_group is None else given_group(read_group)
    database, paths = open_database(db, threads), mate_files(reads, mates)
    inputs = [*paths, *files_of(database, model)]
    with Workers(threads) as workers, open_sample(paths) as files:
        reference = _reference(database, workers, genomes)
        model = given_or_learned(model, kind, reference, files.preview(), workers)
        groups = groups or _groups_of(files, reads, sample, platform)
        names = [genome.name for genome in reference.genomes]
        mapper = Mapper(reference, model)
        header = mapping_header(reference.genomes, groups.lines, files.bam_header)
        with writing_alignments(output, header, inputs) as writer:
            layout = Layout(
                writer.contigs,
                Texts.of([printable(name) for name in names]),
                Texts.of([groups.default]),
                groups.are_inherited,
                tag_rules(() if groups.are_inherited else GROUP_TAGS),
                reference.ambiguous,
                model.inserts,
                secondary,
                -1.0 if margin is None else float(margin),
            )

            def process(mates: Mates) -> tuple[list[bytes | memoryview], np.ndarray]:
                encoded, kinds = [], []
                for part in mapper.parts(mates):
                    placed = mapper.place(part, clip_ends=True)
                    verdicts = placed.verdicts.table
                    kinds.append(2 * (verdicts["genome"] - NONE) + (verdicts["quality"] >= SURE_GQ))
                    encoded.append(writer.encode(*bam_records(part, placed, reference.strands, layout)))
                return encoded, np.bincount(np.concatenate(kinds), minlength=2 * len(names) + 2)

            counts = np.zeros((len(names) + 1, 2), np.int64)  # [unmapped or genome, is sure]
            for encoded, more in files.batches(workers, "Mapping", process):
                for records in encoded:
                    writer.write(records)
                counts += more.reshape(-1, 2)
    _log_warnings(files.warnings)
    rows = [GenomeCount(name, int(row.sum()), int(row[1])) for name, row in zip(names, counts[1:], strict=True)]
    return MappingResult(int(counts.sum()), int(counts[1:].sum()), rows)
