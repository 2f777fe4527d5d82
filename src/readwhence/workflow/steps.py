"""The jobs. Each runs in the work folder, and reads and writes what its rule in the Snakefile says."""

import json
import shutil
import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pysam

from readwhence import demux
from readwhence.demux.summary import file_names
from readwhence.demux_job import write_for_other_tools
from readwhence.engine.workers import Workers
from readwhence.formats.sheets import UNDETERMINED
from readwhence.hmm.model_file import load_model, model_text
from readwhence.pipeline import caller_for_all, demultiplexed_samples, write_results
from readwhence.report.summaries import READS_FOLDER
from readwhence.strains.caller import FileSets
from readwhence.strains.calls import SampleCalls
from readwhence.strains.details import FOLDER_NAME as EVIDENCE_FOLDER
from readwhence.strains.results import conclude
from readwhence.workflow.plan import LAUNCH, PLAN, RESULTS, Plan

_DEMUX_MODEL, _ERROR_MODEL, _SAMPLES = Path("demux_model.json"), Path("error_model.json"), Path("samples.json")
_READS = RESULTS / READS_FOLDER


def _join_fastq(parts: list[Path], whole: Path) -> None:
    with whole.open("wb") as joined:
        for part in parts:
            with part.open("rb") as file:
                shutil.copyfileobj(file, joined)


class Steps:
    def __init__(self, workers: Workers) -> None:
        self._workers, self._plan = workers, Plan.from_text(PLAN.read_text())
        self._settings = self._plan.settings
        sys.argv = json.loads(LAUNCH.read_text())["command"]  # results record the user's command, not the job's

    @cached_property
    def _demux_model(self) -> demux.Model:
        return demux.Model.load(_DEMUX_MODEL)

    @cached_property
    def _samples(self) -> dict[str, FileSets]:
        return json.loads(_SAMPLES.read_text())

    def _summarise(self) -> demux.DemuxResult:
        tallies = (demux.Tally.load(f"tallies/{number}.json") for number in range(len(self._settings.files)))
        total = sum(tallies, demux.Tally.empty(self._demux_model.pool))
        return demux.summarise(self._settings, self._demux_model, total)

    def learn(self) -> None:
        demux.learn(self._settings, self._workers).save(_DEMUX_MODEL)

    def route(self, number: int) -> None:
        files, folder = self._settings.files[number], Path(f"parts/{number}")
        shutil.rmtree(folder, ignore_errors=True)  # of an attempt that was killed
        demux.route(self._settings, self._demux_model, files, folder, self._workers).save(f"tallies/{number}.json")

    def merge(self) -> None:
        shutil.rmtree(RESULTS, ignore_errors=True)
        _READS.mkdir(parents=True)
        pool = self._demux_model.pool
        for sample in [*pool.samples, UNDETERMINED]:
            for name in file_names(sample, pool.layout, self._settings):
                parts = [Path(f"parts/{number}", name) for number in range(len(self._settings.files))]
                if self._settings.output_format == "bam":
                    pysam.cat("--no-PG", "-o", str(_READS / name), *map(str, parts))
                else:
                    _join_fastq(parts, _READS / name)
        demuxed = self._summarise()
        demuxed.write(_READS)
        write_for_other_tools(self._settings, _READS, Path(self._plan.output, READS_FOLDER))
        _SAMPLES.write_text(json.dumps(demultiplexed_samples(demuxed, _READS), default=str))

    def train(self) -> None:
        caller = caller_for_all(self._plan.calling(self._workers.threads), self._samples, self._workers)
        _ERROR_MODEL.write_text(model_text(caller.model))

    def call(self, number: int) -> None:
        name, files = list(self._samples.items())[number]
        details = RESULTS / EVIDENCE_FOLDER / name
        shutil.rmtree(details, ignore_errors=True)
        if self._plan.evidence:
            details.parent.mkdir(exist_ok=True)
        caller = replace(self._plan, model=_ERROR_MODEL).calling(self._workers.threads).caller()
        calls = caller.call(name, files, self._workers, details if self._plan.evidence else None)
        Path(f"calls/{number}.json").write_text(json.dumps(calls.to_json()))

    def conclude(self) -> None:
        texts = (Path(f"calls/{number}.json").read_text() for number in range(len(self._samples)))
        calls = [SampleCalls.from_json(json.loads(text)) for text in texts]
        write_results(conclude(calls, load_model(_ERROR_MODEL), self._summarise().leak.into_samples), RESULTS)
