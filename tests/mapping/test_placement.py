"""Where reads are placed, and how surely."""

import tracemalloc
from collections import Counter
from random import Random

import pytest
from hmm.oracles import shortfall
from mapping.samples import dna, mirrored, noisy, primaries, shotgun, substituted, write_fasta

from readwhence.engine.workers import Workers
from readwhence.formats.fastq import batch_of
from readwhence.hmm.context import INSERTION, ContextModel
from readwhence.hmm.kinds import KINDS
from readwhence.hmm.model import Model
from readwhence.hmm.model_file import model_text
from readwhence.index.building import build_index
from readwhence.index.database import open_database
from readwhence.jobs.in_memory import map_sequences
from readwhence.mapping.hits import HIT
from readwhence.mapping.mapper import Mapper
from readwhence.mapping.reference import prepare


def both_strands(read):
    return {"forward": read, "reverse": mirrored(read)}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_places_reads_at_their_origin(mapped, random, genome, kind):
    records = mapped({"g": {"c": genome}}, shotgun(random, genome, 300, 200), options=["--kind", kind])
    for number, record in enumerate(primaries(records)):
        assert abs(record.reference_start - record.query_alignment_start - int(record.query_name.split("_")[1])) < 5
        assert (record.is_reverse, record.mapping_quality) == (number % 2, 60)


def test_hits_reach_the_unbanded_optimum(tmp_path, random, genome):
    reads = [*shotgun(random, genome, 80).values(), *shotgun(random, genome, 4, 1500, indels=0.06).values()]
    with Workers(1) as workers:
        reference = prepare(open_database(write_fasta(tmp_path / "g.fa", {"c": genome})), workers)
    placed = Mapper(reference, Model()).place((batch_of(reads),))
    hits, costs = placed.hits.table[placed.verdicts.primaries.ravel()], Model().context.costs()
    assert [shortfall(costs, placed.reads, reference.strands.bases, hit) for hit in hits] == [0] * len(reads)


def test_sequences_in_memory_agree_with_files(mapped, tmp_path, random, genome, untrained):
    reads = shotgun(random, genome, 30) | {"junk": dna(random, 99), "empty": ""}
    records = primaries(mapped({"g": {"a": genome[:9000], "b": genome[9000:]}}, reads, quality="5"))
    found = map_sequences(tmp_path / "db", list(reads.values()), model=untrained)
    assert list(zip(found.contig, found.start, found.end, found.is_reverse, strict=True)) == [
        (r.reference_name, max(r.reference_start, 0), r.reference_end or 0, r.is_reverse) for r in records
    ]


def test_gq_and_margin(mapped, genome, untrained):
    genomes = {"a": {"ca": genome}, "b": {"cb": substituted(genome, [1050, 2030, 2060, 2090])}}
    reads = {"tie": genome[:150], "one": genome[1000:1150], "three": mirrored(genomes["b"]["cb"][2000:2150])}
    tie, one, three = mapped(genomes, reads, options=["--model", untrained, "--margin", 10])
    assert tie.get_tag("gq") == pytest.approx(3.0103, abs=1e-3)
    assert tie.mapping_quality == 60
    assert (one.get_tag("gn"), three.get_tag("gn"), three.reference_name) == ("a", "b", "cb")
    assert 20 < one.get_tag("gq") < 35 < three.get_tag("gq")
    assert (tie.has_tag("gc"), one.has_tag("gc"), three.get_tag("gc")) == (False, False, "b")
    tie, one, _ = mapped(genomes, reads, options=["--model", untrained, "--margin", 0])
    assert (tie.has_tag("gc"), one.get_tag("gc")) == (False, "a")
    assert not any(record.has_tag("gc") for record in mapped(genomes, reads))


