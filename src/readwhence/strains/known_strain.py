"""Looking for one more strain among the alleles of each reference.

As the sites are known, lone reads add up, and a strain shows at a small fraction of a read for each site.
"""

import math
from collections.abc import Sequence

import numpy as np

from readwhence.engine.arrays import Floats
from readwhence.engine.statistics import logistic, logit
from readwhence.profile.sites import UNREAD, SiteClasses
from readwhence.strains.calls import Share
from readwhence.strains.likelihood import Components, SiteModel, joined
from readwhence.strains.shares import LEAST_GAIN, MISFIT_PER_SITE, Found, profile, share_from
from readwhence.strains.species import Reference, Species, combined_frequencies
from readwhence.strains.strain import Strain, signatures
from readwhence.strains.weights import Fit

_RANGE = logit(np.array([5e-4, 0.95]))  # of shares. Rarer alleles come from stray DNA of any relative.
_SITE_SPACING = 200  # nearer sites share their reads
_REGIONS = 20
_CANDIDATES_FITTED = 3
# The part of a reference's own alleles that a strain carries, and its prior. Most likely it is that reference.
_CARRIED, _CARRIED_PRIOR = np.array([1, 0.85, 0.7, 0.55, 0.4, 0.25]), np.array([88, 5, 3, 2, 1, 1]) / 100
_MOST_CARRIED_BY_OTHERS = 0.7  # or one of them would have been given this reference's name
_ARTEFACT_NATS = 0.7  # for each site: not even half of a reference's alleles can be artefacts
_LEAST_MISALIGNED = 1e-6
_SHARES_WEIGHED = 61
_BIAS_PER_DIVERGENCE = 5.0  # in log odds: reads with many alleles of their own are the likeliest not to be piled


