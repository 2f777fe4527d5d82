"""A cap on mismatches in place of the model, and rescuing what such a cap left out."""

import random

import pytest
from demux.pools import Pool, random_bases, read_fastq, summary

import readwhence
from readwhence.engine.dna import reverse_complement
from readwhence.simulate.genomes import random_genome
from readwhence.simulate.pools import simulate_pool


def apart(barcode, read):
    return sum(own != base for own, base in zip(barcode, read, strict=False))


def names_by_sample(folder):
    paths = folder.glob("*_R1.fastq.gz")
    return {path.name.split("_")[0]: [header.split()[0] for header, _, _ in read_fastq(path)] for path in paths}


@pytest.mark.parametrize("caps", [(0, 0), (1, 1), (2, 0), (1, 2)])
def test_the_cap_equals_a_brute_force_count(cli, tmp_path, caps):
    """Barcodes are short, of mixed lengths and some single, so that many reads fit two."""
    generator = random.Random(sum(caps))
    barcodes = {f"s{n}": (random_bases(generator, 6), random_bases(generator, 6)) for n in range(70)}
    pool = Pool(tmp_path, barcodes, 4000)
    listed = {
        name: (i7[: generator.choice([5, 6])], i5 * (generator.random() < 0.9))
        for name, (i7, i5) in list(barcodes.items())[:60]
    }
    pool.sheet.write_text("sample,i7,i5\n" + "".join(f"{name},{i7},{i5}\n" for name, (i7, i5) in listed.items()))
    pool.i1, pool.i2 = (
        ["".join(generator.choice("ACGTN") if generator.random() < 0.1 else base for base in read) for read in reads]
        for reads in (pool.i1, pool.i2)
    )
    expected, perfect = {name: [] for name in [*listed, "Undetermined"]}, 0
    for name, *reads in zip(pool.names, pool.i1, pool.i2, strict=True):
        distances = {sample: list(map(apart, own, reads)) for sample, own in listed.items()}
        within = [sample for sample, (i7, i5) in distances.items() if i7 <= caps[0] and i5 <= caps[1]]
        expected[within[0] if len(within) == 1 else "Undetermined"].append(name)
        perfect += len(within) == 1 and not any(distances[within[0]])
    files = pool.files("r1", "i1", "i2", quality="+")
    pool.demux(cli, *files, "--mismatches", "{},{}".format(*caps))
    assert names_by_sample(pool.out) == expected
    capped = summary(pool.out)
    assert sum(sample["perfect_reads"] for sample in capped["samples"]) == perfect

    pool.demux(cli, *files, "--as-written", "--force")
    added = set(expected["Undetermined"]) - set(names_by_sample(pool.out)["Undetermined"])
    assert (capped["lost"][-1]["reason"], capped["lost"][-1]["reads"]) == ("beyond_cap", len(added))


def test_the_cap_never_turns_a_barcode(cli, tmp_path):
    pool = Pool(tmp_path)
    pool.i2 = list(map(reverse_complement, pool.i2))
    pool.demux(cli, *pool.files(), "--mismatches", 1)
    assert summary(pool.out)["assigned"] == 0


def test_a_sheets_cap_draws_a_note_that_names_the_option(cli, tmp_path):
    pool = Pool(tmp_path)
    pool.sheet.write_text(f"[Settings]\nBarcodeMismatchesIndex1,0\n[Data]\n{pool.sheet.read_text()}")
    assert "add --mismatches 0,1." in pool.demux(cli, *pool.files()).err
    assert "Warning" not in pool.demux(cli, *pool.files(), "--mismatches", "0,1", "--force").err
    assert "more reads that the model would assign" in (pool.out / "report.html").read_text()


@pytest.mark.parametrize(("text", "code"), [("one", 2), ("1,1,1", 2), ("9", 1)])
def test_bad_caps(cli, tmp_path, text, code):
    pool = Pool(tmp_path)
    assert "one for each index" in pool.demux(cli, *pool.files(), "--mismatches", text, code=code).err


@pytest.mark.parametrize("is_i5_reversed", [False, True])
@pytest.mark.parametrize("cap", [0, 1])
def test_rescue_from_an_undetermined_file(tmp_path, cap, is_i5_reversed):
    samples = {f"s{number}": {"genome": (random_genome(2000), 1)} for number in range(24)}
    pool = simulate_pool(tmp_path, samples, reads=40_000, index_error=0.015, hopping=0.02, paired=False, length=20)
    files = readwhence.FileSet(**pool.files)
    readwhence.demultiplex(readwhence.DemuxSettings(pool.sheet, [files], mismatches=cap), tmp_path / "first")
    rows = (
        f"{name},{i7},{reverse_complement(i5) if is_i5_reversed else i5}\n" for name, (i7, i5) in pool.barcodes.items()
    )
    pool.sheet.write_text("".join(["sample,i7,i5\n", *rows]))
    left = readwhence.FileSet(**{read: tmp_path / f"first/Undetermined_{read.upper()}.fastq.gz" for read in pool.files})
    result = readwhence.demultiplex(readwhence.DemuxSettings(pool.sheet, [left]), tmp_path / "rescue")

    origins = {
        sample: [name.split(",")[-2:] for name in names]
        for sample, names in names_by_sample(tmp_path / "rescue").items()
    }
    right = sum(origins[sample].count([sample, "0"]) for sample in samples)
    assert right >= 0.9 * sum(hopped == "0" for own in origins.values() for _, hopped in own)
    assert result.assigned - right <= 0.01 * right
    assert result.is_rescue
    assert result.hopping.measured_rate is None
    assert len(result.warnings) == 1 + is_i5_reversed
    assert "left-over reads were rescued for 24 samples" in (tmp_path / "rescue/report.html").read_text()


def test_a_failed_cycle_or_a_wrong_sheet_is_no_rescue(cli, tmp_path):
    pool = Pool(tmp_path)
    pool.i1 = ["N" + read[1:] for read in pool.i1]
    pool.demux(cli, *pool.files())
    assert (summary(pool.out)["assigned"], summary(pool.out)["is_rescue"]) == (300, False)
    pool.i1 = pool.i1[1:] + pool.i1[:1]
    assert "ALMOST NOTHING MATCHES" in pool.demux(cli, *pool.files(), "--force").err
