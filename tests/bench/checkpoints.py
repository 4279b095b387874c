"""The checkpoints suite: the part of a long job that goes to saving its work."""

from collections.abc import Sequence
from dataclasses import replace

import shapes
from experiment import Laboratory, lloyd
from report import Row
from timing import RunError
from workloads import prepare

MOST_PERCENT = 3
FEWEST_SAVES = 3


def cost(laboratory: Laboratory, name: str, words: Sequence[object]) -> Row:
    """One thread makes a job long enough for several saves in half the CPU time."""
    summary = replace(laboratory, memory="256M").run(*words, "--threads", 1)
    percent = 100 * summary["checkpoint_seconds"] / summary["seconds"]
    if percent > MOST_PERCENT:
        raise RunError(f"{name}: checkpoints took {percent:.1f}% of the time")
    few = " (too few to tell)" if summary["checkpoints"] < FEWEST_SAVES else ""
    return {
        "Job": name,
        "Seconds": f"{summary['seconds']:.1f}",
        "Edges": f"{summary['edges']:,}" if "edges" in summary else "",
        "Saves": f"{summary['checkpoints']}{few}",
        "Saving, s": f"{summary['checkpoint_seconds']:.3f}",
        "Cost": f"{percent:.2f}%",
    }


def centers(laboratory: Laboratory) -> list[Row]:
    """Saving 12 MB of centers"""
    words = lloyd(prepare("mixture-200kx768.npy"), 2048, 20)
    return [cost(laboratory, "k-means, 200,000 x 768, k=2048", [*words, "--n-init", 2])]


def edges(laboratory: Laboratory) -> list[Row]:
    """Saving the graph in the middle of its search"""
    words = ["star", shapes.sparse_file(130_000, 200), "--threshold", 0.2]
    return [cost(laboratory, "star, 130,000 rows of 200 words", words)]


EXPERIMENTS = [centers, edges]
