"""Finding the files of a run's lanes, in each of the layouts that instruments write."""

import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Ints, starts_of
from readwhence.errors import InputError, some_of
from readwhence.formats.illumina.base_calls import Cbcl, CycleFile, check_cycle, damaged, size_of
from readwhence.formats.illumina.clusters import SHARED_LOCS, Clocs, Filter, Locs
from readwhence.formats.illumina.run_info import RunInfo
from readwhence.formats.sheets import MAX_LANE

INTENSITIES = Path("Data", "Intensities")
BASE_CALLS = INTENSITIES / "BaseCalls"

_TILE_RECORD = np.dtype(("<u4", 2))  # of a lane's .bci file: a tile, and its number of clusters


class TileSet(NamedTuple):
    """Tiles whose clusters are stored together: one tile, or on a NextSeq 500, those of a whole lane."""

    tiles: Ints
    starts: Ints  # [tile + 1]: of their clusters
    filter: Filter
    places: Locs | Clocs
    cycles: list[CycleFile]

    def stored_clusters(self) -> list[int]:
        """[cycle]: how many calls it holds."""
        everyone = self.filter.clusters
        if all(cycle.has_failed_clusters for cycle in self.cycles):
            return [everyone] * len(self.cycles)
        passed = int(np.count_nonzero(self.filter.passed(0, everyone)))
        return [everyone if cycle.has_failed_clusters else passed for cycle in self.cycles]


def lane_folder(lane: int) -> str:
    return f"L{lane:03}"


def cycle_folder(cycle: int) -> str:
    return f"C{cycle + 1}.1"


def lanes_in(info: RunInfo) -> list[int]:
    """Those that are there, and those that should be."""
    found = _numbers((info.path.parent / BASE_CALLS).glob("L*"), r"L(\d{3})")
    expected = info.tiles or range(1, min(info.lanes, MAX_LANE) + 1)
    return sorted(found.union(expected)) or [1]


def _numbers(paths: Iterable[Path], pattern: str) -> set[int]:
    return {int(match[1]) for path in paths if (match := re.fullmatch(pattern, path.name))}


def _first_present(*paths: Path) -> Path:
    return next((path for path in paths if path.exists()), paths[0])


class Lane:
    """`open_set` gives each of its `sets` of tiles."""

    def __init__(self, info: RunInfo, number: int, excluded: Collection[int] = ()) -> None:
        self.info, self.number, self.excluded = info, number, excluded
        self._folder = info.path.parent / BASE_CALLS / lane_folder(number)
        if number not in (lanes := lanes_in(info)):
            raise InputError(
                f"the run has no lane {number}", f"Its lanes are {some_of(map(str, lanes))}.", file=info.path
            )
        if not self._folder.is_dir():
            raise damaged(self._folder, f"the folder of lane {number} is missing; --lane chooses other lanes")
        self._listed = set(info.tiles.get(number, []))
        self._cycle_files: Callable[[int], list[CycleFile]] = self._bcl_files
        self._is_whole = any(self._folder.glob("*.bcl.bgzf"))
        self._tiles = [0] if self._is_whole else sorted(self._find_tiles().difference(excluded))
        if not self._tiles:
            raise damaged(self._folder, "the folder holds no tile that is to be read")
        self.sets = len(self._tiles)

    def open_set(self, number: int) -> TileSet:
        tile = self._tiles[number]
        stem = f"s_{self.number}" if self._is_whole else f"s_{self.number}_{tile}"
        passing, places = Filter(self._folder / f"{stem}.filter"), self._places(stem)
        if self._is_whole:
            tiles, sizes = self._tile_index(passing).T
            cycles = [CycleFile(self._folder / f"{cycle + 1:04}.bcl.bgzf") for cycle in range(self.info.cycles)]
        else:
            tiles, sizes, cycles = np.array([tile]), np.array([passing.clusters]), self._cycle_files(tile)
        is_shared = places.path.name == SHARED_LOCS
        if places.clusters < sizes.max(initial=0) if is_shared else places.clusters != passing.clusters:
            raise damaged(places.path, f"the file has {places.clusters:,} clusters, unlike {passing.path.name}")
        return TileSet(tiles, starts_of(sizes), passing, places, cycles)

    def check_set(self, number: int) -> None:
        tiles = self.open_set(number)
        for cycle, clusters in zip(tiles.cycles, tiles.stored_clusters(), strict=True):
            check_cycle(cycle, clusters)

    def _find_tiles(self) -> set[int]:
        """Any sign of a tile counts, so that one whose other files are missing is not passed over."""
        tiles = self._listed | _numbers(self._folder.iterdir(), rf"s_{self.number}_([1-9]\d{{0,7}})\.filter")
        folders = [self._folder / cycle_folder(cycle) for cycle in range(self.info.cycles)]
        if missing := [folder for folder in folders if not folder.is_dir()]:
            raise damaged(
                missing[0], f"the folder is missing, though {self.info.path.name} lists {len(folders)} cycles"
            )
        first_files = list(folders[0].iterdir())
        self._is_gzipped = any(path.suffix == ".gz" for path in first_files)
        if surfaces := sorted({path.name for folder in folders for path in folder.glob("L*.cbcl")}):
            self._cbcls = [[Cbcl(folder / name) for name in surfaces] for folder in folders]
            self._cycle_files = self._cbcl_blocks
            return tiles.union(*(cbcl.tiles.tolist() for cbcl in self._cbcls[0]))
        return tiles | _numbers(first_files, rf"s_{self.number}_([1-9]\d{{0,7}})\.bcl(?:\.gz)?")

    def _bcl_files(self, tile: int) -> list[CycleFile]:
        stems = (self._folder / cycle_folder(cycle) / f"s_{self.number}_{tile}" for cycle in range(self.info.cycles))
        suffixes = (".bcl.gz", ".bcl") if self._is_gzipped else (".bcl", ".bcl.gz")
        return [CycleFile(_first_present(*map(stem.with_suffix, suffixes))) for stem in stems]

    def _cbcl_blocks(self, tile: int) -> list[CycleFile]:
        blocks = []
        for surfaces in self._cbcls:
            found = [cbcl.block(place) for cbcl in surfaces for place in np.flatnonzero(cbcl.tiles == tile).tolist()]
            if not found:
                raise damaged(surfaces[0].path.parent, f"no CBCL file here has tile {tile}")
            blocks.append(found[0])
        return blocks

    def _places(self, stem: str) -> Locs | Clocs:
        intensities = self.info.path.parent / INTENSITIES
        own = intensities / lane_folder(self.number) / stem
        paths = [own.with_suffix(".locs"), own.with_suffix(".clocs"), intensities / SHARED_LOCS]
        path = _first_present(*(paths if own.parent.is_dir() else paths[::-1]))
        return Clocs(path) if path.suffix == ".clocs" else Locs(path)

    def _tile_index(self, passing: Filter) -> Ints:
        path = self._folder / f"s_{self.number}.bci"
        index = np.fromfile(path, _TILE_RECORD, size_of(path) // _TILE_RECORD.itemsize).astype(np.int64)
        if index[:, 1].sum() != passing.clusters:
            raise damaged(path, f"the tiles have other clusters than {passing.path.name}")
        return index
