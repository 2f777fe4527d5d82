"""Calling one sample's strains: choose references, map into a profile, and fit it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from readwhence.defaults import NOVEL_DISTANCE
from readwhence.engine.arrays import Ints
from readwhence.engine.recent import Recent
from readwhence.engine.workers import InTurn, Workers
from readwhence.formats.batch import Mates
from readwhence.formats.read_kinds import ReadKind
from readwhence.formats.rereading import rereadable
from readwhence.formats.sample_files import FileSet, SampleFiles
from readwhence.formats.samples import Sample, opened
from readwhence.formats.staging import PathName
from readwhence.hmm.context import ContextModel
from readwhence.hmm.kinds import DEFAULT_KIND
from readwhence.hmm.model import Model
from readwhence.hmm.reads import MARGIN
from readwhence.index.database import Database
from readwhence.index.screen import SampleSketch, choose_references
from readwhence.index.words import sketch
from readwhence.jobs.variant_calling import ProfileCoverage, VariantCaller
from readwhence.mapping.mapper import Mapper, encode
from readwhence.mapping.reference import Reference, prepare
from readwhence.mapping.training import Training, count_bases, files_of, given_model, learn, take_sample
from readwhence.profile.alignments import Alignments, list_alignments
from readwhence.profile.coordinates import Coordinates
from readwhence.profile.error_chances import ErrorChances
from readwhence.profile.observations import Observations, Scene, observe
from readwhence.profile.profile import Profile
from readwhence.profile.read_sample import Batch, ReadSample
from readwhence.strains.calls import SampleCalls
from readwhence.strains.coverage import LEAST_READS
from readwhence.strains.details import Details
from readwhence.strains.fit import Fitted, Fitting
from readwhence.variants.files import write_sample_files
from readwhence.variants.genotype import Genotype
from readwhence.variants.profile_file import SampleProfile

# A database this small is mapped to whole, one genome of each species. A larger one is screened in a pass of its own.
_MOST_SPECIES_UNSCREENED, _MOST_BASES_UNSCREENED = 16, 25_000_000
_BASES_CHOSEN_BY = 20_000_000  # the first of a sample, by which that one genome is chosen
_REFERENCES_KEPT = 3
_SAMPLES_TRAINED_ON = 4
# How far from its reference a sample is taken to be while mapping, whatever the samples that a model was trained on.
_DIVERGENCE_IN_PROFILE, _DIVERGENCE_IN_EVIDENCE = 0.01, 0.001
_ASSEMBLY_ERROR_RATE = 1e-6

_UNTRAINED = "base qualities are taken at face value, because no read that was tried for training maps confidently."


@dataclass(frozen=True)
class CallingOptions:
    """What `strains`, `run` and `workflow` share."""

    model: Model | PathName | None = None
    kind: str = DEFAULT_KIND
    novel_distance: float = NOVEL_DISTANCE
    evidence: bool = False


@dataclass
class _Mapped:
    """A sample's reads, once they have all been added up."""

    chosen: Sequence[int] = ()  # the database's numbers of the genomes that they were mapped to
    profile: Profile | None = None
    read_sample: ReadSample | None = None
    is_sampled: bool = False  # whether reads are kept for calling variants
    reads: int = 0
    bases: int = 0
    layouts: set[int] = field(default_factory=set)  # the numbers of mates
    kinds: list[ReadKind] = field(default_factory=list)
    warnings: dict[str, list[str]] = field(default_factory=dict)


def _words_of(mates: Mates) -> Ints:
    codes = encode(mates).codes
    return sketch(codes, len(codes) - 2 * MARGIN)


def _first_bases(batches: Iterable[Mates], bases: int) -> Iterator[Mates]:
    for mates in batches:
        yield mates
        if (bases := bases - count_bases(mates)) <= 0:
            return


def _at_divergence(model: Model, divergence: float) -> Model:
    context = replace(model.context, substitution_divergence=divergence, indel_divergence=divergence / 10)
    return replace(model, context=context)


