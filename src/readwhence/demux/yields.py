"""How many bases each sample is given, and how good they are."""

from collections.abc import Iterator, Sequence

import numpy as np

from readwhence.demux.templates import Templates
from readwhence.engine.arrays import Bytes, Flags, Ints
from readwhence.engine.dna import PHRED_OFFSET
from readwhence.engine.jit import kernel
from readwhence.engine.memory import count_ones
from readwhence.engine.vectors import bits, lane_numbers, load, select, subtract_saturated, total
from readwhence.formats.batch import LENGTH, QUALITIES, Batch
from readwhence.formats.sheets import MAX_LANE

WRITTEN_BASES, Q30_BASES, QUALITY_SUM, TRIMMED_READS = MEASURES = range(4)

_GOOD_QUALITY = 30
_STEP = 32


@kernel
def _measure(batch: Batch, is_trimmed: Flags, measures: Ints) -> None:
    for read, row in enumerate(batch.fields):
        good = summed = 0
        for done in range(0, row[LENGTH], _STEP):
            qualities = subtract_saturated(load(batch.data, row[QUALITIES] + done, _STEP), PHRED_OFFSET)
            qualities = select(lane_numbers(qualities) < min(row[LENGTH] - done, _STEP), qualities, 0)
            good, summed = good + count_ones(bits(qualities > _GOOD_QUALITY - 1)), summed + total(qualities)
        own = measures[read]
        own[WRITTEN_BASES], own[Q30_BASES], own[QUALITY_SUM] = row[LENGTH], good, summed
        own[TRIMMED_READS] = is_trimmed[read]


def measured(templates: Templates) -> Ints:
    """[mate, cluster, measure]."""
    measures = np.empty((*templates.is_trimmed.shape, len(MEASURES)), np.int64)
    for batch, is_trimmed, own in zip(templates.reads, templates.is_trimmed, measures, strict=False):
        _measure(batch, is_trimmed, own)
    return measures


@kernel
def _add(measures: Ints, lanes: Bytes, samples: Ints, sums: Ints) -> None:
    for mate in range(len(measures)):
        for cluster, sample in enumerate(samples):
            for measure in range(measures.shape[2]):
                sums[lanes[cluster], sample, mate, measure] += measures[mate, cluster, measure]


class Yields:
    def __init__(self, samples: Sequence[str]) -> None:
        self._samples = samples
        self._sums = np.zeros((MAX_LANE + 1, len(samples), 2, len(MEASURES)), np.int64)

    def add(self, measures: Ints, lanes: Bytes, samples: Ints) -> None:
        _add(measures, lanes, samples, self._sums)

    def counts(self) -> Iterator[tuple[tuple[int, str, int, int], int]]:
        """By (lane, sample, mate, measure)."""
        for lane, sample, mate, measure in np.argwhere(self._sums).tolist():
            yield (lane, self._samples[sample], mate, measure), int(self._sums[lane, sample, mate, measure])
