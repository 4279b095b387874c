"""Many files as one data set, inside the budget, on one rank or several, and for a model."""

import gzip
import json
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from matrices import assert_same, counts, dense, npy_bytes, refusal, sparse, vecs_bytes, write

ROWS = np.random.default_rng(0).integers(0, 100, (211, 6)).astype("f4")
BACKENDS = ["read", "mmap", "auto", "memory"]


def write_shards(rows=ROWS, cuts=(1, 1, 30, 77, 78, 150)):
    shards = np.split(rows, cuts)
    return [write(f"in/{number:04}.npy", npy_bytes(part)) for number, part in enumerate(shards)]


def write_list(paths, name="list"):
    return "@" + str(write(name, "\ufeff" + "".join(f"{path}\r\n" for path in paths) + "\r\n"))


def kmeans(starmeans, *arguments, **how):
    return starmeans("kmeans", *arguments, "-k", 4, "-o", "out", "--force", **how).result


@pytest.mark.parametrize("backend", BACKENDS)
def test_shards_by_name_list_or_folder(starmeans, backend):
    paths = write_shards()
    write("in/.hidden", "not data")
    write("in/_SUCCESS", "")
    for inputs in paths, [write_list(paths)], ["in"], [paths[0], write_list(paths[1:], "rest")]:
        np.testing.assert_array_equal(dense(starmeans, *inputs, "--io", backend), ROWS)


def test_shards_give_the_bytes_of_one_file(starmeans):
    whole = kmeans(starmeans, write("all.npy", npy_bytes(ROWS))).files
    result = kmeans(starmeans, *write_shards())
    assert result.files == whole
    assert [entry["rows"] for entry in result.summary["inputs"]] == [1, 0, 29, 47, 1, 72, 61]


def test_shards_of_mixed_types_and_formats(starmeans):
    parts = np.split(ROWS.astype("f8"), [20, 50, 90, 140])
    parts[3] += 1e-9
    paths = [
        write("a.npy", npy_bytes(parts[0].astype("u1"))),
        write("b.bvecs", vecs_bytes(parts[1].astype("u1"))),
        write("c.npy.gz", gzip.compress(npy_bytes(parts[2].astype("f2")))),
        write("d.npy", npy_bytes(parts[3])),
        "e.npz",
    ]
    sp.save_npz("e.npz", sp.coo_matrix(parts[4].astype("f4")))
    for count, dtype in (2, "u1"), (3, "f4"), (4, "f8"), (5, "f8"):
        rows = dense(starmeans, *paths[:count])
        assert rows.dtype == dtype
        np.testing.assert_array_equal(rows, np.vstack(parts[:count]))


def test_sparse_shards(starmeans):
    parts = [counts(20, 9).astype("f4"), counts(30, 9) / 3, counts(5, 9).astype("f4")]
    for number, part in enumerate(parts):
        sp.save_npz(f"{number}.npz", part)
    assert_same(sparse(starmeans, "0.npz", "1.npz", "2.npz", "--io", "memory"), sp.vstack(parts))
    paths = write("a.svm", "1 1:5\n"), write("b.svm", "1 0:2 3:4\n")
    np.testing.assert_array_equal(dense(starmeans, *paths), [[0, 5, 0, 0], [2, 0, 0, 4]])


def test_shards_that_do_not_go_together(starmeans):
    first = write("a.npy", npy_bytes(ROWS))
    assert "b.npy: it has 5 columns" in refusal(
        starmeans, first, write("b.npy", npy_bytes(ROWS[:, 1:]))
    )
    assert "b.svm: its format is svmlight" in refusal(starmeans, first, write("b.svm", "1 1:1"))
    assert "absent.npy" in refusal(starmeans, write_list([first, "absent.npy"]))
    assert "no files" in refusal(starmeans, write_list([]))
    Path("hollow").mkdir()
    assert "no files" in refusal(starmeans, "hollow")


def test_5000_shards_with_1024_descriptors(starmeans):
    rows = np.arange(20000, dtype="f4").reshape(-1, 2)
    listed = write_list(write_shards(rows, 5000))

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    for inputs in listed, "in":
        found = dense(starmeans, inputs, "--memory", "8M", preexec_fn=limit)
        np.testing.assert_array_equal(found, rows)


def test_unsorted_entries_beyond_the_budget(starmeans):
    matrix = counts(20000, 3000, 0.01).astype("f4")
    sp.save_npz("a.npz", matrix.tocsc(), compressed=False)
    assert_same(sparse(starmeans, "a.npz", "--memory", "8M"), matrix)
    small = Path("converted.npz").read_bytes()
    sparse(starmeans, "a.npz", "--memory", "1G")
    assert Path("converted.npz").read_bytes() == small


def test_rows_that_do_not_fit_in_memory(starmeans):
    np.save("a.npy", np.ones((2000, 1000)))
    budget = refusal(starmeans, "a.npy", "--io", "memory", "--memory", "8M").split("--memory ")[1]
    assert dense(starmeans, "a.npy", "--io", "memory", "--memory", budget.split(",")[0]).all()


