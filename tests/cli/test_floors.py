"""Every command and kind of input, in the least --memory that it accepts.

$STARMEANS_LONG_TESTS repeats them on ten times the rows.
"""

import gzip
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import LONG_TESTS, MEBIBYTE, sanitized, size_bytes
from matrices import npy_bytes, vecs_bytes, write
from samples import blobs, documents, term_counts

pytestmark = pytest.mark.skipif(sanitized(), reason="a sanitizer's memory swamps any budget")

ROWS = 5000
SCALES = [1, 10] if LONG_TESTS else [1]
STEP = 64 * 1024


def lines(pattern, *columns):
    return "".join(pattern.format(*cells) + "\n" for cells in zip(*columns, strict=True))


class Inputs:
    """Each method makes the file of its name, with a dot for the underscore."""

    def __init__(self, folder, rows):
        self.folder = folder
        self.rows = rows
        self.numbers = range(rows)

    def __call__(self, name):
        path = self.folder / name
        if not path.exists():
            data = getattr(self, name.replace(".", "_"))(path)
            if not path.exists():
                write(path, data)
        return path

    def dense(self):
        return np.load(self("dense.npy"))

    def entries(self):
        matrix = sp.load_npz(self("counts.npz")).tocsc().tocoo()
        return matrix.row, matrix.col, matrix.data

    def texts(self):
        return self("lines.txt").read_text().splitlines()

    def dense_npy(self, path):
        blobs(path, self.rows, 24, self.rows // 50)

    def few_npy(self, path):
        """For jobs whose time grows with the square of the rows."""
        return npy_bytes(self.dense()[: 15 * int(self.rows**0.5)])

    def square_npy(self, path):
        few = np.load(self("few.npy"))[:5000]
        return npy_bytes(few @ few.T / 400)

    def weights_npy(self, path):
        return npy_bytes(np.arange(self.rows) % 3)

    def start_npy(self, path):
        return npy_bytes(self.dense()[:8])

    def fortran_npy(self, path):
        return npy_bytes(np.asfortranarray(self.dense(), ">f4"))

    def dense_npy_gz(self, path):
        return gzip.compress(self("dense.npy").read_bytes(), 1)

    def dense_fvecs(self, path):
        return vecs_bytes(self.dense())

    def counts_npz(self, path):
        term_counts(path, self.rows, self.rows // 50)

    def columns_npz(self, path):
        sp.save_npz(path, sp.load_npz(self("counts.npz")).tocsc(), compressed=False)

    def counts_mtx(self, path):
        rows, columns, values = self.entries()
        head = f"%%MatrixMarket matrix coordinate real general\n{self.rows} {self.rows} {len(rows)}"
        return head + "\n" + lines("{} {} {}", rows + 1, columns + 1, values)

    def counts_svm(self, path):
        return lines(
            "1 {}:1", (text.replace("word", "").replace(" ", ":1 ") for text in self.texts())
        )

    def graph_edges(self, path):
        return lines("{},{},0.9", *self.entries()[:2])

    def table_csv(self, path):
        return "id,a,b,c\n" + lines("r{},{:.4f},{:.4f},{:.4f}", self.numbers, *self.dense().T[:3])

    def mixed_csv(self, path):
        a, b, c = np.load(self("few.npy")).T[:3]
        return "a,b,c\n" + lines("{:.2f},{:.2f},kind {:.0f}", a, b, c)

    def lines_txt(self, path):
        documents(path, self.rows, self.rows // 50)

    def names_txt(self, path):
        return lines("{:x}", (number // 2 * 0x9E3779B97F4A7C15 % 2**64 for number in self.numbers))

    def stop_txt(self, path):
        return lines("word{}", range(0, 2000, 7))

    def posts_jsonl(self, path):
        return lines("{}", (json.dumps({"id": text[:9], "text": text}) for text in self.texts()))

    def posts_csv(self, path):
        return "id,text\n" + lines("{},{}", self.numbers, self.texts())

    def books_d(self, path):
        for number, text in enumerate(self.texts()[::50]):
            write(path / f"{number}.txt", text)

    def shards_d(self, path):
        for number, shard in enumerate(np.array_split(self.dense(), self.rows // 100)):
            write(path / f"{number}.npy", npy_bytes(shard))


@pytest.fixture(scope="module", params=SCALES, ids="x{}".format)
def inputs(request, tmp_path_factory):
    return Inputs(tmp_path_factory.mktemp("inputs"), ROWS * request.param)


def spell(job, inputs):
    """An input is named in braces."""
    return [inputs(word[1:-1]) if word[0] == "{" else word for word in job.split()]


def advised_bytes(run):
    advice = re.search(r"use --memory (\d+M)", run.stderr)
    assert advice, run.stderr
    return size_bytes(advice[1])


def run_at_floor(starmeans, *words, **how):
    """Advice is in whole mebibytes, so the floor lies within the one below. Gives the floor."""

    def attempt(budget):
        run = starmeans.run(*words, "--threads", 4, "--memory", f"{budget >> 10}K", **how)
        if run.status == 0 or budget >= 8 * MEBIBYTE:  # even to refuse, the process must start
            run.assert_within(f"{budget >> 10}K")
        return run

    enough = 6 * MEBIBYTE
    while (run := attempt(enough)).status != 0:
        assert advised_bytes(run) > enough
        enough = advised_bytes(run)
    for budget in range(enough - MEBIBYTE + STEP, enough, STEP):
        if (run := attempt(budget)).status == 0:
            return budget
        assert advised_bytes(run) > budget
    return enough


KMEANS = "-k 8 --max-iter 2"
JOBS = [
    *(
        f"kmeans {{dense.npy}} {KMEANS} {options}"
        for options in (
            "--csv --io mmap",
            "--algorithm online --direct",
            "--metric cosine --n-init 2 --init random",
            "--standardize --sample 2000 --weights {weights.npy} --init {start.npy}",
            "--io memory",
        )
    ),
    f"kmeans {{shards.d}} {KMEANS}",
    f"kmeans {{counts.npz}} {KMEANS} --weighting tfidf",
    f"kmeans {{table.csv}} {KMEANS} --id-column id",
    f"kmeans {{lines.txt}} {KMEANS} --stem english --stop-words {{stop.txt}}",
    "star {few.npy} --threshold 0.8,0.9",
    "star {counts.npz} --metric jaccard --threshold 0.4",
    "star {mixed.csv} --metric gower",
    "star {square.npy} --metric precomputed --threshold 0.8",
    "star {graph.edges} --threshold 0.5",
    "star {posts.jsonl} --id-column id",
    "star {names.txt} --ngrams 5",
    "star {books.d} --threshold 0.3",
    "pairs {counts.npz} --threshold 0.5 -o out.mtx",
    "pairs {few.npy} --threshold 0.8 -o out.csv",
    *(f"convert {{{name}}} -o out.npy" for name in ("fortran.npy", "dense.npy.gz", "dense.fvecs")),
    *(f"convert {{{name}}} -o out.npz" for name in ("columns.npz", "counts.mtx", "counts.svm")),
    "convert {posts.csv} --text-column text --encoding latin1 -o out.npz",
]


@pytest.mark.parametrize("job", JOBS)
def test_jobs(starmeans, inputs, job):
    output = [] if " -o " in job else ["-o", "out"]
    run_at_floor(starmeans, *spell(job, inputs), *output, "--force")


def test_a_pipe(starmeans, inputs):
    rows = inputs("dense.npy.gz").read_bytes()
    run_at_floor(starmeans, "kmeans", "-", *KMEANS.split(), "-o", "out", "--force", stdin=rows)


def test_generate(starmeans, inputs):
    shape = "--rows", inputs.rows, "--dims", 100, "-k", 50
    run_at_floor(starmeans, "generate", *shape, "-o", "out.npy", "--force")


@pytest.mark.parametrize("source", ["{dense.npy}", "{table.csv} --id-column id", "{lines.txt}"])
def test_assign(starmeans, inputs, source):
    starmeans("kmeans", *spell(source, inputs), *KMEANS.split(), "-o", "model")
    run_at_floor(
        starmeans, "assign", *spell(source, inputs), "--model", "model", "-o", "out", "--force"
    )


@pytest.mark.parametrize("truth", ["{weights.npy}", "{posts.jsonl} --truth-column id"])
def test_score(starmeans, inputs, truth):
    starmeans("star", inputs("counts.npz"), "--threshold", 0.5, "-o", "out")
    run_at_floor(starmeans, "score", "out", "--truth", *spell(truth, inputs))


def test_tune(starmeans, inputs):
    """Its trials have the budget. It takes none itself, and stays within a small one."""
    job = spell(f"kmeans {{dense.npy}} {KMEANS}", inputs)
    floor = run_at_floor(starmeans, *job, "-o", "out", "--force")
    sweep = "--budgets", f"{floor >> 10}K", "--cache", "warm", "--backends", "read", "--repeats", 1
    run = starmeans("tune", *sweep, "-o", "sweep", "--", *job)
    run.assert_within("8M")
    [trial] = run.result.table("tune.csv")
    assert 0 < int(trial["peak_rss_bytes"]) <= floor


@pytest.mark.parametrize(
    "job", [f"kmeans {{dense.npy}} {KMEANS}", "star {lines.txt} --threshold 0.5"]
)
def test_report(starmeans, inputs, job):
    """It takes no budget, and stays within a small one. gnuplot is another process."""
    starmeans(*spell(job, inputs), "-o", "out")
    write("bin/gnuplot", "#!/bin/sh\n").chmod(0o755)
    path = f"{Path('bin').resolve()}:{os.environ['PATH']}"
    starmeans("report", "out", "-o", "out.html", env={"PATH": path}).assert_within("8M")
