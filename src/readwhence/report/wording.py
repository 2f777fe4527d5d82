"""Figures and findings in plain words."""

from collections import Counter

from readwhence.defaults import SEARCHED
from readwhence.errors import some_of
from readwhence.report.summaries import (
    Summary,
    findings_by_sample,
    memberships,
    mixed_samples,
    own_findings,
    shared_clusters,
    strain_label,
    verdicts,
)

STATUSES = {
    "present": "this reference, or a strain not shown to be distant from it",
    "ambiguous": "one of these; the reads cannot tell which",
    "novel": "the same species, but distant from every reference; the closest is named",
    "related": "reads resemble this reference, but are not shown to be of its species",
    "carryover": "no more reads than leak from other samples explains",
    "none": "nothing in the database was found",
}
VERDICTS = {  # the most urgent first
    "contaminated": "a blank that holds a strain, beyond what leak explains",
    "mixed": "other strains or species make up 0.5% or more",
    "unresolved": "one strain, but the reads cannot exclude a second at 5%",
    "pure": "one strain, and a second at 5% would have been seen",
    "none": "no strain of its own was found",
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


def identity(percentage: float) -> str:
    """Never rounded to 100%."""
    return ">99.999%" if 99.999 < percentage < 100 else f"{percentage:.5g}%"


def bases(number: int) -> str:
    for size, unit in ((1e9, "Gb"), (1e6, "Mb"), (1e3, "kb")):
        if number >= size:
            return f"{figure(number / size)} {unit}"
    return f"{number} b"


def assignment_rule(demux: Summary) -> str:
    if caps := demux.get("mismatches"):
        within = "{} mismatches of its i7 and {} of its i5".format(*caps)
        return f"A read is assigned when just one sample is within {within}."
    return f"A read is assigned when its sample has probability {demux['min_probability']} or more."


def urgency(verdict: str) -> int:
    return list(VERDICTS).index(verdict)


def by_urgency(rows: list[Summary]) -> list[Summary]:
    return sorted(rows, key=lambda row: urgency(row["verdict"]))


def strains_held(findings: list[Summary]) -> str:
    return some_of(f"{strain_label(row)} ({percent(row['abundance'])})" for row in own_findings(findings))


def keys(sample: str, verdict: str | None, rows: list[Summary], *columns: str) -> list[str]:
    """What a table's filter finds a sample by. A runner-up is not among them."""
    cells = [verdict, *(row[column] for row in rows for column in columns)]
    return [sample, *(key for cell in cells if cell for key in cell.split("|"))]


def compared_samples(comparison: Summary) -> list[tuple[Summary, list[Summary]]]:
    """Each profile with its rows of clusters.tsv, the most urgent first."""
    rows: dict[str, list[Summary]] = {source["sample"]: [] for source in comparison["sources"]}
    for row in memberships(comparison):
        rows[row["sample"]].append(row)
    sources = sorted(comparison["sources"], key=lambda source: urgency(source["verdict"] or "pure"))
    return [(source, rows[source["sample"]]) for source in sources]


def headline(demux: Summary | None, strains: Summary | None, comparison: Summary | None = None) -> str:
    if comparison and not strains:
        clusters, given = shared_clusters(comparison), counted(len(comparison["sources"]), "sample")
        clustered = len({sample for cluster in clusters for sample in cluster["samples"]})
        return (
            f"{clustered:,} of {given} are in {counted(len(clusters), 'cluster')}"
            if clusters
            else f"No cluster in {given}"
        )
    if not strains:
        assert demux
        filled = sum(sample["reads"] > 0 for sample in demux["samples"])
        reads = counted(demux["reads"], "left-over read" if demux.get("is_rescue") else "read")
        went = "were rescued for" if demux.get("is_rescue") else "went to"
        return f"{count(demux['assigned'])} of {reads} {went} {counted(filled, 'sample')}"
    samples, judged = findings_by_sample(strains), by_urgency(verdicts(strains))
    if len(samples) == 1:
        [(sample, findings)] = samples.items()
        if not (held := strains_held(findings)):
            return f"{sample}: no strain found"
        return f"{sample} is {judged[0]['verdict']}: {held}" if judged else f"{sample}: {held}"
    filled = sum(bool(own_findings(findings)) for findings in samples.values())
    if not judged or not filled:
        return f"Strains found in {filled:,} of {len(samples):,} samples"
    tally = Counter("with no strain" if row["verdict"] == "none" else row["verdict"] for row in judged)
    return f"{len(samples):,} samples: " + ", ".join(f"{number:,} {verdict}" for verdict, number in tally.items())


def key_figures(demux: Summary | None, strains: Summary | None, comparison: Summary | None = None) -> dict[str, str]:
    figures = {}
    if demux:
        figures["reads in the pool"] = count(demux["reads"])
        figures["assigned to samples"] = percent(demux["assigned"] / (demux["reads"] or 1))
        figures["expected misassigned reads"] = figure(sum(row["expected_misassigned"] for row in demux["samples"]))
        if not demux.get("is_rescue"):
            kind = "chimeras" if demux["layout"]["index_source"] == SEARCHED else "index hopping"
            figures[f"{kind}, {demux['hopping']['source']}"] = percent(demux["hopping"]["rate"])
        if demux.get("mismatches"):
            figures["more reads that the model would assign"] = count(demux["lost"][-1]["reads"])
    if strains:
        samples = findings_by_sample(strains).values()
        if not demux:
            figures["reads"] = count(sum(findings[0]["sample_reads"] for findings in samples))
        figures["strains found"] = count(len({strain_label(row) for row in own_findings(strains["findings"])}))
        if len(samples) > 1:
            figures["mixed samples"] = count(len(mixed_samples(strains)))
        if contaminated := len(_judged(strains, "contaminated")):
            figures["contaminated blanks"] = count(contaminated)
        if len(samples) == 1 and (judged := verdicts(strains)) and judged[0]["detection_limit"] is not None:
            figures["detection limit"] = percent(judged[0]["detection_limit"])
    if comparison:
        figures[f"clusters within {comparison['threshold']} SNPs"] = count(len(shared_clusters(comparison)))
    return figures


def _judged(strains: Summary, verdict: str) -> list[Summary]:
    return [row for row in verdicts(strains) if row["verdict"] == verdict]


def _with_source(row: Summary) -> str:
    return f"{row['sample']} (likely from {row['likely_source']})" if row["likely_source"] else str(row["sample"])


def attention(demux: Summary | None, strains: Summary | None, comparison: Summary | None = None) -> list[str]:
    """Samples that are not pure, clusters, warnings, and the findings that should not be taken at face value."""
    return [
        *(_verdict_notes(strains) if strains else []),
        *(_cluster_notes(comparison, has_verdicts=bool(strains)) if comparison else []),
        *(warning for summary in (demux, strains, comparison) if summary for warning in summary["warnings"]),
        *(_finding_notes(strains) if strains else []),
    ]


def _cluster_notes(comparison: Summary, has_verdicts: bool) -> list[str]:
    notes, clusters = [], shared_clusters(comparison)
    for verdict in () if has_verdicts else ("contaminated", "mixed"):
        if samples := some_of(source["sample"] for source in comparison["sources"] if source["verdict"] == verdict):
            notes.append(f"The verdict is {verdict} for {samples}.")
    if named := some_of(f"{each['name']} ({len(each['samples']):,} samples)" for each in clusters):
        notes.append(f"Samples share a strain, within {comparison['threshold']} SNPs, in {named}.")
    if merges := some_of(f"{earlier} is now part of {cluster}" for cluster, earlier in comparison["merges"]):
        notes.append(f"Clusters have merged since the earlier comparison: {merges}.")
    for reason, note in {
        "mixed": "The strains are too mixed to cluster {}.",
        "thin": "The reads are too few to cluster {}.",
    }.items():
        if samples := some_of(row["sample"] for row in memberships(comparison) if row["left_out"] == reason):
            notes.append(note.format(samples))
    return notes


def _verdict_notes(strains: Summary) -> list[str]:
    notes = []
    if blanks := some_of(map(_with_source, _judged(strains, "contaminated"))):
        notes.append(f"A blank is contaminated: {blanks}. Other samples may hold the same contaminant.")
    if mixed := some_of(map(_with_source, _judged(strains, "mixed"))) or some_of(mixed_samples(strains)):
        notes.append(f"More than one strain is in {mixed}.")
    if unresolved := some_of(row["sample"] for row in _judged(strains, "unresolved")):
        notes.append(f"One strain was found in {unresolved}, but the reads cannot exclude a second at 5%.")
    return notes


def _finding_notes(strains: Summary) -> list[str]:
    contaminated = {row["sample"] for row in _judged(strains, "contaminated")}
    notes, findings = [], [row for row in strains["findings"] if row["sample"] not in contaminated]
    for status, note in {
        "novel": "A strain that is not in the database is in {}. Only its closest reference can be named.",
        "ambiguous": "The reads cannot tell close references apart in {}.",
        "related": "Reads in {} resemble a reference, but are not shown to be of its species.",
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
        likeness = "" if finding["identity"] is None else f", about {finding['identity']:.0f}% identical"
        return f"{counted(finding['reads'], 'read')}{likeness}."
    parts = [f"{counted(finding['reads'], 'read')} over {percent(finding['breadth'])} of the genome"]
    if finding.get("identity") is not None:
        parts.append(f"identity {identity(finding['identity'])}")
    if clustered := finding.get("clustered_snps"):
        parts.append(f"{clustered:,} of the SNPs clustered")
    if finding["runner_up"] and finding["separating_reads"]:
        reads, sites = counted(finding["separating_reads"], "read"), counted(finding["separating_sites"], "site")
        parts.append(f"told from {finding['runner_up']} by {reads} at {sites}")
    if leaked := round(finding["expected_carryover_reads"] or 0):
        parts.append(f"{counted(leaked, 'read')} of this strain expected from leak")
    return "; ".join(parts) + "."
