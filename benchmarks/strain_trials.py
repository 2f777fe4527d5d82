"""Seeded trials of strain calls. --scale shortens the genomes that relatives are derived from."""

import csv
from collections import Counter
from functools import partial
from pathlib import Path

from harness import main, run, show
from inputs import Panel, pool_options, real_genome, real_panel, real_reads, simulated
from strain_baselines import mapper_then_em, straingst

import readwhence
from readwhence.formats.fasta import genome_name, read_fasta
from readwhence.simulate.genomes import mutate, random_genome
from readwhence.simulate.pools import simulate_pool
from readwhence.simulate.reads import simulate_reads

FIVE = ("DH1", "DH10B", "MG1655", "SE15", "W3110")
HEADINGS = ["sample", "platform", "as expected", "commonest other answer"]
MG1655_BASES = 4_641_652


def ancestor(bench):
    return real_genome(bench, "MG1655", bench.count(MG1655_BASES))


def star(bench, references, snps):
    """References that each have `snps` of their own."""
    root = ancestor(bench)
    genomes = {f"g{number}": mutate(root, snps, seed=number)[0] for number in range(references)}
    return Panel(bench, f"star-{references}-{snps}-{len(root[0].letters)}", genomes)


def seeds(bench, most=None):
    return range(bench.seed, bench.seed + bench.trials)[:most]


def sample(bench, mixture, platform, depth, seed):
    folder = bench.scratch("trial")
    files = [folder / "R1.fastq", folder / "R2.fastq"][: 1 + (platform == "illumina")]
    simulate_reads(files, mixture, platform=platform, depth=depth, seed=seed, threads=bench.threads)
    return files


def caller(panel):
    """A function from read files to findings."""
    database = readwhence.open_database(panel.index())
    return lambda files, **settings: (
        readwhence.call_strains(database, *files, threads=panel.bench.threads, **settings).findings
    )


def answer(findings):
    return ", ".join(sorted(f"{row.status} {row.strain or ''}".strip() for row in findings))


def only(status, strain=None):
    return lambda findings: [row.status for row in findings] == [status] and strain in (None, findings[0].strain)


def all_present(*strains):
    return lambda findings: answer(findings) == ", ".join(sorted(f"present {strain}" for strain in strains))


def tally(name, platform, results, *expectations):
    """A row for trials whose findings should pass the expectations, taken in turn."""
    others = Counter(answer(found) for n, found in enumerate(results) if not expectations[n % len(expectations)](found))
    commonest = "".join(f"{text} ({count})" for text, count in others.most_common(1))
    return [name, platform, f"{len(results) - others.total()} of {len(results)}", commonest]


def title(bench, text):
    return f"{text}; genomes of {len(ancestor(bench)[0].letters):,} bases, seeds from {bench.seed}"


def judge(findings, truth):
    if any(row.status == "present" and row.strain != truth for row in findings):
        return "wrong"
    named = (row.status for row in findings if truth in (row.strain or "").split("|"))
    return {"present": "right", "ambiguous": "ambiguous"}.get(next(named, ""), "other")


def low_coverage(bench):
    outcomes, peers = {}, bench.present("lastal", "bowtie2", "straingst")
    for snps, depths in ((100, (0.1, 0.01)), (10, (1, 0.1))):
        panel = star(bench, 20, snps)
        call = caller(panel)
        for platform, depth, seed in ((p, d, s) for p in bench.platforms for d in depths for s in seeds(bench)):
            truth = f"g{seed % 20}"
            files = sample(bench, {truth: (panel.genomes[truth], 1)}, platform, depth, seed)
            verdicts = {"readwhence": judge(call(files), truth)}
            if bench.wants("varhmm"):
                verdicts["varhmm"] = judge(call(files, kind="varhmm"), truth)
            for peer in peers if seed in seeds(bench, bench.peer_trials) else []:
                training = simulated(bench, panel.name, {"g0": (panel.genomes["g0"], 1)}, platform, 5000)[0]
                choice = (
                    straingst(panel, files) if peer == "straingst" else mapper_then_em(peer, panel, files, training)
                )
                verdicts[peer] = {truth: "right", None: "other"}.get(choice, "wrong")
            for method, outcome in verdicts.items():
                outcomes.setdefault((snps, f"{depth}x", platform, method), Counter())[outcome] += 1
    columns = ["right", "ambiguous", "wrong", "other"]
    rows = [[*key, counts.total(), *(counts[column] for column in columns)] for key, counts in outcomes.items()]
    show(
        title(bench, "One of 20 references"), ["private SNPs", "depth", "platform", "method", "trials", *columns], rows
    )


