"""What an Illumina sheet says about the reads' cycles, and which of its settings we do not follow."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from readwhence.errors import InputError
from readwhence.formats.read_structure import BARCODE, SKIP, Segment, Structure, barcode_start, parse_override_cycles
from readwhence.formats.staging import PathName
from readwhence.formats.tables import Record, Row, simplified

# Settings that a sheet may also give in a column, sample by sample.
SAMPLE_SETTINGS = (
    *("OverrideCycles", "AdapterRead1", "AdapterRead2", "AdapterBehavior", "AdapterStringency"),
    *("BarcodeMismatchesIndex1", "BarcodeMismatchesIndex2", "Read_Structure"),
)

_FOLLOWED = {"overridecycles", "trimumi"}
_LEAVING_READS_ALONE = {
    *("softwareversion", "fastqcompressionformat", "createfastqforindexreads", "nolanesplitting"),
    *("generatefastqcmetrics", "libraryinputvolume", "settingname"),
}
_OFF = {"", "0", "false", "no", "na"}
_READS_SECTION = {"read1cycles": "R1", "index1cycles": "I1", "index2cycles": "I2", "read2cycles": "R2"}
_MOST_INDEX_CYCLES = 1000


class SheetSettings(NamedTuple):
    override_cycles: dict[str, Structure]  # by the read's name; a barcode segment spans those of all samples
    keeps_umis: bool  # TrimUMI,0: a UMI stays in its read, besides being copied to the name
    ignored: list[str]  # settings that would change the reads, as the sheet spells them


def read_settings(
    path: PathName, sections: Mapping[str, Sequence[Row]], records: Sequence[Record]
) -> tuple[SheetSettings, dict[int, tuple[int, int]]]:
    """The settings, and for each record's line the cycles before its i7 and before its i5."""
    rows = [row for name in ("settings", "bclconvertsettings") for row in sections.get(name, [])]
    # A sheet saved with semicolons has its OverrideCycles spread over several cells.
    stated = {row.cells[0]: ";".join(row.cells[1:]) for row in rows if not row.cells[0].startswith("#")}
    values = {simplified(name): value for name, value in stated.items()}
    sequenced = {
        _READS_SECTION[simplified(row.cells[0])]
        for row in sections.get("reads", [])
        if simplified(row.cells[0]) in _READS_SECTION and row.cell(1) not in _OFF
    }
    texts = {record.line: record.values["OverrideCycles"] or values.get("overridecycles", "") for record in records}
    try:
        parsed = {text: parse_override_cycles(text, sequenced) for text in sorted(set(texts.values())) if text}
        shared = _shared_structures(list(parsed.values()))
    except InputError as error:
        raise InputError(error.cause, error.remedy, file=path) from error
    starts = {
        text: (barcode_start(reads.get("I1", ())), barcode_start(reads.get("I2", ()))) for text, reads in parsed.items()
    }
    by_sample = [(name, record.values[name]) for name in SAMPLE_SETTINGS for record in records]
    ignored = [name for name, value in [*stated.items(), *by_sample] if _changes_reads(simplified(name), value)]
    keeps_umis = values.get("trimumi", "").lower() in ("0", "false")
    settings = SheetSettings(shared, keeps_umis, list(dict.fromkeys(ignored)))
    return settings, {line: starts.get(text, (0, 0)) for line, text in texts.items()}


def _changes_reads(setting: str, value: str) -> bool:
    """A setting that we do not know is taken to change them."""
    if not value or setting in _FOLLOWED or setting in _LEAVING_READS_ALONE:
        return False
    return setting.startswith("barcodemismatches") or value.lower() not in _OFF


def _shared_structures(choices: Sequence[dict[str, Structure]]) -> dict[str, Structure]:
    """One OverrideCycles for all: samples may differ only in which index cycles they skip."""
    names = dict.fromkeys(name for choice in choices for name in choice)
    return {name: _shared_structure({choice.get(name, ()) for choice in choices}) for name in names}


def _shared_structure(structures: set[Structure]) -> Structure:
    if len(structures) == 1:
        return next(iter(structures))
    by_cycle = [
        "".join(segment.kind * min(segment.length or 0, _MOST_INDEX_CYCLES) for segment in structure)
        for structure in structures
    ]
    outlines = {kinds.replace(BARCODE, SKIP) for kinds in by_cycle}
    if len(outlines) > 1:
        raise InputError(
            "samples differ in the template or UMI cycles of their OverrideCycles",
            "Demultiplex each kind of library with a sheet of its own.",
        )
    barcode_cycles = [cycle for kinds in by_cycle for cycle, kind in enumerate(kinds) if kind == BARCODE]
    span = range(min(barcode_cycles, default=0), max(barcode_cycles, default=-1) + 1)
    merged = (BARCODE if kind == SKIP and cycle in span else kind for cycle, kind in enumerate(outlines.pop()))
    return tuple(Segment(kind, len(list(run))) for kind, run in itertools.groupby(merged))
