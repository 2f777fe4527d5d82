"""How far a mismatch may be put down to the sequencer."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Floats
from readwhence.hmm.context import ALTERNATIVES, ERRORS, INSERTION, face_value_rates
from readwhence.hmm.model import Model
from readwhence.hmm.reads import NO_CALL, RUNS

STEPS_PER_NAT = 4  # in which the evidence of a mismatch is stored
SPECIES_BOUNDARY = 0.045  # the median read's divergence from a genome that is 95% identical on average

# A model trained on few reads takes a distant strain's SNPs for errors. Stated qualities do not, and real ones are
# at most ten times too low, and never by more than half a percent.
_MOST_OVERCONFIDENCE, _MOST_EXCESS = 10, 0.005
_BASES_PER_GAP_TRIMMED = 0.1  # of the mean distance between gaps
_MOST_TRIMMED = 6
_DOUBTFUL_GAP_RATE = 0.02


class ErrorChances(NamedTuple):
    """Tables are by [transition or transversion, context]."""

    chances: Floats  # of one given wrong base
    evidence: Bytes  # minus the logarithm of that, in steps
    true_share: Floats  # the chance that a mismatch is no error, in a read at the species boundary
    gap_rate: float  # sequencing errors that are insertions or deletions, for each base
    trimmed: int  # bases beside a gap or an end, whose alignment is too doubtful to show an allele
    doubtful_run: int  # the shortest homopolymer whose length is often misread, or RUNS if none is

    @classmethod
    def of(cls, model: Model) -> "ErrorChances":
        learned, stated = (rates.reshape(len(ERRORS), -1) for rates in (model.context.rates, face_value_rates()))
        most = np.minimum(_MOST_OVERCONFIDENCE * stated, stated + _MOST_EXCESS)[:INSERTION]
        # Qualities may be made up. Gaps show that, as true differences are seldom gaps.
        unstated_gaps = learned[INSERTION:].sum(axis=0) - _MOST_OVERCONFIDENCE * stated[INSERTION:].sum(axis=0)
        most += unstated_gaps.clip(0) / 2
        chances = np.full((INSERTION, NO_CALL + 1), 0.25)
        chances[:, :NO_CALL] = np.minimum(learned[:INSERTION], most) / ALTERNATIVES[:INSERTION, None]
        true_chance = SPECIES_BOUNDARY / 3
        gap_rate = _gap_rates(model)[0]
        return cls(
            chances,
            np.rint(-np.log(chances) * STEPS_PER_NAT).astype(np.uint8),
            true_chance / (true_chance + chances),
            gap_rate,
            int(np.clip(_BASES_PER_GAP_TRIMMED / (gap_rate + 1e-9), 1, _MOST_TRIMMED)),
            doubtful_run(model),
        )


def _gap_rates(model: Model) -> list[float]:
    """By the length of the homopolymer, from 1."""
    by_run = zip(*(model.error_profile.get(name, [None]) for name in ERRORS[INSERTION:]), strict=True)
    return [sum(rate or 0.0 for rate in rates) for rates in by_run]


def doubtful_run(model: Model) -> int:
    rates = _gap_rates(model)
    return next((run for run, rate in enumerate(rates, 1) if rate > max(_DOUBTFUL_GAP_RATE, 2 * rates[0])), RUNS)
