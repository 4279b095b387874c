"""Matrices in every format are read as their makers define them, or refused with the cause."""

import bz2
import gzip
import io
import itertools
import lzma
import os
import pickle
import struct
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from conftest import native_only
from matrices import assert_same, counts, dense, npy_bytes, refusal, sparse, vecs_bytes, write
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

SMALL = np.arange(1, 36).reshape(7, 5) * 3 % 101
LONG_DOUBLE = pytest.param("g", marks=native_only)  # its layout differs between architectures


@pytest.mark.parametrize(
    "code", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", LONG_DOUBLE]
)
def test_npy_types_in_either_byte_order_and_layout(starmeans, code):
    rows = (SMALL % 2 if code == "?" else SMALL).astype(code)
    for array in rows, np.asfortranarray(rows.astype(rows.dtype.newbyteorder(">"))):
        np.save("rows.npy", array)
        np.testing.assert_array_equal(dense(starmeans, "rows.npy"), rows)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions(starmeans, version):
    with Path("rows.npy").open("wb") as file:
        np.lib.format.write_array(file, SMALL, version)
    np.testing.assert_array_equal(dense(starmeans, "rows.npy"), SMALL)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(6,), (1, 6), (6, 1), (5, 2, 3, 4), (5000, 300)])
def test_npy_shapes(starmeans, shape, order):
    array = np.asarray(np.random.default_rng(0).random(shape, np.float32), order=order)
    np.save("rows.npy", array)
    rows = dense(starmeans, "rows.npy", "--memory", "8M")
    np.testing.assert_array_equal(rows, array.reshape(shape[0], -1))