def test_a_contig_end_is_no_evidence_against_a_draft(mapped, genome):
    genomes = {"draft": {"left": genome[:5000], "right": genome[5000:]}, "whole": {"c": genome}}
    reads = {f"r{start}": genome[start : start + 150] for start in range(4851, 5000)}
    gq = {record.query_name: record.get_tag("gq") for record in primaries(mapped(genomes, reads))}
    assert {name: quality for name, quality in gq.items() if quality > 10} == {}


def test_an_error_near_a_contig_end_is_no_evidence_against_a_draft(mapped, genome):
    genomes = {"draft": {"left": genome[:5000], "right": genome[5000:]}, "whole": {"c": genome}}
    reads = {f"r{at}": substituted(genome[4865:5015], [at]) for at in range(120, 135)}
    reads |= {f"{name}_reverse": mirrored(read) for name, read in reads.items()}
    assert max(record.get_tag("gq") for record in primaries(mapped(genomes, reads))) < 20


@pytest.mark.parametrize("size", [1, 10, 60])
def test_unknown_bases_are_no_evidence_against_a_genome(mapped, genome, size):
    masked = genome[:1000] + "N" * size + genome[1000 + size :]
    reads = {f"r{start}": genome[start : start + 200] for start in range(810, 1050, 7)}
    reads |= {f"{name}_reverse": mirrored(read) for name, read in reads.items()}
    records = primaries(mapped({"masked": {"a": masked}, "whole": {"b": genome}}, reads))
    assert max(record.get_tag("gq") for record in records) < 4


def test_a_circular_origin_is_no_evidence_against_a_genome(mapped, genome):
    genomes = {"plain": {"a": genome}, "rotated": {"b": genome[5000:] + genome[:5000]}}
    reads = {f"r{start}": genome[start : start + 150] for start in range(4851, 5000)}
    gq = {record.query_name: record.get_tag("gq") for record in primaries(mapped(genomes, reads))}
    assert {name: quality for name, quality in gq.items() if quality > 10} == {}


def test_reads_over_contig_ends_are_clipped(mapped, random, genome):
    reads = both_strands(dna(random, 40) + genome[:110]) | {"end": genome[-90:] + dna(random, 60)}
    records = mapped({"g": {"c": genome}}, reads)
    assert [(r.reference_start, r.cigarstring) for r in records] == [(0, "40S110M")] * 2 + [(29_910, "90M60S")]


@pytest.mark.parametrize("half", [80, 3000])
def test_reads_over_a_circular_origin_are_split(mapped, genome, half):
    records = mapped({"g": {"c": genome}}, both_strands(genome[-half - 10 :] + genome[:half]))
    expected = [(30_000 - half - 10, f"{half + 10}M{half}S", False), (0, f"{half + 10}S{half}M", True)]
    assert [(r.reference_start, r.cigarstring, r.is_supplementary) for r in records] == expected * 2
    for record, other in zip(records, [records[1], records[0], records[3], records[2]], strict=True):
        strand = "-" if other.is_reverse else "+"
        assert record.get_tag("SA") == f"c,{other.pos + 1},{strand},{other.cigarstring},{other.mapq},0;"


@pytest.mark.parametrize(
    ("flank", "size"), [(100, 5), (100, 12), (100, 30), (100, 60), (150, 45), (2000, 34), (2000, 45), (2000, 700)]
)
@pytest.mark.parametrize("kind", "ID")
def test_long_indels_are_one_gap(mapped, random, genome, flank, size, kind):
    reads = {}
    for at in range(3000, 27_000, 3000):
        rest = dna(random, size) + genome[at : at + flank] if kind == "I" else genome[at + size : at + size + flank]
        reads[f"r{at}"] = (mirrored if at % 2000 else str)(genome[at - flank : at] + rest)
    for record in mapped({"g": {"c": genome}}, reads):
        assert record.reference_start == int(record.query_name[1:]) - flank
        assert [step for step in record.cigartuples if step[0]] == [("MID".index(kind), size)], record.cigarstring
        assert record.get_tag("NM") == size, record.cigarstring


