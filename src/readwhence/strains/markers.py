"""A strain's alleles as sketch words, which mean the same whichever genome a sample's reads were mapped to."""

from collections.abc import Sequence

import numpy as np

from readwhence.engine.arrays import Ints, padded
from readwhence.index.words import sketch
from readwhence.strains.calls import Alleles
from readwhence.strains.distance import Distance
from readwhence.strains.separation import SEPARATING
from readwhence.strains.species import Species, is_among
from readwhence.strains.strain import AlleleEvidence, Strain

FEWEST_MARKERS = 5

_LEAST_DEPTH = 2.0  # at which a consensus is more than its reference


def alleles_of(species: Species, strains: Sequence[Strain], distances: Sequence[Distance]) -> list[Alleles | None]:
    """For each strain. A minor one's markers are only the alleles that reads show: it may not be its reference."""
    if species.coverage.depth < _LEAST_DEPTH:
        return [None] * len(strains)
    main = max(range(len(strains)), key=lambda number: strains[number].share.estimate)
    consensus = np.setxor1d(strains[main].reference.sites, distances[main].departures)
    words = _words(species, consensus)
    found: list[Alleles | None] = []
    for number, strain in enumerate(strains):
        if number == main:
            found.append(Alleles(words, words[~is_among(words, _words(species, strain.reference.sites))]))
            continue
        sites = np.unique(np.concatenate([consensus, strain.reference.sites, species.sites.notable]))
        nats = AlleleEvidence(species, strains, number).of(sites, species.sites.classes_of(sites))
        own = _words(species, sites[np.where(is_among(sites, consensus), nats > -SEPARATING, nats > SEPARATING)])
        markers = own[~is_among(own, words)]
        # Alleles that its reference has too are every relative's, so they serve only if it has none of its own.
        private = markers[~is_among(markers, _words(species, strain.reference.sites))]
        found.append(Alleles(own, private if len(private) >= FEWEST_MARKERS else markers))
    return found


def _words(species: Species, sites: Ints) -> Ints:
    codes = padded(species.chosen.codes())
    codes[sites // 4] ^= (sites % 4).astype(np.uint8)
    return np.unique(sketch(codes, species.chosen.length))
