"""The fuzz targets: one for each parser, or for parsers that share their code.

    targets.py FOLDER [TARGET...]

prepares a subfolder for each target, as harness.c expects it, and prints their names.
"""

import gzip
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from conftest import PROGRAM
from matrices import counts, npy_bytes, write
from test_formats import BANNER, DENSE_FILES, REFUSED, SMALL, cluto_text, csr_bytes, saved_npz

CASE_PATH = "/proc/self/fd/100"


@dataclass
class Scene:
    """An action of actions.h, and the file in whose place the cases go."""

    command: str
    seeds: tuple = ()  # the first is sound; without any, the file that `making` leaves
    file: str = "case"
    making: str = ""  # a command line of the program


def reading(options, *seeds):
    return Scene(f"convert case {options}", seeds)


def refused(ending):
    return [data for name, data, _ in REFUSED if name.endswith(ending)]


def words(*lines):
    return tuple(line.replace(" ", "\0") + "\0" for line in lines)


MATRIX = counts(4, 5)
TABLE = "id,a,b\nx,1.5,2\ny,4,-5e-1\nz,7,8\n"
MIXED = '\ufeffTitle\r\nid;"a ""b""";c\r\nx;1,5;2\r\n;;\r\ny;;NA\r\nz;"1.234,5";3\r\n'
PROSE = "The cat sat.\nCaf\u00e9 CATS, \u6771\u4eac running\n\nna\u00efve \ufb01sh e\u0301 42\n"
RECORDS = '{"id": 1, "text": "Caf\\u00e9 \\ud83d\\ude00 cat", "more": [{}]}\n{"text": null}\n' * 2
SVMLIGHT = "1 qid:3 1:2 7:1e3 # note\n0,1 2:1\n1 3:4\n"
MARKET = BANNER + "% note\n3 3 3\n3 1 1.5\n1 2 -2e3\n3 1 1\n"
ROWS = npy_bytes(np.arange(48.0).reshape(24, 2) ** 2 % 31 + 1)
FILES = {
    "rows.npy": ROWS,
    "table.csv": TABLE,
    "years.csv": "2019,2020\n1.5,2.5\n4.5,0.5\n",
    "prose.txt": PROSE,
    "words.txt": "".join(f"a{row % 7} b{row % 11} c{row % 13}\n" for row in range(40)),
    "counts.svm": SVMLIGHT,
    "truth.txt": "a\nb\nc\n" * 8,
    "stop.txt": "the\n# note\nCAT\n",
}


def arrays():
    odd = npy_bytes(np.ones((2, 3, 2), ">f2", order="F")), npy_bytes(np.ones(3, "g"))
    yield reading("--format npy", DENSE_FILES["a.npy"], *odd, *refused(".npy"))
    yield reading("--format npy --weighting tfidf", npy_bytes(SMALL.astype("u1")))
    yield reading("--format idx", DENSE_FILES["a.idx"], DENSE_FILES["a-idx3-ubyte"])
    for name in "fvecs", "bvecs", "ivecs", "fbin", "u8bin", "i8bin":
        yield reading(f"--format {name}", DENSE_FILES[f"a.{name}"])
    yield reading("--dtype >f2 --dims 5", SMALL.astype(">f2").tobytes())


def npz():
    layouts = [
        saved_npz(sp.save_npz, MATRIX.asformat(layout), compressed=compressed)
        for layout in ("csr", "csc", "coo")
        for compressed in (False, True)
    ]
    yield reading("--format npz", *layouts, DENSE_FILES["a.npz"], DENSE_FILES["b.npz"])
    yield reading("--weighting tf", csr_bytes(), *refused(".npz"))


def numbers():
    reals = "1.5,-2e-3,.5,+inf,NaN,4.9e-324,9007199254740993,0.1234567890123456789012345e300"
    yield Scene("numbers .,", (reals, "18446744073709551615"))
    yield Scene("numbers ,;", (reals.replace(",", ";").replace(".", ","),))


