"""Looking for one more strain among all sites: any set of them whose alleles share one frequency.

It needs no reference, but several reads of the strain at each site.
"""

import math
from collections.abc import Sequence

import numpy as np

from readwhence.engine.arrays import Floats
from readwhence.engine.statistics import logistic, logit
from readwhence.strains.likelihood import Components, SiteModel, joined
from readwhence.strains.shares import LEAST_GAIN, MISFIT_PER_SITE, Found, profile, share_from
from readwhence.strains.species import Species
from readwhence.strains.strain import Strain
from readwhence.strains.weights import Fit

NEEDED_GAIN = LEAST_GAIN + math.log(30)  # about so many frequencies are distinct

_RANGE = logit(np.array([4e-3, 0.5]))  # of shares
_BIAS_AT_ONE_READ = 0.15  # in log odds: how far artefacts move the share of a strain with a read for each site
# A strain's sites with the fewest reads pass for errors, and the rest overstate its share. In log odds, as fitted:
_BIAS_PER_ERROR, _FEW_READS, _MOST_BIAS = 9.0, 3, 0.6
_OWN_ALLELES_GAIN = 4.0  # nats, for both strains to have alleles of their own


def gain_at(model: SiteModel, null: Components, fitted: Fit, counts: Floats, frequencies: Sequence[float]) -> float:
    """The rise in log-likelihood if any number of sites may have these frequencies."""
    added = Components.free(*map(model.mixed, frequencies))
    return joined(null, added).fit(counts, fitted.weights).log_likelihood - fitted.log_likelihood


def find_unknown(species: Species, strains: Sequence[Strain]) -> Found:
    """Among all sites. Its own alleles have its share as their frequency, and the others' have the rest."""
    model, counts = species.model, species.clean_counts
    null = species.components([strain.share.estimate for strain in strains])
    fitted = null.fit(counts)
    places, gains = profile(lambda f: gain_at(model, null, fitted, counts, [f, 1 - f]), _RANGE, NEEDED_GAIN / 4)
    gain = float(gains.max())
    if gain > NEEDED_GAIN:  # thin reads give a frequency well only if one strain is known to hold all the alleles
        one_sided = profile(lambda f: gain_at(model, null, fitted, counts, [f]), _RANGE[0] * np.array([1, -1]), 0.0)
        if one_sided[1].max() > gain - _OWN_ALLELES_GAIN:
            places, gains = one_sided
    frequency = float(logistic(places[gains.argmax()]))
    added = Components.free(model.mixed(frequency), model.mixed(1 - frequency))
    sites_per_base = 3 * joined(null, added).fit(counts, fitted.weights).weights[-2:].sum()
    rarer = min(frequency, 1 - frequency)
    reads_per_site = max(rarer * species.coverage.depth, 1)
    errors_per_allele = model.noise.substitution / 3 / rarer
    overstated = min(_BIAS_PER_ERROR * errors_per_allele * min(_FEW_READS / reads_per_site, 1), _MOST_BIAS)
    overstated *= 1 - 2 * rarer  # at even shares, neither strain is the rarer
    bias = math.hypot(_BIAS_AT_ONE_READ / math.sqrt(reads_per_site), overstated / 2)  # the interval allows for none
    share = share_from(places, gains, sites_per_base * species.coverage.span, bias)
    share = share.rest if share.estimate > 0.5 else share
    of_known_strains = counts.sum() * fitted.weights[model.of_one_strain.size :].sum()
    # The sites that all strains have misfit too, as far as the reads are noisy enough to miss their alleles.
    of_all_strains = counts.sum() * fitted.weights[: model.of_one_strain.size][-model.fixed.size :].sum()
    misfit = MISFIT_PER_SITE * (of_known_strains + model.noise.total * of_all_strains)
    return Found(gain - NEEDED_GAIN - misfit, share, None, overstated)
