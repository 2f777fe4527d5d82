"""Comparing the samples of one or more folders of results."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from readwhence.compare.cluster_names import Earlier
from readwhence.compare.isolates import Isolate, Loaded, Loader, by_species, references_of
from readwhence.compare.mask import Mask, read_mask
from readwhence.compare.results import (
    CLUSTERS_NAME,
    DISTANCES_NAME,
    MERGES_NAME,
    SCHEMA_VERSION,
    SUMMARY_NAME,
    ComparisonResult,
    Source,
)
from readwhence.compare.species import compare_species
from readwhence.defaults import CLUSTER_THRESHOLD
from readwhence.engine.workers import Workers
from readwhence.errors import InputError, some_of
from readwhence.formats.staging import PathName, staged_folder
from readwhence.formats.versioned import versioned_json
from readwhence.report.multiqc import write_comparison_sections
from readwhence.report.page import REPORT_NAME, write_report
from readwhence.report.summaries import (
    COMPARISON_FOLDER,
    QC_FOLDER,
    memberships,
    read_summary,
    strains_summary,
    verdicts,
)
from readwhence.variants.files import PROFILES_FOLDER
from readwhence.variants.profile_file import SUFFIX

log = logging.getLogger(__name__)

MOST_SAMPLES_IN_RUN, MOST_SAMPLES = 1000, 5000  # of one species


class Inputs(NamedTuple):
    profiles: Sequence[Path]
    earlier: Path | None = None  # the summary of the comparison whose cluster names persist


def profiles_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob(f"[!.]*{SUFFIX}"), *folder.glob(f"{PROFILES_FOLDER}/[!.]*{SUFFIX}")])


def _find_inputs(results: Sequence[Path], output: PathName | None) -> Inputs:
    profiles = []
    for path in results:
        found = profiles_in(path) if path.is_dir() else [path]
        if not found and not (path / SUMMARY_NAME).is_file():
            remedy = (
                "Name a folder written by strains or run. Results from before profiles were kept must be run again."
            )
            raise InputError("there is no profile here", remedy, file=path)
        profiles += found
    if not profiles:
        raise InputError("no profile is given", "Add the folders of results whose samples are to be compared.")
    folders = [*results, *([Path(output)] if output else []), *(path / COMPARISON_FOLDER for path in results)]
    return Inputs(profiles, next((path / SUMMARY_NAME for path in folders if (path / SUMMARY_NAME).is_file()), None))


def _folder_of(profile: Path) -> Path:
    folder = profile.absolute().parent
    return folder.parent if folder.name == PROFILES_FOLDER else folder


def _distinct_names(profiles: Sequence[Loaded]) -> list[str]:
    """A name that several runs use, such as barcode01, gets the name of its folder before it."""
    uses, names = Counter(profile.sample for profile in profiles), dict[str, Path]()
    for path, sample, *_ in profiles:
        name = sample if uses[sample] == 1 else f"{_folder_of(path).name}/{sample}"
        if names.setdefault(name, path) != path:
            cause = f"this profile and {names[name]} differ, but both would be called {name}"
            raise InputError(cause, "Rename the folder of one, or leave one out.", file=path)
    return list(names)


def _verdicts(folders: Iterable[Path]) -> dict[tuple[Path, str], str]:
    """By folder and sample, as far as the profiles still lie in their folders of results."""
    summaries = ((folder, strains_summary(folder)) for folder in set(folders))
    return {(folder, row["sample"]): row["verdict"] for folder, each in summaries if each for row in verdicts(each)}


def _load(paths: Sequence[Path], mask: Mask | None, workers: Workers) -> tuple[list[Source], list[Isolate]]:
    """A profile that is given twice counts once."""
    distinct: dict[tuple[str, int], Loaded] = {}
    for loaded in workers.map(Loader(mask).load, paths):
        distinct.setdefault((loaded.sample, loaded.checksum), loaded)
    profiles, sources, isolates = list(distinct.values()), [], []
    judged = _verdicts(_folder_of(profile.path) for profile in profiles)
    for name, profile in zip(_distinct_names(profiles), profiles, strict=True):
        verdict = judged.get((_folder_of(profile.path), profile.sample))
        sources.append(Source(name, profile.fingerprint, profile.database_checksum, verdict))
        isolates += [replace(isolate, sample=name) for isolate in profile.isolates]
    return sources, isolates


def _earlier_names(path: Path | None, sources: Sequence[Source], isolates: Sequence[Isolate]) -> Earlier:
    """A sample is known again by its name and the amount of its reads, since labs reuse names such as barcode01."""
    if path is None:
        return Earlier({}, 0)
    with versioned_json(path, "comparison", "schema_version", SCHEMA_VERSION) as earlier:
        fingerprints = {source["sample"]: source["fingerprint"] for source in earlier["sources"]}
        named: dict[str, dict[str, str | None]] = defaultdict(dict)  # by fingerprint and reference
        for row in memberships(earlier):
            named[fingerprints[row["sample"]]][row["reference"]] = row["cluster"]
        fingerprints, species = (
            {each.sample: each.fingerprint for each in sources},
            Counter(each.sample for each in isolates),
        )
        clusters: dict[Hashable, str] = {}
        for isolate in isolates:
            own = named[fingerprints[isolate.sample]]
            # A sample of one species is known again even if a new database gives it another reference.
            only = next(iter(own.values())) if len(own) == species[isolate.sample] == 1 else None
            if cluster := own.get(isolate.reference.genome.name, only):
                clusters[isolate] = cluster
        return Earlier(clusters, earlier["names_used"])


def _mask_warnings(mask: Mask | None, isolates: Sequence[Isolate]) -> list[str]:
    references = references_of(isolates)
    unmasked = [each.genome.name for each in references if not len(each.masked)]
    if mask is None or not unmasked:
        return []
    if len(unmasked) == len(references):
        contigs = some_of(name for each in references for name in each.genome.contig_names)
        raise InputError("the mask names no contig of the samples' references", f"Those are {contigs}.", file=mask.path)
    return [f"The mask has no interval on {some_of(unmasked)}, so it does not apply between samples on that reference."]


def compare_into(
    folder: Path | None, inputs: Inputs, workers: Workers, threshold: int = CLUSTER_THRESHOLD, mask: Mask | None = None
) -> ComparisonResult:
    """`compare`, into a folder that the caller stages."""
    sources, isolates = _load(inputs.profiles, mask, workers)
    species, warnings = by_species(isolates), _mask_warnings(mask, isolates)
    if species and len(species[0]) > MOST_SAMPLES:
        cause = f"{len(species[0]):,} samples hold one species, over the limit of {MOST_SAMPLES:,}"
        raise InputError(cause, "Compare them by lineage or by period.")
    for warning in warnings:
        log.warning("%s", warning)
    earlier = _earlier_names(inputs.earlier, sources, isolates)
    result = ComparisonResult([compare_species(each, threshold, workers) for each in species], earlier)
    if folder:
        of_mask = mask and {"file": Path(mask.path).name, "checksum": mask.checksum}
        result.write(folder, {"threshold": threshold, "mask": of_mask, "warnings": warnings}, sources)
        write_comparison_sections(read_summary(folder / SUMMARY_NAME), folder / QC_FOLDER)
        write_report(folder)
    return result


def compare_samples(
    results: PathName | Sequence[PathName],
    output: PathName | None = None,
    *,
    threshold: int = CLUSTER_THRESHOLD,
    mask: PathName | None = None,
    force: bool = False,
    threads: int | None = None,
) -> ComparisonResult:
    """Compare the samples in folders of results, or in profiles, and write to the folder `output` if there is one."""
    if threshold < 0:
        raise InputError(f"the threshold is {threshold}", "Give a number of SNPs, from 0.")
    paths = [Path(results)] if isinstance(results, str | os.PathLike) else [Path(path) for path in results]
    inputs, masked = _find_inputs(paths, output), read_mask(mask) if mask else None
    with Workers(threads) as workers:
        if output is None:
            return compare_into(None, inputs, workers, threshold, masked)
        names = [QC_FOLDER, REPORT_NAME, SUMMARY_NAME, MERGES_NAME, DISTANCES_NAME, CLUSTERS_NAME]
        protected = [*inputs.profiles, *([mask] if mask else [])]
        with staged_folder(output, "compare", names, force=force, inputs=protected) as folder:
            return compare_into(folder, inputs, workers, threshold, masked)
