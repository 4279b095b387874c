"""Time starmeans and the peers side by side on one workload, and compare their answers."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from timing import Command, OutrunError, Run, RunError, time_peer, time_starmeans, warm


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


@dataclass
class Outcome:
    ours: list[Run] = field(default_factory=list)
    peers: dict[str, list[Run]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    lead: float = 1.0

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


def record(runs: list[Run], name: str, run: Run) -> None:
    print(f"  {name}: {run.seconds:.3f} s, answer {run.answer:.9g}", file=sys.stderr)
    runs.append(run)


def run_heat(contest: Contest) -> str:
    """Return the fastest peer on the small input, stopping each once it cannot win."""
    path = contest.heat_input or contest.input
    warm(path)
    winner, best = "", 0.0
    for peer in contest.peers:
        try:
            best = time_peer(peer, {"path": path, **contest.arguments}, limit=best).seconds
        except OutrunError:
            continue
        winner = peer
        print(f"  {peer} leads the heat: {best:.3f} s", file=sys.stderr)
    return winner


def choose_peers(contest: Contest, settings: Settings) -> list[str]:
    if not settings.peers:
        return []
    if settings.quick and len(contest.peers) > 1:
        return [run_heat(contest)]
    return list(contest.peers)


def disagreements(contest: Contest, outcome: Outcome) -> list[str]:
    ours = outcome.ours[0].answer
    found = []
    if any(run.answer != ours for run in outcome.ours):
        found.append("the answer of starmeans differs between runs")
    for peer, runs in outcome.peers.items():
        if not all(abs(ours - run.answer) <= contest.peers[peer] * run.answer for run in runs):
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
            for peer in peers:
                earlier = outcome.peers.get(peer)
                if not earlier or earlier[0].seconds <= settings.once_above:
                    theirs = time_peer(peer, {"path": contest.input, **contest.arguments})
                    record(outcome.peers.setdefault(peer, []), peer, theirs)
    except RunError as failure:
        outcome.problems.append(str(failure))
    else:
        outcome.problems += disagreements(contest, outcome)
    return outcome
