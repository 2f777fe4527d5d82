"""One species' main strain in one sample, as its differences from a reference."""

from dataclasses import dataclass

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Ints, ranges, starts_of
from readwhence.index.genome import Genome

PASS, LOW_QUALITY, MIXED_READS, STRAND_BIAS, LOW_DEPTH = range(5)
PASSING_QUALITY = 20.0

# A variant replaces `deleted` bases from `position`, which counts from 0 along the contigs laid end to end.
VARIANT = np.dtype(
    [
        ("position", "<u4"),
        ("deleted", "u1"),
        ("inserted", "u1"),
        ("filter", "u1"),
        ("quality", "<f4"),
        ("depth", "<u4"),  # of all molecules nearby, whereas the next counts only the sample that was weighed
        ("reads", "<u2", (2, 2)),  # [strand, reference or alternative]
    ]
)


@dataclass(frozen=True, eq=False)
class Genotype:
    reference: Genome  # with its contigs named as by `map`
    share: float  # of its species in the sample
    sensitivity: float  # the share of its known positions at which a SNP would have been known too
    variants: Ints  # of VARIANT, in order; those that pass never overlap
    inserted: Bytes  # the variants' bases, end to end
    # A bit for each position, as from np.packbits:
    known: Bytes  # the strain's base is known
    comparable: Bytes  # and may count in a distance: its sequence has one copy in the sample, and no indel is near
    present: Bytes  # the strain is not shown to lack it

    @property
    def is_snp(self) -> Flags:
        return np.asarray(self.variants["deleted"] == self.variants["inserted"])

    @property
    def first_inserted(self) -> Ints:
        """[variant + 1]: where its bases start."""
        return starts_of(self.variants["inserted"])

    def snps(self, with_filter: int) -> tuple[Ints, Bytes]:
        """Positions and bases."""
        is_chosen = self.is_snp & (self.variants["filter"] == with_filter)
        return self.variants["position"][is_chosen].astype(np.int64), self.inserted[self.first_inserted[:-1][is_chosen]]

    def unpacked(self, bits: Bytes) -> Flags:
        return np.unpackbits(bits, count=self.reference.length, bitorder="little").view(bool)


def packed(flags: Flags) -> Bytes:
    return np.packbits(flags, bitorder="little")


def clear(flags: Flags, starts: Ints, ends: Ints) -> None:
    starts = np.maximum(starts, 0)
    flags[ranges(starts, np.maximum(np.minimum(ends, len(flags)) - starts, 0))] = False
