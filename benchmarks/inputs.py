"""The benchmarks' genomes and reads. Each is made once, in a folder that is named for what it holds."""

from functools import cache

from harness import run

from readwhence.formats.fasta import Contig, read_fasta, write_fasta
from readwhence.simulate.pools import simulate_pool
from readwhence.simulate.reads import simulate_reads

K12 = ("DH10B", "MG1655")
REAL_READS = {
    "Ion Torrent": ["iontorrent_DH10B"],
    "Illumina": ["illumina_ERR1619561_R1", "illumina_ERR1619561_R2"],
    "PacBio": ["pacbio_MG1655"],
    "Nanopore": ["nanopore_MG1655"],
}

_read_once = cache(read_fasta)


def real_genome(bench, name, bases=None):
    (chromosome,) = _read_once(bench.data / f"genomes/{name}.fasta.gz")
    return [Contig(name, chromosome.letters[:bases])]


def real_reads(bench, platform):
    return [bench.data / f"reads/{name}.fastq.gz" for name in REAL_READS[platform]]


class Panel:
    """Genomes as FASTA files, apart and together. Contigs are renamed `<genome>.<number>`."""

    def __init__(self, bench, name, genomes):
        self.bench, self.name, self.genomes = bench, name, genomes
        self.folder = bench.kept(f"panel-{name}", self._write)
        self.together = self.folder / "all.fasta"

    def _write(self, folder):
        (folder / "genomes").mkdir()
        everything = []
        for genome, contigs in self.genomes.items():
            renamed = [Contig(f"{genome}.{number}", c.letters) for number, c in enumerate(contigs)]
            write_fasta(folder / f"genomes/{genome}.fasta", renamed)
            everything += renamed
        write_fasta(folder / "all.fasta", everything)

    def fasta(self, genome):
        return self.folder / f"genomes/{genome}.fasta"

    def alone(self, genome):
        return Panel(self.bench, f"{self.name}-{genome}", {genome: self.genomes[genome]})

    def index(self):
        """Ours is made afresh in each run, as the program may have changed."""
        if not hasattr(self, "_index"):
            self._index = self.bench.scratch(f"index-{self.name}") / "db"
            run(*self.bench.ours("index", self.folder / "genomes", "-o", self._index))
        return self._index

    def equal_mixture(self):
        return {genome: (contigs, 1) for genome, contigs in self.genomes.items()}


def real_panel(bench, *names):
    return Panel(bench, "-".join(names), {name: real_genome(bench, name) for name in names})


def genome_of(contig):
    return contig.rpartition(".")[0]


def simulated(bench, name, mixture, platform, reads, **settings):
    """The files of a simulated sample. Illumina reads are paired."""
    files = ["R1.fastq.gz", "R2.fastq.gz"][: 1 + (platform == "illumina")]

    def make(folder):
        simulate_reads([folder / file for file in files], mixture, platform=platform, reads=reads, **settings)

    folder = bench.kept("-".join(map(str, ["reads", name, platform, reads, *settings.values()])), make)
    return [folder / file for file in files]


def pool(bench, reads, samples=100, indices_in="files"):
    """2 x 150 pairs of the two K-12 strains, with dual indices of 10 bases."""

    def make(folder):
        strains = [{name: (real_genome(bench, name), 1)} for name in K12]
        mixtures = {f"s{number}": strains[number % 2] for number in range(samples)}
        design = "unique" if samples <= 1000 else "combinatorial"
        simulate_pool(
            folder, mixtures, reads=reads, design=design, index_length=10, indices_in=indices_in, hopping=0.005
        )

    return bench.kept(f"pool-{reads}-{samples}-{indices_in}", make)


def pool_bam(bench, reads, samples=100):
    def make(target):
        folder, files = pool(bench, reads, samples), {"-1": "R1", "-2": "R2", "--i1": "I1", "--i2": "I2"}
        named = [word for flag, name in files.items() for word in (flag, folder / f"{name}.fastq.gz")]
        run("samtools", "import", "-@", bench.threads, *named, "-O", "bam,level=1", "-o", target / "pool.bam")

    return bench.kept(f"bam-{reads}-{samples}", make) / "pool.bam"


def pool_options(folder):
    files = [(f"--{file.name[:2].lower()}", file) for file in sorted(folder.glob("[RI][12].fastq.gz"))]
    return ["--sheet", folder / "sheet.csv", *(word for pair in files for word in pair)]
