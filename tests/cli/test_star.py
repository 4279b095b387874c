"""Extended star on inputs whose answers are known."""

import gzip
import random
import re
import string
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import samples
import scipy.io
import scipy.sparse


def write_lines(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


def saved(rows, dtype=np.float64):
    np.save("rows.npy", np.array(rows, dtype))
    return "rows.npy"


def star(starmeans, *arguments):
    return starmeans("star", *arguments, "-o", "out", "--force")


def random_words(source, count):
    return " ".join("".join(source.choices(string.ascii_lowercase, k=7)) for _ in range(count))


@pytest.mark.parametrize(
    ("edges", "clusters"),
    [
        ("0,1 0,2 0,3 3,4", [{0, 1, 2, 3}, {0, 3, 4}]),
        ("0,1 1,2 2,3 3,4", [{0, 1, 2}, {1, 2, 3}, {2, 3, 4}]),
        ("0,1 1,2 2,3 3,4 4,0", [{4, 0, 1}, {0, 1, 2}, {1, 2, 3}, {2, 3, 4}, {3, 4, 0}]),
        ("3,1 1,3 3,3", [{1, 3}, {0}, {2}]),
    ],
)
def test_small_graphs(starmeans, edges, clusters):
    run = star(starmeans, write_lines("edges.csv", edges.split()), "--format", "edges")
    assert run.result.clusters == clusters


def test_a_complete_graph_is_one_cluster_of_stars(starmeans):
    run = star(starmeans, saved(np.full((9, 9), 0.7)), "--metric", "precomputed")
    lines = run.result.table("clusters.csv")
    assert [(line["cluster"], line["is_star"]) for line in lines] == [("0", "1")] * 9


@pytest.mark.parametrize(("threshold", "cause"), [(0.999, "alone"), (0.001, "giant")])
def test_a_useless_result_suggests_a_threshold_that_is_not(starmeans, threshold, cause):
    rows = saved(np.random.default_rng(0).random((100, 30)))
    run = star(starmeans, rows, "--threshold", threshold)
    assert run.result.summary["clusters"] == (100 if cause == "alone" else 1)
    assert cause in run.stderr
    suggested = re.search(r"try --threshold ([\d.]*\d)", run.stderr)[1]
    run = star(starmeans, rows, "--threshold", suggested)
    assert 1 < run.result.summary["clusters"] < 100
    assert "--threshold" not in run.stderr


@pytest.mark.parametrize("metric", ["cosine", "jaccard", "gower"])
def test_identical_rows_reach_a_threshold_of_one(starmeans, metric):
    rows = saved([[0.1, 0.7, 0.3]] * 200, np.float32)
    result = star(starmeans, rows, "--threshold", 1, "--metric", metric).result
    assert result.clusters == [set(range(200))]
    assert result.summary["edges"] == 200 * 199 // 2


def test_a_pair_at_the_threshold_is_an_edge(starmeans):
    run = star(starmeans, saved([[1, 1, 0, 0], [1, 0, 1, 0]]), "--threshold", 0.5)
    assert run.result.clusters == [{0, 1}]


def test_float32_similarities_meet_a_float32_threshold(starmeans):
    matrix = saved([[np.nan, 0.7], [0.7, np.inf]], np.float32)
    run = star(starmeans, matrix, "--metric", "precomputed", "--threshold", 0.7)
    assert run.result.clusters == [{0, 1}]


def test_two_identical_documents(starmeans):
    assert star(starmeans, write_lines("two.txt", ["same words"] * 2)).result.clusters == [{0, 1}]


@pytest.mark.parametrize("threshold", ["0.5", "auto"])
def test_many_copies_are_never_paired_one_by_one(starmeans, threshold):
    source = random.Random(0)
    texts = [f"the {random_words(source, 5)}" for _ in range(6)]
    copies = write_lines("copies.txt", texts * 10_000)
    result = star(starmeans, copies, "--threshold", threshold).result
    assert result.labels.tolist() == list(range(6)) * 10_000
    assert result.summary["edges"] == 6 * 10_000 * 9_999 // 2


def test_copies_count_toward_the_degrees(starmeans):
    """In the path a-b-c-d, b and c would tie but for the copies of d."""
    a, b, c, d = [1, 1, 0, 0, 0], [0, 1, 1, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 1, 1]
    run = star(starmeans, saved([a, b, c, d, d]), "--threshold", 0.5)
    assert run.result.clusters == [{1, 2, 3, 4}, {0, 1, 2}]


@pytest.mark.parametrize("variant", ["ACME Trading Ltd.", "ACME TRADING LTD"])
@pytest.mark.parametrize("place", [0, 100])
def test_the_usual_spelling_is_canonical(starmeans, variant, place):
    source = random.Random(1)
    names = ["Acme Trading Ltd"] * 100 + [random_words(source, 2) for _ in range(1000)]
    names.insert(place, variant)
    result = star(starmeans, write_lines("names.txt", names), "--ngrams", 3).result
    assert np.flatnonzero(result.labels == result.labels[0]).tolist() == list(range(101))
    assert {line["canonical"] for line in result.table("labels.csv")[:101]} == {"Acme Trading Ltd"}


def test_empty_documents_and_zero_rows_are_each_alone(starmeans):
    texts = write_lines("texts.txt", ["", "red fox", "", "red fox", "..."])
    for rows in texts, saved([[0, 0], [1, 2], [0, 0], [1, 2], [-0.0, 0]]):
        assert star(starmeans, rows, "--threshold", 0.5).result.clusters == [{1, 3}, {0}, {2}, {4}]


@pytest.mark.parametrize("threshold", [0, -0.5, 1.5, 1e-10])
def test_a_threshold_out_of_range(starmeans, threshold):
    call = ["star", saved([[1, 2]]), f"--threshold={threshold}", "-o", "out"]
    assert "at most 1" in starmeans.fails(*call, status=2)


@pytest.mark.parametrize("threshold", ["0.4", "auto"])
def test_the_order_of_rows_does_not_matter(starmeans, threshold):
    """There are more rows than auto samples."""
    texts = Path(samples.documents(rows=2500, topics=30)).read_text().splitlines()
    texts += texts[:300]
    outcomes = []
    for order in range(len(texts)), np.random.default_rng(0).permutation(len(texts)):
        lines = write_lines("texts.txt", [texts[index] for index in order])
        result = star(starmeans, lines, "--threshold", threshold).result
        clusters = {frozenset(order[row] for row in cluster) for cluster in result.clusters}
        outcomes.append((result.summary["threshold"], result.summary["spread"], clusters))
    assert outcomes[0] == outcomes[1]


def test_auto_sees_numbers_and_not_how_they_are_stored(starmeans):
    counts = scipy.sparse.load_npz(samples.term_counts(rows=1500))
    summaries = [
        star(starmeans, rows).result.summary
        for rows in ("counts.npz", saved(counts.toarray(), np.uint8))
    ]
    assert summaries[0]["spread"] == summaries[1]["spread"]
    assert summaries[0]["threshold"] == summaries[1]["threshold"]


def test_the_spread_predicts_the_degrees(starmeans):
    summary = star(starmeans, samples.term_counts(rows=3000)).result.summary
    spread = summary["spread"]
    assert 800 < spread["rows"] < 1200
    predicted = spread["mean_degrees"][spread["thresholds"].index(0.5)]
    edges = star(starmeans, "counts.npz", "--threshold", 0.5).result.summary["edges"]
    assert predicted == pytest.approx(2 * edges / 3000, rel=0.2)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("value", [0, 0.25])
def test_a_matrix_that_is_not_symmetric(starmeans, sparse, value):
    matrix = np.full((40, 40), 0.125)
    matrix[31, 7] = value
    scipy.sparse.save_npz("rows.npz", scipy.sparse.csr_matrix(matrix))
    name = "rows.npz" if sparse else saved(matrix)
    error = starmeans.fails(
        "star", name, "--metric", "precomputed", "--threshold", 0.5, "-o", "out"
    )
    assert f"(7, 31) is 0.125 but (31, 7) is {value}" in error


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(np.ones((2, 3)), "square"), ([[1, np.nan], [np.nan, 1]], "row 0, column 1")],
)
def test_other_unusable_matrices(starmeans, rows, cause):
    assert cause in starmeans.fails("star", saved(rows), "--metric", "precomputed", "-o", "out")


