"""Drawing the database and the sample of a trial. A trial follows from its name alone."""

import math
import random
import re
from typing import NamedTuple

from panel.genomes import HELD_OUT, SLICE_LENGTH, Genome, family_of, genus_of, species_of
from panel.reads import Part
from panel.truth import is_same_species

GROUPS = ("tuning", "held-out")
ILLUMINA = ("art", "art", "illumina")  # drawn from evenly
OTHER_PLATFORMS = ("pbsim88", "pbsim95", "long", "ion")
# Deep reads of a whole genome are slow to simulate, so only these are sequenced deeply.
WHOLE_SAMPLES = ("MG1655", "Ec_Sakai", "Sa_USA300", "Sa_N315", "Lm_J1-108", "Kp_HS11286", "Hp_G27", "Vc_H1")
# Panel genomes, and the contigs of theirs that are plasmids
PLASMIDS = (("Ec_Sakai", 1), ("Ec_ATCC11775", 1), ("Salmonella_LT2", 1), ("Kp_HS11286", 2), ("Kp_MGH78578", 1))
MOST_RELATIVES = 4
HOST_DEPTH = 5


class Name(NamedTuple):
    claim: str
    group: str
    size: str  # "slice" or "whole"
    seed: int
    number: int

    def __str__(self):
        return "_".join(map(str, self))

    @staticmethod
    def parse(text):
        fields = re.fullmatch(rf"({'|'.join(CLAIMS)})_({'|'.join(GROUPS)})_(slice|whole)_(\d+)_(\d+)", text)
        if not fields:
            raise ValueError(f"{text} is not the ID of a trial")
        return Name(*fields.groups()[:3], int(fields[4]), int(fields[5]))


class Trial(NamedTuple):
    references: list[Genome]
    parts: list[Part]  # the strain that the claim is about comes first

    def __str__(self):
        return " + ".join(f"{part.genome.name} {part.depth:.3g}x {part.platform}" for part in self.parts)


class Draw:
    """The random choices of one trial. In the tuning group, the held-out species appear in no role."""

    def __init__(self, panel, name, host):
        self.panel, self.host, self.is_whole = panel, host, name.size == "whole"
        self.random = random.Random(str(name))
        self.genome = panel.whole if self.is_whole else panel.slice
        is_held_out = name.group == "held-out"
        self.names = [each for each in panel.files if is_held_out or species_of(each) not in HELD_OUT]
        self.sequenced = [each for each in self.names if "draft" not in each]  # a draft may hold contaminants
        self.subjects = [each for each in self.sequenced if (species_of(each) in HELD_OUT) == is_held_out]

    def chance(self, probability):
        return self.random.random() < probability

    def between(self, low, high):
        """Evenly on a log scale."""
        return math.exp(self.random.uniform(math.log(low), math.log(high)))

    def some(self, names, least, most):
        return self.random.sample(names, min(self.random.randint(least, most), len(names)))

    def subject(self):
        return self.genome(self.random.choice([n for n in self.subjects if n in WHOLE_SAMPLES or not self.is_whole]))

    def others_of_species(self, genome, names):
        return [name for name in names if species_of(name) == species_of(genome.source) and name != genome.source]

    def relatives(self, genome):
        """References of the genome's species, without it: real ones, or a planted one where none is clearly so."""
        found = [*map(self.genome, self.some(self.others_of_species(genome, self.names), 1, MOST_RELATIVES))]
        if self.chance(0.2) or not any(is_same_species(self.panel.work, genome, other) for other in found):
            found.append(self.panel.relative(genome, self.random.choice([30, 300, 3_000])))
        return found

    def other_species(self, genomes):
        """References of species that are not among the genomes: some of the first one's family, and some of any."""
        taken = {species_of(genome.source) for genome in genomes}
        names = [name for name in self.names if species_of(name) not in taken]
        family = [name for name in names if family_of(name) == family_of(genomes[0].source)]
        return [*map(self.genome, dict.fromkeys(self.some(family, 1, 2) + self.some(names, 1, 2)))]

    def database_without(self, genome):
        return self.relatives(genome) + self.other_species([genome])


