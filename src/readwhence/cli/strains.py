from typing import TYPE_CHECKING, Any

import click

from readwhence.cli import genome_options, options

if TYPE_CHECKING:
    from readwhence.strains.results import Finding, StrainsResult
    from readwhence.strains.verdicts import Verdict

HEADINGS = ("sample", "strain", "status", "abundance (95%)", "depth", "SNPs (at most)")
_VERDICT_HEADINGS = ("sample", "verdict", "minor share (95%)", "detection limit", "likely source")

calling_options = options.together(
    genome_options.model_or_kind,
    genome_options.novel_distance,
    click.option("--evidence", is_flag=True, help="Also write separating sites, and each read's strain."),
)
blanks = click.option(
    "--blank", "blanks", multiple=True, metavar="NAME", help="A sample that should hold nothing (repeatable)."
)


def _share_cell(share: float | None, low: float | None, high: float | None) -> str:
    return f"{share:.1%} ({low:.1%}-{high:.1%})" if share else ""


def finding_cells(row: "Finding") -> list[str]:
    return [
        row.sample,
        row.strain or "",
        row.status,
        _share_cell(row.abundance, row.abundance_low, row.abundance_high),
        "" if row.depth is None else f"{row.depth:.3g}x",
        "" if row.snp_distance is None else f"{row.snp_distance:,} ({row.snp_distance_high:,})",
    ]


def _verdict_cells(row: "Verdict") -> list[str]:
    return [
        row.sample,
        row.verdict,
        _share_cell(row.minor_fraction, row.minor_fraction_low, row.minor_fraction_high),
        "" if row.detection_limit is None else f"{row.detection_limit:.2%}",
        row.likely_source or "",
    ]


def show_verdicts(result: "StrainsResult") -> None:
    """The most urgent come first, as a long table is cut short."""
    from readwhence.cli.terminal import log, show_table
    from readwhence.report.wording import urgency

    log.info("")
    rows = sorted(result.samples, key=lambda row: urgency(row.verdict))
    show_table(_VERDICT_HEADINGS, list(map(_verdict_cells, rows)))


def show_result(result: "StrainsResult") -> None:
    from readwhence.cli.terminal import show_table

    show_table(HEADINGS, list(map(finding_cells, result.findings)))
    show_verdicts(result)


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

    show_result(call_strains(**arguments))
