"""Grouping genomes into species, and those into lineages, by their sketches.

The most complete genome that is in no cluster founds one, and every genome joins the founder that it is most like, if
it is like enough. Members are only ever compared with founders, so intermediates cannot chain two species together.
But two clusters are one diverse species if most of their members are like both founders.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from readwhence.engine.arrays import Floats, Ints, ranges
from readwhence.index.genome import Summary, completeness
from readwhence.index.words import SKETCH_LENGTH

# A k-mer survives with probability identity ** k, or more often where differences are bunched, as in real genomes.
# Strains of H. pylori share 0.39 or more of their words, and sister species of Klebsiella 0.32 or less.
_SPECIES_CONTAINMENT = 0.35
_LINEAGE_CONTAINMENT = 0.998**SKETCH_LENGTH
_LEAST_LENGTH_RATIO = 1 / 3  # anything shorter is a plasmid, a phage or a fragment, and not a strain
_FEWEST_BRIDGES = 2  # genomes; one may be a hybrid
_SAMPLED_WORDS = 2000  # of each sketch, which gives a containment to within 0.01

# From a founder's number and the share of each genome's words that it has, how like it each is; 0 if not enough.
_Likeness = Callable[[int, Floats], Floats]


class _InvertedSketches:
    """Which genomes have each word, among the lowest of their sketches."""

    def __init__(self, genomes: Sequence[Summary]) -> None:
        samples = [
            genome.sketch[:_SAMPLED_WORDS].astype(np.uint64) << 32 | number for number, genome in enumerate(genomes)
        ]
        self._sizes = np.array([max(len(sample), 1) for sample in samples])
        self._entries = np.concatenate(samples)
        self._entries.sort()

    def containments(self, sketch: Ints) -> Floats:
        """The share of each genome's words that are in this sketch."""
        words = sketch.astype(np.uint64) << 32
        firsts = np.searchsorted(self._entries, words)
        hits = self._entries[ranges(firsts, np.searchsorted(self._entries, words | 0xFFFFFFFF) - firsts)]
        return np.bincount(hits.astype(np.uint32), minlength=len(self._sizes)) / self._sizes


def _founders(genomes: Sequence[Summary], likeness: _Likeness) -> tuple[Ints, dict[int, Ints]]:
    """Each genome's founder; and for each founder, the most complete first, the genomes that are like it."""
    founders, best, reached = np.arange(len(genomes)), np.zeros(len(genomes)), dict[int, Ints]()
    if len(genomes) == 1:
        return founders, reached
    inverted = _InvertedSketches(genomes)
    for number in np.argsort([-completeness(genome) for genome in genomes], kind="stable").tolist():
        if best[number] == 0:
            best[number] = np.inf
            alike = likeness(number, inverted.containments(genomes[number].sketch))
            founders[alike > best] = number
            best, reached[number] = np.maximum(best, alike), np.flatnonzero(alike)
    return founders, reached


def _joined_where_bridged(founders: Ints, reached: dict[int, Ints]) -> Ints:
    like: dict[int, list[int]] = {}
    for founder, genomes in reached.items():
        for genome in genomes.tolist():
            like.setdefault(genome, []).append(founder)
    pairs = ((genome, pair) for genome, own in like.items() if genome not in reached for pair in combinations(own, 2))
    bridges = Counter(pair for genome, pair in pairs if founders[genome] in pair)
    members, joined = np.bincount(founders) - 1, founders.copy()
    for (first, second), count in bridges.items():
        if count >= _FEWEST_BRIDGES and 2 * count > members[first] + members[second]:
            joined[joined == joined[second]] = joined[first]
    return joined


def species_representatives(genomes: Sequence[Summary]) -> Ints:
    """For each genome, the one that represents its species."""
    lengths = np.array([genome.known_length for genome in genomes])

    def likeness(founder: int, containments: Floats) -> Floats:
        ratios = lengths / lengths[founder]
        of_shorter = containments * np.maximum(ratios, 1)
        is_comparable = np.minimum(ratios, 1 / ratios) >= _LEAST_LENGTH_RATIO
        return np.where(is_comparable & (of_shorter >= _SPECIES_CONTAINMENT), of_shorter, 0)

    return _joined_where_bridged(*_founders(genomes, likeness))


def lineage_backbones(genomes: Sequence[Summary]) -> Ints:
    """For each genome of one species, its lineage's backbone, which holds nearly all of it."""
    return _founders(genomes, lambda _, shared: np.where(shared >= _LINEAGE_CONTAINMENT, shared, 0))[0]


def grouped(numbers: Sequence[int], founders: Ints) -> list[list[int]]:
    """The genomes of each founder, with it first. Groups are in the order of their lowest numbers."""
    groups: dict[int, list[int]] = {}
    for number, founder in sorted(zip(numbers, founders.tolist(), strict=True)):
        group = groups.setdefault(founder, [founder])
        if number != founder:
            group.append(number)
    return list(groups.values())
