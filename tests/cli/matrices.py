"""Makes matrices and files of them, and reads back what `convert` takes any input to be."""

import io
from pathlib import Path

import numpy as np
import scipy.sparse as sp


def write(name, data):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def vecs_bytes(rows):
    return b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in rows)


def counts(rows, columns, density=0.3):
    """Small whole numbers, as a CSR matrix of float64."""
    random = np.random.default_rng(rows)
    entries = round(rows * columns * density)
    places = random.integers(rows, size=entries), random.integers(columns, size=entries)
    return sp.csr_matrix((random.integers(1, 5, entries).astype(float), places), (rows, columns))


def dense(starmeans, *arguments, **how):
    starmeans("convert", *arguments, "-o", "converted.npy", "--force", **how)
    return np.load("converted.npy")


def sparse(starmeans, *arguments, **how):
    starmeans("convert", *arguments, "-o", "converted.npz", "--force", **how)
    return sp.load_npz("converted.npz")


def refusal(starmeans, *arguments, **how):
    return starmeans.fails("convert", *arguments, "-o", "refused.npy", **how)


def assert_same(found, wanted):
    """The same entries, in the same order."""
    assert found.shape == wanted.shape
    for array in "indptr", "indices", "data":
        np.testing.assert_array_equal(getattr(found, array), getattr(wanted, array))
