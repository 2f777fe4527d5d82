"""Whether the records of a file are plainly several genomes, rather than the contigs of one."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from readwhence.engine.arrays import Bytes, Floats, starts_of
from readwhence.errors import some_of
from readwhence.formats.fasta import SequenceRecord
from readwhence.index.words import sketch

_LARGEST_MICROBE = 15_000_000  # bases. A larger file may be a host, whose repeats and composition are allowed more.

# The share of k-mers that an earlier record has too. In real bacterial assemblies it is at most 0.013; in two strains
# of one species together, it is from 0.2 (H. pylori) to 0.5.
_MOST_SHARED, _MOST_SHARED_IN_HOST = 0.15, 0.4
_FEWEST_SHARED_KMERS = 8  # sampled ones, which stand for about 1,000 bases

# Karlin's genomic signature differs by at most 0.04 between such stretches of one real bacterium.
_SIGNATURE_BASES = 500_000
_MOST_DISTANCE, _MOST_DISTANCE_IN_HOST = 0.06, 0.15

_PASSENGER_ONE_IN = 20  # so small a share of a file may be its genome's phage, plasmid or organelle
_ACCESSION = re.compile(r"[A-Z]{1,2}_?[A-Z]*\d{5,}")
_SPECIES = re.compile(r"[A-Z][a-z]+ [a-z]{3,}\b")
_NUMBERED_CHROMOSOME = re.compile(r"chromosome:? +[\dIVX]")
_PART = re.compile(r"plasmid|segment|mitochondri|plast\b|plastid|component|\b[RD]NA[ -]?(\d+|[A-Z])\b", re.IGNORECASE)


def _by_descriptions(records: Sequence[SequenceRecord]) -> str | None:
    total, longest = sum(len(record.letters) for record in records), max(len(record.letters) for record in records)
    complete, bases_by_species = {}, Counter[str]()
    for name, description, letters in records:
        if _PART.search(description):
            continue
        is_whole = "complete genome" in description and not _NUMBERED_CHROMOSOME.search(description)
        if is_whole and len(letters) > longest / _PASSENGER_ONE_IN:
            complete[description] = name
        if _ACCESSION.search(name) and (match := _SPECIES.match(description)):
            bases_by_species[match[0]] += len(letters)
    if len(complete) > 1:
        return f"{some_of(complete.values())} are each described as a complete genome"
    if bases_by_species.total() - max(bases_by_species.values(), default=0) > total / _PASSENGER_ONE_IN:
        return f"its records are described as {some_of(bases_by_species)}"
    return None


def _by_shared_kmers(codes: Bytes, lengths: list[int]) -> str | None:
    starts = starts_of(lengths)
    kmers = np.concatenate([np.unique(sketch(codes[at:], size)) for at, size in zip(starts, lengths, strict=False)])
    shared = len(kmers) - len(np.unique(kmers))
    most = _MOST_SHARED if starts[-1] <= _LARGEST_MICROBE else _MOST_SHARED_IN_HOST
    if shared < max(most * len(kmers), _FEWEST_SHARED_KMERS):
        return None
    return f"{shared / len(kmers):.0%} of its sequence repeats that of other records"


def _signature(codes: Bytes) -> Floats:
    """How much commoner each pair of bases is than its two bases imply, on both strands together."""
    pairs = np.bincount(codes[:-1] * np.uint8(8) + codes[1:], minlength=64).reshape(8, 8)[:4, :4] + 1
    pairs = (pairs + pairs[::-1, ::-1].T) / (2 * pairs.sum())
    return pairs / np.outer(pairs.sum(axis=1), pairs.sum(axis=0))


def _by_composition(records: Sequence[SequenceRecord], codes: Bytes, lengths: list[int]) -> str | None:
    large = np.flatnonzero(np.array(lengths) >= _SIGNATURE_BASES)
    if len(large) < 2 or max(lengths) > _LARGEST_MICROBE:
        return None
    starts = starts_of(lengths)
    signatures = np.array([_signature(codes[starts[number] :][:_SIGNATURE_BASES]) for number in large])
    distances = np.abs(signatures[:, None] - signatures).mean(axis=(2, 3))
    if distances.max() <= (_MOST_DISTANCE if starts[-1] <= _LARGEST_MICROBE else _MOST_DISTANCE_IN_HOST):
        return None
    first, second = large[list(np.unravel_index(distances.argmax(), distances.shape))]
    return f"{records[first].name} and {records[second].name} differ in composition as species do"


def sign_of_several(records: Sequence[SequenceRecord], codes: Bytes) -> str | None:
    """What shows that these records are several genomes, if anything does. `codes` has their bases end to end."""
    if len(records) == 1:
        return None
    lengths = [len(record.letters) for record in records]
    return _by_descriptions(records) or _by_shared_kmers(codes, lengths) or _by_composition(records, codes, lengths)
