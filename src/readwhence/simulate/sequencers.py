"""How sequencers misread a template. No part of this is shared with the models that readwhence fits."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Floats, Ints
from readwhence.engine.dna import CODE, LETTERS, PHRED_OFFSET, N
from readwhence.engine.jit import inline, kernel
from readwhence.simulate.strings import Strings, room_for

FLOW_ORDER = np.frombuffer(b"TACGTACGTCTGAGCATCGATCGATGTACAGC", np.uint8)  # the PGM's
NO_CALL_QUALITY = 2

_BITS = 12  # of a random word, for one draw from a table
_QUANTILES = (np.arange(1 << _BITS) + 0.5) / (1 << _BITS)
_LOGISTIC = np.log(_QUANTILES / (1 - _QUANTILES))
# Most bases have their cycle's quality; one in six falls below it, mostly by little.
_QUALITY_DIPS = np.maximum(-8.5 * np.log(6 * _QUANTILES), 0).round()
_ERROR_RATES = 10 ** (-np.arange(94) / 10)
_ION_SUBSTITUTION_RATE = 0.0007


class Calls(NamedTuple):
    bases: Strings  # a sequencer is given the room for each read, and leaves the size it used
    qualities: Bytes  # at the same places as the bases
    used: Ints  # [read] bases of the template that were read

    def fastq_lines(self) -> tuple[Strings, Strings]:
        return self.bases, self.bases._replace(data=self.qualities)


def empty_calls(room: Ints) -> Calls:
    bases = room_for(room)
    return Calls(bases, np.empty_like(bases.data), np.empty_like(bases.sizes))


@inline
def _random_word(counter: int) -> int:
    """63 random bits: SplitMix64's output function."""
    word = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((word ^ word >> np.uint64(31)) >> np.uint64(1))  # type: ignore[return-value]


@inline
def _draw(table: Floats, word: int, field: int) -> float:
    return table[word >> field * _BITS & (1 << _BITS) - 1]


@inline
def _uniform(word: int) -> float:
    """From the bits above the first three fields."""
    return (word >> 3 * _BITS) / (1 << 63 - 3 * _BITS)


@inline
def _another_base(letter: int, word: int) -> int:
    return LETTERS[(CODE[letter] + 1 + (word >> 2 * _BITS) % 3) & 3]


@kernel
def read_cycles(
    templates: Strings, first_quality: Floats, fall: Floats, indel_share: float, counter: int, calls: Calls
) -> None:
    """A base a cycle, wrong as often as its quality says. Quality falls with the square of the cycle."""
    for read in range(len(calls.used)):
        source, out = templates.starts[read], calls.bases.starts[read]
        at, cycle, cycles = 0, 0, calls.bases.sizes[read]
        curve = fall[read] / (cycles * cycles)
        while cycle < cycles and at < templates.sizes[read]:
            counter += 1
            word = _random_word(counter)
            level = first_quality[read] - curve * cycle * cycle
            quality = max(int(level - _draw(_QUALITY_DIPS, word, 0) * level / 40), NO_CALL_QUALITY)
            letter, luck = templates.data[source + at], _uniform(word) / _ERROR_RATES[quality]
            at += 1
            if luck < 1:
                if luck < indel_share / 2:
                    continue
                if luck < indel_share:
                    at, letter = at - 1, LETTERS[word >> _BITS & 3]
                else:
                    letter = LETTERS[N] if quality == NO_CALL_QUALITY else _another_base(letter, word)
            calls.bases.data[out + cycle], calls.qualities[out + cycle] = letter, quality + PHRED_OFFSET
            cycle += 1
        calls.bases.sizes[read], calls.used[read] = cycle, at


@inline
def _signal_spread(run: int, flow: int) -> float:
    """The logistic scale of a flow's noise, in a well of typical quality."""
    return (0.052 + run * (0.012 + 0.003 * run)) * (1 + flow / 1600)


@kernel
def read_flows(templates: Strings, noise: Floats, assumed_noise: Floats, counter: int, calls: Calls) -> None:
    """Each flow's signal is the length of the homopolymer that it extends, a little short, plus noise.

    The call is the signal, rounded. Its last base is scored by how far a blurred signal lies from the
    midpoint between two calls; a doubtful flow with no call lowers the score of the next base.
    """
    for read in range(len(calls.used)):
        at, out, flow, doubt = templates.starts[read], calls.bases.starts[read], 0, np.inf
        end, full = at + templates.sizes[read], out + calls.bases.sizes[read]
        while at < end and out < full:
            letter, run = FLOW_ORDER[flow % len(FLOW_ORDER)], 0
            while at < end and (templates.data[at] == letter or CODE[templates.data[at]] == N):
                at, run = at + 1, run + 1
            counter += 1
            word = _random_word(counter)
            spread = _signal_spread(run, flow) * noise[read]
            signal = max(run * 0.985 + spread * _draw(_LOGISTIC, word, 0), 0.0)
            called = min(int(signal + 0.5), full - out)
            residual = min(abs(signal - called + 0.05 * _draw(_LOGISTIC, word, 1)), 0.5)
            sureness = 2.1 / (_signal_spread(called, flow) * assumed_noise[read])
            score = 7 + sureness * (1 - 2 * residual)
            for place in range(called):
                quality = min(score if place == called - 1 else 7 + sureness, doubt, 38.0)
                calls.bases.data[out], calls.qualities[out] = letter, int(quality) + PHRED_OFFSET
                out, doubt = out + 1, np.inf
            if not called:
                doubt = min(doubt, score + 6)
            elif _uniform(word) < _ION_SUBSTITUTION_RATE * called:
                calls.bases.data[out - 1] = _another_base(letter, word)
            flow += 1
        calls.bases.sizes[read] = out - calls.bases.starts[read]
        calls.used[read] = at - templates.starts[read]
