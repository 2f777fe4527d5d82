"""Scanning and writing text in compiled code. Scans may look up to a vector past the end they are given."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, padded, starts_of
from readwhence.engine.jit import helper, inline
from readwhence.engine.memory import copy_bytes, trailing_zeros
from readwhence.engine.vectors import bits, load

TAB, NEWLINE, RETURN, SPACE, ZERO, PLUS, MINUS, POINT, EXPONENT = b"\t\n\r 0+-.e"

_STEP = 32


class Texts(NamedTuple):
    """Byte strings, end to end."""

    data: Bytes
    starts: Ints  # [text + 1]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Texts":
        encoded = [text.encode() for text in texts]
        return cls(padded(b"".join(encoded)), starts_of([len(text) for text in encoded]))

    @property
    def longest(self) -> int:
        return int(np.diff(self.starts).max(initial=0))


@inline
def find_byte(data: Bytes, start: int, end: int, byte: int) -> int:
    """The first place of `byte` in data[start:end], or `end`."""
    while start < end:
        found = bits(load(data, start, _STEP) == byte)
        if found:
            return min(start + trailing_zeros(found), end)
        start += _STEP
    return end


@inline
def find_outside(data: Bytes, start: int, end: int, low: int, high: int) -> int:
    """The first place in data[start:end] of a byte not within low..high, or `end`."""
    while start < end:
        found = bits(load(data, start, _STEP) - low > high - low)
        if found:
            return min(start + trailing_zeros(found), end)
        start += _STEP
    return end


@inline
def same_bytes(left: Bytes, left_start: int, right: Bytes, right_start: int, count: int) -> bool:
    done = 0
    while done < count:
        differing = bits(load(left, left_start + done, _STEP) != load(right, right_start + done, _STEP))
        if differing:
            return bool(done + trailing_zeros(differing) >= count)
        done += _STEP
    return True


@inline
def put_byte(out: Bytes, at: int, byte: int) -> int:
    """Like every `put_`, write at `at` and return the place after."""
    out[at] = byte
    return at + 1


@inline
def put_text(out: Bytes, at: int, texts: Texts, number: int) -> int:
    return copy_bytes(out, at, texts.data, texts.starts[number], texts.starts[number + 1] - texts.starts[number])


@helper
def put_integer(out: Bytes, at: int, value: int) -> int:
    if value < 0:
        at, value = put_byte(out, at, MINUS), -value
    end, limit = at + 1, 1
    while value // 10 >= limit:
        end, limit = end + 1, limit * 10
    rest = np.uint64(value)
    for place in range(end - 1, at - 1, -1):
        out[place] = np.uint64(ZERO) + rest % np.uint64(10)
        rest //= np.uint64(10)
    return end


@helper
def put_float(out: Bytes, at: int, value: float) -> int:
    """A finite number to six significant digits, as htslib prints them."""
    if value < 0:
        at, value = put_byte(out, at, MINUS), -value
    if not 0 < value < np.inf:
        return put_byte(out, at, ZERO)
    power = 0
    while value >= 9.999995:
        value, power = value / 10, power + 1
    while value < 0.9999995:
        value, power = value * 10, power - 1
    digits, unit = int(value * 100_000 + 0.5), 100_000
    plain = -5 < power < 6
    place = max(power, 0) if plain else power
    units_place = 0 if plain else power
    while digits or place >= units_place:
        if place == units_place - 1:
            at = put_byte(out, at, POINT)
        if place > power:
            at = put_byte(out, at, ZERO)
        else:
            at = put_byte(out, at, ZERO + digits // unit)
            digits, unit = digits % unit, max(unit // 10, 1)
        place -= 1
    if plain:
        return at
    at = put_byte(out, put_byte(out, at, EXPONENT), MINUS if power < 0 else PLUS)
    return put_integer(out, put_byte(out, at, ZERO) if abs(power) < 10 else at, abs(power))
