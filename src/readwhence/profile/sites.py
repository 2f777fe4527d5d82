"""The sites of one genome, in classes with the same counts.

A site is a position with one of the three bases that the genome does not have there. All that a likelihood needs of
it is how many reads on each strand show it and do not, and how well those that do were read. Sites that agree in
these, to within a bin, form a class, so millions of sites come down to some thousands of rows.
"""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Floats, Ints, int64
from readwhence.engine.jit import inline, kernel
from readwhence.profile.coordinates import PAGE
from readwhence.profile.error_chances import STEPS_PER_NAT
from readwhence.profile.observations import TRANSITION_CHANGE
from readwhence.profile.profile import EVIDENCE, MOST_EVIDENCE_READS, UNTOUCHED, Arrays, Profile

UNREAD = 0  # the class of a site that no read covers, or that is masked

_EXACT_COUNTS, _BIN_GROWTH = 8, 1.25
_COUNTS = np.arange(1 << 16)
_GROWN = np.log(np.maximum(_COUNTS / _EXACT_COUNTS, 1)) / np.log(_BIN_GROWTH)
_COUNT_BINS = (np.minimum(_COUNTS, _EXACT_COUNTS) + _GROWN).astype(np.uint8)
_BINS = int(_COUNT_BINS[-1]) + 1
_UNSHOWN_CLASSES = 2 * _BINS * _BINS  # of sites that no read shows, numbered directly; the others are hashed
_SITES, _SHOWING, _SHOWING_OTHER, _LACKING, _LACKING_OTHER, _NATS, _IS_TRANSVERSION = range(7)  # columns of sums
_CLASSES, _NOTABLE, _IS_FULL = range(3)  # items of _Classes.sizes
_NOTABLE_NATS = 7.0  # for a site against its reads all being errors
_FIRST_ROOM = 1 << 13


class SiteClasses(NamedTuple):
    """The means of each class. The strand with more of the allele comes first."""

    showing: Floats  # [strand, class]: reads with the allele
    lacking: Floats  # [strand, class]: reads without it
    error_chance: Floats  # [class]: that one of the former is a miscall, as a geometric mean
    is_transversion: Flags  # [class]


class _Classes(NamedTuple):
    bins: Bytes  # [count]
    table: Ints  # a hash table of classes, with 0 for none
    keys: Ints  # [class]
    sums: Floats  # [class, column]
    notable: Ints  # [site, (position, class)]: those whose reads are hardly all errors
    sizes: Ints


@inline
def _class_of(classes: _Classes, counts: Ints, depths: tuple[int, int], change: int, is_new: bool) -> int:
    """Find a site's class, or make it. With `is_new`, add the site to the class's sums."""
    first = int(counts[1] > counts[0])
    showing, showing_other = int64(counts[first]), int64(counts[1 - first])
    lacking, lacking_other = depths[first] - showing, depths[1 - first] - showing_other
    is_transversion, bins = int(change != TRANSITION_CHANGE), classes.bins
    number = (is_transversion * _BINS + bins[lacking]) * _BINS + bins[lacking_other]
    if not showing:
        return number
    nats = counts[EVIDENCE] / (STEPS_PER_NAT * min(showing + showing_other, MOST_EVIDENCE_READS))
    key = ((number * _BINS + bins[showing]) * _BINS + bins[showing_other]) * 64 + int(nats)
    slot = (key * 0x2545F4914F6CDD1D >> 40) & len(classes.table) - 1
    while classes.table[slot] and classes.keys[classes.table[slot]] != key:
        slot = (slot + 1) & len(classes.table) - 1
    if not classes.table[slot]:
        if classes.sizes[_CLASSES] == len(classes.keys):
            classes.sizes[_IS_FULL] = 1
            return UNREAD
        classes.table[slot], classes.keys[classes.sizes[_CLASSES]] = classes.sizes[_CLASSES], key
        classes.sizes[_CLASSES] += 1
    number = int64(classes.table[slot])
    if is_new:
        sums = classes.sums[number]
        sums[_SITES] += 1
        sums[_SHOWING] += showing
        sums[_SHOWING_OTHER] += showing_other
        sums[_LACKING] += lacking
        sums[_LACKING_OTHER] += lacking_other
        sums[_NATS] += nats
        sums[_IS_TRANSVERSION] += is_transversion
    return number


@inline
def _is_notable(counts: Ints, depth: int) -> bool:
    showing = int64(counts[0]) + int64(counts[1])
    if showing < 2:
        return False
    nats = counts[EVIDENCE] / (STEPS_PER_NAT * min(showing, MOST_EVIDENCE_READS))
    return bool(showing * (nats + np.log(showing / depth) - 1) > _NOTABLE_NATS)


