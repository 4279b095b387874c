"""How a Python user writes and reads each format of numbers, by the end of the file's name."""

import gzip
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

RAW_COLUMNS = 96


@dataclass(frozen=True)
class Format:
    # The rows that it holds: "float32", "uint8", "sparse", or "text" for fewer of float32.
    content: str
    write: Callable[[Path, Any], object]
    read: Callable[[Path], Any]
    options: Sequence[object] = ()


def write_vecs(dtype: str, path: Path, rows: Any) -> None:
    lengths = np.full((len(rows), 1), rows.shape[1], np.int32)
    np.hstack([lengths.view(np.uint8), rows.astype(dtype).view(np.uint8)]).tofile(path)


def read_vecs(dtype: str, path: Path) -> Any:
    columns = int(np.fromfile(path, np.int32, 1)[0])
    return np.fromfile(path, [("length", np.int32), ("row", dtype, columns)])["row"]


def write_bin(dtype: str, path: Path, rows: Any) -> None:
    path.write_bytes(np.array(rows.shape, np.uint32).tobytes() + rows.astype(dtype).tobytes())


def read_bin(dtype: str, path: Path) -> Any:
    return np.fromfile(path, dtype, offset=8).reshape(np.fromfile(path, np.uint32, 2))


def write_idx(path: Path, rows: Any) -> None:
    header = np.array([0x802, *rows.shape], ">u4")
    path.write_bytes(gzip.compress(header.tobytes() + rows.tobytes(), 1))


def read_idx(path: Path) -> Any:
    content = gzip.decompress(path.read_bytes())
    return np.frombuffer(content, np.uint8, offset=12).reshape(np.frombuffer(content, ">u4", 2, 4))


def write_cluto(path: Path, rows: Any) -> None:
    with path.open("w") as file:
        print(*rows.shape, rows.nnz, file=file)
        for row in rows:
            entries = zip(row.indices + 1, row.data, strict=True)
            print(*(f"{column} {value:.6f}" for column, value in entries), file=file)


def read_cluto(path: Path) -> Any:
    header, *lines = path.read_text().splitlines()
    rows = [np.fromstring(line, sep=" ") for line in lines]
    entries, starts = np.concatenate(rows), np.cumsum([0, *map(len, rows)]) // 2
    shape = tuple(map(int, header.split()[:2]))
    return scipy.sparse.csr_array((entries[1::2], entries[::2].astype(int) - 1, starts), shape)


def binary(write: Callable[..., None], read: Callable[..., Any], dtype: str) -> Format:
    content = "float32" if dtype == "float32" else "uint8"
    return Format(content, partial(write, dtype), partial(read, dtype))


def table(separator: str) -> Format:
    def write(path: Path, rows: Any) -> None:
        frame = pd.DataFrame(rows).add_prefix("x")
        frame.to_csv(path, sep=separator, index=False, float_format="%.6f")

    return Format("text", write, lambda path: pd.read_csv(path, sep=separator).to_numpy())


def sparse_npz(layout: str) -> Format:
    return Format(
        "sparse",
        lambda path, rows: scipy.sparse.save_npz(path, rows.asformat(layout)),
        scipy.sparse.load_npz,
    )


FORMATS = {
    "fortran.npy": Format(
        "float32", lambda path, rows: np.save(path, np.asfortranarray(rows)), np.load
    ),
    "dense.npz": Format("float32", np.savez, lambda path: np.load(path)["arr_0"]),
    "idx.gz": Format("uint8", write_idx, read_idx),
    "fvecs": binary(write_vecs, read_vecs, "float32"),
    "bvecs": binary(write_vecs, read_vecs, "uint8"),
    "ivecs": binary(write_vecs, read_vecs, "int32"),
    "fbin": binary(write_bin, read_bin, "float32"),
    "u8bin": binary(write_bin, read_bin, "uint8"),
    "i8bin": binary(write_bin, read_bin, "int8"),
    "raw": Format(
        "float32",
        lambda path, rows: rows.tofile(path),
        lambda path: np.fromfile(path, np.float32).reshape(-1, RAW_COLUMNS),
        ["--dtype", "float32", "--dims", RAW_COLUMNS],
    ),
    "csr.npz": sparse_npz("csr"),
    "csc.npz": sparse_npz("csc"),
    "coo.npz": sparse_npz("coo"),
    "mtx": Format("sparse", scipy.io.mmwrite, scipy.io.mmread),
    "svm": Format(
        "sparse",
        lambda path, rows: dump_svmlight_file(rows, np.zeros(rows.shape[0]), str(path)),
        lambda path: load_svmlight_file(path)[0],
    ),
    "cluto": Format("sparse", write_cluto, read_cluto),
    "numbers": Format("text", np.savetxt, np.loadtxt, ["--format", "numbers"]),
    "csv": table(","),
    "csv.gz": table(","),
    "tsv": table("\t"),
}
# These are scanned where they lie, so a job has nothing to import.
IN_PLACE = ("fvecs", "bvecs", "ivecs", "fbin", "u8bin", "i8bin", "raw")


def format_of(path: Path) -> Format:
    return FORMATS[path.name.partition(".")[2]]
