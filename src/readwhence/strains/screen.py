"""Choosing, by their sketches, the few genomes of a large database that can matter to a sample."""

from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from readwhence.engine.arrays import Ints, starts_of
from readwhence.engine.jit import kernel
from readwhence.engine.workers import Step, Workers
from readwhence.formats.batch import Mates
from readwhence.hmm.reads import MARGIN
from readwhence.index.database import MAX_MAPPED_AT_ONCE, Database
from readwhence.index.words import sketch
from readwhence.mapping.mapper import encode

Pass = Callable[[Step], Iterable[Any]]  # applies a step to each batch of a sample

_MOST_LEADS, _LEAST_WORDS, _LEAST_SHARE_OF_FIRST = 12, 4, 0.004
_KIN_SHARE = 0.93  # of a lead's words in the sample: about 0.3% divergence
_BATCHES_BETWEEN_MERGES = 256


class Screened(NamedTuple):
    genomes: list[int]
    omits_equals: bool  # more genomes fit equally well than can be kept


def _sample_sketch(over_batches: Pass) -> Ints:
    def words(mates: Mates) -> Ints:
        codes = encode(mates).codes
        return sketch(codes, len(codes) - 2 * MARGIN)

    parts = [np.zeros(1, np.uint32)]
    for part in over_batches(words):
        parts = [*parts, part] if len(parts) < _BATCHES_BETWEEN_MERGES else [_distinct([*parts, part])]
    return _distinct(parts)


def _distinct(parts: list[Ints]) -> Ints:
    values = np.sort(np.concatenate(parts))
    return values[np.append(True, values[1:] != values[:-1])]


@kernel
def _find_words(genome: Ints, sample: Ints, buckets: Ints, shift: int, found: Ints) -> int:
    """List where in `sample` each word of a genome's sketch is, if it is there."""
    count = 0
    for word in genome:
        for at in range(buckets[word >> shift], buckets[(word >> shift) + 1]):
            found[count] = at
            count += sample[at] == word
    return count


def screen(database: Database, over_batches: Pass, workers: Workers) -> Screened:
    """Leads are the genomes that, in turn, explain most of the sample's words. Their nearest kin join them."""
    sample = _sample_sketch(over_batches)
    shift = max(32 - len(sample).bit_length(), 8)
    buckets = starts_of(np.bincount(sample >> shift, minlength=1 << 32 - shift)).astype(np.uint32)

    def words_of(number: int) -> Ints:
        own = database.genomes[number].sketch.copy()
        found = np.empty(len(own) + 1, np.uint32)
        return found[: _find_words(own, sample, buckets, shift, found)]

    found = list(workers.map(words_of, range(len(database.genomes))))
    sizes = np.array([len(genome.sketch) + 1 for genome in database.genomes])
    containment = np.array([len(words) for words in found]) / sizes
    least = _LEAST_WORDS + 3 * sizes * len(sample) / 2**32  # the second term is for hashes that collide
    families: list[list[int]] = []
    omits_equals = False
    unexplained, is_explained = found, np.zeros(len(sample), bool)
    while len(families) < _MOST_LEADS:
        counts = np.array([len(words) for words in unexplained])
        lead = int(np.argmax((counts >= least) * counts / sizes))
        if counts[lead] < least[lead]:
            break
        is_explained[unexplained[lead]] = True
        unexplained = list(workers.map(lambda words: words[~is_explained.take(words)], unexplained))
        shared = (counts - [len(words) for words in unexplained]) / counts[lead]
        order = np.argsort(-(shared + containment / containment[lead]), kind="stable")
        kin = [int(genome) for rank, genome in enumerate(order) if shared[genome] >= (_KIN_SHARE if rank > 2 else 0.3)]
        if not families:
            omits_equals = bool(np.count_nonzero((shared == 1) & (counts == counts[lead])) > MAX_MAPPED_AT_ONCE)
        families.append([lead, *kin])
        least = np.maximum(least, _LEAST_SHARE_OF_FIRST * counts[lead])
    in_turn = dict.fromkeys(genome for rank in zip_longest(*families) for genome in rank if genome is not None)
    return Screened(sorted(list(in_turn)[:MAX_MAPPED_AT_ONCE]) or [int(containment.argmax())], omits_equals)
