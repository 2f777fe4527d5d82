"""How many reads are put at the right locus: by the truth of simulated reads, and by minimap2 on real ones."""

import numpy as np
from harness import main, show, verdict
from inputs import real_genome, real_panel, real_reads, simulated
from mappers import FAST_PEERS, primaries

from readwhence.simulate.genomes import mutate
from readwhence.simulate.molecules import parse_name

CONFIDENT = 20  # MAPQ
READS = {"ion": 50_000, "illumina": 25_000, "long": 500}


def overlaps(record, start, end, is_reverse):
    return record.is_reverse == is_reverse and record.reference_start < end and start < record.reference_end


def count_placed(records, sites):
    """Reads at their true locus, and confident ones elsewhere. Mates count apart."""
    shifts = np.r_[0, sites.position - sites.new_position]
    right = confidently_wrong = 0
    for record in records:
        origin = parse_name(record.query_name)
        shift = shifts[np.searchsorted(sites.new_position, origin.start)]
        is_right = overlaps(record, origin.start + shift, origin.end + shift, origin.is_reverse != record.is_read2)
        right += bool(is_right)
        confidently_wrong += not is_right and record.mapping_quality >= CONFIDENT
    return right, confidently_wrong


def simulated_reads(bench):
    panel, genome, rows = real_panel(bench, "DH10B"), real_genome(bench, "DH10B"), []
    methods = ["readwhence", *bench.present(*FAST_PEERS)]
    for percent in (0, 1, 5):
        changes = len(genome[0].letters) * percent // 100
        relative, sites = mutate(genome, changes - changes // 10, changes // 10)
        for platform, count in ((platform, bench.count(usual)) for platform, usual in READS.items()):
            reads = simulated(
                bench, f"diverged{percent}", {"relative": (relative, 1)}, platform, count, seed=bench.seed
            )
            shares, cells = [], []
            for method in methods:
                if platform == "long" and method in ("bwa", "bowtie2"):
                    cells.append("")
                    continue
                right, wrong = count_placed(primaries(panel, method, reads, platform), sites)
                shares.append(100 * right / (count * len(reads)))
                cells.append(f"{shares[-1]:.2f}% ({wrong})")
            goal = verdict(shares[0] >= max(shares) - 0.1) if shares[1:] else ""
            rows.append([platform, f"{percent}%", count * len(reads), *cells, goal])
    title = f"Reads at the right locus of DH10B (and those elsewhere with MAPQ {CONFIDENT} or more)"
    show(title, ["platform", "divergence", "reads", *methods, "within 0.1 of the best"], rows)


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
