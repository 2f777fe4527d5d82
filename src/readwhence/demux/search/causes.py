"""In plain words, why reads whose barcodes were searched for went to no sample, and what needs attention."""

from collections import Counter
from collections.abc import Iterator

from readwhence.demux.advice import scarce_samples
from readwhence.demux.result import DemuxResult
from readwhence.demux.tally import Tally
from readwhence.formats.sheets import Sheet

NO_BARCODE = "none"  # in place of the barcode at an end
SEARCH_LOSSES = {
    "uncertain": "barcode too poorly read",
    "hopped": "chimera: ends of different samples, or a barcode inside",
    "unlisted": "no barcode of the sheet",
}

_NOTABLE = 0.01  # of the reads
_MANY_CHIMERAS = 0.1


class SearchCauses:
    def __init__(self, sheet: Sheet, tally: Tally) -> None:
        self._sheet = sheet
        self._owners = {barcode: row.sample for row in tally.sheet_rows() for barcode in (row.i7, row.i5)}
        self._names = (sheet.kit.barcode_names if sheet.kit else {}) | self._owners

    def of(self, first: str, second: str, _: int) -> str:
        names = [self._names.get(each, each) for each in dict.fromkeys((first, second)) if each != NO_BARCODE]
        if not names:
            return "no barcode was found"
        if self._is_unlisted(first, second):
            return f"{names[0]}, which is not in the sheet"
        if len(set(names)) > 1:
            return f"{names[0]} at one end and {names[1]} at the other: a chimera"
        return f"a barcode of {names[0]}, but poorly read, without its partner, or with another inside the read"

    def _is_unlisted(self, first: str, second: str) -> bool:
        barcodes = {first, second} - {NO_BARCODE}
        return len(barcodes) == 1 and barcodes.isdisjoint(self._owners)

    def warnings(self, result: DemuxResult) -> Iterator[str]:
        if not result.reads:
            yield "The input holds no reads."
            return
        if 2 * result.assigned < result.reads:
            opening = "ALMOST NOTHING MATCHES THE SHEET: only" if 10 * result.assigned < result.reads else "Only"
            yield (
                f"{opening} {result.assigned / result.reads:.1%} of reads went to a sample. The main reason: "
                f"{max(result.lost, key=lambda loss: loss.reads).meaning}. Check that the sheet and the kit are this "
                "run's, and that the basecaller did not trim the barcodes off."
            )
        unlisted = Counter[str]()
        for each in result.unlisted:
            unlisted[each.cause] += each.reads * self._is_unlisted(each.i7, each.i5)
        for cause, reads in unlisted.items():
            if reads >= max(_NOTABLE * result.reads, 10):
                yield f"{reads / result.reads:.1%} of the reads went to no sample, and have {cause}."
        if self._sheet.path:  # of a whole kit, most barcodes may be unused
            yield from scarce_samples(result)
        if result.hopping.source == "assumed" and len(result.samples) > 1:
            yield (
                "Chimeras cannot be measured, for want of reads with a barcode at each end, or of unused pairs. "
                f"The expected leak assumes {result.hopping.rate:.0%}; set another rate with --hopping-rate."
            )
        elif (result.hopping.measured_rate or 0) > _MANY_CHIMERAS:
            yield f"Chimeras are common: {result.hopping.measured_rate:.1%} of molecules."