def test_gaps_are_left_aligned_on_both_strands(mapped, genome):
    left, right = genome[:99] + "C", "G" + genome[100:199]
    reads = both_strands(left + "AAAA" + right) | {"long": left + "A" * 6 + right}
    records = mapped({"g": {"c": left + "AAAAA" + right}}, reads)
    assert [record.cigarstring for record in records] == ["100M1D104M", "100M1D104M", "100M1I105M"]


def test_repeats_lower_mapq_and_give_secondaries(mapped, genome, untrained):
    unit = genome[:400]
    contig = genome[:5000] + unit + genome[5000:9000] + mirrored(substituted(unit, [300])) + genome[9000:]
    reads = {"same": unit[:150], "near": substituted(unit, [300])[230:380], "unique": genome[12_000:12_150]}
    same, near, unique = mapped({"g": {"c": contig}}, reads)
    assert (same.mapping_quality, unique.mapping_quality, near.reference_start) == (0, 60, 9420)
    assert 10 < near.mapping_quality < 35
    for most, expected in ((1, 2), (5, 3)):
        records = mapped(
            {"g": {"c": contig}}, {"same": unit[:150]}, options=["--model", untrained, "--secondary", most]
        )
        assert [record.is_secondary for record in records] == [False] + [True] * (expected - 1)
        assert len({record.reference_start for record in records} & {0, 5400 - 400, 9650}) == expected


def test_reads_of_a_many_copy_repeat_are_never_sure(mapped, random, genome):
    unit = dna(random, 300)
    contig = "".join(genome[at : at + 150] + unit for at in range(0, 30_000, 150))
    records = mapped({"g": {"c": contig}}, shotgun(random, unit, 50, 100))
    assert {(record.is_mapped, record.mapping_quality) for record in records} == {(True, 0)}


