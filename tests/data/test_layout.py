"""Rows that are no data are left out, and rows that only look odd are not."""

import openpyxl
import pytest

from cleartree._support.errors import DataError
from cleartree.data.raw import spell
from cleartree.data.read import delimited, totals
from tests.data.reading import read, saved

NAMES = ["site", "depth", "catch", "open"]
ROWS = [
    [["Aa", "Bb Cc"][n % 2], str(10 + n * 7 % 31), str(n * n % 23 + 1), ["yes", "no"][n % 3 % 2]]
    for n in range(40)
]
CELLS = dict(zip(NAMES, map(list, zip(*ROWS, strict=True)), strict=True))


def total(rows, *labels):
    return [*labels, *(str(sum(int(row[at]) for row in rows)) for at in (1, 2)), ""]


def means(rows):
    return ["Average", *(f"{int(cell) / len(rows):.2f}" for cell in total(rows)[:2]), ""]


def text_of(rows, sep=","):
    return "".join(sep.join(f'"{cell}"' if sep in cell else cell for cell in row) + "\n" for row in rows)


def saved_as(form, rows, folder):
    if form != "xlsx":
        return saved(folder, text_of(rows, form))
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([int(cell) if cell.isdecimal() else cell for cell in row])
    book.save(path := folder / "table.xlsx")
    return path


SAME_TABLE = {
    "units": ([NAMES, ["", "m", "kg", ""], *ROWS], "1 extra header row"),
    "one unit": ([NAMES, ["", "[m]", "", ""], *ROWS], "1 extra header row"),
    "types and units": ([NAMES, ["text", "int", "int", "flag"], ["-", "m", "1/day", "-"], *ROWS], "2 extra"),
    "questions": ([NAMES, ["Where?", "How deep, in metres?", "How many?", "Open?"], *ROWS], "'Where?'"),
    "numbered questions": (
        [NAMES, ["1. Where?", "2. How deep?", "3. How many?", "4. Open?"], *ROWS],
        "1 extra",
    ),
    "types and roles": ([NAMES, ["text", "int", "int", "flag"], ["", "", "", "class"], *ROWS], "2 extra"),
    "title and units": ([["Catches"], [], NAMES, ["", "m", "kg", ""], *ROWS], "1 extra header row"),
    "total": ([NAMES, *ROWS, total(ROWS, "TOTAL")], "1 row of totals"),
    "total and means": ([NAMES, *ROWS, total(ROWS, "Total"), means(ROWS)], "2 rows of totals"),
    "means and total": ([NAMES, *ROWS, means(ROWS), total(ROWS, "Total")], "2 rows of totals"),
    "subtotals": (
        [
            NAMES,
            *ROWS[:9],
            total(ROWS[:9], "Aa total"),
            *ROWS[9:],
            total(ROWS[9:], "Bb total"),
            total(ROWS, "Grand Total"),
        ],
        "3 rows of totals",
    ),
    "a total that counts a subtotal too": (
        [NAMES, *ROWS[:9], total(ROWS[:9], "Aa total"), *ROWS[9:], total([*ROWS, *ROWS[:9]], "Total")],
        "2 rows of totals",
    ),
    "subtotals with no label": (
        [NAMES, *ROWS[:9], total(ROWS[:9], ""), *ROWS[9:], total(ROWS[9:], "Bb Cc")],
        "2 rows of totals",
    ),
    "total in German": (
        [NAMES, *ROWS[:9], total(ROWS[:9], "Zwischensumme Aa"), *ROWS[9:]],
        "1 row of totals",
    ),
    "end mark": ([NAMES, *ROWS, ["END"]], "1 line of notes"),
    "a note that fills a row": ([NAMES, *ROWS, ["_____"], ["Rough", "late", "wet", "sorry"]], "2 lines of"),
    "many notes": ([NAMES, *ROWS, ["---"], *[["Depths are rough."]] * 80], "81 lines of notes"),
    "total and source": ([NAMES, *ROWS, total(ROWS, "All"), [], ["Source: survey"]], "1 row of totals"),
    "note after a gap": ([NAMES, *ROWS, [], ["Provisional"]], "1 line of notes"),
    "padded notes": (
        [NAMES, *ROWS, [""] * 4, ["Depths are rough.", "", "", ""], ["", "", "", ""]],
        "1 line of",
    ),
    "sentence": ([NAMES, *ROWS, ["All figures were checked by hand."]], "1 line of notes"),
    "source with commas": ([NAMES, *ROWS, ["Source: Harbour", " table 3", " 2020", " p. 4"]], "1 line of"),
    "footnotes": ([NAMES, *ROWS, ["* estimated"], ["** revised", " twice"]], "2 lines of notes"),
    "count of rows": ([NAMES, *ROWS, ["(40 rows)"]], "1 line of notes"),
}


