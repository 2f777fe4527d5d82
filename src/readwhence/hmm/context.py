"""The `context` model: for each read base, what the genome holds there, given the base's context.

Rates are conditioned on the read, so they may use its qualities and homopolymers freely. By Bayes' rule,
P(window | read) / P(window) equals P(read | window) / P(read): scores compare across genomes.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from readwhence.engine.arrays import Floats
from readwhence.hmm import context_align as columns
from readwhence.hmm.context_align import COST_COLUMNS, SCALE, Costs
from readwhence.hmm.reads import CONTEXT_SHAPE, INSIDE_RUN, NO_CALL, QUALITIES, RUNS, UNKNOWN_QUALITY

# "Same" deletions drop a base that would have lengthened the read's homopolymer.
ERRORS = ("transition", "transversion", "insertion", "deletion_same", "deletion_other")
TRANSITION, TRANSVERSION, INSERTION, DELETION_SAME, DELETION_OTHER = range(len(ERRORS))
ALTERNATIVES = np.array([1, 2, 1, 1, 3])  # how many different genome sequences each kind of error stands for

MAX_RATE = 0.2
_LEAST_COST = 0.1
_READ_LENGTH = 150  # over which one variant is spread; only its logarithm matters
_DIFFERENCE_SHARES = np.array([[0.5, 0.5, 0, 0, 0], [0, 0, 0.5, 0.125, 0.375]])  # of substitutions; of indels


def face_value_rates() -> Floats:
    """Rates for a platform not yet seen: the qualities as stated, with room for any kind of error."""
    stated = 10 ** (-np.arange(QUALITIES) / 10) + 2e-4
    stated[UNKNOWN_QUALITY] = 0.02
    in_runs = np.arange(RUNS).clip(0.2)
    elsewhere = np.where(np.arange(RUNS) == INSIDE_RUN, 0.2, 1)
    shares = np.array([[0.2] * RUNS, [0.3] * RUNS, 0.15 * in_runs, 0.1 * in_runs, 0.1 * elsewhere])
    rates = shares[:, None, :, None, None] * stated[None, :, None, None, None]
    return np.broadcast_to(rates, (len(ERRORS), *CONTEXT_SHAPE)).clip(max=MAX_RATE)


@dataclass(frozen=True)
class ContextModel:
    rates: Floats = field(default_factory=face_value_rates)  # sequencing errors: [error, *CONTEXT_SHAPE]
    # True differences between the sample and the genomes, per base. They are scored, but are no errors.
    substitution_divergence: float = 0.01
    indel_divergence: float = 0.001
    insertion_extends: float = 0.3
    deletion_extends: float = 0.3
    # What clipping an end costs, in nats, beyond what its bases would have earned.
    clip_start: float = 7.0
    clip_end: float = 6.0

    def at_variant(self) -> "ContextModel":
        """The model for the ends of a read that is known to cross a variant, somewhere along it.

        At each base, that may be a substitution, or an indel. Too few bases follow an indel near the end to tell
        its length, so it counts as a clip, and gaps are left with the rates of sequencing errors.
        """
        clip = math.log(_READ_LENGTH)
        return replace(
            self,
            substitution_divergence=max(self.substitution_divergence, 1 / _READ_LENGTH),
            indel_divergence=0.0,
            clip_start=min(self.clip_start, clip),
            clip_end=min(self.clip_end, clip),
        )

    def costs(self) -> Costs:
        divergence = np.array([self.substitution_divergence, self.indel_divergence]) @ _DIFFERENCE_SHARES
        rates = (self.rates.reshape(len(ERRORS), -1) + divergence[:, None]).clip(max=MAX_RATE)
        calls, deletions = rates[:DELETION_SAME], rates[DELETION_SAME:]
        correct, undeleted = 1 - calls.sum(axis=0), 1 - deletions.sum(axis=0)
        gain = np.log(4 * correct * undeleted).clip(0)
        # Costs are relative to a match. A genome base, aligned or deleted, is worth log 4 against the background.
        errors = -np.log(np.concatenate([calls / correct, deletions / undeleted]) / ALTERNATIVES[:, None])
        errors[INSERTION] += np.log(4)
        errors[DELETION_SAME:] -= np.log(4)
        errors[INSERTION] -= np.log(1 - self.insertion_extends)
        errors[DELETION_SAME:] -= np.log(1 - self.deletion_extends)

        table = np.zeros((NO_CALL + 1, COST_COLUMNS))
        gap_columns = [columns.INSERT_OPEN, columns.DELETE_SAME, columns.DELETE_OTHER]
        table[:NO_CALL, [columns.TRANSITION, columns.TRANSVERSION, *gap_columns]] = errors.clip(_LEAST_COST).T
        table[NO_CALL, gap_columns] = -np.log(0.001)
        table[:NO_CALL, columns.GAIN] = gain
        table[:, columns.INSERT_EXTEND] = table[:, columns.GAIN] - np.log(self.insertion_extends)
        table[:NO_CALL, columns.EXPECTED] = (rates * errors).sum(axis=0).clip(0)
        scalars = (-np.log(self.deletion_extends), self.clip_start, self.clip_end)
        return Costs(np.rint(table * SCALE).astype(np.uint16), *(round(cost * SCALE) for cost in scalars))
