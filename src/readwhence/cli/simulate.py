"""`readwhence simulate`: genomes, reads and pools with their truth."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from readwhence.cli import options
from readwhence.errors import InputError

if TYPE_CHECKING:
    from readwhence.simulate.molecules import Mixture

_COUNT, _POSITIVE = click.IntRange(0), click.IntRange(1)
_LENGTH = click.IntRange(1, 1_000_000)

_seed = click.option("--seed", type=_COUNT, default=0, show_default=True, help="Same seed, same output.")
_genomes = click.argument("genomes", nargs=-1, required=True, metavar="GENOME[=COPIES]...")
_sizes = options.together(
    click.option("--length", type=_LENGTH, help="Mean read length.  [default: 150; ion 244; long 8000]"),
    click.option("--insert", type=_LENGTH, help="Mean Illumina insert.  [default: 7/3 of the length]"),
)


@click.group()
def command() -> None:
    """Make genomes, reads or a pool whose truth is known.

    \b
    Examples:
      readwhence simulate genome --length 100000 --name a -o a
      readwhence simulate reads a/a.fasta --depth 5 -o reads
    """


def _load(arguments: tuple[str, ...]) -> tuple[list[Path], "Mixture"]:
    from readwhence.formats.fasta import Contig
    from readwhence.formats.genome_files import finding_genomes

    files, mixture = [], {}
    for argument in arguments:
        weighted = re.fullmatch(r"(.+)=(\d*\.?\d+)", argument)
        with finding_genomes([weighted[1] if weighted else argument]) as found:
            for source in found.sources:
                if source.name in mixture:
                    raise InputError("another genome has the same name", "Rename one.", file=source.files[0].path)
                contigs = [Contig(record.name, record.letters) for record in source.records()]
                mixture[source.name] = contigs, float(weighted[2]) if weighted else 1.0
            files += found.paths
    return files, mixture


@command.command()
@click.option("--from", "parent", type=click.Path(exists=True, dir_okay=False), help="Genome to change.")
@click.option(
    "--length",
    type=click.IntRange(1, 400_000_000),
    default=1_000_000,
    show_default=True,
    help="Bases of a random genome.",
)
@click.option("--contigs", type=_POSITIVE, default=1, show_default=True, help="Contigs of a random genome.")
@click.option("--substitutions", type=_COUNT, default=0, help="Substitutions to plant.")
@click.option("--indels", type=_COUNT, default=0, help="One-base indels to plant.")
@click.option("--name", default="genome", show_default=True, help="Writes NAME.fasta.")
@_seed
@options.output_folder
@options.common
def genome(
    parent: str | None,
    length: int,
    contigs: int,
    substitutions: int,
    indels: int,
    name: str,
    seed: int,
    output: str,
    force: bool,
    threads: int | None,
) -> None:
    """A random genome, or a relative of one, and the sites where it differs.

    \b
    Examples:
      readwhence simulate genome --length 100000 --name a -o a
      readwhence simulate genome --from a/a.fasta --substitutions 100 --indels 10 --name b -o b
    """
    from readwhence.formats.fasta import read_fasta, write_fasta
    from readwhence.formats.staging import staged_folder
    from readwhence.formats.tables import write_table
    from readwhence.simulate.genomes import KINDS, Sites, mutate, random_genome

    if not re.fullmatch(r"\w[\w.-]*", name):
        raise click.BadParameter("use letters, digits, _, . and -", param_hint="--name")
    names = ["sites.tsv", f"{name}.fasta"]
    with staged_folder(output, "simulate genome", names, force=force, inputs=[parent] if parent else []) as folder:
        original = read_fasta(parent) if parent else random_genome(length, seed=seed, contigs=contigs, name=name)
        relative, sites = mutate(original, substitutions, indels, seed=seed)
        rows = ((original[contig].name, old, new, KINDS[kind]) for contig, old, new, kind in zip(*sites, strict=True))
        write_table(folder / names[0], Sites._fields, rows)
        write_fasta(folder / names[1], relative)


@command.command()
@_genomes
@click.option("--platform", type=click.Choice(["illumina", "ion", "long"]), default="illumina", show_default=True)
@click.option("--depth", type=click.FloatRange(0, 1e6), help="Sum of the genomes' depths.")
@click.option("--reads", type=_COUNT, help="Reads or pairs, instead of --depth.")
@click.option("--paired", is_flag=True, help="Illumina pairs.")
@_sizes
@click.option("--untrimmed", is_flag=True, help="Ion reads keep the 3' adapter, and noise after it.")
@click.option("--gc-bias", type=float, default=0.0, help="0 to 5. At 1, molecules of 30% or 70% GC are half as common.")
@click.option("--duplicates", type=float, default=0.0, help="Share of molecules that are copies of another.")
@click.option("--recurrent-errors", type=float, default=0.0, help="Share of sites that are often misread.")
@_seed
@options.output_folder
@options.common
def reads(genomes: tuple[str, ...], paired: bool, output: str, force: bool, **settings: Any) -> None:
    """Reads of a mixture of genomes, such as a.fasta=9 b.fasta=1.

    \b
    Examples:
      readwhence simulate reads a.fasta=9 b.fasta=1 --platform ion --depth 5 -o reads
      readwhence simulate reads a.fasta --paired --reads 100000 -o reads
    """
    from readwhence.formats.staging import staged_folder
    from readwhence.formats.tables import write_table
    from readwhence.simulate.pools import TRUTH
    from readwhence.simulate.reads import simulate_reads
    from readwhence.simulate.runs import Truth

    files, mixture = _load(genomes)
    names = ["R1.fastq.gz", "R2.fastq.gz"][: 1 + paired]
    with staged_folder(output, "simulate reads", [*names, TRUTH], force=force, inputs=files) as folder:
        truth = simulate_reads([folder / name for name in names], mixture, **settings)
        write_table(folder / TRUTH, Truth._fields, truth)


@command.command()
@_genomes
@click.option("--samples", type=click.IntRange(1, 100_000), default=8, show_default=True, help="Samples with DNA.")
@click.option("--blanks", type=click.IntRange(0, 100_000), default=0, help="Further samples, without.")
@click.option("--minor", type=click.FloatRange(0, 0.5), default=0.0, help="Share of the next genome in each sample.")
@click.option("--spread", type=click.FloatRange(0, 10), default=0.0, help="Sigma of log-normal sample sizes.")
@click.option("--reads", type=_COUNT, default=100_000, show_default=True, help="Clusters in all.")
@click.option("--paired/--single", default=True, show_default=True)
@_sizes
@click.option(
    "--design",
    type=click.Choice(["unique", "combinatorial", "single"]),
    default="unique",
    show_default=True,
    help="Of the indices.",
)
@click.option("--index-length", type=click.IntRange(3, 32), default=8, show_default=True)
@click.option("--index-error", type=float, default=0.005, show_default=True, help="Per base.")
@click.option("--indices-in", type=click.Choice(["files", "header", "inline"]), default="files", show_default=True)
@click.option("--spacer", type=click.IntRange(0, 30), default=0, help="Most random bases before an inline index.")
@click.option("--either-way", is_flag=True, help="With inline indices, swap the mates of half the pairs.")
@click.option("--kit", metavar="NAME", help="Make a Nanopore pool with this kit's barcodes.")
@click.option("--accuracy", type=float, default=0.95, show_default=True, help="Of a Nanopore pool's reads.")
@click.option(
    "--hopping",
    type=click.FloatRange(0, 1),
    default=0.0,
    help="Share of molecules that swap an index, or are chimeras.",
)
@click.option("--lanes", type=click.IntRange(1, 8), default=1, show_default=True)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["fastq", "bcl", "cbcl"]),
    default="fastq",
    show_default=True,
    help="FASTQ files, or a run folder.",
)
@click.option("--tile-clusters", type=_POSITIVE, default=1_000_000, show_default=True, help="Of a run folder.")
@_seed
@options.output_folder
@options.common
def pool(
    genomes: tuple[str, ...],
    samples: int,
    blanks: int,
    minor: float,
    spread: float,
    output: str,
    force: bool,
    kit: str | None,
    accuracy: float,
    **settings: Any,
) -> None:
    """An Illumina or Nanopore pool whose samples take the genomes in turn. COPIES scales a genome's samples.

    \b
    Examples:
      readwhence simulate pool genomes/ --samples 23 --blanks 1 --design combinatorial --hopping 0.01 -o pool
      readwhence simulate pool genomes/ --kit SQK-NBD114-24 --reads 2000 --hopping 0.02 -o pool
    """
    import numpy as np

    from readwhence.formats.staging import staged_folder
    from readwhence.simulate.kit_pools import simulate_kit_pool
    from readwhence.simulate.pools import RUN_FOLDER_ENTRIES, SHEET, TRUTH, simulate_pool

    files, loaded = _load(genomes)
    names = list(loaded)
    mixtures: dict[str, Mixture] = {}
    shares = {}
    for number, share in enumerate(np.random.default_rng(settings["seed"]).lognormal(0, spread, samples)):
        major, following = names[number % len(names)], names[(number + 1) % len(names)]
        parts = {following: minor} | {major: 1 - minor}
        sample = f"sample{number + 1}"
        mixtures[sample] = {name: (loaded[name][0], part) for name, part in parts.items() if part}
        shares[sample] = share * loaded[major][1]
    mixtures |= {f"blank{number + 1}": {} for number in range(blanks)}
    outputs = [*(f"{role}.fastq.gz" for role in ("R1", "R2", "I1", "I2")), SHEET, TRUTH]
    if settings["output_format"] != "fastq" and not kit:
        outputs = [*RUN_FOLDER_ENTRIES, TRUTH]
    with staged_folder(output, "simulate pool", outputs, force=force, inputs=files) as folder:
        if kit:
            own = {name: settings[name] for name in ("reads", "hopping", "length", "seed", "threads")}
            simulate_kit_pool(folder, mixtures, shares=shares, kit=kit, accuracy=accuracy, **own)
        else:
            simulate_pool(folder, mixtures, shares=shares, **settings)
