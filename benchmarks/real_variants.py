"""Variants and distances from real reads: a Listeria outbreak on MiSeq, and Nanopore R10 replicates."""

import dnaio
from harness import main, show, verdict
from panel.genomes import Panel
from variant_calls.callers import OURS, PEERS, vcf_of
from variant_calls.truth import aligned_truth, errors, passing_variants

import readwhence
from readwhence.formats.fasta import read_fasta

DRAFT, RELATIVE, OTHER_RELATIVE = "SRR27013268", "Lm_J1-108", "Lm_CFSAN023463"
STATED_QUALITY = "?"  # Q30, for the peers, which need one
LEAST_COMPARED = 0.85


def isolates(bench):
    firsts = sorted((bench.data / "listeria-outbreak/reads").glob("*_1.fasta.gz"))
    return {path.name.split("_")[0]: [path, path.with_name(path.name.replace("_1.", "_2."))] for path in firsts}


def pooled(bench, name, members, form="fasta"):
    def make(folder):
        for mate in (0, 1):
            with dnaio.open(folder / f"R{mate + 1}.{form}", mode="w") as pool:
                for read in (read for paths in members for read in dnaio.open(paths[mate])):
                    read.qualities = STATED_QUALITY * len(read)
                    pool.write(read)

    return sorted(bench.kept(f"listeria-{name}-{form}", make).iterdir())


def drafts(bench):
    return {path.name.split(".")[0]: path for path in sorted((bench.data / "listeria-outbreak/assemblies").iterdir())}


def planted(bench):
    """The reference is an outbreak draft with a relative's variants, so the truth is their reverse."""
    panel = Panel(bench.data, bench.work)
    contigs = [contig.letters.tobytes().decode() for contig in read_fasta(drafts(bench)[DRAFT])]
    draft = panel.made(DRAFT, DRAFT, lambda: contigs)

    def with_variants():
        truth = aligned_truth(panel.whole(RELATIVE).path, draft.path)
        variants = [each for each in truth.variants if truth.scores(each)]
        spans = [
            (start, start + len(text)) for start, text in zip(truth.reference.starts.values(), contigs, strict=True)
        ]
        return [
            truth.reference.haplotype([each for each in variants if start <= each.position < end], start, end)
            for start, end in spans
        ]

    reference, rows = panel.made(f"{DRAFT}-planted", DRAFT, with_variants), []
    truth = aligned_truth(draft.path, reference.path)
    for tool in [OURS, *PEERS]:
        reads = pooled(bench, "all", isolates(bench).values(), "fasta" if tool == OURS else "fastq")
        wrong = errors(truth, passing_variants(vcf_of(bench, tool, reference, reads, "art"), truth.reference))
        counts = [sum(each.is_snp == is_snp for each in some) for is_snp in (True, False) for some in wrong]
        rows.append([tool, *counts, sum(counts)])
    headings = ["tool", "SNPs missed", "false SNPs", "indels missed", "false indels", "all"]
    show(f"{sum(map(truth.scores, truth.variants)):,} variants planted in {DRAFT}", headings, rows)
    print(f"\nFewer errors than either peer: {verdict(all(rows[0][-1] < row[-1] for row in rows[1:]))}.")


def compared(bench, reference, samples):
    folder = bench.scratch("real-comparison")
    rows = [("sample", "fastq_1", "fastq_2"), *((name, *paths, "")[:3] for name, paths in samples.items())]
    (folder / "samples.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    result = readwhence.run_samples(
        folder / "samples.tsv", reference, folder / "run", hopping_rate=0, threads=bench.threads
    )
    return list(result.comparison.distances())


def replicates(bench):
    members, nanopore, rows = list(isolates(bench).values()), bench.data / "nanopore-r10", []
    draft = drafts(bench)[DRAFT]
    halves = {f"half{half}": pooled(bench, f"half{half}", members[half::2]) for half in (0, 1)}
    cases = {
        "two halves of the Listeria pool, on an outbreak draft": (draft, halves, 3),
        f"the same, on {RELATIVE}": (Panel(bench.data, bench.work).whole(RELATIVE).path, halves, 3),
        "two sets of Nanopore R10": (
            nanopore / "reference.mutated.fasta.gz",
            {name: [nanopore / f"{name}.fastq.gz"] for name in ("barcode01", "barcode02")},
            0,
        ),
    }
    for case, (reference, samples, most) in cases.items():
        (pair,) = compared(bench, reference, samples)
        share = pair.bases_compared / sum(len(contig.letters) for contig in read_fasta(reference))
        rows.append(
            [case, pair.snps, pair.snps_high, f"{share:.1%}", verdict(pair.snps <= most and share >= LEAST_COMPARED)]
        )
    show("Replicates", ["reads", "SNPs", "at most", "of the reference compared", ""], rows)


def thin(bench):
    panel, singles, assemblies = Panel(bench.data, bench.work), isolates(bench), drafts(bench)
    groups = {"the outbreak's drafts": {f"draft-{name}": path for name, path in assemblies.items()}}
    groups["the panel's Listeria"] = {name: panel.whole(name).path for name in (RELATIVE, OTHER_RELATIVE)}
    genomes = {name: [path] for group in groups.values() for name, path in group.items()}
    pairs, rows = compared(bench, panel.whole(RELATIVE).path, singles | genomes), []
    for title, group in groups.items():
        own = [pair for pair in pairs if pair.sample_1 in singles and pair.sample_2 in group]
        spans = (
            sorted(getattr(pair, name) for pair in own) for name in ("snps", "snps_low", "snps_high", "bases_compared")
        )
        rows.append([title, len(own), *(f"{values[0]:,} to {values[-1]:,}" for values in spans)])
    headings = ["against", "pairs", "snps", "snps_low", "snps_high", "bases compared"]
    show(f"{len(singles)} isolates at about 1.1x", headings, rows)


if __name__ == "__main__":
    main(__doc__, {"planted": planted, "replicates": replicates, "thin": thin})
