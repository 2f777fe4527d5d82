"""The bases of all isolates of a species, at the sites where they differ."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.compare.distances import PairWindows, count_windows
from readwhence.compare.frames import Frame
from readwhence.compare.isolates import Isolate, Reference, references_of
from readwhence.engine.arrays import Bytes, Flags, Ints
from readwhence.engine.dna import N
from readwhence.engine.workers import Workers
from readwhence.strains.recombination import WINDOW
from readwhence.strains.species import is_among


class SnpAlignment(NamedTuple):
    reference: Reference  # the one that most isolates were called against
    sites: Ints  # its positions
    bases: Bytes  # [isolate, site]
    disputed: list[Ints]  # for each isolate, the numbers of the sites at which its reads show two bases


def is_variable(rows: Sequence[Bytes] | Bytes, sites: int) -> Flags:
    """[site]: whether these isolates are known to have two bases there."""
    seen = np.zeros(sites, np.uint8)
    for bases in rows:
        seen |= np.uint8(1) << bases
    return np.asarray(np.bitwise_count(seen & (1 << N) - 1) > 1)


def align_snps(isolates: Sequence[Isolate], central: int, workers: Workers) -> SnpAlignment:
    """An isolate has N wherever it has recombined, as seen from the `central` one."""
    uses = Counter(isolate.reference for isolate in isolates)
    reference = max(references_of(isolates), key=uses.__getitem__)
    frame = Frame(reference, isolates, workers)
    framed = frame.framed()
    bases, site_windows = np.empty((len(isolates), len(framed.sites)), np.uint8), framed.sites // WINDOW

    def fill(number: int) -> None:
        count_windows(framed, central, number, windows := PairWindows.room(framed))
        bases[number] = np.minimum(framed.bases(number) | windows.is_clustered[site_windows] * np.uint8(N), N)

    list(workers.map(fill, range(len(isolates))))
    is_kept = is_variable(bases, len(framed.sites))
    sites = framed.sites[is_kept]
    positions = (frame.positions_of(isolate, isolate.disputed) for isolate in isolates)
    disputed = [np.searchsorted(sites, some[is_among(some, sites)]) for some in positions]
    return SnpAlignment(reference, sites, bases.compress(is_kept, axis=1), disputed)
