"""Calling the strains of samples, with all that they can share made once."""

import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from readwhence.defaults import NOVEL_DISTANCE
from readwhence.engine.arrays import Ints
from readwhence.engine.workers import Step, Workers
from readwhence.errors import InputError
from readwhence.formats.batch import LENGTH, Mates
from readwhence.formats.samples import opened
from readwhence.formats.staging import PathName
from readwhence.formats.stream import STANDARD_STREAM, input_name, open_input
from readwhence.hmm.kinds import DEFAULT_KIND
from readwhence.hmm.model import Model
from readwhence.index.database import MAX_MAPPED_AT_ONCE, Database
from readwhence.mapping.mapper import Mapper
from readwhence.mapping.reference import Reference, prepare
from readwhence.mapping.training import Training, count_bases, learn, take_sample
from readwhence.strains.calls import SampleCalls, detection_depth, find_strains
from readwhence.strains.details import write_details
from readwhence.strains.evidence import Evidence, gather, join_evidence
from readwhence.strains.foreign import of_known_species
from readwhence.strains.screen import Pass, screen
from readwhence.strains.sites import differences
from readwhence.strains.species import Sample

FileSets = Sequence[Sequence[PathName]]  # each is reads, or reads and their mates

# Divergence learned from other species or other samples must not blunt the difference between strains.
_MOST_DIVERGENCE = 0.001

_EQUALS_OMITTED = (
    f"over {MAX_MAPPED_AT_ONCE} genomes fit the reads equally by their sketches, and only so many are compared. "
    "Others may fit as well as the one named: see its snp_distance_high."
)
_UNTRAINED = "base qualities are taken at face value, because no read that was tried for training maps confidently."


def batches_of(file_sets: FileSets, workers: Workers, task: str, *steps: Step) -> Iterator[Any]:
    """`ReadFiles.batches`, over all the files of a sample."""
    for files in opened(file_sets):
        yield from files.batches(workers, task, *steps)


@contextmanager
def _rereadable(file_sets: FileSets) -> Iterator[tuple[FileSets, dict[str, str]]]:
    """The same files, with copies in place of pipes; and the name that the user knows each copy by."""
    pipes = [path for paths in file_sets for path in paths if path == STANDARD_STREAM or not Path(path).is_file()]
    if not pipes:
        yield file_sets, {}
        return
    # One program may be feeding both mates, so they are copied at the same time.
    with Workers(2) as workers, TemporaryDirectory(prefix="readwhence-") as folder, ExitStack() as stack:
        sources = {pipe: stack.enter_context(open_input(pipe)) for pipe in pipes}
        copies = {pipe: str(Path(folder, f"pipe{number}")) for number, pipe in enumerate(pipes)}

        def copy(pipe: PathName) -> None:
            with Path(copies[pipe]).open("wb") as file:
                shutil.copyfileobj(sources[pipe], file)

        list(workers.map(copy, pipes))
        known_as = {copies[pipe]: input_name(pipe) for pipe in pipes}
        try:
            yield [[copies.get(path, path) for path in paths] for paths in file_sets], known_as
        except InputError as error:
            for name, pipe_name in known_as.items():
                error.cause = error.cause.replace(name, pipe_name)
                error.file = pipe_name if error.file == name else error.file
            raise


def _examine(mapper: Mapper, mates: Mates) -> tuple[Evidence, int, int]:
    return gather(mapper.place(mates), mapper.reference.strands), mates[0].size, count_bases(mates)


def _with_mates(evidence: Evidence, mates: int) -> Evidence:
    """Among pairs, a single read counts as a pair whose second mate is unmapped."""
    missing = mates - evidence.starts.shape[1]
    if not missing:
        return evidence
    room = ((0, 0), (0, missing), (0, 0))
    starts, is_unique, aligned = (np.pad(a, room) for a in (evidence.starts, evidence.is_unique, evidence.aligned))
    return evidence._replace(starts=starts, is_unique=is_unique, aligned=aligned)


def _as_pairs(mates: Mates) -> Mates:
    """Single reads get empty mates."""
    if len(mates) == 2:
        return mates
    empty = mates[0]._replace(fields=mates[0].fields.copy())
    empty.fields[:, LENGTH] = 0
    return mates[0], empty


