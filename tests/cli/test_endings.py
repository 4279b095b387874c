"""However a run ends, its result is whole or absent, and an earlier one survives."""

import os
import resource
import signal
import time
from pathlib import Path

import pytest
from conftest import PATIENCE_SECONDS
from samples import blobs, folder_listing

KMEANS = ("kmeans", "rows.npy", "-o", "out")
ENDLESS = (*KMEANS, "-k", 50, "--n-init", 10**9, "--threads", 1, "--force")


@pytest.fixture
def earlier(starmeans):
    """Makes a result in `out`, and checks afterwards that nothing has changed."""
    blobs(rows=5000)
    result = starmeans(*KMEANS, "-k", 2).result
    before = (result.files, result.summary, folder_listing())
    yield
    assert (result.files, result.summary, folder_listing()) == before


def start_working(starmeans, *words, **how):
    process = starmeans.start(*words, **how)
    assert process.stderr.readline().startswith(b"Found")
    return process


def start_waiting_for_input(starmeans):
    process = starmeans.start("kmeans", "-", "--format", "csv", "-k", 2, "-o", "out", "--force")
    while not Path("out.partial/result").exists():
        assert process.poll() is None
        time.sleep(0.005)
    return process


def last_words(process):
    """Waits, with standard input still open, for a failure."""
    assert process.wait(PATIENCE_SECONDS) == 1
    return process.communicate()[1].decode()


@pytest.mark.usefixtures("earlier")
class TestAnEarlierResultSurvives:
    def test_a_run_without_force(self, starmeans):
        assert "--force" in starmeans.fails(*KMEANS, "-k", 3)

    def test_a_failed_job(self, starmeans):
        starmeans.fails(*KMEANS, "-k", 5001, "--force")

    def test_a_dry_run(self, starmeans):
        starmeans(*KMEANS, "-k", 3, "--force", "--dry-run")

    @pytest.mark.parametrize("words", [(*KMEANS, "-k", 3), ("star", *KMEANS[1:])])
    def test_a_file_that_cannot_grow(self, starmeans, words):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

        assert "cannot write" in starmeans.fails(*words, "--force", preexec_fn=limit)

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
    def test_a_signal(self, starmeans, number):
        process = start_working(
            starmeans, *ENDLESS, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
        )
        process.send_signal(number)
        assert "starmeans: the job was cancelled" in last_words(process)

    def test_a_signal_while_waiting_for_input(self, starmeans):
        process = start_waiting_for_input(starmeans)
        process.terminate()
        assert last_words(process) == "starmeans: the job was cancelled\n"

    def test_a_closed_pipe(self, starmeans):
        reader, writer = os.pipe()
        os.close(reader)
        process = starmeans.start(*KMEANS, "-k", 3, "--force", stdout=writer)
        os.close(writer)
        assert "starmeans: standard output: cannot write: Broken pipe" in last_words(process)

    def test_a_closed_standard_output(self, starmeans):
        process = starmeans.start(*KMEANS, "-k", 3, "--force", preexec_fn=lambda: os.close(1))
        assert "starmeans: standard output: cannot write" in last_words(process)


def test_force_replaces_a_result_and_nothing_else(starmeans):
    blobs()
    starmeans(*KMEANS, "-k", 2, "--csv")
    result = starmeans(*KMEANS, "-k", 3, "--force").result
    assert len(result.centers) == 3
    assert "labels.csv" not in result.files
    Path("out/thesis.txt").write_text("years of work")
    assert "thesis.txt" in starmeans.fails(*KMEANS, "-k", 4, "--force")
    assert Path("out/thesis.txt").read_text() == "years of work"


def test_an_output_file_is_replaced_only_with_force(starmeans):
    Path("copy.npy").write_text("kept")
    assert "--force" in starmeans.fails("convert", blobs(), "-o", "copy.npy")
    assert Path("copy.npy").read_text() == "kept"
    starmeans("convert", "rows.npy", "-o", "copy.npy", "--force")
    assert Path("copy.npy").read_bytes().startswith(b"\x93NUMPY")
    assert folder_listing() == ["copy.npy", "rows.npy"]


