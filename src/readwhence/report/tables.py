"""Demultiplexing results in other tools' formats: BCL Convert's reports, and nf-core's sample sheet."""

import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from readwhence.formats.sheets import UNDETERMINED
from readwhence.formats.tables import write_table
from readwhence.report.summaries import Summary

_COUNTS = ("reads", "perfect", "one_mismatch", "two_mismatches")
_MATCHES = ("Perfect Index Reads", "One Mismatch Index Reads", "Two Mismatch Index Reads")
_STATS = ("Lane", "SampleID", "Index", *(f"{unit} {what}" for unit in "#%" for what in ("Reads", *_MATCHES)))
_UNKNOWN = ("Lane", "index", "index2", "# Reads", "% of Unknown Barcodes", "% of All Reads")
_QUALITY = ("Lane", "SampleID", "index", "index2", "ReadNumber", "Yield", "YieldQ30", "QualityScoreSum")
_QUALITY_SHARES = ("Mean Quality Score (PF)", "% Q30")

Row = Sequence[object]


def _lane_number(lane: Summary, demux: Summary) -> int:
    """BCL Convert has no unknown lane, so a run without lanes is lane 1."""
    return lane["lane"] or int(len(demux["lanes"]) == 1)


def _fraction(part: int, whole: int, digits: int = 4) -> str:
    return f"{part / (whole or 1):.{digits}f}"


def _sample_rows(demux: Summary, lane: int) -> Iterator[tuple[Any, ...]]:
    """One row for a sample, however many barcodes it has: of several, MultiQC would keep only the last."""
    by_sample: dict[str, list[Summary]] = {row["sample"]: [] for row in demux["samples"]}
    for row in demux["lane_counts"]:
        if row["lane"] == lane:
            by_sample[row["sample"]].append(row)
    for sample, rows in by_sample.items():
        if rows:
            barcodes = dict.fromkeys("-".join(filter(None, (row["i7"], row["i5"]))) for row in rows)
            yield sample, ";".join(barcodes), *(sum(row[key] for row in rows) for key in _COUNTS)


def _stats(demux: Summary) -> Iterator[Row]:
    for lane in demux["lanes"]:
        rows = list(_sample_rows(demux, lane["lane"]))
        rows.append((UNDETERMINED, "", lane["undetermined"], lane["undetermined"], 0, 0))
        for sample, index, reads, *matches in rows:
            shares = [_fraction(reads, lane["reads"]), *(_fraction(part, reads) for part in matches)]
            yield _lane_number(lane, demux), sample, index, reads, *matches, *shares


def _unknown_barcodes(demux: Summary) -> Iterator[Row]:
    for lane in demux["lanes"]:
        for i7, i5, reads in lane["unlisted"]:
            shares = (_fraction(reads, lane[whole], 6) for whole in ("undetermined", "reads"))
            yield _lane_number(lane, demux), i7, i5, reads, *shares


def _quality_metrics(demux: Summary) -> Iterator[Row]:
    barcodes = {(row["lane"], row["sample"]): (row["i7"], row["i5"]) for row in reversed(demux["lane_counts"])}
    order = {row["sample"]: number for number, row in enumerate(demux["samples"])}
    for row in sorted(demux["yields"], key=lambda row: (row["lane"], order.get(row["sample"], len(order)))):
        sums = row["bases"], row["q30_bases"], row["quality_sum"]
        shares = _fraction(row["quality_sum"], row["bases"], 2), _fraction(row["q30_bases"], row["bases"], 2)
        indices = barcodes.get((row["lane"], row["sample"]), ("", ""))
        yield _lane_number(row, demux), row["sample"], *indices, row["read"], *sums, *shares


def _run_info(demux: Summary) -> ElementTree.ElementTree:
    # MultiQC merges runs of one ID, so different pools need different ones.
    checksum = zlib.crc32(json.dumps(demux["lane_counts"]).encode())
    root = ElementTree.Element("RunInfo")
    reads = ElementTree.SubElement(ElementTree.SubElement(root, "Run", Id=f"readwhence_{checksum:08x}"), "Reads")
    for number in sorted({row["read"] for row in demux["yields"]}) or [1]:
        length = round(sum(row["bases"] for row in demux["yields"] if row["read"] == number) / (demux["reads"] or 1))
        ElementTree.SubElement(reads, "Read", Number=str(number), NumCycles=str(length), IsIndexedRead="N")
    ElementTree.indent(root)
    return ElementTree.ElementTree(root)


def write_bcl_convert_reports(demux: Summary, folder: Path) -> None:
    """MultiQC skips the tables without RunInfo.xml."""
    folder.mkdir(exist_ok=True)
    write_table(folder / "Demultiplex_Stats.csv", _STATS, _stats(demux))
    write_table(folder / "Top_Unknown_Barcodes.csv", _UNKNOWN, _unknown_barcodes(demux))
    write_table(folder / "Quality_Metrics.csv", _QUALITY + _QUALITY_SHARES, _quality_metrics(demux))
    _run_info(demux).write(folder / "RunInfo.xml", encoding="utf-8", xml_declaration=True)


def write_fastq_sheet(demux: Summary, path: Path, reads_folder: Path) -> None:
    """Paths are absolute, because pipelines resolve others from wherever they are started."""
    home = reads_folder.resolve()
    rows = ([row["sample"], *_mate_paths(files, home)] for row in demux["samples"] for files in row["files"])
    write_table(path, ("sample", "fastq_1", "fastq_2"), rows)


def write_fastq_list(demux: Summary, path: Path, reads_folder: Path) -> None:
    """DRAGEN's list of read groups. A file of all lanes counts as lane 1."""
    home, rows = reads_folder.resolve(), []
    barcodes = {(row["sample"], row["lane"] or 1): f"{row['i7']}+{row['i5']}" for row in reversed(demux["lane_counts"])}
    for sample in demux["samples"]:
        for files in sample["files"]:
            lane = files["lane"] or 1
            # Where lanes are merged, two samples may have had one barcode.
            barcode = (
                barcodes.get((sample["sample"], files["lane"]), "").replace("+", ".").strip(".") or sample["sample"]
            )
            rows.append([f"{barcode}.{lane}", sample["sample"], "UnknownLibrary", lane, *_mate_paths(files, home)])
    write_table(path, ("RGID", "RGSM", "RGLB", "Lane", "Read1File", "Read2File"), rows)


def _mate_paths(files: Summary, home: Path) -> list[Path | None]:
    return [files[mate] and home / files[mate] for mate in ("r1", "r2")]
