"""A small simulated pool with one case of each kind of finding, and an outbreak of a strain that the database lacks."""

from pathlib import Path

from readwhence.demux import DemuxSettings, FileSet
from readwhence.engine.workers import Workers
from readwhence.formats.fasta import write_fasta
from readwhence.formats.staging import PathName, staged_folder
from readwhence.index.database import open_database
from readwhence.jobs.calling import Caller, CallingOptions
from readwhence.jobs.strains import RunResult, result_names, run_pool_into
from readwhence.simulate.genomes import mutate, random_genome
from readwhence.simulate.pools import simulate_pool

_GENOME_LENGTH, _PAIRS, _HOPPING = 100_000, 60_000, 0.01
_REFERENCES, _PRIVATE_SNPS, _NOVEL_SNPS = ("alpha", "beta", "gamma"), 60, 400
_STRANGER, _STRANGERS_RELATIVE = "stranger", "gamma"
_BLANK = "water"
_SAMPLES: dict[str, dict[str, float]] = {
    "patient1": {"alpha": 1},
    "patient2": {"beta": 0.8, "gamma": 0.2},
    "patient3": {_STRANGER: 1},
    "patient4": {"alpha": 0.05, "beta": 0.95},
    "patient5": {"stranger+2": 1},
    "patient6": {"stranger+5": 1},
    _BLANK: {},
}
_OUTBREAK = {"stranger+2": 2, "stranger+5": 5}  # SNPs from the stranger
OUTBREAK_TRUTH = "patient5 and patient6 are 2 and 5 SNPs from patient3"


def truth_of(sample: str, strain: str | None) -> str:
    mixture = _SAMPLES[sample]
    if strain == _STRANGERS_RELATIVE and not mixture.keys().isdisjoint({_STRANGER, *_OUTBREAK}):
        return f"about {_NOVEL_SNPS} SNPs from {strain}"
    return f"{mixture.get(strain or '', 0):.0%}" if mixture else "a blank"


def run_demo(output: PathName, threads: int | None = None) -> RunResult:
    ancestor = random_genome(_GENOME_LENGTH, seed=1)
    genomes = {name: mutate(ancestor, _PRIVATE_SNPS, seed=seed)[0] for seed, name in enumerate(_REFERENCES, 2)}
    genomes[_STRANGER], _ = mutate(genomes[_STRANGERS_RELATIVE], _NOVEL_SNPS, seed=9)
    genomes |= {name: mutate(genomes[_STRANGER], snps, seed=snps)[0] for name, snps in _OUTBREAK.items()}
    mixtures = {
        sample: {name: (genomes[name], share) for name, share in shares.items()} for sample, shares in _SAMPLES.items()
    }
    names = ["input", *result_names(evidence=False, is_pool=True)]
    with staged_folder(output, "demo", names, force=True) as folder, Workers(threads) as workers:
        references = folder / "input" / "genomes"
        references.mkdir(parents=True)
        for name in _REFERENCES:
            write_fasta(references / f"{name}.fasta", genomes[name])
        pool = simulate_pool(
            references.parent, mixtures, reads=_PAIRS, design="combinatorial", hopping=_HOPPING, threads=threads
        )
        settings = DemuxSettings(pool.sheet, [FileSet(**pool.files)])  # type: ignore[arg-type]
        caller = Caller(open_database(references, threads), CallingOptions())
        return run_pool_into(folder, Path(output), settings, caller, workers, _BLANK)
