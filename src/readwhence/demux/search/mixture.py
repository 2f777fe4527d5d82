"""The posterior over what a molecule's two ends came from.

An end shows its barcode, or flanks around bases that cannot be read, or nothing. With p, g and q the chances of those,

    x(b) = p L(b)               the end shows barcode b
    m    = g L(unknown) + q     it does not say which

A library has a barcode i for its first end and j for its second, and may be read either way round. The evidence is

    libraries   sum of share * ((1 - h) x1(i) x2(j) + x1(i) m2 + m1 x2(j)), over libraries and both ways
    chimeras    h * sum of u(a) x1(a) u(b) x2(b), over barcodes that are no library's pair
    neither     m1 m2
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from readwhence.demux.search.ends import Ends
from readwhence.engine.arrays import Floats, Ints

SHOWN, GARBLED, MISSING = range(3)  # what an end is

_FIRST_STATES, _FIRST_CHIMERAS = (0.6, 0.05, 0.35), 0.01
_LEAST_STATES, _LEAST_CHIMERAS = (1e-6, 0.005, 0.005), 0.001
_LEAST_SHARE = 0.02  # of an even one, so that a library that the first reads lack stays assignable
_LEAST_ORIENTATION = 1e-4


class Evidence(NamedTuple):
    """[molecule]. Each is a part of the whole evidence."""

    forward: Floats  # by library, with its first barcode at the first end
    backward: Floats | None  # None if every library has one barcode for both ends
    chimeric: Floats
    by_ends: Floats  # [whether the first end shows a barcode, whether the second does, molecule]
    garbled: Floats  # [end, molecule]: the share of `m` that is so

    @property
    def libraries(self) -> Floats:
        return self.forward if self.backward is None else self.forward + self.backward

    @property
    def total(self) -> Floats:
        return np.asarray(self.by_ends.sum(axis=(0, 1)))

    @property
    def shown(self) -> Floats:
        """[end, molecule]: the probability that it shows a barcode."""
        return np.asarray(np.array([self.by_ends[1].sum(axis=0), self.by_ends[:, 1].sum(axis=0)]) / self.total)


@dataclass(frozen=True, eq=False)
class Mixture:
    pairs: Ints  # [library, end]: barcodes
    barcodes: int
    shares: Floats  # [library]
    states: Floats  # [end, state]
    forward_share: float
    chimera_rate: float  # the chance that the second end is of a molecule drawn from the pool
    needs_both: bool = False  # whether a library with two barcodes must show both; the rest is then no library's

    @classmethod
    def first_guess(cls, pairs: Ints, barcodes: int) -> "Mixture":
        shares = np.full(len(pairs), 1 / len(pairs))
        return cls(pairs, barcodes, shares, np.tile(_FIRST_STATES, (2, 1)), 0.5, _FIRST_CHIMERAS)

    @cached_property
    def is_symmetric(self) -> bool:
        return bool((self.pairs[:, 0] == self.pairs[:, 1]).all())

    @cached_property
    def _ways(self) -> list[tuple[Ints, Ints, Floats]]:
        """For each way round: the libraries' barcodes at the first end and at the second, and their shares."""
        first, second = self.pairs.T
        if self.is_symmetric:
            return [(first, second, self.shares)]
        return [
            (first, second, self.shares * self.forward_share),
            (second, first, self.shares * (1 - self.forward_share)),
        ]

    @cached_property
    def _barcode_shares(self) -> Floats:
        """[end, barcode]."""
        return np.array([sum(np.bincount(way[end], way[2], self.barcodes) for way in self._ways) for end in range(2)])

    @cached_property
    def _chance_pairings(self) -> list[Floats]:
        """For each way, the chance that two ends drawn apart make each library. A symmetric one counts once."""
        (first, second), repeats = self._barcode_shares, 1 + (len(self._ways) - 1) * np.equal(*self.pairs.T)
        return [first[one] * second[other] / repeats for one, other, _ in self._ways]

    @property
    def visible_share(self) -> float:
        """Of chimeras: those whose ends are no library's."""
        return max(1 - float(np.sum(self._chance_pairings)), 1e-3)

    def evidence(self, ends: Ends) -> Evidence:
        shown = ends.likelihoods * self.states[:, SHOWN, None, None]
        garbled = ends.unknown * self.states[:, GARBLED, None]
        silent = garbled + self.states[:, MISSING, None]
        any_barcode = np.einsum("emb,eb->em", shown, self._barcode_shares)
        chimeric, agreeing, by_way = any_barcode[0] * any_barcode[1], np.zeros(shown.shape[1]), []
        for (first, second, shares), by_chance in zip(self._ways, self._chance_pairings, strict=True):
            one, other = shown[0].take(first, axis=1), shown[1].take(second, axis=1)
            both = one * other
            chimeric -= np.einsum("ml,l->m", both, by_chance)
            both *= 1 - self.chimera_rate
            agreeing += np.einsum("ml,l->m", both, shares)
            alone = one * silent[1, :, None] + other * silent[0, :, None]
            by_way.append(shares * (both + (alone * (first == second) if self.needs_both else alone)))
        chimeric = self.chimera_rate * np.maximum(chimeric, 0)
        by_ends = np.array(
            [[silent[0] * silent[1], silent[0] * any_barcode[1]], [any_barcode[0] * silent[1], agreeing + chimeric]]
        )
        return Evidence(by_way[0], by_way[1] if by_way[1:] else None, chimeric, by_ends, garbled / silent)

    def refitted(self, ends: Ends) -> "Mixture":
        """One round of EM."""
        evidence = self.evidence(ends)
        weights, shown = 1 / evidence.total, evidence.shown
        counts = np.einsum("ml,m->l", evidence.libraries, weights) + 0.5
        shares = np.maximum(counts / counts.sum(), _LEAST_SHARE / len(counts))
        garbled = (1 - shown) * evidence.garbled
        states = np.array([shown, garbled, 1 - shown - garbled]).sum(axis=2).T + _FIRST_STATES
        forward = (evidence.forward.sum(axis=1) @ weights + 0.5) / (counts.sum() - 0.5 * len(counts) + 1)
        chimeras = (evidence.chimeric @ weights + _FIRST_CHIMERAS) / (evidence.by_ends[1, 1] @ weights + 1)
        return replace(
            self,
            shares=shares / shares.sum(),
            states=np.maximum(states / states.sum(axis=1, keepdims=True), _LEAST_STATES),
            forward_share=float(np.clip(forward, _LEAST_ORIENTATION, 1 - _LEAST_ORIENTATION)),
            chimera_rate=float(np.clip(chimeras / self.visible_share, _LEAST_CHIMERAS, 0.5)),
        )
