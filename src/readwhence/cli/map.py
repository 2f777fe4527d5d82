from typing import Any

import click

from readwhence.cli import genome_options, options
from readwhence.formats.platforms import PLATFORMS


@click.command("map")
@genome_options.db_and_reads
@click.option("-o", "--output", type=click.Path(dir_okay=False, allow_dash=True), help="SAM, or BAM if named .bam.")
@genome_options.model_or_kind
@click.option("--secondary", type=click.IntRange(0), default=0, metavar="N", help="Also write up to N other loci.")
@click.option(
    "--margin",
    type=click.FloatRange(0),
    metavar="NATS",
    help="Classify reads by the VarHMM paper's rule, with this margin, in the gc tag.",
)
@genome_options.sample
@click.option("--platform", type=click.Choice(PLATFORMS, case_sensitive=False), help="For the read group's PL.")
@click.option(
    "-R",
    "--read-group",
    metavar="LINE",
    help=r"The read group of all reads, as for bwa mem -R: '@RG\tID:run1\tSM:patient7'.",
)
@genome_options.genomes
@options.common
def command(**arguments: Any) -> None:
    """Align reads, and tag each with its likeliest genome.

    DB is an index, a FASTA file or a folder of them. READS is FASTQ, BAM, or - for standard input. The tag gn
    names the genome, and gq is the Phred-scaled chance that it is the wrong one.

    \b
    Examples:
      readwhence map strains.db reads.fastq.gz > reads.sam
      readwhence map genomes/ R1.fastq.gz R2.fastq.gz -o reads.bam
    """
    from readwhence.cli.terminal import log, show_table
    from readwhence.jobs.mapping import map_reads

    result = map_reads(**arguments)
    log.info("Mapped %s of %s reads.", f"{result.mapped:,}", f"{result.reads:,}")
    counts = sorted(result.genomes, key=lambda count: -count.sure_reads)
    if len(counts) > 1:
        show_table(
            ["genome", "reads with gq of 20 or more"], [[row.genome, f"{row.sure_reads:,}"] for row in counts], 10
        )
