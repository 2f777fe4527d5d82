"""Distances and clusters, from reads of strains whose differences are known."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from laboratory import Lab, diverged, genome_of, substituted, text_of

import readwhence
from readwhence.engine.dna import reverse_complement
from readwhence.formats.fasta import read_fasta
from readwhence.simulate.genomes import mutate, random_genome

FIXTURES = Path(__file__).parents[1] / "fixtures"
_UNIQUE = text_of(random_genome(80_000, seed=5))
REPEAT = range(70_000, 71_000)
ANCESTOR = _UNIQUE + _UNIQUE[REPEAT.start : REPEAT.stop] + text_of(random_genome(2000, seed=6))
NEAR = ("near", mutate(genome_of(ANCESTOR), 500, 30, seed=1)[0])
FAR = ("far", mutate(genome_of(reverse_complement(ANCESTOR[50_000:]), ANCESTOR[:50_000]), 900, 50, seed=2)[0])
SITES = range(12_300, 58_000, 2300)
STRAINS = {"index": ANCESTOR, "three": substituted(ANCESTOR, SITES[:3]), "sixteen": substituted(ANCESTOR, SITES[3:19])}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    lab, (index, three, sixteen) = Lab(tmp_path_factory.mktemp("outbreak")), map(genome_of, STRAINS.values())
    samples = {
        "index": (NEAR, (index, 1)),
        "three": (NEAR, (three, 1)),
        "sixteen": (NEAR, (sixteen, 1)),
        "elsewhere": (FAR, (three, 1)),
        "blend": (NEAR, (index, 1), (sixteen, 1)),
        "mixed": (NEAR, (index, 0.7), (NEAR[1], 0.3)),
        "recombined": (NEAR, (genome_of(diverged(STRAINS["three"], 60_000, 61_500, 0.02)), 1)),
        "other-species": (("other", lab.ancestor), (lab.ancestor, 1)),
    }
    folders = {name: lab.results(name, *given) for name, given in samples.items()}
    for platform in ("ion", "long", None):
        folders[platform or "assembly"] = lab.results(platform or "assembly", NEAR, (three, 1), platform=platform)
    return folders | {"thin": lab.results("thin", NEAR, (sixteen, 1), depth=0.7)}


def compared(results, *names, **options):
    return readwhence.compare_samples([results[name] for name in names], **options)


def distance(results, *names, **options):
    (pair,) = compared(results, *names, **options).distances()
    return pair


def clusters(comparison):
    return {row.sample: row.cluster or row.left_out for row in comparison.clusters}


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.mark.parametrize("other", ["three", "elsewhere", "ion", "long", "assembly"])
def test_the_distance_is_the_same_on_any_platform_and_reference(results, other):
    pair = distance(results, "index", other)
    assert (pair.snps, pair.snps_low, pair.clustered_snps) == (3, 3, 0)
    assert 3 <= pair.snps_high <= 7
    assert pair.reference_2 == ("far" if other == "elsewhere" else None)
    assert 0.8 * len(ANCESTOR) < pair.bases_compared <= len(ANCESTOR) - 2 * len(REPEAT)


def test_a_distance_does_not_change_when_samples_are_added(results):
    together = {pair[:2]: pair for pair in compared(results, *results).distances()}
    for names in [("index", "sixteen"), ("three", "elsewhere"), ("elsewhere", "thin"), ("mixed", "long")]:
        assert distance(results, *names) == together[names]
        assert distance(results, *reversed(names))[4:] == together[names][4:]
    assert not any("other-species" in names for names in together)


def test_a_recombined_stretch_is_counted_apart(results):
    pair = distance(results, "index", "recombined")
    assert (pair.snps, pair.clustered_snps > 20) == (3, True)


def test_a_thin_sample_has_an_honest_interval_and_no_cluster(results):
    pair = distance(results, "index", "thin")
    assert pair.snps_low <= 16 <= pair.snps_high
    assert pair.snps <= 10
    assert clusters(compared(results, "index", "three", "thin")) == {"index": "C1", "three": "C1", "thin": "thin"}


def test_mixed_samples_bridge_nothing(results):
    assert distance(results, "blend", "index").snps == distance(results, "blend", "sixteen").snps == 0
    found = clusters(compared(results, "index", "three", "sixteen", "blend", "mixed"))
    assert found == {"index": "C1", "three": "C1", "sixteen": "C2", "blend": "mixed", "mixed": "mixed"}


@pytest.mark.parametrize(("platform", "depth"), [("illumina", 5), ("illumina", 12), ("ion", 7), ("long", 10)])
@pytest.mark.parametrize("name", ["x", "y"])
def test_a_strain_next_to_its_reference_keeps_its_few_snps(lab, platform, depth, name):
    reference, strain = ("reference", genome_of(ANCESTOR)), genome_of(STRAINS["sixteen"])
    folders = [lab.results("same", reference, (reference[1], 1), platform=None)]
    folders.append(lab.results(name, reference, (strain, 1), platform=platform, depth=depth))
    (pair,) = readwhence.compare_samples(folders).distances()
    assert 8 <= pair.snps <= 16 <= pair.snps_high


def test_amplicons_read_on_one_strand_keep_their_snps(lab):
    sites = range(400, 9000, 700)
    with (lab.folder / "amplicons.fastq").open("w") as file:
        for start in range(0, 9750, 125):
            file.write(
                f"@a{start}\n{substituted(ANCESTOR[:10_000], sites)[start : start + 150]}\n+\n{'I' * 150}\n" * 100
            )
    db = lab.references(virus=genome_of(ANCESTOR[:10_000]))
    readwhence.call_strains(db, lab.folder / "amplicons.fastq", output=lab.folder / "amplicons")
    folders = [
        lab.folder / "amplicons",
        lab.results("same", ("virus", genome_of(ANCESTOR[:10_000])), (genome_of(ANCESTOR[:10_000]), 1)),
    ]
    assert [pair.snps for pair in readwhence.compare_samples(folders).distances()] == [len(sites)]


@pytest.mark.parametrize(("name", "depth"), [("x", 4), ("y", 4), ("x", 6), ("y", 10)])
def test_a_thin_mixture_bridges_nothing(results, lab, name, depth):
    blend = lab.results(name, NEAR, *((genome_of(STRAINS[each]), 1) for each in ("index", "sixteen")), depth=depth)
    found = clusters(readwhence.compare_samples([results["index"], results["sixteen"], blend]))
    assert found["index"] != found["sixteen"]


def test_a_name_follows_the_reads_and_not_the_label(results, lab):
    first = [
        results["sixteen"],
        lab.results("barcode01", NEAR, (genome_of(ANCESTOR), 1)).rename(lab.folder / "january"),
    ]
    readwhence.compare_samples(first, lab.folder / "earlier")
    again = lab.results("barcode01", FAR, (genome_of(ANCESTOR), 1))
    assert clusters(readwhence.compare_samples([lab.folder / "earlier", again])) == {"barcode01": "C2"}
    other = lab.results("sixteen", NEAR, (NEAR[1], 1), depth=20)
    assert clusters(readwhence.compare_samples([lab.folder / "earlier", other])) == {"sixteen": "C3"}


def test_names_persist_and_merges_are_listed(results, cli, tmp_path):
    def names(folder):
        return {row["sample"]: row["cluster"] for row in table(tmp_path / folder / "clusters.tsv")}

    cli("compare", results["sixteen"], results["index"], "-o", tmp_path / "first")
    later = [results[name] for name in ("other-species", "three", "index", "sixteen")]
    cli("compare", *later, tmp_path / "first", "-o", tmp_path / "second")
    assert names("second") == {"sixteen": "C1", "index": "C2", "three": "C2", "other-species": "C3"}
    cli("compare", *later, "-o", tmp_path / "second", "--force", "--threshold", 16)
    assert names("second") == {"sixteen": "C1", "index": "C1", "three": "C1", "other-species": "C3"}
    assert table(tmp_path / "second/merges.tsv") == [{"cluster": "C1", "earlier_cluster": "C2"}]


@pytest.mark.parametrize(
    "text",
    ["contig_1\t0\t15000\n", "My mask\n\nchrom,start,end\r\ncontig_1,0,15000,phage\r\n", "track x\ncontig_1 0 1.5e+04"],
)
def test_a_mask_adds_to_what_is_left_out(results, tmp_path, text):
    (tmp_path / "mask.bed").write_text(text)
    assert distance(results, "index", "three", mask=tmp_path / "mask.bed").snps == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chr1\t0\t10\n", "names no contig"),
        ("contig_1\t0\t10\ncontig_1\t9\t5\n", "line 2: this line is not an interval"),
        ("contig_1\t0\t9999999\n", "line 1: the interval ends at 9,999,999"),
        ("contig_1\tn/a\t10\ncontig_1\t1\t5\n", "line 1: this line is not an interval"),
        ("", "holds no interval"),
    ],
)
def test_a_wrong_mask_is_refused(results, cli, tmp_path, text, message):
    (tmp_path / "mask.bed").write_text(text)
    assert (
        message in cli("compare", results["index"], "--mask", tmp_path / "mask.bed", "-o", tmp_path / "out", code=1).err
    )
    assert not (tmp_path / "out").exists()


def test_a_name_that_two_runs_use_is_told_apart(results, lab):
    other = lab.results("index", NEAR, (genome_of(STRAINS["three"]), 1)).rename(lab.folder / "february")
    (pair,) = readwhence.compare_samples([results["index"], other, results["index"] / "profiles"]).distances()
    assert (pair.sample_1, pair.sample_2, pair.snps) == ("index/index", "february/index", 3)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-40], lambda data: data[:900] + b"x" + data[901:], lambda _: b""]
)
def test_a_damaged_profile_is_named(results, cli, tmp_path, damage):
    (tmp_path / "x.profile").write_bytes(damage((results["index"] / "profiles/index.profile").read_bytes()))
    assert "x.profile: this is not a readwhence profile" in cli("compare", tmp_path, "-o", tmp_path / "o", code=1).err


@pytest.fixture(scope="module")
def written(results, tmp_path_factory):
    compared(results, *results, output=(folder := tmp_path_factory.mktemp("comparison")))
    return folder


def test_the_matrix_and_the_alignment_agree_with_the_distances(written):
    matrix = {row["sample"]: row for row in table(written / "near.matrix.tsv")}
    for pair in table(written / "distances.tsv"):
        assert matrix[pair["sample_1"]][pair["sample_2"]] == matrix[pair["sample_2"]][pair["sample_1"]] == pair["snps"]
    rows = {name: letters.tobytes() for name, letters in read_fasta(written / "near.snps.fasta")}
    for name, snps in {"three": 3, "elsewhere": 3, "sixteen": 16, "recombined": 3}.items():
        assert sum(a != b and ord("N") not in (a, b) for a, b in zip(rows["index"], rows[name], strict=True)) == snps


def test_biopython_reads_the_tree(written):
    from Bio import Phylo

    tree = Phylo.read(written / "near.tree.nwk", "newick")
    assert tree.distance("index", "sixteen") == pytest.approx(16, abs=4)
    assert {"index", "elsewhere", "assembly"} <= {leaf.name for leaf in tree.get_terminals()}


@pytest.mark.skipif(not shutil.which("iqtree2"), reason="IQ-TREE is not installed")
def test_iqtree_reads_the_alignment(written, tmp_path):
    command = ["iqtree2", "-s", written / "near.snps.fasta", "-m", "JC", "--fast", "--prefix", tmp_path / "out"]
    subprocess.run(command, check=True, capture_output=True)
    assert "sixteen" in (tmp_path / "out.treefile").read_text()


def test_profiles_and_comparisons_of_format_1_open(results, tmp_path):
    shutil.copy(FIXTURES / "format1.comparison.json", tmp_path / "comparison.json")
    profiles = sorted(FIXTURES.glob("format1.*.profile"))
    comparison = readwhence.compare_samples([*profiles, tmp_path])
    (pair,) = comparison.distances()
    assert (pair.snps, pair.reference) == (2, "alpha")
    assert set(clusters(comparison).values()) == {"C1"}
    assert json.loads((tmp_path / "comparison.json").read_text())["schema_version"] == 1
    assert "2 of 2 samples are in 1 cluster" in readwhence.write_report(tmp_path).read_text()