def entries():
    symmetric = "%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n"
    skewed = "%%MatrixMarket matrix array integer skew-symmetric\n2 2\n1\n"
    edges = "a,b,similarity\n0,1,0.5\n3,1,0.25\n", '"a";"b"\r\n0;1\r\n', "# SNAP\n0\t1\t.5\n3 1 2"
    market = MARKET, symmetric, skewed, DENSE_FILES["a.mtx"]
    yield reading("--format mtx", *market, *refused(".mtx"))
    yield reading("--format cluto", cluto_text(MATRIX), DENSE_FILES["a.mat"], *refused(".mat"))
    yield reading("--format svmlight", SVMLIGHT, *refused(".svm"))
    yield reading("--format edges", *edges, *refused(".edges"))
    yield reading("--format numbers", "# note\n1 2.5\n3\t4e1\n")
    yield reading("--format mtx --stretch --threads 2", BANNER.strip() + "\r9 9 25001\n1 2 3\n")
    yield reading("--format edges --stretch --threads 2", edges[0])


def tables():
    yield reading("--format csv", "a,b\n1,2\n3,4.5\n", "1,2\n3,\n", "sep=;\na;b\n1;2\n", MIXED)
    yield reading("--format csv --id-column id", TABLE, MIXED)
    yield reading("--format csv --categories", 'a,b\n"x\ny",$1\nz,5%\n', TABLE, MIXED)
    yield reading("--format tsv --categories --header no", "1\tred\n2\tblue\n")
    yield reading("--format csv --columns b,1 --encoding UTF-16", TABLE.encode("utf-16"))
    yield reading("--format csv --id-column 0 --stretch --threads 2", TABLE, MIXED)


def text():
    yield reading("--format lines", PROSE)
    yield reading("--format lines --ngrams 3", PROSE)
    yield reading("--format lines --stem english --max-df 0.9", PROSE)
    yield reading("--format lines --encoding UTF-16LE", PROSE.encode("utf-16-le"))
    yield reading("--format jsonl", RECORDS)
    yield reading("--format jsonl --text-column text --id-column id", RECORDS.split("\n")[0])
    yield reading("--format csv --text-column 0 --id-column a", TABLE, MIXED)
    yield reading("--format lines --stretch --threads 2", PROSE)
    yield Scene("convert prose.txt --stop-words stop.txt", file="stop.txt")


def inputs():
    """Telling a format by its content or by a model, gzip, and lists and folders of files."""
    plain = [*DENSE_FILES.values(), TABLE, PROSE, RECORDS, SVMLIGHT, MARKET, cluto_text(MATRIX)]
    packed = gzip.compress(ROWS[:99]) + gzip.compress(ROWS[99:]), gzip.compress(SVMLIGHT.encode())
    yield reading("", *plain, *packed, *refused(""))
    yield reading("rows.npy", *packed)
    yield Scene("convert @case", ("rows.npy\r\n\nrows.npy \n", "\ufefftable.csv", "prose.txt\n-"))
    yield Scene("convert folder", (PROSE, MARKET, "a b\n1 2\n3 NA\n"), file="folder/case")
    for training, seed in ("table.csv --text-column id", TABLE), ("years.csv", FILES["years.csv"]):
        making = f"kmeans {training} -k 2 -o model"
        yield Scene("assign case --model model", (seed,), making=making)


def models():
    for source, options, files in [
        ("prose.txt", "--stem english --stop-words stop.txt", TEXT_MODEL),
        ("table.csv --id-column id", "--standardize", ["import.model", "scaling.npy"]),
        ("counts.svm", "--weighting tfidf", ["import.model", "centers.npy"]),
    ]:
        making = f"kmeans {source} {options} -k 2 -o model"
        for file in files:
            yield Scene(f"assign {source} --model model", file=f"model/{file}", making=making)


def checkpoints():
    for command in [
        "kmeans rows.npy -k 3",
        "kmeans rows.npy -k 3 --n-init 2",
        "kmeans rows.npy -k 3 --algorithm online",
        "star rows.npy --threshold 0.99",
        "star words.txt --threshold 0.25",
    ]:
        yield Scene(command, file="out.partial/checkpoint", making=f"{command} -o out")


