"""Run folders: every layout, the instruments' own files, and damage."""

import gzip
import random
import shutil
import tarfile

import pytest
from demux.pools import SHEET, counts, read_bam, read_fastq, summary
from demux.run_folders import LAYOUTS, clusters_of, passing, write_run, write_run_info

import readwhence
from readwhence.simulate.genomes import random_genome
from readwhence.simulate.pools import simulate_pool


@pytest.fixture
def small_stretches(monkeypatch):
    monkeypatch.setattr("readwhence.formats.illumina.stretches.STRETCH_CLUSTERS", 27)
    monkeypatch.setattr("readwhence.demux.run_source.BATCH_CLUSTERS", 16)


def expected_records(clusters, read):
    return [
        (f"{each.name} {read[1]}:{'YN'[each.has_passed]}:0:{'+'.join(SHEET[each.sample])}", *each.reads[read])
        for each in clusters
    ]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_clusters_that_passed(cli, tmp_path, small_stretches, layout, threads):
    clusters = clusters_of(lanes=(1, 2))
    cli("demux", "--run-folder", write_run(tmp_path / "run", clusters, layout), "-o", tmp_path / "out", "-t", threads)
    for sample in SHEET:
        for read in ("R1", "R2", "I1", "I2"):
            written = read_fastq(tmp_path / f"out/{sample}_{read}.fastq.gz")
            assert written == expected_records(passing(clusters, sample), read)
    assert summary(tmp_path / "out")["reads"] == len(passing(clusters))


@pytest.mark.parametrize("layout", ["bcl", "bcl.bgzf", "cbcl"])
def test_failed_clusters_are_written_if_asked(cli, tmp_path, small_stretches, layout):
    clusters, out = clusters_of(), tmp_path / "out"
    cli("demux", "--run-folder", write_run(tmp_path / "run", clusters, layout), "--include-failed", "-o", out)
    assert read_fastq(out / "a_R2.fastq.gz") == expected_records([c for c in clusters if c.sample == "a"], "R2")


def test_cycles_that_were_not_stored_of_failed_clusters_are_no_calls(cli, tmp_path, small_stretches):
    clusters, out = clusters_of(), tmp_path / "out"
    cli("demux", "--run-folder", write_run(tmp_path / "run", clusters, "cbcl-filtered"), "--include-failed", "-o", out)
    failed = [cluster.reads["R1"] for cluster in clusters if not cluster.has_passed]
    expected = [(bases[:5] + "N" * 15, qualities[:5] + "#" * 15) for bases, qualities in failed]
    assert [record[1:] for record in read_fastq(out / "Undetermined_R1.fastq.gz")] == expected
    assert counts(out) == {sample: len(passing(clusters, sample)) for sample in SHEET}


def test_bam_from_a_run_folder(cli, tmp_path):
    clusters, out = clusters_of(), tmp_path / "out"
    cli(
        "demux", "--run-folder", write_run(tmp_path / "run", clusters), "--include-failed", "--format", "bam", "-o", out
    )
    header, records = read_bam(out / "b.bam")
    assert header["RG"][0]["PL"] == "ILLUMINA"
    assert [(each.query_name, each.is_qcfail, each.query_sequence, each.get_tag("BC")) for each in records] == [
        (cluster.name, not cluster.has_passed, cluster.reads[read][0], "-".join(SHEET["b"]))
        for cluster in clusters
        for read in ("R1", "R2")
        if cluster.sample == "b"
    ]


def test_learning_draws_on_every_tile(tmp_path, monkeypatch):
    """Only the last tile has the samples whose i5 the sheet gives backwards, and it is never read twice."""
    monkeypatch.setattr("readwhence.demux.file_set.FIRST_CLUSTERS", 300)
    monkeypatch.setattr("readwhence.demux.steps._check_can_start_again", None)
    foreign = clusters_of({"x": ("GGGGGGGG", "GGGGGGGG")}, tiles=(1101, 1102), size=400)
    turned = {name: (i7, i5.translate(str.maketrans("ACGT", "TGCA"))[::-1]) for name, (i7, i5) in SHEET.items()}
    own = clusters_of(turned, tiles=(1103,), size=400)
    settings = readwhence.DemuxSettings.for_run_folder(write_run(tmp_path / "run", foreign + own))
    assert readwhence.demultiplex(settings, tmp_path / "out").assigned == len(passing(own))


