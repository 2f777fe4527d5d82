"""The pair HMM over one window of a read: how likely it is to hold each barcode between its flanks.

All sums are over every alignment, and relative to random bases. With j a column of the window,

    before[j]   the first flank ends just before j
    after[j]    the second flank starts at j
    L(b)        the sum over j and k of prior[j] * before[j] * P(columns j to k | barcode b) * after[k]

A row of the forward sum takes one more base c of a sequence:

    aligned[j] = row[j - 1] * emit[c, j - 1] + row[j] * deletion[j]
    row[j]     = aligned[j] + row[j - 1] * insertion[j - 1]
"""

from typing import NamedTuple

import numpy as np

from readwhence.demux.search.probe import DELETION, INSERTION, LANES, MATCH, MISMATCH, Probe
from readwhence.engine.arrays import Bytes, Floats, Ints
from readwhence.engine.dna import CODE, N
from readwhence.engine.jit import helper, inline
from readwhence.engine.vectors import load, splat, store
from readwhence.formats.batch import BASES, LENGTH, NO_QUALITY, QUALITIES, Batch

FIRST = 8  # the first column of a window; those before it are a margin

_TINY = np.float32(1e-25)  # added to every cell, which would otherwise sink to numbers that are slow to compute with
_NEAR, _DRIFT = 3, 4  # columns: from a site's likeliest start, and from the diagonal
_MOST_SITES = 3
_SURE_BARCODE, _FAINT_SITE = 1e4, 1e-3  # as likelihoods: of a barcode beside its flanks alone, and of those
_STRETCHES = np.array([0.02, 0.06, 0.17, 0.5, 0.17, 0.06, 0.02], np.float32)  # of a barcode, by -3 to 3 bases


class Window(NamedTuple):
    """[column], but for the last."""

    codes: Bytes
    match: Floats
    mismatch: Floats
    insertion: Floats
    deletion: Floats
    emit: Floats  # [base of a sequence, column]
    before: Floats
    after: Floats
    sites: Floats
    row: Floats
    spare: Floats
    lanes: Floats  # [row's parity, column, lane]
    sums: Floats  # [barcode]


class Site(NamedTuple):
    """Where the likeliest barcode lies, in columns."""

    barcode: int
    start: int
    end: int
    flank_end: int


def room_for_window(probe: Probe, columns: int) -> Window:
    size = FIRST + columns + 4 * LANES
    by_column = np.zeros((9, size), np.float32)
    return Window(
        np.zeros(size, np.uint8),
        by_column[0],
        by_column[1],
        by_column[2],
        by_column[3],
        np.zeros((N + 1, size), np.float32),
        by_column[4],
        by_column[5],
        by_column[6],
        by_column[7],
        by_column[8],
        np.zeros((2, size, LANES), np.float32),
        np.zeros(len(probe.is_base) * LANES, np.float32),
    )


@inline
def _top(low: int, high: int) -> int:
    """Whole vectors from `low` that reach `high`."""
    return low + (high - low + LANES - 1) // LANES * LANES


@helper
def fill(window: Window, probe: Probe, batch: Batch, read: int, is_reverse: bool, start: int, columns: int) -> None:
    """From position `start` of the read, or of its reverse complement. Beyond the read, every base is an N."""
    row, end = batch.fields[read], _top(0, FIRST + columns + 2 * LANES)
    step, last = (-1, row[LENGTH] - 1) if is_reverse else (1, 0)
    for column in range(end):
        position, code, quality = start + column - FIRST, N, NO_QUALITY
        if 0 <= position < row[LENGTH]:
            at = last + step * position
            code, quality = CODE[batch.data[np.uint64(row[BASES] + at)]], batch.data[np.uint64(row[QUALITIES] + at)]
        at, chances = np.uint64(column), probe.chances[np.uint64(quality)]
        window.codes[at] = code ^ 3 if is_reverse and code < N else code
        window.match[at], window.mismatch[at] = chances[MATCH], chances[MISMATCH]
        window.insertion[at], window.deletion[at] = chances[INSERTION], chances[DELETION]
    for base in range(N + 1):
        emit = window.emit[base]
        for at in range(np.uint64(end)):
            share = np.float32(0.25 if max(base, window.codes[at]) == N else base == window.codes[at])
            emit[at] = window.mismatch[at] + (window.match[at] - window.mismatch[at]) * share