@pytest.mark.parametrize(
    "place", [("-o", "absent/out"), ("-o", "rows.npy/out"), ("-o", "out", "--tmp", "absent")]
)
def test_an_unwritable_place_is_found_before_the_input_is_read(starmeans, place):
    blobs()
    process = starmeans.start("kmeans", "-", "-k", 2, *place)
    assert place[-1] in last_words(process)
    assert folder_listing() == ["rows.npy"]


def test_two_runs_cannot_share_a_folder(starmeans):
    first = start_waiting_for_input(starmeans)
    assert "another" in starmeans.fails("kmeans", blobs(), "-k", 3, "-o", "out", "--force")
    first.communicate(b"1,1\n2,2\n9,9\n", PATIENCE_SECONDS)
    assert first.returncode == 0
    assert len(Path("out/labels.csv").read_text().splitlines()) == 4


def test_a_killed_run_leaves_no_result_and_blocks_no_other(starmeans):
    blobs(rows=5000)
    process = start_working(starmeans, *ENDLESS)
    process.kill()
    process.communicate()
    assert not Path("out").exists()
    starmeans(*KMEANS, "-k", 2)
    assert not Path("out.partial").exists()


@pytest.mark.parametrize("backend", ["read", "mmap"])
def test_an_input_that_shrinks_is_an_error(starmeans, backend):
    blobs(rows=5000)
    process = start_working(starmeans, *ENDLESS, "--io", backend)
    os.truncate("rows.npy", 128)
    assert "rows.npy" in last_words(process)
    assert folder_listing() == ["rows.npy"]


@pytest.mark.parametrize("backend", ["read", "mmap", "auto", "memory"])
@pytest.mark.parametrize("change", ["truncate", "rewrite", "replace"])
def test_so_is_one_that_changes_after_its_last_read(starmeans, backend, change):
    """The job opens the pipe of its rows once it has read the weights."""
    weights = Path("weights.csv")
    weights.write_text("1\n2\n9\n")
    os.utime(weights, (0, 0))  # the file system's clock may not tick before the change
    os.mkfifo("rows.csv")
    words = ("kmeans", "rows.csv", "--weights", weights, "-k", 2, "--io", backend, "-o", "out")
    process = starmeans.start(*words)
    with Path("rows.csv").open("w") as rows:
        if change == "replace":
            weights.unlink()
        weights.write_text("1\n" if change == "truncate" else "1\n2\n8\n")
        rows.write("x,y\n1,1\n2,2\n9,9\n")
    assert "starmeans: weights.csv: it was changed during the run" in last_words(process)
    assert folder_listing() == ["rows.csv", "weights.csv"]


@pytest.mark.parametrize("words", [("kmeans", "-k", 3), ("star", "--threshold", 0.9)])
def test_a_finished_run_leaves_no_scratch(starmeans, words):
    Path("scratch").mkdir()
    eager = {"STARMEANS_CHECKPOINT_ALWAYS": "1"}
    starmeans(*words, blobs(), "--tmp", "scratch", "-o", "out", env=eager)
    outside = [name for name in folder_listing() if not name.startswith("out/")]
    assert outside == ["out", "rows.npy", "scratch"]
    assert not list(Path("out").glob("*checkpoint*"))


def test_a_fault_in_a_mapped_page_is_an_error(starmeans):
    def truncate_under_a_run():
        blobs(rows=20_000, columns=64)
        process = start_working(starmeans, *ENDLESS, "--io", "mmap")
        while "rows.npy" not in Path(f"/proc/{process.pid}/maps").read_text():
            assert process.poll() is None
        os.truncate("rows.npy", 128)
        return last_words(process)

    # The job may instead find the file short as it maps the next window.
    assert any("rows.npy: cannot read a mapped page" in truncate_under_a_run() for _ in range(50))
    assert folder_listing() == ["rows.npy"]
