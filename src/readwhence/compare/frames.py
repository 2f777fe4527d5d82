"""Isolates seen along one reference, the frame, whichever references they were called against."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.compare.isolates import ABSENT, Isolate, Reference, references_of
from readwhence.engine.arrays import Bytes, Floats, Ints, starts_of
from readwhence.engine.dna import N
from readwhence.engine.jit import kernel
from readwhence.engine.memory import count_ones, trailing_zeros
from readwhence.engine.vectors import bits, load
from readwhence.engine.workers import Workers
from readwhence.index.alignment import Target
from readwhence.index.liftover import UNALIGNED, Differences, Liftover
from readwhence.strains.recombination import WINDOW

WORD = 64  # positions or sites, a bit each
KNOWN, LOW_BIT, HIGH_BIT = PLANES = range(3)  # of a base at a site

_EDGE = 16  # bases beside a gap between two references, where their alignment could as well be another


class Framed(NamedTuple):
    """Isolates in one frame. Sites are the positions where any of them differs from it."""

    known: Ints  # int64 [isolate, word of positions]
    present: Ints  # [isolate, window]: how many positions it has, known or not
    sensitivities: Floats  # [isolate]
    unmasked: Ints  # [window]: how many the frame has, outside the user's mask
    planes: Ints  # int64 [isolate, plane, word of sites]
    word_windows: Ints  # [word of sites]: each window's sites start a new word
    sites: Ints
    site_bits: Ints  # [site]: its place in the planes

    def bases(self, isolate: int) -> Bytes:
        """At each site; N or more where it is not known."""
        known, low, high = np.unpackbits(self.planes[isolate].view(np.uint8), axis=1, bitorder="little")
        return np.asarray(low | high << 1 | (1 - known) * N)[self.site_bits]


@kernel
def _lift(codes: Bytes, liftover: Liftover, lifted: Bytes) -> None:
    """The liftover leads from the frame to the reference of `codes`."""
    for block in range(len(liftover.starts)):
        start, end, offset = liftover.starts[block], liftover.ends[block], liftover.offsets[block]
        target = lifted[start:end]
        if liftover.steps[block] > 0:
            for at, code in enumerate(codes[offset + start : offset + end]):
                target[at] = code
        else:
            for at, code in enumerate(codes[offset - end + 1 : offset - start + 1][::-1]):
                target[at] = code ^ 3
        for at in range(len(target) if liftover.is_duplicated[block] else min(_EDGE, len(target))):
            target[at] |= N
            target[len(target) - 1 - at] |= N


@kernel
def _summarise(codes: Bytes, frame: Bytes, known: Ints, present: Ints, differing: Ints) -> int:
    count = 0
    for word in range(len(known)):
        own, expected = load(codes, word * WORD, WORD), load(frame, word * WORD, WORD)
        known[word] = is_known = bits(own | expected < N)
        present[word * WORD // WINDOW] += count_ones(bits(own | expected < ABSENT))
        differences = bits(own != expected) & is_known
        while differences:
            differing[count], count = word * WORD + trailing_zeros(differences), count + 1
            differences &= differences - 1
    return count


class Frame:
    def __init__(self, reference: Reference, isolates: Sequence[Isolate], workers: Workers) -> None:
        self._reference, self._isolates, self._workers = reference, isolates, workers
        self._codes = self._padded(reference.codes)
        others = [each for each in references_of(isolates) if each.digest != reference.digest]
        self._liftovers: dict[Reference, Liftover] = {}
        if others:
            alignments = workers.map(Target(reference.genome).align, (other.genome for other in others))
            self._liftovers = {
                other: Differences.of(each).liftover for other, each in zip(others, alignments, strict=True)
            }

    def positions_of(self, isolate: Isolate, positions: Ints) -> Ints:
        """Those of an isolate's own positions that the frame has."""
        if liftover := self._liftovers.get(isolate.reference):
            positions, _ = liftover.inverse().lift(positions)
        return positions[positions != UNALIGNED]

    def framed(self) -> Framed:
        count, windows = len(self._isolates), len(self._codes) // WINDOW
        known, present = np.empty((count, len(self._codes) // WORD), np.int64), np.zeros((count, windows), np.int16)

        def snps_of(number: int) -> tuple[Ints, Bytes]:
            codes, differing = self._codes_of(self._isolates[number]), np.empty(len(self._codes), np.int32)
            positions = differing[: _summarise(codes, self._codes, known[number], present[number], differing)].copy()
            return positions, codes[positions]

        snps, is_site = list(self._workers.map(snps_of, range(count))), np.zeros(len(self._codes), bool)
        for positions, _ in snps:
            is_site[positions] = True
        sites = np.flatnonzero(is_site)
        in_window = np.bincount(sites // WINDOW, minlength=windows)
        words = -(-in_window // WORD)
        site_bits = np.arange(len(sites)) + (WORD * starts_of(words) - starts_of(in_window))[sites // WINDOW]
        bit_at, of_frame = np.zeros(len(self._codes), np.int32), np.zeros(WORD * words.sum(), np.uint8)
        bit_at[sites], of_frame[site_bits] = site_bits, self._codes[sites]
        site_bytes, site_shifts = sites // 8, (sites % 8).astype(np.uint8)

        def planes_of(number: int) -> Bytes:
            is_known, bases = np.zeros_like(of_frame), of_frame.copy()
            is_known[site_bits] = known[number].view(np.uint8)[site_bytes] >> site_shifts & 1
            bases[bit_at[snps[number][0]]] = snps[number][1]
            return np.packbits([is_known, bases & 1, bases & 2], axis=1, bitorder="little")

        planes = np.array(list(self._workers.map(planes_of, range(count))), np.uint8).view(np.int64)
        unmasked = np.count_nonzero(self._codes.reshape(windows, WINDOW) < ABSENT, axis=1)
        sensitivities = np.array([isolate.sensitivity for isolate in self._isolates])
        return Framed(
            known, present, sensitivities, unmasked, planes, np.repeat(np.arange(windows), words), sites, site_bits
        )

    def _padded(self, codes: Bytes) -> Bytes:
        return np.pad(codes, (0, -len(codes) % WINDOW), constant_values=ABSENT)

    def _codes_of(self, isolate: Isolate) -> Bytes:
        if not (liftover := self._liftovers.get(isolate.reference)):
            return self._padded(isolate.codes())
        lifted = np.full(len(self._codes), ABSENT, np.uint8)
        _lift(isolate.codes(), liftover, lifted)
        return lifted
