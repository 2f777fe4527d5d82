"""The probability that a sample's main strain has each candidate's allele.

A state gives the allele's frequency on each strand, and says what that means for the main strain. How common each
state is, is fitted to the sample, apart for each kind of candidate. `docs/models.md` gives the equations.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints
from readwhence.hmm.context_align import SCALE
from readwhence.strains.weights import fit_weights
from readwhence.variants.realignment import ALLELES, ALTERNATIVE, EVIDENCE, OTHER, READS

# What a state means: the main strain lacks the allele, has it, or the reads disagree, on both strands or between them.
LACKS, HAS, MIXED, ONE_STRAND = MEANINGS = range(4)

# The frequencies to which errors that recur at a site may take an absent allele, and leave of a present one.
_RECURRENT_SNP, _RECURRENT_INDEL = (0.1,), (0.1, 0.3)
_UNDECIDED_SNP, _UNDECIDED_INDEL = (0.27, 0.5, 0.73), (0.5,)
_DISTINCT = 0.12  # a frequency nearer than this to a strain's cannot be told from it
_SMALLEST_STRAIN = 0.03  # a smaller one's alleles look like errors
_OTHERS_EXCUSED = 0.15  # of a candidate's reads
_MOST_FITTED = 20_000  # candidates; an even sample of more stands for them
_FIRST_GUESS = 1e-5


class _State(NamedTuple):
    forward: float
    reverse: float
    meaning: int


_FIXED = _State(1.0, 1.0, HAS)


class Kind(NamedTuple):
    """Candidates whose states are fitted together."""

    is_indel: bool
    plain_sites: float  # of the same kind, that have no candidate
    # Beyond those that the reads show. A strain with hardly any could not otherwise tell its own from artefacts.
    prior_variants: float


def _components(main_share: float, other_shares: Sequence[float], is_indel: bool) -> list[list[_State]]:
    """Sets of states that are equally common. The first is a position with nothing but the reference's allele."""
    recurrent = _RECURRENT_INDEL if is_indel else _RECURRENT_SNP
    components = [[_State(each, each, LACKS)] for each in (0.0, *recurrent)]
    components += [[_State(1 - each, 1 - each, HAS)] for each in (0.0, *recurrent)]
    # A frequency cannot say which of two equal strains an allele belongs to, so the fit must not choose either.
    others = {round(share, 3) for share in (*other_shares, 1 - main_share) if share >= _SMALLEST_STRAIN}
    of_strains = [_State(each, each, LACKS) for each in sorted(others)]
    of_strains += [_State(1 - each, 1 - each, HAS) for each in sorted(others)]
    components += [of_strains] if of_strains else []
    for each in _UNDECIDED_INDEL if is_indel else _UNDECIDED_SNP:
        if all(abs(each - state.forward) > _DISTINCT for state in of_strains):
            components.append([_State(each, each, MIXED)])
    for low, high, meaning in ((0.0, 0.5, LACKS), (0.0, 1.0, ONE_STRAND), (0.5, 1.0, HAS)):
        components.append([_State(low, high, meaning), _State(high, low, meaning)])
    return components


def _log_likelihoods(support: Ints, frequencies: Iterable[float]) -> dict[float, Floats]:
    """[strand, candidate], at each frequency. The reads of one allele are taken to have their mean evidence."""
    reads, evidence = np.ascontiguousarray(support.T, np.float32)[[READS, EVIDENCE]]  # [allele, strand, candidate]
    misread = np.exp(-evidence / (SCALE * np.maximum(reads, 1)))
    # A few reads of neither allele are errors, whichever the strain has.
    excused = np.maximum(_OTHERS_EXCUSED * reads.sum(axis=(0, 1)), 1)
    reads[OTHER] *= 1 - excused / np.maximum(reads[OTHER].sum(axis=0), excused)

    def at(frequency: float) -> Floats:
        own = np.where(np.equal(ALLELES, ALTERNATIVE), frequency, 1 - frequency).astype(np.float32)[:, None, None]
        return np.asarray((reads * np.log(own + (1 - own) * misread)).sum(axis=0))

    return {frequency: at(frequency) for frequency in frequencies}


def posteriors(support: Ints, kind: Kind, shares: tuple[float, Sequence[float]], copies: int) -> Floats:
    """[candidate, meaning]. `shares` are the main strain's and the others'. Each read counts as so many `copies`."""
    components = _components(*shares, kind.is_indel)
    states = [state for component in components for state in component]
    by_frequency = _log_likelihoods(support, {each for state in states for each in (state.forward, state.reverse)})
    logs = np.column_stack([by_frequency[state.forward][0] + by_frequency[state.reverse][1] for state in states])
    likelihoods = np.exp(np.maximum(copies * (logs - logs.max(axis=1, keepdims=True)), -80), dtype=float)
    sizes = np.array([len(component) for component in components])
    membership = np.repeat(np.eye(len(sizes)) / sizes, sizes, axis=0)  # [state, component]

    fitted = likelihoods[:: len(support) // _MOST_FITTED + 1] @ membership
    plain, fixed = np.eye(len(sizes))[[0, [component[0] for component in components].index(_FIXED)]]
    counts = np.append(np.full(len(fitted), len(support) / len(fitted)), [kind.plain_sites + 1, kind.prior_variants])
    weights = fit_weights(np.vstack([fitted, plain, fixed]), counts, np.zeros(len(sizes)), plain + _FIRST_GUESS).weights
    by_meaning = likelihoods * (membership @ weights) @ np.eye(len(MEANINGS))[[state.meaning for state in states]]
    return np.asarray(by_meaning / by_meaning.sum(axis=1, keepdims=True))
