"""Libraries that are common in the reads, and far from every barcode of the sheet."""

from collections import Counter
from statistics import median

import numpy as np

from readwhence.demux.census import one_base_away
from readwhence.demux.indices import IndexReads, spelled
from readwhence.demux.layout import Barcodes
from readwhence.demux.pool import Pool
from readwhence.demux.posterior import FATE, HOPPED, UNLISTED
from readwhence.engine.arrays import Ints
from readwhence.engine.dna import encode
from readwhence.formats.sheets import UNKNOWN

_MOST_EXAMINED = 400
LEAST_READS, _LEAST_SHARE = 5, 1e-4
_PEAK_HEIGHT = 5  # times the reads of the sequences around it
_MOST_HOPPING = 0.25  # a pair of known indices with more of the reads that chance pairing would give it is a library


def find_unlisted(pool: Pool, reads: IndexReads, calls: Ints) -> list[Barcodes]:
    """The peaks among the reads that the model leaves unexplained.

    Miscalls make a slope that rises towards a true barcode, and noise makes a plain. A library is a peak.
    """
    is_hopped = calls[:, FATE] == HOPPED
    hopped = set(spelled(reads.bases[is_hopped]))
    counts = Counter(spelled(reads.bases[is_hopped | (calls[:, FATE] == UNLISTED)]))
    least, split = max(LEAST_READS, _LEAST_SHARE * reads.size), pool.layout.widths[0]
    common = sorted((-count, sequence) for sequence, count in counts.items() if count >= least)
    found = []
    for _, sequence in common[:_MOST_EXAMINED]:
        around = [counts[other] for other in one_base_away(sequence)] or [0]
        if not max(around) / _PEAK_HEIGHT < counts[sequence] > median(around) * _PEAK_HEIGHT:
            continue
        if sequence in hopped and counts[sequence] < _MOST_HOPPING * _chance_pairings(reads, sequence, split):
            continue
        letters = sequence.decode().replace("N", UNKNOWN)
        found.append((letters[:split], letters[split:]))
    return found


def _chance_pairings(reads: IndexReads, sequence: bytes, split: int) -> float:
    """The reads that would hold this i7 with this i5, if all were paired at random."""
    same = reads.bases == encode(sequence)
    return float(np.all(same[:, :split], axis=1).sum() * np.all(same[:, split:], axis=1).mean())
