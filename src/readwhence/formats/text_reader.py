"""What FASTQ and FASTA reads have in common: a file holds either single reads or interleaved pairs."""

import numpy as np

from readwhence.errors import InputError
from readwhence.formats.batch import NAME, Batch, Mates
from readwhence.formats.read_names import UNNUMBERED, neighbours_of
from readwhence.formats.records import RecordCutter
from readwhence.formats.stream import Stream

_RECORDS_THAT_SHOW_PAIRING = 32
_SEPARATE_ORPHANS = "Keep pairs and single reads in separate files; BBTools' repair.sh separates them."


class TextReader:
    """The first records decide whether the file is interleaved, and all the others must bear that out."""

    def __init__(self, stream: Stream, cutter: RecordCutter, may_be_paired: bool) -> None:
        self._stream, self._cutter, self._may_be_paired = stream, cutter, may_be_paired
        self.is_paired = may_be_paired and neighbours_of(self._first_records()).are_mostly_pairs

    def _first_records(self) -> Batch:
        return Batch(*self._cutter.look(_RECORDS_THAT_SHOW_PAIRING)[:2])

    def take(self, count: int | None = None) -> Mates:
        """One batch of single reads, or two of mates."""
        if self.is_paired:
            return self._take_pairs(count)
        batch = Batch(*self._cutter.take(count))
        if self._may_be_paired:
            self._refuse_pairs(batch)
        return (batch,)

    def _take_pairs(self, count: int | None) -> Mates:
        data, fields, size = self._cutter.look(count and 2 * count)
        if len(fields) == 1:
            data, fields, size = self._cutter.look(2)
        if len(fields) > 1 and len(fields) % 2:  # the last record waits for its mate
            fields, size = fields[:-1], fields[-1, NAME] - 1  # a record starts with @ or >
        batch = Batch(data, fields)
        numbers, is_mate_of_next = neighbours_of(batch)
        starts = np.arange(0, batch.size, 2)
        if len(orphans := starts[~is_mate_of_next[starts]]):
            raise InputError(
                f"the file holds interleaved pairs, but read {batch.name(orphans[0])} has no mate next to it",
                _SEPARATE_ORPHANS,
                file=self._stream.name,
                record=self._stream.records + int(orphans[0]) + 1,
            )
        self._stream.advance(size, batch.size)
        is_swapped = (numbers[starts] > numbers[starts + 1]) & (numbers[starts + 1] != UNNUMBERED)
        return batch.rows(starts + is_swapped), batch.rows(starts + ~is_swapped)

    def _refuse_pairs(self, batch: Batch) -> None:
        """A name may come twice by accident, so mates without read numbers count only if they are the rule."""
        neighbours = neighbours_of(batch)
        starts = neighbours.pair_starts
        starts = starts[starts < batch.size - 2]  # the next batch may start with a third record of that name
        if not (batch.size >= _RECORDS_THAT_SHOW_PAIRING and neighbours.are_mostly_pairs):
            starts = starts[(neighbours.numbers[starts] == 1) & (neighbours.numbers[starts + 1] == 2)]
        if len(starts):
            raise InputError(
                f"the file starts with single reads, but read {batch.name(starts[0])} is followed by its mate",
                _SEPARATE_ORPHANS,
                file=self._stream.name,
                record=self._stream.records - batch.size + int(starts[0]) + 1,
            )
