"""What an Illumina sheet says is to be done with each sample's reads, and which of its settings we do not follow."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from readwhence.errors import InputError
from readwhence.formats.illumina.run_info import RunInfo
from readwhence.formats.read_structure import READ_NAMES, Structure
from readwhence.formats.sheet_cycles import UMI_SETTINGS, Cycles
from readwhence.formats.tables import Record, Row, simplified

Sections = Mapping[str, Sequence[Row]]  # by their simplified titles

# Settings that a sheet may also give in a column, sample by sample.
SAMPLE_SETTINGS = (
    *("OverrideCycles", "AdapterRead1", "AdapterRead2", "AdapterBehavior", "AdapterStringency"),
    *("MinimumTrimmedReadLength", "MaskShortReads", "MinimumAdapterOverlap"),
    *("BarcodeMismatchesIndex1", "BarcodeMismatchesIndex2", "Read_Structure"),
)
LONGEST_ADAPTER, MOST_ADAPTERS = 200, 32

# The names that BCL Convert and bcl2fastq have for each mate's adapters.
_ADAPTERS = (
    ("adapterread1", "adapter", "trimadapter", "maskadapter"),
    ("adapterread2", "trimadapterread2", "maskadapterread2"),
)
_OF_TRIMMING = {*_ADAPTERS[0], *_ADAPTERS[1], "adapterbehavior"}
_OF_TRIMMING |= {"minimumtrimmedreadlength", "maskshortreads", "minimumadapteroverlap"}
_MISMATCHES = ("barcodemismatchesindex1", "barcodemismatchesindex2")
_FOLLOWED = {"overridecycles", "trimumi", "createfastqforindexreads", "nolanesplitting"}
_LEAVING_READS_ALONE = {
    *("softwareversion", "fastqcompressionformat", "generatefastqcmetrics", "libraryinputvolume", "settingname"),
}
_OFF = {"", "0", "false", "no", "na"}
_LEAST_LENGTH, _MASKED_BELOW = 35, 22  # BCL Convert's defaults
_EXCLUDED_TILES = re.compile(r"excludetiles(?:lane(\d{1,2}))?")
_READS_I5_BACKWARDS = re.compile("novaseqx|nextseq|iseq")


class Trimming(NamedTuple):
    adapters: tuple[tuple[str, ...], ...] = ((), ())  # of each mate
    masks: bool = False  # the adapter becomes N, and is not cut off
    least_length: int = 0  # to which a trimmed read is filled up with N
    masked_below: int = 0  # a read with fewer bases before its adapter becomes all N
    least_overlap: int = 1  # of an adapter with the read


class LibrarySettings(NamedTuple):
    """The settings that may differ between rows."""

    structures: tuple[Structure, ...] = ((),) * len(READ_NAMES)  # empty where the sheet says nothing of a read
    trimming: Trimming = Trimming()


class SheetSettings(NamedTuple):
    libraries: list[LibrarySettings]  # each distinct one
    keeps_umis: tuple[int, ...]  # the reads in which a UMI stays, besides being copied to the name
    is_i5_reversed: bool  # the sheet or the run declares that reads hold the reverse complement of the sheet's i5
    writes_index_reads: bool
    splits_lanes: bool
    mismatches: tuple[int, int] | None  # that BCL Convert is to allow in each index
    excluded_tiles: list[tuple[int, int]]  # (lane, tile), with lane 0 for every lane
    of_trimming: list[str]  # these two are settings as the sheet spells them
    ignored: list[str]


def read_settings(
    sections: Sections, records: Sequence[Record], run: RunInfo | None, faults: list[str]
) -> tuple[SheetSettings, dict[int, int]]:
    """The settings, and for each record's line its place among their libraries."""
    stated = _stated(sections)
    shared = {simplified(name): value for name, value in stated.items()}
    is_i5_reversed = _is_i5_reversed(sections, run)
    cycles = Cycles(sections.get("reads", []), run, is_i5_reversed)
    by_columns: dict[tuple[str, ...], int] = {}
    libraries: dict[LibrarySettings, int] = {}
    places = {}
    for line, values in records:
        if (own := tuple(values[name] for name in SAMPLE_SETTINGS)) not in by_columns:
            given = shared | {
                simplified(name): value for name, value in zip(SAMPLE_SETTINGS, own, strict=True) if value
            }
            try:
                library = LibrarySettings(cycles.structures(given), _trimming(given))
            except InputError as error:
                faults.append(f"line {line}: {error}" if any(own) else str(error))
                library = LibrarySettings()
            by_columns[own] = libraries.setdefault(library, len(libraries))
        places[line] = by_columns[own]
    in_columns = [pair for own in by_columns for pair in zip(SAMPLE_SETTINGS, own, strict=True)]
    used = list(dict.fromkeys(name for name, value in [*stated.items(), *in_columns] if value.lower() not in _OFF))
    known = _FOLLOWED | _LEAVING_READS_ALONE | _OF_TRIMMING | set(_MISMATCHES)
    if not shared.get("overridecycles"):
        known |= set(UMI_SETTINGS)
    known |= {name for name in shared if run and _EXCLUDED_TILES.fullmatch(name)}
    ignored = [name for name in used if simplified(name) not in known]
    ignored += ["the column TrimUMI"] * any(record.values["trim_umi"] for record in records)
    try:
        keeping_umis, excluded = cycles.keeping_umis(shared), _excluded_tiles(shared)
    except InputError as error:
        faults += [str(error)] * (str(error) not in faults)
        keeping_umis, excluded = (), []
    settings = SheetSettings(
        list(libraries),
        keeping_umis,
        is_i5_reversed,
        (shared.get("createfastqforindexreads") or "1").lower() not in _OFF,
        shared.get("nolanesplitting", "").lower() in _OFF,
        _mismatches([*stated.items(), *in_columns]),
        excluded,
        [name for name in used if simplified(name) in _OF_TRIMMING],
        ignored,
    )
    return settings, places


