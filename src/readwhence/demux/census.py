"""A sample of a file set's index reads, drawn from end to end, and how many of them hold a given barcode."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from readwhence.demux.indices import IndexReads, joined, spelled
from readwhence.demux.layout import Barcodes, Layout
from readwhence.engine.arrays import Flags, Floats, Ints
from readwhence.engine.dna import N, encode
from readwhence.engine.statistics import poisson_surprise
from readwhence.formats.sheets import ANY_LANE, UNKNOWN

_LEAST_SURPRISE = 7.0  # nats: a count that chance gives about once in a thousand barcodes
_MOST_MISCALLED = 0.05  # of a barcode's reads, as any one other sequence
_DARK_SHARE = 0.9
_MOST_DARK_CYCLES = 0.25  # of all cycles; without more, too little of a barcode would be left


class Reservoir:
    """A uniform sample of at most `capacity` clusters, and at least half as many once there have been that many."""

    def __init__(self, layout: Layout, capacity: int) -> None:
        self._layout, self._capacity = layout, capacity
        self._random = np.random.default_rng(0)
        self._parts: list[IndexReads] = []
        self._lots: list[Floats] = []  # a random number for each cluster; those under the rate are kept
        self._rate, self._size = 1.0, 0

    def add(self, clusters: int, extract: Callable[[Ints], IndexReads]) -> None:
        """Offer a batch of so many clusters. `extract` gives the index reads of those that are drawn."""
        lots = self._random.random(clusters, np.float32)
        drawn = np.flatnonzero(lots < self._rate)
        self._parts.append(extract(drawn))
        self._lots.append(lots[drawn])
        self._size += len(drawn)
        while self._size > self._capacity:
            self._rate /= 2
            lots = np.concatenate(self._lots)
            kept = np.flatnonzero(lots < self._rate)
            self._parts, self._lots, self._size = [self.sample().rows(kept)], [lots[kept]], len(kept)

    def sample(self) -> IndexReads:
        return joined(self._parts, self._layout)


def one_base_away(sequence: bytes) -> Iterator[bytes]:
    for at, own in enumerate(sequence):
        if own in b"ACGT":
            yield from (sequence[:at] + bytes([base]) + sequence[at + 1 :] for base in b"ACGT" if base != own)


def dark_cycles(reads: IndexReads) -> list[int]:
    """Those that are G in nearly all reads, as a two-colour instrument calls a cycle without signal."""
    is_dark = (reads.bases == encode("G")).sum(axis=0) > _DARK_SHARE * reads.size
    return np.flatnonzero(is_dark).tolist() if is_dark.mean() <= _MOST_DARK_CYCLES else []


class SequenceCounts:
    """The reads of one lane, counted by what they hold at certain cycles."""

    def __init__(self, sequences: list[bytes], cycles: int) -> None:
        self.reads, self._possible = Counter(sequences), 4.0**cycles
        self._most = max(self.reads.values(), default=0)
        # Reads of sequences that are not several times commoner than average are taken for noise.
        ordinary = max(1, 3 * len(sequences) / self._possible)
        noise = sum(count for count in self.reads.values() if count <= ordinary)
        self._by_chance = max(noise, 1) / self._possible

    def is_common(self, sequence: bytes) -> bool:
        """Whether it has more reads than noise would give it."""
        return bool(self._are_common(self.reads[sequence]))

    def _are_common(self, reads: Floats | float) -> Flags:
        return poisson_surprise(reads, self._by_chance) > _LEAST_SURPRISE

    def is_library(self, sequence: bytes) -> bool:
        """Whether it is common, and not merely one more miscall of a far commoner sequence."""
        if not self.is_common(sequence):
            return False
        if self.reads[sequence] > _MOST_MISCALLED * self._most:
            return True
        source = max(one_base_away(sequence), key=self.reads.__getitem__)
        if self.reads[sequence] > _MOST_MISCALLED * self.reads[source]:
            return True
        return all(self.reads[other] < self.reads[sequence] for other in one_base_away(source) if other != sequence)

    def chance_of_library(self) -> float:
        """The chance that a sequence picked at random is a common one."""
        return int(self._are_common(np.fromiter(self.reads.values(), float)).sum()) / self._possible


class Census:
    """Counts of barcodes among index reads. Cycles that are N in most reads are not compared, nor `skipped`."""

    def __init__(self, reads: IndexReads, widths: tuple[int, int], skipped: Sequence[int] = ()) -> None:
        self._reads, self._widths = reads, widths
        self.size = reads.size
        self.lanes: list[int] = np.unique(reads.lanes).tolist()
        self._is_blank = 2 * (reads.bases == N).sum(axis=0) > reads.size
        self._is_blank[list(skipped)] = True
        self._counts: dict[tuple[int, str], SequenceCounts] = {}
        self._shape_of = str.maketrans("ACGT", "AAAA")

    def look_up(self, lane: int, barcodes: Barcodes) -> tuple[SequenceCounts, bytes]:
        """The counts for the cycles that these barcodes take up, and the barcodes' key in them."""
        letters = barcodes[0].ljust(self._widths[0], UNKNOWN) + barcodes[1].ljust(self._widths[1], UNKNOWN)
        if self._is_blank.any():
            letters = "".join(UNKNOWN if blank else base for base, blank in zip(letters, self._is_blank, strict=True))
        shape = letters.translate(self._shape_of)
        if (lane, shape) not in self._counts:
            cycles = [cycle for cycle, letter in enumerate(shape) if letter != UNKNOWN]
            bases = self._reads.bases if lane == ANY_LANE else self._reads.bases[self._reads.lanes == lane]
            sequences = spelled(np.ascontiguousarray(bases[:, cycles])) if cycles else []
            self._counts[lane, shape] = SequenceCounts(sequences, len(cycles))
        return self._counts[lane, shape], letters.replace(UNKNOWN, "").encode()

    def reads(self, lane: int, barcodes: Barcodes) -> int:
        counts, key = self.look_up(lane, barcodes)
        return counts.reads[key]

    def has_library(self, lane: int, barcodes: Barcodes) -> bool:
        counts, key = self.look_up(lane, barcodes)
        return counts.is_library(key)
