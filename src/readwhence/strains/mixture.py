"""Mixtures over per-read likelihoods."""

import numpy as np

from readwhence.engine.arrays import Floats

MOST_EVIDENCE = 14.0  # nats: one read in a million is a chimera or a contaminant
_STEPS_PER_NAT = 8
_MOST_ROUNDS = 200
_TRIAL_SHARES = np.array([0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5])


def classes_of(fits: Floats) -> tuple[Floats, Floats]:
    """Likelihoods [class, genome], relative to each class's best, and the number of reads in each class."""
    top = fits[:, 0].copy()
    for column in fits.T[1:]:
        np.maximum(top, column, out=top)
    costs = (np.minimum(top.clip(-1e9)[:, None] - fits, MOST_EVIDENCE) * _STEPS_PER_NAT + 0.5).astype(np.uint8)
    keys = np.zeros(len(fits), np.uint64)
    for column in costs.T:
        keys = keys * np.uint64(0x9E3779B97F4A7C15) + column
    telling = np.flatnonzero(keys)
    _, first, counts = np.unique(keys[telling], return_index=True, return_counts=True)
    costs = np.vstack([costs[telling[first]], np.zeros(fits.shape[1])])
    return np.exp(-costs / _STEPS_PER_NAT), np.append(counts, len(fits) - len(telling)).astype(float)


def log_likelihood(likelihoods: Floats, counts: Floats, reads: Floats) -> float:
    return float(counts @ np.log(likelihoods @ (reads / reads.sum())))


def fit_mixture(likelihoods: Floats, counts: Floats, tolerance: float = 1e-6) -> Floats:
    """The expected reads of each source, by EM.

    Near-identical sources make plain EM crawl, since most reads only echo the current estimate. So each round
    extrapolates two steps (SQUAREM), and falls back on them if that overshoots.
    """

    def step(reads: Floats) -> Floats:
        return (reads * ((counts / (likelihoods @ reads)) @ likelihoods)).clip(1e-9)

    reads, score = np.full(likelihoods.shape[1], counts.sum() / likelihoods.shape[1]), -np.inf
    for _ in range(_MOST_ROUNDS):
        once = step(reads)
        twice = step(once)
        change, bend = once - reads, twice - 2 * once + reads
        stride = np.linalg.norm(change) / (np.linalg.norm(bend) + 1e-30)
        plain = log_likelihood(likelihoods, counts, twice)
        while stride > 1:
            leap = step(np.maximum(reads + 2 * stride * change + stride**2 * bend, reads / 100))
            if log_likelihood(likelihoods, counts, leap) >= plain:
                twice = leap
                break
            stride /= 4
        reads, before, score = twice, score, log_likelihood(likelihoods, counts, twice)
        if score - before < tolerance:
            break
    return reads


def log_covariance(likelihoods: Floats, counts: Floats, reads: Floats) -> Floats:
    """Of the logarithms of `reads`: the inverse of the observed information."""
    shares = likelihoods * reads / (likelihoods @ reads)[:, None]
    return np.linalg.inv((shares * counts[:, None]).T @ shares + 0.1 * np.eye(len(reads)))


def gains_from_adding(likelihoods: Floats, counts: Floats, current: Floats) -> Floats:
    """For each source, the rise in log likelihood were it mixed into `current`, the likelihood of each class."""
    excess = likelihoods / current[:, None] - 1
    return np.max([counts @ np.log1p(share * excess) for share in _TRIAL_SHARES], axis=0)
