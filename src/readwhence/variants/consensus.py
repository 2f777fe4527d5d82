"""A strain's own sequence: its reference with its variants, and N wherever the base is not known."""

import numpy as np

from readwhence.engine.arrays import ranges, starts_of
from readwhence.engine.dna import LETTERS, N
from readwhence.formats.fasta import Contig
from readwhence.variants.genotype import PASS, Genotype


def consensus(genotype: Genotype) -> list[Contig]:
    reference, is_known = genotype.reference, genotype.unpacked(genotype.known)
    codes, (positions, bases) = reference.codes(), genotype.snps(PASS)
    codes[positions] = bases
    codes[~is_known] = N

    is_indel = ~genotype.is_snp & (genotype.variants["filter"] == PASS)
    positions, deleted, inserted = (
        genotype.variants[field][is_indel].astype(np.int64) for field in ("position", "deleted", "inserted")
    )
    bases = genotype.inserted[ranges(genotype.first_inserted[:-1][is_indel], inserted)]
    bases = np.where(np.repeat(is_known[positions - 1], inserted), bases, N)
    codes = np.insert(codes, np.repeat(positions, inserted), bases)
    codes = np.delete(codes, ranges(positions + np.cumsum(inserted), deleted))

    ends = np.cumsum(reference.contig_lengths)
    ends += starts_of(inserted - deleted)[np.searchsorted(positions, ends)]
    return list(map(Contig, reference.contig_names, np.split(LETTERS.take(codes), ends[:-1])))
