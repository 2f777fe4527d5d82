"""Reads of a genome, and the pipelines that call variants from them."""

import shlex

from harness import run
from panel.reads import Part, sample_blocks, write_sample

OURS = "readwhence"
LONG = ("pbsim95", "pbsim99", "long")


def reads_of(bench, genome, platform, depth):
    def make(folder):
        for path in write_sample(sample_blocks(bench.work, [Part(genome, depth, platform)], 1), folder, "reads"):
            run("bgzip", "-l", 1, path)

    return sorted(bench.kept(f"reads-{genome.name}-{platform}-{depth}", make).iterdir())


def _sorted_bam(mapper, bench):
    return f"{mapper} | samtools sort -l 1 -@ {bench.threads} -o reads.bam && samtools index reads.bam"


def _freebayes(bench, reads, platform):
    """Snippy's recipe, with the genome cut in parts for the threads."""
    options = "-p 2 -P 0 -C 2 -F 0.05 --min-coverage 10 --min-repeat-entropy 1.0 -q 13 -m 60 --strict-vcf"
    keep = 'FMT/GT="1/1" && QUAL>=100 && FMT/DP>=10'
    parts = r"""awk '{for (at = 0; at < $2; at += 400000) print $1 ":" at "-" (at + 400000 < $2 ? at + 400000 : $2)}'"""
    return [
        _sorted_bam(f"bwa mem -Y -M -t {bench.threads} ../reference.fasta {reads}", bench),
        f"{parts} ../reference.fasta.fai | xargs -P {bench.threads} -I@ sh -c "
        f"'freebayes {options} -f ../reference.fasta -r @ reads.bam > part-@.vcf'",
        f"bcftools concat part-*.vcf | bcftools sort | bcftools view -i '{keep}' -Oz -o calls.vcf.gz",
    ]


def _bcftools(bench, reads, platform):
    preset, pileup = ("map-ont", "-X ont") if platform in LONG else ("sr", "")
    return [
        _sorted_bam(f"minimap2 -ax {preset} -t {bench.threads} ../reference.fasta {reads}", bench),
        f"bcftools mpileup -Ou {pileup} -f ../reference.fasta reads.bam | bcftools call --ploidy 1 -mv -Ou"
        " | bcftools view -i 'QUAL>=20' -Oz -o calls.vcf.gz",
    ]


def _medaka(bench, reads, platform):
    """Its models were trained on real Nanopore reads, so it is only reported beside the others."""
    return [
        f"{MEDAKA} -i {reads} -r ../reference.fasta -o medaka -t {bench.threads} -m {MEDAKA_MODEL}",
        "bcftools view -Oz -o calls.vcf.gz medaka/medaka.annotated.vcf && rm -r medaka",
    ]


MEDAKA, MEDAKA_MODEL = "medaka_variant", "r1041_e82_400bps_hac_variant_v5.0.0"
PEERS = {"BWA-MEM + freebayes": _freebayes, "minimap2 + bcftools": _bcftools}
CONSENSUS = "bcftools index calls.vcf.gz && bcftools consensus -f ../reference.fasta calls.vcf.gz > consensus.fasta"


def prepared(bench, reference):
    """A folder with the reference, indexed for every tool. Indexing is not timed."""

    def make(folder):
        (folder / "reference.fasta").write_bytes(reference.path.read_bytes())
        run("samtools", "faidx", folder / "reference.fasta")
        run("bwa", "index", folder / "reference.fasta")
        run(*bench.ours("index", folder / "reference.fasta", "-o", folder / "reference.db"))

    return bench.kept(f"reference-{reference.name}", make)


def run_peer(bench, peer, reads, platform, folder, *later_steps):
    """`folder` is in the prepared one."""
    commands = _medaka if peer == MEDAKA else PEERS[peer]
    steps = [f"cd {shlex.quote(str(folder))}", *commands(bench, shlex.join(map(str, reads)), platform), *later_steps]
    return run("bash", "-o", "pipefail", "-c", " && ".join(steps))


def run_ours(bench, reads, folder):
    arguments = [folder.parent / "reference.db", *reads, "--sample", "sample", "-o", folder, "--force"]
    return run(*bench.ours("strains", *arguments))


def vcf_of(bench, tool, reference, reads, platform):
    """A peer's is kept between runs."""
    folder = prepared(bench, reference) / f"{tool.split()[-1]}-{reads[0].parent.name}"
    if tool == OURS:
        run_ours(bench, reads, folder)
        return folder / "variants/sample.vcf.gz"
    if not (folder / "calls.vcf.gz").exists() or (folder / "reads.bam").exists():
        run_peer(bench, tool, reads, platform, bench.scratch(folder.relative_to(bench.work)))
        (folder / "reads.bam").unlink(missing_ok=True)
    return folder / "calls.vcf.gz"
