"""Small seeded inputs, written into the working folder."""

from pathlib import Path

import numpy as np
import scipy.sparse


def blobs(name="rows.npy", rows=600, columns=5, count=4, spread=4.0):
    random = np.random.default_rng(1)
    centers = random.normal(size=(count, columns)) * spread
    values = centers[random.integers(count, size=rows)] + random.normal(size=(rows, columns))
    np.save(name, values.astype(np.float32))
    return name


def topic_words(rows, topics, length):
    """Each document draws its words from the 40 of its topic, which it shares with the next."""
    random = np.random.default_rng(2)
    return random.integers(topics, size=(rows, 1)) * 30 + random.integers(40, size=(rows, length))


def term_counts(name="counts.npz", rows=400, topics=8, length=12):
    words = topic_words(rows, topics, length)
    places = (np.repeat(np.arange(rows), length), words.ravel())
    scipy.sparse.save_npz(name, scipy.sparse.csr_matrix((np.ones(words.size), places)))
    return name


def documents(name="documents.txt", rows=200, topics=4, length=12):
    lines = (" ".join(f"word{word}" for word in row) for row in topic_words(rows, topics, length))
    Path(name).write_text("".join(line + "\n" for line in lines))
    return name


def children(launcher):
    """The process ids of the ranks, in the order in which they were started."""
    lists = Path(f"/proc/{launcher.pid}/task").glob("*/children")
    return sorted(int(word) for path in lists for word in path.read_text().split())


def folder_listing():
    return sorted(str(path) for path in Path().rglob("*"))
