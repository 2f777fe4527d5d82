"""Large pools of libraries whose reads say where they came from, built with arrays."""

import gzip
from collections import Counter
from typing import NamedTuple

import numpy as np

from readwhence import DemuxSettings, FileSet, demultiplex

LETTERS = np.frombuffer(b"ACGT", np.uint8)
GOOD, POOR = 37, 12


class Library(NamedTuple):
    name: str
    i7: str
    i5: str
    reads: int
    place: tuple[float, float] = (0, 1)  # the part of the file that it lies in


def turned(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


def changed(bases, at, base=None):
    return bases[:at] + (base or "CGTA"["ACGT".index(bases[at])]) + bases[at + 1 :]


def distinct_barcodes(random, count, length):
    """Three bases apart, and as far from each other's shifts and reverse complements."""
    barcodes, taken = [], []
    while len(barcodes) < count:
        new = "".join(random.choice(list("ACGT"), length))
        forms = [new, turned(new), new[1:] + "-", "-" + new[:-1]]
        if all(sum(a != b != "-" for a, b in zip(new, other, strict=True)) >= 3 for other in taken + forms[1:]):
            barcodes.append(new)
            taken += forms
    return barcodes


def samples_of(random, count, reads, length=8, is_dual=True):
    i7s, i5s = (distinct_barcodes(random, count, length) for _ in range(2))
    return [Library(f"s{number}", i7s[number], i5s[number] * is_dual, reads) for number in range(count)]


def write_reads(prefix, libraries, random, poor=0.0, error=0.0):
    """A share `poor` of bases have quality 12, and are as often wrong as that says; the rest are wrong at `error`.

    An N in a library's barcode is a random base. Each read is named <library>:<exact or not>:<number>.
    """
    owners = np.repeat(np.arange(len(libraries)), [library.reads for library in libraries])
    places = np.array([library.place for library in libraries])[owners]
    owners = owners[np.argsort(random.uniform(places[:, 0], places[:, 1]))]
    true = np.array([["ACGTN".index(base) for base in each.i7 + each.i5] for each in libraries])[owners]
    true = np.where(true == 4, random.integers(0, 4, true.shape), true)
    is_poor = random.random(true.shape) < poor
    is_wrong = random.random(true.shape) < np.where(is_poor, 10 ** (-POOR / 10), error)
    bases = LETTERS[(true + is_wrong * random.integers(1, 4, true.shape)) % 4]
    qualities = np.where(is_poor, POOR + 33, GOOD + 33).astype(np.uint8)
    labels = [library.name.encode() for library in libraries]
    origins = zip(owners.tolist(), (~is_wrong.any(axis=1)).tolist(), strict=True)
    names = [b"%s:%d:%d" % (labels[owner], is_exact, number) for number, (owner, is_exact) in enumerate(origins)]
    split, paths = len(libraries[0].i7), []
    for read, part in (("I1", slice(split)), ("I2", slice(split, None))):
        if width := bases[:, part].shape[1]:
            lines = (
                np.ascontiguousarray(text[:, part]).view(f"S{width}").ravel().tolist() for text in (bases, qualities)
            )
            paths.append(prefix.with_name(f"{prefix.name}_{read}.fq"))
            paths[-1].write_bytes(b"".join(map(b"@%s\n%s\n+\n%s\n".__mod__, zip(names, *lines, strict=True))))
    return FileSet(paths[0], None, *paths)


class Sorted(NamedTuple):
    result: object
    files: dict[str, Counter]  # by output, the reads of each library
    exact: dict[str, Counter]  # those without an error

    def holds(self, libraries):
        """Whether each sample has all of its own reads and no others."""
        return all(self.files[each.name] == Counter({each.name: each.reads}) for each in libraries)

    def warns(self, *parts):
        return any(all(part in warning for part in parts) for warning in self.result.warnings)


def sort_pool(folder, sheet, *file_sets, projects=None, threads=1, **settings):
    rows = (f"{row.name},{row.i7},{row.i5},{(projects or {}).get(row.name, '')}\n" for row in sheet)
    (folder / "sheet.csv").write_text("sample,i7,i5,Sample_Project\n" + "".join(rows))
    settings = DemuxSettings(folder / "sheet.csv", file_sets, index_reads=False, **settings)
    result = demultiplex(settings, folder / "out", threads=threads, force=True)
    files, exact = {}, {}
    for name in [*(row.sample for row in result.samples), "Undetermined"]:
        headers = gzip.decompress((folder / "out" / f"{name}_R1.fastq.gz").read_bytes()).decode().splitlines()[::4]
        origins = [header[1:].split(":") for header in headers]
        files[name] = Counter(origin for origin, _, _ in origins)
        exact[name] = Counter(origin for origin, is_exact, _ in origins if is_exact == "1")
    return Sorted(result, files, exact)
