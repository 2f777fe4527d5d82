"""What bcftools calls from each mapper's alignments, around planted indels of 1 to 50 bases."""

import subprocess

import numpy as np
from harness import main, run, show, verdict
from inputs import Panel, real_genome, simulated
from mappers import map_command

from readwhence.formats.fasta import Contig, write_fasta

BASES, DEPTH, LONGEST_INDEL = 500_000, 30, 50
SURE_QUALITY = 30
PLATFORMS = {"illumina": "Illumina", "ion": "Ion Torrent", "long": "long"}
MEAN_LENGTHS = {"illumina": 300, "ion": 200, "long": 8000}  # of a read or a pair


def plant(letters, spacing, rng):
    """A copy with an insertion or a deletion every `spacing` bases, and those as (position, ref, alt)."""
    text, pieces, variants, done = letters.tobytes().decode(), [], [], 0
    for position in range(spacing, len(text) - spacing, spacing):
        length, anchor = rng.integers(1, LONGEST_INDEL + 1), text[position - 1]
        inserted = "".join(rng.choice(list("ACGT"), length))
        ref, alt = (anchor, anchor + inserted) if rng.random() < 0.5 else (text[position - 1 :][: length + 1], anchor)
        pieces += [text[done : position - 1], alt]
        variants.append((position, ref, alt))
        done = position - 1 + len(ref)
    return np.frombuffer("".join([*pieces, text[done:]]).encode(), np.uint8), variants


def art_reads(bench, name, sample):
    def make(folder):
        write_fasta(folder / "sample.fasta", sample)
        settings = ["-ss", "HS25", "-p", "-l", 150, "-f", DEPTH, "-m", 400, "-s", 50, "-rs", 1, "-na", "-q"]
        run("art_illumina", *settings, "-i", folder / "sample.fasta", "-o", folder / "R")

    folder = bench.kept(f"art-{name}", make)
    return [folder / "R1.fq", folder / "R2.fq"]


def normalised(vcf, fasta):
    """The quality of each variant, by its position and alleles once it is left-aligned."""
    command = ["bcftools", "norm", "-m-", "-f", fasta, vcf]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {(int(row[1]), row[3], row[4]): float(row[5]) for row in rows}


def true_variants(bench, variants, contig, fasta):
    vcf = bench.scratch() / "truth.vcf"
    header = f"##fileformat=VCFv4.2\n##contig=<ID={contig}>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    vcf.write_text(header + "".join(f"{contig}\t{at}\t.\t{ref}\t{alt}\t0\t.\t.\n" for at, ref, alt in variants))
    return set(normalised(vcf, fasta))


def calls(panel, peer, reads, platform):
    folder = panel.bench.scratch()
    run(*map_command(panel, peer, reads, PLATFORMS[platform]), output=folder / "out.sam")
    run("samtools", "sort", "-l", 0, "-o", folder / "out.bam", folder / "out.sam")
    run("bcftools", "mpileup", "-Ou", "-f", panel.together, folder / "out.bam", output=folder / "pileup.bcf")
    run("bcftools", "call", "--ploidy", 1, "-mv", folder / "pileup.bcf", output=folder / "calls.vcf")
    return normalised(folder / "calls.vcf", panel.together)


def compare(bench, platform):
    (chromosome,) = genome = real_genome(bench, bench.genome, bench.count(BASES))
    panel = Panel(bench, f"{bench.genome}-{len(chromosome.letters)}", {bench.genome: genome})
    letters, variants = plant(chromosome.letters, bench.spacing, np.random.default_rng(len(bench.genome)))
    name, sample = f"{panel.name}-indels-{bench.spacing}", [Contig("sample", letters)]
    if platform == "illumina":
        reads = art_reads(bench, name, sample)
    else:
        count = DEPTH * len(letters) // MEAN_LENGTHS[platform]
        reads = simulated(bench, name, {"sample": (sample, 1)}, platform, count)
    truth, rows = true_variants(bench, variants, f"{bench.genome}.0", panel.together), {}
    for peer in ["readwhence", *bench.present("bwa", "minimap2")]:
        called = calls(panel, peer, reads, platform)
        sure = {variant for variant, quality in called.items() if quality >= SURE_QUALITY}
        rows[peer] = [len(set(called) - truth), len(sure - truth), len(set(called) & truth), len(sure & truth)]
    headings = ["mapper", "false calls", f"false, QUAL ≥ {SURE_QUALITY}", "true calls", f"true, QUAL ≥ {SURE_QUALITY}"]
    title = f"{len(truth)} indels in {bench.genome}, {PLATFORMS[platform]} at {DEPTH}x"
    show(title, headings, [[peer, *row] for peer, row in rows.items()])
    if "bwa" in rows:
        is_met = all(ours <= theirs for ours, theirs in zip(rows["readwhence"][:2], rows["bwa"][:2], strict=True))
        print(f"\nNo more false calls than with BWA-MEM: {verdict(is_met)}.")


if __name__ == "__main__":
    main(
        __doc__,
        {platform: lambda bench, platform=platform: compare(bench, platform) for platform in PLATFORMS},
        ("--genome", {"default": "SE15", "help": "one of the real genomes"}),
        ("--spacing", {"type": int, "default": 1000, "help": "bases between indels"}),
    )
