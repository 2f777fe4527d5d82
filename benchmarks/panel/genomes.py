"""The panel's genomes, and genomes made from them: slices, relatives, drafts and plasmids."""

import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import dnaio
import numpy as np

from panel.cache import kept, output_of

SPECIES_BY_PREFIX = {
    "Ec": "Escherichia_coli",
    "Shigella": "Escherichia_coli",
    "Hp": "Helicobacter_pylori",
    "Kp": "Klebsiella_pneumoniae",
    "Lm": "Listeria_monocytogenes",
    "Sa": "Staph_aureus",
    "Vc": "Vibrio_cholerae",
}
E_COLI_WITHOUT_PREFIX = ("MG1655", "DH10B", "DH1", "W3110", "SE15")
FAMILY_BY_GENUS = dict.fromkeys(("Escherichia", "Klebsiella", "Salmonella", "Citrobacter"), "Enterobacteriaceae")
HELD_OUT = ("Klebsiella_pneumoniae", "Helicobacter_pylori", "Vibrio_cholerae")

SLICE_LENGTH = 500_000
MG1655_SLICE_START = 3_900_000  # so that the slice has four rRNA operons, which draw reads of other species
LONGEST_ISLAND = 50_000  # a slice keeps sequence of up to this length that lies between homologous stretches
LEAST_HOMOLOGY = 8_000  # more than an rRNA operon, whose other copies are not part of the slice
BASES = np.frombuffer(b"ACGT", np.uint8)


def seed_of(*parts):
    return zlib.crc32(repr(parts).encode())


def species_of(name):
    return "Escherichia_coli" if name in E_COLI_WITHOUT_PREFIX else SPECIES_BY_PREFIX.get(name.split("_")[0], name)


def genus_of(name):
    return species_of(name).split("_")[0]


def family_of(name):
    return FAMILY_BY_GENUS.get(genus_of(name), genus_of(name))


def read_contigs(path):
    with dnaio.open(path, fileformat="fasta") as records:
        return [record.sequence.upper() for record in records]


def write_contigs(path, contigs):
    path.write_text("".join(f">contig{number}\n{contig}\n" for number, contig in enumerate(contigs, 1)))


class Genome(NamedTuple):
    name: str
    source: str  # the panel genome that it was made from
    path: Path
    length: int
    is_plasmid: bool = False

    def contigs(self):
        return read_contigs(self.path)


class Panel:
    def __init__(self, data, work):
        self.data, self.work = data, work
        files = [data / "genomes" / f"{name}.fasta.gz" for name in E_COLI_WITHOUT_PREFIX]
        files += sorted((data / "panel").glob("*.fasta.gz"))
        self.files = {file.name.removesuffix(".fasta.gz"): file for file in files}

    def made(self, name, source, make_contigs):
        def make(folder):
            contigs = make_contigs()
            write_contigs(folder / f"{name}.fasta", contigs)
            (folder / "length").write_text(str(sum(map(len, contigs))))

        folder = kept(self.work / "genomes" / name, make)
        return Genome(name, source, folder / f"{name}.fasta", int((folder / "length").read_text()))

    def whole(self, name):
        return self.made(name, name, lambda: read_contigs(self.files[name]))

    def slice(self, name):
        """About 500 kb, homologous to the slice of the first genome of its genus, and so to that of its family."""

        def make_contigs():
            genome = self.whole(name)
            for group_of in (genus_of, family_of):
                group = [other for other in self.files if group_of(other) == group_of(name)]
                if (anchor := min(group, key=lambda other: "draft" in other)) != name:
                    return _homologous(genome, self.slice(anchor))
            start = MG1655_SLICE_START if name == "MG1655" else 0
            return ["".join(genome.contigs())[start : start + SLICE_LENGTH]]

        return self.made(f"{name}-slice", name, make_contigs)

    def relative(self, genome, snps, number=0, *, within=None):
        """The genome with so many substitutions: anywhere, or `within` a range of its first contig."""
        name = f"{genome.name}-{snps}snps{number}" + (f"-at{within.start}" if within else "")

        random, span = np.random.default_rng(seed_of(name)), within or range(genome.length)
        sites = span.start + random.choice(len(span), snps, replace=False)
        return self.substituted(genome, name, sites, random.integers(1, 4, snps))

    def substituted(self, genome, name, sites, shifts):
        """The genome with each site's base moved so far along the alphabet."""

        def make_contigs():
            contigs = genome.contigs()
            letters = np.frombuffer("".join(contigs).encode(), np.uint8).copy()
            letters[sites] = BASES[(np.searchsorted(BASES, letters[sites]) + shifts) % 4]
            return [part.tobytes().decode() for part in np.split(letters, np.cumsum([*map(len, contigs)])[:-1])]

        return self.made(name, genome.source, make_contigs)

    def pieces(self, genome, length, share=1.0):
        """The genome cut into pieces of one length, of each of which the first `share` is kept."""

        def make_contigs():
            size = round(length * share)
            return [contig[at : at + size] for contig in genome.contigs() for at in range(0, len(contig), length)]

        return self.made(f"{genome.name}-pieces{length}-{share * 100:.0f}", genome.source, make_contigs)

    def plasmid(self, name, contig):
        """One contig of a panel genome, counted from 0."""
        genome = self.made(f"{name}-plasmid{contig}", name, lambda: [self.whole(name).contigs()[contig]])
        return genome._replace(is_plasmid=True)

    def random(self, name, length):
        def make_contigs():
            return [np.random.default_rng(seed_of(name)).choice(BASES, length).tobytes().decode()]

        return self.made(name, name, make_contigs)

    def host(self, path, length):
        """Part of the host's genome, from the middle of its first record."""

        def make_contigs():
            letters = read_contigs(path)[0].replace("N", "")
            return [letters[len(letters) // 2 :][:length]]

        return self.made(f"host{length}", "host", make_contigs)


def _homologous(genome, anchor):
    """The stretches of the genome to which minimap2 aligns the anchor, with the islands between them."""
    contigs, matches = genome.contigs(), defaultdict(list)
    # The anchor is the query, so that each of its repeats is aligned to just one copy.
    for line in output_of("minimap2", "-t1", "-k14", "-w5", "--secondary=no", genome.path, anchor.path).splitlines():
        contig, _, start, end = line.split("\t")[5:9]
        matches[int(contig.removeprefix("contig")) - 1].append((int(start), int(end)))
    stretches = []
    for contig, spans in sorted(matches.items()):
        starts, ends = np.array(sorted(spans)).T
        breaks = np.flatnonzero(starts[1:] - np.maximum.accumulate(ends)[:-1] > LONGEST_ISLAND) + 1
        for first, last in zip(np.split(starts, breaks), np.split(ends, breaks), strict=True):
            if (last - first).sum() >= min(LEAST_HOMOLOGY, len(contigs[contig]) / 2):
                stretches.append(contigs[contig][first.min() : last.max()])
    return stretches
