"""Time whole processes, start-up included, beside the peers that are on PATH."""

import csv
import gzip
import hashlib
import sys
from functools import partial
from pathlib import Path

import numpy as np
from harness import READWHENCE, main, run
from inputs import K12, pool, pool_bam, pool_options, real_genome, real_panel, real_reads, simulated
from mappers import FAST_PEERS, map_command
from timing import OPTIONS, Timings

from readwhence.formats.fasta import read_fasta, write_fasta
from readwhence.simulate.genomes import mutate, random_genome

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt"}


def our_demux(bench, folder, *options):
    return bench.ours("demux", *pool_options(folder), *options, "-o", bench.work / "output")


def peer_demux(bench, peer, reads):
    """Each peer gets the same pool in a form that it reads, allows one mismatch, and writes gzip."""
    place = {"cutadapt": "inline", "demuxbyname.sh": "header", "fastq-multx": "files"}[peer]
    folder, out = pool(bench, reads, indices_in=place), bench.work / "output"
    r1, r2, i1 = (folder / f"{name}.fastq.gz" for name in ("R1", "R2", "I1"))
    line = {"inline": ">{0}\n{1}\n", "header": "{1}+{2}\n", "files": "{0}\t{1}\n"}[place]
    rows = csv.reader((folder / "sheet.csv").read_text().splitlines()[2:])
    (barcodes := folder / "barcodes.txt").write_text("".join(line.format(*row) for row in rows))
    if peer == "cutadapt":
        outputs = ["-o", out / "{name}_1.fq.gz", "-p", out / "{name}_2.fq.gz", "--compression-level", 1]
        return [peer, "-j", bench.threads, "-e", 1, "--no-indels", "-g", f"^file:{barcodes}", *outputs, r1, r2]
    if peer == "fastq-multx":
        return [peer, "-B", barcodes, "-b", i1, r1, r2, "-o", "n/a", "-o", out / "%_1.fq.gz", "-o", out / "%_2.fq.gz"]
    outputs = [f"out={out}/%_1.fq.gz", f"out2={out}/%_2.fq.gz", f"outu={out}/u_1.fq.gz", f"outu2={out}/u_2.fq.gz"]
    matching = [f"names={barcodes}", "delimiter=:", "prefixmode=f", "hdist=1"]
    return [peer, f"in={r1}", f"in2={r2}", *outputs, *matching, "zl=1", f"t={bench.threads}", "-Xmx2g"]


def size_against_gzip(folder):
    files = [file.read_bytes() for file in folder.glob("s0_*.fastq.gz")]
    (text := folder / "sample.fastq").write_bytes(b"".join(map(gzip.decompress, files)))
    run("gzip", "-1", text)
    return f"output is {sum(map(len, files)) / Path(f'{text}.gz').stat().st_size:.2f} of gzip -1's (one sample)"


def demux(bench):
    reads = bench.count(8_000_000)
    folder = pool(bench, reads)
    with Timings(bench, f"demux: {reads:,} pairs, 100 samples") as table:
        table.add("readwhence", our_demux(bench, folder), partial(size_against_gzip, table.output))
        floor = [sys.executable, Path(__file__).with_name("isal_floor.py"), bench.threads, table.output]
        table.add("isal: inflate and deflate only", [*floor, *sorted(folder.glob("*.gz"), reverse=True)])
        table.add("readwhence, on cutadapt's input", our_demux(bench, pool(bench, reads, indices_in="inline")))
        for peer in bench.present("cutadapt", "demuxbyname.sh", "fastq-multx"):
            table.add_peer(peer, partial(peer_demux, bench, peer), reads)


def demux_samples(bench):
    reads = bench.count(8_000_000)
    with Timings(bench, f"demux: {reads:,} pairs, by number of samples") as table:
        for samples in (100, 10_000):
            table.add(f"{samples:,} samples", our_demux(bench, pool(bench, reads, samples)))


