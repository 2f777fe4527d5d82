"""Which files hold genomes, among those that were named and those in folders and zip archives."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from readwhence.errors import InputError, some_of
from readwhence.formats.fasta import COMPRESSED, GenomeFile, SequenceRecord, genome_name, read_records
from readwhence.formats.staging import PathName
from readwhence.formats.stream import RECOPY

log = logging.getLogger(__name__)

_FASTA = re.compile(r"\.(fa|fasta|fna|fas|fsa|fsa_nt|seq)" + COMPRESSED, re.IGNORECASE)
_GENBANK = re.compile(r"\.(gb|gbk|gbff|gbf|genbank)" + COMPRESSED, re.IGNORECASE)
_ASSEMBLY = re.compile(r"GC[AF]_\d{9}\.\d+")  # an NCBI accession
# Genes, transcripts and proteins, as NCBI, Ensembl and annotation programs name them.
_GENES = re.compile(
    r"((cds|rna)_from_genomic\.\w+|^(rna|gene|cds|[35]p_utr)\.fna|^GC[AF]_.*_rna\.(fna|gbff)"
    r"|\.(cds\.all|cdna\.all|pep\.all|ncrna)\.fa|\.(faa|gpff|ffn))" + COMPRESSED
)
# What comes with genomes, and could not be one: indexes, annotation and NCBI's metadata.
_COMPANION = re.compile(
    r"(^readme.*|^md5.*\.txt|^dataset_catalog\.json|^data_summary\.tsv|^fetch\.txt|_report\.(jsonl|txt)"
    r"|\.(fai|gzi|dict|amb|ann|bwt|pac|sa|bt2|mmi|gtf))" + COMPRESSED,
    re.IGNORECASE,
)
_NCBI_DATA = ("ncbi_dataset", "data")

_OF_GENES = "they hold genes or proteins, not genomes"
_OF_SAME_ASSEMBLY = "another file holds the same assembly"
_UNKNOWN = "they are not named as FASTA or GenBank (*.fasta, *.fa, *.fna, *.gb, *.gbk, *.gbff)"
_NESTED = "folders and archives within a folder are read only if they are named too"


class GenomeSource(NamedTuple):
    name: str
    files: list[GenomeFile]  # several only where NCBI gives each chromosome its own

    def records(self) -> list[SequenceRecord]:
        return [record for file in self.files for record in read_records(file)]


class FoundGenomes(NamedTuple):
    sources: list[GenomeSource]
    paths: list[Path]  # the files on disk that they are read from
    warnings: list[str]  # on what was passed over, and might have been meant as a genome


class _Search:
    def __init__(self, archives: ExitStack) -> None:
        self._archives = archives
        self.files: list[GenomeFile] = []
        self.companions: list[str] = []
        self.passed_over: dict[str, list[str]] = defaultdict(list)  # by reason

    def add_named(self, path: Path, is_alone: bool) -> None:
        """A file of any name is read, but not the genes that a shell's pattern caught beside genomes."""
        if path.is_dir():
            self._add_folder(path)
        elif path.suffix.lower() == ".zip":
            self._add_archive(path)
        elif _GENES.search(path.name) and not is_alone:
            self.passed_over[_OF_GENES].append(path.name)
        else:
            self.files.append(GenomeFile.at(path))

    def _add_folder(self, folder: Path) -> None:
        for path in sorted(folder.iterdir()):
            if path.is_dir() and _is_ncbi_folder(path):
                self._add_folder(path)
            elif path.is_dir() or path.suffix.lower() == ".zip":
                (self.companions if path.name.startswith(".") else self.passed_over[_NESTED]).append(path.name)
            else:
                self._add_found(GenomeFile.at(path))

    def _add_archive(self, path: Path) -> None:
        try:
            archive = self._archives.enter_context(ZipFile(path))
        except BadZipFile as error:
            raise InputError("the zip archive is damaged or cut short", RECOPY, file=path) from error
        for member in sorted(archive.namelist()):
            if not member.endswith("/"):
                self._add_found(GenomeFile(path / member.lstrip("/"), path, partial(archive.open, member)))

    def _add_found(self, file: GenomeFile) -> None:
        name = file.path.name
        if name.startswith("."):
            self.companions.append(name)
        elif _GENES.search(name):
            self.passed_over[_OF_GENES].append(name)
        elif _FASTA.search(name) or _GENBANK.search(name):
            self.files.append(file)
        elif _COMPANION.search(name) or name == "genomic.gff":  # another GFF file may end with its genome
            self.companions.append(name)
        else:
            self.passed_over[_UNKNOWN].append(name)

    def sources(self) -> list[GenomeSource]:
        """One for each genome. Of an assembly's files, FASTA is preferred to GenBank, and whole to split."""
        by_assembly = defaultdict(list)
        for file in self.files:
            name = _folder_name(file.path) or genome_name(file.path)
            by_assembly[accession[0] if (accession := _ASSEMBLY.match(name)) else name].append(file)
        chosen: set[GenomeFile] = set()
        for files in by_assembly.values():
            best = min(map(_preference, files))
            chosen.update(file for file in files if _preference(file) == best)
            self.passed_over[_OF_SAME_ASSEMBLY] += [file.path.name for file in files if file not in chosen]
        sources: dict[object, GenomeSource] = {}
        for file in filter(chosen.__contains__, self.files):
            folder = _folder_name(file.path)
            source = GenomeSource(folder or genome_name(file.path), [])
            sources.setdefault(file.path.parent if folder else file, source).files.append(file)
        return list(sources.values())


