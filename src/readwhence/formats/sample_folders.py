"""Which files of a folder belong to which sample, and which are mates."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from readwhence.errors import InputError, some_of
from readwhence.formats.batch import Batch
from readwhence.formats.file_names import FileName, parse_file_name
from readwhence.formats.read_names import match_names
from readwhence.formats.sample_files import SampleFiles
from readwhence.formats.sheets import name_faults
from readwhence.formats.tables import refuse

_BARCODE = re.compile(r"barcode\d+", re.IGNORECASE)
_UNASSIGNED = re.compile(r"^undetermined$|(^|_)unclassified(_|$)", re.IGNORECASE)
_RUN_ACCESSION = re.compile(r"[SED]RR\d+")
_INDEX_ROLES = ("I1", "I2")

_INDEX_READS = "they hold index reads"
_OF_NO_SAMPLE = "they hold the reads of no sample"
_NOT_READS = "they are not files named as FASTQ, FASTA or BAM"
_SUBFOLDERS = "they are subfolders"
_USE_TABLE = "rename the files, or list them in a table"


class _File(NamedTuple):
    path: Path
    name: FileName


class _Found(NamedTuple):
    """A file set, and the name of its first file."""

    paths: list[Path]
    name: FileName


def _first_read(path: Path) -> Batch | None:
    with SampleFiles([path]) as files:
        return next((mates[0].rows(slice(1)) for mates in files.preview()), None)


def _are_mates(first: Path, second: Path) -> bool:
    """Whether two files start with the same read. Assemblies also start alike, with contig_1."""
    if _is_assembly(first):
        return False
    one, other = _first_read(first), _first_read(second)
    return one is other if one is None or other is None else match_names(one, other) < 0


def _is_assembly(path: Path) -> bool:
    if re.search(r"\.(fastq|fq|bam)(\.\w+)?$", path.name, re.IGNORECASE):
        return False
    with SampleFiles([path]) as files:
        return bool((kind := files.kind) and kind.is_assembly)


def _listed(paths: Iterable[Path]) -> str:
    return some_of(path.name for path in paths)


def _file_sets(files: list[_File], faults: list[str]) -> Iterator[_Found]:
    """Mates are paired by their names. Where those end in a bare 1 and 2, their reads must agree too."""
    groups: dict[FileName, dict[str, Path]] = defaultdict(dict)
    names = dict(files)
    for path, name in files:
        by_role = groups[name if name.holds_orphans else name._replace(stem="", role="")]
        if name.role in by_role:
            faults.append(f"{by_role[name.role].name} and {path.name} may hold the same reads; keep one")
        by_role[name.role] = path
    for shared, by_role in groups.items():
        if "R1" in by_role and "R2" in by_role:
            pair = [by_role.pop("R1"), by_role.pop("R2")]
            yield _Found(pair, names[pair[0]])
        if {role for role in by_role if role.isdigit()} == {"1", "2"} and _are_mates(by_role["1"], by_role["2"]):
            pair = [by_role.pop("1"), by_role.pop("2")]
            yield _Found(pair, names[pair[0]])
        for role, path in by_role.items():
            if role.startswith(("R", "I")) and role != "R1" and not shared.holds_orphans:
                faults.append(f"{path.name} is not the second file of a pair with an R1; {_USE_TABLE}")
            yield _Found([path], names[path])


def _clashes(sample: str, sets: list[_Found]) -> list[str]:
    """Why file sets whose names start alike may not be the parts of one sample."""
    files = _listed(found.paths[0] for found in sets)
    if len({found.name.number for found in sets} - {""}) > 1:
        return [f"{files} have one name, but different sample numbers; {_USE_TABLE}"]
    if len({found.name.tail for found in sets if found.name.role and not found.name.holds_orphans}) > 1:
        return [f"{files} may hold the reads of {sample} both before and after trimming; keep one form"]
    whole = [found for found in sets if not found.name.role and not found.name.holds_orphans]
    # Only SRA gives the orphans of a run the run's own name. Elsewhere, such a file is often made from the others.
    is_of_sra = _RUN_ACCESSION.fullmatch(sample) and not any(_is_derived(found.paths[0]) for found in whole)
    if whole and not is_of_sra and len({found.name.role for found in sets if not found.name.holds_orphans}) > 1:
        return [f"{files} may hold the same reads of {sample} in two forms; {_USE_TABLE}"]
    if len({bool(found.name.lane.strip("_0123456789")) for found in sets if not found.name.holds_orphans}) > 1:
        return [f"{files} may hold the reads of {sample} both by lane and joined; keep one form"]
    return []


def _is_derived(path: Path) -> bool:
    return path.suffix.lower() == ".bam" or _is_assembly(path)


def _by_sample(sets: Iterable[_Found]) -> dict[str, list[_Found]]:
    """A bare number that is no mate's is part of the sample's name, as in isolate_7.fasta."""
    samples = defaultdict(list)
    for found in sets:
        name = found.name
        is_numbered = name.role.isdigit() and len(found.paths) == 1 and not name.holds_orphans
        samples[name.stem if is_numbered and not _RUN_ACCESSION.fullmatch(name.sample) else name.sample].append(found)
    return samples


def _doubtful_mates(sets: list[_Found]) -> list[str]:
    """Reads named x_1 and x_2 that were not paired may be two samples, two parts of one, or mates out of step."""
    alone = (found for found in sets if len(found.paths) == 1 and not found.name.holds_orphans)
    numbered = {(found.name.sample, found.name.role): found.paths[0] for found in alone}
    return [
        f"{path.name} and {numbered[sample, '2'].name} could be mates, parts of one sample or two samples; {_USE_TABLE}"
        for (sample, role), path in numbered.items()
        if role == "1" and (sample, "2") in numbered and not _is_assembly(path)
    ]


class FolderSearch:
    """Finds samples in folders, and keeps account of what it passes over."""

    def __init__(self) -> None:
        self._passed_over: dict[str, list[str]] = defaultdict(list)  # by reason

    @property
    def warnings(self) -> list[str]:
        return [f"These were passed over, as {why}: {some_of(names)}." for why, names in self._passed_over.items()]

    def pass_over(self, name: str, reason: str) -> None:
        self._passed_over[reason].append(name)

    def one_sample(self, folder: Path) -> list[list[Path]]:
        """The file sets of a folder that holds one sample."""
        file_sets = self._of_one_sample(folder)
        if not file_sets:
            raise self._nothing_in(folder)
        return file_sets

    def samples(self, folder: Path) -> dict[str, list[list[Path]]]:
        """The file sets of each sample that has files in a folder, or a barcodeNN subfolder there."""
        files, subfolders = self._contents(folder)
        faults: list[str] = []
        sets = list(_file_sets(files, faults))
        by_sample = _by_sample(sets)
        faults += _doubtful_mates(sets)
        faults += [fault for sample, own in by_sample.items() for fault in _clashes(sample, own)]
        samples = {sample: [found.paths for found in own] for sample, own in by_sample.items()}
        for subfolder in subfolders:
            if not _BARCODE.fullmatch(subfolder.name):
                self.pass_over(subfolder.name, _OF_NO_SAMPLE if _UNASSIGNED.search(subfolder.name) else _SUBFOLDERS)
            elif subfolder.name in samples:
                faults.append(f"{subfolder.name} has both a folder and files beside it; keep one form")
            else:
                samples[subfolder.name] = self._of_one_sample(subfolder)
        faults += [fault.removeprefix("line 0: ") for fault in name_faults(((name, 0) for name in samples), ())]
        refuse(folder, faults)
        if not any(samples.values()):
            raise self._nothing_in(folder)
        return dict(sorted(samples.items()))

    def _of_one_sample(self, folder: Path) -> list[list[Path]]:
        files, subfolders = self._contents(folder)
        for subfolder in subfolders:
            self.pass_over(subfolder.name, _SUBFOLDERS)
        faults: list[str] = []
        sets = list(_file_sets(files, faults))
        faults += [fault for sample, own in _by_sample(sets).items() for fault in _clashes(sample, own)]
        refuse(folder, faults)
        # Names of single files may differ freely: MinKNOW's hold the flow cell, the run and the number of the part.
        named = {found.name.sample for found in sets if found.paths[1:] or found.name.role == "R1"}
        barcodes = {barcode for found in sets for barcode in _BARCODE.findall(found.name.stem)}
        assemblies = {found.name.stem for found in sets if _is_assembly(found.paths[0])}
        for samples in (named, barcodes, assemblies):
            if len(samples) > 1:
                cause = f"the folder holds several samples ({some_of(sorted(samples))})"
                remedy = "Give it to `run --samples`; or, if they are one sample, list the files in a table."
                raise InputError(cause, remedy, file=folder)
        return [found.paths for found in sets]

    def _contents(self, folder: Path) -> tuple[list[_File], list[Path]]:
        """The files that hold samples, and the subfolders. Hidden entries are the system's."""
        files, subfolders = [], []
        for path in sorted(folder.glob("[!.]*")):
            name = parse_file_name(path.name)
            if path.is_dir():
                subfolders.append(path)
            elif name is None:
                self.pass_over(path.name, _NOT_READS)
            elif _UNASSIGNED.search(name.sample):
                self.pass_over(path.name, _OF_NO_SAMPLE)
            elif name.role in _INDEX_ROLES:
                self.pass_over(path.name, _INDEX_READS)
            elif not path.is_file():
                raise InputError("this is a broken link, or no regular file", "Repair or remove it.", file=path)
            else:
                files.append(_File(path, name))
        return files, subfolders

    def _nothing_in(self, folder: Path) -> InputError:
        remedy = " ".join(["Give the folder that holds the files themselves.", *self.warnings])
        return InputError("the folder holds no sample's FASTQ, FASTA or BAM files", remedy, file=folder)
