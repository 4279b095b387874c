"""One run of one peer, in a process of its own: `peers.py PEER ARGUMENTS_JSON`.

Each peer imports its library before the clock starts and loads its input after. What only
serves to check the answer happens after the clock stops. The last line of output is the result.
"""

import json
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from texts import read_texts

Matrix: TypeAlias = NDArray[np.float32]

SPARSE_BLOCK_ROWS = 10_000
DENSE_BLOCK_ROWS = 1024


class Clock:
    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.seconds = 0.0
        self.peak_kib = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        # An unhandled SIGALRM ends the process even inside a library's loop; 0 sets no alarm.
        signal.setitimer(signal.ITIMER_REAL, self.limit)
        start = time.perf_counter()
        yield
        self.seconds = time.perf_counter() - start
        signal.setitimer(signal.ITIMER_REAL, 0)
        # Unlike getrusage, this leaves out what the parent held before exec.
        self.peak_kib = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def inertia(data: Matrix, centers: Matrix) -> float:
    """Sum in double, since the peers' own float32 sums drift over millions of rows."""
    half_norms = (centers**2).sum(axis=1) / 2
    total = 0.0
    for start in range(0, len(data), DENSE_BLOCK_ROWS):
        block = data[start : start + DENSE_BLOCK_ROWS]
        labels = (half_norms - block @ centers.T).argmin(axis=1)
        total += float(((block - centers[labels]) ** 2).sum(dtype=np.float64))
    return total


def scikit_learn(clock: Clock, path: str, init: str, iterations: int, algorithm: str) -> float:
    from sklearn.cluster import KMeans

    with clock.running():
        data, first = np.load(path), np.load(init)
        model = KMeans(
            len(first), init=first, max_iter=iterations, tol=0, algorithm=algorithm, copy_x=False
        ).fit(data)
    return inertia(data, model.cluster_centers_)


def intelex(clock: Clock, path: str, init: str, iterations: int) -> float:
    from sklearnex import patch_sklearn

    patch_sklearn(verbose=False)
    return scikit_learn(clock, path, init, iterations, "lloyd")


def faiss_kmeans(clock: Clock, path: str, init: str, iterations: int) -> float:
    import faiss

    with clock.running():
        data, first = np.load(path), np.load(init)
        model = faiss.Kmeans(
            data.shape[1], len(first), niter=iterations, max_points_per_centroid=len(data)
        )
        model.train(data, init_centroids=first)
    return inertia(data, np.asarray(model.centroids))


def super_kmeans(clock: Clock, path: str, init: str, iterations: int) -> float:
    from superkmeans import SuperKMeans

    with clock.running():
        data = np.load(path)
        # It takes no first centers, and draws k rows of its own.
        centers = SuperKMeans(
            *np.load(init).shape,
            hierarchical=False,
            iters=iterations,
            sampling_fraction=1.0,
            max_points_per_cluster=len(data),
            early_termination=False,
        ).train(data)
    return inertia(data, centers)


def scikit_learn_defaults(clock: Clock, path: str, k: int, seed: int) -> float:
    from sklearn.cluster import KMeans

    with clock.running():
        data = np.load(path)
        model = KMeans(k, random_state=seed).fit(data)
    return inertia(data, model.cluster_centers_)


def sparse_dot_topn(clock: Clock, path: str, threshold: float, top_n: int, threads: int) -> float:
    from scipy.sparse import load_npz, triu
    from sparse_dot_topn import sp_matmul_topn

    pairs = 0
    with clock.running():
        data = load_npz(path)
        transposed = data.T.tocsr()
        for start in range(0, data.shape[0], SPARSE_BLOCK_ROWS):
            block = data[start : start + SPARSE_BLOCK_ROWS]
            found = sp_matmul_topn(block, transposed, top_n, threshold, n_threads=threads)
            if np.diff(found.indptr).max() >= top_n:
                sys.exit(f"a row fills top_n = {top_n}, so pairs may be lost")
            pairs += triu(found, start + 1).nnz
    return pairs


def faiss_range_search(clock: Clock, path: str, threshold: float) -> float:
    import faiss

    with clock.running():
        data = np.load(path)
        faiss.normalize_L2(data)
        index = faiss.IndexFlatIP(data.shape[1])
        index.add(data)
        starts, _, neighbors = index.range_search(data, threshold)
    rows = np.repeat(np.arange(len(data)), np.diff(starts.astype(np.int64)))
    return int(np.count_nonzero(rows < neighbors))


def blocked_numpy(clock: Clock, path: str, threshold: float) -> float:
    pairs = 0
    with clock.running():
        data = np.load(path)
        data /= np.linalg.norm(data, axis=1, keepdims=True)
        for start in range(0, len(data), DENSE_BLOCK_ROWS):
            scores = data[start : start + DENSE_BLOCK_ROWS] @ data[start:].T
            rows, columns = np.divmod(np.flatnonzero(scores >= threshold), scores.shape[1])
            pairs += int(np.count_nonzero(rows < columns))
    return pairs


def tfidf_vectorizer(clock: Clock, path: str) -> float:
    from sklearn.feature_extraction.text import TfidfVectorizer

    with clock.running():
        vectorizer = TfidfVectorizer(sublinear_tf=True, dtype=np.float32)
        vectors = vectorizer.fit_transform(read_texts(Path(path)))
    return int(vectors.shape[0])


def pandas_read_csv(clock: Clock, path: str) -> float:
    import pandas as pd

    with clock.running():
        table = pd.read_csv(path)
    return float(table.abs().sum().sum())


PEERS: dict[str, Callable[..., float]] = {
    "scikit-learn": partial(scikit_learn, algorithm="lloyd"),
    "scikit-learn elkan": partial(scikit_learn, algorithm="elkan"),
    "intelex": intelex,
    "faiss": faiss_kmeans,
    "SuperKMeans": super_kmeans,
    "scikit-learn defaults": scikit_learn_defaults,
    "sparse_dot_topn": sparse_dot_topn,
    "faiss range_search": faiss_range_search,
    "blocked NumPy": blocked_numpy,
    "TfidfVectorizer": tfidf_vectorizer,
    "pandas.read_csv": pandas_read_csv,
}


def main() -> None:
    arguments = json.loads(sys.argv[2])
    clock = Clock(arguments.pop("limit"))
    answer = PEERS[sys.argv[1]](clock, **arguments)
    print(json.dumps({"seconds": clock.seconds, "peak_kib": clock.peak_kib, "answer": answer}))


if __name__ == "__main__":
    main()
