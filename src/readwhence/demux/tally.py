"""What happened to the clusters of a file set. All of it is whole numbers, so tallies add up exactly."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from readwhence.demux.indices import IndexReads, spelled
from readwhence.demux.model import load_versioned, save_versioned
from readwhence.demux.pool import Pool
from readwhence.demux.posterior import (
    ASSIGNED,
    DOUBT,
    FATE,
    HOPPED,
    I5,
    I7,
    MISMATCHES,
    ONE,
    OTHER_LANE,
    PAIR,
    RIVAL,
    RIVAL_DOUBT,
    SAMPLE,
)
from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.jit import kernel
from readwhence.formats.sheets import MAX_LANE
from readwhence.formats.staging import PathName

MOST_MISMATCHES = 3  # more are counted with these
_LEAST_RIVAL_DOUBT = ONE // 100_000
_MOST_KEYS = 200_000  # in a table of counts; past that, only its commonest quarter is kept


@kernel
def _count(calls: Ints, lanes: Bytes, fates: Ints, assigned: Ints, doubt: Ints) -> None:
    for cluster in range(len(calls)):
        call = calls[cluster]
        fates[lanes[cluster], call[FATE]] += 1
        if call[FATE] == ASSIGNED:
            assigned[lanes[cluster], call[PAIR], min(call[MISMATCHES], MOST_MISMATCHES)] += 1
            doubt[call[SAMPLE]] += call[DOUBT]


@dataclass
class Tally:
    fates: Ints  # [lane, fate]
    assigned: Ints  # [lane, pair, mismatches]
    doubt: Ints  # [sample]: reads expected to be misassigned to it, in units of 1 / ONE
    misassigned: Counter[tuple[int, int]] = field(default_factory=Counter)  # (from, to), in those units
    hopped: Counter[tuple[int, int]] = field(default_factory=Counter)  # (i7, i5)
    undetermined: Counter[tuple[int, bytes]] = field(default_factory=Counter)  # (lane, index reads)

    @classmethod
    def empty(cls, pool: Pool) -> "Tally":
        lanes = MAX_LANE + 1
        shapes = (lanes, OTHER_LANE + 1), (lanes, len(pool.pairs), MOST_MISMATCHES + 1), (len(pool.samples),)
        fates, assigned, doubt = (np.zeros(shape, np.int64) for shape in shapes)
        return cls(fates, assigned, doubt)

    def count(self, reads: IndexReads, calls: Ints) -> None:
        _count(calls, reads.lanes, self.fates, self.assigned, self.doubt)
        is_lost = calls[:, FATE] != ASSIGNED
        self.undetermined.update(zip(reads.lanes[is_lost].tolist(), spelled(reads.bases[is_lost]), strict=True))
        hopped = calls[calls[:, FATE] == HOPPED]
        self.hopped.update(zip(hopped[:, I7].tolist(), hopped[:, I5].tolist(), strict=True))
        close = calls[~is_lost & (calls[:, RIVAL_DOUBT] >= _LEAST_RIVAL_DOUBT)]
        links, which = np.unique(close[:, RIVAL] * len(self.doubt) + close[:, SAMPLE], return_inverse=True)
        for link, doubt in zip(links.tolist(), np.bincount(which, close[:, RIVAL_DOUBT]).tolist(), strict=True):
            self.misassigned[divmod(link, len(self.doubt))] += int(doubt)
        for counts in (self.misassigned, self.hopped, self.undetermined):
            bound_size(counts)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def save(self, path: PathName) -> None:
        content = {
            "fates": self.fates.tolist(),
            "assigned": self.assigned.tolist(),
            "doubt": self.doubt.tolist(),
            "misassigned": list(self.misassigned.items()),
            "hopped": list(self.hopped.items()),
            "undetermined": [(lane, text.decode(), n) for (lane, text), n in self.undetermined.items()],
        }
        save_versioned(path, "tally", content)

    @classmethod
    def load(cls, path: PathName) -> "Tally":
        with load_versioned(path, "tally") as content:
            return cls(
                np.array(content["fates"], np.int64),
                np.array(content["assigned"], np.int64),
                np.array(content["doubt"], np.int64),
                Counter({(source, target): n for (source, target), n in content["misassigned"]}),
                Counter({(i7, i5): n for (i7, i5), n in content["hopped"]}),
                Counter({(lane, text.encode()): n for lane, text, n in content["undetermined"]}),
            )


def bound_size(counts: Counter) -> None:
    if len(counts) > _MOST_KEYS:
        kept = dict(counts.most_common(_MOST_KEYS // 4))
        counts.clear()
        counts.update(kept)
