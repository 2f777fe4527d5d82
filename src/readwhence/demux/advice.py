"""What in a result needs a person's attention, in plain words."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from readwhence.demux.causes import Causes
from readwhence.demux.result import DemuxResult, UnlistedBarcode
from readwhence.demux.settings import DemuxSettings
from readwhence.demux.tally import LaneCount, Learned, Tally
from readwhence.errors import some_of
from readwhence.formats.sheets import Sheet, SheetRow

_NOTABLE = 0.01  # of a sample's reads
_FEWEST_RESCUED, _LEAST_RESCUED_SHARE = 5, 0.001
_FAILED_CYCLE = 0.6  # the share of reads in which it is N or misread, or an index is shifted
_RESCUE = (
    "No read has a barcode of the sheet exactly, so these are taken to be what an earlier demultiplexing left out. "
    "Add each sample's reads to those that it has already. Hopping and index errors cannot be measured from them."
)


def holds_only_leftovers(counts: Sequence[LaneCount], learned: Sequence[Learned], reads: int) -> bool:
    """Whether the samples have misread indices but no exact ones, and no failed cycle or shift explains that."""
    assigned, perfect = sum(count.reads for count in counts), sum(count.perfect for count in counts)
    samples, with_reads = {count.sample for count in counts}, {count.sample for count in counts if count.reads}
    faults = [max(cycle.n_rate, cycle.error_rate) for each in learned for cycle in each.cycle_errors]
    return (
        not perfect
        and assigned >= max(_FEWEST_RESCUED, _LEAST_RESCUED_SHARE * reads)
        and 2 * len(with_reads) >= min(len(samples), assigned / 2)
        and max(faults + [rate for each in learned for rate in each.shifted]) < _FAILED_CYCLE
    )


def unapplied_settings(settings: DemuxSettings, sheet: Sheet) -> Iterator[str]:
    stated, has_adapters = sheet.settings, any(any(each.trimming.adapters) for each in sheet.settings.libraries)
    if stated.ignored:
        yield f"These settings of the sheet were not applied to any sample: {', '.join(stated.ignored)}."
    if has_adapters and settings.trim_adapters is None and not settings.trims:
        yield f"Adapters were not trimmed. Add --trim-adapters to apply the sheet's {', '.join(stated.of_trimming)}."
    if settings.trim_adapters and not has_adapters:
        yield "The sheet names no adapter, so nothing was trimmed. Give AdapterRead1 and AdapterRead2 in its settings."
    if stated.mismatches and not settings.caps:
        yield (
            "The sheet's BarcodeMismatchesIndex1 and 2 were not applied, since the model decides each read. "
            "If your procedure requires that cap, add --mismatches {},{}.".format(*stated.mismatches)
        )


def find_warnings(result: DemuxResult, tally: Tally, causes: Causes) -> list[str]:
    if not result.reads:
        return ["The input holds no reads."]
    if result.is_rescue:
        return [_RESCUE, *_large_libraries(result), *_neighbours(result, causes)]
    warnings = []
    if 2 * result.assigned < result.reads:
        worst, top = max(result.lost, key=lambda loss: loss.reads), result.unlisted[0]
        opening = "ALMOST NOTHING MATCHES THE SHEET: only" if 10 * result.assigned < result.reads else "Only"
        advice = "Check that the sheet is this run's, and that the files and read structures are right."
        if worst.reason == "other_lane":
            advice = "If only some lanes are wanted, choose their files, or of a run folder, name them with --lane."
        warnings.append(
            f"{opening} {result.assigned / result.reads:.1%} of reads went to a sample. The main reason: "
            f"{worst.meaning}. The commonest index left over is {_joined(top)} ({top.cause}). {advice}"
        )
    warnings += [*_large_libraries(result), *_neighbours(result, causes)]
    if doubtful := [row.sample for row in result.samples if row.expected_misassigned > max(_NOTABLE * row.reads, 1)]:
        warnings.append(
            f"Over 1% of the reads of {some_of(doubtful)} are expected to be foreign reads that were miscalled "
            "into the very barcode of the sample. A --min-probability above 0.99 leaves such samples' reads out."
        )
    warnings += scarce_samples(result)
    usual = float(np.median([cycle["error_rate"] for cycle in result.cycles] or [0]))
    for cycle in result.cycles:
        where = f"Cycle {cycle['cycle']} of the {cycle['side']}"
        if cycle["n_rate"] > 0.1:
            warnings.append(f"{where} is N in {cycle['n_rate']:.0%} of reads.")
        elif cycle["error_rate"] > max(0.05, min(4 * usual, 0.25)):
            warnings.append(
                f"{where} is misread in {cycle['error_rate']:.0%} of reads, most often as "
                f"{cycle['commonest_miscall']}. That was allowed for."
            )
    warnings += [
        f"The {index} is shifted by one base in {rate:.0%} of reads. That was allowed for."
        for index, rate in result.layout["shifted"].items()
        if rate > 0.1
    ]
    if result.hopping.source == "assumed" and len(result.samples) > 1:
        warnings.append(
            "Index hopping cannot be measured, for want of unused pairs of i7 and i5 or of reads. The expected "
            f"leak assumes {result.hopping.rate:.0%}; set another rate with --hopping-rate."
        )
    elif (result.hopping.measured_rate or 0) > 0.02:
        warnings.append(f"Index hopping is high: {result.hopping.measured_rate:.1%} of molecules.")
    if nested := [f"{short.sample} and {long.sample}" for short, long in _nested(tally.sheet_rows())]:
        warnings.append(f"One barcode is the start of the other, so reads may fit both, for {some_of(nested)}.")
    return warnings


def scarce_samples(result: DemuxResult) -> Iterator[str]:
    in_lanes = {count.sample for count in result.lane_counts}
    scarce = 0.01 * result.assigned / len(result.samples)
    if few := [row.sample for row in result.samples if row.reads <= scarce and row.sample in in_lanes]:
        yield f"Under 1% of the mean number of reads went to {some_of(few)}."


def _large_libraries(result: DemuxResult) -> list[str]:
    return [
        f"{_joined(barcode)} has {barcode.reads / result.reads:.1%} of the reads and went to no sample: "
        f"{barcode.cause}."
        for barcode in result.unlisted[:5]
        if barcode.reads >= max(0.01 * result.reads, 10)
    ]


def _neighbours(result: DemuxResult, causes: Causes) -> Iterator[str]:
    """Libraries that are notable beside the sample that they resemble."""
    reads_of = {row.sample: row.reads for row in result.samples}
    near: dict[str, list[str]] = {}
    for i7, i5 in causes.libraries:
        sample = causes.nearest_sample(i7, i5)
        if sample and causes.reads_of_library(i7, i5) > _NOTABLE * reads_of[sample]:
            near.setdefault(sample, []).append("+".join(filter(None, (i7, i5))))
    if near:
        listed = some_of(f"{sample} ({some_of(libraries)})" for sample, libraries in near.items())
        yield (
            f"Libraries that are not in the sheet have barcodes near those of {listed}. "
            "No other sample has such miscalls, so their reads are in Undetermined."
        )


def _nested(rows: Sequence[SheetRow]) -> list[tuple[SheetRow, SheetRow]]:
    """Rows of different samples in one lane, of which one's barcode is the start of the other's."""
    shapes = {(len(row.i7), len(row.i5)) for row in rows}
    by_barcode = {(row.i7, row.i5, row.lane): row for row in rows}
    return [
        (other, row)
        for row, (i7, i5) in itertools.product(rows, sorted(shapes))
        if (other := by_barcode.get((row.i7[:i7], row.i5[:i5], row.lane))) and other.sample != row.sample
    ]


def _joined(barcode: UnlistedBarcode) -> str:
    return f"{barcode.i7}+{barcode.i5}" if barcode.i5 else barcode.i7
