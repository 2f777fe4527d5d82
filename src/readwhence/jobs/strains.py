"""The stages joined: strains of one sample, of a pool, or of samples that are already demultiplexed."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from readwhence.compare.results import ComparisonResult
from readwhence.defaults import NOVEL_DISTANCE
from readwhence.demux import DemuxResult, DemuxSettings, checked_sheet, demultiplex_into
from readwhence.demux.leak import CAUTIOUS_HOPPING_RATE
from readwhence.demux.settings import check_hopping_rate
from readwhence.engine.progress import report_progress
from readwhence.engine.workers import Workers
from readwhence.errors import InputError, some_of
from readwhence.formats.samples import Sample, sample_from, samples_from
from readwhence.formats.staging import PathName, staged_folder
from readwhence.hmm.kinds import DEFAULT_KIND
from readwhence.hmm.model import Model
from readwhence.index.database import Database, open_database
from readwhence.jobs.assumed_leak import leak_between, rate_from_blanks
from readwhence.jobs.calling import Caller, CallingOptions
from readwhence.jobs.comparing import MOST_SAMPLES_IN_RUN, Inputs, compare_into
from readwhence.jobs.demux import write_for_other_tools
from readwhence.report.multiqc import write_strain_sections
from readwhence.report.page import REPORT_NAME, write_report
from readwhence.report.summaries import COMPARISON_FOLDER, QC_FOLDER, READS_FOLDER, read_summary
from readwhence.strains.calls import SampleCalls
from readwhence.strains.carryover import LeakModel
from readwhence.strains.details import FOLDER_NAME as EVIDENCE_FOLDER
from readwhence.strains.results import SAMPLES_NAME, SUMMARY_NAME, TABLE_NAME, Finding, StrainsResult, conclude
from readwhence.variants.files import PROFILES_FOLDER, VARIANTS_FOLDER, drop_carryover, profile_path

log = logging.getLogger(__name__)

_NOT_COMPARED = (
    f"Over {MOST_SAMPLES_IN_RUN:,} samples hold one species, so they were not compared. "
    "For their distances and clusters, give this folder to `readwhence compare`."
)


@dataclass(frozen=True)
class RunResult:
    strains: StrainsResult
    demux: DemuxResult | None  # None for samples that came demultiplexed
    comparison: ComparisonResult | None  # None if the samples were too many

    @property
    def findings(self) -> list[Finding]:
        return self.strains.findings


def result_names(*, evidence: bool, is_run: bool = False, is_pool: bool = False) -> list[str]:
    """The entries of a folder of results. The last marks a finished run."""
    optional = {READS_FOLDER: is_pool, EVIDENCE_FOLDER: evidence, COMPARISON_FOLDER: is_run or is_pool}
    folders = [*(name for name in optional if optional[name]), PROFILES_FOLDER, VARIANTS_FOLDER, QC_FOLDER]
    return [*folders, REPORT_NAME, SUMMARY_NAME, SAMPLES_NAME, TABLE_NAME]


def _write_strains(result: StrainsResult, folder: Path, already_logged: Collection[str]) -> None:
    for warning in result.warnings:
        if warning not in already_logged:
            log.warning("%s", warning)
    result.write(folder)
    drop_carryover(folder, result.findings)
    write_strain_sections(read_summary(folder / SUMMARY_NAME), folder / QC_FOLDER)


def conclude_run(
    folder: Path,
    calls: Sequence[SampleCalls],
    caller: Caller,
    leak: LeakModel,
    workers: Workers,
    blanks: Collection[str],
    warnings: Sequence[str] = (),
) -> RunResult:
    """Judge the samples' calls together, compare their strains, and write all but their own files."""
    by_species = Counter(species for sample in calls for species in {call.species for call in sample.calls})
    is_compared = max(by_species.values(), default=0) <= MOST_SAMPLES_IN_RUN
    if not is_compared:
        warnings = [*warnings, _NOT_COMPARED]
    result, comparison = conclude(calls, caller.main_model, leak, warnings, blanks), None
    _write_strains(result, folder, caller.database.warnings)
    if is_compared:
        (folder / COMPARISON_FOLDER).mkdir(exist_ok=True)
        profiles = [profile_path(folder, sample.sample) for sample in calls]
        comparison = compare_into(folder / COMPARISON_FOLDER, Inputs(profiles), workers)
    write_report(folder)
    return RunResult(result, None, comparison)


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
    options = CallingOptions(model, kind, novel_distance, evidence)
    caller, (given, warnings) = (
        Caller(open_database(db, threads), options, is_run=False),
        sample_from(reads, mates, sample),
    )
    with Workers(threads) as workers:
        if output is None:
            if evidence:
                raise InputError("evidence needs an output folder")
            return conclude([caller.call(given, workers, task="Mapping")], caller.main_model, warnings=warnings)
        names, inputs = result_names(evidence=evidence), [*given.paths, *caller.inputs]
        with staged_folder(output, "strains", names, force=force, inputs=inputs) as folder:
            calls = caller.call(given, workers, folder, folder / EVIDENCE_FOLDER if evidence else None, "Mapping")
            result = conclude([calls], caller.main_model, warnings=warnings)
            _write_strains(result, folder, caller.database.warnings)
            write_report(folder)
    return result


