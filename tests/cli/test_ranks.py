"""Under mpirun: every command, the ranks' budgets, balancing, failures and the accounts."""

import gzip
import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import MEBIBYTE, PATIENCE_SECONDS, sanitized
from samples import blobs, children, documents, folder_listing, term_counts


def on_rank(rank, command):
    """A wrapper that first runs a shell command on one rank."""
    return ("sh", "-c", f'[ "$OMPI_COMM_WORLD_RANK" != {rank} ] || {command}; exec "$@"', "sh")


def output_of(run):
    return run.result.files if run.result.path.is_dir() else run.result.path.read_bytes()


def assert_as_alone(starmeans, words, *options, **how):
    """Runs a command alone, and then with the options under mpirun."""
    suffix = ".csv" if words[0] == "pairs" else ""
    alone = starmeans(*words, "--force", "-o", f"alone{suffix}", stdin=how.get("stdin", b""))
    run = starmeans(*words, "--memory", "32M", *options, "--force", "-o", f"out{suffix}", **how)
    assert output_of(alone)
    assert output_of(run) == output_of(alone)
    return run


def table():
    values = np.load(blobs(rows=900, columns=4))
    lines = [f"r{row}," + ",".join(map(str, cells)) for row, cells in enumerate(values)]
    lines[7] = "r7,1,,2,3"
    Path("table.csv").write_text("\n".join(["name,a,b,c,d", *lines, ""]))
    return "table.csv"


def rows_by_scan(summary):
    """For each iteration, the rows of each rank."""
    rows = [entry["rows"] for entry in summary["passes"] if entry["name"] == "iteration"]
    return np.reshape(rows, (-1, summary["ranks"]))


@pytest.mark.parametrize("ranks", [1, 2, 3, 5, 8])
def test_assign_and_pairs(starmeans, ranks):
    balance = ("--balance", "on" if ranks % 2 else "off")
    starmeans("kmeans", blobs(), "-k", 7, "-o", "model")
    assign = ("assign", blobs("new.npy", rows=5003), "--model", "model")
    assert_as_alone(starmeans, assign, *balance, ranks=ranks)
    rows = term_counts() if ranks % 2 else "rows.npy"
    assert_as_alone(starmeans, ("pairs", rows, "--threshold", 0.4), *balance, ranks=ranks)


def test_more_ranks_than_rows(starmeans):
    rows = blobs(rows=3, count=2)
    starmeans("kmeans", rows, "-k", 2, "-o", "model")
    assert_as_alone(starmeans, ("kmeans", rows, "-k", 3), ranks=8)
    assert_as_alone(starmeans, ("assign", rows, "--model", "model"), ranks=5)
    assert_as_alone(starmeans, ("star", documents(rows=3, topics=1), "--threshold", 0.1), ranks=5)
    assert_as_alone(starmeans, ("pairs", rows, "--threshold", 0.1), ranks=5)


def test_tables(starmeans):
    words = (table(), "--id-column", "name")
    assert_as_alone(starmeans, ("kmeans", *words, "-k", 5, "--standardize"), ranks=3)
    assert_as_alone(starmeans, ("star", *words, "--metric", "gower", "--threshold", 0.9), ranks=2)


def test_standard_input(starmeans):
    text = Path(documents(rows=3000)).read_bytes()
    assert_as_alone(starmeans, ("star", "-"), stdin=text, ranks=3)
    assert_as_alone(starmeans, ("kmeans", "-", "-k", 4), stdin=Path(blobs()).read_bytes(), ranks=2)


def test_weights_and_a_start_that_only_rank_0_has(starmeans):
    rows = Path(blobs()).resolve()
    np.save("weights.npy", np.random.default_rng(3).integers(4, size=600) / 3)
    np.save("start.npy", np.load(rows)[[0, 0, 1, 2, 3]])  # the twin leaves a cluster to refill
    Path("elsewhere").mkdir()
    words = ("kmeans", rows, "-k", 5, "--weights", "weights.npy", "--init", "start.npy")
    assert_as_alone(starmeans, words, ranks=3, wrapper=on_rank(2, "cd elsewhere"))


def test_samples_and_restarts(starmeans):
    words = ("kmeans", blobs(rows=4000), "-k", 9, "--sample", 700, "--n-init", 2)
    assert_as_alone(starmeans, words, ranks=3)


def test_a_full_budget_holds_on_each_rank(starmeans):
    """The fixture holds each rank to --memory; these jobs would use more."""
    kmeans = (
        "kmeans",
        blobs(rows=10_000_000, columns=2),
        "-k",
        4,
        "--init",
        "random",
        "--max-iter",
        1,
    )
    star = ("star", term_counts(rows=4000, topics=1), "--threshold", 0.2)
    for words in kmeans, star:
        run = assert_as_alone(starmeans, words, ranks=2)
        assert sanitized() or run.peak_bytes > 22 * MEBIBYTE


@pytest.mark.parametrize("balance", ["on", "off"])
def test_rows_move_with_their_labels_if_ranks_are_unequal(starmeans, balance):
    """Small reads and the portable kernel make rank 1 slower than the others."""
    rows = blobs(rows=120_000, columns=64, count=20, spread=0.3)
    words = ("kmeans", rows, "-k", 128, "--init", "random", "--tol", 0, "--max-iter", 5)
    slow = on_rank(1, 'set -- "$@" --readahead 4K; export STARMEANS_KERNEL=portable')
    run = assert_as_alone(starmeans, words, "--balance", balance, ranks=3, wrapper=slow)
    scans = rows_by_scan(run.result.summary)
    assert (scans.sum(axis=1) == 120_000).all()
    assert np.ptp(scans[0]) <= 1
    assert (scans != scans[0]).any() == (balance == "on")


