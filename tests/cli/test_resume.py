"""A run that is resumed gives the bytes of an unbroken one, or is refused."""

import contextlib
import ctypes
import os
import random
import re
import resource
import select
import signal
import struct
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from conftest import LONG_TESTS, PATIENCE_SECONDS
from samples import blobs, children, documents, term_counts

ALWAYS = {"STARMEANS_CHECKPOINT_ALWAYS": "1", "OMPI_MCA_odls_base_sigkill_timeout": "0"}
CHECKPOINT = Path("out.partial/checkpoint")
MOMENTS = 100 if LONG_TESTS else 16
HEAD_BYTES = 192
STATE = 40  # its offset in the head

KMEANS = ("kmeans", "rows.npy", "-k", 20)
STAR = ("star", "rows.npy", "--threshold", 0.9)
JOBS = {
    "lloyd": (*KMEANS, "--tol", 0.002),
    "restarts": (*KMEANS, "--n-init", 3, "--max-iter", 8, "--standardize", "--sample", 2000),
    "refills": (*KMEANS, "--init", "start.npy", "--weights", "weights.npy"),
    "sparse": ("kmeans", "counts.npz", "-k", 20, "--metric", "cosine", "--n-init", 2),
    "star": STAR,
    "gower": ("star", "rows.npy", "--metric", "gower", "--threshold", "0.95,0.96"),
    "short texts": ("star", "short.txt", "--threshold", 0.7),
    "long rows": ("star", "long.npz", "--threshold", 0.3),
}
MEANS = [(), ("--memory", "32M", "--threads", 1), ("--io", "mmap"), ("--readahead", "4K")]


@pytest.fixture(autouse=True)
def _inputs(starmeans):
    blobs(rows=3000, columns=8, spread=0.5)
    term_counts(rows=2000)
    term_counts("long.npz", rows=600, topics=30, length=60)
    documents("short.txt", rows=2000, topics=40, length=4)
    np.save("start.npy", np.full((20, 8), 50.0))
    np.save("weights.npy", np.arange(3000.0) % 3)


def outcome(result):
    facts = result.summary if (result.path / "summary.json").exists() else {}
    return result.files, [facts.get(key) for key in ("iterations", "converged", "inertia", "edges")]


def fill_output():
    os.dup2(os.open("/dev/full", os.O_WRONLY), 1)


def interrupt(starmeans, *words, output="out"):
    """Fails a run at its very end, which leaves the last checkpoint."""
    starmeans.fails(*words, "-o", output, env=ALWAYS, preexec_fn=fill_output)
    assert Path(f"{output}.partial/checkpoint").exists()


def resume(starmeans, *words, **how):
    run = starmeans(*words, "-o", "out", "--resume", **how)
    assert "resuming" in run.stderr
    assert not Path("out.partial").exists()
    return outcome(run.result)


def unbroken(starmeans, *words):
    return outcome(starmeans(*words, "-o", "whole").result)


def await_saves(process, count):
    """Returns early if the process ends."""
    seen = set()
    while len(seen) < count and process.poll() is None:
        with contextlib.suppress(FileNotFoundError):
            seen.add(CHECKPOINT.read_bytes()[:HEAD_BYTES])
        time.sleep(0.0002)


def kill(process, ranks, draw):
    """Also waits for the ranks, as one may outlast mpirun and still hold the lock."""
    handles = []
    with contextlib.suppress(OSError, IndexError):  # it has just finished
        handles.extend(map(os.pidfd_open, children(process) if ranks else [process.pid]))
        signal.pidfd_send_signal(draw.choice(handles), signal.SIGKILL)
    process.communicate(timeout=PATIENCE_SECONDS)
    for handle in handles:
        assert select.select([handle], [], [], PATIENCE_SECONDS)[0]
        os.close(handle)


@pytest.mark.parametrize("moment", range(MOMENTS))
def test_a_killed_run_resumes_by_any_means(starmeans, moment):
    draw = random.Random(moment)
    words = list(JOBS.values())[moment % len(JOBS)]
    ranks = 2 if moment // len(JOBS) % 2 else None
    process = starmeans.start(*words, "-o", "out", ranks=ranks, env=os.environ | ALWAYS)
    await_saves(process, draw.randint(1, 6 if words[0] == "star" else 14))
    time.sleep(draw.random() * 0.002)
    kill(process, ranks, draw)
    saved = CHECKPOINT.exists()
    again = (*words, *draw.choice(MEANS), "-o", "out", "--resume", "--force")
    run = starmeans(*again, ranks=draw.choice([None, None, 3]))
    assert ("resuming" if saved else "starts again") in run.stderr
    assert outcome(run.result) == unbroken(starmeans, *words)
    assert not Path("out.partial").exists()


