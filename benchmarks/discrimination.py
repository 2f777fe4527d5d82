"""Which of two genomes is a read from? Figure 4 of Poulsen and Frith (2017), with its controls."""

from collections import defaultdict
from functools import partial

import dnaio
import numpy as np
from curves import DEFAULT, calibration, compare, plot
from harness import main, run
from inputs import K12, REAL_READS, Panel, real_genome, real_panel, real_reads, simulated
from mappers import map_command, primaries, scores, train_last

from readwhence.formats.fasta import Contig
from readwhence.simulate.genomes import mutate
from readwhence.simulate.molecules import parse_name
from readwhence.simulate.platforms import ION_ADAPTER

KINDS = (DEFAULT, "varhmm", "hmm0", "hmm1", "hmm2")
PEERS = ("lastal", "bowtie2", "minimap2", "bwa", "segemehl")
FLANK = 200


def simulated_truth(name):
    return parse_name(name).genome


def our_calls(panel, reads, truth, options):
    records = primaries(panel, "readwhence", [reads], options=options)
    return [(record.get_tag("gq"), record.get_tag("gn") == truth(record.query_name)) for record in records]


def peer_calls(genomes, peer, reads, truth):
    """The margin between a read's best scores in the two genomes, each given as a panel of its own.

    Mapping to each apart, a peer loses no second-best hit. LAST is trained on the first.
    """
    options = train_last(genomes[0], reads) if peer == "lastal" else ["--local"] * (peer == "bowtie2")
    best = defaultdict(lambda: [-np.inf, -np.inf])
    for side, genome in enumerate(genomes):
        for read, _, score in scores(genome, peer, reads, options):
            best[read][side] = max(best[read][side], score)
    table = np.array(list(best.values()), float).reshape(-1, 2)
    table = np.maximum(table, table[np.isfinite(table)].min(initial=np.inf) - 1)  # no hit: below any reported
    names = [next(iter(genome.genomes)) for genome in genomes]
    margins = zip(best, table[:, 0] - table[:, 1], strict=True)
    return [(abs(margin), names[int(margin < 0)] == truth(read)) for read, margin in margins if margin]


def our_kinds(panel, reads, truth):
    return {kind: our_calls(panel, reads, truth, ["--kind", kind]) for kind in panel.bench.kinds}


def report(bench, name, title, calls, is_real=False):
    peers = [method for method in calls if method in PEERS]
    compare(title, calls, peers)
    calibration(title, calls[DEFAULT], cautious_is_fine=is_real)
    plot(bench.work / f"{name}.png", title, calls, peers)


def planted(contigs, spacing, seed):
    """A copy with a change every `spacing` bases: half substitutions, half one-base indels."""
    each = sum(len(contig.letters) for contig in contigs) // spacing // 2
    return mutate(contigs, each, each, seed=seed)[0]


def planted_panel(bench):
    original = real_genome(bench, "DH10B", 1_000_000)
    return Panel(bench, "planted", {"original": original, "copy": planted(original, 500, seed=1)})


def both_strains(panel, length, reads, seed=0):
    count, seed = panel.bench.count(reads), panel.bench.seed + seed
    return simulated(panel.bench, panel.name, panel.equal_mixture(), "ion", count, length=length, seed=seed)[0]


def simulated_case(pair, length, bench):
    panel = planted_panel(bench) if pair == "planted" else real_panel(bench, *K12)
    reads = both_strains(panel, length, 60_000 if pair == "planted" else 200_000)
    calls = our_kinds(panel, reads, simulated_truth)
    for peer in bench.present(*PEERS):
        calls[peer] = peer_calls([panel.alone(name) for name in panel.genomes], peer, reads, simulated_truth)
    report(bench, f"{pair}-{length}", f"{' against '.join(panel.genomes)}, simulated reads of {length} bases", calls)


def covered_parts(bench, reads):
    """The parts of DH10B where minimap2 puts the reads: the rest would only make each planting slow to index."""
    (chromosome,) = real_genome(bench, "DH10B")
    covered = np.zeros(len(chromosome.letters) + 2, bool)
    for record in primaries(real_panel(bench, "DH10B"), "minimap2", [reads]):
        covered[1:-1][max(record.reference_start - FLANK, 0) : record.reference_end + FLANK] = True
    return [Contig("covered", chromosome.letters[covered[1:-1]])]


