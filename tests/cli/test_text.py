"""Text import, against a naive reference."""

import gzip
import json
import math
import random
import re
import unicodedata
from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

IGNORABLE = dict.fromkeys([0xAD, 0x200D, 0xFE0F, 0xFEFF])
UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "COMBINING KATAKANA", "THAI")
LONGEST_WORD = 1024
ALPHABETS = [
    "abcdefghXYZ019",
    "aeE\u00e9\u00c9\u00df\u0301\u0323\u00ad\ufb01\uff21\u00b2\u0130",
    "\u0430\u0431\u0414\u0416\u0439\u0306\u03a3\u03c2",
    "\u6771\u4eac\u90fd\u306b\u30ab\uff76\uff9e\u0e44\u0e17\u0e35a\U00020000",
    "\u1112\u1161\u11ab\uad6d\u0939\u093f\u094d\u200d\ufdfa",
]
SEPARATORS = [" ", " ", " ", ", ", "\t", "_", "\u2014", "\u00a0", "\u3002", "\U0001f600\ufe0f"]
DOCUMENTS = ["The cat sat.", "", "Caf\u00e9, the CAT, the end", 'na\u00efve "quoted" 42']


def kind_of(character):
    if unicodedata.category(character)[0] not in "LMN":
        return "space"
    return "unspaced" if unicodedata.name(character).startswith(UNSPACED) else "letter"


def words_of(text, pairs=True):
    text = unicodedata.normalize("NFKD", text.translate(IGNORABLE)).casefold()
    text = unicodedata.normalize("NFKC", text)
    if not pairs:
        return "".join(" " if kind_of(each) == "space" else each for each in text).split()
    words = []
    for kind, characters in groupby(text, kind_of):
        run = "".join(characters)
        if kind == "letter":
            words.append(run)
        elif kind == "unspaced":
            words += [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
    return words


def terms_of(text, ngrams=0, stop_words=()):
    words = [word for word in words_of(text, pairs=not ngrams) if word not in stop_words]
    if not ngrams or not words:
        return words
    joined = f" {' '.join(words)} "
    return [joined[at : at + ngrams] for at in range(max(len(joined) - ngrams + 1, 1))]


def reference(documents, weighting="tfidf", least=1, most=math.inf):
    """Each term's column, as a list of rows and weights, from lists of terms."""
    counts = [Counter(terms) for terms in documents]
    frequency = Counter(term for row in counts for term in row)
    columns = {}
    for number, row in enumerate(counts):
        kept = {term: count for term, count in row.items() if least <= frequency[term] <= most}
        total = sum(kept.values())
        for term, count in kept.items():
            idf = math.log((1 + len(counts)) / frequency[term])
            weights = {"none": count, "tf": count / total, "tfidf": (1 + math.log(count)) * idf}
            columns.setdefault(term, []).append((number, float(np.float32(weights[weighting]))))
    return columns


def assert_equals_reference(matrix, documents, **options):
    """Short terms come first, in the order of their bytes; long ones follow in some order."""
    columns = reference(documents, **options)
    assert matrix.shape == (len(documents), len(columns))
    assert matrix.dtype == np.float32
    assert matrix.has_canonical_format
    matrix = matrix.tocsc()
    entries = list(zip(matrix.indices.tolist(), matrix.data.tolist(), strict=True))
    found = [entries[a:b] for a, b in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)]
    short = sorted((term for term in columns if len(term.encode()) <= 16), key=str.encode)
    assert found[: len(short)] == [columns.pop(term) for term in short]
    assert sorted(found[len(short) :]) == sorted(columns.values())


def random_documents(seed, count, longest=30):
    draw = random.Random(seed)
    words = [
        "".join(draw.choices(draw.choice(ALPHABETS), k=draw.choice([1, 2, 3, 5, 8, 16, 17, 24])))
        for _ in range(count * 4)
    ]
    return [
        "".join(
            words[int(len(words) * draw.random() ** 3)] + draw.choice(SEPARATORS)
            for _ in range(draw.randrange(longest))
        )
        for _ in range(count)
    ]


