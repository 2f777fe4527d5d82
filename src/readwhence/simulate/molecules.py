"""Where in which genome each read comes from, and how its name says so."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from readwhence.engine.arrays import Ints, starts_of
from readwhence.engine.dna import COMPLEMENT
from readwhence.errors import InputError
from readwhence.formats.fasta import Contig
from readwhence.simulate.artefacts import (
    NO_ARTEFACTS,
    Artefacts,
    error_prone_sites,
    gc_before,
    misread,
    relative_yield,
    with_duplicates,
)
from readwhence.simulate.strings import Strings, decimal, join, strings_of

Mixture: TypeAlias = Mapping[str, tuple[Sequence[Contig], float]]  # genome: (contigs, relative copies)


class Origin(NamedTuple):
    """The truth in a read's name. For a pair, the span is the fragment's and the strand the first mate's."""

    genome: str
    contig: str
    start: int  # from 0
    end: int  # exclusive
    is_reverse: bool
    sample: str | None
    hopped: bool


def parse_name(name: str) -> Origin:
    """From `id,genome,contig,start,end,strand`, which a pool follows with `,sample,hopped`."""
    _, genome, contig, start, end, strand, *pooled = name.split()[0].split(",")
    sample, hopped = pooled or (None, "0")
    return Origin(genome, contig, int(start), int(end), strand[0] == "-", sample, hopped[0] == "1")


def label(name: str) -> bytes:
    """A name as it can stand in a field of a read's name."""
    return re.sub(r"[^!-~]|[,@]", "_", name).encode()


class Molecules(NamedTuple):
    source: Ints  # a contig of one genome in one sample
    start: Ints
    size: Ints
    is_reverse: Ints

    def first(self, bases: Ints) -> "Molecules":
        """No more than so many bases of each, from the end where reading starts."""
        size = np.minimum(self.size, bases)
        return self._replace(start=self.start + self.is_reverse * (self.size - size), size=size)

    def pick(self, rows: Ints) -> "Molecules":
        return Molecules(*(column[rows] for column in self))

    def other_strand(self) -> "Molecules":
        return self._replace(is_reverse=1 - self.is_reverse)


class Library:
    """The DNA of some samples, mixed in the given shares. A component is one genome in one sample."""

    def __init__(
        self, mixtures: Sequence[Mixture], shares: Sequence[float], artefacts: Artefacts = NO_ARTEFACTS
    ) -> None:
        genomes = {name: contigs for mixture in mixtures for name, (contigs, _) in mixture.items()}
        contigs = [(name, contig) for name in genomes for contig in genomes[name]]
        first_contig = dict(zip(genomes, starts_of([*map(len, genomes.values())]), strict=False))
        self.components = [(sample, name) for sample, mixture in enumerate(mixtures) for name in mixture]
        sample_of = np.array([sample for sample, _ in self.components], np.int64)
        copies = np.array([mixtures[sample][name][1] for sample, name in self.components], float)
        weights = copies * np.array(shares)[sample_of]
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
            raise InputError("copies and shares must not be negative, and some genome needs more than none")
        self.abundances = copies / np.maximum(np.bincount(sample_of, copies), 1e-300)[sample_of]

        # From here on, arrays run over sources.
        members = [first_contig[name] + np.arange(len(genomes[name])) for _, name in self.components]
        contig = np.concatenate(members)
        self.component = np.repeat(np.arange(len(members)), [*map(len, members)])
        self.sample = sample_of[self.component]
        edges = starts_of([len(contig.letters) for _, contig in contigs])
        self._starts, self._sizes = edges[contig], np.diff(edges)[contig]
        self._labels = strings_of([b"%b,%b" % (label(name), label(c.name)) for name, c in contigs]).pick(contig)
        bases = self.abundances[self.component] * self._sizes
        sample_bases = np.maximum(np.bincount(self.sample, bases), 1e-300)
        self._cumulative = np.cumsum(np.array(shares)[self.sample] * bases / sample_bases[self.sample])
        self.genome_sizes = np.bincount(self.component, self._sizes)

        forward = np.concatenate([contig.letters for _, contig in contigs])
        self._both_strands = np.append(forward, COMPLEMENT[forward[::-1]])
        self._artefacts = artefacts.checked()
        if artefacts.gc_bias:
            self._gc_before = gc_before(forward)
        if artefacts.recurrent_errors:
            self._error_prone_sites = error_prone_sites(self._both_strands, artefacts.recurrent_errors)

    def draw_sources(self, random: np.random.Generator, count: int) -> Ints:
        return np.searchsorted(self._cumulative, random.random(count) * self._cumulative[-1], "right")

    def draw(self, random: np.random.Generator, sizes: Ints) -> Molecules:
        """Molecules of these sizes, or of their whole contig where that is shorter."""
        molecules = (
            self._draw_with_gc_bias(random, sizes) if self._artefacts.gc_bias else self._draw_evenly(random, sizes)
        )
        if self._artefacts.duplicates:
            return molecules.pick(with_duplicates(random, len(sizes), self._artefacts.duplicates))
        return molecules

    def _draw_with_gc_bias(self, random: np.random.Generator, sizes: Ints) -> Molecules:
        """Each molecule survives with the probability of its yield. Those that are lost are drawn again."""
        columns, wanted = np.empty((len(Molecules._fields), len(sizes)), np.int64), np.arange(len(sizes))
        while len(wanted):
            columns[:, wanted] = drawn = self._draw_evenly(random, sizes[wanted])
            start = self._starts[drawn.source] + drawn.start
            gc_share = (self._gc_before[start + drawn.size] - self._gc_before[start]) / np.maximum(drawn.size, 1)
            wanted = wanted[random.random(len(wanted)) >= relative_yield(gc_share, self._artefacts.gc_bias)]
        return Molecules(*columns)

    def _draw_evenly(self, random: np.random.Generator, sizes: Ints) -> Molecules:
        source = self.draw_sources(random, len(sizes))
        sizes = np.minimum(sizes, self._sizes[source])
        start = random.integers(self._sizes[source] - sizes + 1)
        return Molecules(source, start, sizes, random.integers(2, size=len(sizes)))

    def letters(self, random: np.random.Generator, molecules: Molecules) -> Strings:
        """The templates that a sequencer is given, with any recurrent errors."""
        start = self._starts[molecules.source] + molecules.start
        mirrored = len(self._both_strands) - start - molecules.size
        templates = Strings(self._both_strands, np.where(molecules.is_reverse, mirrored, start), molecules.size)
        return misread(random, templates, self._error_prone_sites) if self._artefacts.recurrent_errors else templates

    def describe(self, molecules: Molecules) -> Strings:
        """`,genome,contig,start,end,strand`"""
        start, end = decimal(molecules.start), decimal(molecules.start + molecules.size)
        strand = strings_of([b",+", b",-"]).pick(molecules.is_reverse)
        return join(b",", self._labels.pick(molecules.source), b",", start, b",", end, strand)
