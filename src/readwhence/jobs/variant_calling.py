"""Calling the variants of each main strain that a sample's fit has found."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from readwhence.engine.arrays import Ints
from readwhence.engine.lazy import lazy
from readwhence.engine.workers import Workers
from readwhence.index.database import Database
from readwhence.mapping.header import contig_names, names_in_use
from readwhence.profile.coordinates import Coordinates
from readwhence.profile.profile import Profile
from readwhence.profile.read_sample import ReadSample
from readwhence.strains.coverage import species_coverage
from readwhence.strains.fit import MainStrain
from readwhence.variants.caller import call_variants
from readwhence.variants.genotype import Genotype


class ProfileCoverage(NamedTuple):
    """The little of a profile that is still needed once its strains are fitted."""

    coordinates: Coordinates
    by_page: Ints
    totals: Ints

    @classmethod
    def of(cls, profile: Profile) -> "ProfileCoverage":
        return cls(profile.coordinates, profile.arrays.coverage, profile.arrays.totals)


class VariantCaller:
    def __init__(self, database: Database) -> None:
        self._database = database

    @lazy
    def _contig_names_in_use(self) -> Counter[str]:
        return names_in_use(name for genome in self._database.genomes for name in genome.contig_names)

    def genotypes(
        self, strains: Mapping[int, MainStrain], profiled: ProfileCoverage, reads: ReadSample, workers: Workers
    ) -> Iterator[Genotype]:
        """`strains` are by the profile's number of their genome."""
        coordinates, by_page, totals = profiled
        reads.thin()
        for number, strain in strains.items():
            genome = self._database.checked(strain.genome)
            genome = replace(genome, contig_names=contig_names([genome], self._contig_names_in_use))
            coverage, _ = species_coverage(by_page[coordinates.pages_of(number)], totals[number], genome)
            if coverage:
                sampled = reads.of_genome(*coordinates.genome_starts[number : number + 2])
                yield call_variants(sampled, genome, strain, coverage, workers)
