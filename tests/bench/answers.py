"""Read from the output of starmeans the one number that is compared with a peer's."""

import json
from pathlib import Path

import numpy as np
import scipy.sparse


def from_summary(result: Path, key: str) -> float:
    return float(json.loads((result / "summary.json").read_text())[key])


def inertia(result: Path) -> float:
    return from_summary(result, "inertia")


def inertia_per_row(result: Path) -> float:
    return inertia(result) / from_summary(result, "rows")


def edges(result: Path) -> float:
    return from_summary(result, "edges")


def edges_per_pair(result: Path) -> float:
    return 2 * edges(result) / from_summary(result, "rows") ** 2


def digest(result: Path) -> float:
    """Return as much of the digest of the result files as a float holds."""
    return int(json.loads((result / "summary.json").read_text())["digest"][:12], 16)


def printed_ari(path: Path) -> float:
    return float(json.loads(path.read_text())["ari"])


def first_printed_number(path: Path) -> float:
    return float(path.read_text().split()[1])


def listed_pairs(path: Path) -> float:
    with path.open("rb") as lines:
        return sum(line[:1].isdigit() for line in lines)


def sparse_rows(path: Path) -> float:
    return int(scipy.sparse.load_npz(path).shape[0])


def absolute_sum(path: Path) -> float:
    values = scipy.sparse.load_npz(path).data if path.suffix == ".npz" else np.load(path)
    return float(np.abs(values, dtype=np.float64).sum())
