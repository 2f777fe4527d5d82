from collections import Counter

import numpy as np
import pytest
from index.kin import diverged, in_pieces
from mapping.samples import dna, shotgun

from readwhence.engine.arrays import padded
from readwhence.engine.dna import encode
from readwhence.index.screen import SampleSketch, choose_references
from readwhence.index.words import sketch


@pytest.fixture(params=[0, 100], ids=["by representatives", "whole"])
def chosen(request, monkeypatch):
    monkeypatch.setattr("readwhence.index.screen._MOST_GENOMES_SEEN_WHOLE", request.param)

    def call(database, *reads, every_species=False):
        sample = SampleSketch()
        for read in reads:
            sample.add(sketch(padded(encode(read)), len(read)))
        return [database.names[n] for n in choose_references(database, sample, every_species=every_species)]

    return call


def test_words_are_counted_across_merges():
    parts = np.random.default_rng(1).integers(0, 50_000, (70, 10_000)).astype(np.uint32) * np.uint32(85_000)
    sample = SampleSketch()
    for part in [*parts, parts[0][:0]]:
        sample.add(part)
    words, counts = sample.counted()
    assert list(zip(words.tolist(), counts.tolist(), strict=True)) == sorted(Counter(parts.ravel().tolist()).items())


def test_the_commonest_strain_is_chosen_and_the_whole_genome_over_its_parts(database_of, random, chosen):
    a = dna(random, 100_000)
    b, c = diverged(random, a, 0.001), diverged(random, a, 0.01)
    with_plasmid = [b, dna(random, 3000)]
    database = database_of(a=a, b=b, b_and_plasmid=with_plasmid, b_genes=in_pieces(b, 1000, kept=0.88), c=c)
    assert chosen(database, a, b, b, b, c) == ["b"]
    assert chosen(database, *with_plasmid) == ["b_and_plasmid"]
    assert chosen(database, a, b, c, c, c) == ["c"]


def test_faint_species_are_found_beside_a_deep_one(database_of, random, chosen):
    sizes = {"absent": 200_000, "deep": 200_000, "distant": 200_000, "few": 200_000, "noisy": 1_000_000, "virus": 5000}
    genomes = {name: dna(random, size) for name, size in sizes.items()}
    reads = [
        *[genomes["deep"]] * 20,
        *shotgun(random, diverged(random, genomes["distant"], 0.04), 50).values(),
        *shotgun(random, genomes["few"], 10).values(),
        *shotgun(random, genomes["noisy"], 20, 5000, substitutions=0.05, indels=0.1).values(),
        genomes["virus"],
    ]
    database = database_of(**genomes)
    assert chosen(database, *reads) == list(sizes)[1:]
    assert chosen(database, *reads, every_species=True) == list(sizes)
    assert chosen(database) == []


def test_a_shared_gene_is_not_enough_but_a_whole_plasmid_is(database_of, random, chosen):
    gene, plasmid = dna(random, 3000), dna(random, 10_000)
    host = [dna(random, 100_000) + gene, plasmid]
    database = database_of(host=host, other=dna(random, 100_000) + gene, plasmid=plasmid)
    assert chosen(database, *host) == ["host", "plasmid"]


def test_species_are_not_capped_and_a_genome_too_short_to_screen_is_kept(database_of, random, chosen):
    genomes = {f"g{number:03}": dna(random, 3000) for number in range(120)}
    database = database_of(**genomes, short=dna(random, 100))
    assert chosen(database, *list(genomes.values())[:110]) == [*list(genomes)[:110], "short"]
