"""What is searched for, and the errors that it may be read with, as tables for compiled code."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.demux.patterns import pattern_codes
from readwhence.engine.arrays import Bytes, Floats, Ints, starts_of
from readwhence.engine.dna import PHRED_OFFSET, N, encode
from readwhence.formats.batch import NO_QUALITY
from readwhence.formats.kits import Flanks

LANES = 32  # barcodes, or positions, that are weighed at once
MATCH, MISMATCH, INSERTION, DELETION = range(4)  # columns of a table of chances

_UNSTATED_ERROR = 0.03
_LEAST_RATE, _MOST_RATE = 1e-5, 0.25  # of each kind of error


class Errors(NamedTuple):
    """A base whose quality states an error of e has each kind with probability rate * (e / usual) ** exponent."""

    substitution: float
    insertion: float
    deletion: float
    exponent: float
    usual: float

    def chances(self) -> Floats:
        """[quality's symbol, column]. Those of a match and a mismatch are relative to a random base."""
        rates = np.outer((stated_errors() / self.usual) ** self.exponent, self[:3]).clip(_LEAST_RATE, _MOST_RATE)
        substitution, insertion, deletion = rates.T
        aligned = 4 * (1 - insertion - deletion)
        return np.column_stack([aligned * (1 - substitution), aligned * substitution / 3, insertion, deletion]).astype(
            np.float32
        )


def stated_errors() -> Floats:
    """By a quality's symbol."""
    errors = np.minimum(10 ** ((PHRED_OFFSET - np.arange(256)) / 10), 0.75)
    errors[NO_QUALITY] = _UNSTATED_ERROR
    return errors


class Probe(NamedTuple):
    codes: Bytes  # [barcode, row]
    lengths: Ints  # [barcode]
    is_base: Floats  # [block of barcodes, row, base read, lane]: 1 where it matches, and a quarter for an N
    ends_here: Floats  # [block, row, lane]: 1 after a barcode's last row
    shortest: int
    before: Bytes
    after: Bytes  # the choices, end to end
    after_starts: Ints
    chances: Floats
    is_flanked: bool  # so that flanks alone show where a barcode is

    @property
    def lead(self) -> int:
        """The columns before a read's first base, where a barcode starts that the read has only the end of."""
        return len(self.before) + self.codes.shape[1]

    @property
    def tail(self) -> int:
        return self.codes.shape[1] + int(np.diff(self.after_starts).max())


_ENOUGH_FLANK = 12  # bases


def probe_of(barcodes: Sequence[str], flanks: Flanks, errors: Errors) -> Probe:
    lengths = np.array([len(barcode) for barcode in barcodes])
    codes = np.minimum(pattern_codes(barcodes, lengths.max()), N)
    spare = -len(barcodes) % LANES
    by_block = np.pad(codes, ((0, spare), (0, 0))).reshape(-1, LANES, codes.shape[1]).transpose(0, 2, 1)[:, :, None]
    read = np.arange(N + 1)[:, None]
    is_base = np.where(np.maximum(by_block, read) == N, 0.25, by_block == read)
    ends_here = np.pad(lengths, (0, spare)).reshape(-1, 1, LANES) == np.arange(1, codes.shape[1] + 1)[:, None]
    return Probe(
        codes,
        lengths,
        np.ascontiguousarray(is_base, np.float32),
        np.ascontiguousarray(ends_here, np.float32),
        int(lengths.min()),
        encode(flanks.before),
        encode("".join(flanks.after)),
        starts_of([len(after) for after in flanks.after]),
        errors.chances(),
        len(flanks.before) + min(map(len, flanks.after)) >= _ENOUGH_FLANK,
    )
