"""The stretches that a user leaves out of a comparison, from a BED file."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np

from readwhence.engine.arrays import Ints, starts_of
from readwhence.errors import InputError
from readwhence.formats.staging import PathName
from readwhence.formats.tables import Row, read_rows
from readwhence.index.genome import Genome

_REMEDY = "A BED line is a contig as it is named in the VCF, a start counted from 0, and an end, in plain digits."


@dataclass(frozen=True)
class Mask:
    path: PathName
    checksum: str
    intervals: dict[str, list[tuple[int, int, int]]]  # by contig: start, end and line

    def on(self, genome: Genome) -> Ints:
        """[interval, (start, end)], along the genome's contigs laid end to end."""
        found = [np.zeros((0, 2), np.int64)]
        contigs = zip(genome.contig_names, genome.contig_lengths, starts_of(genome.contig_lengths), strict=False)
        for name, length, offset in contigs:
            for start, end, line in self.intervals.get(name, []):
                if end > length:
                    cause = f"the interval ends at {end:,}, but {name} of {genome.name} has {length:,} bases"
                    raise InputError(cause, "Use a mask made for this reference.", file=self.path, line=line)
                found.append(np.array([[start, end]]) + offset)
        return np.concatenate(found)


def _position(cell: str) -> int | None:
    """R writes 100000 as 1e+05."""
    return round(float(cell)) if re.fullmatch(r"\d{1,12}|\d(\.\d+)?[eE]\+0?\d", cell, re.ASCII) else None


def _is_remark(row: Row) -> bool:
    return row.cells[0].startswith("#") or row.cells[0].lower().split()[:1] in (["track"], ["browser"])


def read_mask(path: PathName) -> Mask:
    """Rows above the first interval that hold no number are taken for a title or a header."""
    intervals = defaultdict(list)
    for row in read_rows(path):
        if _is_remark(row):
            continue
        start, end = _position(row.cell(1)), _position(row.cell(2))
        if start is not None and end is not None and start <= end:
            intervals[row.cells[0]].append((start, end, row.line))
        elif intervals or row.cell(1)[:1].isdigit() or row.cell(2)[:1].isdigit():
            raise InputError("this line is not an interval", _REMEDY, file=path, line=row.line)
    if not intervals:
        raise InputError("the mask holds no interval", _REMEDY, file=path)
    content = "".join(f"{name}\t{start}\t{end}\n" for name in sorted(intervals) for start, end, _ in intervals[name])
    return Mask(Path(path), f"{crc32(content.encode()):08x}", dict(intervals))
