"""--memory caps the whole process. Each run of `starmeans` here is held to the budget it names."""

import json
import os
import re
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from conftest import LONG_TESTS, MEBIBYTE, sanitized
from samples import blobs, documents, folder_listing, term_counts

JOBS = {
    "kmeans": lambda: ("kmeans", blobs(rows=40_000), "-k", 4, "-o", "out"),
    "many centers": lambda: (
        *("kmeans", blobs(rows=1200, columns=600), "-k", 1000),
        *("--init", "random", "--max-iter", 1, "-o", "out"),
    ),
    "in memory": lambda: (
        *("kmeans", blobs(rows=40_000, columns=64), "-k", 2, "--io", "memory", "-o", "out"),
    ),
    "star": lambda: ("star", term_counts(rows=20_000, topics=500), "--threshold", 0.5, "-o", "out"),
    "pairs": lambda: ("pairs", blobs(rows=3000), "--threshold", 0.99, "-o", "pairs.csv"),
    "convert": lambda: ("convert", documents(rows=20_000, topics=500), "-o", "counts.npz"),
    "generate": lambda: ("generate", "--rows", 10**5, "--dims", 40, "-k", 9, "-o", "new.npy"),
}


def advised_budget(error):
    return re.search(r"use --memory (\d+M)", error)[1]


@pytest.mark.parametrize("job", JOBS)
def test_a_refusal_names_the_least_budget_and_it_holds(starmeans, job):
    words = (*JOBS[job](), "--threads", 4)
    inputs = folder_listing()
    budget = advised_budget(starmeans.fails(*words, "--memory", "1M"))
    less = f"{int(budget[:-1]) - 1}M"
    assert advised_budget(starmeans.fails(*words, "--memory", less)) == budget
    assert folder_listing() == inputs
    starmeans(*words, "--memory", budget)


def test_a_refusal_comes_within_the_budget(starmeans):
    run = starmeans.run(*JOBS["in memory"](), "--memory", "8M")
    assert "leave out --io memory" in run.stderr
    run.assert_within("8M")


def test_so_does_one_of_more_files_than_the_budget_can_list(starmeans):
    shard = blobs("shard-of-an-export-with-a-long-name-part-000000.npy", rows=2)
    Path("list").write_text(f"{Path(shard).resolve()}\n" * 40_000)
    run = starmeans.run("kmeans", "@list", "-k", 2, "-o", "out", "--memory", "8M")
    assert "use --memory" in run.stderr
    run.assert_within("8M")


def test_weighting_needs_no_scratch_for_unused_columns(starmeans):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (MEBIBYTE, MEBIBYTE))

    places = ([0, 1, 2], [5, 5, 2**24 - 1])
    scipy.sparse.save_npz("hashed.npz", scipy.sparse.csr_matrix((np.ones(3), places)))
    words = ("star", "hashed.npz", "--weighting", "tfidf", "--threshold", 0.5, "-o", "out")
    assert starmeans(*words, preexec_fn=limit).result.clusters == [{0, 1}, {2}]


def test_a_dry_run_gives_the_floor_and_makes_nothing(starmeans):
    words = JOBS["many centers"]()
    text = starmeans(*words, "--dry-run", "--memory", "64M").stdout
    plan = json.loads(starmeans(*words, "--dry-run", "--memory", "64M", "--json").stdout)
    assert folder_listing() == ["rows.npy"]
    floor = advised_budget(starmeans.fails(*words, "--memory", "6M"))
    assert f"Floor: --memory {floor}\n" in text
    assert plan["floor_bytes"] == int(floor[:-1]) * MEBIBYTE
    largest = max(sum(regions.values()) for regions in plan["phases"].values())
    assert 1000 * 600 * 8 < largest <= plan["memory_bytes"] - plan["reserve_bytes"]
    assert all(f"  {region} " in text for regions in plan["phases"].values() for region in regions)


def test_a_dry_run_says_what_it_cannot_know(starmeans):
    assert "shape" in starmeans("star", documents(), "-o", "out", "--dry-run").stdout
    assert "edges" in starmeans("star", blobs(), "-o", "out", "--dry-run").stdout
    assert folder_listing() == ["documents.txt", "rows.npy"]


