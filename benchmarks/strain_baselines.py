"""Other ways to name the strain in a sample. Each gives its first choice, or None."""

import re

import numpy as np
from harness import run
from inputs import genome_of
from mappers import last_matches, scores, train_last

BOWTIE2_SCORE_PER_NAT = 1.4  # a local mismatch loses 8 points, at odds of about 300 to 1


def reassign(likelihoods):
    """Genome shares by EM from likelihoods [read, genome], after PathoScope (Francis et al. 2013).

    As there, reads that fit several genomes are weighted by a second set of shares, of their own.
    """
    likelihoods, counts = np.unique(likelihoods, axis=0, return_counts=True)
    is_shared = (likelihoods > 0).sum(axis=1) > 1
    shares = shared_shares = np.ones(likelihoods.shape[1])
    for _ in range(50):
        weights = likelihoods * shares * np.where(is_shared[:, None], shared_shares, 1) + 1e-300
        weights *= (counts / weights.sum(axis=1))[:, None]
        shares, shared_shares = weights.sum(axis=0), weights[is_shared].sum(axis=0)
    return shares / shares.sum()


def mapper_then_em(peer, panel, files, training_reads):
    """Mates count as single reads."""
    names = list(panel.genomes)
    options, score_per_nat = ["--local", "-k", len(names)], BOWTIE2_SCORE_PER_NAT
    if peer == "lastal":
        trained = train_last(panel.alone(names[0]), training_reads)
        options = [*trained, "-m", last_matches(panel)]
        score_per_nat = float(re.findall(r"^#last -t\s*([\d.]+)", trained[1].read_text(), re.MULTILINE)[-1])
    best = {}
    for file in files:
        for read, contig, score in scores(panel, peer, file, options):
            row, column = best.setdefault((file, read), [-np.inf] * len(names)), names.index(genome_of(contig))
            row[column] = max(row[column], score)
    if not best:
        return None
    table = np.array(list(best.values()))
    shares = reassign(np.exp((table - table.max(axis=1, keepdims=True)) / score_per_nat))
    return names[shares.argmax()] if np.sum(shares > shares.max() * 0.999) == 1 else None


def straingst(panel, files):
    """With all k-mers, and every reference kept: its own workflow would first merge ones this close."""

    def make(folder):
        for name in panel.genomes:
            run("straingst", "kmerize", "-o", folder / f"{name}.hdf5", panel.fasta(name))
        run("straingst", "createdb", "-o", folder / "db", *folder.glob("*.hdf5"))

    database, folder = panel.bench.kept(f"straingst-{panel.name}", make) / "db", panel.bench.scratch()
    run("straingst", "kmerize", "-o", folder / "sample.hdf5", *files)
    run("straingst", "run", "--fulldb", "-i", 1, "-o", folder / "out.tsv", database, folder / "sample.hdf5")
    rows = [line.split("\t") for line in (folder / "out.tsv").read_text().splitlines()]
    return next((row[1] for row in rows if row[0] == "0"), None)