@kernel
def _scan(arrays: Arrays, pages: tuple[int, int], mask: Flags, classes: _Classes, counts: Ints, covered: Ints) -> None:
    """Count the sites of each class at the positions in `mask`. The first scan, with room in `covered`, also makes
    the classes, lists the notable sites, and counts on each page the positions with one read and with more.
    """
    is_first, bins = len(covered) > 0, classes.bins
    for page in range(pages[1] - pages[0]):
        slot = arrays.slots[pages[0] + page]
        for offset in range(PAGE if slot != UNTOUCHED else 0):
            depths = int64(arrays.depths[slot, 0, offset]), int64(arrays.depths[slot, 1, offset])
            depth = depths[0] + depths[1]
            if not depth or not mask[page * PAGE + offset]:
                continue
            unshown = bins[depths[0]] * _BINS + bins[depths[1]]
            counts[unshown] += 1
            counts[unshown + _BINS * _BINS] += 2
            if is_first:
                covered[page, int(depth > 1)] += 1
                classes.sums[unshown, _SITES] += 1
                classes.sums[unshown, _LACKING] += depths[0]
                classes.sums[unshown, _LACKING_OTHER] += depths[1]
            alleles = arrays.alleles[slot, offset]
            if not alleles[0, EVIDENCE] | alleles[1, EVIDENCE] | alleles[2, EVIDENCE]:
                continue
            for change in range(1, 4):
                if alleles[change - 1, EVIDENCE]:
                    number = _class_of(classes, alleles[change - 1], depths, change, is_first)
                    counts[number] += 1
                    counts[unshown + _BINS * _BINS * (change != TRANSITION_CHANGE)] -= 1
                    if is_first and _is_notable(alleles[change - 1], depth):
                        if classes.sizes[_NOTABLE] < len(classes.notable):
                            notable = classes.notable[classes.sizes[_NOTABLE]]
                            notable[0], notable[1] = 4 * (page * PAGE + offset) + change, number
                        classes.sizes[_NOTABLE] += 1


@kernel
def _look_up(arrays: Arrays, first_page: int, mask: Flags, classes: _Classes, sites: Ints, numbers: Ints) -> None:
    for at, site in enumerate(sites):
        position, change = site // 4, site % 4
        slot, offset = arrays.slots[first_page + position // PAGE], position % PAGE
        depths = int64(arrays.depths[slot, 0, offset]), int64(arrays.depths[slot, 1, offset])
        if mask[position] and depths[0] + depths[1]:
            numbers[at] = _class_of(classes, arrays.alleles[slot, offset, change - 1], depths, change, False)


class Sites:
    """A site is numbered 4 * position + change, where the change is its base XOR the genome's."""

    def __init__(self, profile: Profile, genome: int, mask: Flags) -> None:
        """`mask` says which positions count, and has a whole number of pages."""
        pages = profile.coordinates.pages_of(genome)
        self._arrays, self._pages, self.mask = profile.arrays, (int(pages.start), int(pages.stop)), mask
        room, notable = _FIRST_ROOM, _FIRST_ROOM + len(mask) // 20
        while True:
            self._classes = classes = _room_for_classes(_UNSHOWN_CLASSES + room, notable)
            counts, covered = np.zeros(len(classes.keys), np.int64), np.zeros((len(mask) // PAGE, 2), np.int64)
            _scan(self._arrays, self._pages, mask, classes, counts, covered)
            if not classes.sizes[_IS_FULL] and classes.sizes[_NOTABLE] <= notable:
                break
            room, notable = room * (8 if classes.sizes[_IS_FULL] else 1), max(notable, classes.sizes[_NOTABLE])
        self.covered_once, self.covered_again = covered.T  # [page]: positions with one read, and with more
        self._kept = np.flatnonzero((counts > 0) | (np.arange(len(counts)) == UNREAD))
        self._renumbered = np.zeros(len(counts), np.int32)
        self._renumbered[self._kept] = np.arange(len(self._kept))
        self.counts = counts[self._kept]  # [class]
        self.classes = _means(classes.sums, self._kept)
        self.notable, numbers = classes.notable[: classes.sizes[_NOTABLE]].T
        self.notable_classes = self._renumbered[numbers]

    def counts_within(self, mask: Flags) -> Ints:
        """[class]: the sites at those positions of `mask` that count."""
        counts = np.zeros(len(self._classes.keys), np.int64)
        _scan(self._arrays, self._pages, mask & self.mask, self._classes, counts, np.zeros((0, 2), np.int64))
        return counts[self._kept]

    def reads_at(self, sites: Ints) -> tuple[Ints, Ints]:
        """[site, track]: the reads that show each site's allele, and all reads there."""
        slots, offsets = self._arrays.slots[self._pages[0] + sites // 4 // PAGE], sites // 4 % PAGE
        showing = self._arrays.alleles[slots, offsets, sites % 4 - 1, :EVIDENCE]
        return showing.astype(np.int64), self._arrays.depths[slots, :, offsets].astype(np.int64)

    def classes_of(self, sites: Ints) -> Ints:
        numbers = np.zeros(len(sites), np.int64)
        _look_up(self._arrays, self._pages[0], self.mask, self._classes, sites, numbers)
        return self._renumbered[numbers]


def _room_for_classes(classes: int, notable: int) -> _Classes:
    return _Classes(
        _COUNT_BINS,
        np.zeros(2 << classes.bit_length(), np.int32),
        np.zeros(classes, np.int64),
        np.zeros((classes, _IS_TRANSVERSION + 1)),
        np.empty((notable, 2), np.int64),
        np.array([_UNSHOWN_CLASSES, 0, 0]),
    )


def _means(sums: Floats, kept: Ints) -> SiteClasses:
    # The unshown transversions of a position have the depths of its unshown transition.
    is_unshown_transversion = (kept >= _BINS * _BINS) & (kept < _UNSHOWN_CLASSES)
    chosen = sums[kept - _BINS * _BINS * is_unshown_transversion]
    means = (chosen / np.maximum(chosen[:, [_SITES]], 1)).T
    return SiteClasses(
        means[[_SHOWING, _SHOWING_OTHER]],
        means[[_LACKING, _LACKING_OTHER]],
        np.exp(-means[_NATS]),
        is_unshown_transversion | (means[_IS_TRANSVERSION] > 0),
    )