def shares_done():
    return struct.unpack_from("<2Q", CHECKPOINT.read_bytes(), STATE)


def kill_mid_search(starmeans, words, ranks):
    """The search may outrun the signal, and then has another try."""
    for _ in range(50):
        process = starmeans.start(
            *words, "-o", "out", "--force", ranks=ranks, env=os.environ | ALWAYS
        )
        await_saves(process, 2)
        kill(process, ranks, random.Random(0))
        if CHECKPOINT.exists() and 0 < shares_done()[0] < shares_done()[1]:
            return
        CHECKPOINT.unlink(missing_ok=True)
    pytest.fail("no checkpoint was left in the middle of the search")


@pytest.mark.parametrize("job", ["short texts", "long rows", "counts"])
@pytest.mark.parametrize(("before", "after"), [(None, 2), (2, None)])
def test_a_search_of_sparse_rows_goes_on_where_it_was_killed(starmeans, job, before, after):
    words = JOBS.get(job, ("star", "counts.npz", "--metric", "jaccard", "--threshold", 0.4))
    kill_mid_search(starmeans, words, before)
    done, shares = shares_done()
    again = (*words, "--memory", "32M", "-o", "out", "--resume", "--force")
    run = starmeans(*again, ranks=after)
    assert f"resuming with {100 * done // shares}% of the graph" in run.stderr
    joins = [entry for entry in run.result.summary["passes"] if entry["name"] == "join"]
    # The first join is that of the sample.
    assert [entry["number"] for entry in joins if entry["rank"] == 0] == [0, *range(done, shares)]
    assert outcome(run.result) == unbroken(starmeans, *words)


def test_a_budget_too_small_for_the_saved_index_names_one_that_will_do(starmeans):
    random = np.random.default_rng(3)
    columns = random.integers(2**22, size=(20_000, 60))
    columns[1::2, 1:] = columns[::2, 1:]
    places = (np.repeat(np.arange(20_000), 60), columns.ravel())
    matrix = scipy.sparse.csr_matrix((np.ones(columns.size, np.float32), places))
    scipy.sparse.save_npz("wide.npz", matrix, compressed=False)
    words = ("star", "wide.npz", "--threshold", 0.9)
    kill_mid_search(starmeans, (*words, "--memory", "256M", "--threads", 1), None)
    message = starmeans.fails(*words, "--memory", "10M", "-o", "out", "--resume", "--force")
    budget = re.search(r"use --memory (\d+M)", message)[1]
    assert resume(starmeans, *words, "--memory", budget, "--force") == unbroken(starmeans, *words)


@pytest.mark.parametrize("job", ["lloyd", "refills"])
@pytest.mark.parametrize("iteration", [0, 1, 5])
def test_a_higher_max_iter_goes_on(starmeans, job, iteration):
    interrupt(starmeans, *JOBS[job], "--max-iter", iteration)
    assert resume(starmeans, *JOBS[job]) == unbroken(starmeans, *JOBS[job])


@pytest.mark.parametrize(("before", "after"), [(0.02, 0.02), (0.02, 0), (0, 0)])
def test_the_saved_pass_meets_the_new_tolerance(starmeans, before, after):
    interrupt(starmeans, *KMEANS, "--tol", before)
    words = (*KMEANS, "--tol", after)
    assert resume(starmeans, *words) == unbroken(starmeans, *words)


def test_online_resumes_exactly_on_the_same_threads(starmeans):
    words = (*KMEANS, "--algorithm", "online", "--threads", 2)
    interrupt(starmeans, *words, "--max-iter", 3)
    assert resume(starmeans, *words) == unbroken(starmeans, *words)


@pytest.mark.parametrize("seed", range(3))
def test_the_best_restart_so_far_is_kept(starmeans, seed):
    words = (*KMEANS, "--n-init", 5, "--max-iter", 3, "--seed", seed)
    interrupt(starmeans, *words)
    assert "--n-init" in starmeans.fails(*words, "--tol", 0, "-o", "out", "--resume")
    assert resume(starmeans, *words) == unbroken(starmeans, *words)


