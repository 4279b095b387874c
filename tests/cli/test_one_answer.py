"""Result files are the same bytes for any budget, backend, threads, kernel and ranks."""

from pathlib import Path

import pytest
from confine import refuse_io_uring
from conftest import Program
from samples import blobs, documents, term_counts

JOBS = {
    "kmeans": ("kmeans", "rows.npy", "-k", 20, "--max-iter", 6),
    "sparse kmeans": ("kmeans", "counts.npz", "-k", 9, "--max-iter", 4, "--metric", "cosine"),
    "star": ("star", "counts.npz", "--threshold", 0.45, "--weighting", "tfidf"),
    "dense star": ("star", "few.npy", "--threshold", 0.8),
    "text star": ("star", "documents.txt", "--threshold", "0.3,0.5"),
}

WAYS = [
    "--memory 8M --threads 2",
    "--memory 8M --threads 5 --io mmap",
    "--memory 9M --threads 3 --io uring",
    "--memory 1G --threads 4 --io memory",
    "--memory 16M --io read --readahead 4K --evict",
    "--memory 64M --io uring --readahead 12K --direct",
    "--memory 12M --io read --direct --threads 1",
]


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    """The inputs, and each job's plain result, made when first asked for."""
    folder = tmp_path_factory.mktemp("inputs")
    blobs(folder / "rows.npy", rows=50_000, columns=23, count=12, spread=0.7)
    blobs(folder / "few.npy", rows=1500, columns=19, count=30, spread=1.5)
    term_counts(folder / "counts.npz", rows=12_000, topics=150)
    documents(folder / "documents.txt", rows=1500, topics=20)
    results = {}

    def reference(job):
        command, name, *options = JOBS[job]
        words = (command, folder / name, *options)
        if job not in results:
            plain = ("--memory", "1G", "--threads", 1, "-o", folder / job)
            results[job] = Program()(*words, *plain).result
        return words, results[job]

    return reference


def assert_same(result, reference):
    assert result.files.keys() == reference.files.keys()
    assert [name for name, data in result.files.items() if data != reference.files[name]] == []
    assert result.summary["digest"] == reference.summary["digest"]


def skip_if_refused(run, *causes):
    if run.status != 0 and any(cause in run.stderr for cause in causes):
        pytest.skip(run.stderr)
    assert run.status == 0, run.stderr


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("job", JOBS)
def test_budgets_backends_and_threads(starmeans, references, job, way):
    words, reference = references(job)
    run = starmeans.run(*words, *way.split(), "-o", "out")
    skip_if_refused(run, "io_uring is not available", "bypass the page cache")
    run.assert_within(way.split()[1])
    assert_same(run.result, reference)
    assert run.result.summary["io"] in way or "--io" not in way


@pytest.mark.parametrize("kernel", ["portable", "avx2", "avx512", "neon"])
@pytest.mark.parametrize("job", JOBS)
def test_kernels(starmeans, references, job, kernel):
    words, reference = references(job)
    env = {"STARMEANS_KERNEL": kernel, "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-AVX2"}
    run = starmeans.run(*words, "-o", "out", env=env)
    skip_if_refused(run, "this CPU has no kernel")
    assert run.result.summary["kernel"] == kernel
    assert_same(run.result, reference)


@pytest.mark.parametrize(
    ("ranks", "balance"), [(1, "on"), (2, "off"), (3, "on"), (5, "off"), (8, "on")]
)
@pytest.mark.parametrize("job", ["kmeans", "star"])
def test_ranks(starmeans, references, job, ranks, balance):
    words, reference = references(job)
    run = starmeans(*words, "--memory", "32M", "--balance", balance, "-o", "out", ranks=ranks)
    assert_same(run.result, reference)
    assert run.result.summary["ranks"] == ranks
    assert {entry["rank"] for entry in run.result.summary["passes"]} == set(range(ranks))
    assert run.stderr.count("Found") == run.stdout.count("Wrote") == 1


@pytest.mark.parametrize("job", ["sparse kmeans", "dense star", "text star"])
def test_other_inputs_on_ranks_with_threads(starmeans, references, job):
    words, reference = references(job)
    run = starmeans(*words, "--memory", "32M", "--threads", 2, "-o", "out", ranks=3)
    assert_same(run.result, reference)


def test_without_io_uring_auto_goes_on_and_a_named_backend_is_not_swapped(starmeans, references):
    words, reference = references("kmeans")
    error = starmeans.fails(*words, "--io", "uring", "-o", "out", preexec_fn=refuse_io_uring)
    assert "--io read" in error
    assert not list(Path().iterdir())
    run = starmeans.run(*words, "--direct", "-o", "out", preexec_fn=refuse_io_uring)
    skip_if_refused(run, "bypass the page cache")
    assert run.result.summary["io"] == "read"
    assert_same(run.result, reference)
