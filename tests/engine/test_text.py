import numba
import numpy as np

from readwhence.engine.arrays import padded, ranges
from readwhence.engine.dna import decode, encode, reverse_complement
from readwhence.engine.text import find_byte, find_outside, put_float, put_integer, same_bytes


def printed(put, values):
    compiled, out = numba.njit(lambda out, value: put(out, 3, value)), np.zeros(40, np.uint8)
    return [out[3 : compiled(out, value)].tobytes().decode() for value in values]


def test_integers():
    values = [sign * (10**power + step) for sign in (1, -1) for power in range(19) for step in (-1, 0)]
    values.append(2**63 - 1)
    assert printed(put_integer, values) == list(map(str, values))


def test_floats_print_as_in_c():
    random = np.random.default_rng(1)
    edges = [0.0, 3.01, 120.0, 999999.4, 999999.6, 0.99999949, 0.99999951, 0.000099999996, 1e-300, 3.4e38]
    values = [
        *edges,
        *10.0 ** np.arange(-12, 13),
        *random.normal(size=5000) * 10 ** random.uniform(-9, 9, 5000),
    ]
    assert printed(put_float, values) == [f"{value:g}" for value in values]


def test_scans_stop_at_their_end():
    @numba.njit
    def scan(data, other, start, end):
        same = same_bytes(data, start, other, start, end - start)
        return find_byte(data, start, end, 200), find_outside(data, start, end, 65, 90), same

    other = padded(b"AZ" * 50)
    for odd in range(100):
        data = other.copy()
        data[odd] = 200
        for start in (0, 1, 31):
            for end in range(start, 100):
                first = odd if start <= odd < end else end
                assert scan(data, other, start, end) == (first, first, first == end)


def test_bases_and_ranges():
    assert decode(encode("ACGTacgtR.")) == "ACGTACGTNN"
    assert reverse_complement("AACGtRKB.") == "NVMYACGTT"
    assert list(ranges(np.array([5, 9, 0]), np.array([2, 0, 3]))) == [5, 6, 0, 1, 2]
