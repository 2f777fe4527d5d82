"""The strains of one species in a sample: as few as the sites need."""

from collections.abc import Sequence

from readwhence.strains.further_strain import OwnAlleles, find_known, find_unknown
from readwhence.strains.nearest import Naming, Nearest
from readwhence.strains.species import Species
from readwhence.strains.strain import AlleleEvidence, Share, Strain

_MOST_STRAINS = 8
_LEAST_REMAINDER = 0.02  # of the species, left to the strain that was found first


def find_strains(species: Species, span: float) -> tuple[list[Strain], list[Nearest]]:
    """The strains, and for each the references that may be its nearest. The first has what the others leave.

    `span` is the mean length of a fragment.
    """
    strains, names = _named(species, [Strain(species.backbones()[0], Share(1.0, 1.0, 1.0))])
    while len(strains) < _MOST_STRAINS:
        found = find_known(species, strains, span)
        if found is None or found.gain <= 0:
            found = find_unknown(species, strains)
        if found.gain <= 0:
            break
        added = [*strains, Strain(found.reference or strains[0].reference, found.share)]
        added = _with_own_shares(species, added, span) if len(added) > 2 else added
        if sum(strain.share.estimate for strain in added[1:]) > 1 - _LEAST_REMAINDER:
            break
        strains, names = _named(species, _with_remainder(added))
    return strains, names


def _with_remainder(strains: Sequence[Strain]) -> list[Strain]:
    estimate, low, high = (1 - sum(values) for values in zip(*(strain.share for strain in strains[1:]), strict=True))
    return [strains[0]._replace(share=Share(estimate, max(high, 0.0), low)), *strains[1:]]


def _with_own_shares(species: Species, strains: Sequence[Strain], span: float) -> list[Strain]:
    """A strain's share was first taken from alleles that strains found after it may have too."""
    renewed = list(strains)
    for number in range(1, len(strains) - 1):
        own = OwnAlleles(species, strains[number].reference, [*strains[:number], *strains[number + 1 :]])
        if len(own.sites) and (found := own.weigh(span, 0.0, [1.0])).gain > 0:
            renewed[number] = strains[number]._replace(share=found.share)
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
