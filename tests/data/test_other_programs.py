"""Files that follow the rules of the program that saved them."""

import datetime as dt
import io
import os
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import cleartree
from cleartree._support.runtime import announce
from cleartree.cli.output import progress
from cleartree.data.writers import write_table
from tests.data.reading import read, saved

BODY = "".join(f"K{row}\t{'left' if row % 2 else 'right'}\t{row}.5\n" for row in range(20))


@pytest.mark.parametrize(
    "head",
    [
        "#Case\tSide\tMonths\n#STRING\tSTRING\tNUMBER\n#1\t1\t1\nid\tside\tmonths\n",
        "##made by hand\n##version 2\n#id\tside\tmonths\n",
        "id\tside\tmonths\n-\t-\t-\n",
    ],
)
def test_remarks_and_dashes_around_a_header_are_no_data(tmp_path, head):
    cells, _ = read(saved(tmp_path, head + BODY))
    assert list(cells)[1:] == ["side", "months"] and len(cells["side"]) == 20


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("gbk", ["天气", "交通方式", "晴天", "地铁", "下雨", "骑车"]),
        ("cp1251", ["погода", "транспорт", "солнце", "метро", "дождь", "велосипед"]),
        ("cp932", ["天気", "交通手段", "晴れ", "電車", "くもり", "バス"]),
        ("cp1252", ["Größe", "año", "groß", "niño", "schön", "“été”…"]),
    ],
)
def test_windows_code_pages_are_recognised(tmp_path, encoding, words):
    text = "{},{}\n".format(*words) + "{},{}\n{},{}\n".format(*words[2:]) * 10
    assert read(saved(tmp_path, text.encode(encoding)))[0][words[1]][:2] == words[3::2]


def test_a_garbled_name_is_blamed_on_the_encoding(tmp_path):
    path = saved(tmp_path, ("x,płeć\n" + "1,a\n2,b\n" * 10).encode("cp1250"))
    with pytest.raises(cleartree.DataError, match="encoding='cp1250'"):
        cleartree.fit(path, "płeć")


def test_a_nul_is_named_with_its_line(tmp_path):
    with pytest.raises(cleartree.DataError, match=r"Line 3 .* NUL"):
        read(saved(tmp_path, "name,size\nash,1\nbi\0rch,2\ncedar,3\n"))


def test_polars_integers_of_128_bits():
    assert read(pl.DataFrame({"x": pl.Series([1, None], dtype=pl.Int128)}))[0] == {"x": [1, None]}


@pytest.mark.parametrize(
    "shown", ["%tdnn/dd/CCYY", "%-tdCY", "%d", "%tcDDmonCCYY_HH:MM", "%tw", "%tm", "%tq", "%th"]
)
def test_stata_dates_are_those_that_pandas_reads(tmp_path, shown):
    counts = np.array([-3.0, 0, 117]) * (86_400_123 if "tc" in shown else 1)
    path = str(tmp_path / "t.dta")
    pyreadstat.write_dta(pd.DataFrame({"v": counts}), path, variable_format={"v": shown.replace("-", "")})
    wanted = pd.read_stata(path).v.tolist()
    pyreadstat.write_dta(pd.DataFrame({"v": counts}), path, variable_format={"v": shown})
    assert list(map(pd.Timestamp, read(path)[0]["v"])) == wanted


@pytest.mark.parametrize(
    ("suffix", "shown", "first", "unit"),
    [
        *(("sav", shown, dt.date(1582, 10, 14), 86_400) for shown in ("DATE11", "MOYR8", "QYR8", "WKYR10")),
        *(
            ("xpt", shown, dt.date(1960, 1, 1), 1)
            for shown in ("MONYY7.", "WORDDATE18.", "YYQ6.", "DDMMYYP10.")
        ),
        ("xpt", "DTDATE9.", dt.date(1960, 1, 1), 86_400),
    ],
)
def test_spss_and_sas_dates_in_any_format(tmp_path, suffix, shown, first, unit):
    day, never, path = dt.date(2018, 3, 1), dt.date(9999, 12, 31), str(tmp_path / f"t.{suffix}")
    counts = [float((each - first).days * unit) for each in (day, never)]
    if suffix == "sav":
        missing = {"v": counts[1:]}
        pyreadstat.write_sav(
            pd.DataFrame({"v": counts}), path, variable_format={"v": shown}, missing_ranges=missing
        )
    else:
        pyreadstat.write_xport(pd.DataFrame({"v": [counts[0], np.nan]}), path, variable_format={"v": shown})
    assert read(path)[0]["v"] == [day, None]


def test_an_order_that_spss_declares_has_every_labelled_level(tmp_path):
    table, path = pd.DataFrame({"q": [1.0, 2, 4, 9] * 20, "y": [0.0, 1] * 40}), str(tmp_path / "t.sav")
    labels = {"q": {1: "Awful", 2: "Weak", 3: "Fine", 4: "Superb", 9: "Refused"}}
    pyreadstat.write_sav(
        table,
        path,
        variable_value_labels=labels,
        variable_measure={"q": "ordinal"},
        missing_ranges={"q": [9]},
    )
    [column] = cleartree.fit(path, "y", test_size=0).model._tree.schema.features
    assert (column.kind, column.labels) == ("ordinal", ("Awful", "Weak", "Fine", "Superb"))


def test_a_workbook_holds_the_first_days_of_1900_as_text(tmp_path):
    write_table([{"seen": np.array(["1900-01-01T10:00", "1900-02-28"], "M8[us]")}], tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx")[0]["seen"] == ["1900-01-01 10:00:00", "1900-02-28"]


def test_progress_needs_no_size_of_the_terminal(monkeypatch):
    class Nul(io.StringIO):
        """As NUL on Windows, which claims to be a terminal."""

        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Nul())
    monkeypatch.setitem(os.environ, "TERM", "xterm")
    with progress():
        announce("Growing [b]")
    assert "Growing [b]…" in sys.stderr.getvalue()
