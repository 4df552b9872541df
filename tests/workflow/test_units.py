"""Numbers with units or limits, times and durations give the tree of the plain numbers."""

import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import cleartree
from cleartree.data.notation import read_seconds
from cleartree.data.scales import natural_order
from cleartree.tree.column import Column
from tests.workflow.tables import EXACT, column_of, cycled, fit_column, said, write

SIZES = np.random.default_rng(0).integers(1, 900, 120)
SECONDS = np.random.default_rng(0).permutation(1440)[:120] * 60
STUMP = EXACT | {"max_depth": 1}


def leaves(result, data):
    return result.model.apply(data).tolist()


@pytest.mark.parametrize(
    ("spell", "unit"),
    [
        ("{} kg".format, "kg"),
        ("{}cm".format, "cm"),
        ("{} km/h".format, "km/h"),
        ("{} m²".format, "m²"),
        ("{} m2".format, "m2"),
        ("{}°C".format, "°C"),
        ("{} µmol/L".format, "µmol/L"),
        ("{} sq ft".format, "sq ft"),
        ("{} min".format, "min"),
        ("{} mL/min/1.73m2".format, "mL/min/1.73m2"),
        ("{} EUR".format, "EUR"),
        ("USD {}".format, "USD"),
        ("Rs. {}".format, "Rs."),
        ("R$ {}".format, "R$"),
        ("${}k".format, "$k"),
        ("R {}".format, "R"),
        ("{} ₽".format, "₽"),
        ("€ {},-".format, "€"),
        ("{} (kg)".format, "(kg)"),
        ("${}".format, "$"),
        (lambda size: f"{size} {'Year' if size % 9 == 0 else 'years'}", "years"),
        (lambda size: f"{size} kg" if size % 3 else str(size), "kg"),
    ],
)
def test_a_unit_is_taken_off_and_remembered(tmp_path, spell, unit):
    plain = fit_column(tmp_path, SIZES)
    expected = leaves(plain, tmp_path / "table.csv")
    result = fit_column(tmp_path, [*map(spell, SIZES)])
    assert column_of(result).unit == unit and column_of(result).formatted
    assert not column_of(plain).formatted
    result.model.save(tmp_path / "model.json")
    assert cleartree.load(tmp_path / "model.json").apply(tmp_path / "table.csv").tolist() == expected
    assert leaves(result, pd.read_csv(tmp_path / "table.csv").assign(x=SIZES)) == expected


def test_a_unit_may_follow_a_decimal_comma(tmp_path):
    expected = leaves(fit_column(tmp_path, SIZES / 10), tmp_path / "table.csv")
    result = fit_column(tmp_path, [f"{size / 10} kg".replace(".", ",") for size in SIZES], ";")
    assert leaves(result, tmp_path / "table.csv") == expected


@pytest.mark.parametrize(
    "levels",
    [
        ["1st", "2nd", "3rd", "4th", "5th", "6th"],
        ["<=50K", ">50K"],
        ["36 months", "60 months"],
        ["1A", "2A", "3A"],
        ["Zone 1", "Zone 2", "Zone 3"],
        ["1 year", "2 years", "3 years", "10+ years"],
        ["<18", "18-30", ">30"],
        ["1", "2", "3", "4 or more"],
        ["1 week - 1 month", "1 month - 1 year", "1 year - 5 years"],
    ],
)
def test_names_with_numbers_in_them_stay_levels(tmp_path, levels):
    result = fit_column(tmp_path, cycled(levels))
    assert set(column_of(result).levels) == set(levels) and not said(result, "unit")
    assert not said(result, "parts")


@pytest.mark.parametrize(
    "spell",
    [
        lambda n: f"{n} {['kg', 'lb'][n % 2]}",
        lambda n: f"{n}{'K' * int(n % 9 > 0)}",
        lambda n: ["5 kg", "300 g"][n % 2],
        lambda n: ["1D", "1W", "1M", "3M", "6M"][n % 5],
        lambda n: ["5 kg", "300 g", "2 kg", "750 g", "1.5 kg"][n % 5],
        lambda n: f"{n} {['kg', 'g'][n % 2]}" if n % 5 else "unknown",
    ],
)
def test_several_units_are_never_read_as_one(tmp_path, spell):
    result = fit_column(tmp_path, [*map(spell, SIZES)])
    assert result.columns["x"] != "numeric" and said(result, "several units", "'x'")


@pytest.mark.parametrize("units", ["mW MW", "mm Mm", "mg Mg", "Mb MB", "mg/ha Mg/ha", "Mbps MBps", "mV MV"])
def test_case_tells_some_units_apart(tmp_path, units):
    small, large = units.split()
    result = fit_column(tmp_path, [f"{size % 40} {(small, large)[size % 2]}" for size in SIZES])
    assert result.columns["x"] == "categorical" and said(result, "several units", repr(small), repr(large))
    model = fit_column(tmp_path, [f"{size} {small}" for size in SIZES]).model
    with pytest.raises(cleartree.DataError, match=f"'5 {large}'"):
        model.predict({"x": f"5 {large}", "other": 0})
    model = fit_column(tmp_path, cycled([f"5 {small}", f"9 {small}"])).model
    with pytest.warns(cleartree.DataWarning, match="training never saw"):
        model.predict({"x": f"5 {large}", "other": 0})
    assert not natural_order([f"1 {large}", f"5 {small}", f"9 {small}"])


