"""SNP distances. A pair's depends on nothing but its two profiles, so it stays the same when samples are added."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.compare.frames import HIGH_BIT, KNOWN, LOW_BIT, WORD, Frame, Framed
from readwhence.compare.isolates import Isolate, references_of
from readwhence.engine.arrays import Flags, Floats, Ints
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import count_ones
from readwhence.engine.statistics import Z_95
from readwhence.engine.workers import Workers
from readwhence.strains.recombination import WINDOW, mark_clustered

# Only `clustered_snps` looks inside recombined stretches.
DISTANCE = np.dtype(
    [(name, np.int32) for name in ("snps", "snps_low", "snps_high", "clustered_snps", "bases_compared", "bases_shared")]
)

_ROWS_TOGETHER = 8  # whose bits stay in the cache while all columns pass
_TAIL = 0.025
_MOST_SUMMED = 100  # unseen SNPs; past so many, their quantiles are approximated


class PairWindows(NamedTuple):
    """[window], for one pair."""

    snps: Floats
    compared: Floats
    is_clustered: Flags

    @classmethod
    def room(cls, framed: Framed) -> "PairWindows":
        windows = len(framed.unmasked)
        return cls(np.empty(windows), np.empty(windows), np.empty(windows, bool))


@inline
def _count_windows(framed: Framed, first: int, second: int, windows: PairWindows) -> None:
    for window in range(len(windows.snps)):
        compared, start = 0, window * (WINDOW // WORD)
        for word in range(WINDOW // WORD):
            compared += count_ones(
                framed.known[first, np.uint64(start + word)] & framed.known[second, np.uint64(start + word)]
            )
        windows.snps[window], windows.compared[window] = 0, compared
    one, other = framed.planes[first], framed.planes[second]
    for word, window in enumerate(framed.word_windows):
        differing = one[LOW_BIT, word] ^ other[LOW_BIT, word] | one[HIGH_BIT, word] ^ other[HIGH_BIT, word]
        windows.snps[window] += count_ones(differing & one[KNOWN, word] & other[KNOWN, word])
    mark_clustered(windows.snps, windows.compared, 0.0, windows.is_clustered)


@kernel
def count_windows(framed: Framed, first: int, second: int, windows: PairWindows) -> None:
    _count_windows(framed, first, second, windows)


@inline
def _unseen(seen: int, share_compared: float, is_upper: bool) -> float:
    """A bound on the SNPs in the sequence that was not compared. Their number is negative binomial."""
    size, odds = seen + is_upper, (1 - share_compared) / share_compared
    if size * odds > _MOST_SUMMED:  # Wilson and Hilferty's cube, for the gamma of the same mean and variance
        spread = 1 / (9 * size * (1 - share_compared))
        return size * odds * max(1 - spread + (Z_95 if is_upper else -Z_95) * np.sqrt(spread), 0.0) ** 3
    count = 0
    chance = below = share_compared**size
    while below < (1 - _TAIL if is_upper else _TAIL):
        chance *= (size + count) / (count + 1) * (1 - share_compared)
        count, below = count + 1, below + chance
    return count


@kernel
def _measure(framed: Framed, rows: Ints, windows: PairWindows, distances: Ints) -> None:
    """Fill in these rows of `distances`, from the diagonal on."""
    for second in range(rows[0], len(framed.known)):
        for first in rows[: second - rows[0] + 1]:
            _count_windows(framed, first, second, windows)
            snps = clustered = compared = shared = whole = 0
            for window in range(len(windows.snps)):
                if windows.is_clustered[window]:
                    clustered += int(windows.snps[window])
                else:
                    snps, compared = snps + int(windows.snps[window]), compared + int(windows.compared[window])
                    shared += min(framed.present[first, window], framed.present[second, window])
                    whole += framed.unmasked[window]
            pair = distances[first, second]
            pair.snps, pair.clustered_snps, pair.bases_compared, pair.bases_shared = snps, clustered, compared, shared
            pair.snps_low, pair.snps_high = 0, len(windows.snps) * WINDOW
            if compared:
                pair.snps_low = snps + _unseen(snps, compared / shared, False)
                # The two may share as much that the reference lacks as it has that they lack.
                searched = compared * min(framed.sensitivities[first], framed.sensitivities[second])
                pair.snps_high = min(snps + np.ceil(_unseen(snps, searched / whole, True)), whole)


def _measure_rows(framed: Framed, rows: int, workers: Workers) -> Ints:
    distances = np.zeros((rows, len(framed.known)), DISTANCE)
    groups = np.split(np.arange(rows), range(_ROWS_TOGETHER, rows, _ROWS_TOGETHER))
    list(workers.map(lambda some: _measure(framed, some, PairWindows.room(framed), distances), groups))
    return distances


def measure_distances(isolates: Sequence[Isolate], workers: Workers) -> Ints:
    """[isolate, isolate] of DISTANCE. A pair is compared along whichever of its references comes first."""
    distances, remaining = np.zeros((len(isolates), len(isolates)), DISTANCE), list(range(len(isolates)))
    for reference in references_of(isolates):
        own = [number for number in remaining if isolates[number].reference is reference]
        remaining = [number for number in remaining if isolates[number].reference is not reference]
        members = np.array(own + remaining)
        framed = Frame(reference, [isolates[number] for number in members], workers).framed()
        rows, columns = np.triu_indices(len(own), m=len(members))
        measured = _measure_rows(framed, len(own), workers)[rows, columns]
        distances[members[rows], members[columns]] = distances[members[columns], members[rows]] = measured
    return distances
