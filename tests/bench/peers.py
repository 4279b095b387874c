"""One run of one peer, in a process of its own: `peers.py PEER ARGUMENTS_JSON`.

Each peer imports its library before the clock starts and loads its input after. What only
serves to check the answer happens after the clock stops. The last line of output is the result.
"""

import json
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from texts import read_texts

Matrix: TypeAlias = NDArray[np.float32]

SPARSE_BLOCK_ROWS = 10_000
DENSE_BLOCK_ROWS = 1024
GOWER_BLOCK_ROWS = 16


class Clock:
    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.start = 0.0
        self.seconds = 0.0
        self.reading_seconds = 0.0
        self.cpu_seconds = 0.0
        self.peak_kib = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        # An unhandled SIGALRM ends the process even inside a library's loop; 0 sets no alarm.
        signal.setitimer(signal.ITIMER_REAL, self.limit)
        self.start, cpu_start = time.perf_counter(), time.process_time()
        yield
        self.seconds = time.perf_counter() - self.start
        self.cpu_seconds = time.process_time() - cpu_start
        signal.setitimer(signal.ITIMER_REAL, 0)
        # Unlike getrusage, this leaves out what the parent held before exec.
        self.peak_kib = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    def note_reading(self) -> None:
        self.reading_seconds = time.perf_counter() - self.start


@contextmanager
def scratch_file(name: str) -> Iterator[Path]:
    """Name a file on the disk that starmeans writes to."""
    with tempfile.TemporaryDirectory(
        prefix="run-", dir=os.environ["STARMEANS_BENCH_CACHE"]
    ) as folder:
        yield Path(folder, name)


@contextmanager
def durable(path: Path) -> Iterator[BinaryIO]:
    """Write a file and wait for the disk, as starmeans does."""
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fdatasync(file.fileno())


def load(path: str) -> Matrix:
    """Widen bytes and halves to float32, as scikit-learn itself would take the slower float64."""
    data = np.load(path)
    return np.asarray(data, np.result_type(data, np.float32))


def inertia(data: Matrix, centers: Matrix) -> float:
    """Sum in double, since the peers' own float32 sums drift over millions of rows."""
    origin = centers.mean(axis=0)
    centers = centers - origin
    half_norms = (centers**2).sum(axis=1) / 2
    total = 0.0
    for start in range(0, len(data), DENSE_BLOCK_ROWS):
        block = data[start : start + DENSE_BLOCK_ROWS] - origin
        labels = (half_norms - block @ centers.T).argmin(axis=1)
        total += float(((block - centers[labels]) ** 2).sum(dtype=np.float64))
    return total


def scikit_learn(
    clock: Clock, path: str, init: str, iterations: int, algorithm: str, weights: str = ""
) -> float:
    from scipy.sparse import issparse, load_npz
    from sklearn.cluster import KMeans

    with clock.running():
        data, first = load_npz(path) if path.endswith(".npz") else load(path), load(init)
        model = KMeans(
            len(first), init=first, max_iter=iterations, tol=0, algorithm=algorithm, copy_x=False
        ).fit(data, sample_weight=np.load(weights) if weights else None)
    if weights or issparse(data):
        return float(model.inertia_)
    return inertia(data, model.cluster_centers_)


def reader_and_scikit_learn(clock: Clock, path: str, init: str, iterations: int) -> float:
    from sklearn.cluster import KMeans

    from formats import format_of

    with clock.running():
        data, first = format_of(Path(path)).read(Path(path)), load(init)
        clock.note_reading()
        data = data.astype(np.result_type(data.dtype, np.float32), copy=False)
        if not isinstance(data, np.ndarray):
            data = data.tocsr()
            data.indices, data.indptr = (
                np.asarray(part, np.int32) for part in (data.indices, data.indptr)
            )
        model = KMeans(len(first), init=first, max_iter=iterations, tol=0, copy_x=False).fit(data)
    if isinstance(data, np.ndarray):
        return inertia(data, model.cluster_centers_)
    return float(model.inertia_)


def with_intelex(peer: Callable[..., float], clock: Clock, **arguments: Any) -> float:
    from sklearnex import patch_sklearn

    patch_sklearn(verbose=False)
    return peer(clock, **arguments)


