"""Testing each call against the reads that should have leaked in from other samples, and naming its likely source."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.statistics import Z_95, normal_below
from readwhence.strains.calls import NOVEL, Call, SampleCalls
from readwhence.strains.markers import FEWEST_MARKERS
from readwhence.strains.species import is_among

# Given each sample's share of reads of some kind, the reads of that kind that each is expected to receive.
LeakModel = Callable[[Mapping[str, float]], Mapping[str, float]]

_LEAK_ALLOWANCE, _LEAK_LOG_DEVIATION = 1.25, 0.2  # hopping is not even over samples
_MOST_MARKERS = 500
# Of a strain's markers. Its very source has far from all, since a word with an allele that was missed is lost.
_LEAST_SHARED, _LEAST_SHARED_BY_SOURCE = 0.1, 0.3


class Held(NamedTuple):
    """A call, as a possible source of reads."""

    sample: str
    call: Call
    share_of_reads: float


def _has_markers(call: Call) -> bool:
    return call.alleles is not None and len(call.alleles.markers) >= FEWEST_MARKERS


def _is_other_strain(call: Call, source: Call) -> bool:
    """Whether their references tell them apart. Any relative shares some alleles with a call."""
    if set(call.genomes).isdisjoint(source.genomes):
        return call.status != NOVEL or not _has_markers(call)
    return call.genomes == source.genomes and source.snp_distance > call.snp_distance_high


def _shared_markers(call: Call, source: Call) -> float:
    if call.alleles is None or source.alleles is None:
        return 0.0
    markers = call.alleles.markers
    return float(np.mean(is_among(markers[:: len(markers) // _MOST_MARKERS + 1], source.alleles.words)))


class Run:
    """The calls of all samples, by species and by the references that they name."""

    def __init__(self, samples: Sequence[SampleCalls], leak: LeakModel | None) -> None:
        self._leak = leak
        self._held: dict[int, dict[tuple[str, ...], list[Held]]] = defaultdict(lambda: defaultdict(list))
        for sample in samples:
            for call in sample.calls:
                self._held[call.species][tuple(call.genomes)].append(
                    Held(sample.sample, call, call.reads / sample.reads)
                )
        self._novel = {tuple(call.genomes) for sample in samples for call in sample.calls if call.status == NOVEL}
        self._received: dict[tuple[str, ...], Mapping[str, float]] = {}

    def expected_reads(self, sample: SampleCalls, call: Call) -> float | None:
        """The leaked reads that a call should hold: by its alleles, if the reads show enough, or else by its name."""
        if self._leak is None:
            return None
        by_name, is_main = self._expected_by_name(sample, call), call.share.estimate > 0.5
        if not _has_markers(call) or (is_main and chance_of_own_reads(call, by_name) > 1 - 1e-9):
            return by_name
        matching = [held for held in self._others(sample, call) if _shared_markers(call, held.call) >= _LEAST_SHARED]
        # A blank's main strain is a blend of its sources, of which only the largest show in its alleles.
        return by_name if is_main and matching else self._leak(_content(matching)).get(sample.sample, 0.0)

    def _expected_by_name(self, sample: SampleCalls, call: Call) -> float:
        """From strains of its name, and from those of its species that have no row in this sample."""
        called = {genome for each in sample.calls for genome in each.genomes}
        of_its_name, of_other_references = 0.0, [0.0, 0.0]
        for names, holders in self._held[call.species].items():
            received = self._received_of(names, holders).get(sample.sample, 0.0)
            if not set(call.genomes).isdisjoint(names):
                of_its_name += received
            elif called.isdisjoint(names):
                # A few reads of a novel strain may take any name.
                if call.status == NOVEL or names in self._novel:
                    of_its_name += received
                else:
                    of_other_references.append(received)
        # Several may blend into a call of another name, but one that outweighed the rest would have given it its own.
        *smaller, largest = sorted(of_other_references)
        return of_its_name + sum(smaller) + min(largest, of_its_name + sum(smaller))

    def likely_source(self, sample: SampleCalls, call: Call) -> str | None:
        """The sample with most of the same strain, if that is more than this one has."""
        deeper = [held for held in self._others(sample, call) if held.call.depth > call.depth]
        deeper = [held for held in deeper if not _is_other_strain(call, held.call)]
        if _has_markers(call):
            shared = [_shared_markers(call, held.call) for held in deeper]
            least = max(_LEAST_SHARED_BY_SOURCE, 0.98 * max(shared, default=0))
            deeper = [held for held, share in zip(deeper, shared, strict=True) if share >= least]
        return max(deeper, key=lambda held: held.call.reads).sample if deeper else None

    def _others(self, sample: SampleCalls, call: Call) -> list[Held]:
        return [held for strain in self._held[call.species].values() for held in strain if held.sample != sample.sample]

    def _received_of(self, names: tuple[str, ...], holders: Sequence[Held]) -> Mapping[str, float]:
        if names not in self._received and self._leak:
            self._received[names] = self._leak(_content(holders))
        return self._received[names]


def _content(holders: Sequence[Held]) -> dict[str, float]:
    content: dict[str, float] = defaultdict(float)
    for held in holders:
        content[held.sample] += held.share_of_reads
    return content


def chance_of_own_reads(call: Call, expected: float | None) -> float:
    """The probability that a call holds more reads than leak explains."""
    if not expected:
        return 1.0
    of_share = math.log(call.share.estimate / max(call.share.low, 1e-6)) / Z_95
    spread = math.hypot(call.depth_deviation, of_share, _LEAK_LOG_DEVIATION)
    return normal_below(math.log(call.reads / (_LEAK_ALLOWANCE * expected)) / spread)
