"""The mapper: a reference and a model, applied to one batch at a time from any thread."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints, ranges, starts_of
from readwhence.engine.jit import kernel
from readwhence.engine.lazy import lazy
from readwhence.errors import InputError
from readwhence.formats.batch import BASES, LENGTH, QUALITIES, Batch, Mates
from readwhence.hmm.context_align import Costs
from readwhence.hmm.model import Model
from readwhence.hmm.paper import UNUSED_TABLES
from readwhence.hmm.reads import Reads, encode_read, room_for
from readwhence.mapping.chains import NONE, room_for_chains
from readwhence.mapping.ends import clip_doubtful_ends
from readwhence.mapping.fragments import VERDICT, Verdicts, place_fragments
from readwhence.mapping.hits import HIT, HIT_COUNT, OVERFLOWED, STEP_COUNT, Hits, make_aligner, room_for_hits
from readwhence.mapping.reference import Reference

MAX_READ_LENGTH = 5_000_000

_ALIGNMENTS_AT_ONCE = 1 << 18  # reads times genomes; each takes some 120 bytes
_BASES_PER_ALIGNMENT = 400  # a longer read counts as several, for the steps of its path
_FIRST_ANCHOR_ROOM, _SPARE_HITS = 1 << 18, 8192
_GROWTH = 4


class BestAlignments(NamedTuple):
    """Each read's primary hit in its fragment's likeliest genome."""

    reads: Reads
    hits: Ints  # of HIT, [fragment, mate]; all zeros for a read that is unmapped
    steps: Ints  # of those hits
    gq: Floats  # [fragment]


class Placed(NamedTuple):
    reads: Reads
    hits: Hits
    verdicts: Verdicts

    def best_hits(self) -> Ints:
        """[fragment, mate]: the primary in the likeliest genome, or NONE."""
        genomes = self.verdicts.table["genome"]
        return np.where(genomes[:, None] == NONE, NONE, self.verdicts.primaries[np.arange(len(genomes)), :, genomes])

    def best_alignments(self) -> BestAlignments:
        numbers = self.best_hits()
        best = self.hits.table[numbers[numbers != NONE]]
        steps = self.hits.steps[ranges(best["first_step"], best["steps"])]
        best["first_step"] = starts_of(best["steps"])[:-1]
        hits = np.zeros(numbers.shape, HIT)
        hits[numbers != NONE] = best
        return BestAlignments(self.reads, hits, steps, self.verdicts.table["quality"])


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
        self._anchor_room = _FIRST_ANCHOR_ROOM  # grows as reads need it; results do not depend on it

    @lazy
    def _end_costs(self) -> Costs:
        return self.model.context.at_variant().costs()

    def place(self, mates: Mates, *, clip_ends: bool = False) -> Placed:
        """Align a batch to every genome. Memory grows with reads times genomes: see `parts`."""
        reads, reference = encode(mates), self.reference
        fragments, genomes = mates[0].size, len(reference.genomes)
        longest = int(np.diff(reads.bounds).max(initial=0))
        aligner = make_aligner(*self._tables, longest)
        verdicts = Verdicts(
            np.empty(fragments, VERDICT),
            np.empty((fragments, genomes)),
            np.empty((fragments, genomes)),
            np.empty((fragments, len(mates), genomes), np.int32),
        )
        hit_room = 2 * len(reads.bounds) * (genomes + 1) + _SPARE_HITS
        step_room = len(reads.codes) + 4 * longest + hit_room
        while True:
            hits = room_for_hits(hit_room, step_room, genomes)
            chains = room_for_chains(longest, genomes, self._anchor_room)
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
            if chains.needs_room[0]:
                self._anchor_room = max(self._anchor_room, _GROWTH * len(chains.anchors))
                continue
            if clip_ends and not hits.state[OVERFLOWED]:
                clip_doubtful_ends(self._end_costs, reads, reference.strands, hits, verdicts)
            if not hits.state[OVERFLOWED]:
                table, steps = hits.table[: hits.state[HIT_COUNT]], hits.steps[: hits.state[STEP_COUNT]]
                return Placed(reads, hits._replace(table=table, steps=steps), verdicts)
            if hits.state[HIT_COUNT] == hit_room:
                hit_room *= _GROWTH
            else:
                step_room *= _GROWTH

    def parts(self, mates: Mates) -> Iterator[Mates]:
        """A batch, cut so that placing one part takes the same memory however many genomes there are."""
        alignments = sum(int(batch.fields[:, LENGTH].max(initial=0)) // _BASES_PER_ALIGNMENT + 1 for batch in mates)
        size = max(_ALIGNMENTS_AT_ONCE // (len(self.reference.genomes) * alignments), 1)
        if mates[0].size <= size:
            yield mates
            return
        for start in range(0, mates[0].size, size):
            yield tuple(batch.rows(slice(start, start + size)) for batch in mates)

    def best_alignments(self, mates: Mates, *, clip_ends: bool = False) -> list[BestAlignments]:
        """For each part of a batch, only what concerns the likeliest genomes."""
        return [self.place(part, clip_ends=clip_ends).best_alignments() for part in self.parts(mates)]
