"""Whether reads show a genome's species, judged by where on the genome they lie and how close they are.

Any relative puts reads on conserved genes and shared mobile elements. Those windows have too many reads, or distant
ones, or lie together. The species itself covers most of the genome at one depth, with close reads.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Flags, Floats, Ints, starts_of, widened
from readwhence.engine.statistics import normal_below
from readwhence.index.genome import Genome
from readwhence.profile.coordinates import PAGE
from readwhence.profile.observations import CLAIMED, CLOSE, DISTANT, FAR, TIED
from readwhence.profile.profile import ALL_BASES, MOLECULE_BASES, MOLECULES, READS
from readwhence.strains.calls import SURE
from readwhence.strains.recombination import PAGES_PER_WINDOW

LEAST_READS = 10

_FEWEST_WINDOWS = 12
_DEEP = 1.5  # fragments in a window, from which an empty window is informative
_LEAST_CORE = 0.4  # of a genome, that any strain of its species has and is close to
_DEPTH_RANGE = 4  # how far GC bias and replication move a single-copy window from the median, as a factor
_LEAST_SPREAD = 0.6  # of the genome, over which thin reads must be spread
_LEAST_LEFT = 0.1  # of the genome, free of another species' reads, for a thin strain to be seen in
_CROWDED = 2.2  # fragments in a window, which a thin strain seldom has
_LENT = 0.25  # the most close reads that a relative has for each of its far or claimed ones
_FEW_FOREIGN = 0.1  # of the close reads; a strain's own far reads are fewer
_LEAST_FOREIGN = 0.02  # poor reads and chimeras are fewer
_ABSENCE_NATS = 9.0  # against a stretch being empty by chance: once in 10,000
_DEVIATIONS = 4  # from the median, within which a window's sites count as single-copy


class Coverage(NamedTuple):
    probability: float  # that most reads at the genome's own depth are within the species boundary
    depth: float
    molecules: float  # from which the depth is taken
    reads: float  # of the species, on the whole genome
    span: float  # the aligned bases of a mean fragment
    is_single_copy: Flags  # [page]
    is_present: Flags  # [page]: not shown to be absent from the sample
    foreign: float = 0.0  # far reads that lie on top of the species' own all along the genome, for each of those

    @property
    def has_relative(self) -> bool:
        return self.foreign >= _LEAST_FOREIGN


def species_coverage(by_page: Ints, totals: Ints, genome: Genome) -> tuple[Coverage | None, bool]:
    """The coverage by the genome's own species, if it may be there; and whether a relative's reads lie along it."""
    known = known_by_page(genome)
    windows = _Windows(by_page, totals, known)
    found, resembles = windows.shown(), windows.resembles()
    if resembles and not (found and found.probability >= SURE):
        beside_relative = _Windows(by_page, totals, known, beside_relative=True).shown()
        if found is None or (beside_relative and beside_relative.probability >= SURE):
            found = beside_relative
    return found, resembles


class _Windows:
    """Coverage in windows of about a gene, counted in fragments."""

    def __init__(self, coverage: Ints, totals: Ints, known: Ints, beside_relative: bool = False) -> None:
        coverage = _without_deep_relative(coverage, totals) if beside_relative else coverage
        self._pages = len(coverage)
        self._size = int(np.clip(self._pages // _FEWEST_WINDOWS, 1, PAGES_PER_WINDOW))
        starts = np.arange(0, self._pages, self._size)
        self._bases = np.add.reduceat(coverage, starts).T.astype(float)
        self._known = np.add.reduceat(known, starts)
        self._is_known = 2 * self._known >= min(self._size * PAGE, max(known.sum(), 1))
        self._reads, self.span = int(totals[READS]), totals[MOLECULE_BASES] / max(totals[MOLECULES], 1)
        # A long read counts once in every window that it crosses.
        per_base = self._size * PAGE / np.maximum(self._known, 1) / min(self.span, self._size * PAGE)
        by_kind = self._bases[[CLOSE, DISTANT, FAR, TIED, CLAIMED]] * per_base
        self._close, distant, self._far, tied, self._claimed = by_kind
        self._near, self._diverged = self._close + tied, distant + self._far
        self._fragments = self._near + self._diverged
        foreign = self._bases[[FAR, CLAIMED]].sum()
        self._has_foreign_reads = beside_relative or foreign > _FEW_FOREIGN * self._bases[CLOSE].sum()

    def shown(self) -> Coverage | None:
        """The coverage by the genome's own species, if the reads are spread as that species' would be."""
        found = None
        for attempt in (
            self._deep,
            partial(self._thin, self._crowded_among_all),
            partial(self._thin, lambda: _CROWDED),
        ):
            found = attempt() or found
            if found and found.probability >= SURE:
                break
        return found

    def resembles(self) -> bool:
        """Whether reads of a relative lie along much of the genome."""
        reads = self._bases[[DISTANT, FAR]].sum() / self.span
        is_diverged = 2 * self._diverged.sum() > self._close.sum()
        return bool(
            is_diverged and reads >= LEAST_READS and _is_spread(self._diverged[self._is_known], reads, _LEAST_LEFT)
        )

    def _deep(self) -> Coverage | None:
        """For a depth at which most windows have reads."""
        is_own = self._is_known & (self._fragments >= _DEEP) & (self._near > self._diverged)
        if not is_own.any():
            return None
        usual = float(np.median(self._fragments[is_own]))
        is_shallow = self._is_known & (self._fragments < usual / _DEPTH_RANGE - 2)
        in_range = self._is_known & ~is_shallow & (self._fragments <= _DEPTH_RANGE * usual + 2)
        if np.count_nonzero(is_own & in_range) < _LEAST_CORE * np.count_nonzero(self._is_known):
            return None
        probability, foreign = self._majority(in_range, np.zeros_like(in_range)), self._foreign(is_own & in_range)
        unshared = in_range & (self._diverged <= _FEW_FOREIGN * usual)
        if self._has_foreign_reads and unshared[is_own].mean() >= _LEAST_LEFT:
            in_range, usual = unshared, float(np.median(self._fragments[is_own & unshared]))
        deviation = max(1.48 * np.median(np.abs(self._fragments[is_own & in_range] - usual)), math.sqrt(usual))
        is_single_copy = in_range & (np.abs(self._fragments - usual) <= _DEVIATIONS * deviation + 1)
        is_absent = self._absent(is_single_copy, is_shallow)
        coverage = self._coverage(is_single_copy & ~is_absent, is_absent, probability)._replace(foreign=foreign)
        if coverage.has_relative:
            bases = self._bases[:CLAIMED, is_single_copy & ~is_absent].sum(axis=1)
            own = float(1 - bases[FAR] / bases.sum())
            return coverage._replace(depth=coverage.depth * own, reads=coverage.reads * own)
        # Its plasmids and repeats are its own too, unless the excess is of another species.
        return coverage if self._has_foreign_reads else coverage._replace(reads=self._reads)

    def _foreign(self, windows: Flags) -> float:
        """A strain's own far reads take the place of nearer ones, so they are few in the windows that have most."""
        piled = (self._fragments - self._far)[windows]
        return float(np.median((self._far[windows] / piled)[piled >= np.median(piled)]))

    def _crowded_among_all(self) -> float:
        """The fragments from which a window stands out among those that do not."""
        most = _CROWDED
        for _ in range(5):
            usual = self._fragments[self._is_known & ~widened(self._fragments > most)]
            mean = usual.sum() / max(len(usual), 1)
            most = mean + _DEVIATIONS * math.sqrt(mean) + _CROWDED
        return most

    def _thin(self, crowded: Callable[[], float]) -> Coverage | None:
        """For a depth at which most windows are empty. Crowded ones are then shared with something else.

        They are left out whatever their reads are like, so those that remain are no closer than a relative's are.
        """
        most = crowded()
        is_left = self._is_known & ~widened(self._fragments > most)
        reads = self._bases[CLOSE, is_left].sum() / self.span
        if np.count_nonzero(is_left) <= _LEAST_LEFT * np.count_nonzero(self._is_known) or reads < LEAST_READS - 0.5:
            return None
        if not _is_spread(self._close[is_left], reads, _LEAST_SPREAD):
            return None
        # A relative lends reads at its own depth, so only a thin one's can pass for a thin strain.
        probability = self._majority(is_left, is_left & (self._claimed <= most))
        is_absent = self._absent(is_left, np.zeros_like(is_left))
        if not self._has_foreign_reads:
            return self._coverage(is_left & ~is_absent, is_absent, probability)
        # Where a relative's reads lie, a stray one would add to the depth, and give this strain its SNPs.
        coverage = self._coverage(is_left & ~is_absent & (self._diverged == 0), is_absent, probability)
        is_shared = self._by_page(widened(self._claimed > most))
        return coverage._replace(is_single_copy=coverage.is_single_copy & ~is_shared)

    def _majority(self, windows: Flags, lending: Flags) -> float:
        """The probability that close reads outnumber those that a relative's other reads would bring along."""
        close, distant, far = self._bases[[CLOSE, DISTANT, FAR]][:, windows].sum(axis=1) / self.span
        # Reads that tie are a sister species', as far as it has more reads of its own.
        own, claimed = self._bases[[CLOSE, CLAIMED]].sum(axis=1)
        tied = self._bases[TIED, windows].sum() * max(claimed - own, 0) / (claimed + own + 1)
        remote = far + (self._bases[CLAIMED, lending].sum() + tied) / self.span
        return normal_below((close - distant - _LENT * remote) / math.sqrt(close + distant + _LENT**2 * remote + 1e-9))

    def _absent(self, single_copy: Flags, too_shallow: Flags) -> Flags:
        """Those windows, and the runs of empty ones that are too long for chance."""
        is_empty = self._fragments == 0
        run = np.cumsum(~is_empty)
        run_lengths = np.bincount(run, is_empty * self._known)[run]
        depth = self._bases[:CLAIMED, single_copy].sum() / max(self._known[single_copy].sum(), 1)
        return np.asarray(too_shallow | (is_empty & (depth * (1 + run_lengths / self.span) > _ABSENCE_NATS + depth)))

    def _coverage(self, single_copy: Flags, absent: Flags, probability: float) -> Coverage:
        depth = self._bases[ALL_BASES, single_copy].sum() / max(self._known[single_copy].sum(), 1)
        molecules = self._bases[:CLAIMED, single_copy].sum() / self.span
        reads = min(depth * self._known[~absent].sum() / self.span, self._reads)
        figures = float(depth), float(molecules), float(reads), self.span
        return Coverage(probability, *figures, self._by_page(single_copy), self._by_page(~absent))

    def _by_page(self, windows: Flags) -> Flags:
        return np.repeat(windows, self._size)[: self._pages]


