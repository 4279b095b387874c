"""Time starmeans and the peers side by side on one workload, and compare their answers."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from timing import (
    Command,
    OutrunError,
    RefusedError,
    Run,
    RunError,
    time_peer,
    time_starmeans,
    warm,
)
from workloads import UnavailableError


@dataclass(frozen=True)
class Settings:
    program: str
    memory: str
    repeats: int
    once_above: float
    quick: bool
    peers: bool


@dataclass(frozen=True)
class Contest:
    input: Path
    command: Command
    # Each peer, with the relative difference allowed between its answer and ours.
    peers: Mapping[str, float]
    # For the peers, beside the input's path.
    arguments: Mapping[str, object] = field(default_factory=dict)
    # A smaller input on which a quick run may choose the fastest peer.
    heat_input: Path | None = None
    # How many times faster than the peer the tool is that it stands in for.
    lead: float = 1.0
    # In place of `lead`, for a peer on a smaller input: the work of a run, by which to scale.
    work: Callable[[Run], float] | None = None
    # The peers of a quick run, if the others take too long.
    quick_peers: Mapping[str, float] = field(default_factory=dict)
    # The peers that are starmeans itself, called in another way.
    variants: Mapping[str, Command] = field(default_factory=dict)
    # Whether an answer under the peer's is better, and so never a disagreement.
    lower_is_better: bool = False
    # Whether a budget under the floor skips the contest, and does not fail it.
    may_be_refused: bool = False


@dataclass
class Outcome:
    ours: list[Run] = field(default_factory=list)
    peers: dict[str, list[Run]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    lead: float = 1.0
    growth: float = 0  # of the work, from the peer's input to ours

    def ranking(self) -> list[str]:
        """Return the peers that finished, fastest first."""
        return sorted(self.peers, key=lambda peer: median_seconds(self.peers[peer]))

    def ratio(self) -> float | None:
        """Return how many times faster starmeans is; a wrong answer earns no ratio."""
        if self.problems or not self.peers:
            return None
        fastest = median_seconds(self.peers[self.ranking()[0]])
        return fastest / self.lead / median_seconds(self.ours)


def median_seconds(runs: Sequence[Run]) -> float:
    return median(run.seconds for run in runs)


def median_cpu_seconds(runs: Sequence[Run]) -> float:
    return median(run.cpu_seconds for run in runs)


def record(runs: list[Run], name: str, run: Run) -> None:
    times = f"{run.seconds:.3f} s, CPU {run.cpu_seconds:.3f} s"
    print(f"  {name}: {times}, answer {run.answer:.9g}", file=sys.stderr)
    runs.append(run)


def run_heat(contest: Contest) -> tuple[str, Run]:
    """Return the fastest peer on the small input, stopping each once it cannot win."""
    path = contest.heat_input or contest.input
    warm(path)
    leaders: list[tuple[str, Run]] = []
    for peer in contest.peers:
        limit = leaders[-1][1].seconds if leaders else 0
        try:
            leaders.append((peer, time_peer(peer, {"path": path, **contest.arguments}, limit)))
        except OutrunError:
            continue
        print(f"  {peer} leads the heat: {leaders[-1][1].seconds:.3f} s", file=sys.stderr)
    return leaders[-1]


def choose_peers(contest: Contest, settings: Settings) -> dict[str, list[Run]]:
    """Return the peers to time, each with the runs that it has already made."""
    if not settings.peers:
        return {variant: [] for variant in contest.variants}
    if settings.quick and contest.quick_peers:
        return {peer: [] for peer in contest.quick_peers}
    if settings.quick and len(contest.peers) > 1:
        winner, run = run_heat(contest)
        return {winner: [] if contest.heat_input else [run]}
    return {peer: [] for peer in contest.peers}


def agrees(contest: Contest, ours: float, peer: str, theirs: float) -> bool:
    tolerance = {**contest.peers, **contest.quick_peers}[peer]
    excess = ours - theirs if contest.lower_is_better else abs(ours - theirs)
    return excess <= tolerance * theirs


def disagreements(contest: Contest, outcome: Outcome) -> list[str]:
    ours = outcome.ours[0].answer
    found = []
    if any(run.answer != ours for run in outcome.ours):
        found.append("the answer of starmeans differs between runs")
    for peer, runs in outcome.peers.items():
        if not all(agrees(contest, ours, peer, run.answer) for run in runs):
            found.append(f"starmeans answers {ours:.9g}, {peer} {runs[0].answer:.9g}")
    return found


def hold(contest: Contest, settings: Settings) -> Outcome:
    """Alternate the runs, so that a change in the machine's load meets everyone alike."""
    outcome = Outcome(lead=contest.lead)
    try:
        peers = choose_peers(contest, settings)
        warm(contest.input)
        for _ in range(settings.repeats):
            ours = time_starmeans(settings.program, settings.memory, contest.command)
            record(outcome.ours, "starmeans", ours)
            for peer, runs in peers.items():
                if variant := contest.variants.get(peer):
                    record(runs, peer, time_starmeans(settings.program, settings.memory, variant))
                elif not runs or runs[0].seconds <= settings.once_above:
                    record(
                        runs, peer, time_peer(peer, {"path": contest.input, **contest.arguments})
                    )
                outcome.peers[peer] = runs
    except RunError as failure:
        if contest.may_be_refused and isinstance(failure, RefusedError):
            raise UnavailableError(str(failure).rpartition(": ")[2]) from failure
        outcome.problems.append(str(failure))
    else:
        outcome.problems += disagreements(contest, outcome)
        if contest.work:
            (smaller,) = outcome.peers.values()
            outcome.growth = contest.work(outcome.ours[0]) / contest.work(smaller[0])
            outcome.lead = 1 / outcome.growth
    return outcome
