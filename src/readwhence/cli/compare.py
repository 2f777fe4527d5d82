from collections import defaultdict
from typing import TYPE_CHECKING, Any

import click

from readwhence.cli import options
from readwhence.defaults import CLUSTER_THRESHOLD
from readwhence.errors import some_of

if TYPE_CHECKING:
    from readwhence.compare.results import ComparisonResult


def show_clusters(result: "ComparisonResult") -> None:
    from readwhence.cli.terminal import log, show_table

    members = defaultdict(list)
    for row in sorted(result.clusters, key=lambda row: -(row.cluster_size or 0)):
        members["alone" if row.cluster_size == 1 else row.cluster or f"none: {row.left_out}"].append(row.sample)
    log.info("")
    show_table(("cluster", "size", "samples"), [[name, f"{len(own):,}", some_of(own)] for name, own in members.items()])
    for cluster, earlier in result.merges:
        log.info("%s is now part of %s.", earlier, cluster)


@click.command("compare")
@click.argument("results", nargs=-1, required=True, type=click.Path(exists=True))
@options.output_folder
@click.option(
    "--threshold",
    type=click.IntRange(0),
    metavar="SNPS",
    default=CLUSTER_THRESHOLD,
    show_default=True,
    help="The most SNPs between two samples that are linked in a cluster.",
)
@click.option(
    "--mask", type=click.Path(exists=True, dir_okay=False), metavar="BED", help="More stretches to leave out."
)
@options.common
def command(**arguments: Any) -> None:
    """Find the SNP distances between samples, their clusters and their tree.

    RESULTS are folders written by strains or run, or profiles. Neither reads nor database are needed. If an earlier
    comparison is among them, its clusters keep their names.

    \b
    Examples:
      readwhence compare january february -o comparison
      readwhence compare comparison january february march -o comparison2 --threshold 5 --mask phages.bed
    """
    from readwhence.cli.terminal import log
    from readwhence.jobs.comparing import compare_samples

    show_clusters(compare_samples(**arguments))
    log.info("\nThe report is %s/report.html.", arguments["output"])
