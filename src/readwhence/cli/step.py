import click

from readwhence.cli import options


@click.command("step", hidden=True)
@click.argument("name", type=click.Choice(["survey", "route", "merge", "train", "call", "conclude"]))
@click.argument("number", type=click.IntRange(0), required=False)
@options.common
def command(name: str, number: int | None, threads: int | None) -> None:
    """Do one job of a workflow, in its work folder. Snakemake runs this.

    \b
    Examples:
      readwhence step route 0
    """
    from readwhence.engine.workers import Workers
    from readwhence.workflow.steps import Steps

    with Workers(threads) as workers:
        getattr(Steps(workers), name)(*([] if number is None else [number]))
