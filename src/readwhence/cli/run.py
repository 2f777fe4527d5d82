from typing import Any

import click
from click.core import ParameterSource

from readwhence.cli import genome_options, options
from readwhence.cli.compare import show_clusters
from readwhence.cli.demux import demux_options, demux_settings
from readwhence.cli.strains import blanks, calling_options, show_result

_OF_CALLING = ("db", "output", "force", "blanks", "model", "kind", "novel_distance", "evidence", "threads")


pool_or_samples = options.together(
    demux_options(),
    click.option(
        "--samples",
        type=click.Path(exists=True),
        help="In place of a pool: a folder of samples, or a table of sample, fastq_1 and fastq_2.",
    ),
)


def check_pool_or_samples(samples: str | None, of_pool: dict[str, Any]) -> None:
    has_sheet = bool(of_pool["sheet"] or of_pool["run_folder"])
    if has_sheet if samples else not (has_sheet or of_pool["r1"] or of_pool["bam"]):
        raise click.UsageError("Give either a pool, with --run-folder or with --sheet and its reads, or --samples.")
    context = click.get_current_context()
    for option in context.command.params if samples else ():
        is_of_pool = option.name in of_pool.keys() - {"hopping_rate"}
        if is_of_pool and context.get_parameter_source(str(option.name)) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"{option.opts[0]} goes with --sheet, and does not apply to --samples.")


@click.command("run")
@genome_options.db
@options.output_folder
@pool_or_samples
@blanks
@calling_options
@options.common
def command(samples: str | None, **given: Any) -> None:
    """Demultiplex a pool, call every sample's strains, and cluster them.

    A blank that holds a strain is reported as contaminated. With --samples, blanks also measure the leak.

    \b
    Examples:
      readwhence run --sheet sheet.csv --r1 R1.fq.gz --r2 R2.fq.gz --i1 I1.fq.gz --i2 I2.fq.gz --db strains.db -o out
      readwhence run --run-folder 270104_M00123_0042_000000000-ABCDE --db strains.db -o out
      readwhence run --samples samples.csv --blank water --db strains.db -o out
      readwhence run --samples fastq_pass/ --db strains.db -o out
    """
    calling = {name: given.pop(name) for name in _OF_CALLING}
    check_pool_or_samples(samples, given)
    from readwhence.cli.terminal import log
    from readwhence.jobs.strains import run_pool, run_samples

    if samples:
        result = run_samples(samples, hopping_rate=given["hopping_rate"], **calling)
    else:
        result = run_pool(demux_settings(**given), **calling)
    if result.demux:
        log.info("%s of %s reads assigned to samples.", f"{result.demux.assigned:,}", f"{result.demux.reads:,}")
    show_result(result.strains)
    if result.comparison:
        show_clusters(result.comparison)
