"""The alignment kernels, against plain unbanded versions."""

import math
from collections import Counter

import numpy as np
import pytest
from hmm import oracles

from readwhence.engine import dna
from readwhence.engine.jit import kernel
from readwhence.engine.vectors import splat
from readwhence.formats.batch import NO_QUALITY, QUALITIES
from readwhence.formats.fastq import batch_of
from readwhence.hmm import context_align, paper_align
from readwhence.hmm.context import ContextModel
from readwhence.hmm.context_align import SCALE, Matrix, cost_totals, gapless_cost
from readwhence.hmm.paper import PaperModel
from readwhence.hmm.paths import DELETE, INSERT, MATCH, OUTSIDE, Paths
from readwhence.hmm.reads import rows_of
from readwhence.mapping.hits import NARROW, WIDE
from readwhence.mapping.mapper import encode

FLANK = 80


def compiled(function):
    function.__module__ = "readwhence.mapping.hits"  # which imports every kernel here, so the cache follows them
    return kernel(function)


@compiled
def _align_context(costs, reads, window, band, matrix, width, steps):
    read = rows_of(reads, reads.bounds[0, 0], reads.bounds[0, 1])
    if width == WIDE:
        return context_align.align(costs, read, window, band, matrix, splat(np.uint16(0), WIDE), steps)
    return context_align.align(costs, read, window, band, matrix, splat(np.uint16(0), NARROW), steps)


@compiled
def _gapless(costs, reads, window, place):
    read = rows_of(reads, reads.bounds[0, 0], reads.bounds[0, 1])
    gain, _, cheapest_gap = cost_totals(costs, read.contexts)
    limit = min(cheapest_gap, costs.clip_start, costs.clip_end)
    return gain, limit, gapless_cost(costs, reads.codes, reads.bounds[0, 0], read, window, place, limit)


@compiled
def _align_paper(tables, clips, read, window, band, rows, origins, steps):
    return paper_align.align(tables, clips, read, window, band, rows, origins, steps)


def align_context(costs, reads, window, band, width):
    steps = np.zeros(2 * len(band), np.uint32)
    matrix = Matrix(np.full(len(band) * 3 * width, 0xFFFF, np.uint16), np.zeros(len(band), np.int32))
    found = _align_context(costs, reads, window, band, matrix, width, steps)
    return found, oracles.path_of(steps[: found.steps])


def align_paper(tables, clips, read, window, band, width):
    steps, origins = np.zeros(2 * len(band), np.uint32), np.zeros(len(band) * 3 * width, np.uint16)
    found = _align_paper(tables, clips, read, window, band, np.full((2, width, 3, 3), 1e9), origins, steps)
    return found, oracles.path_of(steps[: found.steps])


def encoded(codes, qualities):
    return encode((batch_of([dna.decode(codes)], [bytes(int(q) + 33 for q in qualities).decode()]),))


def sequenced(random, length, error_rate, longer_gaps=0.4):
    """A window rich in homopolymers, a read of it, the column of each read base, and the true path."""
    size = 2 * length + 4 * FLANK
    window = np.repeat(random.integers(0, 4, size), random.geometric(0.7, size))[:size].astype(np.uint8)
    read, places, path, place = [], [], "", FLANK
    while len(read) < length:
        event = random.choice(list("SID")) if read and random.random() < error_rate else "M"
        if event == "D":
            path, place = path + "D" * (gap := int(random.geometric(1 - longer_gaps))), place + gap
        read.append(window[place] if event in "MD" else random.integers(4))
        places.append(place)
        path, place = path + ("I" if event == "I" else "M"), place + (event != "I")
    return window, np.array(read, np.uint8), np.array(places), path


