"""What `fit` makes of columns as people save them."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cleartree
from tests.workflow.tables import EXACT, column_of, cycled, fit_column, noise, said, write

AMOUNTS = (noise() * 3000).round(2).tolist()
DAYS = [
    dt.date(2020, 1, 1) + dt.timedelta(days=int(day)) for day in np.random.default_rng(0).permutation(120)
]


def thresholds(result):
    return np.nan_to_num(result.model._tree.nodes.threshold).tolist()


@pytest.mark.filterwarnings("ignore:Read as plain numbers")
@pytest.mark.parametrize(
    ("sep", "spell"),
    [
        (";", lambda x: str(x).replace(".", ",")),
        (",", lambda x: f"{x:,.2f}"),
        (";", lambda x: f"{x:,.2f}".translate(str.maketrans(",.", ".,"))),
        ("\t", lambda x: f"  {x} "),
        (",", lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}"),
    ],
)
def test_numbers_in_any_spelling_give_the_clean_tree(tmp_path, sep, spell):
    clean = fit_column(tmp_path, AMOUNTS)
    expected = clean.model.apply(tmp_path / "table.csv")
    messy = fit_column(tmp_path, [*map(spell, AMOUNTS)], sep)
    assert thresholds(messy) == thresholds(clean)
    assert np.array_equal(clean.model.apply(tmp_path / "table.csv"), expected)


def test_a_number_that_reads_two_ways_is_pointed_out_and_can_be_settled(tmp_path):
    cells = cycled(["1,234", "2,500", "7,125"])
    assumed, settled = fit_column(tmp_path, cells), fit_column(tmp_path, cells, decimal=",")
    assert said(assumed, "'1,234' as 1234", "decimal") and max(thresholds(assumed)) > 1000
    assert not said(settled, "two ways") and max(thresholds(settled)) < 8


def test_markers_leave_a_column_numeric_and_stray_text_is_reported_with_its_row(tmp_path):
    result = fit_column(tmp_path, ["", "NA", "?", "n/a", " ", "twelve", *AMOUNTS])
    assert result.columns["x"] == "numeric"
    assert said(result, "'twelve' in row 6") and not said(result, "n/a")


def test_a_common_word_among_few_numbers_is_a_level(tmp_path):
    result = fit_column(tmp_path, cycled(["0", "1", "2", "3+"]))
    assert column_of(result).levels == ("0", "1", "2", "3+") and said(result, "'3+' in row 4")


def test_none_is_a_level_and_only_empty_cells_are_missing(tmp_path):
    column = column_of(fit_column(tmp_path, cycled(["None", "Alcohol", "Heroin", ""])))
    assert column.levels == ("Alcohol", "Heroin", "None") and column.had_missing


def test_namibia_is_missing_with_a_notice_unless_it_is_kept(tmp_path):
    cells = cycled(["NA", "ZA", "BW"])
    assumed = fit_column(tmp_path, cells)
    assert column_of(assumed).levels == ("BW", "ZA") and said(assumed, "'NA'", "keep_na")
    assert column_of(fit_column(tmp_path, cells, keep_na="NA")).levels == ("BW", "NA", "ZA")


@pytest.mark.parametrize(
    ("cells", "options", "levels"),
    [
        (["007", "012", "100"], {}, ("007", "012", "100")),
        (["007", "7", "70"], {"categorical": "x"}, ("007", "7", "70")),
        (["250.10", "250.1", "3"], {"categorical": "x"}, ("3", "250.1", "250.10")),
        (["10", "9", "9.0"], {"categorical": "X"}, ("9", "10")),
        (["yes", " no\u00a0", "no"], {}, ("no", "yes")),
        (["a", "b, c", "b"], {"na": "b, c"}, ("a", "b")),
        (["a", "b", "c", "d"], {"na": "b,c"}, ("a", "d")),
        (["1", "2", "-9.0"], {"na": -9, "categorical": ["x"]}, ("1", "2")),
    ],
)
def test_levels(tmp_path, cells, options, levels):
    assert column_of(fit_column(tmp_path, cycled(cells), **options)).levels == levels


def test_letter_case_is_kept_and_pointed_out(tmp_path):
    result = fit_column(tmp_path, cycled(["Yes", "yes", "no"]))
    assert len(column_of(result).levels) == 3 and said(result, "'Yes' and 'yes'")


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%d 00:00"]
)
@pytest.mark.filterwarnings("ignore:Years of two digits")
def test_dates_in_any_spelling_give_the_clean_tree(tmp_path, spelling):
    clean = fit_column(tmp_path, DAYS)
    expected = clean.model.apply(tmp_path / "table.csv")
    messy = fit_column(tmp_path, [day.strftime(spelling) for day in DAYS])
    assert messy.columns["x"] == "date" and "2020-0" in str(messy.model) and not said(messy, "two ways")
    assert thresholds(messy) == thresholds(clean)
    assert np.array_equal(clean.model.apply(tmp_path / "table.csv"), expected)


def test_a_date_that_reads_two_ways_stops_the_job_and_can_be_settled(tmp_path):
    cells = cycled(["03/04/2020", "05/04/2020"])
    with pytest.raises(cleartree.DataError, match=r"two ways.*%m/%d/%Y.*%d/%m/%Y"):
        fit_column(tmp_path, cells)
    settled = fit_column(tmp_path, cells, date_format="%d/%m/%Y")
    assert not said(settled, "two ways")
    assert max(thresholds(settled)) == (dt.date(2020, 4, 4) - dt.date(1970, 1, 1)).days


def test_dates_that_look_like_numbers_need_their_format(tmp_path):
    result = fit_column(tmp_path, [day.strftime("%Y%m%d") for day in DAYS], date_format="%Y%m%d")
    assert thresholds(result) == thresholds(fit_column(tmp_path, DAYS))


@pytest.mark.parametrize(
    ("cells", "ordinal", "levels"),
    [
        (["L", "S", "M"], {"x": ["S", "M", "L", "XL"]}, ("S", "M", "L", "XL")),
        (["b", "a, z", "c"], "x=c,a, z,b", ("c", "a, z", "b")),
        (["high", "low", "medium"], ["x"], ("low", "medium", "high")),
        (["10-14", "5-9", "<5", "15+"], "x", ("<5", "5-9", "10-14", "15+")),
        (["10", "2", "1"], "x", ("1", "2", "10")),
    ],
)
def test_ordinal_levels(tmp_path, cells, ordinal, levels):
    column = column_of(fit_column(tmp_path, cycled(cells), ordinal=ordinal))
    assert (column.kind, column.levels) == ("ordinal", levels)


def test_an_order_must_place_every_level(tmp_path):
    with pytest.raises(cleartree.DataError, match="lacks 'M'"):
        fit_column(tmp_path, cycled(["S", "M", "L"]), ordinal={"x": ["S", "L"]})


@pytest.mark.parametrize(
    ("name", "cells", "why"),
    [
        ("n", range(1, 121), "row numbers"),
        ("n", np.random.default_rng(0).permutation(300), "row numbers"),
        ("CASEID", np.random.default_rng(0).integers(10**9, size=300), "identifiers"),
        ("code", [f"A-{n * 7919 % 1000}" for n in range(300)], "identifiers"),
        ("note", [f"seen on the ward {n % 90} times" for n in range(120)], "free text"),
        ("site", ["Leeds"] * 120, "constant"),
        ("site", [""] * 120, "empty"),
    ],
)
def test_useless_columns_are_left_out_unless_named(tmp_path, name, cells, why):
    result = fit_column(tmp_path, cells, name=name)
    assert result.columns[name] == "ignored" and said(result, repr(name), why)
    assert fit_column(tmp_path, cells, name=name, features=[name, "other"]).columns[name] != "ignored"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("dose_mg", sorted(AMOUNTS)),
        ("income", sorted(np.random.default_rng(0).choice(10**6, 120, replace=False))),
        ("year", range(1900, 2020)),
        ("paid", np.random.default_rng(0).choice(10**6, 120, replace=False)),
        ("ticked", cycled([1, ""])),
    ],
)
def test_measurements_are_not_identifiers(tmp_path, name, cells):
    assert fit_column(tmp_path, cells, name=name).columns[name] == "numeric"


def test_codes_taken_for_amounts_get_one_notice_for_all_columns(tmp_path):
    columns = {f"q{n}": np.random.default_rng(n).choice([1, 2, 3, 4, -9], 120) for n in range(20)}
    result = cleartree.fit(write(tmp_path / "t.csv", {**columns, "y": noise()}), "y", **EXACT)
    assert len(result.notices) == 1 and said(result, "'q0'", "14 more", "`categorical`", "`na`")


def test_a_date_that_means_missing_does_so_in_text_and_in_typed_columns(tmp_path):
    days = [dt.date(1900, 1, 1)] * 20 + DAYS
    result = fit_column(tmp_path, [day.strftime("%d/%m/%Y") for day in days], na="01/01/1900", drop="other")
    expected = result.model.apply({"x": [None] * 20 + DAYS})
    for table in (tmp_path / "table.csv", {"x": days}, pd.DataFrame({"x": pd.to_datetime(days)})):
        assert np.array_equal(result.model.apply(table), expected)
    typed = cleartree.fit({"x": days, "y": noise(140)}, "y", na="1900-01-01", **EXACT)
    assert column_of(typed).had_missing


def test_a_row_of_totals_is_pointed_out(tmp_path):
    result = fit_column(tmp_path, [*cycled(["north", "south"]), "Total"])
    assert said(result, "may be totals", "'Total'")


def test_a_later_file_may_compose_its_accents_differently(tmp_path):
    model = cleartree.fit({"x": ["Z\u00fcrich", "Bern", "Bern"], "y": [*"abb"]}, "y", **EXACT).model
    assert model.predict(write(tmp_path / "t.csv", {"x": ["Zu\u0308rich", "Bern"]})).tolist() == ["a", "b"]


def test_a_later_file_with_numbers_for_dates_is_refused(tmp_path):
    model = fit_column(tmp_path, DAYS, drop="other").model
    with pytest.raises(cleartree.DataError, match=r"holds numbers.*dates"):
        model.predict(write(tmp_path / "t.csv", {"x": [44440, 44441]}))


def test_booleans_named_numeric_are_zero_and_one():
    table = {"x": [True, False, True], "y": [*"aba"]}
    assert "x <= 0 " in str(cleartree.fit(table, "y", numeric="x", **EXACT).model)


def test_frames_and_files_give_one_tree(tmp_path):
    frame = pd.DataFrame(
        {
            "amount": [None, *AMOUNTS[1:]],
            "count": pd.array(cycled([1, 5, None, 3, 8, 2, 2]), "Int64"),
            "word": cycled(["x", None, "z", "?", "x"]),
            "day": DAYS,
            "y": noise(seed=5) > 0,
        }
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    tables = [frame, pl.read_parquet(tmp_path / "t.parquet"), tmp_path / "t.parquet", tmp_path / "t.csv"]
    models = [cleartree.fit(table, "y", **EXACT).model for table in tables]
    for model in models:
        for table in tables:
            assert np.array_equal(model.apply(table), models[0].apply(frame))
            assert model.evaluate(table).accuracy == 1


def test_a_frame_keeps_its_own_categories_and_their_order():
    sizes = pd.Categorical(cycled(["L", "S", "M"]), ["S", "M", "L"], ordered=True)
    frame = pd.DataFrame({"x": sizes, "code": pd.Categorical(cycled([10, 2])), "y": noise()})
    result = cleartree.fit(frame, "y", **EXACT)
    assert result.columns == {"x": "ordinal", "code": "categorical"}
    assert column_of(result).levels == ("S", "M", "L") and column_of(result, "code").levels == ("2", "10")


def test_years_of_two_digits_are_pointed_out(tmp_path):
    assert said(fit_column(tmp_path, [day.strftime("%d/%m/%y") for day in DAYS]), "'x'", "1969 to 2068")
    assert not said(fit_column(tmp_path, [day.strftime("%d/%m/%Y") for day in DAYS]), "1969 to 2068")


def test_digits_that_a_double_loses_are_pointed_out_and_can_be_kept(tmp_path):
    cells = cycled(["9007199254740992", "9007199254740993"])
    assert said(fit_column(tmp_path, cells), "'x'", "rounded", "categorical")
    assert column_of(fit_column(tmp_path, cells, categorical="x")).levels == tuple(cells[:2])
    assert not said(fit_column(tmp_path, cycled(["9007199254740990", "9007199254740991"])), "rounded")


def test_a_codebook_finds_codes_that_look_alike(tmp_path):
    cells, labels = cycled(["e\u0301", "a\u00a0b"]), {"\u00e9": "Acute", "a b": "Gap"}
    assert column_of(fit_column(tmp_path, cells, codebook={"x": labels})).labels == ("Gap", "Acute")


def test_levels_that_look_the_same_are_shown_apart(tmp_path):
    assert said(fit_column(tmp_path, cycled(["e\u0301", "\u00e9"])), r"'e\u0301' and '\xe9'")


def test_spellings_of_one_number_do_not_change_the_task(tmp_path):
    target = cycled([f"{grade}{end}" for end in ("", ".0") for grade in range(6)])
    result = cleartree.fit(write(tmp_path / "table.csv", {"x": noise(), "y": target}), "y", **EXACT)
    assert result.model.classes == [*range(6)] and said(result, "6 whole-number values")


def test_the_notice_about_percentages_says_that_they_were_divided(tmp_path):
    result = fit_column(tmp_path, [f"{at}%" for at in range(len(AMOUNTS))])
    assert any("Percentages were divided by 100" in notice for notice in result.notices)