def demux_inputs(bench):
    reads = bench.count(2_000_000)
    folder = pool(bench, reads)
    with Timings(bench, f"demux: {reads:,} pairs, by input") as table:
        table.add("index files", our_demux(bench, folder))
        table.add("headers", our_demux(bench, pool(bench, reads, indices_in="header")))
        if bench.present("samtools"):
            bam = pool_bam(bench, reads)
            table.add("BAM", bench.ours("demux", "--sheet", folder / "sheet.csv", "--bam", bam, "-o", table.output))


def dh10b_reads(bench, platform, reads):
    return simulated(bench, "DH10B", {"DH10B": (real_genome(bench, "DH10B"), 1)}, platform, reads)


def map_short(platform, bench):
    panel, reads = real_panel(bench, *K12), bench.count(2_000_000)

    def command(peer, count):
        return map_command(panel, peer, dh10b_reads(bench, platform, count))

    with Timings(bench, f"map: {reads:,} {'Ion reads' if platform == 'ion' else 'Illumina pairs'}") as table:
        table.add("readwhence", command("readwhence", reads))
        for peer in bench.present(*FAST_PEERS):
            table.add_peer(peer, partial(command, peer), reads)


def map_long(bench):
    panel = real_panel(bench, *K12)
    for platform in ("PacBio", "Nanopore"):
        with Timings(bench, f"map: the real {platform} reads") as table:
            for peer in ["readwhence", *bench.present("minimap2")]:
                table.add(peer, map_command(panel, peer, real_reads(bench, platform), platform))


def map_variants(bench):
    panel, count = real_panel(bench, *K12), bench.count(2_000_000)
    inputs = panel.index(), *dh10b_reads(bench, "ion", count)
    with Timings(bench, f"map and strains: {count:,} Ion reads") as table:
        table.add("map", bench.ours("map", *inputs))
        table.add("map, one thread", bench.ours("map", *inputs, threads=1))
        table.add("strains", bench.ours("strains", *inputs, "-o", table.output))
        call = f"import readwhence, sys; readwhence.call_strains(*sys.argv[1:], threads={bench.threads})"
        table.add("call_strains, from Python", [sys.executable, "-c", call, *inputs])


