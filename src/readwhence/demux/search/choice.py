"""Whether barcodes are searched for, in which orientation, and of which kit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from readwhence.defaults import SEARCHED
from readwhence.demux.indices import Reads, lanes_of
from readwhence.demux.layout import INLINE, START, Layout
from readwhence.demux.placements import platform_of_reads, rows_by_lane
from readwhence.demux.pool import Pool
from readwhence.demux.posterior import ASSIGNED, FATE, SAMPLE
from readwhence.demux.search.calling import Caller, libraries_of
from readwhence.demux.search.ends import BARCODE_START
from readwhence.demux.search.learning import Search, first_search, fitted, learned, some_of_reads
from readwhence.demux.search.unlisted import libraries_near
from readwhence.demux.settings import DemuxSettings
from readwhence.demux.source import Source
from readwhence.demux.survey import Survey
from readwhence.engine.dna import reverse_complement
from readwhence.errors import InputError
from readwhence.formats.batch import LENGTH, Mates, join_batches
from readwhence.formats.kits import LARGEST_OF_FAMILIES, Flanks, Kit
from readwhence.formats.read_structure import I1, R2, WHOLE, format_structure
from readwhence.formats.sheets import UNKNOWN, Sheet, SheetRow, sheet_of_kit

LEARNED_READS = 5000

_TRIAL_READS = 300  # on which each orientation or kit is tried
_LONG_PLATFORMS, _LONGEST_SHORT_READ = ("ONT", "PACBIO"), 700
_MOSTLY_IN_PLACE = 0.9  # of the reads match exactly at a fixed place, which leaves little for a search
_LEAST_GAIN = 0.05  # of the reads, that a search finds where fixed places would not
_LARGEST_WITNESS = 4  # times the gain of all other samples, that one sample's counts for
_FEWEST_WITNESSES = 10  # reads, among which a second sample can be expected
_DECISIVE = 50.0  # the log-likelihood by which a kit must beat no kit, or a reversed sheet the written one
_REVERSALS = {"barcodes": (True, True), "first barcodes": (True, False), "second barcodes": (False, True)}


class Chosen(NamedTuple):
    pool: Pool
    search: Search
    clusters: int  # that it was learned from
    warnings: list[str]


def sample_of(first: Sequence[Reads], mates: int) -> Mates:
    """Of the first batches, without copying more of them than is needed."""
    drawn = first[:: max(sum(reads[0].size for reads in first) // (4 * LEARNED_READS), 1)]
    return some_of_reads(tuple(join_batches([reads[mate] for reads in drawn]) for mate in range(mates)), LEARNED_READS)


def _pool(rows: Sequence[SheetRow], layout: Layout, kit: Kit | None) -> Pool:
    """The kit's other barcodes compete too, or their reads would go to the nearest of the sheet."""
    listed = {barcode for row in rows for barcode in (row.i7, row.i5)}
    others = [barcode for barcode in (kit.barcode_names if kit else ()) if barcode not in listed]
    return Pool(rows, layout, [(barcode, "") for barcode in others])


def _tried(pool: Pool, flanks: Flanks, mates: Mates, is_long: bool) -> tuple[float, Search]:
    """The log-likelihood of a few reads, relative to their having no barcodes; and the search before any learning."""
    search = first_search(mates, *libraries_of(pool), flanks, is_long)
    fit, ends, _ = fitted(search, some_of_reads(mates, _TRIAL_READS))
    return float(np.log(fit.mixture.evidence(ends).total).sum()), search


def recognised_kit(mates: Mates) -> Kit | None:
    """The largest of the family whose barcodes and flanks the reads hold."""
    layout = Layout(SEARCHED, (), (0, 0))
    scores = [_tried(Pool(sheet_of_kit(kit).rows, layout), kit.flanks, mates, True)[0] for kit in LARGEST_OF_FAMILIES]
    return LARGEST_OF_FAMILIES[int(np.argmax(scores))] if max(scores) > _DECISIVE else None


def _reversed(row: SheetRow, sides: tuple[bool, bool]) -> SheetRow:
    i7, i5 = (reverse_complement(each) if turn else each for each, turn in zip((row.i7, row.i5), sides, strict=True))
    return row._replace(i7=i7, i5=i5)


