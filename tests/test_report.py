import csv
import html
import json
import re
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import readwhence
from readwhence.jobs.demo import run_demo
from readwhence.report import wording
from readwhence.report.charts import composition
from readwhence.simulate.genomes import random_genome
from readwhence.simulate.pools import simulate_pool
from readwhence.variants.profile_file import read_profile, write_profile

HOSTILE = "<script>document.title='run'</script><b>x</b>&amp;"
FIXTURES = Path(__file__).with_name("fixtures")
DEMUX_CHARTS = {"reads_per_sample", "losses", "hopping_map", "cycle_errors"}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    run_demo(folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("chromium is not installed")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, folder, charts, width=1280):
    """The page, offline: with these charts drawn, nothing fetched, no errors, and nothing wider than the window."""
    address, troubles = (folder / "report.html").as_uri(), []
    with browser.new_context(offline=True, viewport={"width": width, "height": 900}) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("request", lambda sent: sent.url.startswith((address, "data:", "blob:")) or troubles.append(sent.url))
        page.goto(address)
        assert {chart.get_attribute("id") for chart in page.locator(".chart").all()} == charts
        for chart in charts:
            page.wait_for_selector(f"#{chart} :is(.point path, path.point, .hm image)", state="attached", timeout=5000)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.screenshot(path=folder / "report.png", full_page=True)
        yield page
    assert not troubles


def test_a_run_shows_its_findings(browser, demo):
    with (demo / "strains.tsv").open() as file:
        findings = list(csv.DictReader(file, delimiter="\t"))
    with opened(browser, demo, DEMUX_CHARTS | {"composition", "error_profile"}) as page:
        assert page.inner_text("h1") == "7 samples: 2 mixed, 4 pure, 1 with no strain"
        assert page.locator("#verdicts .status").all_inner_texts() == [*["mixed"] * 2, *["pure"] * 4, "none"]
        assert page.inner_text("#cluster-table .members") == "patient3, patient5, patient6"
        sections = [section.get_attribute("id") for section in page.locator("section[id]").all()]
        assert sections == ["attention", "purity", "trees", "matrices", "clusters"]
        assert "not in the database is in patient3" in page.inner_text("#attention")
        for shown, row in zip(page.locator("#findings tbody tr").all_inner_texts(), findings, strict=True):
            assert row["strain"].replace("|", " or ") in shown and f"{int(row['reads']):,} reads" in shown
            if row["abundance"] not in ("", "1"):
                assert f"({float(row['abundance_low']):.1%} to {float(row['abundance_high']):.1%})" in shown


def test_one_sample_with_markup_for_a_name(browser, cli, demo, tmp_path):
    genomes = shutil.copytree(demo / "input" / "genomes", tmp_path / "genomes")
    (genomes / "beta.fasta").rename(genomes / "<img src=x onerror=alert(1)>.fasta")
    cli("strains", genomes, demo / "reads" / "patient2_R1.fastq.gz", "--sample", HOSTILE, "-o", tmp_path / "out")
    with opened(browser, tmp_path / "out", {"error_profile"}) as page:
        assert page.inner_text("#findings tbody th") == HOSTILE
        assert page.title().startswith(f"{HOSTILE} is mixed: <img src=x onerror=alert(1)> (")


def test_markup_in_charts_stays_text(browser, cli, demo, tmp_path):
    for source in (demo / "strains.json", demo / "reads/demux.json", demo / "comparison/comparison.json"):
        text = source.read_text().replace("patient1", HOSTILE).replace("patient2", "<b>2</b>")
        (tmp_path / source.name).write_text(text.replace("alpha", HOSTILE))
    cli("report", tmp_path)
    with opened(browser, tmp_path, DEMUX_CHARTS | {"composition", "error_profile"}) as page:
        assert page.title() != "run"
        assert HOSTILE in page.locator(".tree th").all_inner_texts()
        assert HOSTILE in page.locator("#composition .legendtext").all_text_contents()
        assert {"<b>2</b>", f"{HOSTILE[:11]}…{HOSTILE[-12:]}"} < set(
            page.locator("#reads_per_sample .xtick").all_text_contents()
        )


