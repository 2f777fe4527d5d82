import csv
import gzip
from collections import Counter

import dnaio
import numpy as np
import pytest

from readwhence.errors import InputError
from readwhence.formats import bgzf
from readwhence.formats.fasta import Contig, read_fasta
from readwhence.simulate.genomes import DELETION, INSERTION, SUBSTITUTION, mutate, random_genome
from readwhence.simulate.molecules import parse_name
from readwhence.simulate.platforms import ILLUMINA_ADAPTERS, ION_ADAPTER
from readwhence.simulate.pools import simulate_pool
from readwhence.simulate.reads import simulate_reads

GENOME = random_genome(60_000, contigs=3, seed=1)
ALONE = {"g": (GENOME, 1)}
TEXT = {contig.name: contig.letters.tobytes().decode() for contig in GENOME}


def records(path):
    with dnaio.open(path) as file:
        return list(file)


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def flipped(letters):
    return letters[::-1].translate(str.maketrans("ACGT", "TGCA"))


def molecule(read):
    origin = parse_name(read.name)
    letters = TEXT[origin.contig][origin.start : origin.end]
    return flipped(letters) if origin.is_reverse else letters


def edit_distance(first, second):
    """Myers' bit-vector algorithm."""
    masks = {base: sum(1 << at for at, letter in enumerate(first) if letter == base) for base in "ACGTN"}
    full, up, down = (1 << len(first)) - 1, (1 << len(first)) - 1, 0
    for letter in second:
        zero = (((masks[letter] & up) + up) ^ up) | masks[letter] | down
        rises, falls = (down | ~(zero | up)) << 1 | 1, (up & zero) << 1
        up, down = (falls | ~(zero | rises)) & full, rises & zero & full
    return len(second) + up.bit_count() - down.bit_count()


def error_rate(reads):
    errors = sum(edit_distance(molecule(read), read.sequence) for read in reads)
    return errors / sum(map(len, reads))


def test_sites_describe_every_change():
    relative, sites = mutate(GENOME, 3000, 3000, seed=2)
    rebuilt = [list(text) for text in TEXT.values()]
    for contig, old, new, kind in zip(*sites, strict=True):
        letter = "" if kind == DELETION else chr(relative[contig].letters[new])
        assert kind != SUBSTITUTION or letter != rebuilt[contig][old]
        rebuilt[contig][old] = letter + (rebuilt[contig][old] if kind == INSERTION else "")
    assert ["".join(letters) for letters in rebuilt] == [c.letters.tobytes().decode() for c in relative]
    assert Counter(sites.kind)[SUBSTITUTION] == 3000


@pytest.mark.parametrize(
    ("platform", "length", "lowest", "highest"),
    [("illumina", 150, 0.002, 0.008), ("ion", 244, 0.007, 0.018), ("long", 1000, 0.05, 0.1)],
)
def test_reads_come_from_where_their_names_say(tmp_path, platform, length, lowest, highest):
    simulate_reads(tmp_path / "r.fq", ALONE, platform=platform, reads=600, length=length)
    reads = records(tmp_path / "r.fq")
    assert len(reads) == 600
    assert np.mean([len(read) for read in reads]) == pytest.approx(length, rel=0.08)
    assert lowest < error_rate(reads) < highest


def test_ion_errors_grow_with_homopolymers_and_flows(tmp_path):
    def rate(run, length):
        letters = np.frombuffer(b"".join(bytes([base]) * run for base in b"TACG") * 500, np.uint8)
        mixture = {"g": ([Contig("c", letters)], 1)}
        simulate_reads(tmp_path / "r.fq", mixture, platform="ion", reads=500, length=length)
        calls = [np.frombuffer(read.sequence.encode(), np.uint8) for read in records(tmp_path / "r.fq")]
        runs = np.concatenate([np.diff(np.flatnonzero(np.diff(call))) for call in calls])
        return np.mean(runs != run)

    assert rate(2, 100) * 2 < rate(4, 200) < rate(6, 300) / 2
    assert rate(2, 100) * 1.5 < rate(2, 600)


def test_untrimmed_ion_reads_run_into_the_adapter(tmp_path):
    simulate_reads(tmp_path / "r.fq", ALONE, platform="ion", reads=300, untrimmed=True)
    reads = records(tmp_path / "r.fq")
    offsets = [read.sequence.find(ION_ADAPTER[:12].decode()) - len(molecule(read)) for read in reads]
    assert np.mean(np.abs(offsets) < 6) > 0.7