@pytest.mark.parametrize("units", ["kg KG Kg", "mg MG", "mAh mah MAH", "GB gb", "ml mL", "MHz Mhz", "kb Kb"])
def test_case_that_changes_no_unit_is_passed_over(tmp_path, units):
    expected = leaves(fit_column(tmp_path, SIZES), tmp_path / "table.csv")
    result = fit_column(tmp_path, [*map("{} {}".format, SIZES, cycled(units.split()))])
    assert leaves(result, tmp_path / "table.csv") == expected


@pytest.mark.parametrize(
    ("spell", "notice"),
    [
        (lambda n: f"{4 + n % 3} ft {n % 12} in".removesuffix(" 0 in"), "several parts"),
        (lambda n: f"{4 + n % 3}'{n % 12}\"", "several parts"),
        (lambda n: f"{n % 9}lb {n % 16}oz", "several parts"),
        (lambda n: f"{n % 4} years and {n % 12} months", "several parts"),
        (lambda n: f"{n % 4}h {n % 60}m" if n % 5 else "unknown", "durations, mixed with text"),
    ],
)
def test_measures_in_two_parts_that_stay_text_are_pointed_out(tmp_path, spell, notice):
    assert said(fit_column(tmp_path, [*map(spell, SIZES)]), notice, "'x'")


@pytest.mark.parametrize("values", [6, 60])
def test_amounts_among_many_words_are_pointed_out_and_can_be_asked_for(tmp_path, values):
    cells = [f"{size % values} kg" if size % 5 else "unknown" for size in SIZES]
    assert said(fit_column(tmp_path, cells), "mixed with text", "'x'", "numeric")
    assert column_of(fit_column(tmp_path, cells, numeric="x")).unit == "kg"


def test_another_unit_in_a_later_table_is_not_taken_for_the_first(tmp_path):
    model = fit_column(tmp_path, [f"{size} kg" for size in SIZES]).model
    with pytest.raises(cleartree.DataError, match=r"'x'.*'5 lb'.*kg"):
        model.predict({"x": "5 lb", "other": 0})
    model = fit_column(tmp_path, [f"${size}" for size in SIZES]).model
    with pytest.raises(cleartree.DataError, match=r"in €.*grown on \$"):
        model.predict({"x": "€5", "other": 0})
    with pytest.warns(cleartree.DataWarning) as caught:
        model.predict({"x": ["€5", "$6"], "other": [0, 0]})
    assert any("€ for $" in str(warning.message) for warning in caught)


def test_a_target_of_many_amounts_keeps_its_unit_and_one_of_few_its_labels():
    frame = pd.DataFrame({"x": SIZES % 7, "y": [f"{size} kg" for size in SIZES]})
    assert cleartree.fit(frame, "y", max_depth=1, **EXACT).model.predict(frame).mean() == pytest.approx(
        SIZES.mean()
    )
    frame["y"] = cycled(["1 star", "2 stars", "3 stars"])
    assert cleartree.fit(frame, "y", **EXACT).model.classes == ["1 star", "2 stars", "3 stars"]


@pytest.mark.parametrize("largest", [30, 0.9])
def test_a_lost_percent_sign_is_pointed_out_but_shares_are_not(largest):
    points = (SIZES / 900 * largest).round(3)
    frame = pd.DataFrame({"x": [f"{size}%" for size in points], "y": SIZES > 400})
    model = cleartree.fit(frame, "y", **STUMP).model
    assert model.predict(frame.assign(x=points / 100)).tolist() == frame["y"].tolist()
    for call in (model.predict, model.evaluate):
        with pytest.warns(cleartree.DataWarning, match="percent sign.*'x'"):
            call(frame.assign(x=points))


