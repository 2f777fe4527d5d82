"""Mapping sequences that are already in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from readwhence.engine.arrays import Array
from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.formats.batch import Mates
from readwhence.formats.fastq import batch_of
from readwhence.formats.staging import PathName
from readwhence.hmm.kinds import DEFAULT_KIND
from readwhence.hmm.model import Model
from readwhence.index.database import Database, open_database
from readwhence.mapping.header import contig_names
from readwhence.mapping.hits import HIT
from readwhence.mapping.mapper import Mapper
from readwhence.mapping.reference import STRAND_START, prepare
from readwhence.mapping.training import given_or_learned

_BASES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Placements:
    """Columns with one item for each sequence: `pandas.DataFrame(vars(placements))` is the table.

    An unmapped sequence has None for its genome and contig, and zeros elsewhere.
    """

    genome: Array
    gq: Array
    contig: Array
    start: Array  # from 0, on the forward strand
    end: Array
    is_reverse: Array
    mapq: Array
    score: Array  # log likelihood over random sequence, in nats


def map_sequences(
    db: Database | PathName,
    sequences: Sequence[str],
    qualities: Sequence[str] | None = None,
    *,
    model: Model | PathName | None = None,
    kind: str = DEFAULT_KIND,
    threads: int | None = None,
) -> Placements:
    """Place single reads. `qualities` are Phred+33 strings; without them, error rates are learned all the same."""
    if isinstance(sequences, str) or (qualities is not None and len(qualities) != len(sequences)):
        raise InputError("give a list of sequences, and as many quality strings or none")
    step = max(_BASES_AT_ONCE * len(sequences) // (sum(map(len, sequences)) + 1), 1)
    parts = [slice(start, start + step) for start in range(0, len(sequences), step)]

    def batch(part: slice) -> Mates:
        return (batch_of(list(sequences[part]), None if qualities is None else list(qualities[part])),)

    with Workers(threads) as workers:
        reference = prepare(open_database(db, threads), workers)
        mapper = Mapper(reference, given_or_learned(model, kind, reference, map(batch, parts), workers))
        placed = list(chain.from_iterable(workers.line(parts, batch, partial(mapper.best_alignments, clip_ends=True))))
    hits = np.concatenate([np.zeros(0, HIT), *(part.hits[:, 0] for part in placed)])
    gq = np.concatenate([np.zeros(0, np.float32), *(part.gq for part in placed)])
    strands, is_mapped = reference.strands, hits["end"] > 0
    is_reverse = hits["strand"] >= len(reference.contigs)
    contigs = np.where(is_reverse, len(strands.table) - 1 - hits["strand"], hits["strand"])
    start = np.where(is_reverse, len(strands.bases) - hits["end"], hits["start"]) - strands.table[contigs, STRAND_START]

    def named(names: list[str], numbers: Array) -> Array:
        return np.array([*names, None], object)[np.where(is_mapped, numbers, -1)]

    return Placements(
        genome=named([genome.name for genome in reference.genomes], hits["genome"]),
        gq=gq,
        contig=named(contig_names(reference.genomes), contigs),
        start=start * is_mapped,
        end=(start + hits["end"] - hits["start"]) * is_mapped,
        is_reverse=is_reverse,
        mapq=hits["quality"].copy(),
        score=hits["fit"].copy(),
    )