def test_pairs_face_each_other_and_read_through(tmp_path):
    paths = [tmp_path / "1.fq.gz", tmp_path / "2.fq.gz"]
    simulate_reads(paths, ALONE, reads=1500, length=100, insert=100)
    for mate, path in enumerate(paths):
        wrong, qualities = [], []
        for read in records(path):
            insert = flipped(molecule(read)) if mate else molecule(read)
            expected = insert + ILLUMINA_ADAPTERS[mate].decode() + "G" * 100
            differences = [ours != theirs for ours, theirs in zip(read.sequence, expected, strict=False)]
            if sum(differences) < 10:  # no indel
                wrong.append(differences)
                qualities.append([ord(letter) - 33 for letter in read.qualities])
        assert len(wrong) > 1450
        qualities = np.array(qualities)
        assert np.sum(wrong) == pytest.approx(np.sum(10 ** (-qualities / 10)), rel=0.25)
        assert qualities[:, :10].mean() > qualities[:, -10:].mean() + 3


def test_mixtures_go_by_copies_and_depth(tmp_path):
    mixture = {"big": (GENOME, 1), "small, odd@name": (random_genome(20_000, seed=2), 3)}
    big, small = simulate_reads(tmp_path / "r.fq", mixture, depth=40)
    assert (big.abundance, small.abundance) == (0.25, 0.75)
    assert (big.depth, small.depth) == pytest.approx((10, 30), rel=0.05)
    counts = Counter(parse_name(read.name).genome for read in records(tmp_path / "r.fq"))
    assert counts == {"big": big.reads, "small__odd_name": small.reads}


def test_output_depends_on_the_seed_and_not_on_threads(tmp_path, monkeypatch):
    monkeypatch.setattr("readwhence.simulate.runs.CHUNK_BASES", 5000)

    def text(seed, threads):
        simulate_reads(tmp_path / "r.fq.gz", ALONE, platform="ion", reads=200, seed=seed, threads=threads)
        packed = (tmp_path / "r.fq.gz").read_bytes()
        assert packed.endswith(bgzf.END)
        return gzip.decompress(packed)

    assert text(1, 1) == text(1, 8) != text(2, 1)


def test_pool_indices_hop_and_err_as_asked(tmp_path):
    samples = dict.fromkeys("abcde", ALONE) | {"blank": {}}
    settings = {"shares": {"a": 4}, "hopping": 0.1, "index_error": 0.02, "lanes": 2, "length": 40}
    pool = simulate_pool(tmp_path, samples, reads=8000, **settings)
    errors = hopped = 0
    for i7, i5 in zip(records(pool.files["i1"]), records(pool.files["i2"]), strict=True):
        origin = parse_name(i7.name)
        hopped += origin.hopped
        pairs = zip(i7.sequence + i5.sequence, "".join(pool.barcodes[origin.sample]), strict=True)
        errors += 0 if origin.hopped else sum(read != listed for read, listed in pairs)
    assert errors / (8000 - hopped) / 16 == pytest.approx(0.02, rel=0.1)
    assert hopped / 8000 == pytest.approx(0.1 * (1 - 20 / 64), rel=0.15)  # a hop within a sample is no hop
    assert [row.reads for row in pool.truth] == pytest.approx([4000, 1000, 1000, 1000, 1000], rel=0.12)
    assert Counter(read.name.split(":")[3] for read in records(pool.files["r2"])) == {"1": 4000, "2": 4000}
    assert pool.sheet.read_text().splitlines()[-1] == ",".join(["blank", *pool.barcodes["blank"]])


@pytest.mark.parametrize("place", ["header", "inline"])
def test_indices_without_files(tmp_path, place):
    samples = {f"s{number}": ALONE for number in range(24)}
    pool = simulate_pool(tmp_path, samples, reads=200, index_error=0, indices_in=place, design="combinatorial")
    assert set(pool.files) == {"r1", "r2"}
    assert len(set(pool.barcodes.values())) == 24
    assert len({i7 for i7, _ in pool.barcodes.values()}) == 5
    for first, second in zip(*map(records, pool.files.values()), strict=True):
        in_header = tuple(first.comment.split(":")[3].split("+"))
        found = in_header if place == "header" else (first.sequence[:8], second.sequence[:8])
        assert found == pool.barcodes[parse_name(first.name).sample]


