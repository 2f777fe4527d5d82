"""Nanopore pools: long reads with a kit's barcodes near their ends."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.dna import reverse_complement
from readwhence.errors import InputError
from readwhence.formats.kits import kit_named
from readwhence.formats.staging import PathName
from readwhence.formats.tables import write_table
from readwhence.simulate.molecules import Library, Mixture, Molecules, label
from readwhence.simulate.platforms import Platform, long_molecules, read_long
from readwhence.simulate.pools import SHEET, TRUTH, Pool, require_own_tables
from readwhence.simulate.runs import Run, Truth, fastq
from readwhence.simulate.strings import Strings, decimal, join, strings_of

ADAPTER = "CCTGTACTTCGTTCAGTTACGT"  # the last bases of the ligation adapter

_BARE_ENDS = 0.1, 0.3  # the chance that a read lacks the barcode at its start, and at its end
_QUALITY_SPREAD = 2.0  # between reads, in Phred units
_QUALITY_LOSS = 0.96  # what the dips of quality, and that spread, leave of a read's level


def _texts(texts: Sequence[str]) -> Strings:
    return strings_of([text.encode() for text in texts])


def _only(strings: Strings, is_kept: Ints) -> Strings:
    return strings._replace(sizes=strings.sizes * is_kept)


def simulate_kit_pool(
    folder: PathName,
    samples: Mapping[str, Mixture],
    *,
    kit: str,
    reads: int,
    shares: Mapping[str, float] | None = None,
    accuracy: float = 0.95,
    hopping: float = 0.0,
    length: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Pool:
    """Write `reads` long reads, a sheet like MinKNOW's and a truth table. Samples take the kit's barcodes in turn.

    `hopping` is the share of reads that are chimeras: a second molecule, drawn from the whole pool, follows the first.
    """
    chosen, folder = kit_named(kit), Path(folder)
    if len(samples) > len(chosen.barcode_names) or not 0.7 <= accuracy <= 0.999:
        raise InputError(f"{chosen.name} has {len(chosen.barcode_names)} barcodes, and accuracy is from 0.7 to 0.999")
    require_own_tables(folder)
    barcodes, (before, after) = list(chosen.barcode_names)[: len(samples)], chosen.flanks
    heads = _texts([ADAPTER + before + barcode + after[0] for barcode in barcodes])
    tails = _texts([reverse_complement(before + barcode + after[-1]) * chosen.has_two_ends for barcode in barcodes])
    library = Library([*samples.values()], [(shares or {}).get(name, 1.0) for name in samples])
    platform = Platform.checked("long", length, 1, None, False)
    labels = strings_of([b",%b," % label(name) for name in samples])

    def barcoded(random: Generator, molecules: Molecules) -> Strings:
        sample = library.sample[molecules.source]
        has_head, has_tail = random.random((2, len(sample))) >= np.array(_BARE_ENDS)[:, None]
        head, lost = heads.pick(sample), random.integers(len(ADAPTER), size=len(sample))
        head = head._replace(starts=head.starts + lost, sizes=head.sizes - lost)
        return join(_only(head, has_head), library.letters(random, molecules), _only(tails.pick(sample), has_tail))

    def make_chunk(random: Generator, numbers: Ints) -> tuple[Molecules, list[Bytes]]:
        first, second = (long_molecules(library, random, platform.length, len(numbers)) for _ in range(2))
        is_chimera = (random.random(len(numbers)) < hopping).astype(np.int64)
        templates = join(barcoded(random, first), _only(barcoded(random, second), is_chimera))
        levels = random.normal(-10 * np.log10(1 - accuracy) / _QUALITY_LOSS + 1, _QUALITY_SPREAD, len(numbers))
        calls = read_long(random, templates, levels.clip(5))
        names = join(decimal(numbers), library.describe(first), labels.pick(library.sample[first.source]))
        return first, [fastq(join(names, decimal(is_chimera)), *calls.fastq_lines())]

    files = {"r1": folder / "R1.fastq.gz"}
    truth = Run(library, list(samples), platform, reads, seed).write([*files.values()], make_chunk, threads)
    rows = [[chosen.name, chosen.barcode_names[barcode], name] for name, barcode in zip(samples, barcodes, strict=True)]
    write_table(folder / SHEET, ["kit", "barcode", "alias"], rows)
    write_table(folder / TRUTH, Truth._fields, truth)
    return Pool(folder / SHEET, files, {name: (each,) for name, each in zip(samples, barcodes, strict=True)}, truth)
