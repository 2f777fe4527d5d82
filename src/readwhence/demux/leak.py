"""Reads expected to have landed in the wrong sample, by index hopping or by misassignment."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from readwhence.demux.posterior import ONE
from readwhence.demux.tally import UNCONFIRMED, LaneCount, Tally

CAUTIOUS_HOPPING_RATE = 0.02
_LEAST_VISIBLE = 0.01  # of all hops, and
_LEAST_WITNESSES = 200  # clusters whose hop would show, for a rate to be measured


@dataclass(frozen=True)
class Hopping:
    rate: float  # the chance that a molecule trades an index for one drawn from the pool
    source: str  # "measured", "given" or "assumed"
    measured_rate: float | None
    hopped_reads: int  # seen, on pairs that no sample has


@dataclass(frozen=True)
class Channel:
    """Of the `donors[a]` reads of sample a, a share `receivers[b]` is expected in each other sample b."""

    donors: dict[str, float]
    receivers: dict[str, float]


@dataclass(frozen=True)
class Leak:
    """The leak matrix in factors, whose size grows with the samples and not with their square."""

    channels: list[Channel]
    misassigned: list[tuple[str, str, float]]  # from, to, reads

    def into_samples(self, content: Mapping[str, float] | None = None) -> dict[str, float]:
        """Reads that each sample is expected to have got from the others.

        With `content`, only reads of one kind (a strain, say) count: it gives their share of each sample.
        """

        def share(sample: str) -> float:
            return 1.0 if content is None else content.get(sample, 0.0)

        received: dict[str, float] = defaultdict(float)
        for channel in self.channels:
            total = sum(reads * share(donor) for donor, reads in channel.donors.items())
            for sample, rate in channel.receivers.items():
                received[sample] += rate * max(total - channel.donors.get(sample, 0) * share(sample), 0)
        for source, target, reads in self.misassigned:
            received[target] += reads * share(source)
        return dict(received)


class _Lane:
    """The samples' barcodes in one lane, with each i7's and each i5's share of its assigned reads."""

    def __init__(self, counts: Sequence[LaneCount]) -> None:
        self.counts, self.reads = counts, sum(count.reads for count in counts)
        self.i7_share: dict[str, float] = defaultdict(float)
        self.i5_share: dict[str, float] = defaultdict(float)
        for count in counts:
            self.i7_share[count.i7] += count.reads / self.reads
            self.i5_share[count.i5] += count.reads / self.reads

    @property
    def witnesses(self) -> float:
        """The reads whose hop would end on a pair that no sample has."""
        pairs = dict.fromkeys((count.i7, count.i5) for count in self.counts)
        return self.reads * (1 - sum(self.i7_share[i7] * self.i5_share[i5] for i7, i5 in pairs))

    def channels(self, hopping_rate: float) -> Iterator[Channel]:
        """A molecule keeps one index and draws the other from the pool, or more rarely draws both.

        A library with a single index has only that to trade, and does so at the whole rate.
        """
        half = hopping_rate / 2
        yield _channel(
            [
                (count, self.i7_share[count.i7] * (half**2 * self.i5_share[count.i5] if count.i5 else hopping_rate))
                for count in self.counts
            ]
        )
        with_i7, with_i5 = defaultdict(list), defaultdict(list)
        for count in self.counts:
            if count.i5:
                with_i7[count.i7].append((count, half * self.i5_share[count.i5]))
                with_i5[count.i5].append((count, half * self.i7_share[count.i7]))
        yield from (_channel(rates) for rates in [*with_i7.values(), *with_i5.values()] if len(rates) > 1)


def _channel(rates: Sequence[tuple[LaneCount, float]]) -> Channel:
    channel = Channel({}, {})
    for count, rate in rates:
        channel.donors[count.sample] = channel.donors.get(count.sample, 0) + count.reads
        channel.receivers[count.sample] = channel.receivers.get(count.sample, 0) + rate
    return channel


def _lanes(counts: Sequence[LaneCount]) -> list[_Lane]:
    """Those with assigned reads."""
    lanes = sorted({count.lane for count in counts if count.reads})
    return [_Lane([count for count in counts if count.lane == lane]) for lane in lanes]


def estimate_hopping(counts: Sequence[LaneCount], hopped: int, given: float | None, showing: float = 1.0) -> Hopping:
    """Hops show only on unused pairs, and only in a share `showing` of the reads. The rate allows for the others."""
    witnesses, assigned = showing * sum(lane.witnesses for lane in _lanes(counts)), sum(count.reads for count in counts)
    is_visible = witnesses >= max(_LEAST_WITNESSES, _LEAST_VISIBLE * assigned)
    measured = hopped / (witnesses * (1 + hopped / (showing * assigned))) if is_visible else None
    if given is not None:
        return Hopping(given, "given", measured, hopped)
    if measured is None:
        return Hopping(CAUTIOUS_HOPPING_RATE, "assumed", None, hopped)
    return Hopping(min(measured, 1.0), "measured", measured, hopped)


def expected_leak(counts: Sequence[LaneCount], tally: Tally, hopping_rate: float) -> Leak:
    channels = [channel for lane in _lanes(counts) for channel in lane.channels(hopping_rate)]
    if unconfirmed := tally.ends[UNCONFIRMED]:  # with one end unread, a molecule is as if it had a single index
        single = [replace(count, i7=f"{count.i7}+{count.i5}", i5="") for count in counts]
        rate = hopping_rate * unconfirmed / sum(count.reads for count in counts)
        channels += [channel for lane in _lanes(single) for channel in lane.channels(rate)]
    links = [(source, target, doubt / ONE) for (source, target), doubt in tally.misassigned.items()]
    return Leak(channels, sorted(link for link in links if link[2] >= 1e-3))
