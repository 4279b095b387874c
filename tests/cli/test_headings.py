"""A table's columns are found by their headings: from options, in later shards and for a model."""

from pathlib import Path

import numpy as np
import pytest
from test_tables import BODY, CLEAN, FORMS, ROWS, numbered, read, save


def test_shards_need_the_same_header_or_none(starmeans):
    shards = [save("", "0.csv"), save(CLEAN, "1.csv"), save(BODY, "2.csv"), save(CLEAN, "3.csv")]
    assert read(starmeans, *shards, save("a,b,c\n", "4.csv"))[0].tolist() == ROWS * 3
    other = save("a,c,b\n" + BODY, "5.csv")
    assert "5.csv: line 1: column 1 is 'c'" in starmeans.fails(
        "convert", *shards, other, "-o", "u.npy"
    )


def test_assign_finds_the_training_columns(starmeans):
    training = save("id,a,b,c\n" + numbered("{},"))
    model = starmeans("kmeans", training, "--columns", "a,c", "-k", 2, "-o", "model").result
    shuffled = "c,note,a\n" + "".join(f"{c},x,{a}\n" for a, _, c in ROWS)
    for text in [shuffled, "".join(f"{a},{c}\n" for a, _, c in ROWS)]:
        run = starmeans("assign", save(text), "--model", "model", "-o", "out", "--force")
        assert np.array_equal(run.result.distances, model.distances)
    lacking = save("a,b\n1,2\n")
    assert "no column 'c'" in starmeans.fails("assign", lacking, "--model", "model", "-o", "no")


def test_assign_does_not_undo_an_order_given_by_numbers(starmeans):
    words = ("--model", "model", "-o", "out", "--force")
    training = ("kmeans", "plain.csv", "-k", 2, "-o", "model", "--force")
    Path("plain.csv").write_text("1,20\n2,10\n9,90\n")
    Path("named.csv").write_text("a,b\n1,20\n2,10\n9,90\n")
    distances = starmeans(*training).result.distances
    assert np.array_equal(starmeans("assign", "named.csv", *words).result.distances, distances)
    starmeans(*training, "--columns", "1,0")
    assert "--columns in the model's order" in starmeans.fails("assign", "named.csv", *words)
    run = starmeans("assign", "named.csv", "--columns", "1,0", *words)
    assert np.array_equal(run.result.distances, distances)


def test_unnamed_columns_are_not_matched_with_reordered_ones(starmeans):
    training = ("kmeans", save(CLEAN), "-k", 2, "--force", "-o", "model")
    distances = starmeans(*training, "--columns", "c,a,b").result.distances
    starmeans(*training, "--init", "model")
    np.save("ordered.npy", np.array(ROWS)[:, [2, 0, 1]])
    words = ("--model", "model", "--force", "-o", "out")
    for name, order in ((save(BODY, "bare.csv"), "2,0,1"), ("ordered.npy", "0-")):
        assert "--columns in the model's order" in starmeans.fails("assign", name, *words)
        run = starmeans("assign", name, "--columns", order, *words)
        assert np.array_equal(run.result.distances, distances)


def test_a_row_that_could_be_a_models_column_numbers_is_asked_about(starmeans):
    starmeans("kmeans", save(FORMS["numbers for headings"]), "-k", 2, "-o", "model")
    counts = save("2,1,0\n9,0,1\n", "counts.csv")
    assert "--header" in starmeans.fails("assign", counts, "--model", "model", "-o", "out")
    assert len(read(starmeans, "t.csv", counts)[0]) == len(ROWS) + 2


def test_pandas_index_is_reached_beside_numbered_columns(starmeans):
    words = ("kmeans", save(",0,1,2\n" + numbered("n{},")), "-k", 2, "-o", "out")
    assert "--id-column 'Unnamed: 0'" in starmeans.fails(*words, "--id-column", 0)
    result = starmeans(*words, "--id-column", "Unnamed: 0").result
    assert [line["id"] for line in result.table("labels.csv")] == ["n0", "n1", "n2", "n3"]


@pytest.mark.parametrize("names", [("2019", "2020", "2021"), ("400.5", "410.5", "420.5")])
def test_headings_that_are_numbers_are_matched_like_any_others(starmeans, names):
    first, second, third = names
    training = save(f"{first},{second},{third}\n" + BODY)
    model = starmeans("kmeans", training, "--header", "yes", "-k", 2, "-o", "model").result
    turned = f"{third},{first},{second}\n" + "".join(f"{c},{a},{b}\n" for a, b, c in ROWS)
    words = ("--model", "model", "-o", "out", "--force")
    for name in training, save(turned, "turned.csv"), save(BODY, "bare.csv"):
        assert np.array_equal(starmeans("assign", name, *words).result.distances, model.distances)
    later = save(f"{second},{third},2022\n" + BODY, "later.csv")
    assert f"no column '{first}'" in starmeans.fails("assign", later, "--header", "yes", *words)


def test_a_shard_with_its_years_in_another_order_is_refused(starmeans):
    shards = save("2019,2020\n1.5,9.5\n"), save("2020,2019\n9.5,1.5\n", "u.csv")
    assert "need the same header" in starmeans.fails("convert", *shards, "-o", "t.npy")


@pytest.mark.parametrize("delimiter", "\t,")
def test_assign_knows_a_table_by_the_models_text_column(starmeans, delimiter):
    text = "key,title,note\nk1,red apple,blue car\nk2,blue car,red apple\n"
    name = save(text.replace(",", delimiter), "t.txt")
    labels = starmeans("kmeans", name, "--text-column", "title", "-k", 2, "-o", "m").result.labels
    for new in name, save("red apple\nblue car\n", "lines.txt"):
        run = starmeans("assign", new, "--model", "m", "-o", "out", "--force")
        assert np.array_equal(run.result.labels, labels)
    prose = save("apple\nname, title, and car\nblue car\n", "prose.txt")
    assert len(starmeans("assign", prose, "--model", "m", "-o", "prose").result.labels) == 3


def test_many_columns_are_found_in_any_order_and_case(starmeans):
    values = np.random.default_rng(0).integers(99, size=(6, 3000))
    names = np.array([f"Gene_{column}" for column in range(values.shape[1])])
    order = np.random.default_rng(0).permutation(len(names))
    for name, headings, rows in [
        ("t.csv", names, values),
        ("mixed.csv", np.char.lower(names[order]), values[:, order]),
    ]:
        np.savetxt(name, rows, "%d", ",", header=",".join(headings), comments="")
    model = starmeans("kmeans", "t.csv", "-k", 2, "-o", "model").result
    result = starmeans("assign", "mixed.csv", "--model", "model", "-o", "out").result
    assert np.array_equal(result.distances, model.distances)
    assert np.array_equal(read(starmeans, "mixed.csv", "--columns", ",".join(names))[0], values)


def test_a_heading_with_a_comma_is_named_exactly(starmeans):
    name = save('A,B,"a,b"\n1,2,30\n')
    assert read(starmeans, name, "--columns", "A,B")[0].tolist() == [[1, 2]]
    assert read(starmeans, name, "--columns", "a,b")[0].tolist() == [[30]]