def test_a_large_matrix_is_read_alike_on_any_threads(starmeans):
    half = np.triu(np.random.default_rng(0).random((600, 600)), 1)
    matrix = half + half.T
    edges = write_lines("a.edges", [f"{b},{a},{half[a, b]}" for a, b in np.argwhere(half)])
    options = "--metric", "precomputed", "--threshold", 0.99
    results = [
        star(starmeans, name, *options, "--threads", threads).result.summary
        for name in (saved(matrix), edges)
        for threads in (1, 3)
    ]
    assert {result["edges"] for result in results} == {np.count_nonzero(half >= 0.99)}
    assert len({result["digest"] for result in results}) == 1
    for value, place in (2, "(90, 400) is 2"), (np.nan, "row 90, column 400"):
        matrix[90:, 400] = value
        call = "star", saved(matrix), *options, "--threads", 3, "-o", "refused"
        assert place in starmeans.fails(*call)


def test_a_bad_value_is_found_at_its_own_row_among_copies(starmeans):
    rows = saved([[1, 2]] * 5 + [[1, np.inf]])
    assert "row 5, column 1" in starmeans.fails("star", rows, "-o", "out")


def test_similarities_on_another_scale_need_a_threshold(starmeans):
    call = [write_lines("edges.csv", ["0,1,30", "1,2,5"]), "--format", "edges"]
    assert "--threshold" in starmeans.fails("star", *call, "-o", "out", status=2)
    assert star(starmeans, *call, "--threshold", 10).result.clusters == [{0, 1}, {2}]


