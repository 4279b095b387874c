"""Read from the output of starmeans the one number that is compared with a peer's."""

import json
from pathlib import Path

import numpy as np
import scipy.sparse


def inertia(result: Path) -> float:
    return float(json.loads((result / "summary.json").read_text())["inertia"])


def edges(result: Path) -> float:
    return float(json.loads((result / "summary.json").read_text())["edges"])


def listed_pairs(path: Path) -> float:
    with path.open("rb") as lines:
        return sum(line[:1].isdigit() for line in lines)


def sparse_rows(path: Path) -> float:
    return int(scipy.sparse.load_npz(path).shape[0])


def absolute_sum(path: Path) -> float:
    return float(np.abs(np.load(path)).sum(dtype=np.float64))
