"""Barcodes that are common in the reads but not in the sheet: finding them, and saying what they may be."""

from collections import Counter
from itertools import islice

import numpy as np

from readwhence.demux.indices import UNSTATED, IndexReads, spelled
from readwhence.demux.patterns import EXACT, WORST, mismatches
from readwhence.demux.pool import NO_SAMPLE, Pool
from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.dna import N, encode, reverse_complement

_MOST_EXAMINED = 400
_PEAK_HEIGHT = 5  # times that of any sequence one base away
_LEAST_NEIGHBOUR, _LEAST_NEIGHBOUR_READS = 0.1, 20  # for a library one base from a listed barcode
_MOST_QUALITY_DROP = 3
_MOST_HOPPING = 0.25
_FAR = 99
# What an index read holds where the library has no index: the adapter that lies there instead.
_ADAPTERS = ("AGATCTCGGTGGTCGCCGTATCATT", "TCTTTCCCTACACGACGCTCTTCCG", "GTGTAGATCTCGGTGGTCGCCGTAT")


def _distances(pool: Pool, i7: str, i5: str, shifted: bool = False) -> Ints:
    """From two index reads to each barcode of their sides."""
    patterns, nearest = pool.patterns, np.full(len(pool.barcodes), _FAR)
    for side, letters in enumerate((i7, i5)):
        span = slice(*patterns.first[side : side + 2])
        usable = (patterns.handicap[span] < WORST) & (shifted | (patterns.kind[span] == EXACT))
        np.minimum.at(nearest, patterns.barcode[span][usable], mismatches(patterns, side, encode(letters))[usable])
    return nearest


