"""Choosing by sketches, for each species that a sample may hold, the genome to map its reads to."""

import math
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Ints, starts_of
from readwhence.engine.jit import kernel
from readwhence.index.database import Database
from readwhence.index.genome import completeness

_HASHES = 2**32
_FEWEST_MERGED = 1 << 18  # words that wait to be merged
_WEIGHT_UNIT = 1 << 16  # weights are whole numbers, so that equal sketches tie exactly
_MOST_GENOMES_SEEN_WHOLE = 100  # in a larger database, a species must first show in its representative
_CHANCE = 0.05  # that colliding hashes alone pass a representative, or any one species of the whole database
_FEWEST_WORDS = 4  # a genome with fewer, of about 500 bases, may be in a sample without any of them
_CONTAINED = 0.5  # with this share of its words in the sample, a genome is kept even if it lies within another

_WEIGHT, _FOUND, _WORDS = range(3)


class SampleSketch:
    """How often each word occurs in a sample. One thread at a time may add to it."""

    def __init__(self) -> None:
        self._words, self._counts = np.zeros(0, np.uint32), np.zeros(0, np.int64)
        self._waiting: list[Ints] = []
        self._waiting_count = 0

    def add(self, words: Ints) -> None:
        """Count words from `sketch`, with their repeats."""
        self._waiting.append(words)
        self._waiting_count += len(words)
        if self._waiting_count > max(len(self._words), _FEWEST_MERGED):
            self.counted()

    def counted(self) -> tuple[Ints, Ints]:
        """The distinct words, sorted, and their counts."""
        if self._waiting:
            added, added_counts = np.unique(np.concatenate(self._waiting).astype(np.uint32), return_counts=True)
            words = np.concatenate([self._words, added])
            order = np.argsort(words, kind="stable")
            firsts = np.flatnonzero(np.diff(words[order], prepend=-1))
            self._words = words[order[firsts]]
            self._counts = np.add.reduceat(np.concatenate([self._counts, added_counts])[order], firsts)
            self._waiting, self._waiting_count = [], 0
        return self._words, self._counts


@kernel
def _find_words(wanted: Ints, words: Ints, buckets: Ints, shift: int, found: Ints) -> int:
    count = 0
    for word in wanted:
        for at in range(buckets[word >> shift], buckets[(word >> shift) + 1]):
            found[count] = at
            count += words[at] == word
    return count


class _SampleTable:
    """A sample's words, for looking up those of genomes."""

    def __init__(self, sample: SampleSketch) -> None:
        self.words, counts = sample.counted()
        self._weights = np.rint(np.log1p(counts) * _WEIGHT_UNIT).astype(np.int64)
        bucket_bits = min(len(self.words).bit_length() + 2, 24)
        self._shift = 32 - bucket_bits
        sizes = np.bincount(self.words.astype(np.int64) >> self._shift, minlength=1 << bucket_bits)
        self._buckets = starts_of(sizes).astype(np.uint32)

    def find(self, sketch: Ints) -> Ints:
        """The indices of the sample's words that are in a sketch."""
        found = np.empty(len(sketch) + 1, np.int64)
        return found[: _find_words(np.array(sketch), self.words, self._buckets, self._shift, found)]

    def totals(self, sketch: Ints) -> Ints:
        """_WEIGHT, _FOUND and _WORDS."""
        found = self.find(sketch)
        return np.array([self._weights[found].sum(), len(found), len(sketch)])

    def shows(self, found: int, sketch_size: int, chance: float) -> bool:
        """Whether colliding hashes, which are Poisson, would give so many of a sketch's words only with this chance."""
        if sketch_size < _FEWEST_WORDS:
            return True
        expected = sketch_size * len(self.words) / _HASHES
        if found <= expected:
            return False
        log_exactly = found * math.log(expected) - expected - math.lgamma(found + 1)
        return math.exp(log_exactly) / (1 - expected / (found + 1)) < chance  # a geometric series bounds the tail


class _Candidate(NamedTuple):
    genome: int
    containment: float  # the share of its words that the sample has


def _best_of(database: Database, genomes: list[int], sample: _SampleTable) -> _Candidate:
    totals = database.sum_over_sketches(genomes, sample.totals)
    containments = totals[:, _FOUND] / np.maximum(totals[:, _WORDS], 1)
    tied = np.flatnonzero(totals[:, _WEIGHT] == totals[:, _WEIGHT].max()).tolist()
    best = max(tied, key=lambda at: (containments[at], completeness(database.genomes[genomes[at]]), -genomes[at]))
    return _Candidate(genomes[best], containments[best])


def _with_words_of_their_own(database: Database, candidates: list[_Candidate], sample: _SampleTable) -> list[int]:
    """Every bacterium shares some words with any other, in rRNA genes. Each word counts for the best contained."""
    kept, is_claimed = [], np.zeros(len(sample.words), bool)
    for genome, containment in sorted(candidates, key=lambda candidate: -candidate.containment):
        sketch = database.genomes[genome].sketch
        found = sample.find(sketch)
        own = int(np.count_nonzero(~is_claimed[found]))
        if containment >= _CONTAINED or sample.shows(own, len(sketch), _CHANCE / len(database.species)):
            kept.append(genome)
            is_claimed[found] = True
    return kept


def choose_references(database: Database, sample_sketch: SampleSketch, *, every_species: bool) -> list[int]:
    """For each species that the sample may hold, or for every species, the genome that explains it best; sorted.

    That is the one with the highest sum of log(1 + count in the sample) over its words. Ties go to the better
    contained, and then to the more complete.
    """
    sample = _SampleTable(sample_sketch)
    if every_species:
        return sorted(_best_of(database, genomes, sample).genome for genomes in database.species)

    def shows_in_representative(genomes: list[int]) -> bool:
        sketch = database.genomes[genomes[0]].sketch
        return sample.shows(len(sample.find(sketch)), len(sketch), _CHANCE)

    is_small = len(database.genomes) <= _MOST_GENOMES_SEEN_WHOLE
    likely = [genomes for genomes in database.species if is_small or shows_in_representative(genomes)]
    return sorted(_with_words_of_their_own(database, [_best_of(database, each, sample) for each in likely], sample))
