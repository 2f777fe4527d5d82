import logging
from typing import Any

import click

from readwhence.cli import genome_options, options
from readwhence.hmm.kinds import DEFAULT_MAX_ORDER, DEFAULT_MIN_COUNT, HIGHEST_ORDER

log = logging.getLogger(__name__)


@click.command("train", context_settings={"show_default": True})
@genome_options.db_and_reads
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False), help="The model file to write.")
@genome_options.kind
@click.option("--max-order", type=click.IntRange(0, HIGHEST_ORDER), default=DEFAULT_MAX_ORDER, help="For varhmm.")
@click.option(
    "--min-count",
    type=click.IntRange(0),
    default=DEFAULT_MIN_COUNT,
    help="For varhmm: an event seen less often takes a lower order. 0 fixes the order.",
)
@click.option("--max-reads", type=click.IntRange(1), help="Reads to learn from.  [default: 5 million bases' worth]")
@click.option("--alignments", type=options.INPUT_FILE, help="SAM or BAM for the first estimate of the paper's kinds.")
@genome_options.genomes
@options.common
def command(**arguments: Any) -> None:
    """Learn a run's error model from its reads.

    \b
    Examples:
      readwhence train strains.db reads.fastq.gz -o run.model
      readwhence train strains.db reads.fastq.gz -o paper.model --kind varhmm
    """
    from readwhence.jobs.mapping import train

    model = train(**arguments)
    log.info("Trained a %s model on %s reads.", model.kind, f"{model.training_reads:,}")
