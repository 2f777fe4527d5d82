"""Genome sequences: FASTA, and for reading also GenBank."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BufferedReader, BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from xopen import xopen

from readwhence.engine.arrays import Bytes
from readwhence.engine.dna import byte_table
from readwhence.errors import InputError
from readwhence.formats.compression import decompressed
from readwhence.formats.staging import PathName
from readwhence.formats.stream import BYTE_ORDER_MARK, RECOPY, UTF16, UTF16_MARKS, decompressing

MAX_GENOME_BASES = 500_000_000

COMPRESSED = r"(\.(gz|bgz|bz2|xz|zst))?$"
_ANY_SUFFIXES = re.compile(r"(\.[a-z]+|\.fsa_nt)?" + COMPRESSED, re.IGNORECASE)
_HEADER = re.compile(rb"[^\r\n]*")
_LAYOUT = b" \t\r\n0123456789-*"  # and alignment gaps, which are no part of the sequence
_NOT_A_BASE = 0
_UPPER_CASE = byte_table(b"ACGTUMRWSYKVHDBNX", b"ACGTTMRWSYKVHDBNN", _NOT_A_BASE).tobytes()
_LINE_WIDTH = 80
_GENBANK_START = b"LOCUS"
_REMEDY = "Give a genome as nucleotide FASTA or GenBank; on the command line, genomes come before reads."


class Contig(NamedTuple):
    name: str
    letters: Bytes  # upper-case IUPAC


class SequenceRecord(NamedTuple):
    name: str
    description: str
    letters: Bytes


class GenomeFile(NamedTuple):
    """A file, or a member of a zip archive."""

    path: Path  # for a member, as if the archive were a folder
    on_disk: Path
    open: Callable[[], Any]  # for reading bytes

    @classmethod
    def at(cls, path: Path) -> "GenomeFile":
        return cls(path, path, partial(path.open, "rb", buffering=0))


def genome_name(path: PathName) -> str:
    """The file's name without its suffixes. Dots before those stay, as in GCF_000005845.2."""
    return _ANY_SUFFIXES.sub("", Path(path).name, count=1) or Path(path).name


def _read_text(file: GenomeFile) -> bytes:
    with decompressing(file.path), BufferedReader(file.open()) as raw, decompressed(raw) as content:
        text = content.read(1 << 16).removeprefix(BYTE_ORDER_MARK).lstrip()
        if text.startswith(UTF16_MARKS):
            raise InputError(*UTF16, file=file.path)
        if not text.startswith((b">", _GENBANK_START)):
            raise InputError("not FASTA or GenBank: the file must start with > or LOCUS", _REMEDY, file=file.path)
        text += b"".join(islice(iter(partial(content.read, 1 << 20), b""), MAX_GENOME_BASES >> 20))
        if content.read(1):
            cause = f"the file is over the limit of {MAX_GENOME_BASES // 10**6} MB"
            raise InputError(cause, "Give each microbial genome a file of its own.", file=file.path)
    return text


def _fasta_entries(text: bytes) -> Iterator[tuple[str, bytes]]:
    start = 0
    while start < len(text):
        header = _HEADER.match(text, start + 1)
        assert header
        start = text.find(b">", header.end()) % (len(text) + 1)
        yield header[0].decode(errors="replace"), text[header.end() : start]


def _genbank_entries(text: bytes, path: Path) -> Iterator[tuple[str, bytes]]:
    """Each record with the header that NCBI gives it in FASTA: its accession and version, then its definition."""
    import gb_io

    if not text.rstrip().endswith(b"//"):
        raise InputError("the GenBank file is cut short: it must end with //", RECOPY, file=path)
    number = 0
    try:
        for number, record in enumerate(gb_io.iter(BytesIO(text.decode(errors="replace").encode())), 1):
            if not record.sequence:
                remedy = "Download it as GenBank (full), or as FASTA."
                raise InputError("the record has annotation, but no sequence", remedy, file=path, record=number)
            name = record.version or record.name or f"contig_{number}"
            yield f"{name} {record.definition or ''}", bytes(record.sequence)
    except RuntimeError as error:
        cause = f"the GenBank record is damaged ({str(error).splitlines()[0][:100]})"
        raise InputError(cause, "Give the genome as FASTA.", file=path, record=number + 1) from error


def read_records(file: GenomeFile) -> list[SequenceRecord]:
    """The records of a FASTA or GenBank file that hold any bases."""
    try:
        text = _read_text(file)
    except (BadZipFile, RuntimeError) as error:  # the latter for a password, or a method that Python lacks
        raise InputError(f"cannot read this from its archive ({error})", "Unzip it first.", file=file.path) from error
    entries = _genbank_entries(text, file.path) if text.startswith(_GENBANK_START) else _fasta_entries(text)
    records = []
    for number, (header, sequence) in enumerate(entries, 1):
        letters = sequence.translate(_UPPER_CASE, _LAYOUT)
        if _NOT_A_BASE in letters:
            cause = "the sequence holds a letter that is not a nucleotide"
            raise InputError(cause, _REMEDY, file=file.path, record=number)
        name, *words = header.split() or [f"contig_{number}"]
        if letters:
            records.append(SequenceRecord(name, " ".join(words), np.frombuffer(letters, np.uint8)))
    if not records:
        raise InputError("the file holds no sequence", _REMEDY, file=file.path)
    return records


def read_fasta(path: PathName) -> list[Contig]:
    return [Contig(record.name, record.letters) for record in read_records(GenomeFile.at(Path(path)))]


def fasta_text(contig: Contig) -> bytes:
    lines = np.insert(contig.letters, np.arange(_LINE_WIDTH, len(contig.letters), _LINE_WIDTH), ord("\n"))
    return b">%b\n%b\n" % (contig.name.encode(errors="replace"), lines.tobytes())


def write_fasta(path: PathName, contigs: Iterable[Contig]) -> None:
    with xopen(path, "wb", threads=0) as file:
        file.writelines(map(fasta_text, contigs))
