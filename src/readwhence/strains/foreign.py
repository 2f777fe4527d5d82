"""Telling reads of the database's species from those of other species, which can align all the same."""

import numpy as np

from readwhence.engine.arrays import Flags, Floats
from readwhence.hmm.context import ContextModel, face_value_rates
from readwhence.strains.evidence import LENGTH, Evidence, mismatches_of
from readwhence.strains.mixture import fit_mixture
from readwhence.strains.pileup import error_chances

# Divergences from the nearest genome. Species part at about 0.07.
_LEVELS = np.array([0, 0.002, 0.01, 0.03, 0.06, 0.10, 0.15, 0.22], np.float32)
_NEAR, _FAR, _OTHER_SPECIES = 2, 3, 5
_MOST_OVERCONFIDENCE = 10  # from few reads, a model takes another species for a bad run; stated qualities do not
_READS_FITTED = 5000


def _likelihoods(log_gains: Floats, lengths: Floats) -> Floats:
    logs = log_gains + np.log1p(-_LEVELS)[:, None] * lengths
    return np.exp((logs - logs.max(axis=0)).clip(-60))


def of_known_species(evidence: Evidence, model: ContextModel) -> Flags:
    """Learn how the reads are shared among divergences, and judge each read by its mismatches in that light."""
    fragments, mates, _ = evidence.aligned.shape
    aligned = evidence.aligned[np.arange(fragments), :, evidence.best].ravel()
    mismatches, owners = mismatches_of(evidence, aligned)
    rates = np.minimum(model.rates, _MOST_OVERCONFIDENCE * face_value_rates())
    odds = 1 / (3 * error_chances(rates, mismatches))
    lengths = evidence.alignments[:, LENGTH][aligned].reshape(-1, mates).sum(axis=1, dtype=np.float32)
    differing, owners = np.unique(owners // mates, return_inverse=True)
    gains = np.zeros((len(_LEVELS), len(differing) + 1), np.float32)  # the last column is for exact reads
    for level, divergence in enumerate(_LEVELS[1:], 1):
        gains[level, :-1] = np.bincount(owners, np.log1p(odds * np.float32(divergence / (1 - divergence))))
    column = np.full(fragments, -1)
    column[differing] = np.arange(len(differing))

    sample = slice(None, None, fragments // _READS_FITTED + 1)
    likelihoods = _likelihoods(gains[:, column[sample]], lengths[sample]).T
    shares = fit_mixture(likelihoods, np.ones(len(likelihoods)), tolerance=1e-3)
    shares = shares / shares.sum() + 1e-4
    # The better-conserved part of another species is that species still.
    foreign_from, foreign = _OTHER_SPECIES, shares[_OTHER_SPECIES:].sum()
    if foreign > shares[_FAR:_OTHER_SPECIES].sum():
        foreign_from = _NEAR if shares[_NEAR] < shares[_FAR:].sum() / 20 else _FAR
    votes = (np.where(np.arange(len(_LEVELS)) < foreign_from, 1, -1) * shares).astype(np.float32)
    # Short exact matches can be foreign too, but only where foreign reads abound.
    judged = np.arange(fragments) if foreign > 0.1 else differing
    known = np.ones(fragments, bool)
    known[judged] = votes @ _likelihoods(gains[:, column[judged]], lengths[judged]) > 0
    return known
