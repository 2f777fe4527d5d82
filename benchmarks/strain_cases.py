"""Samples that mislead a strain caller, each with a check of the right answer."""

import math
import sys
from functools import partial
from typing import NamedTuple

import dnaio
import numpy as np
from harness import show
from panel.cache import kept
from panel.genomes import Panel
from panel.reads import Part, sample_blocks, write_sample
from panel.running import FINDINGS, SAMPLE, argument_parser, call, finish, in_processes, lay_out
from panel.truth import compare, nearest

PRESENT, NOVEL = ("present",), ("novel",)
MIXED, NOT_MIXED = ("mixed",), ("pure", "unresolved")
LISTERIA = "Lm_J1-108 Lm_CFSAN023463"
K12 = "MG1655 DH10B DH1 W3110 SE15"
SIXTEEN_SPECIES = """Salmonella_LT2 Ec_Sakai Vc_O395 Kp_NTUH Pseudomonas_PA7 Acinetobacter_baumannii Lm_J1-108 Sa_N315
    Enterococcus_faecalis Akkermansia Cutibacterium_acnes Staph_epidermidis Neisseria_meningitidis
    Haemophilus_influenzae Strep_mitis Hp_G27"""
CASES = {}


class Strain:
    """A finding that must be there: the references that it may name, its statuses, and ranges for its columns."""

    def __init__(self, names, statuses=FINDINGS, **ranges):
        self.names = set(names.split() if isinstance(names, str) else names)
        self.statuses, self.ranges = statuses, ranges


class Case(NamedTuple):
    references: list
    sample: list
    strains: list[Strain] | None  # all the findings; None if they are not judged
    verdicts: tuple[str, ...] = ()  # those that are right; none if the verdict is not judged
    summary: dict | None = None  # ranges for columns of samples.tsv
    other_samples: dict | None = None
    check: object = None  # a further function from the answer to its faults


class Inputs(Panel):
    def genomes(self, names):
        return [self.whole(name) for name in names.split()]

    def mix(self, **depths):
        return [Part(self.whole(name), depth) for name, depth in depths.items()]

    def real(self, name):
        return [self.data / "reads" / f"{name}.fastq.gz"]

    def nearest(self, name, references):
        return nearest(self.work, self.whole(name), references)

    def listeria(self, added=None):
        """The outbreak's reads, pooled, as FASTA. An added genome's ART reads make up 5% of the bases."""

        def make(folder):
            files = [sorted((self.data / "listeria-outbreak" / "reads").glob(f"*_{mate}.fasta.gz")) for mate in (1, 2)]
            mates = [[record for path in paths for record in dnaio.open(path)] for paths in files]
            if added:
                genome = self.whole(added)
                depth = sum(len(record) for records in mates for record in records) / genome.length * 5 / 95
                paths = write_sample(sample_blocks(self.work, [Part(genome, depth)], 0), folder, "added")
                mates = [[*records, *dnaio.open(path)] for records, path in zip(mates, paths, strict=True)]
            order = np.random.default_rng(0).permutation(len(mates[0])).tolist()
            for mate, records in enumerate(mates, 1):
                (folder / f"R{mate}.fasta").write_text("".join(f">r{at}\n{records[at].sequence}\n" for at in order))

        return sorted(kept(self.work / "reads" / "listeria-outbreak" / (added or "alone"), make).glob("R?.fasta"))


def case(*variants):
    """List a case under its function's name, or one case for each variant."""

    def register(function):
        name = function.__name__.replace("_", "-")
        CASES.update({f"{name}-{each}": partial(function, variant=each) for each in variants} or {name: function})
        return function

    return register


def near(value, tolerance=0.2):
    return value * (1 - tolerance), value * (1 + tolerance)


# A species that is not there


@case("nanopore", "pacbio")
def other_genera(inputs, variant):
    """Real noisy reads of E. coli are neither Salmonella nor Klebsiella."""
    return Case(inputs.genomes("Salmonella_LT2 Kp_MGH78578"), inputs.real(f"{variant}_MG1655"), [], ("none",))


@case()
def conserved_genes(inputs):
    """Real Listeria reads that fall on the conserved genes of other Firmicutes are not those species."""
    references = inputs.genomes("Lm_J1-108 Staph_epidermidis Enterococcus_faecalis Sa_N315 Strep_mitis")
    return Case(references, inputs.listeria(), [Strain("Lm_J1-108")])


