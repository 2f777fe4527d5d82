"""Names for clusters, which last from one comparison to the next."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

_PREFIX = "C"


class Earlier(NamedTuple):
    """What an earlier comparison named."""

    clusters: Mapping[Hashable, str]  # by member
    names_used: int  # by it and all before it


class Named(NamedTuple):
    names: list[str]
    merges: list[tuple[str, str]]  # a cluster, and an earlier one that is now part of it
    names_used: int


def _number(name: str) -> int:
    return int(name.removeprefix(_PREFIX))


def name_clusters(clusters: Sequence[Sequence[Hashable]], earlier: Earlier) -> Named:
    """An earlier name passes to the cluster with most of its members. Of several, a cluster keeps the oldest."""
    votes = Counter(
        (earlier.clusters[member], number)
        for number, members in enumerate(clusters)
        for member in members
        if member in earlier.clusters
    )
    heirs: dict[str, int] = {}
    for (name, number), _ in votes.most_common():
        heirs.setdefault(name, number)
    inherited: list[list[str]] = [[] for _ in clusters]
    for name in sorted(heirs, key=_number):
        inherited[heirs[name]].append(name)
    names, used = [], earlier.names_used
    for own in inherited:
        used += not own
        names.append(own[0] if own else f"{_PREFIX}{used}")
    return Named(names, [(own[0], name) for own in inherited for name in own[1:]], used)
