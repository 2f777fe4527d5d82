"""Run folders beside Picard, and adapter trimming beside cutadapt."""

import csv
from itertools import islice

import dnaio
import numpy as np
from harness import main, run, show, verdict
from inputs import K12, real_genome, real_reads
from timing import OPTIONS, TRIFLE, Timings

from readwhence.engine.dna import COMPLEMENT, LETTERS, PHRED_OFFSET, encode
from readwhence.simulate.platforms import ILLUMINA_ADAPTERS
from readwhence.simulate.pools import RUN_SHEET, simulate_pool

PICARD, PICARD_SHARE = "PicardCommandLine", 1 / 16
SAMPLES, STRUCTURE, TILE_CLUSTERS = 100, "150T10B10B150T", 4_000_000
SHORTEST_INSERT, LONGEST_INSERT = 30, 300


def run_folder(bench, form, clusters, tile_clusters=TILE_CLUSTERS):
    """So many clusters pass the filter. Inserts are short enough for a tenth of the reads to have an adapter."""

    def make(folder):
        strains = [{name: (real_genome(bench, name), 1)} for name in K12]
        mixtures = {f"s{number}": strains[number % 2] for number in range(SAMPLES)}
        settings = {"index_length": 10, "hopping": 0.005, "insert": 220, "tile_clusters": tile_clusters}
        simulate_pool(folder, mixtures, reads=clusters, output_format=form, **settings)

    return bench.kept(f"run-{form}-{clusters}-{tile_clusters}", make)


def as_fastq(bench, folder):
    """The options that give `demux` the same clusters as four gzipped files."""

    def make(target):
        (target / "sheet.csv").write_text("sample,i7\npool,\n")
        run(*bench.ours("demux", "--run-folder", folder, "--sheet", target / "sheet.csv", "-o", target / "reads"))

    reads = bench.kept(f"fastq-{folder.name}", make) / "reads"
    files = [(f"--{read.lower()}", reads / f"pool_{read}.fastq.gz") for read in ("R1", "R2", "I1", "I2")]
    return ["--sheet", folder / RUN_SHEET, *(word for pair in files for word in pair)]


def picard(bench, folder, out):
    """Both of its steps, told neither to sort nor to change qualities, and to compress lightly."""
    rows = list(csv.reader((folder / RUN_SHEET).read_text().partition("[Data]\n")[2].splitlines()))[1:]
    barcodes, outputs = bench.work / "picard-barcodes.tsv", bench.work / "picard-outputs.tsv"
    barcodes.write_text(
        "barcode_name\tbarcode_sequence_1\tbarcode_sequence_2\n" + "".join("\t".join(row) + "\n" for row in rows)
    )
    lines = (f"{out / name}\t{i7}\t{i5}\n" for name, i7, i5 in [*rows, ("Undetermined", "N", "N")])
    outputs.write_text("OUTPUT_PREFIX\tBARCODE_1\tBARCODE_2\n" + "".join(lines))
    shared = (
        f"B={folder}/Data/Intensities/BaseCalls L=1 RS={STRUCTURE} NUM_PROCESSORS={bench.threads} COMPRESSION_LEVEL=1"
    )
    steps = (
        f"{PICARD} ExtractIlluminaBarcodes {shared} BARCODE_FILE={barcodes} OUTPUT_DIR={out} M={out}/metrics.txt",
        f"{PICARD} IlluminaBasecallsToFastq {shared} BARCODES_DIR={out} MULTIPLEX_PARAMS={outputs} RUN_BARCODE=1"
        " MACHINE_NAME=SIM FLOWCELL_BARCODE=FLOWCELL INCLUDE_NON_PF_READS=false APPLY_EAMSS_FILTER=false"
        " COMPRESS_OUTPUTS=true SORT=false",
    )
    return ["sh", "-c", " && ".join(steps)]


def pooled(paths):
    return sorted((read.id, read.sequence, read.qualities) for path in paths for read in dnaio.open(path))


def same_as_picard(bench):
    rows, clusters = [], bench.count(100_000)
    for form in ("bcl", "cbcl") if bench.present(PICARD) else ():
        folder, ours, theirs = run_folder(bench, form, clusters, 30_001), bench.scratch(), bench.scratch("picard")
        run(*bench.ours("demux", "--run-folder", folder, "--no-trim-adapters", "-o", ours))
        run(*picard(bench, folder, theirs))
        for read, name in {"R1": "1", "R2": "2", "I1": "barcode_1", "I2": "barcode_2"}.items():
            own, other = pooled(ours.glob(f"*_{read}.fastq.gz")), pooled(theirs.glob(f"*[0-9d].{name}.fastq.gz"))
            rows.append([form, read, len(own), len(other), verdict(own == other)])
    show("Names, bases and qualities, pooled over samples", ["layout", "read", "ours", "Picard's", "all equal"], rows)


