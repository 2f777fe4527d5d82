"""Genomes in FASTA files. One file is one genome, named by the file."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xopen import xopen

from readwhence.engine.arrays import Bytes
from readwhence.engine.dna import byte_table
from readwhence.errors import InputError
from readwhence.formats.staging import PathName
from readwhence.formats.stream import BYTE_ORDER_MARK, UTF16, UTF16_MARKS, decompressing

MAX_GENOME_BASES = 500_000_000

_COMPRESSED = r"(\.(gz|bgz|bz2|xz|zst))?$"
_SUFFIXES = re.compile(r"\.(fa|fasta|fna|fas|fsa|fsa_nt|seq)" + _COMPRESSED, re.IGNORECASE)
_ANY_SUFFIXES = re.compile(r"(\.[a-z]+|\.fsa_nt)?" + _COMPRESSED, re.IGNORECASE)
_HEADER = re.compile(rb"[^\r\n]*")
_LAYOUT = b" \t\r\n0123456789-*"  # and alignment gaps, which are no part of the sequence
_NOT_A_BASE = 0
_UPPER_CASE = byte_table(b"ACGTUMRWSYKVHDBNX", b"ACGTTMRWSYKVHDBNN", _NOT_A_BASE).tobytes()
_LINE_WIDTH = 80


class Contig(NamedTuple):
    name: str
    letters: Bytes  # upper-case IUPAC


def genome_name(path: PathName) -> str:
    """The file's name without its suffixes. Dots before those stay, as in GCF_000005845.2."""
    return _ANY_SUFFIXES.sub("", Path(path).name, count=1) or Path(path).name


def genome_files(paths: Iterable[PathName]) -> list[Path]:
    """The files named, with each folder replaced by the FASTA files in it."""
    files = []
    for path in map(Path, paths):
        inside = [path]
        if path.is_dir():
            inside = sorted(file for file in path.iterdir() if _SUFFIXES.search(file.name) and file.name[0] != ".")
        if not inside:
            raise InputError("the folder holds no FASTA file", "Name them *.fasta, *.fa or *.fna.", file=path)
        files += inside
    return files


def read_fasta(path: PathName) -> list[Contig]:
    """The contigs that hold any bases."""
    remedy = "Give a genome as nucleotide FASTA; on the command line, genomes come before reads."
    with decompressing(path), Path(path).open("rb") as raw, xopen(raw, "rb", threads=0) as file:
        text = file.read(1 << 16).removeprefix(BYTE_ORDER_MARK).lstrip()
        if text.startswith(UTF16_MARKS):
            raise InputError(*UTF16, file=path)
        if not text.startswith(b">"):
            raise InputError("not FASTA: the file must start with >", remedy, file=path)
        text += b"".join(islice(iter(partial(file.read, 1 << 20), b""), MAX_GENOME_BASES >> 20))
        if file.read(1):
            cause = f"the genome is over the limit of {MAX_GENOME_BASES // 10**6} MB of FASTA"
            raise InputError(cause, "Give each microbial genome a file of its own.", file=path)
    contigs, start, record = [], 0, 0
    while start < len(text):
        header = _HEADER.match(text, start + 1)
        assert header
        start, record = text.find(b">", header.end()) % (len(text) + 1), record + 1
        letters = text[header.end() : start].translate(_UPPER_CASE, _LAYOUT)
        if _NOT_A_BASE in letters:
            raise InputError("the sequence holds a letter that is not a nucleotide", remedy, file=path, record=record)
        words = header[0].decode(errors="replace").split()
        if letters:
            contigs.append(Contig(words[0] if words else f"contig_{record}", np.frombuffer(letters, np.uint8)))
    if not contigs:
        raise InputError("the file holds no sequence", remedy, file=path)
    return contigs


def write_fasta(path: PathName, contigs: Iterable[Contig]) -> None:
    with xopen(path, "wb", threads=0) as file:
        for name, letters in contigs:
            lines = np.insert(letters, np.arange(_LINE_WIDTH, len(letters), _LINE_WIDTH), ord("\n"))
            file.write(b">%b\n%b\n" % (name.encode(), lines.tobytes()))
