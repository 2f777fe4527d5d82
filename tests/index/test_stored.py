import shutil
import zipfile
from pathlib import Path

import pytest
from index.kin import diverged, named
from mapping.samples import body, dna, mirrored, shotgun, substituted, write_fasta, write_fastq

from readwhence import InputError, build_index, open_database
from readwhence.index.relatives import lineages_around
from readwhence.index.stored import MAGIC

FIXTURES = Path(__file__).parents[1] / "fixtures"


def contents(database):
    def of(number):
        listed, whole = database.genomes[number], database.checked(number)
        counts = (listed.length, listed.known_length, listed.pieces, listed.contig_names, listed.contig_lengths)
        return *counts, whole.packed.tolist(), whole.ambiguous.tolist(), listed.sketch.tolist()

    return {name: of(number) for number, name in enumerate(database.names)}


def groups(database):
    return [named(database, database.lineages(species)) for species in range(len(database.species))]


@pytest.fixture
def folder(tmp_path, random):
    a = dna(random, 100_001)
    b, c = diverged(random, a, 0.0005), diverged(random, a, 0.0005)
    genomes = {
        "a": [a],
        "b": [mirrored(b[60_000:]) + "NNNNNNNNNNNNRY", "K" + b[:30_000] + dna(random, 501) + b[31_000:60_000], "AC"],
        "c": [c[:50_000] + c[49_000:50_000] + c[52_000:]],
        "d": [diverged(random, a, 0.01)],
        "e": [dna(random, 3000)],
    }
    for name, contigs in genomes.items():
        write_fasta(tmp_path / f"genomes/{name}.fa", {f"{name}_{n}": text for n, text in enumerate(contigs)})
    return tmp_path / "genomes"


def test_members_are_stored_once_and_rebuilt_exactly(folder, tmp_path):
    database = build_index(folder, tmp_path / "db")
    assert groups(database) == [[["a", "b", "c"], ["d"]], [["e"]]]
    assert contents(database) == contents(open_database(folder))
    assert (tmp_path / "db").stat().st_size < 0.28 * 203_000 + 4000
    assert sorted(path.name for path in tmp_path.iterdir()) == ["db", "genomes"]


@pytest.mark.parametrize("order", ["abcde", "bcdea"], ids=["same backbone", "new backbone"])
def test_adding_one_at_a_time_gives_the_same_index(folder, tmp_path, order):
    files = [folder / f"{name}.fa" for name in order]
    for file in files:
        added = build_index(file, tmp_path / "added.db", add=file != files[0], threads=1)
    build_index(files, tmp_path / "at_once.db", threads=3)
    assert contents(added) == contents(open_database(folder))
    assert (tmp_path / "added.db").read_bytes() == (tmp_path / "at_once.db").read_bytes()


def test_damage_anywhere_is_noticed(tmp_path):
    sound = (FIXTURES / "format2.db").read_bytes()
    for at in [*range(len(MAGIC), len(MAGIC) + 4), *range(30, len(sound), 23)]:
        (tmp_path / "db").write_bytes(sound[:at] + bytes([sound[at] ^ 2]) + sound[at + 1 :])
        with pytest.raises(InputError, match=r"damaged|newer"):
            contents(open_database(tmp_path / "db"))


def test_format_2_still_opens():
    database = open_database(FIXTURES / "format2.db")
    assert contents(database) == contents(open_database(FIXTURES / "format2.genomes.zip"))
    assert groups(database) == [[["backbone", "draft", "near"], ["far"]], [["other"]]]
    own, far = lineages_around(database, database.names.index("backbone"))
    assert [member.positions.tolist() for member in own.members()] == [[], [7000], [1000, 2000]]
    assert far.backbone.positions.tolist() == list(range(50, 10_000, 100))


def test_members_map_as_their_files_do(cli, tmp_path, random):
    with zipfile.ZipFile(archive := FIXTURES / "format2.genomes.zip") as genomes:
        near = genomes.read("near.fa").decode().split()[1]
    reads = write_fastq(tmp_path / "r.fq", shotgun(random, substituted(near, [500]), 200))
    assert body(cli("map", FIXTURES / "format2.db", reads).out) == body(cli("map", archive, reads).out)


def test_adding_upgrades_format_1(cli, tmp_path, random):
    old, new = FIXTURES / "format1.db", Path(shutil.copy(FIXTURES / "format1.db", tmp_path))
    cli("index", "--add", "-o", new)
    assert new.read_bytes().startswith(MAGIC + b"\2")
    assert contents(open_database(new)) == contents(open_database(old))
    for index in (old, new):
        members = [each for lineage in lineages_around(open_database(index), 0) for each in lineage.members()]
        assert [member.positions.tolist() for member in members] == [[], [450, 550]]
    reads = write_fastq(tmp_path / "r.fq", shotgun(random, (FIXTURES / "beta.fasta").read_text().split()[1][:1000], 50))
    assert body(cli("map", new, reads).out) == body(cli("map", old, reads).out)
