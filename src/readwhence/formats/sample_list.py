"""The table of samples that are already demultiplexed, as nf-core pipelines take it."""

from collections.abc import Mapping
from pathlib import Path

from readwhence.formats.sample_folders import FolderSearch
from readwhence.formats.sheets import name_faults
from readwhence.formats.tables import read_table, refuse

_COLUMNS = {
    "sample": ("sample", "sampleid", "samplename", "name", "id"),
    "fastq_1": ("fastq1", "shortreads1", "r1", "read1", "reads1", "forwardreads", "fastq", "reads", "bam"),
    "fastq_2": ("fastq2", "shortreads2", "r2", "read2", "reads2", "reversereads"),
    "long_reads": ("longreads", "longfastq"),
    "assembly": ("assembly", "contigs", "fasta"),
}
_NO_FILE = ("", "NA")
_BESIDE_READS = "their rows also list reads"


def _named_sets(values: Mapping[str, str], search: FolderSearch) -> list[list[str]]:
    """A row's file sets. Its assembly counts only if it has no reads, since pipelines also list references so."""
    first, second, long_reads, assembly = (
        "" if values[column] in _NO_FILE else values[column] for column in list(_COLUMNS)[1:]
    )
    sets = [names for names in ([first, second] if second else [first], [long_reads]) if any(names)]
    if sets and assembly:
        search.pass_over(assembly, _BESIDE_READS)
    return sets or [[assembly]]


def read_sample_list(path: Path, search: FolderSearch) -> dict[str, list[list[Path]]]:
    """Each sample's file sets, from all its rows. Relative names start from the table's folder, or else here."""
    records = read_table(path, _COLUMNS, ["sample"])
    faults = name_faults({record.values["sample"]: record.line for record in records}.items(), reserved=())
    samples: dict[str, list[list[Path]]] = {}
    seen: set[Path] = set()
    for line, values in records:
        for names in _named_sets(values, search):
            if not names[0]:
                faults.append(f"line {line}: there is no file under fastq_1, long_reads or assembly")
                continue
            files = [beside if (beside := path.parent / name).exists() else Path(name) for name in names]
            sets = search.one_sample(files[0]) if len(files) == 1 and files[0].is_dir() else [files]
            for file in (file for paths in sets for file in paths):
                name = names[files.index(file)] if file in files else file
                if not file.is_file():
                    faults.append(f"line {line}: there is no file {name}")
                elif file.resolve() in seen:
                    faults.append(f"line {line}: {name} is listed twice")
                else:
                    seen.add(file.resolve())
            samples.setdefault(values["sample"], []).extend(sets)
    refuse(path, faults if records else ["the table lists no sample"])
    return samples
