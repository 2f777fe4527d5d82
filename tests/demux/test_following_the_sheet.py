"""What a sheet asks for each sample and lane, and Illumina's names for the result."""

import csv
from collections import Counter

import pytest
from demux.pools import SHEET, Pool, counts, random_bases, read_fastq, summary
from demux.run_folders import bases_in, clusters_of, fastq_names, passing, write_run

from readwhence.engine.dna import reverse_complement

(A7, A5), (B7, B5), (C7, C5) = SHEET.values()
ROWS = "".join(f"{name},{i7},{i5}\n" for name, (i7, i5) in SHEET.items())


def demux(cli, tmp_path, clusters, sheet, *options, code=0, **run):
    folder = write_run(tmp_path / "run", clusters, sheet=sheet, **run)
    return cli("demux", "--run-folder", folder, "--hopping-rate", 0, "-o", tmp_path / "out", *options, code=code).err


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_each_sample_and_lane_has_its_own_override_cycles(cli, tmp_path):
    def sequences(sample, generator):
        i7, i5 = SHEET[sample]
        reads = random_bases(generator, 20), i7 + random_bases(generator, 4), i5, random_bases(generator, 20)
        return dict(zip(("R1", "I1", "I2", "R2"), reads, strict=True))

    clusters, out = clusters_of(lanes=(1, 2), sequences=sequences), tmp_path / "out"
    sheet = f"""[BCLConvert_Data]
Lane,Sample_ID,Index,Index2,OverrideCycles
1,a,{A7},{A5},U7N1Y12;I8N4;I8;Y18N2
2,a,{A7},{A5},Y20;I8U4;I8;U3Y17
,b,{B7},,Y20;I8N4;N8;N20
,c,{C7},{C5},
"""
    demux(cli, tmp_path, clusters, sheet)
    expected = {"R1": [], "R2": [], "I1": []}
    for cluster in passing(clusters, "a"):
        r1, i1, _, r2 = (bases for bases, _ in cluster.reads.values())
        umi, cut = (r1[:7], (r1[8:], r2[:18], A7)) if cluster.lane == 1 else (f"{i1[8:]}+{r2[:3]}", (r1, r2[3:], A7))
        for (read, records), bases in zip(expected.items(), cut, strict=True):
            records.append((f"{cluster.name}:{umi} {read[1]}:N:0:{A7}+{A5}", bases))
    assert {read: [record[:2] for record in read_fastq(out / f"a_{read}.fastq.gz")] for read in expected} == expected
    assert [name for name in fastq_names(out) if name[0] == "b"] == ["b_I1.fastq.gz", "b_R1.fastq.gz"]
    assert summary(out)["samples"][1]["r2"] is None
    assert bases_in(out / "c_I1.fastq.gz") == [cluster.reads["I1"][0] for cluster in passing(clusters, "c")]


@pytest.mark.parametrize("reads", [("r1", "i1", "i2"), ("r1",)])
def test_samples_of_a_fastq_pool_may_differ_in_their_umis(cli, tmp_path, reads):
    pool = Pool(tmp_path)
    pool.names = [f"{name} 1:N:0:{i7}+{i5}" for name, i7, i5 in zip(pool.names, pool.i1, pool.i2, strict=True)]
    rows = f"a,{A7},{A5},U7Y23;I8;I8\nb,{B7},{B5},Y30;I8;I8\nc,{C7},{C5},Y20N10;I8;I8\n"
    pool.sheet.write_text(f"[BCLConvert_Data]\nSample_ID,Index,Index2,OverrideCycles\n{rows}")
    pool.demux(cli, *pool.files(*reads))
    for sample, kept in {"a": slice(7, None), "b": slice(None), "c": slice(20)}.items():
        assert pool.bases(sample) == [bases[kept] for bases in pool.of(sample, pool.r1)]
    assert read_fastq(pool.out / "a_R1.fastq.gz")[0][0] == pool.names[0].replace(" ", f":{pool.r1[0][:7]} ")
    assert read_fastq(pool.out / "b_R1.fastq.gz")[0][0] == pool.names[1]


