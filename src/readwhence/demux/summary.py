"""Turning a tally into a result."""

import heapq
from collections import Counter
from typing import Any

import numpy as np

from readwhence.demux.advice import find_warnings
from readwhence.demux.layout import IN_FILES, Layout
from readwhence.demux.leak import Leak, estimate_hopping, expected_leak
from readwhence.demux.model import Model
from readwhence.demux.patterns import EXACT
from readwhence.demux.pool import NO_SAMPLE, Pool
from readwhence.demux.posterior import ASSIGNED, ONE
from readwhence.demux.result import DemuxResult, LaneCount, Loss, SampleResult, UnlistedBarcode
from readwhence.demux.settings import I1, I2, READ_NAMES, DemuxSettings
from readwhence.demux.tally import Tally
from readwhence.demux.unlisted import likely_cause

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


def summarise(settings: DemuxSettings, model: Model, tally: Tally) -> DemuxResult:
    pool, fates = model.pool, tally.fates.sum(axis=0).tolist()
    hopping = estimate_hopping(pool, tally, settings.hopping_rate)
    leak = expected_leak(pool, tally, hopping.rate)
    lane_counts = _lane_counts(pool, tally)
    result = DemuxResult(
        reads=sum(fates),
        assigned=fates[ASSIGNED],
        min_probability=settings.min_probability,
        warnings=list(model.notes),
        samples=_samples(settings, pool, tally, lane_counts, leak),
        lost=[Loss(*loss, reads) for loss, reads in zip(LOSSES.items(), fates[1:], strict=True)],
        unlisted=_unlisted(pool, tally),
        hopping=hopping,
        leak=leak,
        cycles=[cycle._asdict() for cycle in model.cycle_errors],
        index_map=_index_map(pool, tally),
        lanes=_lanes(pool, tally),
        lane_counts=lane_counts,
        layout={
            "index_source": pool.layout.source,
            "structures": {n: text for n, text in zip(READ_NAMES, pool.layout.structures, strict=True) if text},
            "platform": pool.layout.platform or None,
            "learned_from": model.clusters,
            "shifted": dict(zip(("i7", "i5"), (1 - model.parameters.kinds[:, EXACT]).tolist(), strict=True)),
        },
    )
    result.warnings.extend(find_warnings(result, pool))
    return result


def _lane_counts(pool: Pool, tally: Tally) -> list[LaneCount]:
    rows = []
    for lane in np.flatnonzero(tally.fates.sum(axis=1)).tolist():
        owners = pool.owner[pool.group_of_lane[lane]].tolist()
        rows += [
            LaneCount(lane, pool.samples[owner], *pair, sum(counts), *counts[:3])
            for owner, pair, counts in zip(owners, pool.pairs, tally.assigned[lane].tolist(), strict=True)
            if owner != NO_SAMPLE
        ]
    return rows


def _samples(
    settings: DemuxSettings, pool: Pool, tally: Tally, counts: list[LaneCount], leak: Leak
) -> list[SampleResult]:
    reads, perfect = Counter[str](), Counter[str]()
    for count in counts:
        reads[count.sample] += count.reads
        perfect[count.sample] += count.perfect
    barcodes: dict[str, set[str]] = {sample: set() for sample in pool.samples}
    for row in pool.rows:
        barcodes[row.sample].add(row.barcode)
    leaked, total, rows = leak.into_samples(), int(tally.fates.sum()) or 1, []
    has_mates = settings.output_format == "fastq" and len(pool.layout.mates) > 1
    for sample, doubt in zip(pool.samples, tally.doubt.tolist(), strict=True):
        files = file_names(sample, pool.layout, settings)
        rows.append(
            SampleResult(
                sample,
                " ".join(sorted(barcodes[sample])),
                reads[sample],
                reads[sample] / total,
                perfect[sample],
                doubt / ONE,
                min(leaked.get(sample, 0.0), float(reads[sample])),
                files[0],
                files[1] if has_mates else None,
            )
        )
    return rows


def _commonest(pool: Pool, counts: dict[bytes, int], most: int) -> list[tuple[str, str, int]]:
    split = pool.layout.widths[0]
    top = heapq.nsmallest(most, ((-reads, text) for text, reads in counts.items()))
    return [(text[:split].decode(), text[split:].decode(), -reads) for reads, text in top]


def _unlisted(pool: Pool, tally: Tally) -> list[UnlistedBarcode]:
    counts = Counter[bytes]()
    for (_, text), reads in tally.undetermined.items():
        counts[text] += reads
    return [
        UnlistedBarcode(i7, i5, reads, likely_cause(pool, i7, i5))
        for i7, i5, reads in _commonest(pool, counts, _MOST_UNLISTED)
    ]


def _lanes(pool: Pool, tally: Tally) -> list[dict[str, Any]]:
    lanes = []
    for lane in np.flatnonzero(tally.fates.sum(axis=1)).tolist():
        counts = {text: reads for (where, text), reads in tally.undetermined.items() if where == lane}
        total, assigned = int(tally.fates[lane].sum()), int(tally.fates[lane, ASSIGNED])
        top = _commonest(pool, counts, _MOST_UNLISTED_BY_LANE)
        lanes.append({"lane": lane, "reads": total, "undetermined": total - assigned, "unlisted": top})
    return lanes


def _index_map(pool: Pool, tally: Tally) -> dict[str, list[Any]]:
    """Cells are [i7's place, i5's place, reads]: `listed` for samples' pairs, `hopped` for the commonest others."""
    first_i5 = len(pool.sides[0])
    cells = np.column_stack([pool.pair_barcodes - [0, first_i5], tally.assigned.sum(axis=(0, 2))])
    hopped = heapq.nsmallest(_MOST_HOPPED_CELLS, ((-reads, pair) for pair, reads in tally.hopped.items()))
    return {
        "i7": pool.sides[0],
        "i5": pool.sides[1],
        "listed": cells[pool.owner.max(axis=0) != NO_SAMPLE].tolist(),
        "hopped": [[i7, i5 - first_i5, -reads] for reads, (i7, i5) in hopped],
    }
