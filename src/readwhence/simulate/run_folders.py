"""Writing simulated clusters as an Illumina run folder: as a MiSeq's BCL files, or as a NovaSeq's CBCL files."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from isal import igzip

from readwhence.engine.arrays import Bytes, Flags
from readwhence.engine.dna import CODE, PHRED_OFFSET, N
from readwhence.engine.workers import Workers
from readwhence.formats.illumina.base_calls import (
    BASE_BITS,
    CBCL_BLOCK,
    CBCL_START,
    CBCL_VERSION,
    CLUSTER_COUNT,
    HIGHEST_QUALITY,
    NO_CALL,
)
from readwhence.formats.illumina.clusters import FILTER_HEADER, FILTER_VERSION, LOCS_HEADER, SHARED_LOCS
from readwhence.formats.illumina.lanes import BASE_CALLS, INTENSITIES, cycle_folder, lane_folder
from readwhence.formats.illumina.run_info import RUN_INFO
from readwhence.simulate.strings import Strings

_PASSING_PER_FAILED = 9
_FAILED_CALL = 12 << BASE_BITS | 2  # a G of low quality, as from an empty well
_UNFILTERED_CYCLES = 25  # after these, CBCL files leave out the clusters that failed
_QUALITY_BINS, _BIN_EDGES = (0, 12, 23, 37), (1, 18, 30)
_TILES_PER_SWATH, _SWATHS, _WELLS_PER_ROW, _WELL_PITCH = 99, 9, 2000, 1.5
MOST_TILES = _TILES_PER_SWATH * _SWATHS

_STORED = np.arange(256, dtype=np.uint8)
_NIBBLES = (np.digitize(_STORED >> BASE_BITS, _BIN_EDGES) << BASE_BITS | _STORED & 3).astype(np.uint8)


def base_calls(reads: Sequence[tuple[Strings, Strings]]) -> Bytes:
    """[cycle, cluster], from the bases and qualities of reads of fixed lengths."""
    parts = []
    for bases, qualities in reads:
        places = bases.starts + np.arange(bases.sizes[0])[:, None]
        codes, scores = CODE[bases.data[places]], np.clip(qualities.data[places] - PHRED_OFFSET, 2, HIGHEST_QUALITY)
        parts.append(np.where(codes == N, NO_CALL, scores << BASE_BITS | codes).astype(np.uint8))
    return np.concatenate(parts)


def _wells(count: int) -> bytes:
    rows, columns = np.divmod(np.arange(count), _WELLS_PER_ROW)
    return LOCS_HEADER.pack(1, 1.0, count) + (_WELL_PITCH * np.column_stack([columns, rows])).astype("<f4").tobytes()


def _with_failed(passing: int) -> Flags:
    """Whether each cluster of a tile with so many good ones passed."""
    return np.arange(passing + passing // _PASSING_PER_FAILED) % (_PASSING_PER_FAILED + 1) != _PASSING_PER_FAILED


class RunFolderWriter:
    """Takes the clusters that pass the filter, lane after lane, and adds some that fail it."""

    def __init__(self, folder: Path, is_cbcl: bool, tile_sizes: list[list[int]], workers: Workers) -> None:
        """`tile_sizes` are [lane, tile]."""
        self._folder, self._is_cbcl, self._tile_sizes, self._workers = folder, is_cbcl, tile_sizes, workers
        self._waiting = [(lane, place) for lane, sizes in enumerate(tile_sizes) for place in range(len(sizes))][::-1]
        self._parts: list[Bytes] = []

    def add(self, calls: Bytes) -> None:
        self._parts.append(calls)
        while self._waiting:
            lane, place = self._waiting[-1]
            size = self._tile_sizes[lane][place]
            if sum(part.shape[1] for part in self._parts) < size:
                return
            whole = np.concatenate(self._parts, axis=1)
            self._parts = [whole[:, size:].copy()]
            self._write_tile(*self._waiting.pop(), whole[:, :size])

    def finish(self, reads: Sequence[tuple[int, bool]]) -> None:
        """`reads` are each one's cycles, and whether it is an index."""
        if self._is_cbcl:
            largest = max(map(max, self._tile_sizes))
            (self._folder / INTENSITIES / SHARED_LOCS).write_bytes(_wells(len(_with_failed(largest))))
        root = ElementTree.Element("RunInfo", Version="5")
        run = ElementTree.SubElement(root, "Run", Id="000101_SIM_0001_FLOWCELL", Number="1")
        ElementTree.SubElement(run, "Flowcell").text, ElementTree.SubElement(run, "Instrument").text = "FLOWCELL", "SIM"
        listed = ElementTree.SubElement(run, "Reads")
        for number, (cycles, is_index) in enumerate(reads, 1):
            ElementTree.SubElement(
                listed, "Read", Number=str(number), NumCycles=str(cycles), IsIndexedRead="NY"[is_index]
            )
        layout = ElementTree.SubElement(run, "FlowcellLayout", LaneCount=str(len(self._tile_sizes)))
        tiles = ElementTree.SubElement(ElementTree.SubElement(layout, "TileSet"), "Tiles")
        for lane, sizes in enumerate(self._tile_sizes, 1):
            for place in range(len(sizes)):
                ElementTree.SubElement(tiles, "Tile").text = f"{lane}_{_tile_number(place)}"
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(self._folder / RUN_INFO, encoding="utf-8", xml_declaration=True)

    def _write_tile(self, lane: int, place: int, calls: Bytes) -> None:
        name, has_passed = lane_folder(lane + 1), _with_failed(calls.shape[1])
        folder, stem = self._folder / BASE_CALLS / name, f"s_{lane + 1}_{_tile_number(place)}"

        def write_cycle(cycle: int) -> None:
            (folder / cycle_folder(cycle)).mkdir(parents=True, exist_ok=True)
            own = calls[cycle]
            if not self._is_cbcl or cycle < _UNFILTERED_CYCLES:
                own = np.full(len(has_passed), _FAILED_CALL, np.uint8)
                own[has_passed] = calls[cycle]
            if self._is_cbcl:
                path = folder / cycle_folder(cycle) / f"{name}_1.cbcl"
                _append_block(path, own, place, len(self._tile_sizes[lane]), cycle >= _UNFILTERED_CYCLES)
            else:
                (folder / cycle_folder(cycle) / f"{stem}.bcl").write_bytes(CLUSTER_COUNT.pack(len(own)) + own.tobytes())

        list(self._workers.map(write_cycle, range(len(calls))))
        header = FILTER_HEADER.pack(0, FILTER_VERSION, len(has_passed))
        (folder / f"{stem}.filter").write_bytes(header + has_passed.tobytes())
        if not self._is_cbcl:
            (self._folder / INTENSITIES / name).mkdir(exist_ok=True)
            (self._folder / INTENSITIES / name / f"{stem}.locs").write_bytes(_wells(len(has_passed)))