class Chooser:
    def __init__(self, settings: DemuxSettings, sheet: Sheet, source: Source, first: Sequence[Reads]) -> None:
        self._settings, self._sheet, self._source, self._first = settings, sheet, source, first
        self._mates = 1 + (R2 in source.present)
        self._platform = settings.platform or platform_of_reads(sheet, source, first[0] if first else None)

    def for_long_reads(self) -> Chosen | None:
        """Their barcodes are always searched for, unless the user says where they are."""
        if self._sheet.kit and (self._is_placed or self._mates > 1):
            raise InputError(
                "a Nanopore kit's barcodes are searched for near the ends of single reads",
                "Leave out mates, index reads, read structures and --mismatches.",
            )
        if self._sheet.kit or (self._are_long and not self._is_placed):
            return self._chosen(sample_of(self._first, 1), is_long=True)
        return None

    def in_place_of(self, fixed: Survey) -> Chosen | None:
        """A search of short reads, if it finds many barcodes that are not at the place that `fixed` settled on."""
        is_inline = fixed.layout.source == INLINE
        is_settled = fixed.matched >= _MOSTLY_IN_PLACE if is_inline else any(fixed.has_reads)
        if is_settled or self._is_placed or not (self._settings.follows_reads and self._first):
            return None
        mates, places = sample_of(self._first, self._mates), fixed.layout.barcodes[:, START]
        best, needed = None, _LEAST_GAIN * mates[0].size
        for is_long in (False, True) if self._mates == 1 else (False,):
            chosen = self._chosen(mates, is_long)
            gain = self._gain(chosen, mates, places.tolist() if is_inline and fixed.is_plausible else [])
            # A wider search must add to a narrower one what that had to add to the fixed places.
            if gain >= needed:
                best, needed = chosen, gain + _LEAST_GAIN * mates[0].size
        return best

    @property
    def _is_placed(self) -> bool:
        settings, libraries = self._settings, self._sheet.settings.libraries
        is_stated = any(settings.structures) or settings.index_tags or any(any(each.structures) for each in libraries)
        has_index_reads = settings.run_folder or I1 in self._source.present
        return bool(is_stated or has_index_reads or settings.caps or not all(row.barcode for row in self._sheet.rows))

    @property
    def _are_long(self) -> bool:
        if self._mates > 1 or not self._first or self._platform == "IONTORRENT":
            return False
        lengths = self._first[0][0].fields[:, LENGTH]
        return self._platform in _LONG_PLATFORMS or bool(np.quantile(lengths, 0.9) > _LONGEST_SHORT_READ)

    def _readings(self, rows: list[SheetRow]) -> Iterator[tuple[list[SheetRow], list[str]]]:
        """The sheet as written, and then reverse-complemented in each way, with a warning."""
        yield rows, []
        if self._settings.follows_reads and not self._sheet.kit:
            for which, sides in _REVERSALS.items():
                if all(sides) or any(row.i5 for row in rows):
                    warning = f"The reads hold the sheet's {which} reverse-complemented, so they were read that way."
                    yield [_reversed(row, sides) for row in rows], [warning]

    def _chosen(self, mates: Mates, is_long: bool) -> Chosen:
        kit = self._sheet.kit
        rows, notes = rows_by_lane(self._sheet, self._source, self._first[0] if self._first else None)
        rows = [row._replace(i7=row.i7.replace(UNKNOWN, ""), i5=row.i5.replace(UNKNOWN, "")) for row in rows]
        structures = tuple(format_structure(WHOLE) if read < self._mates else "" for read in range(4))
        widths = max(len(row.i7) for row in rows), max(len(row.i5) for row in rows)
        layout = Layout(SEARCHED, structures, widths, phred64=self._settings.phred64, platform=self._platform)
        if kit:
            layout = replace(layout, platform=self._platform or "ONT", kit=kit.name)
        trials, flanks = [], kit.flanks if kit else Flanks()
        for reading, warnings in self._readings(rows):
            pool = _pool(reading, layout, kit)
            score, search = _tried(pool, flanks, mates, is_long)
            trials.append((score - _DECISIVE * bool(warnings), Chosen(pool, search, mates[0].size, notes + warnings)))
        chosen = max(trials, key=lambda trial: trial[0])[1]
        pool, search = chosen.pool, learned(chosen.search, mates)
        if libraries := libraries_near(pool, search, mates):
            pool = pool.with_libraries(libraries)
            search = learned(first_search(mates, *libraries_of(pool), flanks, is_long), mates)
        return chosen._replace(pool=pool, search=search)

    def _gain(self, chosen: Chosen, mates: Mates, places: Sequence[int]) -> int:
        """The reads that are assigned by barcodes over a base from those `places`, where the mates' are expected."""
        lanes = lanes_of(mates[0], self._source.files.lane)
        searched = Caller(chosen.pool, chosen.search, self._settings.min_probability).call(mates, lanes)
        is_gained = searched.calls[:, FATE] == ASSIGNED
        if places:
            starts = chosen.search.ends(mates).sites[: len(mates), :, BARCODE_START]
            is_moved = [abs(own - place) > 1 for own, place in zip(starts, places, strict=False)]
            is_gained &= searched.is_backward | np.any(is_moved, axis=0)
        by_sample = np.bincount(searched.calls[is_gained, SAMPLE], minlength=1)
        largest, others = int(by_sample.max()), int(by_sample.sum() - by_sample.max())
        # One barcode may happen to lie in a primer.
        is_sole_witness = len(chosen.pool.samples) == 1 or mates[0].size < _FEWEST_WITNESSES
        return largest if is_sole_witness else others + min(largest, _LARGEST_WITNESS * others)
