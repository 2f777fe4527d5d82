"""Options of the commands that compare reads with genomes."""

import click

from readwhence.cli.options import INPUT_FILE, together
from readwhence.defaults import NOVEL_DISTANCE
from readwhence.hmm.kinds import DEFAULT_KIND, KINDS

DATABASE = click.Path(exists=True)

db = click.option("--db", required=True, type=DATABASE, help="An index; or genomes as a file, folder or zip.")
db_and_reads = together(
    click.argument("db", type=DATABASE),
    click.argument("reads", type=INPUT_FILE),
    click.argument("mates", type=INPUT_FILE, required=False),
)
kind = click.option("--kind", type=click.Choice(KINDS), default=DEFAULT_KIND, show_default=True, help="Model to train.")
model_or_kind = together(
    click.option("--model", type=INPUT_FILE, help="A model from `train`.  [default: train on the first reads]"), kind
)
genomes = click.option(
    "--genome", "genomes", multiple=True, metavar="NAME", help="Use only these genomes (repeatable)."
)
sample = click.option("--sample", metavar="NAME", help="Sample name.  [default: from the name of READS]")
novel_distance = click.option(
    "--novel-distance",
    type=click.IntRange(0),
    default=NOVEL_DISTANCE,
    show_default=True,
    metavar="EVENTS",
    help="A strain shown to be further than this from every reference is novel. A recombined stretch is one event.",
)
