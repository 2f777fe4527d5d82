"""Turning a tally into a result."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from readwhence.demux.advice import find_warnings
from readwhence.demux.causes import Causes
from readwhence.demux.layout import IN_FILES, UNKNOWN, Barcodes, Layout
from readwhence.demux.leak import Leak, estimate_hopping, expected_leak
from readwhence.demux.model import CycleErrors
from readwhence.demux.posterior import ASSIGNED, HOPPED, ONE
from readwhence.demux.result import DemuxResult, Loss, SampleResult, UnlistedBarcode
from readwhence.demux.settings import I1, I2, READ_NAMES, DemuxSettings
from readwhence.demux.tally import LaneCount, Learned, Tally
from readwhence.errors import some_of

LOSSES = {  # in the order of the fates after ASSIGNED
    "ambiguous": "fit two samples",
    "uncertain": "index too poorly read",
    "hopped": "i7 and i5 of different samples",
    "unlisted": "barcode not in the sheet",
    "other_lane": "lane not in the sheet",
}
_MOST_UNLISTED = 20
_MOST_UNLISTED_BY_LANE = 100
_MOST_HOPPED_CELLS = 20_000


def written_reads(layout: Layout, settings: DemuxSettings) -> list[int]:
    """Which reads get FASTQ files."""
    indices = (I1, I2) if layout.source == IN_FILES and settings.index_reads else ()
    return [*layout.mates, *(read for read in indices if layout.structures[read])]


def file_names(sample: str, layout: Layout, settings: DemuxSettings) -> list[str]:
    if settings.output_format == "bam":
        return [f"{sample}.bam"]
    return [f"{sample}_{READ_NAMES[read]}.fastq.gz" for read in written_reads(layout, settings)]


def summarise(settings: DemuxSettings, tally: Tally) -> DemuxResult:
    fates, left_out = Counter[int](), Counter[Barcodes]()
    for (_, fate), reads in tally.fates.items():
        fates[fate] += reads
    for (_, i7, i5), reads in tally.undetermined.items():
        left_out[i7, i5] += reads
    counts, causes = tally.lane_counts(), Causes(tally, left_out)
    hopping = estimate_hopping(counts, fates[HOPPED], settings.hopping_rate)
    leak = expected_leak(counts, tally, hopping.rate)
    result = DemuxResult(
        reads=fates.total(),
        assigned=fates[ASSIGNED],
        min_probability=settings.min_probability,
        warnings=_warnings_of_file_sets(settings, tally.learned),
        samples=_samples(settings, tally, counts, leak),
        lost=[Loss(*loss, fates[fate]) for fate, loss in enumerate(LOSSES.items(), ASSIGNED + 1)],
        unlisted=[
            UnlistedBarcode(i7, i5, n, causes.of(i7, i5, n)) for i7, i5, n in _commonest(left_out, _MOST_UNLISTED)
        ],
        hopping=hopping,
        leak=leak,
        cycles=[cycle._asdict() for cycle in _cycle_errors(tally.learned)],
        index_map=_index_map(tally, counts),
        lanes=_lanes(tally),
        lane_counts=[replace(count, i7=_bases(count.i7), i5=_bases(count.i5)) for count in counts],
        layout=_layout(tally.learned),
    )
    result.warnings.extend(find_warnings(result, tally, causes))
    return result


def _bases(barcode: str) -> str:
    return barcode.replace(UNKNOWN, "")


def _warnings_of_file_sets(settings: DemuxSettings, learned: Sequence[Learned]) -> list[str]:
    """Each once. One that does not hold for all file sets names those that it holds for."""
    files: dict[str, list[str]] = {}
    for file_set, each in zip(settings.files, learned, strict=True):
        for warning in dict.fromkeys(each.warnings):
            files.setdefault(warning, []).append(str(file_set.r1))
    return [text if len(names) == len(learned) else f"In {some_of(names)}: {text}" for text, names in files.items()]


def _samples(settings: DemuxSettings, tally: Tally, counts: list[LaneCount], leak: Leak) -> list[SampleResult]:
    reads, perfect = Counter[str](), Counter[str]()
    for count in counts:
        reads[count.sample] += count.reads
        perfect[count.sample] += count.perfect
    barcodes: dict[str, set[str]] = {}
    for row in tally.sheet_rows():
        barcodes.setdefault(row.sample, set()).add(_bases(row.barcode))
    layout, leaked, total, rows = tally.learned[0].layout, leak.into_samples(), tally.fates.total() or 1, []
    has_mates = settings.output_format == "fastq" and len(layout.mates) > 1
    for sample, own in barcodes.items():
        files = file_names(sample, layout, settings)
        rows.append(
            SampleResult(
                sample,
                " ".join(sorted(own)),
                reads[sample],
                reads[sample] / total,
                perfect[sample],
                tally.doubt[sample] / ONE,
                min(leaked.get(sample, 0.0), float(reads[sample])),
                files[0],
                files[1] if has_mates else None,
            )
        )
    return rows


def _commonest(counts: Mapping[Barcodes, int], most: int) -> list[tuple[str, str, int]]:
    top = heapq.nsmallest(most, ((-reads, barcodes) for barcodes, reads in counts.items()))
    return [(i7, i5, -reads) for reads, (i7, i5) in top]


def _lanes(tally: Tally) -> list[dict[str, Any]]:
    totals = Counter[int]()
    for (lane, _), reads in tally.fates.items():
        totals[lane] += reads
    lanes = []
    for lane, total in sorted(totals.items()):
        counts = {(i7, i5): reads for (where, i7, i5), reads in tally.undetermined.items() if where == lane}
        top, left_out = _commonest(counts, _MOST_UNLISTED_BY_LANE), total - tally.fates[lane, ASSIGNED]
        lanes.append({"lane": lane, "reads": total, "undetermined": left_out, "unlisted": top})
    return lanes


def _index_map(tally: Tally, counts: list[LaneCount]) -> dict[str, list[Any]]:
    """Cells are [i7's place, i5's place, reads]: `listed` for samples' pairs, `hopped` for the commonest others."""
    listed = Counter({(row.i7, row.i5): 0 for row in tally.sheet_rows()})
    for count in counts:
        listed[count.i7, count.i5] += count.reads
    hopped = _commonest(tally.hopped, _MOST_HOPPED_CELLS)
    i7s, i5s = (sorted({cell[side] for cell in [*listed, *hopped]}) for side in range(2))
    column, row = ({barcode: place for place, barcode in enumerate(barcodes)} for barcodes in (i7s, i5s))
    return {
        "i7": i7s,
        "i5": i5s,
        "listed": [[column[i7], row[i5], reads] for (i7, i5), reads in sorted(listed.items())],
        "hopped": [[column[i7], row[i5], reads] for i7, i5, reads in hopped],
    }


