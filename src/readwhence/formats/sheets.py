"""Sample sheets: which barcodes, in which lanes, belong to each sample."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from readwhence.errors import InputError
from readwhence.formats.illumina.run_info import RunInfo
from readwhence.formats.kit_sheets import with_kit_barcodes
from readwhence.formats.kits import Kit
from readwhence.formats.read_structure import BARCODE, I1, I2, Structure, barcode_start, cycles, has_barcode
from readwhence.formats.sheet_settings import SheetSettings, read_settings
from readwhence.formats.sheet_tables import BARCODES, cloud_records, sample_records, sections_of
from readwhence.formats.staging import PathName
from readwhence.formats.tables import Record, read_rows, refuse

UNDETERMINED = "Undetermined"
UNKNOWN = "."  # among the letters of a barcode, a cycle that is no part of it
ANY_LANE = 0
MAX_LANE = 16
MAX_BARCODE_LENGTH = 32
MAX_ROWS = 200_000
_MAX_NAME_BYTES = 200

_NO_BARCODE = re.compile(r"[-.]|N/?A|NONE|NULL|NOINDEX")
_EVERY_LANE = ("", "*", "all")
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^[-.=+@]')


class SheetRow(NamedTuple):
    """A row without barcodes has its lane to itself."""

    sample: str
    i7: str
    i5: str = ""
    lane: int = ANY_LANE
    line: int = 0
    project: str = ""
    offsets: tuple[int, int] = (0, 0)  # the cycles that OverrideCycles puts before the i7, and before the i5
    room: tuple[int, int] = (MAX_BARCODE_LENGTH, MAX_BARCODE_LENGTH)  # the cycles that it gives each
    library: int = 0  # its place in the settings' libraries

    @property
    def barcode(self) -> str:
        return f"{self.i7}+{self.i5}" if self.i5 else self.i7


@dataclass(frozen=True)
class Sheet:
    path: PathName | None  # None if the samples are a kit's barcodes
    rows: list[SheetRow]
    settings: SheetSettings
    is_ion_torrent: bool
    projects: dict[str, str]  # of the samples that have one
    kit: Kit | None = None

    @property
    def samples(self) -> list[str]:
        return list(dict.fromkeys(row.sample for row in self.rows))

    def rows_of_lane(self, lane: int | None) -> list[SheetRow]:
        """All of them, if the lane is unknown or has none."""
        return [row for row in self.rows if row.lane in (ANY_LANE, lane or row.lane)] or self.rows


def sheet_of_kit(kit: Kit) -> Sheet:
    rows = [SheetRow(name, barcode, line=line) for line, (barcode, name) in enumerate(kit.barcode_names.items(), 1)]
    settings, _ = read_settings({}, [Record(0, defaultdict(str))], None, [])  # as of a sheet that states none
    return Sheet(None, rows, settings, False, {}, kit)


def read_sheet(
    path: PathName, run: RunInfo | None = None, kit: Kit | None = None, kit_of_reads: Callable[[], Kit] | None = None
) -> Sheet:
    """A sheet that is safe to demultiplex with, for this run if it is given. Every fault is reported at once.

    Barcodes that it gives by number are those of `kit`, or else of the kit that it names, or else of `kit_of_reads`.
    """
    sections = sections_of(read_rows(path))
    records = sample_records(path, sections)
    if not 0 < len(records) <= MAX_ROWS:
        cause = f"the sheet has over {MAX_ROWS:,} rows" if records else "the sheet lists no samples"
        raise InputError(cause, file=path)
    faults: list[str] = []
    records, kit = with_kit_barcodes(path, records, kit, kit_of_reads)
    settings, libraries = read_settings(sections, records, run, faults)
    rows = [row for record in records for row in _sheet_rows(record, settings, libraries[record.line], faults)]
    faults += name_faults({row.sample: row.line for row in rows}.items())
    in_cloud = cloud_records(path, sections)
    faults += _project_clashes(records) or _project_clashes(in_cloud)
    if run and not faults:
        faults += _misfits(rows, run)
    refuse(
        path,
        faults
        + _shared_lanes(rows, len(records))
        + _lacking_i7(rows, settings)
        + barcode_clashes(row for row in rows if row.barcode),
    )
    return Sheet(path, rows, settings, bool(records[0].values["ion_name"]), _projects([*records, *in_cloud]), kit)


def _projects(records: Iterable[Record]) -> dict[str, str]:
    """Each is spelled as it first is, since some file systems ignore case."""
    projects: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for _, values in records:
        if project := values["project"]:
            projects.setdefault(values["sample"], spellings.setdefault(project.casefold(), project))
    return projects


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


def _barcodes(values: dict[str, str]) -> list[str]:
    """The i7 and the i5. N pads a barcode to the length of others."""
    i7, i5 = ("" if _NO_BARCODE.fullmatch(text := values[side].upper()) else text for side in ("i7", "i5"))
    if not i5 and BARCODES.fullmatch(i7):
        i7, _, i5 = re.sub("[+_]", "-", i7).partition("-")
    if values["ion_name"]:
        i7 += values["adapter"].upper()
    return [barcode.rstrip("N") for barcode in (i7, i5)]


def _lanes(text: str) -> list[int]:
    """Empty if the text is no list of lanes and ranges of them."""
    if text.lower() in _EVERY_LANE:
        return [ANY_LANE]
    lanes: list[int] = []
    for part in re.split(r"[\s,;+]+", re.sub(r"\s*-\s*", "-", re.sub(r"\.0+$", "", text))):
        span = re.fullmatch("([0-9]{1,3})(?:-([0-9]{1,3}))?", part)
        if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]) <= MAX_LANE:
            return []
        lanes += range(int(span[1]), int(span[2] or span[1]) + 1)
    return lanes


def _sheet_rows(record: Record, settings: SheetSettings, library: int, faults: list[str]) -> Iterator[SheetRow]:
    values, where = record.values, f"line {record.line}"
    barcodes, lanes = _barcodes(values), _lanes(values["lane"])
    if bad := [barcode for barcode in barcodes if not re.fullmatch("N*[ACGT]*", barcode)]:
        faults.append(f"{where}: barcode {bad[0]!r} must be a sequence of A, C, G and T")
    elif max(map(len, barcodes)) > MAX_BARCODE_LENGTH:
        faults.append(f"{where}: a barcode may have at most {MAX_BARCODE_LENGTH} bases")
    elif not lanes:
        faults.append(f"{where}: lane {values['lane']!r} must be a number from 1 to {MAX_LANE}")
    else:
        structures = settings.libraries[library].structures
        i7, i5 = _as_far_as_sequenced([barcode.replace("N", UNKNOWN) for barcode in barcodes], structures)
        offsets = barcode_start(structures[I1]), barcode_start(structures[I2])
        first, second = (cycles(structures[read], BARCODE) or MAX_BARCODE_LENGTH for read in (I1, I2))
        for lane in lanes:
            project = values["project"].casefold()
            yield SheetRow(values["sample"], i7, i5, lane, record.line, project, offsets, (first, second), library)


def _as_far_as_sequenced(barcodes: Sequence[str], structures: Sequence[Structure]) -> tuple[str, str]:
    """A barcode does not count if OverrideCycles gives its index read no index cycles."""
    i7, i5 = barcodes
    lacks_i7, lacks_i5 = (bool(structures[read]) and not has_barcode(structures[read]) for read in (I1, I2))
    if any(map(has_barcode, structures[:I1])) or (lacks_i7 and lacks_i5):
        return i7, i5
    if lacks_i7:
        return "", i5 or i7
    return i7, "" if lacks_i5 else i5


def _shared_lanes(rows: Sequence[SheetRow], records: int) -> list[str]:
    """A row without barcodes would take every read of its lane. `records` counts the faulty rows too."""
    lines: dict[int, set[int]] = {lane: set() for lane in range(MAX_LANE + 1)}
    for row in rows:
        lines[row.lane].add(row.line)
    faults = (
        f"line {row.line}: {row.sample!r} has no barcode, but is not alone in its lane"
        for row in rows
        if not row.barcode and (len(lines[row.lane]) + len(lines[ANY_LANE]) if row.lane else records) > 1
    )
    return list(dict.fromkeys(faults))


def _lacking_i7(rows: Sequence[SheetRow], settings: SheetSettings) -> list[str]:
    """Beside samples that have an i7, an empty cell is more likely a slip, unless OverrideCycles agrees with it."""
    lanes = {row.lane for row in rows if row.i7}
    faults = []
    for row in rows:
        stated = settings.libraries[row.library].structures[I1]
        has_neighbours = bool(lanes & {row.lane, ANY_LANE} if row.lane else lanes)
        if row.i5 and not row.i7 and has_neighbours and (not stated or has_barcode(stated)):
            faults.append(f"line {row.line}: {row.sample!r} has no i7, unlike other samples of its lane")
    return list(dict.fromkeys(faults))


def _misfits(rows: Sequence[SheetRow], run: RunInfo) -> list[str]:
    lanes = max(run.lanes, *run.tiles, 0)
    beyond = (row for row in rows if 0 < lanes < row.lane)
    return [f"line {row.line}: the run has no lane {row.lane}, going by {run.path.name}" for row in beyond]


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
