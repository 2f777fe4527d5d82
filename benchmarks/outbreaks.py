"""Distances within simulated outbreaks, whose strain is not the reference; and the time to compare many samples."""

import gzip
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
from harness import main, run, show, verdict
from panel.genomes import Panel
from variant_calls.callers import prepared, reads_of
from variant_calls.truth import Sequence, aligned_truth

import readwhence
from readwhence.compare.distances import PairWindows, count_windows
from readwhence.compare.frames import Frame
from readwhence.compare.isolates import Loader
from readwhence.engine.dna import COMPLEMENT
from readwhence.engine.workers import Workers
from readwhence.strains.recombination import WINDOW
from readwhence.variants.genotype import VARIANT, packed
from readwhence.variants.profile_file import read_profile, write_profile

# The outbreak's ancestor, and the reference.
SCORED = ["Sa_MSSA476,Sa_N315", "Vc_O395,Vc_N16961", "Ec_BL21,MG1655"]
OUTBREAK_MEMBER, OUTBREAK_RADIUS = "SRR1553739", 100  # of the real tree, which holds another lineage too
SPORADIC_SNPS = 300  # of one more isolate, so that there are SNPs enough to count how many are found
ILLUMINA_DEPTHS = (30, 10)
OTHERS = ("ion", "pbsim99", "assembly")
FLANK, LEAST_IDENTITY = 30, 0.85  # by which a SNP is known where the genomes do not align
PROFILES, REFERENCES, MOST_SECONDS, MOST_MEGABYTES = 1000, 5, 60, 4000


def real_genotypes(bench, count):
    """The positions of the real outbreak's SNPs, and which of them each of its most distinct isolates has."""
    folder = bench.data / "listeria-genotypes"
    with gzip.open(folder / "snplist.txt.gz", "rt") as lines:
        positions = np.array([int(line.split("\t")[1]) for line in lines])
    with gzip.open(folder / "snpma.fasta.gz", "rt") as file:
        entries = (entry.split() for entry in file.read().split(">")[1:])
        bases = {name: np.frombuffer("".join(lines).encode(), np.uint8) for name, *lines in entries}
    first = bases[OUTBREAK_MEMBER]
    differing = ((own != first) & (own != ord("-")) & (first != ord("-")) for own in bases.values())
    members, chosen = [own for own in differing if own.sum() < OUTBREAK_RADIUS], [np.zeros(len(first), bool)]
    while len(chosen) < count:
        chosen.append(max(members, key=lambda own: min((own != other).sum() for other in chosen)))
    return positions, chosen


def samples_of(bench, panel, ancestor):
    """By name: the genome, and its reads."""
    positions, genotypes = real_genotypes(bench, 2 + len(OTHERS))
    first, second, *rest = (
        panel.substituted(ancestor, f"{ancestor.name}-case{number}", positions[has] % ancestor.length, 2)
        for number, has in enumerate(genotypes)
    )
    samples = {
        f"illumina{depth}-{number}": (genome, reads_of(bench, genome, "art", depth))
        for depth in ILLUMINA_DEPTHS
        for number, genome in enumerate([first, second, panel.relative(ancestor, SPORADIC_SNPS)])
    }
    for platform, genome in zip(OTHERS, rest, strict=True):
        samples[platform] = genome, [genome.path] if platform == "assembly" else reads_of(bench, genome, platform, 30)
    return samples


def letters_of(path):
    return np.frombuffer(Sequence(path).text.encode(), np.uint8)


