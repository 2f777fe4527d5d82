"""Genotypes as VCF 4.2, with one haploid sample."""

from collections.abc import Iterator, Sequence

import numpy as np

from readwhence import __version__
from readwhence.engine.arrays import starts_of
from readwhence.engine.dna import decode
from readwhence.variants.genotype import (
    LOW_DEPTH,
    LOW_QUALITY,
    MIXED_READS,
    PASS,
    PASSING_QUALITY,
    STRAND_BIAS,
    Genotype,
)

_FILTERS = {
    PASS: ("PASS", "All filters passed"),
    LOW_QUALITY: ("LowQual", f"QUAL is under {PASSING_QUALITY:.0f}: the reads are too few, or may be another strain's"),
    MIXED_READS: ("Mixed", "The reads disagree, as in a collapsed repeat or an unresolved mixture"),
    STRAND_BIAS: ("StrandBias", "Only the reads of one strand have the allele"),
    LOW_DEPTH: ("LowDepth", "The depth is so far under the main strain's that the reads may all be leak"),
}
_FIELDS = """\
##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth of distinct molecules around the position">
##INFO=<ID=INDEL_ALLELES,Number=2,Type=String,Description="REF and ALT of an indel that did not pass">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype of the main strain">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Reads weighed that have either allele; deep data are sampled">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Reads weighed that have each allele">
##FORMAT=<ID=ADF,Number=R,Type=Integer,Description="The same, on the forward strand">
##FORMAT=<ID=ADR,Number=R,Type=Integer,Description="The same, on the reverse strand">
"""


def _header(sample: str, genotypes: Sequence[Genotype]) -> Iterator[str]:
    yield f"##fileformat=VCFv4.2\n##source=readwhence {__version__}\n"
    for reference in (genotype.reference for genotype in genotypes):
        genome = " ".join(reference.name.split()).replace("\\", "\\\\").replace('"', '\\"')
        for name, length in zip(reference.contig_names, reference.contig_lengths, strict=True):
            yield f'##contig=<ID={name},length={length},assembly="{genome}">\n'
    yield from (f'##FILTER=<ID={name},Description="{meaning}">\n' for name, meaning in _FILTERS.values())
    yield f"{_FIELDS}#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{' '.join(sample.split())}\n"


def _records(genotype: Genotype) -> Iterator[str]:
    reference, variants = genotype.reference, genotype.variants
    letters, inserted = decode(reference.codes()), decode(genotype.inserted)
    contig_starts, is_indel = starts_of(reference.contig_lengths), ~genotype.is_snp
    starts = variants["position"] - is_indel  # an indel is written with the base before it
    contigs = np.searchsorted(contig_starts, starts, "right") - 1
    columns = (
        contigs,
        starts - contig_starts[contigs] + 1,
        starts,
        genotype.first_inserted[:-1],
        *(variants[field] for field in ("position", "deleted", "inserted", "filter", "depth")),
        np.floor(10 * variants["quality"].astype(float)) / 10,
        *variants["reads"].reshape(-1, 4).T,
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for contig, place, start, first, position, deleted, length, verdict, depth, quality, *reads in rows:
        ref, alt = letters[start : position + deleted], letters[start:position] + inserted[first : first + length]
        ref_forward, alt_forward, ref_reverse, alt_reverse = reads
        with_ref, with_alt = ref_forward + ref_reverse, alt_forward + alt_reverse
        info, fields = f"DP={depth}", "GT:DP:AD:ADF:ADR"
        values = f"{with_ref + with_alt}:{with_ref},{with_alt}:{ref_forward},{alt_forward}:{ref_reverse},{alt_reverse}"
        if verdict != PASS and deleted != length:
            # A program that ignores FILTER would apply the indel, and shift every later base against the consensus.
            info, ref, alt = f"{info};INDEL_ALLELES={ref},{alt}", ref[0], "."
            fields, values = "GT:DP", str(with_ref + with_alt)
        site = f"{reference.contig_names[contig]}\t{place}\t.\t{ref}\t{alt}\t{quality}\t{_FILTERS[verdict][0]}"
        yield f"{site}\t{info}\t{fields}\t{'1' if verdict == PASS else '.'}:{values}\n"


def vcf_text(sample: str, genotypes: Sequence[Genotype]) -> str:
    return "".join([*_header(sample, genotypes), *(line for genotype in genotypes for line in _records(genotype))])