def test_dry_runs_read_the_shape(starmeans):
    sp.save_npz("a.npz", counts(211, 6))
    write("a.npy.gz", gzip.compress(npy_bytes(np.asfortranarray(ROWS))))
    write("a.mat", "211 6 500\n")
    for inputs in write_shards(), ["a.npz"], ["a.npy.gz"], ["a.mat", "--weighting", "tfidf"]:
        plan = json.loads(
            starmeans("convert", *inputs, "-o", "b.npy", "--dry-run", "--json").stdout
        )
        assert (plan["rows"], plan["columns"]) == ROWS.shape
    assert not Path("b.npy").exists()


def assign(starmeans, *arguments, **how):
    return starmeans("assign", *arguments, "--model", "out", "-o", "new", "--force", **how).result


@pytest.mark.parametrize("weighting", ["none", "tf", "tfidf"])
def test_new_rows_are_weighted_as_the_training_rows(starmeans, weighting):
    matrix = counts(80, 20)
    sp.save_npz("a.npz", matrix)
    sp.save_npz("b.npz", matrix[:9])
    trained = kmeans(starmeans, "a.npz", "--weighting", weighting)
    np.testing.assert_array_equal(assign(starmeans, "b.npz").distances, trained.distances[:9])


def test_new_svmlight_rows_keep_their_columns(starmeans):
    trained = kmeans(starmeans, write("a.svm", "1 1:9\n1 0:1\n1 2:3\n1 3:7\n1 1:8\n"))
    assert assign(starmeans, write("b.svm", "1 1:9\n")).distances == trained.distances[:1]
    arguments = "assign", write("c.svm", "1 4:9\n"), "--model", "out", "-o", "other"
    assert "5 columns" in starmeans.fails(*arguments)


def test_svmlight_indices_are_not_guessed_for_a_model_of_another_format(starmeans):
    np.save("rows.npy", np.eye(4) * [1, 2, 3, 4])
    trained = kmeans(starmeans, "rows.npy")
    arguments = "assign", write("either.svm", "1 2:3\n"), "--model", "out", "-o", "other"
    assert "0:0 to any row for the first, or 4:0" in starmeans.fails(*arguments)
    for text in "1 0:0 2:3\n", "1 3:3 4:0\n":
        shutil.rmtree("other", ignore_errors=True)
        result = starmeans("assign", write("sure.svm", text), *arguments[2:]).result
        assert (result.labels[0], result.distances[0]) == (trained.labels[2], 0)


def on_hosts(*folders):
    """Starts each rank in a folder of its own, which holds those of the shards."""
    paths = write_shards()
    for rank, numbers in enumerate(folders):
        Path(f"host{rank}/in").mkdir(parents=True)
        for number in numbers:
            shutil.copy(paths[number], f"host{rank}/in")
    write("host0/list", "".join(f"{path}\n" for path in paths))
    script = 'cd "host$OMPI_COMM_WORLD_RANK" && exec "$@"'
    return {"ranks": len(folders), "wrapper": ["sh", "-c", script, "sh"]}


def test_ranks_hold_some_of_the_shards(starmeans):
    hosts = on_hosts([2, 3], [0, 1, 3, 6], [4, 5, 6])
    wanted = kmeans(starmeans, "in").files
    arguments = "kmeans", "@list", "-k", 4, "-o", Path("shared").resolve()
    assert starmeans(*arguments, **hosts).result.files == wanted

    write("host2/in/0006.npy", npy_bytes(ROWS[150:] + 1))
    assert (
        "0006.npy: the ranks' copies differ" in starmeans.run(*arguments, "--force", **hosts).stderr
    )
    Path("host2/in/0004.npy").unlink()
    assert "0004.npy: no rank has" in starmeans.run(*arguments, "--force", **hosts).stderr


def test_rank_0_sends_what_it_imports(starmeans):
    hosts = on_hosts([], [])
    sp.save_npz("host0/a.npz", counts(300, 40))
    write("host0/a.npy.gz", gzip.compress(npy_bytes(ROWS)))
    write("host1/a.npy.gz", gzip.compress(npy_bytes(ROWS))[:50])
    for name in "a.npz", "a.npy.gz":
        wanted = kmeans(starmeans, f"host0/{name}").files
        arguments = "kmeans", name, "-k", 4, "-o", Path("shared").resolve(), "--force"
        assert starmeans(*arguments, **hosts).result.files == wanted


def test_blanks_after_a_listed_path_are_ignored(starmeans):
    np.save("two rows.npy", np.eye(2))
    Path("list").write_text("two rows.npy \n \t\ntwo rows.npy\t\r\n")
    assert starmeans("kmeans", "@list", "-k", 2, "-o", "out").result.summary["rows"] == 4


def test_shards_of_numbers_with_no_telling_names_are_no_documents(starmeans):
    write("in/part-00000", "")
    write("in/part-00001", "1.5,2\n3,4.5\n5.5,2\n")
    assert "--format csv" in starmeans.fails("convert", "in", "-o", "rows.npy")
    assert dense(starmeans, "in", "--format", "csv").tolist() == [[1.5, 2], [3, 4.5], [5.5, 2]]
    assert sparse(starmeans, "in", "--format", "documents").shape[0] == 2
    assert sparse(starmeans, "in", "--ngrams", 2).shape[0] == 2
    write("in/notes", "Shopping list\nTotal 12 50\n")
    assert sparse(starmeans, "in").shape[0] == 3
