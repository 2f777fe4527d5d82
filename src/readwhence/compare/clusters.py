"""Single-linkage clusters, which neither a thin nor a mixed sample can join together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.compare.snp_alignment import SnpAlignment, is_variable
from readwhence.engine.arrays import Flags, Ints

MIXED, THIN = "mixed", "thin"  # why a sample is in no cluster

_LEAST_MAIN_SHARE = 0.9
_FEWEST_DISPUTED = 2
_NEAREST_TRIED = 20  # neighbours, among which a mixture has one of its own strains
_MOSTLY = 0.7  # of a sample's sequence; if so much is known, it is not thinness that hides most of some sites


class Clustering(NamedTuple):
    clusters: list[list[int]]  # the isolates of each, the largest first; one alone is a cluster too
    left_out: dict[int, str]


def _components(is_linked: Flags, is_eligible: Flags) -> list[list[int]]:
    components, is_free = [], is_eligible.copy()
    for first in range(len(is_free)):
        if is_free[first]:
            members, is_free[first] = [first], False
            for member in members:  # which grow as they are visited
                reached = np.flatnonzero(is_linked[member] & is_free)
                is_free[reached] = False
                members.extend(reached.tolist())
            components.append(sorted(members))
    return sorted(components, key=len, reverse=True)


def _hidden_mixtures(members: Sequence[int], alignment: SnpAlignment, threshold: int) -> list[int]:
    """Two strains only tens of SNPs apart may pass for one. Their sample then has both bases where they differ."""
    least = max(threshold / 2, _FEWEST_DISPUTED)
    suspects = [member for member in members if len(alignment.disputed[member]) >= least]
    if not suspects:
        return []
    is_segregating = is_variable([alignment.bases[member] for member in members], len(alignment.sites))
    return [member for member in suspects if np.count_nonzero(is_segregating[alignment.disputed[member]]) >= least]


def _hides_a_gap(member: int, snps: Ints, is_linked: Flags, threshold: int) -> bool:
    """Whether it links two samples that are far apart only because it is unknown at most of the sites between them."""
    neighbours = np.flatnonzero(is_linked)
    nearest = neighbours[np.argsort(snps[member, neighbours], kind="stable")[:_NEAREST_TRIED]]
    apart, through = snps[np.ix_(nearest, neighbours)], snps[member, nearest, None] + snps[member, neighbours]
    return bool(((apart > max(threshold, _FEWEST_DISPUTED)) & (2 * through <= apart)).any())


def find_clusters(distances: Ints, shares: Sequence[float], alignment: SnpAlignment, threshold: int) -> Clustering:
    is_near = distances["snps"] <= threshold
    is_linked = is_near & (distances["snps_high"] <= max(2 * threshold, 1))
    is_mixed, is_thin = np.array(shares) < _LEAST_MAIN_SHARE, ~is_linked.diagonal()
    for members in _components(is_linked, ~is_mixed & ~is_thin):
        is_mixed[_hidden_mixtures(members, alignment, threshold)] = True
    is_eligible, compared = ~is_mixed & ~is_thin, distances["bases_compared"].diagonal()
    for member in np.flatnonzero(is_eligible).tolist():
        if _hides_a_gap(member, distances["snps"], is_linked[member] & is_eligible, threshold):
            is_mostly_known = compared[member] >= _MOSTLY * distances["bases_shared"][member, member]
            (is_mixed if is_mostly_known else is_thin)[member] = True
    components = _components(is_linked, is_eligible := ~is_mixed & ~is_thin)
    # A sample cannot be said to stand alone, if only its own thinness keeps it from a neighbour.
    for alone in (members[0] for members in components if len(members) == 1):
        is_thin[alone] = (is_near[alone] & is_eligible & (compared > compared[alone])).any()
    left_out = {number: MIXED if is_mixed[number] else THIN for number in np.flatnonzero(is_mixed | is_thin).tolist()}
    return Clustering([members for members in components if not is_thin[members[0]]], left_out)
