import click

from readwhence.cli import options
from readwhence.cli.strains import HEADINGS, finding_cells


@click.command("demo")
@click.argument("folder", metavar="[DIR]", default="readwhence-demo", type=click.Path(file_okay=False))
@options.common
def command(folder: str, threads: int | None) -> None:
    """Simulate a small pool of close strains, run it, and show the calls beside the truth.

    An earlier demo in DIR is replaced.

    \b
    Examples:
      readwhence demo
      readwhence demo tryout
    """
    from readwhence.cli.terminal import log, show_table
    from readwhence.jobs.demo import run_demo, truth_of

    findings = run_demo(folder, threads).findings
    rows = [[*finding_cells(row)[:4], truth_of(row.sample, row.strain)] for row in findings]
    show_table([*HEADINGS[:4], "truth"], rows)
    log.info("\nThe report is %s/report.html, and the simulated input is in %s/input.", folder, folder)