@case(0.1, 0.3, 1)
def thin_among_unrelated(inputs, variant):
    """A database genome at low depth is not confused with unrelated ones."""
    references = inputs.genomes("Sa_N315 Salmonella_LT2 Ec_Sakai Vc_O395")
    return Case(references, inputs.mix(Sa_N315=variant), [Strain("Sa_N315", PRESENT)])


@case()
def sister_species(inputs):
    """S. pneumoniae is not a novel strain of S. mitis."""
    return Case(inputs.genomes("Strep_mitis"), inputs.mix(Strep_pneumoniae=10), [])


@case("Kp_MGH78578", "MG1655")
def plasmid_beside(inputs, variant):
    """K. pneumoniae holds its plasmid pKPHS2 at its own depth, and is found only if its species is a reference."""
    plasmid = inputs.plasmid("Kp_HS11286", 2)
    strains = [Strain(plasmid.name, depth=near(5, 0.3)), *([Strain(variant)] if variant == "Kp_MGH78578" else [])]
    return Case([plasmid, inputs.whole(variant)], inputs.mix(Kp_HS11286=5), strains)


@case()
def gene_pieces(inputs):
    """References cut into gene-sized pieces do not displace the whole genome."""
    wholes = inputs.genomes("MG1655 DH10B")
    references = [*wholes, *(inputs.pieces(genome, 1_100, 0.88) for genome in wholes)]
    return Case(references, inputs.real("nanopore_MG1655"), [Strain("MG1655")])


# A strain that is not there


@case()
def real_noisy_absent(inputs):
    """Real Nanopore reads of a strain that the database lacks give one row."""
    names = "Ec_Sakai Ec_O104 SE15 Shigella_flexneri"
    return Case(inputs.genomes(names), inputs.real("nanopore_MG1655"), [Strain(names)], NOT_MIXED)


@case()
def noisy_absent(inputs):
    """So do simulated noisy reads at 30x."""
    names = "Sa_RF122 Sa_MSSA476 Sa_JKD6008"
    return Case(inputs.genomes(names), [Part(inputs.whole("Sa_N315"), 30, "pbsim95")], [Strain(names)], NOT_MIXED)


@case()
def two_platforms(inputs):
    """Long reads of a strain 200 SNPs from its reference give one novel row, though a larger sample is Ion."""
    parent = inputs.slice("MG1655")
    references = [parent, inputs.relative(parent, 100), inputs.relative(parent, 300)]
    sample, ion = [Part(inputs.relative(parent, 200), 20, "long")], [Part(references[1], 40, "ion")]
    return Case(references, sample, [Strain(parent.name, NOVEL)], NOT_MIXED, other_samples={"ion": ion})


@case(3, 6)
def minor_beside_novel(inputs, variant):
    """A database strain at 1% is named beside a novel one, among three or six references."""
    references = inputs.genomes("Sa_COL Sa_N315 Sa_JKD6008 Sa_RF122 Sa_MSSA476 Sa_TW20")[:variant]
    strains = [Strain("Sa_COL", NOVEL), Strain("Sa_N315", PRESENT, abundance=near(0.01, 0.5))]
    return Case(references, inputs.mix(Sa_USA300=30, Sa_N315=0.3), strains, MIXED)


@case()
def two_absent_strains(inputs):
    """Two strains that the database lacks are two rows, not three."""
    references = inputs.genomes("Ec_O157_2159 Ec_O26 MG1655 SE15")
    strains = [Strain("Ec_O157_2159"), Strain("Ec_O26 MG1655", abundance=near(0.05, 0.5))]
    return Case(references, inputs.mix(Ec_Sakai=28.5, Ec_O104=1.5), strains, MIXED)


@case()
def thin_beside_absent(inputs):
    """Reads of an absent species add no SNPs to a database genome at 0.3x."""
    strains = [Strain("Vc_O395", PRESENT, snp_distance=(0, 10))]
    return Case(inputs.genomes("Vc_O395"), inputs.mix(Vc_O395=0.3, DH10B=5), strains)


@case()
def minor_species(inputs):
    """S. epidermidis at 1% is not made novel by the S. aureus beside it."""
    references = inputs.genomes("Staph_epidermidis Sa_COL Sa_N315")
    strains = [Strain("Sa_COL"), Strain("Staph_epidermidis", PRESENT, abundance=near(0.01, 0.3))]
    return Case(references, inputs.mix(Sa_USA300=30, Staph_epidermidis=0.3), strains, MIXED)


# A mixture passed as pure


def mixture(references, parts):
    """The sample is mixed, by about the share of its second part."""
    share = parts[1].depth / (parts[0].depth + parts[1].depth)
    return Case(references, parts, None, MIXED, {"minor_fraction": near(share, 0.3)})


