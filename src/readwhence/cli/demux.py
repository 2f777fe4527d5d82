"""`readwhence demux`, and the options that `run` shares with it."""

import re
from collections.abc import Callable
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import click

from readwhence.cli import options
from readwhence.cli.options import INPUT_FILE, Command
from readwhence.defaults import MIN_PROBABILITY, SEARCHED
from readwhence.formats.platforms import PLATFORMS

if TYPE_CHECKING:
    from readwhence.demux import DemuxResult, DemuxSettings

_FILES = {
    "r1": "Read 1, or a folder such as fastq_pass. Repeat the file options for several lanes.",
    "r2": "Read 2.",
    "i1": "Index read 1 (i7). Without it, indices come from headers, BAM tags or the reads' starts.",
    "i2": "Index read 2 (i5).",
    "bam": "A BAM file, or a folder of them, in place of FASTQ.",
}
_FILE_OR_FOLDER = click.Path(exists=True, allow_dash=True)


def _mismatches(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    if text is not None and not re.fullmatch(r"[0-9]{1,3}(,[0-9]{1,3})?", text):
        raise click.BadParameter("give one number, or one for each index, as in 1,0")
    return None if text is None else list(map(int, text.split(",")))


def mismatches_option(text: str) -> Callable[[Command], Command]:
    return click.option("--mismatches", metavar="N[,M]", callback=_mismatches, help=text)


def demux_options() -> Callable[[Command], Command]:
    """The options that `demux_settings` takes."""
    return options.together(
        click.option(
            "--sheet",
            type=click.Path(exists=True, dir_okay=False),
            help="Sample sheet: Illumina v1 or v2, deML's, MinKNOW's, or a table of sample, i7 and i5.",
        ),
        click.option(
            "--run-folder",
            type=click.Path(exists=True, file_okay=False),
            help="An Illumina run folder, in place of reads. Its SampleSheet.csv is the default sheet.",
        ),
        click.option(
            "--kit",
            metavar="NAME",
            help="Nanopore kit. Without a sheet, its barcodes are the samples.  [default: as the sheet or reads show]",
        ),
        click.option("--keep-barcodes", is_flag=True, help="Write reads whole, with the barcodes that they hold."),
        click.option("--include-failed", is_flag=True, help="From a run folder, also clusters that failed the filter."),
        *(
            click.option(
                f"--{name}", multiple=True, type=_FILE_OR_FOLDER if name in ("r1", "bam") else INPUT_FILE, help=text
            )
            for name, text in _FILES.items()
        ),
        click.option(
            "--lane",
            multiple=True,
            type=int,
            metavar="N",
            help="Each file set's lane, if read names lack it. Of a run folder, a lane to read.",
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
        mismatches_option("Allow so many mismatches in each index, in place of the model. Implies --as-written."),
        click.option(
            "--trim-adapters/--no-trim-adapters",
            default=None,
            help="Trim or mask adapters as the sheet asks.  [default: with --run-folder]",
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
            "--naming",
            type=click.Choice(["plain", "illumina"]),
            default="plain",
            show_default=True,
            help="Name files NAME_R1.fastq.gz, or PROJECT/NAME_S1_L001_R1_001.fastq.gz.",
        ),
        click.option(
            "--lane-splitting/--no-lane-splitting",
            default=None,
            help="With Illumina's names, give each lane its own files.  [default: yes, unless the sheet says no]",
        ),
        click.option(
            "--index-reads/--no-index-reads",
            default=None,
            help="Write each sample's I1 and I2 files too.  [default: yes, unless a run folder's sheet says no]",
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
    run_folder, tags = given.pop("run_folder"), given.pop("index_tags")
    if [bool(r1), bool(bam), bool(run_folder)].count(True) != 1 or (not r1 and (r2 or i1 or i2)):
        raise click.UsageError("Give the reads either as FASTQ, with --r1, or with --bam or --run-folder alone.")
    if (r2 or i1) and not given["sheet"]:
        raise click.UsageError("Missing option '--sheet'.")
    if not run_folder and any(len(values) not in (0, len(r1 or bam)) for values in (r2, i1, i2, lanes)):
        raise click.UsageError("Give each of --r2, --i1, --i2 and --lane once for every --r1 or --bam, or not at all.")
    from readwhence.demux import DemuxSettings, FileSet

    given["index_tags"] = tags.split(",") if tags else ()
    if run_folder:
        return DemuxSettings.for_run_folder(run_folder, lanes=lanes, **given)
    return DemuxSettings(files=[FileSet(*values) for values in zip_longest(r1 or bam, r2, i1, i2, lanes)], **given)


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
        "\n%s of %s reads %s (%.2f%%).",
        f"{result.assigned:,}",
        f"{result.reads:,}",
        "rescued" if result.is_rescue else "assigned",
        100 * result.assigned / total,
    )
    if result.mismatches:
        log.info("Without the cap on mismatches, the model would have added %s.", f"{result.lost[-1].reads:,}")
    if result.hopping.measured_rate is not None:
        kind = "Chimeras" if result.layout["index_source"] == SEARCHED else "Index hopping"
        log.info("%s: %.2f%%.", kind, 100 * result.hopping.measured_rate)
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
      readwhence demux --run-folder 270104_A00111_0296_AHJCWWDSXX --naming illumina -o reads
      readwhence demux --sheet sheet.csv --r1 R1.fq.gz --r2 R2.fq.gz --i1 I1.fq.gz --i2 I2.fq.gz -o reads
      readwhence demux --sheet SampleSheet.csv --r1 Undetermined_S0_R1_001.fastq.gz -o reads
      readwhence demux --kit SQK-NBD114-24 --r1 fastq_pass -o reads
      readwhence demux --sheet barcodes.tsv --r1 pool.fq.gz --r1-structure 8B6M+T --format bam -o reads
    """
    settings = demux_settings(**given)
    from readwhence.jobs.demux import demultiplex

    show_demux(demultiplex(settings, output, threads=threads, force=force))
