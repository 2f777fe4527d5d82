"""Genomes as people download them."""

import shutil
from random import Random

import pytest
from mapping.samples import dna, genbank, substituted, write_fasta

from readwhence.errors import InputError
from readwhence.formats.fasta import read_fasta
from readwhence.index.building import build_index
from readwhence.index.database import open_database


def contents(database):
    return {genome.name: genome.contig_names for genome in database.genomes}


def write_files(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def download(tmp_path, genome):
    """An NCBI Datasets package: one assembly in both formats, one as GenBank, and one by chromosome."""
    genes = f">lcl|gene\n{genome[:300]}\n"
    data = {
        "dataset_catalog.json": "{}",
        "assembly_data_report.jsonl": "{}",
        "GCF_000000001.1/GCF_000000001.1_ASM1v1_genomic.fna": f">NC_1.1\n{genome[:2000]}\n",
        "GCF_000000001.1/genomic.gbff": genbank({"NC_1.1": genome[:2000]}),
        "GCF_000000001.1/genomic.gff": "##gff-version 3\n",
        "GCF_000000001.1/cds_from_genomic.fna": genes,
        "GCF_000000001.1/rna.fna": genes,
        "GCF_000000001.1/gene.fna": genes,
        "GCF_000000001.1/protein.faa": ">p\nMEEPQ\n",
        "GCF_000000002.1/genomic.gbff": genbank({"NC_2.1": genome[2000:4000], "NC_3.1": genome[4000:4500]}),
        "GCF_000000003.2/chrI.fna": f">NC_4.1\n{genome[5000:7000]}\n",
        "GCF_000000003.2/chrII.fna": f">NC_5.1\n{genome[7000:9000]}\n",
    }
    write_files(tmp_path / "download/ncbi_dataset/data", data)
    write_files(tmp_path / "download", {"README.md": "NCBI", "md5sum.txt": ""})
    shutil.make_archive(tmp_path / "ncbi_dataset", "zip", tmp_path / "download")
    return tmp_path


@pytest.mark.parametrize(
    "path", ["ncbi_dataset.zip", "download", "download/ncbi_dataset", "download/ncbi_dataset/data"]
)
def test_ncbi_datasets(download, path):
    for database in open_database(download / path), build_index(download / path, download / "db"):
        assert contents(database) == {
            "GCF_000000001.1_ASM1v1_genomic": ["NC_1.1"],
            "GCF_000000002.1": ["NC_2.1", "NC_3.1"],
            "GCF_000000003.2": ["NC_4.1", "NC_5.1"],
        }
        genes, twice = database.warnings
        assert genes.endswith("cds_from_genomic.fna, gene.fna, protein.faa, rna.fna.")
        assert twice.endswith("the same assembly: genomic.gbff.")


def test_a_damaged_zip_is_refused(cli, download):
    archive = download / "ncbi_dataset.zip"
    sound = archive.read_bytes()
    at = sound.index(b"chrI.fna") + 100
    for content in sound[:-30], sound[:at] + bytes(20) + sound[at + 20 :]:
        archive.write_bytes(content)
        assert "ncbi_dataset.zip" in cli("index", archive, "-o", download / "db", code=1).err
    assert not (download / "db").exists()


def test_every_file_of_a_folder_is_read_or_named(cli, tmp_path, genome):
    fasta = f">c\n{genome[:500]}\n"
    read = {"a.fa": fasta, "b.gbk": genbank({"b.1": genome[:500]}), "GCF_000000001.1_A_genomic.fna": fasta}
    doubtful = ["a.gbk", "GCF_000000001.1_A_cds_from_genomic.fna", "GCF_000000001.1_A_rna_from_genomic.fna", "c.txt"]
    companions = ["a.fa.fai", "._a.fa", "README.md"]
    folder = write_files(tmp_path / "genomes", read | dict.fromkeys([*doubtful, *companions, "more/d.fa"], fasta))
    said = cli("index", folder, "-o", tmp_path / "db").err
    assert open_database(tmp_path / "db").names == ["GCF_000000001.1_A_genomic", "a", "b"]
    assert all(name in said for name in [*doubtful, *companions, "more"])
    warnings = " ".join(open_database(folder).warnings)
    assert [name for name in [*doubtful, *companions, "more"] if name in warnings] == [*doubtful, "more"]


def test_gene_files_are_read_only_if_named_alone(tmp_path, genome):
    files = [write_fasta(tmp_path / name, {"c": genome[:500]}) for name in ("x_genomic.fna", "x_cds_from_genomic.fna")]
    assert build_index(files, tmp_path / "db").names == ["x_genomic"]
    assert open_database(files[1]).names == ["x_cds_from_genomic"]
    files[0].unlink()
    with pytest.raises(InputError, match="no FASTA or GenBank file"):
        open_database(tmp_path)


def test_each_record(cli, tmp_path, genome):
    fasta = write_fasta(tmp_path / "all.fa", {"one virus": genome[:900], "gi|2|ref|NC_2.1|": genome[:800]})
    cli("index", fasta, "-o", tmp_path / "db", "--each-record")
    indexed = open_database(tmp_path / "db").genomes
    assert [(genome.name, genome.length) for genome in indexed] == [("one", 900), ("gi_2_ref_NC_2.1", 800)]
    before = (tmp_path / "db").read_bytes()
    assert (
        "two genomes are named one" in cli("index", fasta, "-o", tmp_path / "db", "--each-record", "--add", code=1).err
    )
    assert (tmp_path / "db").read_bytes() == before


def unrelated(*headers, length=3000):
    return {header: dna(Random(header), length) for header in headers}


def strains(count, length):
    random = Random(2)
    parent = dna(random, length)
    return {f"s{n}": substituted(parent, random.sample(range(length), length // 100)) for n in range(count)}


def avoiding_cg(length):
    return dna(Random(3), length).replace("CGA", "GCA").replace("CGT", "GCT")


SEVERAL = {
    "two strains": lambda: strains(2, 30_000),
    "many viruses of one species": lambda: strains(200, 2000),
    "complete genomes": lambda: unrelated("a Phage T4, complete genome", "b Phage T7, complete genome"),
    "species": lambda: unrelated("NZ_AB01000001.1 Vibrio cholerae c1", "NZ_CD01000001.1 Listeria innocua c1"),
    "composition": lambda: {"a": dna(Random(1), 500_000), "b": avoiding_cg(500_000)},
}
ONE = {
    "draft": lambda: unrelated(*(f"NODE_{n} length 3000" for n in range(50))),
    "plasmids": lambda: unrelated(
        "NC_000001.1 Escherichia coli K, complete genome", "NC_000002.1 Shigella sonnei plasmid pA, complete genome"
    ),
    "phage": lambda: (
        unrelated("NC_000001.1 Escherichia coli K, complete genome", length=100_000)
        | unrelated("NC_000002.1 Escherichia phage P1, complete genome")
    ),
    "two chromosomes": lambda: unrelated(
        *(f"NC_00000{len(n)}.1 Vibrio cholerae chromosome {n}, complete genome" for n in ("I", "II")), length=500_000
    ),
    "segments": lambda: unrelated(*(f"NC_00000{n}.1 Influenza A virus segment {n}, complete genome" for n in range(8))),
    "RNAs": lambda: unrelated(*(f"NC_00000{n}.1 Brome mosaic virus RNA{n}, complete genome" for n in range(3))),
    "host with repeats": lambda: {
        header: letters + dna(Random(0), 1000) * 20
        for header, letters in unrelated(
            *(f"NC_00000{n}.1 Homo sapiens chromosome {n}" for n in range(5)),
            "NC_012920.1 Homo sapiens mitochondrion, complete genome",
            length=20_000,
        ).items()
    },
}


@pytest.mark.parametrize("case", SEVERAL)
def test_a_file_of_several_genomes_is_refused(cli, tmp_path, case):
    fasta = write_fasta(tmp_path / "all.fa", records := SEVERAL[case]())
    assert "--each-record" in cli("index", fasta, "-o", tmp_path / "db", code=1).err
    with pytest.raises(InputError, match=r"all\.fa: the file holds several genomes"):
        open_database(tmp_path)
    assert len(build_index(fasta, tmp_path / "records.db", each_record=True).names) == len(records)
    assert build_index(fasta, tmp_path / "file.db", each_file=True).names == ["all"]


@pytest.mark.parametrize("case", ONE)
def test_the_records_of_one_genome_are_not_refused(tmp_path, case):
    (genome,) = open_database(write_fasta(tmp_path / "one.fa", records := ONE[case]())).genomes
    assert len(genome.contig_names) == len(records)


@pytest.mark.parametrize("pair", [("Hp_G27", "Hp_ELS37"), ("Hp_G27", "Strep_mitis")])
def test_real_genomes_pass_alone_and_not_together(tmp_path, real_data, pair):
    assert len(open_database(real_data / "panel").names) == len(list((real_data / "panel").iterdir()))
    both = {name: read_fasta(real_data / f"panel/{name}.fasta.gz")[0].letters.tobytes().decode() for name in pair}
    with pytest.raises(InputError, match="several genomes"):
        open_database(write_fasta(tmp_path / "both.fa", both))