RUN_CHARTS = DEMUX_CHARTS | {"composition", "error_profile"}
LONG_SAMPLE, LONG_GENOME = "2024-03-12_ICU_outbreak_rectal_swab_P0", "GCF_000005845.2_ASM584v2_genomic_"


@pytest.fixture(scope="module")
def long_names(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("long_names")
    for source in (demo / "strains.json", demo / "reads/demux.json", demo / "comparison/comparison.json"):
        text = re.sub("alpha|beta|gamma", LONG_GENOME + r"\g<0>", source.read_text().replace("patient", LONG_SAMPLE))
        (folder / source.name).write_text(text)
    readwhence.write_report(folder)
    return folder


def beyond(page, selector, width):
    return [
        box
        for part in page.locator(selector).all()
        if (box := part.bounding_box()) and box["x"] + box["width"] > width + 1
    ]


def test_long_names_stay_distinct_and_leave_room_for_the_evidence(browser, long_names):
    with opened(browser, long_names, RUN_CHARTS) as page:
        assert len(set(page.locator("#composition .xtick").all_text_contents())) == 7
        assert not beyond(page, "#findings .evidence", 1280)
        assert "that it is leak" in page.inner_text("#findings tr.carryover")
        assert "Expected from other samples" not in page.inner_text("#samples")


def test_a_phone_keeps_the_first_column_and_scrolls_past_charts(browser, long_names):
    with opened(browser, long_names, RUN_CHARTS, width=390) as page:
        before = page.locator("#findings tbody th").first.bounding_box()["x"]
        assert page.eval_on_selector(".scroll:has(#findings)", "box => (box.scrollLeft = 300, box.scrollLeft)") == 300
        assert page.locator("#findings tbody th").first.bounding_box()["x"] == before
        assert page.evaluate("composition.layout.dragmode") is False


def test_everything_fits_on_a_printed_page(browser, long_names):
    printable = 703  # pixels of A4, less the margins
    with opened(browser, long_names, RUN_CHARTS) as page:
        page.pdf(path=long_names / "report.pdf", format="A4", prefer_css_page_size=False)
        page.emulate_media(media="print")
        page.set_viewport_size({"width": printable, "height": 1000})
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert not beyond(page, "table, .chart .main-svg, svg.matrix", printable)
        assert page.locator("#signature").is_visible()


def with_strains(folder, held):
    """A report of samples with these strains, in equal shares."""
    strains = stored(2)
    finding, verdict = strains["findings"][0], strains["samples"][0]
    strains["samples"] = [verdict | {"sample": sample} for sample in held]
    strains["findings"] = [
        finding
        | {
            "sample": sample,
            "strain": name,
            "runner_up": "ST1",
            "abundance": 1 / len(names),
            "depth": 3.0 * len(sample) + int(sample[1:]),
        }
        for sample, names in held.items()
        for name in names
    ]
    (folder / "strains.json").write_text(json.dumps(strains))
    readwhence.write_report(folder)
    return folder


def test_filters_find_whole_names_and_columns_sort(browser, tmp_path):
    with_strains(tmp_path, {f"s{number}": [f"ST{number % 12}"] for number in range(24)})
    with opened(browser, tmp_path, {"composition", "error_profile"}) as page:
        shown = page.locator("#findings tbody:not([hidden]) th")
        page.click("#findings th:text('Depth')", click_count=2)
        assert shown.all_inner_texts() == [f"s{number}" for number in range(23, -1, -1)]
        page.fill("[data-table=findings]", "st1")
        assert shown.all_inner_texts() == ["s13", "s1"]
        page.emulate_media(media="print")
        assert "2 of 24 samples are shown" in page.inner_text("section:has(#findings)")


def test_a_mixture_of_uncoloured_strains_does_not_look_pure(tmp_path):
    with_strains(tmp_path, {f"s{number}": [f"ST{number}"] for number in range(9)} | {"s9": ["rare", "rarer"]})
    traces = composition(json.loads((tmp_path / "strains.json").read_text()))["data"]
    assert len({trace["marker"]["color"] for trace in traces if "s9" in trace["x"]}) == 2


def test_a_comparison_of_many_samples_has_its_own_report(browser, demo, tmp_path):
    for copy in range(5):
        shutil.copytree(demo, tmp_path / f"run{copy}", ignore=shutil.ignore_patterns("reads", "input", "comparison"))
        for path in (tmp_path / f"run{copy}/profiles").iterdir():
            write_profile(path, read_profile(path)._replace(database_checksum=f"0000000{copy}"))
    readwhence.compare_samples(sorted(tmp_path.iterdir()), tmp_path / "all")
    with opened(browser, tmp_path / "all", set()) as page:
        assert page.inner_text("h1") == "25 of 35 samples are in 3 clusters"
        assert page.locator("#sources .status").first.inner_text() == "mixed"
        assert page.locator("svg.matrix path").count() > 1
        assert all(text in page.inner_text(".method") for text in (readwhence.__version__, "00000004", "10 SNPs"))


def demultiplexed(folder, samples, reads, **design):
    mixture = {"genome": (random_genome(2000, seed=1), 1)}
    names = [f"s{number:04}" for number in range(samples)]
    pool = simulate_pool(folder, dict.fromkeys(names, mixture), reads=reads, length=30, paired=False, **design)
    settings = readwhence.DemuxSettings(pool.sheet, [readwhence.FileSet(**pool.files)], index_reads=False)
    readwhence.demultiplex(settings, folder / "out")
    return folder / "out"


def test_a_thousand_samples(browser, cli, demo, tmp_path):
    folder = demultiplexed(tmp_path, 1000, 60_000, index_length=10, hopping=0.02)
    strains = json.loads((demo / "strains.json").read_text())
    for table in ("findings", "samples"):
        strains[table] = [
            row | {"sample": f"s{5 * copy + place:04}"}
            for copy in range(200)
            for place, sample in enumerate(["patient1", "patient2", "patient3", "patient4", "water"])
            for row in strains[table]
            if row["sample"] == sample
        ]
    (folder / "strains.json").write_text(json.dumps(strains))
    cli("report", folder)
    with opened(browser, folder, DEMUX_CHARTS | {"composition", "error_profile"}) as page:
        verdicts = page.locator("#purity").bounding_box()["height"]
        assert verdicts < 600 and page.evaluate("document.documentElement.scrollHeight") - verdicts < 4000
        assert [page.locator(f"#{table} tbody").count() for table in ("samples", "findings", "verdicts")] == [1000] * 3
        page.fill("[data-table=findings]", "S0777")
        assert page.locator("#findings tbody:not([hidden]) th").all_inner_texts() == ["s0777"]


def test_a_pool_of_one(browser, tmp_path):
    folder = demultiplexed(tmp_path, 1, 500, design="single", index_error=0)
    with opened(browser, folder, {"reads_per_sample", "cycle_errors"}) as page:
        assert page.inner_text("h1") == "500 of 500 reads went to 1 sample"
        assert page.inner_text("#all-clear") == "Nothing needs attention."


def test_a_misread_index_is_not_blamed_on_a_library(tmp_path):
    folder = demultiplexed(tmp_path, 4, 3000, index_error=0.11)
    rare = [row["cause"] for row in json.loads((folder / "demux.json").read_text())["unlisted"] if row["reads"] == 1]
    assert rare and not any("unlisted library" in cause for cause in rare)


def test_no_reads(cli, demo, tmp_path):
    (empty := tmp_path / "empty.fastq").touch()
    pool = ("--sheet", demo / "input" / "sheet.csv", "--r1", empty, "--i1", empty, "--i2", empty)
    cli("run", *pool, "--db", demo / "input" / "genomes", "-o", tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text()
    assert "The input holds no reads." in page and "Strains found in 0 of 7 samples" in page


def test_rebuilding_needs_only_the_summaries(demo, tmp_path):
    for name in ("strains.json", "reads/demux.json", "comparison/comparison.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(demo / name, tmp_path / name)
    script = "import sys, readwhence; readwhence.write_report(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True).stdout
    assert not {"numba", "numpy", "plotly"} & set(loaded.split())
    assert (tmp_path / "report.html").read_bytes() == (demo / "report.html").read_bytes()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "no demux.json, strains.json or"),
        ("{", "damaged"),
        ("[]", "damaged"),
        ('{"schema_version": 1}', "damaged"),
        ('{"schema_version": 99}', "newer readwhence"),
    ],
)
def test_unusable_summaries(cli, tmp_path, text, message):
    if text:
        (tmp_path / "strains.json").write_text(text)
    assert message in cli("report", tmp_path, code=1).err
    assert not (tmp_path / "report.html").exists()


