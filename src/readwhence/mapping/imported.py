"""Another mapper's alignments, as paths to start training from."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, int64
from readwhence.engine.jit import kernel
from readwhence.engine.memory import peek
from readwhence.errors import InputError
from readwhence.formats import bam
from readwhence.formats.bam_reader import BamReader, decode
from readwhence.formats.staging import PathName
from readwhence.formats.stream import Stream
from readwhence.hmm.paths import (
    DELETE,
    INSERT,
    MATCH,
    PATH_COLUMNS,
    Paths,
    add_step,
    length_of,
    reverse_steps,
    state_of,
)
from readwhence.mapping.header import contig_names
from readwhence.mapping.mapper import encode
from readwhence.mapping.reference import STRAND_END, STRAND_START, Reference, Strands
from readwhence.mapping.training import CONFIDENT_MAPQ

_EQUAL, _DIFFERENT = 7, 8
_DEFAULT_RECORDS = 30_000


@kernel
def _extract(data: Bytes, starts: Ints, contigs: Ints, strands: Strands, steps: Ints, table: Ints) -> int:
    """One path for each primary record that lies whole on a contig we have; `contigs` gives our number for each."""
    read, count, used = -1, 0, 0
    for record in starts:
        flag, theirs = peek(data, record + bam.AT_FLAG, np.uint16), peek(data, record + bam.AT_CONTIG, np.int32)
        if flag & (bam.SECONDARY | bam.SUPPLEMENTARY):
            continue
        read += 1
        if flag & bam.UNMAPPED or not 0 <= theirs < len(contigs) or contigs[theirs] < 0:
            continue
        cigar, bases, qualities, tags, _ = bam.record_sections(data, record)
        path, size, before, rows, columns, is_plain = steps[used:], 0, 0, 0, 0, True
        for at in range(cigar, bases, 4):
            step = int64(peek(data, at, np.uint32))
            state, length = MATCH if _EQUAL <= state_of(step) <= _DIFFERENT else state_of(step), length_of(step)
            if state <= DELETE:
                size = add_step(path, size, state, length)
                rows, columns = rows + length * (state != DELETE), columns + length * (state != INSERT)
            before += length if state == bam.SOFT_CLIPPED and size == 0 else 0
            is_plain &= state <= DELETE or bam.SOFT_CLIPPED <= state <= bam.HARD_CLIP
        strand, position = strands.table[contigs[theirs]], peek(data, record + bam.AT_POSITION, np.int32)
        start, after = strand[STRAND_START] + position, tags - qualities - before - rows
        if not (is_plain and size and min(position, after) >= 0 and start + columns <= strand[STRAND_END]):
            continue
        if flag & bam.REVERSE:
            reverse_steps(path, size)
            start, before = len(strands.bases) - start - columns, after
        for column, value in enumerate((read, before, before + rows, start, start + columns, used, size)):
            table[count, column] = value
        count, used = count + 1, used + size
    return count


def read_paths(path: PathName, reference: Reference, max_records: int | None) -> Paths:
    """The first confidently placed records of a SAM or BAM file."""
    import pysam

    with TemporaryDirectory() as folder:
        chosen = str(Path(folder, "chosen.bam"))
        try:
            pysam.view(
                "-u", "-q", str(CONFIDENT_MAPQ), "-F", "0x904", "-o", chosen, "--", str(path), catch_stdout=False
            )
        except pysam.SamtoolsError as error:
            raise InputError(
                "this is not a sound SAM or BAM file", "Check it with samtools view.", file=path
            ) from error
        stream = Stream(chosen)
        reader = BamReader(stream)
        data, starts = reader.records(max_records or _DEFAULT_RECORDS)
        stream.close()
    own_names = [name for genome in reference.genomes for name in genome.contig_names]
    lengths = np.diff(reference.contigs[:, :2]).ravel().tolist()
    numbers = {
        key: number
        for names in (own_names, contig_names(reference.genomes))
        for number, key in enumerate(zip(names, lengths, strict=True))
    }
    contigs = np.array([numbers.get(contig, -1) for contig in reader.header.contigs], np.int64)
    steps, table = np.empty(len(data) // 4, np.uint32), np.empty((len(starts), PATH_COLUMNS), np.int64)
    count = _extract(data, starts, contigs, reference.strands, steps, table)
    if not count:
        cause = f"no record is placed on these genomes with MAPQ {CONFIDENT_MAPQ} or more"
        raise InputError(cause, "Align to the same FASTA files, with the same contig names.", file=path)
    return Paths(encode((decode(data, starts, str(path)),)), reference.strands.bases, steps, table[:count])
