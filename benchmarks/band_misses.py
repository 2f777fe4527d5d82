"""How often the mapper's band misses the best path that an unbanded search finds at the same locus."""

import sys
from pathlib import Path

import numpy as np
from harness import main, show
from inputs import REAL_READS, real_panel, real_reads, simulated

from readwhence.engine.workers import Workers
from readwhence.formats.batch import LENGTH, join_batches
from readwhence.formats.reads import ReadFiles
from readwhence.index.database import open_database
from readwhence.mapping.chains import NONE
from readwhence.mapping.mapper import Mapper
from readwhence.mapping.reference import prepare
from readwhence.mapping.training import Training, learn, take_sample
from readwhence.simulate.platforms import DEFAULT_LENGTHS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from hmm.oracles import shortfall

BASES, LONGEST = 300_000, 5000  # for each set of reads; the unbanded search is quadratic
NATS = (0, 1, 5)


def misses(bench, panel, path):
    """The reads compared, and how many of them fall short by more than each of NATS."""
    with Workers(bench.threads) as workers, ReadFiles([path]) as files:
        reference = prepare(open_database(panel.together), workers)
        sample = take_sample(files.preview())
        model = learn(reference, sample, workers, Training())
    batch = join_batches([mates[0] for mates in sample])
    batch = batch.rows(np.flatnonzero(batch.fields[:, LENGTH] <= LONGEST))
    batch = batch.rows(np.flatnonzero(batch.fields[:, LENGTH].cumsum() <= bench.count(BASES)))
    placed, costs = Mapper(reference, model).place((batch,)), model.context.costs()
    hits = placed.hits.table[placed.verdicts.primaries[placed.verdicts.table["genome"] != NONE].ravel()]
    lost = np.array([shortfall(costs, placed.reads, reference.strands.bases, hit) for hit in hits])
    return [len(lost), *(int((lost > nats).sum()) for nats in NATS)]


def report(title, rows):
    show(title, ["reads", "mapped", *(f"short by over {nats} nats" for nats in NATS)], rows)


def simulated_reads(bench):
    panel, rows = real_panel(bench, "MG1655"), []
    for platform in DEFAULT_LENGTHS:
        path = simulated(bench, panel.name, panel.equal_mixture(), platform, 2000)[0]
        rows.append([platform, *misses(bench, panel, path)])
    report("Band misses, simulated reads", rows)


def real(bench):
    panel = real_panel(bench, "MG1655")
    report(
        "Band misses, real reads", [[name, *misses(bench, panel, real_reads(bench, name)[0])] for name in REAL_READS]
    )


if __name__ == "__main__":
    main(__doc__, {"simulated": simulated_reads, "real": real})
