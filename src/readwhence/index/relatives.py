"""The genomes of a species, each described by its differences from a chosen one."""

from dataclasses import dataclass

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Ints
from readwhence.index.alignment import Target
from readwhence.index.database import Database
from readwhence.index.liftover import UNALIGNED, Differences, Liftover, Snps, interval_at


@dataclass(frozen=True, eq=False)
class Relative:
    """Positions count along the chosen genome's contigs, laid end to end."""

    genome: int
    positions: Ints  # of its SNPs, sorted, without those in repeats of either genome
    alleles: Bytes  # its bases there, on the chosen genome's forward strand
    shared: Ints  # [interval, (start, end)]: the stretches that are aligned to it, repeats included
    liftover: Liftover

    def own_positions(self, positions: Ints) -> tuple[Ints, Flags]:
        """Where positions of the chosen genome are on this one, or -1, and whether on its reverse strand."""
        return self.liftover.lift(np.asarray(positions, np.int64))


class _Chosen:
    """The genome that its relatives are compared with."""

    def __init__(self, database: Database, number: int) -> None:
        self.number, self.genome = number, database.checked(number)
        self.itself = Differences(Liftover.identity(self.genome.length), Snps(np.zeros(0, int), np.zeros(0, np.uint8)))
        self.repeats = np.zeros((0, 2), np.int64)

    def relative(self, number: int, differences: Differences) -> Relative:
        liftover, (positions, alleles) = differences
        is_kept = alleles != self.genome.codes_at(positions)
        is_kept &= ~liftover.is_duplicated[liftover.blocks_at(positions)]
        is_kept &= interval_at(self.repeats[:, 0], self.repeats[:, 1], positions) == UNALIGNED
        return Relative(number, positions[is_kept], alleles[is_kept], liftover.covered(), liftover)


class Lineage:
    """Near-identical genomes. Only the backbone is aligned to the chosen genome, and the others are seen through it."""

    def __init__(self, database: Database, genomes: list[int], chosen: _Chosen, to_backbone: Differences) -> None:
        self._database, self._chosen, self._to_backbone = database, chosen, to_backbone
        self.genomes = genomes  # their numbers, the backbone first
        self.backbone = chosen.relative(genomes[0], to_backbone)

    @property
    def radius(self) -> int:
        """The most SNPs from the backbone to a member."""
        return self._database.radius(self.genomes)

    def members(self) -> list[Relative]:
        """The backbone first. What it lacks is not shared, even if a member and the chosen genome have it."""
        chosen, members = self._chosen, [self.backbone]
        for number, alignment in zip(self.genomes[1:], self._database.member_alignments(self.genomes), strict=True):
            is_chosen = number == chosen.number
            differences = chosen.itself if is_chosen else self._to_backbone.then(Differences.of(alignment))
            members.append(chosen.relative(number, differences))
        return members


def _align_backbones(database: Database, number: int) -> list[Lineage]:
    chosen, target = _Chosen(database, number), None
    species = database.species_of(number)
    if len(database.species[species]) > 1:
        target = Target(chosen.genome)
        chosen.repeats = target.repeats()

    def differences(backbone: int) -> Differences:
        if target is None or backbone == number:
            return chosen.itself
        return Differences.of(target.align(database.checked(backbone)))

    own_first = sorted(database.lineages(species), key=lambda genomes: number not in genomes)
    return [Lineage(database, genomes, chosen, differences(genomes[0])) for genomes in own_first]


def lineages_around(database: Database, chosen: int) -> list[Lineage]:
    """Every lineage of the chosen genome's species, its own first."""
    return list(database.compared.get(chosen, lambda: _align_backbones(database, chosen)))
