"""The jobs. Each runs in the work folder, and reads and writes what its rule in the Snakefile says."""

import json
import shutil
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pysam

from readwhence import demux
from readwhence.demux.survey import Survey
from readwhence.engine.workers import Workers
from readwhence.formats.read_kinds import ReadKind
from readwhence.formats.samples import Sample
from readwhence.hmm.model_file import model_from_json, model_text
from readwhence.jobs.calling import Caller
from readwhence.jobs.demux import write_for_other_tools
from readwhence.jobs.strains import Demultiplexed, conclude_run, demultiplexed_samples
from readwhence.report.summaries import COMPARISON_FOLDER, READS_FOLDER
from readwhence.strains.calls import SampleCalls
from readwhence.strains.details import FOLDER_NAME as EVIDENCE_FOLDER
from readwhence.variants.files import PROFILES_FOLDER, VARIANTS_FOLDER
from readwhence.workflow.plan import LAUNCH, PLAN, RESULTS, SAMPLES, Plan, samples_text

_ERROR_MODELS = Path("error_models.json")
_READS = RESULTS / READS_FOLDER


def _join_fastq(parts: list[Path], whole: Path) -> None:
    with whole.open("wb") as joined:
        for part in parts:
            with part.open("rb") as file:
                shutil.copyfileobj(file, joined)


class Steps:
    def __init__(self, workers: Workers) -> None:
        self._workers, self._plan = workers, Plan.from_text(PLAN.read_text())
        sys.argv = json.loads(LAUNCH.read_text())["command"]  # results record the user's command, not the job's

    @property
    def _settings(self) -> demux.DemuxSettings:
        assert self._plan.settings, "only a pool has these jobs"
        return self._plan.settings

    @cached_property
    def _samples(self) -> list[Sample]:
        return [Sample(*each) for each in json.loads(SAMPLES.read_text())]

    def _of_each_file_set(self, folder: str) -> Iterator[Any]:
        return (json.loads(Path(f"{folder}/{number}.json").read_text()) for number in range(len(self._settings.files)))

    def _summarise(self) -> demux.DemuxResult:
        total = demux.Tally()
        for content in self._of_each_file_set("tallies"):
            total.add(demux.Tally.from_json(content))
        return demux.summarise(self._settings, demux.sheet_of(self._settings), total)

    def survey(self, number: int) -> None:
        survey = demux.survey_file_set(self._settings, number, self._workers)
        Path(f"surveys/{number}.json").write_text(json.dumps(survey.to_json()))

    def route(self, number: int) -> None:
        folder = Path(f"parts/{number}")
        shutil.rmtree(folder, ignore_errors=True)  # of an attempt that was killed
        surveys = [Survey.from_json(content) for content in self._of_each_file_set("surveys")]
        tally = demux.route_file_set(self._settings, number, surveys, folder, self._workers)
        Path(f"tallies/{number}.json").write_text(json.dumps(tally.to_json()))

    def merge(self) -> None:
        shutil.rmtree(RESULTS, ignore_errors=True)
        _READS.mkdir(parents=True)
        folders = [Path(f"parts/{number}") for number in range(len(self._settings.files))]
        for name in sorted({path.relative_to(folder) for folder in folders for path in folder.rglob("[!.]*")}):
            parts = [folder / name for folder in folders if (folder / name).exists()]
            if parts[0].is_dir():
                (_READS / name).mkdir()
                continue
            if self._settings.output_format == "bam":
                pysam.cat("--no-PG", "-o", str(_READS / name), *map(str, parts))
            else:
                _join_fastq(parts, _READS / name)
        demuxed = self._summarise()
        demuxed.write(_READS)
        write_for_other_tools(self._settings, _READS, Path(self._plan.output, READS_FOLDER))
        SAMPLES.write_text(samples_text(demultiplexed_samples(demuxed, _READS)))

    def train(self) -> None:
        """Every sample is called anew after this, so what earlier calls left must go."""
        RESULTS.mkdir(exist_ok=True)
        for name in (PROFILES_FOLDER, VARIANTS_FOLDER, EVIDENCE_FOLDER, COMPARISON_FOLDER):
            shutil.rmtree(RESULTS / name, ignore_errors=True)
        caller = self._plan.caller(self._workers.threads)
        caller.learn(self._samples, self._workers)
        _ERROR_MODELS.write_text(
            json.dumps([(kind, json.loads(model_text(each))) for kind, each in caller.models.items()])
        )

    def _trained_caller(self) -> Caller:
        caller = self._plan.caller(self._workers.threads)
        caller.models = {ReadKind(*kind): model_from_json(each) for kind, each in json.loads(_ERROR_MODELS.read_text())}
        return caller

    def call(self, number: int) -> None:
        sample, wants_evidence = self._samples[number], self._plan.options.evidence
        details = RESULTS / EVIDENCE_FOLDER / sample.name
        shutil.rmtree(details, ignore_errors=True)
        if wants_evidence:
            details.parent.mkdir(exist_ok=True)
        calls = self._trained_caller().call(sample, self._workers, RESULTS, details if wants_evidence else None)
        Path(f"calls/{number}.json").write_text(json.dumps(calls.to_json()))

    def conclude(self) -> None:
        texts = (Path(f"calls/{number}.json").read_text() for number in range(len(self._samples)))
        calls = [SampleCalls.from_json(json.loads(text)) for text in texts]
        plan, caller = self._plan, self._trained_caller()
        if plan.samples:
            Demultiplexed.listed_in(plan.samples, plan.hopping_rate, plan.blanks).conclude(
                RESULTS, calls, caller, self._workers
            )
        else:
            conclude_run(RESULTS, calls, caller, self._summarise().leak.into_samples, self._workers, plan.blanks)
