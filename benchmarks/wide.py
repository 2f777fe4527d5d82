"""Every command and kind of input, small to large, on other genomes, pools and seeds than speed.py has."""

import csv
import itertools
import os
import sys
from functools import partial

from harness import main, show
from inputs import pool, pool_bam, pool_options, real_genome, real_panel, simulated
from timing import OPTIONS, Timings

# A command's Python twin. Its arguments are the output, the threads, and the files.
API = """
import sys, readwhence as rw
out, threads, *files = sys.argv[1:]
settings = lambda sheet, *reads: rw.DemuxSettings(sheet, [rw.FileSet(*reads)])
rw.{}, threads=int(threads))
"""


def wide_jobs(bench):
    """For each job: its sizes, and a function from a size to its arguments, its API call and that call's files."""
    index, usual = real_panel(bench, "SE15", "W3110").index(), (1000, 100_000, 10_000_000)
    source = {"W3110": (real_genome(bench, "W3110"), 1)}

    def pooled(command, place, count):
        options = pool_options(folder := pool(bench, count, 48, place))
        files = [folder / "sheet.csv", *sorted(options[3::2], key=lambda path: path.name[0] != "R")]
        if command == "run":
            return [command, *options, "--db", index], "run_pool(settings(*files[1:]), files[0], out", [index, *files]
        return [command, *options], "demultiplex(settings(*files), out", files

    def like_deml(count):
        folder = pool(bench, count, 48)
        rows = csv.reader((folder / "sheet.csv").read_text().splitlines()[2:])
        lines = (f"{i7}\t{i5}\t{name}\n" for name, i7, i5 in rows)
        (table := folder / "index.txt").write_text("#Index1\tIndex2\tName\n" + "".join(lines))
        flags = {"-f": "R1", "-r": "R2", "-if1": "I1", "-if2": "I2"}
        named = [word for flag, read in flags.items() for word in (flag, folder / f"{read}.fastq.gz")]
        return ["deml", "-i", table, *named], None, []

    def from_bam(count):
        return ["demux", "--sheet", pool(bench, count, 48) / "sheet.csv", "--bam", pool_bam(bench, count, 48)], None, []

    def of_reads(command, platform, count):
        files = [index, *simulated(bench, "W3110", source, platform, count, seed=7)]
        function = {"map": "map_reads", "strains": "call_strains", "train": "train"}[command]
        return [command, *files], f"{function}(*files, output=out", files

    jobs = {f"demux, {place}": (usual, partial(pooled, "demux", place)) for place in ("files", "header", "inline")}
    if bench.present("samtools"):
        jobs["demux, BAM"] = usual, from_bam
    jobs |= {"deml": (usual, like_deml), "run": (usual, partial(pooled, "run", "files"))}
    for command, platform in itertools.product(("map", "strains", "train"), ("ion", "illumina", "long")):
        sizes = (125, 12_500, 125_000) if platform == "long" else usual  # of 8,000 bases
        jobs[f"{command}, {platform}"] = sizes, partial(of_reads, command, platform)
    return jobs


def wide(bench):
    timings, rows = Timings(bench, ""), []
    for name, (sizes, job) in wide_jobs(bench).items():
        cells = []
        for size in sizes:
            arguments, call, files = job(bench.count(size))
            target = os.devnull if name.startswith("map") else timings.output / "result"
            usage = timings.measure(bench.ours(*arguments, "-o", target))
            cells.append(f"{usage.seconds:.1f} s, {usage.megabytes:,.0f} MB")
            if call and (size != sizes[-1] or name in ("demux, files", "map, ion", "strains, illumina")):
                usage = timings.measure([sys.executable, "-c", API.format(call), target, bench.threads, *files])
                cells[-1] += f" ({usage.seconds:.1f} s)"
        rows.append([name, *cells])
        print(*rows[-1], file=sys.stderr)
    show(
        "Reads or pairs; in brackets, from Python",
        ["", "1,000 (long: 1 Mb)", "100,000 (100 Mb)", "10 million (1 Gb)"],
        rows,
    )


if __name__ == "__main__":
    main(__doc__, {"wide": wide}, *OPTIONS)
