"""A sample's `.profile`: its genotypes with their references, as a zip of raw arrays and a JSON header."""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np

from readwhence import __version__
from readwhence.errors import InputError
from readwhence.index.genome import Genome
from readwhence.variants.genotype import VARIANT, Genotype

SUFFIX = ".profile"
FORMAT, VERSION = "readwhence profile", 1

_HEADER = "header.json"
_OF_REFERENCE: dict[str, Any] = {"packed": np.dtype("u1"), "ambiguous": np.dtype("<u4")}
_OF_GENOTYPE: dict[str, Any] = {
    "variants": VARIANT,
    **dict.fromkeys(("inserted", "known", "comparable", "present"), np.dtype("u1")),
}


class SampleProfile(NamedTuple):
    sample: str
    genotypes: Sequence[Genotype]
    database_checksum: str
    reads: int
    bases: int


def write_profile(path: Path, profile: SampleProfile) -> None:
    species = [
        {
            "reference": genotype.reference.name,
            "contig_names": genotype.reference.contig_names,
            "contig_lengths": genotype.reference.contig_lengths,
            "share": genotype.share,
            "sensitivity": genotype.sensitivity,
        }
        for genotype in profile.genotypes
    ]
    header = {"format": FORMAT, "version": VERSION, "program_version": __version__, "sample": profile.sample}
    header |= {
        "database_checksum": profile.database_checksum,
        "reads": profile.reads,
        "bases": profile.bases,
        "species": species,
    }
    with ZipFile(path, "w") as archive:  # ZipInfo has a fixed date, so equal profiles are equal files
        archive.writestr(ZipInfo(_HEADER), json.dumps(header), ZIP_DEFLATED)
        for number, genotype in enumerate(profile.genotypes):
            for owner, names in ((genotype.reference, _OF_REFERENCE), (genotype, _OF_GENOTYPE)):
                for name, kind in names.items():
                    content = getattr(owner, name).astype(kind, copy=False).tobytes()
                    method = ZIP_STORED if name == "packed" else ZIP_DEFLATED
                    archive.writestr(ZipInfo(f"{number}/{name}"), content, method, compresslevel=1)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    try:
        with ZipFile(path) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["format"] != FORMAT:
                raise ValueError
            if header["version"] > VERSION:
                cause = f"the profile has format {header['version']}, from a newer readwhence"
                raise InputError(cause, "Upgrade readwhence.", file=path)
            yield archive, header
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, LookupError, TypeError) as error:
        remedy = "Give a file from the profiles folder of strains or run; copy it again if it is one."
        raise InputError("this is not a readwhence profile, or it is damaged", remedy, file=path) from error


def read_profile(path: Path) -> SampleProfile:
    with _opened(path) as (archive, header):
        genotypes = []
        for number, species in enumerate(header["species"]):
            of_reference, of_genotype = (
                {name: np.frombuffer(archive.read(f"{number}/{name}"), kind) for name, kind in names.items()}
                for names in (_OF_REFERENCE, _OF_GENOTYPE)
            )
            reference = Genome(species["reference"], species["contig_names"], species["contig_lengths"], **of_reference)
            genotypes.append(Genotype(reference, species["share"], species["sensitivity"], **of_genotype))
        return SampleProfile(header["sample"], genotypes, header["database_checksum"], header["reads"], header["bases"])