def _tile_number(place: int) -> int:
    """Surface 1, then the swath, then the tile within it."""
    return 1101 + 100 * (place // _TILES_PER_SWATH) + place % _TILES_PER_SWATH


def _append_block(path: Path, calls: Bytes, place: int, tiles: int, is_filtered: bool) -> None:
    nibbles = np.append(_NIBBLES[calls], np.zeros(len(calls) % 2, np.uint8))
    block = igzip.compress((nibbles[::2] | nibbles[1::2] << 4).tobytes(), mtime=0)
    bins = np.array(list(enumerate(_QUALITY_BINS)), "<u4").tobytes() + CLUSTER_COUNT.pack(tiles)
    table_start = CBCL_START.size + len(bins)
    if not place:
        table = bytes(tiles * CBCL_BLOCK.itemsize) + bytes([is_filtered])
        start = CBCL_START.pack(CBCL_VERSION, table_start + len(table), BASE_BITS, 2, len(_QUALITY_BINS))
        path.write_bytes(start + bins + table)
    with path.open("r+b") as file:
        file.seek(table_start + place * CBCL_BLOCK.itemsize)
        file.write(np.array((_tile_number(place), len(calls), len(nibbles) // 2, len(block)), CBCL_BLOCK).tobytes())
        file.seek(0, 2)
        file.write(block)
