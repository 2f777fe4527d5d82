"""What a sheet says each cycle is: by OverrideCycles, or by the UMI settings of a v1 sheet."""

import re
from collections.abc import Mapping, Sequence

from readwhence.errors import InputError
from readwhence.formats.illumina.run_info import MAX_CYCLES, RunInfo
from readwhence.formats.read_structure import (
    BARCODE,
    READ_NAMES,
    SKIP,
    TEMPLATE,
    UMI,
    Segment,
    Structure,
    cycles,
    from_kinds,
    parse_override_cycles,
)
from readwhence.formats.tables import Row, simplified

_MATES = {"R1": "Read1", "R2": "Read2"}
_OF_EACH_MATE = ("UMILength", "UMIStartFromCycle", "StartFromCycle", "EndWithCycle")
UMI_SETTINGS = [simplified(mate + setting) for mate in _MATES.values() for setting in _OF_EACH_MATE]

_READS_SECTION = {"read1cycles": "R1", "index1cycles": "I1", "index2cycles": "I2", "read2cycles": "R2"}
_IS_FALSE = ("0", "false")


class Cycles:
    def __init__(self, reads_section: Sequence[Row], run: RunInfo | None, is_i5_reversed: bool) -> None:
        self._run, self._is_i5_reversed = run, is_i5_reversed
        self._lengths = {name: read.cycles for name, read in run.reads.items()} if run else _lengths(reads_section)
        self._sequenced = list(self._lengths) if run or any(len(row.cells) > 1 for row in reads_section) else []

    def structures(self, settings: Mapping[str, str]) -> tuple[Structure, ...]:
        """Of R1, R2, I1 and I2, in the order in which their cycles are read."""
        if text := settings.get("overridecycles"):
            by_name = parse_override_cycles(text, self._sequenced)
            self._check_against_run(text, by_name)
            if self._is_i5_reversed and "I2" in by_name:
                by_name["I2"] = _as_sequenced(by_name["I2"])
        else:
            by_name = {name: self._from_umi_settings(name, settings) for name in _MATES}
            inner = (read for read in (self._run.reads.values() if self._run else ()) if read.name not in _MATES)
            by_name |= {read.name: (Segment(TEMPLATE, read.cycles),) for read in inner if not read.is_index}
        return tuple(by_name.get(name, ()) for name in READ_NAMES)

    def keeping_umis(self, settings: Mapping[str, str]) -> tuple[int, ...]:
        """The reads. BCL Convert cuts a UMI out by default. bcl2fastq, whose settings a v1 sheet has, does not."""
        if settings.get("overridecycles") or not any(map(settings.get, UMI_SETTINGS)):
            return tuple(range(len(READ_NAMES))) if settings.get("trimumi", "").lower() in _IS_FALSE else ()
        if (settings.get("trimumi") or "0").lower() not in _IS_FALSE:
            return ()
        keeping = []
        for read, name in enumerate(_MATES):
            umi, template = map(set, self._spans(name, settings))
            if umi & template and umi - template:
                raise InputError(f"only part of the UMI of {name} is among its written cycles; set TrimUMI to 1")
            keeping += [read] if umi & template else []
        return tuple(keeping)

    def _check_against_run(self, text: str, by_name: Mapping[str, Structure]) -> None:
        described = {name: cycles(structure) for name, structure in by_name.items()}
        if self._run and described != self._lengths:
            own, real = (", ".join(f"{n} in {name}" for name, n in each.items()) for each in (described, self._lengths))
            raise InputError(f"OverrideCycles {text} has {own}, but {self._run.path.name} has {real}")
        if max(described.values()) > MAX_CYCLES:
            raise InputError(f"OverrideCycles {text} has over {MAX_CYCLES:,} cycles in a read")

    def _spans(self, name: str, settings: Mapping[str, str]) -> tuple[range, range]:
        """The cycles of a mate's UMI, and those that are written of it, counted from 0."""
        length = self._lengths.get(name, MAX_CYCLES)
        before = self._run.reads[name].first_cycle if self._run and name in self._lengths else 0

        def number(setting: str, default: int) -> int:
            text = settings.get(simplified(_MATES[name] + setting)) or str(default)
            value = int(text) if re.fullmatch("[0-9]{1,6}", text) else -1
            if value > length and setting != "UMILength":  # bcl2fastq counts these from the run's first cycle
                value -= before
            if not (0 if setting == "UMILength" else 1) <= value <= length:
                raise InputError(f"{_MATES[name]}{setting} is {text!r}, which is not within the read")
            return value

        umi_start = number("UMIStartFromCycle", 1) - 1
        umi = range(umi_start, min(umi_start + number("UMILength", 0), length))
        return umi, range(number("StartFromCycle", 1) - 1, number("EndWithCycle", length))

    def _from_umi_settings(self, name: str, settings: Mapping[str, str]) -> Structure:
        (umi, template), length = self._spans(name, settings), self._lengths.get(name, MAX_CYCLES)
        if not umi and len(template) == length:
            return ()
        structure = from_kinds(UMI if at in umi else TEMPLATE if at in template else SKIP for at in range(length))
        return structure if name in self._lengths else (*structure[:-1], Segment(structure[-1].kind, None))


def _lengths(reads_section: Sequence[Row]) -> dict[str, int]:
    """A v2 sheet names its reads, and a v1 sheet has a bare number for each mate."""
    named = {simplified(row.cells[0]): row.cell(1) for row in reads_section}
    texts = {name: named.get(key, "") for key, name in _READS_SECTION.items()}
    texts |= zip(_MATES, (row.cells[0] for row in reads_section if len(row.cells) == 1), strict=False)
    lengths = {name: int(text) for name, text in texts.items() if re.fullmatch("[0-9]{1,6}", text)}
    return {name: length for name, length in lengths.items() if 0 < length <= MAX_CYCLES}


def _as_sequenced(structure: Structure) -> Structure:
    """An i5 that is read backwards has its cycles listed in either order, as BCL Convert's versions differ.

    Spare cycles always follow the barcode, since the primer abuts it. A UMI changes sides.
    """
    if not cycles(structure, BARCODE) or (structure[0].kind == BARCODE and not cycles(structure, UMI + TEMPLATE)):
        return structure
    return structure[::-1]