@pytest.mark.parametrize("form", [",", "\t", "xlsx"])
@pytest.mark.parametrize("name", SAME_TABLE)
def test_the_table_is_found_among_other_rows(tmp_path, name, form):
    rows, notice = SAME_TABLE[name]
    cells, info = read(saved_as(form, rows, tmp_path))
    assert {name: list(map(spell, column)) for name, column in cells.items()} == CELLS
    assert notice in " ".join(info.notices)


LONG = ROWS * 40
LONG_WITH_TOTALS = {
    "total": ([*LONG, total(LONG, "TOTAL")], "at 1,602 from"),
    "means": ([*LONG, total(LONG, "Total"), means(LONG)], "at 1,602 and 1,603 from"),
    "no label": ([*LONG, total(LONG, "")], "at 1,602 from"),
    "notes below": ([*LONG, total(LONG, "All"), [], ["Source: survey"]], "at 1,602 from"),
    "subtotals": (
        [*LONG[:1200], total(LONG[:1200], "Total"), *LONG[1200:], total(LONG[1200:], "Total")],
        "at 1,202 and 1,603 from",
    ),
}


@pytest.mark.parametrize("form", [",", " ", "xlsx"])
@pytest.mark.parametrize("name", LONG_WITH_TOTALS)
def test_totals_are_left_out_of_a_long_table(tmp_path, monkeypatch, name, form):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(totals, "SAMPLE_ROWS", 20)
    monkeypatch.setattr(totals, "_ROWS_ADDED_AT_ONCE", 400)
    rows, places = LONG_WITH_TOTALS[name]
    if form == " ":
        rows = [[cell or "-" for cell in row] for row in rows]
    cells, info = read(saved_as(form, [NAMES, *rows], tmp_path))
    assert [list(map(spell, row)) for row in zip(*cells.values(), strict=True)] == LONG
    assert places in info.notices[0]


def test_a_total_is_found_under_a_cell_of_two_lines(tmp_path):
    text = text_of([NAMES, *LONG]) + '"Far\nout",0,0,no\n' + text_of([total(LONG, "Total")])
    assert read(saved(tmp_path, text))[0]["site"][-2:] == ["Bb Cc", "Far\nout"]


@pytest.mark.parametrize(
    "last_rows",
    [[["Men", "3"]], [["Men", "900000"]], [["Total", "3"]] * 500, [['"Two\nlines"', "3"], ["Men", "3"]]],
    ids=["ids", "an outlier", "sorted by a level named Total", "only the last line is sure to be a row"],
)
def test_a_long_table_that_ends_in_data_is_not_added_up(tmp_path, monkeypatch, last_rows):
    monkeypatch.setattr(delimited, "total_rows", lambda *_: pytest.fail("Every row was scanned."))
    rows = [["Men", "2"]] * 60_000 + last_rows
    text = text_of([["id", "sex", "visits"], *([str(number), *row] for number, row in enumerate(rows))])
    assert len(read(saved(tmp_path, text))[0]["id"]) == len(rows)


@pytest.mark.parametrize("site", ["Total", "Zz"])
def test_a_large_last_row_of_a_long_table_stays_if_it_is_no_sum(tmp_path, site):
    cells, info = read(saved(tmp_path, text_of([NAMES, *LONG, [site, "90000", "80000", "no"]])))
    assert cells["site"][-1] == site and not info.notices


