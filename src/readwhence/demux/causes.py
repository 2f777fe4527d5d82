"""In plain words, what index reads that went to no sample may be."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from readwhence.demux.layout import Barcodes
from readwhence.demux.patterns import EXACT, WORST, mismatches
from readwhence.demux.pool import Pool
from readwhence.demux.tally import Tally
from readwhence.demux.unlisted import LEAST_READS
from readwhence.engine.arrays import Flags, Ints
from readwhence.engine.dna import encode, reverse_complement

_NEAR, _FAR = 2, 99  # mismatches
_MOST_COMPARED = 2000  # of the index reads left out, with each library
# What an index read holds where the library has no index: the adapter that lies there instead.
_ADAPTERS = ("AGATCTCGGTGGTCGCCGTATCATT", "TCTTTCCCTACACGACGCTCTTCCG", "GTGTAGATCTCGGTGGTCGCCGTAT")


def _holds(indices: Barcodes, library: Barcodes) -> bool:
    """A library's unknown cycles are dots, which match any base."""
    return all(map(re.match, library, indices))


class Causes:
    """Compares index reads with the barcodes of all file sets."""

    def __init__(self, tally: Tally, left_out: Counter[Barcodes]) -> None:
        self._commonest = left_out.most_common(_MOST_COMPARED)
        rows = tally.sheet_rows()
        widths = max(len(row.i7) for row in rows), max(len(row.i5) for row in rows)
        self._pool = Pool(rows, replace(tally.learned[0].layout, widths=widths))
        self._owners = self._pool.owner.max(axis=0)
        self.libraries = sorted({library for each in tally.learned for library in each.libraries})

    def of(self, i7: str, i5: str, reads: int) -> str:
        if 2 * (i7 + i5).count("N") > len(i7 + i5):
            return "the index was not read"
        for name, letters in (("i7", i7), ("i5", i5)):
            if len(letters) >= 4 and letters.count("G") >= len(letters) - 1:
                return f"no signal in the {name} (poly-G): PhiX, or a library without that index"
            if len(letters) >= 6 and any(adapter.startswith(letters) for adapter in _ADAPTERS):
                return f"adapter in place of the {name}: PhiX, or a library without that index"
        apart = self._distances(i7, i5)
        total, exact = apart.sum(axis=1), apart == 0
        if total.min() == 0:
            return f"the barcode of {self._named(total == 0)}, but in another lane, poorly read or too like another"
        readings = {
            "its i7 reverse-complemented": (reverse_complement(i7), i5),
            "its i5 reverse-complemented": (i7, reverse_complement(i5)),
            "both indices reverse-complemented": (reverse_complement(i7), reverse_complement(i5)),
        } | ({"i7 and i5 swapped": (i5, i7)} if len(i7) == len(i5) else {})
        for change, reading in readings.items():
            if (same := self._distances(*reading).sum(axis=1) == 0).any():
                return f"{self._named(same)} with {change}"
        may_be_library = reads >= LEAST_READS or self._is_library(i7, i5)
        if i5 and exact.any(axis=0).all():
            first, second = map(self._named, exact.T)
            return f"the i7 of {first} with the i5 of {second}: hopping{', or an unlisted library' * may_be_library}"
        if (same := self._distances(i7, i5, shifted=True).sum(axis=1) == 0).any():
            shifted = f"{self._named(same)}, shifted by one base"
            return f"an unlisted library that looks like {shifted}" if self._is_library(i7, i5) else shifted
        if total.min() <= 1 + (len(i7 + i5) >= 12):
            guess = (
                "an unlisted library, or mistyped in the sheet"
                if self._is_library(i7, i5)
                else "misread, or mistyped in the sheet"
            )
            return f"{total.min()} from the barcode of {self._named(total == total.min())}: {guess}"
        for side, name in enumerate(("i7", "i5") if i5 else ()):
            if exact[:, side].any():
                owner = self._named(exact[:, side])
                if may_be_library:
                    return f"an unlisted library that shares its {name} with {owner}"
                return f"the {name} of {owner}, with the other index misread"
        return "an unlisted library" if may_be_library else "badly misread, or a stray molecule"

    def nearest_sample(self, i7: str, i5: str) -> str | None:
        """The sample whose miscalls these index reads could pass for; none if the sheet has them in another lane."""
        if (i7, i5) in self._pool.listed:
            return None
        apart = self._distances(i7, i5, shifted=True).sum(axis=1)
        return self._pool.samples[self._owners[apart.argmin()]] if apart.min() <= _NEAR else None

    def reads_of_library(self, i7: str, i5: str) -> int:
        """Of those left out. Only some cycles of a library may be known, so its index reads may be many."""
        return sum(reads for indices, reads in self._commonest if _holds(indices, (i7, i5)))

    def _is_library(self, i7: str, i5: str) -> bool:
        return any(_holds((i7, i5), library) for library in self.libraries)

    def _distances(self, i7: str, i5: str, shifted: bool = False) -> Ints:
        """[pair, side]: the mismatches between two index reads and each pair of barcodes."""
        patterns, nearest = self._pool.patterns, np.full(len(self._pool.barcodes), _FAR)
        for side, letters in enumerate((i7, i5)):
            span = slice(*patterns.first[side : side + 2])
            usable = (patterns.handicap[span] < WORST) & (shifted | (patterns.kind[span] == EXACT))
            apart = mismatches(patterns, side, encode(letters))
            np.minimum.at(nearest, patterns.barcode[span][usable], apart[usable])
        return np.asarray(nearest[self._pool.pair_barcodes])

    def _named(self, pairs: Flags) -> str:
        names = sorted({self._pool.samples[owner] for owner in self._owners[pairs]})
        return names[0] + (f" (and {len(names) - 1} more)" if len(names) > 1 else "")
