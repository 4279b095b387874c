"""The speed suites: which command meets which peers on which workload."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import answers
from contest import Contest
from timing import THREADS, Command
from workloads import first_centers_name, prepare, prepare_first_rows

ITERATIONS = 20
# A heat cuts rows and not iterations, because the peers that prune start slowly.
HEAT_DIVISOR = 8
HEAT_MIN_ROWS = 15_000
# The peers round to float32, which sends some rows to another center and some pairs over the
# threshold. SuperKMeans also starts from other rows.
KMEANS_PEERS = {
    "scikit-learn": 1e-3,
    "intelex": 1e-3,
    "SuperKMeans": 5e-2,
    "scikit-learn elkan": 1e-3,
    "faiss": 1e-3,
}
if not find_spec("sklearnex"):  # It exists for x86-64 only.
    del KMEANS_PEERS["intelex"]
PAIRS_TOLERANCE = 2e-4
# On more rows, a quick run estimates the peer's time and pairs from a tenth of them.
QUICK_JOIN_ROWS = 200_000
SAMPLED_PAIRS_TOLERANCE = 0.1


@dataclass(frozen=True)
class Suite:
    about: str
    answer: str
    # A contest is built on demand, so that only the chosen workloads are prepared.
    contests: Mapping[str, Callable[[], Contest]]
    # The tool whose time is estimated from the peer's, if any.
    estimated: str = ""
    # Whether a quick run times each peer once, because the suite has many short rows.
    brief: bool = False


def lloyd_words(data: Path, init: Path, k: int, iterations: int) -> list[object]:
    return ["kmeans", data, "-k", k, "--init", init, "--max-iter", iterations, "--tol", 0]


def kmeans(name: str, k: int) -> Contest:
    data, init = prepare(name), prepare(first_centers_name(name, k))
    heat_rows = max(len(np.load(data, mmap_mode="r")) // HEAT_DIVISOR, HEAT_MIN_ROWS)
    return Contest(
        data,
        Command(lloyd_words(data, init, k, ITERATIONS), "result", answers.inertia),
        KMEANS_PEERS,
        {"init": init, "iterations": ITERATIONS},
        heat_input=prepare_first_rows(name, heat_rows),
    )


def sparse_star(name: str, threshold: float, top_n: int, lead: float) -> Contest:
    """`top_n` lies just above the largest degree; `lead` is pL2AP's over sparse_dot_topn."""
    data = prepare(name)
    large = answers.sparse_rows(data) > QUICK_JOIN_ROWS
    return Contest(
        data,
        Command(["star", data, "--threshold", threshold], "result", answers.edges),
        {"sparse_dot_topn": PAIRS_TOLERANCE},
        {"threshold": threshold, "top_n": top_n, "threads": THREADS},
        lead=lead,
        quick_peers={"sparse_dot_topn, from a tenth": SAMPLED_PAIRS_TOLERANCE} if large else {},
    )


def dense(command: str, name: str, threshold: float) -> Contest:
    data = prepare(name)
    words = [command, data, "--threshold", threshold]
    return Contest(
        data,
        Command(words, "result", answers.edges)
        if command == "star"
        else Command(words, "pairs.csv", answers.listed_pairs),
        {"blocked NumPy": PAIRS_TOLERANCE, "faiss range_search": PAIRS_TOLERANCE},
        {"threshold": threshold},
        heat_input=prepare_first_rows(name, HEAT_MIN_ROWS),
    )


def text_contest(data: Path) -> Contest:
    command = Command(["convert", data], "vectors.npz", answers.sparse_rows)
    return Contest(data, command, {"TfidfVectorizer": 0})


def text_import(name: str) -> Contest:
    return text_contest(prepare(name))


def table_import(name: str) -> Contest:
    data = prepare(name)
    command = Command(["convert", data], "table.npy", answers.absolute_sum)
    return Contest(data, command, {"Python reader and writer": 1e-7})


SUITES = {
    "kmeans": Suite(
        f"{ITERATIONS} Lloyd iterations on all rows, from the same k rows. SuperKMeans is "
        "approximate and draws its own.",
        "Inertia",
        {
            f"{name} k={k}": partial(kmeans, f"{name}.npy", k)
            for name, k in [
                ("fashion", 10),
                ("fashion", 256),
                ("fashion", 1024),
                ("mixture-10Mx8", 16),
                ("mixture-1Mx128", 256),
                ("mixture-200kx768", 1024),
                ("minilm-200kx384", 1024),
            ]
        },
    ),
    "star": Suite(
        "The whole `star` command against a peer that only finds the pairs. pL2AP is not "
        "packaged, so its time and the ratio are estimates: the time of sparse_dot_topn over "
        "pL2AP's lead, which was measured once on two cores of an AMD EPYC (Zen 5).",
        "Pairs",
        {
            f"{name} at {threshold}": partial(sparse_star, f"{name}.npz", threshold, top_n, lead)
            for name, threshold, top_n, lead in [
                ("newsgroups", 0.1, 3600, 1.7),
                ("newsgroups", 0.2, 190, 2.5),
                ("newsgroups", 0.5, 24, 6.5),
                ("titles-100k", 0.3, 750, 8.7),
                ("titles-500k", 0.5, 450, 30.0),
            ]
        },
        estimated="pL2AP",
    ),
    "dense": Suite(
        "Cosine neighbors among dense rows. The peers only find the pairs, and write nothing.",
        "Pairs",
        {
            f"{command} dense-41000x300 at 0.6": partial(dense, command, "dense-41000x300.npy", 0.6)
            for command in ("star", "pairs")
        },
    ),
    "import": Suite(
        "`convert` against Python. For text the peer only reads; for the table it is pandas, and "
        "saves and syncs a `.npy` too. Text is checked by its rows alone, since the tools split "
        "words differently, and the table by the sum of its absolute values.",
        "Answer",
        {
            "newsgroups.jsonl": partial(text_import, "newsgroups.jsonl"),
            "titles.txt": partial(text_import, "titles.txt"),
            "numbers.csv": partial(table_import, "numbers.csv"),
        },
    ),
}
