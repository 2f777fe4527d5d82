"""Every command keeps every record, whatever the threads, and keeps nothing after damage late in its input."""

import gzip
import random
import subprocess
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from demux.pools import SHEET, read_bam, write_sheet

import readwhence
from readwhence.formats.fasta import write_fasta
from readwhence.simulate.genomes import mutate, random_genome

COMMANDS = ["demux", "deml", "map", "strains", "run"]
CLUSTERS = 1500
QUALITIES = [chr(33 + quality) for quality in range(94)]


def records_in(text):
    lines = text.splitlines(keepends=True)
    return [b"".join(lines[first : first + 4]) for first in range(0, len(lines), 4)]


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Lower case, dots, empty and low-complexity reads, every quality, and indices of no sample."""
    folder, generator = tmp_path_factory.mktemp("my pool"), random.Random(0)
    genome = random_genome(20_000)
    write_fasta(folder / "a.fasta", genome)
    write_fasta(folder / "b.fasta", mutate(genome, 40)[0])
    write_sheet(folder / "sheet.csv")
    rows = (f"{i7}\t{i5}\t{name}\n" for name, (i7, i5) in SHEET.items())
    (folder / "index.txt").write_text("#Index1\tIndex2\tName\n" + "".join(rows))
    letters, texts = genome[0].letters.tobytes().decode(), dict.fromkeys(["r1", "r2", "i1", "i2"], "")
    for number in range(CLUSTERS):
        start = generator.randrange(len(letters) - 300)
        first = letters[start : start + 80]
        second = letters[start + 200 : start + 280][::-1].translate(str.maketrans("ACGT", "TGCA"))
        first = {0: "", 1: first.lower(), 2: "." + first[1:], 3: "G" * 80, 4: "AC" * 40}.get(number % 20, first)
        indices = generator.choice([*SHEET.values(), ("ACGTACGT", "CATGTCAG"), ("NNNNNNNN", "GGGGGGGG")])
        for mate, (read, bases) in enumerate(zip(texts, (first, second, *indices), strict=True), 1):
            qualities = generator.choices(QUALITIES, k=len(bases)) if number % 3 == 0 else "I" * len(bases)
            texts[read] += f"@SRR1.{number} {mate} length={len(bases)}\n{bases}\n+\n{''.join(qualities)}\n"
    for read, text in texts.items():
        (folder / f"{read}.fq").write_text(text)
    return folder


@pytest.fixture
def start(cli, pool, monkeypatch):
    monkeypatch.setattr("readwhence.formats.records.CHUNK_BYTES", 20_000)

    def call(command, out, threads, *, r2=pool / "r2.fq", code=0):
        out.mkdir()
        r1, i1, i2 = (pool / f"{read}.fq" for read in ("r1", "i1", "i2"))
        pooled = ["--sheet", pool / "sheet.csv", "--r1", r1, "--r2", r2, "--i1", i1, "--i2", i2, "-o", out]
        arguments = {
            "demux": pooled,
            "deml": ["-i", pool / "index.txt", "-f", r1, "-r", r2, "-if1", i1, "-if2", i2, "-o", out / "run"],
            "map": [pool, r1, r2, "-o", out / "reads.bam"],
            "strains": [pool, r1, r2, "--evidence", "-o", out],
            "run": [*pooled, "--db", pool, "--evidence"],
        }
        return cli(command, *arguments[command], "-t", threads, code=code)

    return call


def contents(folder):
    """Less what names the command line or the folder."""
    found = {}
    for path in folder.rglob("*.*"):
        if path.suffix == ".bam":
            content = [record.to_string() for record in read_bam(path)[1]]
        else:
            content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            content = content.replace(bytes(folder), b"")
        found[str(path.relative_to(folder))] = content
    return found


@pytest.mark.parametrize("command", COMMANDS)
def test_every_record_is_found_once_with_any_threads(start, pool, tmp_path, command):
    for threads in "128":
        start(command, tmp_path / threads, threads)
    one, two, eight = (contents(tmp_path / threads) for threads in "128")
    assert one == two == eight
    given = {read: records_in((pool / f"{read}.fq").read_bytes()) for read in ("r1", "r2", "i1", "i2")}
    names = [f"SRR1.{number}" for number in range(CLUSTERS)]
    if command == "map":
        records = [row for row in read_bam(tmp_path / "1/reads.bam")[1] if not row.flag & 0x900]
        found = [(r.query_name, r.get_forward_sequence() or "", list(r.get_forward_qualities() or [])) for r in records]
        mates = (record.decode().split("\n") for pair in zip(given["r1"], given["r2"], strict=True) for record in pair)
        assert found == [
            (header[1:].split()[0], bases.upper().replace(".", "N"), list(map(QUALITIES.index, qualities)))
            for header, bases, _, qualities, _ in mates
        ]
    elif command == "strains":
        lines = one["evidence/assignments.tsv.gz"].decode().splitlines()[1:]
        assert [line.split("\t")[0] for line in lines] == names
        own = Counter(records_in(one["evidence/a_R1.fastq.gz"]))
        assert own.total() > CLUSTERS / 2 and own <= Counter(given["r1"])
    else:
        for read, records in given.items():
            texts = [text for name, text in one.items() if f"_{read}." in name.lower() and "evidence" not in name]
            assert Counter(records_in(b"".join(texts))) == Counter(records)


DAMAGE = {
    "cut record": (lambda records: b"".join(records)[:-30], f"record {CLUSTERS}"),
    "short file": (lambda records: b"".join(records[:-1]), f"record {CLUSTERS}"),
    "long file": (lambda records: b"".join([*records, records[0]]), "goes on"),
    "out of step": (lambda records: b"".join([*records[:-2], records[-1], records[-2]]), f"record {CLUSTERS - 1}"),
    "checksum": (lambda records: gzip.compress(b"".join(records))[:-8] + bytes(8), "damaged"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("command", COMMANDS)
def test_damage_in_the_last_batch_leaves_nothing(start, pool, tmp_path, command, damage):
    spoil, place = DAMAGE[damage]
    (mates := tmp_path / "mates.fq").write_bytes(spoil(records_in((pool / "r2.fq").read_bytes())))
    message = start(command, tmp_path / "out", 8, r2=mates, code=1).err
    assert "mates.fq" in message and place in message
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize("command", COMMANDS)
def test_mates_from_process_substitution(start, pool, tmp_path, command):
    start(command, tmp_path / "file", 2)
    with subprocess.Popen(["gzip", "-c", pool / "r2.fq"], stdout=subprocess.PIPE) as feeder:
        start(command, tmp_path / "pipe", 2, r2=f"/dev/fd/{feeder.stdout.fileno()}")
    from_file, from_pipe = (
        {name: content for name, content in contents(tmp_path / way).items() if name.endswith((".gz", ".bam", ".tsv"))}
        for way in ("file", "pipe")
    )
    assert from_file and from_file == from_pipe


def test_the_api_leaves_no_descriptor_open_after_a_failure(pool, tmp_path):
    (cut := tmp_path / "cut.fq").write_bytes((pool / "r2.fq").read_bytes()[:-30])
    files = readwhence.FileSet(pool / "r1.fq", cut, pool / "i1.fq", pool / "i2.fq")
    calls = [
        partial(readwhence.demultiplex, readwhence.DemuxSettings(pool / "sheet.csv", [files])),
        partial(readwhence.map_reads, pool, pool / "r1.fq", cut),
        partial(readwhence.call_strains, pool, pool / "r1.fq", cut),
    ]
    before = set(Path("/dev/fd").iterdir())
    for call in calls:
        with pytest.raises(readwhence.InputError) as raised:  # which keeps the failed call's frames alive
            call(output=tmp_path / "out", threads=2)
        assert raised.value.file == str(cut) and len(set(Path("/dev/fd").iterdir())) <= len(before)


def test_a_bam_with_a_changed_byte_is_refused(start, cli, pool, tmp_path):
    start("map", tmp_path / "sound", 1)
    whole = (tmp_path / "sound/reads.bam").read_bytes()
    for at in (100, len(whole) // 2, len(whole) - 34):  # the last is in a checksum
        (tmp_path / "bad.bam").write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        assert "bad.bam" in cli("map", pool, tmp_path / "bad.bam", "-o", tmp_path / "out.bam", code=1).err
        assert not (tmp_path / "out.bam").exists()


def test_swapped_sheets_and_reads_are_named(cli, pool, tmp_path):
    reads, out = pool / "r1.fq", tmp_path / "out"
    for arguments in (
        ["demux", "--sheet", reads, "--r1", pool / "sheet.csv"],
        ["deml", "-i", reads, "-f", pool / "index.txt", "-if1", pool / "i1.fq"],
        ["strains", reads, pool / "a.fasta"],
        ["run", "--samples", reads, "--db", pool],
    ):
        assert "r1.fq" in cli(*arguments, "-o", out, code=1).err
    assert not list(tmp_path.iterdir())


def test_genomes_past_the_limit_for_mapping(start, tmp_path, monkeypatch):
    monkeypatch.setattr("readwhence.mapping.reference.MAX_BASES", 30_000)
    assert "over the limit of 30,000" in start("map", tmp_path / "out", 2, code=1).err