def band_along(random, places, width, is_bent):
    """A bent band follows the path, and wanders about it, by 0, 1 or 2 columns a row."""
    band = np.arange(len(places), dtype=np.int32) + FLANK - width // 2
    for row in range(1, len(band) if is_bent else 0):
        band[row] = np.clip(places[row] - width // 2 + random.integers(-2, 3), band[row - 1], band[row - 1] + 2)
    return band


def random_costs(random):
    rates = (ContextModel().rates * random.lognormal(0, 1, ContextModel().rates.shape)).clip(1e-6, 0.2)
    return ContextModel(rates, 0.003, 0.0003, *random.uniform(0.05, 0.7, 2), *random.uniform(4, 12, 2)).costs()


def check_context_alignment(costs, read, qualities, window, band, width):
    """Return the alignment, and whether the band held the best path."""
    reads = encoded(read, qualities)
    given = costs, read, reads.contexts[slice(*reads.bounds[0])], window
    found, path = align_context(costs, reads, window, band, width)
    assert path[0] == path[-1] == "M"
    assert found.end_row - found.first_row == len(path) - path.count("D")
    assert found.end_column - found.first_column == len(path) - path.count("I")
    assert oracles.context_path_score(*given, path, found.first_row, found.first_column) == found.score
    clips = costs.clip_start * (found.first_row > 0) + costs.clip_end * (found.end_row < len(read))
    inside = oracles.context_optimum(*given, np.column_stack([band + 1, band + width - 1]))
    unbanded = oracles.context_optimum(*given)
    assert inside <= found.score - clips / SCALE <= unbanded
    return found, inside == unbanded


@pytest.mark.parametrize("is_bent", [False, True])
@pytest.mark.parametrize("width", [NARROW, WIDE])
def test_context_kernel_finds_the_unbanded_optimum(width, is_bent):
    random, held = np.random.default_rng([width, is_bent]), 0
    for trial in range(40):
        window, read, places, _ = sequenced(random, int(random.integers(1, 160)), random.choice([0.01, 0.05, 0.15]))
        if trial % 3 == 0:  # adapters
            for end in (read[: random.integers(15)], read[len(read) - random.integers(15) :]):
                end[:] = random.integers(0, 4, len(end))
        if trial % 4 == 0:
            read[random.random(len(read)) < 0.03] = window[random.random(len(window)) < 0.03] = dna.N
        if trial % 5 == 0 and len(read) > 40:  # a contig that is shorter than the read
            window[: places[3]] = window[places[-3] :] = OUTSIDE
        band, qualities = band_along(random, places, width, is_bent), random.integers(2, 42, len(read))
        held += check_context_alignment(random_costs(random), read, qualities, window, band, width)[1]
    assert held >= 30


@pytest.mark.parametrize(("width", "junk"), [(NARROW, 0), (WIDE, 0), (WIDE, 1400)])
def test_context_kernel_renormalises_long_reads(width, junk):
    random = np.random.default_rng(width + junk)
    window, read, places, _ = sequenced(random, 3000 + junk, 0.14, longer_gaps=0 if width == NARROW else 0.4)
    read[:junk] = random.integers(0, 4, junk)
    costs, band = ContextModel().costs(), band_along(random, places, width, True)
    found, is_held = check_context_alignment(costs, read, [30] * len(read), window[: places[-1] + FLANK], band, width)
    assert is_held
    assert ((found.end_row - found.first_row) * math.log(4) - found.score) * SCALE > 1 << 16


def test_gapless_shortcut_equals_the_matrix():
    random, taken = np.random.default_rng(3), Counter()
    for _ in range(120):
        window, read, places, _ = sequenced(random, int(random.integers(20, 140)), 0)
        qualities, wrong = random.integers(20, 42, len(read)), random.integers(0, len(read), random.integers(3))
        read[wrong], qualities[wrong] = random.integers(0, 5, len(wrong)), random.integers(2, 30, len(wrong))
        costs, reads = random_costs(random), encoded(read, qualities)
        gain, limit, cost = _gapless(costs, reads, window, FLANK)
        plain = oracles.context_path_score(
            costs, read, reads.contexts[slice(*reads.bounds[0])], window, "M" * len(read), 0, FLANK
        )
        assert cost == min(gain - plain * SCALE, limit)
        if cost < limit:
            found, path = align_context(costs, reads, window, band_along(random, places, NARROW, False), NARROW)
            assert (found.score, path) == (plain, "M" * len(read))
        taken["no" if cost == limit else "with errors" if cost else "perfect"] += 1
    assert len(taken) == 3


def test_contexts_match_a_plain_loop():
    random = np.random.default_rng(4)
    letters = [
        "".join(np.repeat(random.choice(list("ACGTACGTacgtNR"), 200), random.geometric(0.4, 200))[:length])
        for length in [*range(70), 200]
    ]
    qualities = [random.integers(0, 94, len(read)).tolist() for read in letters]
    batch = batch_of(letters, [bytes(q + 33 for q in read).decode() for read in qualities])
    for number in range(0, len(letters), 5):
        batch.data[batch.fields[number, QUALITIES] :][: len(letters[number])], qualities[number] = NO_QUALITY, None
    reads = encode((batch,))
    for (start, end), read, quality in zip(reads.bounds, letters, qualities, strict=True):
        assert reads.codes[start:end].tolist() == dna.encode(read).tolist()
        assert reads.contexts[start:end].tolist() == oracles.plain_contexts(read, quality)


def one_path(read, window, path, column, copies=1):
    steps, end = np.array(oracles.steps_of(path), np.uint32), column + len(path) - path.count("I")
    table = np.array([[0, 0, len(read), column, end, 0, len(steps)]] * copies)
    return Paths(encoded(read, [30] * len(read)), window, steps, table)


@pytest.mark.parametrize("width", [NARROW, WIDE])
@pytest.mark.parametrize(("order", "min_count"), [(0, 0), (1, 0), (2, 0), (3, 10), (5, 3)])
def test_paper_kernel_finds_the_unbanded_optimum(order, min_count, width):
    random, held, clips = np.random.default_rng([order, width]), 0, (5.0, 4.0)
    window, read, _, path = sequenced(random, 5000, 0.08)
    tables = PaperModel.empty(order, min_count).refit(one_path(read, window, path, FLANK)).tables()
    for trial in range(8):
        window, read, places, _ = sequenced(random, int(random.integers(15, 45)), 0.1)
        read[: trial % 3 * 3] = random.integers(0, 4, trial % 3 * 3)
        first, end, band = FLANK - 10, places[-1] + 10, band_along(random, places, width, trial % 2)
        window[:first] = window[end:] = OUTSIDE
        found, path = align_paper(tables, clips, read, window, band, width)
        own = oracles.paper_path_score(tables, read.tolist(), window.tolist(), path, *found[1:4:2])
        assert found.score == pytest.approx(own)
        best, cells = oracles.paper_optimum(tables, clips, read.tolist(), window[first:end].tolist())
        if all(0 <= first + column - band[row] < width for row, column in cells):
            held += 1
            assert own - np.dot(clips, (found.first_row > 0, found.end_row < len(read))) == pytest.approx(best)
    assert held >= 6


def pair(*pairs):
    return oracles.slot([4 * "ACGT".index(x) + "ACGT".index(y) for x, y in pairs], 16)


def single(letters):
    return oracles.slot(dna.encode(letters), 4)


@pytest.mark.parametrize("order", [0, 1])
def test_the_papers_worked_example(order):
    """ATTAGT against ATAGCT by MMXMMYM, where X is our D and Y is our I."""
    read, window = dna.encode("ATAGCT"), np.full(64, OUTSIDE, np.uint8)
    window[8:14] = dna.encode("ATTAGT")
    model = PaperModel.empty(order, 0).refit(one_path(read, window, "MMDMMIM", 8, copies=100))
    assert (model.transitions // 100).tolist() == [[2, 1, 1, 1], [1, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0]]
    counted = {pair("AA"): 200, pair("TT"): 200, pair("GG"): 100}
    counted |= {pair("AA", "TT"): 100, pair("AA", "GG"): 100} if order else {}
    assert {at: count for at, count in enumerate(model.pairs) if count} == counted

    _, a, p, q = tables = model.tables()
    transitions = a[3, MATCH] + 2 * a[MATCH, MATCH] + a[MATCH, 3]
    transitions += a[MATCH, DELETE] + a[DELETE, MATCH] + a[MATCH, INSERT] + a[INSERT, MATCH]
    emissions = 2 * p[pair("AA")] + p[pair("TT")]  # the first pair, and those after a gap, have order 0
    if order:
        emissions += p[pair("AA", "TT")] + q[DELETE, single("TT")] + p[pair("AA", "GG")] + q[INSERT, single("GC")]
    else:
        emissions += p[pair("TT")] + q[DELETE, single("T")] + p[pair("GG")] + q[INSERT, single("C")]
    found, path = align_paper(tables, (50.0, 50.0), read, window, np.arange(6, dtype=np.int32), NARROW)
    assert found.score == pytest.approx(transitions + emissions + 12 * math.log(4))
    assert path in (["MMDMMIM"] if order else ["MMDMMIM", "MDMMMIM"])  # order 0 cannot tell the two Ts apart


def test_rare_events_back_off_to_the_highest_order_seen_enough():
    model = PaperModel.empty(2, 100)
    counts = {"A": 6000, "C": 4000, "GA": 900, "GC": 100, "TGA": 301, "TGC": 99, "TA": 99, "TC": 1, "CTA": 50}
    for letters, count in counts.items():
        model.gaps[INSERT, single(letters)] = count

    def chances(model, *words):
        return pytest.approx([math.exp(model.tables().gaps[INSERT, single(word)]) for word in words], rel=0.02)

    assert chances(model, "TGA", "TGC", "GC", "TA", "CTA", "AAC") == [301 / 400, 0.1, 0.1, 0.6, 0.6, 0.4]
    fixed = PaperModel(2, 0, model.transitions, model.pairs, model.gaps)
    assert chances(fixed, "TGC", "TA", "CTA") == [99 / 400, 0.99, 1]
    assert np.exp(fixed.tables().gaps[INSERT]).reshape(-1, 4).sum(axis=1) == pytest.approx(1)