def write_lines(name, lines):
    Path(name).write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    return name


def write_records(name, records):
    return write_lines(name, map(json.dumps, records))


@pytest.fixture
def vectors(starmeans):
    def convert(*arguments, **how):
        starmeans("convert", *arguments, "-o", "vectors.npz", "--force", **how)
        return scipy.sparse.load_npz("vectors.npz")

    return convert


@pytest.fixture
def refusal(starmeans):
    return lambda *arguments, **how: starmeans.fails("convert", *arguments, "-o", "x.npz", **how)


@pytest.mark.parametrize("weighting", ["none", "tf", "tfidf"])
def test_words_equal_the_reference(vectors, weighting):
    documents = random_documents(weighting, 400)
    matrix = vectors(write_lines("a.txt", documents), "--weighting", weighting)
    assert_equals_reference(matrix, list(map(terms_of, documents)), weighting=weighting)


@pytest.mark.parametrize("ngrams", [1, 3, 9])
def test_ngrams_equal_the_reference(vectors, ngrams):
    documents = [*random_documents(ngrams, 200, longest=8), "a b", "the end", "THE"]
    stop_words = write_lines("stop.txt", ["the", "a"])
    options = ["--ngrams", ngrams, "--stop-words", stop_words]
    matrix = vectors(write_lines("a.txt", documents), *options)
    assert_equals_reference(matrix, [terms_of(text, ngrams, {"the", "a"}) for text in documents])


@pytest.mark.parametrize(
    ("options", "limits"),
    [
        (["--min-df", 3, "--max-df", 6], {"least": 3, "most": 6}),
        (["--min-df", 0.1, "--max-df", 0.7], {"least": 3, "most": 21}),
        (["--max-df", 1], {}),
    ],
)
def test_frequency_limits_include_their_ends(vectors, options, limits):
    documents = [[f"w{word}" for word in range(row + 1)] for row in range(30)]
    matrix = vectors(write_lines("a.txt", map(" ".join, documents)), *options)
    assert_equals_reference(matrix, documents, **limits)


def test_a_vocabulary_that_spills_is_exact_for_any_budget_and_threads(vectors):
    draw = random.Random(1)
    words = [f"{draw.choice(['', '', 'averylongbeginning'])}{n:x}" for n in range(150_000)]
    documents = [draw.choices(words, k=draw.randrange(40)) for _ in range(4000)]
    documents[1000] = draw.choices(words[:60_000], k=15_000) + ["again"] * 1000
    documents = [["the", *terms] for terms in documents]
    stop_words = ["the", words[5], "averylongbeginningofastopword"]
    options = [write_lines("a.txt", map(" ".join, documents)), "--min-df", 2]
    options += ["--stop-words", write_lines("stop.txt", stop_words)]
    kept = [[term for term in terms if term not in stop_words] for terms in documents]
    assert_equals_reference(vectors(*options, "--memory", "1G"), kept, least=2)
    expected = Path("vectors.npz").read_bytes()
    for memory, threads, backend in [("9M", 1, "read"), ("10M", 2, "mmap"), ("16M", 5, "auto")]:
        vectors(*options, "--memory", memory, "--threads", threads, "--io", backend)
        assert Path("vectors.npz").read_bytes() == expected


def test_a_document_may_outlast_several_dictionaries(vectors):
    terms = [f"w{number}" for number in range(20_000)]
    stop = [f"s{number}" for number in range(2)]
    lines = [" ".join(terms[at : at + 10]) for at in range(0, len(terms), 10)]
    Path("books").mkdir()
    write_lines("books/long", (lines + stop) * 2)
    write_lines("books/short", ["w1 w19999 other"])
    matrix = vectors("books", "--memory", "8M")
    assert_equals_reference(matrix, [(terms + stop) * 2, ["w1", "w19999", "other"]])


def test_columns_do_not_depend_on_the_order_of_rows(vectors):
    documents = random_documents(2, 200)
    forward = vectors(write_lines("a.txt", documents))
    assert (vectors(write_lines("b.txt", documents[::-1]))[::-1] != forward).nnz == 0


