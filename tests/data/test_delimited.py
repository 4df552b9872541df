import csv
import io
import random

import numpy as np
import pytest

from cleartree._support.errors import DataError, OptionError
from cleartree.data.read import delimited, reader
from cleartree.data.read.source import open_table
from tests.data.reading import as_lists, read, saved

CLEAN = "town,size,sold\nZürich,1,yes\nGenève,2,no\nZürich,007,no\n"
CELLS = {"town": ["Zürich", "Genève", "Zürich"], "size": ["1", "2", "007"], "sold": ["yes", "no", "no"]}
HEADER, BODY = CLEAN.split("\n", 1)


def trimmed(path, **options):
    cells, info = read(path, **options)
    return {name: [cell.strip() for cell in column] for name, column in cells.items()}, info


SAME_TABLE = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "spaces around cells": CLEAN.replace(",", " , "),
    "spaces around quotes": "".join('"' + line.replace(",", '" , "') + '"\n' for line in CLEAN.splitlines()),
    "title": "Sales by town\n" + CLEAN,
    "padded title": "Sales by town,,\nSpring,,\n,,\n" + CLEAN,
    "title with commas": "Sales, by town, in spring\n\n" + CLEAN,
    "notes": "Source:,Survey\nDate:,2020-01-02\n" + CLEAN,
    "comments": "# one, two, three\n# four\n" + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n") + "   \n",
    "blank rows": CLEAN.replace("\n", "\n,,\n") + " , ,\n,\n",
    "blank columns": "".join("," + line.replace(",", ",,", 1) + ",,\n" for line in CLEAN.splitlines()),
    "separator ends the header": f"{HEADER},\n{BODY}",
    "separator ends the rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "end-of-file mark": CLEAN + "\x1a",
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_text_as_people_save_it_gives_the_same_cells(tmp_path, name):
    assert trimmed(saved(tmp_path, SAME_TABLE[name]))[0] == CELLS


@pytest.mark.parametrize("seed", range(40))
def test_cells_come_back_as_the_csv_module_wrote_them(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1 + seed * seed)
    rng = random.Random(seed)
    pieces = ["a", "b c", "é", "1.5", ",", ";", '"', "\n", "\r\n", "|", "€", "'", "\t", "#", "日本"]
    rows = [
        [str(n), *("".join(rng.choices(pieces, k=rng.randint(0, 3) * (n > seed % 20))) for _ in "xy")]
        for n in range(25)
    ]
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=rng.choice(",;\t|")).writerows([["n", "x", "y"], *rows])
    cells, _ = read(saved(tmp_path, text.getvalue().encode(rng.choice(["utf-8", "utf-16"]))))
    assert cells == dict(zip("nxy", map(list, zip(*rows, strict=True)), strict=True))


def test_what_is_left_out_is_said(tmp_path):
    _, info = read(saved(tmp_path, "Sales,,\na,,b\n1,,2\n,,\n3,,4\n"))
    assert [notice.split(" in ")[0] for notice in info.notices] == [
        "Skipped 1 line above the table",
        "Ignored 1 blank column",
        "Ignored 1 blank row",
    ]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("39, State-gov, <=50K\n50, Private, <=50K\n38, Private, >50K\n", None),
        ("5.1,3.5,0\n4.9,3.0,1\n", None),
        ("1,2,3\n4,5,6\n", None),
        ("?,red,a\n2,red,b\n3,blue,a\n", None),
        ("1,5;2,5\n3,5;4,5\n", None),
        ("p,x,s\ne,x,s\np,b,s\n", None),
        ("1,,\n2,5,7\n3,4,1\n", None),
        ("colour,shape\nred,round\nred,flat\n", "colour shape"),
        ("a,b\na,x\nb,y\n", "a b"),
        ("0,1,2\n0.5,0.1,1\n0.2,0.4,0\n", "0 1 2"),
        ("0,1,label\n0.5,0.1,cat\n0.2,0.4,dog\n0.3,0.3,cat\n", "0 1 label"),
        ("2019,2020,y\n5,6,1\n7,8,0\n", "2019 2020 y"),
        (",x,y\n0,5,a\n1,6,b\n", "column1 x y"),
        (",y\n0,5\n1,6\n", "column1 y"),
        ("#,x\n1,5\n2,6\n", "# x"),
        ("x,y\n", "x y"),
        ("x\n1\n2\n", "x"),
        ("x,y\n1,\n2,\n3,4\n", "x y"),
    ],
)
def test_header_is_told_from_data(tmp_path, text, names):
    cells, info = read(saved(tmp_path, text))
    assert len(next(iter(cells.values()))) == len(list(filter(None, text.splitlines()))) - bool(names)
    assert info.had_header == bool(names)
    if names:
        assert " ".join(info.names) == names
    else:
        assert f"named column1 to column{len(cells)}" in info.notices[0]


