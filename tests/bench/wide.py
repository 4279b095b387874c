"""The wide suite: each feature beside what a user would run instead."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import answers
import shapes
from contest import Contest
from formats import FORMATS, IN_PLACE, RAW_COLUMNS
from shapes import Shape
from suites import KMEANS_PEERS, PAIRS_TOLERANCE, Suite, lloyd_words, text_contest
from timing import EARLIER, PRINTED, Command, Example, Run
from workloads import cached

ITERATIONS = 10
LLOYD_PEERS: Mapping[str, float] = {
    peer: KMEANS_PEERS[peer] for peer in ("intelex", "scikit-learn") if peer in KMEANS_PEERS
}
# Runs from different seeds end in different local optima.
SEED_TOLERANCE = 0.03
# A short job, in which the import weighs most.
SHORT_K = 4
SHORT_ITERATIONS = 3
# The rows that faiss samples for each center.
SAMPLE_PER_CENTER = 256
CONTENTS: Mapping[str, Callable[[], Any]] = {
    "float32": Shape(250_000, RAW_COLUMNS).array,
    "uint8": Shape(400_000, RAW_COLUMNS, "uint8").array,
    "text": Shape(150_000, 20).array,
    "sparse": partial(shapes.sparse_matrix, 90_000, 30),
}


def lloyd(shape: Shape, k: int, iterations: int = ITERATIONS) -> Contest:
    data, init = shape.file(), shape.first_centers(k)
    command = Command(lloyd_words(data, init, k, iterations), "result", answers.inertia)
    return Contest(data, command, LLOYD_PEERS, {"init": init, "iterations": iterations})


def with_options(contest: Contest, options: Sequence[object], **arguments: object) -> Contest:
    """Add options for starmeans, and the arguments that mean the same to the peers."""
    command = replace(contest.command, words=[*contest.command.words, *options])
    return replace(contest, command=command, arguments={**contest.arguments, **arguments})


def many_centers(shape: Shape, k: int) -> Contest:
    """With few rows to a center, some centers lose all, and each tool refills them its way."""
    peers = dict.fromkeys(["faiss", *LLOYD_PEERS], 1e-2)
    return replace(lloyd(shape, k, iterations=3), peers=peers)


def cosine(shape: Shape, k: int) -> Contest:
    contest = with_options(lloyd(shape, k), ["--metric", "cosine"], cosine=True)
    return replace(contest, peers={"faiss": KMEANS_PEERS["faiss"]})


def weighted(shape: Shape, k: int) -> Contest:
    contest = with_options(lloyd(shape, k), ["--weights", shape.weights()], weights=shape.weights())
    return replace(contest, peers={"scikit-learn": KMEANS_PEERS["scikit-learn"]})


def sparse(rows: int, words: int, k: int) -> Contest:
    data, init = shapes.sparse_file(rows, words), shapes.sparse_first_centers(rows, words, k)
    command = Command(lloyd_words(data, init, k, ITERATIONS), "result", answers.inertia, "128M")
    return Contest(data, command, {"scikit-learn": 1e-3}, {"init": init, "iterations": ITERATIONS})


def seeded(shape: Shape, k: int, peer: str, *options: object, **arguments: object) -> Contest:
    command = Command(["kmeans", shape.file(), "-k", k, *options], "result", answers.inertia)
    return Contest(
        shape.file(), command, {peer: SEED_TOLERANCE}, {"k": k, **arguments}, lower_is_better=True
    )


def defaults(shape: Shape, k: int) -> Contest:
    return seeded(shape, k, "scikit-learn defaults", seed=0)


def sampled(shape: Shape, k: int, peer: str) -> Contest:
    return seeded(shape, k, peer, "--sample", SAMPLE_PER_CENTER * k)


def online(shape: Shape, k: int, *options: object) -> Contest:
    """The peer stops early, so only a run with at most its inertia earns a ratio."""
    contest = seeded(shape, k, "MiniBatchKMeans", "--algorithm", "online", *options)
    return replace(contest, peers={"MiniBatchKMeans": 0})


def through_library(contest: Contest, shape: Shape, k_or_threshold: float) -> Contest:
    raw = cached(f"wide/{shape}.f32", lambda path: shape.array().tofile(path))
    words = ["files", raw, shape.columns, k_or_threshold, "."]
    return replace(contest, command=Example(words, PRINTED, answers.first_printed_number))


def library_kmeans(shape: Shape, k: int) -> Contest:
    return through_library(defaults(shape, k), shape, k)


def library_star(shape: Shape, threshold: float) -> Contest:
    return through_library(star(shape.file, "cosine", threshold, "blocked NumPy"), shape, threshold)


def table(shape: Shape, k: int, tolerance: float = SEED_TOLERANCE) -> Contest:
    command = Command(["kmeans", shape.table(), "-k", k], "result", answers.inertia)
    peers = {"pandas and scikit-learn": tolerance}
    return Contest(shape.table(), command, peers, {"k": k}, lower_is_better=True)


def assign(shape: Shape, k: int) -> Contest:
    data, centers = shape.file(), shape.first_centers(k)
    # Trained on its own centers, a model keeps them.
    train = lloyd_words(centers, centers, k, 1)
    command = Command(
        ["assign", data, "--model", EARLIER], "result", answers.inertia, earlier=train
    )
    return Contest(
        data, command, {"faiss knn": 1e-4, "scikit-learn argmin": 1e-4}, {"init": centers}
    )


def score(rows: int, classes: int) -> Contest:
    truth, labels = (shapes.classes_file(rows, classes, mistaken) for mistaken in (0, 0.3))
    centers = shapes.array_file(f"count-{classes}", lambda: np.arange(classes))
    # With a center on each whole number, the result has the file's labels.
    label = lloyd_words(labels, centers, classes, 1)
    words = ["score", EARLIER, "--truth", truth, "--json"]
    command = Command(words, PRINTED, answers.printed_ari, earlier=label)
    return Contest(truth, command, {"scikit-learn metrics": 1e-6}, {"labels": labels})


def star(prepare: Callable[[], Any], metric: str, threshold: float, peer: str) -> Contest:
    data = prepare()
    words = ["star", data, "--metric", metric, "--threshold", threshold]
    command = Command(words, "result", answers.edges)
    return Contest(data, command, {peer: PAIRS_TOLERANCE}, {"threshold": threshold})


def pairs(shape: Shape, threshold: float) -> Contest:
    words = ["pairs", shape.file(), "--threshold", threshold]
    command = Command(words, "pairs.csv", answers.listed_pairs)
    return Contest(
        shape.file(), command, {"NumPy and pandas": PAIRS_TOLERANCE}, {"threshold": threshold}
    )


def file_in(suffix: str) -> Path:
    form = FORMATS[suffix]
    return cached(f"wide/rows.{suffix}", lambda path: form.write(path, CONTENTS[form.content]()))


def convert(suffix: str) -> Contest:
    form, data = FORMATS[suffix], file_in(suffix)
    output = "rows.npz" if form.content == "sparse" else "rows.npy"
    command = Command(["convert", data, *form.options], output, answers.absolute_sum)
    return Contest(data, command, {"Python reader and writer": 1e-7})


def lloyd_from(suffix: str) -> Contest:
    form, data = FORMATS[suffix], file_in(suffix)

    def means() -> Any:
        rows = CONTENTS[form.content]()
        parts = (rows[first::SHORT_K][:1000] for first in range(SHORT_K))
        return np.vstack([np.asarray(part.mean(axis=0), np.float32) for part in parts])

    init = shapes.array_file(f"rows-{form.content}-init-{SHORT_K}", means)
    words = [*lloyd_words(data, init, SHORT_K, SHORT_ITERATIONS), *form.options]
    peers = {f"Python reader and {peer}": 1e-3 for peer in LLOYD_PEERS}
    arguments = {"init": init, "iterations": SHORT_ITERATIONS}
    return Contest(data, Command(words, "result", answers.inertia), peers, arguments)


def text(rows: int, words: int, suffix: str, ngrams: int = 0) -> Contest:
    contest = text_contest(shapes.text_file(rows, words, suffix))
    return with_options(contest, ["--ngrams", ngrams], ngrams=ngrams) if ngrams else contest


def against_a_tenth(
    large: Contest, tenth: Command, unit: str, passes: str, read: Callable[[Any], float]
) -> Contest:
    """The ratio is 1x if the time grows as the work does, which is what the named passes count.
    The peer's MiB shows the growth of the memory."""

    def work(run: Run) -> float:
        return float(sum(entry["rows"] for entry in run.passes if entry["name"] == passes))

    peer = f"starmeans on a tenth, its time x the growth of the {unit}"
    return Contest(
        large.input,
        replace(large.command, read_answer=read),
        {peer: 0.1},
        work=work,
        variants={peer: replace(tenth, read_answer=read)},
    )


