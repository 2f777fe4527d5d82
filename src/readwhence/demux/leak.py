"""Reads expected to have landed in the wrong sample, by index hopping or by misassignment."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from readwhence.demux.pool import NO_SAMPLE, Pool
from readwhence.demux.posterior import ASSIGNED, HOPPED, ONE
from readwhence.demux.tally import Tally
from readwhence.engine.arrays import Ints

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


def _lanes(pool: Pool, tally: Tally) -> Iterator[tuple[Ints, Ints]]:
    """For each lane with assigned reads, the owners of the pairs, and their reads."""
    for lane in np.flatnonzero(tally.fates[:, ASSIGNED]):
        yield pool.owner[pool.group_of_lane[lane]], tally.assigned[lane].sum(axis=1)


def estimate_hopping(pool: Pool, tally: Tally, given: float | None) -> Hopping:
    """Hops show only on unused pairs; the rate allows for those that do not."""
    witnesses = sum(reads.sum() * (1 - pool.chance_pairings(reads).sum()) for _, reads in _lanes(pool, tally))
    assigned, hopped = (int(tally.fates[:, fate].sum()) for fate in (ASSIGNED, HOPPED))
    is_visible = witnesses >= max(_LEAST_WITNESSES, _LEAST_VISIBLE * assigned)
    measured = float(hopped / (witnesses * (1 + hopped / assigned))) if is_visible else None
    if given is not None:
        return Hopping(given, "given", measured, hopped)
    if measured is None:
        return Hopping(CAUTIOUS_HOPPING_RATE, "assumed", None, hopped)
    return Hopping(min(measured, 1.0), "measured", measured, hopped)


def expected_leak(pool: Pool, tally: Tally, hopping_rate: float) -> Leak:
    """A molecule keeps one index and draws the other from the pool, or more rarely draws both.

    A library with a single index has only that to trade, and does so at the whole rate.
    """
    channels = []
    is_dual = np.array([bool(i5) for _, i5 in pool.pairs])
    for owners, reads in _lanes(pool, tally):
        listed = np.flatnonzero(owners != NO_SAMPLE)
        shares = pool.barcode_shares(reads)[pool.pair_barcodes]
        anywhere = np.where(is_dual, (hopping_rate / 2) ** 2 * shares[:, 1], hopping_rate) * shares[:, 0]
        groups = [(listed.tolist(), anywhere)]
        for kept in range(2):
            sharing = defaultdict(list)
            for pair in listed[is_dual[listed]].tolist():
                sharing[pool.pairs[pair][kept]].append(pair)
            rates = hopping_rate / 2 * shares[:, 1 - kept]
            groups += [(pairs, rates) for pairs in sharing.values() if len(pairs) > 1]
        for pairs, rates in groups:
            channel = Channel({}, {})
            for pair in pairs:
                name = pool.samples[owners[pair]]
                channel.donors[name] = channel.donors.get(name, 0) + int(reads[pair])
                channel.receivers[name] = channel.receivers.get(name, 0) + float(rates[pair])
            channels.append(channel)
    links = [(pool.samples[a], pool.samples[b], doubt / ONE) for (a, b), doubt in tally.misassigned.items()]
    return Leak(channels, sorted(link for link in links if link[2] >= 1e-3))
