"""Telling a second strain from a novel one, site by site.

At the sites where a candidate differs from the strains already found, a true mixture shows both alleles, at one
frequency. A novel strain that shares some of the candidate's alleles has each site fixed, one way or the other.
"""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Floats, Ints, padded, ranges
from readwhence.engine.dna import LETTERS, PHRED_OFFSET, N
from readwhence.formats import batch as fields
from readwhence.formats.batch import Batch
from readwhence.hmm.model import Model
from readwhence.mapping.mapper import Mapper
from readwhence.mapping.reference import STRAND_END, STRAND_GENOME, STRAND_START, Reference
from readwhence.strains.evidence import gather, mismatches_of
from readwhence.strains.pileup import ALLELE_BITS, FIXED_FREQUENCY, Pileup

_TILE, _TILES_AT_ONCE, _TILE_QUALITY = 600, 4096, 25
_SITE_SPACING = 200  # nearer sites share their reads
_FREQUENCIES = np.concatenate([np.geomspace(2e-4, 0.1, 24), np.arange(0.13, 0.76, 0.04)])
_ODD_FREQUENCIES, _ODD_SHARE = np.array([0.05, 0.2, 0.5, 0.8]), 0.02  # paralogs and bad sites
_FIXED_SHARES = np.array([0.001, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95])
_MIXED_SHARES = (0.4, 0.7, 1.0)  # a second strain may itself lack some of the candidate's alleles


class Mixed(NamedTuple):
    gain: float  # nats, for a mixture, without its strongest region
    frequency: float
    reads: int  # that show the candidate's alleles


def differences(reference: Reference, genome: int) -> list[Ints]:
    """For every genome, the sites of `genome` at which it has another base, found by mapping tiles of `genome`."""
    contigs = reference.contigs[reference.contigs[:, STRAND_GENOME] == genome]
    counts = -((contigs[:, STRAND_START] - contigs[:, STRAND_END]) // _TILE)
    starts = np.repeat(contigs[:, STRAND_START], counts) + _TILE * ranges(np.zeros_like(counts), counts)
    ends = np.minimum(starts + _TILE, np.repeat(contigs[:, STRAND_END], counts))
    mapper, found = Mapper(reference, Model()), [[np.zeros(0, np.int64)] for _ in reference.genomes]
    for first in range(0, len(starts), _TILES_AT_ONCE):
        tiles, tile_ends = starts[first : first + _TILES_AT_ONCE], ends[first : first + _TILES_AT_ONCE]
        letters = LETTERS[reference.strands.bases[tiles[0] : tile_ends[-1]].clip(max=N)].tobytes()
        table = np.zeros((len(tiles), fields.FIELD_COUNT), np.int64)
        table[:, fields.BASES], table[:, fields.LENGTH] = _TILE + tiles - tiles[0], tile_ends - tiles
        batch = Batch(padded(bytes([_TILE_QUALITY + PHRED_OFFSET]) * _TILE + letters), table)
        evidence = gather(mapper.place((batch,)), reference.strands)
        for other, sites in enumerate(found):
            rows = np.flatnonzero(evidence.is_unique[:, 0, genome] & evidence.is_unique[:, 0, other])
            mismatches, owners = mismatches_of(evidence, evidence.aligned[rows, 0, other])
            places = tiles[evidence.numbers[rows[owners]]] + mismatches["row"]
            sites.append(places << ALLELE_BITS | mismatches["genome_base"])
    return [np.concatenate(sites) for sites in found]


def weigh_mixture(pileup: Pileup, sites: Ints, region: int, least_chance: float) -> Mixed:
    """`least_chance` is the rate at which any read may show an allele, whatever its quality."""
    sites = sites[np.unique((sites >> ALLELE_BITS) // _SITE_SPACING, return_index=True)[1]]
    sites = sites[pileup.depth(sites >> ALLELE_BITS) > 0]
    if not len(sites):
        return Mixed(0.0, 0.0, 0)
    sites = sites[:: len(sites) // 4000 + 1]
    frequencies = np.concatenate([[0, FIXED_FREQUENCY], _ODD_FREQUENCIES, _FREQUENCIES])
    likelihoods = pileup.likelihoods(sites, frequencies, least_chance)
    showing, depths = pileup.showing(sites)[1], pileup.depth(sites >> ALLELE_BITS)
    absent, fixed, mixed = likelihoods[0], likelihoods[1], likelihoods[2 + len(_ODD_FREQUENCIES) :]
    odd = _ODD_SHARE * likelihoods[2 : 2 + len(_ODD_FREQUENCIES)].mean(axis=0) + 1e-12

    def best_of(options: Floats) -> tuple[int, Floats]:
        logs = np.log(options + odd)
        return int(logs.sum(axis=1).argmax()), logs[logs.sum(axis=1).argmax()]

    unmixed = absent + _FIXED_SHARES[:, None] * (fixed - absent)
    choice, single = best_of(unmixed)
    trials = [
        (*best_of(share * mixed + (1 - share) * unmixed[rest]), share)
        for share in _MIXED_SHARES
        for rest in {0, choice}
    ]
    frequency, double, mixed_share = max(trials, key=lambda trial: trial[1].sum())
    by_region = np.bincount(((sites - sites[0]) >> ALLELE_BITS) // region, double - single)
    # Sites count by their chance of being mixed: those whose allele the strain lacks would dilute its share.
    weights = mixed_share * mixed[frequency] / np.exp(double)
    share = weights @ showing / max(weights @ depths, 1)
    strongest = np.convolve(by_region, [1, 1]).max()
    estimate = share if share > 0.02 else _FREQUENCIES[frequency]
    return Mixed(float(by_region.sum() - max(strongest, 0)), float(estimate), round(weights @ showing))
