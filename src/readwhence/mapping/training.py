"""Training: align a sample of reads, count, and repeat."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from readwhence.engine.arrays import Floats, starts_of
from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.formats.batch import LENGTH, Mates
from readwhence.formats.staging import PathName
from readwhence.hmm import context_training
from readwhence.hmm.kinds import DEFAULT_KIND, DEFAULT_MAX_ORDER, DEFAULT_MIN_COUNT, FIXED_ORDERS, HIGHEST_ORDER, KINDS
from readwhence.hmm.model import Inserts, Model
from readwhence.hmm.model_file import load_model
from readwhence.hmm.paper import PaperModel
from readwhence.hmm.paths import END_ROW, FIRST_ROW, FIRST_STEP, READ, Paths
from readwhence.hmm.reads import Reads
from readwhence.index.database import Database
from readwhence.mapping.mapper import BestAlignments, Mapper
from readwhence.mapping.pairs import LONGEST_INSERT
from readwhence.mapping.reference import Reference

log = logging.getLogger(__name__)

SAMPLE_BASES = 5_000_000
CONFIDENT_MAPQ = 30  # the paper's mismap probability of 0.001
_PAPER_LENGTH, _PAPER_ROUNDS, _PAPER_LEAST_GAIN = 150, 5, 0.8
_CONTEXT_ROUNDS = (4, 2, 1)  # a round uses one read in so many: early ones only have to find the platform
_FEW_BASES = 1_000_000


@dataclass(frozen=True)
class Training:
    kind: str = DEFAULT_KIND
    max_order: int = DEFAULT_MAX_ORDER
    min_count: int = DEFAULT_MIN_COUNT

    def __post_init__(self) -> None:
        if self.kind not in KINDS or not 0 <= self.max_order <= HIGHEST_ORDER:
            raise InputError(f"the kind must be one of {', '.join(KINDS)}, and the order from 0 to {HIGHEST_ORDER}")


def count_bases(mates: Mates) -> int:
    return sum(int(batch.fields[:, LENGTH].sum()) for batch in mates)


def take_sample(batches: Iterable[Mates], max_reads: int | None = None) -> list[Mates]:
    """The first `max_reads`, or as many as hold SAMPLE_BASES."""
    sample, left = [], max_reads or SAMPLE_BASES
    for mates in batches:
        sizes = np.ones(mates[0].size) if max_reads else sum(batch.fields[:, LENGTH].clip(20) for batch in mates)
        wanted = int(np.searchsorted(np.cumsum(sizes), left)) + 1
        sample.append(tuple(batch.rows(slice(wanted)) for batch in mates))
        if (left := left - int(np.sum(sizes))) <= 0:
            break
    return sample


def _paths(batches: list[BestAlignments], reference: Reference) -> tuple[Paths, Floats]:
    """The confidently placed reads of all the batches, and their fits."""
    columns = ("read", "first_row", "end_row", "start", "end", "first_step", "steps")
    tables, fits, reads, steps = [], [], 0, 0
    for placed in batches:
        hits = placed.hits[placed.hits["quality"] >= CONFIDENT_MAPQ]
        tables.append(np.column_stack([hits[name] for name in columns]))
        tables[-1][:, [READ, FIRST_STEP]] += reads, steps
        fits.append(hits["fit"])
        reads, steps = reads + len(placed.reads.bounds), steps + len(placed.steps)
    codes, contexts, bounds = zip(*(placed.reads for placed in batches), strict=True)
    bounds = tuple(part + start for part, start in zip(bounds, starts_of([len(part) for part in codes]), strict=False))
    joined = Reads(*map(np.concatenate, (codes, contexts, bounds)))
    all_steps = np.concatenate([placed.steps for placed in batches])
    return Paths(joined, reference.strands.bases, all_steps, np.concatenate(tables)), np.concatenate(fits)


def _learn_inserts(batches: list[BestAlignments], reference: Reference, otherwise: Inserts) -> Inserts:
    sizes = []
    for placed in batches:
        first, second = placed.hits[(placed.hits["steps"] > 0).all(axis=1)].T
        facing = first["strand"] + second["strand"] == len(reference.strands.table) - 1
        sizes.append((len(reference.strands.bases) - first["start"] - second["start"])[facing])
    seen = np.concatenate(sizes)
    seen = seen[(seen > 0) & (seen <= LONGEST_INSERT)]
    if len(seen) < 20:
        return otherwise
    middle, high = np.log(np.quantile(seen, [0.5, 0.977]))  # two deviations apart; only the long side is tested
    return Inserts(float(middle), max(float(high - middle) / 2, 0.08))


class _Trainer:
    def __init__(self, reference: Reference, sample: list[Mates], workers: Workers) -> None:
        self._reference, self._sample, self._workers = reference, sample, workers

    def _place(self, model: Model, one_in: int = 1) -> list[BestAlignments]:
        step = min(one_in, sum(map(count_bases, self._sample)) // _FEW_BASES + 1)
        parts = (slice(0, None, 2 * step), slice(step, None, 2 * step))  # halves, to keep two threads busy
        pieces = [tuple(batch.rows(part) for batch in mates) for mates in self._sample for part in parts]
        return list(chain.from_iterable(self._workers.map(Mapper(self._reference, model).best_alignments, pieces)))

    def context(self) -> tuple[Model, Paths]:
        model = Model()
        for one_in in _CONTEXT_ROUNDS:
            batches = self._place(model, one_in)
            paths, _ = _paths(batches, self._reference)
            if len(paths.table):
                model = replace(model, context=context_training.refit(model.context, paths))
            if len(self._sample[0]) == 2:
                model = replace(model, inserts=_learn_inserts(batches, self._reference, model.inserts))
        profile = context_training.error_profile(model.context, paths)
        return replace(model, training_reads=len(paths.table), error_profile=profile), paths

    def paper(self, model: Model, paths: Paths, training: Training) -> Model:
        """Maximum likelihood from `paths`, then Viterbi re-estimation."""
        is_fixed = training.kind in FIXED_ORDERS
        paper = PaperModel.empty(
            FIXED_ORDERS.get(training.kind, training.max_order), 0 if is_fixed else training.min_count
        )
        lengths = paths.table[:, END_ROW] - paths.table[:, FIRST_ROW]
        least = min(_PAPER_LENGTH, int(np.median(lengths)) - 1)  # shorter reads than the paper's must train too

        def refit(paths: Paths) -> Model:
            long = paths.table[paths.table[:, END_ROW] - paths.table[:, FIRST_ROW] > least]
            return replace(
                model, kind=training.kind, paper=paper.refit(paths._replace(table=long)), training_reads=len(long)
            )

        trained, total = refit(paths), -np.inf
        for _ in range(_PAPER_ROUNDS):
            paths, fits = _paths(self._place(trained), self._reference)
            if fits.sum() - total < _PAPER_LEAST_GAIN:
                break
            trained, total = refit(paths), fits.sum()
        return trained


def learn(
    reference: Reference, sample: list[Mates], workers: Workers, training: Training, start: Paths | None = None
) -> Model:
    """`start`, another mapper's alignments, gives the paper's kinds their first estimate."""
    trainer = _Trainer(reference, sample, workers)
    model, paths = trainer.context() if sample else (Model(), None)
    if paths is None or not len(paths.table):
        return model
    return model if training.kind == DEFAULT_KIND else trainer.paper(model, start or paths, training)


def given_model(model: Model | PathName | None) -> Model | None:
    return model if model is None or isinstance(model, Model) else load_model(Path(model))


def files_of(database: Database, model: Model | PathName | None) -> list[PathName]:
    """The inputs beside the reads, which no output may replace."""
    return [*database.files, *([] if model is None or isinstance(model, Model) else [model])]


def given_or_learned(
    model: Model | PathName | None, kind: str, reference: Reference, batches: Iterable[Mates], workers: Workers
) -> Model:
    if given := given_model(model):
        return given
    sample = take_sample(batches)
    learned = learn(reference, sample, workers, Training(kind))
    if sample and not learned.training_reads:
        log.warning("None of the first reads maps confidently, so base qualities are taken at face value.")
    return learned
