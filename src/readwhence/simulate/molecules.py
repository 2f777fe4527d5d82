"""Where in which genome each read comes from, and how its name says so."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from readwhence.engine.arrays import Ints, starts_of
from readwhence.engine.dna import COMPLEMENT
from readwhence.errors import InputError
from readwhence.formats.fasta import Contig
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

    def other_strand(self) -> "Molecules":
        return self._replace(is_reverse=1 - self.is_reverse)


class Library:
    """The DNA of some samples, mixed in the given shares. A component is one genome in one sample."""

    def __init__(self, mixtures: Sequence[Mixture], shares: Sequence[float]) -> None:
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

    def draw_sources(self, random: np.random.Generator, count: int) -> Ints:
        return np.searchsorted(self._cumulative, random.random(count) * self._cumulative[-1], "right")

    def draw(self, random: np.random.Generator, sizes: Ints) -> Molecules:
        """Molecules of these sizes, or of their whole contig where that is shorter."""
        source = self.draw_sources(random, len(sizes))
        sizes = np.minimum(sizes, self._sizes[source])
        start = random.integers(self._sizes[source] - sizes + 1)
        return Molecules(source, start, sizes, random.integers(2, size=len(sizes)))

    def letters(self, molecules: Molecules) -> Strings:
        start = self._starts[molecules.source] + molecules.start
        mirrored = len(self._both_strands) - start - molecules.size
        return Strings(self._both_strands, np.where(molecules.is_reverse, mirrored, start), molecules.size)

    def describe(self, molecules: Molecules) -> Strings:
        """`,genome,contig,start,end,strand`"""
        start, end = decimal(molecules.start), decimal(molecules.start + molecules.size)
        strand = strings_of([b",+", b",-"]).pick(molecules.is_reverse)
        return join(b",", self._labels.pick(molecules.source), b",", start, b",", end, strand)