def _stated(sections: Sections) -> dict[str, str]:
    rows = [row for name in ("settings", "bclconvertsettings") for row in sections.get(name, [])]
    # A sheet saved with semicolons has its OverrideCycles spread over several cells.
    return {
        name: ";".join(values if simplified(name) == "overridecycles" else values[:1])
        for _, (name, *values) in rows
        if not name.startswith("#")
    }


def _is_i5_reversed(sections: Sections, run: RunInfo | None) -> bool:
    if run and run.is_i5_reversed is not None:
        return run.is_i5_reversed
    header = {simplified(row.cells[0]): simplified(row.cell(1)) for row in sections.get("header", [])}
    instrument = header.get("instrumentplatform") or header.get("instrumenttype", "")
    return header.get("indexorientation") == "forward" and bool(_READS_I5_BACKWARDS.match(instrument))


def _excluded_tiles(settings: Mapping[str, str]) -> list[tuple[int, int]]:
    """bcl2fastq lists them as in 1101+2201-2206."""
    excluded = []
    for name, text in settings.items():
        if not text or not (setting := _EXCLUDED_TILES.fullmatch(name)):
            continue
        for part in text.split("+"):
            if not (span := re.fullmatch(r"\s*(\d{1,5})(?:-(\d{1,5}))?\s*", part)):
                raise InputError(f"ExcludeTiles has {part!r}, and must be like 1101+2201-2206")
            excluded += [(int(setting[1] or 0), tile) for tile in range(int(span[1]), int(span[2] or span[1]) + 1)]
    return excluded


def _mismatches(stated: Sequence[tuple[str, str]]) -> tuple[int, int] | None:
    """The most that any sample allows. An index that is not mentioned gets BCL Convert's default."""
    i7, i5 = (
        [int(value) for name, value in stated if simplified(name) == setting and re.fullmatch("[0-9]", value)]
        for setting in _MISMATCHES
    )
    return (max(i7, default=1), max(i5, default=1)) if i7 or i5 else None


def _trimming(given: Mapping[str, str]) -> Trimming:
    first, second = ([name for name in names if given.get(name, "").lower() not in _OFF] for names in _ADAPTERS)
    if not first + second:
        return Trimming()
    # bcl2fastq's Adapter also serves for read 2, whereas BCL Convert's AdapterRead1 does not.
    second = second or [name for name in first if name != "adapterread1"]
    behaviour = (given.get("adapterbehavior") or "trim").lower()
    if behaviour not in ("trim", "mask"):
        raise InputError(f"AdapterBehavior is {behaviour!r}, and must be trim or mask")
    least_length = _count(given, "MinimumTrimmedReadLength", _LEAST_LENGTH)
    return Trimming(
        tuple(_adapters("+".join(given[name] for name in names)) for names in (first, second)),
        behaviour == "mask" or any(name.startswith("mask") for name in first + second),
        least_length,
        _count(given, "MaskShortReads", min(_MASKED_BELOW, least_length)),
        _count(given, "MinimumAdapterOverlap", 1),
    )


def _adapters(text: str) -> tuple[str, ...]:
    adapters = tuple(dict.fromkeys(filter(None, "".join(text.split()).upper().split("+"))))
    if len(adapters) > MOST_ADAPTERS:
        raise InputError(f"a read may have at most {MOST_ADAPTERS} adapters")
    if bad := [adapter for adapter in adapters if not re.fullmatch(f"[ACGT]{{1,{LONGEST_ADAPTER}}}", adapter)]:
        raise InputError(f"adapter {bad[0][:60]!r} must be up to {LONGEST_ADAPTER} of A, C, G and T")
    return adapters


def _count(given: Mapping[str, str], setting: str, default: int) -> int:
    text = given.get(simplified(setting)) or str(default)
    if not re.fullmatch("[0-9]{1,6}", text):
        raise InputError(f"{setting} is {text!r}, and must be a number of bases")
    return int(text)
