from typing import Any

import click

from readwhence.cli import genome_options, options
from readwhence.cli.demux import demux_options, demux_settings
from readwhence.cli.strains import blanks, calling_options, show_result

_OF_CALLING = ("model", "kind", "novel_distance", "evidence")


@click.command("workflow")
@genome_options.db
@options.output_folder
@demux_options()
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
    """
    calling = {name: given.pop(name) for name in _OF_CALLING}
    db, output, named_blanks = given.pop("db"), given.pop("output"), given.pop("blanks")
    settings = demux_settings(**given)
    from readwhence.jobs.calling import CallingOptions
    from readwhence.workflow.launch import run_workflow
    from readwhence.workflow.plan import Plan

    plan = Plan(settings, db, output, CallingOptions(**calling), named_blanks)
    show_result(run_workflow(plan, snakemake_options, slurm=slurm, force=force, threads=threads))
