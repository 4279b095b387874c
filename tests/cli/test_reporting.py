"""What a run prints, and its summary."""

import json
import os
import pty
import re
import subprocess
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from conftest import MEBIBYTE, PATIENCE_SECONDS, Result
from samples import blobs, documents, term_counts

UNRULY = "a\x1b[2Jb\x07\x7f\x9b\u202ec"


def assert_tame(text):
    assert not [c for c in text if c == "\u202e" or (unicodedata.category(c) == "Cc" and c != "\n")]


def test_kmeans_tells_people_and_programs_the_same(starmeans):
    blobs(rows=1200)
    words = ("kmeans", "rows.npy", "rows.npy", "-k", 12, "--tol", 0.001, "--memory", "64M")
    run = starmeans(*words, "-o", "out")
    summary = run.result.summary
    sizes = np.bincount(run.result.labels)
    assert run.stderr.splitlines()[0] == "Found 2 files with 2,400 rows and 5 columns."
    assert f"Converged after {summary['iterations']} iterations" in run.stdout
    assert f"{summary['inertia']:.8g}" in run.stdout
    assert f"from {sizes.min()} to {sizes.max()}" in run.stdout
    shown = re.findall(r"^ +(\d+) +(\d+)  row \d+$", run.stdout, re.MULTILINE)
    largest = np.argsort(-sizes, kind="stable")[:10]
    assert shown == [(str(cluster), str(sizes[cluster])) for cluster in largest]

    facts = {"format": 1, "command": "kmeans", "rows": 2400, "columns": 5, "clusters": 12}
    facts |= {"converged": True, "memory_bytes": 64 * MEBIBYTE, "io": "read", "ranks": 1}
    assert facts.items() <= summary.items()
    assert {"tol": 0.001, "max-iter": 300, "metric": None}.items() <= summary["options"].items()
    assert summary["inertia"] == pytest.approx((run.result.distances**2).sum(), rel=1e-12)
    costs = ("compute_seconds", "io_seconds", "communication_seconds")
    assert (
        0 < sum(entry[cost] for entry in summary["passes"] for cost in costs) <= summary["seconds"]
    )
    assert sum(entry["bytes"] for entry in summary["passes"]) >= 2400 * 5 * 4


def test_json_prints_the_summary_and_quiet_nothing(starmeans):
    run = starmeans("kmeans", blobs(), "-k", 3, "--json", "--quiet", "-o", "a")
    assert (run.stdout, run.stderr) == (Path("a/summary.json").read_text(), "")
    quiet = starmeans("kmeans", "rows.npy", "-k", 3, "--quiet", "-o", "b")
    assert quiet.stdout == quiet.stderr == ""
    other = starmeans("kmeans", "rows.npy", "-k", 4, "-o", "c")
    digests = [each.result.summary["digest"] for each in (run, quiet, other)]
    assert digests[0] == digests[1] != digests[2]


def test_notes_follow_the_first_line_and_are_kept(starmeans):
    Path("table.csv").write_text("x,y\n1,2\n,3\n4,5\n9,9\n")
    run = starmeans("kmeans", "table.csv", "-k", 2, "-o", "out")
    first, *notes = run.stderr.splitlines()
    assert first == "Found 1 file with 4 rows and 2 columns."
    assert notes
    assert notes == [f"Note: {note}" for note in run.result.summary["notes"]]
    assert run.result.summary["unlabelled"] == 1


def test_star_says_which_threshold_and_why(starmeans):
    run = starmeans("star", documents(), "-o", "a")
    assert f"Threshold {run.result.summary['threshold']:.15g} (chosen" in run.stdout
    assert re.search(r"top terms\n +\d+ +\d+  word\d+", run.stdout)
    run = starmeans("star", "documents.txt", "--ngrams", 3, "-o", "b")
    assert "Threshold 0.8 (the default with --ngrams" in run.stdout
    assert run.result.summary["threshold"] == 0.8


def test_a_list_of_thresholds_gives_a_full_result_for_each(starmeans):
    typed = ["0.50", ".3", "4e-1"]
    words = ("star", term_counts(), "--threshold")
    starmeans(*words, "0.2,0.9", "-o", "out")
    run = starmeans(*words, ",".join(typed), "--force", "--json", "-o", "out")
    assert {path.name for path in Path("out").iterdir()} == {*typed, "summary.json"}
    for name, listed in zip(typed, json.loads(run.stdout)["results"], strict=True):
        alone = starmeans(*words, name, "--force", "-o", "alone").result
        part = Result(f"out/{name}")
        assert part.files == alone.files
        assert part.summary["digest"] == alone.summary["digest"]
        assert listed.pop("folder") == name
        assert listed.items() <= alone.summary.items()


