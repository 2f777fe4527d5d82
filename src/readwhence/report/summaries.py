"""Finding and reading the summaries in a folder of results."""

from pathlib import Path
from typing import Any

from readwhence.formats.versioned import versioned_json

Summary = dict[str, Any]  # the content of demux.json, strains.json or comparison.json

READS_FOLDER, QC_FOLDER, COMPARISON_FOLDER = "reads", "readwhence_qc", "comparison"
_NEWEST_SCHEMAS = {"demux.json": 2, "strains.json": 2, "comparison.json": 1}


def read_summary(path: Path) -> Summary:
    with versioned_json(path, "summary", "schema_version", _NEWEST_SCHEMAS[path.name]) as summary:
        return summary


def _first_of(*paths: Path) -> Summary | None:
    return next((read_summary(path) for path in paths if path.is_file()), None)


def demux_summary(folder: Path) -> Summary | None:
    return _first_of(folder / "demux.json", folder / READS_FOLDER / "demux.json")


def strains_summary(folder: Path) -> Summary | None:
    return _first_of(folder / "strains.json")


def comparison_summary(folder: Path) -> Summary | None:
    return _first_of(folder / "comparison.json", folder / COMPARISON_FOLDER / "comparison.json")


def shared_clusters(comparison: Summary) -> list[Summary]:
    """Those of two samples or more, the largest first."""
    clusters = (cluster for species in comparison["species"] for cluster in species["clusters"])
    return sorted((each for each in clusters if len(each["samples"]) > 1), key=lambda each: -len(each["samples"]))


def memberships(comparison: Summary) -> list[Summary]:
    """The rows of clusters.tsv."""
    return [row for species in comparison["species"] for row in species["samples"]]


def findings_by_sample(strains: Summary) -> dict[str, list[Summary]]:
    samples: dict[str, list[Summary]] = {}
    for finding in strains["findings"]:
        samples.setdefault(finding["sample"], []).append(finding)
    return samples


def verdicts(strains: Summary) -> list[Summary]:
    """The rows of samples.tsv. Version 1 of the summary has none."""
    return strains["samples"] if strains["schema_version"] > 1 else []


def mixed_samples(strains: Summary) -> list[str]:
    if rows := verdicts(strains):
        return [row["sample"] for row in rows if row["verdict"] == "mixed"]
    return [sample for sample, findings in findings_by_sample(strains).items() if len(own_findings(findings)) > 1]


def own_findings(findings: list[Summary]) -> list[Summary]:
    """The strains that a sample really holds: the rows that are present, ambiguous or novel."""
    return [finding for finding in findings if finding["abundance"] is not None]


def strain_label(finding: Summary) -> str:
    name = finding["strain"].replace("|", " or ")
    return f"novel, near {name}" if finding["status"] == "novel" else name
