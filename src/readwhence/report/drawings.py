"""The tree and the matrix of a comparison, as SVG paths that the page only has to place."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

_WIDTH = 100.0
_NARROWEST_LABELLED = 5.0  # of that width


class TreeRow(NamedTuple):
    """The part of a tree beside one leaf, in a box 100 wide and 1 high. So a tree breaks across pages like a table."""

    path: str
    tip: float
    labels: list[tuple[float, float, int]]  # where a branch's middle is, across and down, and its SNPs


def tree_rows(tree: Sequence[tuple[int, float]]) -> list[TreeRow]:
    """From each node's parent and length. Lengths are drawn as logarithms, so an outbreak shows beside its outgroup."""
    across, children = [0.0] * len(tree), defaultdict(list)
    for node, (parent, length) in list(enumerate(tree))[1:]:
        across[node] = across[parent] + math.log1p(length)
        children[parent].append(node)
    across = [1 + (_WIDTH - 2) * each / (max(across) or 1) for each in across]
    leaves = [node for node in range(len(tree)) if node not in children]
    down = {leaf: row + 0.5 for row, leaf in enumerate(leaves)}
    for node in sorted(children, reverse=True):
        down[node] = (down[children[node][0]] + down[children[node][-1]]) / 2

    paths, rows = [""] * len(leaves), [TreeRow("", across[leaf], []) for leaf in leaves]
    for node, (parent, length) in list(enumerate(tree))[1:]:
        row, offset = int(down[node]), down[node] % 1
        paths[row] += f"M{across[parent]:.1f} {offset:.2f}H{across[node]:.1f}"
        if across[node] - across[parent] >= _NARROWEST_LABELLED and round(length):
            rows[row].labels.append(((across[parent] + across[node]) / 2, offset, round(length)))
    for node, own in children.items():
        top, bottom = down[own[0]], down[own[-1]]
        for row in range(int(top), math.ceil(bottom)):
            paths[row] += f"M{across[node]:.1f} {max(top - row, 0):.2f}V{min(bottom - row, 1):.2f}"
    return [row._replace(path=path) for row, path in zip(rows, paths, strict=True)]


def shade(snps: int | None, threshold: int) -> str:
    if snps is None:
        return "unknown"
    return "within" if snps <= threshold else "close" if snps <= 5 * max(threshold, 1) else "far"


def matrix_paths(matrix: Sequence[Sequence[int | None]], threshold: int) -> dict[str, str]:
    """For each shade, its cells as unit squares."""
    paths: dict[str, str] = defaultdict(str)
    for down, row in enumerate(matrix):
        across = 0
        for name, cells in groupby(shade(snps, threshold) for snps in row):
            width = len(list(cells))
            paths[name] += f"M{across} {down}h{width}v1h-{width}z"
            across += width
    return paths