def _without_deep_relative(coverage: Ints, totals: Ints) -> Ints:
    """The coverage, less the far reads of pages that are crowded with them.

    A relative lends close reads at its own depth. If it is deep, they crowd a window or distant ones outnumber them.
    """
    span = min(totals[MOLECULE_BASES] / max(totals[MOLECULES], 1), PAGES_PER_WINDOW * PAGE)
    is_deep = coverage[:, FAR] > _CROWDED * span / PAGES_PER_WINDOW
    rest = coverage.copy()
    rest[is_deep, FAR] = 0
    rest[is_deep, ALL_BASES] = rest[is_deep, :CLAIMED].sum(axis=1)
    return rest


def known_positions(genome: Genome) -> Flags:
    """Those with a plain base, padded to whole pages."""
    is_known = np.zeros(-(-genome.length // PAGE) * PAGE, bool)
    is_known[: genome.length] = True
    runs = genome.ambiguous.reshape(-1, 3).astype(np.int64)
    for start, length, _ in runs[runs[:, 1] > 1]:
        is_known[start : start + length] = False
    is_known[runs[:, 0]] = False
    return is_known


def known_by_page(genome: Genome) -> Ints:
    """How many of those each page has."""
    edges = np.minimum(np.arange(0, genome.length + PAGE, PAGE), genome.length)
    starts, lengths, _ = genome.ambiguous.reshape(-1, 3).astype(np.int64).T
    run = np.searchsorted(starts + lengths, edges, "right")  # the first that ends after each edge
    unknown_before = starts_of(lengths)[run] + (edges - np.append(starts, genome.length)[run]).clip(0)
    return np.diff(edges - unknown_before)


def _is_spread(fragments: Floats, reads: float, share: float) -> bool:
    """Whether reads reach as many parts of the genome as they would if they came from this share of it."""
    parts = int(min(max(reads, LEAST_READS), len(fragments)))
    reached = np.count_nonzero(np.bincount(np.arange(len(fragments)) * parts // len(fragments), fragments))
    expected = parts * share * -math.expm1(-reads / (parts * share))
    return bool(reached >= max(expected, min(0.7 * LEAST_READS, 0.7 * parts)))
