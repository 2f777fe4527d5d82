"""Small genomes and reads with a known truth, and plain checks of alignments."""

import re
import shutil
import subprocess
import textwrap

import pysam
import pytest

_COMPLEMENTS = str.maketrans("ACGTRYKMBVDH", "TGCAYRMKVBHD")


def dna(random, length):
    return "".join(random.choices("ACGT", k=length))


def mirrored(letters):
    return letters.translate(_COMPLEMENTS)[::-1]


def substituted(letters, places):
    changed = list(letters)
    for place in places:
        changed[place] = "CGTA"["ACGT".index(changed[place])]
    return "".join(changed)


def noisy(random, letters, substitutions=0.01, indels=0.004):
    def call(letter):
        draw = random.random()
        if draw < indels:
            return random.choice(["", letter + dna(random, 1)])
        return random.choice("ACGT".replace(letter, "")) if draw < indels + substitutions else letter

    return "".join(map(call, letters))


def shotgun(random, genome, count, length=150, **errors):
    """Reads from both strands, named `r<number>_<start>`."""
    starts = [random.randrange(len(genome) - length) for _ in range(count)]
    return {
        f"r{number}_{start}": (mirrored if number % 2 else str)(noisy(random, genome[start : start + length], **errors))
        for number, start in enumerate(starts)
    }


def write_fasta(path, contigs):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f">{name}\n{letters}\n" for name, letters in contigs.items()))
    return path


def genbank(contigs, definition="A genome."):
    def record(name, letters):
        lines = (
            f"{at + 1:9} {' '.join(textwrap.wrap(letters[at : at + 60].lower(), 10))}\n"
            for at in range(0, len(letters), 60)
        )
        return (
            f"LOCUS       {name.split('.')[0]:16} {len(letters):11} bp    DNA     circular BCT 01-JAN-2020\n"
            f"DEFINITION  {definition}\nVERSION     {name}\nFEATURES             Location/Qualifiers\n"
            f"     source          1..{len(letters)}\nORIGIN\n{''.join(lines)}//\n"
        )

    return "".join(record(name, letters) for name, letters in contigs.items())


def write_fastq(path, reads, quality="?"):
    path.write_text("".join(f"@{name}\n{read}\n+\n{quality * len(read)}\n" for name, read in reads.items()))
    return path


def write_unaligned(path, reads, tags=(), header=None):
    """A BAM whose reads have no qualities."""
    with pysam.AlignmentFile(path, "wb", header=header or {"HD": {"VN": "1.6"}}) as file:
        for name, letters in reads.items():
            record = pysam.AlignedSegment()
            record.query_name, record.query_sequence, record.flag = name, letters, 4
            record.set_tags(list(tags))
            file.write(record)
    return path


def records_of(path):
    with pysam.AlignmentFile(path, check_sq=False) as file:
        return list(file)


def primaries(records):
    return [record for record in records if not record.flag & 0x900]


def body(sam):
    return [line for line in sam.splitlines() if not line.startswith("@")]


def samtools(*arguments):
    if not shutil.which("samtools"):
        pytest.skip("samtools is not on PATH")
    return subprocess.run(["samtools", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def check_alignment(record, contig):
    """The CIGAR is sound, and NM and MD follow the SAM specification, in which only A, C, G and T can match."""
    assert re.fullmatch(r"(\d+S)?\d+M((\d+[ID])+\d+M)*(\d+S)?", record.cigarstring), record.query_name
    assert all(length for _, length in record.cigartuples)
    assert record.infer_query_length() == record.query_length
    assert 0 <= record.reference_start < record.reference_end <= len(contig)
    read, row, place = record.query_sequence, 0, record.reference_start
    edits, matching, md = 0, 0, []
    for operation, length in record.cigartuples:
        if operation == pysam.CMATCH:
            for base, letter in zip(read[row : row + length], contig[place : place + length].upper(), strict=True):
                if base == letter and base in "ACGT":
                    matching += 1
                else:
                    md.append(f"{matching}{letter}")
                    edits, matching = edits + 1, 0
        elif operation == pysam.CDEL:
            md.append(f"{matching}^{contig[place : place + length].upper()}")
            matching = 0
        edits += length * (operation in (pysam.CINS, pysam.CDEL))
        row += length * (operation != pysam.CDEL)
        place += length * (operation in (pysam.CMATCH, pysam.CDEL))
    assert (record.get_tag("NM"), record.get_tag("MD")) == (edits, f"{''.join(md)}{matching}"), record.query_name


def check_records(records, contigs, *mates):
    """Every read has one primary record, in order and unchanged, and every alignment is sound."""
    given = [(name, reads[name].upper()) for name in mates[0] for reads in mates]
    assert [
        (record.query_name, (mirrored if record.is_reverse else str)(record.query_sequence or ""))
        for record in primaries(records)
    ] == given
    for record in records:
        if record.is_mapped:
            check_alignment(record, contigs[record.reference_name])
            assert record.flag & 0x900 or 0 <= record.get_tag("gq") < 1000
