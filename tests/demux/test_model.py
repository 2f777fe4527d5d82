"""The learned model, against brute force and against the truth."""

import importlib.util
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from demux.pools import SHEET, Pool, counts, summary

from readwhence import demultiplex
from readwhence.demux import Leak
from readwhence.demux.leak import Channel
from readwhence.demux.posterior import DOUBT, ONE, SAMPLE

_spec = importlib.util.spec_from_file_location("accuracy", Path(__file__).parents[2] / "benchmarks/demux_accuracy.py")
accuracy = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(accuracy)

RANDOM = np.random.default_rng(5)
BARCODES = RANDOM.integers(0, 4, (60, 14))
QUALITIES = (RANDOM.normal(30, 6, (3000, 1)) + RANDOM.normal(0, 6, (3000, 14))).clip(2, 40).astype(np.uint8)


def simulated(case, reads=30_000, shares=None, barcodes=BARCODES):
    return accuracy.simulate(case, barcodes, 7, QUALITIES, reads, 1, shares)


def test_posterior_equals_the_sum_over_all_pairs():
    pool = simulated(accuracy.Case("", 0.05, spread=1, foreign=0.05, hopping=0.02), 2000)
    model = accuracy.first_model(pool)
    share, stray, kinds, _ = model.parameters
    sides = []
    for side, barcodes in enumerate(model.pool.sides):
        cycles = np.arange(7) + 7 * side
        emit = model.mixture.emit[cycles, pool.qualities[:, cycles], pool.bases[:, cycles]]
        readings = [[text, text[1:] + ".", "." + text[:-1]] for text in barcodes]
        codes = np.array([[["ACGTN.".index(base) for base in text] for text in row] for row in readings])
        sides.append(emit[:, np.arange(7), codes].prod(axis=3) @ kinds[side])
    prior = np.zeros((sides[0].shape[1], sides[1].shape[1]))
    i7, i5 = (model.pool.pair_barcodes - [0, len(prior)]).T
    prior[i7, i5] = share[0]
    u7, u5 = prior.sum(axis=1) / prior.sum(), prior.sum(axis=0) / prior.sum()
    prior = np.where(prior, prior, stray[0, 3] * np.outer(u7, u5))
    evidence = ((sides[0] @ prior) * sides[1]).sum(axis=1) + stray[0, 2]
    evidence += stray[0, 0] * sides[0] @ u7 + stray[0, 1] * sides[1] @ u5
    posterior = share[0] * sides[0][:, i7] * sides[1][:, i5] / evidence[:, None]
    calls, is_clear = model.call(pool.index_reads, 0.99), posterior.max(axis=1) > 0.5
    assert (calls[:, SAMPLE] == model.pool.owner[0, posterior.argmax(axis=1)])[is_clear].all()
    assert np.abs(1 - calls[:, DOUBT] / ONE - posterior.max(axis=1))[is_clear].max() < 0.005


@pytest.mark.parametrize("case", accuracy.CASES, ids=lambda case: case.name)
def test_near_the_bayes_limit(case):
    pool = simulated(case)
    right, wrong = accuracy.right_and_wrong(pool, accuracy.by_default(pool)[0])
    most_right, least_wrong = accuracy.right_and_wrong(pool, accuracy.bayes_limit(pool))
    assert right >= 0.99 * most_right
    assert wrong <= 1.5 * least_wrong + 5


@pytest.mark.parametrize("stated", ["true", "binned", "overconfident"])
def test_calibration(stated):
    bins = accuracy.calibration(simulated(replace(accuracy.CASES[2], foreign=0.03, stated=stated), 60_000))
    assert len(bins) >= 3
    assert all(expected / 2 <= seen <= 2 * expected for _, expected, seen in bins)


def test_hopping_and_leak_in_a_combinatorial_pool():
    found = accuracy.combinatorial(BARCODES, 7, QUALITIES, 100_000, 1)
    assert found["mean kept by the small samples"] >= 0.99
    assert found["hopping measured"] == pytest.approx(0.01, rel=0.3)
    assert found["leak expected"] == pytest.approx(found["leak true"], rel=0.3)


def test_an_empty_sample_does_not_collect_its_neighbours_reads():
    barcodes = BARCODES[:10].copy()
    barcodes[0] = barcodes[1]
    barcodes[0, 3] ^= 1
    pool = simulated(accuracy.Case("", 0.01), shares=np.r_[0.0, np.ones(9)], barcodes=barcodes)
    assert (accuracy.by_mismatches(pool, 0) == 0).sum() > 5
    assert not (accuracy.by_default(pool)[0] == 0).any()


def test_the_order_of_rows_does_not_matter(tmp_path):
    settings = accuracy.write_pool(simulated(accuracy.CASES[2], 3000), tmp_path)
    first = demultiplex(settings, tmp_path / "first")
    header, *rows = settings.sheet.read_text().splitlines()
    settings.sheet.write_text("\n".join([header, *rows[::-1]]))
    second = demultiplex(settings, tmp_path / "second")
    assert first.samples == second.samples[::-1]


def test_a_tie_goes_to_no_sample(cli, tmp_path):
    pool = Pool(tmp_path, {"a": ("ACGTACGT", ""), "b": ("ACGTACGA", "")})
    pool.i1[:2] = ["ACGTACGN"] * 2
    pool.demux(cli, *pool.files("r1", "i1"))
    assert pool.bases("Undetermined") == pool.r1[:2]
    assert summary(pool.out)["lost"][0] == {"reason": "ambiguous", "meaning": "fit two samples", "reads": 2}


def test_a_sample_missing_from_the_first_reads_is_still_assigned(cli, tmp_path, tiny_chunks, monkeypatch):
    monkeypatch.setattr("readwhence.demux.file_set.FIRST_CLUSTERS", 100)
    pool = Pool(tmp_path)
    pool.i1, pool.i2 = zip(*(SHEET[sample] for sample in sorted(pool.samples)), strict=True)
    pool.demux(cli, *pool.files())
    assert counts(pool.out) == {"a": 100, "b": 100, "c": 100}


def test_leak_by_hand(cli, tmp_path):
    (a7, a5), (b7, b5), _ = SHEET.values()
    pool = Pool(tmp_path, {"aa": (a7, a5), "ab": (a7, b5), "ba": (b7, a5), "bb": (b7, b5)}, 400)
    assert "cannot be measured" in pool.demux(cli, *pool.files()).err
    pool.demux(cli, *pool.files(), "--hopping-rate", 0.1, "--force")
    stored = summary(pool.out)["leak"]
    leak = Leak([Channel(**channel) for channel in stored["channels"]], stored["misassigned"])
    one_index, both = 100 * 0.05 * 0.5, 100 * (0.05 * 0.5) ** 2
    sources = {name: leak.into_samples({name: 1.0})["aa"] for name in ("ab", "ba", "bb")}
    assert sources == pytest.approx({"ab": one_index + both, "ba": one_index + both, "bb": both})
    assert leak.into_samples({"bb": 0.5})["aa"] == pytest.approx(both / 2)


def test_an_unlisted_library_one_base_from_a_sample_is_kept_out(tmp_path):
    barcodes = BARCODES.copy()
    barcodes[-1] = barcodes[0]
    barcodes[-1, 3] ^= 1
    pool = simulated(accuracy.Case("", 0.003), barcodes=barcodes)
    calls, result = accuracy.by_default(replace(pool, barcodes=barcodes[:-1]))
    assert (calls[pool.truth == 59] == accuracy.NOBODY).mean() > 0.99
    assert (calls[pool.truth == 0] == 0).mean() > 0.9
    assert "00000" in result.unlisted[0].cause