@pytest.mark.parametrize(
    ("settings", "umi", "first", "second"),
    [
        ("Read1UMILength,7\nRead1StartFromCycle,9\nTrimUMI,1", lambda r1, r2: r1[:7], slice(8, None), slice(None)),
        ("Read1UMILength,7\nRead1StartFromCycle,9", lambda r1, r2: r1[:7], slice(8, None), slice(None)),
        ("Read1UMILength,4\nRead2UMILength,3", lambda r1, r2: f"{r1[:4]}+{r2[:3]}", slice(None), slice(None)),
        ("Read2UMILength,5\nRead2UMIStartFromCycle,16\nTrimUMI,1", lambda r1, r2: r2[15:], slice(None), slice(15)),
        ("Read2UMILength,5\nRead2UMIStartFromCycle,52\nTrimUMI,1", lambda r1, r2: r2[15:], slice(None), slice(15)),
        (
            "Read1UMILength,4\nRead1StartFromCycle,6\nRead2UMILength,3",
            lambda r1, r2: f"{r1[:4]}+{r2[:3]}",
            slice(5, None),
            slice(None),
        ),
        ("Read1EndWithCycle,19\nRead2StartFromCycle,2", lambda r1, r2: "", slice(19), slice(1, None)),
    ],
)
def test_the_umi_settings_of_a_v1_sheet(cli, tmp_path, settings, umi, first, second):
    clusters = clusters_of()
    assert "Warning" not in demux(
        cli, tmp_path, clusters, f"[Settings]\n{settings}\n[Data]\nSample_ID,index,index2\n{ROWS}"
    )
    written = zip(*(read_fastq(tmp_path / f"out/a_{read}.fastq.gz") for read in ("R1", "R2")), strict=True)
    for cluster, (one, other) in zip(passing(clusters, "a"), written, strict=True):
        r1, r2 = cluster.reads["R1"][0], cluster.reads["R2"][0]
        assert (one[0].split()[0], one[1], other[1]) == (
            f"{cluster.name}:{umi(r1, r2)}".rstrip(":"),
            r1[first],
            r2[second],
        )


def test_a_lane_with_one_unindexed_sample(cli, tmp_path):
    """Its index reads happen to hold the other lane's barcodes."""
    clusters = clusters_of(lanes=(1, 2))
    rows = "".join(f"1,{row}\n" for row in ROWS.split())
    assert "Warning" not in demux(cli, tmp_path, clusters, f"[Data]\nLane,Sample_ID,index,index2\n{rows}2,whole,,\n")
    in_second = [cluster for cluster in passing(clusters) if cluster.lane == 2]
    assert bases_in(tmp_path / "out/whole_R1.fastq.gz") == [cluster.reads["R1"][0] for cluster in in_second]
    assert summary(tmp_path / "out")["assigned"] == len(passing(clusters))


def test_a_run_of_one_sample_needs_no_index(cli, tmp_path):
    clusters = clusters_of({"only": ()})
    assert "Warning" not in demux(cli, tmp_path, clusters, "[Data]\nSample_ID,Sample_Name\nonly,Only\n")
    assert counts(tmp_path / "out") == {"only": len(passing(clusters))}


def test_a_sample_without_a_barcode_cannot_share_its_lane(cli, tmp_path):
    message = demux(cli, tmp_path, clusters_of(), f"Sample_ID,index,index2\n{ROWS}d,,\n", code=1)
    assert "line 5: 'd' has no barcode, but is not alone in its lane" in message


