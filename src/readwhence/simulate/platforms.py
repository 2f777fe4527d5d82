"""What each platform makes of a library: molecule sizes, adapters and the spread of quality."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from readwhence.engine.arrays import Floats, Ints
from readwhence.engine.dna import LETTERS
from readwhence.errors import InputError
from readwhence.simulate.molecules import Library, Molecules
from readwhence.simulate.sequencers import Calls, empty_calls, read_cycles, read_flows
from readwhence.simulate.strings import Strings, join, rows_of

DEFAULT_LENGTHS = {"illumina": 150, "ion": 244, "long": 8000}
ION_ADAPTER = b"ATCACCGACTGCCCATAGAGAGGCTGAGAC"  # P1B
ILLUMINA_ADAPTERS = (b"AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", b"AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT")  # TruSeq

_SHORTEST_MOLECULE = 30
_LONGEST_ION_TAIL = 60


def _counter(random: Generator) -> int:
    return int(random.integers(1 << 62))


def _sizes(random: Generator, mean: float, variation: float, count: int) -> Ints:
    sizes = random.gamma(variation**-2, mean * variation**2, count).round().astype(np.int64)
    return np.maximum(sizes, min(_SHORTEST_MOLECULE, int(mean)))


def _room_for_insertions(templates: Strings) -> Calls:
    return empty_calls(templates.sizes * 3 // 2 + 8)


def long_molecules(library: Library, random: Generator, length: int, count: int) -> Molecules:
    return library.draw(random, _sizes(random, length, 0.6, count))


def read_long(random: Generator, templates: Strings, qualities: Floats) -> Calls:
    calls = _room_for_insertions(templates)
    read_cycles(templates, qualities, np.zeros(len(qualities)), 0.7, _counter(random), calls)
    return calls


@dataclass(frozen=True)
class Platform:
    name: str
    length: int  # of each Illumina read; otherwise the mean
    mates: int = 1
    insert: int = 350  # Illumina's mean
    untrimmed: bool = False  # Ion reads keep their adapter and the noise after it

    @staticmethod
    def checked(name: str, length: int | None, mates: int, insert: int | None, untrimmed: bool) -> "Platform":
        if name not in DEFAULT_LENGTHS:
            raise InputError(f"there is no platform {name!r}", f"Choose from {', '.join(DEFAULT_LENGTHS)}.")
        if mates > (2 if name == "illumina" else 1):
            raise InputError("only Illumina reads come in pairs", "Simulate single reads.")
        length = length or DEFAULT_LENGTHS[name]
        return Platform(name, length, mates, insert or length * 7 // 3, untrimmed)

    def sequence(self, library: Library, random: Generator, count: int) -> tuple[Molecules, list[Calls]]:
        """The part of each molecule that was read, and the calls of each mate."""
        sequence = {"illumina": self._illumina, "ion": self._ion, "long": self._long}[self.name]
        molecules, mates = sequence(library, random, count)
        return (molecules.first(mates[0].used) if self.mates == 1 else molecules), mates

    def _illumina(self, library: Library, random: Generator, count: int) -> tuple[Molecules, list[Calls]]:
        molecules = library.draw(random, _sizes(random, self.insert, 0.25, count))
        cluster_quality = np.maximum(39.5 - random.exponential(2.0, count), 15)
        mates = []
        for mate, strand in enumerate([molecules, molecules.other_strand()][: self.mates]):
            # Past the adapter there is no signal, which two-colour chemistry reads as G.
            insert = library.letters(random, strand.first(np.array(self.length + 8)))
            templates = join(insert, ILLUMINA_ADAPTERS[mate] + b"G" * self.length)
            fall = random.gamma(2.5, 3.0 + mate, count)
            mates.append(empty_calls(np.full(count, self.length)))
            read_cycles(templates, cluster_quality - mate, fall, 0.01, _counter(random), mates[-1])
        return molecules, mates

    def _ion(self, library: Library, random: Generator, count: int) -> tuple[Molecules, list[Calls]]:
        molecules = library.draw(random, _sizes(random, self.length, 0.2, count))
        templates = library.letters(random, molecules)
        if self.untrimmed:
            tails = rows_of(LETTERS[random.integers(4, size=(count, _LONGEST_ION_TAIL), dtype=np.uint8)])
            tails = tails._replace(sizes=random.integers(_LONGEST_ION_TAIL, size=count))
            templates = join(templates, ION_ADAPTER, tails)
        noise = random.lognormal(0, 0.18, count)
        assumed_noise = noise * random.lognormal(0, 0.1, count)
        calls = _room_for_insertions(templates)
        read_flows(templates, noise, assumed_noise, _counter(random), calls)
        return molecules, [calls]

    def _long(self, library: Library, random: Generator, count: int) -> tuple[Molecules, list[Calls]]:
        molecules = long_molecules(library, random, self.length, count)
        return molecules, [read_long(random, library.letters(random, molecules), random.uniform(10, 16, count))]