@pytest.mark.parametrize("form", ["bcl", "cbcl"])
def test_a_simulated_run_folder_has_the_reads_of_the_simulated_fastq(cli, tmp_path, form):
    samples = {name: {"genome": (random_genome(5000), 1)} for name in "ab"}
    settings = {"reads": 500, "lanes": 2, "length": 40, "index_error": 0, "tile_clusters": 111}
    files = simulate_pool(tmp_path / "fastq", samples, **settings).files
    simulate_pool(tmp_path / "run", samples, output_format=form, **settings)
    cli("demux", "--run-folder", tmp_path / "run", "--no-trim-adapters", "-o", tmp_path / "out")
    for sample in samples:
        truth = [record for record in read_fastq(files["r2"]) if record[0].split(",")[-2] == sample]
        written = read_fastq(tmp_path / f"out/{sample}_R2.fastq.gz")
        compared = slice(1, 3 if form == "bcl" else 2)  # CBCL has only three qualities
        assert [(each[0].split(":")[3], each[compared]) for each in written] == [
            (each[0].split(":")[3], each[compared]) for each in truth
        ]


def pooled(paths):
    """Lane, tile, x, y, bases and qualities."""
    records = []
    for path in paths:
        lines = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode().split("\n")
        records += zip(
            (tuple(line.split()[0].split(":")[3:7]) for line in lines[:-1:4]), lines[1::4], lines[3::4], strict=True
        )
    return sorted(records)


@pytest.fixture(scope="module")
def real_runs(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for archive in (real_data / "run-folders").glob("*.tar.xz"):
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize(
    ("name", "cycles", "lanes", "expected"),
    [
        ("25T8B25T", (25, 8, 25), 1, "[ACGTN]*.{}.fastq"),
        ("25T8B8B25T", (25, 8, 8, 25), 2, "*.multilane.{}.fastq"),
        ("25T8B8B25T_hiseqx", (25, 8, 8, 25), 1, "*.{}.fastq"),
        ("151T8B8B151T_cbcl", (151, 8, 8, 151), 1, "*.{}.fastq"),
    ],
)
def test_picards_run_folders(cli, real_runs, tmp_path, name, cycles, lanes, expected):
    run, names = real_runs / name, ["R1", "I1", "I2", "R2"] if len(cycles) == 4 else ["R1", "I1", "R2"]
    write_run_info(run, dict(zip(names, cycles, strict=True)), lanes)
    (tmp_path / "sheet.csv").write_text("sample,i7\na,ATAGCGTC\nb,CCAGCACC\n")
    failed = [] if name.endswith("cbcl") else ["--include-failed"]  # Picard writes none from CBCL files
    cli("demux", "--run-folder", run, "--sheet", tmp_path / "sheet.csv", *failed, "-o", tmp_path / "out")
    for read in names:
        theirs = pooled((run / "fastq").glob(expected.format(f"barcode_{read[1]}" if read[0] == "I" else read[1])))
        ours = pooled((tmp_path / "out").glob(f"*_{read}.fastq.gz"))
        assert theirs
        assert [record[:2] for record in ours] == [record[:2] for record in theirs]
        # Picard lowers the poor end of a read to Q2, as Illumina's software did before 2012. We write what was stored.
        assert all(own[2].startswith(other[2].rstrip("#")) for own, other in zip(ours, theirs, strict=True))


def test_picards_run_without_index_reads(cli, real_runs, tmp_path):
    write_run_info(real_runs / "125T125T", {"R1": 125, "R2": 125}, 2)
    (tmp_path / "sheet.csv").write_text("Lane,sample,i7\n1,a,\n2,b,\n")
    cli("demux", "--run-folder", real_runs / "125T125T", "--sheet", tmp_path / "sheet.csv", "-o", tmp_path / "out")
    filters = sorted((real_runs / "125T125T").rglob("*.filter"))
    assert list(counts(tmp_path / "out").values()) == [sum(path.read_bytes()[12:]) for path in filters]


def test_a_novaseq_run(cli, real_runs, tmp_path):
    (run,) = real_runs.glob("190414*")
    cli("demux", "--run-folder", run, "--naming", "illumina", "--mismatches", 1, "-o", tmp_path / "out")
    for read in ("R1", "R2"):
        theirs = {path.name.split("_")[0]: pooled([path]) for path in (run / "fastqs").glob(f"*_{read}_001.fastq.gz")}
        ours = {path.name.split("_")[0]: pooled([path]) for path in (tmp_path / "out/project_1").glob(f"*_{read}_*")}
        assert {sample: records for sample, records in ours.items() if records} == theirs


LANE = "Data/Intensities/BaseCalls/L002"


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-3])