def stored(version):
    return json.loads((FIXTURES / f"format{version}.strains.json").read_text())


def text_of_report(strains, folder):
    (folder / "strains.json").write_text(json.dumps(strains))
    body = readwhence.write_report(folder).read_text().partition("<body>")[2].partition("<script")[0]
    return " ".join(html.unescape(re.sub("<.*?>", " ", body)).split())


@pytest.mark.parametrize(
    ("version", "headline"),
    [(1, "Strains found in 4 of 5 samples"), (2, "5 samples: 2 mixed, 2 pure, 1 with no strain")],
)
def test_each_stored_version_gives_a_whole_report(tmp_path, version, headline):
    strains = stored(version)
    text = text_of_report(strains, tmp_path)
    assert strains["schema_version"] == version and headline in text and "More than one strain is in patient2" in text
    assert all(f"{row['reads']:,} reads over" in text for row in strains["findings"])
    assert "Composition" in text and "Sequencing errors" in text
    assert ("Detection limit" in text, "; identity " in text) == (version > 1, version > 1)


@pytest.mark.parametrize("version", [1, 2])
def test_each_stored_version_of_demux_gives_a_whole_report(tmp_path, version):
    with tarfile.open(FIXTURES / "format1.results.tar.xz") as archive:
        stored_text = archive.extractfile("demux/demux.json").read()
    if version == 2:
        stored_text = (FIXTURES / "format2.demux.json").read_bytes()
    (tmp_path / "demux.json").write_bytes(stored_text)
    demux, page = json.loads(stored_text), readwhence.write_report(tmp_path).read_text()
    assert demux["schema_version"] == version
    assert all(f'<td class="n">{row["reads"]:,}</td>' in page for row in demux["samples"])
    assert (">Yield<" in page) == (version > 1)


