"""How each peer mapper is indexed, run and read."""

import pysam
from harness import run

FAST_PEERS = ("minimap2", "bwa", "bowtie2")
MINIMAP2_PRESETS = {"PacBio": "map-pb", "Nanopore": "map-ont", "long": "map-ont"}


def last_matches(panel):
    """lastal's limit on a seed's matches. Told it, lastdb does not sort near-identical genomes to their ends."""
    return max(10, 5 * len(panel.genomes))


def peer_index(panel, peer, preset="sr"):
    def make(folder):
        fasta, prefix = panel.together, folder / "db"
        commands = {
            "minimap2": ["minimap2", "-x", preset, "-d", prefix, fasta],
            "bwa": ["bwa", "index", "-p", prefix, fasta],
            "bowtie2": ["bowtie2-build", "--threads", panel.bench.threads, fasta, prefix],
            "lastal": ["lastdb", "-uNEAR", "-i", last_matches(panel), "-P", panel.bench.threads, prefix, fasta],
            "segemehl": ["segemehl", "-x", prefix, "-d", fasta],
        }
        run(*commands[peer])

    return panel.bench.kept(f"{peer}-{preset}-{panel.name}", make) / "db"


def map_command(panel, peer, reads, platform="", options=()):
    """A command that prints SAM: the peer's defaults for the platform, and then `options`."""
    threads, preset = panel.bench.threads, MINIMAP2_PRESETS.get(platform, "sr")
    if peer == "readwhence":
        return panel.bench.ours("map", panel.index(), *reads, *options)
    index = peer_index(panel, peer, preset)
    named = ["-1", reads[0], "-2", reads[1], "-X", 1000] if reads[1:] else ["-U", reads[0]]
    return {
        "minimap2": ["minimap2", "-ax", preset, "-t", threads, *options, index, *reads],
        "bwa": ["bwa", "mem", "-t", threads, *options, index, *reads],
        "bowtie2": ["bowtie2", "-p", threads, *options, "-x", index, *named],
        "segemehl": ["segemehl", "-t", threads, *options, "-i", index, "-d", panel.together, "-q", reads[0]],
    }[peer]


def alignments(panel, peer, reads, platform="", options=()):
    """Every record of a mapped read."""
    sam = panel.bench.scratch() / "out.sam"
    run(*map_command(panel, peer, reads, platform, options), output=sam)
    with pysam.AlignmentFile(sam) as file:
        yield from (record for record in file if not record.is_unmapped)


def primaries(*arguments, **settings):
    return (r for r in alignments(*arguments, **settings) if not (r.is_secondary or r.is_supplementary))


def train_last(panel, reads):
    """The options that give lastal the scores which last-train learns from these reads."""

    def make(folder):
        index = peer_index(panel, "lastal")
        run("last-train", "-Q1", "-P", panel.bench.threads, index, reads, output=folder / "scores")

    name = f"last-train-{panel.name}-{reads.parent.name}-{reads.name}"
    return ["-p", panel.bench.kept(name, make) / "scores"]


def scores(panel, peer, reads, options=()):
    """The read, contig and score of each alignment of one file of reads."""
    if peer == "segemehl" and reads.suffix == ".gz":  # it fails on BGZF
        run("gzip", "-dc", reads, output=(reads := panel.bench.work / "plain.fastq"))
    if peer != "lastal":
        for record in alignments(panel, peer, [reads], options=options):
            score = -record.get_tag("NM") if peer == "segemehl" else record.get_tag("AS")
            yield record.query_name, record.reference_name, score
        return
    table, index = panel.bench.scratch() / "out.tab", peer_index(panel, peer)
    run("lastal", "-Q1", "-fTAB", "-P", panel.bench.threads, *options, index, reads, output=table)
    with table.open() as file:
        for fields in (line.split("\t") for line in file if line[0] != "#"):
            yield fields[6], fields[1], float(fields[0])
