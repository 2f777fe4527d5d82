"""Judging an answer against a trial's truth."""

from typing import NamedTuple

from panel.draws import ILLUMINA
from panel.genomes import species_of
from panel.truth import compare, is_other_species, is_same_species, nearest

CONFIDENT = 0.99
NOVEL_DISTANCE = 100
# A whole-genome alignment and reads do not reach quite the same sequence, so a true distance is known to about this.
DISTANCE_SLACK = 0.95
ROUNDING = 1e-4  # of abundances in the table

# The share of each kind of check that must pass
TARGETS = {
    "readwhence runs": 1.0,
    "no absent species is a finding": 1.0,
    "an absent isolate is one row": 0.99,
    "an absent isolate at 50x of Illumina is pure": 0.97,
    "5% at 50x, 1,000 SNPs away, is mixed": 0.95,
    "1% at 100x, 10,000 SNPs away, is mixed": 0.95,
    "0.1x beside absent species is present": 0.95,
    "a call at 0.99 or more is right": 0.98,
    "the interval of abundance holds the truth": 0.9,
    "the bound on distance holds the truth": 0.9,
}
RUNS, SPECIES, ONE_ROW, PURE, MINOR5, MINOR1, TRACE, CALL, ABUNDANCE, DISTANCE = TARGETS


class Check(NamedTuple):
    kind: str
    passed: bool
    detail: str = ""


class Errors(NamedTuple):
    """What every tool is judged on."""

    false_species: int
    missed_species: int
    wrong_reference: int


class Judge:
    def __init__(self, work, trial):
        self.work, self.parts = work, trial.parts
        self.references = {reference.name: reference for reference in trial.references}

    def sources(self, name):
        """The parts of the sample that may be of this reference's species, deepest first."""
        reference = self.references[name]
        parts = [part for part in self.parts if not is_other_species(self.work, part.genome, reference)]
        return sorted(parts, key=lambda part: -part.depth)

    def nearest(self, part):
        return nearest(self.work, part.genome, self.references.values())

    def is_scored(self, name):
        """Whether the reference is a genome, and no part of the sample lies at the border of its species."""
        reference = self.references[name]
        return not reference.is_plasmid and all(
            is_same_species(self.work, part.genome, reference) for part in self.sources(name)
        )

    def checks(self, claim, answer):
        yield Check(RUNS, not answer.error)
        absent = [name for row in answer.findings for name in row.names if not self.sources(name)]
        yield Check(SPECIES, not absent, " ".join(absent))
        first = self.parts[0]
        if claim == "isolate":
            yield Check(ONE_ROW, len(answer.findings) == 1)
            if first.platform in ILLUMINA:
                yield Check(PURE, answer.verdict == "pure")
        elif claim in ("minor5", "minor1"):
            yield Check(MINOR5 if claim == "minor5" else MINOR1, answer.verdict == "mixed")
        elif claim == "trace":
            found = [(row["status"], row["strain"]) for row in answer.findings]
            yield Check(TRACE, ("present", first.genome.name) in found)
        yield from self._calibration(answer.findings)

    def _paired(self, rows):
        """Each row with the part that it stands for, or None. Rows that name a part's nearest reference pick first."""
        free, paired = list(self.parts), {}
        by_depth = sorted(range(len(rows)), key=lambda at: -rows[at].number("depth"))
        for must_be_nearest in (True, False):
            for at in (at for at in by_depth if at not in paired):
                for part in self.sources(rows[at].names[0]):
                    if part in free and (not must_be_nearest or self.nearest(part) & set(rows[at].names)):
                        paired[at] = part
                        free.remove(part)
                        break
        return [(row, paired.get(at)) for at, row in enumerate(rows)]

    def _calibration(self, findings):
        pairs = self._paired([row for row in findings if self.is_scored(row.names[0])])
        for row, part in pairs:
            name = row.names[0]
            truth = part and compare(self.work, part.genome, self.references[name])
            if row.number("probability") >= CONFIDENT:
                yield self._call(row, part, truth)
            if part:
                bound = row.number("snp_distance_high")
                yield Check(DISTANCE, bound >= DISTANCE_SLACK * truth.snps, f"{name} {bound:g} under {truth.snps}")
        if len(pairs) == len(findings) > 1 and all(part for _, part in pairs):
            yield from self._abundances(pairs)

    def _call(self, row, part, truth):
        """Whether what the row's probability is about is so."""
        if part is None:
            return Check(CALL, False, f"{row.names[0]} stands for no strain")
        if row["status"] == "novel":
            is_far = truth.events >= DISTANCE_SLACK * NOVEL_DISTANCE
            return Check(CALL, is_far, f"{row.names[0]} is only {truth.events} events away")
        names = self.nearest(part)
        return Check(CALL, bool(names & set(row.names)), f"{row.names[0]} for {' or '.join(sorted(names))}")

    def _abundances(self, pairs):
        """Shares of genome copies among the findings. A strain with no row counts toward its species' first row."""
        depths = [part.depth for _, part in pairs]
        for other in set(self.parts) - {part for _, part in pairs}:
            rows = [at for at, (row, _) in enumerate(pairs) if other in self.sources(row.names[0])]
            if rows:
                depths[max(rows, key=depths.__getitem__)] += other.depth
        for (row, _), depth in zip(pairs, depths, strict=True):
            low, truth, high = row.number("abundance_low"), depth / sum(depths), row.number("abundance_high")
            detail = f"{row.names[0]} {low:.4f} to {high:.4f}, not {truth:.4f}"
            yield Check(ABUNDANCE, low - ROUNDING <= truth <= high + ROUNDING, detail)

    def errors(self, names):
        """The errors of a tool that reports these references, most abundant first. Plasmids are left aside.

        For each species, only the first reference reported is judged, against the species' deepest strain.
        """
        scored = [name for name in self.references if self.is_scored(name)]
        false = {species_of(self.references[n].source) for n in names if n in scored and not self.sources(n)}
        missed = wrong = 0
        for part in {self.sources(name)[0] for name in scored if self.sources(name)}:
            named = [name for name in names if part in self.sources(name)]
            missed += not named
            wrong += bool(named) and named[0] not in self.nearest(part)
        return Errors(len(false), missed, wrong)