def test_an_index_read_is_kept_as_a_template(cli, tmp_path):
    clusters, rows = clusters_of(), "".join(f"{name},{i7}\n" for name, (i7, _) in SHEET.items())
    settings = "OverrideCycles,Y20;I8;N2Y6;Y20\nCreateFastqForIndexReads,0"
    demux(cli, tmp_path, clusters, f"[BCLConvert_Settings]\n{settings}\n[BCLConvert_Data]\nSample_ID,Index\n{rows}")
    assert [name for name in fastq_names(tmp_path / "out") if name[0] == "a"] == [
        f"a_{read}.fastq.gz" for read in ("I2", "R1", "R2")
    ]
    assert set(bases_in(tmp_path / "out/a_I2.fastq.gz")) == {A5[2:]}


def test_the_sample_barcode_may_be_in_the_i5_alone_behind_a_umi(cli, tmp_path):
    def sequences(sample, generator):
        return {"R1": random_bases(generator, 20), "I1": random_bases(generator, 8), "I2": SHEET[sample][1]}

    clusters, rows = clusters_of(sequences=sequences), "".join(f"{name},,{i5}\n" for name, (_, i5) in SHEET.items())
    demux(cli, tmp_path, clusters, f"[Settings]\nOverrideCycles,Y20;U8;I8\n[Data]\nSample_ID,Index,Index2\n{rows}")
    assert [header for header, _, _ in read_fastq(tmp_path / "out/b_R1.fastq.gz")] == [
        f"{cluster.name}:{cluster.reads['I1'][0]} 1:N:0:{B5}" for cluster in passing(clusters, "b")
    ]


@pytest.mark.parametrize("cycles", ["N2I8", "I8N2"])
@pytest.mark.parametrize("declared_by", ["run", "sheet"])
def test_a_declared_orientation_applies_as_written(cli, tmp_path, declared_by, cycles):
    clusters = clusters_of({name: (i7, reverse_complement(i5) + "GT") for name, (i7, i5) in SHEET.items()})
    header = "[Header]\nInstrumentPlatform,NovaSeqXSeries\nIndexOrientation,Forward\n" * (declared_by == "sheet")
    sheet = f"{header}[Settings]\nOverrideCycles,Y20;I8;{cycles};Y20\n[Data]\nSample_ID,Index,Index2\n{ROWS}"
    assert "Warning" not in demux(
        cli, tmp_path, clusters, sheet, "--as-written", reversed_i5=declared_by == "run" or None
    )
    assert summary(tmp_path / "out")["assigned"] == len(passing(clusters))


def test_the_reads_overrule_a_declared_orientation(cli, tmp_path):
    assert "the reads hold them as written" in demux(cli, tmp_path, clusters := clusters_of(), None, reversed_i5=True)
    assert summary(tmp_path / "out")["assigned"] == len(passing(clusters))


def test_override_cycles_must_fit_the_run(cli, tmp_path):
    sheet = f"[Settings]\nOverrideCycles,Y151;I8;I8;Y151\n[Data]\nSample_ID,Index,Index2\n{ROWS}"
    assert "has 151 in R1, 8 in I1, 8 in I2, 151 in R2, but RunInfo.xml has 20" in demux(
        cli, tmp_path, clusters_of(), sheet, code=1
    )


PROJECTS = f"""[Settings]
CreateFastqForIndexReads,0
{{}}
[Data]
Lane,Sample_ID,index,index2,Sample_Project
1-2,b,{B7},{B5},Lab X
2,a,{A7},{A5},lab x
1,c,{C7},{C5},
"""


