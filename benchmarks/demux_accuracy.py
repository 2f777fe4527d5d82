"""Demultiplexing accuracy on simulated index reads that carry a real run's quality strings.

    python benchmarks/demux_accuracy.py DATA [--reads 200000] [--seeds 3]

DATA holds deml-miseq/ (deML's test run) and sample-sheets/. The reads go through the commands, as files. The
Bayes limit and the mismatch counters are computed here, by brute force, and share no code with them.
"""

import argparse
import gzip
import json
import logging
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from readwhence import demultiplex
from readwhence.defaults import Thresholds
from readwhence.demux import DemuxSettings, FileSet
from readwhence.demux.deml.scores import Scorer
from readwhence.demux.file_set import FileSetJob, first_clusters
from readwhence.demux.indices import IndexReads
from readwhence.demux.posterior import DOUBT, ONE, SAMPLE
from readwhence.demux.reading import Consensus
from readwhence.demux.source import FileSource
from readwhence.engine.dna import G, decode, encode
from readwhence.engine.workers import Workers
from readwhence.formats.sheets import SheetRow, read_sheet

NOBODY = -1
THRESHOLD = 0.99


@dataclass(frozen=True)
class Case:
    name: str
    error: float
    spread: float = 0.0  # of the log-normal shares
    foreign: float = 0.0
    dark_cycles: int = 0  # read as G half the time, at unchanged quality
    hopping: float = 0.0
    stated: str = "true"  # how qualities are reported: true, binned or overconfident


CASES = [
    Case("0.24% error", 0.0024),
    Case("10.1% error", 0.101),
    Case("19.7% error", 0.197),
    Case("3% error, uneven, 3% foreign", 0.03, spread=1, foreign=0.03),
    Case("1% error, 5 dark cycles", 0.01, dark_cycles=5),
]


@dataclass
class Pool:
    case: Case
    barcodes: np.ndarray  # [sample, cycle]
    split: int  # cycles of the i7
    shares: np.ndarray
    dark: np.ndarray  # [cycle]
    truth: np.ndarray  # [read]
    hopped: np.ndarray  # [read]
    bases: np.ndarray  # [read, cycle]
    errors: np.ndarray  # [read, cycle]: the true probabilities
    qualities: np.ndarray  # [read, cycle]: as stated

    @property
    def index_reads(self):
        return IndexReads(self.bases, self.qualities, np.zeros(len(self.bases), np.uint8))

    @property
    def rows(self):
        halves = [(decode(codes[: self.split]), decode(codes[self.split :])) for codes in self.barcodes]
        return [SheetRow(f"{number:05}", *pair) for number, pair in enumerate(halves)]


def real_qualities(data):
    files = (data / "deml-miseq" / f"todemultiplex.{read}.gz" for read in ("i1", "i2"))
    lines = [gzip.decompress(file.read_bytes()).splitlines()[3::4] for file in files]
    return np.hstack([np.frombuffer(b"".join(read), np.uint8).reshape(len(read), -1) for read in lines]) - 33


def sheet_barcodes(path):
    rows = read_sheet(path).rows
    return np.array([encode(row.i7 + row.i5) for row in rows]), len(rows[0].i7)


def scaled(qualities, error):
    """Whole-number qualities, moved until their mean error is `error`, and their error probabilities."""
    dither = np.linspace(0, 1, len(qualities), endpoint=False)[:, None]
    low, high = -60.0, 60.0
    for _ in range(16):
        middle = (low + high) / 2
        moved = np.clip(np.floor(qualities + middle + dither), 1, 60)
        errors = np.minimum(10 ** (-moved / 10), 0.75)
        low, high = (middle, high) if errors.mean() > error else (low, middle)
    return moved.astype(np.uint8), errors


