"""Figures and findings in plain words."""

from readwhence.errors import some_of
from readwhence.report.summaries import Summary, findings_by_sample, own_findings, strain_label

STATUSES = {
    "present": "this reference, or a strain not shown to be distant from it",
    "ambiguous": "one of these; the reads cannot tell which",
    "novel": "the same species, but distant from every reference; the closest is named",
    "related": "reads resemble this reference, but are not shown to be of its species",
    "carryover": "no more reads than leak from other samples explains",
    "none": "nothing in the database was found",
}

_MOSTLY_UNMATCHED, _LEAST_READS_TO_JUDGE = 0.5, 100


def count(number: float) -> str:
    return f"{number:,.0f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(number: float) -> str:
    """About three significant digits, without an exponent."""
    if 0 < number < 0.001:
        return "<0.001"
    return count(number) if number >= 100 else f"{number:.3g}"


def percent(share: float) -> str:
    """Never rounded to none or all."""
    if share in (0, 1):
        return f"{share:.0%}"
    if share < 0.0001:
        return "<0.01%"
    return ">99.9%" if share > 0.999 else f"{share:.{2 if share < 0.01 else 1}%}"


def probability(chance: float) -> str:
    return ">0.999" if chance > 0.999 else f"{chance:.3f}"


def headline(demux: Summary | None, strains: Summary | None) -> str:
    if not strains:
        assert demux
        filled = sum(sample["reads"] > 0 for sample in demux["samples"])
        return f"{count(demux['assigned'])} of {counted(demux['reads'], 'read')} went to {counted(filled, 'sample')}"
    samples = {sample: own_findings(findings) for sample, findings in findings_by_sample(strains).items()}
    if len(samples) == 1:
        [(sample, own)] = samples.items()
        held = some_of(f"{strain_label(finding)} ({percent(finding['abundance'])})" for finding in own)
        return f"{sample}: {held or 'no strain found'}"
    return f"Strains found in {sum(map(bool, samples.values())):,} of {len(samples):,} samples"


def key_figures(demux: Summary | None, strains: Summary | None) -> dict[str, str]:
    figures = {}
    if demux:
        figures["reads in the pool"] = count(demux["reads"])
        figures["assigned to samples"] = percent(demux["assigned"] / (demux["reads"] or 1))
        figures["expected misassigned reads"] = figure(sum(row["expected_misassigned"] for row in demux["samples"]))
        figures[f"index hopping, {demux['hopping']['source']}"] = percent(demux["hopping"]["rate"])
    if strains:
        samples = findings_by_sample(strains).values()
        if not demux:
            figures["reads"] = count(sum(findings[0]["sample_reads"] for findings in samples))
        figures["strains found"] = count(len({strain_label(row) for row in own_findings(strains["findings"])}))
        if len(samples) > 1:
            figures["mixed samples"] = count(sum(len(own_findings(findings)) > 1 for findings in samples))
    return figures


def attention(demux: Summary | None, strains: Summary | None) -> list[str]:
    """The run's warnings, and the findings that should not be taken at face value."""
    notes = [warning for summary in (demux, strains) if summary for warning in summary["warnings"]]
    findings = strains["findings"] if strains else []
    for status, note in {
        "novel": "A strain that is not in the database is in {}. Only its closest reference can be named.",
        "ambiguous": "The reads cannot tell close references apart in {}.",
        "carryover": "Reads in {} look like leak from other samples. They are marked as carryover, and not counted.",
    }.items():
        if samples := some_of(row["sample"] for row in findings if row["status"] == status):
            notes.append(note.format(samples))
    if samples := some_of(
        row["sample"]
        for row in findings
        if row["sample_reads"] >= _LEAST_READS_TO_JUDGE and row["unmatched_fraction"] > _MOSTLY_UNMATCHED
    ):
        notes.append(f"Most reads of {samples} match no species that was found. The database may lack what is there.")
    return notes


def evidence(finding: Summary) -> str:
    if finding["status"] == "none":
        if not finding["sample_reads"]:
            return "The sample has no reads."
        reach = figure(finding["detection_depth"])
        return f"Of {counted(finding['sample_reads'], 'read')}; a strain at a depth of {reach} would have shown."
    if finding["status"] == "related":
        return f"{counted(finding['reads'], 'read')}, about {finding['identity']:.0f}% identical."
    parts = [f"{counted(finding['reads'], 'read')} over {percent(finding['breadth'])} of the genome"]
    if finding["runner_up"] and finding["separating_reads"]:
        reads, sites = counted(finding["separating_reads"], "read"), counted(finding["separating_sites"], "site")
        parts.append(f"told from {finding['runner_up']} by {reads} at {sites}")
    if leaked := round(finding["expected_carryover_reads"] or 0):
        parts.append(f"{leaked:,} expected from leak")
    return "; ".join(parts) + "."