class Caller:
    """It keeps what samples share: a model for each kind of reads, and the last references made ready for mapping."""

    def __init__(self, database: Database, options: CallingOptions, is_run: bool = True) -> None:
        """A model file is read at once, so that a damaged one stops a run before its work."""
        self.database, self.options, self._given = database, options, given_model(options.model)
        self.inputs = files_of(database, options.model)
        self.models: dict[ReadKind, Model] = {}
        self._variant_caller = VariantCaller(database)
        self._fitting = Fitting(database, options.novel_distance, with_alleles=is_run)
        lengths = [database.genomes[genomes[0]].length for genomes in database.species]
        self.is_screened = len(lengths) > _MOST_SPECIES_UNSCREENED or sum(lengths) > _MOST_BASES_UNSCREENED
        self._has_relatives = len(lengths) < len(database.genomes)
        self._typical_length = float(np.median(lengths))
        self._references: Recent[tuple[int, ...], Reference] = Recent(_REFERENCES_KEPT)

    @property
    def main_model(self) -> Model:
        return self._given or next(iter(self.models.values()), Model())

    def learn(self, samples: Sequence[Sample], workers: Workers) -> None:
        """For each kind of reads, the model of the largest file set whose reads map.

        Otherwise each kind is learned from the first sample to have it, which threads would make a matter of chance.
        """
        tried: dict[ReadKind, int] = {}
        file_sets = [] if self._given else [paths for sample in samples for paths in sample.file_sets]
        for files in opened(sorted(file_sets, key=lambda paths: -Path(paths[0]).stat().st_size)):
            kind = files.kind
            if kind is None or kind.is_assembly or tried.setdefault(kind, 0) >= _SAMPLES_TRAINED_ON:
                continue
            first = take_sample(files.first_batches())
            chosen = self._choose(map(_words_of, first))
            model = (
                learn(self._reference(chosen, workers), first, workers, Training(self.options.kind))
                if chosen
                else Model()
            )
            self.models[kind] = max(self.models.get(kind, model), model, key=lambda model: model.training_reads)
            is_enough = 2 * model.training_reads >= sum(mates[0].size for mates in first)
            tried[kind] += _SAMPLES_TRAINED_ON if is_enough else 1

    def call(
        self, sample: Sample, workers: Workers, results: Path | None = None, details: Path | None = None, task: str = ""
    ) -> SampleCalls:
        """With a folder of `results`, the sample's variants are written in it; with one of `details`, its evidence."""
        with ExitStack() as stack:
            file_sets, known_as = sample.file_sets, dict[str, str]()
            if details or self.is_screened or (results and self._has_relatives):
                file_sets, known_as = stack.enter_context(rereadable(file_sets))
            mapped, fitted = (
                self._map(file_sets, _Mapped(is_sampled=bool(results)), workers, task),
                Fitted([], [], [], {}),
            )
            if mapped.profile:
                fitted = self._fitting.fit(mapped.profile, mapped.chosen, mapped.reads)
            if results:
                genotypes = self._genotypes(mapped, fitted, file_sets, workers, task)
                write_sample_files(
                    results, SampleProfile(sample.name, genotypes, self.database.checksum, mapped.reads, mapped.bases)
                )
            if details and mapped.reads:
                self._write_details(details, Details(self.database, fitted, mapped.layouts), file_sets, workers, task)
        warnings = {text: [known_as.get(file, file) for file in files] for text, files in mapped.warnings.items()}
        # Twice the least reads, so that chance rarely hides a species.
        depth = 2 * LEAST_READS * mapped.bases / mapped.reads / self._typical_length if mapped.reads else None
        is_assembly = bool(mapped.kinds) and all(kind.is_assembly for kind in mapped.kinds)
        return SampleCalls(
            sample.name,
            mapped.reads,
            depth,
            fitted.calls,
            fitted.resemblances,
            is_assembly,
            warnings,
            self.database.warnings,
        )

    def _choose(self, words: Iterable[Ints]) -> list[int]:
        if not self.is_screened and not self._has_relatives:
            return list(range(len(self.database.genomes)))
        sample_sketch = SampleSketch()
        for some in words:
            sample_sketch.add(some)
        return choose_references(self.database, sample_sketch, every_species=not self.is_screened)

    def _reference(self, chosen: Sequence[int], workers: Workers) -> Reference:
        return self._references.get(tuple(chosen), lambda: prepare(self.database, workers, chosen))

    def _model(self, files: SampleFiles, kind: ReadKind, reference: Reference, workers: Workers) -> Model:
        if kind.is_assembly:
            return Model(
                context=ContextModel(np.full_like(ContextModel().rates, _ASSEMBLY_ERROR_RATE)), training_reads=1
            )
        if not self._given and kind not in self.models:
            first = take_sample(files.first_batches())
            self.models[kind] = learn(reference, first, workers, Training(self.options.kind))
        return self._given or self.models[kind]

    def _map(self, file_sets: Sequence[FileSet], mapped: _Mapped, workers: Workers, task: str) -> _Mapped:
        """Add all the reads to `mapped`. Unless it has its genomes already, the reads choose them."""
        if self.is_screened and not mapped.chosen:
            screening = task and "Screening"
            batches = (words for files in opened(file_sets) for words in files.batches(workers, screening, _words_of))
            mapped.chosen = self._choose(batches)
        for files in opened(file_sets):
            if kind := files.kind:
                if not self.is_screened and not mapped.chosen:
                    mapped.chosen = self._choose(map(_words_of, _first_bases(files.preview(), _BASES_CHOSEN_BY)))
                mapped.kinds.append(kind)
                self._add_file_set(mapped, files, kind, workers, task)
            for warning, names in files.files_by_warning.items():
                mapped.warnings.setdefault(warning, []).extend(names)
        return mapped

    def _add_file_set(self, mapped: _Mapped, files: SampleFiles, kind: ReadKind, workers: Workers, task: str) -> None:
        def count(mates: Mates) -> Mates:
            mapped.reads, mapped.bases = mapped.reads + mates[0].size, mapped.bases + count_bases(mates)
            mapped.layouts.add(len(mates))
            return mates

        if not mapped.chosen:
            for _ in files.batches(workers, task, InTurn(count)):
                pass
            return
        reference = self._reference(mapped.chosen, workers)
        model = self._model(files, kind, reference, workers)
        if not model.training_reads:
            mapped.warnings[_UNTRAINED] = []
        profile = mapped.profile = mapped.profile or Profile(Coordinates.of(reference))
        mapper, errors = Mapper(reference, _at_divergence(model, _DIVERGENCE_IN_PROFILE)), ErrorChances.of(model)

        if mapped.is_sampled and not mapped.read_sample:
            mapped.read_sample = ReadSample(profile.coordinates.genome_starts[-1])

        def observed(part: Mates) -> tuple[Observations, tuple[Alignments, Ints] | None]:
            scene = Scene(mapper.place(part), reference.strands, profile.coordinates, errors)
            seen = observe(scene)
            return seen, list_alignments(scene, seen.fragments) if mapped.is_sampled else None

        for parts in files.batches(workers, task, InTurn(count), lambda mates: [*map(observed, mapper.parts(mates))]):
            for seen, listed in parts:
                profile.add(seen, errors, kind.is_assembly)
                if mapped.read_sample and listed:
                    alignments, owners = listed
                    is_molecule = seen.fragments["is_molecule"][owners]
                    mapped.read_sample.add(Batch(alignments, model, kind), is_molecule)

    def _genotypes(
        self, mapped: _Mapped, fitted: Fitted, file_sets: Sequence[FileSet], workers: Workers, task: str
    ) -> list[Genotype]:
        """Variants are against a strain's named reference, so reads that were mapped to another are mapped again."""
        strains = fitted.main_strains
        named = [strains[number].genome if number in strains else genome for number, genome in enumerate(mapped.chosen)]
        if named != list(mapped.chosen):
            mapped.profile = mapped.read_sample = None
            mapped = self._map(file_sets, _Mapped(named, is_sampled=True), workers, task and "Mapping again")
        if not mapped.profile or not mapped.read_sample:
            return []
        coverage, mapped.profile = ProfileCoverage.of(mapped.profile), None  # its memory is needed now
        return list(self._variant_caller.genotypes(strains, coverage, mapped.read_sample, workers))

    def _write_details(
        self, folder: Path, details: Details, file_sets: Sequence[FileSet], workers: Workers, task: str
    ) -> None:
        def batches() -> Iterator[dict[str, bytes]]:
            for files in opened(file_sets):
                mapper = None
                if details.genomes and (kind := files.kind):
                    reference = self._reference(details.genomes, workers)
                    model = self._model(files, kind, reference, workers)
                    mapper = Mapper(reference, _at_divergence(model, _DIVERGENCE_IN_EVIDENCE))
                yield from files.batches(workers, task and "Writing", partial(details.blocks, mapper))

        details.write(folder, batches())