def test_pairs_resume_with_the_whole_graph(starmeans):
    words = ("pairs", "counts.npz", "--threshold", 0.5)
    interrupt(starmeans, *words, output="out.csv")
    assert "100%" in starmeans(*words, "-o", "out.csv", "--resume").stderr
    starmeans(*words, "-o", "whole.csv")
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


def start_with_unsaved_passes(starmeans, ranks, **how):
    """Gives the launcher and the workers, which stand still some passes after a save."""
    process = starmeans.start(*KMEANS, "--n-init", 10**9, "-o", "out", ranks=ranks, **how)
    assert process.stderr.readline().startswith(b"Found")
    workers = children(process) if ranks else [process.pid]
    # A young job saves nothing, and it ages without work too.
    send(workers, signal.SIGSTOP)
    time.sleep(3)
    while True:
        send(workers, signal.SIGCONT)
        await_saves(process, 1)
        saved = CHECKPOINT.read_bytes()
        written = set()
        while len(written) < 10:
            written.add(writes(workers[0]))
            time.sleep(0.01)
        send(workers, signal.SIGSTOP)
        saving = list(CHECKPOINT.parent.glob(".*checkpoint"))
        if not saving and CHECKPOINT.read_bytes() == saved:
            return process, workers


def writes(worker):
    """Rank 0 writes a line of the summary after each pass."""
    return re.search(r"syscw: (\d+)", Path(f"/proc/{worker}/io").read_text())[1]


def send(workers, number):
    for worker in workers:
        os.kill(worker, number)


def assert_saved_since(moment, process):
    process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode != 0
    assert CHECKPOINT.stat().st_ctime_ns >= moment
    assert not Path("out").exists()


def file_time():
    Path("now").write_text("now")
    return Path("now").stat().st_mtime_ns


@pytest.mark.parametrize(
    ("ranks", "chosen"),
    [(None, [0]), (2, [1]), *([(2, [0]), (3, [0, 1, 2])] if LONG_TESTS else [])],
)
def test_a_signal_to_any_rank_saves_the_passes_since_the_last_checkpoint(starmeans, ranks, chosen):
    process, workers = start_with_unsaved_passes(starmeans, ranks)
    moment = file_time()
    send([workers[rank] for rank in chosen], signal.SIGTERM)
    send(workers, signal.SIGCONT)
    assert_saved_since(moment, process)


@pytest.mark.skipif(not LONG_TESTS, reason="STARMEANS_LONG_TESTS is not set")
def test_so_does_a_signal_to_mpirun(starmeans):
    """It sends SIGCONT, SIGTERM and SIGKILL, with the timeout between them."""
    env = os.environ | {"OMPI_MCA_odls_base_sigkill_timeout": "3"}
    process, _ = start_with_unsaved_passes(starmeans, 2, env=env)
    moment = file_time() + 3 * 10**9
    process.terminate()
    assert_saved_since(moment, process)


@pytest.mark.skipif(not LONG_TESTS, reason="STARMEANS_LONG_TESTS is not set")
def test_a_second_signal_ends_the_wait_for_a_save(starmeans):
    """No pass can end while the other rank stands still."""
    process, workers = start_with_unsaved_passes(starmeans, 2)
    send(workers[:1], signal.SIGTERM)
    send(workers[:1], signal.SIGCONT)
    assert any(b"signal again" in line for line in process.stderr)
    send(workers[:1], signal.SIGTERM)
    assert b"--resume" in process.communicate(timeout=PATIENCE_SECONDS)[1]
    assert process.returncode != 0


def test_a_signal_leaves_a_checkpoint_and_says_so(starmeans):
    process = starmeans.start(*KMEANS, "--n-init", 10**9, "-o", "out", env=os.environ | ALWAYS)
    await_saves(process, 1)
    process.terminate()
    assert "--resume" in process.communicate(timeout=PATIENCE_SECONDS)[1].decode()
    assert process.returncode == 1
    assert list(CHECKPOINT.parent.iterdir()) == [CHECKPOINT]
    process = starmeans.start(*KMEANS, "--n-init", 10**9, "-o", "out", "--resume")
    assert any(b"resuming" in line for line in process.stderr)


