"""CSV and TSV as people save them."""

import csv
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

ROWS = [[1.5, 2, -3], [4, 5.25, 6], [7, 8, 9.125], [10, 0.001, 12]]
BODY = "1.5,2,-3\n4,5.25,6\n7,8,9.125\n10,1e-3,12\n"
CLEAN = "a,b,c\n" + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def save(text, name="t.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def read(starmeans, *arguments, **how):
    run = starmeans("convert", *arguments, "-o", "t.npy", "--force", **how)
    return np.load("t.npy"), run.stderr


def numbered(prefix):
    return "".join(prefix.format(row) + line for row, line in enumerate(BODY.splitlines(True)))


FORMS = {
    "no header": BODY,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CRCRLF": CLEAN.replace("\n", "\r\r\n"),
    "no last break": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas, no header": EUROPEAN.split("\n", 1)[1],
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas in quotes": re.sub(r"[^;\n]+", r'"\g<0>"', EUROPEAN).replace(";", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "padding": CLEAN.replace(",", " , "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "breaks in headings": '"a\n(cm)","b, ""x""",c\n' + BODY,
    "blank rows": "\n" + CLEAN.replace("6\n", "6\n\n,,\n  \n") + ",,\n\n",
    "title": "Sales, 2020\n\n" + CLEAN,
    "padded title": "Sales,,\nby region,,\n,,\n" + CLEAN,
    "title with commas above semicolons": "Sales, east, west\n" + EUROPEAN,
    "title above rows": "Sales\n" + BODY,
    "padded title above rows": "Sales,,\n,,\n" + BODY,
    "named delimiter": "sep=;\r\n" + EUROPEAN,
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters on rows only": "a,b,c\n" + BODY.replace("\n", ",\n"),
    "numbers for headings": "0,1,2\n" + re.sub(r"(?m)(^|,)(-?\d+)(?=,|$)", r"\1\2.0", BODY),
    "typographic minus": EUROPEAN.replace("-3\n", "\u22123,0\n", 1),
    "totals": CLEAN + "Total:,15.25,24.13\n",
    "NumPy's header": "# a,b,c\n" + BODY,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_rows(starmeans, form):
    assert read(starmeans, save(FORMS[form]))[0].tolist() == ROWS


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (",a,b,c\n" + numbered("{},"), ["--id-column", "0"]),
        (",0,1,2\n" + numbered("{},"), ["--columns", "0,1,2"]),
        ('"a"\t"b"\t"c"\n' + numbered('"{}",').replace(",", "\t"), ["--columns", "a,b,c"]),
        ("name,a,b,c\n" + numbered('5" disk {},'), ["--columns", "1-"]),
        ("country,2019,2020,2021\n" + numbered("c{},"), ["--id-column", "country"]),
        ('n,"a,b",c,d\n' + numbered("{},"), ["--columns", "a,b,2-3"]),
        ("1,2,3\n" + BODY, ["--header", "yes"]),
        ("Name,a,b,c\n" + numbered("n{},"), ["--id-column", "name"]),
        (("Größe,b,c\n" + BODY).encode("cp1252"), ["--encoding", "cp1252"]),
        (CLEAN.replace(",", "\t").encode("utf-16"), ["--encoding", "utf-16"]),
    ],
)
def test_options_choose_the_data(starmeans, text, options):
    assert read(starmeans, save(text), *options)[0].tolist() == ROWS


def test_the_run_says_which_columns_it_used(starmeans):
    table = save("id,a,b,c\n" + numbered("{},"))
    rows, said = read(starmeans, table, "--id-column", "id", "--columns", "c,1")
    assert rows.tolist() == [[row[2], row[0]] for row in ROWS]
    assert "columns used: c, a; ids: id; left out: b" in said


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("customer_id,a,b,c\n" + numbered("{},"), ["customer_id", "--id-column", "--columns"]),
        ("PassengerId,a,b,c\n" + numbered("{},"), ["PassengerId", "--id-column"]),
        (",a,b,c\n" + numbered("{},"), ["no name", "--id-column", "--columns"]),
        ('"a","b","c"\n' + numbered('"{}",'), ["no name", "--id-column"]),
        ("name,a,b,c\n" + numbered("n{},"), ["line 2", "name", "--id-column", "--text-column"]),
        (CLEAN + "Total,1,2\n", ["line 6", "'Total'"]),
        (CLEAN + "1,2\n", ["line 6 has 2 cells"]),
        (CLEAN + "1,2,3,4\n", ["line 6 has 4 cells"]),
        ("1,2\n" + BODY, ["line 2 has 3 cells"]),
        ("a,b\n" + BODY, ["line 2 has 3 cells"]),
        (CLEAN + '1,"2,3\n4,5,6\n', ["line 6", "never closed"]),
        (CLEAN + '1,"2"x,3\n', ["line 6", "closing quote"]),
        (CLEAN + "1,inf,3\n", ["line 6, column 1", "infinite"]),
        (CLEAN + '1,"1,234.5",3\n', ["line 6", "thousands"]),
        (EUROPEAN + "1\u00a0234,5;2;3\n", ["line 6", "thousands"]),
        (EUROPEAN + "1.234;2;3\n", ["line 6", "different marks"]),
        ('a,b\n"1,234",5\n"12,000",6\n', ["line 2", "'1,234'", "thousands"]),
        ("x\n1,5\n2,5\n3,25\n", ["decimal commas", "sep=;"]),
        ("1,5\r\n2,25\r\n3,75\r\n", ["decimal comma", "--format tsv", "--format csv"]),
        ("1,50\n2,00\n-3,75\n", ["decimal comma"]),
        ("1,5E-03\n2\n3,5\n", ["decimal comma"]),
        (CLEAN + "Total,7,7\n", ["line 6", "'Total'"]),
        (CLEAN + BODY + "45,30.502,48.25\n", ["sum of the others", "--keep-totals"]),
        ("1.5,oops,3\n" + BODY, ["line 1", "--header"]),
        ("0,1,2\n3,4,5\n6,7,8\n", ["line 1", "--header"]),
        (("Größe,b,c\n" + BODY).encode("cp1252"), ["line 1", "--encoding"]),
        (CLEAN.encode("utf-16-le"), ["--encoding"]),
        (",v,v,w,w\nyear,2020,2021,2020,2021\nstore,,,,\na,1,2,3,4\n", ["line 1", "second header"]),
        (",v,v\n,1,2\na,1.5,2.5\n", ["line 1", "second header"]),
        (",score,score\n0,1,2\n1,5,3\n2,4,4\n", ["no name", "--id-column"]),
        ("   1.5   2.5\n   3.5  14.5\n   3.5   4.5\n", ["--format numbers"]),
        ("a,b,c\n", ["no rows"]),
        ("", ["no rows"]),
    ],
)
def test_what_is_ambiguous_or_wrong_stops_with_its_cause(starmeans, text, words):
    message = starmeans.fails("convert", save(text), "-o", "t.npy")
    assert all(word in message for word in ["t.csv", *words]), message


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("1,5\n2,05\n3\n", [], [[1.5], [2.05], [3]]),
        ("x\n-0,5\n2,5\n", [], [[-0.5], [2.5]]),
        ('"1,5"\n"2,5"\n', [], [[1.5], [2.5]]),
        ("1,5\n2,5\n", ["--format", "tsv"], [[1.5], [2.5]]),
        ("x\n1,5\n2,5\n", ["--header", "yes"], [[1.5], [2.5]]),
        ("x\n1,5\n2,5\n", ["--columns", "x"], [[1.5], [2.5]]),
        ("1,5\n2,5\n", ["--columns", "0,1"], [[1, 5], [2, 5]]),
        ("1,5\n2,5\n", ["--format", "csv"], [[1, 5], [2, 5]]),
        ("x,y\n1,5\n2,5\n", [], [[1, 5], [2, 5]]),
        ("1,5\n2,50\n", [], [[1, 5], [2, 50]]),
        ("1,5\n2,-5\n", [], [[1, 5], [2, -5]]),
    ],
)
def test_a_lone_comma_is_a_decimal_mark_or_a_delimiter(starmeans, text, options, rows):
    assert read(starmeans, save(text), *options)[0].tolist() == rows


def test_a_plain_file_of_two_whole_numbers_a_line_is_two_columns(starmeans):
    rows, said = read(starmeans, save("1,2\n1,4\n10,0\n"))
    assert rows.tolist() == [[1, 2], [1, 4], [10, 0]]
    assert "for decimal commas, give --format tsv" in said


def test_rows_that_sum_up_the_others_are_left_out(starmeans):
    part = numbered("n{},") + "Subtotal,22.5,15,24.1\n"
    table = save("name,a,b,c\n" + part + part + "TOTAL,45,,48.25\nAverage,5.63,3.8,6\n")
    rows, said = read(starmeans, table, table, "--id-column", "name")
    assert rows.tolist() == ROWS * 4
    assert "line 6, 'Subtotal', sums up" in said
    assert len(run_star(starmeans, table, "--metric", "gower").result.labels) == 8
    assert len(read(starmeans, table, "--id-column", "name", "--keep-totals")[0]) == 12


def test_a_row_that_is_only_named_like_a_total_is_data_unless_it_is_the_last(starmeans):
    text = "name,a,b,c\n" + numbered("n{},") + "Total,1,2,3\n"
    assert len(read(starmeans, save(text + "Volvo,4,5,6\n"), "--id-column", "name")[0]) == 6
    words = ("convert", save(text), "--id-column", "name", "-o", "u.npy")
    assert "--keep-totals" in starmeans.fails(*words)


def test_totals_are_found_below_many_rows_and_are_no_class(starmeans):
    rows = np.random.default_rng(3).integers(0, 99, size=(40000, 2))
    lines = [f"n,{a},{b},{a % 2}\n" for a, b in rows.tolist()]
    table = save("".join(["name,a,b,kind\n", *lines, "Total,{},{},\n".format(*rows.sum(axis=0))]))
    words = ("kmeans", table, "--columns", "a,b", "-k", 2, "--threads", 3, "-o", "out")
    assert len(starmeans(*words).result.labels) == len(rows)
    score = starmeans("score", "out", "--truth", table, "--truth-column", "kind")
    assert "against 2 classes" in score.stdout


def test_headings_that_only_contain_id_are_data(starmeans):
    assert read(starmeans, save("citric acid,VALID,width\n" + BODY))[0].tolist() == ROWS


def test_wrong_columns_are_named(starmeans):
    table = save("a,b,a\n" + BODY)
    for columns, words in [("d", "no column 'd'"), ("1-3", "0-2"), ("a", "both named")]:
        assert words in starmeans.fails("convert", table, "--columns", columns, "-o", "t.npy")


def test_missing_cells_and_truth_values(starmeans):
    words = ["", "NA", "NaN", "null", "#N/A", "?", "#DIV/0!", " n/a "]
    text = "a,b\n" + "".join(f"{word},TRUE\n" for word in words) + "1,False\n"
    expected = [[np.nan, 1]] * len(words) + [[1, 0]]
    np.testing.assert_array_equal(read(starmeans, save(text))[0], expected)
    np.testing.assert_array_equal(read(starmeans, save('a\n1\n""\n2\n'))[0], [[1], [np.nan], [2]])


def test_a_large_table_is_the_same_for_any_budget_and_threads(starmeans):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30000, 3)) * 10.0 ** rng.integers(-30, 30, size=(30000, 3))
    # A thread that begins inside such a cell sees what look like rows.
    notes = rng.choice(["plain", "1,2,3,4\n" * 20], size=len(rows), p=[0.9, 0.1])
    with Path("t.csv").open("w", newline="") as file:
        lines = ([note, *row] for note, row in zip(notes, rows.tolist(), strict=True))
        csv.writer(file).writerows([["note", "a", "b", "c"], *lines])
    ways = [["--memory", "8M", "--threads", 1], ["--memory", "12M", "--threads", 5], []]
    for way in ways:
        assert np.array_equal(read(starmeans, "t.csv", "--columns", "1-3", *way)[0], rows)
    with Path("t.csv").open("a") as file:
        file.write("last,1,x,3\n")
    line = 2 + len(rows) + sum(note.count("\n") for note in notes)
    for way in ways:
        assert f"line {line}, column 2" in starmeans.fails(
            "convert", "t.csv", "--columns", "1-3", "-o", "u.npy", *way
        )


def random_cells(rng, rows):
    """A column of text, three of numbers, ids, and numbers again; a few cells are unusual."""

    def number():
        if rng.random() < 0.02:
            return rng.choice(["", "NA", "nan", " 7", "7 ", "TRUE", "+.5", "5.", "-0", "1E+2"])
        form = rng.choice(["{:.0f}", "{:.2f}", "{:.6f}", "{:.15f}", "{!r}", "{:.25e}"])
        return form.format(rng.gauss(0, 1) * 10.0 ** rng.randint(-5, 12))

    def text():
        return rng.choice(["", "é", "x", "12", "1.50", " left", "right ", "two words"])

    return [[text(), number(), number(), number(), text(), number()] for _ in range(rows)]


def plain_and_quoted(cells, delimiter, ending):
    """Saves the same table twice. A quote sends a record through the general parser."""
    for name, form in (("plain", "{}"), ("quoted", '"{}"')):
        lines = [delimiter.join([*row[:-1], form.format(row[-1])]) for row in cells]
        Path(name).mkdir(exist_ok=True)
        yield save(ending.join([delimiter.join("tabcnd"), *lines, ""]), f"{name}/t.csv")


@pytest.mark.parametrize(
    ("delimiter", "mark", "ending", "options"),
    [
        (",", ".", "\n", ["--columns", "a,b,c,d"]),
        (";", ",", "\r\n", ["--columns", "d,a,c", "--id-column", "n"]),
        ("\t", ".", "\n", ["--columns", "a,b,c", "--id-column", "t"]),
        ("|", ".", "\r", ["--columns", "a,c,d", "--id-column", "b"]),
    ],
)
def test_plain_records_are_read_as_quoted_ones(starmeans, delimiter, mark, ending, options):
    cells = random_cells(random.Random(delimiter), 6000)
    cells = [[cell.replace(".", mark) for cell in row] for row in cells]
    cells[5000][0] = "Total"
    seen = []
    for table in plain_and_quoted(cells, delimiter, ending):
        for way in (["--memory", "8M", "--threads", 1], ["--threads", 3]):
            rows, said = read(starmeans, table, *options, *way)
            assert "line 5002, 'Total'" in said
            run = starmeans("kmeans", table, *options, *way, "-k", 2, "-o", "out", "--force")
            seen.append((rows.tobytes(), run.result.files))
    assert len(rows) == len(cells)
    assert all(each == seen[0] for each in seen)


@pytest.mark.parametrize(
    "row",
    [
        ["x", "1", "2", "3x", "n", "4"],
        ["x", "1", "2e", "3", "n", "4"],
        ["x", "1", "-", "3", "n", "4"],
        ["x", "1e200", "2", "3", "n", "4"],
        ["x", "1", "inf", "3", "n", "4"],
        ["x", "1", "2", "3", "4"],
        ["x", "1", "2", "3", "n", "4", "5"],
        ['"x"y', "1", "2", "3", "n", "4"],
    ],
)
def test_plain_records_fail_as_quoted_ones(starmeans, row):
    cells = random_cells(random.Random(0), 1000)
    cells[900] = row
    plain, quoted = (
        starmeans.fails("convert", table, "--columns", "a,b,c,d", "-o", "t.npy").split("t.csv")[-1]
        for table in plain_and_quoted(cells, ",", "\r\n")
    )
    assert "line 902" in plain
    assert plain == quoted


def test_short_decimals_are_correctly_rounded(starmeans):
    rng = random.Random(1)
    digits = [str(rng.randrange(10 ** rng.randint(1, 17))).zfill(17) for _ in range(20000)]
    cells = [f"{int(text[:at])}.{text[at:]}" for text in digits for at in [rng.randint(1, 16)]]
    rows = read(starmeans, save("a,b\n" + "".join(f"{cell},-{cell}\n" for cell in cells)))[0]
    assert rows.tolist() == [[float(cell), -float(cell)] for cell in cells]


@pytest.mark.parametrize(
    "options", [[], ["--io", "memory"], ["--io", "mmap"], ["--weighting", "tf"]], ids=str
)
def test_rows_built_in_the_output_equal_copied_ones(starmeans, options):
    rows = np.random.default_rng(2).integers(1, 99, size=(20000, 5)).astype(float)
    np.save("in_place.npy", rows)
    np.save("swapped.npy", rows.astype(">f8"))
    np.savetxt("t.csv", rows, fmt="%d", delimiter=",")
    written = set()
    for source in ("in_place.npy", "swapped.npy", "t.csv"):
        for copies in (1, 2):
            found = read(starmeans, *[source] * copies, *options)[0]
            assert Path("t.npy").stat().st_size == 128 + found.nbytes
            assert len(found) == copies * len(rows)
            written.add((copies, Path("t.npy").read_bytes()))
    assert len(written) == 2


def test_a_late_error_leaves_the_earlier_output(starmeans):
    read(starmeans, save(CLEAN))
    starmeans.fails("convert", save(CLEAN + BODY * 9000 + "1,x,3\n"), "-o", "t.npy", "--force")
    assert np.load("t.npy").tolist() == ROWS
    assert sorted(path.name for path in Path().iterdir()) == ["t.csv", "t.npy"]


def test_a_refusal_names_a_budget_for_wide_rows(starmeans):
    rows = np.random.default_rng(1).integers(2, 10, size=(4, 300000))
    np.savetxt("t.csv", rows, fmt="%d", delimiter=",")
    message = starmeans.fails("convert", "t.csv", "--memory", "8M", "-o", "t.npy")
    budget = re.findall(r"--memory (\d+M)", message)[-1]
    assert np.array_equal(read(starmeans, "t.csv", "--memory", budget)[0], rows)


def test_too_many_columns_are_refused(starmeans):
    table = save(("1," * (1 << 20) + "1\n") * 2)
    assert "limit" in starmeans.fails("convert", table, "--memory", "256M", "-o", "t.npy")


def test_the_uci_tables(starmeans, corpora):
    folder = corpora / "formats" / "uci"
    wine = read(starmeans, folder / "wine.data")[0]
    assert np.array_equal(wine, np.loadtxt(folder / "wine.data", delimiter=","))
    assert "Iris-setosa" in starmeans.fails("convert", folder / "iris.data", "-o", "u.npy")
    assert read(starmeans, folder / "iris.data", "--id-column", 4)[0].shape == (150, 4)


def run_star(starmeans, *arguments):
    return starmeans("star", *arguments, "--threshold", 0.99, "-o", "out", "--force")


def test_what_may_be_mistaken_is_noted(starmeans):
    table = save("Report\nname,a,b,c\n" + numbered("n{},") + ",,,\nTotal,22.5,15,24\n")
    said = read(starmeans, table, "--id-column", "name")[1]
    assert all(note in said for note in ["begins on line 2", "1 blank row", "line 8, 'Total'"])


def test_ids_are_copied_exactly(starmeans):
    ids = ["007", " padded ", 'a,"b"', "two\r\nlines", "", "NA", "é", "-5", "=1+1", "@x", "-2+3"]
    with Path("t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["id", "a", "b"], *([name, 1, 2] for name in ids)])
    result = run_star(starmeans, "t.csv", "--id-column", "id").result
    expected = ids[:-3] + ["'" + name for name in ids[-3:]]
    for name in ["labels.csv", "clusters.csv"]:
        assert [line["id"] for line in result.table(name)] == expected


def test_categories_do_not_depend_on_the_order_of_rows(starmeans):
    lines = ["a,red,1,7", "b,red,1,7", "c,blue,1,7", "d,red,1,x", "e,red,NA,7", "f,blue,3,x"]
    for order in [lines, lines[::-1]]:
        table = save("\n".join(["id,color,size,mixed", *order]))
        run = run_star(starmeans, table, "--id-column", "id", "--metric", "gower")
        groups = {"".join(sorted(order[row][0] for row in rows)) for rows in run.result.clusters}
        assert groups == {"abe", "c", "d", "f"}
        assert "columns of categories: color" in run.stderr
        assert "so hold categories: mixed" in run.stderr
        first = run.result.table("overview.csv")[0]
        assert (first["color"], first["mean_size"]) == ("", "1")


def test_the_cells_of_csv_spectrum(starmeans, corpora):
    tables = sorted((corpora / "formats" / "csv-spectrum" / "csvs").glob("*.csv"))
    assert tables
    for table in tables:
        answer = table.parent.parent / "json" / f"{table.stem}.json"
        expected = json.loads(answer.read_text(encoding="utf-8"))
        for name in expected[0]:
            result = run_star(starmeans, table, "--text-column", name, "--id-column", name).result
            found = [line["id"] for line in result.table("labels.csv")]
            assert found == [row[name] for row in expected], table.name


def test_every_command_says_what_becomes_of_missing_cells(starmeans):
    Path("gaps.csv").write_text("a,b\n1,2\n,2\n3,6\n")
    lines = starmeans("kmeans", "gaps.csv", "-k", 1, "-o", "means").result.table("labels.csv")
    assert lines[1] == {"row": "1", "cluster": "-1", "distance": ""}
    words = ("gaps.csv", "--threshold", 0.5, "--force")
    assert "no neighbors" in starmeans("star", *words, "-o", "out").stderr
    assert "no neighbors" in starmeans("pairs", *words, "-o", "pairs.csv").stderr
    assert "no neighbors" not in starmeans("star", *words, "--metric", "gower", "-o", "out").stderr
    assert "NaN" in starmeans("convert", "gaps.csv", "-o", "gaps.npy").stderr


@pytest.mark.parametrize("header", ["a b c\n", '"a" "b" "c"\n', ""])
def test_numbers_between_spaces_with_a_header_or_a_gap_are_no_text(starmeans, header):
    text = header + BODY.replace(",", " ") + "1 NA 3\n"
    rows = read(starmeans, save(text, "t.txt"))[0]
    np.testing.assert_array_equal(rows, [*ROWS, [1, np.nan, 3]])


def test_nor_are_they_beside_row_names(starmeans):
    name = save(
        '"a" "b" "c"\n' + numbered('"car_{}",').replace(",", " ").replace("_", " "), "t.txt"
    )
    assert "--id-column 0" in starmeans.fails("convert", name, "-o", "t.npy")
    assert read(starmeans, name, "--id-column", 0)[0].tolist() == ROWS
    save("name a b c\n" + numbered("car{},").replace(",", " "), "t.txt")
    assert "--format csv" in starmeans.fails("convert", name, "-o", "u.npy")


@pytest.mark.parametrize(
    "text",
    [
        "Room 1\nRoom 2\nHall 2\n",
        "phone\n020 7946 0018\n020 7946 0019\n",
        "Peugeot 308 2019\nBMW 320 2018\nBMW 520 2018\n",
        "Ann\n555 1234\n555 4321\n",
    ],
)
def test_but_words_and_numbers_with_no_such_header_are_text(starmeans, text):
    starmeans("star", save(text, "t.txt"), "-o", "out")
    assert Path("out/labels.csv").read_text().count("\n") == 1 + 3
    assert "canonical" in Path("out/labels.csv").read_text()


def test_a_stray_quote_in_a_tsv_row_spares_the_other_cells(starmeans):
    name = save('"key"\t"text"\n"a"\t"the 5\\" disk"\n"c"\t"plain"\n', "t.tsv")
    result = run_star(starmeans, name, "--text-column", "text", "--id-column", "key").result
    assert [line["id"] for line in result.table("labels.csv")] == ["a", "c"]
