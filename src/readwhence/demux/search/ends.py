"""What the two ends of each molecule show: those of a long read, or the starts of a pair's mates."""

from typing import NamedTuple

import numpy as np

from readwhence.demux.search.probe import Probe
from readwhence.demux.search.window import FIRST, Window, edit_distance, fill, room_for_window, weigh
from readwhence.engine.arrays import Floats, Ints
from readwhence.engine.jit import kernel
from readwhence.formats.batch import Batch, Mates
from readwhence.formats.sheets import MAX_BARCODE_LENGTH

# Columns of `Ends.sites`. Positions count from the molecule's end inwards.
LEADER, BARCODE_START, BARCODE_END, FLANK_END, EDITS = range(5)


class Ends(NamedTuple):
    """[end, molecule], and then more."""

    likelihoods: Floats  # by barcode, relative to random bases
    unknown: Floats  # that of the flanks around any bases
    sites: Ints  # of the likeliest barcode

    def rows(self, which: slice | Ints) -> "Ends":
        return Ends(*(array[:, which] for array in self))


class _Place(NamedTuple):
    """Of a window in a read."""

    is_reverse: bool
    lead: int
    starts: int  # columns at which a barcode may start
    columns: int


@kernel
def _weigh_end(
    batch: Batch, place: _Place, probe: Probe, prior: Floats, window: Window, scratch: Ints, out: Ends
) -> None:
    for read in range(len(batch.fields)):
        fill(window, probe, batch, read, place.is_reverse, -place.lead, place.columns)
        out.unknown[read], site = weigh(window, probe, prior, place.columns, place.starts, out.likelihoods[read])
        row, origin = out.sites[read], FIRST + place.lead
        row[LEADER], row[EDITS] = site.barcode, edit_distance(window, probe, site, scratch)
        row[BARCODE_START], row[BARCODE_END] = site.start - origin, site.end - origin
        row[FLANK_END] = site.flank_end - origin


def weigh_ends(mates: Mates, probe: Probe, starts: Floats) -> Ends:
    """`starts` is [end, column]: the prior of a barcode's start, from `probe.lead` before the molecule's end."""
    size, columns = mates[0].size, starts.shape[1] + probe.tail
    ends = Ends(np.zeros((2, size, len(probe.codes))), np.zeros((2, size)), np.zeros((2, size, EDITS + 1), np.int64))
    window, scratch = room_for_window(probe, columns), np.empty(MAX_BARCODE_LENGTH + 1, np.int64)
    for end in np.flatnonzero(starts.any(axis=1)).tolist():
        prior = np.zeros_like(window.row)
        prior[FIRST : FIRST + starts.shape[1]] = starts[end]
        place = _Place(end == len(mates), probe.lead, starts.shape[1], columns)
        _weigh_end(mates[end % len(mates)], place, probe, prior, window, scratch, Ends(*(each[end] for each in ends)))
    return ends
