import click

from readwhence.cli import options
from readwhence.cli.demux import mismatches_option


@click.command("check-sheet")
@click.argument("sheet", type=click.Path(exists=True, dir_okay=False))
@click.option("--run-folder", type=click.Path(exists=True), help="The run's folder, or only its RunInfo.xml.")
@mismatches_option("Fail unless every pair allows so many mismatches in each index.")
@options.common
def command(sheet: str, run_folder: str | None, mismatches: list[int] | None, threads: int | None) -> None:
    """Check a sample sheet before the run: clashes, near pairs and cycles.

    \b
    Examples:
      readwhence check-sheet SampleSheet.csv
      readwhence check-sheet SampleSheet.csv --run-folder RunInfo.xml --mismatches 1
    """
    from readwhence.cli.terminal import log, show_table
    from readwhence.demux.sheet_check import check_sheet
    from readwhence.errors import InputError

    checked = check_sheet(sheet, run_folder, mismatches)
    for warning in checked.warnings:
        log.warning("%s", warning)
    caps = "{},{}".format(*checked.mismatches)
    if checked.near_pairs:
        rows = [
            [
                str(pair.lane or "all"),
                f"{pair.sample_1}, {pair.sample_2}",
                f"{pair.barcodes_1}, {pair.barcodes_2}",
                f"{pair.i7_mismatches} + {pair.i5_mismatches}",
            ]
            for pair in checked.near_pairs
        ]
        show_table(["lane", "samples", "barcodes", "mismatches"], rows)
        cause = f"with --mismatches {caps}, a read could fit two samples in {len(rows):,} of its rows"
        if mismatches:
            raise InputError(cause, "Allow fewer mismatches, or leave the choice to the model.", file=sheet)
        log.warning("In this sheet, %s. The model tells them apart where the qualities allow.", cause)
    lanes = f" in {len(checked.lanes)} lanes" if len(checked.lanes) > 1 else ""
    log.info("The sheet can be used. It has %s samples%s.", f"{checked.samples:,}", lanes)
