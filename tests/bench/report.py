"""Print the results as Markdown."""

import os
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from importlib.metadata import distributions
from pathlib import Path
from statistics import geometric_mean, mean, median

from contest import Outcome, Settings, median_cpu_seconds, median_seconds
from seeding import FIRST_ITERATIONS, SEEDS, Comparison, seeding_in_iterations
from suites import Suite
from timing import THREADS, Run, held_to_avx2

PEER_PACKAGES = (
    "scikit-learn",
    "scikit-learn-intelex",
    "faiss-cpu",
    "superkmeans",
    "sparse-dot-topn",
    "pandas",
    "numpy",
    "scipy",
)

Row = dict[str, str]


def print_table(rows: Sequence[Row]) -> None:
    """Print the columns that any row fills, the fullest row deciding their order."""
    fullest_first = sorted(rows, key=len, reverse=True)
    columns = list(dict.fromkeys(column for row in fullest_first for column in row))
    if columns:
        cells = [[row.get(column, "") for column in columns] for row in rows]
        for line in [columns, ["---"] * len(columns), *cells]:
            print(f"| {' | '.join(line)} |")
        print()


def print_notes(notes: Sequence[str]) -> None:
    if notes:
        print("".join(f"- {note}\n" for note in notes))


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {THREADS} threads, {gibibytes:.0f} GiB, "
        f"Linux {platform.release()}; load average {os.getloadavg()[0]:.1f} at the start"
    )


def print_conditions(settings: Settings) -> None:
    kernel = os.environ.get("STARMEANS_KERNEL", "the fastest")
    notes = [
        f"Hardware: {hardware()}.",
        f"starmeans: the whole process, `--memory {settings.memory}`, kernel: {kernel}.",
        "Seconds are medians of alternating runs with a warm page cache; MiB is peak RSS.",
    ]
    if settings.peers:
        versions = ", ".join(
            f"{name} {package.version}"
            for name in PEER_PACKAGES
            for package in distributions(name=name)
        )
        notes.append(f"Peers, timed from loading the input, with no memory limit: {versions}.")
        if settings.quick:
            notes.append("The fastest peer was chosen in a heat on the first rows.")
        if held_to_avx2():
            notes.append(
                "OpenBLAS, MKL, NumPy and faiss are held to AVX2. The own kernels of intelex "
                "and SuperKMeans have no such switch, and may use more."
            )
    print("# Benchmarks\n")
    print_notes(notes)


def seconds(runs: Sequence[Run]) -> str:
    return f"{median_seconds(runs):.3f}"


def mebibytes(runs: Sequence[Run]) -> str:
    return f"{max(run.peak_kib for run in runs) / 1024:.0f}"


def speed_row(suite: Suite, name: str, outcome: Outcome) -> Row:
    row = {"Workload": name}
    if not outcome.ours:
        return row
    row["starmeans, s"] = seconds(outcome.ours)
    row["MiB"] = mebibytes(outcome.ours)
    answer = outcome.ours[0].answer
    row[suite.answer] = f"{answer:,.0f}" if answer == round(answer) else f"{answer:.7g}"
    if not outcome.peers:
        return row
    fastest, *others = outcome.ranking()
    runs = outcome.peers[fastest]
    row["Fastest peer"] = f"{fastest} ({outcome.growth:.1f}x)" if outcome.growth else fastest
    row["Peer, s"] = seconds(runs)
    if runs[0].reading_seconds:
        row["Peer's reading alone, s"] = f"{median(run.reading_seconds for run in runs):.3f}"
    row["Peer, MiB"] = mebibytes(runs)
    row["Peer's answer"] = "same" if runs[0].answer == answer else difference(runs[0], answer)
    row["Runs, ours/peer"] = f"{len(outcome.ours)}/{len(runs)}"
    if others:
        row["Next, s"] = f"{others[0]} {seconds(outcome.peers[others[0]])}"
    if suite.estimated:
        row[f"{suite.estimated}, s (estimate)"] = f"{median_seconds(runs) / outcome.lead:.3f}"
    ratio = outcome.ratio()
    row["Ratio (estimate)" if suite.estimated else "Ratio"] = f"{ratio:.2f}x" if ratio else "failed"
    if ratio:
        cpu_ratio = median_cpu_seconds(runs) / outcome.lead / median_cpu_seconds(outcome.ours)
        row["Ratio of CPU time"] = f"{cpu_ratio:.2f}x"
    return row


def print_progress(suite: Suite, name: str, outcome: Outcome) -> None:
    """Show a row once it is done, since the table must wait for the last."""
    cells = [f"{column}: {cell}" for column, cell in speed_row(suite, name, outcome).items()]
    print(" | ".join(cells + outcome.problems), file=sys.stderr)


def difference(peer: Run, ours: float) -> str:
    return f"{100 * (peer.answer - ours) / max(ours, peer.answer):+.2g}%"


def print_speed(
    title: str, suite: Suite, outcomes: Mapping[str, Outcome], notes: Sequence[str]
) -> None:
    print(f"## {title}\n\n{suite.about}\n")
    print_table([speed_row(suite, name, outcome) for name, outcome in outcomes.items()])
    ratios = [ratio for outcome in outcomes.values() if (ratio := outcome.ratio())]
    if ratios:
        print(
            f"Geometric mean{' (estimate)' if suite.estimated else ''} of {len(ratios)} of the "
            f"{len(suite.contests)} workloads: **{geometric_mean(ratios):.2f}x**; "
            f"lowest: {min(ratios):.2f}x.\n"
        )
    print_notes(notes)


def seeding_row(name: str, comparison: Comparison) -> Row:
    ours = mean(run.answer for run in comparison.ours)
    # Seeds differ in their number of iterations, so both sides are timed on the same ones.
    timed = comparison.ours[: len(comparison.peer_runs) or None]
    row = {
        "Workload": name,
        "Mean inertia": f"{ours:.7g}",
        "starmeans, s": seconds(timed),
        "MiB": mebibytes(comparison.ours),
        "Seeds timed": str(len(timed)),
        "Seeding, in iterations": f"{median(map(seeding_in_iterations, comparison.ours)):.1f}",
    }
    if comparison.peer_runs:
        theirs = mean(comparison.peer_inertias)
        row["Peer's mean inertia"] = f"{theirs:.7g}"
        row["Ours above the peer's"] = f"{ours / theirs - 1:+.2%}"
        row["Peer, s"] = seconds(comparison.peer_runs)
        row["Ratio"] = f"{median_seconds(comparison.peer_runs) / median_seconds(timed):.2f}x"
    return row


def print_seeding(comparisons: Mapping[str, Comparison], notes: Sequence[str]) -> None:
    print(
        f"## seeding\n\nDefault runs to convergence, seeds {SEEDS[0]} to {SEEDS[-1]}, against the "
        "defaults of scikit-learn's KMeans. Each tool stops by its own rule. The seeding's "
        f"passes are measured in the mean time of the first {FIRST_ITERATIONS} iterations.\n"
    )
    print_table([seeding_row(name, comparison) for name, comparison in comparisons.items()])
    print_notes(notes)
