"""tune: the runs that it makes, what it records of them, and how it ends."""

import json
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import MEBIBYTE, launcher, sanitized
from samples import blobs, documents, folder_listing

ONE_SETTING = ["--budgets", "16M", "--backends", "read", "--cache", "warm"]


def kmeans(*options):
    return ["--", "kmeans", blobs(), "-k", 4, *options]


def stand_in_launcher(body):
    """An mpirun that drops "-n P", and then does as the test says."""
    Path("bin").mkdir()
    Path("bin/mpirun").write_text(f"#!/bin/sh\nshift 2\n{body}\n")
    Path("bin/mpirun").chmod(0o755)
    return {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}


def test_runs_are_interleaved_and_give_the_job_s_own_result(starmeans):
    lists = ["--budgets", "8M,32M", "--backends", "read,mmap", "--repeats", 2]
    run = starmeans("tune", *lists, "-o", "sweep", *kmeans())
    lines = run.result.table("tune.csv")
    assert [
        (line["repeat"], line["cache"], line["memory_bytes"], line["io"]) for line in lines
    ] == [
        (repeat, cache, str(budget * MEBIBYTE), backend)
        for repeat in "01"
        for cache in ("cold", "warm")
        for budget in (8, 32)
        for backend in ("read", "mmap")
    ]
    alone = starmeans(*kmeans()[1:], "-o", "out").result.summary
    assert {line["digest"] for line in lines} == {alone["digest"]}
    for line in lines:
        assert sanitized() or 0 < int(line["peak_rss_bytes"]) <= int(line["memory_bytes"])
        assert (
            0 < float(line["compute_seconds"]) + float(line["io_seconds"]) < float(line["seconds"])
        )
    summary = run.result.summary
    assert (summary["linux"], summary["version"]) == (os.uname().release, alone["version"])
    assert summary["cpu"] and summary["file_system"] in Path("/proc/mounts").read_text().split()
    for cache in "cold", "warm":
        assert f"With a {cache} cache, use {summary['recommended'][cache]['use']} (" in run.stdout
    assert "Every run gave the same result." in run.stdout
    assert sorted(path.name for path in Path("sweep").iterdir()) == ["summary.json", "tune.csv"]
    assert not Path("sweep.partial").exists()


def test_a_cold_run_is_cold_in_every_pass_or_says_that_it_was_not(starmeans):
    data = blobs(rows=100_000, columns=32, spread=0.3)
    job = ["--", "kmeans", data, "-k", 4, "--max-iter", 3, "--memory", "16M", "--io", "read"]
    run = starmeans.run("tune", "--repeats", 1, "-o", "sweep", *job)
    cold, _ = run.result.table("tune.csv")
    assert int(cold["read_bytes"]) > 4 * Path(data).stat().st_size
    really_cold = int(cold["device_bytes"]) >= 0.9 * int(cold["read_bytes"])
    assert really_cold == ("Not fully cold" not in run.stdout)
    needs_a_disk(run.result.summary)
    assert int(cold["device_bytes"]) > 0.7 * int(cold["read_bytes"])


def test_a_setting_that_cannot_run_is_a_row_that_says_why(starmeans):
    lists = ["--budgets", "1M,16M,900T", "--backends", "mmap", "--direct", "off,on"]
    run = starmeans("tune", *lists, "--cache", "warm", "--repeats", 2, "-o", "sweep", *kmeans())
    problems = [line["problem"] for line in run.result.table("tune.csv")]
    assert [bool(problem) for problem in problems] == [True, True, False, True, True, True, False]
    for line, cause in (0, "is too small"), (3, "--direct works only"), (4, "machine's memory"):
        assert cause in problems[line] and problems[line] in run.stdout
    assert all(problem[0].isalpha() for problem in problems if problem)
    assert run.result.summary["recommended"]["warm"]["use"] == "--memory 16M --io mmap"


def test_each_list_reaches_the_job(starmeans):
    env = stand_in_launcher('echo "$@" >> calls; exec "$@"')
    lists = ["--ranks", 3, "--threads", "1,2", "--readahead", "4K", "--cache", "cold"]
    job = ["--", "star", "--io", "read", "--memory", "24M", "--", documents()]
    run = starmeans.run("tune", *lists, "--repeats", 1, "--json", "-o", "sweep", *job, env=env)
    assert [call.split()[5:] for call in Path("calls").read_text().splitlines()] == [
        ["--evict", "--readahead", "4K", "--threads", threads, *job[2:]] for threads in "12"
    ]
    assert json.loads(run.stdout) == run.result.summary
    assert run.result.summary["recommended"]["cold"]["use"].endswith("under mpirun -n 3")


def test_ranks_run_under_mpirun(starmeans):
    launcher(2)
    env = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    env |= {"OMPI_MCA_rmaps_base_oversubscribe": "1"}
    lists = ["--budgets", "32M", *ONE_SETTING[2:], "--ranks", "1,2", "--repeats", 1]
    one, two = starmeans("tune", *lists, "-o", "sweep", *kmeans(), env=env).result.table("tune.csv")
    assert one["digest"] == two["digest"]
    assert float(one["communication_seconds"]) == 0 < float(two["communication_seconds"])


