"""From a sample's profile to its calls, species by species."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints
from readwhence.index.database import Database
from readwhence.profile.profile import MISMATCHES, MOLECULES, READ_BASES, READS, Profile
from readwhence.strains.calls import AMBIGUOUS, NOVEL, PRESENT, SURE, Call, Resemblance, Share
from readwhence.strains.coverage import LEAST_READS, Coverage, species_coverage
from readwhence.strains.detection import detection_limit
from readwhence.strains.distance import Distance, measure_distance
from readwhence.strains.likelihood import Noise
from readwhence.strains.markers import alleles_of
from readwhence.strains.mixture import find_strains
from readwhence.strains.nearest import Naming, Nearest
from readwhence.strains.reported_shares import shares_of_bases
from readwhence.strains.separation import SeparatingSites, separating_sites
from readwhence.strains.species import Species
from readwhence.strains.strain import AlleleEvidence, Strain

SPECIES_IDENTITY = 95.0

_LEAST_RELATED = 0.01  # of a sample's reads, for a resemblance to be listed
_DIVERGED, _FAR_IDENTITY = 98.0, 88.0  # identities: under which a strain has far reads, and of a typical one
_PLAUSIBLE = 0.999  # the probability that the references of an ambiguous call hold between them
_UNEVEN_COVERAGE = 0.02  # the deviation of a log depth that no number of reads removes
_UNSEEN_ABSENCE = 0.1  # and that of a thin strain, which may lack part of its reference unnoticed


class MainStrain(NamedTuple):
    """The most abundant strain of a species, as far as calling its variants needs it."""

    genome: int  # the database's number of a reference that it is named for: if possible, the one mapped to
    share: float
    other_shares: list[float]
    noise: Noise


class Fitted(NamedTuple):
    calls: list[Call]
    separations: list[SeparatingSites | None]  # beside the calls
    resemblances: list[Resemblance]
    main_strains: dict[int, MainStrain]  # by the profile's number of the genome


class Fitting(NamedTuple):
    database: Database
    novel_distance: float
    with_alleles: bool  # whether other samples will be searched for this one's strains

    def fit(self, profile: Profile, chosen: Sequence[int], reads: int) -> Fitted:
        """`chosen` are the database's numbers of the profile's genomes, and `reads` all of the sample's."""
        fitted, totals = Fitted([], [], [], {}), profile.arrays.totals
        for number in np.flatnonzero(totals[:, MOLECULES] >= LEAST_READS).tolist():
            genome = self.database.checked(chosen[number])
            by_page = profile.arrays.coverage[profile.coordinates.pages_of(number)]
            (coverage, resembles), found = species_coverage(by_page, totals[number], genome), []
            if coverage and coverage.probability >= SURE:
                species = Species(self.database, chosen[number], profile, number, coverage)
                if found := list(self._calls(species)):
                    fitted.main_strains[number] = self._main_strain(
                        species, chosen[number], [call for call, _ in found]
                    )
            fitted.calls.extend(call for call, _ in found)
            fitted.separations.extend(sites for _, sites in found)
            is_alike = resembles or (coverage and coverage.probability > 1 - SURE)
            if coverage and found:
                fitted.resemblances.extend(_relative_beside(genome.name, coverage, [call for call, _ in found]))
            elif is_alike and totals[number, READS] >= _LEAST_RELATED * reads:
                fitted.resemblances.append(_resemblance(genome.name, totals[number], profile))
        return fitted

    def _main_strain(self, species: Species, mapped_to: int, calls: Sequence[Call]) -> MainStrain:
        main, *others = sorted(calls, key=lambda call: -call.share.estimate)
        is_named = self.database.genomes[mapped_to].name in main.genomes
        genome = mapped_to if is_named else self.database.names.index(main.genomes[0])
        return MainStrain(genome, main.share.estimate, [call.share.estimate for call in others], species.model.noise)

    def _calls(self, species: Species) -> Iterator[tuple[Call, SeparatingSites | None]]:
        strains, names = find_strains(species)
        distances = [measure_distance(species, strains, number) for number in range(len(strains))]
        # Noisy reads can seem close through a model that took their SNPs for errors. Overlapping reads show better.
        is_shown = [not _is_other_species(species, *each) for each in zip(strains, distances, strict=True)]
        if not any(is_shown):
            return
        limit = detection_limit(species, [strain.share.estimate for strain in strains])
        alleles = alleles_of(species, strains, distances) if self.with_alleles else [None] * len(strains)
        for number, share in compress(enumerate(shares_of_bases(species, strains)), is_shown):
            naming = Naming(species, AlleleEvidence(species, strains, number))
            call, sites = self._call(species, naming, share, names[number], distances[number])
            yield replace(call, detection_limit=limit, alleles=alleles[number]), sites

    def _call(
        self, species: Species, naming: Naming, share: Share, nearest: Nearest, distance: Distance
    ) -> tuple[Call, SeparatingSites | None]:
        coverage, genomes = species.coverage, self.database.genomes
        named = _plausible(nearest.probabilities)
        status, probability = AMBIGUOUS if named > 1 else PRESENT, float(nearest.probabilities[:named].sum())
        if (chance := distance.chance_over(self.novel_distance)) >= SURE:
            status, probability, named = NOVEL, chance, 1
        runner_up = nearest.references[named] if named < len(nearest.references) else None
        sites = separating_sites(species, naming, nearest.references[0], runner_up) if runner_up else None
        may_lack_parts = distance.high > 10 * self.novel_distance and coverage.depth < 2
        deviations = 1 / math.sqrt(coverage.molecules), _UNEVEN_COVERAGE, _UNSEEN_ABSENCE * may_lack_parts
        # Of what all the species' reads cover, a minor strain has its share.
        reach = species.covered.sum() / max(np.count_nonzero(species.sites.mask), 1) * coverage.is_present.mean()
        call = Call(
            genomes=[genomes[reference.genome].name for reference in nearest.references[:named]],
            status=status,
            probability=probability * coverage.probability,
            species=self.database.species_of(nearest.references[0].genome),
            genome_length=species.chosen.known_length,
            reads=coverage.reads * share.estimate,
            share=share,
            species_depth=coverage.depth,
            depth_deviation=math.hypot(*deviations),
            breadth=float(reach * math.expm1(-coverage.depth * share.estimate) / math.expm1(-coverage.depth)),
            snp_distance=distance.snps,
            snp_distance_high=distance.high,
            clustered_snps=distance.clustered,
            identity=None if math.isnan(distance.identity) else distance.identity,
            runner_up=genomes[runner_up.genome].name if runner_up else None,
            separating_reads=int(sites.reads.sum()) if sites else None,
            separating_sites=len(sites.positions) if sites else None,
            detection_limit=None,
        )
        return call, sites


