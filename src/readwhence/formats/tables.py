"""Writing tables, and reading them as people save them: as text or .xlsx, with titles, padding and empty rows."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from readwhence.errors import InputError
from readwhence.formats.staging import PathName

MAX_TABLE_BYTES = 64 << 20
_TOO_LARGE = f"a table may hold at most {MAX_TABLE_BYTES >> 20} MiB"
_SAVE_AS_CSV = "Save it as CSV."
_ZIP_MAGIC = b"PK\3\4"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",\t;|"
_MOST_FAULTS_SHOWN = 20

Columns = Mapping[str, Sequence[str]]  # our name for a column, and its headings, best first


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


class Record(NamedTuple):
    line: int
    values: dict[str, str]  # of every column asked for; empty where the table lacks it


def simplified(heading: str) -> str:
    """A heading without case, blanks or punctuation."""
    return re.sub(r"[\W_]", "", heading).lower()


def read_rows(path: PathName) -> list[Row]:
    """The rows that hold anything, with cells stripped and trailing empty cells dropped."""
    with Path(path).open("rb") as file:
        content = file.read(MAX_TABLE_BYTES + 1)
    if len(content) > MAX_TABLE_BYTES:
        raise InputError(_TOO_LARGE, file=path)
    rows = []
    for line, raw in (_spreadsheet_rows if content.startswith(_ZIP_MAGIC) else _text_rows)(path, content):
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(line, cells))
    return rows


def _text_rows(path: PathName, content: bytes) -> Iterator[Row]:
    from charset_normalizer import from_bytes

    text = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False).best()
    if text is None or "\0" in str(text):
        raise InputError("this is neither a table of text nor an .xlsx file", _SAVE_AS_CSV, file=path)
    lines = list(io.StringIO(str(text), newline=None))
    separator = max(_SEPARATORS, key=lambda mark: sum(mark in line for line in lines))
    if 2 * sum(separator in line for line in lines) < sum(len(line.split()) > 1 for line in lines):
        lines = [line if line.startswith("# ") else "\t".join(line.split()) for line in lines]
        separator = "\t"
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        yield from (Row(reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        raise InputError(f"the table is malformed ({error})", file=path, line=reader.line_num) from error


def _spreadsheet_rows(path: PathName, content: bytes) -> list[Row]:
    """Those of the worksheet that was open when the file was saved, with the values that its formulas had."""
    from openpyxl import load_workbook

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_TABLE_BYTES:
            raise InputError(_TOO_LARGE, file=path)
        with warnings.catch_warnings(action="ignore"):  # about styles and other features that do not concern us
            worksheet: Any = load_workbook(io.BytesIO(content), read_only=True, data_only=True).active
            worksheet.reset_dimensions()  # some programs state too few rows
            rows = enumerate(worksheet.iter_rows(values_only=True), 1)
            return [Row(line, ["" if cell is None else str(cell) for cell in cells]) for line, cells in rows]
    except InputError:
        raise
    except Exception as error:  # openpyxl has no exception of its own for a damaged file
        raise InputError("this is no .xlsx file, or a damaged one", _SAVE_AS_CSV, file=path) from error


def records_under_header(
    path: PathName, rows: Sequence[Row], columns: Columns, required: Iterable[str]
) -> list[Record] | None:
    """The rows below the first that names every required column, less # comments; None if none does."""
    needed = set(required)
    for place, header in enumerate(rows):
        headings = [simplified(cell) for cell in header.cells]
        found = {
            name: headings.index(heading)
            for name, choices in columns.items()
            for heading in reversed(choices)
            if heading in headings
        }
        if needed <= found.keys():
            for column in found.values():
                if headings.count(headings[column]) > 1:
                    cause = f"two columns are headed {header.cells[column]}"
                    raise InputError(cause, "Rename or remove one.", file=path, line=header.line)
            return [
                Record(row.line, {name: row.cell(found.get(name)) for name in columns})
                for row in rows[place + 1 :]
                if row.cells != header.cells and not is_comment(row)
            ]
    return None


def is_comment(row: Row) -> bool:
    """A lone remark, a row behind "# ", or a directive of QIIME 2. A name such as #12 is no comment."""
    return bool(re.match("#" if len(row.cells) == 1 else "#($|[ #]|q2:)", row.cells[0]))


def read_table(path: PathName, columns: Columns, required: Sequence[str]) -> list[Record]:
    """The records of a table with a header. Give headings in `columns` in their `simplified` form."""
    records = records_under_header(path, read_rows(path), columns, required)
    if records is None:
        raise InputError(f"no row names the columns {', '.join(required)}", "Add a header row.", file=path)
    return records


def refuse(path: PathName | None, faults: Sequence[str]) -> None:
    """Report all that is wrong with a table at once, if anything is."""
    if len(faults) == 1:
        raise InputError(faults[0], file=path)
    if faults:
        more = [f"and {len(faults) - _MOST_FAULTS_SHOWN:,} more"] if len(faults) > _MOST_FAULTS_SHOWN else []
        listed = "\n  ".join([*faults[:_MOST_FAULTS_SHOWN], *more])
        raise InputError(f"{len(faults):,} things to correct:\n  {listed}", file=path)


def _as_text(cell: object) -> object:
    """A spreadsheet would run such a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"[=+\-@].", cell) else cell


def write_table(path: Path, headings: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """With commas if the name ends in .csv, and otherwise tabs."""
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t", lineterminator="\n")
        writer.writerows(map(_as_text, row) for row in [headings, *rows])
