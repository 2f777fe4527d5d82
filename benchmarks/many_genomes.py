"""The peak memory of `map` against 10,000 genomes of 2 kb, such as a collection of viral genes."""

import math

import numpy as np
from harness import main, run, show, verdict
from inputs import simulated

from readwhence.formats.fasta import Contig, write_fasta

GENOMES, BASES, SNPS = 10_000, 2000, 3
MOST_MEGABYTES = 1000
LETTERS = np.frombuffer(b"ACGT", np.uint8)


def unrelated(rng):
    return rng.integers(0, 4, (GENOMES, BASES))


def near_identical(rng):
    codes = np.tile(rng.integers(0, 4, BASES), (GENOMES, 1))
    codes[np.arange(GENOMES)[:, None], rng.integers(0, BASES, (GENOMES, SNPS))] += rng.integers(1, 4, (GENOMES, SNPS))
    return codes % 4


def measure(bench, make_codes, **reads):
    genomes = [Contig(f"g{number}", row) for number, row in enumerate(LETTERS[make_codes(np.random.default_rng(1))])]
    name, index = make_codes.__name__, bench.scratch("index") / "db"
    fasta = bench.kept(f"many-{name}", lambda folder: write_fasta(folder / "all.fasta", genomes)) / "all.fasta"
    usages = {"index": run(*bench.ours("index", fasta, "--each-record", "-o", index))}
    mixture = {genome.name: ([genome], 1) for genome in genomes[:: GENOMES // 10]}
    for platform, usual in reads.items():
        count = math.ceil(usual * bench.scale)
        command = bench.ours("map", index, *simulated(bench, name, mixture, platform, count))
        usage = run(*command)
        usages[f"map, {count:,} {platform} reads"] = run(*command) if usage.compiled else usage
    rows = [[task, f"{usage.seconds:.1f}", round(usage.megabytes)] for task, usage in usages.items()]
    show(f"{GENOMES:,} {name.replace('_', '-')} genomes of {BASES:,} bases", ["command", "seconds", "MB"], rows)
    print(f"\nUnder {MOST_MEGABYTES:,} MB: {verdict(all(row[2] < MOST_MEGABYTES for row in rows))}.")


if __name__ == "__main__":
    main(
        __doc__,
        {
            "unrelated": lambda bench: measure(bench, unrelated, illumina=50_000, long=2500),
            "near-identical": lambda bench: measure(bench, near_identical, illumina=500, long=10),
        },
    )
