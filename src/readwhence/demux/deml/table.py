"""deML's index file."""

import logging

from readwhence.errors import InputError
from readwhence.formats.sheets import MAX_BARCODE_LENGTH, MAX_ROWS, SheetRow, barcode_clashes, name_faults
from readwhence.formats.staging import PathName
from readwhence.formats.tables import read_rows, refuse

log = logging.getLogger(__name__)

NO_CANDIDATE = "unknown"
_RESERVED = (NO_CANDIDATE, "conflict", "wrong")


def read_index_file(path: PathName) -> tuple[list[SheetRow], dict[str, str]]:
    """Rows of BARCODE NAME or I7 I5 NAME, and the description that follows a name, where one does."""
    lines = [(row.line, " ".join(row.cells).split()) for row in read_rows(path)]
    lines = [(line, words) for line, words in lines if not words[0].startswith("#")]
    if not 0 < len(lines) <= MAX_ROWS:
        raise InputError(f"the index file must list from 1 to {MAX_ROWS:,} samples", file=path)
    if lines[0][1][0].isdigit():
        raise InputError(
            "barcodes given as numbers need the table of deML's authors", "Give their sequences.", file=path
        )
    sides = 2 if 2 * sum(len(words) > 2 and _is_barcode(words[1]) for _, words in lines) > len(lines) else 1
    rows, descriptions, faults = [], {}, []
    for line, words in lines:
        if len(words) <= sides or not all(map(_is_barcode, words[:sides])):
            wanted = "two barcodes" if sides == 2 else "a barcode"
            faults.append(f"line {line}: expected {wanted} of up to {MAX_BARCODE_LENGTH} A, C, G or T, then a name")
            continue
        rows.append(SheetRow(words[sides], words[0].upper(), words[1].upper() if sides == 2 else "", line=line))
        descriptions[words[sides]] = " ".join(words[sides + 1 :])
    refuse(path, faults + name_faults({row.sample: row.line for row in rows}.items(), _RESERVED))
    for clash in barcode_clashes(rows):
        log.warning("%s, %s, so their reads will be in conflict.", path, clash)
    return rows, descriptions


def _is_barcode(word: str) -> bool:
    return len(word) <= MAX_BARCODE_LENGTH and set(word.upper()) <= set("ACGT")
