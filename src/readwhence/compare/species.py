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

_LEAST_SHARE_IN_TREE = 0.05  # of an isolate's sequence, that can be compared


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
    """The SNPs, had every pair been compared over the usual share. Otherwise a thin sample would seem near to all."""
    shares = share_compared(distances)
    levelled = distances["snps"] * np.median(shares) / np.maximum(shares, 1e-9)
    return np.where(shares > 0, levelled, levelled.max())


def compare_species(isolates: Sequence[Isolate], threshold: int, workers: Workers) -> SpeciesComparison:
    distances, tree, central = measure_distances(isolates, workers), [], 0
    own_shares = share_compared(distances.diagonal())
    if len(leaves := np.flatnonzero(own_shares >= _LEAST_SHARE_IN_TREE)) > 1:
        levelled = _levelled(distances[np.ix_(leaves, leaves)])
        tree = [
            node if node.leaf == INNER else node._replace(leaf=int(leaves[node.leaf])) for node in build_tree(levelled)
        ]
        is_deep = own_shares[leaves] >= np.median(own_shares[leaves])
        central = int(leaves[is_deep][levelled[is_deep].sum(axis=1).argmin()])
    alignment = align_snps(isolates, central, workers)
    clustering = find_clusters(distances, [isolate.share for isolate in isolates], alignment, threshold)
    return SpeciesComparison(isolates, distances, alignment, clustering, tree)
