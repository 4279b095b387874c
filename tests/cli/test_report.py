"""report: what its pages say and draw, and what gnuplot gets to see."""

import json
import os
import re
import shutil
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import MEBIBYTE, native_only
from samples import blobs, documents

pytestmark = pytest.mark.skipif(not shutil.which("gnuplot"), reason="no gnuplot")

SMALL_PAGE_BYTES = 200_000


class Page(HTMLParser):
    """A report, and the series that gnuplot was given for each of its figures."""

    def __init__(self, starmeans, folder):
        super().__init__()
        Path("bin").mkdir(exist_ok=True)
        spy = f'#!/bin/sh\ntee -a scripts | "{shutil.which("gnuplot")}" "$@"\n'
        Path("bin/gnuplot").write_text(spy)
        Path("bin/gnuplot").chmod(0o755)
        Path("scripts").write_text("")
        env = {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}
        self.run = starmeans("report", folder, "-o", "page.html", "--force", env=env)
        self.html = Path("page.html").read_text(encoding="utf-8")
        self.scripts = Path("scripts").read_text()
        self.tags, self.texts, self.rows = set(), [], []
        self.feed(self.html)
        for svg in re.findall(r"<svg.*?</svg>", self.html, re.DOTALL):
            ElementTree.fromstring(svg)
        headings = re.findall(r"<figure>\s*<h3>(.*?)</h3>", self.html)
        scripts = self.scripts.split("set terminal")[1:]
        self.figures = dict(zip(headings, map(series_of, scripts), strict=True))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        assert all(value.startswith("#") for name, value in attrs if name.endswith(("href", "src")))
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if data.strip():
            self.texts.append(data)
            if self.lasttag in ("td", "th"):
                self.rows[-1].append(data)


def series_of(script):
    assert re.search(r"set xlabel '\w", script)
    assert re.search(r"set ylabel '\w|set ytics add \('\d+M ", script)  # bars name their settings
    blocks = re.findall(r"<< END\n(.*?)\nEND", script, re.DOTALL)
    return [np.loadtxt(block.splitlines(), ndmin=2) for block in blocks]


