import click

from readwhence.cli import options
from readwhence.cli.compare import show_clusters
from readwhence.cli.strains import HEADINGS, finding_cells, show_verdicts


@click.command("demo")
@click.argument("folder", metavar="[DIR]", default="readwhence-demo", type=click.Path(file_okay=False))
@options.common
def command(folder: str, threads: int | None) -> None:
    """Simulate a small pool of close strains, run it, and show the calls, verdicts and outbreak beside the truth.

    An earlier demo in DIR is replaced.

    \b
    Examples:
      readwhence demo
      readwhence demo tryout
    """
    from readwhence.cli.terminal import log, show_table
    from readwhence.jobs.demo import OUTBREAK_TRUTH, run_demo, truth_of

    result = run_demo(folder, threads)
    rows = [[*finding_cells(row)[:4], truth_of(row.sample, row.strain)] for row in result.findings]
    show_table([*HEADINGS[:4], "truth"], rows)
    show_verdicts(result.strains)
    if result.comparison:
        show_clusters(result.comparison)
    log.info("In truth, %s.", OUTBREAK_TRUTH)
    log.info("\nThe report is %s/report.html, and the simulated input is in %s/input.", folder, folder)
