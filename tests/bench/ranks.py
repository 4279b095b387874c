"""The ranks suite: two ranks against one, balancing under load, and a projection to more."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from statistics import median

from contest import Settings
from launching import Launch, busy_process, busy_seconds, launch
from projection import MANY, NETWORKS, Model, fit
from report import Row, print_notes, print_table
from timing import RunError, warm
from workloads import prepare, prepare_first_rows

PROJECTED_RANKS = (32, 1024)
SHORTEST_SECONDS = 10  # for one rank; in a shorter job the fixed costs count too much
SHARE_TOLERANCE = 0.05
LOADED_SHARE = 1 / 3  # of the rows, for the rank that has half a core beside one with a whole core


@dataclass(frozen=True)
class Job:
    command: str
    input: str
    options: Sequence[object]
    rows: int | None = None

    def words(self) -> list[object]:
        path = prepare_first_rows(self.input, self.rows) if self.rows else prepare(self.input)
        warm(path)
        return [self.command, path, *self.options]


KMEANS = Job(
    "kmeans",
    "mixture-1Mx128.npy",
    ["-k", 1024, "--init", "random", "--tol", 0, "--max-iter", 45],
)
DENSE_STAR = Job("star", "minilm-200kx384.npy", ["--threshold", 0.8], rows=160_000)
SPARSE_STAR = Job("star", "titles-500k.npz", ["--threshold", 0.24])


@dataclass
class Findings:
    speed_up: Row = field(default_factory=dict)
    balancing: list[Row] = field(default_factory=list)
    model: Model | None = None
    notes: list[str] = field(default_factory=list)


def alternate(settings: Settings, *ways: Callable[[], Launch]) -> list[list[Launch]]:
    """Give the runs of each way, fastest first."""
    rounds = [[way() for way in ways] for _ in range(settings.repeats)]
    if len({run.summary["digest"] for runs in rounds for run in runs}) > 1:
        raise RunError("the results differ between runs")
    return [sorted(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True)]


def seconds(runs: Sequence[Launch]) -> float:
    return median(run.seconds for run in runs)


def study_speed_up(job: Job, settings: Settings) -> Findings:
    words = job.words()
    one, two = alternate(settings, *(partial(launch, settings, ranks, words) for ranks in (1, 2)))
    idle = ["kmeans", prepare_first_rows(KMEANS.input, MANY), "-k", 1]
    findings = Findings(
        speed_up={
            "1 rank, s": f"{seconds(one):.2f}",
            "2 ranks, s": f"{seconds(two):.2f}",
            "Speed-up": f"{seconds(one) / seconds(two):.2f}x",
        },
        model=fit(one[0], two[0], launch(settings, MANY, words), launch(settings, MANY, idle)),
    )
    if seconds(one) < SHORTEST_SECONDS:
        findings.notes.append(f"one rank took less than {SHORTEST_SECONDS} s")
    return findings


def scan_shares(run: Launch) -> list[tuple[float, float]]:
    """For each iteration, the time of day at which it began, and the share of rank 1."""
    shares = []
    clock = run.ended
    for first, second in zip(reversed(run.passes(0)), reversed(run.passes(1)), strict=True):
        clock -= busy_seconds(first) + first["communication_seconds"]
        if first["name"] == "iteration":
            shares.append((clock, second["rows"] / (first["rows"] + second["rows"])))
    return shares[::-1]


def scans_to_follow(run: Launch, start: float, end: float, share: float) -> str:
    """Count the scan in which the load changed, and the later ones that lack the right share."""
    shares = [found for began, found in scan_shares(run) if start < began < end]
    right = (n for n, found in enumerate(shares, 1) if abs(found - share) < SHARE_TOLERANCE)
    return str(next(right, f"more than {len(shares)}"))


def follow_load(settings: Settings, words: Sequence[object], duration: float) -> str:
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(launch, settings, 2, words)
        time.sleep(duration / 3)
        came = time.time()
        with busy_process():
            time.sleep(duration / 2)
        went = time.time()
        run = running.result()
    return (
        f"scans until the partition follows: {scans_to_follow(run, came, went, LOADED_SHARE)} as "
        f"the load comes, and {scans_to_follow(run, went, run.ended, 1 / 2)} as it goes"
    )


def balancing_row(load: str, off: Sequence[Launch], on: Sequence[Launch]) -> Row:
    shares = [share for _, share in scan_shares(on[0])]
    return {
        "Load": load,
        "`--balance off`, s": f"{seconds(off):.2f}",
        "`--balance on`, s": f"{seconds(on):.2f}",
        "Gain": f"{seconds(off) / seconds(on):.2f}x",
        "Scans that moved rows": f"{sum(a != b for a, b in pairwise(shares))} of {len(shares)}",
    }


def study_balancing(settings: Settings) -> Findings:
    words = KMEANS.words()
    ways = [partial(launch, settings, 2, [*words, "--balance", way]) for way in ("off", "on")]
    idle = alternate(settings, *ways)
    with busy_process():
        loaded = alternate(replace(settings, repeats=1), *ways)  # the gain is far above the noise
    return Findings(
        balancing=[balancing_row("none", *idle), balancing_row("on one rank's core", *loaded)],
        notes=[follow_load(settings, words, seconds(idle[1]))],
    )


STUDIES: Mapping[str, Callable[[Settings], Findings]] = {
    "k-means, 1M x 128, k=1024": partial(study_speed_up, KMEANS),
    "star, 160k embeddings": partial(study_speed_up, DENSE_STAR),
    "star, 500k titles": partial(study_speed_up, SPARSE_STAR),
    "balancing": study_balancing,
}


def model_row(model: Model) -> Row:
    return {
        "Divided, s": f"{model.divided:.2f}",
        "Repeated, s": f"{model.repeated:.2f}",
        "Rank 0 alone, s": f"{model.alone:.2f}",
        "Messages": f"{model.messages:,.0f}",
        "Collective MB": f"{model.collective_bytes / 1e6:.1f}",
        "Direct MB": f"{model.direct_bytes / 1e6:.1f}",
    } | {
        f"{ranks:,} ranks, {network.name}": f"{model.speed_up(ranks, network):.1f}x"
        for ranks in PROJECTED_RANKS
        for network in NETWORKS
    }


def print_findings(findings: Mapping[str, Findings], problems: Sequence[str]) -> None:
    print("## Ranks\n\nA thread to a rank; the seconds are those of `summary.json`.\n")
    print_table([{"Job": name} | it.speed_up for name, it in findings.items() if it.speed_up])
    print_table([row for it in findings.values() for row in it.balancing])
    notes = [f"{name}: {note}" for name, it in findings.items() for note in it.notes]
    print_notes([*notes, *problems])
    models = [{"Job": name} | model_row(it.model) for name, it in findings.items() if it.model]
    if models:
        print(
            "The speed-ups below come from a model. Only work, messages and bytes are measured.\n"
        )
        print_table(models)
        print_notes([f"Assumed for {network}." for network in NETWORKS])
