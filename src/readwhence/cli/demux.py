"""`readwhence demux`, and the options that `run` shares with it."""

from collections.abc import Callable
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import click

from readwhence.cli import options
from readwhence.cli.options import INPUT_FILE, Command
from readwhence.defaults import MIN_PROBABILITY
from readwhence.formats.platforms import PLATFORMS

if TYPE_CHECKING:
    from readwhence.demux import DemuxResult, DemuxSettings

_FILES = {
    "r1": "Read 1. Repeat the file options for several lanes.",
    "r2": "Read 2.",
    "i1": "Index read 1 (i7). Without it, indices come from headers, BAM tags or the reads' starts.",
    "i2": "Index read 2 (i5).",
    "bam": "A BAM file, in place of FASTQ.",
}


def demux_options(sheet_required: bool = True) -> Callable[[Command], Command]:
    """The options that `demux_settings` takes."""
    return options.together(
        click.option(
            "--sheet",
            required=sheet_required,
            type=click.Path(exists=True, dir_okay=False),
            help="Sample sheet: Illumina v1 or v2, deML's, or a table of sample, i7 and i5.",
        ),
        *(click.option(f"--{name}", multiple=True, type=INPUT_FILE, help=text) for name, text in _FILES.items()),
        click.option(
            "--lane",
            multiple=True,
            type=int,
            metavar="N",
            help="Each file set's lane, if read names lack it.",
        ),
        *(
            click.option(f"--{read}-structure", metavar="S", help=f"Read structure of {read.upper()}, such as {like}.")
            for read, like in (("r1", "8B4M+T"), ("r2", "8B+T"), ("i1", "8B9M"), ("i2", "2S8B"))
        ),
        click.option("--index-tags", metavar="TAGS", help="BAM tags of the indices.  [default: BC,QT or XI,YI,XJ,YJ]"),
        click.option(
            "--as-written",
            is_flag=True,
            help="Never reverse-complement, swap, move or mend the sheet's barcodes to fit the reads.",
        ),
        click.option("--phred64", is_flag=True, help="FASTQ qualities are Phred+64; write them as Phred+33."),
        click.option(
            "--min-probability",
            type=click.FloatRange(0.5, 1, min_open=True, max_open=True),
            default=MIN_PROBABILITY,
            show_default=True,
            metavar="P",
            help="Assign a read when its sample is at least this probable.",
        ),
        click.option(
            "--hopping-rate",
            type=click.FloatRange(0, 0.5),
            metavar="P",
            help="Index hopping rate, for the expected leak.  [default: measured, or else 0.02]",
        ),
        click.option(
            "--format",
            "output_format",
            type=click.Choice(["fastq", "bam"]),
            default="fastq",
            show_default=True,
            help="Format of the samples' reads.",
        ),
        click.option(
            "--index-reads/--no-index-reads",
            default=True,
            help="Write each sample's I1 and I2 files too.  [default: yes]",
        ),
        click.option(
            "--platform",
            type=click.Choice(PLATFORMS, case_sensitive=False),
            metavar="NAME",
            help="Platform for BAM read groups, such as ILLUMINA.  [default: as the reads show]",
        ),
    )


def demux_settings(**given: Any) -> "DemuxSettings":
    """Settings from the values of `demux_options`."""
    r1, r2, i1, i2, bam, lanes = (given.pop(name) for name in (*_FILES, "lane"))
    if bool(r1) == bool(bam) or (bam and (r2 or i1 or i2)):
        raise click.UsageError("Give the reads either as FASTQ, with --r1, or with --bam alone.")
    if any(len(values) not in (0, len(r1 or bam)) for values in (r2, i1, i2, lanes)):
        raise click.UsageError("Give each of --r2, --i1, --i2 and --lane once for every --r1 or --bam, or not at all.")
    from readwhence.demux import DemuxSettings, FileSet

    tags = given.pop("index_tags")
    files = [FileSet(*values) for values in zip_longest(r1 or bam, r2, i1, i2, lanes)]
    return DemuxSettings(files=files, index_tags=tags.split(",") if tags else (), **given)


def show_demux(result: "DemuxResult") -> None:
    from readwhence.cli.terminal import log, show_table

    total = result.reads or 1
    show_table(
        ["sample", "reads", "share", "expected misassigned"],
        [
            [row.sample, f"{row.reads:,}", f"{row.fraction:.2%}", f"{row.expected_misassigned:,.2f}"]
            for row in result.samples
        ],
    )
    log.info(
        "\n%s of %s reads assigned (%.2f%%).",
        f"{result.assigned:,}",
        f"{result.reads:,}",
        100 * result.assigned / total,
    )
    if result.hopping.measured_rate is not None:
        log.info("Index hopping: %.2f%%.", 100 * result.hopping.measured_rate)
    if lost := [[loss.meaning, f"{loss.reads:,}", f"{loss.reads / total:.2%}"] for loss in result.lost if loss.reads]:
        log.info("")
        show_table(["left out", "reads", "share"], lost)
        log.info("")
        show_table(
            ["commonest left out", "reads", "likely cause"],
            [[f"{row.i7} {row.i5}", f"{row.reads:,}", row.cause] for row in result.unlisted[:5]],
        )


@click.command("demux")
@demux_options()
@options.output_folder
@options.common
def command(output: str, force: bool, threads: int | None, **given: Any) -> None:
    """Sort pooled reads into samples, by the probability of each.

    \b
    Examples:
      readwhence demux --sheet sheet.csv --r1 R1.fq.gz --r2 R2.fq.gz --i1 I1.fq.gz --i2 I2.fq.gz -o reads
      readwhence demux --sheet SampleSheet.csv --r1 Undetermined_S0_R1_001.fastq.gz -o reads
      readwhence demux --sheet barcodes.tsv --r1 pool.fq.gz --r1-structure 8B6M+T --format bam -o reads
    """
    settings = demux_settings(**given)
    from readwhence.jobs.demux import demultiplex

    show_demux(demultiplex(settings, output, threads=threads, force=force))
