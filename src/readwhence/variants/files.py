"""A sample's files in a folder of results: its profile, its VCF and its consensus."""

from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path

from readwhence.formats import bgzf
from readwhence.formats.fasta import fasta_text
from readwhence.formats.file_names import file_stem
from readwhence.strains.calls import CARRYOVER
from readwhence.strains.results import Finding
from readwhence.variants.consensus import consensus
from readwhence.variants.profile_file import SUFFIX, SampleProfile, read_profile, write_profile
from readwhence.variants.vcf import vcf_text

PROFILES_FOLDER, VARIANTS_FOLDER = "profiles", "variants"


def profile_path(results: Path, sample: str) -> Path:
    return results / PROFILES_FOLDER / f"{file_stem(sample)}{SUFFIX}"


def write_sample_files(results: Path, profile: SampleProfile) -> None:
    """A sample with no finding has them too, with nothing in them."""
    import pysam

    for folder in (PROFILES_FOLDER, VARIANTS_FOLDER):
        (results / folder).mkdir(exist_ok=True)
    write_profile(profile_path(results, profile.sample), profile)
    vcf, fasta = (results / VARIANTS_FOLDER / f"{file_stem(profile.sample)}.{kind}.gz" for kind in ("vcf", "fasta"))
    vcf.write_bytes(bgzf.compress(vcf_text(profile.sample, profile.genotypes).encode(errors="replace")) + bgzf.END)
    pysam.tabix_index(str(vcf), preset="vcf", force=True)
    with fasta.open("wb") as file:
        for genotype in profile.genotypes:
            file.write(bgzf.compress(b"".join(map(fasta_text, consensus(genotype)))))
        file.write(bgzf.END)


def drop_carryover(results: Path, findings: Iterable[Finding]) -> None:
    """Take out of their samples' files the main strains that proved to be leak."""
    deepest: dict[tuple[str, str], Finding] = {}
    for finding in sorted((each for each in findings if each.depth is not None), key=attrgetter("depth")):
        deepest |= {(finding.sample, name): finding for name in str(finding.strain).split("|")}
    leaked = {key for key, finding in deepest.items() if finding.status == CARRYOVER}
    for sample in {sample for sample, _ in leaked}:
        profile = read_profile(profile_path(results, sample))
        own = [genotype for genotype in profile.genotypes if (sample, genotype.reference.name) not in leaked]
        if len(own) < len(profile.genotypes):
            write_sample_files(results, profile._replace(genotypes=own))
