"""The budget suite: what a small budget costs in time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import answers
from contest import Contest
from suites import SUITES, Suite

SMALL = "16M"
LARGE = "4G"


def against_large_budget(build: Callable[[], Contest]) -> Contest:
    contest = build()
    command = replace(contest.command, read_answer=answers.digest)
    peer = f"starmeans at {LARGE}"
    return Contest(
        contest.input,
        replace(command, memory=SMALL),
        {peer: 0},
        variants={peer: replace(command, memory=LARGE)},
        may_be_refused=True,
    )


BUDGET = Suite(
    f"`--memory {SMALL}` against `--memory {LARGE}`, wherever {SMALL} is above the floor. At a "
    "ratio of 0.67x, the small budget takes 1.5 times as long. The results must be the same.",
    "Digest",
    {
        name: partial(against_large_budget, build)
        for title in ("kmeans", "star", "dense")
        for name, build in SUITES[title].contests.items()
        if not name.startswith("pairs")
    },
)
