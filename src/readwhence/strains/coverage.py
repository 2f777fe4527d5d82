"""Whether reads show a genome's species, judged by where on the genome they lie and how close they are.

Any relative puts reads on conserved genes and shared mobile elements. Those windows have too many reads, or distant
ones, or lie together. The species itself covers most of the genome at one depth, with close reads.
"""

import math
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Flags, Floats, Ints
from readwhence.engine.statistics import normal_below
from readwhence.index.genome import Genome
from readwhence.profile.coordinates import PAGE
from readwhence.profile.observations import CLAIMED, CLOSE, DISTANT, TIED
from readwhence.profile.profile import ALL_BASES, MOLECULE_BASES, MOLECULES, READS

LEAST_READS = 10

_PAGES_PER_WINDOW, _FEWEST_WINDOWS = 4, 12  # a window is about a gene
_DEEP = 1.5  # fragments in a window, from which an empty window is informative
_LEAST_CORE = 0.4  # of a genome, that any strain of its species has and is close to
_DEPTH_RANGE = 4  # how far GC bias and replication move a single-copy window from the median, as a factor
_LEAST_SPREAD = 0.6  # of the genome, over which thin reads must be spread
_LEAST_LEFT = 0.1  # of the genome, free of another species' reads, for a thin strain to be seen in
_LENT = 0.25  # at most so many reads for each that its own reference explains, does a species lend to a relative's
_ABSENCE_NATS = 9.0  # against a stretch being empty by chance: once in 10,000
_DEVIATIONS = 4  # from the median, within which a window's sites count as single-copy


class Coverage(NamedTuple):
    probability: float  # that most reads at the genome's own depth are within the species boundary
    depth: float
    molecules: float  # from which the depth is taken
    reads: float  # of the species, on the whole genome
    is_single_copy: Flags  # [page]
    is_present: Flags  # [page]: not shown to be absent from the sample


