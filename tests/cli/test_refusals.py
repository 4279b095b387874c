"""The shape of a textual input is known only once it is read, yet one refusal is enough."""

import json
import re
from pathlib import Path

import numpy as np
import pytest


def words(count, first=0):
    return " ".join(f"w{number}" for number in range(first, first + count))


SHORT = [words(20, 20 * row) for row in range(300)]
EVER_LONGER = ["a b", "word " * 50_000, "b c", "word " * 600_000]


def lines(name, texts):
    Path(name).write_text("".join(f"{text}\n" for text in texts))
    return name


def wide_table(columns, name="t.csv", delimiter=","):
    rows = np.random.default_rng(0).normal(size=(40, columns))
    np.savetxt(name, rows, fmt="%.3f", delimiter=delimiter)
    return name


JOBS = {
    "many terms": lambda: [lines("a.txt", SHORT), "-k", 40],
    "long lines": lambda: [lines("a.txt", EVER_LONGER), "-k", 2],
    "long files": lambda: [lines("a.txt", EVER_LONGER[:2]), lines("b.txt", EVER_LONGER), "-k", 2],
    "long JSON": lambda: [
        lines("a.jsonl", (json.dumps({"text": "a", "n": [0] * size}) for size in (9000, 90000))),
        *("-k", 1),
    ],
    "long cells": lambda: [
        lines("a.csv", ["text", *(f'"{text}"'.replace(" ", "\n") for text in EVER_LONGER)]),
        *("--text-column", "text", "-k", 2),
    ],
    "table": lambda: [wide_table(1500), "-k", 40],
    "wide matrix": lambda: [wide_table(12000, "t.txt", " "), "-k", 40],
    "wide table": lambda: [wide_table(9000), "-k", 40],
}


@pytest.mark.parametrize("budget", ["1M", "6M"])
@pytest.mark.parametrize("job", JOBS)
def test_the_budget_that_a_refusal_names_will_do(starmeans, job, budget):
    call = ("kmeans", *JOBS[job](), "--max-iter", 1, "-o", "out")
    run = starmeans.run(*call, "--memory", budget)
    run.assert_within("6M")
    advised = re.search(r"use --memory (\d+M)", run.stderr)
    assert advised, run.stderr
    starmeans(*call, "--memory", advised[1])
