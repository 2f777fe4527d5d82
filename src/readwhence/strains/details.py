"""Evidence for a person to check: the separating sites, each read's strain, and each strain's reads."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from readwhence.engine.arrays import SLACK, Bytes, Flags, Floats, Ints
from readwhence.engine.dna import decode
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import copy_bytes
from readwhence.engine.text import NEWLINE, TAB, Texts, find_byte, put_byte, put_float
from readwhence.formats import bgzf
from readwhence.formats.batch import NAME, NAME_END, Batch, Mates
from readwhence.formats.fastq_writer import write_fastq
from readwhence.formats.tables import write_table
from readwhence.mapping.reference import STRAND_START
from readwhence.strains.calls import Call
from readwhence.strains.evidence import ABSENT
from readwhence.strains.identity import SEPARATING
from readwhence.strains.mixture import MOST_EVIDENCE
from readwhence.strains.pileup import ALLELE_BITS
from readwhence.strains.species import Member, Sample

FOLDER_NAME = "evidence"
_SITE_HEADINGS = ("strain", "runner_up", "contig", "start", "end", "reads", "substitutions")
_MOST_LISTED = 10
_QUOTE = ord('"')
_MAX_STEM_BYTES = 200  # leaves room for the ending in a file name's 255


def _site_rows(sample: Sample, call: Call, member: Member) -> Iterator[list[object]]:
    reference, genome = sample.reference, member.contest.genome
    rival = [other.name for other in reference.genomes].index(call.runner_up or "")
    contig_names = [name for other in reference.genomes for name in other.contig_names]
    substitutions = np.sort(sample.differences(genome)[rival])
    for start, end, reads in member.contest.separating_sites(rival).tolist():
        contig = int(np.searchsorted(reference.contigs[:, STRAND_START], start, "right")) - 1
        before = int(reference.contigs[contig, STRAND_START]) - 1
        inside = substitutions[slice(*np.searchsorted(substitutions, [start << ALLELE_BITS, end << ALLELE_BITS]))]
        places = inside[:_MOST_LISTED] >> ALLELE_BITS
        changes = map("{}{}{}".format, decode(reference.strands.bases[places]), places - before, decode(inside & 3))
        yield [
            call.genomes[0],
            call.runner_up,
            contig_names[contig],
            start - before,
            end - before - 1,
            reads,
            ",".join(changes),
        ]


@inline
def _put_cell(out: Bytes, at: int, text: Bytes, start: int, end: int) -> int:
    """Write text[start:end], quoted as in CSV if it holds a quote or a tab."""
    if find_byte(text, start, end, _QUOTE) == end and find_byte(text, start, end, TAB) == end:
        return copy_bytes(out, at, text, start, end - start)
    at = put_byte(out, at, _QUOTE)
    for position in range(start, end):
        if text[position] == _QUOTE:
            at = put_byte(out, at, _QUOTE)
        at = put_byte(out, at, text[position])
    return put_byte(out, at, _QUOTE)


@kernel
def _assignment_lines(batch: Batch, strains: Ints, probabilities: Floats, names: Texts, out: Bytes) -> int:
    at = 0
    for read, row in enumerate(batch.fields):
        strain = strains[read]
        at = put_byte(out, _put_cell(out, at, batch.data, row[NAME], row[NAME_END]), TAB)
        if strain >= 0:
            at = put_byte(out, _put_cell(out, at, names.data, names.starts[strain], names.starts[strain + 1]), TAB)
            at = put_float(out, at, probabilities[read])
        else:
            at = put_byte(out, at, TAB)
        at = put_byte(out, at, NEWLINE)
    return at


def _file_stems(genomes: list[str]) -> list[str]:
    """A safe start of a file name for each genome, distinct even where case is ignored."""
    safe = [re.sub(r"^[-.]|[/\0]", "_", name).encode()[:_MAX_STEM_BYTES].decode(errors="ignore") for name in genomes]
    stems, taken = list(safe), set()
    # A genome whose name needs no change has the first claim to it.
    for number in sorted(range(len(genomes)), key=lambda number: safe[number] != genomes[number]):
        repeats = 1
        while stems[number].casefold() in taken:
            repeats += 1
            stems[number] = f"{safe[number]}~{repeats}"
        taken.add(stems[number].casefold())
    return stems


def _assign(
    sample: Sample, is_known: Flags, found: list[tuple[Call, Member]], reads: int
) -> tuple[Ints, Floats, Flags]:
    """For every read: its likeliest call or -1, that call's probability, and [read, call] whether it suits each."""
    strains, probabilities, suits = np.full(reads, -1), np.zeros(reads), np.zeros((reads, len(found)), bool)
    if found:
        fits = sample.evidence.fits[:, [member.contest.genome for _, member in found]]
        rows = np.flatnonzero(is_known & (fits > ABSENT).any(axis=1))
        fits, numbers = fits[rows] - fits[rows].max(axis=1, keepdims=True), sample.evidence.numbers[rows]
        weights = np.exp(fits.clip(-MOST_EVIDENCE)) * [call.depth for call, _ in found]
        strains[numbers], probabilities[numbers] = weights.argmax(axis=1), weights.max(axis=1) / weights.sum(axis=1)
        suits[numbers] = fits > -SEPARATING
    return strains, probabilities, suits


def write_details(
    folder: Path,
    sample: Sample,
    is_known: Flags,
    found: list[tuple[Call, Member]],
    reads: int,
    batches: Iterable[Mates],
) -> None:
    """`batches` is a second pass over the sample's reads."""
    folder.mkdir()
    # Reads seldom cover the sites that part two strains behind one reference, so those share their evidence.
    found = list({member.contest.genome: (call, member) for call, member in found}.values())
    sites = [row for call, member in found if call.runner_up for row in _site_rows(sample, call, member)]
    write_table(folder / "sites.tsv", _SITE_HEADINGS, sites)
    strains, probabilities, suits = _assign(sample, is_known, found, reads)
    names, first = Texts.of(["|".join(call.genomes) for call, _ in found]), 0
    stems = _file_stems([call.genomes[0] for call, _ in found])
    mate_names = ["R1", "R2"][: sample.evidence.starts.shape[1]]
    with ExitStack() as opened:
        table = opened.enter_context((folder / "assignments.tsv.gz").open("wb"))
        files = [
            [opened.enter_context((folder / f"{stem}_{mate}.fastq.gz").open("wb")) for mate in mate_names]
            for stem in stems
        ]
        table.write(bgzf.compress(b"read\tstrain\tprobability\n"))
        for mates in batches:
            rows, first = slice(first, first + mates[0].size), first + mates[0].size
            # Quoting may double a name.
            out = np.empty(2 * (len(mates[0].data) + mates[0].size * (names.longest + 20)) + SLACK, np.uint8)
            table.write(
                bgzf.compress(out[: _assignment_lines(mates[0], strains[rows], probabilities[rows], names, out)])
            )
            for call, own_files in enumerate(files):
                for batch, file in zip(mates, own_files, strict=True):
                    file.write(bgzf.compress(write_fastq(batch.rows(np.flatnonzero(suits[rows, call]))).data))
        for file in (table, *(file for own_files in files for file in own_files)):
            file.write(bgzf.END)
