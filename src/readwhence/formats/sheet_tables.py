"""Finding the samples and their barcodes in a sheet, whatever its layout."""

import re
from collections.abc import Sequence

from readwhence.engine.dna import reverse_complement
from readwhence.errors import InputError
from readwhence.formats.sheet_settings import SAMPLE_SETTINGS, Sections
from readwhence.formats.staging import PathName
from readwhence.formats.tables import Record, Row, records_under_header, simplified

_COLUMNS = {
    "sample": ("sampleid", "sample", "samplename", "name", "id", "idstr", "library", "libraryid"),
    "i7": (
        *("sequence", "index", "index1", "i7", "i7index", "indexi7", "i7sequence", "indexsequence"),
        *("barcode", "barcode1", "samplebarcode", "barcodesequence", "i7barcode", "index1i7", "seq"),
    ),
    "i5": ("index2", "i5", "i5index", "indexi5", "i5sequence", "i5barcode", "index2i5", "barcode2"),
    "lane": ("lane", "lanes"),
    "project": ("sampleproject", "project", "projectname", "projectid"),
    "alias": ("alias",),
    "kit": ("kit", "barcodingkit", "barcodekit", "kitname"),
    "ion_name": ("idstr",),
    "adapter": ("adapter",),
    "trim_umi": ("trimumi",),
} | {setting: (simplified(setting),) for setting in SAMPLE_SETTINGS}
BARCODES = re.compile(r"[ACGTN]+([-+_][ACGTN]+)?", re.IGNORECASE)
_SEQUENCE = re.compile(r"[ACGT]{6,}", re.IGNORECASE)  # too long to be a word or a well's name
_SAMPLE_SECTIONS = ("bclconvertdata", "data", "samples")


def sections_of(rows: Sequence[Row]) -> Sections:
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


def sample_records(path: PathName, sections: Sections) -> list[Record]:
    table = next((sections[name] for name in _SAMPLE_SECTIONS if name in sections), sections[""])
    if table and table[0].cells[0].startswith(">"):
        return _fasta_records(table)
    # A sheet of Illumina's needs no index column if it has only one sample.
    for required in (
        ["sample", "i7"],
        ["sample", "i5"],
        ["alias", "i7"],
        *([["sample"]] if table is not sections[""] else []),
    ):
        if (records := records_under_header(path, table, _COLUMNS, required)) is not None:
            break
    else:
        records = _without_header(path, table)
    return records and _with_unheaded_i5(path, table, records)


def _fasta_records(rows: Sequence[Row]) -> list[Record]:
    """A ^ before a barcode is cutadapt's way to say that it starts the read."""
    records: list[Record] = []
    for line, cells in rows:
        if cells[0].startswith(">"):
            name = " ".join(cells)[1:].strip().partition(" ")[0]
            records.append(Record(line, dict.fromkeys(_COLUMNS, "") | {"sample": name}))
        else:
            records[-1].values["i7"] += "".join(cells).removeprefix("^")
    return records


def _is_heading(cell: str) -> bool:
    """As opposed to a barcode with a typing error, or a word that stands for none."""
    return len(cell) > len("None") and 3 * len(re.findall("[ACGTN]", cell, re.IGNORECASE)) < 2 * len(cell)


def _without_header(path: PathName, rows: Sequence[Row]) -> list[Record]:
    """A name and one or two barcodes a row, in any order, perhaps under headings that we do not know."""
    rows = [row for row in rows if not row.cells[0].startswith("#")]
    first = next((place for place, row in enumerate(rows) if any(map(_SEQUENCE.fullmatch, row.cells))), 0)
    body = rows[first:]
    width = max((len(row.cells) for row in body), default=0)
    barcodes = [
        column
        for column in range(width)
        if 2 * sum(bool(BARCODES.fullmatch(row.cell(column))) for row in body)
        > sum(bool(row.cell(column)) for row in body)
    ]
    if not 1 <= len(barcodes) <= 2 or width != len(barcodes) + 1:
        raise InputError(
            "cannot tell which columns hold the samples and their barcodes",
            "Add a header row: sample,i7 or sample,i7,i5.",
            file=path,
        )
    (name,) = set(range(width)) - set(barcodes)
    if first and all(_is_heading(rows[first - 1].cell(column)) for column in barcodes):
        barcodes.sort(key=lambda column: bool(re.search("rev|i5|p5", rows[first - 1].cell(column), re.IGNORECASE)))
        rows = body
    columns = dict(zip(("sample", "i7", "i5"), [name, *barcodes], strict=False))
    return [Record(row.line, {key: row.cell(columns.get(key)) for key in _COLUMNS}) for row in rows]


def _with_unheaded_i5(path: PathName, table: Sequence[Row], records: list[Record]) -> list[Record]:
    """Use an i5 column under a heading that we do not know, or stop. With an index less, hopped reads would get in."""
    has_i7, has_i5 = (any(record.values[side] for record in records) for side in ("i7", "i5"))
    if has_i7 and has_i5:
        return records
    row_at = {row.line: row for row in table}
    rows = [row_at[record.line] for record in records]
    above = [row for row in table if row.line < rows[0].line and len(row.cells) > 1]
    header = above[-1] if above else rows[0]
    unread: list[tuple[str, list[str]]] = []
    for column, heading in enumerate(header.cells):
        cells = [row.cell(column) for row in rows]
        is_read = all(cell in record.values.values() for cell, record in zip(cells, records, strict=True))
        holds_sequences = 2 * sum(bool(_SEQUENCE.fullmatch(cell)) for cell in cells) > sum(map(bool, cells))
        if holds_sequences and not is_read and not re.search("primer|linker|adapter|umi", heading, re.IGNORECASE):
            unread.append((heading, [cell.upper() for cell in cells]))
    if not unread:
        return records
    heading, barcodes = unread[0]
    # 10x Genomics lists each i5 in both orientations, and the reads show which applies.
    same = barcodes, [reverse_complement(barcode) for barcode in barcodes]
    if not (has_i7 and re.search("i5|index2", simplified(heading))) or any(cells not in same for _, cells in unread):
        which, side = ("second", "i5") if has_i7 else ("first", "i7")
        raise InputError(
            f"the column {unread[-1][0]!r} holds sequences, but its heading does not say what they are",
            f"If they are the {which} index, head the column {side}; otherwise remove it.",
            file=path,
            line=header.line,
        )
    return [Record(line, values | {"i5": i5}) for (line, values), i5 in zip(records, barcodes, strict=True)]


def cloud_records(path: PathName, sections: Sections) -> list[Record]:
    """BaseSpace gives the projects in a section of its own."""
    columns = {name: _COLUMNS[name] for name in ("sample", "project")}
    return records_under_header(path, sections.get("clouddata", []), columns, columns) or []
