"""Random genomes, and relatives of a genome that differ from it at known sites."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Ints, starts_of
from readwhence.engine.dna import CODE, LETTERS
from readwhence.errors import InputError
from readwhence.formats.fasta import Contig

SUBSTITUTION, INSERTION, DELETION = range(3)
KINDS = ("substitution", "insertion", "deletion")


class Sites(NamedTuple):
    """Planted differences, in genome order. Positions count from 0; an insertion goes before its position."""

    contig: Ints  # index among the contigs
    position: Ints  # in the original
    new_position: Ints  # in the relative
    kind: Ints


def random_genome(length: int, *, seed: int = 0, contigs: int = 1, name: str = "contig") -> list[Contig]:
    """`length` uniform bases, in equal contigs called `name`_1, `name`_2..."""
    if not 0 < contigs <= length:
        raise InputError("a genome needs at least one contig, and a base for each")
    letters = LETTERS[np.random.default_rng(seed).integers(4, size=length, dtype=np.uint8)]
    pieces = np.array_split(letters, contigs)
    return [Contig(f"{name}_{number}", piece) for number, piece in enumerate(pieces, 1)]


def mutate(
    contigs: Sequence[Contig], substitutions: int, indels: int = 0, *, seed: int = 0
) -> tuple[list[Contig], Sites]:
    """A relative with so many substitutions and one-base indels, each at a site of its own."""
    random = np.random.default_rng([seed, substitutions, indels])
    starts = starts_of([len(contig.letters) for contig in contigs])
    if substitutions + indels > starts[-1]:
        raise InputError("there are more changes than bases", "Ask for fewer.")
    places = random.choice(starts[-1], substitutions + indels, replace=False)
    kinds = np.append(np.full(substitutions, SUBSTITUTION), random.choice([INSERTION, DELETION], indels))
    order = np.argsort(places)
    places, kinds = places[order], kinds[order]

    letters = np.concatenate([contig.letters for contig in contigs])
    swapped, inserted, deleted = (places[kinds == kind] for kind in (SUBSTITUTION, INSERTION, DELETION))
    letters[swapped] = LETTERS[(CODE[letters[swapped]] + random.integers(1, 4, len(swapped))) % 4]
    letters = np.insert(
        np.delete(letters, deleted),
        inserted - np.searchsorted(deleted, inserted),
        random.choice(LETTERS[:4], len(inserted)),
    )

    def moved(old: Ints) -> Ints:
        return old + np.searchsorted(inserted, old) - np.searchsorted(deleted, old)

    new_starts, within = moved(starts), np.searchsorted(starts, places, "right") - 1
    pieces = np.split(letters, new_starts[1:-1])
    relative = [Contig(contig.name, piece) for contig, piece in zip(contigs, pieces, strict=True)]
    return relative, Sites(within, places - starts[within], moved(places) - new_starts[within], kinds)
