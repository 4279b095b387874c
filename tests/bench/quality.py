"""The quality suite: how well each method recovers the classes of labelled corpora."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from contest import Settings
from report import print_notes, print_table
from timing import check
from workloads import CACHE, UnavailableError

GRID = ("0.025", "0.05", "0.075", "0.1", "0.125", "0.15", "0.2", "0.25", "0.3", "0.4")
SEEDS = range(5)
ALGORITHMS = ("lloyd", "online")


@dataclass(frozen=True)
class Corpus:
    """Paths are within STARMEANS_CORPORA."""

    path: str
    options: Sequence[str]
    truth: str
    truth_options: Sequence[str] = ()


def cluto(name: str) -> Corpus:
    return Corpus(f"cluto/{name}.mat.gz", ["--weighting", "tfidf"], f"cluto/{name}.mat.rclass")


def texts(path: str, classes: str) -> Corpus:
    return Corpus(path, ["--text-column", "text"], path, ["--truth-column", classes])


CORPORA = {
    **{name: cluto(name) for name in ("tr11", "tr41", "re0", "k1b")},
    "headlines": texts("headlines.tsv", "story"),
    "newsgroups": texts("newsgroups.jsonl.gz", "topic"),
    "noticias": texts("noticias.jsonl.gz", "topic"),
}


@dataclass(frozen=True)
class Scored:
    summary: dict[str, Any]
    f1: float
    classes: int


@dataclass(frozen=True)
class Findings:
    auto: Scored
    best: Scored
    kmeans: dict[str, list[Scored]]

    @property
    def share(self) -> float:
        return self.auto.f1 / self.best.f1

    def mean_f1(self, algorithm: str) -> float:
        return mean(run.f1 for run in self.kmeans[algorithm])

    def mean_of(self, algorithm: str, key: str) -> float:
        return mean(float(run.summary[key]) for run in self.kmeans[algorithm])


def locate(name: str) -> Path:
    path = Path(os.environ.get("STARMEANS_CORPORA", ""), name)
    if not path.exists():
        raise UnavailableError(f"{name} is not in STARMEANS_CORPORA")
    return path


def call(*words: object) -> str:
    process = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    check("starmeans", process)
    return process.stdout


def examine(corpus: Corpus, settings: Settings) -> Findings:
    program = settings.program

    def score(result: Path) -> Scored:
        truth = ["--truth", locate(corpus.truth), *corpus.truth_options]
        scores = json.loads(call(program, "score", result, *truth, "--json"))
        summary = json.loads((result / "summary.json").read_text())
        return Scored(summary, scores["f1"], scores["classes"])

    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as folder:
        rows, output = Path(folder, "rows.npz"), Path(folder, "result")
        call(program, "convert", locate(corpus.path), *corpus.options, "-o", rows)

        def cluster(command: str, *options: object) -> Path:
            call(program, command, rows, *options, "--force", "-o", output)
            return output

        auto = score(cluster("star"))
        cluster("star", "--threshold", ",".join(GRID))
        best = max((score(output / threshold) for threshold in GRID), key=lambda run: run.f1)
        shared = ["-k", auto.classes, "--metric", "cosine"]
        kmeans = {
            algorithm: [
                score(cluster("kmeans", *shared, "--algorithm", algorithm, "--seed", seed))
                for seed in SEEDS
            ]
            for algorithm in ALGORITHMS
        }
    return Findings(auto, best, kmeans)


EXAMINATIONS = {name: partial(examine, corpus) for name, corpus in CORPORA.items()}


def threshold_row(found: Findings) -> dict[str, str]:
    return {
        "Rows": f"{found.auto.summary['rows']:,}",
        "Best threshold": str(found.best.summary["threshold"]),
        "Best F1": f"{found.best.f1:.3f}",
        "Auto threshold": str(found.auto.summary["threshold"]),
        "Auto F1": f"{found.auto.f1:.3f}",
        "Share": f"{found.share:.0%}",
    }


def method_row(found: Findings) -> dict[str, str]:
    return {
        "Classes": str(found.auto.classes),
        "Star clusters": f"{found.auto.summary['clusters']:,}",
        "Star F1": f"{found.auto.f1:.3f}",
        "Lloyd F1": f"{found.mean_f1('lloyd'):.3f}",
        "Online F1": f"{found.mean_f1('online'):.3f}",
    }


def algorithm_row(found: Findings) -> dict[str, str]:
    lloyd, online = (found.mean_of(algorithm, "inertia") for algorithm in ALGORITHMS)
    return {
        "Lloyd passes": f"{found.mean_of('lloyd', 'iterations'):.1f}",
        "Online passes": f"{found.mean_of('online', 'iterations'):.1f}",
        "Lloyd inertia": f"{lloyd:,.1f}",
        "Online inertia": f"{online:,.1f}",
        "Difference": f"{online / lloyd - 1:+.2%}",
    }


def print_findings(findings: Mapping[str, Findings], notes: Sequence[str]) -> None:
    print("## Quality\n")
    for make_row in threshold_row, method_row, algorithm_row:
        print_table([{"Corpus": name} | make_row(found) for name, found in findings.items()])
    if shares := [found.share for found in findings.values()]:
        print(f"Auto reaches {mean(shares):.0%} of the best F1, and {min(shares):.0%} at worst.\n")
    print_notes(notes)
