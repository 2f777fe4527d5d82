"""Turning a tally into a result."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from readwhence.defaults import SEARCHED
from readwhence.demux.advice import find_warnings, holds_only_leftovers, unapplied_settings
from readwhence.demux.causes import Causes
from readwhence.demux.layout import Barcodes
from readwhence.demux.leak import Leak, estimate_hopping, expected_leak
from readwhence.demux.model import CycleErrors
from readwhence.demux.posterior import ASSIGNED, HOPPED, ONE
from readwhence.demux.result import DemuxResult, LaneFiles, LaneYield, Loss, SampleResult, UnlistedBarcode
from readwhence.demux.search.causes import SEARCH_LOSSES, SearchCauses
from readwhence.demux.settings import DemuxSettings
from readwhence.demux.tally import WITNESSES, LaneCount, Learned, Tally
from readwhence.demux.yields import MEASURES
from readwhence.errors import some_of
from readwhence.formats.read_structure import I1, READ_NAMES
from readwhence.formats.sheets import UNKNOWN, Sheet, SheetRow

LOSSES = {  # in the order of the fates after ASSIGNED
    "ambiguous": "fit two samples",
    "uncertain": "index too poorly read",
    "hopped": "i7 and i5 of different samples",
    "unlisted": "barcode not in the sheet",
    "other_lane": "lane not in the sheet",
    "beyond_cap": "the model would have assigned it",
}
_MOST_UNLISTED = 20
_MOST_UNLISTED_BY_LANE = 100
_MOST_HOPPED_CELLS = 20_000


def summarise(settings: DemuxSettings, sheet: Sheet, tally: Tally) -> DemuxResult:
    fates, left_out = Counter[int](), Counter[Barcodes]()
    for (_, fate), reads in tally.fates.items():
        fates[fate] += reads
    for (_, i7, i5), reads in tally.undetermined.items():
        left_out[i7, i5] += reads
    counts, yields = tally.lane_counts(), _yields(tally)
    is_searched = any(each.layout.source == SEARCHED for each in tally.learned)
    causes = SearchCauses(sheet, tally) if is_searched else Causes(tally, left_out)
    is_rescue = not is_searched and holds_only_leftovers(counts, tally.learned, fates.total())
    # Hopped reads are all in an Undetermined file, but the reads that they hopped from are not.
    showing, pairs, meanings = float(not is_rescue), counts, LOSSES
    if is_searched:
        showing, meanings = tally.ends[WITNESSES] / (fates[ASSIGNED] or 1), LOSSES | SEARCH_LOSSES
        pairs = [replace(count, i7=count.i7 or count.i5, i5=count.i5 or count.i7) for count in counts]
    hopping = estimate_hopping(pairs, fates[HOPPED], settings.hopping_rate, showing)
    losses = [Loss(*loss, fates[fate]) for fate, loss in enumerate(meanings.items(), ASSIGNED + 1)]
    leak = expected_leak(pairs, tally, hopping.rate)
    result = DemuxResult(
        reads=fates.total(),
        assigned=fates[ASSIGNED],
        min_probability=settings.min_probability,
        warnings=[*_warnings_of_file_sets(settings, tally.learned), *unapplied_settings(settings, sheet)],
        samples=_samples(sheet, tally, counts, yields, leak),
        lost=losses if settings.caps else losses[:-1],
        unlisted=[
            UnlistedBarcode(i7, i5, n, causes.of(i7, i5, n)) for i7, i5, n in _commonest(left_out, _MOST_UNLISTED)
        ],
        hopping=hopping,
        leak=leak,
        cycles=[cycle._asdict() for cycle in _cycle_errors(tally.learned)],
        index_map=_index_map(tally, pairs, [] if is_searched else tally.sheet_rows()),
        lanes=_lanes(tally),
        lane_counts=[replace(count, i7=_bases(count.i7), i5=_bases(count.i5)) for count in counts],
        layout=_layout(tally.learned),
        yields=yields,
        mismatches=settings.caps and list(settings.caps),
        is_rescue=is_rescue,
    )
    result.warnings.extend(
        causes.warnings(result) if isinstance(causes, SearchCauses) else find_warnings(result, tally, causes)
    )
    return result


def _bases(barcode: str) -> str:
    return barcode.replace(UNKNOWN, "")


def _warnings_of_file_sets(settings: DemuxSettings, learned: Sequence[Learned]) -> list[str]:
    """Each once. One that does not hold for all file sets names those that it holds for."""
    files: dict[str, list[str]] = {}
    for file_set, each in zip(settings.files, learned, strict=True):
        for warning in dict.fromkeys(each.warnings):
            files.setdefault(warning, []).append(file_set.name)
    return [text if len(names) == len(learned) else f"In {some_of(names)}: {text}" for text, names in files.items()]


def _yields(tally: Tally) -> list[LaneYield]:
    places = sorted({(lane, sample, mate) for lane, sample, mate, _ in tally.yields})
    return [
        LaneYield(lane, sample, mate + 1, *(tally.yields[lane, sample, mate, measure] for measure in MEASURES))
        for lane, sample, mate in places
    ]


def _files(tally: Tally) -> dict[str, list[LaneFiles]]:
    """Each sample's."""
    mates: dict[tuple[str, int], list[str]] = {}
    for sample, lane, read, name in sorted(tally.files):
        if read < I1:
            mates.setdefault((sample, lane), []).append(name)
    files: dict[str, list[LaneFiles]] = {}
    for (sample, lane), (r1, *r2) in mates.items():
        files.setdefault(sample, []).append(LaneFiles(lane or None, r1, r2[0] if r2 else None))
    return files


def _samples(
    sheet: Sheet, tally: Tally, counts: list[LaneCount], yields: list[LaneYield], leak: Leak
) -> list[SampleResult]:
    reads, perfect, bases, good_bases = (Counter[str]() for _ in range(4))
    for count in counts:
        reads[count.sample] += count.reads
        perfect[count.sample] += count.perfect
    for each in yields:
        bases[each.sample] += each.bases
        good_bases[each.sample] += each.q30_bases
    barcodes: dict[str, set[str]] = {}
    for row in tally.sheet_rows():
        barcodes.setdefault(row.sample, set()).add(_bases(row.barcode))
    files, leaked, total = _files(tally), leak.into_samples(), tally.fates.total() or 1
    return [
        SampleResult(
            sample,
            " ".join(sorted(own)),
            reads[sample],
            reads[sample] / total,
            perfect[sample],
            tally.doubt[sample] / ONE,
            min(leaked.get(sample, 0.0), float(reads[sample])),
            files[sample][0].r1 if sample in files else None,
            files[sample][0].r2 if sample in files else None,
            files.get(sample, []),
            sheet.projects.get(sample),
            bases[sample],
            good_bases[sample],
        )
        for sample, own in barcodes.items()
    ]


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


def _index_map(tally: Tally, counts: list[LaneCount], rows: list[SheetRow]) -> dict[str, list[Any]]:
    """Cells are [i7's place, i5's place, reads]: `listed` for samples' pairs, `hopped` for the commonest others."""
    listed = Counter({(row.i7, row.i5): 0 for row in rows})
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
        "kit": layout.kit or None,
        "learned_from": sum(clusters),
        "shifted": dict(zip(("i7", "i5"), shifted.tolist(), strict=True)),
    }