def isolate(draw):
    """One strain that the database lacks: at 50x of Illumina, or at 20x of another platform."""
    genome = draw.subject()
    depth, platforms = (50, ILLUMINA) if draw.chance(0.5) else (20, OTHER_PLATFORMS)
    return Trial(draw.database_without(genome), [Part(genome, depth, draw.random.choice(platforms))])


def _second_strain(draw, share, depth, snps):
    genome, platform = draw.subject(), draw.random.choice(ILLUMINA)
    second = draw.panel.relative(genome, snps, draw.random.randint(1, 3))
    parts = [Part(genome, depth * (1 - share), platform), Part(second, depth * share, platform)]
    return Trial(draw.database_without(genome), parts)


def minor5(draw):
    """A second strain at 5% of 50x, 1,000 SNPs from the first. The database has neither."""
    return _second_strain(draw, 0.05, 50, 1_000)


def minor1(draw):
    """A second strain at 1% of 100x, 10,000 SNPs from the first. The database has neither."""
    return _second_strain(draw, 0.01, 100, 10_000)


def trace(draw):
    """A database genome at 0.1x, beside 5x of species that the database lacks, one of them of its family.

    The panel has no second species of the families of H. pylori and V. cholerae, so they are not drawn.
    """

    def family(name):
        # The other Klebsiella and Neisseria species lie at the border of a species, and are not scored as absent.
        is_borderline = genus_of(name) in ("Klebsiella", "Neisseria")
        group_of = genus_of if is_borderline else species_of
        return [n for n in draw.sequenced if family_of(n) == family_of(name) and group_of(n) != group_of(name)]

    genome = draw.genome(draw.random.choice([name for name in draw.subjects if family(name)]))
    strangers = [name for name in draw.sequenced if family_of(name) != family_of(genome.source)]
    absent = [*map(draw.genome, [draw.random.choice(family(genome.source)), *draw.some(strangers, 0, 2)])]
    platform = draw.random.choice(ILLUMINA)
    parts = [Part(genome, 0.1, platform), *(Part(other, 5 / len(absent), platform) for other in absent)]
    return Trial([genome, *draw.other_species([genome, *absent])], parts)


def absent(draw):
    """The same databases, with only the relative in the sample, at 0.3x to 30x."""
    references, (_, relative, *_) = trace(draw)
    return Trial(references, [relative._replace(depth=draw.between(0.3, 30))])


def general(draw):
    """Up to three species, at 0.05x to 100x, on any platform. Strains and species may or may not be references."""
    genome, depth = draw.subject(), draw.between(0.05, 100)
    platform = draw.random.choice(ILLUMINA if draw.chance(0.6) else OTHER_PLATFORMS)
    strangers = {species_of(name): name for name in draw.random.sample(draw.sequenced, len(draw.sequenced))}
    del strangers[species_of(genome.source)]
    genomes = [genome, *map(draw.genome, draw.some([*strangers.values()], 0, 2))]
    references = draw.other_species(genomes)
    for each in genomes:
        references += [each] if draw.chance(0.35) else []
        references += draw.relatives(each) if draw.chance(0.7) else []
    if draw.chance(0.3) and (others := draw.others_of_species(genome, draw.sequenced)):
        genomes.append(draw.genome(draw.random.choice(others)))
    parts = [Part(genome, depth, platform)]
    parts += [Part(each, min(depth * draw.between(0.02, 1), 10), platform) for each in genomes[1:]]
    if draw.chance(0.2):
        at = draw.random.randrange(len(references))
        references[at] = draw.panel.pieces(references[at], draw.random.choice([3_000, 20_000]), 0.95)
    if draw.chance(0.2):
        plasmid = draw.panel.plasmid(*draw.random.choice([each for each in PLASMIDS if each[0] in draw.names]))
        references.append(plasmid)
        parts += [Part(plasmid, depth * draw.between(1, 3), platform)] if draw.chance(0.5) else []
    if draw.chance(0.2) and draw.host:
        host = draw.panel.host(draw.host, SLICE_LENGTH * (40 if draw.is_whole else 4))
        parts.append(Part(host, HOST_DEPTH * draw.between(0.1, 1), platform))
    return Trial(references, parts)


CLAIMS = {claim.__name__: claim for claim in (isolate, minor5, minor1, trace, absent, general)}


def draw_trial(panel, name, host):
    return CLAIMS[name.claim](Draw(panel, name, host))
