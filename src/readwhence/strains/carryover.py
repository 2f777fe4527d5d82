"""Testing each call against the reads that should have leaked in from other samples."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from readwhence.strains.calls import SampleCalls
from readwhence.strains.distance import normal_below

# Given each sample's share of reads of some kind, the reads of that kind that each is expected to receive.
LeakModel = Callable[[Mapping[str, float]], Mapping[str, float]]

_LEAK_ALLOWANCE, _LEAK_LOG_DEVIATION = 1.25, 0.2  # hopping is not even over samples


def expected_carryover(samples: Sequence[SampleCalls], leak: LeakModel) -> dict[str, list[float]]:
    """For each call, the leaked reads it should hold: of its own strain, and of kin with no call of their own."""
    contents: dict[tuple[str, ...], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for sample in samples:
        for call in sample.calls:
            contents[tuple(call.genomes)][sample.sample] += call.reads / sample.reads
    received = {strain: leak(content) for strain, content in contents.items()}
    expected = {}
    for sample in samples:
        called = {genome for call in sample.calls for genome in call.genomes}
        expected[sample.sample] = [
            sum(
                reads.get(sample.sample, 0.0)
                for strain, reads in received.items()
                if not set(call.genomes).isdisjoint(strain) or (called.isdisjoint(strain) and strain[0] in call.species)
            )
            for call in sample.calls
        ]
    return expected


def chance_of_own_reads(reads: float, log_variance: float, expected: float) -> float:
    """The probability that a call holds more reads than leak explains."""
    if expected <= 0:
        return 1.0
    spread = math.sqrt(log_variance + _LEAK_LOG_DEVIATION**2)
    return normal_below(math.log(reads / (_LEAK_ALLOWANCE * expected)) / spread)
