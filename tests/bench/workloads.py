"""The input files of the benchmarks, each made once and kept in the cache folder."""

import gzip
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer

from texts import read_texts

CACHE = Path(os.environ["STARMEANS_BENCH_CACHE"]).resolve()
FASHION = Path("/usr/share/datasets/fashion-mnist")
IDX_HEADER_BYTES = 16
CHUNK_ROWS = 50_000
# In units of a component's own deviation: close enough that Lloyd keeps moving rows.
CENTER_SPREAD = 0.7


class UnavailableError(Exception):
    """A workload's source is not on this machine."""


@dataclass(frozen=True)
class Recipe:
    about: str
    write: Callable[[Path], None]


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """Return a file of the cache, written first if it is missing."""
    path = CACHE / name
    if not path.exists():
        print(f"preparing {name}", file=sys.stderr)
        path.parent.mkdir(exist_ok=True)
        # An interrupted run must leave no half file under the real name.
        draft = path.with_name(f".{os.getpid()}-{path.name}")
        try:
            write(draft)
            draft.rename(path)
        finally:
            if draft.is_dir():
                shutil.rmtree(draft)
            draft.unlink(missing_ok=True)
    return path


def prepare(name: str) -> Path:
    return cached(name, RECIPES[name].write)


def prepare_first_rows(name: str, rows: int) -> Path:
    source = prepare(name)
    data = np.load(source, mmap_mode="r")
    if rows >= len(data):
        return source
    return cached(f"{source.stem}-first-{rows}.npy", lambda path: np.save(path, data[:rows]))


def prepare_all() -> None:
    """Make every workload whose source is here, and list them in the cache's README.txt."""
    lines = [f"{name:36}{recipe.about}\n" for name, recipe in RECIPES.items()]
    (CACHE / "README.txt").write_text("".join(["Workloads of tests/bench/run\n\n", *lines]))
    for name in RECIPES:
        try:
            prepare(name)
        except UnavailableError as cause:
            print(f"{name} skipped: {cause}", file=sys.stderr)


def write_fashion(path: Path) -> None:
    if not FASHION.is_dir():
        raise UnavailableError("the package dataset-fashion-mnist is not installed")
    parts = [FASHION / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k")]
    pixels = b"".join(gzip.decompress(part.read_bytes())[IDX_HEADER_BYTES:] for part in parts)
    np.save(path, np.frombuffer(pixels, np.uint8).reshape(-1, 28 * 28).astype(np.float32))


def mixture(rows: int, columns: int, components: int) -> NDArray[np.float32]:
    """Overlapping components of unequal size, with the falling spectrum of embeddings."""
    random = np.random.default_rng([rows, columns, components])
    centers = CENTER_SPREAD * random.standard_normal((components, columns))
    shares = random.dirichlet(np.full(components, 2.0))
    rotation = np.linalg.qr(random.standard_normal((columns, columns)))[0]
    transform = np.arange(1, columns + 1)[:, None] ** -0.5 * rotation
    data = np.empty((rows, columns), np.float32)
    for start in range(0, rows, CHUNK_ROWS):
        chunk = data[start : start + CHUNK_ROWS]
        members = random.choice(components, len(chunk), p=shares)
        chunk[:] = (centers[members] + random.standard_normal(chunk.shape)) @ transform
    return data


def mixture_recipe(rows: int, columns: int, components: int) -> Recipe:
    return Recipe(
        f"mixture of {components}, {rows:,} x {columns}, float32",
        lambda path: np.save(path, mixture(rows, columns, components)),
    )


def draw_centers(source: Path, k: int) -> NDArray[np.float32]:
    """Draw k distinct rows: twins would leave a cluster empty, which each tool refills its way."""
    data = np.load(source, mmap_mode="r")
    drawn = data[np.random.default_rng(k).choice(len(data), 2 * k, replace=False)]
    first_copies = np.sort(np.unique(drawn, axis=0, return_index=True)[1])
    return np.asarray(drawn[first_copies[:k]])


def write_first_centers(source: str, k: int, path: Path) -> None:
    np.save(path, draw_centers(prepare(source), k))


def first_centers_name(source: str, k: int) -> str:
    return f"{Path(source).stem}-init-{k}.npy"


def first_centers_recipes(source: str, *counts: int) -> dict[str, Recipe]:
    return {
        first_centers_name(source, k): Recipe(
            f"{k} rows of {source}, for --init", partial(write_first_centers, source, k)
        )
        for k in counts
    }


def unpack_corpus(name: str, path: Path) -> None:
    folder = os.environ.get("STARMEANS_CORPORA")
    if not folder:
        raise UnavailableError("STARMEANS_CORPORA is not set")
    source = Path(folder, name)
    if not source.exists():
        raise UnavailableError(f"{name} is not in STARMEANS_CORPORA")
    with gzip.open(source) as packed, path.open("wb") as plain:
        shutil.copyfileobj(packed, plain)


def write_tfidf(source: str, rows: int | None, path: Path) -> None:
    vectorizer = TfidfVectorizer(sublinear_tf=True, dtype=np.float32)
    scipy.sparse.save_npz(path, vectorizer.fit_transform(read_texts(prepare(source))[:rows]))


def write_embeddings(path: Path) -> None:
    # Importing the model's runtime is slow, and no other workload needs it.
    from embeddings import embed

    titles = read_texts(prepare("titles.txt"))[:200_000]
    try:
        vectors = embed(titles)
    except OSError as cause:
        raise UnavailableError("the embedding model could not be downloaded") from cause
    np.save(path, vectors)


def write_numbers(path: Path) -> None:
    data = mixture(3_400_000, 32, 100)
    header = ",".join(f"x{column}" for column in range(data.shape[1]))
    np.savetxt(path, data, fmt="%.6f", delimiter=",", header=header, comments="")


RECIPES: dict[str, Recipe] = {
    "fashion.npy": Recipe("Fashion-MNIST, 70,000 x 784, float32", write_fashion),
    **first_centers_recipes("fashion.npy", 10, 256, 1024),
    "mixture-10Mx8.npy": mixture_recipe(10_000_000, 8, 40),
    **first_centers_recipes("mixture-10Mx8.npy", 16),
    "mixture-1Mx128.npy": mixture_recipe(1_000_000, 128, 500),
    **first_centers_recipes("mixture-1Mx128.npy", 256),
    "mixture-200kx768.npy": mixture_recipe(200_000, 768, 2000),
    **first_centers_recipes("mixture-200kx768.npy", 1024),
    "dense-41000x300.npy": mixture_recipe(41_000, 300, 200),
    "newsgroups.jsonl": Recipe("20 Newsgroups", partial(unpack_corpus, "newsgroups.jsonl.gz")),
    "titles.txt": Recipe("500,000 post titles", partial(unpack_corpus, "titles.txt.gz")),
    "newsgroups.npz": Recipe("tf-idf of the posts", partial(write_tfidf, "newsgroups.jsonl", None)),
    "titles-100k.npz": Recipe(
        "tf-idf of the first 100,000 titles", partial(write_tfidf, "titles.txt", 100_000)
    ),
    "titles-500k.npz": Recipe("tf-idf of all titles", partial(write_tfidf, "titles.txt", None)),
    "numbers.csv": Recipe("1 GB table with a header, 3,400,000 x 32", write_numbers),
    "minilm-200kx384.npy": Recipe("embeddings of the first 200,000 titles", write_embeddings),
    **first_centers_recipes("minilm-200kx384.npy", 1024),
}