@pytest.mark.parametrize(("words", "chances"), [((*KMEANS, "--max-iter", 3), 4), (STAR, 8)])
def test_the_summary_counts_the_saves(starmeans, words, chances):
    summary = starmeans(*words, "-o", "out", env=ALWAYS).result.summary
    assert summary["checkpoints"] == chances
    assert 0 < summary["checkpoint_seconds"] < summary["seconds"]


def test_a_checkpoint_is_dropped_only_with_force(starmeans):
    interrupt(starmeans, *KMEANS)
    message = starmeans.fails(*KMEANS, "-o", "out")
    assert "--resume" in message
    assert "--force" in message
    assert CHECKPOINT.exists()
    assert "resuming" not in starmeans(*KMEANS, "-o", "out", "--force").stderr


def test_a_failed_save_leaves_the_one_before(starmeans):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    interrupt(starmeans, *KMEANS, "--max-iter", 2)
    message = starmeans.fails(*KMEANS, "-o", "out", "--resume", env=ALWAYS, preexec_fn=limit)
    assert "checkpoint: cannot write" in message
    assert resume(starmeans, *KMEANS) == unbroken(starmeans, *KMEANS)


@pytest.mark.parametrize("words", [KMEANS, STAR])
def test_without_a_checkpoint_the_job_starts_again(starmeans, words):
    assert "starts again" in starmeans(*words, "-o", "out", "--resume").stderr


def refusal(starmeans, *words):
    before = CHECKPOINT.read_bytes()
    message = starmeans.fails(*words, "-o", "out", "--resume")
    assert "cannot resume" in message
    assert CHECKPOINT.read_bytes() == before
    return message


@pytest.mark.parametrize("words", [KMEANS, STAR])
def test_a_changed_input_is_refused_and_a_copy_is_not(starmeans, words):
    interrupt(starmeans, *words)
    rows = np.load("rows.npy")
    nudged = rows.copy()
    nudged[1234, 7] = np.nextafter(nudged[1234, 7], np.float32(99))
    for changed in (nudged, rows[::-1], rows[:-1]):
        np.save("rows.npy", changed)
        assert "input" in refusal(starmeans, *words)
    np.save("rows.npy", rows)
    assert resume(starmeans, *words) == unbroken(starmeans, *words)


def test_so_is_a_changed_text(starmeans):
    words = JOBS["short texts"]
    interrupt(starmeans, *words)
    assert "input" in refusal(starmeans, *words, "--weighting", "tf")
    text = Path("short.txt")
    text.write_text(text.read_text().replace(" ", " word1 ", 1))
    assert "input" in refusal(starmeans, *words)


def test_changed_options_of_kmeans_are_refused(starmeans):
    interrupt(starmeans, *KMEANS, "--max-iter", 6)
    for option in (
        ("--metric", "cosine"),
        ("--algorithm", "online"),
        ("--init", "random"),
        ("--init", "start.npy"),
        ("--seed", 1),
        ("--n-init", 2),
        ("--weights", "weights.npy"),
        ("--standardize",),
        ("--sample", 1000),
        ("--max-iter", 5),
        ("--tol", 0.5),
    ):
        assert option[0] in refusal(starmeans, *KMEANS, *option)
    assert "-k" in refusal(starmeans, *KMEANS[:-1], 21)
    assert "another command" in refusal(starmeans, *STAR)


def test_changed_options_of_star_are_refused(starmeans):
    interrupt(starmeans, *STAR)
    assert "--threshold" in refusal(starmeans, *STAR[:-1], 0.8)
    assert "--metric" in refusal(starmeans, *STAR, "--metric", "gower")


@pytest.mark.parametrize("words", [KMEANS, STAR])
def test_a_damaged_checkpoint_is_refused(starmeans, words):
    interrupt(starmeans, *words)
    sound = CHECKPOINT.read_bytes()
    places = [*range(0, HEAD_BYTES + 1, 24), len(sound) - 1]
    flipped = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in places]
    for damaged in (b"", sound[:100], sound[:-1], sound + b"\0", *flipped):
        CHECKPOINT.write_bytes(damaged)
        assert "damaged" in refusal(starmeans, *words)


