"""A model of a job's time on many ranks, fitted to runs on two cores. See doc/ranks.md."""

from dataclasses import dataclass
from math import ceil, log2
from typing import Any

from launching import Launch, busy_seconds

MANY = 8  # the ranks of the run that shows which work each rank repeats


@dataclass(frozen=True)
class Network:
    name: str
    latency: float  # seconds
    bandwidth: float  # bytes a second

    def __str__(self) -> str:
        return f"{self.name}: {self.latency * 1e6:g} µs a message, {self.bandwidth / 1e9:g} GB/s"


NETWORKS = (Network("Ethernet", 30e-6, 1.25e9), Network("InfiniBand", 2e-6, 12.5e9))


@dataclass(frozen=True)
class Model:
    divided: float  # seconds of one core, as are the next two
    repeated: float
    alone: float
    messages: float  # of a rank, at two ranks
    further_messages: float  # that each further rank adds
    collective_bytes: float
    direct_bytes: float
    passes: int

    def seconds(self, ranks: int, network: Network) -> float:
        # A reduction goes up a tree and down again. After a pass, rank 0 hears from each rank.
        hops = 2 * ceil(log2(ranks))
        messages = hops * self.messages + (self.further_messages + self.passes) * ranks
        size = hops * self.collective_bytes + self.direct_bytes
        work = self.divided / ranks + self.repeated + self.alone
        return work + messages * network.latency + size / network.bandwidth

    def speed_up(self, ranks: int, network: Network) -> float:
        return (self.divided + self.repeated + self.alone) / self.seconds(ranks, network)


def passes_named(run: Launch, rank: int, name: str) -> list[Any]:
    """Runs are compared by name, since checkpoints cut a longer search into more passes."""
    return [entry for entry in run.passes(rank) if entry["name"] == name]


def busy_in(run: Launch, name: str, rank: int) -> float:
    return sum(map(busy_seconds, passes_named(run, rank, name)))


def bytes_in(run: Launch, name: str, rank: int) -> int:
    return sum(entry["message_bytes"] for entry in passes_named(run, rank, name))


def split_bytes(two: Launch, many: Launch) -> tuple[float, float]:
    """A pass's bytes are collective unless more ranks mean fewer for each."""
    collective = direct = 0
    for name in {entry["name"] for entry in two.passes(0)}:
        if bytes_in(many, name, MANY - 1) > 0.75 * bytes_in(two, name, 1):
            collective += bytes_in(many, name, MANY - 1)
        else:
            direct += bytes_in(many, name, 0)
    return collective, direct


def fit(one: Launch, two: Launch, many: Launch, idle: Launch) -> Model:
    """`idle` is a job of next to no work on as many ranks as `many`: the cost of starting them."""
    pairs = [
        (busy_seconds(first), busy_seconds(second))
        for first, second in zip(two.passes(0), two.passes(1), strict=True)
    ]
    in_passes = sum(busy_seconds(entry) + entry["communication_seconds"] for entry in two.passes(0))
    outside = max(two.seconds - in_passes, 0)
    alone = outside + sum(first - second for first, second in pairs if second < first / 2)
    work = outside + sum(map(sum, pairs))
    # Both are too high: two busy cores slow each other, and ranks that outnumber the cores poll.
    second_rank_adds = sum(
        max(busy_in(two, name, 0) + busy_in(two, name, 1) - busy_in(one, name, 0), 0)
        for name in {entry["name"] for entry in two.passes(0)}
    )
    later_ranks_add = (many.cpu_seconds - idle.cpu_seconds - work) / (MANY - 2)
    repeated = min(second_rank_adds, later_ranks_add) if later_ranks_add > 0 else second_rank_adds
    collective_bytes, direct_bytes = split_bytes(two, many)
    return Model(
        divided=max(one.seconds - alone - repeated, 0),
        repeated=repeated,
        alone=alone,
        messages=two.total("messages"),
        further_messages=max(many.total("messages") - two.total("messages"), 0) / (MANY - 2),
        collective_bytes=collective_bytes,
        direct_bytes=direct_bytes,
        passes=len(pairs),
    )