def test_options_override(tmp_path):
    assert read(saved(tmp_path, "1,2\n3,4\n"), header=True)[0] == {"1": ["3"], "2": ["4"]}
    assert read(saved(tmp_path, "a,b\n3,4\n"), header=False)[0] == {
        "column1": ["a", "3"],
        "column2": ["b", "4"],
    }
    assert read(saved(tmp_path, "a;b:c\n1;2:3\n"), sep=":")[0] == {"a;b": ["1;2"], "c": ["3"]}
    assert read(saved(tmp_path, "a\tb\nда\t2\n".encode("koi8-r")), encoding="koi8-r", sep="tab")[0]["a"] == [
        "да"
    ]
    for bad in {"sep": "::"}, {"encoding": "klingon"}:
        with pytest.raises(OptionError):
            read(saved(tmp_path, CLEAN), **bad)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3\n5,6\n", "Line 3 of .* has 1 cell where the table has 2 columns"),
        ("a,b\n1,2\n3,4,5\n5,6\n", "Line 3 of .* has 3 cells"),
        ('Title\na,b\n1,"two\nlines"\n\n3,4,5\n6,7\n8,9\n', "Line 6 of"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "Line 2 of"),
        ("a,b,c\n1,2\n4,5\n7,8\n", "Line 2 of"),
        ("1\n2,3\n4,5\n6,7\n", "Line 1 of"),
        ("x\n1,5\n2,5\n3,5\n", "Line 2 of"),
        ("a,b\n" + "1,2\n" * 3000 + "3\n", "Line 3002 of"),
        ('a,b\n1,x\n2,"y\n3,z\n4,z\n', "Line 3 of .* never closed"),
        ('a,b\n1,"x\n2,y\n3,"z\n4,z\n', "Line 2 of .* never closed"),
        ("a,b,a\n1,2,3\n", "Columns 1 and 3 of .* are both named 'a'"),
        ("", "is empty"),
        ("\n \n,,\n", "is empty"),
        (bytes(range(256)) * 4, "Cannot read .* as text"),
        ("a,b\n1," + "x" * (reader.MAX_CELL_CHARACTERS + 1), "Line 2 of .* longer than the limit"),
        ("a,b\n" + "1,2\n" * 2000 + "1," + "x" * 200_000, "Line 2002 of .* longer than the limit"),
        ("x" * 5_000_000, "line longer than the limit"),
        (",".join(f"c{i}" for i in range(reader.MAX_COLUMNS + 1)), "the limit is 20,000"),
    ],
    ids=range(18),
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read(saved(tmp_path, text))


def test_a_stray_quote_is_found_in_a_column_that_is_not_wanted(tmp_path):
    with (
        open_table(saved(tmp_path, 'a,b\n1,"x\n2,y\n')) as source,
        pytest.raises(DataError, match="never closed"),
    ):
        source.whole(["a"])


