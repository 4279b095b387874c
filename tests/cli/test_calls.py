"""Wrong calls end with status 2 and a line that names the fault, before anything is made."""

import re
import shlex
from pathlib import Path

import pytest
from samples import blobs, folder_listing

KMEANS = "kmeans rows.npy -k 2 -o out"
STAR = "star rows.npy -o out"

WRONG_CALLS = [
    ("", "a command is needed"),
    ("cluster rows.npy", "no command 'cluster'"),
    ("kmeans -k 2 -o out", "needs INPUT"),
    ("kmeans rows.npy -o out", "needs -k K"),
    ("kmeans rows.npy -k 2", "needs -o DIR"),
    ("kmeans rows.npy -k 2 -o ''", "-o ''"),
    ("kmeans rows.npy -k 2 -o -", "standard output"),
    ("tune kmeans rows.npy -k 2 -o out", "put -- before the job"),
    ("kmeans rows.npy -o out -k", "-k needs a value"),
    ("kmeans rows.npy -k 2 -o --force", "-o needs a value"),
    *[(f"kmeans rows.npy -o out -k '{k}'", "from 1 to") for k in (0, -1, "2x", " 2", 2.5, 2**32)],
    (f"{KMEANS} -k 3", "given twice"),
    (f"{KMEANS} --colour", "no option --colour"),
    (f"{KMEANS} -x", "no option -x"),
    (f"{KMEANS} --threshold 0.5", "no option --threshold"),
    (f"{KMEANS} --force=yes", "takes no value"),
    (f"{KMEANS} --metric jaccard", "euclidean|cosine"),
    (f"{KMEANS} --seed -1", "whole number"),
    (f"{KMEANS} --seed {2**64}", "whole number"),
    (f"{KMEANS} --threads 0", "from 1 to"),
    (f"{KMEANS} --n-init 0", "from 1 to"),
    *[(f"{KMEANS} --tol {tol}", "from 0 to 1") for tol in (-0.1, 2, "nan", "0,1", "0x0")],
    *[
        (f"{KMEANS} --memory {size}", "such as 64M")
        for size in (64, "0M", "-8M", "8MM", "M", "1e9G")
    ],
    (f"{KMEANS} --readahead 6K", "multiple of 4K"),
    (f"{KMEANS} --io fast", "auto|read|mmap|uring|memory"),
    (f"{KMEANS} --io mmap --direct", "--direct"),
    (f"{KMEANS} --io memory --direct", "--direct"),
    (f"{KMEANS} --init rows.npy --n-init 2", "--n-init"),
    (f"{KMEANS} --format parchment", "parchment"),
    (f"{KMEANS} --stem english", "--stem"),
    (f"{KMEANS} --columns 0", "--columns"),
    (f"{STAR} -k 2", "no option -k"),
    (f"{STAR} --metric euclidean", "cosine|jaccard|gower|precomputed"),
    *[(f"{STAR} --threshold {value}", "above 0 and at most 1") for value in (0, -0.5, "0.5,1.5")],
    *[(f"{STAR} --threshold {value}", "a number") for value in ("high", "0.1,", "0.1,auto", "..")],
    (f"{STAR} --threshold 0.1,0.10", "listed twice"),
    (f"{STAR} --threshold {','.join(str(n / 100) for n in range(1, 99))}", "at most"),
    (f"{STAR} --rows 9", "--format edges"),
    (f"{STAR} --format edges --metric cosine", "precomputed"),
    ("assign rows.npy -o out", "needs --model DIR"),
    ("assign rows.npy --model . --weighting tf -o out", "no option --weighting"),
    ("pairs rows.npy -o pairs.csv", "needs --threshold B"),
    ("pairs rows.npy --threshold 0.1,0.2 -o pairs.csv", "a number"),
    ("pairs rows.npy --threshold 0.5 -o pairs.txt", ".csv or .mtx"),
    ("convert rows.npy -o rows.csv", ".npy or .npz"),
    ("generate --rows 9 --dims 2 -k 2 -o new.csv", ".npy"),
    ("generate rows.npy --rows 9 --dims 2 -k 2 -o new.npy", "no use for 'rows.npy'"),
]


@pytest.mark.parametrize(("call", "cause"), WRONG_CALLS, ids=lambda text: text[:60])
def test_wrong_call(starmeans, call, cause):
    blobs(rows=9)
    assert cause in starmeans.fails(*shlex.split(call), status=2)
    assert folder_listing() == ["rows.npy"]


def test_an_unknown_kernel_is_a_wrong_call(starmeans):
    env = {"STARMEANS_KERNEL": "abacus"}
    assert "abacus" in starmeans.fails("kmeans", blobs(), "-k", 2, "-o", "out", status=2, env=env)


def test_version(starmeans):
    assert re.fullmatch(r"starmeans \d+\.\d+\.\d+\n", starmeans("--version").stdout)


def test_help_wins_and_shows_the_defaults(starmeans):
    text = " ".join(starmeans("kmeans", "--max-iter", 7, "--colour", "-h").stdout.split())
    for default in ("(default: 300)", "(default: 0.0001)", "(default: lloyd)", "(default: 1M)"):
        assert default in text


def test_help_is_a_word_too(starmeans):
    for command in ([], ["star"]):
        assert starmeans("help", *command).stdout == starmeans(*command, "--help").stdout


def test_the_seeding_may_be_spelled_as_in_scikit_learn(starmeans):
    words = ("kmeans", blobs(), "-k", 9, "--force", "-o", "out")
    files = starmeans(*words).result.files
    assert starmeans(*words, "--init", "k-means++").result.files == files


def test_inputs_and_options_mix_in_any_order(starmeans):
    blobs("a.npy", rows=10)
    Path(blobs(rows=20)).rename("-b.npy")
    run = starmeans("kmeans", "-k2", "a.npy", "--seed=3", "-o", "out", "a.npy", "--", "-b.npy")
    assert run.result.summary["inputs"] == [
        {"path": "a.npy", "first_row": 0, "rows": 10},
        {"path": "a.npy", "first_row": 10, "rows": 10},
        {"path": "-b.npy", "first_row": 20, "rows": 20},
    ]