def test_a_pair_listed_with_two_similarities(starmeans):
    edges = write_lines("edges.csv", ["0,1,0.5", "1,0,0.25"])
    assert "0.25" in starmeans.fails("star", edges, "--format", "edges", "-o", "out")


def test_gower_on_a_mixed_table_with_gaps(starmeans):
    table = ["age,city,height", "20,Lima,1.5", "30,Lima,", "60,Oslo,2.0", ",Oslo,1.75"]
    call = ["--metric", "gower", "--threshold", 0.1]
    starmeans("pairs", write_lines("people.csv", table), *call, "-o", "pairs.csv")
    pairs = np.loadtxt("pairs.csv", delimiter=",", skiprows=1).tolist()
    assert pairs == [[0, 1, 0.875], [0, 3, 0.25], [1, 2, 0.125], [2, 3, 0.75]]


def test_gower_finds_the_pairs_that_lie_exactly_on_the_threshold(starmeans):
    """Thirds of a range are inexact in floats, and the offset is far beyond their precision."""
    draw = np.random.default_rng(4)
    steps = draw.integers(4, size=(6, 20))[draw.integers(6, size=300)]
    steps = np.where(draw.random(steps.shape) < 0.1, draw.integers(4, size=steps.shape), steps)
    steps[:2] = [[0], [3]]
    thirds = np.abs(steps[:, None] - steps).sum(axis=2)
    assert np.count_nonzero(thirds == 6) > 100
    call = ["--metric", "gower", "--threshold", 0.9]
    starmeans("pairs", saved(steps + 1e12), *call, "-o", "pairs.csv")
    found = np.loadtxt("pairs.csv", delimiter=",", skiprows=1)[:, :2]
    assert found.tolist() == np.argwhere(np.triu(thirds <= 6, 1)).tolist()