@pytest.mark.parametrize(("algorithm", "status"), [("lloyd", 1), ("online", 0)])
def test_different_results_fail_the_sweep_unless_the_job_is_online(starmeans, algorithm, status):
    env = stand_in_launcher('exec "$@" --standardize')
    words = [*ONE_SETTING, "--ranks", "1,2", "--repeats", 1, "-o", "sweep"]
    run = starmeans.run("tune", *words, *kmeans("--algorithm", algorithm), env=env)
    assert run.status == status
    assert ("different results" in run.stderr) == bool(status)
    assert run.result.summary["same_result"] is False


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-- convert rows.npy", "kmeans or star"),
        ("-- kmeans rows.npy", "needs -k"),
        ("-- kmeans rows.npy -k 2 --wrong", "no option --wrong"),
        ("-- kmeans rows.npy -k 2 -o out", "leave --output out"),
        ("-- kmeans rows.npy -k 2 --evict", "leave --evict out"),
        ("-- kmeans - -k 2", "read only once"),
        ("--budgets 8M -- star rows.npy --memory 9M", "drop one"),
        ("--budgets 8M,64 -- star rows.npy", "--budgets '64'"),
        ("--budgets 1G,1024M -- star rows.npy", "listed twice"),
        ("--backends read,,mmap -- star rows.npy", "--backends ''"),
        ("--threads 0 -- star rows.npy", "from 1 to"),
        ("--threads 1,2,3,4,5,6 --ranks 1,2,3,4,5 -- star rows.npy", "540 settings"),
    ],
)
def test_wrong_calls(starmeans, words, cause):
    assert cause in starmeans.fails("tune", "-o", "sweep", *words.split(), status=2)
    assert folder_listing() == []


def test_a_job_that_cannot_run_fails_with_its_own_error(starmeans):
    error = starmeans.fails("tune", "-o", "sweep", "--", "star", "absent.txt")
    assert error == starmeans.fails("star", "absent.txt", "-o", "out")
    assert "use --memory" in starmeans.fails("tune", "--budgets", "1M", "-o", "sweep", *kmeans())
    words = ["--ranks", 2, "-o", "sweep", *kmeans()]
    assert "cannot start mpirun" in starmeans.fails("tune", *words, env={"PATH": "/absent"})
    assert folder_listing() == ["rows.npy"]


def test_force_replaces_a_sweep_and_what_a_killed_one_left(starmeans):
    words = ["tune", *ONE_SETTING, "-o", "sweep"]
    starmeans(*words, "--repeats", 1, *kmeans())
    assert "--force" in starmeans.fails(*words, *kmeans())
    starmeans(*kmeans()[1:], "-o", "out")
    for left in "trial", "trial.partial/result":
        shutil.copytree("out", Path("sweep.partial", left))
    Path("sweep.partial/trial.partial/starmeans.lock").touch()
    assert len(starmeans(*words, "--force", *kmeans()).result.table("tune.csv")) == 3
    assert not Path("sweep.partial").exists()


def test_a_signal_ends_the_current_run_and_leaves_nothing(starmeans):
    env = os.environ | stand_in_launcher("echo $$ > pid.new; mv pid.new pid; exec sleep 300")
    process = starmeans.start("tune", "--ranks", 2, "-o", "sweep", *kmeans(), env=env)
    while not Path("pid").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 1
    assert b"cancelled" in process.stderr.read()
    assert not Path("/proc", Path("pid").read_text().strip()).exists()
    assert not list(Path().glob("sweep*"))


def needs_a_disk(summary):
    if summary["file_system"] not in ("ext4", "xfs"):
        pytest.skip("the tests' files may not be on a device")


def test_scratch_data_is_cold_too(starmeans):
    np.save("columns.npy", np.asfortranarray(np.load(blobs(rows=200_000, columns=64))))
    job = ["--", "kmeans", "columns.npy", "-k", 2, "--init", "random", "--max-iter", 0]
    lists = [*ONE_SETTING[:4], "--cache", "cold", "--repeats", 1]
    result = starmeans("tune", *lists, "-o", "sweep", *job).result
    needs_a_disk(result.summary)
    (cold,) = result.table("tune.csv")
    assert int(cold["device_bytes"]) > 0.9 * int(cold["read_bytes"])


def test_a_folder_of_documents_is_made_cold_and_warm(starmeans):
    Path("posts/old").mkdir(parents=True)
    sizes = [Path(documents(f"posts/old/{number}.txt", 2000)).stat().st_size for number in range(4)]
    job = ["--", "star", "posts", "--format", "documents"]
    result = starmeans("tune", *ONE_SETTING[:4], "--repeats", 1, "-o", "sweep", *job).result
    needs_a_disk(result.summary)
    cold, warm = result.table("tune.csv")
    assert int(cold["device_bytes"]) >= sum(sizes)
    assert int(warm["device_bytes"]) < int(cold["device_bytes"]) - sum(sizes) / 2


@pytest.mark.parametrize("option", [("--weights", "out/distances.npy"), ("--init", "out")])
def test_a_sweep_does_not_replace_a_file_of_its_job(starmeans, option):
    starmeans(*kmeans()[1:], "-o", "out")
    words = ("tune", *ONE_SETTING, "-o", "out", "--force", *kmeans(*option))
    assert "its own input" in starmeans.fails(*words, status=2)


def test_stop_words_from_a_pipe_are_refused(starmeans):
    os.mkfifo("words")
    words = ("tune", "-o", "out", "--", "star", documents(), "--stop-words", "words")
    assert "read only once" in starmeans.fails(*words, status=2)
