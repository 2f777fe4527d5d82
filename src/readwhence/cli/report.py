import click

from readwhence.cli import options


@click.command("report")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False))
@options.common
def command(folder: str, threads: int | None) -> None:
    """Rebuild report.html from the results of demux, strains, run or compare.

    \b
    Examples:
      readwhence report results
    """
    from readwhence.cli.terminal import log
    from readwhence.report.page import write_report

    log.info("Wrote %s.", write_report(folder))
