"""The classic rule: a read goes to the one sample whose barcodes it is within so many mismatches of.

It uses the model's screen and its pairing of barcodes, with a price of one for every mismatch.
"""

import numpy as np

from readwhence.demux.indices import IndexReads
from readwhence.demux.model import Model
from readwhence.demux.patterns import EXACT, WORST, Patterns, screen
from readwhence.demux.pool import NO_SAMPLE
from readwhence.demux.posterior import (
    AMBIGUOUS,
    ASSIGNED,
    BEYOND_CAP,
    DOUBT,
    FATE,
    ONE,
    PAIR,
    RIVAL,
    RIVAL_DOUBT,
    SAMPLE,
    Mixture,
    Scratch,
    describe_match,
    likeliest,
    scratch_for,
    weigh_pairs,
)
from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.jit import inline, kernel

_PER_MISMATCH = 1e-9  # so that of one sample's barcodes, a read is counted for the nearest


@inline
def _find_within_cap(patterns: Patterns, bases: Bytes, side: int, cap: int, work: Scratch) -> None:
    for barcode in work.barcodes[side, : work.sizes[side, 1]]:
        work.like[barcode] = 0.0
    span, own = (
        (patterns.first[side], patterns.first[side + 1]),
        bases[patterns.cycles[side] : patterns.cycles[side + 1]],
    )
    count = screen(
        patterns.masks, patterns.handicap, span, own, work.prices, (WORST, cap), work.costs, work.found[side]
    )
    for candidate, pattern in enumerate(work.found[side, :count]):
        work.barcodes[side, candidate] = barcode = patterns.barcode[pattern]
        work.like[barcode], work.best[barcode] = _PER_MISMATCH ** work.costs[pattern - span[0]], candidate
    work.sizes[side, 1] = count


@kernel
def _apply_caps(
    patterns: Patterns, mixture: Mixture, reads: IndexReads, caps: Ints, work: Scratch, calls: Ints
) -> None:
    for cluster, call in enumerate(calls):
        group = mixture.group_of_lane[reads.lanes[cluster]]
        for side in range(2):
            _find_within_cap(patterns, reads.bases[cluster], side, caps[side], work)
        count, _, _ = weigh_pairs(mixture, group, work)
        best, sample, _ = likeliest(mixture, group, count, NO_SAMPLE, work)
        _, rival, _ = likeliest(mixture, group, count, sample, work)
        if sample != NO_SAMPLE and rival == NO_SAMPLE:
            if sample != call[SAMPLE]:  # the model's doubts are those of its own choice
                own_chance = call[RIVAL_DOUBT] if sample == call[RIVAL] else 0
                call[RIVAL], call[RIVAL_DOUBT], call[DOUBT] = call[SAMPLE], ONE - call[DOUBT], ONE - own_chance
            call[FATE], call[SAMPLE], call[PAIR] = ASSIGNED, sample, work.pairs[best, 0]
            describe_match(
                patterns, reads.bases[cluster], (work.pairs[best, 1], mixture.pair_i5[call[PAIR]]), work, call
            )
        elif call[FATE] == ASSIGNED:
            call[FATE] = BEYOND_CAP
        elif rival != NO_SAMPLE:
            call[FATE] = AMBIGUOUS


def apply_caps(model: Model, reads: IndexReads, caps: tuple[int, int], calls: Ints) -> None:
    """Overrule the model's `calls`. An N is a mismatch."""
    patterns = model.pool.patterns
    handicap = np.where((patterns.kind == EXACT) & (patterns.handicap < WORST), 0, WORST).astype(np.uint8)
    work = scratch_for(patterns, model.mixture)
    work.prices[:] = 1
    _apply_caps(patterns._replace(handicap=handicap), model.mixture, reads, np.array(caps), work, calls)
