"""Leak between samples that came demultiplexed, whose indices cannot show it."""

from collections.abc import Sequence

from readwhence.demux.leak import Channel, Leak
from readwhence.strains.calls import SampleCalls

_MOST_LIKELY_HOPPING_RATE = 0.1


def rate_from_blanks(calls: Sequence[SampleCalls], blanks: Sequence[str]) -> tuple[float, list[str]]:
    """The hopping rate that explains the fullest blank, and any warning about it."""
    matched = {sample.sample: (sample.reads - sample.unmatched_reads) * (not sample.is_assembly) for sample in calls}
    fullest = max(blanks, key=matched.__getitem__)
    # A blank with no call may still hold a few leaked reads.
    rate = len(calls) * (matched[fullest] + 3) / max(sum(matched.values()), 1)
    if not any(sample.reads for sample in calls if sample.sample in blanks):
        return rate, [
            f"The blanks ({', '.join(blanks)}) hold no reads, so next to no carryover was allowed for. "
            "Unless they were pooled and demultiplexed with the samples, give --hopping-rate instead."
        ]
    if matched[fullest] and rate > _MOST_LIKELY_HOPPING_RATE:
        return rate, [
            f"The blank {fullest} holds {matched[fullest]:,} reads of these genomes, more than index hopping explains. "
            "True strains may be reported as carryover. Check it for contamination or a mix-up."
        ]
    return rate, []


def leak_between(calls: Sequence[SampleCalls], hopping_rate: float) -> Leak:
    """Hopped reads go to samples by their size; a sample with few reads still has its share of the adapters."""
    reads = {sample.sample: float(sample.reads) for sample in calls if not sample.is_assembly}
    total = sum(reads.values()) or 1
    return Leak(
        [Channel(reads, {name: hopping_rate * max(own / total, 1 / len(reads)) for name, own in reads.items()})], []
    )