def simulate(case, barcodes, split, qualities, reads, seed, shares=None):
    random = np.random.default_rng(seed)
    count, cycles = barcodes.shape
    shares = random.lognormal(0, case.spread, count) if shares is None else shares
    shares = shares / shares.sum()
    truth = random.choice(count, reads, p=shares)
    molecules, hopped = barcodes[truth], random.random(reads) < case.hopping
    traded = (np.arange(cycles) < split) == (random.random((reads, 1)) < 0.5)
    molecules = np.where(hopped[:, None] & traded, barcodes[random.choice(count, reads, p=shares)], molecules)
    truth[random.random(reads) < case.foreign] = NOBODY
    molecules = np.where(truth[:, None] == NOBODY, random.integers(0, 4, molecules.shape), molecules)
    strings, errors = scaled(qualities[:, np.arange(cycles) % qualities.shape[1]], case.error)
    drawn = random.integers(0, len(strings), reads)
    strings, errors = strings[drawn], errors[drawn]
    bases = (molecules + (random.random(errors.shape) < errors) * random.integers(1, 4, errors.shape)) % 4
    dark = np.isin(np.arange(cycles), random.choice(cycles, case.dark_cycles, replace=False))
    bases[dark & (random.random(bases.shape) < 0.5)] = G
    stated = {
        "true": strings,
        "binned": np.array([2, 12, 23, 37], np.uint8)[np.digitize(strings, [3, 15, 31])],
        "overconfident": strings + 10,
    }[case.stated]
    return Pool(case, barcodes, split, shares, dark, truth, hopped, bases.astype(np.uint8), errors, stated)


def bayes_limit(pool):
    """The assignments made by one who knows how the reads were drawn (hopping aside)."""
    cycles, calls = pool.barcodes.shape[1], []
    listed = np.eye(4)[pool.barcodes].reshape(len(pool.barcodes), -1)
    for start in range(0, len(pool.bases), 20_000):
        bases, errors = (array[start : start + 20_000, :, None] for array in (pool.bases, pool.errors))
        chance = np.where(bases == np.arange(4), 1 - errors, errors / 3)
        chance = np.where(pool.dark[:, None], (chance + (bases == G)) / 2, chance)
        joint = np.exp(np.log(chance).reshape(-1, 4 * cycles) @ listed.T) * pool.shares * (1 - pool.case.foreign)
        evidence = joint.sum(axis=1) + pool.case.foreign * chance.mean(axis=2).prod(axis=1)
        calls.append(np.where(joint.max(axis=1) >= THRESHOLD * evidence, joint.argmax(axis=1), NOBODY))
    return np.concatenate(calls)


def by_mismatches(pool, most):
    """The nearest sample, if it is alone and within `most` mismatches of the two indices together."""
    read, listed = (np.eye(4, dtype=np.float32)[a].reshape(len(a), -1) for a in (pool.bases, pool.barcodes))
    apart = pool.barcodes.shape[1] - read @ listed.T
    nearest = apart.min(axis=1, keepdims=True)
    return np.where(((apart == nearest).sum(axis=1) == 1) & (nearest[:, 0] <= most), apart.argmin(axis=1), NOBODY)


def by_deml(pool):
    scores = Scorer(pool.rows, Thresholds()).score(pool.index_reads)
    return np.where(scores.classes == 0, scores.samples, NOBODY)


def write_pool(pool, folder):
    (folder / "sheet.csv").write_text("sample,i7,i5\n" + "".join(f"{r.sample},{r.i7},{r.i5}\n" for r in pool.rows))
    paths = []
    for name, part in (("i1", slice(pool.split)), ("i2", slice(pool.split, None))):
        if width := pool.bases[:, part].shape[1]:
            texts = np.frombuffer(b"ACGT", np.uint8)[pool.bases[:, part]], pool.qualities[:, part] + 33
            lines = (np.ascontiguousarray(text).view(f"S{width}").ravel().tolist() for text in texts)
            paths.append(folder / f"{name}.fastq")
            records = zip(range(len(pool.bases)), *lines, strict=True)
            paths[-1].write_bytes(b"".join(b"@%d\n%s\n+\n%s\n" % record for record in records))
    return DemuxSettings(folder / "sheet.csv", [FileSet(paths[0], None, *paths)], index_reads=False)


def by_default(pool):
    """The assignments of `demux`, read back from its files, and its result."""
    with tempfile.TemporaryDirectory() as name:
        folder, calls = Path(name), np.full(len(pool.bases), NOBODY)
        result = demultiplex(write_pool(pool, folder), folder / "out")
        for row in result.samples:
            names = gzip.decompress((folder / "out" / row.r1).read_bytes()).splitlines()[::4]
            calls[[int(name[1:]) for name in names]] = int(row.sample)
    return calls, result


