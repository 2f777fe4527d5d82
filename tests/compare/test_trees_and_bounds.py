"""The tree against additive distances, and the bounds against the negative binomial summed plainly."""

import io
import math
from itertools import accumulate, combinations

import numpy as np
import pytest
from Bio import Phylo

from readwhence.compare.cluster_names import Earlier, name_clusters
from readwhence.compare.distances import _unseen
from readwhence.compare.tree import build_tree, newick


def additive_distances(leaves, random):
    distances, clades = np.zeros((leaves, leaves)), [[leaf] for leaf in range(leaves)]
    while len(clades) > 1:
        joined = [clades.pop(random.integers(len(clades))) for _ in range(2)]
        for clade in joined:
            is_inside = np.isin(np.arange(leaves), clade)
            distances += random.integers(0, 30) * (is_inside[:, None] != is_inside)
        clades.append(joined[0] + joined[1])
    return distances


@pytest.mark.parametrize("leaves", [2, 3, 4, 9, 25])
def test_neighbour_joining_recovers_a_tree_and_roots_it_midway(leaves):
    distances = additive_distances(leaves, np.random.default_rng(leaves))
    names = [f"it's ({number}):" for number in range(leaves)]
    tree = Phylo.read(io.StringIO(newick(build_tree(distances), names)), "newick")
    tips = {tip.name: tip for tip in tree.get_terminals()}
    for first, second in combinations(range(leaves), 2):
        assert tree.distance(tips[names[first]], tips[names[second]]) == pytest.approx(
            distances[first, second], abs=0.1
        )
    assert max(tree.depths().values()) == pytest.approx(distances.max() / 2, abs=0.1)


def test_identical_samples_make_a_tree():
    assert newick(build_tree(np.zeros((3, 3))), "abc").count(":0") == 4


@pytest.mark.parametrize("seen", [1, 10, 400])
@pytest.mark.parametrize("share", [0.05, 0.6, 0.97])
def test_bounds_on_unseen_snps(seen, share):
    for size, level, is_upper in ((seen, 0.025, False), (seen + 1, 0.975, True)):
        logs = (
            math.lgamma(size + n)
            - math.lgamma(size)
            - math.lgamma(n + 1)
            + size * math.log(share)
            + n * math.log1p(-share)
            for n in range(20_000)
        )
        exact = next(n for n, below in enumerate(accumulate(map(math.exp, logs))) if below >= level)
        assert _unseen(seen, share, is_upper) == pytest.approx(exact, rel=0.02)


def test_a_split_leaves_the_name_with_the_larger_part_and_no_name_is_used_again():
    earlier = Earlier({"a": "C2", "b": "C2", "c": "C2", "gone": "C7"}, names_used=7)
    assert name_clusters([["a", "x", "y"], ["b", "c"]], earlier) == (["C8", "C2"], [], 8)
