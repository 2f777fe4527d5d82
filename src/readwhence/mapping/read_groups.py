"""The read groups of a mapping."""

import re
from typing import NamedTuple

from readwhence.errors import InputError
from readwhence.formats import bam

_EXAMPLE = r"Write it as for bwa mem -R, such as '@RG\tID:run1\tSM:patient7'."


class ReadGroups(NamedTuple):
    lines: list[str]  # of the header
    default: str  # the ID for reads that have no group; empty if none can be chosen for them
    are_inherited: bool  # whether reads keep the groups that they have in the input


def new_group(sample: str, platform: str | None) -> ReadGroups:
    return ReadGroups([bam.header_line("@RG", ID=sample, SM=sample, PL=platform)], bam.printable(sample), False)


def given_group(text: str) -> ReadGroups:
    r"""One group for all reads, from an @RG line whose tabs may be written as \t."""
    line = text.replace(r"\t", "\t")
    if not re.fullmatch(r"@RG(\t[A-Za-z][A-Za-z0-9]:[ -~]+)+", line):
        raise InputError(f"the read group {text!r} is not @RG followed by KEY:value fields in ASCII", _EXAMPLE)
    fields = _fields(line)
    if "ID" not in fields or len(fields) < line.count("\t"):
        raise InputError("the read group must have an ID, and no key twice", _EXAMPLE)
    return ReadGroups([line], fields["ID"], False)


def inherited_groups(lines: list[str], sample: str | None, platform: str | None) -> ReadGroups:
    """The groups of a BAM input. A sample or platform that the user names replaces theirs."""
    stated = {key: bam.printable(value) for key, value in {"SM": sample, "PL": platform}.items() if value}
    groups = [_fields(line) | stated for line in lines]
    lines = ["\t".join(["@RG", *map(":".join, group.items())]) for group in groups]
    return ReadGroups(lines, groups[0].get("ID", "") if len(groups) == 1 else "", True)


def _fields(line: str) -> dict[str, str]:
    return dict(re.findall(r"\t(\w\w):([^\t]*)", line))
