"""The strains of one species in a sample: as few as the sites need."""

from collections.abc import Sequence

from readwhence.strains.calls import Share
from readwhence.strains.known_strain import OwnAlleles, Trial, find_known
from readwhence.strains.nearest import Naming, Nearest
from readwhence.strains.shares import Found
from readwhence.strains.species import Species
from readwhence.strains.strain import AlleleEvidence, Strain
from readwhence.strains.unknown_strain import find_unknown

_MOST_STRAINS = 8
_MAIN_SHARE = 0.6
_LEAST_REMAINDER = 0.02  # of the species, left to the strain that was found first


def find_strains(species: Species) -> tuple[list[Strain], list[Nearest]]:
    """The strains, and for each the references that may be its nearest. The first has what the others leave."""
    strains, names = _named(species, [Strain(species.backbones()[0], Share(1.0, 1.0, 1.0))])
    spent: set[int] = set()
    while len(strains) < _MOST_STRAINS:
        found = _one_more(species, strains, spent)
        if found.gain <= 0:
            break
        spent |= {found.reference.genome} if found.reference else set()
        added = [*strains, Strain(found.reference or strains[0].reference, found.share, found.overstated)]
        added = _with_own_shares(species, added) if len(added) > 2 else added
        if sum(strain.share.estimate for strain in added[1:]) > 1 - _LEAST_REMAINDER:
            break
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
