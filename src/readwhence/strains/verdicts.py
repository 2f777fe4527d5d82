"""Whether a sample is one strain: the rows of samples.tsv."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from readwhence.strains.abundance import Depths
from readwhence.strains.calls import Call, SampleCalls
from readwhence.strains.carryover import Run

PURE, MIXED, CONTAMINATED, UNRESOLVED, NONE = "pure", "mixed", "contaminated", "unresolved", "none"

_LEAST_MINOR = 0.005  # rarer strains are traces
_EXCLUDED_SHARE = 0.05  # of a second strain, that a pure sample's reads must have been able to show
_MOST_UNMATCHED = 0.5
# A genome so small, and so much smaller than the sample's main one, is taken for its plasmid or phage.
_LONGEST_ELEMENT, _ELEMENT_RATIO = 500_000, 4


@dataclass(frozen=True)
class Verdict:
    """A row of samples.tsv."""

    sample: str
    verdict: str
    minor_fraction: float | None = None
    minor_fraction_low: float | None = None
    minor_fraction_high: float | None = None
    detection_limit: float | None = None
    likely_source: str | None = None
    unmatched_fraction: float | None = None


def judge(sample: SampleCalls, own: Sequence[int], depths: Depths, run: Run, is_blank: bool) -> Verdict:
    """`own` are the numbers of the sample's calls that are findings, and not carryover."""
    calls, unmatched = sample.calls, sample.unmatched_reads / sample.reads if sample.reads else None
    verdict = Verdict(sample.sample, NONE, unmatched_fraction=unmatched)
    if not own:
        return replace(verdict, likely_source=_source(sample, calls, run))
    findings = [calls[number] for number in own]
    organisms = [number for number in own if not _is_element(calls[number], findings)]
    main = max(organisms, key=lambda number: calls[number].depth)
    others = [number for number in organisms if number != main]
    minor, limit = depths.share(others, organisms), None if sample.is_assembly else calls[main].detection_limit
    leaked = [call for at, call in enumerate(calls) if at not in own and call.species == calls[main].species]
    if limit is not None:  # a strain no larger than the leak could pass for part of it
        limit = max(limit, sum(call.share.estimate for call in leaked))
    if is_blank:
        outcome, contaminants = CONTAMINATED, [calls[main]]
    elif minor.estimate >= _LEAST_MINOR:
        outcome, contaminants = MIXED, [calls[number] for number in others]
    else:
        is_resolved = limit is not None and limit <= _EXCLUDED_SHARE and (unmatched or 0) <= _MOST_UNMATCHED
        has_relative = any(each.is_beside_species for each in sample.resemblances)
        outcome = PURE if is_resolved and not has_relative else UNRESOLVED
        contaminants = [call for at, call in enumerate(calls) if at != main and not _is_element(call, findings)]
    return Verdict(sample.sample, outcome, *minor, limit, _source(sample, contaminants, run), unmatched)


def _is_element(call: Call, findings: Sequence[Call]) -> bool:
    """A virus that has most of the reads, or two strains, is what the sample is about."""
    host = max(findings, key=lambda each: each.genome_length)
    is_small = call.genome_length < min(_LONGEST_ELEMENT, host.genome_length / _ELEMENT_RATIO)
    return is_small and call.reads < host.reads and sum(each.species == call.species for each in findings) < 2


def _source(sample: SampleCalls, contaminants: Sequence[Call], run: Run) -> str | None:
    """That of the largest."""
    return run.likely_source(sample, max(contaminants, key=lambda call: call.depth)) if contaminants else None
