"""score, against scikit-learn and the definition of F1."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score


def save_result(labels, clusters=None):
    Path("out").mkdir()
    np.save("out/labels.npy", np.asarray(labels, np.int32))
    if clusters is not None:
        lines = (f"{c},{row},0,1\n" for c, rows in enumerate(clusters) for row in sorted(rows))
        Path("out/clusters.csv").write_text("cluster,row,is_star,similarity\n" + "".join(lines))


def score(starmeans, truth, *options, **how):
    return json.loads(starmeans("score", "out", "--truth", truth, "--json", *options, **how).stdout)


def groups_of(labels):
    return [set(np.flatnonzero(labels == label)) for label in np.unique(labels) if label != -1]


def f1_of(clusters, truth):
    return sum(
        len(rows) * max(2 * len(rows & c) / (len(rows) + len(c)) for c in clusters)
        for rows in groups_of(truth)
    ) / len(truth)


def assert_as_scikit_learn(found, truth, labels):
    assert found["nmi"] == pytest.approx(normalized_mutual_info_score(truth, labels), abs=1e-11)
    assert found["ari"] == pytest.approx(adjusted_rand_score(truth, labels), abs=1e-11)


RNG = np.random.default_rng(0)
CLASSES = RNG.integers(7, size=500)
LABELS = np.where(RNG.random(500) < 0.6, CLASSES, RNG.integers(-1, 12, size=500))


@pytest.mark.parametrize(
    ("truth", "labels"),
    [
        (CLASSES, LABELS),
        (CLASSES, 6 - CLASSES),
        ([0], [0]),
        ([3, 3, 3], [0, 0, 0]),
        ([3, 3, 3], [0, 1, 2]),
        ([0, 1, 2], [0, 0, 0]),
        ([0, 1, 2], [2, 0, 1]),
        ([0, 0, 1, 1], [0, 1, 0, 1]),
    ],
)
def test_the_scores_of_labels(starmeans, truth, labels):
    save_result(labels)
    np.save("truth.npy", truth)
    found = score(starmeans, "truth.npy")
    assert_as_scikit_learn(found, truth, labels)
    assert found["f1"] == pytest.approx(f1_of(groups_of(np.array(labels)), np.array(truth)))


def test_f1_is_that_of_the_overlapping_clusters(starmeans):
    clusters = [rows | set(range(0, 500, 9 + len(rows))) for rows in groups_of(LABELS)]
    save_result(LABELS, clusters)
    np.save("truth.npy", CLASSES)
    found = score(starmeans, "truth.npy")
    assert found["f1"] == pytest.approx(f1_of(clusters, CLASSES), abs=1e-12)
    assert (found["clusters"], found["classes"]) == (12, 7)
    assert_as_scikit_learn(found, CLASSES, LABELS)


def test_every_form_of_the_truth_gives_the_same_scores(starmeans):
    save_result(LABELS)
    names = [f"class {number}, or so" for number in CLASSES]
    np.save("numbers.npy", CLASSES)
    np.save("strings.npy", names)
    np.save("reals.npy", np.where(CLASSES, CLASSES, np.copysign(0, LABELS - 3)).astype(">f4"))
    Path("lines.txt").write_text("\ufeff" + "\r\n".join(names) + "\r\n\r\n")
    Path("one.csv").write_text("class\n" + "".join(f"{number}\n" for number in CLASSES))
    Path("table.tsv").write_text("text\tclass\n" + "".join(f"a b\t{name}\n" for name in names))
    Path("idx").write_bytes(b"\0\0\x08\x01" + (500).to_bytes(4, "big") + bytes(CLASSES.tolist()))
    with gzip.open("rows.jsonl.gz", "wt") as file:
        file.writelines(json.dumps({"text": "x", "class": name}) + "\n" for name in names)
    forms = [[name] for name in ["numbers.npy", "strings.npy", "reals.npy", "lines.txt", "one.csv"]]
    forms += [["idx"], ["table.tsv", "--truth-column", "class"], ["-"]]
    forms += [["rows.jsonl.gz", "--truth-column", "class"]]
    for form in forms:
        assert_as_scikit_learn(score(starmeans, *form, stdin="\n".join(names)), CLASSES, LABELS)


def test_as_many_cells_as_rows_fit_a_small_budget(starmeans):
    truth = np.random.default_rng(1).integers(60000, size=300000)
    labels = np.where(np.arange(len(truth)) % 2, truth, np.arange(len(truth)) // 7)
    save_result(labels, [range(first, first + 4) for first in range(0, len(truth) - 3, 3)])
    np.save("truth.npy", truth)
    small = score(starmeans, "truth.npy", "--memory", "8M")
    large = score(starmeans, "truth.npy")
    assert all(small[name] == large[name] for name in ["f1", "nmi", "ari"])
    assert_as_scikit_learn(small, truth, labels)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("truth.txt", "a\nb\n", "it has 2 rows, but the result has 3"),
        ("truth.txt", "class\na\nb\na\n", "--header yes"),
        ("truth.csv", "x,y\n1,2\n3,4\n5,6\n", "--truth-column"),
        ("truth.jsonl", '{"class": 1}\n', "--truth-column"),
    ],
)
def test_a_truth_that_does_not_fit_is_refused(starmeans, name, text, words):
    save_result([0, 1, 0])
    Path(name).write_text(text)
    assert words in starmeans.fails("score", "out", "--truth", name)


@pytest.mark.parametrize("name", ["truth.txt", "truth.csv"])
def test_the_cure_for_a_header_above_the_classes_works(starmeans, name):
    np.save("rows.npy", [0.0, 1, 50, 51])
    starmeans("kmeans", "rows.npy", "-k", 2, "-o", "out")
    Path(name).write_text("0\n1\n1\n0\n0\n")
    words = ("score", "out", "--truth", name)
    assert "give --header yes" in starmeans.fails(*words)
    assert "ARI 1.0" in starmeans(*words, "--header", "yes").stdout


def test_a_table_with_no_telling_name_is_not_taken_for_a_class_a_line(starmeans):
    save_result(CLASSES)
    Path("rows.data").write_text("".join(f"{row},kind{c}\n" for row, c in enumerate(CLASSES)))
    assert "--truth-column" in starmeans.fails("score", "out", "--truth", "rows.data")
    assert score(starmeans, "rows.data", "--truth-column", 1)["f1"] == 1
    assert score(starmeans, "rows.data", "--format", "lines")["classes"] == len(CLASSES)
    Path("names.data").write_text("".join(f"Smith, {c}\n" for c in CLASSES))
    assert score(starmeans, "names.data")["f1"] == 1


def test_a_result_of_several_thresholds_is_scored_by_its_subfolders(starmeans):
    np.save("rows.npy", np.eye(2))
    np.save("truth.npy", [0, 1])
    starmeans("star", "rows.npy", "--threshold", "0.5,0.6", "-o", "out")
    assert "name its subfolder" in starmeans.fails("score", "out", "--truth", "truth.npy")