class Windows:
    """Coverage in windows of about a gene, counted in fragments."""

    def __init__(self, coverage: Ints, totals: Ints, genome: Genome) -> None:
        self._pages = len(coverage)
        self._size = int(np.clip(self._pages // _FEWEST_WINDOWS, 1, _PAGES_PER_WINDOW))
        starts = np.arange(0, self._pages, self._size)
        self._bases = np.add.reduceat(coverage, starts).T.astype(float)
        self._known = np.add.reduceat(known_positions(genome).reshape(-1, PAGE).sum(axis=1), starts)
        self._is_known = 2 * self._known >= min(self._size * PAGE, genome.known_length)
        self._reads, self.span = int(totals[READS]), totals[MOLECULE_BASES] / max(totals[MOLECULES], 1)
        # A long read counts once in every window that it crosses.
        per_base = self._size * PAGE / np.maximum(self._known, 1) / min(self.span, self._size * PAGE)
        self._close, self._distant, self._tied, self._claimed = self._bases[[CLOSE, DISTANT, TIED, CLAIMED]] * per_base
        self._fragments = self._close + self._distant + self._tied

    def shown(self) -> Coverage | None:
        """The coverage by the genome's own species, if the reads are spread as that species' would be."""
        deep = self._deep()
        return deep if deep and deep.probability > 0.5 else self._thin()

    def resembles(self) -> bool:
        """Whether reads of a relative lie along much of the genome."""
        reads = self._bases[DISTANT].sum() / self.span
        is_distant = self._bases[DISTANT].sum() > self._bases[CLOSE].sum() / 2
        return bool(
            is_distant and reads >= LEAST_READS and _is_spread(self._distant[self._is_known], reads, _LEAST_LEFT)
        )

    def _deep(self) -> Coverage | None:
        """For a depth at which most windows have reads."""
        is_own = self._is_known & (self._fragments >= _DEEP) & (self._close + self._tied > self._distant)
        if not is_own.any():
            return None
        usual = float(np.median(self._fragments[is_own]))
        in_range = self._is_known & (self._fragments <= _DEPTH_RANGE * usual + 2)
        in_range &= self._fragments >= usual / _DEPTH_RANGE - 2
        if np.count_nonzero(is_own & in_range) < _LEAST_CORE * np.count_nonzero(self._is_known):
            return None
        deviation = max(1.48 * np.median(np.abs(self._fragments[is_own & in_range] - usual)), math.sqrt(usual))
        is_single_copy = in_range & (np.abs(self._fragments - usual) <= _DEVIATIONS * deviation + 1)
        is_absent = self._absent(is_single_copy, self._is_known & (self._fragments < usual / _DEPTH_RANGE - 2))
        coverage = self._coverage(is_single_copy & ~is_absent, is_absent, self._majority(in_range, 0.0))
        # Its plasmids and repeats are its own too, unless the excess is of another species.
        has_foreign = self._bases[DISTANT].sum() > self._bases[CLOSE].sum()
        return coverage if has_foreign else coverage._replace(reads=self._reads)

    def _thin(self) -> Coverage | None:
        """For a depth at which most windows are empty. Crowded ones are then shared with something else."""
        most = 2.5
        for _ in range(6):
            is_crowded = self._fragments > most
            is_left = self._is_known & (np.convolve(is_crowded, [1, 1, 1])[1:-1] == 0)
            if np.count_nonzero(is_left) <= _LEAST_LEFT * np.count_nonzero(self._is_known):
                return None
            mean = self._fragments[is_left].mean()
            most = mean + _DEVIATIONS * math.sqrt(mean) + 2.5
        reads = self._bases[CLOSE, is_left].sum() / self.span
        if reads < LEAST_READS - 0.5 or not _is_spread(self._close[is_left], reads, _LEAST_SPREAD):
            return None
        # A relative lends reads at its own depth, so only a thin one's can pass for a thin strain.
        lent = _LENT * self._bases[CLAIMED, is_left & (self._claimed <= most)].sum() / self.span
        probability = self._majority(is_left, lent)
        if self._bases[DISTANT, ~is_left].sum() > self._bases[CLOSE, is_left].sum() / 10:
            is_left &= self._distant <= self._close  # such reads are that other species' too
        is_absent = self._absent(is_left, np.zeros_like(is_left))
        return self._coverage(is_left & ~is_absent, is_absent, probability)

    def _majority(self, windows: Flags, doubtful: float) -> float:
        """The probability that close reads outnumber the distant and the doubtful ones."""
        close, distant = self._bases[[CLOSE, DISTANT]][:, windows].sum(axis=1) / self.span
        return normal_below((close - distant - doubtful) / math.sqrt(close + distant + doubtful + 1e-9))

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
        by_page = (np.repeat(flags, self._size)[: self._pages] for flags in (single_copy, ~absent))
        return Coverage(probability, float(depth), float(molecules), float(reads), *by_page)


def known_positions(genome: Genome) -> Flags:
    """Those with a plain base, padded to whole pages."""
    is_known = np.zeros(-(-genome.length // PAGE) * PAGE, bool)
    is_known[: genome.length] = True
    runs = genome.ambiguous.reshape(-1, 3).astype(np.int64)
    for start, length, _ in runs[runs[:, 1] > 1]:
        is_known[start : start + length] = False
    is_known[runs[:, 0]] = False
    return is_known


def _is_spread(fragments: Floats, reads: float, share: float) -> bool:
    """Whether reads reach as many parts of the genome as they would if they came from this share of it."""
    parts = int(min(max(reads, LEAST_READS), len(fragments)))
    reached = np.count_nonzero(np.bincount(np.arange(len(fragments)) * parts // len(fragments), fragments))
    expected = parts * share * -math.expm1(-reads / (parts * share))
    return bool(reached >= max(expected, min(0.7 * LEAST_READS, 0.7 * parts)))
