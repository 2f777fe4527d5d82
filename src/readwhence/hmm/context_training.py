"""Learning the `context` model from aligned reads, without taking true differences for errors."""

import numpy as np

from readwhence.engine.arrays import Floats, Ints
from readwhence.engine.dna import N
from readwhence.engine.jit import inline, kernel
from readwhence.hmm.context import (
    ALTERNATIVES,
    DELETION_OTHER,
    DELETION_SAME,
    ERRORS,
    INSERTION,
    MAX_RATE,
    TRANSITION,
    TRANSVERSION,
    ContextModel,
    face_value_rates,
)
from readwhence.hmm.paths import (
    DELETE,
    END,
    END_ROW,
    FIRST_ROW,
    FIRST_STEP,
    INSERT,
    MATCH,
    READ,
    START,
    STEP_COUNT,
    Paths,
    length_of,
    state_of,
)
from readwhence.hmm.reads import CONTEXT_SHAPE, NO_CALL

_EVENT = np.dtype([("site", np.int64), ("error", np.int64), ("context", np.int64), ("length", np.int64)])
_ALLELE_BITS = 5  # a site is a place, a kind of error and a read base

# Each factor corrects the rates along some context axes, from the broadest to the finest. A factor moves only
# as far as its counts outweigh _PRIOR_ERRORS, so each rate is of the highest order that the data support.
_QUALITY, _RUN, _NEXT, _BASE = range(4)
_FACTORS = (
    (), (_RUN,), (_QUALITY,), (_NEXT,), (_BASE,), (_RUN,), (_QUALITY,),
    (_QUALITY, _RUN), (_RUN, _NEXT), (_RUN, _BASE), (_QUALITY, _NEXT), (_QUALITY, _RUN, _NEXT),
)  # fmt: skip
_PRIOR_ERRORS = (0.5, 3.0, 6.0, 12.0)  # by the number of axes
_MIN_RATE = 1e-6
_SHOWS_DIFFERENCE = 0.9  # the chance that a read over a true difference shows it in the same form
_LONGEST_GAP_ERROR = 8


@inline
def _note(events: Ints, count: int, place: int, error: int, base: int, context: int, length: int) -> int:
    if count < len(events) and context != NO_CALL:
        event = events[count]
        event.site = place << _ALLELE_BITS | error << 2 | base
        event.error, event.context, event.length = error, context, length
    return count + (context != NO_CALL)


@kernel
def _find_events(paths: Paths, trials: Ints, events: Ints) -> int:
    """Count the bases of each context, and list the differences from the genome as far as there is room."""
    codes, contexts, count = paths.reads.codes, paths.reads.contexts, 0
    for path in paths.table:
        row, place = paths.reads.bounds[path[READ], 0] + path[FIRST_ROW], path[START]
        for context in contexts[row : row + path[END_ROW] - path[FIRST_ROW]]:
            trials[context] += 1
        for step in paths.steps[path[FIRST_STEP] : path[FIRST_STEP] + path[STEP_COUNT]]:
            state, length = state_of(step), length_of(step)
            if state == INSERT:
                count = _note(events, count, place, INSERTION, codes[row], contexts[row], length)
            elif state == DELETE:
                error = DELETION_SAME if paths.genome[place] == codes[row - 1] else DELETION_OTHER
                count = _note(events, count, place, error, 0, contexts[row - 1], length)
            for at in range(length if state == MATCH else 0):
                base, code = codes[np.uint64(row + at)], paths.genome[np.uint64(place + at)]
                if base != code and code < N:
                    error = TRANSITION if base ^ code == 2 else TRANSVERSION
                    count = _note(events, count, place + at, error, base, contexts[row + at], 1)
            row, place = row + length * (state != DELETE), place + length * (state != INSERT)
    return count


class _Pileup:
    """How many of the training reads cover each place."""

    def __init__(self, paths: Paths) -> None:
        self._starts, self._ends = np.sort(paths.table[:, START]), np.sort(paths.table[:, END])
        edges = np.sort(np.concatenate([self._starts, self._ends]))
        widths, depths = np.diff(edges), self.depth(edges[:-1])
        self.overlapped_places = int(widths[depths > 1].sum())
        self.overlapped_share = float((widths * depths)[depths > 1].sum() / max((widths * depths).sum(), 1))

    def depth(self, places: Ints) -> Ints:
        return np.searchsorted(self._starts, places, "right") - np.searchsorted(self._ends, places, "right")


