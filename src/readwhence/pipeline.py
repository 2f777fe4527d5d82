"""The stages joined: strains of one sample, of a pool, or of samples that are already demultiplexed."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from readwhence.assumed_leak import leak_between, rate_from_blanks
from readwhence.defaults import NOVEL_DISTANCE
from readwhence.demux import DemuxResult, DemuxSettings, demultiplex_into
from readwhence.demux.leak import CAUTIOUS_HOPPING_RATE
from readwhence.demux.settings import check_hopping_rate
from readwhence.demux_job import write_for_other_tools
from readwhence.engine.progress import report_progress
from readwhence.engine.workers import Workers
from readwhence.errors import InputError, some_of
from readwhence.formats.sample_files import of_one_layout
from readwhence.formats.samples import sample_from, samples_from
from readwhence.formats.staging import PathName, staged_folder
from readwhence.hmm.kinds import DEFAULT_KIND
from readwhence.hmm.model import Model
from readwhence.index.database import Database, open_database
from readwhence.mapping.training import Training, files_of, given_model, learn, take_sample
from readwhence.report.multiqc import write_strain_sections
from readwhence.report.page import REPORT_NAME, write_report
from readwhence.report.summaries import QC_FOLDER, READS_FOLDER, read_summary
from readwhence.strains.caller import Caller, FileSets, batches_of
from readwhence.strains.calls import SampleCalls
from readwhence.strains.details import FOLDER_NAME as EVIDENCE_FOLDER
from readwhence.strains.results import SUMMARY_NAME, TABLE_NAME, Finding, StrainsResult, conclude

log = logging.getLogger(__name__)

_SAMPLES_TRAINED_ON = 4


@dataclass(frozen=True)
class RunResult:
    strains: StrainsResult
    demux: DemuxResult | None  # None for samples that came demultiplexed

    @property
    def findings(self) -> list[Finding]:
        return self.strains.findings


def result_names(*, evidence: bool, is_pool: bool = False) -> list[str]:
    """The entries of a folder of results. The last marks a finished run."""
    optional = {READS_FOLDER: is_pool, EVIDENCE_FOLDER: evidence}
    return [*(name for name in optional if optional[name]), QC_FOLDER, REPORT_NAME, SUMMARY_NAME, TABLE_NAME]


class Calling:
    """How strains are called. A model file is read at once, so that a damaged one stops a run before its work."""

    def __init__(
        self,
        database: Database,
        model: Model | PathName | None = None,
        kind: str = DEFAULT_KIND,
        novel_distance: float = NOVEL_DISTANCE,
        evidence: bool = False,
    ) -> None:
        self.database, self.model, self.inputs = database, given_model(model), files_of(database, model)
        self.kind, self.novel_distance, self.evidence = kind, novel_distance, evidence

    def caller(self, learned: Model | None = None) -> Caller:
        return Caller(self.database, self.model or learned, self.kind, self.novel_distance)


def write_results(result: StrainsResult, folder: Path) -> None:
    for warning in result.warnings:
        log.warning("%s", warning)
    result.write(folder)
    write_strain_sections(read_summary(folder / SUMMARY_NAME), folder / QC_FOLDER)
    write_report(folder)


def call_strains(
    db: Database | PathName,
    reads: PathName,
    mates: PathName | None = None,
    *,
    output: PathName | None = None,
    model: Model | PathName | None = None,
    kind: str = DEFAULT_KIND,
    sample: str | None = None,
    novel_distance: float = NOVEL_DISTANCE,
    evidence: bool = False,
    force: bool = False,
    threads: int | None = None,
) -> StrainsResult:
    """Find the strains in one sample, and write them to the folder `output` if there is one."""
    calling = Calling(open_database(db, threads), model, kind, novel_distance, evidence)
    caller, (given, warnings) = calling.caller(), sample_from(reads, mates, sample)
    with Workers(threads) as workers:
        if output is None:
            if evidence:
                raise InputError("evidence needs an output folder")
            return conclude([caller.call(*given, workers, task="Mapping")], caller.model, warnings=warnings)
        names, inputs = result_names(evidence=evidence), [*given.paths, *calling.inputs]
        with staged_folder(output, "strains", names, force=force, inputs=inputs) as folder:
            details = folder / EVIDENCE_FOLDER if evidence else None
            result = conclude([caller.call(*given, workers, details, "Mapping")], caller.model, warnings=warnings)
            write_results(result, folder)
    return result


def _by_size(samples: Mapping[str, FileSets]) -> list[str]:
    """Largest first."""
    return sorted(samples, key=lambda name: -sum(Path(paths[0]).stat().st_size for paths in samples[name]))


def learn_from_samples(database: Database, samples: Mapping[str, FileSets], kind: str, workers: Workers) -> Model:
    """One model for all: that of the largest sample whose reads map."""
    model = Model()
    for name in _by_size(samples)[:_SAMPLES_TRAINED_ON]:
        first = take_sample(of_one_layout(batches_of(samples[name], Workers(1), "")))
        reference = Caller(database).reference_for(partial(workers.line, first), workers)
        model = max(model, learn(reference, first, workers, Training(kind)), key=lambda model: model.training_reads)
        if 2 * model.training_reads >= sum(mates[0].size for mates in first):
            break
    return model


def caller_for_all(calling: Calling, samples: Mapping[str, FileSets], workers: Workers) -> Caller:
    return calling.caller(
        None if calling.model else learn_from_samples(calling.database, samples, calling.kind, workers)
    )


def _call_samples(
    calling: Calling, samples: Mapping[str, FileSets], folder: Path, workers: Workers
) -> tuple[list[SampleCalls], Model]:
    """Many samples get a thread each, so that no thread waits while a sample's calls are worked out."""
    caller = caller_for_all(calling, samples, workers)
    details = folder / EVIDENCE_FOLDER if calling.evidence else None
    if details:
        details.mkdir()
    side_by_side = len(samples) >= 2 * workers.threads and not caller.is_screened

    def call(name: str) -> SampleCalls:
        return caller.call(name, samples[name], Workers(1) if side_by_side else workers, details and details / name)

    calls, reads = {}, 0
    for done in (workers.map if side_by_side else map)(call, _by_size(samples)):
        calls[done.sample], reads = done, reads + done.reads
        report_progress("Calling strains", reads, len(calls) / len(samples))
    return [calls[name] for name in samples], caller.model


