"""Findings and verdicts, and the files that hold them."""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from pathlib import Path

from readwhence.formats.summary import write_summary
from readwhence.formats.tables import write_table
from readwhence.hmm.model import Model
from readwhence.strains.abundance import Depths
from readwhence.strains.calls import CARRYOVER, NO_FINDING, RELATED, SURE, Call, SampleCalls
from readwhence.strains.carryover import LeakModel, Run, chance_of_own_reads
from readwhence.strains.sample_warnings import warnings_of
from readwhence.strains.verdicts import Verdict, judge

TABLE_NAME, SAMPLES_NAME, SUMMARY_NAME, SCHEMA_VERSION = "strains.tsv", "samples.tsv", "strains.json", 2


@dataclass(frozen=True)
class Finding:
    """A row of strains.tsv. Reads are counted as fragments: a pair is one."""

    sample: str
    strain: str | None
    status: str
    probability: float | None = None
    abundance: float | None = None
    abundance_low: float | None = None
    abundance_high: float | None = None
    reads: int = 0
    fraction_of_reads: float = 0.0
    depth: float | None = None
    snp_distance: int | None = None
    snp_distance_high: int | None = None
    breadth: float | None = None
    runner_up: str | None = None
    separating_reads: int | None = None
    separating_sites: int | None = None
    expected_carryover_reads: float | None = None
    sample_reads: int = 0
    unmatched_fraction: float | None = None
    detection_depth: float | None = None
    identity: float | None = None
    clustered_snps: int | None = None


@dataclass(frozen=True)
class StrainsResult:
    findings: list[Finding]
    samples: list[Verdict]
    warnings: list[str]
    model_kind: str
    error_profile: dict[str, list[float | None]]  # as in the model file, of the run's first kind of reads

    def write(self, folder: Path) -> None:
        write_summary(folder / SUMMARY_NAME, SCHEMA_VERSION, asdict(self))
        for name, kind, rows in ((TABLE_NAME, Finding, self.findings), (SAMPLES_NAME, Verdict, self.samples)):
            headings = [field.name for field in fields(kind)]
            write_table(folder / name, headings, [list(map(_rounded, headings, astuple(row))) for row in rows])


def _rounded(heading: str, value: object) -> object:
    if not isinstance(value, float):
        return value
    return f"{value:.4f}" if heading == "identity" else f"{value:.5g}"  # a few SNPs in a genome must show


def _row_of(call: Call, blank: Finding, expected: float | None) -> Finding:
    return replace(
        blank,
        strain="|".join(call.genomes),
        reads=round(call.reads),
        fraction_of_reads=call.reads / blank.sample_reads,
        depth=call.depth,
        snp_distance=round(call.snp_distance),
        snp_distance_high=math.ceil(call.snp_distance_high),
        breadth=call.breadth,
        runner_up=call.runner_up,
        separating_reads=call.separating_reads,
        separating_sites=call.separating_sites,
        expected_carryover_reads=expected,
        identity=call.identity,
        clustered_snps=round(call.clustered_snps),
    )


def _conclude_sample(sample: SampleCalls, run: Run, is_blank: bool) -> tuple[list[Finding], Verdict]:
    expected = [run.expected_reads(sample, call) for call in sample.calls]
    chances = list(map(chance_of_own_reads, sample.calls, expected))
    own, depths = [number for number, chance in enumerate(chances) if chance >= SURE], Depths(sample.calls)
    verdict = judge(sample, own, depths, run, is_blank)
    blank = Finding(
        sample.sample,
        None,
        NO_FINDING,
        sample_reads=sample.reads,
        unmatched_fraction=verdict.unmatched_fraction,
        detection_depth=sample.detection_depth,
    )
    rows = []
    for number, call in enumerate(sample.calls):
        row = replace(_row_of(call, blank, expected[number]), status=CARRYOVER, probability=1 - chances[number])
        if number in own:
            abundance, low, high = depths.share([number], own)
            row = replace(row, status=call.status, probability=call.probability * chances[number])
            row = replace(row, abundance=abundance, abundance_low=low, abundance_high=high)
        rows.append(row)
    related = [
        replace(
            blank, strain=genome, status=RELATED, reads=reads, fraction_of_reads=reads / sample.reads, identity=identity
        )
        for genome, reads, identity, _ in map(astuple, sample.resemblances)
    ]
    return sorted(rows + related, key=lambda row: (row.status == RELATED, -row.reads)) or [blank], verdict


def conclude(
    samples: Sequence[SampleCalls],
    model: Model,
    leak: LeakModel | None = None,
    warnings: Sequence[str] = (),
    blanks: Collection[str] = (),
) -> StrainsResult:
    """From the calls of samples; with a `leak`, of samples that were pooled."""
    run = Run(samples, leak)
    concluded = [_conclude_sample(sample, run, sample.sample in blanks) for sample in samples]
    findings, verdicts = [row for rows, _ in concluded for row in rows], [verdict for _, verdict in concluded]
    return StrainsResult(findings, verdicts, [*warnings_of(samples), *warnings], model.kind, model.error_profile)