def _separate(events: Ints, rates: Floats, pileup: _Pileup) -> tuple[Floats, float, float]:
    """How far each event is an error; the share of the bases that those weights stand for; and the divergence.

    Errors are independent between reads and true differences are not, so only places that several reads
    cover can measure the divergence. If it is large, only they can measure the errors too.
    """
    sites, site_of, showing = np.unique(events["site"], return_inverse=True, return_counts=True)
    depth = pileup.depth(sites >> _ALLELE_BITS)
    chance = rates[events["error"], events["context"]] / ALTERNATIVES[events["error"]]
    log_if_true = showing * np.log(_SHOWS_DIFFERENCE) + (depth - showing).clip(0) * np.log(1 - _SHOWS_DIFFERENCE)
    odds = np.exp((log_if_true - np.bincount(site_of, np.log(chance), len(sites))).clip(-50, 50)) / 3
    repeated_odds, divergence = odds[(showing > 1)], 1e-3
    for _ in range(10):
        true_sites = (divergence * repeated_odds / (1 + divergence * repeated_odds)).sum()
        divergence = true_sites / (pileup.overlapped_places + 1000)
    is_error = (1 / (1 + divergence * odds))[site_of]
    overlapped = (depth > 1)[site_of]
    if true_sites > 3 and is_error[overlapped].mean() < 0.8:
        return is_error * overlapped, pileup.overlapped_share, divergence
    return is_error, 1.0, divergence


def _fit_rates(prior: Floats, errors: Floats, trials: Floats) -> Floats:
    rates = prior
    for axes in _FACTORS:
        summed = tuple(axis for axis in range(len(CONTEXT_SHAPE)) if axis not in axes)
        seen, expected = (counts.sum(summed, keepdims=True) for counts in (errors, rates * trials))
        rates = rates * (seen + _PRIOR_ERRORS[len(axes)]) / (expected + _PRIOR_ERRORS[len(axes)])
    return rates.clip(_MIN_RATE, MAX_RATE)


def _extension(lengths: Ints) -> float:
    extra = (lengths.clip(max=_LONGEST_GAP_ERROR) - 1).sum()
    return float(np.clip((extra + 3) / (extra + len(lengths) + 10), 0.05, 0.7))


def _clip_cost(clipped: Ints, lengths: Ints) -> float:
    """The odds against a clip at one given base, were clips spread evenly over the first 200."""
    odds = (np.count_nonzero(clipped == 0) + 10) / (np.count_nonzero(clipped) + 1)
    return float(np.clip(np.log(odds * min(lengths.mean(), 200)), 4, 12))


def refit(model: ContextModel, paths: Paths) -> ContextModel:
    """The model that `paths`, aligned with `model`, imply."""
    events = np.empty(len(paths.reads.codes) // 16, _EVENT)
    while (count := _find_events(paths, trials := np.zeros(NO_CALL + 1, np.int64), events)) > len(events):
        events = np.empty(count, _EVENT)
    events, pileup = events[:count], _Pileup(paths)
    rates, divergence = face_value_rates(), []
    for kinds in ([TRANSITION, TRANSVERSION], [INSERTION, DELETION_SAME, DELETION_OTHER]):
        chosen = events[np.isin(events["error"], kinds)]
        weights, share, rate = _separate(chosen, model.rates.reshape(len(ERRORS), -1), pileup)
        divergence.append(min(float(rate), MAX_RATE))
        for kind in kinds:
            errors = np.bincount(chosen["context"], weights * (chosen["error"] == kind), NO_CALL)
            shaped = (counts.reshape(CONTEXT_SHAPE) for counts in (errors, trials[:NO_CALL] * share))
            rates[kind] = _fit_rates(rates[kind], *shaped)
    lengths = np.diff(paths.reads.bounds[paths.table[:, READ]]).ravel()
    return ContextModel(
        rates,
        substitution_divergence=divergence[0],
        indel_divergence=divergence[1],
        insertion_extends=_extension(events["length"][events["error"] == INSERTION]),
        deletion_extends=_extension(events["length"][events["error"] > INSERTION]),
        clip_start=_clip_cost(paths.table[:, FIRST_ROW], lengths),
        clip_end=_clip_cost(lengths - paths.table[:, END_ROW], lengths),
    )


def error_profile(model: ContextModel, paths: Paths) -> dict[str, list[float | None]]:
    """For reports: the mean rate of each error, by the length of the read's homopolymer, from 1."""
    _find_events(paths, counts := np.zeros(NO_CALL + 1, np.int64), np.empty(0, _EVENT))
    trials, others = counts[:NO_CALL].reshape(CONTEXT_SHAPE), (_QUALITY, _NEXT, _BASE)
    totals = trials.sum(others)[1:]
    return {
        name: [
            float(mean / total) if total else None
            for mean, total in zip((rates * trials).sum(others)[1:], totals, strict=True)
        ]
        for name, rates in zip(ERRORS, model.rates, strict=True)
    }