def demultiplexed_samples(demuxed: DemuxResult, folder: Path) -> dict[str, FileSets]:
    return {row.sample: [[folder / name for name in (row.r1, row.r2) if name]] for row in demuxed.samples}


def run_pool(
    settings: DemuxSettings,
    db: Database | PathName,
    output: PathName,
    *,
    model: Model | PathName | None = None,
    kind: str = DEFAULT_KIND,
    novel_distance: float = NOVEL_DISTANCE,
    evidence: bool = False,
    force: bool = False,
    threads: int | None = None,
) -> RunResult:
    """Demultiplex a pool, and call each sample's strains in the light of what leaks between samples."""
    calling = Calling(open_database(db, threads), model, kind, novel_distance, evidence)
    names, inputs = result_names(evidence=evidence, is_pool=True), [*settings.inputs, *calling.inputs]
    with staged_folder(output, "run", names, force=force, inputs=inputs) as folder, Workers(threads) as workers:
        return run_pool_into(folder, Path(output), settings, calling, workers)


def run_pool_into(folder: Path, home: Path, settings: DemuxSettings, calling: Calling, workers: Workers) -> RunResult:
    """`run_pool`, into a folder that the caller stages, and whose entries will move to `home`."""
    demuxed = demultiplex_into(settings, folder / READS_FOLDER, workers)
    write_for_other_tools(settings, folder / READS_FOLDER, home / READS_FOLDER)
    calls, model = _call_samples(calling, demultiplexed_samples(demuxed, folder / READS_FOLDER), folder, workers)
    result = conclude(calls, model, demuxed.leak.into_samples)
    write_results(result, folder)
    return RunResult(result, demuxed)


def run_samples(
    samples: PathName,
    db: Database | PathName,
    output: PathName,
    *,
    hopping_rate: float | None = None,
    blanks: str | Sequence[str] = (),
    model: Model | PathName | None = None,
    kind: str = DEFAULT_KIND,
    novel_distance: float = NOVEL_DISTANCE,
    evidence: bool = False,
    force: bool = False,
    threads: int | None = None,
) -> RunResult:
    """The same for reads already demultiplexed, listed in a table or found in a folder."""
    found, warnings = samples_from(samples)
    listed = {sample.name: sample.file_sets for sample in found}
    blanks = [blanks] if isinstance(blanks, str) else blanks
    check_hopping_rate(hopping_rate)
    if unknown := [name for name in blanks if name not in listed]:
        raise InputError(
            f"the blank {unknown[0]} is not among the samples", f"They are {some_of(listed)}.", file=samples
        )
    if hopping_rate is not None and blanks:
        raise InputError("leak is given twice", "Give either a hopping rate or blanks.")
    if hopping_rate is None and not blanks:
        hopping_rate = CAUTIOUS_HOPPING_RATE
        if len(listed) > 1:
            warnings.append(
                f"Carryover was judged at an assumed hopping rate of {hopping_rate:.0%}. Name a blank with --blank, "
                "or give --hopping-rate: 0 if the samples were never pooled."
            )
    calling = Calling(open_database(db, threads), model, kind, novel_distance, evidence)
    inputs = [samples, *(path for sample in found for path in sample.paths), *calling.inputs]
    staged = staged_folder(output, "run --samples", result_names(evidence=evidence), force=force, inputs=inputs)
    with staged as folder, Workers(threads) as workers:
        calls, used = _call_samples(calling, listed, folder, workers)
        if hopping_rate is None:
            hopping_rate, of_blanks = rate_from_blanks(calls, blanks)
            warnings += of_blanks
        result = conclude(calls, used, leak_between(calls, hopping_rate).into_samples, warnings)
        write_results(result, folder)
    return RunResult(result, None)
