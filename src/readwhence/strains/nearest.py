"""Which reference is nearest to a strain. Differences are counted as events: a recombined stretch is one."""

import math
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints, starts_of
from readwhence.profile.coordinates import PAGE
from readwhence.strains.recombination import WINDOW, find_clusters
from readwhence.strains.species import Reference, Species
from readwhence.strains.strain import SITE_NATS, SITE_ODDS, AlleleEvidence

_DRAFT_PIECES = 10
_DRAFT_GAPS = 0.05  # of a genome, that a sound draft may lack
_PARTIAL_EVENTS = 1.5  # against one that lacks more: just enough for a whole genome to beat its own part
_LACKED_BASES = 200  # covered by reads, for a stretch that a genome lacks to count in full
_MARGIN_EVENTS = 5  # within which a lineage's members are compared, beyond what they can gain on their backbone
_MOST_ROUNDS = 4


class Nearest(NamedTuple):
    """References from the likeliest down."""

    references: list[Reference]
    probabilities: Floats


class Comparison(NamedTuple):
    """Sites in the sequence of both references, where one has the allele and the other does not."""

    sites: Ints
    classes: Ints
    is_first: Ints  # whether the first reference is the one that has it
    nats: Floats  # in favour of the first


class Naming:
    def __init__(self, species: Species, evidence: AlleleEvidence) -> None:
        self._species, self._evidence = species, evidence
        self._covered_before = starts_of(species.sites.covered_once + species.sites.covered_again)
        self._nats: dict[int, Floats] = {}
        self._events: dict[tuple[int, int], tuple[float, float]] = {}

    def nearest(self) -> Nearest:
        species = self._species
        candidates = {each.genome: each for each in [*species.members(species.lineages[0]), *species.backbones()]}
        leader = self._leader(list(candidates.values()))
        share_seen = self._covered_before[-1] / species.chosen.known_length
        for lineage, backbone in zip(species.lineages, species.backbones(), strict=True):
            ahead, behind = self._events_between(leader, backbone)
            if ahead - behind <= lineage.radius * share_seen + _MARGIN_EVENTS:
                candidates |= {member.genome: member for member in species.members(lineage)}
        references = [candidates[genome] for genome in sorted(candidates)]
        leader = self._leader(references)
        odds = np.exp([-max(self._lead(leader, other), 0.0) for other in references])
        order = sorted(range(len(references)), key=lambda at: (-odds[at], self._lead(leader, references[at])))
        return Nearest([references[at] for at in order], odds[order] / odds.sum())

    def compare(self, first: Reference, second: Reference) -> Comparison:
        parts = []
        for own, other, sign in ((first, second, 1), (second, first, -1)):
            kept = np.flatnonzero(~other.has(own.sites) & other.shares(own.sites))
            parts.append((own.sites[kept], own.classes[kept], np.full(len(kept), sign > 0), sign * self._of(own)[kept]))
        return Comparison(*map(np.concatenate, zip(*parts, strict=True)))

    def _of(self, reference: Reference) -> Floats:
        if reference.genome not in self._nats:
            self._nats[reference.genome] = self._evidence.of(reference.sites, reference.classes)
        return self._nats[reference.genome]

    def _leader(self, references: list[Reference]) -> Reference:
        """Start from the likeliest site by site, and move to any that leads it in events."""
        leader = max(references, key=lambda reference: self._of(reference).sum())
        for _ in range(_MOST_ROUNDS):
            rival = min(references, key=lambda other: self._lead(leader, other))
            if self._lead(leader, rival) >= 0:
                break
            leader = rival
        return leader

    def _events_between(self, first: Reference, second: Reference) -> tuple[float, float]:
        """The events that favour each. A site that the reads leave in doubt counts in part."""
        if first is second:
            return 0.0, 0.0
        if (first.genome, second.genome) not in self._events:
            sites, _, _, nats = self.compare(first, second)
            # Stretches are found in the references alone: a thin strain's evidence is as clumped as its reads.
            clusters = find_clusters(sites // 4, np.ones(len(sites)), self._species.known)
            stretches = clusters.stretch_of_window[sites // (4 * WINDOW)]
            net = np.bincount(stretches, nats, 1)[1:]
            events = np.concatenate([nats[stretches == 0], net]).clip(-SITE_NATS, SITE_NATS) / SITE_NATS
            self._events[first.genome, second.genome] = events[events > 0].sum(), -events[events < 0].sum()
        return self._events[first.genome, second.genome]

    def _lead(self, first: Reference, second: Reference) -> float:
        """The log odds that the first is the nearer.

        Where some events favour each, the strain is neither, and one event more says that much less.
        """
        ahead, behind = self._events_between(first, second)
        odds = min((max(ahead, behind) + 1e-9) / (min(ahead, behind) + 1e-9), SITE_ODDS)
        return (ahead - behind) * math.log(odds) + SITE_NATS * (self._lacking(second) - self._lacking(first))

    def _lacking(self, reference: Reference) -> float:
        """Events for the sample's sequence that a reference lacks: one at most, as it is mobile as often as not."""
        edges = np.interp(reference.relative.shared / PAGE, np.arange(len(self._covered_before)), self._covered_before)
        lacked = self._covered_before[-1] - (edges[:, 1] - edges[:, 0]).sum()
        events = min(max(lacked, 0) // (_LACKED_BASES / 2) / 2, 1.0)
        if self._species.database.genomes[reference.genome].pieces < _DRAFT_PIECES:
            return float(events)
        return _PARTIAL_EVENTS * events if lacked > _DRAFT_GAPS * self._covered_before[-1] else 0.0