@helper
def _forward(window: Window, sequence: Bytes, low: int, high: int) -> None:
    """Take `row` through a sequence. Along the columns, a run of insertions is cut at two, so that it vectorises."""
    row, aligned, insertion, width = window.row, window.spare, window.insertion, len(window.row)
    row[low - 1] = aligned[low - 1] = aligned[low - 2] = 0
    for base in sequence:
        for j in range(low, high, LANES):
            matched = load(row, j - 1, LANES) * load(window.emit, base * width + j - 1, LANES)
            store(aligned, j, matched + load(row, j, LANES) * load(window.deletion, j, LANES))
        for j in range(low, high, LANES):
            run = load(aligned, j - 1, LANES) + load(insertion, j - 2, LANES) * load(aligned, j - 2, LANES)
            store(row, j, load(aligned, j, LANES) + load(insertion, j - 1, LANES) * run + _TINY)


@helper
def _backward(window: Window, sequence: Bytes, low: int, high: int) -> None:
    """The mirror of `_forward`: row[j] becomes the sum for the sequence starting at j."""
    row, inserted, insertion, width = window.row, window.spare, window.insertion, len(window.row)
    top = _top(low, high)
    row[top] = row[top + 1] = inserted[top] = 0
    for number in range(len(sequence) - 1, -1, -1):
        for j in range(low, high, LANES):
            run = load(row, j + 1, LANES) + load(insertion, j + 1, LANES) * load(row, j + 2, LANES)
            store(inserted, j, load(row, j, LANES) + load(insertion, j, LANES) * run)
        for j in range(low, high, LANES):
            matched = load(inserted, j + 1, LANES) * load(window.emit, sequence[number] * width + j, LANES)
            store(row, j, matched + load(inserted, j, LANES) * load(window.deletion, j, LANES) + _TINY)


@inline
def _set(values: Floats, low: int, high: int, value: float) -> None:
    for j in range(low, high, LANES):
        store(values, j, splat(np.float32(value), LANES))


@inline
def _rescale(values: Floats, low: int, high: int) -> float:
    """Divide by the sum, and return that."""
    total = 0.0
    for value in values[low:high]:
        total += value
    for j in range(low, high, LANES):
        store(values, j, load(values, j, LANES) * np.float32(1 / total) + _TINY)
    return total


