"""From the shares of the molecules that fit the sites, to the strains' shares of the bases read.

A site counts a molecule once, but a depth counts both mates where they overlap. The two shares differ for a
contaminant from a library with other insert sizes.
"""

from collections.abc import Sequence

import numpy as np

from readwhence.engine.arrays import Floats
from readwhence.profile.observations import READ_AGAIN
from readwhence.strains.calls import Share
from readwhence.strains.separation import SEPARATING
from readwhence.strains.species import Species
from readwhence.strains.strain import AlleleEvidence, Strain

_PRIOR_READS = 200  # the weight of the prior that a strain's mates overlap as all others do


def shares_of_bases(species: Species, strains: Sequence[Strain]) -> list[Share]:
    if len(strains) == 1:
        return [strains[0].share]
    sites, classes = species.sites.notable, species.sites.notable_classes
    showing, depths = species.sites.reads_at(sites)
    is_common = 2 * showing.sum(axis=1) > depths.sum(axis=1)
    rarer = np.where(is_common[:, None], depths - showing, showing)
    usual = (depths.sum() + 1) / (depths[:, :READ_AGAIN].sum() + 1)
    largest = max(range(len(strains)), key=lambda number: strains[number].share.estimate)
    weights = np.ones(len(strains))  # each strain's bases for each molecule
    for number in range(len(strains)):
        nats = AlleleEvidence(species, strains, number).of(sites, classes)
        is_rarer = np.where(is_common, -nats, nats) > SEPARATING
        own = rarer[is_rarer] if number != largest else depths - rarer
        weights[number] = (own.sum() + _PRIOR_READS * usual) / (own[:, :READ_AGAIN].sum() + _PRIOR_READS)
    weights *= np.exp([-strain.overstated for strain in strains])
    shares = np.array([strain.share for strain in strains]) * weights[:, None]
    # The ends of an interval move as its estimate does, against the other strains' estimates.
    rest = (1 - np.array([strain.share for strain in strains])) * _of_the_others(weights, strains)[:, None]
    return [Share(*row) for row in (shares / (shares + rest)).tolist()]


def _of_the_others(weights: Floats, strains: Sequence[Strain]) -> Floats:
    """For each strain, the mean weight of the others."""
    estimates = np.array([strain.share.estimate for strain in strains])
    return np.asarray((estimates @ weights - estimates * weights) / (1 - estimates))