class Caller:
    """Without a model, it learns one from the first sample that it is given."""

    def __init__(
        self,
        database: Database,
        model: Model | None = None,
        kind: str = DEFAULT_KIND,
        novel_distance: float = NOVEL_DISTANCE,
    ) -> None:
        self.database, self._model, self._kind, self._novel_distance = database, model, kind, novel_distance
        self.is_screened = len(database.genomes) > MAX_MAPPED_AT_ONCE
        self._lock = threading.Lock()

    @property
    def model(self) -> Model:
        return self._model or Model()

    def reference_for(self, over_batches: Pass, workers: Workers) -> Reference:
        return self._screen(over_batches, workers)[0]

    def _screen(self, over_batches: Pass, workers: Workers) -> tuple[Reference, bool]:
        """The genomes that can matter, and whether others that fit as well were left out."""
        chosen, omits_equals = screen(self.database, over_batches, workers) if self.is_screened else (None, False)
        with self._lock:
            return prepare(self.database, workers, chosen), omits_equals

    def call(
        self, name: str, file_sets: FileSets, workers: Workers, details: Path | None = None, task: str = ""
    ) -> SampleCalls:
        """`details` is a folder for the evidence."""
        with ExitStack() as stack:
            known_as: dict[str, str] = {}
            if details or self.is_screened:
                file_sets, known_as = stack.enter_context(_rereadable(file_sets))
            reference, omits_equals = self._screen(
                partial(batches_of, file_sets, workers, task and "Screening"), workers
            )
            evidence, reads, bases, of_files = self._gather(reference, file_sets, workers, task)
            warnings = {warning: [known_as.get(file, file) for file in files] for warning, files in of_files.items()}
            if evidence is None:
                return SampleCalls(name, 0, 0, None, [], [], warnings, self.database.warnings)
            if omits_equals:
                warnings[_EQUALS_OMITTED] = []
            if not self.model.training_reads:
                warnings[_UNTRAINED] = []
            sample = Sample(evidence, reference, self.model, lambda genome: self._differences(reference, genome))
            is_known = of_known_species(evidence, self.model.context) if len(evidence.best) else np.zeros(0, bool)
            found, covariance = find_strains(sample, is_known, self._novel_distance)
            if details:
                steps = [_as_pairs] if evidence.starts.shape[1] == 2 else []
                batches = batches_of(file_sets, workers, task and "Writing", *steps)
                write_details(details, sample, is_known, found, reads, batches)
        calls, typical = [call for call, _ in found], np.median([genome.length for genome in self.database.genomes])
        unmatched = reads - round(sum(call.reads for call in calls))
        depth = detection_depth(bases / reads, float(typical))
        return SampleCalls(name, reads, unmatched, depth, calls, covariance.tolist(), warnings, self.database.warnings)

    def _gather(
        self, reference: Reference, file_sets: FileSets, workers: Workers, task: str
    ) -> tuple[Evidence | None, int, int, dict[str, list[str]]]:
        """The evidence, the numbers of reads and bases, and the files that each warning of reading is about."""
        warnings: dict[str, list[str]] = {}
        results: list[tuple[Evidence, int, int]] = []
        for files in opened(file_sets):
            self._model = model = self._model or learn(
                reference, take_sample(files.first_batches()), workers, Training(self._kind)
            )
            divergence = min(model.context.substitution_divergence, _MOST_DIVERGENCE)
            model = replace(model, context=replace(model.context, substitution_divergence=divergence))
            results += files.batches(workers, task, partial(_examine, Mapper(reference, model)))
            for warning, names in files.files_by_warning.items():
                warnings.setdefault(warning, []).extend(names)
        if not results:
            return None, 0, 0, warnings
        parts, sizes, bases = zip(*results, strict=True)
        mates = max(part.starts.shape[1] for part in parts)
        return join_evidence([_with_mates(part, mates) for part in parts], sizes), sum(sizes), sum(bases), warnings

    def _differences(self, reference: Reference, genome: int) -> list[Ints]:
        with self._lock:
            if genome not in reference.differences:
                reference.differences[genome] = differences(reference, genome)
            return reference.differences[genome]
