import bz2
import csv
import datetime as dt
import gzip
import io
import json
import lzma
import zipfile
from collections import Counter

import pyarrow as pa
import pytest
import xlsxwriter

import cleartree
from cleartree.data.read import delimited as text_reader
from tests.data.reading import read, saved
from tests.fuzz.fuzzing import CELLS, damaged, fuzz

NAMES = ["size", "code", "town", "seen", "y"]
ROWS = [
    [n * 7 % 11 + 0.5, n % 3, ("Bern", "São Paulo", "a, b")[n % 4 % 3], f"2020-01-{n * 5 % 28 + 1:02}", n % 2]
    for n in range(14)
]
CODEBOOK = b"column,code,label,description\ncode,0,None,A code\n,1,One,\ntown,Bern,Capital,\ny,1,Yes,\n"
ARFF = (
    "% A note\n@relation r\n@attribute size real\n@attribute 'code' integer\n"
    "@attribute town {Bern,'São Paulo','a, b'}\n@attribute seen date \"yyyy-MM-dd\"\n"
    "@attribute y {0,1}\n@data\n"
    + "".join(",".join(map(repr, row)) + "\n" for row in ROWS)
    + "{0 1.5, 3 2020-01-02}\n"
).encode()


def delimited(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue().encode()


def with_odd_cells(chance, odd=CELLS):
    """One odd cell is a stray, and a column of them decides a type."""
    rows = [list(row) for row in (NAMES, *ROWS)]
    for _ in range(chance.randint(0, 3)):
        position, cells = chance.randrange(len(NAMES)), chance.sample(odd, chance.randint(1, 4))
        for row in chance.sample(rows, 1) if chance.random() < 0.4 else rows[chance.choice([1, 1, 7]) :]:
            row[position] = chance.choice(cells)
    return rows


def grown(path, **options):
    return cleartree.fit(path, **{"target": "last", "prune": "none", "test_size": 0, "n_jobs": 1} | options)


def use(path, **options):
    """The rows that grew a tree must reach the leaves that counted them."""
    check(grown(path, **options), path)


def check(result, table):
    """Rows that the fit skipped reach a leaf too, so a leaf may get more than it counted, but never fewer."""
    model, trained = result.model, result.to_dict()["rows"]["train"]
    counted = Counter({node.node: node.rows for node in model.nodes() if node.is_leaf})
    assert counted.total() == trained
    assert counted <= Counter(model.apply(table).tolist())
    assert f"{model.n_leaves} lea" in str(result)


def test_delimited_text(tmp_path, monkeypatch):
    def case(chance):
        monkeypatch.setattr(text_reader, "BLOCK_BYTES", chance.choice([150, 1 << 20, 1 << 20]))
        content = delimited(
            [NAMES, *ROWS][chance.randrange(2) : chance.randint(2, 15)], chance.choice(",;\t| ")
        )
        content = content.decode().encode(chance.choice(["utf-8"] * 4 + ["utf-8-sig", "utf-16", "cp1252"]))
        options = {
            "header": chance.choice([None, None, True, False]),
            "sep": chance.choice([None] * 9 + [*", #"]),
        }
        cells, info = read(saved(tmp_path, damaged(content, chance)), chance.random() < 0.3, **options)
        assert tuple(cells) == info.names
        assert len(set(map(len, cells.values()))) == 1

    fuzz(case, 300)


def test_numbers_and_dates_in_cells(tmp_path):
    model = grown(
        saved(tmp_path, delimited([NAMES, *ROWS])), target="size", features=["code", "town", "seen"]
    ).model

    def case(chance):
        cells = [damaged(cell.encode(), chance).decode(errors="ignore") for cell in chance.sample(CELLS, 15)]
        rows = with_odd_cells(chance, CELLS + cells)
        path = saved(tmp_path, delimited(rows, chance.choice(",;")))
        if chance.random() < 0.25:
            evaluation = model.evaluate(path)
            sizes = [row[0] for row in rows[1:]]
            if sizes == [row[0] for row in ROWS] and rows[0] == NAMES:
                errors = model.predict(path) - sizes
                assert evaluation.mae == pytest.approx(abs(errors).mean())
            assert 0 < evaluation.rows <= len(ROWS) and "MAE" in str(evaluation)
        else:
            role = chance.choice(
                ["categorical", "ordinal", "numeric", "weight", "group", "first_split", "drop"]
            )
            use(path, target=chance.choice(NAMES), **{role: chance.choice([*NAMES, None, None])})

    fuzz(case, 100)


def test_a_long_run_of_one_character(tmp_path):
    """The kind of cell on which a pattern backtracks."""

    def case(chance):
        rows = [list(row) for row in (NAMES, *ROWS)]
        run = chance.choice([*" 1,.-($%:/'\"Ae", "1,", ",000", "A_", "1 "])
        cell = (
            chance.choice(["", "1", "x", "=", "2020-01-01"])
            + run * (90_000 // len(run))
            + chance.choice("x1%")
        )
        rows[chance.choice([0, 1, 9])][chance.randrange(len(NAMES))] = cell
        use(saved(tmp_path, delimited(rows)), ordinal=chance.choice([None, str(rows[0][2])]))

    fuzz(case, 15)


def test_json(tmp_path):
    odd = [*CELLS, None, True, 2**63, -(2**63), 10**400, 1e308, float("inf"), [], {"a": [1]}, "\ud800", "\0"]

    def case(chance):
        names, *rows = with_odd_cells(chance, odd[-20:])
        records = [dict(zip(map(str, names), row, strict=True)) for row in rows]
        content = chance.choice(["\n".join(map(json.dumps, records)), json.dumps(records, indent=1)]).encode()
        use(saved(tmp_path, damaged(content, chance) if chance.random() < 0.5 else content, "t.json"))

    fuzz(case, 80)


def test_arff(tmp_path):
    fuzz(lambda chance: use(saved(tmp_path, damaged(ARFF, chance), "t.arff")), 100)


def test_codebooks(tmp_path):
    table = pa.Table.from_pylist([dict(zip(NAMES, row, strict=True)) for row in ROWS])

    def case(chance):
        codebook = saved(tmp_path, damaged(CODEBOOK, chance))
        check(grown(table, codebook=codebook, ordinal=chance.choice([None, "town", "code"])), table)

    fuzz(case, 60)


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return packed.getvalue()


def workbook(rows, top=0, left=0):
    """Its members, by name."""
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd", "strings_to_formulas": False}
    with xlsxwriter.Workbook(packed := io.BytesIO(), options) as book:
        book.set_properties({"created": dt.datetime(2020, 1, 1)})
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(top + number, left, row)
    with zipfile.ZipFile(packed) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_workbooks(tmp_path):
    odd = [*CELLS[:12], None, True, 1e308, 2.0**63, dt.time(1), dt.date(9999, 12, 31), dt.timedelta(days=1e8)]

    def case(chance):
        members = workbook(with_odd_cells(chance, odd), chance.randrange(3), chance.randrange(3))
        if chance.random() < 0.6:
            name = chance.choice([*members, *["xl/worksheets/sheet1.xml"] * 15])
            members[name] = damaged(members[name], chance)
        use(saved(tmp_path, zipped(members), "t.xlsx"))

    fuzz(case, 40)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_a_damaged_archive_gives_the_same_cells_or_none(tmp_path, suffix):
    content = delimited([NAMES, *ROWS])
    cells, _ = read(saved(tmp_path, content))
    packed = {
        "gz": gzip.compress(content, mtime=0),
        "bz2": bz2.compress(content),
        "xz": lzma.compress(content),
        "zip": zipped({"t.csv": content}),
    }[suffix]

    def case(chance):
        changed = packed[:10] + damaged(packed[10:], chance) if chance.random() < 0.9 else packed
        assert read(saved(tmp_path, changed, f"t.csv.{suffix}"))[0] == cells

    fuzz(case, 60)