def faiss_kmeans(
    clock: Clock, path: str, init: str, iterations: int, cosine: bool = False
) -> float:
    import faiss

    with clock.running():
        data, first = load(path), load(init)
        if cosine:
            faiss.normalize_L2(data)
        model = faiss.Kmeans(
            data.shape[1],
            len(first),
            niter=iterations,
            max_points_per_centroid=len(data),
            spherical=cosine,
        )
        model.train(data, init_centroids=first)
    # Between unit rows, 1 - cosine is half the squared distance.
    return inertia(data, np.asarray(model.centroids)) / (2 if cosine else 1)


def faiss_defaults(clock: Clock, path: str, k: int) -> float:
    import faiss

    with clock.running():
        data = load(path)
        model = faiss.Kmeans(data.shape[1], k)
        model.train(data)
        model.assign(data)
    return inertia(data, np.asarray(model.centroids))


def mini_batch(clock: Clock, path: str, k: int) -> float:
    from sklearn.cluster import MiniBatchKMeans

    with clock.running():
        data = load(path)
        model = MiniBatchKMeans(k, random_state=0).fit(data)
    return inertia(data, model.cluster_centers_)


def faiss_assign(clock: Clock, path: str, init: str) -> float:
    import faiss

    with clock.running():
        squares, _ = faiss.knn(load(path), load(init), 1)
    return float(squares.sum(dtype=np.float64))


def scikit_learn_assign(clock: Clock, path: str, init: str) -> float:
    from sklearn.metrics import pairwise_distances_argmin_min

    with clock.running():
        _, distances = pairwise_distances_argmin_min(load(path), load(init))
    return float((distances**2).sum(dtype=np.float64))


def scikit_learn_table(clock: Clock, path: str, k: int) -> float:
    import pandas as pd
    from sklearn.cluster import KMeans

    with scratch_file("labels.csv") as output, clock.running():
        table = pd.read_csv(path)
        model = KMeans(k, random_state=0)
        distances = model.fit_transform(table).min(axis=1)
        pd.DataFrame({"cluster": model.labels_, "distance": distances}).to_csv(output)
    return float(model.inertia_)


def scikit_learn_scores(clock: Clock, path: str, labels: str) -> float:
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    with clock.running():
        truth, found = np.load(path), np.load(labels)
        normalized_mutual_info_score(truth, found)
        return float(adjusted_rand_score(truth, found))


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


def sparse_dot_topn_tenth(
    clock: Clock, path: str, threshold: float, top_n: int, threads: int
) -> float:
    """Estimate the time and the pairs from every tenth row, as each row is joined on its own."""
    from scipy.sparse import load_npz
    from sparse_dot_topn import sp_matmul_topn

    data = load_npz(path)
    sample, transposed = data[::10], data.T.tocsr()
    with clock.running():
        found = sp_matmul_topn(sample, transposed, top_n, threshold, n_threads=threads)
    clock.seconds *= 10
    clock.cpu_seconds *= 10
    themselves = np.count_nonzero(np.diff(sample.indptr))
    return float(10 * (found.nnz - themselves) / 2)


def scipy_jaccard(clock: Clock, path: str, threshold: float) -> float:
    from scipy.sparse import load_npz

    pairs = 0
    with clock.running():
        sets = load_npz(path).sign()
        sizes, transposed = np.diff(sets.indptr), sets.T.tocsr()
        for start in range(0, len(sizes), DENSE_BLOCK_ROWS):
            shared = (sets[start : start + DENSE_BLOCK_ROWS] @ transposed).tocoo()
            rows, columns = shared.row + start, shared.col
            similar = shared.data >= threshold * (sizes[rows] + sizes[columns] - shared.data)
            pairs += int(np.count_nonzero(similar & (rows < columns)))
    return pairs


def numpy_gower(clock: Clock, path: str, threshold: float) -> float:
    import pandas as pd

    pairs = 0
    with clock.running():
        table = pd.read_csv(path)
        numbers = table.select_dtypes("number")
        scaled = (numbers / (numbers.max() - numbers.min())).to_numpy(np.float32).T.copy()
        codes = [pd.factorize(table[name])[0] for name in table if name not in numbers]
        for start in range(0, len(table), GOWER_BLOCK_ROWS):
            block = slice(start, start + GOWER_BLOCK_ROWS)
            distances = sum(abs(column[block, None] - column[start:]) for column in scaled)
            for column in codes:
                distances += column[block, None] != column[start:]
            near = distances <= (1 - threshold) * table.shape[1]
            pairs += int(np.count_nonzero(np.triu(near, 1)))
    return pairs