def isolate(bench):
    """W3110, which the database lacks, against three genomes of its species."""
    index, genome = real_panel(bench, *K12, "SE15").index(), real_genome(bench, "W3110")
    for depth in (10, 100):
        pairs = bench.count(depth * sum(len(contig.letters) for contig in genome) // 300)
        reads = simulated(bench, "W3110", {"W3110": (genome, 1)}, "illumina", pairs)
        with Timings(bench, f"An isolate at {depth}x: {pairs:,} pairs") as table:
            table.add("map", bench.ours("map", index, *reads))
            command = bench.ours("strains", index, *reads, "-o", table.output)
            table.add("strains", command, partial(findings, table.output))


def map_varhmm(bench):
    panel, count = real_panel(bench, *K12), bench.count(500_000)
    with Timings(bench, f"The paper's model: {count:,} Ion reads") as table:
        reads = dh10b_reads(bench, "ion", count)
        table.add("map --kind varhmm", bench.ours("map", panel.index(), *reads, "--kind", "varhmm"))
        for peer in bench.present("bowtie2"):
            table.add_peer(peer, lambda n: map_command(panel, "bowtie2", dh10b_reads(bench, "ion", n)), count)


def map_avx2(bench):
    panel, count = real_panel(bench, *K12), bench.count(500_000)
    command, sam = map_command(panel, "readwhence", dh10b_reads(bench, "ion", count)), bench.work / "avx2.sam"

    def digest():
        return "output digest " + hashlib.sha256(sam.read_bytes()).hexdigest()[:12]

    with Timings(bench, f"map: {count:,} Ion reads, by vector width") as table:
        table.add("this CPU", command, digest, output=sam)
        table.add("AVX2", command, digest, output=sam, environment=AVX2)


def findings(folder):
    with (folder / "strains.tsv").open() as file:
        return ", ".join(f"{row['strain']} {row['status']}" for row in csv.DictReader(file, delimiter="\t"))


def thousand_genomes(bench):
    """50 clades 1% apart, each of 20 members 10 to 1,000 SNPs apart."""
    bases = max(bench.count(5_000_000), 20_000)

    def make(folder):
        root = random_genome(bases)
        for clade in range(50):
            founder, _ = mutate(root, bases // 200, seed=clade)
            for member, snps in enumerate(np.geomspace(5, 500, 20).astype(int)):
                relative, _ = mutate(founder, snps, seed=20 * clade + member)
                write_fasta(folder / f"c{clade:02}m{member:02}.fasta", relative)

    files = sorted(bench.kept(f"tree-{bases}", make).glob("*.fasta"))
    source = {"source": (read_fasta(files[10]), 1)}
    reads, indices = simulated(bench, f"tree{bases}", source, "illumina", bases // 30), bench.scratch("tree-indices")
    panels = {"ten": [*files[8:13], *files[200::160]], "a thousand": files}
    with Timings(bench, f"Genomes of {bases:,} bases, and 10x of {files[10].stem}") as table:
        for name, genomes in panels.items():
            building = table.measure(bench.ours("index", *genomes, "-o", table.output / "db"))
            if not bench.prepare:
                (table.output / "db").rename(indices / name)
            command = bench.ours("strains", indices / name, *reads, "-o", table.output)
            table.add(f"strains against {name}", command, partial(findings, table.output))
            table.rows.append((f"index of {name}", building, ""))


def whole_run(bench):
    index, reads = real_panel(bench, *K12).index(), bench.count(2_000_000)
    folder = pool(bench, reads, 96)
    with Timings(bench, f"run: {reads:,} pairs, 96 samples") as table:
        first = table.measure(our_demux(bench, folder))
        second = table.measure(bench.ours("map", index, folder / "R1.fastq.gz", folder / "R2.fastq.gz"))
        both = max(first, second, key=lambda usage: usage.megabytes)._replace(seconds=first.seconds + second.seconds)
        table.rows.append(("demux, then map", both, f"{first.seconds:.2f} + {second.seconds:.2f} s"))
        table.add("run", bench.ours("run", *pool_options(folder), "--db", index, "-o", table.output))


def scaling(bench):
    index = real_panel(bench, *K12).index()
    commands = {
        "demux, pairs": lambda reads: our_demux(bench, pool(bench, reads)),
        "map, Ion reads": lambda reads: bench.ours("map", index, *dh10b_reads(bench, "ion", reads)),
    }
    for name, command_for in commands.items():
        with Timings(bench, f"At ten times the input: {name}") as table:
            for reads in map(bench.count, (1_000_000, 10_000_000)):
                table.add(f"{reads:,}", command_for(reads))


def latency(bench):
    inputs = real_panel(bench, *K12).index(), *dh10b_reads(bench, "ion", 1000)
    with Timings(bench, "Small jobs") as table:
        table.add("--help", [*READWHENCE, "--help"])
        table.add("demux, 1,000 pairs", our_demux(bench, pool(bench, 1000)))
        table.add("map, 1,000 reads", bench.ours("map", *inputs))
        table.add("strains, 1,000 reads", bench.ours("strains", *inputs, "-o", table.output))


def demo(bench):
    cache = {"READWHENCE_CACHE_DIR": str(bench.scratch("empty-cache"))}
    with Timings(bench, "demo") as table:
        for name in () if bench.prepare else ("first run, which compiles", "second run"):
            table.rows.append((name, run(*bench.ours("demo", bench.scratch() / "demo"), environment=cache), ""))


CASES = {
    "demux": demux,
    "demux-samples": demux_samples,
    "demux-inputs": demux_inputs,
    "map-ion": partial(map_short, "ion"),
    "map-illumina": partial(map_short, "illumina"),
    "map-long": map_long,
    "map-variants": map_variants,
    "isolate": isolate,
    "map-varhmm": map_varhmm,
    "map-avx2": map_avx2,
    "thousand": thousand_genomes,
    "run": whole_run,
    "scaling": scaling,
    "latency": latency,
    "demo": demo,
}

if __name__ == "__main__":
    main(__doc__, CASES, *OPTIONS)
