"""How often each base is misread as each other, by cycle and stated quality.

    P(read o | true t, cycle c, quality q) = by_quality[q] * factor[c, o, t] + excess[c, o, t]

The first term recalibrates the qualities. The second holds the errors that they know nothing of.
"""

from typing import NamedTuple

import numpy as np

from readwhence.demux.indices import QUALITY_LEVELS, UNSTATED
from readwhence.demux.patterns import ANY, WORST
from readwhence.engine.arrays import Bytes, Floats
from readwhence.engine.dna import N

STATED_ERROR = np.minimum(10 ** (-np.arange(QUALITY_LEVELS) / 10), 0.75)
STATED_ERROR[UNSTATED] = 0.01

_DIFFERENT = 1 - np.eye(4)
_LEAST_RATE = 1e-6
_MOST_ERROR = 0.98
_FIRST_EXCESS = 1e-3
_ROUNDS = 25
# The weight of each prior, in errors seen, or for the excess in bases seen.
_QUALITY_PRIOR, _FACTOR_PRIOR, _EXCESS_PRIOR = 3.0, 20.0, 20.0


class Miscalls(NamedTuple):
    by_quality: Floats  # [quality]
    factor: Floats  # [cycle, base read, true base]
    excess: Floats  # [cycle, base read, true base]


def at_face_value(cycles: int) -> Miscalls:
    """The qualities as stated, with enough doubt for learning to start from."""
    ones = np.tile(_DIFFERENT, (cycles, 1, 1))
    return Miscalls(STATED_ERROR / 3, ones, ones * _FIRST_EXCESS)


def fit_miscalls(counts: Floats) -> Miscalls:
    """EM for a sum of two Poisson rates, from counts [cycle, quality, base read, pattern's code]."""
    seen = np.flatnonzero(counts[:, :, :N, :N].sum(axis=(0, 2, 3)))
    bases = counts[:, seen, :N, :N]
    errors, trials = bases * _DIFFERENT, bases.sum(axis=2, keepdims=True) * _DIFFERENT
    by_quality, factor, excess = at_face_value(len(counts))
    stated, all_trials = by_quality.copy(), trials.sum(axis=1)
    # EM is slow to move errors from one term to the other, so miscalls that stand out start in the excess.
    rates = errors.sum(axis=1) / (all_trials + _EXCESS_PRIOR)
    usual = np.median(rates[all_trials > 0]) if all_trials.any() else 0
    excess = np.maximum(excess, rates - 2 * usual)
    for _ in range(_ROUNDS):
        foreseen = by_quality[seen, None, None] * factor[:, None]
        blamed = errors * foreseen / (foreseen + excess[:, None] + 1e-300)
        # An excess must account for more than two errors, or it fades away.
        excess = np.maximum((errors - blamed).sum(axis=1) - 2, 0) / (all_trials + _EXCESS_PRIOR)
        exposure, by_level = np.einsum("cqot,cot->q", trials, factor), blamed.sum(axis=(0, 2, 3))
        by_quality = stated * (by_level.sum() + _QUALITY_PRIOR) / (exposure @ stated[seen] + _QUALITY_PRIOR)
        by_quality[seen] = (by_level + _QUALITY_PRIOR) / (exposure + _QUALITY_PRIOR / by_quality[seen])
        predicted = np.einsum("cqot,q->cot", trials, by_quality[seen])
        factor = _DIFFERENT * (blamed.sum(axis=1) + _FACTOR_PRIOR) / (predicted + _FACTOR_PRIOR)
    return Miscalls(np.minimum(by_quality, 0.25), factor, excess)


def emissions(miscalls: Miscalls) -> tuple[Floats, Bytes]:
    """The `emit` and `price` tables of a Mixture. An N, and a cycle beyond the barcode, say nothing."""
    by_quality, factor, excess = miscalls
    rates = np.maximum(by_quality[:, None, None] * factor[:, None] + excess[:, None], _LEAST_RATE) * _DIFFERENT
    rates /= np.maximum(rates.sum(axis=2, keepdims=True) / _MOST_ERROR, 1)
    right = 1 - rates.sum(axis=2)
    emit = np.ones((len(factor), QUALITY_LEVELS, N + 1, ANY + 1))
    emit[:, :, :N, :N] = 4 * (rates + right[:, :, None] * np.eye(4))
    price = np.zeros(emit.shape[:3], np.uint8)
    price[:, :, :N] = np.clip(10 * np.log10(right / rates.max(axis=3)), 0, WORST)
    return emit, price