def test_illuminas_names_by_project_and_lane(cli, tmp_path):
    clusters, out = clusters_of(lanes=(1, 2)), tmp_path / "out"
    demux(cli, tmp_path, clusters, PROJECTS.format(""), "--naming", "illumina")
    stems = [
        "Lab X/a_S2_L002",
        "Lab X/b_S1_L001",
        "Lab X/b_S1_L002",
        "Undetermined_S0_L001",
        "Undetermined_S0_L002",
        "c_S3_L001",
    ]
    assert fastq_names(out) == [f"{stem}_{read}_001.fastq.gz" for stem in stems for read in ("R1", "R2")]
    listed = table(out / "fastq_list.csv")
    assert [(row["RGID"], row["RGSM"], row["Lane"]) for row in listed] == [
        (f"{B7}.{B5}.1", "b", "1"),
        (f"{B7}.{B5}.2", "b", "2"),
        (f"{A7}.{A5}.2", "a", "2"),
        (f"{C7}.{C5}.1", "c", "1"),
    ]
    assert [row["fastq_2"] for row in table(out / "fastq_samples.csv")] == [row["Read2File"] for row in listed]
    metrics = {
        (row["Lane"], row["SampleID"], row["ReadNumber"]): row
        for row in table(out / "readwhence_qc/Quality_Metrics.csv")
    }
    for row in listed:
        own = [cluster.reads["R2"] for cluster in passing(clusters, row["RGSM"]) if cluster.lane == int(row["Lane"])]
        assert [record[1:] for record in read_fastq(out / row["Read2File"])] == own
        scores = [ord(symbol) - 33 for _, qualities in own for symbol in qualities]
        measured = metrics[row["Lane"], row["RGSM"], "2"]
        assert [int(measured[key]) for key in ("Yield", "YieldQ30", "QualityScoreSum")] == [
            len(scores),
            sum(score >= 30 for score in scores),
            sum(scores),
        ]
    assert ">Q30<" in (out / "report.html").read_text()
    cli("demux", "--run-folder", tmp_path / "run", "-o", out, "--force")
    assert not (out / "Lab X").exists()


@pytest.mark.parametrize(("setting", "options"), [("NoLaneSplitting,true", []), ("", ["--no-lane-splitting"])])
def test_lanes_are_merged_if_asked(cli, tmp_path, setting, options):
    clusters = clusters_of(lanes=(1, 2))
    demux(cli, tmp_path, clusters, PROJECTS.format(setting), "--naming", "illumina", *options)
    assert len(read_fastq(tmp_path / "out/Lab X/b_S1_R1_001.fastq.gz")) == len(passing(clusters, "b"))


def test_only_the_chosen_lanes_get_files(cli, tmp_path):
    demux(cli, tmp_path, clusters_of(lanes=(1, 2)), PROJECTS.format(""), "--naming", "illumina", "--lane", 2)
    assert all("_L002_" in name for name in fastq_names(tmp_path / "out"))
    assert [len(sample["files"]) for sample in summary(tmp_path / "out")["samples"]] == [1, 1, 0]


def test_illuminas_names_for_fastq_input(cli, tmp_path):
    pool = Pool(tmp_path, lane=3)
    pool.demux(cli, *pool.files("r1", "i1", "i2"), "--naming", "illumina", "--no-index-reads")
    assert fastq_names(pool.out) == [
        f"{stem}_L003_R1_001.fastq.gz" for stem in ("Undetermined_S0", "a_S1", "b_S2", "c_S3")
    ]


@pytest.mark.parametrize("project", ["../up", "readwhence_qc", ".hidden"])
def test_a_project_must_be_able_to_name_a_folder(cli, tmp_path, project):
    sheet = f"Sample_ID,index,index2,Sample_Project\na,{A7},{A5},{project}\n"
    assert f"line 2: {project!r}" in demux(cli, tmp_path, clusters_of(), sheet, "--naming", "illumina", code=1)


@pytest.mark.parametrize("options", [[], ["--mismatches", 1]])
@pytest.mark.parametrize(
    "second_lane",
    [
        "{i7:.6},{i5:.6},Y20;I6N2;I6N2;Y20",
        "{i7},{i5},Y20;I6N2;I8;Y20",
        "{i7},,Y20;I8;N8;Y20",
        "{i7},GGGGGGGG,Y20;I8;N8;Y20",
        "{i5},,Y20;N8;I8;Y20",
        "{i7},,",
    ],
)
def test_a_lane_may_read_the_same_libraries_by_fewer_cycles(cli, tmp_path, second_lane, options):
    clusters = clusters_of(lanes=(1, 2))
    rows = [f"1,{name},{i7},{i5},Y20;I8;I8;Y20" for name, (i7, i5) in SHEET.items()]
    rows += [f"2,{name}2,{second_lane.format(i7=i7, i5=i5)}" for name, (i7, i5) in SHEET.items()]
    demux(cli, tmp_path, clusters, "\n".join(["Lane,Sample_ID,index,index2,OverrideCycles", *rows]), *options)
    expected = Counter(cluster.sample + "2" * (cluster.lane - 1) for cluster in passing(clusters))
    assert counts(tmp_path / "out") == expected


