"""Findings, and the files that hold them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from readwhence.formats.summary import write_summary
from readwhence.formats.tables import write_table
from readwhence.hmm.model import Model
from readwhence.strains.calls import CARRYOVER, NO_FINDING, SURE, SampleCalls
from readwhence.strains.carryover import LeakModel, chance_of_own_reads, expected_carryover
from readwhence.strains.sample_warnings import warnings_of

TABLE_NAME, SUMMARY_NAME, SCHEMA_VERSION = "strains.tsv", "strains.json", 1
_DRAWS = 4000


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


@dataclass(frozen=True)
class StrainsResult:
    findings: list[Finding]
    warnings: list[str]
    model_kind: str
    error_profile: dict[str, list[float | None]]  # as in the model file

    def write(self, folder: Path) -> None:
        write_summary(folder / SUMMARY_NAME, SCHEMA_VERSION, asdict(self))
        write_table(
            folder / TABLE_NAME,
            [field.name for field in fields(Finding)],
            [list(map(_rounded, asdict(row).values())) for row in self.findings],
        )


def _rounded(value: object) -> object:
    return f"{value:.5g}" if isinstance(value, float) else value


def _abundances(sample: SampleCalls, counted: list[int]) -> dict[int, tuple[float, float, float]]:
    """Shares of genome copies, with 95% intervals from seeded draws."""
    if not counted:
        return {}
    depths = np.array([sample.calls[index].depth for index in counted])
    covariance = np.array(sample.log_covariance)[np.ix_(counted, counted)]
    draws = depths * np.exp(np.random.default_rng(0).multivariate_normal(0 * depths, covariance, _DRAWS))
    low, high = np.quantile(draws / draws.sum(axis=1, keepdims=True), [0.025, 0.975], axis=0).tolist()
    return dict(zip(counted, zip((depths / depths.sum()).tolist(), low, high, strict=True), strict=True))


def _findings(sample: SampleCalls, expected: list[float] | None) -> list[Finding]:
    shared = {
        "sample": sample.sample,
        "sample_reads": sample.reads,
        "unmatched_fraction": sample.unmatched_reads / sample.reads if sample.reads else None,
        "detection_depth": sample.detection_depth,
    }
    own = [
        chance_of_own_reads(call.reads, sample.log_covariance[index][index], expected[index] if expected else 0)
        for index, call in enumerate(sample.calls)
    ]
    abundances = _abundances(sample, [index for index, chance in enumerate(own) if chance >= SURE])
    findings = []
    for index, call in enumerate(sample.calls):
        abundance, low, high = abundances.get(index, (None, None, None))
        findings.append(
            Finding(
                strain="|".join(call.genomes),
                status=call.status if index in abundances else CARRYOVER,
                probability=call.probability * own[index] if index in abundances else 1 - own[index],
                abundance=abundance,
                abundance_low=low,
                abundance_high=high,
                reads=round(call.reads),
                fraction_of_reads=call.reads / sample.reads,
                depth=call.depth,
                snp_distance=round(call.snp_distance),
                snp_distance_high=int(np.ceil(call.snp_distance_high)),
                breadth=call.breadth,
                runner_up=call.runner_up,
                separating_reads=call.separating_reads,
                separating_sites=call.separating_sites,
                expected_carryover_reads=expected[index] if expected else None,
                **shared,  # type: ignore[arg-type]
            )
        )
    findings.sort(key=lambda finding: -finding.reads)
    return findings or [Finding(strain=None, status=NO_FINDING, **shared)]  # type: ignore[arg-type]


def conclude(
    samples: Sequence[SampleCalls], model: Model, leak: LeakModel | None = None, warnings: Sequence[str] = ()
) -> StrainsResult:
    """Findings from the calls of samples; with a `leak`, of samples that were pooled."""
    expected = expected_carryover(samples, leak) if leak else {}
    findings = [finding for sample in samples for finding in _findings(sample, expected.get(sample.sample))]
    return StrainsResult(findings, [*warnings_of(samples), *warnings], model.kind, model.error_profile)
