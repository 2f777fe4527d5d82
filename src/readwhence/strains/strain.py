"""A strain of a sample, and what each site says about its allele."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints
from readwhence.profile.sites import UNREAD
from readwhence.strains.calls import Share
from readwhence.strains.species import Reference, Species

SITE_ODDS = 60  # the most that one site counts for: references have errors too, and some artefacts look perfect
SITE_NATS = float(np.log(SITE_ODDS))

_ODD_SITES = 1e-3  # the share of sites whose reads fit no strain


class Strain(NamedTuple):
    reference: Reference  # the nearest
    share: Share  # of the species
    overstated: float = 0.0  # log odds by which the share that fits the sites best exceeds the true one


def signatures(sites: Ints, strains: Sequence[Strain]) -> Ints:
    """For each site, a bit for each strain whose reference has the allele."""
    found = np.zeros(len(sites), np.int64)
    for number, strain in enumerate(strains):
        found |= strain.reference.has(sites) << number
    return found


def frequency_of(pattern: int, strains: Sequence[Strain]) -> float:
    return sum(strain.share.estimate for number, strain in enumerate(strains) if pattern >> number & 1)


class AlleleEvidence:
    """The log-likelihood ratio of one strain having a site's allele, while the others mostly copy their references."""

    def __init__(self, species: Species, strains: Sequence[Strain], number: int) -> None:
        self._species, self._share = species, strains[number].share.estimate
        self._others = [*strains[:number], *strains[number + 1 :]]
        self._by_signature: dict[int, Floats] = {}

    def of(self, sites: Ints, classes: Ints) -> Floats:
        nats, found = np.zeros(len(sites)), signatures(sites, self._others)
        for signature in np.unique(found).tolist() if self._others else [0]:
            if signature not in self._by_signature:
                self._by_signature[signature] = self._by_class(signature)
            np.copyto(nats, self._by_signature[signature][classes], where=found == signature)
        return nats

    def _by_class(self, signature: int) -> Floats:
        patterns = {signature: 1.0} | {signature ^ 1 << other: 1 / SITE_ODDS for other in range(len(self._others))}
        odd = _ODD_SITES * self._species.read_model.artefacts.likelihoods.mean(axis=1)
        having, lacking = (
            sum(prior * self._species.at(frequency_of(each, self._others) + own) for each, prior in patterns.items())
            for own in (self._share, 0.0)
        )
        nats = np.log((having + odd) / (lacking + odd)).clip(-SITE_NATS, SITE_NATS)
        nats[UNREAD] = 0.0
        return np.asarray(nats)
