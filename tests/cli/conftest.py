"""What the command-line tests share.

The `starmeans` fixture runs the program named by $STARMEANS, in the test's own empty folder:

    result = starmeans("kmeans", "rows.npy", "-k", 3, "-o", "out").result
    assert result.labels.shape == (100,)
    assert "no such" in starmeans.fails("kmeans", "absent.npy", "-k", 3, "-o", "out").lower()
"""

import csv
import functools
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("STARMEANS", ROOT / "build" / "starmeans")).resolve()
EMULATOR = os.environ.get("STARMEANS_EMULATOR", "").split()  # what runs a foreign program
native_only = pytest.mark.skipif(bool(EMULATOR), reason="not under an emulator")
LONG_TESTS = bool(os.environ.get("STARMEANS_LONG_TESTS"))
MEBIBYTE = 1 << 20
PATIENCE_SECONDS = 300  # only a hang takes this long


@functools.cache
def sanitized():
    """A sanitizer's own memory would swamp any budget."""
    code = PROGRAM.read_bytes()
    return b"__asan_init" in code or b"__tsan_init" in code


def size_bytes(size):
    """The bytes of a size such as 8M."""
    return int(size[:-1]) << {"K": 10, "M": 20, "G": 30}[size[-1]]


class Result:
    """A result folder."""

    def __init__(self, path):
        self.path = Path(path)

    @property
    def summary(self):
        return json.loads((self.path / "summary.json").read_text(encoding="utf-8"))

    @property
    def labels(self):
        return np.load(self.path / "labels.npy")

    @property
    def centers(self):
        return np.load(self.path / "centers.npy")

    @property
    def distances(self):
        return np.load(self.path / "distances.npy")

    def table(self, name):
        """The lines of a CSV file, as dictionaries."""
        with (self.path / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    @property
    def clusters(self):
        """The rows of each star cluster, as a list of sets."""
        members = {}
        for line in self.table("clusters.csv"):
            members.setdefault(int(line["cluster"]), set()).add(int(line["row"]))
        return [members[cluster] for cluster in sorted(members)]

    @property
    def files(self):
        """The bytes of every file that equal runs must agree on."""
        return {
            str(path.relative_to(self.path)): path.read_bytes()
            for path in sorted(self.path.rglob("*"))
            if path.is_file() and path.name != "summary.json"
        }


@dataclass
class Run:
    """A finished command. `result` is the folder after -o."""

    status: int
    stdout: str
    stderr: str
    peak_bytes: int  # as the kernel reports it; under mpirun, of the largest rank
    result: Result | None

    def assert_within(self, budget):
        assert sanitized() or EMULATOR or self.peak_bytes <= size_bytes(budget), (
            f"{self.peak_bytes / MEBIBYTE:.2f}M used of {budget}"
        )


class Program:
    """Runs commands. Whenever one names a --memory that it accepts, it is held to it."""

    path = PROGRAM

    def __init__(self, command=(*EMULATOR, PROGRAM)):
        self.command = command
        self.started = []

    def __call__(self, *arguments, **how):
        """Runs a command that must succeed."""
        run = self.run(*arguments, **how)
        assert run.status == 0, run.stderr
        words = [str(argument) for argument in arguments]
        if "--memory" in words:
            run.assert_within(words[words.index("--memory") + 1])
        return run

    def fails(self, *arguments, status=1, **how):
        """Runs a command that must end with `status`, and gives its one-line error."""
        run = self.run(*arguments, **how)
        assert run.status == status, f"status {run.status}: {run.stderr}"
        errors = [line for line in run.stderr.splitlines() if line.startswith("starmeans: ")]
        assert len(errors) == 1, run.stderr
        return errors[0]

    def run(self, *arguments, stdin=b"", env=None, ranks=None, wrapper=(), preexec_fn=None):
        """Runs a command, whatever comes of it. `env` adds to the environment."""
        words = [str(argument) for argument in arguments]
        skip_if_unfit_for_emulator(words)
        with tempfile.NamedTemporaryFile("r") as peaks:
            timer = ["/usr/bin/time", "--quiet", "--append", "-f", "%M", "-o", peaks.name]
            done = subprocess.run(
                [*launcher(ranks), *wrapper, *timer, *self.command, *words],
                input=stdin.encode() if isinstance(stdin, str) else stdin,
                env=os.environ | (env or {}),
                preexec_fn=preexec_fn,
                capture_output=True,
                timeout=PATIENCE_SECONDS,
                check=False,
            )
            peak = max(map(int, peaks.read().split()), default=0) * 1024
        output = Result(words[words.index("-o") + 1]) if "-o" in words[:-1] else None
        return Run(done.returncode, done.stdout.decode(), done.stderr.decode(), peak, output)

    def start(self, *arguments, ranks=None, **how):
        """Starts a command and gives its process, which will not outlive the test."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        skip_if_unfit_for_emulator(arguments)
        words = [*launcher(ranks), *self.command, *map(str, arguments)]
        self.started.append(subprocess.Popen(words, **pipes | how))
        return self.started[-1]


def skip_if_unfit_for_emulator(words):
    if EMULATOR and "--memory" in words:
        pytest.skip("the emulator's own memory would count against the budget")
    if EMULATOR and "tune" in words:
        pytest.skip("the program cannot start itself without the emulator")


def launcher(ranks):
    if ranks is None:
        return []
    if not shutil.which("mpirun") or b"MPI_Init" not in PROGRAM.read_bytes():
        pytest.skip("no MPI")
    options = ["--oversubscribe", "--allow-run-as-root", "--mca", "mpi_yield_when_idle", "1"]
    return ["mpirun", *options, "-n", str(ranks)]


@pytest.fixture
def starmeans(tmp_path, monkeypatch):
    """The program. The test's working folder becomes `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    program = Program()
    yield program
    for process in program.started:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora, which the repository does not hold."""
    if not os.environ.get("STARMEANS_CORPORA"):
        pytest.skip("STARMEANS_CORPORA is not set")
    return Path(os.environ["STARMEANS_CORPORA"]).resolve()
