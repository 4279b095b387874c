"""The inputs of the wide suite. They share no shape or seed with the other workloads."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray

from workloads import cached, draw_centers, mixture

COMPONENTS = 90
VOCABULARY = 60_000


def noise(rows: int, columns: int) -> NDArray[np.float32]:
    return np.random.default_rng([rows, columns]).random((rows, columns), np.float32)


def heavy_tails(rows: int, columns: int) -> NDArray[np.float32]:
    return np.random.default_rng([rows, columns]).standard_t(2, (rows, columns)).astype(np.float32)


def clustered(rows: int, columns: int) -> NDArray[np.float32]:
    return mixture(rows, columns, COMPONENTS)


def pixels(rows: int, columns: int) -> NDArray[np.uint8]:
    data = clustered(rows, columns)
    return np.asarray((128 + 40 * data / data.std()).clip(0, 255), np.uint8)


KINDS: dict[str, Callable[[int, int], NDArray[Any]]] = {
    "float32": clustered,
    "uint8": pixels,
    "float16": lambda rows, columns: clustered(rows, columns).astype(np.float16),
    # The noise fills the mantissa, as measurements do.
    "float64": lambda rows, columns: (
        clustered(rows, columns) + np.pi * 1e-3 * noise(rows, columns).astype(np.float64)
    ),
    "noise": noise,
    "heavy-tails": heavy_tails,
    "offset": lambda rows, columns: clustered(rows, columns) + 1000,
}


def array_file(name: str, make: Callable[[], NDArray[Any]]) -> Path:
    return cached(f"wide/{name}.npy", lambda path: np.save(path, make()))


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    kind: str = "float32"

    def __str__(self) -> str:
        return f"{self.kind}-{self.rows}x{self.columns}"

    def array(self) -> NDArray[Any]:
        return KINDS[self.kind](self.rows, self.columns)

    def file(self) -> Path:
        return array_file(str(self), self.array)

    def first_centers(self, k: int) -> Path:
        return array_file(f"{self}-init-{k}", lambda: draw_centers(self.file(), k))

    def weights(self) -> Path:
        return array_file(f"{self}-weights", lambda: 0.5 + noise(self.rows, 1).ravel())

    def table(self, categories: int = 0) -> Path:
        """The last columns become categories."""

        def write(path: Path) -> None:
            table = pd.DataFrame(self.array()).add_prefix("x")
            for name in table.columns[self.columns - categories :]:
                table[name] = pd.qcut(table[name], 3, ["low", "middle", "high"])
            table.to_csv(path, index=False, float_format="%.5f")

        return cached(f"wide/{self}-{categories}-categories.csv", write)


def word_numbers(rows: int, words: int) -> NDArray[np.int64]:
    """Each row copies one of 5,000 templates, and draws a third of its words anew."""

    def draw(count: int, random: np.random.Generator) -> NDArray[np.int64]:
        return (VOCABULARY * random.random((count, words)) ** 2).astype(np.int64)

    templates = draw(5000, np.random.default_rng(words))
    random = np.random.default_rng([rows, words])
    copies = templates[random.integers(len(templates), size=rows)]
    return np.where(random.random(copies.shape) < 1 / 3, draw(rows, random), copies)


def sparse_matrix(rows: int, words: int) -> Any:
    places = np.repeat(np.arange(rows), words), word_numbers(rows, words).ravel()
    values = 0.5 + noise(rows, words).ravel()
    return scipy.sparse.csr_matrix((values, places), (rows, VOCABULARY))


def sparse_file(rows: int, words: int) -> Path:
    return cached(
        f"wide/sparse-{rows}x{words}.npz",
        lambda path: scipy.sparse.save_npz(path, sparse_matrix(rows, words)),
    )


def sparse_first_centers(rows: int, words: int, k: int) -> Path:
    """Means of many rows: a single row shares no word with most others, and they would tie."""

    def means() -> NDArray[np.float32]:
        matrix = sparse_matrix(rows, words)
        return np.vstack([np.asarray(matrix[first::k].mean(axis=0)) for first in range(k)])

    return array_file(f"sparse-{rows}x{words}-init-{k}", means)


def text_file(rows: int, words: int, suffix: str) -> Path:
    """Without a suffix, it is a folder of documents."""

    def write(path: Path) -> None:
        random = np.random.default_rng(VOCABULARY)
        lengths = random.integers(3, 10, VOCABULARY)
        spellings = [
            random.integers(97, 123, size, np.uint8).tobytes().decode() for size in lengths
        ]
        texts = [" ".join(spellings[word] for word in row) for row in word_numbers(rows, words)]
        if suffix:
            lines = [json.dumps({"text": text}) for text in texts] if suffix == ".jsonl" else texts
            path.write_text("\n".join(lines) + "\n")
        else:
            path.mkdir()
            for number, text in enumerate(texts):
                (path / f"{number}.txt").write_text(text)

    return cached(f"wide/text-{rows}x{words}{suffix}", write)


def edges_file(rows: int, edges: int) -> Path:
    def write(path: Path) -> None:
        random = np.random.default_rng([rows, edges])
        first = random.integers(rows, size=edges)
        table = pd.DataFrame({"a": first, "b": first + random.integers(1, 100, edges)})
        table = table.drop_duplicates()
        table["similarity"] = random.random(len(table))
        table.to_csv(path, index=False, float_format="%.4f")

    return cached(f"wide/graph-{rows}x{edges}.edges", write)


def classes_file(rows: int, classes: int, mistaken: float) -> Path:
    def draw() -> NDArray[np.int32]:
        random = np.random.default_rng([rows, classes])
        truth, other = random.integers(classes, size=(2, rows), dtype=np.int32)
        return np.where(random.random(rows) < mistaken, other, truth)

    return array_file(f"classes-{rows}x{classes}-{mistaken}", draw)