def scipy_components(clock: Clock, path: str, threshold: float) -> float:
    """Connected components are the cheapest clustering of a graph that comes ready-made."""
    import pandas as pd
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    with scratch_file("labels.npy") as output, clock.running(), durable(output) as file:
        edges = pd.read_csv(path)
        rows = edges.b.max() + 1
        edges = edges[edges.similarity >= threshold]
        graph = csr_array((edges.similarity, (edges.a, edges.b)), (rows, rows))
        clock.note_reading()
        np.save(file, connected_components(graph, directed=False)[1])
    return int(graph.nnz)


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


def similar_blocks(path: str, threshold: float) -> Iterator[dict[str, NDArray[Any]]]:
    data = np.load(path)
    data /= np.linalg.norm(data, axis=1, keepdims=True)
    for start in range(0, len(data), DENSE_BLOCK_ROWS):
        scores = data[start : start + DENSE_BLOCK_ROWS] @ data[start:].T
        rows, columns = np.divmod(np.flatnonzero(scores >= threshold), scores.shape[1])
        rows, columns = rows[rows < columns], columns[rows < columns]
        yield {"a": start + rows, "b": start + columns, "similarity": scores[rows, columns]}


def blocked_numpy(clock: Clock, path: str, threshold: float) -> float:
    with clock.running():
        return sum(len(block["a"]) for block in similar_blocks(path, threshold))


def numpy_pairs(clock: Clock, path: str, threshold: float) -> float:
    import pandas as pd

    with scratch_file("pairs.csv") as output, clock.running():
        found = [pd.DataFrame(block) for block in similar_blocks(path, threshold)]
        pd.concat(found).to_csv(output, index=False)
    return sum(map(len, found))


def python_convert(clock: Clock, path: str) -> float:
    from scipy.sparse import issparse, save_npz

    from formats import format_of

    with scratch_file("rows") as output, clock.running(), durable(output) as file:
        rows = format_of(Path(path)).read(Path(path))
        clock.note_reading()
        if issparse(rows):
            save_npz(file, rows.tocsr(), compressed=False)
        else:
            np.save(file, np.ascontiguousarray(rows))
    return float(abs(rows.astype(np.float64)).sum())


def tfidf_vectorizer(clock: Clock, path: str, ngrams: int = 0) -> float:
    from sklearn.feature_extraction.text import TfidfVectorizer

    options = {"analyzer": "char", "ngram_range": (ngrams, ngrams)} if ngrams else {}
    with clock.running():
        vectorizer = TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **options)
        vectors = vectorizer.fit_transform(read_texts(Path(path)))
    return int(vectors.shape[0])


PEERS: dict[str, Callable[..., float]] = {
    "scikit-learn": partial(scikit_learn, algorithm="lloyd"),
    "scikit-learn elkan": partial(scikit_learn, algorithm="elkan"),
    "intelex": partial(with_intelex, scikit_learn, algorithm="lloyd"),
    "Python reader and scikit-learn": reader_and_scikit_learn,
    "Python reader and intelex": partial(with_intelex, reader_and_scikit_learn),
    "faiss": faiss_kmeans,
    "SuperKMeans": super_kmeans,
    "scikit-learn defaults": scikit_learn_defaults,
    "faiss defaults": faiss_defaults,
    "MiniBatchKMeans": mini_batch,
    "faiss knn": faiss_assign,
    "scikit-learn argmin": scikit_learn_assign,
    "pandas and scikit-learn": scikit_learn_table,
    "scikit-learn metrics": scikit_learn_scores,
    "sparse_dot_topn": sparse_dot_topn,
    "sparse_dot_topn, from a tenth": sparse_dot_topn_tenth,
    "SciPy product": scipy_jaccard,
    "NumPy Gower": numpy_gower,
    "pandas and SciPy": scipy_components,
    "NumPy and pandas": numpy_pairs,
    "Python reader and writer": python_convert,
    "faiss range_search": faiss_range_search,
    "blocked NumPy": blocked_numpy,
    "TfidfVectorizer": tfidf_vectorizer,
}


def main() -> None:
    arguments = json.loads(sys.argv[2])
    clock = Clock(arguments.pop("limit"))
    answer = PEERS[sys.argv[1]](clock, **arguments)
    figures = "seconds", "cpu_seconds", "reading_seconds", "peak_kib"
    print(json.dumps({**{name: getattr(clock, name) for name in figures}, "answer": answer}))


if __name__ == "__main__":
    main()