def test_a_very_long_run_is_cut_into_words(vectors):
    run = "a" * LONGEST_WORD
    matrix = vectors(write_lines("a.txt", [run, f"x {run}{run}b", "\u00e9" * 513]))
    assert_equals_reference(matrix, [[run], ["x", run, run, "b"], ["\u00e9" * 512, "\u00e9"]])


def test_stems_follow_the_stop_words(vectors):
    write_lines("stop.txt", ["\ufeffThe | running", "# runs", "", "BEING, of"])
    documents = ["The running of runs", "being a generalization", "be general, run"]
    options = ["--stem", "english", "--stop-words", "stop.txt"]
    matrix = vectors(write_lines("a.txt", documents), *options)
    assert_equals_reference(matrix, [["run", "run"], ["a", "general"], ["be", "general", "run"]])


def test_every_form_of_input_gives_the_same_rows(vectors):
    plain = "".join(text + "\n" for text in DOCUMENTS)
    quoted = ['"' + text.replace('"', '""') + '"' for text in DOCUMENTS]
    Path("windows.txt").write_bytes(("\ufeff" + "\r\n".join(DOCUMENTS)).encode())
    Path("wide.txt").write_bytes(plain.encode("utf-16"))
    Path("latin.txt.gz").write_bytes(gzip.compress(plain.encode("latin-1")))
    Path("folder").mkdir()
    for number, text in enumerate(DOCUMENTS):
        Path(f"folder/{number}.txt").write_text(text.replace(" ", "\n"), encoding="utf-8")
    records = [{"text": text or None, "more": [{"text": 2**70}]} for text in DOCUMENTS]
    table = ["key,body", *(f"k{number},{cell}" for number, cell in enumerate(quoted))]
    for arguments in [
        ["windows.txt"],
        ["wide.txt", "--encoding", "UTF-16"],
        ["latin.txt.gz", "--encoding", "latin1"],
        [write_lines("a.txt", DOCUMENTS[:2]), write_lines("b.txt", DOCUMENTS[2:])],
        ["-", "--format", "lines"],
        ["folder"],
        [write_lines("a.jsonl", [json.dumps(record) + "\n " for record in records])],
        [write_records("b.jsonl", [{"body": text} for text in DOCUMENTS]), "--text-column", "body"],
        [write_lines("a.csv", table), "--text-column", "body", "--id-column", "key"],
    ]:
        assert_equals_reference(vectors(*arguments, stdin=plain), list(map(terms_of, DOCUMENTS)))


GOOD = b'{"text": "fine"}\n'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"fine\n" * 30_000 + b"caf\xe9\n" * 30_000, "line 30001: .*--encoding"),
        ("a.txt", b"two words\n" + "wide".encode("utf-16-le"), "--encoding"),
        ("a.jsonl", GOOD + b'{"text": "caf\xe9"}', "line 2: .*--encoding"),
        ("a.jsonl", GOOD * 9000 + b'{"body": "b", "n": 1}\n' * 9000, "9001: .*body, n.*--text-col"),
        ("a.jsonl", GOOD + b'{"text": "cut', "line 2: bad JSON"),
        ("a.jsonl", b'{\n "text": "pretty"\n}\n', "line 1: .*one whole object"),
        ("a.jsonl", b'[{"text": "a"}]', "line 1: .*array"),
        ("a.jsonl", b'{"text": "a", "text": "b"}', "line 1: .*duplicate"),
        ("a.jsonl", b'{"text": ["a"]}', "line 1: .*array"),
        ("a.jsonl", b'{"text": NaN}', "line 1: .*null"),
        ("a.jsonl", b'{"text": "a", "id": 123456789012345678901}', 'line 1: .*"id" in quotes'),
        ("a.jsonl", GOOD + b'{"text": "a", "b":' + b"[" * 50_000, "line 2: .*limit of 100"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_line_and_cause(refusal, name, content, message):
    Path(name).write_bytes(content)
    assert re.search(f"{name}.*{message}", refusal(name, "--threads", 3, "--memory", "16M"))


def test_wrong_options_are_named(refusal):
    write_lines("a.txt", DOCUMENTS)
    Path("latin.txt").write_bytes(b"the\nm\xe1s\n")
    assert "spanish" in refusal("a.txt", "--stem", "klingon", status=2)
    assert "--ngrams" in refusal("a.txt", "--stem", "english", "--ngrams", 3, status=2)
    assert "--ngrams" in refusal("a.txt", "--ngrams", 33, status=2)
    assert "--min-df" in refusal("a.txt", "--min-df", 3)
    assert "latin.txt: line 2" in refusal("a.txt", "--stop-words", "latin.txt")
    Path("latin.csv").write_bytes(b"id,text\n1,fine\n2,caf\xe9\n")
    assert re.search("line 3.*--encoding", refusal("latin.csv", "--text-column", "text"))
    assert "--id-column" in refusal(write_records("a.jsonl", [{"text": "a"}]), "--id-column", "n")


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.txt", lambda: " ".join(f"w{number}" for number in range(200_000))),
        ("a.jsonl", lambda: json.dumps({"text": "word " * 400_000})),
        ("a.jsonl", lambda: json.dumps({"text": "word", "objects": [{}] * 30_000})),
    ],
)
def test_a_large_line_is_refused_with_a_budget_that_holds_it(starmeans, vectors, name, line):
    write_lines(name, [line()])
    run = starmeans.run("convert", name, "-o", "x.npz", "--memory", "8M")
    assert run.status == 1
    run.assert_within("8M")
    budget = re.findall(r"--memory (\d+[KMG])", run.stderr)[-1]
    assert vectors(name, "--memory", budget).shape[0] == 1


