from typing import Any

import click

from readwhence.cli import genome_options, options
from readwhence.cli.demux import demux_settings
from readwhence.cli.run import check_pool_or_samples, pool_or_samples
from readwhence.cli.strains import blanks, calling_options, show_result

_OF_CALLING = ("model", "kind", "novel_distance", "evidence")


@click.command("workflow")
@genome_options.db
@options.output_folder
@pool_or_samples
@blanks
@calling_options
@click.option("--slurm", is_flag=True, help="Submit the jobs to Slurm.")
@click.argument("snakemake_options", metavar="[-- SNAKEMAKE_OPTIONS]", nargs=-1, type=click.UNPROCESSED)
@options.common
def command(slurm: bool, snakemake_options: tuple[str, ...], force: bool, threads: int | None, **given: Any) -> None:
    """Do what `run` does as Snakemake jobs, here or on a cluster.

    Each file set and each sample is a job. After a failure, the same command resumes.

    \b
    Examples:
      readwhence workflow --sheet sheet.csv --r1 L1.fq.gz --r1 L2.fq.gz --db strains.db -o out
      readwhence workflow --sheet sheet.csv --r1 L1.fq.gz --r1 L2.fq.gz --db strains.db -o out --slurm -- --jobs 20
      readwhence workflow --samples samples.csv --db strains.db -o out
    """
    calling = {name: given.pop(name) for name in _OF_CALLING}
    db, output, named_blanks = given.pop("db"), given.pop("output"), given.pop("blanks")
    samples = given.pop("samples")
    check_pool_or_samples(samples, given)
    settings = None if samples else demux_settings(**given)
    from readwhence.jobs.calling import CallingOptions
    from readwhence.workflow.launch import run_workflow
    from readwhence.workflow.plan import Plan

    plan = Plan(
        settings,
        db,
        output,
        CallingOptions(**calling),
        named_blanks,
        samples,
        given["hopping_rate"] if samples else None,
    )
    show_result(run_workflow(plan, snakemake_options, slurm=slurm, force=force, threads=threads))
