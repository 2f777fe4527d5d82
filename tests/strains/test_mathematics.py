"""The numerical parts, against plain working."""

import math

import numpy as np
import pytest

from readwhence.profile.sites import SiteClasses
from readwhence.strains.likelihood import Noise, SiteModel
from readwhence.strains.recombination import WINDOW, find_clusters
from readwhence.strains.weights import fit_weights

PSEUDO_SITES = 0.1
NOISE = Noise(transition=0.002, transversion=0.0005, gap=0.0)
# Reads with the allele on each strand, reads without it, the former's chance of error, and whether it is a transversion
SITES = [
    ((0, 0), (1, 0), 1.0, False),
    ((1, 0), (0, 1), 0.001, True),
    ((0, 0), (9, 7), 1.0, True),
    ((1, 0), (8, 7), 0.01, False),
    ((2, 1), (20, 25), 0.0003, False),
    ((6, 5), (1, 0), 0.001, True),
]


@pytest.mark.parametrize("seed", range(5))
def test_weights_are_those_of_plain_em(seed):
    random = np.random.default_rng(seed)
    likelihoods, counts = random.dirichlet([0.4] * 4, 40), random.integers(1, 200, 40).astype(float)
    costs, weights = np.array([0, 0, 50, 5000.0]), np.full(4, 0.25)
    fit = fit_weights(likelihoods, counts, costs, weights)
    for _ in range(3000):
        posteriors = likelihoods * weights / (likelihoods @ weights)[:, None]
        weights = (counts @ posteriors + PSEUDO_SITES) / (counts.sum() + costs)
    assert fit.weights == pytest.approx(weights, abs=0.001)
    reached = counts @ np.log(likelihoods @ weights) - costs @ weights - counts.sum() * (weights.sum() - 1)
    assert fit.log_likelihood == pytest.approx(reached, abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_the_maximum_is_found_even_when_few_sites_tell(seed):
    random = np.random.default_rng(seed)
    likelihoods = np.vstack([random.dirichlet([0.3, 0.3], 30), [1, 1]])
    counts = np.append(random.integers(1, 5, 30), 1e6)
    grid = np.linspace(0.001, 0.999, 9999)
    best = grid[np.argmax(counts @ np.log(likelihoods @ [grid, 1 - grid]) + PSEUDO_SITES * np.log(grid * (1 - grid)))]
    assert fit_weights(likelihoods, counts, np.zeros(2), np.array([0.9, 0.1])).weights[0] == pytest.approx(
        best, abs=0.003
    )


def test_a_weight_has_the_variance_of_a_count_where_every_site_tells():
    likelihoods, counts = np.array([[1, 1e-12], [1e-12, 1]]), np.array([1e5, 100])
    fit = fit_weights(likelihoods, counts, np.zeros(2), np.full(2, 0.5))
    assert fit.variance_of_sum(np.array([0, 1])) == pytest.approx(100 / counts.sum() ** 2, rel=0.01)


def binomial(site, frequency, pools_lone_reads, error_factor=1.0):
    showing, lacking, own_error, is_transversion = site
    shown, depth = sum(showing), sum(showing) + sum(lacking)
    true, error = frequency * (1 - NOISE.substitution), (1 - frequency) * error_factor
    chance = true + error * (NOISE.transversion if is_transversion else NOISE.transition)
    if pools_lone_reads and shown <= 1 and depth >= 3:
        return (1 - chance) ** depth + depth * chance * (1 - chance) ** (depth - 1)
    return math.comb(depth, shown) * (true + error * own_error) ** shown * (1 - chance) ** (depth - shown)


@pytest.mark.parametrize("is_pooled", [False, True])
def test_site_likelihoods_are_binomial(is_pooled):
    """Each class has a scale of its own, so ratios are compared."""
    model = SiteModel(SiteClasses(*(np.array(column).T for column in zip(*SITES, strict=True))), NOISE, is_pooled)

    def ratios(frequency, error_factor=1.0):
        return [binomial(site, frequency, is_pooled, error_factor) / binomial(site, 0, is_pooled) for site in SITES]

    absent = model.without_allele(1.0)
    np.testing.assert_allclose(model.without_allele(2.5) / absent, ratios(0, 2.5))
    for frequency in (0.01, 0.3, 0.9):
        np.testing.assert_allclose(model.mixed(frequency, spread=0) / absent, ratios(frequency))
    deviations = np.linspace(-5, 5, 201)
    nearby = 1 / (1 + np.exp(-math.log(0.1 / 0.9) - 0.15 * deviations))
    averaged = np.average(list(map(ratios, nearby)), axis=0, weights=np.exp(-(deviations**2) / 2))
    # The model averages over three frequencies only, which shows in the last site, far from that frequency.
    np.testing.assert_allclose(np.log(model.mixed(0.1, spread=0.15) / absent), np.log(averaged), rtol=0.001)


WINDOWS = 500
SEEN = np.full(WINDOWS, float(WINDOW))


@pytest.mark.parametrize("sites", [0, 1, 30, 5000])
def test_scattered_sites_are_not_clustered(sites):
    positions = np.sort(np.random.default_rng(sites).choice(WINDOWS * WINDOW, sites, replace=False))
    clusters = find_clusters(positions, np.ones(sites), SEEN)
    assert (clusters.clustered, clusters.stretches, clusters.scattered) == (0, 0, sites)


def test_each_dense_stretch_is_one_event():
    scattered = np.arange(20, WINDOWS - 20, 10) * WINDOW + 7
    stretches = [np.arange(first * WINDOW, last * WINDOW, 40) for first, last in ((0, 2), (103, 107), (499, 500))]
    positions = np.sort(np.concatenate([scattered, *stretches]))
    clusters = find_clusters(positions, np.ones(len(positions)), SEEN)
    assert np.flatnonzero(clusters.is_clustered).tolist() == [0, 1, 2, *range(102, 108), 498, 499]
    assert (clusters.clustered, clusters.scattered) == pytest.approx(
        (sum(map(len, stretches)), len(scattered)), abs=1.2
    )
    assert clusters.stretch_of_window[clusters.is_clustered].tolist() == [1] * 3 + [2] * 6 + [3] * 2


def test_density_is_judged_by_what_was_seen():
    positions, seen = np.arange(0, 5 * WINDOW, 100), SEEN * (np.arange(WINDOWS) < 5)
    assert find_clusters(positions, np.ones(len(positions)), seen).stretches == 0
    assert find_clusters(positions, np.ones(len(positions)), SEEN).stretches == 1
