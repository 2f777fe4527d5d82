"""A set of genomes, from sequence files or from an index, grouped into species and lineages."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from readwhence.engine.arrays import Ints
from readwhence.engine.lazy import lazy
from readwhence.engine.recent import Recent
from readwhence.engine.workers import Workers
from readwhence.formats.genome_files import finding_genomes
from readwhence.formats.staging import PathName
from readwhence.index.alignment import Alignment, Target
from readwhence.index.clusters import grouped, lineage_backbones, species_representatives
from readwhence.index.genome import Genome
from readwhence.index.reading import as_one_genome, require_distinct
from readwhence.index.stored import UNGROUPED, IndexFile, StoredGenome, is_index

_COMPARISONS_KEPT = 16


class Database:
    """Genomes to compare reads with. `open_database` makes one, to use for many samples.

    Genomes are known by their numbers. Species, lineages and alignments are worked out on first use, from any thread.
    """

    def __init__(
        self, genomes: Sequence[Genome | StoredGenome], files: list[Path], warnings: Sequence[str] = ()
    ) -> None:
        self.genomes, self.files = genomes, files
        self.warnings = list(warnings)  # about the files that the genomes were read from
        self.prepared: dict[tuple[int, ...], Any] = {}  # the last Reference made
        self.compared: Recent[int, Any] = Recent(_COMPARISONS_KEPT)  # the lineages around genomes lately chosen
        self._lineages: dict[int, list[list[int]]] = {}
        self._alignments: dict[int, list[Alignment]] = {}

    @property
    def names(self) -> list[str]:
        return [genome.name for genome in self.genomes]

    def checked(self, number: int) -> Genome:
        """A whole genome, which has proved undamaged."""
        genome = self.genomes[number]
        return genome.whole() if isinstance(genome, StoredGenome) else genome

    @lazy
    def checksum(self) -> str:
        """Of the genomes' names and bases, as they are stored."""
        checksum = crc32("\n".join(self.names).encode(errors="replace"))
        for content in self._contents():
            checksum = crc32(content, checksum)
        return f"{checksum:08x}"

    @lazy
    def species(self) -> list[list[int]]:
        """The genomes of each, with its representative first."""
        return grouped(range(len(self.genomes)), self._representatives())

    @lazy
    def _species_numbers(self) -> dict[int, int]:
        return {genome: species for species, genomes in enumerate(self.species) for genome in genomes}

    def species_of(self, genome: int) -> int:
        return self._species_numbers[genome]

    def lineages(self, species: int) -> list[list[int]]:
        """The genomes of each lineage of a species, with its backbone first."""
        if species not in self._lineages:
            genomes = sorted(self.species[species])
            self._lineages[species] = grouped(genomes, self._backbones(genomes))
        return self._lineages[species]

    def member_alignments(self, lineage: list[int]) -> list[Alignment]:
        """To the backbone, of each genome after it."""
        backbone, *members = lineage
        if members and backbone not in self._alignments:
            target = Target(self.checked(backbone))
            self._alignments[backbone] = [target.align(self.checked(member)) for member in members]
        return self._alignments.get(backbone, [])

    def radius(self, lineage: list[int]) -> int:
        """The most SNPs from the backbone to a member."""
        return max((len(alignment.snp_positions) for alignment in self.member_alignments(lineage)), default=0)

    def sum_over_sketches(self, genomes: Sequence[int], total: Callable[[Ints], Ints]) -> Ints:
        """[genome, ...]: the `total` of each one's sketch, which must be a sum over its words."""
        return np.array([total(self.genomes[number].sketch) for number in genomes])

    def _contents(self) -> Iterable[bytes]:
        return (self.checked(number).packed.tobytes() for number in range(len(self.genomes)))

    def _representatives(self) -> Ints:
        return species_representatives(self.genomes)

    def _backbones(self, genomes: list[int]) -> Ints:
        return np.array(genomes)[lineage_backbones([self.genomes[number] for number in genomes])]


class _GroupedIndex(Database):
    """An index that stores its species, its lineages and their members' variants."""

    def __init__(self, file: IndexFile, path: Path, warnings: Sequence[str]) -> None:
        self._table, self._stored = file.table, file.genomes()
        super().__init__(self._stored, [path], warnings)

    def member_alignments(self, lineage: list[int]) -> list[Alignment]:
        return [self._stored[member].alignment() for member in lineage[1:]]

    def radius(self, lineage: list[int]) -> int:
        return max(self._stored[member].snp_count for member in lineage)

    def sum_over_sketches(self, genomes: Sequence[int], total: Callable[[Ints], Ints]) -> Ints:
        of_backbone = cache(lambda number: total(self._stored[number].sketch))

        def of_genome(number: int) -> Ints:
            genome = self._stored[number]
            if genome.backbone is None:
                return of_backbone(number)
            gained, lost = genome.sketch_changes()
            return of_backbone(genome.backbone) + total(gained) - total(lost)

        return np.array([of_genome(number) for number in genomes])

    def _contents(self) -> Iterable[bytes]:
        return [self._table.tobytes()]  # it holds every array's own checksum

    def _representatives(self) -> Ints:
        return self._table["representative"]

    def _backbones(self, genomes: list[int]) -> Ints:
        return self._table["backbone"][genomes]


def open_index(path: Path, warnings: Sequence[str] = ()) -> Database:
    with path.open("rb") as opened:
        file = IndexFile(opened, path)
    if file.table["representative"][0] == UNGROUPED:
        return Database(file.genomes(), [path], warnings)
    return _GroupedIndex(file, path, warnings)


def open_database(source: PathName | Database, threads: int | None = None) -> Database:
    """Open an index, or read a FASTA or GenBank file, or a folder or zip archive of them."""
    if isinstance(source, Database):
        return source
    if is_index(Path(source)):
        return open_index(Path(source))
    with finding_genomes([source]) as found, Workers(threads) as workers:
        require_distinct([genome.name for genome in found.sources])
        genomes = list(chain.from_iterable(workers.map(as_one_genome, found.sources)))
        return Database(genomes, found.paths, found.warnings)
