"""Sample sheets: Illumina v1 and v2, deML's index file, Ion Torrent's barcode list, and plain tables."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from readwhence.engine.dna import reverse_complement
from readwhence.errors import InputError
from readwhence.formats.sheet_settings import SAMPLE_SETTINGS, SheetSettings, read_settings
from readwhence.formats.staging import PathName
from readwhence.formats.tables import Record, Row, read_rows, records_under_header, refuse, simplified

UNDETERMINED = "Undetermined"
ANY_LANE = 0
MAX_LANE = 16
MAX_BARCODE_LENGTH = 32
MAX_ROWS = 200_000
_MAX_NAME_BYTES = 200

_COLUMNS = {
    "sample": ("sampleid", "sample", "samplename", "name", "id", "idstr", "library", "libraryid"),
    "i7": (
        *("sequence", "index", "index1", "i7", "i7index", "indexi7", "i7sequence", "indexsequence"),
        *("barcode", "barcode1", "samplebarcode", "barcodesequence", "i7barcode", "index1i7"),
    ),
    "i5": ("index2", "i5", "i5index", "indexi5", "i5sequence", "i5barcode", "index2i5", "barcode2"),
    "lane": ("lane", "lanes"),
    "project": ("sampleproject", "project", "projectname", "projectid"),
    "ion_name": ("idstr",),
    "adapter": ("adapter",),
} | {setting: (simplified(setting),) for setting in SAMPLE_SETTINGS}
_BARCODE = re.compile(r"[ACGTN]+([-+][ACGTN]+)?", re.IGNORECASE)
_SEQUENCE = re.compile(r"[ACGT]{6,}", re.IGNORECASE)  # too long to be a word or a well's name
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^[-.=+@]')


class SheetRow(NamedTuple):
    sample: str
    i7: str
    i5: str = ""
    lane: int = ANY_LANE
    line: int = 0
    project: str = ""
    offsets: tuple[int, int] = (0, 0)  # the cycles that OverrideCycles puts before the i7, and before the i5

    @property
    def barcode(self) -> str:
        return f"{self.i7}+{self.i5}" if self.i5 else self.i7


@dataclass(frozen=True)
class Sheet:
    path: PathName
    rows: list[SheetRow]
    settings: SheetSettings
    is_ion_torrent: bool

    @property
    def samples(self) -> list[str]:
        return list(dict.fromkeys(row.sample for row in self.rows))


def read_sheet(path: PathName) -> Sheet:
    """A sheet that is safe to demultiplex with. Every fault is reported at once."""
    sections = _sections(read_rows(path))
    table = next((sections[name] for name in ("bclconvertdata", "data") if name in sections), sections[""])
    records = records_under_header(path, table, _COLUMNS, ["sample", "i7"])
    records = _without_header(path, table) if records is None else records
    if not 0 < len(records) <= MAX_ROWS:
        cause = f"the sheet has over {MAX_ROWS:,} rows" if records else "the sheet lists no samples"
        raise InputError(cause, file=path)
    records = _with_unheaded_i5(path, table, records)
    settings, offsets = read_settings(path, sections, records)
    faults: list[str] = []
    rows = [row for record in records for row in _sheet_rows(record, offsets[record.line], faults)]
    faults += name_faults({row.sample: row.line for row in rows}.items())
    faults += _project_clashes(records) or _project_clashes(_cloud_records(path, sections))
    refuse(path, faults + barcode_clashes(rows))
    return Sheet(path, rows, settings, is_ion_torrent=bool(records[0].values["ion_name"]))


def _sections(rows: Sequence[Row]) -> dict[str, list[Row]]:
    sections: dict[str, list[Row]] = {"": []}
    current = sections[""]
    for row in rows:
        # A spreadsheet's columns run through every section, so moving or filling one reaches the titles too.
        title, *others = filter(None, row.cells)
        if re.fullmatch(r"\[.*_(Data|Settings)\]" if others else r"\[.*\]", title):
            current = sections.setdefault(simplified(title), [])
        else:
            current.append(row)
    return sections


def _without_header(path: PathName, rows: Sequence[Row]) -> list[Record]:
    """A name and one or two barcodes a row, in any order."""
    rows = [row for row in rows if not row.cells[0].startswith("#")]
    width = max((len(row.cells) for row in rows), default=0)
    barcodes = [
        column
        for column in range(width)
        if 2 * sum(bool(_BARCODE.fullmatch(row.cell(column))) for row in rows)
        > sum(bool(row.cell(column)) for row in rows)
    ]
    if not 1 <= len(barcodes) <= 2 or width != len(barcodes) + 1:
        raise InputError(
            "cannot tell which columns hold the samples and their barcodes",
            "Add a header row: sample,i7 or sample,i7,i5.",
            file=path,
        )
    (name,) = set(range(width)) - set(barcodes)
    columns = dict(zip(("sample", "i7", "i5"), [name, *barcodes], strict=False))
    return [Record(row.line, {key: row.cell(columns.get(key)) for key in _COLUMNS}) for row in rows]


def _with_unheaded_i5(path: PathName, table: Sequence[Row], records: list[Record]) -> list[Record]:
    """Use an i5 column under a heading that we do not know, or stop. Without it, hopped reads would get in."""
    if any(record.values["i5"] for record in records):
        return records
    row_at = {row.line: row for row in table}
    rows = [row_at[record.line] for record in records]
    above = [row for row in table if row.line < rows[0].line and len(row.cells) > 1]
    header = above[-1] if above else rows[0]
    unread: list[tuple[str, list[str]]] = []
    for column, heading in enumerate(header.cells):
        cells = [row.cell(column) for row in rows]
        is_read = all(cell in record.values.values() for cell, record in zip(cells, records, strict=True))
        holds_sequences = all(_SEQUENCE.fullmatch(cell) for cell in cells if cell)
        if holds_sequences and not is_read and not re.search("primer|linker|adapter|umi", heading, re.IGNORECASE):
            unread.append((heading, [cell.upper() for cell in cells]))
    if not unread:
        return records
    heading, barcodes = unread[0]
    # 10x Genomics lists each i5 in both orientations, and the reads show which applies.
    same = barcodes, [reverse_complement(barcode) for barcode in barcodes]
    if not re.search("i5|index2", simplified(heading)) or any(cells not in same for _, cells in unread):
        raise InputError(
            f"the column {unread[-1][0]!r} holds sequences, but its heading does not say what they are",
            "If they are the second index, head the column i5; otherwise remove it.",
            file=path,
            line=header.line,
        )
    return [Record(line, values | {"i5": i5}) for (line, values), i5 in zip(records, barcodes, strict=True)]


def _cloud_records(path: PathName, sections: dict[str, list[Row]]) -> list[Record]:
    """BaseSpace gives the projects in a section of its own."""
    columns = {name: _COLUMNS[name] for name in ("sample", "project")}
    return records_under_header(path, sections.get("clouddata", []), columns, columns) or []


def _project_clashes(records: Iterable[Record]) -> list[str]:
    """Rows of one name are one sample, so two customers who chose the same name would share their files."""
    faults = []
    first_named: dict[str, Record] = {}
    for record in records:
        sample, project = record.values["sample"], record.values["project"]
        first = first_named.setdefault(sample, record) if project else record
        if first.values["project"].casefold() != project.casefold():
            faults.append(
                f"lines {first.line} and {record.line}: {sample!r} names a sample of project "
                f"{first.values['project']!r} and one of {project!r}; give each a name of its own"
            )
    return faults


def _sheet_rows(record: Record, offsets: tuple[int, int], faults: list[str]) -> Iterator[SheetRow]:
    values, where = record.values, f"line {record.line}"
    i7, i5 = values["i7"].upper(), values["i5"].upper()
    if not i5 and _BARCODE.fullmatch(i7):
        i7, _, i5 = i7.replace("+", "-").partition("-")
    if values["ion_name"]:
        i7 += values["adapter"].upper()
    lanes = re.split(r"[\s,;+]+", re.sub(r"\.0+$", "", values["lane"])) if values["lane"] else []
    if not i7:
        faults.append(f"{where}: {values['sample']!r} has no barcode")
    elif bad := [barcode for barcode in (i7, i5) if not re.fullmatch("[ACGT]*", barcode)]:
        faults.append(f"{where}: barcode {bad[0]!r} must be a sequence of A, C, G and T")
    elif max(len(i7), len(i5)) > MAX_BARCODE_LENGTH:
        faults.append(f"{where}: a barcode may have at most {MAX_BARCODE_LENGTH} bases")
    elif not all(re.fullmatch("[0-9]{1,3}", lane) and 1 <= int(lane) <= MAX_LANE for lane in lanes):
        faults.append(f"{where}: lane {values['lane']!r} must be a number from 1 to {MAX_LANE}")
    else:
        for lane in map(int, lanes) if lanes else [ANY_LANE]:
            yield SheetRow(values["sample"], i7, i5, lane, record.line, values["project"].casefold(), offsets)


def name_faults(names: Iterable[tuple[str, int]], reserved: Sequence[str] = (UNDETERMINED,)) -> list[str]:
    """Why distinct sample names, each given with its line, cannot name files on every system."""
    faults = []
    taken = {name.casefold(): name for name in reserved}
    for name, line in names:
        folded = unicodedata.normalize("NFC", name).casefold()
        if not name:
            faults.append(f"line {line}: the sample has no name")
        elif _UNSAFE.search(name) or len(name.encode()) > _MAX_NAME_BYTES:
            faults.append(
                f"line {line}: {name[:60]!r} cannot name a file; use up to {_MAX_NAME_BYTES} characters, "
                'none of / \\ : * ? " < > |, and do not start with - . = + or @'
            )
        elif folded in taken:
            faults.append(f"line {line}: {name!r} would share its files with {taken[folded]!r}; rename it")
        taken.setdefault(folded, name)
    return faults


def barcode_clashes(rows: Iterable[SheetRow]) -> list[str]:
    """Barcodes given to two samples in one lane."""
    faults = []
    owners: dict[str, dict[int, SheetRow]] = {}
    for row in rows:
        by_lane = owners.setdefault(row.barcode, {})
        for other in by_lane.values():
            if other.sample != row.sample and (row.lane == other.lane or ANY_LANE in (row.lane, other.lane)):
                lane = f" in lane {row.lane or other.lane}" if row.lane or other.lane else ""
                faults.append(
                    f"lines {other.line} and {row.line}: {other.sample!r} and {row.sample!r} "
                    f"both have barcode {row.barcode}{lane}"
                )
                break
        by_lane.setdefault(row.lane, row)
    return faults
