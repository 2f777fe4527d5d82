"""The table of samples that are already demultiplexed: sample, fastq_1, fastq_2, as nf-core pipelines take it."""

from pathlib import Path

from readwhence.formats.sheets import name_faults
from readwhence.formats.staging import PathName
from readwhence.formats.tables import read_table, refuse

_COLUMNS = {
    "sample": ("sample", "sampleid", "samplename", "name"),
    "fastq_1": ("fastq1", "r1", "read1", "fastq", "reads"),
    "fastq_2": ("fastq2", "r2", "read2"),
}


def read_sample_list(path: PathName) -> dict[str, list[list[Path]]]:
    """Each sample's file sets, one for each of its rows. Relative names start from the table's folder, or else here."""
    records = read_table(path, _COLUMNS, ["sample", "fastq_1"])
    faults = name_faults({record.values["sample"]: record.line for record in records}.items(), reserved=())
    samples: dict[str, list[list[Path]]] = {}
    seen: set[Path] = set()
    for line, values in records:
        names = [values["fastq_1"], values["fastq_2"]][: 2 if values["fastq_2"] else 1]
        files = [beside if (beside := Path(path).parent / name).exists() else Path(name) for name in names]
        for name, file in zip(names, files, strict=True):
            if not file.is_file():
                faults.append(f"line {line}: there is no file {name}" if name else f"line {line}: fastq_1 is empty")
            elif file.resolve() in seen:
                faults.append(f"line {line}: {name} is listed twice")
            else:
                seen.add(file.resolve())
        sets = samples.setdefault(values["sample"], [])
        if sets and len(sets[0]) != len(files):
            faults.append(f"line {line}: {values['sample']} has both single and paired reads; name them apart")
        sets.append(files)
    refuse(path, faults if records else ["the table lists no sample"])
    return samples