def saved_npz(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def lines(rows, pattern):
    return "".join(" ".join(pattern % value for value in row) + "\n" for row in rows)


SHAPE = struct.pack("<II", *SMALL.shape)
DENSE_FILES = {
    "a.npy": npy_bytes(SMALL),
    "a.npz": saved_npz(np.savez, SMALL),
    "b.npz": saved_npz(np.savez_compressed, vectors=np.asfortranarray(SMALL)),
    "a-idx3-ubyte": struct.pack(">4B3I", 0, 0, 8, 3, 7, 5, 1) + SMALL.astype("u1").tobytes(),
    "a.idx": struct.pack(">4B2I", 0, 0, 13, 2, 7, 5) + SMALL.astype(">f4").tobytes(),
    "a.fvecs": vecs_bytes(SMALL.astype("f4")),
    "a.bvecs": vecs_bytes(SMALL.astype("u1")),
    "a.ivecs": vecs_bytes(SMALL.astype("i4")),
    "a.fbin": SHAPE + SMALL.astype("f4").tobytes(),
    "a.u8bin": SHAPE + SMALL.astype("u1").tobytes(),
    "a.i8bin": SHAPE + SMALL.astype("i1").tobytes(),
    "a.mat": "7 5\n" + lines(SMALL, "%d"),
    "a.mtx": "%%MatrixMarket matrix array real general\n7 5\n"
    + lines(SMALL.T.reshape(-1, 1), "%d"),
    "a.txt": "# from numpy.savetxt\n" + lines(SMALL, "%.18e"),
}
FORMATS = {".mat": "cluto", ".txt": "numbers", "": "idx"}


@pytest.mark.parametrize("name", DENSE_FILES)
def test_dense_formats_plain_gzipped_and_piped(starmeans, name):
    data = write(name, DENSE_FILES[name]).read_bytes()
    write(name + ".gz", gzip.compress(data))
    np.testing.assert_array_equal(dense(starmeans, name), SMALL)
    np.testing.assert_array_equal(dense(starmeans, name + ".gz"), SMALL)
    suffix = Path(name).suffix
    named = ["--format", FORMATS.get(suffix, suffix[1:])]
    np.testing.assert_array_equal(dense(starmeans, "-", *named, stdin=data), SMALL)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.idx", "a.mtx", "a.txt"])
def test_content_tells_the_format_of_a_pipe(starmeans, name):
    data = gzip.compress(write(name, DENSE_FILES[name]).read_bytes())
    np.testing.assert_array_equal(dense(starmeans, "-", stdin=data), SMALL)


@pytest.mark.parametrize("dtype", ["float16", "int64", ">f8"])
def test_raw(starmeans, dtype):
    write("rows.bin", SMALL.astype(dtype).tobytes())
    np.testing.assert_array_equal(
        dense(starmeans, "rows.bin", "--dtype", dtype, "--dims", 5), SMALL
    )
    assert "--dims" in refusal(starmeans, "rows.bin", "--dtype", dtype, "--dims", 4)
    assert "--dims" in refusal(starmeans, "rows.bin", "--dtype", dtype, status=2)
    assert "--dtype" in refusal(starmeans, "rows.bin")


def test_fbin_whose_header_looks_like_gzip(starmeans):
    rows = np.arange(0x88B1F).astype("u1").reshape(-1, 1)
    write("a.u8bin", struct.pack("<II", *rows.shape) + rows.tobytes())
    np.testing.assert_array_equal(dense(starmeans, "a.u8bin"), rows)


def test_gzip_members_that_straddle_reads(starmeans):
    """Headers with names, and trailers, fall at all places of the buffers."""
    rows = np.random.default_rng(1).integers(0, 256, (6000, 50), "u1")
    data, file = npy_bytes(rows), io.BytesIO()
    for start in range(0, len(data), 11):
        with gzip.GzipFile("n" * (start % 23), "wb", fileobj=file) as member:
            member.write(data[start : start + 11])
    packed = file.getvalue() + gzip.compress(b"") + bytes(100)
    write("a.npy.gz", packed)
    np.testing.assert_array_equal(dense(starmeans, "a.npy.gz", "--memory", "8M"), rows)
    np.testing.assert_array_equal(dense(starmeans, "-", stdin=packed), rows)


def shuffled_rows(matrix):
    matrix = matrix.copy()
    random = np.random.default_rng(2)
    for start, end in itertools.pairwise(matrix.indptr):
        order = start + random.permutation(end - start)
        matrix.indices[start:end], matrix.data[start:end] = (
            matrix.indices[order],
            matrix.data[order],
        )
    return matrix


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("dtype", ["?", "i1", "i8", "f4", "f8", LONG_DOUBLE])
def test_npz(starmeans, layout, dtype):
    matrix = counts(60, 40).astype(dtype)
    sp.save_npz("a.npz", matrix.asformat(layout), compressed=dtype != "f4")
    rows = sparse(starmeans, "a.npz")
    assert_same(rows, matrix)
    assert rows.dtype == ("f4" if dtype in ("?", "i1", "f4") else "f8")


@pytest.mark.parametrize("index", ["i4", "i8", ">i4", "u2"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_npz_with_unsorted_rows_of_all_lengths(starmeans, index, dtype):
    matrix = sp.vstack([counts(40, 60000, length / 60000) for length in (3, 20, 50, 900)], "csr")
    mixed = shuffled_rows(matrix.astype(dtype))
    arrays = {"indices": mixed.indices.astype(index), "indptr": mixed.indptr.astype(index)}
    np.savez("a.npz", data=mixed.data, shape=mixed.shape, format="csr", **arrays)
    assert_same(sparse(starmeans, "a.npz", "--memory", "8M", "--threads", 3), matrix)


@pytest.mark.parametrize("length", [4, 200])
@pytest.mark.parametrize("flaw", ["repeat", "zero", "cancel"])
def test_npz_entries_are_added_and_zeros_dropped(starmeans, flaw, length):
    indices, data = np.arange(length)[::-1].copy(), np.arange(1.0, length + 1)
    if flaw != "zero":
        indices[-1] = indices[0]
    data[-1] = {"repeat": 5, "zero": 0, "cancel": -1}[flaw]
    matrix = sp.csr_matrix((data, indices, [0, 0, length, length]), (3, length + 1))
    sp.save_npz("a.npz", matrix)
    assert_same(sparse(starmeans, "a.npz"), sp.csr_matrix(matrix.toarray()))


@pytest.mark.parametrize(("rows", "crowded"), [(3000, 0), (400_000, 0), (3000, 60_000)])
def test_many_entries_out_of_order_are_added_in_the_order_given(starmeans, rows, crowded):
    """One crowded row is more than a bucket holds."""
    random = np.random.default_rng(rows)
    row, column = random.integers(rows, size=150_000), random.integers(50, size=150_000)
    row[:crowded] = 7
    values = random.random(len(row))
    sp.save_npz("a.npz", sp.coo_matrix((values, (row, column)), (rows, 50)), compressed=False)
    places, inverse = np.unique(row * 50 + column, return_inverse=True)
    wanted = sp.csr_matrix((np.bincount(inverse, values), np.divmod(places, 50)), (rows, 50))
    for memory, threads, backend in ("8M", 2, "read"), ("16M", 1, "mmap"), ("64M", 3, "auto"):
        options = "--memory", memory, "--threads", threads, "--io", backend
        assert_same(sparse(starmeans, "a.npz", *options), wanted)


@pytest.mark.parametrize(("code", "columns"), [("u1", 3), ("f2", 17), ("f4", 8), (">f8", 21)])
def test_fortran_order_in_many_tiles(starmeans, code, columns):
    array = np.random.default_rng(columns).integers(200, size=(70_001, columns)).astype(code)
    np.save("a.npy", np.asfortranarray(array))
    np.testing.assert_array_equal(dense(starmeans, "a.npy", "--threads", 3), array)
    twice = dense(starmeans, "a.npy", "a.npy", "--memory", "8M")
    np.testing.assert_array_equal(twice, np.vstack([array, array]))


def test_npz_in_other_forms_of_zip(starmeans, monkeypatch):
    matrix = counts(50, 30)
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 200)
        sp.save_npz("a.npz", matrix)
    assert b"PK\6\6" in Path("a.npz").read_bytes()
    assert_same(sparse(starmeans, "a.npz"), matrix)
    for length in 4071, 4072, 65535:
        with zipfile.ZipFile("converted.npz", "a") as archive:
            archive.comment = b"x" * length
        assert_same(sparse(starmeans, Path("converted.npz").rename("b.npz")), matrix)


def test_npz_with_arrays_past_4_gib(starmeans):
    """A hole in the file puts them there."""
    matrix = counts(50, 30)
    sp.save_npz("small.npz", matrix)
    with zipfile.ZipFile("small.npz") as small, zipfile.ZipFile("a.npz", "w") as large:
        for name in small.namelist():
            large.writestr(name, small.read(name))
            large.start_dir += 3 << 29
    assert_same(sparse(starmeans, "a.npz"), matrix)
    Path("a.npz").unlink()


def cluto_text(matrix):
    text = f"{matrix.shape[0]} {matrix.shape[1]} {matrix.nnz}\n"
    for row in matrix:
        pairs = zip(row.indices + 1, row.data, strict=True)
        text += " ".join(f"{column} {value:g}" for column, value in pairs) + "\n"
    return text


def write_sparse_files(matrix):
    sp.save_npz("a.npz", matrix.astype("f4"))
    sp.save_npz("b.npz", matrix.astype("i8").tocsc())
    scipy.io.mmwrite("a.mtx", matrix.tocsc().tocoo())
    write("a.mat", cluto_text(shuffled_rows(matrix)))
    labels = np.ones(matrix.shape[0])
    dump_svmlight_file(matrix, labels, "zero.svm")
    dump_svmlight_file(matrix, labels, "one.txt", zero_based=False, query_id=labels.astype(int))
    return ["a.npz", "b.npz", "a.mtx", "a.mat", "zero.svm", "one.txt"]


def test_sparse_formats_with_empty_rows(starmeans):
    empty = sp.csr_matrix((2, 30))
    matrix = sp.vstack([empty, counts(50, 30), empty], "csr")
    for name in write_sparse_files(matrix):
        assert_same(sparse(starmeans, name), matrix)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_text_as_editors_save_it(starmeans, encoding, ending):
    matrix = counts(300, 200)
    write("a.mat", cluto_text(matrix).replace("\n", ending).encode(encoding))
    named = [] if encoding == "utf-8-sig" else ["--encoding", encoding]
    assert_same(sparse(starmeans, "a.mat", *named), matrix)
    if named:
        assert "--encoding" in refusal(starmeans, "a.mat")


def long_files():
    """A matrix, and for each format its header and lines, which make many pieces."""
    upper = sp.triu(counts(6000, 6000, 0.002), 1).tocsr() * 1.0625
    matrix = upper + upper.T
    cells = upper.tocoo()
    order = np.random.default_rng(0).permutation(cells.nnz)
    edges = list(zip(cells.row[order], cells.col[order], cells.data[order], strict=True))
    rows = [list(zip(row.indices + 1, row.data, strict=True)) for row in matrix]
    return matrix, {
        "a.mtx": [
            f"%%MatrixMarket matrix coordinate real symmetric\n6000 6000 {upper.nnz}",
            *(f"{b + 1} {a + 1} {value}" for a, b, value in edges),
        ],
        "a.edges": ["a,b,s\n5999,5999,1", *(f"{a},{b},{value}" for a, b, value in edges)],
        "a.svm": ["#\n#", *(" ".join(["0", *(f"{c}:{v}" for c, v in row)]) for row in rows)],
        "a.mat": [
            f"%\n6000 6000 {matrix.nnz}",
            *(" ".join(f"{c} {v}" for c, v in row) for row in rows),
        ],
    }


def test_long_files_are_read_alike_on_any_threads(starmeans):
    matrix, files = long_files()
    for name, lines in files.items():
        for threads, ending in (1, "\n"), (3, "\r\n"), (2, "\r"):
            options = "--threads", threads, "--memory", "12M"
            write(name, ending.join([*lines, ""]))
            assert_same(sparse(starmeans, name, *options), matrix)
            write(name, ending.join([*lines[:5000], lines[5000] + "x", *lines[5001:], "y"]))
            assert f"{name}: line 5002: " in refusal(starmeans, name, *options)
    for name in "a.mtx", "a.mat":
        write(name, "\n".join([*files[name], "1 1 1", ""]))
        assert f"line {len(files[name]) + 2}: expected no more" in refusal(starmeans, name)


def test_a_repeated_edge_must_agree_with_a_zero_too(starmeans):
    for text in "0,1,0\n1,0,0.5\n", "0,1,0.5\n0,1,0\n":
        arguments = "star", write("a.edges", text), "--threshold", 0.1, "-o", "out"
        assert "the pair 0,1 is listed with" in starmeans.fails(*arguments)


def test_edges(starmeans):
    wanted = sp.csr_matrix(([0.5, 0.5, 0.25, 0.25], ([0, 1, 3, 1], [1, 0, 1, 3])), (4, 4))
    for text in (
        "a,b,similarity\n0,1,0.5\n3,1,0.25\n1,0,0.5\n2,2,1\n",
        '"a";"b";"s"\r\n0;1;0,5\r\n3;1;0,25\r\n;;\r\n',
        "# SNAP\n0\t1\t0.5\n3 1 .25",
    ):
        assert_same(sparse(starmeans, write("a.csv", text), "--format", "edges"), wanted)
    parts = write("a.edges", "0,1\n"), write("b.edges", "1,0\n1,2\n")
    assert_same(sparse(starmeans, *parts), sp.csr_matrix([[0, 1, 0], [1, 0, 1], [0, 1, 0]]))


def test_rows_of_an_edge_list(starmeans):
    edges = write("a.edges", "1,0\n1,2\n")
    arguments = "star", edges, "--metric", "precomputed", "--threshold", 1, "-o", "out"
    assert "line 2" in starmeans.fails(*arguments, "--rows", 2)
    assert starmeans(*arguments, "--rows", 5).result.clusters == [{0, 1, 2}, {3}, {4}]


@pytest.mark.parametrize("weighting", ["tf", "tfidf"])
@pytest.mark.parametrize("columns", [40, 1_500_000])
def test_weighting(starmeans, weighting, columns):
    matrix = counts(200, columns, 10 / columns)
    sp.save_npz("a.npz", matrix)
    wanted = matrix.tocoo(copy=True)
    if weighting == "tf":
        wanted.data /= np.asarray(matrix.sum(axis=1)).ravel()[wanted.row]
    else:
        frequencies = np.bincount(wanted.col)[wanted.col]
        wanted.data = (1 + np.log(wanted.data)) * np.log(201 / frequencies)
    rows = sparse(starmeans, "a.npz", "--weighting", weighting, "--memory", "8M")
    assert rows.dtype == "f4"
    np.testing.assert_array_equal(rows.indices, matrix.indices)
    np.testing.assert_allclose(rows.data, wanted.data, rtol=1e-7)
    if columns == 40:
        np.save("a.npy", matrix.toarray().astype("u1"))
        assert_same(sparse(starmeans, "a.npy", "--weighting", weighting), rows)


def test_weighting_takes_counts(starmeans):
    np.save("a.npy", [[1, 0], [2, 0.5]])
    assert "row 1, column 1" in refusal(starmeans, "a.npy", "--weighting", "tfidf")


def test_same_numbers_same_results(starmeans):
    def outcome(name):
        result = starmeans("kmeans", name, "-k", 3, "-o", "out", "--force").result
        return {name: data for name, data in result.files.items() if name.endswith(".npy")}

    for names in [write(*item) for item in DENSE_FILES.items()], None:
        first, *others = map(outcome, names or write_sparse_files(counts(50, 30)))
        assert all(other == first for other in others)


def tar_bytes():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return file.getvalue()


def zip_bytes(*names):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            archive.writestr(name, "x")
    return file.getvalue()


def csr_bytes(**changes):
    arrays = {"data": [1.0, 2.0], "indices": [0, 1], "indptr": [0, 1, 2], "shape": [2, 2]}
    return saved_npz(np.savez, **arrays | {"format": b"csr"} | changes)


def with_shape(shape):
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


BANNER = "%%MatrixMarket matrix coordinate real general\n"
REFUSED = [
    ("a", b"PAR1\x15\x04", "Parquet"),
    ("a.npy", b"\x89HDF\r\n\x1a\n", "HDF5"),
    ("a.mat", b"MATLAB 5.0 MAT-file", "MATLAB"),
    ("a.xlsx", zip_bytes("[Content_Types].xml"), "xlsx"),
    ("a", zip_bytes("[Content_Types].xml", "xl/workbook.xml"), "xlsx"),
    ("a", zip_bytes("a.csv"), "unpack"),
    ("a", pickle.dumps(SMALL), "pickle"),
    ("a.npy.zst", b"\x28\xb5\x2f\xfd", "zstdcat"),
    ("a.csv.xz", lzma.compress(b"1"), "xzcat"),
    ("a.csv", bz2.compress(b"1"), "bzcat"),
    ("a.tgz", tar_bytes(), "tar archive"),
    ("a.npy", npy_bytes(SMALL * 1j), "complex"),
    ("a.npy", npy_bytes(SMALL.astype(object)), "objects"),
    ("a.npy", npy_bytes(SMALL.astype(str)), "strings"),
    ("a.npy", npy_bytes(np.zeros(2, "f4,f4")), "named fields"),
    ("a.npy", npy_bytes(np.zeros(2, "M8[s]")), "not real numbers"),
    ("a.npy", b"", "empty"),
    ("a.npy", npy_bytes(SMALL[:0]), "no rows"),
    ("a.npy", npy_bytes(SMALL[:, :0]), "no columns"),
    ("a.npy", npy_bytes(SMALL) * 2, "more bytes follow"),
    ("a.npy", SMALL.tobytes(), "--format raw"),
    ("a.npy", with_shape((1, 1 << 31)), "limit"),
    ("a.npy", with_shape((1 << 62, 4)), "more than a file can hold"),
    ("a.fvecs", vecs_bytes(np.ones((1, 3), "f4")) + vecs_bytes(np.ones((2, 1), "f4")), "row 1"),
    ("a.npz", saved_npz(np.savez, x=SMALL, y=SMALL), "x.npy, y.npy"),
    ("a.npz", saved_npz(sp.save_npz, sp.eye(3)), "tocsr"),
    ("a.npz", csr_bytes(data=[1j, 2]), "complex"),
    ("a.npz", csr_bytes(indices=[0, 2]), "outside"),
    ("a.npz", csr_bytes(indices=np.int32([0, -1])), "outside"),
    ("a.npz", csr_bytes(indices=[0, 1 << 32]), "outside"),
    ("a.npz", csr_bytes(indptr=[0, 2, 1]), "indptr[2]"),
    ("a.npz", csr_bytes(indptr=[0, 1, 3]), "indptr[2]"),
    ("a.npz", csr_bytes(indptr=[0, 2]), "wrong length"),
    ("a.npz", csr_bytes().replace(struct.pack("d", 2), struct.pack("d", 3)), "checksum"),
    ("a.mtx", BANNER + "2 2 1\n3 1 1\n", "line 3"),
    ("a.mtx", BANNER + "2 2 1\n0 1 1\n", "from 1 to 2"),
    ("a.mtx", BANNER + "2 2 1\n1 1 nan\n", "finite"),
    ("a.mtx", BANNER + "2 2 2\n1 1 1\n", "1 of the 2"),
    ("a.mtx", BANNER + "2 2 1\n1 1 1\n2 2 1\n", "line 4"),
    ("a.mtx", BANNER + "4294967296 2 0\n", "4294967295"),
    ("a.mat", "2 2 3\n1 1\n2 1\n", "declares 3"),
    ("a.mat", "2 2\n1 1\n2\n", "line 3"),
    ("a.svm", "1 2:1\n1 2:x\n", "line 2"),
    ("a.edges", "0,1,0.5\n1,0,0.25\n", "pair 0,1"),
    ("a.edges", "0,1,0.5\n1,2,\n", "line 2"),
    ("a.edges", "from,to\nann,bob\n", "'ann'"),
    ("a.edges", '"a" "b"\n"1" 3 4\n', "3 fields"),
    ("a.mat", "", "is empty"),
    ("a.edges", ",a,b\n0,1,2\n", "index=False"),
    ("a.txt", "2 2 2\n1 1\n2 1\n", "--format"),
]


@pytest.mark.parametrize(("name", "data", "cause"), REFUSED, ids=[case[2] for case in REFUSED])
def test_refusals_name_the_file_and_the_cause(starmeans, name, data, cause):
    message = refusal(starmeans, write(name, data))
    assert f": {name}: " in message
    assert cause in message


@pytest.mark.parametrize("name", ["a.npy", "b.npz", "a.idx", "a.fvecs", "a.fbin"])
def test_files_that_are_cut_short(starmeans, name):
    data = DENSE_FILES[name]
    for length in 3, len(data) // 2, len(data) - 23:
        assert name in refusal(starmeans, write(name, data[:length]))
        assert name in refusal(starmeans, write(name + ".gz", gzip.compress(data[:length])))


def test_damaged_gzip(starmeans):
    data = gzip.compress(DENSE_FILES["a.txt"].encode())
    for length in 5, 20, len(data) - 8, len(data) - 1:
        assert "cut short" in refusal(starmeans, write("a.gz", data[:length]))
    assert "damaged" in refusal(starmeans, write("a.gz", data[:-8] + bytes(4) + data[-4:]))
    assert "damaged" in refusal(starmeans, write("a.gz", data + b"trailing rubbish"))


@pytest.mark.parametrize("option", ["--columns", "--stem", "--dtype", "--ngrams", "--encoding"])
def test_options_of_other_formats_are_not_ignored(starmeans, option):
    np.save("a.npy", SMALL)
    assert option in refusal(starmeans, "a.npy", option, 1, status=2)


def test_long_lines(starmeans):
    write("a.svm", "1" + " " * 3_000_000 + "1:2\n")
    budget = refusal(starmeans, "a.svm", "--memory", "8M").split("--memory ")[1].split("M")[0]
    assert dense(starmeans, "a.svm", "--memory", budget + "M") == [[2]]
    write("a.svm.gz", gzip.compress(b" " * (1 << 20)) * 65)
    assert "64 MiB" in refusal(starmeans, "a.svm.gz", "--memory", "8M")


def test_named_pipe(starmeans):
    reader, writer = os.pipe()
    os.write(writer, npy_bytes(SMALL))
    os.close(writer)
    rows = dense(starmeans, "/dev/fd/0", preexec_fn=lambda: os.dup2(reader, 0))
    os.close(reader)
    np.testing.assert_array_equal(rows, SMALL)


def test_files_of_the_formats_makers(starmeans, corpora):
    folder = corpora / "formats"
    refused = {
        "matrix_coordinate_complex_hermitian.mtx": "complex",
        "svmlight_invalid.txt": "label",
        "py2-objarr.npy": "objects",
        "py3-objarr.npy": "objects",
    }
    paths = [*folder.glob("mtx/*/*.mtx"), *folder.glob("npy/*.npy"), *folder.glob("svm*/*.txt")]
    assert len(paths) > 30
    for path in paths:
        if path.name in refused:
            assert refused[path.name] in refusal(starmeans, path)
            continue
        if path.name == "svmlight_invalid_order.txt":
            wanted = sp.csr_matrix(([2.5, -5.2, 1.5], ([0, 0, 0], [4, 1, 14])))
        elif path.suffix == ".txt":
            wanted = load_svmlight_file(str(path), multilabel=True)[0]
        elif path.suffix == ".mtx":
            # Older versions of SciPy stumble over blank lines and indented comments.
            tidy = "\n".join(filter(None, map(str.strip, path.read_text().splitlines())))
            wanted = scipy.io.mmread(write("tidy.mtx", tidy))
        else:
            wanted = np.load(path)[:, None]
        wanted = wanted.toarray() if sp.issparse(wanted) else wanted
        np.testing.assert_array_equal(dense(starmeans, path), wanted, path.name)
