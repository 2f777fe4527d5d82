"""Looking for one more strain: a set of sites, spread over the genome, whose alleles share one frequency.

The set may be the alleles of a reference, which shows a strain at a fraction of a read's depth. Or it may be
unknown, and be found among all sites, which needs several reads at each.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints
from readwhence.engine.statistics import Z_95, logistic, logit
from readwhence.profile.sites import UNREAD, SiteClasses
from readwhence.strains.likelihood import Components, SiteModel, joined
from readwhence.strains.species import Reference, Species, combined_frequencies
from readwhence.strains.strain import Share, Strain, signatures
from readwhence.strains.weights import Fit

LEAST_GAIN = 10.0  # nats, for a strain, beyond the logarithm of the number of ways in which it was looked for

_KNOWN_RANGE = logit(np.array([5e-4, 0.95]))  # of shares. Rarer alleles come from stray DNA of any relative.
_UNKNOWN_RANGE = logit(np.array([4e-3, 0.5]))
_COARSE_STEP, _FINE_STEPS = 0.6, 4  # in log odds, and in each coarse step
_FREQUENCIES_TRIED = 30  # about so many are distinct
_SITE_SPACING = 200  # nearer sites share their reads
_REGIONS = 20
_CANDIDATES_FITTED = 3
# The share of a reference's alleles that a strain has. Most likely it is that reference.
_CARRIED, _CARRIED_PRIOR = np.array([1, 0.85, 0.7, 0.55, 0.4, 0.25]), np.array([88, 5, 3, 2, 1, 1]) / 100
_OWN_ALLELES_GAIN = 4.0  # nats, for both strains to have alleles of their own
_MAPPING_BIAS = 0.02  # in log odds; no share is known better


class Found(NamedTuple):
    gain: float  # nats, beyond what is needed
    share: Share
    reference: Reference | None


def _profile(score: Callable[[float], float], bounds: Floats, worth_refining: float) -> tuple[Floats, Floats]:
    """Log odds of frequencies within `bounds`, finest around the best, and the score of each."""
    low, high = bounds
    scores = {place: score(float(logistic(place))) for place in np.arange(high, low - 0.01, -_COARSE_STEP).tolist()}
    step = _COARSE_STEP
    for _ in range(_FINE_STEPS if max(scores.values()) > worth_refining else 0):
        best, step = max(scores, key=scores.__getitem__), step / 2
        scores |= {at: score(float(logistic(at))) for at in (best - step, best + step) if low <= at <= high}
    places = sorted(scores)
    return np.array(places), np.array([scores[place] for place in places])


def _share(places: Floats, scores: Floats, variance_factor: float = 1.0) -> Share:
    """From log-likelihoods of the log odds, under a flat prior on those."""
    fine = np.linspace(places[0], places[-1], 2000)
    # Deviances are about parabolic, so their square roots are about straight.
    posterior = np.exp(-(np.interp(fine, places, np.sqrt(scores.max() - scores)) ** 2))
    low, middle, high = np.interp([0.025, 0.5, 0.975], np.cumsum(posterior) / posterior.sum(), fine)
    below, above = (
        np.sqrt(variance_factor * side**2 + (Z_95 * _MAPPING_BIAS) ** 2) for side in (middle - low, high - middle)
    )
    return Share(*logistic(np.array([middle, middle - below, middle + above])).tolist())


def gain_at(model: SiteModel, null: Components, fitted: Fit, counts: Ints, frequencies: Sequence[float]) -> float:
    """The rise in log-likelihood if any number of sites may have these frequencies."""
    added = Components.free(*map(model.mixed, frequencies))
    return joined(null, added).fit(counts, fitted.weights).log_likelihood - fitted.log_likelihood


def needed_for_unknown() -> float:
    return LEAST_GAIN + float(np.log(_FREQUENCIES_TRIED))


def find_unknown(species: Species, strains: Sequence[Strain]) -> Found:
    """Among all sites. Its own alleles have its share as their frequency, and the others' have the rest."""
    model, counts = species.model, species.clean_counts
    null = species.components([strain.share.estimate for strain in strains])
    fitted, needed = null.fit(counts), needed_for_unknown()
    places, gains = _profile(lambda f: gain_at(model, null, fitted, counts, [f, 1 - f]), _UNKNOWN_RANGE, needed / 4)
    gain = float(gains.max())
    if gain > needed:  # thin reads give a frequency well only if one strain is known to hold all the alleles
        one_sided = _profile(
            lambda f: gain_at(model, null, fitted, counts, [f]), _UNKNOWN_RANGE[0] * np.array([1, -1]), 0.0
        )
        if one_sided[1].max() > gain - _OWN_ALLELES_GAIN:
            places, gains = one_sided
    share = _share(places, gains)
    if share.estimate > 0.5:
        share = Share(1 - share.estimate, 1 - share.high, 1 - share.low)
    return Found(gain - needed, share, None)


