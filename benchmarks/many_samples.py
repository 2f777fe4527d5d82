"""Peak memory of `run --samples` on 10,000 samples of 200 reads, which should stay under 1 GB."""

from harness import main, run, show, verdict

from readwhence.formats.fasta import write_fasta
from readwhence.formats.tables import write_table
from readwhence.simulate.genomes import mutate, random_genome
from readwhence.simulate.reads import simulate_reads

SAMPLES, READS, GENOME_LENGTH = 10_000, 200, 20_000
LIMIT_MEGABYTES = 1000


def make_samples(folder, samples):
    """Samples take two related genomes in turn."""
    first = random_genome(GENOME_LENGTH, seed=1)
    genomes = [("first", first), ("second", mutate(first, 100, seed=2)[0])]
    (folder / "genomes").mkdir()
    for name, genome in genomes:
        write_fasta(folder / "genomes" / f"{name}.fasta", genome)
    rows = [(f"sample{number}", f"sample{number}.fastq.gz") for number in range(samples)]
    for number, (_, file) in enumerate(rows):
        name, genome = genomes[number % len(genomes)]
        simulate_reads(folder / file, {name: (genome, 1)}, reads=READS, seed=number, threads=1)
    write_table(folder / "samples.csv", ("sample", "fastq_1"), rows)


def many_samples(bench):
    samples = bench.count(SAMPLES)
    folder = bench.kept(f"samples-{samples}", lambda draft: make_samples(draft, samples))
    inputs = ["--samples", folder / "samples.csv", "--db", folder / "genomes"]
    usage = run(*bench.ours("run", *inputs, "-o", bench.scratch()))
    row = [samples, round(usage.megabytes), verdict(usage.megabytes < LIMIT_MEGABYTES), usage.compiled]
    show(f"run --samples, {READS} reads each", ["samples", "peak MB", "under 1 GB", "compiled"], [row])


if __name__ == "__main__":
    main(__doc__, {"many-samples": many_samples})
