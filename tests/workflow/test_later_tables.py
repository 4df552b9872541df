"""What a model remembers of its table, and how it matches a later one."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

import cleartree
from cleartree.data.scales import natural_order
from tests.data.reading import read, saved
from tests.workflow.tables import EXACT, cycled, noise, said, write


def model_of(folder, levels, **options):
    path = write(
        folder / "first.csv", {"x": cycled(levels), "y": cycled([f"c{at}" for at in range(len(levels))])}
    )
    return cleartree.fit(path, "y", **EXACT | options).model


@pytest.mark.parametrize(
    ("levels", "later"),
    [
        (["True", "False"], ["TRUE", "FALSE"]),
        (["yes", "no"], ["1", "0"]),
        (["T", "F"], ["WAHR", "FALSCH"]),
        (["don't know", "a-b"], ["don’t know", "a–b"]),
        (["00501", "04101", "60614"], ["501", "4101.0", "60614"]),
        (["007", "A12"], ["7", "a12"]),
        (["New York", "Zürich", "Bern"], ["new  york", "Zu\u0308rich", "Bern."]),
    ],
)
def test_a_file_that_was_saved_again_gives_the_same_answers(tmp_path, levels, later):
    model = model_of(tmp_path, levels)
    with pytest.warns(cleartree.DataWarning, match="spelled another way: 'x'"):
        assert (
            model.predict(write(tmp_path / "later.csv", {"x": later, "z": later})).tolist() == model.classes
        )


def test_a_later_file_may_hold_labels_for_codes(tmp_path):
    model = model_of(tmp_path, [1, 2], codebook={"x": {1: "Alcohol", 2: "Heroin"}})
    with pytest.warns(cleartree.DataWarning, match="'Heroin' as '2'"):
        assert model.predict(
            write(tmp_path / "later.csv", {"x": ["Heroin", "Alcohol"], "z": [1, 2]})
        ).tolist() == ["c1", "c0"]


def test_a_cell_that_could_be_two_levels_is_unseen_and_so_is_a_frames_own_spelling(tmp_path):
    model = model_of(tmp_path, ["ab", "AB", "c"])
    with pytest.warns(cleartree.DataWarning, match="never saw.*'Ab'"):
        model.predict(write(tmp_path / "later.csv", {"x": ["Ab"], "z": [1]}))
    with pytest.warns(cleartree.DataWarning, match="never saw.*'C'"):
        model.predict(pd.DataFrame({"x": ["C"]}))


def test_labels_of_a_merged_target_are_matched_or_named():
    frame = pd.DataFrame({"x": cycled([1, 2, 3]), "y": cycled(["Died", "Home", "Moved"])})
    model = cleartree.fit(frame, "y", positive="Died", **EXACT).model
    with pytest.warns(cleartree.DataWarning, match="'DIED' as 'Died'"):
        assert model.evaluate(frame.assign(y=frame["y"].str.upper())).accuracy == 1
    with pytest.warns(cleartree.DataWarning, match="does not list.*'Dead'"):
        model.evaluate(frame.replace("Died", "Dead"))


@pytest.mark.parametrize("labels", [None, {"x": {1: "a", 2: "b", 3: "c"}}], ids=["amounts", "labelled"])
@pytest.mark.parametrize("ends", [(990, 999), (990, np.inf)])
def test_all_of_a_declared_range_is_missing(tmp_path, labels, ends):
    frame = pd.DataFrame({"x": cycled([1.0, 2, 3, 3, 995]), "y": cycled(["a", "b", "b", "b", "a"])})
    ranges = {"x": [{"lo": ends[0], "hi": ends[1]}]}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", missing_ranges=ranges, variable_value_labels=labels)
    cleartree.fit(tmp_path / "t.sav", "y", **EXACT).model.save(tmp_path / "model.json")
    model = cleartree.load(tmp_path / "model.json")
    for later in (
        pd.DataFrame({"x": [997, 990, 3]}),
        np.array([[997.0], [990], [3]]),
        {"x": ["997", "990", "3"]},
    ):
        assert model.predict(later).tolist() == ["a", "a", "b"]


@pytest.mark.parametrize(
    "frequency", ["M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-WED", "D", "2D", "h", "min", "s"]
)
def test_periods_are_the_same_dates_from_parquet_as_in_a_frame(tmp_path, frequency):
    frame = pd.DataFrame({"x": [*pd.period_range("1969-11-30", periods=40, freq=frequency), pd.NaT]})
    frame.to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet")[0] == read(frame)[0]


def test_periods_need_no_pandas_to_be_read():
    from cleartree.data.read.arrow import field_column

    about = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "M"}'}
    column = field_column(pa.field("x", pa.int64(), metadata=about), pa.array([1]))
    assert (column.storage, column.values.tolist()) == ("datetime", [31 * 86_400e6])


def test_arff_dates_follow_their_format_and_quotes_their_escapes(tmp_path):
    text = r"""@relation r
