"""A neighbour-joining tree (Saitou and Nei, 1987), rooted at its midpoint."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats
from readwhence.engine.jit import kernel

NO_PARENT = INNER = -1

_Branches = dict[int, dict[int, float]]  # the lengths of each node's branches, by the node at their other end


class Node(NamedTuple):
    """A tree is a list of nodes in which each comes before its descendants, and each subtree is in one piece."""

    parent: int
    length: float
    leaf: int  # its row of the distances, or INNER


@kernel
def _nearest_pair(distances: Floats, totals: Floats) -> tuple[int, int]:
    best, pair = np.inf, (1, 0)
    for first in range(1, len(totals)):
        for second in range(first):
            score = (len(totals) - 2) * distances[first, second] - totals[first] - totals[second]
            if score < best:
                best, pair = score, (first, second)
    return pair


def _join_neighbours(distances: Floats) -> _Branches:
    distances, nodes, totals = distances.astype(float), list(range(len(distances))), distances.sum(axis=1, dtype=float)
    branches: _Branches = defaultdict(dict)

    def connect(one: int, other: int, length: float) -> None:
        branches[one][other] = branches[other][one] = max(float(length), 0.0)

    for size in range(len(distances), 2, -1):
        (first, second), joined, last = _nearest_pair(distances, totals[:size]), 2 * len(distances) - size, size - 1
        apart = distances[first, second]
        to_first = min(max(apart / 2 + (totals[first] - totals[second]) / (2 * (size - 2)), 0), apart)
        connect(joined, nodes[first], to_first)
        connect(joined, nodes[second], apart - to_first)
        to_joined = (distances[first, :size] + distances[second, :size] - apart) / 2
        totals[:size] += to_joined - distances[first, :size] - distances[second, :size]
        # The joined node takes the second's place, and the last node the first's.
        distances[second, :size] = distances[:size, second] = to_joined
        totals[second], nodes[second] = to_joined.sum(), joined
        distances[first, :size] = distances[last, :size]
        distances[:size, first] = distances[:size, last]
        totals[first], nodes[first] = totals[last], nodes[last]
    connect(nodes[0], nodes[1], distances[0, 1])
    return branches


def _walk(branches: _Branches, start: int) -> dict[int, tuple[int, float]]:
    """Each node's parent and its distance from the start, with parents first."""
    reached, order = {start: (NO_PARENT, 0.0)}, [start]
    for node in order:  # which grows as it is read
        for other, length in branches[node].items():
            if other not in reached:
                reached[other] = node, reached[node][1] + length
                order.append(other)
    return reached


def _add_midpoint(branches: _Branches) -> int:
    from_any = _walk(branches, 0)
    from_end = _walk(branches, max(from_any, key=lambda node: from_any[node][1]))
    node = max(reversed(from_end), key=lambda node: from_end[node][1])
    half, root = from_end[node][1] / 2, len(branches)
    while from_end[from_end[node][0]][1] > half:
        node = from_end[node][0]
    parent = from_end[node][0]
    del branches[node][parent], branches[parent][node]
    for end in (node, parent):
        branches[root][end] = branches[end][root] = abs(from_end[end][1] - half)
    return root


def build_tree(distances: Floats) -> list[Node]:
    """Of two leaves or more. Smaller clades come first."""
    branches = _join_neighbours(distances)
    root = _add_midpoint(branches)
    reached, sizes = _walk(branches, root), defaultdict[int, int](lambda: 1)
    for node in reversed(reached):
        sizes[reached[node][0]] += sizes[node]
    tree, waiting = list[Node](), [(root, NO_PARENT)]
    while waiting:
        node, parent = waiting.pop()
        children = sorted(set(branches[node]) - {reached[node][0]}, key=lambda child: (sizes[child], child))
        waiting += [(child, len(tree)) for child in reversed(children)]
        tree.append(Node(parent, branches[node].get(reached[node][0], 0.0), INNER if children else node))
    return tree


def _label(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_.\-]+", name) else "'" + name.replace("'", "''") + "'"


def newick(tree: Sequence[Node], names: Sequence[str]) -> str:
    children: dict[int, list[str]] = defaultdict(list)
    for number, (parent, length, leaf) in reversed(list(enumerate(tree))):
        text = f"({','.join(reversed(children.pop(number)))})" if leaf == INNER else _label(names[leaf])
        children[parent].append(text if parent == NO_PARENT else f"{text}:{round(length, 2):g}")
    return children[NO_PARENT][0] + ";\n"