def edit_summary(folder, **changes):
    path = Path(folder, "summary.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def distances(points):
    return np.linalg.norm(points[:, None] - points, axis=2)


def test_a_kmeans_page_draws_the_result(starmeans):
    result = starmeans("kmeans", blobs(spread=1), "-k", 6, "-o", "out").result
    page = Page(starmeans, "out")
    sizes = np.bincount(result.labels)
    assert list(page.figures) == ["Convergence", "The centers", "Cluster sizes"]
    assert page.figures["Cluster sizes"][0][:, 1].tolist() == sizes.tolist()
    moved = [one["moved"] for one in result.summary["passes"] if one["name"] == "iteration"]
    heights = page.figures["Convergence"][0][:, 1]
    assert np.round(10 ** (heights - 1)).tolist() == moved
    left, lengths, _ = np.linalg.svd(result.centers - result.centers.mean(axis=0))
    drawn = page.figures["The centers"][0][:, :2]
    assert np.allclose(distances(drawn), distances(left[:, :2] * lengths[:2]), atol=1e-3)
    assert [int(row[1]) for row in page.rows[1:]] == sorted(sizes, reverse=True)


def test_standardized_centers_are_drawn_in_deviations(starmeans):
    rows = np.load(blobs(columns=2)) * [1e6, 1e-6]
    np.save("rows.npy", rows)
    result = starmeans("kmeans", "rows.npy", "-k", 4, "--standardize", "-o", "out").result
    drawn = Page(starmeans, "out").figures["The centers"][0][:, :2]
    assert np.allclose(distances(drawn), distances(result.centers / rows.std(axis=0)), rtol=1e-2)


@pytest.mark.parametrize(("columns", "k", "scale"), [(1, 1, 1), (1, 3, 1e130), (3000, 3, 1e-30)])
def test_unusual_centers(starmeans, columns, k, scale):
    np.save("rows.npy", np.load(blobs(rows=30, columns=columns)).astype(float) * scale)
    result = starmeans("kmeans", "rows.npy", "-k", k, "-o", "out").result
    drawn = Page(starmeans, "out").figures["The centers"][0][:, :2]
    assert np.allclose(distances(drawn / scale), distances(result.centers / scale), rtol=0.1)


def test_thousands_of_passes_on_many_ranks_are_thinned(starmeans):
    starmeans("kmeans", blobs(rows=2000), "-k", 900, "--max-iter", 1, "-o", "out")
    passes = [
        {"name": "iteration", "rank": rank, "rows": number + rank, "moved": 1}
        for number in range(5001)
        for rank in range(3)
    ]
    edit_summary("out", ranks=3, passes=passes)
    page = Page(starmeans, "out")
    assert len(page.html) < SMALL_PAGE_BYTES
    assert len(page.figures["The rows of each rank"]) == 3
    for rank, series in enumerate(page.figures["The rows of each rank"]):
        assert 100 < len(series) < 300 and series[[0, -1], 0].tolist() == [0, 5000]
        assert (series[:, 1] == series[:, 0] + rank).all()


def doubling_bins(values):
    return sorted([place, n] for place, n in Counter((v - 1).bit_length() for v in values).items())


def test_a_star_page_draws_the_result(starmeans):
    result = starmeans("star", documents(), "--threshold", 0.3, "-o", "out").result
    page = Page(starmeans, "out")
    memberships = Counter(row for cluster in result.clusters for row in cluster).values()
    assert page.figures["Overlap"][0][:, :2].tolist() == doubling_bins(memberships)
    sizes = map(len, result.clusters)
    assert page.figures["Cluster sizes"][0][:, :2].tolist() == doubling_bins(sizes)
    bars, mark = page.figures["The spread of similarities"]
    assert bars[:, 1].sum() == result.summary["spread"]["pairs"][0]
    assert mark[:, 0].tolist() == [0.3, 0.3]
    cluster, size, stars, *_, terms = page.rows[1]
    assert int(size) == max(map(len, result.clusters))
    assert terms == result.table("overview.csv")[int(cluster)]["top_terms"]
    members = [line for line in result.table("clusters.csv") if line["cluster"] == cluster]
    assert stars.split(",")[0] == next(line["row"] for line in members if line["is_star"] == "1")


def test_each_of_several_thresholds_gets_a_part(starmeans):
    thresholds = ["0.2", "0.3", "0.4", "0.5", "0.6", "0.7", "0.8", "1"]
    starmeans("star", documents(), "--threshold", ",".join(thresholds), "-o", "out")
    assert re.findall(r"<h2>Threshold (.*)</h2>", Page(starmeans, "out").html) == thresholds


def test_a_million_clusters_make_a_small_page(starmeans):
    Path("edges.csv").write_text("0,1\n")
    graph = ["--format", "edges", "--metric", "precomputed", "--rows", 1_000_001]
    starmeans("star", "edges.csv", *graph, "--threshold", 0.5, "-o", "out")
    page = Page(starmeans, "out")
    assert page.figures["Cluster sizes"][0][:, 1].tolist() == [999_999, 1]
    assert len(page.html) < SMALL_PAGE_BYTES
    page.run.assert_within("32M")


@pytest.mark.parametrize("job", [["star"], ["kmeans", "-k", 2]])
def test_users_text_stays_text(starmeans, job):
    odd = "zq<b>'\"&amp;`x`$(y)@z%s"
    lines = ({"id": f"{odd}{row}", "text": f"</td><i>zq{row % 2} \x1b"} for row in range(6))
    Path(f"{odd}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    starmeans(*job, f"{odd}.jsonl", "--id-column", "id", "--text-column", "text", "-o", odd)
    page = Page(starmeans, odd)
    assert f"{odd}0" in page.texts and any(text.endswith(f": {odd}") for text in page.texts)
    assert any(text.startswith("</td><i>zq0") for text in page.texts)
    assert not page.tags & {"b", "i", "script"} and "\x1b" not in page.html
    assert "zq" not in page.scripts


def sweep_with(starmeans, times):
    """A sweep whose runs took these seconds, by budget in MiB, backend and threads."""
    lists = ["--budgets", "16M", "--backends", "read", "--cache", "warm", "--repeats", 1]
    run = starmeans("tune", *lists, "-o", "sweep", "--", "kmeans", blobs(), "-k", 2)
    (real,) = run.result.table("tune.csv")
    lines = [
        real | {"memory_bytes": budget * MEBIBYTE, "io": io, "threads": threads, "seconds": seconds}
        for (budget, io, threads), runs in times.items()
        for seconds in runs
    ]
    rows = [real.keys(), *(line.values() for line in lines)]
    Path("sweep/tune.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return Page(starmeans, "sweep")


def test_a_sweep_s_page_recommends_by_the_medians(starmeans):
    page = sweep_with(
        starmeans,
        {
            (8, "read", 2): [1, 10.6, 10.6],
            (16, "read", 2): [10.3, 10.4, 10.5],
            (64, "read", 2): [10.2, 10.3, 10.4],
            (64, "mmap", 2): [10.1, 9.9, 10],
            (64, "mmap", 1): [15, 15, 15],
        },
    )
    assert {
        "With a warm cache, use --memory 64M --io mmap --threads 2 (10.000 s)",
        "A tie, inside the noise, with --memory 8M --io read --threads 2 (10.600 s)",
        "The smallest budget within 5% of the best: --memory 16M --io read --threads 2 (10.400 s)",
    } <= set(page.texts)
    read, _, mmap, _ = page.figures["Time against budget, warm cache"]
    assert read[:, 1].tolist() == [10.6, 10.4, 10.3]
    assert mmap.tolist() == [[64 * MEBIBYTE, 10, 9.9, 10.1]]
    assert page.figures["Speed-up against threads"][1][:, :2].tolist() == [[1, 1], [2, 1.5]]
    ends = page.figures["Where the time goes, warm cache"][-1][:, 3]
    assert ends.tolist() == [10, 10.3, 10.4, 10.6, 15]
    assert "Peak memory against budget" in page.figures


def test_a_clear_winner_is_no_tie(starmeans):
    page = sweep_with(starmeans, {(8, "read", 1): [1, 1.1], (8, "mmap", 1): [1.2, 1.3]})
    assert "With a warm cache, use --memory 8M --io read --threads 1 (1.050 s)" in page.texts
    assert "A tie" not in page.html
    Path("sweep/tune.csv").write_text(Path("sweep/tune.csv").read_text().replace("mmap", "other"))
    assert "tune.csv: record 4" in starmeans.fails("report", "sweep", "-o", "other.html")


@pytest.mark.parametrize("name", ["summary.json", "overview.csv", "centers.npy"])
def test_a_cut_file_is_named(starmeans, name):
    starmeans("kmeans", blobs(), "-k", 4, "-o", "out")
    os.truncate(Path("out", name), Path("out", name).stat().st_size - 20)
    assert name in starmeans.fails("report", "out", "-o", "page.html")
    assert not list(Path().glob("page*"))


@native_only  # an emulator cannot tell a missing program from a failed one
def test_refusals(starmeans):
    starmeans("kmeans", blobs(), "-k", 4, "-o", "out")
    error = starmeans.fails("report", "out", "-o", "page.html", env={"PATH": "/absent"})
    assert "gnuplot" in error and "install" in error
    assert ".html" in starmeans.fails("report", "out", "-o", "page.pdf", status=2)
    starmeans("assign", "rows.npy", "--model", "out", "-o", "labelled")
    assert "kmeans, star and tune" in starmeans.fails("report", "labelled", "-o", "page.html")
    assert not list(Path().glob("page*"))


def test_a_square_of_centers_has_two_components(starmeans):
    np.save("rows.npy", [[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    starmeans("kmeans", "rows.npy", "-k", 4, "-o", "out")
    assert Page(starmeans, "out").scripts.count("component (50%") == 2


def test_ids_and_large_means_are_shown_as_they_are(starmeans):
    Path("t.csv").write_text("name,time,text\n@ann,1700000100,1\n@bob,1700000400,2\n")
    run = starmeans("kmeans", "t.csv", "--id-column", "name", "-k", 2, "-o", "out")
    assert "  @ann\n" in run.stdout
    assert {"@ann", "1700000100", "1700000400", "mean_text"} <= set(Page(starmeans, "out").texts)


def test_a_resumed_runs_passes_keep_their_numbers(starmeans):
    words = ("kmeans", blobs(), "-k", 20, "--tol", 0, "-o", "out")
    with Path("/dev/full").open("w") as full:
        eager = os.environ | {"STARMEANS_CHECKPOINT_ALWAYS": "1"}
        starmeans.start(*words, "--max-iter", 3, stdout=full, env=eager).communicate()
    last = starmeans(*words, "--resume").result.summary["iterations"]
    passes = Page(starmeans, "out").figures["Convergence"][0][:, 0]
    assert passes.tolist() == list(range(3, last + 1))