@inline
def _weigh_flanks(window: Window, probe: Probe, prior: Floats, high: int) -> float:
    """Set `before`, `after` and `sites`, and return the factor by which they were scaled down."""
    choices = len(probe.after_starts) - 1
    _set(window.row, FIRST, high, 1)
    _forward(window, probe.before, FIRST, high)
    for j in range(FIRST, high, LANES):
        store(window.before, j, load(window.row, j, LANES) * load(prior, j, LANES))
    _set(window.after, FIRST, high + 2 * LANES, 0)
    for choice in range(choices):
        _set(window.row, FIRST, high, 1 / choices)
        _backward(window, probe.after[probe.after_starts[choice] : probe.after_starts[choice + 1]], FIRST, high)
        for j in range(FIRST, high, LANES):
            store(window.after, j, load(window.after, j, LANES) + load(window.row, j, LANES))
    scale = _rescale(window.before, FIRST, high) * _rescale(window.after, FIRST, high)
    lengths = probe.codes.shape[1] + 1 - probe.shortest
    for j in range(FIRST, high, LANES):
        following = splat(np.float32(0), LANES)
        for length in range(probe.shortest, probe.shortest + lengths):
            for number, share in enumerate(_STRETCHES):
                following += load(window.after, j + length + number - len(_STRETCHES) // 2, LANES) * share
        store(window.sites, j, load(window.before, j, LANES) * following * np.float32(1 / lengths))
    return scale


@helper
def _add_barcodes(window: Window, probe: Probe, low: int, high: int, last_column: int) -> None:
    """Add to `sums` the alignments that start at these columns. Each lane is a barcode."""
    cells, rows, zero = window.lanes, probe.codes.shape[1], splat(np.float32(0), LANES)
    for block in range(len(probe.is_base)):
        for j in range(low - _DRIFT - 1, high + _DRIFT + 1):
            store(cells, j * LANES, zero + (window.before[j] if low <= j < high else np.float32(0)))
        total = load(window.sums, block * LANES, LANES)
        for row in range(rows):
            above, below = row % 2 * cells.shape[1], (row + 1) % 2 * cells.shape[1]
            first, end, tables = low + row + 1 - _DRIFT, high + row + 1 + _DRIFT, (block * rows + row) * (N + 1)
            store(cells, (above + end - 1) * LANES, zero)
            diagonal, left = load(cells, (above + first - 1) * LANES, LANES), zero
            for j in range(first, end):
                column, up = np.uint64(j - 1), load(cells, (above + j) * LANES, LANES)
                is_base = load(probe.is_base, (tables + window.codes[column]) * LANES, LANES)
                emit = is_base * (window.match[column] - window.mismatch[column]) + window.mismatch[column]
                left = diagonal * emit + (up * window.deletion[np.uint64(j)] + _TINY) + left * window.insertion[column]
                store(cells, (below + j) * LANES, left)
                diagonal = up
            if row + 1 >= probe.shortest:
                ending = zero
                for j in range(first, min(end, last_column)):
                    ending += load(cells, (below + j) * LANES, LANES) * window.after[j]
                total += ending * load(probe.ends_here, (block * rows + row) * LANES, LANES)
        store(window.sums, block * LANES, total)


@inline
def _largest_at(values: Floats, low: int, high: int) -> int:
    best, most = low, values[low]
    for number, value in enumerate(values[low:high]):
        if value > most:
            best, most = low + number, value
    return best


@inline
def _largest_product_at(values: Floats, factors: Floats, low: int, high: int) -> int:
    best, most = low, 0.0
    for j in range(low, high):
        product = np.float64(values[j]) * factors[j]
        if product > most:
            best, most = j, product
    return best


@helper
def _locate(window: Window, probe: Probe, barcode: int, low: int, high: int, last_column: int) -> Site:
    """`low` and `high` bound its start."""
    codes, row = probe.codes[barcode, : probe.lengths[barcode]], window.row
    reach = min(high + len(codes) + _DRIFT, last_column)
    for j in range(low, reach, LANES):
        store(row, j, load(window.after, j, LANES))
    _backward(window, codes, low, reach)
    start = _largest_product_at(row, window.before, low, high)
    reach = min(start + len(codes) + _DRIFT + 1, last_column)
    _set(row, start, reach, 0)
    row[start] = 1
    _forward(window, codes, start, reach)
    end = flank_end = _largest_product_at(row, window.after, start, reach)
    most = 0.0
    for choice in range(len(probe.after_starts) - 1):
        flank = probe.after[probe.after_starts[choice] : probe.after_starts[choice + 1]]
        reach = min(end + len(flank) + _DRIFT + 1, last_column + LANES)
        _set(row, end, reach, 0)
        row[end] = 1
        _forward(window, flank, end, reach)
        # A flank that is not there fits anywhere about as badly, and so its own length is the better guess.
        found = _largest_at(row, max(end + len(flank) - _DRIFT, end), max(reach, end + 1))
        if row[found] > most:
            flank_end, most = found if row[found] > 1 else end + len(flank), row[found]
    return Site(barcode, start, end, flank_end)


@helper
def weigh(
    window: Window, probe: Probe, prior: Floats, columns: int, starts: int, likelihoods: Floats
) -> tuple[float, Site]:
    """Set L(b) for a filled window, of which so many columns may be a barcode's start.

    Also return the likelihood of a barcode of unknown bases, and where the likeliest known one is.
    """
    high, last_start = _top(FIRST, FIRST + columns), FIRST + starts
    scale, unknown = _weigh_flanks(window, probe, prior, high), 0.0
    for value in window.sites[FIRST:last_start]:
        unknown += value
    _set(window.sums, 0, len(window.sums), 0)
    leader, most, bounds = 0, 0.0, (FIRST, last_start)
    for _ in range(_MOST_SITES if probe.is_flanked else 1):
        low, end = FIRST, last_start
        if probe.is_flanked:
            peak = _largest_at(window.sites, FIRST, last_start)
            if most > _SURE_BARCODE * unknown or window.sites[peak] * scale < _FAINT_SITE:
                break
            low, end = max(peak - _NEAR, FIRST), min(peak + _NEAR + 1, last_start)
            window.sites[max(peak - 2 * _NEAR, FIRST) : peak + 2 * _NEAR + 1] = 0
        _add_barcodes(window, probe, low, end, high)
        best = _largest_at(window.sums, 0, len(likelihoods))
        if window.sums[best] > 2 * most:
            leader, most, bounds = best, window.sums[best], (low, end)
    for barcode in range(len(likelihoods)):
        likelihoods[barcode] = window.sums[barcode] * scale
    if most * scale < 1:
        return unknown * scale, Site(leader, FIRST, FIRST, FIRST)
    return unknown * scale, _locate(window, probe, leader, bounds[0], bounds[1], high)


@inline
def edit_distance(window: Window, probe: Probe, site: Site, distances: Ints) -> int:
    """Between the barcode and the columns that it was found at. `distances` is scratch."""
    codes = probe.codes[site.barcode, : probe.lengths[site.barcode]]
    differing = abs(site.end - site.start - len(codes))
    for row, code in enumerate(codes):
        differing += code != window.codes[site.start + row] and code != N
    if differing <= 1 and site.end - site.start == len(codes):
        return differing
    for row in range(len(codes) + 1):
        distances[row] = row
    for base in window.codes[site.start : site.end]:
        diagonal, distances[0] = distances[0], distances[0] + 1
        for row, code in enumerate(codes):
            nearest = min(diagonal + (code != base and code != N), distances[row] + 1, distances[row + 1] + 1)
            diagonal, distances[row + 1] = distances[row + 1], nearest
    return int(distances[len(codes)])