def test_the_summary_accounts_for_each_rank_and_pass(starmeans):
    summary = starmeans("kmeans", blobs(rows=9000), "-k", 4, "-o", "out", ranks=3).result.summary
    passes = summary["passes"]
    assert [entry["rank"] for entry in passes] == [0, 1, 2] * (len(passes) // 3)
    assert rows_by_scan(summary).sum(axis=1).tolist() == [9000] * (summary["iterations"] + 1)
    for entry in (entry for entry in passes if entry["name"] == "iteration"):
        assert entry["compute_seconds"] > 0 and entry["communication_seconds"] > 0
        assert entry["io_seconds"] >= 0
        assert entry["message_bytes"] > entry["messages"] > 0


def test_the_join_is_divided_among_the_ranks(starmeans):
    words = ("star", term_counts(rows=12_000, topics=150), "--threshold", 0.45, "--threads", 1)
    run = assert_as_alone(starmeans, words, ranks=3)
    passes = run.result.summary["passes"]
    candidates = [entry["rows"] for entry in passes if entry["name"] == "verify"][-3:]
    assert max(candidates) < sum(candidates) / 2


def test_ranks_on_a_host_share_its_cores(starmeans):
    words = ("kmeans", blobs(rows=100_000, columns=16), "-k", 50, "--max-iter", 1, "-o", "out")
    threads = starmeans(*words, ranks=3).result.summary["threads"]
    assert threads <= max(os.cpu_count() // 3, 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda rows: rows[1:], "size"), (lambda rows: rows.reshape(-1, 10), "content")],
)
def test_copies_of_another_size_or_header_are_refused(starmeans, change, cause):
    starmeans("kmeans", blobs(), "-k", 3, "-o", "model")
    Path("elsewhere").mkdir()
    np.save("elsewhere/rows.npy", change(np.load("rows.npy")))
    words = ("assign", "rows.npy", "--model", "model", "-o", "out")
    error = starmeans.fails(*words, ranks=2, wrapper=on_rank(1, "cd elsewhere"))
    assert f"rows.npy: the ranks' copies differ in {cause}" in error


def test_a_bad_row_on_the_last_rank_ends_all(starmeans):
    values = np.load(blobs())
    values[590, 1] = np.inf
    np.save("rows.npy", values)
    error = starmeans.fails("kmeans", "rows.npy", "-k", 3, "-o", "out", ranks=3)
    assert error.startswith("starmeans: rank 2: rows.npy") and "590" in error
    assert folder_listing() == ["rows.npy"]


def test_a_killed_rank_ends_all(starmeans):
    """Rank 0 waits for input that never comes, and the others wait for rank 0."""
    launcher = starmeans.start("kmeans", "-", "-k", 2, "-o", "out", ranks=3)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not Path("out.partial").exists():
        assert launcher.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)
    ranks = children(launcher)
    assert len(ranks) == 3
    os.kill(ranks[-1], signal.SIGKILL)
    assert launcher.wait(PATIENCE_SECONDS) != 0
    assert b"rank 2" in launcher.stderr.read()
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("extra", "named"),
    [("--seed 5", "--seed"), ("--standardize", "--standardize"), ("rows.npy", "their inputs")],
)
def test_ranks_with_different_calls_are_refused(starmeans, extra, named):
    wrapper = on_rank(1, f'set -- "$@" {extra}')
    words = ("kmeans", blobs(), "-k", 3, "-o", "out")
    assert f"differ in {named}" in starmeans.fails(*words, ranks=2, wrapper=wrapper, status=2)


def test_but_their_means_may_differ(starmeans):
    wrapper = on_rank(1, 'set -- "$@" --io mmap --threads 1 --tmp . --quiet')
    assert_as_alone(starmeans, ("kmeans", blobs(), "-k", 3), ranks=2, wrapper=wrapper)


def test_shards_that_rank_0_alone_has_in_place(starmeans):
    """An empty packed shard has it send the rows, which the others then hold in one piece."""
    empty = blobs("empty.npy", rows=0, columns=4)
    Path("empty.npy.gz").write_bytes(gzip.compress(Path(empty).read_bytes()))
    shards = blobs("a.npy", columns=4), blobs("b.npy", rows=50, columns=4)
    assert_as_alone(starmeans, ("kmeans", *shards, "empty.npy.gz", "-k", 3), ranks=2)
    starmeans("kmeans", table(), "--id-column", "name", "-k", 3, "-o", "model")
    assert_as_alone(starmeans, ("assign", *shards, "--model", "model"), ranks=2)


def test_an_option_is_checked_against_the_format_of_the_shards(starmeans):
    words = ("kmeans", blobs(), "-k", 3, "--dtype", "uint8", "-o", "out")
    assert "the format is npy" in starmeans.fails(*words, ranks=2, status=2)


def test_a_refusal_names_a_budget_for_all_the_ranks(starmeans):
    words = ("kmeans", blobs(rows=1500, columns=1000), "-k", 300, "--max-iter", 1, "--n-init", 2)
    words += ("--sample", 700, "--io", "memory", "-o", "out", "--memory")
    error = starmeans.fails(*words, "17M", ranks=4)
    starmeans(*words, re.search(r"--memory (\d+M)", error)[1], ranks=4)
