"""Time one run of starmeans or of a peer, each in a fresh process."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workloads import CACHE

THREADS = len(os.sched_getaffinity(0))
GNU_TIME = "/usr/bin/time"
AVX2_ONLY = {
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


class RunError(Exception):
    """A process failed; the message is its last line of errors."""


class OutrunError(Exception):
    """A peer was stopped at its time limit."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_kib: int
    answer: float


@dataclass(frozen=True)
class Command:
    """A starmeans command line without `-o`, and how to read the answer from its output."""

    words: Sequence[object]
    output_name: str
    read_answer: Callable[[Path], float]


def held_to_avx2() -> bool:
    return os.environ.get("STARMEANS_KERNEL") == "avx2"


def warm(path: Path) -> None:
    """Read a file, so that whoever runs first does not pay for a cold page cache."""
    with path.open("rb", buffering=0) as file:
        while file.read(1 << 20):
            pass


def check(name: str, process: subprocess.CompletedProcess[str]) -> None:
    if process.returncode != 0:
        lines = process.stderr.strip().splitlines() or [f"exit status {process.returncode}"]
        raise RunError(f"{name} failed: {lines[-1]}")


def time_starmeans(program: str, memory: str, command: Command) -> Run:
    # The cache is on a disk, whereas /tmp may be memory that the budget would not count.
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as folder:
        output, peak = Path(folder, command.output_name), Path(folder, "peak")
        # A direct child would report this interpreter's peak RSS as its own.
        words = [GNU_TIME, "--format=%M", f"--output={peak}", program, *command.words]
        words += ["--memory", memory, "--threads", THREADS, "--quiet", "-o", output]
        start = time.perf_counter()
        process = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
        check("starmeans", process)
        return Run(seconds, int(peak.read_text()), command.read_answer(output))


def faiss_environment() -> dict[str, str]:
    """The OpenBLAS inside faiss is too old to know recent CPUs, and would fall back to SSE."""
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx512vl" in flags:
        return {"OPENBLAS_CORETYPE": "SkylakeX"}
    return {"OPENBLAS_CORETYPE": "Haswell"} if "avx2" in flags else {}


def peer_environment(peer: str) -> dict[str, str]:
    # Inherited OpenBLAS settings can pin the peers to kernels older than the CPU.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
    threads = {"OMP_NUM_THREADS": str(THREADS), "MKL_NUM_THREADS": str(THREADS)}
    tuning = faiss_environment() if peer.startswith("faiss") else {}
    return inherited | threads | tuning | (AVX2_ONLY if held_to_avx2() else {})


def time_peer(peer: str, arguments: Mapping[str, object], limit: float = 0) -> Run:
    """Run a peer of peers.py, for at most `limit` seconds unless that is 0."""
    request = json.dumps({**arguments, "limit": limit}, default=str)
    words = [sys.executable, str(Path(__file__).with_name("peers.py")), peer, request]
    process = subprocess.run(
        words, env=peer_environment(peer), capture_output=True, text=True, check=False
    )
    if process.returncode == -signal.SIGALRM:
        raise OutrunError
    check(peer, process)
    return Run(**json.loads(process.stdout.splitlines()[-1]))
