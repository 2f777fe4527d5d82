"""How genomes are related, by minimap2's alignment of one to the other."""

import json
import re
from typing import NamedTuple

import numpy as np

from panel.cache import kept, output_of
from panel.genomes import genus_of

SAME_SPECIES, OTHER_SPECIES = 96.5, 94.0  # percent identity; pairs between the two are not scored
MOSTLY_SHARED, BARELY_SHARED = 0.6, 0.3  # of the reference; likewise
WINDOW = 1_000
NEAR_TIE, NEAR_TIE_EVENTS = 1.2, 5  # a reference is as good as the nearest within this factor, plus so many events
MOSAIC_EVENTS = 1_000  # beyond this, recombined stretches are ill defined, and the fewest SNPs are accepted too
_CS_OPERATION = re.compile(r"([:*+-])(\w+)")


class Comparison(NamedTuple):
    identity: float  # percent, counting substitutions alone
    shared: float  # the share of the reference that is aligned
    snps: int  # where just one alignment covers the reference
    events: int  # the same, with each recombined stretch counted once


def _alignments(genome, reference):
    """For each base of the reference, how many alignments cover it, and whether one has a substitution there."""
    starts = np.cumsum([0, *map(len, reference.contigs())])
    depth, differs = np.zeros(starts[-1], np.int16), np.zeros(starts[-1], bool)
    paf = output_of("minimap2", "-t1", "-cx", "asm20", "--cs", "--secondary=no", reference.path, genome.path)
    for fields in (line.split("\t") for line in paf.splitlines()):
        offset = int(starts[int(fields[5].removeprefix("contig")) - 1])
        position = offset + int(fields[7])
        depth[position : offset + int(fields[8])] += 1
        cs = next(field for field in fields[12:] if field.startswith("cs:Z:")).removeprefix("cs:Z:")
        for operation, text in _CS_OPERATION.findall(cs):
            if operation == ":":
                position += int(text)
            elif operation == "-":
                position += len(text)
            elif operation == "*":
                differs[position] = "n" not in text
                position += 1
    return depth, differs


def _events(snps_by_window):
    """A run of windows with far more SNPs than is usual (five Poisson deviations, and over two) is one event."""
    usual = np.median(snps_by_window)
    is_dense = snps_by_window > usual + 5 * np.sqrt(usual) + 2
    return int(snps_by_window[~is_dense].sum() + (np.diff(is_dense.astype(int), prepend=0) == 1).sum())


def compare(work, genome, reference):
    if genome.name == reference.name:
        return Comparison(100.0, 1.0, 0, 0)
    if genus_of(genome.source) != genus_of(reference.source) and not reference.is_plasmid:
        return Comparison(0.0, 0.0, 0, 0)

    def make(folder):
        depth, differs = _alignments(genome, reference)
        sites = np.flatnonzero(differs[depth == 1])
        compared = max(int((depth == 1).sum()), 1)
        events = _events(np.bincount(sites // WINDOW, minlength=compared // WINDOW + 1))
        found = Comparison(100 * (1 - len(sites) / compared), float((depth > 0).mean()), len(sites), events)
        (folder / "comparison.json").write_text(json.dumps(found._asdict()))

    folder = kept(work / "truth" / genome.name / reference.name, make)
    return Comparison(**json.loads((folder / "comparison.json").read_text()))


def is_same_species(work, genome, reference):
    found = compare(work, genome, reference)
    return found.identity >= SAME_SPECIES and found.shared >= MOSTLY_SHARED


def is_other_species(work, genome, reference):
    found = compare(work, genome, reference)
    return found.identity < OTHER_SPECIES or found.shared < BARELY_SHARED


def nearest(work, genome, references):
    """The names of the genome's nearest reference of its species, and of those that nearly tie with it."""
    found = {
        reference.name: compare(work, genome, reference)
        for reference in references
        if not reference.is_plasmid and not is_other_species(work, genome, reference)
    }
    if not found:
        return set()
    fewest_events, fewest_snps = min(c.events for c in found.values()), min(c.snps for c in found.values())
    names = {name for name, c in found.items() if c.events <= NEAR_TIE * fewest_events + NEAR_TIE_EVENTS}
    if fewest_events > MOSAIC_EVENTS:
        names |= {name for name, c in found.items() if c.snps <= NEAR_TIE * fewest_snps}
    return names
