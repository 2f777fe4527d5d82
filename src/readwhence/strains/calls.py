"""One sample's calls, before other samples are considered."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from readwhence.engine.arrays import Flags, Floats, Ints
from readwhence.strains.distance import Distance
from readwhence.strains.evidence import LENGTH, forward_spans
from readwhence.strains.identity import Contest
from readwhence.strains.mixture import MOST_EVIDENCE
from readwhence.strains.pileup import ALLELE_BITS
from readwhence.strains.species import LEAST_READS, Member, Sample, Species, species_in

PRESENT, AMBIGUOUS, NOVEL, CARRYOVER, NO_FINDING = "present", "ambiguous", "novel", "carryover", "none"
SURE = 0.99

_SPECIES_DIVERGENCE = 0.075
_OWN_READ = 0.85  # a read is a strain's own, for measuring its distance, when it is this probable
_LEAST_OF_SHARE = 0.25  # a strain is seen at a site when so much of its share of the reads there shows its allele


@dataclass(frozen=True)
class Call:
    genomes: list[str]  # the likeliest first
    status: str
    probability: float
    reads: float
    depth: float
    breadth: float
    snp_distance: float
    snp_distance_high: float
    runner_up: str | None
    separating_reads: int | None
    separating_sites: int | None
    species: list[str]  # all references of its species


@dataclass(frozen=True)
class SampleCalls:
    sample: str
    reads: int
    unmatched_reads: int  # of no species that was found
    detection_depth: float | None
    calls: list[Call]
    log_covariance: list[list[float]]  # of the calls' depths
    warnings: dict[str, list[str]] = field(default_factory=dict)  # each with the files that it is about, if any
    database_warnings: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "SampleCalls":
        return replace(cls(**content), calls=[Call(**call) for call in content["calls"]])


def _plausible(probabilities: dict[int, float]) -> list[int]:
    """The likeliest genome if it is sure; or else all that hold 99.9% between them, with their equals."""
    values = np.array(list(probabilities.values()))
    least = values[min(int(np.searchsorted(np.cumsum(values), 0.999)), len(values) - 1)]
    return list(probabilities)[: 1 if values[0] >= SURE else np.count_nonzero(values >= least)]


def _own_rows(species: Species, contest: Contest) -> Ints:
    """The reads that are a strain's own, and not those of the sample's other strains.

    Another strain may be novel, and lack alleles of the reference that stands for it. Its reads there seem to be
    this strain's. So a read must cover mostly sites where the other strain is seen to differ.
    """
    sample, genome, most_odds = species.sample, contest.genome, 1 / _OWN_READ - 1
    fits = sample.evidence.fits[:, [genome, *contest.others]][species.rows].clip(-10 * MOST_EVIDENCE)
    against = np.exp((fits[:, 1:] - fits[:, :1]).clip(max=MOST_EVIDENCE)) @ contest.odds_of_others
    rows, shares = species.rows[against < most_odds], contest.odds_of_others / (1 + contest.odds_of_others.sum())
    if not len(common := np.flatnonzero(contest.odds_of_others >= most_odds)):
        return rows
    everyone = species.pileup if genome == species.lead else species.pile(species.rows, genome)
    for other in common:
        sites = np.sort(sample.differences(genome)[contest.others[other]])
        showing = everyone.showing(sites)[1]
        places = sites >> ALLELE_BITS
        is_seen = showing > _LEAST_OF_SHARE * shares[other] * everyone.depth(places)
        votes = np.append(0, np.cumsum(np.where(is_seen, 1, -1)))
        starts, ends = forward_spans(sample.evidence, sample.reference.strands, rows, genome)
        rows = rows[(votes[np.searchsorted(places, ends)] - votes[np.searchsorted(places, starts)]).sum(axis=1) > 0]
    return rows


def _distance(species: Species, contest: Contest) -> Distance:
    if not contest.others and contest.genome == species.lead:
        return species.distance
    return species.measure(species.pile(_own_rows(species, contest), contest.genome), contest.genome)


def _strains(species: Species, novel_distance: float) -> tuple[list[tuple[Member, Distance]], Floats]:
    """With the covariance of their log reads. One member is two strains if a novel one hides behind its reference."""
    members, covariance = species.members()
    if [member.contest.genome for member in members] == [species.lead] and (pair := species.pair_behind_lead()):
        (both,) = members
        if pair.distances[0].chance_over(novel_distance) >= SURE:
            parts = [replace(both, reads=both.reads * share) for share in pair.shares]
            return list(zip(parts, pair.distances, strict=True)), covariance + pair.log_covariance
    return [(member, _distance(species, member.contest)) for member in members], covariance


def _call(species: Species, member: Member, distance: Distance, novel_distance: float) -> Call | None:
    sample, contest = species.sample, member.contest
    names = [genome.name for genome in sample.reference.genomes]
    length = sample.reference.genomes[contest.genome].known_length
    if distance.chance_over(_SPECIES_DIVERGENCE * length) > SURE:
        return None
    genomes = _plausible(member.probabilities)
    status, probability = AMBIGUOUS if genomes[1:] else PRESENT, sum(member.probabilities[genome] for genome in genomes)
    if distance.chance_over(novel_distance) >= SURE:
        status, genomes, probability = NOVEL, genomes[:1], distance.chance_over(novel_distance)

    aligned = sample.evidence.aligned[species.rows, :, sample.evidence.best[species.rows]]
    depth = member.reads * sample.evidence.alignments[:, LENGTH][aligned].sum() / len(species.rows) / length
    # Of what all the species' reads cover, a minor strain has its share.
    reach = species.pileup.covered(1) / sample.reference.genomes[species.lead].known_length
    total_depth = depth * len(species.rows) / member.reads
    breadth = min(reach * np.expm1(-depth) / np.expm1(-total_depth), 1)

    rival = next((genome for genome in member.probabilities if genome not in genomes), None)
    sites = None if rival is None else contest.separating_sites(rival)
    return Call(
        genomes=[names[genome] for genome in genomes],
        status=status,
        probability=min(float(probability / (1 + np.exp(-member.gain))), 1.0),
        reads=float(member.reads * len(species.all_rows) / len(species.rows)),
        depth=float(depth),
        breadth=float(breadth),
        snp_distance=float(distance.estimate),
        snp_distance_high=float(distance.high),
        runner_up=None if rival is None else names[rival],
        separating_reads=None if sites is None else int(sites[:, 2].sum()),
        separating_sites=None if sites is None else len(sites),
        species=[names[genome] for genome in species.genomes],
    )


def find_strains(
    sample: Sample, is_known: Flags, novel_distance: float
) -> tuple[list[tuple[Call, Member]], np.ndarray]:
    """The calls, and the covariance of their log depths."""
    found: list[tuple[Call, Member]] = []
    covariance = np.zeros((0, 0))
    for species in species_in(sample, is_known):
        strains, block = _strains(species, novel_distance)
        calls = [_call(species, *strain, novel_distance) for strain in strains]
        kept = [index for index, call in enumerate(calls) if call]
        covariance = np.pad(covariance, (0, len(kept)))
        covariance[len(found) :, len(found) :] = species.duplication * block[np.ix_(kept, kept)]
        found += [(call, member) for call, (member, _) in zip(calls, strains, strict=True) if call]
    return found, covariance


def detection_depth(read_length: float, genome_length: float) -> float:
    """The depth at which a strain alone would be found: twice the least reads, so that chance rarely hides it."""
    return 2 * LEAST_READS * read_length / genome_length