@pytest.mark.parametrize("settings", [{}, {"reads": 1, "depth": 1}, {"reads": 1, "platform": "sanger"}])
def test_unclear_requests_are_refused(tmp_path, settings):
    with pytest.raises(InputError):
        simulate_reads(tmp_path / "r.fq", ALONE, **settings)
    assert not list(tmp_path.iterdir())


def test_commands(cli, tmp_path):
    first, second = tmp_path / "a/a.fasta", tmp_path / "b/b.fasta"
    cli("simulate", "genome", "--length", 5000, "--name", "a", "-o", first.parent)
    cli("simulate", "genome", "--from", first, "--substitutions", 7, "--name", "b", "-o", second.parent)
    differing = np.flatnonzero(read_fasta(first)[0].letters != read_fasta(second)[0].letters)
    assert [int(row["position"]) for row in table(second.parent / "sites.tsv")] == list(differing)

    cli("simulate", "reads", f"{first}=9", second, "--paired", "--depth", 6, "-o", tmp_path / "reads")
    assert [row["abundance"] for row in table(tmp_path / "reads/truth.tsv")] == ["0.9", "0.1"]
    assert len(records(tmp_path / "reads/R2.fastq.gz")) == 100

    pool = ["simulate", "pool", first, second, "--samples", 3, "--blanks", 1, "--minor", 0.1, "--reads", 300]
    cli(*pool, "-o", tmp_path / "pool")
    assert sum(int(row["reads"]) for row in table(tmp_path / "pool/truth.tsv")) == 300
    assert "already holds results" in cli(*pool, "-o", tmp_path / "pool", code=1).err


def simulated(folder, mixture=ALONE, **settings):
    path = folder / f"{len(list(folder.iterdir()))}.fastq"
    simulate_reads(path, mixture, **settings)
    return records(path)


def test_gc_bias_lowers_the_yield_of_extreme_molecules(tmp_path):
    random = np.random.default_rng(0)
    rich = random.choice(np.frombuffer(b"ACGT", np.uint8), 60_000, p=[0.15, 0.35, 0.35, 0.15])
    reads = simulated(tmp_path, ALONE | {"rich": ([Contig("rich", rich)], 1)}, reads=20_000, gc_bias=2)
    counts = Counter(parse_name(read.name).genome for read in reads)
    assert counts.total() == 20_000
    # 70% GC is halved twice. By chance, a molecule of the even genome is 2.1 points from 50% on average.
    assert counts["rich"] / counts["g"] == pytest.approx(0.25 / 0.5 ** (2 * 2.1 / 20), rel=0.08)


def test_duplicates_repeat_a_span_with_errors_of_their_own(tmp_path):
    reads = simulated(tmp_path, platform="long", length=500, reads=3_000, duplicates=0.3)
    origins = {parse_name(read.name) for read in reads}
    assert 1 - len(origins) / len(reads) == pytest.approx(0.3, abs=0.03)
    assert len({read.sequence for read in reads}) == len(reads)


def test_recurrent_errors_are_at_the_same_sites_for_every_seed(tmp_path):
    def common_errors(seed, share):
        errors = Counter()
        for read in simulated(tmp_path, {"g": (GENOME[:1], 1)}, depth=300, seed=seed, recurrent_errors=share):
            origin = parse_name(read.name)
            if not origin.is_reverse:
                bases = zip(TEXT[origin.contig][origin.start : origin.end], read.sequence, strict=False)
                errors.update((at, called) for at, (true, called) in enumerate(bases, origin.start) if true != called)
        return {site: count for site, count in errors.items() if count >= 12 and 500 < site[0] < 19_500}

    first, second = common_errors(1, 0.005), common_errors(2, 0.005)
    assert first.keys() == second.keys()
    assert len(first) == pytest.approx(0.005 * 19_000, rel=0.3)
    assert np.mean([*first.values()]) == pytest.approx(0.2 * 150, rel=0.1)  # a fifth of one strand's depth
    assert not common_errors(1, 0)


@pytest.mark.parametrize("setting", [{"gc_bias": 6}, {"duplicates": 1}, {"recurrent_errors": float("nan")}])
def test_artefacts_out_of_range_are_refused(tmp_path, setting):
    with pytest.raises(InputError, match="Give"):
        simulated(tmp_path, reads=10, **setting)
