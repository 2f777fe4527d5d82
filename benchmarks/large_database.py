"""Indexing 10,000 genomes of 100 species, and calling strains against them. `--scale` sets the genomes of a species."""

import csv

from harness import main, run, show, verdict
from inputs import simulated

from readwhence.formats.fasta import Contig, read_fasta, write_fasta
from readwhence.simulate.genomes import mutate, random_genome

SPECIES, MEMBERS, BASES = 100, 100, 1_000_000
SMALL_DATABASE = 10
ISOLATE_PAIRS, PAIRS_PER_SPECIES = 100_000, 3000  # about 30x and 1x
MOST_SECONDS, MOST_MEGABYTES, MOST_SLOWDOWN = 15 * 60, 4000, 1.5


def write_genomes(folder, members, snps):
    """Each is so many SNPs from its species' ancestor, and a tenth as many indels."""
    for species in range(SPECIES):
        ancestor = random_genome(BASES, seed=species)
        for member in range(members):
            (contig,), _ = mutate(ancestor, snps, snps // 10, seed=species * members + member)
            name = f"s{species:03}_{member:03}"
            write_fasta(folder / f"{name}.fasta", [Contig(name, contig.letters)])


def call_strains(bench, index, reads):
    """The faster of two runs, as the first may compile, and the species found."""
    output = bench.scratch() / "calls"
    usage = min(run(*bench.ours("strains", index, *reads, "-o", output, "--force")) for _ in range(2))
    with (output / "strains.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["status"] not in ("none", "related")]
    return usage, {row["strain"].partition("_")[0] for row in rows}


def measure(bench, name, snps):
    members = max(round(MEMBERS * bench.scale), SMALL_DATABASE)
    name = f"large-{name}-{members}"
    folder = bench.kept(name, lambda folder: write_genomes(folder, members, snps))
    files, indexes = sorted(folder.iterdir()), bench.scratch("index")
    run(*bench.ours("index", *files[:SMALL_DATABASE], "-o", indexes / "small"))
    indexing = run(*bench.ours("index", folder, "-o", indexes / "large"))

    mixture = {file.stem: (read_fasta(file), 1) for file in files[SMALL_DATABASE // 2 :: members]}
    isolate = simulated(bench, name, dict([next(iter(mixture.items()))]), "illumina", ISOLATE_PAIRS)
    everything = simulated(bench, f"{name}-all", mixture, "illumina", SPECIES * PAIRS_PER_SPECIES)
    small, _ = call_strains(bench, indexes / "small", isolate)
    large, _ = call_strains(bench, indexes / "large", isolate)
    mixed, found = call_strains(bench, indexes / "large", everything)

    usages = {
        f"index, to {(indexes / 'large').stat().st_size / 1e6:,.0f} MB": indexing,
        f"strains, an isolate against {SMALL_DATABASE} genomes": small,
        "strains, the isolate against all": large,
        f"strains, a sample of all {SPECIES} species": mixed,
    }
    rows = [[task, f"{usage.seconds:.1f}", round(usage.megabytes)] for task, usage in usages.items()]
    show(f"{len(files):,} genomes, about {2 * snps:,} SNPs apart within a species", ["command", "seconds", "MB"], rows)
    is_frugal = indexing.seconds < MOST_SECONDS and indexing.megabytes < MOST_MEGABYTES
    print(f"\nIndexed in {MOST_SECONDS // 60} minutes and {MOST_MEGABYTES:,} MB: {verdict(is_frugal)}.")
    slowdown = large.seconds / small.seconds
    print(f"The isolate takes {slowdown:.2f} times as long against all: {verdict(slowdown <= MOST_SLOWDOWN)}.")
    print(f"{len(found)} of {SPECIES} species are found: {verdict(len(found) == SPECIES)}.")


if __name__ == "__main__":
    main(
        __doc__,
        {
            "near-identical": lambda bench: measure(bench, "near-identical", snps=100),
            "diverse": lambda bench: measure(bench, "diverse", snps=5000),
        },
    )
