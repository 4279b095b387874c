"""Writes the first cases for the fuzzer into a folder: small files, each under every format."""

import gzip
import sys
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from matrices import counts, npy_bytes
from test_formats import DENSE_FILES, REFUSED, cluto_text, saved_npz

FORMATS = 21
MATRIX = counts(4, 5)
FILES = [
    *DENSE_FILES.values(),
    *(data for _, data, _ in REFUSED),
    *(saved_npz(sp.save_npz, MATRIX.asformat(layout)) for layout in ("csr", "csc", "coo")),
    npy_bytes(np.ones((2, 3, 2), ">f2", order="F")),
    cluto_text(MATRIX),
    gzip.compress(b"1 qid:3 1:2 7:1e3 # note\n0,1 2:1\n"),
    '\ufeffTitle\r\nid;"a ""b""";c\r\nx;1,5;2\r\n;;\r\ny;;NA\r\n',
    "a\tb\n1\tred\n2\tblue\n",
    '{"id": 1, "text": "Caf\\u00e9 \u6771\u4eac running", "more": [{}]}\n{"text": null}\n',
]

for number, data in enumerate(FILES):
    content = data.encode() if isinstance(data, str) else data
    for code in range(FORMATS):
        Path(sys.argv[1], f"seed-{number}-{code}").write_bytes(bytes([code, 0]) + content)
