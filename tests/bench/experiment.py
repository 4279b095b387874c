"""What the experiments on starmeans alone share: generated inputs, single runs, and sweeps."""

import csv
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from timing import check
from workloads import CACHE, cached

PAGES = CACHE / "pages"
LAUNCHER_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}

Summary = dict[str, Any]


def execute(*words: object) -> str:
    process = subprocess.run(
        list(map(str, words)),
        env=os.environ | LAUNCHER_ENVIRONMENT,
        capture_output=True,
        text=True,
        check=False,
    )
    check(Path(str(words[0])).name, process)
    return process.stdout


def make_cold(path: Path) -> None:
    with path.open("rb") as file:
        os.fdatasync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def pass_seconds(one_pass: Summary) -> float:
    return float(sum(one_pass[f"{part}_seconds"] for part in ("compute", "io", "communication")))


def lloyd(data: Path, k: int, iterations: int) -> list[object]:
    return ["kmeans", data, "-k", k, "--init", "random", "--max-iter", iterations, "--tol", 0]


def listed(values: Sequence[object]) -> str:
    return ",".join(map(str, values))


@dataclass(frozen=True)
class Laboratory:
    program: str
    memory: str
    repeats: int
    scale: float
    plot: Path | None

    def mixture(self, mebibytes: int, columns: int) -> Path:
        rows = int(mebibytes * self.scale * 2**20) // (4 * columns)
        shape = ["--rows", rows, "--dims", columns, "-k", 100]
        return cached(
            f"generated-{rows}x{columns}.npy",
            lambda path: execute(self.program, "generate", *shape, "-o", path),
        )

    def run(self, *job: object, pinned_ranks: Sequence[int] = ()) -> Summary:
        """Run a job once: alone, or with a rank on each of the given processors."""
        with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as folder:
            words = [
                self.program,
                *job,
                "--memory",
                self.memory,
                "--json",
                "-o",
                Path(folder, "out"),
            ]
            ranks = [
                w for cpu in pinned_ranks for w in (":", "-n", 1, "taskset", "-c", cpu, *words)
            ]
            summary: Summary = json.loads(
                execute("mpirun", "--bind-to", "none", *ranks[1:]) if ranks else execute(*words)
            )
            return summary

    def sweep(
        self, name: str, job: Sequence[object], by: Sequence[str], **lists: str
    ) -> dict[tuple[str, ...], float]:
        """Run `tune` and draw its page. Return the median seconds by these columns of tune.csv."""
        PAGES.mkdir(exist_ok=True)
        folder = PAGES / name
        lists = {"budgets": self.memory, "backends": "auto", "repeats": str(self.repeats)} | lists
        options = [f"--{option}={values}" for option, values in lists.items()]
        execute(self.program, "tune", *options, "--force", "-o", folder, "--", *job)
        execute(self.program, "report", folder, "--force", "-o", folder.with_suffix(".html"))
        times = defaultdict(list)
        with (folder / "tune.csv").open(newline="") as file:
            for run in csv.DictReader(file):
                if not run["problem"]:
                    times[tuple(run[column] for column in by)].append(float(run["seconds"]))
        return {key: median(seconds) for key, seconds in times.items()}
