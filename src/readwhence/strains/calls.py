"""One sample's calls, before other samples are considered."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from readwhence.engine.arrays import Ints

PRESENT, AMBIGUOUS, NOVEL = "present", "ambiguous", "novel"  # findings, which claim the species
RELATED, CARRYOVER, NO_FINDING = "related", "carryover", "none"
SURE = 0.99


class Share(NamedTuple):
    """Of genome copies, with a 95% interval."""

    estimate: float
    low: float
    high: float

    @property
    def rest(self) -> "Share":
        return Share(1 - self.estimate, 1 - self.high, 1 - self.low)


class Alleles(NamedTuple):
    """A strain's sequence, as sketch words, by which other samples can be searched for it."""

    words: Ints  # sorted; empty if the reads are too thin to show more than its reference
    markers: Ints  # those that the reads show, and that its species' main strain, or else its reference, lacks


@dataclass(frozen=True)
class Call:
    genomes: list[str]  # the likeliest first
    status: str
    probability: float
    species: int  # its number in the database
    genome_length: int
    reads: float
    share: Share  # of its species; the first strain of a species has what the others leave
    species_depth: float
    depth_deviation: float  # of the logarithm of that
    breadth: float
    snp_distance: float
    snp_distance_high: float
    clustered_snps: float
    identity: float | None
    runner_up: str | None
    separating_reads: int | None
    separating_sites: int | None
    detection_limit: float | None  # for a second strain of its species
    alleles: Alleles | None = None

    @property
    def depth(self) -> float:
        return self.share.estimate * self.species_depth


@dataclass(frozen=True)
class Resemblance:
    """Reads that are like a reference, but are not shown to be of its species."""

    genome: str
    reads: int
    identity: float | None
    is_beside_species: bool = False  # that species is there too, so they are another organism's


@dataclass(frozen=True)
class SampleCalls:
    sample: str
    reads: int = 0
    detection_depth: float | None = None
    calls: list[Call] = field(default_factory=list)
    resemblances: list[Resemblance] = field(default_factory=list)
    is_assembly: bool = False
    warnings: dict[str, list[str]] = field(default_factory=dict)  # each with the files that it is about, if any
    database_warnings: list[str] = field(default_factory=list)

    @property
    def unmatched_reads(self) -> int:
        return max(self.reads - round(sum(call.reads for call in self.calls)), 0)

    def to_json(self) -> dict[str, Any]:
        content = asdict(self)
        for call in content["calls"]:
            call["alleles"] = call["alleles"] and [words.tolist() for words in call["alleles"]]
        return content

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "SampleCalls":
        calls = []
        for call in content["calls"]:
            alleles = call["alleles"] and Alleles(*(np.array(words, np.uint32) for words in call["alleles"]))
            calls.append(Call(**call | {"share": Share(*call["share"]), "alleles": alleles}))
        return replace(
            cls(**content), calls=calls, resemblances=[Resemblance(**row) for row in content["resemblances"]]
        )
