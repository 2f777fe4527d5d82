"""The read batch, which carries reads through every stage."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import SLACK, Bytes, Ints, starts_of

# Columns of Batch.fields. All but LENGTH and FLAG are offsets into Batch.data.
NAME, NAME_END, COMMENT_END, BASES, QUALITIES, LENGTH, TAGS, TAGS_END, FLAG = range(9)
FIELD_COUNT = 9
_OFFSETS = [NAME, NAME_END, COMMENT_END, BASES, QUALITIES, TAGS, TAGS_END]

NO_QUALITY = 32  # BAM's 0xff plus 33: stands for every quality of a read that has none
HARD_CLIPPED = 1 << 16  # in FLAG, above SAM's bits: an aligner cut bases off the read
MAX_RECORD_BYTES = 64 << 20
MAX_NAME_LENGTH = 254  # SAM's limit


class Batch(NamedTuple):
    """Reads in sequencing orientation. Bases are letters and qualities are Phred+33.

    A FASTQ header, without its @, is data[NAME:COMMENT_END]; the name ends at its first blank. A read from
    BAM has no comment, but has its FLAG and its binary tags.
    """

    data: Bytes  # followed by at least SLACK spare bytes
    fields: Ints  # int64 [read, column]

    @property
    def size(self) -> int:
        return len(self.fields)

    def rows(self, which: slice | Ints) -> "Batch":
        """Some of the reads, over the same buffer."""
        return Batch(self.data, np.ascontiguousarray(self.fields[which]))

    def name(self, read: int) -> str:
        return self.data[self.fields[read, NAME] : self.fields[read, NAME_END]].tobytes().decode(errors="replace")


Mates = tuple[Batch, ...]  # the batches of files read in step: row r of each is of the same cluster


def join_batches(batches: Sequence[Batch]) -> Batch:
    fields = np.concatenate([np.empty((0, FIELD_COUNT), np.int64), *(batch.fields for batch in batches)])
    starts = starts_of([len(batch.data) for batch in batches])[:-1]
    fields[:, _OFFSETS] += np.repeat(starts, [batch.size for batch in batches])[:, None]
    return Batch(np.concatenate([*(batch.data for batch in batches), np.zeros(SLACK, np.uint8)]), fields)
