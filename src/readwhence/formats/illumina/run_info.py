"""RunInfo.xml: the instrument, the flow cell, and which cycles make each read."""

import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from readwhence.errors import InputError
from readwhence.formats.staging import PathName

RUN_INFO = "RunInfo.xml"
MAX_CYCLES = 2000

_MAX_BYTES = 16 << 20
_LONGEST_FIELD = 64  # of a read's name


class RunRead(NamedTuple):
    name: str  # R1, R2, I1 or I2
    first_cycle: int  # counted from 0, over the whole run
    cycles: int
    is_index: bool  # as the file marks it


class RunInfo(NamedTuple):
    path: Path
    run_id: str
    name_prefix: str  # of every read: instrument:run:flow cell
    reads: dict[str, RunRead]  # by name, in the order in which they were sequenced
    is_i5_reversed: bool | None  # None if the file does not say
    lanes: int  # 0 if the file does not say
    tiles: dict[int, list[int]]  # by lane, where the file lists them

    @property
    def cycles(self) -> int:
        return sum(read.cycles for read in self.reads.values())


def read_run_info(folder_or_file: PathName) -> RunInfo:
    path = Path(folder_or_file, RUN_INFO) if Path(folder_or_file).is_dir() else Path(folder_or_file)
    if not path.is_file():
        raise InputError("the file is missing", "Name the top folder of the run, which holds Data.", file=path)
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{RUN_INFO} may hold at most {_MAX_BYTES >> 20} MiB", file=path)
    try:
        return _run_info(path, ElementTree.parse(path).getroot())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        remedy = "Copy it from the instrument again."
        raise InputError(f"this does not describe a run ({error})", remedy, file=path) from error


def _run_info(path: Path, root: ElementTree.Element) -> RunInfo:
    run, layout = root.find("Run"), root.find("Run/FlowcellLayout")
    elements = sorted(root.findall("Run/Reads/Read"), key=lambda read: int(read.get("Number", 0)))
    elements = [read for read in elements if int(read.get("NumCycles", ""))]
    if run is None or not elements:
        raise ValueError("it lists no reads")
    reads, first_cycle = {}, 0
    for name, element in zip(_read_names(elements), elements, strict=True):
        reads[name] = RunRead(name, first_cycle, int(element.attrib["NumCycles"]), _is_index(element))
        first_cycle += reads[name].cycles
        if reads[name].cycles < 0 or first_cycle > MAX_CYCLES:
            raise ValueError(f"a run has from 1 to {MAX_CYCLES:,} cycles")
    stated = elements[list(reads).index("I2")].get("IsReverseComplement") if "I2" in reads else None
    is_reversed = None if stated is None else stated.upper() == "Y"
    tiles: dict[int, list[int]] = {}
    for tile in run.iterfind("FlowcellLayout//Tile"):
        lane, number = map(int, (tile.text or "").split("_"))
        tiles.setdefault(lane, []).append(number)
    fields = run.findtext("Instrument"), run.get("Number"), run.findtext("Flowcell")
    prefix = ":".join(re.sub(r"[^!-~]|[:@]", "_", (field or "").strip()[:_LONGEST_FIELD]) or "0" for field in fields)
    lanes = 0 if layout is None else int(layout.get("LaneCount", 0))
    return RunInfo(path, run.get("Id", ""), prefix, reads, is_reversed, lanes, tiles)


def _is_index(read: ElementTree.Element) -> bool:
    return read.get("IsIndexedRead", "N").upper() == "Y"


def _read_names(elements: list[ElementTree.Element]) -> list[str]:
    """Of three or four reads that are not marked as indices, the inner ones get the names left over."""
    templates = [read for read in elements if not _is_index(read)]
    mates = templates[:1] + templates[1:][-1:]
    indices = [*filter(_is_index, elements), *templates[1:-1]]
    if not mates or len(indices) > 2:
        raise ValueError("a run has one or two reads, and at most two index reads")
    return [f"R{mates.index(read) + 1}" if read in mates else f"I{indices.index(read) + 1}" for read in elements]
