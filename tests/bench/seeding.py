"""The seeding suite: where default runs end up, beside scikit-learn's k-means++."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import mean

import answers
from contest import Settings, record
from timing import Command, Run, time_peer, time_starmeans, warm
from workloads import cached, prepare_first_rows

SEEDS = range(10)
PEER = "scikit-learn defaults"
# Later iterations skip most rows, and their number differs from seed to seed.
FIRST_ITERATIONS = 20


@dataclass
class Comparison:
    ours: list[Run] = field(default_factory=list)
    peer_inertias: list[float] = field(default_factory=list)
    # The first seeds again: a time, unlike an inertia, is never taken from the cache.
    peer_runs: list[Run] = field(default_factory=list)


def pass_seconds(run: Run, name: str) -> list[float]:
    return [
        entry["compute_seconds"] + entry["io_seconds"] + entry["communication_seconds"]
        for entry in run.passes
        if entry["name"] == name
    ]


def seeding_in_iterations(run: Run) -> float:
    return sum(pass_seconds(run, "seeding")) / mean(
        pass_seconds(run, "iteration")[:FIRST_ITERATIONS]
    )


def run_peer(data: Path, k: int, seed: int) -> Run:
    return time_peer(PEER, {"path": data, "k": k, "seed": seed})


def peer_inertia(data: Path, k: int, seed: int) -> float:
    name = f"inertia/{data.stem}-k{k}-seed{seed}-sklearn{version('scikit-learn')}.txt"
    path = cached(name, lambda draft: draft.write_text(repr(run_peer(data, k, seed).answer)))
    return float(path.read_text())


def compare(name: str, rows: int, k: int, settings: Settings) -> Comparison:
    data = prepare_first_rows(name, rows)
    warm(data)
    comparison = Comparison()
    timed_seeds = SEEDS[: 1 if settings.quick else settings.repeats]
    for seed in SEEDS:
        command = Command(["kmeans", data, "-k", k, "--seed", seed], "result", answers.inertia)
        ours = time_starmeans(settings.program, settings.memory, command)
        record(comparison.ours, "starmeans", ours)
        if settings.peers:
            comparison.peer_inertias.append(peer_inertia(data, k, seed))
            if seed in timed_seeds:
                record(comparison.peer_runs, PEER, run_peer(data, k, seed))
    return comparison


# Most workloads are cut short, or ten runs of scikit-learn would take hours.
COMPARISONS: Mapping[str, Callable[[Settings], Comparison]] = {
    f"{name}, first {rows:,} rows, k={k}": partial(compare, f"{name}.npy", rows, k)
    for name, rows, k in [
        ("fashion", 70_000, 10),
        ("fashion", 20_000, 256),
        ("mixture-10Mx8", 500_000, 16),
        ("mixture-1Mx128", 100_000, 256),
        ("mixture-200kx768", 20_000, 256),
    ]
}