@pytest.mark.parametrize(
    ("layout", "name", "harm", "cause"),
    [
        ("cbcl", f"{LANE}/C30.1/L002_2.cbcl", "remove", "is missing"),
        ("cbcl", f"{LANE}/C30.1/L002_2.cbcl", "cut", "bytes"),
        ("cbcl", f"{LANE}/C56.1", "remove", "lists 56 cycles"),
        ("cbcl", f"{LANE}/s_2_1102.filter", "remove", "is missing"),
        ("cbcl", f"{LANE}/s_2_1102.filter", "cut", "cut short"),
        ("cbcl", "Data/Intensities/s.locs", "cut", "cut short"),
        ("cbcl", "Data/Intensities/s.locs", "remove", "is missing"),
        ("cbcl", LANE, "remove", "lane 2 is missing"),
        ("cbcl", "RunInfo.xml", "cut", "does not describe a run"),
        ("cbcl", "RunInfo.xml", "remove", "top folder of the run"),
        ("cbcl", "SampleSheet.csv", "remove", "--sheet"),
        ("bcl", f"{LANE}/C9.1/s_2_2101.bcl", "cut", "cut short"),
        ("bcl", "Data/Intensities/L002/s_2_2101.clocs", "cut", "cut short"),
        ("bcl.gz", f"{LANE}/C9.1/s_2_2101.bcl.gz", "cut", "cut short"),
        ("bcl.gz", f"{LANE}/C9.1/s_2_2101.bcl.gz", "remove", "is missing"),
        ("bcl.bgzf", f"{LANE}/0056.bcl.bgzf", "cut", "cut short"),
        ("bcl.bgzf", f"{LANE}/0056.bcl.bgzf", "remove", "is missing"),
        ("bcl.bgzf", f"{LANE}/s_2.bci", "cut", "other clusters"),
    ],
)
def test_a_missing_or_damaged_file_is_named_before_any_cluster_is_read(
    cli, tmp_path, monkeypatch, layout, name, harm, cause
):
    run = write_run(tmp_path / "run", clusters_of(lanes=(1, 2), size=9), layout)
    if harm == "cut":
        cut_short(run / name)
    elif (run / name).is_dir():
        shutil.rmtree(run / name)
    else:
        (run / name).unlink()
    monkeypatch.setattr("readwhence.demux.run_source.stretches", None)
    message = cli("demux", "--run-folder", run, "-o", tmp_path / "out", code=1).err
    assert f"{run / name}: " in message
    assert cause in message
    assert not (tmp_path / "out").exists()


def test_a_wrong_checksum_stops_the_run(cli, tmp_path):
    run = write_run(tmp_path / "run", clusters_of(), "cbcl")
    path = run / "Data/Intensities/BaseCalls/L001/C50.1/L001_2.cbcl"
    content = bytearray(path.read_bytes())
    content[-6] ^= 1
    path.write_bytes(content)
    assert (
        f"{path}: the compressed data is damaged"
        in cli("demux", "--run-folder", run, "-o", tmp_path / "out", code=1).err
    )
    assert not (tmp_path / "out").exists()


def damaged(generator, content):
    at = generator.randrange(min(len(content), generator.choice([16, 80, 10_000])))
    patch = generator.choice([b"\xff" * 4, b"\0" * 4, generator.randbytes(1), b"\x80", b"9"])
    changes = content[:at], content[:at] + patch + content[at + len(patch) :], content[:at] + patch + content[at:]
    return generator.choice(changes)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_damage_crashes_a_reader(tmp_path, layout):
    clusters, generator = clusters_of(size=9, mate=3), random.Random(layout)
    run = write_run(tmp_path / "run", clusters, layout)
    kinds = {}
    for path in sorted(path for path in run.rglob("*") if path.is_file()):
        kinds.setdefault(path.suffix, []).append(path)
    refused = 0
    for trial in range(30):
        path = generator.choice(generator.choice(list(kinds.values())))
        whole = path.read_bytes()
        path.write_bytes(damaged(generator, whole))
        try:
            settings = readwhence.DemuxSettings.for_run_folder(run, include_failed=True)
            assert readwhence.demultiplex(settings, tmp_path / str(trial), threads=1).reads == len(clusters)
        except readwhence.InputError:
            refused += 1
        path.write_bytes(whole)
    assert refused >= 15
