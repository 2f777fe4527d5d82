"""Small pools written by hand, and reading results back."""

import gzip
import json
import random

import pysam

SHEET = {"a": ("ACGTACGT", "TTGCAAGC"), "b": ("GGATCCTA", "CATGTCAG"), "c": ("TCCAGTTG", "AGACCTCA")}


def random_bases(generator, length):
    return "".join(generator.choices("ACGT", k=length))


def write_sheet(path, barcodes=SHEET):
    path.write_text("sample,i7,i5\n" + "".join(f"{name},{i7},{i5}\n" for name, (i7, i5) in barcodes.items()))
    return path


def write_fastq(path, headers, sequences, quality="I"):
    records = zip(headers, sequences, strict=True)
    path.write_text("".join(f"@{header}\n{bases}\n+\n{quality * len(bases)}\n" for header, bases in records))
    return path


def read_fastq(path):
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    return [(header[1:], bases, qualities) for header, bases, _, qualities in zip(*[iter(lines)] * 4, strict=True)]


def write_bam(path, records, header=None):
    """From SAM lines."""
    header = pysam.AlignmentHeader.from_text(header or "@HD\tVN:1.6\n")
    with pysam.AlignmentFile(path, "wb", header=header) as file:
        for line in records:
            file.write(pysam.AlignedSegment.fromstring(line, header))
    return path


def read_bam(path):
    with pysam.AlignmentFile(path, check_sq=False) as file:
        return file.header.to_dict(), list(file)


def unaligned(name, flag, bases, *tags):
    return "\t".join([name, str(flag), "*\t0\t0\t*\t*\t0\t0", bases, "I" * len(bases), *tags])


def summary(folder):
    return json.loads((folder / "demux.json").read_text())


def counts(folder):
    return {row["sample"]: row["reads"] for row in summary(folder)["samples"]}


class Pool:
    """Clusters that take the barcodes in turn, without errors."""

    def __init__(self, folder, barcodes=SHEET, size=300, lane=1):
        folder.mkdir(exist_ok=True)
        generator = random.Random(size + lane)
        self.folder, self.out = folder, folder / "out"
        self.sheet = write_sheet(folder / "sheet.csv", barcodes)
        self.samples = [list(barcodes)[number % len(barcodes)] for number in range(size)]
        self.names = [f"M1:7:FLOW-CELL:{lane}:1101:{number}:9" for number in range(size)]
        self.i1, self.i2 = ([barcodes[sample][side] for sample in self.samples] for side in range(2))
        self.r1, self.r2 = ([random_bases(generator, 30) for _ in range(size)] for _ in range(2))

    def files(self, *reads, quality="I"):
        paths = {
            read: write_fastq(self.folder / f"{read}.fq", self.names, getattr(self, read), quality)
            for read in reads or ("r1", "r2", "i1", "i2")
        }
        return [argument for read, path in paths.items() for argument in (f"--{read}", path)]

    def demux(self, cli, *arguments, code=0):
        return cli("demux", "--sheet", self.sheet, "-o", self.out, *arguments, code=code)

    def of(self, sample, values):
        return [value for owner, value in zip(self.samples, values, strict=True) if owner == sample]

    def bases(self, sample, read="R1"):
        return [bases for _, bases, _ in read_fastq(self.out / f"{sample}_{read}.fastq.gz")]

    def is_sorted(self, templates):
        return all(self.bases(sample) == self.of(sample, templates) for sample in set(self.samples))