def test_pairs_load_in_scipy_and_give_the_same_clusters(starmeans):
    counts = samples.term_counts()
    for name in "pairs.csv", "pairs.mtx":
        starmeans("pairs", counts, "--threshold", 0.5, "-o", name)
    a, b, similarities = np.loadtxt("pairs.csv", delimiter=",", skiprows=1).T
    upper = scipy.sparse.coo_matrix((similarities, (a.astype(int), b.astype(int))), (400, 400))
    assert (scipy.io.mmread("pairs.mtx") != upper + upper.T).nnz == 0
    clusters = star(starmeans, counts, "--threshold", 0.5).result.clusters
    for graph in ["pairs.csv", "--format", "edges", "--rows", 400], ["pairs.mtx"]:
        run = star(starmeans, *graph, "--metric", "precomputed", "--threshold", 0.5)
        assert run.result.clusters == clusters


def corpus(corpora, name):
    """The arguments that read it, and its classes."""
    if name == "headlines":
        path = corpora / "headlines.tsv"
        lines = path.read_text(encoding="utf-8").splitlines()[1:]
        return [path, "--text-column", "text"], [line.split("\t")[1] for line in lines]
    classes = (corpora / "cluto" / f"{name}.mat.rclass").read_text().split()
    return [corpora / "cluto" / f"{name}.mat.gz", "--weighting", "tfidf"], classes


def f1_of(clusters, classes):
    sizes = Counter(classes)
    best = Counter()
    for cluster in clusters:
        for name, shared in Counter(classes[row] for row in cluster).items():
            best[name] = max(best[name], 2 * shared / (sizes[name] + len(cluster)))
    return sum(best[name] * size for name, size in sizes.items()) / len(classes)


@pytest.mark.parametrize(
    ("name", "threshold", "counts", "f1"),
    [
        ("tr11", 0.1, [11_143, 21, 2_312], 0.563),
        ("tr11", 0.2, [1_552, 142, 1_116], 0.372),
        ("tr41", 0.1, [24_883, 39, 3_508], 0.555),
        ("re0", 0.2, [21_670, 190, 4_763], 0.330),
        ("k1b", 0.1, [29_522, 389, 9_758], 0.245),
        ("headlines", 0.2, [296_657, 750, 50_423], 0.734),
    ],
)
def test_known_corpora(starmeans, corpora, name, threshold, counts, f1):
    arguments, classes = corpus(corpora, name)
    result = star(starmeans, *arguments, "--threshold", threshold, "--memory", "16M").result
    assert [result.summary[key] for key in ("edges", "clusters", "memberships")] == counts
    assert f1_of(result.clusters, classes) == pytest.approx(f1, abs=0.0005)


def test_auto_comes_near_the_best_threshold(starmeans, corpora):
    best = {"tr11": 0.125, "tr41": 0.1, "re0": 0.075, "k1b": 0.025, "headlines": 0.2}
    shares = []
    for name, threshold in best.items():
        arguments, classes = corpus(corpora, name)
        f1 = [
            f1_of(star(starmeans, *arguments, "--threshold", choice).result.clusters, classes)
            for choice in ("auto", threshold)
        ]
        shares.append(f1[0] / f1[1])
    assert min(shares) >= 0.75
    assert np.mean(shares) >= 0.92


def test_a_graph_beyond_the_budget_gives_the_same_files(starmeans, corpora):
    with gzip.open(corpora / "titles.txt.gz", "rt", encoding="utf-8", newline="\n") as titles:
        write_lines("titles.txt", [next(titles).rstrip("\n") for _ in range(60_000)])
    starmeans("convert", "titles.txt", "-o", "titles.npz")
    call = ["titles.npz", "--threshold", 0.2, "--memory"]
    assert star(starmeans, *call, "8M").result.files == star(starmeans, *call, "1G").result.files
