"""Running readwhence on many trials in few processes, and reading the tables that it writes."""

import argparse
import csv
import logging
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import readwhence
from panel.genomes import seed_of
from panel.reads import Part, sample_blocks, write_sample

FINDINGS = ("present", "ambiguous", "novel")
SAMPLE = "sample"  # the name of the sample that is judged


class Row(dict):
    """A row of a table. A figure that is missing is NaN, which fails every comparison."""

    def number(self, column):
        return float(self.get(column) or "nan")

    @property
    def names(self):
        return self["strain"].split("|")

    def __str__(self):
        figures = " ".join(f"{key}={self[key]}" for key in ("abundance", "depth", "snp_distance") if self.get(key))
        return f"{self['status']} {self['strain'][:100]} {figures}"


class Answer(NamedTuple):
    findings: list[Row]
    summary: Row  # the sample's row of samples.tsv
    seconds: float
    error: str = ""

    @property
    def verdict(self):
        return self.summary.get("verdict")

    def __str__(self):
        return self.error or f"verdict {self.verdict}, [{', '.join(map(str, self.findings[:6]))}]"


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real data")
    parser.add_argument("--work", type=lambda path: Path(path).resolve(), required=True, help="where inputs are kept")
    parser.add_argument("--only", nargs="+", metavar="ID", help="run just these, and keep their files")
    parser.add_argument("--jobs", type=int, default=2, help="processes, of one thread each")
    parser.add_argument("--prepare", action="store_true", help="fill the caches, and do not run readwhence")
    return parser


def in_processes(function, items, jobs):
    if jobs == 1:
        yield from map(function, items)
    else:
        with ProcessPoolExecutor(jobs) as pool:
            yield from pool.map(function, items)


def lay_out(options, name, references, samples):
    """A trial's folder, with links to its references in `genomes/`, and each sample's files.

    A sample is a list of parts to mix, or of the files that hold its reads.
    """
    folder = options.work / ("preparing" if options.prepare else "runs") / name
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "genomes").mkdir(parents=True)
    for reference in references:
        (folder / "genomes" / reference.path.name).symlink_to(reference.path)
    files = dict(samples)
    for sample, parts in samples.items():
        if isinstance(parts[0], Part):
            files[sample] = write_sample(sample_blocks(options.work, parts, seed_of(name)), folder, sample)
    return folder, files


def _rows(path):
    if not path.exists():
        return []
    with path.open(newline="") as file:
        return [Row(row) for row in csv.DictReader(file, delimiter="\t") if row["sample"] == SAMPLE]


def call(folder, files):
    """Index the folder's genomes, and call the strains of its samples. A failure is an answer too."""
    logging.disable(logging.WARNING)
    start, output = time.process_time(), folder / "calls"
    try:
        database = readwhence.build_index(folder / "genomes", folder / "strains.db", each_file=True, threads=1)
        if len(files) == 1:
            readwhence.call_strains(database, *files[SAMPLE], output=output, sample=SAMPLE, threads=1)
        else:
            rows = [(sample, *paths, "")[:3] for sample, paths in files.items()]
            with (folder / "samples.csv").open("w", newline="") as table:
                csv.writer(table).writerows([("sample", "fastq_1", "fastq_2"), *rows])
            readwhence.run_samples(folder / "samples.csv", database, output, hopping_rate=0, threads=1)
    except Exception as error:
        return Answer([], Row(), time.process_time() - start, repr(error))
    findings = [row for row in _rows(output / "strains.tsv") if row["status"] in FINDINGS]
    return Answer(findings, next(iter(_rows(output / "samples.tsv")), Row()), time.process_time() - start)


def finish(options, folder, files, faults, answer):
    """Print one line for a trial that failed, and keep its files. Delete those of any other."""
    if faults or (options.only and answer):
        reads = " ".join(str(path) for paths in files.values() for path in paths)
        outcome = f"FAIL --only {folder.name}: {'; '.join(faults)}" if faults else f"ok {folder.name}"
        print(f"{outcome} | given {answer} | {folder / 'strains.db'} {reads}", flush=True)
    else:
        shutil.rmtree(folder)
