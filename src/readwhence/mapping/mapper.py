"""The mapper: a reference and a model, applied to one batch at a time from any thread."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Ints
from readwhence.engine.jit import kernel
from readwhence.errors import InputError
from readwhence.formats.batch import BASES, LENGTH, QUALITIES, Batch, Mates
from readwhence.hmm.model import Model
from readwhence.hmm.paper import UNUSED_TABLES
from readwhence.hmm.reads import Reads, encode_read, room_for
from readwhence.mapping.chains import NONE, room_for_chains
from readwhence.mapping.fragments import VERDICT, Verdicts, place_fragments
from readwhence.mapping.hits import HIT, HIT_COUNT, OVERFLOWED, STEP_COUNT, Hits, make_aligner
from readwhence.mapping.reference import Reference

MAX_READ_LENGTH = 5_000_000


class Placed(NamedTuple):
    reads: Reads
    hits: Hits
    verdicts: Verdicts

    def best_hits(self) -> Ints:
        """[fragment, mate]: the primary in the likeliest genome, or NONE."""
        genomes = self.verdicts.table["genome"]
        return np.where(genomes[:, None] == NONE, NONE, self.verdicts.primaries[np.arange(len(genomes)), :, genomes])


@kernel
def _encode(first: Batch, last: Batch, mates: int, reads: Reads) -> None:
    for read in range(len(reads.bounds)):
        batch = last if read % mates else first
        fields = batch.fields[read // mates]
        encode_read(reads, read, batch.data, fields[BASES], fields[QUALITIES])


def encode(mates: Mates) -> Reads:
    lengths = np.column_stack([batch.fields[:, LENGTH] for batch in mates]).ravel()
    if lengths.max(initial=0) > MAX_READ_LENGTH:
        name = mates[0].name(int(lengths.argmax()) // len(mates))
        raise InputError(f"read {name} is over the limit of {MAX_READ_LENGTH:,} bases", "Split or remove it.")
    reads = room_for(lengths)
    _encode(mates[0], mates[-1], len(mates), reads)
    return reads


class Mapper:
    def __init__(self, reference: Reference, model: Model) -> None:
        self.reference, self.model = reference, model
        self._tables = model.context.costs(), model.paper.tables() if model.paper else UNUSED_TABLES

    def place(self, mates: Mates) -> Placed:
        reads, reference = encode(mates), self.reference
        fragments, genomes = mates[0].size, len(reference.genomes)
        longest = int(np.diff(reads.bounds).max(initial=0))
        aligner, chains = make_aligner(*self._tables, longest), room_for_chains(longest, genomes)
        verdicts = Verdicts(
            np.empty(fragments, VERDICT),
            np.empty((fragments, genomes)),
            np.empty((fragments, genomes)),
            np.empty((fragments, len(mates), genomes), np.int32),
        )
        hit_room, step_room = (2 * len(reads.bounds) + 1024) * (genomes + 1), len(reads.codes) + 4 * longest
        while True:
            hits = Hits(np.empty(hit_room, HIT), np.empty(step_room, np.uint32), np.zeros(4, np.int64))
            place_fragments(
                aligner,
                reads,
                reference.strands,
                reference.seeds,
                self.model.inserts,
                chains,
                hits,
                verdicts,
                np.empty(len(mates), np.int64),
            )
            if not hits.state[OVERFLOWED]:
                table, steps = hits.table[: hits.state[HIT_COUNT]], hits.steps[: hits.state[STEP_COUNT]]
                return Placed(reads, Hits(table, steps, hits.state), verdicts)
            hit_room, step_room = 4 * hit_room, 4 * step_room