def one_sample(verdict, finding=None):
    """A summary of one present strain, changed by these fields."""
    strains = stored(2)
    findings, samples = [strains["findings"][0] | (finding or {})], [strains["samples"][0] | verdict]
    return strains | {"findings": findings, "samples": samples, "warnings": []}


@pytest.mark.parametrize(
    ("verdict", "note"),
    [
        ("pure", "Nothing needs attention."),
        ("mixed", "More than one strain is in patient1 (likely from x)."),
        ("contaminated", "A blank is contaminated: patient1 (likely from x)."),
        ("unresolved", "One strain was found in patient1, but the reads cannot exclude a second"),
    ],
)
def test_only_a_pure_sample_needs_no_attention(tmp_path, verdict, note):
    text = text_of_report(one_sample({"verdict": verdict, "likely_source": "x"}), tmp_path)
    assert f"patient1 is {verdict}: alpha (100%)" in text and note in text
    assert ("Nothing needs attention" in text) == (verdict == "pure")


def test_a_contaminated_blank_is_not_put_down_to_leak(tmp_path):
    strains = one_sample({"verdict": "contaminated"})
    strains["findings"].append(strains["findings"][0] | {"strain": "beta", "status": "carryover", "abundance": None})
    assert "look like leak" not in text_of_report(strains, tmp_path)


def test_identity_clustered_snps_and_related_rows_are_shown(tmp_path):
    strains = one_sample({}, {"identity": 99.99996, "snp_distance": 1300, "clustered_snps": 1250})
    related = readwhence.Finding("patient1", "delta", "related", reads=40, identity=88.2, unmatched_fraction=0)
    strains["findings"] += [vars(related), vars(related) | {"strain": "epsilon", "reads": 3, "identity": None}]
    text = text_of_report(strains, tmp_path)
    assert "identity >99.999%; 1,250 of the SNPs clustered" in text
    assert "epsilon related 3 reads." in text
    assert "delta related 40 reads, about 88% identical." in text and "Reads in patient1 resemble a reference" in text


def test_shares_are_never_rounded_to_none_or_all():
    shares = (0, 1e-6, 0.0042, 0.25, 0.99996, 1)
    assert list(map(wording.percent, shares)) == ["0%", "<0.01%", "0.42%", "25.0%", ">99.9%", "100%"]