def _relative_beside(genome: str, coverage: Coverage, calls: Sequence[Call]) -> Iterator[Resemblance]:
    """The reads that lie on a species that was found, but are another organism's."""
    shown = sum(call.share.estimate for call in calls)
    if coverage.has_relative or shown < 1 - _LEAST_RELATED:
        yield Resemblance(genome, round(coverage.reads * (coverage.foreign + 1 - shown)), None, is_beside_species=True)


def _resemblance(genome: str, totals: Ints, profile: Profile) -> Resemblance:
    divergence = totals[MISMATCHES] / totals[READ_BASES] - profile.error_chances @ [1, 2]
    return Resemblance(genome, int(totals[READS]), 100 * (1 - max(float(divergence), 0.0)))


def _is_other_species(species: Species, strain: Strain, distance: Distance) -> bool:
    """Only a relative's nearer reads are piled, so a diverged minor strain is charged with the far reads too."""
    share, is_diverged_minor = strain.share.estimate, strain.share.estimate < 0.5 and distance.identity < _DIVERGED
    far = species.coverage.foreign * is_diverged_minor
    return (share * distance.identity + far * _FAR_IDENTITY) / (share + far) < SPECIES_IDENTITY


def _plausible(probabilities: Floats) -> int:
    """How many references to name: the likeliest if it is sure, or else nearly all that it may be, with equals."""
    if probabilities[0] >= SURE:
        return 1
    least = probabilities[min(int(np.searchsorted(np.cumsum(probabilities), _PLAUSIBLE)), len(probabilities) - 1)]
    return int(np.count_nonzero(probabilities >= least))
