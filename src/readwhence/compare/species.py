"""All that is worked out for the isolates of one species."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.compare.clusters import Clustering, find_clusters
from readwhence.compare.distances import measure_distances
from readwhence.compare.isolates import Isolate
from readwhence.compare.snp_alignment import SnpAlignment, align_snps
from readwhence.compare.tree import INNER, Node, build_tree
from readwhence.engine.arrays import Floats, Ints
from readwhence.engine.workers import Workers


class SpeciesComparison(NamedTuple):
    isolates: Sequence[Isolate]
    distances: Ints  # [isolate, isolate] of DISTANCE
    alignment: SnpAlignment
    clustering: Clustering
    tree: list[Node]  # empty if fewer than two isolates have the data for it

    @property
    def order(self) -> list[int]:
        """The isolates as the tree has them, and then any that it lacks."""
        leaves = [node.leaf for node in self.tree if node.leaf != INNER]
        return leaves + sorted(set(range(len(self.isolates))) - set(leaves))


def share_compared(distances: Ints) -> Floats:
    return np.asarray(distances["bases_compared"] / np.maximum(distances["bases_shared"], 1))


def _levelled(distances: Ints) -> Floats:
    """The SNPs, had every pair been compared over the usual share. Otherwise a thinner sample would seem near."""
    shares = share_compared(distances)
    levelled = distances["snps"] * np.median(shares) / np.maximum(shares, 1e-9)
    return np.where(shares > 0, levelled, levelled.max())


def _central(distances: Ints) -> int:
    """Of the isolates that are better known than most, the one nearest to the others."""
    own_shares = share_compared(distances.diagonal())
    deep = np.flatnonzero(own_shares >= np.median(own_shares))
    return int(deep[_levelled(distances[np.ix_(deep, deep)]).sum(axis=1).argmin()])


def _tree(distances: Ints, leaves: list[int]) -> list[Node]:
    tree = build_tree(_levelled(distances[np.ix_(leaves, leaves)])) if len(leaves) > 1 else []
    return [node if node.leaf == INNER else node._replace(leaf=leaves[node.leaf]) for node in tree]


def compare_species(isolates: Sequence[Isolate], threshold: int, workers: Workers) -> SpeciesComparison:
    """A thin or mixed isolate is left out of the tree, where it would draw others together."""
    distances = measure_distances(isolates, workers)
    alignment = align_snps(isolates, _central(distances), workers)
    clustering = find_clusters(distances, [isolate.share for isolate in isolates], alignment, threshold)
    tree = _tree(distances, [number for number in range(len(isolates)) if number not in clustering.left_out])
    return SpeciesComparison(isolates, distances, alignment, clustering, tree)
