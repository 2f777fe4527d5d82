"""Evidence for a person to check: the separating sites, each read's strain, and each strain's reads."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from readwhence.engine.arrays import SLACK, Bytes, Flags, Floats, Ints, starts_of
from readwhence.engine.dna import decode
from readwhence.engine.jit import inline, kernel
from readwhence.engine.memory import copy_bytes
from readwhence.engine.text import NEWLINE, TAB, Texts, find_byte, put_byte, put_float
from readwhence.formats import bgzf
from readwhence.formats.batch import NAME, NAME_END, Batch, Mates
from readwhence.formats.fastq_writer import write_fastq
from readwhence.formats.tables import write_table
from readwhence.index.database import Database
from readwhence.mapping.mapper import Mapper
from readwhence.mapping.pieces import LEAST_FIT
from readwhence.strains.calls import Call
from readwhence.strains.fit import Fitted
from readwhence.strains.separation import SEPARATING, SeparatingSites

FOLDER_NAME = "evidence"
_SITE_HEADINGS = ("strain", "runner_up", "contig", "start", "end", "reads", "substitutions")
_TABLE = "assignments.tsv.gz"
_QUOTE = ord('"')
_MAX_STEM_BYTES = 200  # leaves room for the ending in a file name's 255
_MOST_EVIDENCE = 14.0  # nats: one read in a million is a chimera or a contaminant
_MOST_COST_PER_BASE = 0.6  # nats beyond its errors', which is a divergence of about 8%


def _site_rows(database: Database, call: Call, sites: SeparatingSites) -> Iterator[list[object]]:
    genome = database.genomes[sites.genome]
    starts = starts_of(genome.contig_lengths)
    contigs = np.searchsorted(starts, sites.positions, "right") - 1
    positions = (sites.positions - starts[contigs] + 1).tolist()
    columns = contigs.tolist(), positions, decode(sites.own_bases), decode(sites.rival_bases), sites.reads.tolist()
    for contig, position, own, rival, reads in zip(*columns, strict=True):
        yield [
            genome.name,
            call.runner_up,
            genome.contig_names[contig],
            position,
            position,
            reads,
            f"{own}{position}{rival}",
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


class Details:
    """Written in a second pass over the reads, which maps them to the references that the calls name."""

    def __init__(self, database: Database, fitted: Fitted, layouts: set[int]) -> None:
        """`layouts` holds the numbers of mates that the sample's fragments have."""
        # Reads seldom cover the sites that part two strains behind one reference, so those share their evidence.
        by_genome: dict[str, list[Call]] = {}
        self._site_rows: list[list[object]] = []
        for call, sites in zip(fitted.calls, fitted.separations, strict=True):
            if sites and call.genomes[0] not in by_genome:
                self._site_rows += _site_rows(database, call, sites)
            by_genome.setdefault(call.genomes[0], []).append(call)
        number_of = {name: number for number, name in enumerate(database.names)}
        self.genomes = [number_of[name] for name in by_genome]
        self._depths = np.array([sum(call.depth for call in calls) for calls in by_genome.values()])
        self._names = Texts.of(["|".join(calls[0].genomes) for calls in by_genome.values()])
        self._stems = _file_stems(list(by_genome))
        self._endings = {2: ["R1", "R2"], 1: ["singles" if 2 in layouts else "R1"]}
        self._layouts = layouts

    def blocks(self, mapper: Mapper | None, mates: Mates) -> dict[str, bytes]:
        """What a batch adds to each file. Without calls, there is no mapper."""
        strains, probabilities, suits = self._assign(mapper, mates)
        # Quoting may double a name.
        out = np.empty(2 * (len(mates[0].data) + mates[0].size * (self._names.longest + 20)) + SLACK, np.uint8)
        blocks = {_TABLE: bgzf.compress(out[: _assignment_lines(mates[0], strains, probabilities, self._names, out)])}
        for stem, suited in zip(self._stems, suits.T, strict=True):
            for ending, batch in zip(self._endings[len(mates)], mates, strict=True):
                blocks[f"{stem}_{ending}.fastq.gz"] = bgzf.compress(
                    write_fastq(batch.rows(np.flatnonzero(suited))).data
                )
        return blocks

    def write(self, folder: Path, batches: Iterable[dict[str, bytes]]) -> None:
        folder.mkdir()
        write_table(folder / "sites.tsv", _SITE_HEADINGS, self._site_rows)
        endings = [ending for mates in self._layouts for ending in self._endings[mates]]
        names = [_TABLE, *(f"{stem}_{ending}.fastq.gz" for stem in self._stems for ending in endings)]
        with ExitStack() as opened:
            files = {name: opened.enter_context((folder / name).open("wb")) for name in names}
            files[_TABLE].write(bgzf.compress(b"read\tstrain\tprobability\n"))
            for blocks in batches:
                for name, block in blocks.items():
                    files[name].write(block)
            for file in files.values():
                file.write(bgzf.END)

    def _assign(self, mapper: Mapper | None, mates: Mates) -> tuple[Ints, Floats, Flags]:
        """For each read: its likeliest call or -1, that call's probability, and [read, call] whether it suits each."""
        if mapper is None:
            return np.full(mates[0].size, -1), np.zeros(mates[0].size), np.zeros((mates[0].size, 0), bool)
        fits, is_known = map(np.concatenate, zip(*(_fits(mapper, part) for part in mapper.parts(mates)), strict=True))
        weights = np.exp(fits.clip(-_MOST_EVIDENCE)) * self._depths
        strains = np.where(is_known, weights.argmax(axis=1), -1)
        return strains, weights.max(axis=1) / weights.sum(axis=1), (fits > -SEPARATING) & is_known[:, None]


def _fits(mapper: Mapper, mates: Mates) -> tuple[Floats, Flags]:
    """[read, genome]: log-likelihoods, less the best; and whether each read is of one of their species."""
    placed = mapper.place(mates)
    fits, hits = placed.verdicts.fits - placed.verdicts.copies, placed.best_alignments().hits
    excess = (hits["ideal"] - hits["score"] - hits["expected_cost"]).sum(axis=1)
    is_near = excess <= _MOST_COST_PER_BASE * (hits["end"] - hits["start"]).sum(axis=1)
    return fits - fits.max(axis=1, keepdims=True), is_near & (placed.verdicts.fits.max(axis=1) >= LEAST_FIT)