class OwnAlleles:
    """The sites at which a reference has an allele that no other strain's reference has."""

    def __init__(self, species: Species, reference: Reference, others: Sequence[Strain]) -> None:
        self._species, self.reference, self._others = species, reference, others
        classes = species.clean_classes(reference.sites, reference.classes)
        kept = np.flatnonzero((classes != UNREAD) & (signatures(reference.sites, others) == 0))
        is_apart = np.diff(reference.sites[kept] // (4 * _SITE_SPACING), prepend=-1) > 0
        self.sites, self.classes = reference.sites[kept[is_apart]], classes[kept[is_apart]]

    def weigh(self, span: float, needed: float, known_shares: Sequence[float]) -> Found:
        """`span` is the mean length of a fragment."""
        species = self._species
        rows, row_of_site, counts = np.unique(self.classes, return_inverse=True, return_counts=True)
        model = SiteModel(
            SiteClasses(*(array[..., rows] for array in species.model.classes)), species.model.noise, False
        )
        absent = species.at(0.0)[rows]
        # The other strains may be novel and have any of these alleles; and some sites are artefacts.
        others = joined(
            Components.free(species.at(1.0)[rows], *model.artefacts.likelihoods.T, start=0.01),
            *model.at_frequencies(combined_frequencies(known_shares)),
        )
        null = joined(others, Components.free(absent, model.without_allele(2.0), start=0.5))
        fitted = null.fit(counts)

        def with_strain(frequency: float) -> Components:
            mixed = model.mixed(frequency)
            carried = Components.free(mixed, absent + _CARRIED[-1] * (mixed - absent), start=0.5)
            return joined(others, carried, Components.free(model.mixed(1 - frequency), start=0.01))

        def gain(frequency: float) -> float:
            return with_strain(frequency).fit(counts).log_likelihood - fitted.log_likelihood

        places, gains = _profile(gain, _KNOWN_RANGE, needed / 2)
        frequency = float(logistic(places[gains.argmax()]))
        best = with_strain(frequency)
        weights = best.fit(counts).weights
        if weights[-1] > weights[-3:-1].sum():  # both describe the same two strains
            frequency = 1 - frequency
            best = with_strain(frequency)
            weights = best.fit(counts).weights
        # No one region may make a strain: it could be a gene that the sample has twice.
        by_site = np.log(best.likelihoods @ weights / (null.likelihoods @ fitted.weights))[row_of_site]
        by_region = np.bincount(self.sites // 4 * _REGIONS // species.chosen.length, by_site)
        rest = best.likelihoods @ np.where(np.isin(np.arange(best.size), [best.size - 3, best.size - 2]), 0, weights)
        places = logit(frequency) + np.linspace(-1.5, 1.5, 61) * min(1, 12 / np.sqrt(max(gains.max(), 1)) + 0.15)
        scores = [
            np.logaddexp.reduce(
                counts
                @ np.log(
                    rest[:, None]
                    + weights[-3:-1].sum() * (absent[:, None] + np.outer(model.mixed(f) - absent, _CARRIED))
                )
                + np.log(_CARRIED_PRIOR)
            )
            for f in logistic(places).tolist()
        ]
        sites_per_read = max(1.0, span * len(self.sites) / max(species.covered.sum(), 1))
        share = _share(places, np.array(scores), sites_per_read)
        return Found(float(gains.max() - max(by_region.max(), 0) - needed), share, self.reference)


def find_known(species: Species, strains: Sequence[Strain], span: float) -> Found | None:
    """Among each reference's own alleles. A quick score picks the few references that are worth fitting."""
    members = (member for strain in strains for member in species.members(species.lineage_of(strain.reference)))
    taken = {strain.reference.genome for strain in strains}
    references = {each.genome: each for each in [*members, *species.backbones()] if each.genome not in taken}
    candidates = [OwnAlleles(species, reference, strains) for reference in references.values()]
    shares = [strain.share.estimate for strain in strains]
    absent, artefacts = species.at(0.0), species.read_model.artefacts.likelihoods.mean(axis=1)
    explained = 0.02 * artefacts + 0.2 * sum(species.at(each) for each in [1.0, *combined_frequencies(shares)])
    frequencies = logistic(np.arange(_KNOWN_RANGE[0] + 1, _KNOWN_RANGE[1], 1.0)).tolist()
    scores = np.column_stack(
        [np.log((explained + (absent + species.at(each)) / 2) / (explained + absent)) for each in frequencies]
    )
    hopes = [scores[candidate.classes].sum(axis=0).max() for candidate in candidates]
    hopeful = [candidates[at] for at in np.argsort(hopes)[::-1][:_CANDIDATES_FITTED] if hopes[at] > LEAST_GAIN / 2]
    needed = LEAST_GAIN + float(np.log(max(len(candidates), 1)))
    return max((each.weigh(span, needed, shares) for each in hopeful), key=lambda found: found.gain, default=None)