def _is_ncbi_folder(path: Path) -> bool:
    is_data = path.absolute().parts[-2:] == _NCBI_DATA or (path / "dataset_catalog.json").exists()
    return is_data or path.name == _NCBI_DATA[0] or bool(_ASSEMBLY.match(path.name))


def _folder_name(path: Path) -> str | None:
    """The assembly's accession, for a file of NCBI's that only its folder names, such as genomic.gbff or chr1.fna."""
    folder = path.absolute().parent
    is_of_ncbi = folder.parent.parts[-2:] == _NCBI_DATA or genome_name(path) == "genomic"
    return folder.name if is_of_ncbi and _ASSEMBLY.fullmatch(folder.name) and not _ASSEMBLY.match(path.name) else None


def _preference(file: GenomeFile) -> tuple[bool, bool]:
    return bool(_GENBANK.search(file.path.name)), _folder_name(file.path) is not None


@contextmanager
def finding_genomes(paths: Iterable[PathName]) -> Iterator[FoundGenomes]:
    """The genomes in some files, folders and zip archives. Archives stay open within the context."""
    named = [Path(path) for path in paths]
    only_genes = all(_GENES.search(path.name) for path in named)
    with ExitStack() as archives:
        search = _Search(archives)
        for path in named:
            earlier = len(search.files)
            search.add_named(path, only_genes)
            if len(search.files) == earlier and not _GENES.search(path.name):
                remedy = "Name genomes *.fasta, *.fa, *.fna, *.gb, *.gbk or *.gbff."
                if "fetch.txt" in search.companions:
                    remedy = "The download is dehydrated: run `datasets rehydrate` on it."
                raise InputError("there is no FASTA or GenBank file of a genome in it", remedy, file=path)
        sources = search.sources()
        warnings = [
            f"Files among the genomes were passed over, as {reason}: {some_of(names)}."
            for reason, names in search.passed_over.items()
            if names
        ]
        if search.companions:
            log.info("Not read, as they hold no genome: %s.", some_of(search.companions))
        for warning in warnings:
            log.warning("%s", warning)
        on_disk = list(dict.fromkeys(file.on_disk for file in search.files))
        yield FoundGenomes(sources, on_disk, warnings)