def find_unlisted(pool: Pool, reads: IndexReads) -> list[tuple[str, str]]:
    """Sequences that stand out as libraries of their own.

    Sequencing errors make a slope that rises towards a true barcode. A library is a peak. Cycles that read
    the same in nearly every cluster, against the sheet, have failed, and are not compared.
    """
    bases = np.where(_failed_cycles(pool, reads.bases), np.uint8(N), reads.bases)
    counts, split = Counter(spelled(bases)), pool.layout.widths[0]
    listed = dict.fromkeys((i7 + i5).encode() for i7, i5 in pool.pairs)
    least = max(5, len(bases) // 10_000)
    common = sorted((-count, text) for text, count in counts.items() if count >= least and text not in listed)
    found = []
    for _, text in common[:_MOST_EXAMINED]:
        taller = [
            (at, other)
            for at in range(len(text))
            for base in b"ACGT"
            if base != text[at] and _PEAK_HEIGHT * counts[other := _with_base(text, at, base)] > counts[text]
        ]
        if not all(other in listed and _is_no_miscall(counts, listed, other, text, at) for at, other in taller):
            continue
        if not all(_is_read_as_well(bases, reads.qualities[:, at], other, text) for at, other in taller):
            continue
        i7, i5 = text[:split].decode(), text[split:].decode()
        matches = _distances(pool, i7, i5, shifted=True)[pool.pair_barcodes] == 0
        if matches.all(axis=1).any():
            continue
        if matches.any(axis=0).all():
            same = bases == encode(text)
            by_chance = same[:, :split].all(axis=1).sum() * same[:, split:].all(axis=1).mean()
            if counts[text] < _MOST_HOPPING * by_chance:
                continue
        found.append((i7.replace("N", "."), i5.replace("N", ".")))
    return found


def _with_base(text: bytes, at: int, base: int) -> bytes:
    return text[:at] + bytes([base]) + text[at + 1 :]


def _is_no_miscall(counts: Counter[bytes], listed: dict[bytes, None], barcode: bytes, variant: bytes, at: int) -> bool:
    """Whether a barcode's variant is far commoner than the same substitution in the other barcodes."""
    ratio = counts[variant] / max(counts[barcode], 1)
    if ratio < _LEAST_NEIGHBOUR or counts[variant] < _LEAST_NEIGHBOUR_READS:
        return False
    others = [
        other for other in islice(listed, _MOST_EXAMINED) if other != barcode and other[at:][:1] == barcode[at:][:1]
    ]
    miscalled = sum(counts[_with_base(other, at, variant[at])] for other in others)
    return ratio > 10 * (miscalled + 1) / (sum(counts[other] for other in others) + 1)


def _is_read_as_well(bases: Bytes, qualities: Bytes, barcode: bytes, variant: bytes) -> bool:
    """Some miscalls are peculiar to one barcode. Only their lower quality tells them from a library."""
    usual, own = (qualities[(bases == encode(text)).all(axis=1)].mean() for text in (barcode, variant))
    return bool(usual - _MOST_QUALITY_DROP <= own < UNSTATED)


def _failed_cycles(pool: Pool, bases: Bytes) -> Ints:
    widths = pool.layout.widths
    listed = encode("".join(i7.ljust(widths[0]) + i5.ljust(widths[1]) for i7, i5 in pool.pairs))
    listed = listed.reshape(-1, sum(widths))
    failed = np.zeros(sum(widths), bool)
    for base in encode("GN"):  # what a sequencer reads where it sees nothing
        failed |= ((bases == base).sum(axis=0) > 0.9 * len(bases)) & ((listed == base).mean(axis=0) < 0.7)
    return failed if 3 * failed.sum() <= len(failed) else np.zeros_like(failed)


def likely_cause(pool: Pool, i7: str, i5: str) -> str:
    """In plain words, what index reads that went to no sample may be."""
    owners = pool.owner.max(axis=0)
    listed = np.flatnonzero(owners != NO_SAMPLE)

    def distances(first: str, second: str, shifted: bool = False) -> Ints:
        return np.asarray(_distances(pool, first, second, shifted)[pool.pair_barcodes[listed]])

    def named(which: Ints) -> str:
        names = sorted({pool.samples[owner] for owner in owners[listed[which]]})
        return names[0] + (f" (and {len(names) - 1} more)" if len(names) > 1 else "")

    if 2 * (i7 + i5).count("N") > len(i7 + i5):
        return "the index was not read"
    for name, letters in (("i7", i7), ("i5", i5)):
        if len(letters) >= 4 and letters.count("G") >= len(letters) - 1:
            return f"no signal in the {name} (poly-G): PhiX, or a library without that index"
        if len(letters) >= 6 and any(adapter.startswith(letters) for adapter in _ADAPTERS):
            return f"adapter in place of the {name}: PhiX, or a library without that index"
    apart = distances(i7, i5)
    total, exact = apart.sum(axis=1), apart == 0
    if total.min() == 0:
        return f"the barcode of {named(total == 0)}, but in another lane, poorly read or too like another"
    readings = {
        "its i7 reverse-complemented": (reverse_complement(i7), i5),
        "its i5 reverse-complemented": (i7, reverse_complement(i5)),
        "both indices reverse-complemented": (reverse_complement(i7), reverse_complement(i5)),
    } | ({"i7 and i5 swapped": (i5, i7)} if len(i7) == len(i5) else {})
    for change, reading in readings.items():
        if (same := distances(*reading).sum(axis=1) == 0).any():
            return f"{named(same)} with {change}"
    if i5 and exact.any(axis=0).all():
        return f"the i7 of {named(exact[:, 0])} with the i5 of {named(exact[:, 1])}: hopping, or an unlisted library"
    if (same := distances(i7, i5, shifted=True).sum(axis=1) == 0).any():
        return f"{named(same)}, shifted by one base"
    if total.min() <= 1 + (len(i7 + i5) >= 12):
        return f"{total.min()} from the barcode of {named(total == total.min())}: misread, or mistyped in the sheet"
    for side, name in enumerate(("i7", "i5") if i5 else ()):
        if exact[:, side].any():
            return f"an unlisted library that shares its {name} with {named(exact[:, side])}"
    return "an unlisted library"