def scores():
    """Truth files, and the labels and clusters that they are compared with."""
    making = "star rows.npy --threshold 0.99 -o out"
    truths = FILES["truth.txt"], npy_bytes(np.arange(24) % 3), npy_bytes(np.array(["a", "bc"] * 12))
    yield Scene("score out --truth case", truths, making=making)
    for options, truth in [
        ("--format csv --text-column b", "a,b\n" + '1,x\n2,"y"\n' * 12),
        ("--format jsonl --text-column b", '{"b": 1}\n{"b": "x"}\n' * 12),
    ]:
        yield Scene(f"score out --truth case {options}", (truth,), making=making)
    for file in "labels.npy", "clusters.csv":
        yield Scene("score out --truth truth.txt", file=f"out/{file}", making=making)


def results():
    """The text files that report, tune and assign read back."""
    for making in "kmeans table.csv --id-column id -k 2 -o out", "star prose.txt -o out":
        for file in "summary.json", "overview.csv":
            yield Scene("report out", file=f"out/{file}", making=making)
    sweep = "--repeats 2 --cache warm --budgets 1M,64M --backends read,mmap"
    yield Scene("tune out", file="out/tune.csv", making=f"tune {sweep} -o out -- star rows.npy")


def options():
    """Command lines, and the values that an import reads further."""
    yield Scene(
        "words table.csv",
        words(
            "kmeans x -k 3 -o out --columns a,2 --id-column id --memory 1.5G --tol 1e-3 --json",
            "star x -oout --threshold=0.5 --text-column id --ngrams 3 --encoding latin1 --io mmap",
            "tune -o out --budgets 8M,1G --threads 1,2 --direct off,on -- kmeans x -k 2 --io read",
        ),
    )
    yield Scene("words rows.npy", words("kmeans x -k 3 -o out --format raw --dtype <u2 --dims 2"))


TEXT_MODEL = ["import.model", "idf.npy", "vocabulary.txt", "tokenizer.json", "stop_words.txt"]
TARGETS = {
    target.__name__: target
    for target in (
        *(arrays, npz, numbers, entries, tables, text),
        *(inputs, models, checkpoints, scores, results, options),
    )
}


def make(scene):
    """A run that cannot print its outcome fails at the very end, and leaves its checkpoint."""
    interrupted = scene.file.endswith("checkpoint")
    with Path("/dev/full" if interrupted else os.devnull).open("w") as output:
        done = subprocess.run(
            [PROGRAM, *scene.making.split()],
            env=os.environ | {"STARMEANS_CHECKPOINT_ALWAYS": "1"},
            stdout=output,
            stderr=subprocess.PIPE,
            check=False,
        )
    assert done.returncode == interrupted, done.stderr


def stage(scene):
    """Fills the working folder, and gives the seeds."""
    for name, data in FILES.items():
        write(name, data)
    if scene.making:
        make(scene)
    file = Path(scene.file)
    seeds = [write(file, seed).read_bytes() for seed in scene.seeds] or [file.read_bytes()]
    file.unlink()
    file.symlink_to(CASE_PATH)
    write("command", words(" ".join(scene.command.split()))[0])
    write("sound", seeds[0])
    return seeds


def prepare(folder, scenes):
    for part in "scenes", "seeds":
        shutil.rmtree(folder / part, ignore_errors=True)
    for number, scene in enumerate(scenes):
        place = folder / "scenes" / str(number)
        place.mkdir(parents=True)
        os.chdir(place)
        for index, seed in enumerate(stage(scene)):
            write(folder / "seeds" / f"{number}-{index}", bytes([number]) + seed)
    (folder / "corpus").mkdir(exist_ok=True)


if __name__ == "__main__":
    root = Path(sys.argv[1]).resolve()
    for name in sys.argv[2:] or TARGETS:
        if name not in TARGETS:
            sys.exit(f"there is no target '{name}'; there are {', '.join(TARGETS)}")
        prepare(root / name, TARGETS[name]())
        print(name)