@case()
def mixed_evenly(inputs):
    return mixture(inputs.genomes("Sa_MSSA476"), inputs.mix(Sa_USA300=15, Sa_COL=15))


@case()
def mixed_both_absent(inputs):
    return mixture(inputs.genomes("Sa_NCTC8325 Sa_N315"), inputs.mix(Sa_USA300=24, Sa_COL=6))


@case()
def mixed_minor_absent(inputs):
    return mixture(inputs.genomes("Sa_USA300"), inputs.mix(Sa_USA300=28.5, Sa_N315=1.5))


@case()
def mixed_minor_distant(inputs):
    return mixture(inputs.genomes("MG1655"), inputs.mix(MG1655=27, SE15=3))


@case()
def mixed_60_snps(inputs):
    reference = inputs.whole("Sa_USA300")
    return mixture([reference], [Part(reference, 30), Part(inputs.relative(reference, 60), 30)])


@case()
def mixed_amplicons(inputs):
    """Two known strains, 60:40, as 30 tiled amplicons of a 10 kb genome at 1,200x."""
    first = inputs.random("virus10kb", 10_000)
    second = inputs.relative(first, 30)
    parts = [Part(inputs.pieces(genome, 334), depth, "amplicons") for genome, depth in [(first, 720), (second, 480)]]
    strains = [Strain(first.name, abundance=near(0.6, 0.1)), Strain(second.name, abundance=near(0.4, 0.15))]
    return Case([first, second], parts, strains, MIXED)


# Many genomes


@case()
def sixteen_species(inputs):
    """Sixteen species at 0.3x to 10x are all found among 36 genomes."""
    genomes = inputs.genomes(SIXTEEN_SPECIES)
    others = [inputs.whole(name) for name in inputs.files if name not in SIXTEEN_SPECIES.split()][-20:]
    parts = [Part(genome, depth) for genome, depth in zip(genomes, np.geomspace(0.3, 10, 16), strict=True)]
    return Case(genomes + others, parts, [Strain(part.genome.name, depth=near(part.depth)) for part in parts], MIXED)


@case()
def viruses(inputs):
    """Viruses of 5 and 10 kb at 500x are found beside E. coli, among 33 genomes."""
    small = [inputs.random("virus5kb", 5_000), inputs.random("virus10kb", 10_000)]
    others = [inputs.whole(name) for name in inputs.files][-30:]
    parts = [*inputs.mix(MG1655=20), *(Part(virus, 500) for virus in small)]
    genomes = [part.genome for part in parts]
    return Case(genomes + others, parts, [Strain(genome.name, PRESENT) for genome in genomes])


@case()
def ten_by_ten(inputs):
    """Two strains, 80:20, of each of ten species are found among ten strains of each. The genomes are slices."""
    species = [inputs.slice(name) for name in SIXTEEN_SPECIES.split()[:10]]
    strains = [[inputs.relative(genome, 500, number) for number in range(10)] for genome in species]
    parts = [part for group in strains for part in (Part(group[3], 8), Part(group[7], 2))]
    expected = [Strain(part.genome.name, PRESENT, abundance=near(part.depth / 100, 0.3)) for part in parts]
    return Case([genome for group in strains for genome in group], parts, expected, MIXED)


@case()
def outbreak(inputs):
    """Two isolates, 70:30 at 15x, are found among 100 that are 5 to 24 SNPs from one ancestor."""
    isolates = [inputs.relative(inputs.whole("MG1655"), 5 + number % 20, number) for number in range(100)]
    parts = [Part(isolates[52], 10.5), Part(isolates[77], 4.5)]
    return Case(isolates, parts, [Strain(part.genome.name) for part in parts], MIXED)


# Figures


@case()
def fragmented_reference(inputs):
    """With 15 kb reads, a species keeps its abundance though its reference is cut into 3 kb contigs."""
    first, second = inputs.genomes("Sa_N315 Lm_J1-108")
    references = [first, inputs.pieces(second, 3_000)]
    parts = [Part(genome, 5, "pbsim95-15kb") for genome in (first, second)]
    return Case(references, parts, [Strain(genome.name, abundance=near(0.5, 0.1)) for genome in references])


