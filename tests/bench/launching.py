"""Run starmeans under mpirun, a thread to a rank, and read what each rank did."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contest import Settings
from timing import check
from workloads import CACHE, UnavailableError

CPUS = sorted(os.sched_getaffinity(0))[:2]

Pass = dict[str, Any]


def busy_seconds(entry: Pass) -> float:
    return float(entry["compute_seconds"] + entry["io_seconds"])


@dataclass(frozen=True)
class Launch:
    summary: dict[str, Any]
    cpu_seconds: float  # of all ranks and the launcher
    ended: float  # the time of day at which the summary was written

    @property
    def seconds(self) -> float:
        return float(self.summary["seconds"])

    def passes(self, rank: int) -> list[Pass]:
        return [entry for entry in self.summary["passes"] if entry["rank"] == rank]

    def total(self, key: str) -> float:
        """The sum over the passes, for the rank that has the most."""
        ranks = range(self.summary["ranks"])
        return float(max(sum(entry[key] for entry in self.passes(rank)) for rank in ranks))


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def launch(settings: Settings, ranks: int, words: Sequence[object]) -> Launch:
    if not shutil.which("mpirun") or len(CPUS) < 2:
        raise UnavailableError("it needs mpirun and two cores")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", ranks]
    # Up to two ranks get a core each, so that a busy process can be put on one of them.
    own_core = f"$((OMPI_COMM_WORLD_RANK ? {CPUS[1]} : {CPUS[0]}))"
    cores = own_core if ranks <= 2 else f"{CPUS[0]},{CPUS[1]}"
    pin = ["sh", "-c", f'exec taskset -c {cores} "$@"', "sh"]
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as folder:
        output = Path(folder, "result")
        options = ["--memory", settings.memory, "--threads", 1, "--quiet", "-o", output]
        command = list(map(str, [*mpirun, *pin, settings.program, *words, *options]))
        before = children_seconds()
        check("starmeans", subprocess.run(command, capture_output=True, text=True, check=False))
        summary = output / "summary.json"
        done = Launch(
            json.loads(summary.read_text()), children_seconds() - before, summary.stat().st_mtime
        )
    print(f"  {ranks} ranks: {done.seconds:.2f} s", file=sys.stderr)
    return done


@contextmanager
def busy_process() -> Iterator[None]:
    """Compete for the core of rank 1."""
    process = subprocess.Popen(["taskset", "-c", str(CPUS[1]), "sh", "-c", "while :; do :; done"])
    try:
        yield
    finally:
        process.kill()
        process.wait()
