"""The sites at which the reads favour a strain's reference over the runner-up."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Ints
from readwhence.strains.nearest import Naming
from readwhence.strains.species import Reference, Species

SEPARATING = 2.0  # nats: a site or a read that favours one genome by this much counts as separating them


class SeparatingSites(NamedTuple):
    """On the forward strand of the strain's reference, in order."""

    genome: int
    positions: Ints
    own_bases: Ints
    rival_bases: Ints
    reads: Ints  # that agree with the reference


def separating_sites(species: Species, naming: Naming, own: Reference, rival: Reference) -> SeparatingSites:
    compared = naming.compare(own, rival)
    sites, classes, is_own, _ = (array[compared.nats >= SEPARATING] for array in compared)
    # Where both references differ from the mapped genome, a position is two sites.
    _, first = np.unique(sites // 4, return_index=True)
    mapped, classes, is_own = sites[first] // 4, classes[first], is_own[first]
    positions, is_reverse = own.relative.own_positions(mapped)
    own_bases, rival_bases = (_bases_at(species, reference, mapped) ^ 3 * is_reverse for reference in (own, rival))
    counts = species.sites.classes
    reads = np.rint(np.where(is_own, counts.showing.sum(axis=0)[classes], counts.lacking.sum(axis=0)[classes]))
    order = np.argsort(positions)
    return SeparatingSites(own.genome, positions[order], own_bases[order], rival_bases[order], reads[order].astype(int))


def _bases_at(species: Species, reference: Reference, positions: Ints) -> Bytes:
    bases = species.chosen.codes_at(positions)
    changes = sum(change * reference.has(4 * positions + change) for change in (1, 2, 3))
    return np.asarray(bases ^ changes, np.uint8)