@case()
def name_and_distance(inputs):
    """The reference named is the nearest, with recombined stretches counted once, and the distance is to it."""
    references, genome = inputs.genomes("Vc_Inaba Vc_N16961 Vc_O395"), inputs.whole("Vc_H1")
    truths = {reference.name: compare(inputs.work, genome, reference) for reference in references}

    def check(answer):
        for row in answer.findings:
            events = truths[row.names[0]].events
            low, high = near(events, 0.4)
            if not low <= row.number("snp_distance") - row.number("clustered_snps") <= high:
                yield f"snp_distance less clustered_snps should be near {events}"

    return Case(references, [Part(genome, 30)], [Strain(inputs.nearest("Vc_H1", references))], check=check)


@case()
def one_import(inputs):
    """One import of 5 kb at 3% does not make a strain novel."""
    reference = inputs.relative(inputs.whole("Sa_USA300"), 150, within=range(1_000_000, 1_005_000))
    strains = [Strain(reference.name, PRESENT, clustered_snps=near(150, 0.1))]
    return Case([reference], inputs.mix(Sa_USA300=30), strains, NOT_MIXED)


@case()
def distance_in_mixture(inputs):
    """A second strain at 20% leaves the first at the distance that it has when pure, about 1,500 SNPs."""
    strains = [Strain("Sa_COL", NOVEL, snp_distance=near(1_500)), Strain("Sa_N315", abundance=near(0.2))]
    return Case(inputs.genomes("Sa_COL Sa_N315 Sa_JKD6008"), inputs.mix(Sa_USA300=24, Sa_N315=6), strains, MIXED)


# Real reads


@case()
def listeria_pure(inputs):
    """One outbreak's reads are one strain. They have no qualities, so a detection limit of up to 10% will do."""
    limit = {"detection_limit": (0, 0.1)}
    return Case(inputs.genomes(LISTERIA), inputs.listeria(), [Strain(LISTERIA, NOVEL)], NOT_MIXED, limit)


@case(*LISTERIA.split())
def listeria_with(inputs, variant):
    """The same reads are mixed once 5% of a panel genome is added."""
    return Case(inputs.genomes(LISTERIA), inputs.listeria(variant), None, MIXED, {"minor_fraction": (0.03, 0.07)})


@case("iontorrent_DH10B", "pacbio_MG1655", "nanopore_MG1655")
def real(inputs, variant):
    """Real reads name their strain, among four K-12 genomes and one other."""
    return Case(inputs.genomes(K12), inputs.real(variant), [Strain(variant.split("_")[1], PRESENT)])


def out_of_range(row, ranges):
    for column, (low, high) in ranges.items():
        if not low <= (value := row.number(column)) <= high:
            yield f"{column} is {'missing' if math.isnan(value) else value}, not {low:.3g} to {high:.3g}"


def faults_in(answer, expected):
    if answer.error:
        yield "readwhence failed"
    if expected.verdicts and answer.verdict not in expected.verdicts:
        yield f"the verdict should be {' or '.join(expected.verdicts)}"
    yield from out_of_range(answer.summary, expected.summary or {})
    if expected.check:
        yield from expected.check(answer)
    if expected.strains is None:
        return
    rows = list(answer.findings)
    for strain in expected.strains:
        row = next((row for row in rows if strain.names.intersection(row.names)), None)
        if row is None:
            yield f"no row names {' or '.join(sorted(strain.names))}"
            continue
        rows.remove(row)
        if row["status"] not in strain.statuses:
            yield f"{row.names[0]} should be {' or '.join(strain.statuses)}"
        yield from (f"{row.names[0]}'s {fault}" for fault in out_of_range(row, strain.ranges))
    yield from (f"{row.names[0]} is a row too many" for row in rows)


def run_case(options, name):
    expected = CASES[name](Inputs(options.data, options.work))
    samples = {SAMPLE: expected.sample} | (expected.other_samples or {})
    folder, files = lay_out(options, name, expected.references, samples)
    answer = None if options.prepare else call(folder, files)
    faults = [*faults_in(answer, expected)] if answer else []
    finish(options, folder, files, faults, answer)
    return [name, "WRONG" if faults else "right", f"{answer.seconds:.1f}"] if answer else [name, "prepared", ""]


def main():
    parser = argument_parser(__doc__)
    parser.epilog = f"The cases are {', '.join(CASES)}."
    options = parser.parse_args()
    if unknown := set(options.only or ()) - set(CASES):
        parser.error(f"there is no case {min(unknown)}; --help lists them")
    rows = list(in_processes(partial(run_case, options), options.only or CASES, options.jobs))
    show("Cases", ["Case", "Answer", "CPU seconds"], rows)
    sys.exit(any(row[1] == "WRONG" for row in rows))


if __name__ == "__main__":
    main()
