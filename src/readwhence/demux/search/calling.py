"""From a molecule's ends to its sample, and to what is cut off it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.demux.pool import NO_SAMPLE, Pool
from readwhence.demux.posterior import (
    ASSIGNED,
    CALL_COLUMNS,
    DOUBT,
    FATE,
    HOPPED,
    I5,
    I5_OVERHANG,
    I7,
    I7_OVERHANG,
    MISMATCHES,
    ONE,
    PAIR,
    RIVAL,
    RIVAL_DOUBT,
    SAMPLE,
    fate_of_unassigned,
)
from readwhence.demux.search.ends import BARCODE_END, EDITS, FLANK_END, LEADER
from readwhence.demux.search.inside import has_barcode_inside, words_of
from readwhence.demux.search.learning import Search
from readwhence.demux.tally import MOST_MISMATCHES
from readwhence.engine.arrays import Bytes, Flags, Floats, Ints
from readwhence.engine.jit import inline, kernel
from readwhence.formats.batch import Batch, Mates

NOT_SHOWN = -1  # as the barcode at an end

_MOST_CELLS = 1 << 19  # molecules times libraries, that are weighed at once


class Searched(NamedTuple):
    calls: Ints  # I7 and I5 are the barcodes at the two ends, and the overhangs are the bases to cut off those
    is_backward: Flags  # the molecule's first barcode is at its second end
    has_barcode_inside: Flags


def libraries_of(pool: Pool) -> tuple[list[str], Ints]:
    """The distinct barcodes; and for each of the pool's pairs, those at its two ends, which may be one."""
    pairs = [(i7 or i5, i5 or i7) for i7, i5 in pool.pairs]
    numbers = {barcode: number for number, barcode in enumerate(dict.fromkeys(each for pair in pairs for each in pair))}
    return list(numbers), np.array([[numbers[first], numbers[second]] for first, second in pairs])


@inline
def _likeliest(weights: Floats, owners: Ints, excluded: int) -> tuple[int, int, float]:
    """The best library of any sample but `excluded`, that sample, and the weight of all its libraries."""
    best, sample, most, weight = -1, NO_SAMPLE, -1.0, 0.0
    for library, owner in enumerate(owners):
        if weights[library] > most and owner != NO_SAMPLE and owner != excluded:
            best, sample, most = library, owner, weights[library]
    for library, owner in enumerate(owners):
        weight += weights[library] * (owner == sample)
    return best, sample, weight if best >= 0 else 0.0


@kernel
def _decide(
    weights: Floats, chimeric: Floats, totals: Floats, owners: Ints, groups: Ints, least: float, calls: Ints
) -> None:
    """The threshold judges which barcodes were read. A chimera that is not the likelier story counts as leak."""
    for molecule, call in enumerate(calls):
        own, evidence = owners[groups[molecule]], totals[molecule] - chimeric[molecule]
        call[PAIR], call[SAMPLE], weight = _likeliest(weights[molecule], own, NO_SAMPLE)
        _, call[RIVAL], rival_weight = _likeliest(weights[molecule], own, call[SAMPLE])
        if chimeric[molecule] > evidence:
            call[FATE] = HOPPED
        elif weight >= least * evidence:
            call[FATE] = ASSIGNED
            call[DOUBT], call[RIVAL_DOUBT] = (
                max(1 - weight / evidence, 0.0) * ONE + 0.5,
                rival_weight / evidence * ONE + 0.5,
            )
        else:
            call[FATE] = fate_of_unassigned(call[SAMPLE] != NO_SAMPLE, weight, rival_weight, 0.0, evidence)


class Caller:
    def __init__(self, pool: Pool, search: Search, min_probability: float) -> None:
        self.pool, self.search, self._min_probability = pool, search, min_probability
        self._words = words_of(search.barcodes, search.flanks) if search.is_long else None

    def call(self, mates: Mates, lanes: Bytes) -> Searched:
        step = max(_MOST_CELLS // max(len(self.pool.pairs), len(self.search.barcodes)), 1)
        parts = [slice(start, start + step) for start in range(0, max(len(lanes), 1), step)]
        called = (self._call([batch.rows(part) for batch in mates], lanes[part]) for part in parts)
        return Searched(*map(np.concatenate, zip(*called, strict=True)))

    def _call(self, mates: Sequence[Batch], lanes: Bytes) -> Searched:
        ends, pairs = self.search.ends(tuple(mates)), self.search.mixture.pairs
        evidence, calls = self.search.mixture.evidence(ends), np.zeros((len(lanes), CALL_COLUMNS), np.int64)
        groups, is_shown = self.pool.group_of_lane[lanes], evidence.shown > 0.5
        _decide(
            evidence.libraries, evidence.chimeric, evidence.total, self.pool.owner, groups, self._min_probability, calls
        )
        leaders = np.where(is_shown, ends.sites[..., LEADER], NOT_SHOWN)
        is_own = (leaders[:, :, None] == pairs[calls[:, PAIR]]).any(axis=2)
        calls[:, [I7, I5]] = leaders.T
        edits = np.where(is_own, ends.sites[..., EDITS], MOST_MISMATCHES)
        calls[:, MISMATCHES] = edits.min(axis=0)
        # Flanks around a barcode that cannot be read have no place of their own, so only those of a shown one are cut.
        margins = np.maximum(ends.sites[..., FLANK_END if self.search.cuts_flank else BARCODE_END], 0) * is_shown
        calls[:, [I7_OVERHANG, I5_OVERHANG]] = margins.T

        is_backward = is_shown[1] & ~is_shown[0]
        if evidence.backward is not None:
            molecules, best = np.arange(len(lanes)), calls[:, PAIR]
            is_asymmetric = pairs[best, 0] != pairs[best, 1]
            is_backward = np.where(
                is_asymmetric, evidence.backward[molecules, best] > evidence.forward[molecules, best], is_backward
            )
        is_inside = np.zeros(len(lanes), bool)
        if self._words:
            is_inside = has_barcode_inside(mates[0], margins, self.search.probe, self._words)
            calls[is_inside, FATE] = HOPPED
        return Searched(calls, is_backward & (calls[:, FATE] == ASSIGNED), is_inside)
