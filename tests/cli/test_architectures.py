"""A program for another architecture writes the bytes of the one that $STARMEANS_NATIVE names."""

import os
from pathlib import Path

import numpy as np
import pytest
from conftest import Program
from samples import blobs, documents, term_counts

NATIVE = os.environ.get("STARMEANS_NATIVE")
pytestmark = pytest.mark.skipif(not NATIVE, reason="STARMEANS_NATIVE is not set")

JOBS = [
    "kmeans rows.npy -k 20 --max-iter 6",
    "kmeans rows.npy -k 70 --max-iter 3 --metric cosine --init random --sample 900",
    "kmeans rows.npy -k 5 --max-iter 3 --algorithm online --threads 1",
    "kmeans halves.npy -k 5 --max-iter 3 --n-init 2",
    "kmeans table.csv -k 5 --max-iter 3 --standardize",
    "kmeans counts.npz -k 9 --max-iter 4 --weighting tf",
    "kmeans documents.txt -k 4 --stem english",
    "star rows.npy --threshold 0.7",
    "star counts.npz --threshold 0.3 --metric jaccard",
    "star table.csv --threshold 0.9 --metric gower",
    "star documents.txt",
    "star documents.txt --ngrams 3 --threshold 0.6,0.7",
]


@pytest.fixture(autouse=True)
def _inputs(starmeans):
    rows = np.load(blobs(rows=1500, columns=23, count=12, spread=0.7))
    np.save("halves.npy", rows.astype("f2"))
    np.savetxt("table.csv", rows[:300].astype("f8") ** 3, delimiter=",")
    term_counts(rows=1000, topics=20)
    with Path(documents()).open("a", encoding="utf-8") as file:
        file.write("Caf\u00e9s \u00e0 \u6771\u4eac, na\u00efvely RUNNING\n" * 2)


@pytest.mark.parametrize("job", JOBS)
def test_results(starmeans, job):
    wanted = Program([NATIVE])(*job.split(), "-o", "native").result.files
    for kernel in "", "portable":
        run = starmeans(*job.split(), "-o", "out", "--force", env={"STARMEANS_KERNEL": kernel})
        assert run.result.files == wanted


@pytest.mark.parametrize(
    ("job", "name"),
    [
        ("generate --rows 1000 --dims 9 -k 3", "new.npy"),
        ("pairs rows.npy --threshold 0.8", "pairs.csv"),
        ("convert documents.txt", "counts.npy"),
    ],
)
def test_files(starmeans, job, name):
    Program([NATIVE])(*job.split(), "-o", f"native-{name}")
    starmeans(*job.split(), "-o", name)
    assert Path(name).read_bytes() == Path(f"native-{name}").read_bytes()
