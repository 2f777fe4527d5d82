"""`readwhence deml`: deML's own command line."""

from typing import Any

import click

from readwhence.cli import options
from readwhence.cli.options import INPUT_FILE
from readwhence.defaults import DEML_TAGS, Thresholds

_REPORT = click.Path(dir_okay=False)


@click.command("deml", no_args_is_help=True, context_settings={"help_option_names": ["-h", "-help", "--help"]})
@click.argument("bam", required=False, type=INPUT_FILE)
@click.option("-i", "--index", required=True, type=INPUT_FILE, help="Table of barcodes and names.")
@click.option("-o", "--outfile", "output", required=True, help="Output BAM, or prefix of the FASTQ files.")
@click.option("-f", "r1", type=INPUT_FILE, help="Read 1, as FASTQ.")
@click.option("-r", "r2", type=INPUT_FILE, help="Read 2.")
@click.option("-if1", "i1", type=INPUT_FILE, help="Index read 1.")
@click.option("-if2", "i2", type=INPUT_FILE, help="Index read 2.")
@click.option(
    "--bamtags", default=",".join(DEML_TAGS), show_default=True, help="Tags of the indices and their qualities."
)
@click.option("--phred64", is_flag=True, help="Index qualities are Phred+64.")
@click.option("--rgqual", default=Thresholds.rgqual, show_default=True, help="A Z0 above this is unknown.")
@click.option("--fracconf", default=Thresholds.fracconf, show_default=True, help="A Z1 below this is a conflict.")
@click.option("--wrongness", default=Thresholds.wrongness, show_default=True, help="A Z2 above this is wrong.")
@click.option(
    "--mm",
    type=click.IntRange(0, 64),
    default=Thresholds.mismatches,
    show_default=True,
    help="Mismatches in the search.",
)
@click.option("--shift", is_flag=True, help="Also try each index moved by one base.")
@click.option("-s", "--summary", type=_REPORT, help="Write each sample's counts here.")
@click.option("-e", "--error", type=_REPORT, help="Write the commonest failed indices here.")
@click.option("--maxerr", type=click.IntRange(0), default=20, show_default=True, help="Rows in each section of -e.")
@click.option("--rgval", type=_REPORT, help="Write each Z0 here, as a raw double.")
@click.option("--ratio", type=_REPORT, help="Write each Z1 here, as a raw double.")
@click.option("-u", "uncompressed", is_flag=True, help="Compress the BAM as little as possible.")
@click.option("--nofail", is_flag=True, help="Leave the BAM flag 0x200 as it came.")
@options.common
def command(bam: str | None, bamtags: str, threads: int | None, **given: Any) -> None:
    """Demultiplex as deML does, with its flags, scores and files.

    \b
    Examples:
      readwhence deml -i index.txt -o out/run -f R1.fq.gz -r R2.fq.gz -if1 I1.fq.gz -if2 I2.fq.gz
      readwhence deml -i index.txt -o tagged.bam -s summary.txt pool.bam
    """
    r1, r2, i1, i2 = fastq = [given.pop(name) for name in ("r1", "r2", "i1", "i2")]
    if bool(bam) == any(fastq):
        raise click.UsageError("Give either a BAM file, or FASTQ with -f and -if1.")
    if not bam and not (r1 and i1):
        raise click.UsageError(f"FASTQ input needs {'-if1' if r1 else '-f'}.")
    if not bam and given["uncompressed"]:
        raise click.UsageError("-u is for BAM only.")
    from readwhence.cli.terminal import log
    from readwhence.demux.deml.job import DemlSettings, run_deml
    from readwhence.demux.settings import FileSet

    thresholds = Thresholds(*(given.pop(name) for name in ("rgqual", "fracconf", "wrongness", "mm", "shift")))
    files = FileSet(bam or r1, r2, i1, i2)
    counts = run_deml(
        DemlSettings(files=files, thresholds=thresholds, tags=bamtags.split(","), **given), threads
    ).counts
    log.info("%s of %s clusters assigned.", f"{counts[:, 0].sum():,}", f"{counts.sum():,}")
