"""Which reads may share an error model."""

from typing import NamedTuple

import numpy as np

from readwhence.formats import bam
from readwhence.formats.batch import LENGTH, NO_QUALITY, QUALITIES, Batch
from readwhence.formats.platforms import PLATFORMS, platform_of
from readwhence.formats.read_names import header_words

LONGEST_SHORT_READ = 700  # Illumina's merged pairs and Ion Torrent's reads stay under this
_LONG_QUANTILE = 0.9  # runs of long reads also hold many short ones


class ReadKind(NamedTuple):
    platform: str | None = None  # as PL in a SAM header
    is_long: bool = False
    has_qualities: bool = True
    is_assembly: bool = False


ASSEMBLY = ReadKind(is_long=True, is_assembly=True)


def _platform(batch: Batch, header: bam.Header | None) -> str | None:
    """From the read groups if they agree, or else from the first name. SRA keeps that name as a comment."""
    fields = (field for line in (header.lines("@RG") if header else ()) for field in line.upper().split("\t"))
    stated = {field.removeprefix("PL:") for field in fields if field.startswith("PL:")}
    if len(stated) == 1 and stated <= set(PLATFORMS):
        return stated.pop()
    return next(filter(None, map(platform_of, header_words(batch, 0)[:2])), None)


def read_kind(first: Batch, header: bam.Header | None = None) -> ReadKind:
    """The kind of a file's reads, from its first batch, which must hold some."""
    lengths = first.fields[:, LENGTH]
    first_qualities = first.data[first.fields[lengths > 0, QUALITIES]]
    return ReadKind(
        _platform(first, header),
        is_long=bool(np.quantile(lengths, _LONG_QUANTILE) > LONGEST_SHORT_READ),
        has_qualities=bool((first_qualities != NO_QUALITY).any()),
    )
