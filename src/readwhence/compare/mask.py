"""The stretches that a user leaves out of a comparison, from a BED file."""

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

_REMEDY = "A BED line is a contig as it is named in the VCF, a start counted from 0, and an end."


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
            # A name that is shared by genomes of the database has the genome's own before it.
            for start, end, line in self.intervals.get(name) or self.intervals.get(name.rpartition(":")[2], []):
                if end > length:
                    cause = f"the interval ends at {end:,}, but {name} of {genome.name} has {length:,} bases"
                    raise InputError(cause, "Use a mask made for this reference.", file=self.path, line=line)
                found.append(np.array([[start, end]]) + offset)
        return np.concatenate(found)


def _is_interval(row: Row) -> bool:
    return row.cell(1).isdecimal() and row.cell(2).isdecimal()


def _is_remark(row: Row) -> bool:
    return row.cells[0].startswith("#") or row.cells[0].lower().split()[:1] in (["track"], ["browser"])


def read_mask(path: PathName) -> Mask:
    """Rows above the first interval that hold no number are taken for a title or a header."""
    intervals = defaultdict(list)
    for row in read_rows(path):
        if _is_remark(row):
            continue
        if _is_interval(row) and int(row.cells[1]) <= int(row.cells[2]):
            intervals[row.cells[0]].append((int(row.cells[1]), int(row.cells[2]), row.line))
        elif intervals or any(character.isdigit() for character in row.cell(1)):
            raise InputError("this line is not an interval", _REMEDY, file=path, line=row.line)
    if not intervals:
        raise InputError("the mask holds no interval", _REMEDY, file=path)
    content = "".join(f"{name}\t{start}\t{end}\n" for name in sorted(intervals) for start, end, _ in intervals[name])
    return Mask(Path(path), f"{crc32(content.encode()):08x}", dict(intervals))
