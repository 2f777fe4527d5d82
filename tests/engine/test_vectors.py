import numba
import numpy as np
import pytest

from readwhence.engine import vectors as v
from readwhence.engine.memory import copy_bytes, count_ones, peek, poke, trailing_zeros

LANES = 32


def operands(kind):
    random = np.random.default_rng(1)
    values = random.integers(np.iinfo(kind).min, np.iinfo(kind).max, (50, 2, LANES), kind, endpoint=True)
    values[:, 1, ::5] = values[:, 0, ::5]
    return values


def as_bits(mask):
    return sum(1 << int(lane) for lane in np.flatnonzero(mask))


@numba.njit
def any_lanes(pair, out):
    a, b = v.load(pair, 0, LANES), v.load(pair, LANES, LANES)
    results = (
        *(a + b, a - b, a * b, 3 - a, v.maximum(a, b), v.minimum(a, 7), v.select(a < b, a, 5)),
        *(v.reverse(a), v.shift(a, 3), v.shift(a, -1), v.lane_numbers(a), v.splat(pair[0, 0], a)),
    )
    for row in range(len(out)):
        v.store(out, row * v.lane_count(a), results[row])
    return v.largest(a), v.bits(a == b), v.bits(a != b), v.bits(a < b), v.bits(a > b)


@pytest.mark.parametrize("kind", [np.uint8, np.int16])
def test_arithmetic_comparisons_and_shuffles(kind):
    out = np.empty((12, LANES), kind)
    for pair in operands(kind):
        a, b = pair
        assert any_lanes(pair, out) == (a.max(), *map(as_bits, (a == b, a != b, a < b, a > b)))
        expected = [a + b, a - b, a * b, 3 - a, np.maximum(a, b), np.minimum(a, 7), np.where(a < b, a, 5)]
        expected += [a[::-1], np.r_[0, 0, 0, a[:-3]], np.r_[a[1:], 0], range(LANES), [a[0]] * LANES]
        np.testing.assert_array_equal(out, expected)


@numba.njit
def integer_lanes(pair, out):
    a, b = v.load(pair, 0, LANES), v.load(pair, LANES, LANES)
    results = (a & b, a | b, a ^ b, a >> 3, v.add_saturated(a, b), v.subtract_saturated(a, b))
    for row in range(len(results)):
        v.store(out, row * LANES, v.convert(results[row], np.int32))
    v.store(out, len(results) * LANES, v.convert(v.convert(a, np.uint8), np.int32))


@pytest.mark.parametrize("kind", [np.uint8, np.int16])
def test_bits_saturation_and_conversion(kind):
    out, limits = np.empty((7, LANES), np.int32), (np.iinfo(kind).min, np.iinfo(kind).max)
    for pair in operands(kind):
        integer_lanes(pair, out)
        a, b = pair
        saturated = np.clip([a.astype(int) + b, a.astype(int) - b], *limits)
        np.testing.assert_array_equal(out, [a & b, a | b, a ^ b, a >> 3, *saturated, a.astype(np.uint8)])


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_running_maximum(kind):
    scan = numba.njit(lambda row, out: v.store(out, 0, v.running_maximum(v.load(row, 0, LANES))))
    out = np.empty(LANES, kind)
    for row, _ in operands(kind):
        scan(row, out)
        np.testing.assert_array_equal(out, np.maximum.accumulate(row))


def test_raw_memory():
    @numba.njit
    def shuffle(data):
        end = copy_bytes(data, poke(data, 1, np.int32(-2)), data, 1, 3)
        return end, peek(data, 1, np.uint16), trailing_zeros(40), trailing_zeros(0), count_ones(-1)

    data = np.zeros(9, np.uint8)
    assert shuffle(data) == (8, 0xFFFE, 3, 64, 64)
    assert data.tobytes().hex() == "00fefffffffeffff00"


def test_bounds_checks_cover_vector_loads(monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    first = numba.njit(lambda data, at: v.largest(v.load(data, at, LANES)))
    data = np.arange(40, dtype=np.uint8)
    assert first(data, 8) == 39
    for outside in (-1, 9):
        with pytest.raises(IndexError):
            first(data, outside)
