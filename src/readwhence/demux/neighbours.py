"""Unlisted libraries so near a sample's barcode that their reads pass for its miscalls.

A read differs from its likeliest barcode by changes: another base at some cycle, or a shift of the i7 or the i5.
A fault of the instrument makes the same change in every sample. A library makes it in one.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from readwhence.demux.indices import IndexReads, spelled
from readwhence.demux.layout import Barcodes
from readwhence.demux.patterns import ANY, EXACT, Patterns, pattern_codes
from readwhence.demux.pool import Pool
from readwhence.demux.posterior import ASSIGNED, FATE, I7_PATTERN, MISMATCHES, PAIR, UNCERTAIN
from readwhence.engine.arrays import Bytes, Flags, Floats, Ints
from readwhence.engine.dna import N
from readwhence.engine.jit import inline, kernel
from readwhence.formats.sheets import UNKNOWN

_WELL_READ = 20  # Phred; miscalls that are peculiar to one barcode have lower qualities
_STRETCH = 32  # reads with a change, after which it is judged; their odds are then known to within a fifth
_LIBRARY_ODDS = 10  # a library makes a change this many times likelier than in other samples; a fault, half of that
_MOST_ODDS = 10.0  # a change in nearly all of a sample's reads counts as no more than this
_MOST_VOTE = 3.0  # nats; so that a second library in one other sample cannot decide
_LEAST_VOTES = 2.0  # nats, for the other samples to have shown a fault
_MOST_VOTERS = 256
_SHIFTS = 2  # kinds on each side: a base lost, and a base gained


class _Changes(NamedTuple):
    """Those of one batch. A change is numbered 4 * cycle + base, and after those come the shifts."""

    reads: Ints  # [listed pair]: clusters whose likeliest barcodes it is
    clusters: Ints  # [event]
    pairs: Ints  # [event]: listed pairs
    changes: Ints  # [event]


@inline
def _add(found: _Changes, count: int, cluster: int, pair: int, change: int) -> int:
    found.clusters[count], found.pairs[count], found.changes[count] = cluster, pair, change
    return count + 1


@kernel
def _list_changes(
    patterns: Patterns, listed: Ints, barcodes: Bytes, reads: IndexReads, calls: Ints, well_read: int, found: _Changes
) -> int:
    """A shift counts if every base that shows it is well read. Returns the number of events."""
    count = 0
    for cluster in range(len(calls)):
        call = calls[cluster]
        if call[FATE] > UNCERTAIN:
            continue
        pair = listed[call[PAIR]]
        found.reads[pair] += 1
        if call[MISMATCHES] == 0:
            continue
        for side in range(2):
            kind, is_well_read = patterns.kind[call[I7_PATTERN + side]], True
            for cycle in range(patterns.cycles[side], patterns.cycles[side + 1]):
                base, own = reads.bases[cluster, cycle], barcodes[pair, cycle]
                if base == own or max(base, own) >= N:  # not read, or beyond the barcode
                    continue
                if reads.qualities[cluster, cycle] < well_read:
                    is_well_read = False
                elif kind == EXACT:
                    count = _add(found, count, cluster, pair, 4 * cycle + base)
            if kind != EXACT and is_well_read:
                count = _add(found, count, cluster, pair, 4 * barcodes.shape[1] + _SHIFTS * side + kind - 1)
    return count


class Neighbours:
    """Counts changes over a file set. Each is judged whenever a sample has shown it `_STRETCH` more times."""

    def __init__(self, pool: Pool, first: IndexReads) -> None:
        self._widths = widths = pool.layout.widths
        texts = [i7.ljust(widths[0], UNKNOWN) + i5.ljust(widths[1], UNKNOWN) for i7, i5 in pool.listed]
        self._barcodes = pattern_codes(texts, sum(widths))
        # In a poor run, the better half of the bases must do.
        self._well_read = int(min(_WELL_READ, np.median(first.qualities[:1000]))) if first.size else _WELL_READ
        shape = len(texts), 4 * sum(widths) + 2 * _SHIFTS
        self._reads, self._changed = np.zeros(len(texts), np.int64), np.zeros(shape, np.int64)
        self._reads_when_judged, self._changed_when_judged = np.zeros(shape, np.int64), np.zeros(shape, np.int64)

    def review(self, pool: Pool, reads: IndexReads, calls: Ints) -> dict[Barcodes, float]:
        """The libraries that these calls show, each with its share of the batch.

        If there are none, the batch is counted. Otherwise it is to be called again, and reviewed again.
        """
        batch = self._changes_in(pool, reads, calls)
        cells, counts = np.unique(batch.pairs * self._changed.shape[1] + batch.changes, return_counts=True)
        self._reads += batch.reads
        self._changed.flat[cells] += counts
        due = cells[self._changed.flat[cells] - self._changed_when_judged.flat[cells] >= _STRETCH]
        pairs, changes = np.divmod(due, self._changed.shape[1])
        is_peculiar = self._is_peculiar(pairs, changes, batch)
        libraries = {}
        for pair, change in zip(pairs[is_peculiar], changes[is_peculiar], strict=True):
            clusters = batch.clusters[(batch.pairs == pair) & (batch.changes == change)]
            library, count = self._commonest(reads.bases[clusters], pair)
            if library not in pool.unlisted or (calls[clusters, FATE] == ASSIGNED).any():
                libraries[library] = count / reads.size
        if libraries:
            self._reads -= batch.reads
            self._changed.flat[cells] -= counts
            pairs, changes = pairs[is_peculiar], changes[is_peculiar]
        self._reads_when_judged[pairs, changes] = self._reads[pairs]
        self._changed_when_judged[pairs, changes] = self._changed[pairs, changes]
        return libraries

    def start_stretches(self) -> None:
        """Judge only what comes from here on, though still beside all that was counted."""
        self._reads_when_judged[:], self._changed_when_judged[:] = self._reads[:, None], self._changed

    def _changes_in(self, pool: Pool, reads: IndexReads, calls: Ints) -> _Changes:
        events = np.empty((3, reads.bases.size + reads.size), np.int64)
        found = _Changes(np.zeros_like(self._reads), *events)
        arguments = pool.patterns, pool.place_in_listed, self._barcodes, reads, calls, self._well_read
        return _Changes(found.reads, *events[:, : _list_changes(*arguments, found)])

    def _is_peculiar(self, pairs: Ints, changes: Ints, batch: _Changes) -> Flags:
        """Whether each change stands out among the sample's other changes, and no fault shows it in other samples."""
        if not len(pairs):
            return np.zeros(0, bool)
        changed = self._changed[pairs, changes] - self._changed_when_judged[pairs, changes]
        unchanged = self._reads[pairs] - self._reads_when_judged[pairs, changes] - changed
        odds = np.minimum(changed / (unchanged + 0.5), _MOST_ODDS)
        library_odds = odds[:, None] / _LIBRARY_ODDS  # what other samples show if this one has a library
        voters = np.argsort(-self._reads, kind="stable")[:_MOST_VOTERS]
        in_batch = np.zeros((len(self._reads), self._changed.shape[1]), np.int32)
        np.add.at(in_batch, (batch.pairs, batch.changes), 1)
        is_fault = np.zeros(len(pairs), bool)
        # A fault may have been there all along, or have just begun; and it may strike any base, or only one.
        for reads, counts in ((self._reads, self._changed), (batch.reads, in_batch)):
            votes = _log_ratio_of_doubled_odds(counts[voters][:, changes].T, reads[voters], library_odds)
            for may_vote in self._electorates(pairs, changes, voters):
                is_fault |= (votes.clip(-_MOST_VOTE, _MOST_VOTE) * may_vote).sum(axis=1) > _LEAST_VOTES
        usual = np.median(self._changed[pairs], axis=1)
        return np.asarray(~is_fault & (_log_ratio_of_doubled_odds(usual, self._reads[pairs], library_odds[:, 0]) < 0))

    def _electorates(self, pairs: Ints, changes: Ints, voters: Ints) -> tuple[Flags, Flags]:
        """[change, voter]: the other samples that could show it, and those with the same base in another index."""
        cycles, bases = np.divmod(changes, 4)
        is_shift = cycles == self._barcodes.shape[1]
        is_of_i5 = np.where(is_shift, bases >= _SHIFTS, cycles >= self._widths[0])
        cycles[is_shift] = self._widths[0] * is_of_i5[is_shift]
        own, theirs = self._barcodes[pairs, cycles][:, None], self._barcodes[voters][:, cycles].T
        could_show = (voters != pairs[:, None]) & (is_shift[:, None] | ((theirs != ANY) & (theirs != bases[:, None])))
        is_same_side = (np.arange(self._barcodes.shape[1]) >= self._widths[0]) == is_of_i5[:, None]
        differs = (self._barcodes[pairs, None] != self._barcodes[voters]) & is_same_side[:, None]
        return could_show, could_show & ~is_shift[:, None] & (theirs == own) & differs.any(axis=2)

    def _commonest(self, bases: Bytes, pair: int) -> tuple[Barcodes, int]:
        """The commonest of these index reads, at the cycles of a listed pair, and how often it occurs."""
        counts = Counter(spelled(np.where(self._barcodes[pair] == ANY, np.uint8(N), bases)))
        ((sequence, count),) = counts.most_common(1)
        letters, split = sequence.decode().replace("N", UNKNOWN), self._widths[0]
        return (letters[:split].rstrip(UNKNOWN), letters[split:].rstrip(UNKNOWN)), count


def _log_ratio_of_doubled_odds(changed: Floats, reads: Floats, odds: Floats) -> Floats:
    """How much likelier it is that so many of the reads are changed if the odds are twice `odds`, in nats."""
    return np.asarray(changed * np.log(2) - reads * np.log((1 + 2 * odds) / (1 + odds)))
