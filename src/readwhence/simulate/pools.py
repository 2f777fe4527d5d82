"""Illumina pools: many samples in one run, told apart by their indices."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from readwhence.engine.arrays import Bytes, Flags, Ints
from readwhence.engine.dna import LETTERS, PHRED_OFFSET, decode
from readwhence.engine.workers import Workers
from readwhence.errors import InputError
from readwhence.formats.output_kinds import SIMULATED_TRUTH
from readwhence.formats.staging import PathName, require_replaceable
from readwhence.formats.tables import write_table
from readwhence.simulate.molecules import Library, Mixture, Molecules, label
from readwhence.simulate.platforms import ILLUMINA_ADAPTERS, Platform
from readwhence.simulate.run_folders import MOST_TILES, RunFolderWriter, base_calls
from readwhence.simulate.runs import Run, Truth, fastq
from readwhence.simulate.strings import Strings, decimal, join, rows_of, strings_of

DESIGNS = ("unique", "combinatorial", "single")
PLACES = ("files", "header", "inline")
FORMATS = ("fastq", "bcl", "cbcl")
SHEET, TRUTH, RUN_SHEET = "sheet.csv", "truth.tsv", "SampleSheet.csv"
RUN_FOLDER_ENTRIES = ("Data", "RunInfo.xml", RUN_SHEET)

_BARCODE_DISTANCE = 3
_GOOD_QUALITY = 37
_POOR_QUALITIES = np.arange(4, 21)
_POOR_ERROR_RATE = float(np.mean(10 ** (-_POOR_QUALITIES / 10)))


class Pool(NamedTuple):
    sheet: Path
    files: dict[str, Path]  # by r1, r2, i1 and i2, as in demux's options; none for a run folder
    barcodes: dict[str, tuple[str, ...]]
    truth: list[Truth]


def _distant_barcodes(random: Generator, count: int, length: int) -> Bytes:
    chosen, found = np.empty((count, length), np.uint8), 0
    for candidate in random.integers(4, size=(50 * count, length), dtype=np.uint8):
        if (chosen[:found] != candidate).sum(axis=1).min(initial=length) >= _BARCODE_DISTANCE:
            chosen[found], found = candidate, found + 1
            if found == count:
                return chosen
    raise InputError(f"found no {count} distinct barcodes of {length} bases", "Use longer indices.")


def _assign_barcodes(random: Generator, samples: int, design: str, length: int) -> Bytes:
    """Codes [index read, sample, cycle]. A combinatorial plate is never full, so that hops show."""
    if design == "combinatorial":
        width = math.isqrt(samples) + 1
        columns, rows = (_distant_barcodes(random, width, length) for _ in range(2))
        diagonal, row = np.divmod(np.arange(samples), width)
        return np.stack([columns[(row + diagonal) % width], rows[row]])
    return np.stack([_distant_barcodes(random, samples, length) for _ in range(1 + (design == "unique"))])


def _read_index(random: Generator, codes: Bytes, error_rate: float) -> tuple[Strings, Strings]:
    """Bases and honest qualities, with as many poor cycles as make up the error rate."""
    floor = min(10 ** (-_GOOD_QUALITY / 10), error_rate)
    is_poor = random.random(codes.shape) < (error_rate - floor) / (_POOR_ERROR_RATE - floor)
    qualities, chances = np.full(codes.shape, _GOOD_QUALITY, np.uint8), np.full(codes.shape, floor)
    qualities[is_poor] = random.choice(_POOR_QUALITIES, is_poor.sum())
    chances[is_poor] = 10 ** (qualities[is_poor] / -10)
    is_wrong = random.random(codes.shape) < chances
    codes[is_wrong] ^= random.integers(1, 4, is_wrong.sum(), dtype=np.uint8)
    return rows_of(LETTERS[codes]), rows_of(qualities + np.uint8(PHRED_OFFSET))


def _behind_spacer(random: Generator, index: tuple[Strings, Strings], longest: int) -> tuple[Strings, Strings]:
    sizes = random.integers(longest + 1, size=len(index[0].sizes))
    bases, qualities = _read_index(random, random.integers(4, size=(len(sizes), longest), dtype=np.uint8), 0.0)
    return join(bases._replace(sizes=sizes), index[0]), join(qualities._replace(sizes=sizes), index[1])


def _either(usual: Strings, other: Strings, is_other: Flags) -> Strings:
    return join(usual._replace(sizes=usual.sizes * ~is_other), other._replace(sizes=other.sizes * is_other))


class _Clusters(NamedTuple):
    names: Strings
    mates: list[tuple[Strings, Strings]]  # bases and qualities
    indices: list[tuple[Strings, Strings]]
    is_swapped: Flags | None  # the mates, once they hold their indices


_Sequencer = Callable[[Generator, Ints], tuple[Molecules, _Clusters]]


def _write_fastq(run: Run, sequence: _Sequencer, paths: list[Path], place: str, threads: int | None) -> list[Truth]:
    def make_chunk(random: Generator, numbers: Ints) -> tuple[Molecules, list[Bytes]]:
        molecules, clusters = sequence(random, numbers)
        return molecules, _records(clusters, place)

    return run.write(paths, make_chunk, threads)


def _write_run_folder(run: Run, sequence: _Sequencer, writer: RunFolderWriter, workers: Workers) -> list[Truth]:
    def make_chunk(random: Generator, numbers: Ints) -> tuple[Molecules, Bytes]:
        molecules, (_, mates, indices, _) = sequence(random, numbers)
        return molecules, base_calls([mates[0], *indices, *mates[1:]])

    return run.deliver(make_chunk, writer.add, workers)


def _tile_sizes(reads: int, lanes: int, tile_clusters: int) -> list[list[int]]:
    """[lane, tile]."""
    by_lane = np.diff(-(-np.arange(lanes + 1) * reads // lanes)).tolist()
    if max(by_lane) > MOST_TILES * tile_clusters:
        raise InputError(f"a lane has at most {MOST_TILES} tiles", "Put more clusters in each.")
    return [[min(tile_clusters, size - first) for first in range(0, size, tile_clusters)] for size in by_lane]


def _write_sheet(path: Path, barcodes: Mapping[str, tuple[str, ...]], adapters: Sequence[bytes]) -> None:
    settings = [[f"AdapterRead{mate}", adapter.decode()] for mate, adapter in enumerate(adapters, 1)]
    headings = ["Sample_ID", "index", "index2"][: 1 + len(next(iter(barcodes.values())))]
    rows = [*([["[Settings]"], *settings] if settings else []), ["[Data]"], headings]
    write_table(path, rows[0], [*rows[1:], *([name, *indices] for name, indices in barcodes.items())])


def _records(clusters: _Clusters, place: str) -> list[Bytes]:
    """The FASTQ text of each file."""
    names, mates, indices, is_swapped = clusters
    comment: list[Strings | bytes] = [b"0"]
    if place == "header":
        comment = [part for bases, _ in indices for part in (b"+", bases)][1:]
    elif place == "inline":
        for number, (bases, qualities) in reversed(list(enumerate(indices))):
            mate = number % len(mates)
            mates[mate] = join(bases, mates[mate][0]), join(qualities, mates[mate][1])
    if is_swapped is not None:
        mates = [
            (_either(one[0], other[0], is_swapped), _either(one[1], other[1], is_swapped))
            for one, other in (mates, mates[::-1])
        ]
    numbered = [*enumerate(mates, 1), *enumerate(indices if place == "files" else [], 1)]
    return [fastq(join(names, b" %d:N:0:" % number, *comment), *lines) for number, lines in numbered]


def require_own_tables(folder: Path) -> None:
    """A simulated sheet looks like any other, so it is known by the truth table beside it."""
    require_replaceable(folder / TRUTH, SIMULATED_TRUTH)
    if not (folder / TRUTH).exists():
        require_replaceable(folder / SHEET, "a sample sheet")


def simulate_pool(
    folder: PathName,
    samples: Mapping[str, Mixture],
    *,
    reads: int,
    shares: Mapping[str, float] | None = None,
    design: str = "unique",
    index_length: int = 8,
    index_error: float = 0.005,
    indices_in: str = "files",
    spacer: int = 0,
    either_way: bool = False,
    hopping: float = 0.0,
    lanes: int = 1,
    paired: bool = True,
    length: int | None = None,
    insert: int | None = None,
    output_format: str = "fastq",
    tile_clusters: int = 1_000_000,
    seed: int = 0,
    threads: int | None = None,
) -> Pool:
    """Write `reads` clusters, a sheet and a truth table. A sample with an empty mixture is a blank.

    A sample's share of the clusters is 1 unless `shares` says otherwise. `hopping` is the share of
    molecules in which one index is replaced by that of another molecule, drawn from the whole pool.

    Inline indices follow up to `spacer` random bases, and with `either_way`, half the pairs have their mates swapped.

    As "bcl" or "cbcl", the folder becomes a run folder. The clusters that pass its filter are those that the same
    arguments give as FASTQ, in the same order.
    """
    if design not in DESIGNS or indices_in not in PLACES:
        raise InputError(f"the design must be one of {DESIGNS}, and the indices in one of {PLACES}")
    if (spacer or either_way) and (indices_in != "inline" or not paired):
        raise InputError("spacers and either orientation are for pairs whose indices are inline")
    if not 0 <= index_error <= _POOR_ERROR_RATE:
        raise InputError(f"the index error rate must be from 0 to {_POOR_ERROR_RATE:.3f}")
    if output_format not in FORMATS or (output_format != "fastq" and (indices_in != "files" or reads < lanes)):
        raise InputError(
            f"the format must be one of {FORMATS}; a run folder has index reads, and a cluster in each lane"
        )
    require_own_tables(Path(folder))
    platform = Platform.checked("illumina", length, 1 + paired, insert, False)
    library = Library([*samples.values()], [(shares or {}).get(name, 1.0) for name in samples])
    barcodes = _assign_barcodes(np.random.default_rng([seed, 0, 1]), len(samples), design, index_length)
    labels = strings_of([b",%b," % label(name) for name in samples])

    def sequence(random: Generator, numbers: Ints) -> tuple[Molecules, _Clusters]:
        molecules, mates = platform.sequence(library, random, len(numbers))
        sample = library.sample[molecules.source]
        codes = barcodes[:, sample]
        hops = np.flatnonzero(random.random(len(numbers)) < hopping)
        side = random.integers(len(barcodes), size=len(hops))
        codes[side, hops] = barcodes[side, library.sample[library.draw_sources(random, len(hops))]]
        hopped = (codes != barcodes[:, sample]).any(axis=(0, 2)).astype(np.int64)
        lane = decimal(1 + numbers * lanes // reads)
        cluster = join(b"SIM:1:FLOWCELL:", lane, b":1101:1:", decimal(numbers))
        names = join(cluster, library.describe(molecules), labels.pick(sample), decimal(hopped))
        indices = [_read_index(random, index, index_error) for index in codes]
        if spacer:
            indices = [_behind_spacer(random, index, spacer) for index in indices]
        is_swapped = random.random(len(numbers)) < 0.5 if either_way else None
        return molecules, _Clusters(names, [calls.fastq_lines() for calls in mates], indices, is_swapped)

    run, folder = Run(library, list(samples), platform, reads, seed), Path(folder)
    letters = {name: tuple(map(decode, barcodes[:, number])) for number, name in enumerate(samples)}
    if output_format == "fastq":
        roles = ["r1", "r2"][: platform.mates] + ["i1", "i2"][: len(barcodes) * (indices_in == "files")]
        sheet, files = folder / SHEET, {role: folder / f"{role.upper()}.fastq.gz" for role in roles}
        truth = _write_fastq(run, sequence, [*files.values()], indices_in, threads)
        _write_sheet(sheet, letters, [])
    else:
        sheet, files, mate = folder / RUN_SHEET, {}, (platform.length, False)
        if any((folder / name).exists() for name in RUN_FOLDER_ENTRIES):
            raise InputError("the folder already holds a run", "Choose another folder.", file=folder)
        with Workers(threads) as workers:
            writer = RunFolderWriter(folder, output_format == "cbcl", _tile_sizes(reads, lanes, tile_clusters), workers)
            truth = _write_run_folder(run, sequence, writer, workers)
        writer.finish([mate, *[(index_length, True)] * len(barcodes), *[mate] * paired])
        _write_sheet(sheet, letters, ILLUMINA_ADAPTERS[: platform.mates])
    write_table(folder / TRUTH, Truth._fields, truth)
    return Pool(sheet, files, letters, truth)