def _cycle_errors(learned: Sequence[Learned]) -> list[CycleErrors]:
    """Averaged over the file sets, by the clusters that each was learned from."""
    by_cycle: dict[tuple[str, int], list[tuple[CycleErrors, int]]] = {}
    for each in learned:
        for cycle in each.cycle_errors:
            by_cycle.setdefault((cycle.side, cycle.cycle), []).append((cycle, each.clusters))
    merged = []
    for versions in by_cycle.values():
        cycles, weights = zip(*versions, strict=True)
        rates: dict[str, Any] = {}
        for name in ("error_rate", "stated_error_rate", "n_rate"):
            values = [getattr(cycle, name) for cycle in cycles]
            rates[name] = None if None in values else float(np.average(values, weights=weights))
        merged.append(max(cycles, key=lambda cycle: cycle.error_rate)._replace(**rates))
    return merged


def _layout(learned: Sequence[Learned]) -> dict[str, Any]:
    """That of the first file set."""
    layout, clusters = learned[0].layout, [each.clusters for each in learned]
    shifted = np.average([each.shifted for each in learned], axis=0, weights=clusters if any(clusters) else None)
    return {
        "index_source": layout.source,
        "structures": {name: text for name, text in zip(READ_NAMES, layout.structures, strict=True) if text},
        "platform": layout.platform or None,
        "learned_from": sum(clusters),
        "shifted": dict(zip(("i7", "i5"), shifted.tolist(), strict=True)),
    }
