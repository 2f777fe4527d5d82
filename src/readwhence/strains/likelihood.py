"""The likelihood of a site's reads, given how often its allele occurs in the sample and how the sequencer errs.

With allele frequency f, a read shows the allele with chance f (1 - miss) + (1 - f) error. A site belongs to one of
several components, each with its own distribution of f; `docs/models.md` lists them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints
from readwhence.engine.statistics import logistic, logit
from readwhence.profile.sites import SiteClasses
from readwhence.strains.weights import Fit, fit_weights

_MOST_DEPTH = 400  # deeper sites tell no more, since frequencies vary from site to site
_ERROR_FACTORS = (0.25, 1.0, 2.5)  # by which a site's errors differ from the error model's
_BLIND_ERROR = 1e-3  # the frequency of errors that qualities know nothing of, such as PCR's
# Reads miss a fixed allele by a substitution at least, and at worst by any error at it or beside it.
_MISS_STEP, _LEAST_MISS, _ERRORS_NEARBY, _MOST_MISS = 1.6, 5e-4, 2.5, 0.35
_POOLING_DEPTH = 3
_SPREAD, _WIDE_SPREAD = 0.15, 0.4  # of a strain's frequency from site to site, in log odds
_GAUSS_HERMITE = np.array([-1.732, 0, 1.732]), np.array([1, 4, 1]) / 6
_SPECTRUM = logistic(np.arange(-14, 15) * 0.35)  # the frequencies that artefacts may have: 0.7% to 99.3%
# Means of exponential priors, for accurate reads. Both grow with the reads' noise.
_UNEXPLAINED_ERROR_RATE = 5e-4
_ARTEFACTS_PER_BASE = 4e-5
_NOISE_DOUBLING_ARTEFACTS = 0.005
RECURRENT_ERRORS = 3  # the last components of `SiteModel.errors`, in which a site shows an allele again and again
_RARE = 1e-5  # a first guess at the weight of a component that few sites have


class Noise(NamedTuple):
    """Mean rates of sequencing error, for each base."""

    transition: float
    transversion: float  # to one given base
    gap: float

    @property
    def substitution(self) -> float:
        return self.transition + 2 * self.transversion

    @property
    def total(self) -> float:
        return self.substitution + self.gap


class Components(NamedTuple):
    likelihoods: Floats  # [class, component]
    costs: Floats  # [component], as in `fit_weights`
    start: Floats  # [component]

    @classmethod
    def free(cls, *columns: Floats, start: float = _RARE, cost: float = 0.0) -> "Components":
        return cls(np.column_stack(columns), np.full(len(columns), cost), np.full(len(columns), start))

    @property
    def size(self) -> int:
        return len(self.costs)

    def fit(self, counts: Ints, start: Floats | None = None) -> Fit:
        rows = np.flatnonzero(counts > 0)
        first = self.start if start is None else np.concatenate([start, self.start[len(start) :]])
        return fit_weights(self.likelihoods[rows], counts[rows].astype(float), self.costs, first)


def joined(*parts: Components) -> Components:
    likelihoods, costs, starts = zip(*parts, strict=True)
    return Components(np.hstack(likelihoods), np.concatenate(costs), np.concatenate(starts))


class _OnStrands(NamedTuple):
    """[strand, class], at one frequency."""

    likelihoods: Floats
    lone_odds: Floats  # where lone reads are pooled: of one read showing the allele, against none


def _on_both(first: _OnStrands, second: _OnStrands | None = None) -> Floats:
    """With one frequency on the first strand and, if given, another on the second."""
    second = second or first
    return np.asarray(first.likelihoods[0] * second.likelihoods[1] * (1 + first.lone_odds[0] + second.lone_odds[1]))


class SiteModel:
    """Likelihoods of some classes of sites, each scaled by a constant of its own."""

    def __init__(self, classes: SiteClasses, noise: Noise, pools_lone_reads: bool = True) -> None:
        """Most sites that a lone read shows are errors, so many that the least fault of the error model would
        outweigh a strain. With `pools_lone_reads`, a deep site's likelihood is that of at most one read showing it.
        """
        self.classes, self.noise = classes, noise
        depths = classes.showing + classes.lacking
        is_pooled = pools_lone_reads & (classes.showing.sum(axis=0) < 1.5) & (depths.sum(axis=0) >= _POOLING_DEPTH)
        showing = classes.showing * ~is_pooled
        thinning = _MOST_DEPTH / np.maximum(depths.sum(axis=0), _MOST_DEPTH)
        self._showing, self._lacking = showing * thinning, (depths - showing) * thinning
        self._pooled = self._lacking * is_pooled
        self._mean_error = np.where(classes.is_transversion, noise.transversion, noise.transition)
        seen = ((showing + 0.01) / (depths + 0.02)).clip(1e-6, 1 - 1e-6)
        self._log_scale = self._showing * np.log(seen) + self._lacking * np.log1p(-seen)
        self._mixed: dict[tuple[float, float], Floats] = {}
        self.errors, self.artefacts = self._nuisance()
        worst = min(_ERRORS_NEARBY * noise.total + 10 * _LEAST_MISS, _MOST_MISS)
        misses = np.exp(np.arange(np.log(worst), np.log(noise.substitution / 3 + _LEAST_MISS), -np.log(_MISS_STEP)))
        self.fixed = Components.free(*(_on_both(self._on_strand(1.0, miss=miss)) for miss in misses))
        self.of_one_strain = joined(self.errors, self.artefacts, self.fixed)

    def _on_strand(self, frequency: float, error_factor: float = 1.0, miss: float | None = None) -> _OnStrands:
        shown = frequency * (1 - (self.noise.substitution if miss is None else miss))
        error = (1 - frequency) * error_factor
        any_read = np.minimum(shown + error * self._mean_error, 0.9999)
        logs = self._showing * np.log(shown + error * self.classes.error_chance) + self._lacking * np.log1p(-any_read)
        return _OnStrands(np.exp((logs - self._log_scale).clip(-100, 100)), self._pooled * (any_read / (1 - any_read)))

    def without_allele(self, error_factor: float) -> Floats:
        return _on_both(self._on_strand(0.0, error_factor))

    def _nuisance(self) -> tuple[Components, Components]:
        """Sites without the allele: with errors alone, and with an artefact that shows it on both strands."""
        clean, spectrum = self._on_strand(0.0), [self._on_strand(frequency) for frequency in _SPECTRUM]
        on_one = np.column_stack([(_on_both(each, clean) + _on_both(clean, each)) / 2 for each in spectrum])
        on_both = np.column_stack([_on_both(each) for each in spectrum])
        is_minor = _SPECTRUM <= 0.5
        steep, flat = (weights / weights.sum() for weights in (is_minor / _SPECTRUM, np.ones(len(_SPECTRUM))))
        shapes = (is_minor, _SPECTRUM * (1 - _SPECTRUM), ~is_minor)
        error_cost = 3 / (_UNEXPLAINED_ERROR_RATE + self.noise.total / 2)
        artefact_cost = 3 / _ARTEFACTS_PER_BASE / (1 + self.noise.total / _NOISE_DOUBLING_ARTEFACTS)
        substitution = self.noise.substitution / 3
        # Gaps are often aligned as substitutions, at the same sites in many reads.
        blind = [_BLIND_ERROR, *(each for each in self.noise.gap / np.array([4, 2, 1]) if each > 2 * _BLIND_ERROR)]
        errors = joined(
            *(
                Components.free(
                    self.without_allele(factor), start=0.3, cost=error_cost * substitution * max(factor - 1, 0)
                )
                for factor in _ERROR_FACTORS
            ),
            # As many errors as the model expects, but not at the bases where it expects them.
            Components.free(_on_both(self._on_strand(substitution, error_factor=0.0)), start=0.01),
            *(
                Components.free(_on_both(self._on_strand(frequency)), start=0.01, cost=error_cost * frequency)
                for frequency in blind
            ),
            Components.free(on_one @ steep, cost=error_cost * (steep @ _SPECTRUM) / 2),
            Components.free((on_one + on_both) @ steep / 2, cost=error_cost * (steep @ _SPECTRUM)),
            Components.free(on_one @ flat, cost=artefact_cost),
        )
        return errors, Components.free(*(on_both @ (shape / shape.sum()) for shape in shapes), cost=artefact_cost)

    def mixed(self, frequency: float, spread: float = _SPREAD) -> Floats:
        """For an allele that strains with this share of the sample have."""
        if (frequency, spread) not in self._mixed:
            offsets, weights = _GAUSS_HERMITE
            nearby = logistic(logit(frequency) + spread * offsets)
            self._mixed[frequency, spread] = weights @ np.array([_on_both(self._on_strand(f)) for f in nearby])
        return self._mixed[frequency, spread]

    def at_frequencies(self, frequencies: Sequence[float]) -> list[Components]:
        """Two components for each, so that how much it varies from site to site is fitted too."""
        return [Components.free(self.mixed(each), self.mixed(each, _WIDE_SPREAD)) for each in frequencies]