def test_reads_of_a_tandem_repeat_are_never_sure(mapped, random, genome):
    units = [dna(random, size) for size in (7, 12, 20, 31, 50)]
    contig = "".join(genome[n * 1000 : n * 1000 + 1000] + unit * (400 // len(unit)) for n, unit in enumerate(units))
    reads = {f"r{len(unit)}_{start}": (unit * 30)[start : start + 120] for unit in units for start in range(5)}
    assert [r.query_name for r in mapped({"g": {"c": contig + genome[-500:]}}, reads) if r.mapping_quality > 3] == []


def test_ambiguous_and_lower_case_bases(mapped, genome):
    contig = genome[:100] + "NNRY" + genome[104:150].lower() + "k" + genome[151:1000]
    reads = both_strands(genome[30:230]) | {"own": genome[300:350].lower() + "NR" + genome[352:420]}
    reads["copy"] = contig[30:230]
    records = mapped({"g": {"first": genome[5000:5500] + "W", "c": contig}}, reads)
    assert [(r.cigarstring, r.get_tag("NM")) for r in records] == [("200M", 5), ("200M", 5), ("120M", 2), ("200M", 5)]


def test_pairs_are_proper_and_rescue_a_mate_without_seeds(mapped, genome):
    seedless = mirrored(substituted(genome[1250:1350], range(5, 100, 11)))
    assert not mapped({"g": {"c": genome}}, {"r": seedless})[0].is_mapped
    for mates in ([genome[1000:1100], seedless], [seedless, genome[1000:1100]]):
        records = mapped({"g": {"c": genome}}, *({"r": mate} for mate in mates))
        assert sorted((r.reference_start, r.template_length, r.is_proper_pair) for r in records) == [
            (1000, 350, True),
            (1250, -350, True),
        ]


def test_mates_that_read_through_their_insert_are_proper(mapped, random, genome):
    first = {f"r{size}": genome[500 : 500 + size] + dna(random, 120 - size) for size in (30, 60, 110)}
    second = {f"r{size}": mirrored(genome[500 : 500 + size]) + dna(random, 120 - size) for size in (30, 60, 110)}
    assert all(record.is_proper_pair for record in mapped({"g": {"c": genome}}, first, second))


def test_a_mate_settles_a_repeat(mapped, genome):
    contig = genome + genome[1000:1200] + genome[::-1][:2000]
    first = {"a": genome[1050:1150], "b": genome[1050:1150]}
    records = mapped(
        {"g": {"c": contig}}, first, {"a": mirrored(contig[1300:1400]), "b": mirrored(contig[30_300:30_400])}
    )
    assert [record.reference_start for record in records] == [1050, 1300, 30_050, 30_300]
    assert min(record.mapping_quality for record in records) >= 30


def awkward(random, genome):
    """Genomes and reads that reach the ends of every buffer."""
    contigs = {"one": "A", "main": genome[:8000], "gap": "N" * 300, "tiny": genome[9000:9017]}
    contigs |= {"poly": "A" * 3000, "pairs": "AC" * 3000, "triples": "ACG" * 999, "last": genome[10_000:10_060]}
    other = {"copy": noisy(random, genome[:8000]), "end": genome[11_000:11_040]}
    reads = ["", "A", "N", "N" * 200, "A" * 150, "AC" * 100, "AC" * 2500, "CGT" * 400, genome[9000:9017], genome[:16]]
    sources = [*contigs.values(), *other.values(), genome[:8000], genome[:8000]]
    for _ in range(300):
        pieces = []
        for source in random.choices(sources, k=random.choice([1, 1, 2, 5])):
            size = random.choice([20, 33, 64, 150, 700, 1200])
            start = random.choice([0, max(len(source) - size, 0), random.randrange(len(source))])
            piece = noisy(random, source[start : start + size], *random.choice([(0, 0), (0.02, 0.01), (0.05, 0.1)]))
            pieces += [random.choice([str, mirrored])(piece), dna(random, random.choice([0, 0, 9, 300]))]
        reads.append(dna(random, random.choice([0, 0, 200])) + "".join(pieces))
    return {"a": contigs, "b": other}, reads


@pytest.mark.parametrize(("kind", "mates"), [("context", 1), ("context", 2), ("hmm1", 2)])
def test_awkward_reads_give_sound_records(mapped, genome, kind, mates):
    random = Random(f"{kind}{mates}")
    genomes, reads = awkward(random, genome)
    reads = reads if kind == "context" else reads[:5] + reads[10:50]
    files = [{f"r{n}": read for n, read in enumerate(order)} for order in (reads, random.sample(reads, len(reads)))]
    records = mapped(genomes, *files[:mates], options=["--kind", kind, "--secondary", 3, "--margin", 1])
    assert not any(record.is_mapped for record in primaries(records)[: 4 * mates : mates])
    assert sum(record.is_mapped for record in primaries(records)) > len(reads) * mates / 2


@pytest.mark.parametrize("contig", ["A", "N" * 100, "ACGT" * 5])
def test_a_genome_with_nothing_to_find(mapped, genome, contig):
    (record,) = mapped({"g": {"c": contig}}, {"r": genome[:100]}, options=[])
    assert not record.is_mapped


def test_random_reads_stay_unmapped(mapped, random, genome):
    reads = {f"r{number}": dna(random, 150) for number in range(2000)}
    assert not any(record.is_mapped for record in mapped({"g": {"c": genome}}, reads))


@pytest.mark.parametrize("overhang", range(3, 9))
def test_a_read_that_ends_past_a_long_deletion_gets_no_invented_indel(mapped, tmp_path, genome, overhang):
    """The reads have no errors, and the model knows it, which makes a clip dearer than a gap."""
    rates = ContextModel().rates / 10
    context = ContextModel(rates, substitution_divergence=1e-4, indel_divergence=1e-3, clip_start=12, clip_end=12)
    (model := tmp_path / "clean.model").write_text(model_text(Model(context=context)))
    reads = {}
    for at in range(200, 20_000, 200):
        reads[f"end{at}"] = genome[at - 150 + overhang : at] + genome[at + 25 :][:overhang]
        reads[f"start{at}"] = genome[at - 25 - overhang : at - 25] + genome[at:][: 150 - overhang]
    records = mapped({"g": {"c": genome}}, reads, options=["--model", model])
    with Workers(1) as workers:
        mapper = Mapper(prepare(open_database(tmp_path / "db"), workers), Model(context=context))
    (likeliest,) = mapper.best_alignments((batch_of(list(reads.values())),))
    invented = sum(bool(set("ID") & set(record.cigarstring)) and "25D" not in record.cigarstring for record in records)
    assert invented <= 0.02 * len(reads) < (likeliest.hits["steps"] > 1).sum()  # 4 chance matches beyond a gap stay
    lost = sorted(150 - overhang - record.query_alignment_length for record in records)
    assert lost[len(lost) // 2] <= 0 and lost[-1] < 8  # an invented gap may have taken in a true base or its run


def test_a_gap_needs_several_matches_beyond_it_even_where_gaps_are_common(mapped, tmp_path, genome):
    rates = ContextModel().rates.copy()
    rates[INSERTION:] = 0.05
    (model := tmp_path / "gappy.model").write_text(model_text(Model(context=ContextModel(rates, clip_end=12))))
    starts = range(1000, 20_000, 500)
    reads = {f"{beyond}:{at}": genome[at - 150 : at] + genome[at + 1 :][:beyond] for beyond in (2, 12) for at in starts}
    records = mapped({"g": {"c": genome}}, reads, options=["--model", model])
    gapped = Counter(record.query_name.split(":")[0] for record in records if "D" in record.cigarstring)
    assert gapped["2"] <= 0.1 * len(starts) and gapped["12"] == len(starts)  # a run of one base may move the gap inward


def test_true_differences_near_an_end_are_kept(mapped, genome):
    reads = {
        "snp": substituted(genome[1000:1150], [0, 149]),
        "deletion": genome[2000:2140] + genome[2142:2152],
        "insertion": genome[3000:3010] + "ACG" + genome[3010:3147],
    }
    for strand in str, mirrored:
        records = mapped({"g": {"c": genome}}, {name: strand(read) for name, read in reads.items()})
        assert [(record.query_alignment_length, record.get_tag("NM")) for record in records] == [
            (150, 2),
            (150, 2),
            (150, 3),
        ]


def test_map_writes_the_same_whatever_the_size_of_parts(mapped, random, genome, monkeypatch):
    genomes, reads = {"a": {"ca": genome}, "b": {"cb": genome[:9000]}}, shotgun(random, genome, 200)
    whole = [record.to_string() for record in mapped(genomes, reads)]
    monkeypatch.setattr("readwhence.mapping.mapper._ALIGNMENTS_AT_ONCE", 14)
    assert [record.to_string() for record in mapped(genomes, reads)] == whole


def test_many_genomes_are_placed_in_bounded_memory(tmp_path, random, genome, untrained, monkeypatch):
    """Also, neither cutting batches into parts nor growing the room for anchors changes a result."""
    variants = {f"g{n}": substituted(genome[:1000], random.sample(range(1000), 2)) for n in range(300)}
    variants["g7"] = substituted(genome[:1000], range(0, 1000, 40))
    database = build_index(write_fasta(tmp_path / "all.fa", variants), tmp_path / "db", each_record=True)
    reads = list(shotgun(random, variants["g7"], 400).values())
    whole = map_sequences(database, reads, model=untrained, threads=1)
    monkeypatch.setattr("readwhence.mapping.mapper._ALIGNMENTS_AT_ONCE", 3000)
    monkeypatch.setattr("readwhence.mapping.mapper._FIRST_ANCHOR_ROOM", 100)
    tracemalloc.start()
    in_parts = map_sequences(database, reads, model=Model(), threads=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(reads) * len(variants) * HIT.itemsize
    assert {name: list(column) for name, column in vars(in_parts).items()} == {
        name: list(column) for name, column in vars(whole).items()
    }
    assert set(whole.genome) == {"g7"}
