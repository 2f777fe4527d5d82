"""report.html: one file that needs no network."""

from importlib.util import find_spec
from pathlib import Path

import jinja2

from readwhence.errors import InputError
from readwhence.formats.output_kinds import REPORT
from readwhence.formats.staging import PathName, staged_file
from readwhence.report import drawings, wording
from readwhence.report.charts import MOST_MAPPED_BARCODES, all_charts
from readwhence.report.summaries import (
    Summary,
    comparison_summary,
    demux_summary,
    findings_by_sample,
    shared_clusters,
    strains_summary,
    verdicts,
)

REPORT_NAME = "report.html"

_ASSETS = Path(__file__).with_name("assets")


def _plotly_script() -> str:
    """The plotly distribution carries plotly.js. It is found without being imported."""
    spec = find_spec("plotly")
    if not spec or not spec.origin:
        raise ModuleNotFoundError("No module named 'plotly'")
    return Path(spec.origin).with_name("package_data").joinpath("plotly.min.js").read_text(encoding="utf-8")


def _render(demux: Summary | None, strains: Summary | None, comparison: Summary | None) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html.j2").render(
        demux=demux,
        strains=strains,
        comparison=comparison,
        clusters=shared_clusters(comparison) if comparison else [],
        draw=drawings,
        samples=findings_by_sample(strains) if strains else {},
        verdicts=verdicts(strains) if strains else [],
        charts=all_charts(demux, strains),
        most_mapped=MOST_MAPPED_BARCODES,
        say=wording,
        plotly=_plotly_script,
    )


def write_report(folder: PathName) -> Path:
    """Write report.html in a folder of results from `demux`, `strains`, `run` or `compare`, and return its path."""
    summaries = [read(Path(folder)) for read in (demux_summary, strains_summary, comparison_summary)]
    if not any(summaries):
        remedy = "Name the output folder of demux, strains, run or compare."
        raise InputError("there is no demux.json, strains.json or comparison.json here", remedy, file=folder)
    try:
        page = _render(*summaries)
    except (LookupError, TypeError, ValueError, AttributeError, jinja2.UndefinedError) as error:
        raise InputError(f"a summary is damaged ({error})", "Run the analysis again.", file=folder) from error
    path = Path(folder, REPORT_NAME)
    with staged_file(path, kind=REPORT) as file:
        file.write(page.encode(errors="replace"))  # a command line may hold bytes that are not UTF-8
    return path
