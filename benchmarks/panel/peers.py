"""The answers of StrainGST and sylph, kept so that each is computed once.

StrainGE needs NumPy 1, so the peers have an environment of their own, in which this file runs as a script.
"""

import json
import sys
import tempfile
from pathlib import Path

PEERS = ("StrainGST", "sylph")
SYLPH_KMERS = 20_000  # about what its default keeps of a bacterial genome; a slice is sketched as fully
SYLPH_DEFAULT_SPACING = 200


def peer_answers(python, work, key, references, reads):
    """For each peer, the references that it reports, most abundant first."""
    from panel.cache import kept, output_of

    def make(folder):
        request = json.dumps([[str(reference.path) for reference in references], [*map(str, reads)]])
        output_of(python, __file__, request, folder / "answers.json")

    return json.loads((kept(work / "peers" / key, make) / "answers.json").read_text())


def _sylph(genomes, reads):
    import pysylph

    contigs = {path.stem: path.read_text().split()[1::2] for path in genomes}
    longest = max(sum(map(len, each)) for each in contigs.values())
    sketcher = pysylph.Sketcher(c=min(longest // SYLPH_KMERS, SYLPH_DEFAULT_SPACING))
    database = pysylph.Database([sketcher.sketch_genome(name, each) for name, each in contigs.items()])
    mates = [path.read_text().splitlines()[1::4] for path in reads]
    sample = (sketcher.sketch_paired if len(mates) == 2 else sketcher.sketch_single)("sample", *mates)
    found = pysylph.Profiler(database).profile(sample)
    return [each.genome_sketch.name for each in sorted(found, key=lambda each: -each.taxonomic_abundance)]


def _straingst(genomes, reads, folder):
    """With all k-mers, and every reference kept. A genome's k-mers are kept beside it."""
    from strainge.cli.main import straingst_cli

    def run(*arguments):
        sys.argv = ["straingst", *map(str, arguments)]
        try:
            straingst_cli()
        except SystemExit as end:
            if end.code:
                raise

    for genome in genomes:
        if not genome.with_suffix(".hdf5").exists():
            run("kmerize", "-o", folder / "genome.hdf5", genome)
            (folder / "genome.hdf5").rename(genome.with_suffix(".hdf5"))
    run("createdb", "-o", folder / "db.hdf5", *(genome.with_suffix(".hdf5") for genome in genomes))
    run("kmerize", "-o", folder / "sample.hdf5", *reads)
    try:
        run("run", "--fulldb", "-o", folder / "out.tsv", folder / "db.hdf5", folder / "sample.hdf5")
    except ValueError:  # as it fails if the sample shares no k-mer with the database
        return []
    header, *rows = [line.split("\t") for line in (folder / "out.tsv").read_text().splitlines()[2:]]
    return [row[1] for row in sorted(rows, key=lambda row: -float(row[header.index("rapct")]))]


def main(request, output):
    genomes, reads = ([*map(Path, paths)] for paths in json.loads(request))
    with tempfile.TemporaryDirectory(dir=Path(output).parent) as folder:
        answers = _straingst(genomes, reads, Path(folder)), _sylph(genomes, reads)
    Path(output).write_text(json.dumps(dict(zip(PEERS, answers, strict=True))))


if __name__ == "__main__":
    main(*sys.argv[1:])