def test_an_unnamed_column_that_fills_late_is_kept(tmp_path):
    cells, _ = read(saved(tmp_path, "a,b,,\n" + "1,2,,\n" * 1500 + "1,2,late,\n"))
    assert list(cells) == ["a", "b", "column3"]
    assert cells["column3"][-1] == "late"


def test_blank_rows_between_others_can_be_kept(tmp_path):
    path = saved(tmp_path, "a,b\n1,2\n,\n3,4\n,\n,\n")
    assert read(path, keep_blank_rows=True)[0]["a"] == ["1", "", "3"]
    assert read(saved(tmp_path, 'a\n1\n""\n3\n'))[0]["a"] == ["1", "", "3"]


def test_a_row_is_not_blank_for_lack_of_the_wanted_columns(tmp_path):
    with open_table(saved(tmp_path, "a,b\n1,2\n,3\n")) as source:
        assert as_lists(source.whole(["a"])) == {"a": ["1", ""]}
        with pytest.raises(DataError, match=r"no column 'bb'.*Did you mean 'b'"):
            source.whole(["bb"])


@pytest.mark.parametrize("mark", ".,")
def test_only_plain_numbers_of_a_large_file_arrive_as_numbers(tmp_path, mark):
    floats = np.random.default_rng(0).normal(size=70_000).tolist()
    lines = [
        f"{x!r};{n};{n:06};{n + 1000}e0;{(n + 1000) / 1000:.3f};"
        f"{'NA' if n == 9 else x};{'oops' if n == 69_999 else x}"
        for n, x in enumerate(floats)
    ]
    path = saved(tmp_path, "\n".join(["x;n;padded;power;ambiguous;marked;stray", *lines]).replace(".", mark))
    with open_table(path) as source:
        assert len(list(source.batches(["n"], cells=1))) > 1
        whole = source.whole()
    assert [name for name, column in whole.columns.items() if column.storage == "number"] == [
        "x",
        "n",
        "marked",
    ]
    cells = as_lists(whole)
    assert cells["x"] == floats
    assert cells["marked"] == [None if n == 9 else x for n, x in enumerate(floats)]
    assert (cells["padded"][7], cells["stray"][-1], whole.columns["x"].decimal_mark) == (
        "000007",
        "oops",
        mark,
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["año", "Größe", "5 €", "µg", "d’été", "São João", "plain"])
def test_the_encoding_is_found_from_one_word(tmp_path, encoding, word):
    cells, info = read(saved(tmp_path, f"name,size\n{word},1\nb,2\n".encode(encoding)))
    assert cells["name"] == [word, "b"]
    assert bool(info.notices) == (encoding == "cp1252" and not word.isascii())


@pytest.mark.parametrize("rows_after", [0, 50_000])
def test_a_letter_past_the_sample_is_read_or_refused(tmp_path, monkeypatch, rows_after):
    monkeypatch.setattr(reader, "_ENCODING_SAMPLE_BYTES", 1000)
    monkeypatch.setattr(delimited, "MAX_LINE_BYTES", 2000)
    text = "name,size\n" + "a,1\n" * 1000 + "é,2\n" + "a,1\n" * rows_after
    assert read(saved(tmp_path, text))[0]["name"][1000] == "é"
    with pytest.raises(DataError, match="name its encoding"):
        read(saved(tmp_path, text.encode("cp1252")))


@pytest.mark.parametrize("sample_bytes", [1000, 1001, 1002, 1003])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_sample_may_end_within_a_letter(tmp_path, monkeypatch, encoding, sample_bytes):
    monkeypatch.setattr(reader, "_ENCODING_SAMPLE_BYTES", sample_bytes)
    for before in ("a,1\n" * 247, "≤≤≤,1\n" * 300):
        text = f"name,size\n{before}≤≤≤,2\n"
        assert read(saved(tmp_path, text.encode(encoding)))[0]["name"][-1] == "≤≤≤"