def test_pairs_counts_what_it_writes(starmeans):
    run = starmeans("pairs", term_counts(), "--threshold", 0.5, "--json", "-o", "pairs.csv")
    assert (
        json.loads(run.stdout)["edges"] == len(Path("pairs.csv").read_text().splitlines()) - 1 > 0
    )


def test_control_characters_never_reach_the_terminal(starmeans):
    name = f"{UNRULY}\n.csv"
    Path(name).write_text(f'id,x{UNRULY}\n"{UNRULY}\r\n",1\n', encoding="utf-8")
    words = ("kmeans", name, "--id-column", "id", "-k", 1, "--force", "-o", UNRULY)
    run = starmeans(*words)
    assert "a [2Jb    c" in run.stdout.splitlines()[-2]
    assert_tame(run.stdout + run.stderr)
    printed = starmeans(*words, "--json").stdout
    assert json.loads(printed)["inputs"][0]["path"] == name
    assert_tame(printed)
    assert_tame(starmeans.run("kmeans", f"absent{name}", "-k", 1, "-o", "out").stderr)
    assert_tame(starmeans.run("kmeans", f"--{name}").stderr)


def test_names_that_are_not_utf8(starmeans):
    name = os.fsdecode(b"caf\xe9")
    summary = starmeans("kmeans", blobs(f"{name}.npy"), "-k", 2, "-o", name).result.summary
    assert summary["inputs"][0]["path"] == "caf\ufffd.npy"
    assert summary["options"]["output"] == "caf\ufffd"


def test_a_terminal_gets_a_bar_that_is_taken_away_again(starmeans):
    screen, terminal = pty.openpty()
    words = ("kmeans", blobs(rows=5000), "-k", 50, "--n-init", 10**9, "--threads", 1, "-o", "out")
    process = starmeans.start(*words, stderr=terminal, stdout=subprocess.DEVNULL)
    os.close(terminal)
    shown = b""
    while not re.search(rb"\r[a-z][^\r]* \[[#-]{20}\] +\d+%, .* left", shown):
        shown += os.read(screen, 4096)
    process.terminate()
    while not shown.endswith(b"\n"):
        shown += os.read(screen, 4096)
    assert shown.endswith(b"\r\x1b[Kstarmeans: the job was cancelled\r\n")
    assert process.wait(PATIENCE_SECONDS) == 1
    os.close(screen)


def test_ranks_that_fail_together_give_one_message(starmeans):
    assert "--colour" in starmeans.fails("kmeans", "--colour", status=2, ranks=3)
    assert "absent.npy" in starmeans.fails("kmeans", "absent.npy", "-k", 2, "-o", "out", ranks=3)


def test_other_ranks_need_neither_the_output_folder_nor_the_model(starmeans):
    script = '[ "$OMPI_COMM_WORLD_RANK" = 0 ] || cd elsewhere; exec "$@"'
    how = {"ranks": 2, "wrapper": ("sh", "-c", script, "sh"), "env": {"TMPDIR": str(Path.cwd())}}
    for folder in ("elsewhere", "results"):
        Path(folder).mkdir()
    trained = starmeans("kmeans", documents(), "-k", 3, "-o", "results/model", **how).result
    words = ("assign", "documents.txt", "--model", "results/model", "-o", "results/labels")
    assert np.array_equal(starmeans(*words, **how).result.labels, trained.labels)


def test_an_error_on_one_rank_ends_all_and_names_it(starmeans):
    script = '[ "$OMPI_COMM_WORLD_RANK" != 2 ] || export STARMEANS_KERNEL=abacus; exec "$@"'
    words = ("kmeans", blobs(), "-k", 2, "-o", "out")
    error = starmeans.fails(*words, status=2, ranks=3, wrapper=("sh", "-c", script, "sh"))
    assert error.startswith("starmeans: rank 2: ")
    assert "abacus" in error
    assert not Path("out").exists()


def test_the_files_of_a_folder_are_counted(starmeans):
    Path("letters").mkdir()
    for word in ("one", "two", "three"):
        Path("letters", word).write_text(word)
    run = starmeans("star", "letters", "-o", "out")
    assert run.stderr.startswith("Found 3 files with 3 rows and 3 columns.")


def test_clusters_of_ngrams_are_shown_by_their_text(starmeans):
    Path("names.txt").write_text("Acme Inc\nACME Inc.\nGlobex\n")
    assert "  Acme Inc\n" in starmeans("star", "names.txt", "--ngrams", 3, "-o", "out").stdout


def test_cosine_on_a_table_is_pointed_out_unless_it_was_asked_for(starmeans):
    Path("table.csv").write_text("age,pay\n20,3000\n60,2500\n")
    words = ("star", "table.csv", "--threshold", 0.5, "--force", "-o", "out")
    assert "--metric gower" in starmeans(*words).stderr
    assert "--metric gower" not in starmeans(*words, "--metric", "cosine").stderr