def mixtures(bench):
    panel, rows = star(bench, 4, 500), []
    call, (major, minor, *_) = caller(panel), panel.genomes.values()
    for platform in bench.platforms:
        for share, depth in ((0.002, 30), (0.1, 5), (0.5, 5)):
            mixture = {"g0": (major, 1 - share), "g1": (minor, share)}
            results = [call(sample(bench, mixture, platform, depth, seed)) for seed in seeds(bench)]
            found = [row for findings in results for row in findings if row.strain == "g1"]
            covered = sum(row.abundance_low <= share <= row.abundance_high for row in found)
            row = tally(f"{share:.1%} minor at {depth}x", platform, results, all_present("g0", "g1"))
            rows.append([*row, f"{covered} of {len(found)}"])
    show(title(bench, "Two strains 1,000 SNPs apart"), [*HEADINGS, "interval covers the truth"], rows)


def pure(bench):
    panel, depths, rows = star(bench, 4, 500), (1, 3, 10, 30, 100), []
    call, mixture = caller(panel), {"g0": (panel.genomes["g0"], 1)}
    for platform in bench.platforms:
        results = [call(sample(bench, mixture, platform, depths[seed % 5], seed)) for seed in seeds(bench)]
        rows.append(tally("1, 3, 10, 30 and 100x in turn", platform, results, only("present", "g0")))
    show(title(bench, "Pure samples"), HEADINGS, rows)


