"""Each cluster's sample: by the model, by a cap on mismatches, or by its lane alone."""

from typing import NamedTuple

import numpy as np

from readwhence.demux.indices import IndexReads
from readwhence.demux.learner import Learner
from readwhence.demux.mismatches import apply_caps
from readwhence.demux.model import Model
from readwhence.demux.pool import NO_SAMPLE, Pool
from readwhence.demux.posterior import ASSIGNED, CALL_COLUMNS, FATE, I5_OVERHANG, I7_OVERHANG, PAIR, SAMPLE
from readwhence.demux.settings import DemuxSettings
from readwhence.engine.arrays import Flags, Ints
from readwhence.engine.workers import Workers


class Calls(NamedTuple):
    """What the model makes of a batch. It sees only the clusters of lanes that have barcodes."""

    reads: IndexReads
    model: Model
    calls: Ints


class Assigner:
    """A batch goes through `call`, then `review` in its turn, and then `decide`."""

    def __init__(self, pool: Pool, first: IndexReads, settings: DemuxSettings, workers: Workers) -> None:
        self._caps = settings.caps
        owners = (
            pool.owner[:, pool.pair_number["", ""]]
            if ("", "") in pool.pair_number
            else np.full(len(pool.owner), NO_SAMPLE)
        )
        self._sole_owners = owners[pool.group_of_lane]  # [lane]: the sample that has no barcode there, if any
        self.learner = Learner(pool, self._with_barcodes(first), settings.min_probability, workers)

    def call(self, reads: IndexReads) -> Calls:
        reads = self._with_barcodes(reads)
        return Calls(reads, *self.learner.call(reads))

    def review(self, called: Calls) -> Calls:
        return Calls(called.reads, *self.learner.review(*called)) if called.reads.size else called

    def decide(self, reads: IndexReads, called: Calls) -> Ints:
        """The calls of all the batch's clusters."""
        if self._caps:
            apply_caps(called.model, called.reads, self._caps, called.calls)
        if called.reads.size == reads.size:
            return called.calls
        pool, calls = called.model.pool, np.zeros((reads.size, CALL_COLUMNS), np.int64)
        calls[:, FATE], calls[:, SAMPLE], calls[:, PAIR] = (
            ASSIGNED,
            self._sole_owners[reads.lanes],
            pool.pair_number["", ""],
        )
        calls[:, [I7_OVERHANG, I5_OVERHANG]] = np.negative(pool.layout.widths)  # no inline barcode is to be cut off
        calls[self._has_barcodes(reads)] = called.calls
        return calls

    def _has_barcodes(self, reads: IndexReads) -> Flags:
        return np.asarray(self._sole_owners[reads.lanes] == NO_SAMPLE)

    def _with_barcodes(self, reads: IndexReads) -> IndexReads:
        has_barcodes = self._has_barcodes(reads)
        return reads if has_barcodes.all() else reads.rows(np.flatnonzero(has_barcodes))
