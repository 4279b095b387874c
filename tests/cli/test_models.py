"""Files that go with the data: weights, a start, and an earlier result."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import Result
from samples import blobs, documents, term_counts

TRAININGS = {
    "plain": (blobs,),
    "cosine": (blobs, "--metric", "cosine"),
    "standardized": (blobs, "--standardize"),
    "weighted counts": (term_counts, "--weighting", "tfidf"),
    "text": (documents, "--stem", "english", "--min-df", 2),
}


@pytest.mark.parametrize("training", TRAININGS)
def test_a_model_treats_rows_as_its_training_did(starmeans, training):
    make, *options = TRAININGS[training]
    words = ("kmeans", make(), "-k", 7, "--tol", 0)
    whole = starmeans(*words, *options, "-o", "whole").result
    assigned = starmeans("assign", make(), "--model", "whole", "-o", "assigned").result
    assert np.array_equal(assigned.labels, whole.labels)
    assert np.array_equal(assigned.distances, whole.distances)

    begun = starmeans(*words, *options, "--max-iter", 1, "-o", "out").result
    assert not begun.summary["converged"]
    continued = starmeans(*words, "--init", "out", "--force", "-o", "out").result
    assert np.array_equal(continued.labels, whole.labels)
    assert continued.files.keys() == whole.files.keys()


def test_text_defaults_to_cosine(starmeans):
    words = ("kmeans", documents(), "-k", 4, "--force", "-o", "out")
    assert starmeans(*words).result.summary["metric"] == "cosine"
    assert starmeans(*words, "--metric", "euclidean").result.summary["metric"] == "euclidean"


def test_options_may_not_contradict_the_model(starmeans):
    words = ("kmeans", blobs(), "-k", 3)
    starmeans(*words, "-o", "model")
    for option in (("--metric", "cosine"), ("--weighting", "tf")):
        assert option[0] in starmeans.fails(*words, "--init", "model", *option, "-o", "b", status=2)


@pytest.mark.parametrize("option", ["--init", "--weights"])
def test_a_missing_file_is_found_before_the_input_is_read(starmeans, option):
    process = starmeans.start("kmeans", "-", "-k", 2, option, "absent", "-o", "out")
    assert process.stderr.readline().startswith(b"starmeans: absent: cannot open")


def test_a_model_is_a_kmeans_result(starmeans):
    starmeans("star", blobs(), "--threshold", 0.9, "-o", "stars")
    words = ("assign", "rows.npy", "-o", "out", "--model")
    assert "not a result of 'starmeans kmeans'" in starmeans.fails(*words, "stars")
    assert "absent/summary.json" in starmeans.fails(*words, "absent")
    Path("stars/summary.json").write_text("[")
    assert "not a summary" in starmeans.fails(*words, "stars")


@pytest.mark.parametrize("name", ["import.model", "centers.npy", "idf.npy"])
def test_a_model_that_lacks_a_file_or_has_another_models_is_refused(starmeans, name):
    for model, rows, weighting in ("model", 300, "tf"), ("other", 200, "tfidf"):
        starmeans("kmeans", term_counts(rows=rows), "-k", 3, "--weighting", weighting, "-o", model)
    words = ("assign", term_counts(), "--model", "model", "-o", "out", "--force")
    Path("model/labels.npy").unlink()
    starmeans(*words)
    if name != "idf.npy":
        Path("model", name).unlink()
        assert f"model: {name} is missing" in starmeans.fails(*words)
    Path("other", name).rename(Path("model", name))
    assert f"model: {name} is not as kmeans left it" in starmeans.fails(*words)


@pytest.mark.parametrize("name", ["weights.npy", "weights.txt", "weights", "weights.csv"])
def test_weights_and_a_start_come_as_arrays_or_as_text(starmeans, name):
    np.save("rows.npy", [[0.0, 1], [4, 1], [100, 1]])
    save = np.save if name.endswith(".npy") else np.savetxt
    save(name, [3, 1, 2])
    Path("start.txt").write_text("90 0\n1 0\n")
    options = ("--weights", name, "--init", "start.txt")
    result = starmeans("kmeans", "rows.npy", "-k", 2, *options, "-o", "out").result
    assert result.centers.tolist() == [[100, 1], [1, 1]]


def npy_bytes(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


@pytest.mark.parametrize(
    "saved",
    [b"weight\n4.5\n1.5\n2\n", b"weight\r\n4,5\r\n1,5\r\n2\r\n", npy_bytes([4.5, 1.5, 2])],
    ids=["header", "decimal commas", "npy"],
)
def test_weights_may_have_a_header_and_come_from_a_pipe(starmeans, saved):
    np.save("rows.npy", [0.0, 4, 100])
    Path("weights.txt").write_bytes(saved)
    Path("start.txt").write_text("x\n90\n1\n")
    words = ("kmeans", "rows.npy", "-k", 2, "--init", "start.txt", "--force", "-o", "out")
    for path in ("weights.txt", "-", "/dev/stdin"):
        centers = starmeans(*words, "--weights", path, stdin=saved).result.centers
        assert centers.tolist() == [[100], [1]]


def test_a_start_with_other_headings_is_refused(starmeans):
    Path("rows.csv").write_text("age,pay\n1,20\n2,10\n9,90\n")
    words = ("kmeans", "rows.csv", "-k", 2, "--max-iter", 0, "--init", "start.csv", "--force")
    for header in ("", "Age,pay\n"):
        Path("start.csv").write_text(header + "1,20\n8,95\n")
        assert starmeans(*words, "-o", "out").result.centers.tolist() == [[1, 20], [8, 95]]
    Path("start.csv").write_text("pay,age\n20,1\n95,8\n")
    error = starmeans.fails(*words, "-o", "out")
    assert "start.csv: column 0 is 'pay', but the input has 'age'" in error
    assert starmeans(*words, "--columns", "pay,age", "-o", "out").result.centers[0, 0] == 20


@pytest.mark.parametrize("table", [",weight\n0,1\n1,2\n", "weight\n1\nheavy\n"])
def test_no_option_of_the_input_is_suggested_for_the_weights(starmeans, table):
    np.save("rows.npy", [1.0, 2])
    Path("weights.csv").write_text(table)
    error = starmeans.fails("kmeans", "rows.npy", "-k", 1, "--weights", "weights.csv", "-o", "out")
    assert "save only the numbers" in error
    assert "--" not in error


@pytest.mark.parametrize("kind", ["npy", "txt", "csv"])
def test_the_plan_covers_a_job_with_weights_and_a_start(starmeans, kind):
    rows = np.random.default_rng(0).normal(size=(600, 300))
    save = np.save if kind == "npy" else np.savetxt
    np.save("rows.npy", rows)
    save(f"start.{kind}", rows[:500])
    save(f"weights.{kind}", np.ones(600))
    words = ("kmeans", "rows.npy", "-k", 500, "--max-iter", 1, "-o", "out")
    words += ("--init", f"start.{kind}", "--weights", f"weights.{kind}")
    floor = json.loads(starmeans(*words, "--dry-run", "--json").stdout)["floor_bytes"]
    words += ("--memory", f"{floor >> 10}K")
    plan = json.loads(starmeans(*words, "--dry-run", "--json").stdout)
    assert plan["unknown"] is None
    for regions in plan["phases"].values():
        assert plan["reserve_bytes"] + sum(regions.values()) <= floor
    starmeans(*words)


def test_a_start_that_standardizing_puts_out_of_range_is_refused(starmeans):
    np.save("rows.npy", np.arange(8.0).reshape(4, 2) * 1e-100)
    np.save("start.npy", [[0, 0], [0, 1e100]])
    words = "kmeans", "rows.npy", "-k", 2, "--standardize", "--init", "start.npy", "-o", "out"
    assert "start.npy: row 1, column 1" in starmeans.fails(*words)


def test_a_new_row_that_standardizing_puts_out_of_range_is_refused(starmeans):
    np.save("rows.npy", np.arange(8.0).reshape(4, 2) * 1e-100)
    np.save("new.npy", [[0, 0], [0, 1e130]])
    starmeans("kmeans", "rows.npy", "-k", 2, "--standardize", "-o", "model")
    assert "new.npy: row 1 " in starmeans.fails(
        "assign", "new.npy", "--model", "model", "-o", "out"
    )


@pytest.mark.parametrize("scale", [1e-158, 1e-170, 1e-290])
def test_values_whose_squares_underflow_are_refused_with_that_cause(starmeans, scale):
    rows = np.array([[1.0, 9], [2, 8], [9, 1], [8, 2]]) * scale
    np.save("rows.npy", rows)
    np.save("start.npy", rows[1:3])
    words = ("kmeans", "rows.npy", "-k", 2, "--force", "-o", "out")
    for start in ("kmeans++", "start.npy"):
        assert "underflow" in starmeans.fails(*words, "--init", start)
    for cure in (["--standardize"], ["--metric", "cosine"]):
        labels = starmeans(*words, *cure).result.labels
        assert labels[0] == labels[1] != labels[2] == labels[3]
    np.save("rows.npy", np.column_stack([rows * 1e-9, np.ones(4)]))
    assert "vanish when squared" in starmeans.fails(*words)


@pytest.mark.parametrize(
    ("stored", "name", "text"),
    [
        ("table-1", "table.csv", "age,pay\n1,20\n2,10\n9,90\n8,70\n"),
        ("text-1", "text.txt", "red apple pie\nred apple tart\nfast blue car\nslow blue car\n"),
    ],
)
def test_stored_results_of_format_1_still_open(starmeans, stored, name, text):
    model = Result(shutil.copytree(Path(__file__).with_name("results") / stored, "model"))
    model.path.chmod(0o755)  # distcheck's sources are read-only
    Path(name).write_text(text)
    assigned = starmeans("assign", name, "--model", "model", "-o", "out").result
    assert np.array_equal(assigned.distances, model.distances)
    assert "F1  1.0" in starmeans("score", "model", "--truth", "out/labels.npy").stdout
    continued = starmeans("kmeans", name, "-k", 2, "--init", "model", "--force", "-o", "model")
    assert np.array_equal(continued.result.labels, assigned.labels)
