import logging

import click

from readwhence.cli import options

log = logging.getLogger(__name__)


@click.command("index")
@click.argument("genomes", nargs=-1, required=True, type=click.Path(exists=True), metavar="GENOME...")
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False), help="The index to write.")
@click.option("--add", is_flag=True, help="Keep the genomes that the index already holds.")
@options.common
def command(genomes: tuple[str, ...], output: str, add: bool, threads: int | None) -> None:
    """Index genomes: FASTA files, or folders of them.

    Each file is one genome, named by its file name without suffixes.

    \b
    Examples:
      readwhence index genomes/ -o strains.db
      readwhence index new_isolate.fasta -o strains.db --add
    """
    from readwhence.mapping.database import build_index

    indexed = build_index(genomes, output, add=add, threads=threads).genomes
    log.info("%s holds %d genomes, %s bases.", output, len(indexed), f"{sum(genome.length for genome in indexed):,}")
