"""True variants from whole-genome alignment, and the errors of a VCF against them."""

import re
from bisect import bisect
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from panel.cache import output_of
from xopen import xopen

from readwhence.formats.fasta import read_fasta

LONGEST_INDEL = 50
SHORTEST_ALIGNMENT = 5_000  # a shorter one is often between copies of a mobile element
FRAGMENT, REPEAT_IDENTITY = 400, 0.97
SAME_EVENT = (20, 300)  # variants this near each other may be two ways to write one haplotype


class Variant(NamedTuple):
    """A SNP, an insertion or a deletion, without an anchor base. Positions count along all contigs, from 0."""

    position: int
    ref: str
    alt: str

    @property
    def is_snp(self):
        return len(self.ref) == len(self.alt)


class Sequence:
    def __init__(self, path):
        contigs = read_fasta(path)
        self.path, self.text = path, "".join(contig.letters.tobytes().decode() for contig in contigs)
        starts = accumulate([0, *(len(contig.letters) for contig in contigs)])
        self.starts = {contig.name: start for contig, start in zip(contigs, starts, strict=False)}

    def repeats(self):
        """A flag for each base that is in a repeat longer than a fragment."""
        flags = np.zeros(len(self.text), bool)
        for row in alignments("-DP", "-xasm10", self.path, self.path):
            if int(row[10]) >= FRAGMENT and int(row[9]) >= REPEAT_IDENTITY * int(row[10]):
                for name, start, end in (row[0], *row[2:4]), (row[5], *row[7:9]):
                    flags[self.starts[name] + int(start) : self.starts[name] + int(end)] = True
        return flags

    def left_aligned(self, variant):
        position, ref, alt = variant
        while not variant.is_snp and position and self.text[position - 1] == (ref or alt)[-1]:
            position, ref, alt = position - 1, ref[-1:] + ref[:-1], alt[-1:] + alt[:-1]
        return Variant(position, ref, alt)

    def haplotype(self, variants, start, end):
        pieces = []
        for position, ref, alt in sorted(variants):
            pieces += [self.text[start:position], alt]
            start = position + len(ref)
        return "".join([*pieces, self.text[start:end]])


def alignments(*arguments):
    return [line.split("\t") for line in output_of("minimap2", "-t1", "-c", "--cs", *arguments).splitlines()]


class Truth(NamedTuple):
    reference: Sequence
    variants: list[Variant]
    is_scored: np.ndarray  # by position: just one long alignment covers it
    is_repeat: np.ndarray  # in either genome
    is_structural: np.ndarray  # beside a long gap; an indel there is just the rest of that gap's replacement
    in_sample: np.ndarray  # the sample's position that is aligned there, or -1

    def scores(self, variant):
        return self.is_scored[variant.position] and (variant.is_snp or not self.is_structural[variant.position])


def aligned_truth(sample_path, reference_path):
    sample, reference = Sequence(sample_path), Sequence(reference_path)
    covering, is_scored = np.zeros(len(reference.text), int), np.zeros(len(reference.text), bool)
    is_structural = np.zeros(len(reference.text), bool)
    is_repeat, is_repeat_in_sample, variants = reference.repeats(), sample.repeats(), []
    in_sample = np.full(len(reference.text), -1, np.int32)
    for row in alignments("-xasm10", "--secondary=no", reference_path, sample_path):
        at, is_long = reference.starts[row[5]] + int(row[7]), int(row[10]) >= SHORTEST_ALIGNMENT
        own = sample.starts[row[0]] + np.arange(int(row[2]), int(row[3]))[:: 1 if row[4] == "+" else -1]
        for operation, text in re.findall(r"([:*+-])(\w+)", row[-1].removeprefix("cs:Z:").upper()):
            ref, alt = {":": ("", ""), "*": (text[0], text[-1]), "+": ("", text), "-": (text, "")}[operation]
            matches = int(text) if operation == ":" else operation == "*"
            is_plain = max(len(ref), len(alt)) <= LONGEST_INDEL and "N" not in ref + alt
            is_repeat[at : at + matches] |= is_repeat_in_sample[own[:matches]]
            in_sample[at : at + matches] = own[:matches]
            end, own = at + max(matches, len(ref)), own[max(matches, len(alt)) :]
            is_structural[max(at - SAME_EVENT[0], 0) : end + SAME_EVENT[0]] |= not is_plain
            covering[at:end] += is_plain
            is_scored[at:end] |= is_long and is_plain
            if ref != alt and is_long and is_plain:
                variants.append(Variant(at, ref, alt))
            at = end
    return Truth(reference, variants, is_scored & (covering == 1), is_repeat, is_structural, in_sample)


def _split(position, ref, alt, cigar):
    """A record's SNPs and indels. freebayes gives a CIGAR for an allele that has several."""
    if not cigar:
        while len(ref) != len(alt) and min(len(ref), len(alt)) > 1 and ref[-1] == alt[-1]:
            ref, alt = ref[:-1], alt[:-1]
        cigar = f"{min(len(ref), len(alt))}M{abs(len(ref) - len(alt))}{'D' if len(ref) > len(alt) else 'I'}"
    for length, operation in ((int(length), operation) for length, operation in re.findall(r"(\d+)(\D)", cigar)):
        old, new = ref[: length * (operation != "I")], alt[: length * (operation != "D")]
        if len(old) == len(new):
            yield from (Variant(position + at, *pair) for at, pair in enumerate(zip(old, new, strict=True)))
        elif length <= LONGEST_INDEL:
            yield Variant(position, old, new)
        position, ref, alt = position + len(old), ref[len(old) :], alt[len(new) :]


def passing_variants(vcf, reference):
    """Each with its QUAL."""
    found = {}
    with xopen(vcf, threads=0) as lines:
        for row in (line.rstrip("\n").split("\t") for line in lines if not line.startswith("#")):
            if row[6] in ("PASS", ".") and (allele := row[9].partition(":")[0][-1]) not in "0.":
                cigars = re.search(r"CIGAR=([^;]*)", row[7])
                alt, cigar = row[4].split(",")[int(allele) - 1], cigars and cigars[1].split(",")[int(allele) - 1]
                for variant in _split(reference.starts[row[0]] + int(row[1]) - 1, row[3], alt, cigar):
                    if variant.ref != variant.alt and "N" not in variant.ref:
                        found[variant] = float(row[5])
    return found


def _events(variants, gap):
    event, end = [], 0
    for variant in sorted(variants):
        if event and variant.position > end + gap:
            yield event
            event = []
        event.append(variant)
        end = max(end, variant.position + len(variant.ref))
    if event:
        yield event


def errors(truth, calls):
    """The variants missed and the false calls. A stretch that is written otherwise, but reads the same, has none."""
    reference = truth.reference
    true, called = ({reference.left_aligned(each): each for each in some} for some in (truth.variants, calls))
    unmatched = true.keys() ^ called.keys()
    everything = sorted(true.keys() | called.keys())
    for gap in SAME_EVENT:
        for event in list(_events(unmatched, gap)):
            first, last = event[0].position - SAME_EVENT[0], event[-1].position + SAME_EVENT[0]
            around = everything[bisect(everything, (first,)) : bisect(everything, (last,))]
            of_truth, of_calls = ([some[each] for each in around if each in some] for some in (true, called))
            span = around[0].position, max(each.position + len(each.ref) for each in of_truth + of_calls)
            if reference.haplotype(of_truth, *span) == reference.haplotype(of_calls, *span):
                unmatched -= set(event)
    return tuple(
        [some[each] for each in sorted(unmatched) if each in some and truth.scores(some[each])]
        for some in (true, called)
    )