def first_model(pool):
    """The model that `demux` starts with."""
    with tempfile.TemporaryDirectory() as name, Workers() as workers:
        settings = write_pool(pool, Path(name))
        sheet = read_sheet(settings.sheet)
        with FileSource(settings.files[0]) as source:
            job = FileSetJob(settings, sheet, source, workers, first_clusters(settings, source, workers))
            return job.assigner(Consensus(settings, sheet).reading(0, job.survey())).learner.model


def right_and_wrong(pool, calls):
    assigned = calls != NOBODY
    return int((assigned & (calls == pool.truth)).sum()), int((assigned & (calls != pool.truth)).sum())


def calibration(pool):
    """(lowest Phred of the bin, expected errors, errors) for bins of 5 in which 20 or more are expected."""
    calls = first_model(pool).call(pool.index_reads, THRESHOLD)
    named = calls[:, SAMPLE] != NOBODY
    doubt, is_wrong = calls[named, DOUBT] / ONE, (calls[:, SAMPLE] != pool.truth)[named]
    bins = (-2 * np.log10(np.clip(doubt, 1e-9, 1))).astype(int)
    rows = enumerate(zip(np.bincount(bins, doubt), np.bincount(bins, is_wrong), strict=True))
    return [(5 * number, round(expected, 1), int(seen)) for number, (expected, seen) in rows if expected >= 20]


def combinatorial(barcodes, split, qualities, reads, seed):
    """All pairs of 12 i7 and 8 i5 but a few; 1% hopping; a third of the samples 100 times smaller."""
    i7, i5 = (np.unique(part, axis=0) for part in (barcodes[:, :split], barcodes[:, split:]))
    random = np.random.default_rng(seed)
    i7, i5 = random.permutation(i7)[:12], random.permutation(i5)[:8]
    grid = random.permutation([np.r_[first, second] for first in i7 for second in i5])[:88]
    shares = np.where(np.arange(len(grid)) % 3, 100.0, 1.0)
    pool = simulate(Case("", 0.0024, hopping=0.01), grid, split, qualities, reads, seed, shares)
    calls, result = by_default(pool)
    own = pool.truth[~pool.hopped]
    kept, limit = (np.bincount(own, c[~pool.hopped] == own) / np.bincount(own) for c in (calls, bayes_limit(pool)))
    return {
        "least kept": round(float(kept.min()), 4),
        "least kept at the Bayes limit": round(float(limit.min()), 4),
        "mean kept by the small samples": round(float(kept[shares == 1].mean()), 4),
        "hopping measured": round(result.hopping.rate, 4),
        "leak expected": round(sum(row.expected_leaked_in for row in result.samples)),
        "leak true": right_and_wrong(pool, calls)[1],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--reads", type=int, default=200_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    qualities, reads = real_qualities(arguments.data), arguments.reads
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    sheets = ["deml-miseq/index.txt", "sample-sheets/v1-miseq-dual-crlf.csv", "sample-sheets/v1-nextseq-single.csv"]
    for sheet in sheets:
        print(f"\n{sheet}: right / wrong of {reads:,}\n")
        print("| case | seed | 0 mismatches | 1 | nearest | deml | default | Bayes limit | at the limit |")
        print("|---" * 9 + "|")
        for case in CASES:
            for seed in seeds:
                pool = simulate(case, *sheet_barcodes(arguments.data / sheet), qualities, reads, seed)
                calls = [by_mismatches(pool, most) for most in (0, 1, 99)]
                calls += [by_deml(pool), by_default(pool)[0], bayes_limit(pool)]
                *_, ours, limit = counts = [right_and_wrong(pool, each) for each in calls]
                is_met = ours[0] >= 0.99 * limit[0] and ours[1] <= 1.5 * limit[1] + 5
                cells = " | ".join(f"{right:,} / {wrong:,}" for right, wrong in counts)
                print(f"| {case.name} | {seed} | {cells} | {'yes' if is_met else 'NO'} |", flush=True)
    barcodes, split = sheet_barcodes(arguments.data / sheets[0])
    print("\nCalibration: (Phred bin, errors expected, errors seen)\n")
    for stated in ("true", "binned", "overconfident"):
        case = replace(CASES[2], spread=1, foreign=0.03, stated=stated)
        print(stated, json.dumps(calibration(simulate(case, barcodes, split, qualities, reads, seeds[0]))))
    print("\nCombinatorial pool\n")
    for seed in seeds:
        print(json.dumps(combinatorial(barcodes, split, qualities, 20 * reads, seed)))


if __name__ == "__main__":
    main()
