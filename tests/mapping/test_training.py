"""What training learns, on reads whose errors are known."""

import numpy as np
import pysam
import pytest
from hmm.oracles import path_of
from mapping.samples import mirrored, noisy, shotgun, substituted, write_fasta, write_fastq, write_unaligned

from readwhence.engine.workers import Workers
from readwhence.hmm.context import ERRORS
from readwhence.hmm.kinds import KINDS
from readwhence.hmm.model_file import load_model, model_text
from readwhence.hmm.paths import DELETE, INSERT
from readwhence.index.database import open_database
from readwhence.jobs.mapping import train
from readwhence.mapping.imported import read_paths
from readwhence.mapping.reference import prepare


@pytest.fixture
def fasta(tmp_path, genome):
    return write_fasta(tmp_path / "g.fa", {"c": genome})


def substitution_rate(model):
    """At the bases that stand alone, which are most."""
    return model.error_profile["transition"][0] + model.error_profile["transversion"][0]


@pytest.mark.parametrize("count", [300, 3000])
def test_true_differences_are_not_learned_as_errors(tmp_path, fasta, random, genome, count):
    sample = substituted(genome, random.sample(range(len(genome)), 300))
    sample = "".join(sample[at : at + 499] for at in range(0, len(sample), 500))
    reads = shotgun(random, sample, count, substitutions=0.003, indels=0)
    model = train(fasta, write_fastq(tmp_path / "r.fq", reads))
    assert substitution_rate(model) == pytest.approx(0.003, rel=0.4)
    assert model.context.substitution_divergence == pytest.approx(0.01, rel=0.3)
    assert model.context.indel_divergence == pytest.approx(0.002, rel=0.4)
    assert sum(model.error_profile[error][0] for error in ERRORS[2:]) < 0.0005


@pytest.mark.parametrize("has_qualities", [True, False])
def test_a_few_hundred_reads_give_the_error_rate(tmp_path, fasta, random, genome, has_qualities):
    reads = shotgun(random, genome, 300, substitutions=0.02)
    model = train(fasta, (write_fastq if has_qualities else write_unaligned)(tmp_path / "reads", reads))
    assert model.training_reads >= 295
    assert substitution_rate(model) == pytest.approx(0.02, rel=0.25)
    assert model.context.substitution_divergence < 0.002


def test_homopolymer_errors_are_learned_by_run_length(tmp_path, fasta, random, genome):
    def undercalled(read):
        return "AAA".join(read.split("AAAA")) if random.random() < 0.5 else read

    reads = {name: undercalled(read) for name, read in shotgun(random, genome, 1500, indels=0).items()}
    model = train(fasta, write_fastq(tmp_path / "r.fq", reads))
    by_run = model.error_profile["deletion_same"]
    assert by_run[2] > 20 * by_run[0]


def test_insert_sizes_are_learned(tmp_path, fasta, random, genome):
    spans = [(start, start + round(random.gauss(900, 90))) for start in range(0, 28_000, 70)]
    first = write_fastq(tmp_path / "1.fq", {start: genome[start : start + 100] for start, _ in spans})
    second = write_fastq(tmp_path / "2.fq", {start: mirrored(genome[end - 100 : end]) for start, end in spans})
    inserts = train(fasta, first, second).inserts
    assert np.exp(inserts.log_mean) == pytest.approx(900, rel=0.03)
    assert inserts.log_deviation == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_is_the_trained_one(cli, tmp_path, fasta, random, genome, kind):
    reads = write_fastq(tmp_path / "r.fq", shotgun(random, genome, 100, 200))
    cli("train", fasta, reads, "--kind", kind, "-o", saved := tmp_path / "saved.model")
    model = load_model(saved)
    assert (model.kind, model_text(model)) == (kind, saved.read_text())
    assert (model.paper and model.paper.order) == {"context": None, "varhmm": 3, "hmm0": 0, "hmm1": 1, "hmm2": 2}[kind]
    assert cli("map", fasta, reads, "--model", saved).out == cli("map", fasta, reads, "--kind", kind).out


def write_sam(path, length, *records):
    lines = [f"r\t{flag}\tc\t{at + 1}\t{mapq}\t{cigar}\t*\t0\t0\t{read}\t*" for flag, at, mapq, cigar, read in records]
    path.write_text("\n".join([f"@SQ\tSN:c\tLN:{length}", *lines, ""]))
    return path


def test_another_mappers_records_become_paths(tmp_path, fasta, genome):
    read = "GG" + genome[100:130] + genome[133:150] + "T" + genome[150:160]
    sam = write_sam(
        tmp_path / "other.sam",
        len(genome),
        (0, 100, 60, "5H2S30=3D17M1I10M", read),
        (0, 100, 3, "60M", read),
        (256, 100, 60, "60M", read),
        (0, 100, 60, "30M100N30M", read),
        (0, 100, 60, "60M", "*"),
        (16, 100, 60, "2S30M3D17M1I10M", read),
    )
    with Workers(1) as workers:
        paths = read_paths(sam, prepare(open_database(fasta), workers), None)
    expected = "M" * 30 + "DDD" + "M" * 17 + "I" + "M" * 10
    for (number, first, end, start, stop, step, steps), way in zip(paths.table, (str, mirrored), strict=True):
        assert path_of(paths.steps[step : step + steps]) == (expected if way is str else expected[::-1])
        rows = paths.reads.codes[slice(*paths.reads.bounds[number])][first:end]
        assert "".join("ACGT"[code] for code in rows) == way(read[2:])
        assert "".join("ACGT"[code] for code in paths.genome[start:stop]) == way(genome[100:160])


def test_training_starts_from_alignments(cli, tmp_path, fasta, random, genome):
    reads = {f"r{at}": noisy(random, genome[at : at + 200], 0.01, 0.02) for at in range(0, 29_000, 100)}
    arguments = fasta, write_fastq(tmp_path / "r.fq", reads), "-o", tmp_path / "m"
    cli("map", *arguments[:2], "-o", tmp_path / "first.bam")
    pysam.sort("-o", str(tmp_path / "sorted.bam"), str(tmp_path / "first.bam"))
    cli("train", *arguments, "--kind", "hmm1", "--alignments", tmp_path / "sorted.bam")
    from_match = load_model(tmp_path / "m").paper.transitions[0]
    assert from_match[[INSERT, DELETE]] / from_match.sum() == pytest.approx([0.01, 0.01], rel=0.25)

    assert "--kind" in cli("train", *arguments, "--alignments", tmp_path / "sorted.bam", code=1).err
    other = write_sam(tmp_path / "other.sam", 999, (0, 0, 60, "50M", genome[:50]))
    for wrong, cause in ((other, "no record is placed"), (fasta, "g.fa"), (tmp_path / "m", "not a sound SAM")):
        assert cause in cli("train", *arguments, "--kind", "hmm1", "--alignments", wrong, code=1).err


def test_nothing_to_learn_from_is_refused(cli, tmp_path, fasta):
    reads = write_fastq(tmp_path / "r.fq", {"r": "ACGT" * 30})
    assert "nothing to learn" in cli("train", fasta, reads, "-o", tmp_path / "m", code=1).err
    assert not (tmp_path / "m").exists()
