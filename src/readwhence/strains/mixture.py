"""The strains of one species in a sample: as few as the sites need."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np

from readwhence.engine.arrays import Floats
from readwhence.engine.statistics import logistic, logit
from readwhence.strains.calls import Share
from readwhence.strains.known_strain import OwnAlleles, Trial, find_known
from readwhence.strains.nearest import Naming, Nearest
from readwhence.strains.shares import Found
from readwhence.strains.species import Species
from readwhence.strains.strain import AlleleEvidence, Strain
from readwhence.strains.unknown_strain import find_unknown

_MOST_STRAINS = 8
_JOINT_GRIDS = 0.25 * np.arange(-3, 4), 0.07 * np.arange(-2, 3)
_MAIN_SHARE = 0.6
_LEAST_REMAINDER = 0.02  # of the species, left to the strain that was found first


def find_strains(species: Species) -> tuple[list[Strain], list[Nearest]]:
    """The strains, and for each the references that may be its nearest. The first has what the others leave."""
    strains, names = _named(species, [Strain(species.backbones()[0], Share(1.0, 1.0, 1.0))])
    shown_by: Counter[int] = Counter()
    while len(strains) < _MOST_STRAINS:
        # Among several strains, a name may pass from one to another, so its reference gets a second try.
        tries = 1 if len(strains) < 3 else 2
        found = _one_more(species, strains, {genome for genome in shown_by if shown_by[genome] >= tries})
        if found.gain <= 0:
            break
        shown_by.update([found.reference.genome] if found.reference else [])
        added = [*strains, Strain(found.reference or strains[0].reference, found.share, found.overstated)]
        added = _with_own_shares(species, added) if len(added) > 2 else added
        if sum(strain.share.estimate for strain in added[1:]) > 1 - _LEAST_REMAINDER:
            break
        added = _with_joint_shares(species, added) if len(added) > 2 and not found.reference else added
        strains, names = _named(species, _with_remainder(added))
    return strains, names


def _one_more(species: Species, strains: Sequence[Strain], spent: set[int]) -> Found:
    known = find_known(species, strains, spent)
    if known is None or known.gain <= 0:
        return find_unknown(species, strains)
    # If the main strain has this reference's alleles but not its name, it is a mosaic. Those alleles are then the
    # imported ones, whose reads are the hardest to pile, so all sites give the better share.
    if len(strains) == 1 and known.share.low > _MAIN_SHARE and (unknown := find_unknown(species, strains)).gain > 0:
        return known._replace(share=unknown.share.rest, overstated=-unknown.overstated)
    return known


def _with_remainder(strains: Sequence[Strain]) -> list[Strain]:
    estimate, low, high = (1 - sum(values) for values in zip(*(strain.share for strain in strains[1:]), strict=True))
    return [strains[0]._replace(share=Share(estimate, max(high, 0.0), low)), *strains[1:]]


def _with_own_shares(species: Species, strains: Sequence[Strain]) -> list[Strain]:
    """A strain's share was first taken from alleles that strains found after it may have too."""
    renewed = list(strains)
    for number in range(1, len(strains) - 1):
        own = OwnAlleles(species, strains[number].reference, [*strains[:number], *strains[number + 1 :]])
        if len(own.sites) and (found := Trial(species, own, [1.0]).weigh(0.0)).gain > 0:
            renewed[number] = strains[number]._replace(share=found.share, overstated=0.0)
    return renewed


def _with_joint_shares(species: Species, strains: Sequence[Strain]) -> list[Strain]:
    """A share taken from all sites may be a compromise between two strains' frequencies, until both are known.

    So the last strain's share is fitted again together with each earlier one's, on ever finer grids of log odds.
    """
    log_odds = logit(np.array([strain.share for strain in strains[1:]]))  # [strain, estimate or end of interval]

    def score(moves: Floats) -> float:
        shares = logistic(log_odds[:, 0] + moves).tolist()
        if sum(shares) > 1 - _LEAST_REMAINDER:
            return -np.inf
        return species.components([1 - sum(shares), *shares]).fit(species.clean_counts).log_likelihood

    *earlier, last = np.eye(len(log_odds))
    for other, offsets in product(earlier, _JOINT_GRIDS):
        log_odds += max((one * other + two * last for one, two in product(offsets, repeat=2)), key=score)[:, None]
    shares = (Share(*row) for row in logistic(log_odds).tolist())
    return [strains[0], *(strain._replace(share=share) for strain, share in zip(strains[1:], shares, strict=True))]


def _named(species: Species, strains: Sequence[Strain]) -> tuple[list[Strain], list[Nearest]]:
    """Each strain's nearest reference depends on the others', so they are named in turn until none changes."""
    named = list(strains)
    for _ in range(3):
        before, names = [strain.reference for strain in named], []
        for number, strain in enumerate(named):
            names.append(Naming(species, AlleleEvidence(species, named, number)).nearest())
            named[number] = strain._replace(reference=names[-1].references[0])
        if len(named) == 1 or before[1:] == [strain.reference for strain in named[1:]]:
            break
    return named, names
