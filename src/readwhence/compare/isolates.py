"""Each sample's main strains, cut down to what a comparison needs, and the references that they are called against."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import NamedTuple
from zlib import crc32

import numpy as np

from readwhence.compare.mask import Mask
from readwhence.engine.arrays import Bytes, Flags, Ints, runs_of
from readwhence.engine.dna import N
from readwhence.engine.lazy import lazy
from readwhence.index.alignment import Target
from readwhence.index.clusters import grouped, species_representatives
from readwhence.index.genome import Genome
from readwhence.variants.genotype import PASS, Genotype, clear
from readwhence.variants.profile_file import read_profile

ABSENT = 8  # as a base's code: masked by the user, or not in the strain. N is a base that is there, but not known.

_LEAST_DISPUTING_READS, _LEAST_DISPUTING_SHARE = 2, 0.1
_TANDEM_FLANKS = -24, 24  # bases, which close the gaps between the seeds of a repeat


@dataclass(frozen=True, eq=False)
class Reference:
    genome: Genome
    digest: str  # of its bases, whatever it is named
    masked: Ints  # [interval, (start, end)], by the user

    @lazy
    def codes(self) -> Bytes:
        """With N in repeats, and ABSENT under the mask."""
        codes, (is_unique, is_unmasked) = self.genome.codes(), np.ones((2, self.genome.length), bool)
        target = Target(self.genome)
        clear(is_unique, *target.repeats().T)
        clear(is_unique, *(target.tandem_repeats() + _TANDEM_FLANKS).T)
        clear(is_unmasked, *self.masked.T)
        codes[~is_unique] |= N
        codes[~is_unmasked] = ABSENT
        return codes


@dataclass(frozen=True, eq=False)
class Isolate:
    sample: str
    reference: Reference
    share: float  # of its species in the sample
    sensitivity: float
    snp_positions: Ints
    snp_bases: Bytes
    comparable: Bytes  # a bit for each position
    absent: Ints  # [interval, (start, end)]
    disputed: Ints  # positions at which the reads show two bases

    def codes(self) -> Bytes:
        """Its base at each position of its reference; from N up, there is none to compare."""
        codes = self.reference.codes.copy()
        codes[self.snp_positions] = codes[self.snp_positions] & ~np.uint8(3) | self.snp_bases
        codes |= np.unpackbits(~self.comparable, count=len(codes), bitorder="little") * np.uint8(N)
        for start, end in self.absent.tolist():
            codes[start:end] = ABSENT
        return codes


class Loaded(NamedTuple):
    path: Path
    sample: str
    checksum: int  # of the file
    fingerprint: str
    database_checksum: str
    isolates: list[Isolate]


def _is_disputed(genotype: Genotype) -> Flags:
    reads, is_known = genotype.variants["reads"].sum(axis=1), genotype.unpacked(genotype.known)
    least = np.maximum(_LEAST_DISPUTING_SHARE * reads.sum(axis=1), _LEAST_DISPUTING_READS)
    return np.asarray(genotype.is_snp & (reads.min(axis=1) >= least) & ~is_known[genotype.variants["position"]])


class Loader:
    """Reads profiles, from any thread, and keeps each distinct reference once."""

    def __init__(self, mask: Mask | None) -> None:
        self._mask, self._lock = mask, Lock()
        self._references: dict[tuple[str, ...], Reference] = {}

    def load(self, path: Path) -> Loaded:
        sample, genotypes, of_database, reads, bases = read_profile(path)
        isolates = [self._isolate(sample, genotype) for genotype in genotypes]
        return Loaded(path, sample, crc32(path.read_bytes()), f"{sample}:{reads}:{bases}", of_database, isolates)

    def _isolate(self, sample: str, genotype: Genotype) -> Isolate:
        positions, bases = genotype.snps(PASS)
        return Isolate(
            sample,
            self._reference(genotype.reference),
            genotype.share,
            genotype.sensitivity,
            positions.astype(np.int32),
            bases,
            genotype.comparable,
            runs_of(genotype.unpacked(~genotype.present)),
            genotype.variants["position"][_is_disputed(genotype)].astype(np.int64),
        )

    def _reference(self, genome: Genome) -> Reference:
        content = b"".join([genome.packed.tobytes(), genome.ambiguous.tobytes(), str(genome.contig_lengths).encode()])
        key = hashlib.sha256(content).hexdigest(), genome.name, *genome.contig_names
        with self._lock:
            if key not in self._references:
                masked = self._mask.on(genome) if self._mask else np.zeros((0, 2), np.int64)
                self._references[key] = Reference(genome, key[0], masked)
            return self._references[key]


def references_of(isolates: Sequence[Isolate]) -> list[Reference]:
    """In an order that is the same for any two, whichever others are there."""
    distinct = {isolate.reference for isolate in isolates}
    return sorted(distinct, key=lambda each: (each.digest, each.genome.name, each.genome.contig_names))


def by_species(isolates: Sequence[Isolate]) -> list[list[Isolate]]:
    """The most frequent first. Species are found as `index` finds them, so profiles may come from any databases."""
    references = references_of(isolates)
    if not references:
        return []
    groups = grouped(range(len(references)), species_representatives([each.genome for each in references]))
    members = [{references[number] for number in group} for group in groups]
    return sorted(([each for each in isolates if each.reference in group] for group in members), key=len, reverse=True)
