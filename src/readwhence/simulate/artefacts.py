"""What real libraries add to uniform sampling and independent errors: GC bias, duplicates and recurrent errors."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from readwhence.engine.arrays import Bytes, Floats, Ints, ranges, starts_of
from readwhence.engine.dna import CODE, LETTERS
from readwhence.errors import InputError
from readwhence.simulate.strings import Strings, join

MAX_GC_BIAS = 5
GC_BIAS_STEP = 0.2  # a bias of 1 halves the yield of a molecule whose share of G and C is this far from a half
CONTEXT = 12  # bases, ending at a site, that decide whether it is prone to errors
RECURRENT_ERROR_RATE = 0.2  # of the reads of one strand, at such a site
_HASH_FACTOR = np.uint32(0x9E3779B1)  # 2^32 over the golden ratio, which spreads contexts evenly


class Artefacts(NamedTuple):
    gc_bias: float = 0.0
    duplicates: float = 0.0  # share of molecules that are copies of another
    recurrent_errors: float = 0.0  # share of each strand's sites that are prone to errors

    def checked(self) -> "Artefacts":
        if not 0 <= self.gc_bias <= MAX_GC_BIAS:
            raise InputError(f"a GC bias of {self.gc_bias} is out of range", f"Give 0 to {MAX_GC_BIAS}.")
        if not (0 <= self.duplicates < 1 and 0 <= self.recurrent_errors < 1):
            raise InputError("duplicates and recurrent errors are shares", "Give at least 0, and less than 1.")
        return self


NO_ARTEFACTS = Artefacts()


def gc_before(letters: Bytes) -> Ints:
    """The number of G and C before each position, and before the end."""
    return starts_of(np.isin(letters, np.frombuffer(b"GC", np.uint8)))


def relative_yield(gc_share: Floats, bias: float) -> Floats:
    return 0.5 ** (bias * np.abs(gc_share - 0.5) / GC_BIAS_STEP)


def with_duplicates(random: Generator, count: int, share: float) -> Ints:
    """For each of so many molecules, its own number or that of the original which it copies."""
    is_copy = random.random(count) < share
    is_copy[:1] = False
    numbers = np.arange(count)
    numbers[is_copy] = random.choice(numbers[~is_copy], is_copy.sum())
    return numbers


def error_prone_sites(letters: Bytes, share: float) -> Ints:
    """Sites chosen by a hash of their context, so that they are the same for any seed, and in related genomes."""
    contexts = np.zeros(len(letters), np.uint32)
    for distance in range(min(CONTEXT, len(letters))):
        contexts[distance:] |= (CODE[letters[: len(letters) - distance]] & 3).astype(np.uint32) << 2 * distance
    return np.flatnonzero((contexts + 1) * _HASH_FACTOR < share * 2**32)


def misread(random: Generator, templates: Strings, sites: Ints) -> Strings:
    """A copy of the templates, with errors at some of these positions in their data. A site has one wrong base."""
    first = np.searchsorted(sites, templates.starts)
    counts = np.searchsorted(sites, templates.starts + templates.sizes) - first
    read = np.repeat(np.arange(len(counts)), counts)
    site = sites[ranges(first, counts)]
    copy = join(templates)
    wrong = (site + (copy.starts - templates.starts)[read])[random.random(len(read)) < RECURRENT_ERROR_RATE]
    copy.data[wrong] = LETTERS[(CODE[copy.data[wrong]] + 1) & 3]
    return copy
