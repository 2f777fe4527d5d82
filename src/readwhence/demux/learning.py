"""Fitting the model to a sample of index reads, by EM."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from readwhence.demux.indices import UNSTATED, IndexReads
from readwhence.demux.layout import Barcodes
from readwhence.demux.miscalls import STATED_ERROR, at_face_value, fit_miscalls
from readwhence.demux.model import CycleErrors, Model, Parameters
from readwhence.demux.pool import NO_SAMPLE, Pool
from readwhence.demux.posterior import HOPPED_PAIR, I5_ONLY, I7_ONLY, Expected
from readwhence.engine.arrays import Floats
from readwhence.engine.dna import N
from readwhence.engine.workers import Workers

Schedule = Sequence[tuple[int, int]]  # of (the most clusters used, rounds)

_ROUGH: Schedule = ((8_000, 12),)  # most of the way is gone on a few clusters
_FINE: Schedule = ((40_000, 3), (400_000, 2))
_PART = 25_000  # clusters in a task; fixed, so that sums do not depend on the threads
_FIRST_STRAY = 1e-3
_KIND_PRIOR = np.array([10.0, 0.01, 0.01])
_PAIR_PRIOR, _STRAY_PRIOR = 0.5, 0.02  # in clusters
_LEAST_STRAY = 1e-6
_MOST_HOPPING = 0.2


def rough_model(pool: Pool, reads: IndexReads, workers: Workers) -> Model:
    return _improved(Model(pool, _first_guess(pool)), reads, workers, _ROUGH)


def refined(model: Model, reads: IndexReads, workers: Workers) -> Model:
    return _improved(model, reads, workers, _FINE)


def with_libraries(model: Model, shares: Mapping[Barcodes, float]) -> Model:
    """The same model, but with these unlisted libraries in its pool, at no less than these shares."""
    pool = model.pool.with_libraries(shares)
    share = np.zeros(pool.owner.shape)
    share[:, pool.numbers_of(model.pool.pairs)] = model.parameters.share
    added = pool.numbers_of(shares)
    share[:, added] = np.maximum(share[:, added], np.maximum(list(shares.values()), _least_shares(pool)))
    return replace(model, pool=pool, parameters=model.parameters._replace(share=share * pool.may_occur))


def _improved(model: Model, reads: IndexReads, workers: Workers, schedule: Schedule) -> Model:
    if not reads.size:
        return model
    pool = model.pool
    for most, rounds in schedule:
        some = reads.thinned(most)
        parts = [some.rows(slice(start, start + _PART)) for start in range(0, some.size, _PART)]
        for _ in range(rounds):
            sums = zip(*workers.map(model.prepared().expect, parts), strict=True)
            expected = Expected(*(np.sum(counts, axis=0) for counts in sums))
            model = Model(pool, _maximise(pool, expected))
    return Model(pool, model.parameters, some.size, _cycle_errors(pool, expected.bases))


def _least_shares(pool: Pool) -> Floats:
    """For each group, 1% of an even share, and at most 1 in 10,000."""
    listed = np.maximum((pool.owner != NO_SAMPLE).sum(axis=1, keepdims=True), 1)
    return np.asarray(np.minimum(1e-4, 0.01 / listed))


def _possible_strays(pool: Pool) -> Floats:
    possible = np.ones(4)
    possible[[I7_ONLY, I5_ONLY, HOPPED_PAIR]] = pool.layout.widths[1] > 0
    return possible


def _first_guess(pool: Pool) -> Parameters:
    share = np.where(pool.owner == NO_SAMPLE, 0.1, 1.0) * pool.may_occur
    return Parameters(
        share / share.sum(axis=1, keepdims=True),
        np.tile(_FIRST_STRAY * _possible_strays(pool), (len(share), 1)),
        np.tile(_KIND_PRIOR / _KIND_PRIOR.sum(), (2, 1)),
        at_face_value(sum(pool.layout.widths)),
    )


def _maximise(pool: Pool, expected: Expected) -> Parameters:
    is_listed = pool.owner != NO_SAMPLE
    pairs = expected.pairs + np.where(is_listed, _PAIR_PRIOR, _STRAY_PRIOR / is_listed.shape[1])
    clusters = (pairs.sum(axis=1) + expected.strays.sum(axis=1))[:, None]
    # A lane that was not seen gets the strays of those that were.
    usual = (expected.strays.sum(axis=0) + _STRAY_PRIOR) / (clusters.sum() + 10)
    stray = (expected.strays + usual * np.minimum(clusters, 10)) / clusters
    # A sample that these reads lack must stay assignable, and a library that they lack must stay out.
    is_known = is_listed.copy()
    is_known[:, pool.numbers_of(pool.unlisted)] = True
    share = np.maximum(pairs / clusters, is_known * _least_shares(pool)) * pool.may_occur
    for group, shares in enumerate(share):
        by_chance = pool.chance_pairings(shares)
        visible = max(1 - by_chance.sum(), 1e-3)
        stray[group, HOPPED_PAIR] = min(stray[group, HOPPED_PAIR] / visible, _MOST_HOPPING)
        shares[:] = np.maximum(shares, stray[group, HOPPED_PAIR] * by_chance)
    kinds = expected.kinds + _KIND_PRIOR
    return Parameters(
        share,
        np.maximum(stray, _LEAST_STRAY) * _possible_strays(pool),
        kinds / kinds.sum(axis=1, keepdims=True),
        fit_miscalls(expected.bases),
    )


def _cycle_errors(pool: Pool, counts: Floats) -> tuple[CycleErrors, ...]:
    rows = []
    places = [(name, cycle + 1) for name, n in zip(("i7", "i5"), pool.layout.widths, strict=True) for cycle in range(n)]
    for place, bases in zip(places, counts[..., :N], strict=True):
        by_quality = bases[:, :N].sum(axis=(1, 2))
        miscalls = (bases[:, :N].sum(axis=0) * (1 - np.eye(4))).sum(axis=1)
        called = by_quality.sum() or 1
        stated = None if by_quality[UNSTATED] else float(by_quality @ STATED_ERROR / called)
        blank = float(bases[:, N].sum() / (bases.sum() or 1))
        rows.append(CycleErrors(*place, float(miscalls.sum() / called), stated, blank, "ACGT"[miscalls.argmax()]))
    return tuple(rows)
