"""One species in one sample: its sites, the model of them, and its references as sets of alleles."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from readwhence.engine.arrays import Flags, Floats, Ints
from readwhence.engine.lazy import lazy
from readwhence.index.database import Database
from readwhence.index.liftover import UNALIGNED, interval_at
from readwhence.index.relatives import Lineage, Relative, lineages_around
from readwhence.profile.coordinates import PAGE
from readwhence.profile.profile import Profile
from readwhence.profile.sites import UNREAD, Sites
from readwhence.strains.coverage import Coverage, known_by_page, known_positions
from readwhence.strains.likelihood import RECURRENT_ERRORS, Components, Noise, SiteModel, joined
from readwhence.strains.recombination import WINDOW, by_window, find_clusters

_ARTEFACT_SURPRISE = 5.0  # nats; masking a clean window in 150 costs nothing
MOST_STRAINS_COMBINED = 3  # with more, only each strain's own frequency and that of all the others are tried


@dataclass(frozen=True, eq=False)
class Reference:
    """A genome of the species, as the sites at which it differs from the one that the reads were mapped to."""

    relative: Relative
    sites: Ints  # sorted
    classes: Ints  # of those sites in the sample

    @property
    def genome(self) -> int:
        return self.relative.genome

    def has(self, sites: Ints) -> Flags:
        return is_among(sites, self.sites)

    def shares(self, sites: Ints) -> Flags:
        """Whether it has the sequence in which the sites lie."""
        starts, ends = self.relative.shared.T
        return np.asarray(interval_at(starts, ends, sites // 4) != UNALIGNED)


def is_among(values: Ints, ordered: Ints) -> Flags:
    return np.asarray(np.append(ordered, -1)[np.searchsorted(ordered, values)] == values)


def combined_frequencies(shares: Sequence[float]) -> list[float]:
    """The frequencies that an allele may have, if some strains with these shares have it and some do not."""
    sizes = range(1, len(shares)) if len(shares) <= MOST_STRAINS_COMBINED else (1, len(shares) - 1)
    return sorted({round(sum(some), 6) for size in sizes for some in itertools.combinations(shares, size)})


class Species:
    def __init__(self, database: Database, genome: int, profile: Profile, number: int, coverage: Coverage) -> None:
        """The reads were mapped to the database's `genome`, which is the profile's genome `number`."""
        self.database, self.coverage, self.chosen = database, coverage, database.checked(genome)
        self.is_known = known_positions(self.chosen)
        self.sites = Sites(profile, number, np.repeat(coverage.is_single_copy, PAGE) & self.is_known)
        transition, transversion = profile.error_chances
        self.model = SiteModel(self.sites.classes, Noise(transition, transversion, profile.gap_rate))
        # At a reference's few sites, a lone read is what shows a trace.
        self.read_model = SiteModel(self.sites.classes, self.model.noise, pools_lone_reads=False)
        self.known = by_window(known_by_page(self.chosen))
        self.covered = by_window(self.sites.covered_once + self.sites.covered_again)
        self.overlapped = by_window(self.sites.covered_again)
        self.lineages = lineages_around(database, genome)
        self._references: dict[int, Reference] = {}
        self._members: dict[int, list[Reference]] = {}
        self._mask_artefacts()

    def _mask_artefacts(self) -> None:
        """Leave out of `clean_counts` the windows full of sites that are neither absent nor fixed.

        A sample's extra copies of a gene, and another species' conserved genes, make those. A second strain's sites
        are spread out, so they raise the genome's rate instead.
        """
        model, sites = self.model, self.sites
        components = self.components([1.0])
        weights = components.fit(sites.counts).weights
        chances = components.likelihoods[sites.notable_classes] * weights
        is_mixed = np.arange(components.size) >= model.errors.size - RECURRENT_ERRORS
        is_mixed[-model.fixed.size :] = False
        mixed = chances @ is_mixed / chances.sum(axis=1)
        self._is_suspect = find_clusters(sites.notable // 4, mixed, self.overlapped, _ARTEFACT_SURPRISE).is_clustered
        self.clean_counts = sites.counts
        if self._is_suspect.any():
            suspect = np.repeat(self._is_suspect, WINDOW)[: len(sites.mask)]
            self.clean_counts = sites.counts - sites.counts_within(suspect)

    def components(self, shares: Sequence[float]) -> Components:
        """All that a site may be, in a sample of strains with these shares."""
        return joined(self.model.of_one_strain, *self.model.at_frequencies(combined_frequencies(shares)))

    @lazy
    def _usual(self) -> tuple[Floats, Floats]:
        model = self.read_model
        weights = model.of_one_strain.fit(self.clean_counts).weights
        of_errors, of_fixed = weights[: model.errors.size], weights[-model.fixed.size :]
        absent = model.errors.likelihoods @ (of_errors / of_errors.sum())
        return absent, model.fixed.likelihoods @ (of_fixed / of_fixed.sum())

    def at(self, frequency: float) -> Floats:
        """[class]: the likelihood of a site whose allele has this frequency, with errors as fitted to this sample."""
        if frequency < 1e-5 or frequency > 1 - 1e-5:
            return self._usual[round(frequency)]
        return self.read_model.mixed(round(frequency, 6))

    def clean_classes(self, sites: Ints, classes: Ints) -> Ints:
        return np.where(self._is_suspect[sites // (4 * WINDOW)], UNREAD, classes)

    def backbones(self) -> list[Reference]:
        return [self._reference(lineage.backbone) for lineage in self.lineages]

    def members(self, lineage: Lineage) -> list[Reference]:
        if lineage.genomes[0] not in self._members:
            self._members[lineage.genomes[0]] = [self._reference(member) for member in lineage.members()]
        return self._members[lineage.genomes[0]]

    def lineage_of(self, reference: Reference) -> Lineage:
        return next(lineage for lineage in self.lineages if reference.genome in lineage.genomes)

    def _reference(self, relative: Relative) -> Reference:
        if relative.genome not in self._references:
            sites = 4 * relative.positions + (relative.alleles ^ self.chosen.codes_at(relative.positions))
            self._references[relative.genome] = Reference(relative, sites, self.sites.classes_of(sites))
        return self._references[relative.genome]
