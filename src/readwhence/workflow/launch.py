"""Starting or resuming Snakemake in a work folder, and moving its results into place."""

import fcntl
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO, NamedTuple

from readwhence.demux import checked_sheet
from readwhence.engine.cpus import usable_cpus
from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.formats.staging import PathName, staged_folder
from readwhence.jobs.strains import Demultiplexed, checked_blanks, result_names
from readwhence.report.summaries import demux_summary, read_summary
from readwhence.strains.results import SUMMARY_NAME, Finding, StrainsResult
from readwhence.strains.verdicts import Verdict
from readwhence.workflow.plan import LAUNCH, PLAN, RESULTS, SAMPLES, Plan, samples_text

log = logging.getLogger(__name__)

WORK_FOLDER = "unfinished"
# All that the launch, the Snakefile's jobs and Snakemake itself put in the work folder.
_WORK_SUBFOLDERS = (".snakemake", "logs", "surveys", "parts", "tallies", "calls", RESULTS)
_WORK_FILES = ("pool.stamp", "references.stamp", "error_models.json", SAMPLES, LAUNCH, PLAN)
_HERE = Path(__file__).parent


class _Given(NamedTuple):
    """A pool, or samples that come demultiplexed. It is checked before any job starts."""

    inputs: Sequence[PathName]
    samples: int
    file_sets: int = 0  # of a pool
    listing: str = ""  # the other samples' files, for the jobs

    @classmethod
    def of(cls, plan: Plan) -> "_Given":
        if plan.settings:
            names = checked_sheet(plan.settings, Workers(1)).samples
            checked_blanks(plan.blanks, names, plan.settings.sheet)
            return cls(plan.settings.inputs, len(names), len(plan.settings.files))
        given = Demultiplexed.listed_in(Path(str(plan.samples)).absolute(), plan.hopping_rate, plan.blanks)
        return cls(given.paths, len(given.samples), listing=samples_text(given.samples))


def run_workflow(
    plan: Plan, options: Sequence[str] = (), *, slurm: bool = False, force: bool = False, threads: int | None = None
) -> StrainsResult:
    """`options` go to Snakemake. The work folder stays until the results are in place."""
    if not find_spec("snakemake"):
        raise InputError("the workflow needs Snakemake", "Install it with: pip install 'readwhence[workflow]'")
    caller, output = plan.caller(threads), Path(plan.output)
    given, work = _Given.of(plan), output / WORK_FOLDER
    inputs = [*given.inputs, *caller.inputs]
    for path in inputs:
        if not Path(path).is_file():
            raise InputError("jobs cannot share a pipe", "Give the workflow files, or use `run`.", file=path)
    names = result_names(evidence=plan.options.evidence, is_run=True, is_pool=bool(plan.settings))
    with staged_folder(
        output, "run" if plan.settings else "run --samples", names, force=force, inputs=inputs
    ) as folder:
        _write_plan(plan, work, force)
        _stamp(work / "pool.stamp", given.inputs)
        _stamp(work / "references.stamp", caller.inputs)
        if given.listing:
            _write_if_changed(work / SAMPLES, given.listing)
        launch = {"command": sys.argv, "python": sys.executable, "samples": given.samples, "file_sets": given.file_sets}
        (work / LAUNCH).write_text(json.dumps(launch))
        if _snakemake(work, options, slurm, threads) or not (work / RESULTS / names[-1]).exists():
            remedy = f"The same command resumes it. The jobs' logs are in {work / 'logs'}."
            raise InputError("the workflow did not finish", remedy)
        for entry in list((work / RESULTS).iterdir()):
            entry.rename(folder / entry.name)
    _clear_away(work)
    strains = read_summary(output / SUMMARY_NAME)
    for warning in (demux_summary(output) or {}).get("warnings", []) + strains["warnings"]:
        log.warning("%s", warning)
    findings, verdicts = [Finding(**row) for row in strains["findings"]], [Verdict(**row) for row in strains["samples"]]
    return StrainsResult(findings, verdicts, strains["warnings"], strains["model_kind"], strains["error_profile"])


def _clear_away(work: Path) -> None:
    for name in _WORK_SUBFOLDERS:
        shutil.rmtree(work / name, ignore_errors=True)
    with suppress(OSError):
        for name in _WORK_FILES:
            (work / name).unlink(missing_ok=True)
        work.rmdir()  # stays if it holds anything of the user's


def _holds_plan(work: Path) -> bool:
    try:
        return json.loads((work / PLAN).read_bytes()).keys() >= {"settings", "db", "output"}
    except (OSError, ValueError, AttributeError):
        return False


def _stamp(stamp: Path, paths: Sequence[PathName]) -> None:
    """Keep a file that changes when any of these does."""
    statuses = (Path(path).stat() for path in paths)
    _write_if_changed(stamp, json.dumps([(status.st_size, status.st_mtime_ns) for status in statuses]))


def _write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def _write_plan(plan: Plan, work: Path, force: bool) -> None:
    """Every job depends on the plan, so an unchanged one is left untouched, and a new one starts them all anew."""
    if _holds_plan(work):
        if (work / PLAN).read_text() == plan.to_text():
            return
        if not force:
            remedy = "Repeat its command to resume it, or start anew with --force."
            raise InputError("an unfinished workflow has other settings", remedy, file=work)
    elif work.exists() and any(work.iterdir()):
        raise InputError("the workflow needs this name for its work folder", "Choose another output.", file=work)
    work.mkdir(exist_ok=True)
    (work / PLAN).write_text(plan.to_text())


def _snakemake(work: Path, options: Sequence[str], slurm: bool, threads: int | None) -> int:
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(_HERE / "Snakefile")]
    command += ["--directory", str(work.resolve())]
    command += ["--rerun-incomplete", "--keep-going", "--show-failed-logs", "--rerun-triggers", "mtime"]
    if slurm:
        command += ["--profile", str(_HERE / "slurm"), *(["--max-threads", str(threads)] if threads else [])]
    else:
        command += ["--cores", str(threads or usable_cpus())]
    if not log.isEnabledFor(logging.INFO):
        command += ["--quiet", "all"]
    with (work / PLAN).open("r+b") as plan:
        if "{" in str(work.resolve()):  # Snakemake would read the path of its locks as a pattern with wildcards
            command += ["--nolock"]
            _lock(plan, work)
        return _run_to_its_end([*command, *options])


def _lock(file: BinaryIO, work: Path) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise InputError("another workflow is running here", "Wait for it to end.", file=work) from error


def _run_to_its_end(command: list[str]) -> int:
    # In its own group it gets one interrupt, from us, on which it cancels its jobs and unlocks the folder.
    with subprocess.Popen(command, stdout=sys.stderr, process_group=0) as snakemake:
        try:
            return snakemake.wait()
        except BaseException:
            os.killpg(snakemake.pid, signal.SIGINT)
            raise
