"""Time one run of starmeans or of a peer, each in a fresh process."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workloads import CACHE, UnavailableError

THREADS = len(os.sched_getaffinity(0))
GNU_TIME = "/usr/bin/time"
SOURCES = Path(__file__).resolve().parents[2]
PRINTED = "printed"
EARLIER = "earlier"
AVX2_ONLY = {
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


class RunError(Exception):
    """A process failed; the message is its last line of errors."""


class RefusedError(RunError):
    """The budget is under the job's floor."""


class OutrunError(Exception):
    """A peer was stopped at its time limit."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_kib: int
    answer: float
    cpu_seconds: float
    # From summary.json, if the run wrote one.
    passes: Sequence[Mapping[str, Any]] = field(default=(), repr=False)
    # The part of a peer's time that went to reading its input, if it tells that.
    reading_seconds: float = 0


@dataclass(frozen=True)
class Command:
    """A starmeans command line without `-o`, and how to read the answer from its output."""

    words: Sequence[object]
    # PRINTED for a command that has no `-o`.
    output_name: str
    read_answer: Callable[[Path], float]
    # A budget of its own, whatever the settings say.
    memory: str = ""
    # An untimed command before it, whose result the words name as EARLIER.
    earlier: Sequence[object] = ()

    def prepare(self, program: Path, folder: Path) -> None:
        if self.earlier:
            execute("starmeans", [program, *self.earlier, "-o", EARLIER], folder)

    def line(self, program: Path, memory: str) -> list[object]:
        output = [] if self.output_name == PRINTED else ["--quiet", "-o", self.output_name]
        budget = ["--memory", self.memory or memory, "--threads", THREADS]
        return [program, *self.words, *budget, *output]


class Example(Command):
    """A program of doc/examples, named by the first word, on the library beside the program."""

    def prepare(self, program: Path, folder: Path) -> None:
        source = SOURCES / "doc" / "examples" / f"{self.words[0]}.c"
        # libstarmeans is made of the first, which every build leaves. The second is installed.
        libraries = [program.parent / ".libs/libcore.a", program.parents[1] / "lib/libstarmeans.so"]
        library = next(filter(Path.exists, libraries), None)
        if not library:
            raise UnavailableError(f"{program} is neither in its build folder nor installed")
        includes = [f"-I{SOURCES}", f"-I{SOURCES / 'engine'}"]
        links = [library, f"-Wl,-rpath,{library.parent}", "-lm", "-pthread"]
        words = ["cc", "-O2", *includes, source, *links, "-o", "example"]
        execute("cc", words, folder)

    def line(self, program: Path, memory: str) -> list[object]:
        return ["./example", *self.words[1:]]


def held_to_avx2() -> bool:
    return os.environ.get("STARMEANS_KERNEL") == "avx2"


def warm(path: Path) -> None:
    """Read a file, so that whoever runs first does not pay for a cold page cache."""
    for member in path.iterdir() if path.is_dir() else [path]:
        with member.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass


def check(name: str, process: subprocess.CompletedProcess[str]) -> None:
    if process.returncode != 0:
        lines = process.stderr.strip().splitlines() or [f"exit status {process.returncode}"]
        kind = RefusedError if "too small for this job" in lines[-1] else RunError
        raise kind(f"{name} failed: {lines[-1]}")


def execute(name: str, words: Sequence[object], folder: Path) -> str:
    """Return what the command prints."""
    process = subprocess.run(
        list(map(str, words)), cwd=folder, capture_output=True, text=True, check=False
    )
    check(name, process)
    return process.stdout


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_starmeans(program: str, memory: str, command: Command) -> Run:
    path = Path(shutil.which(program) or program).resolve()
    # The cache is on a disk, whereas /tmp may be memory that the budget would not count.
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as name:
        folder = Path(name)
        output, peak = folder / command.output_name, folder / "peak"
        command.prepare(path, folder)
        # A direct child would report this interpreter's peak RSS as its own.
        words = [GNU_TIME, "--format=%M", f"--output={peak}", *command.line(path, memory)]
        start, cpu_start = time.perf_counter(), children_cpu_seconds()
        printed = execute("starmeans", words, folder)
        seconds, cpu_seconds = time.perf_counter() - start, children_cpu_seconds() - cpu_start
        (folder / PRINTED).write_text(printed)
        summary = output / "summary.json"
        passes = json.loads(summary.read_text())["passes"] if summary.exists() else ()
        return Run(seconds, int(peak.read_text()), command.read_answer(output), cpu_seconds, passes)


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