def cut_at_adapter(reads, folder):
    with dnaio.open(reads) as source, dnaio.open(folder / "reads.fastq", mode="w") as target:
        for read in source:
            if size := len(read.sequence.split(ION_ADAPTER[:12].decode())[0]):
                target.write(read[:size])


def real_case(trimmed, bench):
    (reads,) = real_reads(bench, "Ion Torrent")
    original = covered_parts(bench, reads)
    if trimmed:
        reads = bench.kept("ion-trimmed", partial(cut_at_adapter, reads)) / "reads.fastq"
    calls, peers = defaultdict(list), bench.present(*PEERS)
    for seed in range(bench.seed, bench.seed + bench.plantings):
        # The true genome takes turns at being first, so that no rule for ties can favour it.
        true, decoy = "ab" if seed % 2 else "ba"
        panel = Panel(bench, f"planting{seed}", {true: original, decoy: planted(original, 300, seed)})
        apart = [Panel(bench, "covered", {"true": original}), panel.alone(decoy)]
        for kind, made in our_kinds(panel, reads, lambda _, true=true: true).items():
            calls[kind] += made
        for peer in peers:
            calls[peer] += peer_calls(apart, peer, reads, lambda _: "true")
    name = "real" if trimmed else "real-untrimmed"
    title = f"Real Ion reads, {'cut at the adapter' if trimmed else 'untrimmed'}, {bench.plantings} plantings"
    report(bench, name, title, calls, is_real=True)


def long_reads(bench):
    """Calibration alone. Changes are planted so far apart that a read has only one or two to go by."""
    original, calls = real_genome(bench, "MG1655"), defaultdict(list)
    reads = {platform: real_reads(bench, platform)[0] for platform in ("PacBio", "Nanopore")}
    reads["simulated long"] = simulated(bench, "MG1655", {"MG1655": (original, 1)}, "long", bench.count(1000))[0]
    for seed in range(bench.seed, bench.seed + bench.plantings):
        true, decoy = "ab" if seed % 2 else "ba"
        panel = Panel(bench, f"sparse{seed}", {true: original, decoy: planted(original, 5000, seed)})
        for platform, path in reads.items():
            calls[platform] += our_calls(panel, path, lambda _, true=true: true, [])
    for platform, made in calls.items():
        title = f"{platform} reads, {bench.plantings} plantings"
        calibration(title, made, cautious_is_fine=platform in REAL_READS)


def controls(bench):
    """Each model is trained on other reads than it is tested on, against the genome they came from."""
    panel = planted_panel(bench)
    reads, first, count = both_strains(panel, 244, 60_000), panel.alone("original"), bench.count(20_000)
    training = simulated(bench, first.name, first.equal_mixture(), "ion", count, seed=bench.seed + 1000)
    folder = bench.scratch("controls")
    variants = {"varhmm": [], "half the training reads": ["--max-reads", count // 2]}
    variants |= {f"--min-count {least}": ["--min-count", least] for least in (10, 1000, 10_000)}
    variants["fixed order 3"] = ["--min-count", 0]
    if bench.present("bowtie2"):
        run(*map_command(first, "bowtie2", training), output=folder / "bowtie2.sam")
        variants["from Bowtie2's alignments"] = ["--alignments", folder / "bowtie2.sam"]
    calls = {DEFAULT: our_calls(panel, reads, simulated_truth, [])}
    for name, options in variants.items():
        settings = ["--kind", "varhmm", "--max-order", 3, "--max-reads", count, *options]
        run(*bench.ours("train", first.index(), *training, "-o", folder / "model", *settings))
        calls[name] = our_calls(panel, reads, simulated_truth, ["--model", folder / "model"])
    compare(f"Controls: varhmm trained on {count:,} reads; planted copy, reads of 244 bases", calls, [])


CASES = {f"{pair}-{n}": partial(simulated_case, pair, n) for pair in ("k12", "planted") for n in (244, 325)}
CASES |= {"real": partial(real_case, True), "real-untrimmed": partial(real_case, False)}
CASES |= {"long": long_reads, "controls": controls}

if __name__ == "__main__":
    main(
        __doc__,
        CASES,
        ("--kinds", {"nargs": "+", "choices": KINDS, "default": KINDS, "help": f"ours, {DEFAULT} among them"}),
        ("--plantings", {"type": int, "default": 10, "help": "for the real reads"}),
        ("--seed", {"type": int, "default": 1, "help": "of the reads, and of the first planting"}),
    )
