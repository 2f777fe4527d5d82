"""Barcodes that are searched for, beside qcat and Porechop."""

import sys
from collections import Counter
from pathlib import Path

import dnaio
import numpy as np
import pysam
from harness import main, run, show
from inputs import real_genome
from timing import OPTIONS, TRIFLE, Timings

from readwhence.defaults import SEARCHED
from readwhence.demux.layout import Layout
from readwhence.demux.pool import Pool
from readwhence.demux.posterior import ASSIGNED, DOUBT, FATE, ONE, SAMPLE
from readwhence.demux.search.calling import Caller, libraries_of
from readwhence.demux.search.choice import LEARNED_READS
from readwhence.demux.search.learning import first_search, learned, some_of_reads
from readwhence.formats.batch import join_batches
from readwhence.formats.kits import KITS
from readwhence.formats.reads import ReadFiles
from readwhence.formats.sheets import sheet_of_kit
from readwhence.simulate.kit_pools import simulate_kit_pool
from readwhence.simulate.molecules import parse_name

STRAIN_BARCODES, USED_BARCODES, DECISIVE_SITES = (3, 4, 5), (3, 4, 5, 6), 4
LABELLED = {  # our name of each file's kit, and qcat's
    "barcode_1k": ("SQK-RBK001", "RBK001"),
    "nobarcode_1k": ("SQK-RBK001", "RBK001"),
    "nbd103": ("EXP-NBD103", "NBD103/NBD104"),
    "pbk004": ("SQK-PBK004", "PBK004/LWB001"),
    "rab204": ("SQK-RAB204", "RAB204"),
    "rbk004": ("SQK-RBK004", "RBK004"),
}
QCAT_SHARE = 0.02
DOUBT_BINS = (0, 1e-4, 1e-2, 0.1, 0.5)


def bins(folder):
    """Each read's barcode number, from files whose names have one."""
    numbered = ((path, "".join(filter(str.isdigit, path.name.split("_")[0]))) for path in folder.glob("*.fastq*"))
    return {read.id: int(number) for path, number in numbered if number for read in dnaio.open(path)}


def called(bench, reads, kit, qcat_kit, tools):
    """By tool. The peers' calls are kept."""
    plain = bench.kept(f"plain-{reads.name}", lambda folder: run("gzip", "-dc", reads, output=folder / "reads.fastq"))
    commands = {
        "qcat": lambda out: run("qcat", "-f", plain / "reads.fastq", "-b", out, "-k", qcat_kit, "--min-read-length", 0),
        "porechop": lambda out: run("porechop", "-i", plain / "reads.fastq", "-b", out, "-t", bench.threads),
    }
    run(*bench.ours("demux", "--kit", kit, "--r1", reads, "-o", bench.scratch()))
    ours = {"readwhence": bins(bench.work / "output")}
    return ours | {tool: bins(bench.kept(f"{tool}-{reads.name}", commands[tool])) for tool in bench.present(*tools)}


def aligned_bases(bench, folder):
    """For each read, its base at each position of the reference."""
    reads, reference = folder / "ebola_native.fastq.gz", folder / "ebola_reference.fasta"
    command = "minimap2", "-ax", "map-ont", "--secondary=no", reference, reads
    sam = bench.kept("ebola-aligned", lambda out: run(*command, output=out / "reads.sam")) / "reads.sam"
    bases = {}
    for record in pysam.AlignmentFile(sam):
        if not record.is_unmapped:
            letters, pairs = record.query_sequence, record.get_aligned_pairs(matches_only=True)
            bases.setdefault(record.query_name, {}).update((position, letters[at]) for at, position in pairs)
    return bases


def consensus(bases, names):
    counts = Counter(pair for name in names for pair in bases.get(name, {}).items())
    depths = Counter()
    for (position, _), reads in counts.items():
        depths[position] += reads
    return {position: base for (position, base), reads in counts.items() if reads > max(depths[position] / 2, 5)}


def favours_another(read, barcode, strains):
    """Whether, where two strains differ, the read has the other's allele at so many more sites than its own's."""
    own = strains.get(barcode, {})
    shared = [(position, base) for position, base in read.items() if position in own]
    return any(
        sum((other.get(at) == base) - (own[at] == base) for at, base in shared if at in other) >= DECISIVE_SITES
        for other in strains.values()
    )


def ebola(bench):
    folder = bench.data / "nanopore-barcodes"
    reads = folder / "ebola_native.fastq.gz"
    calls = called(bench, reads, "EXP-NBD104", "NBD103/NBD104", ("qcat", "porechop"))
    bases, names = aligned_bases(bench, folder), [read.id for read in dnaio.open(reads)]
    strains = {own: consensus(bases, [n for n in names if calls["qcat"].get(n) == own]) for own in STRAIN_BARCODES}
    rows = []
    for tool, own in calls.items():
        is_left_out = np.array([name not in own for name in names])
        is_wrong = ~is_left_out & [
            own.get(name) not in USED_BARCODES or favours_another(bases.get(name, {}), own[name], strains)
            for name in names
        ]
        rows.append(
            [
                tool,
                *(
                    int(each[part].sum())
                    for part in (slice(None), slice(1, None, 2))
                    for each in (is_left_out, is_wrong)
                ),
            ]
        )
    headings = ["tool", "left out", "wrong", "left out of the odd reads, not tuned on", "wrong"]
    show(f"{len(names):,} real Ebola reads", headings, rows)