@attribute 'patient\'s age' numeric
@attribute seen date "dd/MM/yyyy"
@attribute "at" date "yyyy-MM-dd'T'HH:mm"
@attribute woke date HH:mm
@attribute kind {'50% \'off\'', '?', "a\\b"} % a note
@data
31,03/04/2020,2020-01-02T03:04,07:30,'50% \'off\'' % a note
?,?,?,?,'?'
{0 5, 1 "01/02/2021", 2 ?, 3 ?, 4 "a\\b"}
"""
    assert read(saved(tmp_path, text, "t.arff"))[0] == {
        "patient's age": [31, None, 5],
        "seen": [dt.date(2020, 4, 3), None, dt.date(2021, 2, 1)],
        "at": [dt.datetime(2020, 1, 2, 3, 4), None, None],
        "woke": ["07:30:00", None, None],
        "kind": ["50% 'off'", "?", "a\\b"],
    }


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly disagree|Disagree|Somewhat disagree|Neither agree nor disagree|Somewhat agree|Agree",
        "Very dissatisfied|Fairly dissatisfied|Neutral|Fairly satisfied|Very satisfied",
        "extremely unlikely|unlikely|likely|very likely",
        "Low risk|Moderate risk|High risk|Very high risk",
        "Never|Seldom|Sometimes|Very often",
        "Less than a week|1-3 weeks|1 to 6 months|6 months - 1 year|1-2 years|More than 2 years",
        "None|Under $500|$500-2k|$2k-10k|$10k-1M|Over $1M",
        "12-14 years|15-17 years|18-20 years|65 years and older",
        "<5|5|5-9|10+",
        "(0,10]|(10,200]|(200,1000]",
        "younger 30|30-40|older 40",
        "Grade 1|Grade 2|Grade 10",
        "Stage I|Stage IV|Stage V|Stage IX",
        "None|Some|Marked",
        "Strongly oppose|Oppose|Neither|Support",
        "-10 to -5|-5 to 0|0 to 5",
    ],
)
def test_familiar_scales_and_bands_are_put_in_order(scale):
    assert natural_order(sorted(scale.split("|"))) == tuple(scale.split("|"))


@pytest.mark.parametrize(
    "levels",
    [
        ["Novice", "Expert", "Adept"],
        ["5 kg", "300 g", "2 t"],
        ["1-2", "3-4", "Lots"],
        ["Q4 2019", "Q1 2020", "Q2 2020"],
        ["500-1.000", "1.000-2.000", "2.000+"],
        ["50p", "£1", "£5"],
        ["Within 1 week", "Within 1 month", "Never"],
    ],
)
def test_an_order_that_is_not_known_stops_the_job(levels):
    frame = pd.DataFrame({"x": cycled(levels), "y": cycled([0, 1])})
    with pytest.raises(cleartree.DataError, match="'x' is not known"):
        cleartree.fit(frame, "y", ordinal="x", **EXACT)


@pytest.mark.parametrize("how", ["familiar", "frame", "parquet", "option"])
def test_an_ordered_target_remembers_its_order_and_keeps_its_classes_sorted(tmp_path, how):
    order = ["low", "medium", "high"] if how == "familiar" else ["egg", "larva", "adult"]
    data = pd.DataFrame({"x": noise(), "y": cycled(order)})
    if how in ("frame", "parquet"):
        data["y"] = pd.Categorical(data["y"], [*order, "unused"], ordered=True)
    if how == "parquet":
        data.to_parquet(data := tmp_path / "t.parquet")
    model = cleartree.fit(data, "y", ordinal={"y": order} if how == "option" else None).model
    assert model.classes == sorted(order)
    assert [model.classes[at] for at in model._tree.schema.target.column.order] == order


@pytest.mark.parametrize(
    ("code", "centre"), [(-999, 15), (-99.9, 15), (9999, 300), (999, 70), (-1, 20), (-9999, -40)]
)
def test_a_missing_code_in_a_target_of_amounts_is_named(code, centre):
    frame = pd.DataFrame({"x": noise(), "y": centre + noise(seed=1) * 4})
    assert cleartree.fit(frame, "y", max_depth=1).rows["skipped"] == 0
    frame.loc[::15, "y"] = code
    with pytest.raises(cleartree.DataError, match=f"{code}.*mean missing"):
        cleartree.fit(frame, "y", max_depth=1)


def test_totals_and_extra_headers_in_a_frame_are_named():
    frame = pd.DataFrame(
        {"x": noise().astype(str), "line": cycled(["a", "b", "Total loss"]), "y": cycled([0, 1])}
    )
    assert not said(cleartree.fit(frame, "y"), "otal")
    frame.loc[[40, 80], "line"], frame.loc[0, "x"] = "Subtotal", "cm"
    result = cleartree.fit(frame, "y")
    assert said(result, "'Subtotal'") and said(result, "extra header")
