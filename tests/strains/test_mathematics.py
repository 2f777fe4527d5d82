"""The numerical parts, against plain working."""

import math

import numpy as np
import pytest

from readwhence.strains.mixture import classes_of, fit_mixture, log_covariance
from readwhence.strains.pileup import Pileup, chances_of_showing


@pytest.mark.parametrize("seed", range(5))
def test_em_finds_the_maximum_even_when_few_reads_tell(seed):
    random = np.random.default_rng(seed)
    likelihoods = np.vstack([random.dirichlet([0.3, 0.3], 30), [1, 1]])
    counts = np.append(random.integers(1, 5, 30), 1e6)
    grid = np.linspace(0.001, 0.999, 9999)
    best = grid[np.argmax(counts @ np.log(likelihoods @ [grid, 1 - grid]))]
    assert fit_mixture(likelihoods, counts)[0] / counts.sum() == pytest.approx(best, abs=0.002)


def test_covariance_is_binomial_where_only_sure_reads_tell():
    likelihoods, counts = np.array([[1, 1e-9], [1e-9, 1], [1, 1]]), np.array([300, 100, 1e5])
    covariance = log_covariance(likelihoods, counts, fit_mixture(likelihoods, counts))
    assert [1, -1] @ covariance @ [1, -1] == pytest.approx(1 / 300 + 1 / 100, rel=0.01)


def test_classes_keep_every_read():
    fits = np.array([[0, 0], [0, -3], [-1, -4], [-np.inf, 0], [0, 0], [-50, 0]], np.float32)
    likelihoods, counts = classes_of(fits)
    assert dict(zip(map(tuple, np.log(likelihoods).round()), counts, strict=True)) == {
        (0, 0): 2,
        (0, -3): 2,
        (-14, 0): 2,
    }


@pytest.mark.parametrize("seed", range(5))
def test_coverage_equals_a_plain_count(seed):
    random = np.random.default_rng(seed)
    starts = random.integers(0, 1000, 40)
    ends = starts + random.integers(1, 120, 40)
    depths = sum((start <= np.arange(1200)) & (np.arange(1200) < end) for start, end in zip(starts, ends, strict=True))
    pileup = Pileup(np.sort(starts).astype(np.uint32), np.sort(ends).astype(np.uint32), *np.zeros((3, 0), int), (0, 0))
    assert pileup.depth(np.arange(1200)).tolist() == depths.tolist()
    assert [pileup.covered(n) for n in range(1, 60)] == [np.count_nonzero(depths >= n) for n in range(1, 60)]


def test_chances_of_showing_are_binomial_tails():
    frequencies, depths, least = np.array([0.06, 0.5, 0.98]), np.array([0, 1, 5, 40]), np.array([2, 2, 3.75, 30])
    tails = [
        [
            sum(math.comb(n, k) * f**k * (1 - f) ** (n - k) for k in range(math.ceil(fewest), n + 1))
            for n, fewest in zip(depths, least, strict=True)
        ]
        for f in frequencies
    ]
    assert chances_of_showing(frequencies, depths, least) == pytest.approx(np.array(tails), abs=1e-9)
