"""Small run folders in every layout, written plainly from the formats' descriptions."""

import gzip
import random
import struct
from typing import NamedTuple

from demux.pools import SHEET, random_bases, read_fastq

from readwhence.formats import bgzf

LAYOUTS = ("bcl", "bcl.gz", "bcl.bgzf", "cbcl", "cbcl-filtered", "cbcl-8bit")
QUALITIES = (12, 23, 37)


class Cluster(NamedTuple):
    lane: int
    tile: int
    x: int
    y: int
    has_passed: bool
    sample: str
    reads: dict[str, tuple[str, str]]  # bases and qualities

    @property
    def name(self):
        return f"M1:7:FLOW:{self.lane}:{self.tile}:{self.x}:{self.y}"

    def calls(self):
        for bases, qualities in self.reads.values():
            yield from zip(bases, (ord(symbol) - 33 for symbol in qualities), strict=True)


def clusters_of(barcodes=SHEET, lanes=(1,), tiles=(1101, 1102, 2101), size=41, mate=20, sequences=None):
    """Samples take turns. `sequences(sample, generator)` may give other reads than random mates and the barcodes."""
    generator, clusters = random.Random(size), []
    for lane in lanes:
        for tile in tiles:
            for number in range(size):
                sample = list(barcodes)[number % len(barcodes)]
                first, second = (random_bases(generator, mate - 1) + generator.choice("ACGTN") for _ in range(2))
                reads = dict(zip(("I1", "I2"), barcodes[sample], strict=False))
                reads = sequences(sample, generator) if sequences else {"R1": first, **reads, "R2": second}
                reads = {name: (bases, _qualities(generator, name, bases)) for name, bases in reads.items()}
                x, y = 1000 + 131 * (number % 150), 1000 + 250 * (number // 150) + 7 * (number % 30)
                clusters.append(Cluster(lane, tile, x, y, generator.random() < 0.8, sample, reads))
    return clusters


def _qualities(generator, name, bases):
    levels = QUALITIES if name[0] == "R" else QUALITIES[-1:]
    return "".join("#" if base == "N" else chr(33 + generator.choice(levels)) for base in bases)


def write_run_info(folder, reads, lanes, tiles=(), reversed_i5=None):
    """`reads` gives the cycles of each, by name."""
    flag = "" if reversed_i5 is None else f' IsReverseComplement="{"NY"[reversed_i5]}"'
    listed = "".join(
        f'<Read Number="{number}" NumCycles="{cycles}" IsIndexedRead="{"NY"[name[0] == "I"]}"{flag * (name == "I2")}/>'
        for number, (name, cycles) in enumerate(reads.items(), 1)
    )
    layout = "".join(f"<Tile>{lane}_{tile}</Tile>" for lane, tile in tiles)
    (folder / "RunInfo.xml").write_text(
        f'<RunInfo><Run Id="run" Number="7"><Flowcell>FLOW</Flowcell><Instrument>M1</Instrument><Reads>{listed}</Reads>'
        f'<FlowcellLayout LaneCount="{lanes}"><TileSet><Tiles>{layout}</Tiles></TileSet></FlowcellLayout>'
        "</Run></RunInfo>"
    )


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _bcl(calls):
    return struct.pack("<I", len(calls)) + bytes(0 if b == "N" else q << 2 | "ACGT".index(b) for b, q in calls)


def _filter(clusters):
    return struct.pack("<III", 0, 3, len(clusters)) + bytes(cluster.has_passed for cluster in clusters)


def _locs(clusters):
    places = b"".join(struct.pack("<ff", (each.x - 1000) / 10, (each.y - 1000) / 10) for each in clusters)
    return struct.pack("<IfI", 1, 1.0, len(clusters)) + places


def _clocs(clusters):
    bins = [[] for _ in range(82 * (1 + (clusters[-1].y - 1000) // 250))]
    for cluster in clusters:
        (column, x), (row, y) = divmod(cluster.x - 1000, 250), divmod(cluster.y - 1000, 250)
        bins[82 * row + column] += [x, y]
    return struct.pack("<BI", 1, len(bins)) + b"".join(bytes([len(each) // 2, *each]) for each in bins)


def _cbcl(calls_by_tile, bits, is_filtered):
    table, blocks = b"", b""
    for tile, calls in calls_by_tile.items():
        codes = [
            0 if base == "N" else (QUALITIES.index(quality) + 1) << 2 | "ACGT".index(base) for base, quality in calls
        ]
        if bits == 4:
            codes = [low | high << 4 for low, high in zip(codes[::2], [*codes[1::2], 0], strict=False)]
        block = gzip.compress(bytes(codes))
        table, blocks = table + struct.pack("<4I", tile, len(calls), len(codes), len(block)), blocks + block
    bins = b"".join(struct.pack("<II", number, quality) for number, quality in enumerate((0, *QUALITIES)))
    rest = (
        struct.pack("<BBI", 2, bits - 2, 4)
        + bins
        + struct.pack("<I", len(calls_by_tile))
        + table
        + bytes([is_filtered])
    )
    return struct.pack("<HI", 1, 6 + len(rest)) + rest + blocks


def _write_whole_lane(intensities, lane, tiles):
    clusters, folder = [cluster for own in tiles.values() for cluster in own], intensities / f"BaseCalls/L00{lane}"
    for cycle, calls in enumerate(zip(*(cluster.calls() for cluster in clusters), strict=True), 1):
        _write(folder / f"{cycle:04}.bcl.bgzf", bgzf.compress(_bcl(calls)[:50]) + bgzf.compress(_bcl(calls)[50:]))
    _write(folder / f"s_{lane}.bci", b"".join(struct.pack("<II", tile, len(own)) for tile, own in tiles.items()))
    _write(folder / f"s_{lane}.filter", _filter(clusters))
    _write(intensities / f"L00{lane}/s_{lane}.locs", _locs(clusters))


def _write_tiles(intensities, lane, tiles, layout):
    folder = intensities / f"BaseCalls/L00{lane}"
    by_cycle = {tile: list(zip(*(cluster.calls() for cluster in own), strict=True)) for tile, own in tiles.items()}
    for tile, own in tiles.items():
        _write(folder / f"s_{lane}_{tile}.filter", _filter(own))
        if layout == "bcl":
            _write(intensities / f"L00{lane}/s_{lane}_{tile}.clocs", _clocs(own))
        else:
            _write(intensities / (f"L00{lane}/s_{lane}_{tile}.locs" if layout == "bcl.gz" else "s.locs"), _locs(own))
        for cycle, calls in enumerate(by_cycle[tile] if layout.startswith("bcl") else (), 1):
            content = _bcl(calls) if layout == "bcl" else gzip.compress(_bcl(calls))
            _write(folder / f"C{cycle}.1/s_{lane}_{tile}.{layout}", content)
    for cycle in range(len(by_cycle[min(tiles)]) if layout.startswith("cbcl") else 0):
        is_filtered = layout == "cbcl-filtered" and cycle >= 5
        for surface in {tile // 1000 for tile in tiles}:
            calls = {
                tile: [
                    call
                    for call, each in zip(by_cycle[tile][cycle], own, strict=True)
                    if each.has_passed or not is_filtered
                ]
                for tile, own in tiles.items()
                if tile // 1000 == surface
            }
            content = _cbcl(calls, 8 if layout == "cbcl-8bit" else 4, is_filtered)
            _write(folder / f"C{cycle + 1}.1/L00{lane}_{surface}.cbcl", content)


def write_run(folder, clusters, layout="cbcl", sheet=None, reversed_i5=None):
    lanes = {}
    for cluster in clusters:
        lanes.setdefault(cluster.lane, {}).setdefault(cluster.tile, []).append(cluster)
    for lane, tiles in lanes.items():
        if layout == "bcl.bgzf":
            _write_whole_lane(folder / "Data/Intensities", lane, tiles)
        else:
            _write_tiles(folder / "Data/Intensities", lane, tiles, layout)
    reads = {name: len(bases) for name, (bases, _) in clusters[0].reads.items()}
    write_run_info(folder, reads, max(lanes), [(lane, tile) for lane in lanes for tile in lanes[lane]], reversed_i5)
    rows = "".join(f"{name},{i7},{i5}\n" for name, (i7, i5) in SHEET.items())
    (folder / "SampleSheet.csv").write_text(sheet or f"[Data]\nSample_ID,index,index2\n{rows}")
    return folder


def passing(clusters, sample=None):
    return [cluster for cluster in clusters if cluster.has_passed and sample in (None, cluster.sample)]


def bases_in(path):
    return [bases for _, bases, _ in read_fastq(path)]


def fastq_names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*.fastq.gz"))