def _call_samples(caller: Caller, samples: Sequence[Sample], folder: Path, workers: Workers) -> list[SampleCalls]:
    """Many samples get a thread each, so that no thread waits while a sample's calls are worked out."""
    caller.learn(samples, workers)
    details = folder / EVIDENCE_FOLDER if caller.options.evidence else None
    if details:
        details.mkdir()
    side_by_side = len(samples) >= 2 * workers.threads

    def call(sample: Sample) -> SampleCalls:
        return caller.call(sample, Workers(1) if side_by_side else workers, folder, details and details / sample.name)

    calls, reads = {}, 0
    largest_first = sorted(samples, key=lambda sample: -sum(Path(path).stat().st_size for path in sample.paths))
    for done in (workers.map if side_by_side else map)(call, largest_first):
        calls[done.sample], reads = done, reads + done.reads
        report_progress("Calling strains", reads, len(calls) / len(samples))
    return [calls[sample.name] for sample in samples]


def demultiplexed_samples(demuxed: DemuxResult, folder: Path) -> list[Sample]:
    return [
        Sample(row.sample, [[folder / name for name in (files.r1, files.r2) if name] for files in row.files])
        for row in demuxed.samples
    ]


def checked_blanks(blanks: str | Sequence[str], samples: Collection[str], listed_in: PathName | None) -> list[str]:
    names = [blanks] if isinstance(blanks, str) else list(blanks)
    if unknown := [name for name in names if name not in samples]:
        raise InputError(
            f"the blank {unknown[0]} is not among the samples", f"They are {some_of(samples)}.", file=listed_in
        )
    return names


def run_pool(
    settings: DemuxSettings,
    db: Database | PathName,
    output: PathName,
    *,
    blanks: str | Sequence[str] = (),
    model: Model | PathName | None = None,
    kind: str = DEFAULT_KIND,
    novel_distance: float = NOVEL_DISTANCE,
    evidence: bool = False,
    force: bool = False,
    threads: int | None = None,
) -> RunResult:
    """Demultiplex a pool, and call each sample's strains in the light of what leaks between samples."""
    caller = Caller(open_database(db, threads), CallingOptions(model, kind, novel_distance, evidence))
    names, inputs = result_names(evidence=evidence, is_pool=True), [*settings.inputs, *caller.inputs]
    with staged_folder(output, "run", names, force=force, inputs=inputs) as folder, Workers(threads) as workers:
        return run_pool_into(folder, Path(output), settings, caller, workers, blanks)


def run_pool_into(
    folder: Path, home: Path, settings: DemuxSettings, caller: Caller, workers: Workers, blanks: str | Sequence[str]
) -> RunResult:
    """`run_pool`, into a folder that the caller stages, and whose entries will move to `home`."""
    sheet = checked_sheet(settings, workers)
    blanks = checked_blanks(blanks, sheet.samples, settings.sheet)
    demuxed = demultiplex_into(settings, folder / READS_FOLDER, workers, sheet)
    write_for_other_tools(settings, folder / READS_FOLDER, home / READS_FOLDER)
    calls = _call_samples(caller, demultiplexed_samples(demuxed, folder / READS_FOLDER), folder, workers)
    return replace(conclude_run(folder, calls, caller, demuxed.leak.into_samples, workers, blanks), demux=demuxed)


@dataclass(frozen=True)
class Demultiplexed:
    """Samples that come demultiplexed, and what is known of the leak between them."""

    samples: list[Sample]
    hopping_rate: float | None  # None if the blanks are to measure it
    blanks: list[str]
    warnings: list[str]

    @classmethod
    def listed_in(cls, source: PathName, hopping_rate: float | None, blanks: str | Sequence[str]) -> "Demultiplexed":
        samples, warnings = samples_from(source)
        check_hopping_rate(hopping_rate)
        blanks = checked_blanks(blanks, [sample.name for sample in samples], source)
        if hopping_rate is not None and blanks:
            raise InputError("leak is given twice", "Give either a hopping rate or blanks.")
        if hopping_rate is None and not blanks:
            hopping_rate = CAUTIOUS_HOPPING_RATE
            if len(samples) > 1:
                warnings.append(
                    f"Carryover was judged at an assumed hopping rate of {hopping_rate:.0%}. Name a blank with "
                    "--blank, or give --hopping-rate: 0 if the samples were never pooled."
                )
        return cls(samples, hopping_rate, blanks, warnings)

    @property
    def paths(self) -> list[PathName]:
        return [path for sample in self.samples for path in sample.paths]

    def conclude(self, folder: Path, calls: Sequence[SampleCalls], caller: Caller, workers: Workers) -> RunResult:
        rate, of_blanks = rate_from_blanks(calls, self.blanks) if self.hopping_rate is None else (self.hopping_rate, [])
        leak = leak_between(calls, rate).into_samples
        return conclude_run(folder, calls, caller, leak, workers, self.blanks, [*self.warnings, *of_blanks])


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
    given = Demultiplexed.listed_in(samples, hopping_rate, blanks)
    caller = Caller(open_database(db, threads), CallingOptions(model, kind, novel_distance, evidence))
    names, inputs = result_names(evidence=evidence, is_run=True), [samples, *given.paths, *caller.inputs]
    with (
        staged_folder(output, "run --samples", names, force=force, inputs=inputs) as folder,
        Workers(threads) as workers,
    ):
        return given.conclude(folder, _call_samples(caller, given.samples, folder, workers), caller, workers)
