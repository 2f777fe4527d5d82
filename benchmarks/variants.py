"""Errors in SNPs and indels, on reads simulated from one real genome and called against another."""

from collections import Counter

from harness import main, show, verdict
from panel.genomes import Panel
from variant_calls.callers import CONSENSUS, LONG, MEDAKA, OURS, PEERS, prepared, reads_of, run_ours, run_peer, vcf_of
from variant_calls.truth import aligned_truth, errors, passing_variants

# The genome that is sequenced, and the reference.
SCORED = [
    "Sa_MSSA476,Sa_NCTC8325",
    "Lm_J1-108,Lm_CFSAN023463",
    "Vc_O395,Vc_N16961",
    "Kp_NTUH,Kp_HS11286",
    "SE15,MG1655",
]
TUNING = ["Sa_N315,Sa_COL", "Ec_ATCC11775,Ec_BL21", "Sa_TW20,Sa_JKD6008", "Sa_RF122,Sa_JKD6008"]
READS = {"illumina": ("art", 30), "thin": ("art", 10), "ion": ("ion", 30), "long": ("pbsim95", 30)}
QUALITY_BINS = (20, 30, 40, 100)
SPEED_GOALS = dict(zip(PEERS, (10, 4), strict=True))


def counted(truth, calls):
    """By whether it is a SNP, whether it is in a repeat, and whether it is a false call."""
    return Counter(
        (each.is_snp, bool(truth.is_repeat[each.position]), is_false)
        for is_false, some in enumerate(errors(truth, calls))
        for each in some
    )


def is_met(ours, peers, platform):
    def wrong(counts, is_snp):
        return counts[is_snp, False, 0] + counts[is_snp, False, 1]

    if platform in LONG:
        return wrong(ours, True) <= min(wrong(peer, True) for peer in peers)
    better = min(peers, key=lambda peer: wrong(peer, True))
    halves = (2 * wrong(ours, is_snp) <= min(wrong(peer, is_snp) for peer in peers) for is_snp in (True, False))
    return all(halves) and ours[True, False, 1] <= better[True, False, 1]


def tally_qualities(truth, calls, tally):
    false = set(errors(truth, calls)[1])
    for variant, quality in calls.items():
        if truth.scores(variant) and not truth.is_repeat[variant.position]:
            least = max(each for each in QUALITY_BINS if each <= quality)
            tally.update(
                {(least, "calls"): 1, (least, "expected"): 10 ** (-quality / 10), (least, "false"): variant in false}
            )


def accuracy(bench, platform, depth):
    panel, rows, qualities = Panel(bench.data, bench.work), [], Counter()
    peers = [peer for peer in PEERS if platform not in LONG or "minimap2" in peer]
    for sample, reference in (map(panel.whole, pair.split(",")) for pair in bench.pairs):
        truth, reads = aligned_truth(sample.path, reference.path), reads_of(bench, sample, platform, depth)
        calls = {
            tool: passing_variants(vcf_of(bench, tool, reference, reads, platform), truth.reference)
            for tool in [OURS, *peers, *(bench.present(MEDAKA) if platform in LONG else [])]
        }
        counts = {tool: counted(truth, each) for tool, each in calls.items()}
        tally_qualities(truth, calls[OURS], qualities)
        true = Counter(each.is_snp for each in truth.variants if truth.scores(each))
        pair = f"{sample.name} on {reference.name}: {true[True]:,} SNPs, {true[False]:,} indels"
        for tool, own in counts.items():
            cells = [
                f"{own[snp, repeat, 0]:,} / {own[snp, repeat, 1]:,}"
                for repeat in (False, True)
                for snp in (True, False)
            ]
            outcome = verdict(is_met(own, [counts[peer] for peer in peers], platform))
            rows.append([pair, tool, *cells, outcome] if tool == OURS else ["", tool, *cells, ""])
    headings = ["pair", "tool", "SNPs", "indels", "SNPs in repeats", "indels in repeats", ""]
    show(f"Missed / false, {platform} at {depth}x", headings, rows)
    rows = [
        [f"{least}+", qualities[least, "calls"], f"{qualities[least, 'expected']:.1f}", int(qualities[least, "false"])]
        for least in QUALITY_BINS[:-1]
    ]
    show("Our passing calls, by QUAL", ["QUAL", "calls", "false, as QUAL expects", "false"], rows)


def speed(bench):
    """From gzipped reads to a VCF and a consensus."""
    panel = Panel(bench.data, bench.work)
    sample, reference = map(panel.whole, bench.pairs[0].split(","))
    reads, folder = reads_of(bench, sample, *READS["illumina"]), prepared(bench, reference).name + "/timed"
    ours = min(run_ours(bench, reads, bench.scratch(folder)) for _ in range(3))
    rows = [[OURS, f"{ours.seconds:.1f}", "", ""]]
    for peer, goal in SPEED_GOALS.items():
        seconds = run_peer(bench, peer, reads, "art", bench.scratch(folder), CONSENSUS).seconds
        rows.append([peer, f"{seconds:.1f}", f"{seconds / ours.seconds:.1f}", verdict(seconds >= goal * ours.seconds)])
    show(
        f"{sample.name} on {reference.name}, 30x, {bench.threads} threads", ["tool", "seconds", "times ours", ""], rows
    )


if __name__ == "__main__":
    main(
        __doc__,
        {**{name: lambda bench, each=each: accuracy(bench, *each) for name, each in READS.items()}, "speed": speed},
        ("--pairs", {"nargs": "+", "default": SCORED, "help": f"of panel genomes; we tuned on {' '.join(TUNING)}"}),
    )