def novel(bench):
    panel, root = star(bench, 5, 150), ancestor(bench)
    call, known, bases = caller(panel), panel.genomes["g0"], len(root[0].letters)

    def changed(genome, snps, seed):
        return mutate(genome, snps, seed=1000 + seed)[0]

    strangers = {
        "unrelated": lambda seed: random_genome(bases, seed=seed),
        "85% identical": partial(changed, root, bases * 15 // 100),
    }
    # name: (the main strain, the share of g0 beside it, depth, expectation)
    scenarios = {
        "200 SNPs from one reference": (partial(changed, known, 200), 0, 5, only("novel", "g0")),
        "200 SNPs from each of five": (partial(changed, root, 50), 0, 5, only("novel")),
        "20 SNPs from a reference": (partial(changed, known, 20), 0, 5, only("present", "g0")),
    }
    for name, stranger in strangers.items():
        scenarios[f"another species, {name}"] = (stranger, 0, 5, only("none" if name == "unrelated" else "related"))
        scenarios[f"a reference as 1% of 20x, the rest {name}"] = (stranger, 0.01, 20, only("present", "g0"))
    rows = []
    for name, (strain, share, depth, expectation) in scenarios.items():
        for platform in bench.platforms:
            samples = ((seed, {"other": (strain(seed), 1 - share), "g0": (known, share)}) for seed in seeds(bench))
            results = [call(sample(bench, mixture, platform, depth, seed)) for seed, mixture in samples]
            rows.append(tally(name, platform, results, expectation))
    show(title(bench, "Strains that are not in the database"), HEADINGS, rows)


def hidden(bench):
    """Every trial has its own novel strain, derived from a reference."""
    panel, rows = star(bench, 4, 500), []
    call, known = caller(panel), panel.genomes["g0"]
    # (SNPs from the reference, its share beside that reference, depth)
    for snps, share, depth in ((1000, 0.5, 5), (1000, 0.2, 10), (5000, 1, 0.1), (50_000, 1, 0.02)):
        expected = "novel g0" + ", present g0" * (share < 1)
        for platform in bench.platforms:
            results = []
            for seed in seeds(bench):
                mixture = {"other": (mutate(known, snps, seed=1000 + seed)[0], share), "g0": (known, 1 - share)}
                results.append(call(sample(bench, mixture, platform, depth, seed)))
            name = f"{snps:,} SNPs away, as {share:.0%} of {depth}x"
            row = tally(name, platform, results, lambda findings, text=expected: answer(findings) == text)
            found = [row for findings in results for row in findings if row.status == "novel"]
            covered = sum(row.abundance_low <= share <= row.abundance_high for row in found)
            rows.append([*row, f"{covered} of {len(found)}"])
    heading = "A novel strain beside its reference, or as a trace"
    show(title(bench, heading), [*HEADINGS, "interval covers the truth"], rows)


def left_out(bench):
    rows = []
    for species in ("S.Aureus", "H.Pylori"):
        files = sorted((bench.ragout / species / "references").glob("*.fasta*"))
        genomes = {genome_name(file): read_fasta(file) for file in files}
        for name, contigs in genomes.items():
            call = caller(Panel(bench, f"without-{name}", {g: genomes[g] for g in genomes if g != name}))
            for platform in bench.platforms:
                findings = call(sample(bench, {name: (contigs, 1)}, platform, 5, bench.seed))
                distances = ", ".join(f"{row.snp_distance or 0:,.0f}" for row in findings)
                rows.append([f"{species} {name}", platform, answer(findings), distances])
    show("Real genomes left out, at 5x: each should be one novel row", ["genome", "platform", "answer", "SNPs"], rows)


def five_genomes(bench):
    panel = real_panel(bench, *FIVE)
    call, genomes = caller(panel), panel.genomes
    expected = {"Ion Torrent": ("present", "DH10B"), "Illumina": ("novel", "SE15")}
    expected |= dict.fromkeys(("PacBio", "Nanopore"), ("present", "MG1655"))
    rows = [
        tally(f"real: {' '.join(goal)}", name, [call(real_reads(bench, name))], only(*goal))
        for name, goal in expected.items()
    ]
    for platform in bench.platforms:
        results = [call(sample(bench, {name: (genomes[name], 1)}, platform, 1, bench.seed)) for name in FIVE]
        rows.append(tally("each genome at 1x", platform, results, *(only("present", name) for name in FIVE)))
        mixture = {"DH10B": (genomes["DH10B"], 9), "MG1655": (genomes["MG1655"], 1)}
        findings = call(sample(bench, mixture, platform, 5, bench.seed))
        found = ":".join(f"{100 * (row.abundance or 0):.1f}" for row in findings)
        rows.append(tally(f"DH10B and MG1655 90:10 at 5x, found {found}", platform, [findings], all_present(*mixture)))
    show("Five real E. coli genomes", HEADINGS, rows)


def carryover(bench):
    """Every third sample holds 5% of a strain that is another sample's main one."""
    panel, samples, rows = star(bench, 8, 500), {"blank": {}}, []
    for number in range(23):
        parts = {f"g{number % 8}": 95} | ({f"g{(number + 3) % 8}": 5} if number % 3 == 0 else {})
        samples[f"s{number}"] = {name: (panel.genomes[name], copies) for name, copies in parts.items()}
    minors = {(name, strain) for name, mixture in samples.items() for strain in list(mixture)[1:]}
    truth = {(name, strain) for name, mixture in samples.items() for strain in mixture}
    for seed in seeds(bench, bench.pools):
        folder, pairs = bench.scratch("trial"), 23 * 10 * len(ancestor(bench)[0].letters) // 300
        simulate_pool(folder, samples, reads=pairs, design="combinatorial", hopping=0.01, seed=seed)
        run(*bench.ours("run", *pool_options(folder), "--db", panel.index(), "-o", folder / "out"))
        table = list(csv.DictReader((folder / "out/strains.tsv").read_text().splitlines(), delimiter="\t"))
        present = {(row["sample"], row["strain"]) for row in table if row["status"] == "present"}
        statuses = Counter(row["status"] for row in table)
        found = [f"{len(present & part)} of {len(part)}" for part in (truth - minors, minors)]
        rows.append(
            [seed, *found, len(present - truth), statuses["carryover"], statuses["ambiguous"] + statuses["novel"]]
        )
    headings = [
        "seed",
        "main strains present",
        "5% strains present",
        "leaked strains present",
        "carryover rows",
        "other rows",
    ]
    show(title(bench, "23 samples at 10x and a blank, 1% hopping"), headings, rows)


CASES = {
    "five-genomes": five_genomes,
    "low-coverage": low_coverage,
    "mixtures": mixtures,
    "pure": pure,
    "novel": novel,
    "hidden": hidden,
    "left-out": left_out,
    "carryover": carryover,
}

if __name__ == "__main__":
    main(
        __doc__,
        CASES,
        ("--trials", {"type": int, "default": 100, "help": "of each scenario"}),
        ("--peer-trials", {"type": int, "default": 100, "help": "how many of those other programs get"}),
        ("--pools", {"type": int, "default": 2, "help": "trials of carryover"}),
        ("--seed", {"type": int, "default": 1, "help": "of the first trial"}),
        ("--platforms", {"nargs": "+", "default": ["ion", "illumina"], "help": "of simulated reads"}),
        ("--ragout", {"type": Path, "default": "/usr/share/doc/ragout/examples", "help": "Ragout's examples"}),
    )