def speed(bench):
    clusters = bench.count(8_000_000)
    folder = run_folder(bench, "cbcl", clusters)
    with Timings(bench, f"demux: {clusters:,} clusters of 2x150, {SAMPLES} samples") as table:

        def ours(*options):
            return bench.ours("demux", *options, "-o", table.output)

        table.add("CBCL", ours("--run-folder", folder, "--no-trim-adapters"))
        table.add("CBCL, trimming adapters", ours("--run-folder", folder))
        table.add("the same clusters as gzipped FASTQ", ours(*as_fastq(bench, folder)))
        table.add("CBCL, one tile of the two", ours("--run-folder", run_folder(bench, "cbcl", clusters // 2)))
        if bench.present(PICARD):
            part = round(clusters * (1 if bench.whole_peers else PICARD_SHARE))
            # With two tiles, as the whole has, it can use both threads.
            commands = (picard(bench, run_folder(bench, "cbcl", n, -(-n // 2)), table.output) for n in (TRIFLE, part))
            start_up, usage = map(table.measure, commands)
            seconds = start_up.seconds + (usage.seconds - start_up.seconds) * clusters / part
            table.rows.append(
                ("Picard", usage._replace(seconds=seconds), f"scaled from {usage.seconds:.1f} s on {part:,}")
            )


def with_adapters(bench, folder, pairs):
    """Write mates of real inserts, with the qualities of real reads and errors to match. Return their lengths."""
    random, genome = np.random.default_rng(1), real_genome(bench, "SE15")[0].letters
    inserts = random.integers(SHORTEST_INSERT, LONGEST_INSERT + 1, pairs)
    starts, drawn = random.integers(len(genome) - LONGEST_INSERT, size=pairs), random.integers(1 << 30, size=pairs)
    for mate, (adapter, path) in enumerate(zip(ILLUMINA_ADAPTERS, real_reads(bench, "Illumina"), strict=True)):
        qualities = [read.qualities for read in dnaio.open(path)]
        with dnaio.open(folder / f"R{mate + 1}.fastq", mode="w") as file:
            for number, (start, size) in enumerate(zip(starts, inserts, strict=True)):
                insert, stated = genome[start : start + size], qualities[drawn[number] % len(qualities)]
                beyond = LETTERS[random.integers(4, size=len(stated))]
                text = (COMPLEMENT[insert[::-1]] if mate else insert).tobytes() + adapter + beyond.tobytes()
                codes = encode(text[: len(stated)]) & 3
                chances = 10 ** ((PHRED_OFFSET - np.frombuffer(stated.encode(), np.uint8).astype(int)) / 10)
                codes ^= (random.random(len(codes)) < chances) * random.integers(1, 4, len(codes), dtype=np.uint8)
                file.write(dnaio.SequenceRecord(f"r{number}", LETTERS[codes].tobytes().decode(), stated))
    return inserts


def trimming_errors(inserts, given, trimmed):
    """Adapter bases left, and insert bases lost."""
    left = lost = 0
    for before, after in zip(given, trimmed, strict=False):
        lengths = [np.array([len(read) for read in islice(dnaio.open(path), len(inserts))]) for path in (before, after)]
        excess = lengths[1] - np.minimum(lengths[0], inserts)
        left, lost = left + int(excess.clip(0).sum()), lost - int(excess.clip(None, 0).sum())
    return [left, lost, left + lost]


def trimming(bench):
    folder, rows = bench.scratch("trimming"), []
    inserts, adapters = (
        with_adapters(bench, folder, bench.count(100_000)),
        [each.decode() for each in ILLUMINA_ADAPTERS],
    )
    settings = "AdapterRead1,{}\nAdapterRead2,{}\nMinimumTrimmedReadLength,0".format(*adapters)
    (folder / "sheet.csv").write_text(f"[Settings]\n{settings}\n[Data]\nSample_ID\nall\n")
    given = [folder / "R1.fastq", folder / "R2.fastq"]
    for mates, title in ((2, "pairs"), (1, "single reads")):
        out, reads = bench.scratch(), ["--r1", given[0], "--r2", given[1]][: 2 * mates]
        run(*bench.ours("demux", "--sheet", folder / "sheet.csv", *reads, "--trim-adapters", "-o", out))
        rows.append([title, "readwhence", *trimming_errors(inserts, given, sorted(out.glob("all_R*")))])
        for overlap in (3, 1, 5) if bench.present("cutadapt") else ():
            trimmed = [out / "1.fastq", out / "2.fastq"][:mates]
            options = ["-a", adapters[0], "-o", trimmed[0], "-A", adapters[1], "-p", trimmed[-1]][: 4 * mates]
            run("cutadapt", "-O", overlap, *options, *given[:mates])
            rows.append(["", f"cutadapt -O {overlap}", *trimming_errors(inserts, given, trimmed)])
    headings = ["reads", "tool", "adapter bases left", "insert bases lost", "errors"]
    show(f"{len(inserts):,} inserts of {SHORTEST_INSERT} to {LONGEST_INSERT} bases", headings, rows)


if __name__ == "__main__":
    main(__doc__, {"picard": same_as_picard, "speed": speed, "trimming": trimming}, *OPTIONS)
