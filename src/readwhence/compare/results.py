"""A comparison of samples, and the files that hold it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from readwhence.compare.cluster_names import Earlier, name_clusters
from readwhence.compare.species import SpeciesComparison, share_compared
from readwhence.compare.tree import newick
from readwhence.engine.dna import LETTERS, N
from readwhence.formats.fasta import Contig, write_fasta
from readwhence.formats.file_names import file_stem
from readwhence.formats.summary import write_summary
from readwhence.formats.tables import write_table

DISTANCES_NAME, CLUSTERS_NAME, MERGES_NAME = "distances.tsv", "clusters.tsv", "merges.tsv"
SUMMARY_NAME, SCHEMA_VERSION = "comparison.json", 1

_MOST_IN_SUMMARY_MATRIX = 300


class Distance(NamedTuple):
    """A row of distances.tsv."""

    sample_1: str
    sample_2: str
    reference: str
    reference_2: str | None
    snps: int
    snps_low: int
    snps_high: int
    clustered_snps: int
    bases_compared: int


@dataclass(frozen=True)
class Membership:
    """A row of clusters.tsv."""

    sample: str
    reference: str
    cluster: str | None
    cluster_size: int | None
    left_out: str | None  # why it is in no cluster: mixed or thin
    main_share: float
    fraction_compared: float


@dataclass(frozen=True)
class Source:
    """A profile that was compared."""

    sample: str
    fingerprint: str  # the same whenever those reads are called under that name
    database_checksum: str
    verdict: str | None  # if its folder of results has one


class ComparisonResult:
    """`clusters` are the rows of clusters.tsv, and `merges` those of merges.tsv."""

    def __init__(self, species: Sequence[SpeciesComparison], earlier: Earlier) -> None:
        self._species = species
        groups = [[each.isolates[at] for at in members] for each in species for members in each.clustering.clusters]
        names, self.merges, self._names_used = name_clusters(groups, earlier)
        named = {member: name for name, members in zip(names, groups, strict=True) for member in members}
        sizes = {member: len(members) for members in groups for member in members}
        self._memberships = [
            [
                Membership(
                    isolate.sample,
                    isolate.reference.genome.name,
                    named.get(isolate),
                    sizes.get(isolate),
                    each.clustering.left_out.get(number),
                    round(isolate.share, 4),
                    round(float(share_compared(each.distances[number, number])), 4),
                )
                for number, isolate in enumerate(each.isolates)
            ]
            for each in species
        ]
        self.clusters = [row for rows in self._memberships for row in rows]

    def distances(self) -> Iterator[Distance]:
        for each in self._species:
            names = [(isolate.sample, isolate.reference.genome.name) for isolate in each.isolates]
            for first, (sample, reference) in enumerate(names):
                pairs = each.distances[first, first + 1 :][list(Distance._fields[4:])].tolist()
                for (other, its_reference), figures in zip(names[first + 1 :], pairs, strict=True):
                    yield Distance(
                        sample, other, reference, its_reference if its_reference != reference else None, *figures
                    )

    def write(self, folder: Path, settings: dict[str, Any], sources: Sequence[Source]) -> None:
        write_table(folder / DISTANCES_NAME, Distance._fields, self.distances())
        write_table(folder / CLUSTERS_NAME, [field.name for field in fields(Membership)], map(astuple, self.clusters))
        write_table(folder / MERGES_NAME, ("cluster", "earlier_cluster"), self.merges)
        summaries, stems = [], set[str]()
        for each, memberships in zip(self._species, self._memberships, strict=True):
            stem = file_stem(each.alignment.reference.genome.name)
            stem += f"-{len(stems) + 1}" if stem.casefold() in stems else ""
            stems.add(stem.casefold())
            if len(each.isolates) > 1:
                _write_species(each, folder, stem)
            summaries.append({"files": stem} | _summary_of(each, memberships))
        content = {"sources": [*map(asdict, sources)], "merges": self.merges, "names_used": self._names_used}
        write_summary(folder / SUMMARY_NAME, SCHEMA_VERSION, settings | content | {"species": summaries})


def _matrix(species: SpeciesComparison) -> list[list[int | None]]:
    """In the tree's order. A pair with nothing to compare has no figure."""
    pairs = species.distances[np.ix_(species.order, species.order)]
    return list(np.ma.array(pairs["snps"], mask=pairs["bases_compared"] == 0).tolist())


def _without_blanks(samples: Sequence[str]) -> list[str]:
    """A FASTA name ends at a blank. The names stay distinct."""
    taken, names = set(samples), []
    for sample in samples:
        name = "_".join(sample.split())
        while name != sample and name in taken:
            name += "_"
        taken.add(name)
        names.append(name)
    return names


def _write_species(species: SpeciesComparison, folder: Path, stem: str) -> None:
    names = _without_blanks([isolate.sample for isolate in species.isolates])
    ordered = [species.isolates[number].sample for number in species.order]
    rows = ([name, *row] for name, row in zip(ordered, _matrix(species), strict=True))
    write_table(folder / f"{stem}.matrix.tsv", ["sample", *ordered], rows)
    # Programs that build trees refuse a sequence that is all N.
    sequences = zip(names, species.alignment.bases, strict=True)
    known = (
        Contig(name, LETTERS.take(bases)) for name, bases in sequences if bases.min(initial=N) < N or not len(bases)
    )
    write_fasta(folder / f"{stem}.snps.fasta", known)
    if species.tree:
        (folder / f"{stem}.tree.nwk").write_text(newick(species.tree, names), encoding="utf-8", errors="replace")


def _summary_of(species: SpeciesComparison, memberships: Sequence[Membership]) -> dict[str, Any]:
    order, snps = species.order, species.distances["snps"]
    clusters = [
        {
            "name": memberships[members[0]].cluster,
            "samples": [memberships[member].sample for member in members],
            "most_snps": int(snps[np.ix_(members, members)].max()),
        }
        for members in species.clustering.clusters
    ]
    return {
        "reference": species.alignment.reference.genome.name,
        "samples": [asdict(memberships[number]) for number in order],
        "clusters": clusters,
        "tree": [(node.parent, round(node.length, 2)) for node in species.tree],  # its leaves are in `samples` order
        "matrix": _matrix(species) if len(order) <= _MOST_IN_SUMMARY_MATRIX else None,
    }
