"""Learning that goes on to the end of a file set, so that it does not matter which reads come first.

Batches are reviewed one at a time and in order, so the model that calls a batch does not depend on the threads.
"""

from collections import deque
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from readwhence.defaults import MIN_PROBABILITY
from readwhence.demux.census import Reservoir
from readwhence.demux.indices import IndexReads, joined
from readwhence.demux.learning import refined, rough_model, with_libraries
from readwhence.demux.model import Model
from readwhence.demux.neighbours import Neighbours
from readwhence.demux.pool import Pool
from readwhence.demux.posterior import ASSIGNED, DOUBT, FATE, MISMATCHES, ONE, PAIR
from readwhence.demux.unlisted import find_unlisted
from readwhence.engine.arrays import Flags, Ints
from readwhence.engine.statistics import poisson_surprise
from readwhence.engine.workers import Workers

_MOST_SEARCHES = 6  # for libraries in one set of reads; each may uncover those that larger ones hid
_RELEARNED_FROM = 25_000  # of the latest clusters, and as many drawn from all before
_ALARM = 5.0  # nats of evidence that some outcome has become more than twice as common as it was
_SETTLING = 8  # a change may be brief, so the model is fitted once more when the input has grown by an eighth


class Learner:
    model: Model

    def __init__(self, pool: Pool, first: IndexReads, min_probability: float, workers: Workers) -> None:
        """`first` are the index reads that the file set starts with. They are to be reviewed like the rest."""
        self._min_probability, self._first, self._seen = min_probability, first.size, 0
        self._history = Reservoir(pool.layout, 2 * _RELEARNED_FROM)
        self._latest: deque[IndexReads] = deque()
        self._next_fit: int | None = None
        self._neighbours = self._fit(pool, first, workers)
        self._neighbours.start_stretches()

    def call(self, reads: IndexReads) -> tuple[Model, Ints]:
        """Calls by the model as it stands, which any thread may make ahead of `review`."""
        model = self.model
        return model, model.call(reads, self._min_probability)

    def review(self, reads: IndexReads, model: Model, calls: Ints) -> tuple[Model, Ints]:
        """Learn from the next batch, and return its final calls with the model that made them."""
        if model is not self.model:
            model, calls = self.call(reads)
        self._remember(reads)
        if self._seen > self._first and self._is_stale(model.pool, calls):
            earlier = self._history.sample().thinned(_RELEARNED_FROM)
            self._fit(model.pool, joined([earlier, *self._latest], model.pool.layout), Workers(1))
            model, calls = self.call(reads)
        for _ in range(_MOST_SEARCHES):
            if not (libraries := self._neighbours.review(model.pool, reads, calls)):
                break
            self.model = with_libraries(model, libraries).prepared()
            model, calls = self.call(reads)
        return model, calls

    def _remember(self, reads: IndexReads) -> None:
        self._seen += reads.size
        self._history.add(reads.size, reads.rows)
        self._latest.append(reads)
        while sum(batch.size for batch in self._latest) - self._latest[0].size >= _RELEARNED_FROM:
            self._latest.popleft()

    def _fit(self, pool: Pool, reads: IndexReads, workers: Workers) -> Neighbours:
        """Fit afresh whenever libraries are found, as the errors learned until then took them for miscalls."""
        call = partial(self._call_all, reads=reads, workers=workers)
        for _ in range(_MOST_SEARCHES):
            model, neighbours = rough_model(pool, reads, workers), Neighbours(pool, reads)
            calls = call(model)
            libraries = {*neighbours.review(pool, reads, calls), *find_unlisted(pool, reads, calls)}
            if libraries <= set(pool.unlisted):
                break
            pool = pool.with_libraries(libraries)
        model = refined(model, reads, workers)
        calls = call(model)
        if self._min_probability <= MIN_PROBABILITY:
            model = replace(model, keeps_exact=_are_exact_reads_own(model.pool, reads, calls))
            lost = np.flatnonzero((calls[:, FATE] != ASSIGNED) & (calls[:, MISMATCHES] == 0))
            calls[lost] = model.call(reads.rows(lost), self._min_probability)
        self._usual = (_outcomes(model.pool, calls) + 1) / (reads.size + 1)
        self._evidence = np.zeros(len(self._usual))
        self.model = model.prepared()
        return neighbours

    def _call_all(self, model: Model, reads: IndexReads, workers: Workers) -> Ints:
        edges = np.linspace(0, reads.size, workers.threads + 1, dtype=int)
        parts = [reads.rows(slice(start, stop)) for start, stop in pairwise(edges)]
        call = partial(model.prepared().call, min_probability=self._min_probability)
        return np.concatenate(list(workers.map(call, parts)))

    def _is_stale(self, pool: Pool, calls: Ints) -> bool:
        """Whether the Poisson count of some outcome is over twice what is usual.

        A slow rise shows in Page's cumulative sum of log-likelihood ratios, and a steep one in this batch alone.
        """
        counts, tolerated = _outcomes(pool, calls), 2 * self._usual * len(calls)
        self._evidence = np.maximum(self._evidence + counts * np.log(2) - tolerated, 0)
        risen = counts > tolerated
        if max([self._evidence.max(), *poisson_surprise(counts[risen], tolerated[risen])]) > _ALARM:
            self._next_fit = self._seen + max(self._seen // _SETTLING, 4 * _RELEARNED_FROM)
            return True
        if self._next_fit and self._seen >= self._next_fit:
            self._next_fit = None
            return True
        return False


def _outcomes(pool: Pool, calls: Ints) -> Ints:
    """The counts whose rise shows that a model no longer fits.

    They are the exact reads, the inexact ones assigned, all those left out, and each pair's exact reads left out.
    """
    is_lost, is_exact = calls[:, FATE] != ASSIGNED, calls[:, MISMATCHES] == 0
    totals = [np.count_nonzero(flags) for flags in (is_exact, ~is_exact & ~is_lost, is_lost)]
    by_pair = np.bincount(pool.place_in_listed[calls[is_lost & is_exact, PAIR]], minlength=len(pool.listed))
    return np.concatenate([totals, by_pair])


def _are_exact_reads_own(pool: Pool, reads: IndexReads, calls: Ints) -> Flags:
    """[group, listed pair]: false where most exact reads are likelier to be miscalls of other reads."""
    is_exact = calls[:, MISMATCHES] == 0
    cells = pool.group_of_lane[reads.lanes[is_exact]] * len(pool.listed) + pool.place_in_listed[calls[is_exact, PAIR]]
    own_less_foreign = np.bincount(cells, 1 - 2 * calls[is_exact, DOUBT] / ONE, len(pool.owner) * len(pool.listed))
    return own_less_foreign.reshape(len(pool.owner), -1) >= 0
