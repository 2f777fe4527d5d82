"""Making named genomes from sequence files."""

from collections import Counter
from collections.abc import Sequence

from readwhence.errors import InputError, some_of
from readwhence.formats.genome_files import GenomeSource
from readwhence.index.genome import Genome, base_codes
from readwhence.index.several_genomes import sign_of_several


def require_distinct(names: Sequence[str], origin: str = "file") -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"two genomes are named {some_of(repeated)}", f"A genome is named by its {origin}: rename one."
        )
    if unsafe := [name for name in names if "|" in name or not name.isprintable()]:
        raise InputError(f"the genome name {unsafe[0]!r} holds a | or a control character", f"Rename its {origin}.")


def as_one_genome(source: GenomeSource, checked: bool = True) -> list[Genome]:
    records = source.records()
    codes = base_codes(records)
    if checked and (sign := sign_of_several(records, codes)):
        remedy = (
            "Give each genome a file of its own, or make each record a genome with `readwhence index --each-record`. "
            "If it is one genome after all, use `readwhence index --each-file`."
        )
        raise InputError(f"the file holds several genomes: {sign}", remedy, file=source.files[0].path)
    return [Genome.of(source.name, records, codes)]


def as_genome_per_record(source: GenomeSource) -> list[Genome]:
    """A | is common in records' names, but parts the genomes of an ambiguous call."""
    return [
        Genome.of(record.name.strip("|").replace("|", "_") or source.name, [record], base_codes([record]))
        for record in source.records()
    ]
