"""Charts as the plain JSON that plotly.js draws. Building them through plotly's classes would cost a second."""

import html
import math
from collections import Counter
from collections.abc import Iterable
from itertools import count
from typing import Any

from readwhence.report.summaries import Summary, findings_by_sample, own_findings, strain_label

Chart = dict[str, Any]

_BLUE, _PALE_BLUE, _ORANGE, _GREY = "#0072b2", "#8ec6e6", "#d55e00", "#aab4be"
_COLOURS = (_BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", _ORANGE, "#f0e442", "#332288")  # after Okabe and Ito
_OTHERS, _DARK_GREY = "other strains", "#5b6875"
_MOST_LABELLED = 60
_LONGEST_LABEL = 24
MOST_MAPPED_BARCODES = 96
_ERRORS = {
    "transition": "transition",
    "transversion": "transversion",
    "insertion": "insertion",
    "deletion_same": "deletion, same base",
    "deletion_other": "deletion, other base",
}


def _text(name: str) -> str:
    """plotly.js reads tags in labels."""
    return html.escape(name, quote=False)


def _chart(traces: list[Chart], x: Chart, y: Chart, **layout: Any) -> Chart:
    shared = {"automargin": True, "gridcolor": "#e8ecf0", "zeroline": False}
    return {"data": traces, "layout": {"xaxis": shared | x, "yaxis": shared | y, "barmode": "stack"} | layout}


def _titled(title: str, **axis: Any) -> Chart:
    return {"title": {"text": title, "standoff": 10}} | axis


def _sample_axis(samples: Iterable[str]) -> Chart:
    names = list(samples)
    margin = 0.5 + max(4 - len(names), 0) / 2  # so that a lone bar does not fill the chart
    span = [-margin, len(names) - 1 + margin]
    axis: Chart = {"type": "category", "categoryarray": list(map(_text, names)), "range": span, "showgrid": False}
    if len(names) > _MOST_LABELLED:
        return axis | _titled(f"{len(names):,} samples; point at one for its name", showticklabels=False)
    return axis | {"labelalias": {_text(name): _text(label) for name, label in _shortened(names).items()}}


def _shortened(names: list[str]) -> dict[str, str]:
    """Long names without their middles, as far as that leaves them distinct."""
    long_names, half = [name for name in names if len(name) > _LONGEST_LABEL], _LONGEST_LABEL // 2
    shared = next((at for at, letters in enumerate(zip(*long_names, strict=False)) if len(set(letters)) > 1), 0)
    for label_of in (
        lambda name: f"{name[: half - 1]}…{name[-half:]}",
        lambda name: f"…{name[max(shared - half, 0) :][: _LONGEST_LABEL - 2]}…",
    ):
        labels = {name: label_of(name) for name in long_names}
        if len(set(labels.values())) == len(labels):
            return labels
    return {}


def _bars(name: str, heights: dict[str, float], colour: str) -> Chart:
    x, y = list(map(_text, heights)), list(heights.values())
    return {"type": "bar", "name": _text(name), "x": x, "y": y, "marker": {"color": colour, "line": {"width": 0}}}


def _sample_chart(traces: list[Chart], samples: list[str], y: Chart) -> Chart:
    gap = 0 if len(samples) > _MOST_LABELLED else 0.3
    # Upright labels and a legend of several lines must not squeeze the bars.
    labels = min(max(map(len, samples), default=0), _LONGEST_LABEL) if len(samples) <= _MOST_LABELLED else 0
    height = 200 + 7 * labels + 20 * min(len(traces), len(_COLOURS))
    return _chart(traces, _sample_axis(samples), y, height=height, bargap=gap, showlegend=True, hovermode="x")


def composition(strains: Summary) -> Chart | None:
    findings, samples = own_findings(strains["findings"]), findings_by_sample(strains)
    if not findings or len(samples) == 1:
        return None
    totals = Counter[str]()
    for finding in findings:
        totals[strain_label(finding)] += finding["abundance"]
    colours = {label: colour for (label, _), colour in zip(totals.most_common(), _COLOURS, strict=False)}
    # Each of a sample's strains has a bar of its own, though several be grey, so that a mixture never looks pure.
    shares: dict[tuple[str, int], Counter[str]] = {(label, 0): Counter() for label in colours}
    for finding in findings:
        label, sample = strain_label(finding) if strain_label(finding) in colours else _OTHERS, finding["sample"]
        layer = next(layer for layer in count() if sample not in shares.setdefault((label, layer), Counter()))
        shares[label, layer][sample] = finding["abundance"]
    order = list(samples)
    if len(order) > _MOST_LABELLED:  # without labels, like beside like is what can be read
        order.sort(key=lambda sample: [-share[sample] for share in shares.values()])
    traces = [
        _bars(label, dict(share), _DARK_GREY if layer % 2 else colours.get(label, _GREY))
        | {"legendgroup": _text(label), "showlegend": not layer}
        for (label, layer), share in shares.items()
    ]
    return _sample_chart(traces, order, _titled("abundance", tickformat=".0%", hoverformat=".1%", range=[0, 1]))


def reads_per_sample(demux: Summary) -> Chart:
    rows = sorted(demux["samples"], key=lambda row: -row["reads"])
    traces = [
        _bars("perfect index", {row["sample"]: row["perfect_reads"] for row in rows}, _BLUE),
        _bars("index with errors", {row["sample"]: row["reads"] - row["perfect_reads"] for row in rows}, _PALE_BLUE),
    ]
    return _sample_chart(traces, [row["sample"] for row in rows], _titled("reads", hoverformat=",", rangemode="tozero"))


def losses(demux: Summary) -> Chart | None:
    if not (lost := sorted((loss["reads"], loss["meaning"]) for loss in demux["lost"] if loss["reads"])):
        return None
    reads, meanings = zip(*lost, strict=True)
    bars = {"type": "bar", "orientation": "h", "x": reads, "y": list(map(_text, meanings)), "hoverinfo": "none"}
    look = {"marker": {"color": _ORANGE}, "texttemplate": "%{x:,}", "width": 0.6}
    return _chart([bars | look], _titled("reads"), {"ticklabelstandoff": 8}, height=110 + 40 * len(lost))


def _mapped_barcodes(index_map: Summary, side: int) -> list[int]:
    """Those with the most hopped reads, in the samples' order, which puts unique pairs on the diagonal."""
    hopped = Counter[int]()
    for cell in index_map["hopped"]:
        hopped[cell[side]] += cell[2]
    places = list(dict.fromkeys(cell[side] for cell in index_map["listed"] + index_map["hopped"]))
    kept = set(sorted(places, key=lambda place: -hopped[place])[:MOST_MAPPED_BARCODES])
    return [place for place in places if place in kept]


def hopping_map(demux: Summary) -> Chart | None:
    index_map = demux["index_map"]
    if min(len(index_map["i7"]), len(index_map["i5"])) < 2:
        return None
    columns, rows = (_mapped_barcodes(index_map, side) for side in (0, 1))
    gap = int(max(len(columns), len(rows)) <= _MOST_LABELLED)

    def layer(kind: str, name: str, colours: tuple[str, str]) -> Chart:
        cells = {(i7, i5): reads for i7, i5, reads in index_map[kind]}
        reads = [[cells.get((i7, i5)) for i7 in columns] for i5 in rows]
        powers = range(len(str(max(cells.values(), default=1))) + 1)
        return {
            "type": "heatmap",
            "x": [_text(index_map["i7"][place]) for place in columns],
            "y": [_text(index_map["i5"][place]) for place in rows],
            "z": [[None if n is None else round(math.log10(max(n, 1)), 2) for n in row] for row in reads],
            "zmin": 0,
            "zmax": powers[-1],
            "customdata": reads,
            "hovertemplate": f"%{{x}}+%{{y}}<br>%{{customdata:,}} reads<extra>{name}</extra>",
            "hoverongaps": False,
            "colorscale": list(enumerate(colours)),
            "showscale": kind == "hopped" and bool(cells),
            "colorbar": {"thickness": 12, "tickvals": [*powers], "ticktext": [f"{10**n:,}" for n in powers]},
            "xgap": gap,
            "ygap": gap,
        }

    layers = [layer("listed", "a sample", (_PALE_BLUE, _BLUE)), layer("hopped", "hopped", ("#fdbe85", "#a63603"))]
    axis = {"type": "category", "showgrid": False, "tickfont": {"size": 10}}
    return _chart(layers, _titled("i7", **axis), _titled("i5", autorange="reversed", **axis), height=400)


def _line(name: str, x: list[Any], y: list[float | None], colour: str, dash: str = "solid") -> Chart:
    line = {"color": colour, "dash": dash}
    return {"type": "scatter", "mode": "lines+markers", "name": name, "x": x, "y": y, "line": line}


def cycle_errors(demux: Summary) -> Chart | None:
    if not (cycles := demux["cycles"]):
        return None
    traces = []
    for side in dict.fromkeys(cycle["side"] for cycle in cycles):
        own = [cycle for cycle in cycles if cycle["side"] == side]
        x = [[_text(side)] * len(own), [cycle["cycle"] for cycle in own]]
        for key, name, colour, dash in (
            ("error_rate", "learned", _BLUE, "solid"),
            ("stated_error_rate", "stated by the qualities", _GREY, "dot"),
            ("n_rate", "N", _ORANGE, "solid"),
        ):
            if key == "error_rate" or any(cycle[key] for cycle in cycles):
                line = _line(name, x, [cycle[key] for cycle in own], colour, dash)
                traces.append(line | {"legendgroup": name, "showlegend": side == cycles[0]["side"]})
    y = _titled("share of bases", tickformat=".2~%", rangemode="tozero")
    return _chart(traces, _titled("cycle", showgrid=False), y, height=400, showlegend=True)


def error_profile(strains: Summary) -> Chart | None:
    if not (profile := strains["error_profile"]):
        return None
    longest = max(map(len, profile.values()))
    lengths = [*map(str, range(1, longest)), f"{longest} or more"]
    traces = [
        _line(_text(_ERRORS.get(error, error)), lengths, rates, colour)
        for (error, rates), colour in zip(profile.items(), _COLOURS, strict=False)
    ]
    y = _titled("errors per base", type="log", exponentformat="power", dtick=1, hoverformat=".2e")
    return _chart(traces, _titled("homopolymer length", type="category"), y)


def all_charts(demux: Summary | None, strains: Summary | None) -> dict[str, Chart]:
    """By the name of the function that makes each; those with nothing to show are left out."""
    makers = [(demux, (reads_per_sample, losses, hopping_map, cycle_errors)), (strains, (composition, error_profile))]
    return {make.__name__: chart for summary, own in makers if summary for make in own if (chart := make(summary))}