@pytest.mark.parametrize(
    "rows",
    [
        [["Aa", "unknown", "unknown", "yes"], *ROWS],
        [["Zz", "<5", "3", "maybe"], *ROWS],
        [*ROWS, ["Zz", "", "", ""]],
        [*ROWS, ["Total", "12", "7", "no"]],
        [*ROWS, ["Zz", "900", "800", "no"]],
        [*ROWS, ["Far Out At Sea", "", "", "no"]],
        [*ROWS[:2], total(ROWS[:2], "Total"), *ROWS[2:], ["Total", "12", "7", "no"]],
    ],
    ids=[
        "words for numbers",
        "a limit",
        "little filled in",
        "a level named Total",
        "large numbers",
        "no numbers",
        "one sum by chance",
    ],
)
def test_odd_rows_of_data_stay(tmp_path, rows):
    cells, info = read(saved(tmp_path, text_of([NAMES, *rows])))
    assert list(map(list, zip(*cells.values(), strict=True))) == rows and not info.notices


def test_one_word_among_few_numbers_makes_no_header(tmp_path):
    rows = [["Ann", "unknown"], *([f"Name {chr(65 + n)}", str(n % 2)] for n in range(26))]
    assert read(saved(tmp_path, text_of([["name", "smokes"], *rows])))[0]["name"][0] == "Ann"


@pytest.mark.parametrize("ending", ["Aa,12", "Bb C", "Aa", "\nyear,boats\n2020,4\n2021,5"])
def test_a_row_that_is_cut_short_or_a_second_table_is_no_note(tmp_path, ending):
    with pytest.raises(DataError, match=r"Line 4[23] of"):
        read(saved(tmp_path, text_of([NAMES, *ROWS]) + ending))


@pytest.mark.parametrize("sep", [",", " "])
def test_notes_are_found_under_a_long_table(tmp_path, monkeypatch, sep):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 5000)
    text = text_of([NAMES, *ROWS * 40], sep) + "---\nDepths are in metres, roughly.\n"
    assert read(saved(tmp_path, text.replace("\n", "\r\n")))[0] == {n: c * 40 for n, c in CELLS.items()}


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize("sep", [",", " "])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_headers_of_files_that_were_joined_are_no_rows(tmp_path, copies, sep, mark):
    cells, info = read(saved(tmp_path, ((mark + text_of([NAMES, *ROWS * copies], sep)) * 3).encode()))
    assert cells == {name: column * copies * 3 for name, column in CELLS.items()}
    assert "2 repeated header rows" in info.notices[0]


def test_totals_keep_their_rows_in_a_prediction(tmp_path):
    path = saved(tmp_path, text_of(SAME_TABLE["total"][0]))
    assert read(path, keep_blank_rows=True)[0]["site"][-1] == "TOTAL"


@pytest.mark.parametrize("sep", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("row_name", ["{}", "boat {}"])
def test_row_names_from_r_are_no_column(tmp_path, sep, row_name):
    rows = [NAMES, *([row_name.format(n + 1), *row] for n, row in enumerate(ROWS))]
    cells, info = read(saved(tmp_path, text_of(rows, sep)))
    assert cells == CELLS and "row names" in info.notices[0]


@pytest.mark.parametrize(
    "line",
    ['"{}"\t{}   {}   {}', '"{}"   {}   {}\t{}', '"{}" {} {}\t{}'],
)
def test_columns_may_be_aligned_with_both_spaces_and_tabs(tmp_path, line):
    assert read(saved(tmp_path, "\n".join(line.format(*row) for row in [NAMES, *ROWS])))[0] == CELLS


def test_spaces_in_the_cells_of_a_tabbed_file_divide_nothing(tmp_path):
    text = "full name\tage\n" + "".join(f"Ann Lee{n}\t{n}\n" for n in range(20))
    assert list(read(saved(tmp_path, text))[0]) == ["full name", "age"]


@pytest.mark.parametrize(
    "header",
    [
        ",Before,,After,,\nid,low,high,low,high,y",
        "id,Before,,After,,y\n,low,high,low,high,",
        "id,Before,Before,After,After,y\n,low,high,low,high,",
        "Trial of 2020\n\n,Before,,After,,\nid,low,high,low,high,y",
    ],
)
def test_a_header_of_two_rows_is_joined(tmp_path, header):
    body = "".join(f"{n},{n % 7},{n % 5},{n % 3},{n % 4},{'ab'[n % 2]}\n" for n in range(30))
    cells, info = read(saved(tmp_path, f"{header}\n{body}"))
    assert list(cells) == ["id", "Before low", "Before high", "After low", "After high", "y"]
    assert len(cells["y"]) == 30 and "two-row header" in info.notices[0]