def labelled(bench):
    rows = []
    for name, kits in LABELLED.items():
        reads = bench.data / f"nanopore-barcodes/qcat_{name}.fastq.gz"
        truth = {read.id: read.name.split("truebc=")[1].split()[0] for read in dnaio.open(reads)}
        row = [name, len(truth)]
        for own in called(bench, reads, *kits, ["qcat"]).values():
            right = sum(str(barcode) == truth[read] for read, barcode in own.items())
            row.append(f"{right} / {len(own) - right}")
        rows.append(row)
    show("qcat's labelled reads: right / wrong", ["file", "reads", "readwhence", "qcat"], rows)


def kit_pool(bench, kit, reads, length, accuracy=0.95):
    def make(folder):
        genome = {"SE15": (real_genome(bench, "SE15"), 1)}
        samples = dict.fromkeys(KITS[kit].barcode_names.values(), genome)
        shares = dict(zip(samples, np.random.default_rng(1).lognormal(0, 0.7, len(samples)), strict=True))
        settings = {"shares": shares, "accuracy": accuracy, "hopping": 0.02, "length": length}
        simulate_kit_pool(folder, samples, kit=kit, reads=reads, **settings)

    return bench.kept(f"pool-{kit}-{reads}-{length}-{accuracy}", make) / "R1.fastq.gz"


def calibration(bench):
    """Every read whose best sample is likelier than not. A chimera has no true sample, so those are counted apart."""
    rows = []
    for kit in (KITS["SQK-NBD114-96"], KITS["SQK-RBK114-96"]):
        pool = Pool(sheet_of_kit(kit).rows, Layout(SEARCHED, (), (0, 0)))
        for accuracy in (0.85, 0.92, 0.99):
            with ReadFiles([kit_pool(bench, kit.name, bench.count(100_000), 300, accuracy)]) as file:
                reads = join_batches([batch for (batch,) in file.preview()])
            sample = some_of_reads((reads,), LEARNED_READS)
            search = learned(first_search(sample, *libraries_of(pool), kit.flanks, is_long=True), sample)
            calls = Caller(pool, search, 0.5).call((reads,), np.zeros(reads.size, np.uint8)).calls
            origins = [parse_name(reads.name(read)) for read in range(reads.size)]
            is_chimera, doubts = np.array([origin.hopped for origin in origins]), calls[:, DOUBT] / ONE
            is_wrong = np.array(pool.samples)[calls[:, SAMPLE]] != [origin.sample for origin in origins]
            is_called, is_sure = calls[:, FATE] == ASSIGNED, (calls[:, FATE] == ASSIGNED) & (doubts <= 0.01)
            in_bins = [
                is_called & ~is_chimera & (np.digitize(doubts, DOUBT_BINS) == each)
                for each in range(1, len(DOUBT_BINS))
            ]
            cells = [f"{is_wrong[own].sum()} / {doubts[own].sum():.1f}" for own in in_bins]
            rows.append(
                [
                    kit.name,
                    accuracy,
                    f"{is_sure[~is_chimera].mean():.1%}",
                    f"{1 - is_sure[is_chimera].mean():.1%}",
                    *cells,
                ]
            )
    headings = ["kit", "accuracy", "assigned", "chimeras left out", *(f"doubt to {edge}" for edge in DOUBT_BINS[1:])]
    show("Simulated 96-plex pools with 2% chimeras: wrong / expected", headings, rows)


def speed(bench):
    kit, reads = "EXP-NBD196", bench.count(500_000)
    with Timings(bench, f"demux: {reads:,} reads of 500 bases, 96 barcodes, one thread") as table:
        table.add(
            "readwhence",
            bench.ours("demux", "--kit", kit, "--r1", kit_pool(bench, kit, reads, 500), "-o", table.output, threads=1),
        )
        if bench.present("qcat"):
            qcat = "gzip -dc {} | qcat -k PBC096 --trim -b " + str(table.output)
            part = round(reads * QCAT_SHARE)
            # qcat knows 96 barcodes only as those of the PCR kit.
            start_up, usage = (
                table.measure(["sh", "-c", qcat.format(kit_pool(bench, "EXP-PBC096", n, 500))]) for n in (TRIFLE, part)
            )
            seconds = start_up.seconds + (usage.seconds - start_up.seconds) * reads / part
            table.rows.append(
                ("qcat", usage._replace(seconds=seconds), f"scaled from {usage.seconds:.1f} s on {part:,}")
            )
    pool = kit_pool(bench, kit, reads // 5, 8000)
    with Timings(bench, f"demux: {reads // 5:,} reads of 8 kb, one thread") as table:
        floor = [sys.executable, Path(__file__).with_name("isal_floor.py"), 1, table.output, pool]
        table.add("isal: inflate and deflate only", floor)
        table.add("readwhence", bench.ours("demux", "--kit", kit, "--r1", pool, "-o", table.output, threads=1))


if __name__ == "__main__":
    main(__doc__, {"ebola": ebola, "labelled": labelled, "calibration": calibration, "speed": speed}, *OPTIONS)
