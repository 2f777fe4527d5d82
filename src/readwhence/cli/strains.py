from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from readwhence.cli import genome_options, options

if TYPE_CHECKING:
    from readwhence.strains.results import Finding

HEADINGS = ("sample", "strain", "status", "abundance (95%)", "depth", "SNPs (at most)")

calling_options = options.together(
    genome_options.model_or_kind,
    genome_options.novel_distance,
    click.option("--evidence", is_flag=True, help="Also write separating sites, and each read's strain."),
)


def finding_cells(row: "Finding") -> list[str]:
    return [
        row.sample,
        row.strain or "",
        row.status,
        "" if row.abundance is None else f"{row.abundance:.1%} ({row.abundance_low:.1%}-{row.abundance_high:.1%})",
        "" if row.depth is None else f"{row.depth:.3g}x",
        "" if row.snp_distance is None else f"{row.snp_distance:,} ({row.snp_distance_high:,})",
    ]


def show_findings(findings: Sequence["Finding"]) -> None:
    from readwhence.cli.terminal import show_table

    show_table(HEADINGS, [finding_cells(row) for row in findings])


@click.command("strains")
@click.argument("db", type=genome_options.DATABASE)
@click.argument("reads", type=click.Path(exists=True, allow_dash=True))
@click.argument("mates", type=options.INPUT_FILE, required=False)
@options.output_folder
@genome_options.sample
@calling_options
@options.common
def command(**arguments: Any) -> None:
    """Tell which strains one sample holds.

    DB is an index, a FASTA file or a folder of them. READS is FASTQ, FASTA, BAM, an assembly, a folder of one
    sample's files, or - for standard input.

    \b
    Examples:
      readwhence strains strains.db reads.fastq.gz -o calls
      readwhence strains genomes/ R1.fastq.gz R2.fastq.gz -o calls --evidence
    """
    from readwhence.jobs.strains import call_strains

    show_findings(call_strains(**arguments).findings)