def test_an_endless_line_is_refused_inside_the_budget(starmeans):
    Path("a.txt.gz").write_bytes(gzip.compress(b"word " * 200_000) * 5000)
    run = starmeans.run("convert", "a.txt.gz", "-o", "x.npz", "--memory", "8M")
    assert "line 1 is longer than the limit of 64 MiB" in run.stderr
    run.assert_within("8M")


def test_the_titles_import_alike_in_16m(vectors, corpora):
    matrix = vectors(corpora / "titles.txt.gz", "--memory", "64M")
    assert matrix.shape[0] == 500_000
    expected = Path("vectors.npz").read_bytes()
    vectors(corpora / "titles.txt.gz", "--memory", "16M")
    assert Path("vectors.npz").read_bytes() == expected


def star(starmeans, *arguments):
    return starmeans("star", *arguments, "-o", "out", "--force").result


def test_two_identical_documents_are_one_cluster(starmeans):
    assert star(starmeans, write_lines("a.txt", ["same old words"] * 2)).clusters == [{0, 1}]


def test_empty_documents_stand_alone_and_keep_their_rows(starmeans):
    lines = ["", "red apple", "...", "Red apple!", ""]
    result = star(starmeans, write_lines("a.txt", lines), "--threshold", 0.5, "--memory", "8M")
    assert result.clusters == [{1, 3}, {0}, {2}, {4}]
    assert [line["text"] for line in result.table("labels.csv")] == lines
    assert star(starmeans, write_lines("b.txt", ["", "?"])).clusters == [{0}, {1}]


def test_spellings_of_a_name_share_a_label(starmeans):
    draw = random.Random(3)
    others = [
        " ".join("".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(2))
        + draw.choice([" Ltd", " Trading Ltd", " Inc"])
        for _ in range(1000)
    ]
    names = [*["Acme Trading Ltd"] * 100, "ACME Trading Ltd.", *others]
    result = star(starmeans, write_lines("a.txt", names), "--ngrams", 3)
    assert np.flatnonzero(result.labels == result.labels[0]).tolist() == list(range(101))
    assert result.table("labels.csv")[100]["canonical"] == "Acme Trading Ltd"


