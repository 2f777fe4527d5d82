import bz2
import gzip
import lzma

import dnaio
import pytest
from mapping.samples import genbank

from readwhence.errors import InputError
from readwhence.formats.fasta import genome_name, read_fasta, write_fasta
from readwhence.simulate.genomes import random_genome

TEXT = b">one first\nACGTN\nRYAC\n>two\nGGCC\n"


def plain(contigs):
    return [(name, letters.tobytes().decode()) for name, letters in contigs]


@pytest.mark.parametrize(
    "content",
    [
        TEXT[:-1],
        TEXT.lower(),
        TEXT.replace(b"\n", b"\r\n"),
        TEXT.replace(b"\n", b"\r"),
        TEXT.replace(b"\n", b" \t\n\n"),
        TEXT.replace(b"AC\n>", b"AC>"),  # joined to a file with no final newline
        TEXT.replace(b"RYAC", b"  61 RY-AC") + b">empty\n",
        b"\xef\xbb\xbf\n" + TEXT,
        gzip.compress(TEXT[:9]) + gzip.compress(TEXT[9:]),
    ],
    ids=range(9),
)
def test_every_way_of_saving_gives_the_same_genome(tmp_path, content):
    (path := tmp_path / "my genome.fa").write_bytes(content)
    assert plain(read_fasta(path)) == [("one", "ACGTNRYAC"), ("two", "GGCC")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not FASTA"),
        (b"@read\nACGT\n+\nIIII\n", "genomes come before reads"),
        (b">only a name\n", "no sequence"),
        (TEXT + b">protein\nMEEPQ\n", "record 3: .*not a nucleotide"),
        (TEXT.decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(TEXT)[:-4], "cut short"),
    ],
    ids=range(6),
)
def test_refusals(tmp_path, content, message):
    (path := tmp_path / "genome.fa").write_bytes(content)
    with pytest.raises(InputError, match=rf"genome\.fa.*{message}"):
        read_fasta(path)


def test_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("readwhence.formats.fasta.MAX_GENOME_BASES", 1 << 20)
    (path := tmp_path / "genome.fa").write_bytes(b">c\n" + b"A" * (2 << 20))
    with pytest.raises(InputError, match="over the limit"):
        read_fasta(path)


@pytest.mark.parametrize("length", [3, 240, 1000])
def test_dnaio_reads_what_we_write(tmp_path, length):
    write_fasta(path := tmp_path / "genome.fa.gz", contigs := random_genome(length, contigs=3))
    with dnaio.open(path) as file:
        assert [(record.name, record.sequence) for record in file] == plain(contigs)


@pytest.mark.parametrize("name", ["K12", "E.coli", "GCF_000005845.2"])
@pytest.mark.parametrize("suffix", [".fa", ".FASTA", ".fna.gz", ".fsa_nt.gz"])
def test_names_lose_only_their_suffixes(name, suffix):
    assert genome_name(f"folder/{name}{suffix}") == name


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_genbank_gives_what_its_fasta_does(tmp_path, compress):
    contigs = {"NC_1.1": "ACGTN" * 31, "NC_2.4": "GGRCC"}
    (path := tmp_path / "genome.gb").write_bytes(compress(genbank(contigs).encode()))
    assert plain(read_fasta(path)) == list(contigs.items())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gtac\n//\n", "", "cut short"),
        ("gtac\n", "\n", "record 2: the GenBank record is damaged"),
        ("ORIGIN\n        1 gtac\n", "CONTIG      join(A.1:1..4)\n", "record 2: .*no sequence"),
    ],
)
def test_genbank_refusals(tmp_path, old, new, message):
    (path := tmp_path / "genome.gb").write_text(genbank({"a.1": "AAAA", "b.1": "GTAC"}).replace(old, new))
    with pytest.raises(InputError, match=message):
        read_fasta(path)


@pytest.mark.parametrize("compress", [lzma.compress, bz2.compress])
def test_damage_at_the_start_of_a_later_stream_is_seen(tmp_path, compress):
    (path := tmp_path / "genome.fa").write_bytes(compress(TEXT) + b"?" + compress(b">three\nAC\n")[1:])
    with pytest.raises(InputError, match="damaged"):
        read_fasta(path)