@pytest.mark.parametrize(
    ("low", "high", "spell"),
    [
        ("<100", ">800", str),
        ("< 100", "≥801", str),
        ("<100 U/L", ">800 U/L", "{} U/L".format),
        ("≤99", "801+", str),
        ("Less than 100", "over 800", str),
        ("99 or less", "801 or more", str),
    ],
)
def test_values_beyond_a_limit_fall_on_their_own_side(tmp_path, low, high, spell):
    sizes = np.append(SIZES, [100, 800])
    cells = [low if size < 100 else high if size > 800 else spell(size) for size in sizes]
    classes = np.digitize(sizes, [100, 801]).astype(str).tolist()
    path = write(tmp_path / "table.csv", {"x": cells, "y": [f"c{name}" for name in classes]})
    result = cleartree.fit(path, "y", **EXACT)
    assert result.model.n_leaves == 3 and said(result, "limits", "'x'")
    assert result.model.predict({"x": [5, 99, 100, 800, 802]}).tolist() == ["c0", "c0", "c1", "c1", "c2"]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("08:30", 30_600),
        ("8:30:15.5", 30_615.5),
        ("12:05 AM", 300),
        ("12:05pm", 43_500),
        ("7 p.m.", 68_400),
        ("7.15 pm", 69_300),
        ("08h30", 30_600),
        ("08:30 Uhr", 30_600),
        ("08:30:00+01:00", 30_600),
        ("126:10", 454_200),
        ("3:45.2", 225.2),
        ("-0:30:00", -1800),
        ("2 days 01:00:00", 176_400),
        ("-1 day, 23:00:00", -3600),
        ("-1 days +23:00:00", -3600),
        ("1h 30m", 5400),
        ("2 days, 3 hours", 183_600),
        ("P1DT30M", 88_200),
        ("P3M", None),
        ("13:00 pm", None),
        ("1:80", None),
        ("16:9", None),
        ("5 ms", None),
    ],
)
def test_times_and_durations_are_read_as_seconds(text, seconds):
    assert read_seconds(text) == seconds


def _workbook(path, cells, target):
    book = openpyxl.Workbook()
    for row in [("x", "y"), *zip(cells, target, strict=True)]:
        book.active.append(row)
    book.save(path)
    return path


def _table(form, seconds, target, folder):
    spans = [dt.timedelta(seconds=int(second)) for second in seconds]
    is_time = seconds.max() < 86_400
    cells = [(dt.datetime(2020, 1, 1) + span).time() for span in spans] if is_time else spans
    frame = pd.DataFrame({"x": cells, "y": target})
    if form == "csv":
        frame.to_csv(folder / "t.csv", index=False)
    elif form == "parquet":
        frame.to_parquet(folder / "t.parquet")
    elif form == "xlsx":
        _workbook(folder / "t.xlsx", cells, target)
    elif form == "sav":
        pyreadstat.write_sav(frame.assign(x=seconds * 1.0), folder / "t.sav", variable_format={"x": "TIME8"})
    return {"pandas": frame, "polars": pl.DataFrame({"x": cells, "y": target})}.get(
        form, folder / f"t.{form}"
    )


@pytest.mark.parametrize("form", ["csv", "parquet", "xlsx", "sav", "pandas", "polars"])
@pytest.mark.parametrize(("clock", "scale"), [("time", 1), ("duration", 5)])
def test_times_and_durations_are_ordered_from_every_source(tmp_path, form, clock, scale):
    target = np.where(SECONDS > 50_000, "late", "early").tolist()
    data = _table(form, SECONDS * scale, target, tmp_path)
    result = cleartree.fit(data, "y", **STUMP)
    assert column_of(result).clock == clock and result.model.predict(data).tolist() == target
    assert result.model.predict({"x": SECONDS * scale}).tolist() == target
    assert result.model.predict({"x": ["00:01", f"{23 * scale}:59"]}).tolist() == ["early", "late"]


def test_an_estimator_orders_times_too(tmp_path):
    frame = _table("pandas", SECONDS, (SECONDS > 50_000).tolist(), tmp_path)
    tree = cleartree.DecisionTreeClassifier().fit(frame[["x"]], frame["y"])
    assert tree.predict(pd.DataFrame({"x": [dt.time(0, 0, 1), dt.time(23, 0, 1)]})).tolist() == [False, True]


def test_bare_numbers_in_place_of_times_are_named():
    model = cleartree.fit(
        pd.DataFrame({"x": pd.to_timedelta(SECONDS, "s"), "y": SECONDS > 9000}), "y", **STUMP
    ).model
    with pytest.warns(cleartree.DataWarning, match="read as seconds: 'x'"):
        model.predict(pd.DataFrame({"x": [0.5]}))


def test_two_figures_can_be_minutes_and_seconds():
    frame = pd.DataFrame({"x": cycled(["45:10", "59:30", "1:02:15", "1:30:00"]), "y": cycled([0, 0, 1, 1])})
    assert said(cleartree.fit(frame, "y", **STUMP), "%M:%S")
    model = cleartree.fit(frame, "y", date_format="%M:%S", **STUMP).model
    assert model.predict({"x": ["58:00", "1:10:00"]}).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("fields", "number", "text"),
    [
        ({"prefix": "$"}, -1200, "-$1200"),
        ({"suffix": "%"}, 0.07, "7%"),
        ({"clock": "time"}, 63_000, "17:30"),
        ({"clock": "time"}, 3605.5, "01:00:05.5"),
        ({"clock": "duration"}, 259_200, "3 days"),
        ({"clock": "duration"}, 90_090, "1 day 1 h 1 min 30 s"),
    ],
)
def test_a_value_is_written_as_its_column_is(fields, number, text):
    assert Column("x", **fields).written(number) == text
