"""Sheets that give a Nanopore kit's barcodes by number, as MinKNOW's do."""

import re
from collections.abc import Callable, Sequence

from readwhence.errors import InputError
from readwhence.formats.kits import Kit, kit_named, kits_in
from readwhence.formats.staging import PathName
from readwhence.formats.tables import Record, refuse

_NUMBERED = re.compile(r"(?:barcode|bc|nb|rb|rbk)[ _-]?([0-9]{1,3})", re.IGNORECASE)
_BARE_NUMBER = re.compile(r"([0-9]{1,3})(?:\.0+)?")


def with_kit_barcodes(
    path: PathName, records: Sequence[Record], kit: Kit | None, kit_of_reads: Callable[[], Kit] | None
) -> tuple[list[Record], Kit | None]:
    """The records with sequences for numbers and with aliases as their names, and the kit if there is one."""
    stated = " ".join(dict.fromkeys(record.values["kit"] for record in records))
    if not kit and kits_in(stated):
        kit = kit_named(stated)
    if not kit and kit_of_reads and all(_NUMBERED.fullmatch(record.values["i7"]) for record in records):
        try:
            kit = kit_of_reads()
        except InputError as error:
            raise InputError(
                f"barcodes are given by number, not as sequences, and no kit is named; {error}", file=path
            ) from None
    changed, faults, has_aliases = [], [], any(record.values["alias"] for record in records)
    for line, values in records:
        sample, i7 = values["sample"] or values["alias"], values["i7"]
        if kit and (number := _NUMBERED.fullmatch(i7) or _BARE_NUMBER.fullmatch(i7)):
            # MinKNOW's sample_id is that of the whole pool.
            sample, i7 = values["alias"] if has_aliases else sample, kit.barcode(int(number[1]))
            if not i7:
                faults.append(f"line {line}: {kit.name} has no barcode {int(number[1])}")
        changed.append(Record(line, values | {"sample": sample, "i7": i7}))
    refuse(path, faults)
    return changed, kit
