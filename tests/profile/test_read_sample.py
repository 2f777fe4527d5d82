"""The sample of reads: each can be rebuilt exactly, and the sample is bounded and fair."""

import dnaio
import numpy as np
import pytest

import readwhence
from readwhence.engine.dna import decode
from readwhence.hmm.model import Model
from readwhence.jobs import variant_calling
from readwhence.profile.alignments import ALIGNMENT, Alignments
from readwhence.profile.read_sample import SAMPLED_DEPTH, Batch, ReadSample
from readwhence.simulate.genomes import mutate
from readwhence.variants.extension import pool_of


@pytest.mark.parametrize("platform", ["illumina", "ion"])
def test_reads_are_rebuilt_base_for_base(lab, monkeypatch, platform):
    reads, calls = lab.reads((mutate(lab.ancestor, 2000, 500)[0], 1), depth=2, platform=platform), []
    call_variants = variant_calling.call_variants
    monkeypatch.setattr(variant_calling, "call_variants", lambda *given: calls.append(given) or call_variants(*given))
    readwhence.call_strains(lab.references(only=lab.ancestor), *reads, output=lab.folder / "out")
    ((sampled, genome, *_),) = calls
    bases = pool_of([batch.alignments for batch in sampled.batches], genome.codes(), False).bases
    rebuilt = set(decode(np.minimum(bases[: len(bases) // 2], 4)).split("N")) - {""}
    sequenced = {piece for path in reads for read in dnaio.open(path) for piece in read.sequence.split("N")}
    assert rebuilt <= sequenced
    assert len(rebuilt) > 0.95 * len(sequenced)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_the_sample_is_bounded_and_favours_no_part_of_the_input(is_sorted):
    length, reads = 10_240, 60_000
    table, sample = np.zeros(reads, ALIGNMENT), ReadSample(length)
    starts = np.random.default_rng(0).integers(length - 100, size=reads)
    table["start"] = np.sort(starts) if is_sorted else starts
    table["end"], table["quality"] = table["start"] + 100, np.arange(reads) * 2 // reads
    for part in np.split(table, 60):
        sample.add(Batch(Alignments(part, np.zeros(0, np.uint16)), Model(), None), np.ones(len(part), bool))
    sample.thin()
    kept = np.concatenate([batch.alignments.table for batch in sample.of_genome(0, length).batches])
    assert len(kept) * 100 / length == pytest.approx(SAMPLED_DEPTH, rel=0.15)
    assert kept["quality"].mean() == pytest.approx(0.5, abs=0.03)
