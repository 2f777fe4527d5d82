import logging
from typing import Any

import click

from readwhence.cli import options

log = logging.getLogger(__name__)


@click.command("index")
@click.argument("genomes", nargs=-1, type=click.Path(exists=True), metavar="GENOME...")
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False), help="The index to write.")
@click.option("--add", is_flag=True, help="Keep the genomes that the index already holds. Alone, upgrade its format.")
@click.option("--force", is_flag=True, help="Replace the index if it exists.")
@click.option("--each-record", is_flag=True, help="Make every record a genome, named by its header's first word.")
@click.option("--each-file", is_flag=True, help="Take every file as one genome, even if it seems to hold several.")
@options.common
def command(genomes: tuple[str, ...], output: str, **settings: Any) -> None:
    """Index genomes: FASTA or GenBank files, or folders or zip archives of them.

    Each file is one genome, named by its file name without suffixes.

    \b
    Examples:
      readwhence index genomes/ -o strains.db
      readwhence index ncbi_dataset.zip -o strains.db --force
      readwhence index new_isolate.fasta -o strains.db --add
      readwhence index viruses.fasta -o viruses.db --each-record
    """
    if not genomes and not settings["add"]:
        raise click.UsageError("Missing argument 'GENOME...'.")
    from readwhence.index.building import build_index

    database = build_index(genomes, output, **settings)
    bases = f"{sum(genome.length for genome in database.genomes):,}"
    log.info(
        "%s holds %d genomes, %s bases, in %d species.", output, len(database.genomes), bases, len(database.species)
    )