def counted_sites(profiles):
    """The positions of the reference that a pair's `snps` counts."""
    loader = Loader(None)
    isolates = [loader.load(profile).isolates[0] for profile in profiles]
    framed = Frame(isolates[0].reference, isolates, Workers(1)).framed()
    count_windows(framed, 0, 1, windows := PairWindows.room(framed))
    one, other = framed.bases(0), framed.bases(1)
    return framed.sites[(one != other) & (np.maximum(one, other) < 4) & ~windows.is_clustered[framed.sites // WINDOW]]


def is_planted(site, reference, ancestor, truth, planted):
    """Reads also reach sequence that has moved, which aligning genomes leaves out. There the flanks must match."""
    if truth.in_sample[site] >= 0:
        return truth.in_sample[site] in planted
    around = np.arange(-FLANK, FLANK + 1)
    flanks, own = ancestor.take(planted[:, None] + around, mode="clip"), reference.take(site + around, mode="clip")
    identities = ((flanks == each).mean(axis=1).max(initial=0) for each in (own, COMPLEMENT[own[::-1]]))
    return max(identities) >= LEAST_IDENTITY


def ska_bases(bench, ancestor, reads):
    """At each position of the ancestor, which spares SKA any loss by the reference."""

    def make(folder):
        run("ska", "fastq", "-o", folder / "sample", *reads)
        run("ska", "map", "-r", ancestor.path, "-o", folder / "mapped", folder / "sample.skf")
        (folder / "sample.skf").unlink()

    lines = (bench.kept(f"ska-{reads[0].parent.name}", make) / "mapped.aln").read_bytes().upper().splitlines()
    bases = np.frombuffer(b"".join(lines[1:]), np.uint8)
    return np.where(np.isin(bases, list(b"ACGT")), bases, 0)


def score_outbreak(bench, ancestor, reference, samples):
    folder, tally = bench.scratch(f"outbreak-{ancestor.name}"), Counter()
    truth, genomes = (
        aligned_truth(ancestor.path, reference.path),
        [letters_of(reference.path), letters_of(ancestor.path)],
    )
    in_ancestor = truth.in_sample
    database, has_ska = readwhence.open_database(prepared(bench, reference) / "reference.db"), bench.present("ska")
    for name, (_, reads) in samples.items():
        readwhence.call_strains(database, *reads, output=folder / name, sample=name, threads=bench.threads)
    comparison = readwhence.compare_samples([folder / name for name in samples], folder / "comparison")
    for pair in comparison.distances():
        names = pair.sample_1, pair.sample_2
        true = np.flatnonzero(np.not_equal(*(letters_of(samples[name][0].path) for name in names)))
        sites = counted_sites([folder / name / f"profiles/{name}.profile" for name in names])
        assert len(sites) == pair.snps
        false = [site for site in sites.tolist() if not is_planted(site, *genomes, truth, true)]
        tally.update(pairs=1, clean=not false, held=pair.snps_low <= len(true) <= pair.snps_high)
        tally["most false"] = max(tally["most false"], len(false))
        if false:
            print(f"{ancestor.name} {names}: false at {false}")
    for depth in ILLUMINA_DEPTHS:
        for names in combinations([name for name in samples if name.startswith(f"illumina{depth}-")], 2):
            true = np.flatnonzero(np.not_equal(*(letters_of(samples[name][0].path) for name in names)))
            shared = true[np.isin(true, in_ancestor)]
            sites = counted_sites([folder / name / f"profiles/{name}.profile" for name in names])
            tally.update({("true", depth): len(true), ("shared", depth): len(shared)})
            tally["ours", depth] += int(np.isin(shared, in_ancestor[sites]).sum())
            if has_ska:
                one, other = (ska_bases(bench, ancestor, samples[name][1])[shared] for name in names)
                tally["ska", depth] += int(np.count_nonzero((one != other) & (one > 0) & (other > 0)))
    return tally


def outbreaks(bench):
    panel, tallies = Panel(bench.data, bench.work), {}
    for ancestor, reference in (map(panel.whole, pair.split(",")) for pair in bench.pairs):
        samples = samples_of(bench, panel, ancestor)
        tallies[f"{ancestor.name} on {reference.name}"] = score_outbreak(bench, ancestor, reference, samples)
    columns = ["pairs", "clean", "most false", "held"]
    headings = ["outbreak", "pairs", "with no false SNP", "most false SNPs", "whose interval holds the truth"]
    show(
        "All platforms together",
        headings,
        [[name, *(int(own[key]) for key in columns)] for name, own in tallies.items()],
    )
    columns = [("true", 30), ("shared", 30), *((tool, depth) for depth in ILLUMINA_DEPTHS for tool in ("ours", "ska"))]
    headings = ["outbreak", "true SNPs", "in the reference", "ours, 30x", "SKA, 30x", "ours, 10x", "SKA, 10x"]
    show(
        "True SNPs found, summed over Illumina pairs",
        headings,
        [[name, *map(own.__getitem__, columns)] for name, own in tallies.items()],
    )


def write_profiles(bench, folder):
    """Real profiles of N315's reads on five references, each copied with SNPs and gaps of its own."""
    panel, random = Panel(bench.data, bench.work), np.random.default_rng(0)
    reads = reads_of(bench, panel.whole("Sa_N315"), "art", 30)
    for name in ("Sa_COL", "Sa_TW20", "Sa_JKD6008", "Sa_MSSA476", "Sa_RF122")[:REFERENCES]:
        called = bench.scratch() / "called"
        readwhence.call_strains(panel.whole(name).path, *reads, output=called, sample="sample")
        profile = read_profile(called / "profiles/sample.profile")
        (genotype,) = profile.genotypes
        for copy in range(bench.count(PROFILES) // REFERENCES):
            added = np.zeros(random.choice([3, 30, 1000]), VARIANT)
            added["position"] = random.choice(genotype.reference.length, len(added), replace=False)
            added["deleted"] = added["inserted"] = 1
            bases = genotype.reference.codes_at(added["position"].astype(np.int64)) ^ 2
            is_kept = np.repeat(random.random(genotype.reference.length // 50 + 1) > 0.01, 50)
            comparable = packed(genotype.unpacked(genotype.comparable) & is_kept[: genotype.reference.length])
            variants, inserted = np.concatenate([genotype.variants, added]), np.concatenate([genotype.inserted, bases])
            own = replace(genotype, variants=variants, inserted=inserted, comparable=comparable)
            write_profile(folder / f"{name}-{copy}.profile", profile._replace(sample=f"{name}-{copy}", genotypes=[own]))


def many_profiles(bench):
    folder = bench.kept(f"profiles-{bench.count(PROFILES)}", lambda folder: write_profiles(bench, folder))
    run(
        *bench.ours("compare", *sorted(folder.iterdir())[:: bench.count(PROFILES) // 4], "-o", bench.scratch() / "warm")
    )
    usage = run(*bench.ours("compare", folder, "-o", bench.scratch() / "comparison"))
    is_met = usage.seconds <= MOST_SECONDS and usage.megabytes <= MOST_MEGABYTES
    row = [bench.count(PROFILES), f"{usage.seconds:.1f}", round(usage.megabytes), verdict(is_met)]
    show(f"Profiles of S. aureus on {REFERENCES} references", ["profiles", "seconds", "MB", ""], [row])


if __name__ == "__main__":
    main(
        __doc__,
        {"outbreaks": outbreaks, "many": many_profiles},
        ("--pairs", {"nargs": "+", "default": SCORED, "help": "of panel genomes; we tuned on Sa_RF122,Sa_JKD6008"}),
    )
