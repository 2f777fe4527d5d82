"""Carrying positions and SNPs from one genome to another, through alignments."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Flags, Ints, ranges
from readwhence.index.alignment import IS_REVERSE, LENGTH, QUERY_START, SHORTEST_REPEAT, TARGET_START, Alignment

UNALIGNED = -1


def interval_at(starts: Ints, ends: Ints, positions: Ints) -> Ints:
    """Which of these sorted, disjoint intervals holds each position, or UNALIGNED."""
    before = np.searchsorted(starts, positions, "right") - 1
    return np.where(positions < np.append(ends, 0)[before], before, UNALIGNED)


class Snps(NamedTuple):
    positions: Ints
    alleles: Bytes


class Liftover(NamedTuple):
    """A one-to-one map from positions of a source genome to those of a destination, as blocks in the source's order.

    Position p of a block goes to offset + step * p.
    """

    starts: Ints
    ends: Ints
    offsets: Ints
    steps: Ints  # 1, or -1 on the reverse strand
    is_duplicated: Flags  # the destination has several copies of the block, and this leads to just one

    @classmethod
    def identity(cls, length: int) -> "Liftover":
        return cls(np.array([0]), np.array([length]), np.array([0]), np.array([1]), np.array([False]))

    def blocks_at(self, positions: Ints) -> Ints:
        return interval_at(self.starts, self.ends, positions)

    def lift(self, positions: Ints) -> tuple[Ints, Flags]:
        """Each position on the destination, or UNALIGNED, and whether it is on the reverse strand there."""
        blocks = self.blocks_at(positions)
        offsets, steps = np.append(self.offsets, UNALIGNED)[blocks], np.append(self.steps, 0)[blocks]
        return offsets + steps * positions, steps < 0

    def lift_snps(self, snps: Snps) -> Snps:
        """Those that are aligned, in the same order."""
        positions, is_reverse = self.lift(snps.positions)
        is_aligned = positions != UNALIGNED
        return Snps(positions[is_aligned], np.where(is_reverse, 3 - snps.alleles, snps.alleles)[is_aligned])

    def inverse(self) -> "Liftover":
        starts = self.offsets + np.where(self.steps > 0, self.starts, 1 - self.ends)
        ends = starts + self.ends - self.starts
        return Liftover(starts, ends, -self.steps * self.offsets, self.steps, self.is_duplicated)._sorted()

    def then(self, onward: "Liftover") -> "Liftover":
        """This map followed by another, whose source is this one's destination."""
        back = self.inverse()
        firsts = np.searchsorted(onward.ends, back.starts, "right")
        counts = np.searchsorted(onward.starts, back.ends) - firsts
        near, far = np.repeat(np.arange(len(counts)), counts), ranges(firsts, counts)
        overlaps = Liftover(
            np.maximum(back.starts[near], onward.starts[far]),
            np.minimum(back.ends[near], onward.ends[far]),
            back.offsets[near],
            back.steps[near],
            back.is_duplicated[near] | onward.is_duplicated[far],
        ).inverse()
        far = onward.blocks_at(overlaps.offsets + overlaps.steps * overlaps.starts)
        steps = onward.steps[far]
        return overlaps._replace(offsets=onward.offsets[far] + steps * overlaps.offsets, steps=steps * overlaps.steps)

    def covered(self) -> Ints:
        """[interval, (start, end)] of the source, with blocks that touch joined."""
        is_first, is_last = np.ones((2, len(self.starts)), bool)
        is_first[1:] = is_last[:-1] = self.starts[1:] > self.ends[:-1]
        return np.column_stack([self.starts[is_first], self.ends[is_last]])

    def _sorted(self) -> "Liftover":
        order = np.argsort(self.starts)
        return Liftover(*(column[order] for column in self))


def _target_to_query(segments: Ints) -> Liftover:
    """Where segments overlap on the target, the longest is taken for the ortholog."""
    segments = segments[np.argsort(segments[:, LENGTH], kind="stable")]
    starts, ends = segments[:, TARGET_START], segments[:, TARGET_START] + segments[:, LENGTH]
    steps = 1 - 2 * segments[:, IS_REVERSE]
    offsets = segments[:, QUERY_START] + np.where(steps > 0, -starts, ends - 1)

    cuts = np.sort(np.concatenate([starts, ends]))
    cuts = cuts[np.diff(cuts, prepend=-1) > 0]
    firsts = np.searchsorted(cuts, starts)
    counts = np.searchsorted(cuts, ends) - firsts
    pieces, owners = ranges(firsts, counts), np.repeat(np.arange(len(segments)), counts)
    longest = np.full(len(cuts), UNALIGNED)
    np.maximum.at(longest, pieces, owners)
    copies = np.bincount(pieces[segments[owners, LENGTH] >= SHORTEST_REPEAT], minlength=len(cuts))
    kept = np.flatnonzero(longest != UNALIGNED)
    return Liftover(cuts[kept], cuts[kept + 1], offsets[longest[kept]], steps[longest[kept]], copies[kept] > 1)


class Differences(NamedTuple):
    """Another genome, as seen from a reference."""

    liftover: Liftover  # from the reference to the other
    snps: Snps  # the other's bases, on the reference's forward strand, sorted

    @classmethod
    def of(cls, alignment: Alignment) -> "Differences":
        """The query, as seen from the target."""
        liftover = _target_to_query(alignment.segments)
        snps = liftover.inverse().lift_snps(Snps(alignment.snp_positions, alignment.snp_bases))
        order = np.argsort(snps.positions, kind="stable")
        return cls(liftover, Snps(snps.positions[order], snps.alleles[order]))

    def then(self, onward: "Differences") -> "Differences":
        """A third genome, given as seen from the other one. Where it reverts a SNP, its allele is the reference's."""
        liftover, later = self.liftover.then(onward.liftover), self.liftover.inverse().lift_snps(onward.snps)
        positions, firsts = np.unique(np.concatenate([later.positions, self.snps.positions]), return_index=True)
        alleles = np.concatenate([later.alleles, self.snps.alleles])[firsts]
        is_aligned = liftover.blocks_at(positions) != UNALIGNED
        return Differences(liftover, Snps(positions[is_aligned], alleles[is_aligned]))
