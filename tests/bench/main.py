"""Time starmeans beside the tools that people run today, and print the ratios as Markdown."""

import argparse
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import checkpoints
import papers
import quality
import ranks
import report
import storage
from budget import BUDGET
from contest import Outcome, Settings, hold
from experiment import PAGES, Laboratory
from seeding import COMPARISONS
from suites import SUITES
from timing import GNU_TIME, SOURCES, RunError
from wide import WIDE
from workloads import UnavailableError, prepare_all

BUILT_PROGRAM = SOURCES / "build" / "starmeans"
SPEED_SUITES = {**SUITES, "budget": BUDGET, "wide": WIDE}
EXPERIMENTS = {
    "papers": papers.EXPERIMENTS,
    "io": storage.EXPERIMENTS,
    "checkpoints": checkpoints.EXPERIMENTS,
}
SUITE_NAMES = [*SPEED_SUITES, "seeding", "quality", "ranks", *EXPERIMENTS, "prepare"]
ONCE_ABOVE_SECONDS = 120
QUICK_ONCE_ABOVE_SECONDS = 2
ENVIRONMENT_HELP = """environment:
  STARMEANS_BENCH_CACHE  folder of peers and workloads (default: ~/.cache/starmeans-bench)
  STARMEANS_CORPORA      folder with newsgroups.jsonl.gz, titles.txt.gz and the corpora of
                         doc/choosing.md; without it, the workloads made from them are skipped
  STARMEANS_KERNEL=avx2  holds the peers to AVX2 too

The exit status is 1 if a run fails or an answer differs from a peer's."""

Finding = TypeVar("Finding")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tests/bench/run",
        description=__doc__,
        epilog=ENVIRONMENT_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "suites",
        nargs="*",
        default=list(SUITES),
        metavar="SUITE",
        help=f"{', '.join(SUITES)} (the default), budget, wide, seeding, quality, ranks, "
        "papers, io, checkpoints, or prepare to only make the workloads",
    )
    add("--only", default="", metavar="PATTERN", help="a regular expression for workload names")
    add("--repeats", type=int, default=3, metavar="N", help="runs of each tool (default: 3)")
    add("--program", default=str(BUILT_PROGRAM), metavar="PATH", help="default: build/starmeans")
    add("--memory", default="64M", metavar="SIZE", help="the budget of starmeans (default: 64M)")
    add("--no-peers", action="store_true", help="time starmeans alone")
    add(
        "--quick",
        action="store_true",
        help="time only the peer that wins a short heat, and a slow join on a tenth of its rows",
    )
    add(
        "--once-above",
        type=float,
        metavar="SECONDS",
        help="do not repeat a peer that takes longer "
        f"(default: {ONCE_ABOVE_SECONDS}, or {QUICK_ONCE_ABOVE_SECONDS} with --quick)",
    )
    add("--scale", type=float, default=1, metavar="X", help="of the inputs of papers and io")
    add("--plot", type=Path, metavar="FILE", help="where papers saves time against budget, as SVG")
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = build_parser()
    arguments = parser.parse_intermixed_args()
    for suite in arguments.suites:
        if suite not in SUITE_NAMES:
            parser.error(f"no suite {suite}; choose from {', '.join(SUITE_NAMES)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not arguments.scale >= 0.01:
        parser.error("--scale must be at least 0.01")
    if arguments.once_above is None:
        arguments.once_above = QUICK_ONCE_ABOVE_SECONDS if arguments.quick else ONCE_ABOVE_SECONDS
    try:
        re.compile(arguments.only)
    except re.error as cause:
        parser.error(f"--only: {cause}")
    if arguments.suites != ["prepare"]:
        if not shutil.which(arguments.program):
            parser.error(f"no program at {arguments.program}; build it, or give --program")
        if not shutil.which(GNU_TIME):
            parser.error(f"{GNU_TIME} is missing; install the package time")
    return arguments


def chosen(names: Iterable[str], pattern: str) -> Iterable[str]:
    for name in names:
        if re.search(pattern, name):
            print(name, file=sys.stderr)
            yield name


def run_speed_suite(title: str, pattern: str, settings: Settings) -> bool:
    """Return whether every run worked and every answer agreed."""
    suite = SPEED_SUITES[title]
    if suite.brief and settings.quick:
        settings = replace(settings, once_above=0)
    outcomes: dict[str, Outcome] = {}
    notes = []
    for name in chosen(suite.contests, pattern):
        try:
            outcomes[name] = hold(suite.contests[name](), settings)
        except UnavailableError as cause:
            notes.append(f"{name}: skipped, {cause}")
        else:
            report.print_progress(suite, name, outcomes[name])
            notes += [f"{name}: {problem}" for problem in outcomes[name].problems]
    if outcomes or notes:
        report.print_speed(title, suite, outcomes, notes)
    return not any(outcome.problems for outcome in outcomes.values())


def run_study(
    studies: Mapping[str, Callable[[Settings], Finding]],
    show: Callable[[Mapping[str, Finding], Sequence[str]], None],
    pattern: str,
    settings: Settings,
) -> bool:
    """Return whether every run worked."""
    findings = {}
    skips, failures = [], []
    for name in chosen(studies, pattern):
        try:
            findings[name] = studies[name](settings)
        except UnavailableError as cause:
            skips.append(f"{name}: skipped, {cause}")
        except RunError as failure:
            failures.append(f"{name}: {failure}")
    show(findings, skips + failures)
    return not failures


def run_experiments(title: str, pattern: str, laboratory: Laboratory) -> bool:
    """Return whether every run worked."""
    experiments = {experiment.__name__: experiment for experiment in EXPERIMENTS[title]}
    print(f"## {title}\n\n{report.hardware()}. The sweeps' pages are in {PAGES}.\n")
    passed = True
    for name in chosen(experiments, pattern):
        print(f"### {experiments[name].__doc__}\n")
        try:
            report.print_table(experiments[name](laboratory))
        except UnavailableError as cause:
            report.print_notes([f"skipped, {cause}"])
        except RunError as failure:
            report.print_notes([str(failure)])
            passed = False
    return passed


def main() -> int:
    arguments = parse_arguments()
    settings = Settings(
        program=arguments.program,
        memory=arguments.memory,
        repeats=arguments.repeats,
        once_above=arguments.once_above,
        quick=arguments.quick,
        peers=not arguments.no_peers,
    )
    if "prepare" in arguments.suites:
        prepare_all()
    titles = [title for title in arguments.suites if title not in ("prepare", *EXPERIMENTS)]
    if titles:
        report.print_conditions(settings)
    others = {
        "seeding": partial(run_study, COMPARISONS, report.print_seeding),
        "quality": partial(run_study, quality.EXAMINATIONS, quality.print_findings),
        "ranks": partial(run_study, ranks.STUDIES, ranks.print_findings),
    }
    passed = [
        others[title](arguments.only, settings)
        if title in others
        else run_speed_suite(title, arguments.only, settings)
        for title in titles
    ]
    laboratory = Laboratory(
        settings.program, settings.memory, settings.repeats, arguments.scale, arguments.plot
    )
    passed += [
        run_experiments(title, arguments.only, laboratory)
        for title in arguments.suites
        if title in EXPERIMENTS
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
