"""The experiments of the out-of-core k-means paper, on this machine."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from experiment import PAGES, Laboratory, listed, lloyd, make_cold
from report import Row
from timing import THREADS, warm

PROCESSORS = sorted(os.sched_getaffinity(0))
TASKS = [2**power for power in range(THREADS.bit_length())]


def data_of(laboratory: Laboratory) -> Path:
    return laboratory.mixture(128, 32)


def buffer_cache(laboratory: Laboratory) -> list[Row]:
    """First against later scans of a file that starts cold (k = 3)"""
    data = data_of(laboratory)
    rows = []
    for threads in TASKS[:2]:
        runs = []
        for _ in range(laboratory.repeats):
            make_cold(data)
            passes = laboratory.run(*lloyd(data, 3, 1), "--threads", threads)["passes"]
            runs.append([one for one in passes if one["bytes"] > 0.9 * data.stat().st_size][:3])
        for number, scans in enumerate(zip(*runs, strict=True), start=1):
            row = {"Threads": str(threads), "Scan": f"{number} ({scans[0]['name']})"}
            for heading, key in ("Compute, s", "compute_seconds"), ("I/O wait, s", "io_seconds"):
                row[heading] = f"{median(scan[key] for scan in scans):.3f}"
            rows.append(row)
    return rows


def in_core(laboratory: Laboratory) -> list[Row]:
    """In-core (`memory`) against out-of-core: seconds for 10 iterations, warm (k = 16)"""
    times = laboratory.sweep(
        "in-core",
        lloyd(data_of(laboratory), 16, 10),
        by=["memory_bytes", "io"],
        cache="warm",
        budgets="8M,32M,160M,512M",
        backends="read,mmap,uring,memory",
    )
    if laboratory.plot:
        plots = re.findall(r"<svg.*?</svg>\n", (PAGES / "in-core.html").read_text(), re.DOTALL)
        laboratory.plot.write_text(plots[0])
    rows: dict[str, Row] = {}
    for (budget, backend), seconds in times.items():
        rows.setdefault(budget, {"Budget": f"{int(budget) >> 20}M"})[backend] = f"{seconds:.2f}"
    return list(rows.values())


def multitasking(laboratory: Laboratory) -> list[Row]:
    """Tasks per core: seconds for one iteration, cold, with plain reads"""
    counts = sorted({1, THREADS, 2 * THREADS, 4 * THREADS})
    rows = {count: {"Threads": str(count), "Per core": f"{count / THREADS:g}"} for count in counts}
    for k in 8, 512:
        job = lloyd(data_of(laboratory), k, 1)
        times = laboratory.sweep(
            f"tasks-{k}", job, ["threads"], cache="cold", backends="read", threads=listed(counts)
        )
        for (count,), seconds in times.items():
            rows[int(count)][f"k = {k}"] = f"{seconds:.2f}"
    return list(rows.values())


def speed_up(laboratory: Laboratory) -> list[Row]:
    """Speed-up: 20 iterations, warm (k = 16)"""
    job = lloyd(data_of(laboratory), 16, 20)
    rows = {count: {"Tasks": str(count)} for count in TASKS}
    for axis in "threads", "ranks":
        lists = {"cache": "warm", "threads": "1", axis: listed(TASKS)}
        times = laboratory.sweep(f"speed-up-{axis}", job, [axis], **lists)
        for (count,), seconds in times.items():
            rows[int(count)][f"As {axis}"] = f"{seconds:.2f} s, {times['1',] / seconds:.2f}x"
    return list(rows.values())


@contextmanager
def outside_load(processes: int) -> Iterator[None]:
    """Keep the first processor busy. Each process ends by itself if this one does."""
    spin = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): pass"
    words = ["taskset", "-c", str(PROCESSORS[0]), sys.executable, "-c", spin, str(os.getpid())]
    spinners = [subprocess.Popen(words) for _ in range(processes)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def balancing(laboratory: Laboratory) -> list[Row]:
    """Balancing two ranks while other processes share rank 0's core: 15 iterations (k = 128)"""
    data = data_of(laboratory)
    warm(data)
    job = [*lloyd(data, 128, 15), "--threads", 1, "--balance"]
    cpus = [PROCESSORS[0], PROCESSORS[-1]]
    rows = []
    for load in 0, 1, 2:
        with outside_load(load):
            pairs = [
                [laboratory.run(*job, balance, pinned_ranks=cpus) for balance in ("off", "on")]
                for _ in range(laboratory.repeats)
            ]
        off, on = (median(pair[index]["seconds"] for pair in pairs) for index in (0, 1))
        balanced = pairs[-1][1]
        own = [one for one in balanced["passes"] if (one["name"], one["rank"]) == ("iteration", 0)]
        rows.append(
            {
                "Other processes": str(load),
                "Off, s": f"{off:.2f}",
                "On, s": f"{on:.2f}",
                "Gain": f"{off / on:.2f}x",
                "Rank 0's last share": f"{own[-1]['rows'] / balanced['rows']:.0%}",
            }
        )
    return rows


EXPERIMENTS = [buffer_cache, in_core, multitasking, speed_up, balancing]
