"""How many reads are put at the right locus: by the truth of simulated reads, and by minimap2 on real ones."""

import numpy as np
from harness import main, show, verdict
from inputs import real_genome, real_panel, real_reads, simulated
from mappers import FAST_PEERS, primaries

from readwhence.engine.dna import reverse_complement
from readwhence.simulate.genomes import mutate
from readwhence.simulate.molecules import parse_name

CONFIDENT = 20  # MAPQ
READS = {"ion": 50_000, "illumina": 25_000, "long": 500}


def overlaps(record, start, end, is_reverse):
    return record.is_reverse == is_reverse and record.reference_start < end and start < record.reference_end


def count_placed(records, sites, reference):
    """Reads at their true locus, at it or an identical copy, and confidently elsewhere. Mates count apart."""
    shifts = np.r_[0, sites.position - sites.new_position]
    right = copies = confidently_wrong = 0
    for record in records:
        origin = parse_name(record.query_name)
        shift = shifts[np.searchsorted(sites.new_position, origin.start)]
        start, end = origin.start + shift, origin.end + shift
        if overlaps(record, start, end, origin.is_reverse != record.is_read2):
            right += 1
            continue
        chosen, true = (
            reference[record.reference_start : record.reference_end],
            reference[max(start - 10, 0) : end + 10],
        )
        is_whole = record.query_alignment_length >= 0.9 * record.infer_read_length()
        copies += is_whole and (chosen in true or reverse_complement(chosen) in true)
        confidently_wrong += record.mapping_quality >= CONFIDENT
    return right, right + copies, confidently_wrong


def cells(counts, reads):
    """Ours comes first; None stands for a peer that does not take such reads."""
    best = max((count for count in counts[1:] if count is not None), default=None)
    goal = "" if best is None else verdict(counts[0] >= best - reads / 1000)
    return [*("" if count is None else f"{count / reads:.2%}" for count in counts), goal]


def simulated_reads(bench):
    panel, genome = real_panel(bench, "DH10B"), real_genome(bench, "DH10B")
    methods, reference = ["readwhence", *bench.present(*FAST_PEERS)], genome[0].letters.tobytes().decode()
    strict, lenient = [], []
    for percent in (0, 1, 5):
        changes = len(reference) * percent // 100
        relative, sites = mutate(genome, changes - changes // 10, changes // 10)
        for platform, usual in READS.items():
            count, mixture = bench.count(usual), {"relative": (relative, 1)}
            reads = simulated(bench, f"diverged{percent}", mixture, platform, count, seed=bench.seed)
            results = dict.fromkeys(methods, (None, None, "-"))
            for method in methods:
                if platform != "long" or method in ("readwhence", "minimap2"):
                    results[method] = count_placed(primaries(panel, method, reads, platform), sites, reference)
            right, with_copies, wrong = zip(*results.values(), strict=True)
            sample = [platform, f"{percent}%", total := count * len(reads)]
            strict.append([*sample, *cells(right, total), ", ".join(map(str, wrong))])
            lenient.append([*sample, *cells(with_copies, total)])
    headings = ["platform", "divergence", "reads", *methods, "within 0.1 of the best"]
    show("Reads at the right locus of DH10B", [*headings, f"elsewhere with MAPQ {CONFIDENT}+, in that order"], strict)
    show("Reads at the right locus or an identical copy", headings, lenient)


def against_minimap2(bench):
    if not bench.present("minimap2"):
        return
    rows = []
    for platform, genome in {
        "Ion Torrent": "DH10B",
        "Illumina": "SE15",
        "PacBio": "MG1655",
        "Nanopore": "MG1655",
    }.items():
        panel, reads = real_panel(bench, genome), real_reads(bench, platform)
        ours, theirs = (
            {(record.query_name, record.is_read2): record for record in primaries(panel, method, reads, platform)}
            for method in ("readwhence", "minimap2")
        )
        sure = {read: record for read, record in theirs.items() if record.mapping_quality >= CONFIDENT}
        same = sum(
            read in ours and overlaps(ours[read], record.reference_start, record.reference_end, record.is_reverse)
            for read, record in sure.items()
        )
        share = same / len(sure)
        rows.append([platform, genome, len(ours), len(theirs), len(sure), f"{share:.2%}", verdict(share >= 0.99)])
    headings = ["reads", "genome", "we map", "minimap2 maps", f"with MAPQ {CONFIDENT}+", "of those, same locus", "99%"]
    show("Real reads", headings, rows)


if __name__ == "__main__":
    seed = ("--seed", {"type": int, "default": 1, "help": "of the simulated reads"})
    main(__doc__, {"simulated": simulated_reads, "real": against_minimap2}, seed)
