"""MultiQC custom content: each *_mqc.json file is one section, which a *_mqc.tsv file may continue."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from readwhence.formats.sheets import UNDETERMINED
from readwhence.report.summaries import Summary, findings_by_sample, memberships, own_findings, strain_label, verdicts

_NO_TAGS = str.maketrans("<>", "()")  # custom content may hold HTML; a sheet's names cannot
_COUNT, _PERCENT = {"format": "{:,.0f}"}, {"suffix": "%", "min": 0, "max": 100, "format": "{:,.2f}"}
# In JSON, MultiQC takes a sample's name for a file's, and cuts it at some 150 endings such as .fa, _qual and ccs.
# It leaves the names in a table alone. This matches every name that its default list could change, and some more.
_MAY_BE_CUT = re.compile(r"[./|]|_[A-Za-z]{2}|ccs|Aligned|ReadsPerGene|^runs_|^[-_:]|[-_:]$")

Rows = dict[str, dict[str, Any]]  # by sample, and then by column


def _write(folder: Path, name: str, plot_type: str, data: Rows, **more: Any) -> None:
    section = {"id": f"readwhence_{name}", "plot_type": plot_type} | more
    folder.mkdir(exist_ok=True)
    if plain := {sample: row for sample, row in data.items() if not _MAY_BE_CUT.search(sample)}:
        (folder / f"readwhence_{name}_mqc.json").write_text(json.dumps(section | {"data": plain}), encoding="utf-8")
    if others := {sample: row for sample, row in data.items() if sample not in plain}:
        table = f"# {json.dumps(section)}\n{_as_table(others)}"
        (folder / f"readwhence_{name}_mqc.tsv").write_text(table, encoding="utf-8", errors="replace")


def _as_table(data: Rows) -> str:
    columns = list(dict.fromkeys(column for row in data.values() for column in row))
    rows = ([sample, *(row.get(column, 0) for column in columns)] for sample, row in data.items())
    return "".join("\t".join(map(_as_cell, row)) + "\n" for row in [["Sample", *columns], *rows])


def _as_cell(value: object) -> str:
    """Quotes keep a name from being read as a number. MultiQC only strips them, and knows no escapes."""
    if value is None:
        return ""
    return '"' + re.sub(r"\s", " ", value) + '"' if isinstance(value, str) else str(value)


def _write_bars(folder: Path, name: str, title: str, description: str, data: dict[str, Any], **plot: Any) -> None:
    _write(
        folder,
        name,
        "bargraph",
        data,
        parent_id="readwhence",
        parent_name="readwhence",
        parent_description="Which sample, and which strain, each read came from.",
        section_name=title,
        description=description,
        pconfig={"id": f"readwhence_{name}_plot", "title": f"readwhence: {title}"} | plot,
    )


def _write_columns(folder: Path, name: str, headers: dict[str, Any], rows: dict[str, list[Any]]) -> None:
    data = {sample: dict(zip(headers, row, strict=True)) for sample, row in rows.items()}
    _write(folder, name, "generalstats", data, headers=headers, namespace="readwhence")


def write_demux_sections(demux: Summary, folder: Path) -> None:
    samples = {row["sample"]: row for row in demux["samples"]}
    headers = {
        "reads": {"title": "Reads", "description": "Reads assigned; a pair is one"} | _COUNT,
        "share": {"title": "Of pool", "description": "Share of the pool's reads"} | _PERCENT,
        "leaked_in": {"title": "Leaked in", "description": "Reads expected to be from other samples"} | _COUNT,
    }
    rows = {name: [row["reads"], 100 * row["fraction"], row["expected_leaked_in"]] for name, row in samples.items()}
    _write_columns(folder, "demux_stats", headers, rows)
    reads = {
        name: {"perfect index": row["perfect_reads"], "index with errors": row["reads"] - row["perfect_reads"]}
        for name, row in samples.items()
        if row["reads"]
    }
    if lost := {loss["meaning"]: loss["reads"] for loss in demux["lost"] if loss["reads"]}:
        reads[UNDETERMINED] = lost
    _write_bars(folder, "reads", "Reads per sample", "With the reasons that reads were left out.", reads, ylab="Reads")


def _write_verdicts(strains: Summary, folder: Path) -> None:
    headers = {
        "verdict": {"title": "Verdict", "description": "Whether the sample is one strain"},
        "minor_share": {"title": "Minor share", "description": "Share of all strains but the main one"} | _PERCENT,
        "detection_limit": {"title": "Limit", "description": "Smallest second strain that would show"} | _PERCENT,
        "likely_source": {"title": "Likely source", "description": "The sample that a contaminant or leak matches"},
    }
    rows = {
        row["sample"].translate(_NO_TAGS): [
            row["verdict"],
            *(row[share] and 100 * row[share] for share in ("minor_fraction", "detection_limit")),
            # On its own, a name such as 1.10 would be shown as a number.
            row["likely_source"] and "from " + row["likely_source"].translate(_NO_TAGS),
        ]
        for row in verdicts(strains)
    }
    _write_columns(folder, "verdicts", headers, rows)


def write_strain_sections(strains: Summary, folder: Path) -> None:
    _write_verdicts(strains, folder)
    shares: dict[str, dict[str, float]] = {}
    counts = {}
    for sample, findings in findings_by_sample(strains).items():
        name = sample.translate(_NO_TAGS)
        own = shares[name] = defaultdict(float)
        counts[name] = len(own_findings(findings))
        for row in own_findings(findings):  # two novel strains may have one label
            own[strain_label(row).translate(_NO_TAGS)] += 100 * row["abundance"]
    headers = {
        "strains": {"title": "Strains", "description": "Strains found, without carryover"} | _COUNT,
        "main_strain": {"title": "Main strain", "description": "The most abundant strain"},
    }
    rows = {name: [counts[name], max(own, key=own.__getitem__, default="none")] for name, own in shares.items()}
    _write_columns(folder, "strain_stats", headers, rows)
    found = {sample: own for sample, own in shares.items() if own}
    description = "Shares of genome copies, without carryover."
    _write_bars(folder, "strains", "Strains", description, found, ylab="Abundance (%)", cpswitch=False, ymax=100)


def write_comparison_sections(comparison: Summary, folder: Path) -> None:
    headers = {
        "cluster": {"title": "Cluster", "description": f"Single linkage within {comparison['threshold']} SNPs"},
        "cluster_size": {"title": "Cluster size", "description": "Samples in it, this one included"} | _COUNT,
        "compared": {"title": "Compared", "description": "Share of the genome that could be compared"} | _PERCENT,
    }
    # Of a sample's species, the one with the largest cluster stands.
    rows = {
        row["sample"].translate(_NO_TAGS): [
            row["cluster"] or row["left_out"],
            row["cluster_size"],
            100 * row["fraction_compared"],
        ]
        for row in sorted(memberships(comparison), key=lambda row: row["cluster_size"] or 0)
    }
    _write_columns(folder, "clusters", headers, rows)