def with_checksums(checkpoint):
    digest = ctypes.CDLL("libxxhash.so.0").XXH64
    digest.argtypes = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64
    digest.restype = ctypes.c_uint64
    body = checkpoint[HEAD_BYTES:]
    head = checkpoint[: HEAD_BYTES - 24] + struct.pack("QQ", len(body), digest(body, len(body), 0))
    return head + struct.pack("Q", digest(head, len(head), 0)) + body


IMPOSSIBLE = {
    (*KMEANS, "--algorithm", "online", "--max-iter", 2): [
        (STATE, "Q", 1),  # a restart after the last
        (HEAD_BYTES, "d", np.nan),
        (HEAD_BYTES, "d", 1e300),
        (-8, "d", -1),  # a prior weight
    ],
    STAR: [
        (STATE + 8, "Q", 0),  # no shares
        (STATE + 16, "Q", 64),  # groups of columns, in dense rows
        (HEAD_BYTES, "I", 3000),  # an edge to a row after the last
        (HEAD_BYTES, "Q", 0),  # a loop
        (HEAD_BYTES + 8, "d", np.nan),
    ],
}


@pytest.mark.parametrize("words", IMPOSSIBLE, ids=lambda words: words[0])
def test_impossible_content_is_refused_whatever_the_checksums_say(starmeans, words):
    interrupt(starmeans, *words)
    sound = CHECKPOINT.read_bytes()
    assert with_checksums(sound) == sound
    for place, layout, value in IMPOSSIBLE[words]:
        changed = bytearray(sound)
        struct.pack_into(layout, changed, place, value)
        CHECKPOINT.write_bytes(with_checksums(bytes(changed)))
        assert "damaged" in refusal(starmeans, *words)


@pytest.mark.parametrize(
    "words",
    [("kmeans", "-k", 3, "--seed", 1), ("star", "--threshold", 0.99)],
    ids=lambda words: words[0],
)
def test_checkpoints_of_version_1_still_open(starmeans, words):
    np.save("rows.npy", np.arange(48.0).reshape(24, 2) ** 2 % 31 + 1)
    stored = Path(__file__).with_name("checkpoints") / f"{words[0]}-1"
    assert struct.unpack_from("<8sQ", stored.read_bytes()) == (b"STARMEAN", 1)
    CHECKPOINT.parent.mkdir()
    CHECKPOINT.write_bytes(stored.read_bytes())
    assert resume(starmeans, *words, "rows.npy") == unbroken(starmeans, *words, "rows.npy")


@pytest.mark.parametrize(("name", "done"), [("sparse-1", 100), ("sparse-2", 50)])
def test_so_do_those_of_sparse_rows(starmeans, name, done):
    lines = (
        " ".join(f"w{(row * row + step * row) % 97}" for step in range(4)) for row in range(90)
    )
    Path("lines.txt").write_text("\n".join(lines))
    words = ("star", "lines.txt", "--threshold", 0.25)
    CHECKPOINT.parent.mkdir()
    CHECKPOINT.write_bytes((Path(__file__).with_name("checkpoints") / name).read_bytes())
    run = starmeans(*words, "-o", "out", "--resume")
    assert f"resuming with {done}%" in run.stderr
    assert outcome(run.result) == unbroken(starmeans, *words)


@pytest.mark.parametrize("options", [("--sample", 2), ("--standardize", "--metric", "cosine")])
def test_contradictions_are_refused_before_the_input_is_opened(starmeans, options):
    message = starmeans.fails("kmeans", "absent.npy", "-k", 3, *options, "-o", "out", status=2)
    assert options[0] in message


def test_a_run_that_was_to_replace_a_result_is_told_how_to_go_on(starmeans):
    starmeans(*STAR, "-o", "out")
    interrupt(starmeans, *KMEANS, "--force")
    assert "both --resume and --force" in starmeans.fails(*KMEANS, "-o", "out", "--resume")
    assert resume(starmeans, *KMEANS, "--force") == unbroken(starmeans, *KMEANS)


def test_a_job_without_checkpoints_spares_that_of_another(starmeans):
    interrupt(starmeans, *KMEANS)
    Path("graph.edges").write_text("0,1\n1,2\n")
    error = starmeans.fails("star", "graph.edges", "--threshold", 0.5, "-o", "out", "--resume")
    assert "belongs to another command" in error
    assert CHECKPOINT.exists()
