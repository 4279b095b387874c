"""The backends against fio, against their own parts, and against `--io auto`."""

import json
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median

from experiment import Laboratory, Summary, execute, lloyd, make_cold, pass_seconds
from report import Row
from timing import THREADS, warm
from workloads import UnavailableError

SMALL_K = 2
LEAST_SHARE_OF_FIO = 0.85
MOST_OVER_THE_LONGER_PART = 1.15
MOST_OVER_THE_BEST = 1.10
FIO_WAYS = {
    "fio, read": ["--ioengine=psync", "--bs=1M"],
    "fio, io_uring, direct": ["--ioengine=io_uring", "--bs=256K", "--iodepth=16", "--direct=1"],
}


def data_of(laboratory: Laboratory) -> Path:
    return laboratory.mixture(320, 128)


def alternate(laboratory: Laboratory, ways: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    rounds = [{name: way() for name, way in ways.items()} for _ in range(laboratory.repeats)]
    return {name: median(one[name] for one in rounds) for name in ways}


def met(condition: bool) -> str:
    return "yes" if condition else "no"


def first_iteration(laboratory: Laboratory, k: int, *options: str) -> Summary:
    """The one pass that reads every row and scores it against every center."""
    passes: list[Summary] = laboratory.run(*lloyd(data_of(laboratory), k, 0), *options)["passes"]
    return next(one for one in passes if one["name"] == "iteration")


def cold_seconds(laboratory: Laboratory, k: int, backend: str) -> float:
    make_cold(data_of(laboratory))
    return pass_seconds(first_iteration(laboratory, k, "--evict", "--io", *backend.split()))


def compute_seconds(laboratory: Laboratory, k: int) -> float:
    warm(data_of(laboratory))
    return float(first_iteration(laboratory, k, "--io", "read")["compute_seconds"])


def fio_seconds(data: Path, options: list[str]) -> float:
    """For the whole file, of which each of as many jobs as threads reads its own part."""
    make_cold(data)
    part = data.stat().st_size // THREADS >> 20
    words = ["--name=scan", "--readonly", "--rw=read", "--filename", str(data).replace(":", r"\:")]
    words += [f"--numjobs={THREADS}", f"--size={part}M", f"--offset_increment={part}M"]
    output = execute("fio", *words, *options, "--group_reporting", "--output-format=json")
    return data.stat().st_size / float(json.loads(output)["jobs"][0]["read"]["bw_bytes"])


def cold_scan(laboratory: Laboratory) -> list[Row]:
    """A cold scan with k = 2 against fio. Target: 85% of fio's faster way"""
    if not shutil.which("fio"):
        raise UnavailableError("the package fio is not installed")
    data = data_of(laboratory)
    ways = {name: partial(fio_seconds, data, options) for name, options in FIO_WAYS.items()}
    for backend in "auto", "read", "mmap", "uring", "read --direct", "uring --direct":
        ways[f"`--io {backend}`"] = partial(cold_seconds, laboratory, SMALL_K, backend)
    times = alternate(laboratory, ways)
    fio = min(times[name] for name in FIO_WAYS)
    return [
        {
            "Reader": name,
            "GB/s": f"{data.stat().st_size / seconds / 1e9:.2f}",
            "Of fio": f"{fio / seconds:.0%}",
            "Met": "" if name in FIO_WAYS else met(fio / seconds >= LEAST_SHARE_OF_FIO),
        }
        for name, seconds in times.items()
    ]


def overlap(laboratory: Laboratory) -> list[Row]:
    """A cold `uring` pass over the longer of its I/O (k = 2) and its compute. Target: 1.15x"""
    backends, counts = ["uring", "uring --direct"], [256, 1024]
    ways = {f"{k} compute": partial(compute_seconds, laboratory, k) for k in counts}
    for k in SMALL_K, *counts:
        ways |= {f"{k} {name}": partial(cold_seconds, laboratory, k, name) for name in backends}
    times = alternate(laboratory, ways)
    rows = []
    for backend in backends:
        for k in counts:
            reading, computing = times[f"{SMALL_K} {backend}"], times[f"{k} compute"]
            ratio = times[f"{k} {backend}"] / max(reading, computing)
            rows.append(
                {
                    "Backend": f"`--io {backend}`",
                    "k": str(k),
                    "I/O alone, s": f"{reading:.3f}",
                    "Compute alone, s": f"{computing:.3f}",
                    "Both, s": f"{times[f'{k} {backend}']:.3f}",
                    "Ratio": f"{ratio:.2f}x",
                    "Met": met(ratio <= MOST_OVER_THE_LONGER_PART),
                }
            )
    return rows


def automatic(laboratory: Laboratory) -> list[Row]:
    """`--io auto` against each backend: seconds for a job of 2 iterations (k = 64). Target: 1.1x"""
    job = lloyd(data_of(laboratory), 64, 2)
    times = laboratory.sweep("backends", job, ["cache", "io"], backends="auto,read,mmap,uring")
    rows = []
    for cache in "cold", "warm":
        own = {backend: seconds for (state, backend), seconds in times.items() if state == cache}
        ratio = own["auto"] / min(seconds for name, seconds in own.items() if name != "auto")
        row = {"Cache": cache} | {backend: f"{seconds:.2f}" for backend, seconds in own.items()}
        rows.append(row | {"auto / best": f"{ratio:.2f}x", "Met": met(ratio <= MOST_OVER_THE_BEST)})
    return rows


EXPERIMENTS = [cold_scan, overlap, automatic]