@pytest.mark.parametrize("backend", ["read", "mmap"])
def test_a_file_many_times_the_budget(starmeans, backend):
    rows = 40_000_000 if LONG_TESTS else 600_000
    starmeans("generate", "--rows", rows, "--dims", 32, "-k", 16, "-o", "rows.npy")
    options = ("--max-iter", 2, "--io", backend, "--memory", "8M")
    run = starmeans("kmeans", "rows.npy", "-k", 16, *options, "-o", "out")
    assert len(run.result.labels) == rows
    assert abs(run.result.summary["peak_rss_bytes"] - run.peak_bytes) < MEBIBYTE or sanitized()
    Path("rows.npy").unlink()


def test_a_tiny_job_touches_little_of_a_large_budget(starmeans):
    starmeans("kmeans", blobs(rows=150), "-k", 3, "-o", "a", "--memory", "4G").assert_within("8M")
    starmeans("star", blobs(rows=150), "-o", "b", "--memory", "4G").assert_within("12M")
    np.savetxt("table.csv", np.load(blobs(rows=150)), delimiter=",")
    starmeans("kmeans", "table.csv", "-k", 3, "-o", "c", "--memory", "4G").assert_within("8M")


def test_long_lists_of_inputs_and_passes_fit(starmeans):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    np.save("0.npy", np.arange(2.0).reshape(2, 1))
    for number in range(1, 5000):
        os.link("0.npy", f"{number}.npy")
    Path("list").write_text("".join(f"{number}.npy\n" for number in range(5000)))
    options = ("--memory", "8M", "--threads", 1)
    run = starmeans("kmeans", "@list", "-k", 2, *options, "-o", "a", preexec_fn=limit_files)
    assert run.result.summary["inputs"][-1] == {"path": "4999.npy", "first_row": 9998, "rows": 2}

    run = starmeans("kmeans", blobs(rows=9), "-k", 2, "--n-init", 4000, *options, "-o", "b")
    assert len(run.result.summary["passes"]) > 8000
    starmeans("assign", "rows.npy", "--model", "b", *options, "-o", "c")


@pytest.mark.skipif(sanitized(), reason="a sanitizer needs a vast address space")
def test_the_defaults_follow_the_limits_of_the_process(starmeans):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (800 * MEBIBYTE, 800 * MEBIBYTE))
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    run = starmeans("kmeans", blobs(rows=40_000), "-k", 4, "-o", "out", preexec_fn=limit)
    assert run.result.summary["memory_bytes"] == 200 * MEBIBYTE
    assert run.result.summary["threads"] == 1


def test_the_defaults_follow_the_control_group(starmeans):
    """The limits are files in a folder that only this process sees."""
    script = """mount -t tmpfs none /sys/fs/cgroup && echo 419430400 > /sys/fs/cgroup/memory.max &&
        echo 50000 100000 > /sys/fs/cgroup/cpu.max && exec "$@" """
    wrapper = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    allowed = subprocess.run([*wrapper, "true"], check=False).returncode == 0
    if not allowed or "0::" not in Path("/proc/self/cgroup").read_text():
        pytest.skip("no mount namespaces, or no cgroup v2")
    summary = starmeans(*JOBS["kmeans"](), wrapper=wrapper).result.summary
    assert (summary["memory_bytes"], summary["threads"]) == (100 * MEBIBYTE, 1)


def test_budgets_under_a_launcher(starmeans):
    words = JOBS["kmeans"]()
    alone = starmeans(*words).result.summary["memory_bytes"]
    shared = starmeans(*words, "--force", ranks=2).result.summary["memory_bytes"]
    assert alone / 2 - MEBIBYTE <= shared <= alone / 2
    budget = advised_budget(starmeans.fails(*words, "--force", "--memory", "8M", ranks=3))
    assert int(budget[:-1]) <= 24
    starmeans(*words, "--force", "--memory", budget, ranks=3)