def test_ids_and_the_first_200_characters_are_kept(starmeans):
    ids = [None, "007", 9007199254740993, 1.1, "caf\u00e9"]
    records = [{"text": "\u00e9" * 300}, *({"id": id_, "text": "a\nb"} for id_ in ids)]
    lines = star(starmeans, write_records("a.jsonl", records)).table("labels.csv")
    assert [line["id"] for line in lines] == ["", "", "007", "9007199254740993", "1.1", "caf\u00e9"]
    assert [line["text"] for line in lines[:2]] == ["\u00e9" * 200, "a\nb"]

    Path("folder/inner").mkdir(parents=True)
    Path("folder/inner/b.txt").write_bytes(b"one\r\ntwo\r\n")
    Path("folder/a.txt").write_text("\u00e9\n" * 150, encoding="utf-8")
    lines = star(starmeans, "folder").table("labels.csv")
    expected = [("a.txt", "\u00e9\n" * 100), ("inner/b.txt", "one\ntwo")]
    assert [(line["id"], line["text"]) for line in lines] == expected


def test_the_headlines_give_their_known_figures(starmeans, corpora):
    options = ["--text-column", "text", "--id-column", "id", "--threshold", 0.2]
    summary = star(starmeans, corpora / "headlines.tsv", *options).summary
    assert (summary["edges"], summary["clusters"], summary["memberships"]) == (296_657, 750, 50_423)


def test_the_newsgroups_cluster_in_32m(starmeans, corpora):
    posts = corpora / "newsgroups.jsonl.gz"
    result = star(starmeans, posts, "--threshold", 0.2, "--memory", "32M")
    topics = np.array([line["id"].split("/")[0] for line in result.table("labels.csv")])
    largest = sorted(result.clusters, key=len)[-20:]
    purity = [Counter(topics[list(rows)]).most_common(1)[0][1] / len(rows) for rows in largest]
    assert len(topics) == 18_846
    assert np.median(purity) > 0.8


def test_stems_join_spanish_words(starmeans, vectors, corpora):
    articles = corpora / "noticias.jsonl.gz"
    assert vectors(articles, "--stem", "spanish").shape[1] < 0.6 * vectors(articles).shape[1]
    result = star(starmeans, articles, "--stem", "spanish", "--threshold", 0.15, "--memory", "16M")
    terms = " ".join(line["top_terms"] for line in result.table("overview.csv")).split()
    assert "candidat" in terms
    assert "candidatos" not in terms


@pytest.mark.parametrize("options", [["--stem", "english", "--min-df", 2], ["--ngrams", 9]])
def test_assign_treats_documents_as_the_training_ones(starmeans, options):
    documents = ["running dogs", "the dog runs", *random_documents(4, 3000, longest=10)]
    options = [*options, "--stop-words", write_lines("stop.txt", ["running"])]
    write_lines("a.txt", documents)
    trained = starmeans("kmeans", "a.txt", "-k", 3, *options, "-o", "model").result
    Path("stop.txt").unlink()
    again = starmeans("assign", "a.txt", "--model", "model", "--memory", "16M", "-o", "out").result
    assert np.array_equal(again.labels, trained.labels)
    assert np.array_equal(again.distances, trained.distances)


def test_assign_drops_unknown_terms_and_keeps_the_model_s_weights(starmeans):
    documents = ["red apples", "red red cherries", "blue sky", "blue sea, running"]
    options = ["--stem", "english", "--stop-words", write_lines("stop.txt", ["apple"])]
    trained = starmeans("kmeans", write_lines("a.txt", documents), "-k", 2, *options, "-o", "model")
    terms = Path("model/vocabulary.txt").read_text(encoding="utf-8").split()
    assert terms == ["appl", "blue", "cherri", "red", "run", "sea", "sky"]
    write_lines("b.txt", ["aardvark sky BLUE apple zebra", "nothing known", "cherry red red"])
    new = starmeans("assign", "b.txt", "--model", "model", "-o", "out").result
    assert new.labels.tolist() == [trained.result.labels[2], -1, trained.result.labels[1]]
    assert np.array_equal(new.distances[[0, 2]], trained.result.distances[[2, 1]])

    for damaged in [terms[:-1], [*terms, "zoo"], terms[::-1]]:
        write_lines("model/vocabulary.txt", damaged)
        assert "vocabulary.txt" in starmeans.fails("assign", "b.txt", "--model", "model", "-o", "x")
