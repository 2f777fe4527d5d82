"""The SAM header of a mapping."""

import re
from collections import Counter
from collections.abc import Iterable

from readwhence.formats import bam
from readwhence.index.genome import Genome

_NOT_IN_CONTIG_NAMES = re.compile(r"^[*=]|[^\n0-9A-Za-z!#$%&*+./:;=?@^_|~-]", re.MULTILINE)


def names_in_use(contig_names: Iterable[str]) -> Counter[str]:
    """How many contigs would have each name in SAM."""
    return Counter(_NOT_IN_CONTIG_NAMES.sub("_", "\n".join(contig_names)).split("\n"))


def contig_names(genomes: list[Genome], uses: Counter[str] | None = None) -> list[str]:
    """Distinct names that SAM allows: each contig's own, or `genome:contig` where those collide.

    `uses` are the names of a larger database, if the genomes are to be named as they would be in that.
    """
    contigs = [(genome.name, _NOT_IN_CONTIG_NAMES.sub("_", name)) for genome in genomes for name in genome.contig_names]
    uses = uses or Counter(name for _, name in contigs)
    names: dict[str, None] = {}
    for genome, own in contigs:
        name = wanted = own if uses[own] == 1 else _NOT_IN_CONTIG_NAMES.sub("_", f"{genome}:{own}")
        if name in names:
            name = next(
                f"{wanted}:{n}" for n in range(len(names) + 1, 2 * len(names) + 3) if f"{wanted}:{n}" not in names
            )
        names[name] = None
    return list(names)


def mapping_header(genomes: list[Genome], groups: list[str], earlier: bam.Header | None) -> bam.Header:
    """`groups` are the @RG lines, and `earlier` is the header of a BAM input."""
    lengths = [length for genome in genomes for length in genome.contig_lengths]
    owners = [genome.name for genome in genomes for _ in genome.contig_lengths]
    contigs = list(zip(contig_names(genomes), lengths, strict=True))
    lines = [
        bam.header_line("@HD", VN="1.6", SO="unsorted", GO="query"),
        *(
            bam.header_line("@SQ", SN=name, LN=length, AS=owner)
            for (name, length), owner in zip(contigs, owners, strict=True)
        ),
        *groups,
        *bam.program_lines(earlier),
    ]
    return bam.Header("\n".join(lines) + "\n", contigs)