def tenfold_kmeans(shape: Shape, k: int) -> Contest:
    large = lloyd(shape, k)
    tenth = shapes.array_file(f"{shape}-tenth", lambda: np.load(shape.file())[::10])
    words = lloyd_words(tenth, shape.first_centers(k), k, ITERATIONS)
    return against_a_tenth(
        large, replace(large.command, words=words), "rows", "iteration", answers.inertia_per_row
    )


def tenfold_star(rows: int, words: int, threshold: float) -> Contest:
    """The candidates are the pairs that the filter cannot rule out."""
    large, tenth = (
        star(partial(shapes.sparse_file, count, words), "cosine", threshold, "")
        for count in (rows, rows // 10)
    )
    return against_a_tenth(
        large, tenth.command, "candidate pairs", "verify", answers.edges_per_pair
    )


LARGE = Shape(600_000, 48)
MEDIUM = Shape(150_000, 100)
CONTESTS: dict[str, Callable[[], Contest]] = {
    "defaults, 60000x72, k=50": partial(defaults, Shape(60_000, 72), 50),
    "defaults, 400000x12, k=20": partial(defaults, Shape(400_000, 12), 20),
    "library, 60000x72, k=50": partial(library_kmeans, Shape(60_000, 72), 50),
    "library, star on 30000x120": partial(library_star, Shape(30_000, 120), 0.65),
    f"sample against faiss, {LARGE}, k=200": partial(sampled, LARGE, 200, "faiss defaults"),
    f"sample against batches, {MEDIUM}, k=100": partial(sampled, MEDIUM, 100, "MiniBatchKMeans"),
    f"online to equal inertia, {MEDIUM}, k=60": partial(online, MEDIUM, 60, "--max-iter", 5),
    f"online to convergence, {MEDIUM}, k=60": partial(online, MEDIUM, 60),
    **{
        f"lloyd, {shape}, k={k}": partial(lloyd, shape, k)
        for shape, k in [
            (LARGE, 2),
            (Shape(2_000_000, 2), 30),
            (Shape(1_500_000, 3), 64),
            (Shape(12_000, 3072), 100),
            *((replace(MEDIUM, kind=kind), 120) for kind in shapes.KINDS),
        ]
    },
    "lloyd, 80000x64, k=4096": partial(many_centers, Shape(80_000, 64), 4096),
    "lloyd, 50000x32, k=16384": partial(many_centers, Shape(50_000, 32), 16384),
    f"cosine, {MEDIUM}, k=120": partial(cosine, MEDIUM, 120),
    f"weighted, {MEDIUM}, k=120": partial(weighted, MEDIUM, 120),
    "sparse, 90000 rows of 30 words, k=25": partial(sparse, 90_000, 30, 25),
    f"assign, {LARGE}, k=500": partial(assign, LARGE, 500),
    "score, 3000000 rows": partial(score, 3_000_000, 70),
    "Jaccard, 45000 sets of 20": partial(
        star, partial(shapes.sparse_file, 45_000, 20), "jaccard", 0.25, "SciPy product"
    ),
    "Gower, 12000x11": partial(
        star, partial(Shape(12_000, 11).table, 3), "gower", 0.92, "NumPy Gower"
    ),
    "edge list, 2000000 lines": partial(
        star,
        partial(shapes.edges_file, 200_000, 2_000_000),
        "precomputed",
        0.25,
        "pandas and SciPy",
    ),
    "large result of pairs, 14000x40": partial(pairs, Shape(14_000, 40), 0.62),
    "large result of a table, 700000x4, k=5": partial(table, Shape(700_000, 4), 5),
    # On so few rows, the local optima lie further apart.
    "small table, 150x4, k=3": partial(table, Shape(150, 4), 3, 0.1),
    **{f"convert {suffix}": partial(convert, suffix) for suffix in FORMATS},
    **{
        f"lloyd from {suffix}, k={SHORT_K}": partial(lloyd_from, suffix)
        for suffix in FORMATS
        if suffix not in IN_PLACE
    },
    "convert lines": partial(text, 70_000, 18, ".txt"),
    "convert lines to 3-grams": partial(text, 50_000, 5, ".txt", 3),
    "convert jsonl": partial(text, 15_000, 120, ".jsonl"),
    "convert documents": partial(text, 8000, 150, ""),
    "tenfold k-means, 6000000x24, k=40": partial(tenfold_kmeans, Shape(6_000_000, 24), 40),
    "tenfold star, 200000 rows of 12 words": partial(tenfold_star, 200_000, 12, 0.6),
}

WIDE = Suite(
    f"Each feature beside what a user would run instead. Lloyd runs {ITERATIONS} iterations from "
    "the same centers, or 3 with thousands of them or from a file to import; the sparse row has "
    "`--memory 128M`. The peers of `convert` on numbers save and sync the same file. That of the "
    "edge list saves and syncs its connected components, and its reading includes building the "
    "graph. Those of the tables and large results write files too, but do not wait for the disk. "
    "The answer is the inertia, the pairs, the ARI, the sum of absolute values or the rows.",
    "Answer",
    CONTESTS,
    brief=True,
)