class OwnAlleles:
    """The sites at which a reference differs from all the other strains' references."""

    def __init__(self, species: Species, reference: Reference, others: Sequence[Strain]) -> None:
        self.reference, first = reference, others[0].reference
        has = signatures(reference.sites, others) == 0
        lacks = (signatures(first.sites, others) == (1 << len(others)) - 1) & ~reference.has(first.sites)
        lacks &= reference.shares(first.sites)
        sites = np.concatenate([reference.sites[has], first.sites[lacks]])
        classes = species.clean_classes(sites, np.concatenate([reference.classes[has], first.classes[lacks]]))
        order = np.argsort(sites, kind="stable")
        order = order[classes[order] != UNREAD]
        kept = order[np.diff(sites[order] // (4 * _SITE_SPACING), prepend=-1) > 0]
        self.sites, self.classes = sites[kept], classes[kept]
        self.is_lacked = kept >= np.count_nonzero(has)  # there, its allele is the mapped genome's base


class Trial:
    """Those sites, with and without a strain that carries the reference's alleles.

    Either way, the strains already found may be novel and carry any of them, and some sites are artefacts.
    """

    def __init__(self, species: Species, own: OwnAlleles, known_shares: Sequence[float]) -> None:
        self._species, self._own = species, own
        keys, self._row_of_site, self._counts = np.unique(
            2 * own.classes + own.is_lacked, return_inverse=True, return_counts=True
        )
        rows, self._is_lacked = keys // 2, keys % 2 == 1
        classes = SiteClasses(*(array[..., rows] for array in species.sites.classes))
        self._model = model = SiteModel(classes, species.model.noise, pools_lone_reads=False)
        lacking, having = species.at(0.0)[rows], species.at(1.0)[rows]
        self._absent, fixed = self._oriented(lacking, having), self._oriented(having, lacking)
        self._artefact_cost = _ARTEFACT_NATS * len(own.sites)
        odd = Components.free(*model.artefacts.likelihoods.T, start=0.01, cost=self._artefact_cost)
        # Errors may be commoner at the sites where genomes differ, whichever allele a strain has there.
        most_wrong, most_missed = model.without_allele(2.0), model.fixed.likelihoods[:, 0]
        self._misread = self._oriented(most_wrong, most_missed)
        # Gaps that are aligned as substitutions are errors that qualities know nothing of, just like a strain's reads.
        self._misaligned = self._at(max(min(model.noise.substitution / 3, model.noise.gap / 4), _LEAST_MISALIGNED))
        unmixed = joined(Components.free(fixed, self._oriented(most_missed, most_wrong), start=0.01), odd)
        self._others = joined(unmixed, *model.at_frequencies(combined_frequencies(known_shares)))
        self._of_known_strains = slice(unmixed.size, self._others.size)

    def _oriented(self, if_had: Floats, if_lacked: Floats) -> Floats:
        return np.where(self._is_lacked, if_lacked, if_had)

    def _at(self, frequency: float) -> Floats:
        """Of the reference's allele."""
        return self._oriented(self._model.mixed(frequency), self._model.mixed(1 - frequency))

    def weigh(self, needed: float) -> Found:
        null = joined(self._others, Components.free(self._absent, self._misread, self._misaligned, start=0.3))
        without = null.fit(self._counts)
        places, scores = profile(lambda f: self._score(self._fit(f)) - self._score(without), _RANGE, needed / 2)
        frequency = float(logistic(places[scores.argmax()]))
        *_, fully, partly, mirrored = self._fit(frequency).weights
        if mirrored > fully + partly:  # both describe the same two strains
            frequency = 1 - frequency
        fit = self._fit(frequency)
        # No one region may make a strain: it could be a gene that the sample has twice.
        by_row = np.log(self._with_strain(frequency).likelihoods @ fit.weights / (null.likelihoods @ without.weights))
        regions = self._own.sites // 4 * _REGIONS // self._species.chosen.length
        strongest = max(np.bincount(regions, by_row[self._row_of_site]).max(), 0)
        gain = float(scores.max())
        misfit = MISFIT_PER_SITE * self._counts.sum() * without.weights[self._of_known_strains].sum()
        return Found(float(gain - strongest - misfit - needed), self._share(frequency, fit, gain), self._own.reference)

    def _carried(self, frequency: float, parts: Floats) -> Floats:
        """[row, part]: if a strain with this share carries that part of the alleles."""
        return np.asarray(self._absent[:, None] + np.outer(self._at(frequency) - self._absent, parts))

    def _with_strain(self, frequency: float) -> Components:
        carried = Components.free(*self._carried(frequency, _CARRIED[[0, -1]]).T, start=0.5)
        return joined(
            self._others, carried, Components.free(self._at(1 - frequency), start=0.01, cost=self._artefact_cost)
        )

    def _fit(self, frequency: float) -> Fit:
        return self._with_strain(frequency).fit(self._counts)

    def _score(self, fit: Fit) -> float:
        """The log-likelihood, less the binomial surprise of the known strains carrying more than they can."""
        carried, most = min(fit.weights[self._of_known_strains].sum(), 0.999), _MOST_CARRIED_BY_OTHERS
        if carried <= most:
            return fit.log_likelihood
        surprise = carried * math.log(carried / most) + (1 - carried) * math.log((1 - carried) / (1 - most))
        return float(fit.log_likelihood - self._counts.sum() * surprise)

    def _share(self, frequency: float, fit: Fit, gain: float) -> Share:
        """Where reads are too few to tell a share from the part carried, the prior on that part decides."""
        *of_others, fully, partly, mirrored = fit.weights
        rest = self._others.likelihoods @ of_others + mirrored * self._at(1 - frequency)
        reach = min(18 / math.sqrt(max(gain, 1)) + 0.25, 1.5)  # in log odds; well beyond the interval
        places = logit(frequency) + np.linspace(-reach, reach, _SHARES_WEIGHED)
        by_part = (
            self._counts @ np.log(rest[:, None] + (fully + partly) * self._carried(each, _CARRIED))
            for each in logistic(places).tolist()
        )
        scores = np.array([np.logaddexp.reduce(each + np.log(_CARRIED_PRIOR)) for each in by_part])
        sites_per_read = self._species.coverage.span * len(self._own.sites) / max(self._species.covered.sum(), 1)
        divergence = len(self._own.reference.sites) / self._species.chosen.known_length
        return share_from(places, scores, sites_per_read, _BIAS_PER_DIVERGENCE * divergence)


def _quick_scores(species: Species, shares: Sequence[float], is_lacked: bool) -> Floats:
    """[class, frequency]: a site's log-likelihood ratio for a strain, with rough weights in place of fitted ones."""

    def at(frequency: float) -> Floats:
        return species.at(1 - frequency if is_lacked else frequency)

    artefacts = species.read_model.artefacts.likelihoods.mean(axis=1)
    explained = 0.02 * artefacts + 0.2 * np.mean([at(each) for each in [1.0, *combined_frequencies(shares)]], axis=0)
    frequencies = logistic(np.arange(_RANGE[0] + 1, _RANGE[1], 1.0)).tolist()
    return np.column_stack([np.log((explained + (at(0) + at(each)) / 2) / (explained + at(0))) for each in frequencies])


def find_known(species: Species, strains: Sequence[Strain], spent: set[int]) -> Found | None:
    """Among each reference's own alleles. A quick score picks the few references that are worth fitting.

    The genomes in `spent` have shown a strain already, which may since have been given another name.
    """
    members = (member for strain in strains for member in species.members(species.lineage_of(strain.reference)))
    taken = spent | {strain.reference.genome for strain in strains}
    references = {each.genome: each for each in [*members, *species.backbones()] if each.genome not in taken}
    candidates = [OwnAlleles(species, reference, strains) for reference in references.values()]
    shares = [strain.share.estimate for strain in strains]
    had, lacked = (_quick_scores(species, shares, is_lacked) for is_lacked in (False, True))
    scores = np.concatenate([had, lacked])
    hopes = [scores[each.classes + len(had) * each.is_lacked].sum(axis=0).max() for each in candidates]
    hopeful = [candidates[at] for at in np.argsort(hopes)[::-1][:_CANDIDATES_FITTED] if hopes[at] > LEAST_GAIN / 2]
    needed = LEAST_GAIN + float(np.log(max(len(candidates), 1)))
    return max(
        (Trial(species, each, shares).weigh(needed) for each in hopeful),
        key=lambda found: found.gain,
        default=None,
    )
