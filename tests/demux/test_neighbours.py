"""Unlisted libraries beside the samples, faults of the instrument, and the order of the reads."""

from collections import Counter

import numpy as np
import pytest
from demux.mixtures import Library, changed, samples_of, sort_pool, turned, write_reads


@pytest.fixture
def random():
    return np.random.default_rng(11)


@pytest.fixture
def short_look_ahead(monkeypatch):
    """Make most of a small file come after the first reads, in many batches."""
    monkeypatch.setattr("readwhence.demux.file_set.FIRST_CLUSTERS", 3000)
    monkeypatch.setattr("readwhence.formats.records.CHUNK_BYTES", 50_000)


def neighbour_of(sample, random):
    sides = [sample.i7, sample.i5]
    side, base = random.integers(1 + bool(sample.i5)), random.choice(list("ACGT"))
    kind = random.choice(["one base", "one base", "early", "late", "turned", "swapped"][: 5 + bool(sample.i5)])
    sides[side] = {
        "one base": changed(sides[side], random.integers(len(sides[side]))),
        "early": sides[side][1:] + base,
        "late": base + sides[side][:-1],
        "turned": turned(sides[side]),
        "swapped": sides[side],
    }[kind]
    return sides[::-1] if kind == "swapped" else sides


def random_pool(random):
    """Samples, their neighbours, and the errors of the run."""
    is_dual = random.random() < 0.6
    poor, error = [(0, 0), (0.01, 2e-4), (0.03, 1e-3)][random.integers(3)]
    places = [(0, 1), (0, 1), (0, 0.01), (0.99, 1), (0.5, 0.6), (0.3, 1), (-1, 0), (1, 2)]
    samples = [
        sample._replace(
            reads=int(10 ** random.uniform(2, 3.7)), place=places[random.integers(8) * (random.random() < 0.3)]
        )
        for sample in samples_of(random, random.integers(2, 13), 0, random.choice([6, 8, 10][is_dual:]), is_dual)
    ]
    neighbours = []
    for number in random.permutation(len(samples))[: random.integers(1, 1 + (len(samples) + 1) // 3)]:
        miscalls = samples[number].reads * (poor * 0.063 + error) / 3
        reads = int(max(10 ** random.uniform(2.4, 4.3), 10 * miscalls))
        neighbours.append(
            Library(f"n{number}", *neighbour_of(samples[number], random), reads, places[random.integers(8)])
        )
    return samples, neighbours, {"poor": poor, "error": error}


@pytest.mark.parametrize("seed", [*range(40), 1008])  # in the last, a small sample starts late beside a large neighbour
def test_neighbours_stay_out_and_samples_keep_their_exact_reads(tmp_path, short_look_ahead, seed):
    random = np.random.default_rng(seed)
    samples, neighbours, errors = random_pool(random)
    pool = sort_pool(tmp_path, samples, write_reads(tmp_path / "a", samples + neighbours, random, **errors))
    exact = sum(pool.exact.values(), Counter())
    for sample in samples:
        assert pool.exact[sample.name][sample.name] >= 0.99 * exact[sample.name], (sample, neighbours)
    for neighbour in neighbours:
        taken = neighbour.reads - pool.files["Undetermined"][neighbour.name]
        is_late = neighbour.place != (-1, 0)
        assert taken <= 0.01 * neighbour.reads + 200 * is_late, (neighbour, samples)


def test_a_shifted_neighbour_is_left_out_and_named(tmp_path, random):
    samples = samples_of(random, 12, 50, 6, is_dual=False)
    neighbour = Library("n", "C" + samples[0].i7[:-1], "", 50)
    pool = sort_pool(tmp_path, samples, write_reads(tmp_path / "a", [*samples, neighbour], random))
    assert pool.holds(samples)
    assert pool.result.unlisted[0].cause == "an unlisted library that looks like s0, shifted by one base"
    assert pool.warns("not in the sheet", f"s0 ({neighbour.i7})")


def test_only_a_notable_neighbour_is_named_even_if_some_of_its_cycles_are_unknown(tmp_path, random):
    long, short = samples_of(random, 3, 8000, is_dual=False), samples_of(random, 2, 8000, 6, is_dual=False)
    short = [each._replace(name=f"short{number}") for number, each in enumerate(short)]
    neighbours = [Library("n", changed(each.i7, 2), "", reads) for each, reads in zip(short, (50, 500), strict=True)]
    padded = [each._replace(i7=each.i7 + "NN") for each in short + neighbours]
    pool = sort_pool(tmp_path, long + short, write_reads(tmp_path / "a", long + padded, random))
    assert pool.files["Undetermined"] == {"n": 550}
    assert pool.warns("not in the sheet", "short1") and not pool.warns("not in the sheet", "short0")


def test_shifted_neighbours_of_several_samples_are_no_shift_of_the_run(tmp_path, random):
    samples = samples_of(random, 8, 300)
    neighbours = [Library(f"n{each.name}", "G" + each.i7[:-1], each.i5, 300) for each in samples[:3]]
    assert sort_pool(tmp_path, samples, write_reads(tmp_path / "a", samples + neighbours, random)).holds(samples)


@pytest.mark.parametrize("place", [(0, 1), (1, 2)], ids=["throughout", "late"])
@pytest.mark.parametrize(
    "fault",
    [
        lambda i7, i5: (changed(i7, 2, "G"), changed(i5, 5, "G")),
        lambda i7, i5: (changed(i7, 4, "A") if i7[4] == "C" else i7, i5),
        lambda i7, i5: ("T" + i7[:-1], i5),
    ],
    ids=["two dark cycles", "one base misread", "shift"],
)
def test_a_fault_that_shows_in_every_sample_loses_no_read(tmp_path, random, short_look_ahead, fault, place):
    samples = samples_of(random, 12, 900)
    faulty = [Library(each.name, *fault(each.i7, each.i5), 150, place) for each in samples]
    pool = sort_pool(tmp_path, samples, write_reads(tmp_path / "a", samples + faulty, random))
    assert pool.holds([each._replace(reads=1050) for each in samples])


def test_a_neighbour_is_told_from_a_fault_beside_it(tmp_path, random):
    samples = samples_of(random, 12, 900)
    dark = [Library(each.name, changed(each.i7, 2, "G"), each.i5, 150) for each in samples]
    neighbour = Library("n", samples[0].i7, changed(samples[0].i5, 3), 400)
    pool = sort_pool(tmp_path, samples, write_reads(tmp_path / "a", [*samples, *dark, neighbour], random))
    assert pool.holds([each._replace(reads=1050) for each in samples])


@pytest.mark.parametrize("threads", [1, 3])
def test_a_neighbour_that_starts_after_the_first_reads(tmp_path, random, threads):
    samples = samples_of(random, 4, 60_000)
    neighbour = Library("n", changed(samples[0].i7, 3), samples[0].i5, 20_000, (1, 2))
    files = write_reads(tmp_path / "a", [*samples, neighbour], random, error=3e-4)
    pool = sort_pool(tmp_path, samples, files, threads=threads)
    assert pool.files["s0"]["n"] < 10  # those miscalled into the very barcode
    assert pool.files["s0"]["s0"] > 59_950


def test_results_do_not_depend_on_the_threads_while_learning_goes_on(tmp_path, random, short_look_ahead):
    samples = samples_of(random, 6, 3000)
    late = [Library(f"n{n}", changed(samples[n].i7, n), samples[n].i5, 300, (0.3 * n, 2)) for n in range(3)]
    junk = Library("junk", "N" * 8, "N" * 8, 5000, (0.5, 0.6))
    files = write_reads(tmp_path / "a", [*samples, *late, junk], random, 0.03, 1e-3)
    assert sort_pool(tmp_path, samples, files) == sort_pool(tmp_path, samples, files, threads=4)


@pytest.mark.parametrize(("length", "is_dual"), [(6, False), (8, False), (8, True)])
def test_junk_at_the_start_costs_no_good_read(tmp_path, random, length, is_dual):
    samples = samples_of(random, 4, 2000, length, is_dual)
    junk = Library("junk", "N" * length, "N" * length * is_dual, 260_000, (-1, 0))
    pool = sort_pool(tmp_path, samples, write_reads(tmp_path / "a", [junk, *samples], random))
    assert [pool.files[each.name][each.name] for each in samples] == [2000] * 4
    assert pool.files["Undetermined"]["junk"] > 260_000 * (1 - 2 * 4 / 4**length)


def test_miscalls_of_a_large_neighbour_do_not_fill_an_empty_sample(tmp_path, random):
    samples = samples_of(random, 4, 500, is_dual=False)
    neighbour = Library("n", changed(samples[0].i7, 3), "", 50_000)
    pool = sort_pool(tmp_path, samples, write_reads(tmp_path / "a", [*samples[1:], neighbour], random, error=3e-3))
    assert not pool.files["s0"]


def test_a_sample_beside_a_large_neighbour_is_warned_of_and_can_be_kept_pure(tmp_path, random):
    samples = samples_of(random, 4, 500, is_dual=False)
    neighbour = Library("n", changed(samples[0].i7, 3), "", 50_000)
    files = write_reads(tmp_path / "a", [*samples, neighbour], random, error=3e-3)
    pool = sort_pool(tmp_path, samples, files)
    assert pool.result.samples[0].expected_misassigned == pytest.approx(pool.files["s0"]["n"], rel=0.5)
    assert pool.warns("Over 1% of the reads of s0")
    assert not sort_pool(tmp_path, samples, files, min_probability=0.995).files["s0"]["n"]
