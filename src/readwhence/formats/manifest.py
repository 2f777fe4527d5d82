"""The list of the files that a command wrote in a folder. They are all that a later run may remove."""

import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from readwhence.errors import InputError

MANIFEST = ".readwhence-results"
FORMAT, VERSION = "readwhence results", 2


class Manifest(NamedTuple):
    command: str
    files: list[str]  # relative to the folder; the mark of a finished run is the last

    def write(self, path: Path) -> None:
        path.write_text(json.dumps({"format": FORMAT, "version": VERSION, **self._asdict()}, indent=1) + "\n")


def read_manifest(path: Path) -> Manifest | None:
    if not path.exists():
        return None
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, list):
            content = _from_version_1(content, path.parent)
        elif content["version"] > VERSION:
            cause = f"the list of earlier results has format {content['version']}, from a newer readwhence"
            raise InputError(cause, "Upgrade readwhence, or choose another folder.", file=path)
        return Manifest(content["command"], [name for name in content["files"] if _is_inside(name)])
    except (ValueError, LookupError, TypeError) as error:
        remedy = "Choose another folder, or delete this file and the earlier results yourself."
        raise InputError("the list of earlier results is damaged", remedy, file=path) from error


def _is_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


# Version 1 is a bare list of the folder's top-level names. The command, and the files in subfolders, are worked out
# from the names that its release used. They are spelled out here, because they must not follow later changes.
_COMMAND_OF_NAME = {  # the first that is listed tells
    "input": "demo",
    "reads": "run",
    "demux.json": "demux",
    "strains.json": "strains",
    "sheet.csv": "simulate pool",
    "truth.tsv": "simulate reads",
    "sites.tsv": "simulate genome",
}
_DEMUX_QC = ["Demultiplex_Stats.csv", "Top_Unknown_Barcodes.csv", "RunInfo.xml"]
_DEMUX_QC += ["readwhence_demux_stats_mqc.json", "readwhence_reads_mqc.json"]
_STRAINS_QC = ["readwhence_strain_stats_mqc.json", "readwhence_strains_mqc.json"]
_FASTQ_ENDINGS = [f"_{read}.fastq.gz" for read in ("R1", "R2", "I1", "I2")]
_DEMO_INPUT = ["sheet.csv", "truth.tsv", *(ending[1:] for ending in _FASTQ_ENDINGS)]
_DEMO_INPUT += [f"genomes/{name}.fasta" for name in ("alpha", "beta", "gamma")]


def _from_version_1(names: list[str], folder: Path) -> dict[str, Any]:
    command = next((command for name, command in _COMMAND_OF_NAME.items() if name in names), "another command")
    strains = _summary(folder / "strains.json")
    findings = strains.get("findings", [])
    is_many = len({finding["sample"] for finding in findings}) > 1
    if command == "strains" and (is_many or re.search(r" --samples[ =]", strains.get("command", ""))):
        command = "run --samples"
    inside = {
        "input": _DEMO_INPUT,
        "reads": _demultiplexed_files(folder / "reads"),
        "evidence": _evidence_files(findings, by_sample=command != "strains"),
        "readwhence_qc": _DEMUX_QC if command == "demux" else _STRAINS_QC,
    }
    files: list[str] = []
    for name in names:
        files += [f"{name}/{file}" for file in inside[name]] if name in inside else [name]
    return {"command": command, "files": files}


def _summary(path: Path) -> dict[str, Any]:
    """Without its summary, the files that it names are not known to be ours."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}


def _demultiplexed_files(folder: Path) -> Iterator[str]:
    yield from ["demux.json", *(f"readwhence_qc/{name}" for name in _DEMUX_QC)]
    samples = _summary(folder / "demux.json").get("samples", [])
    if samples and samples[0]["r1"].endswith(".bam"):
        endings = [".bam"]
    else:
        endings = [ending for ending in _FASTQ_ENDINGS if samples and (folder / f"Undetermined{ending}").exists()]
        yield "fastq_samples.csv"
    for sample in [*(row["sample"] for row in samples), "Undetermined"]:
        yield from (sample + ending for ending in endings)


def _evidence_files(findings: list[dict[str, Any]], by_sample: bool) -> Iterator[str]:
    for finding in findings:
        names = ["sites.tsv", "assignments.tsv.gz"]
        if finding["strain"]:
            stem = re.sub(r"^[-.]", "_", finding["strain"].split("|")[0])
            names += [f"{stem}_R1.fastq.gz", f"{stem}_R2.fastq.gz"]
        yield from (f"{finding['sample']}/{name}" if by_sample else name for name in names)
