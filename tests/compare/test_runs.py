"""The comparison that `run` makes."""

import json

import pysam

import readwhence
from readwhence.variants.profile_file import read_profile


def run(lab, depths, **options):
    strain = lab.relative(500, seed=1)
    for seed, (name, depth) in enumerate(depths.items()):
        lab.reads((strain, 1), depth=depth, platform="illumina", seed=seed, name=name)
    db = lab.references(reference=lab.ancestor)
    (lab.folder / "reads").mkdir()
    for path in lab.folder.glob("*.fastq.gz"):
        path.rename(lab.folder / "reads" / path.name)
    return readwhence.run_samples(lab.folder / "reads", db, lab.folder / "out", **options)


def test_leak_gets_no_variants_and_joins_no_cluster(lab):
    result = run(lab, {"patient": 60, "empty": 3}, hopping_rate=0.15)
    assert {(row.sample, row.status) for row in result.findings} == {("patient", "novel"), ("empty", "carryover")}
    assert [row.sample for row in result.comparison.clusters] == ["patient"]
    assert read_profile(lab.folder / "out/profiles/empty.profile").genotypes == []
    assert list(pysam.VariantFile(lab.folder / "out/variants/empty.vcf.gz")) == []


def test_too_many_samples_are_left_to_compare(lab, monkeypatch):
    monkeypatch.setattr("readwhence.jobs.strains.MOST_SAMPLES_IN_RUN", 1)
    assert run(lab, {"a": 8, "b": 8}, hopping_rate=0).comparison is None
    assert "readwhence compare" in json.loads((lab.folder / "out/strains.json").read_text())["warnings"][-1]
    assert not (lab.folder / "out/comparison").exists()
    assert [pair.snps for pair in readwhence.compare_samples(lab.folder / "out").distances()] == [0]