def test_in_one_file_a_longer_barcode_of_another_lane_takes_no_reads(cli, tmp_path):
    pool = Pool(tmp_path, size=900)
    pool.names = [name.replace(":1:1101", f":{1 + number // 300}:1101") for number, name in enumerate(pool.names)]
    rows = (f"1,{name},{i7},{i5}\n2,{name},{i7[:6]},\n" for name, (i7, i5) in SHEET.items())
    pool.sheet.write_text("".join(["Lane,sample,i7,i5\n", *rows]))
    pool.demux(cli, *pool.files())
    assert counts(pool.out) == dict.fromkeys(SHEET, 200)


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize("cycles", ["I8U6", "U6I8"])
def test_a_umi_is_found_on_either_side_of_the_i5(cli, tmp_path, cycles, is_reversed):
    def sequences(sample, generator):
        i7, i5 = SHEET[sample]
        second = (reverse_complement(i5) if is_reversed else i5) + random_bases(generator, 6)
        return {"R1": random_bases(generator, 20), "I1": i7, "I2": second}

    clusters, sheet = clusters_of(sequences=sequences), f"[Settings]\nOverrideCycles,Y20;I8;{cycles}\n"
    demux(cli, tmp_path, clusters, f"{sheet}[Data]\nSample_ID,Index,Index2\n{ROWS}", reversed_i5=is_reversed)
    assert [header.split()[0] for header, _, _ in read_fastq(tmp_path / "out/a_R1.fastq.gz")] == [
        f"{cluster.name}:{cluster.reads['I2'][0][8:]}" for cluster in passing(clusters, "a")
    ]


@pytest.mark.parametrize("order", [("R1", "I1", "Rx", "R2"), ("R1", "Rx", "I1", "R2")])
def test_an_inner_read_that_is_no_index_is_a_template(cli, tmp_path, order):
    def sequences(sample, generator):
        return {read: SHEET[sample][0] if read == "I1" else random_bases(generator, 16) for read in order}

    clusters, rows = clusters_of(sequences=sequences), "".join(f"{name},{i7}\n" for name, (i7, _) in SHEET.items())
    demux(cli, tmp_path, clusters, f"[Settings]\nCreateFastqForIndexReads,0\n[Data]\nSample_ID,Index\n{rows}")
    assert bases_in(tmp_path / "out/a_I2.fastq.gz") == [cluster.reads["Rx"][0] for cluster in passing(clusters, "a")]


@pytest.mark.parametrize("layout", ["bcl", "bcl.bgzf"])
def test_excluded_tiles_need_not_be_whole(cli, tmp_path, layout):
    clusters = clusters_of(lanes=(1, 2))
    sheet = f"[Settings]\nExcludeTiles,1100-1101\nExcludeTilesLane2,2101\n[Data]\nSample_ID,Index,Index2\n{ROWS}"
    run = write_run(tmp_path / "run", clusters, layout, sheet)
    for path in run.rglob("C3.1/*_1101.bcl"):
        path.unlink()
    cli("demux", "--run-folder", run, "-o", tmp_path / "out")
    kept = [each for each in passing(clusters, "a") if (each.lane, each.tile) in ((1, 1102), (1, 2101), (2, 1102))]
    assert bases_in(tmp_path / "out/a_R1.fastq.gz") == [cluster.reads["R1"][0] for cluster in kept]
