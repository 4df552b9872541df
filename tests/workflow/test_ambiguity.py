"""Where a table is ambiguous the job stops, and each way on works. Where it is not, the job acts."""

import pickle
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import cleartree
from cleartree._support.errors import AmbiguityError, Choice, flag, on_command_line
from cleartree.cli import run
from tests.workflow.tables import EXACT, column_of, cycled, fit_column, noise, said, write

QUICK = {"max_depth": 2, "prune": "none", "validation": "holdout"}
AGREEMENT = ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]


def ways_on(data, target, **given):
    """The stop, and the result of each of its choices."""
    given = {"target": target, **QUICK, **given}
    with pytest.raises(AmbiguityError) as caught:
        cleartree.fit(data, **given)
    return caught.value, [cleartree.fit(data, **choice.added_to(given)) for choice in caught.value.choices]


def test_a_stop_carries_its_choices_and_spells_them_for_its_reader():
    stop = AmbiguityError("Which?", Choice("skip", {"na": {"y": ["Don't know"]}}), otherwise="Or else.")
    assert str(stop) == """Which? To skip, give na={'y': ["Don't know"]}. Or else."""
    copy = pickle.loads(pickle.dumps(stop))
    assert (str(copy), copy.question, copy.choices) == (str(stop), "Which?", stop.choices)
    token = on_command_line.set(True)
    try:
        assert shlex.split(flag("na", {"y": ["Don't know"]})) == ["--na", "y=Don't know"]
    finally:
        on_command_line.reset(token)


def test_every_code_for_missing_in_a_target_is_offered_beside_those_already_given():
    frame = pd.DataFrame({"x": cycled([1.5, 2.5, -5]), "y": 50 + noise()})
    frame.loc[:2, "y"], frame.loc[3:4, "y"] = -999, -998
    _, (skipped, kept) = ways_on(frame, "y", na={"x": -5})
    assert (skipped.rows["skipped"], kept.rows["skipped"]) == (5, 0)
    assert column_of(skipped).missing_markers == ("-5",)


def test_the_flags_of_a_stop_work_on_the_command_line(tmp_path, capsys):
    path = write(tmp_path / "t.csv", {"x": noise(), "my y": cycled([*AGREEMENT, "Don't know"])})
    command = ["fit", str(path), "-t", "my y", "--ordinal", "my y", "--test-size", "0"]
    assert run(command) == 1
    flags = capsys.readouterr().err.partition(", give ")[2].partition(". To give")[0]
    assert run([*command, *shlex.split(flags)]) == 0


@pytest.mark.parametrize(
    "values", [[-1, 0, 1], [-1, 1], [96, 97, 98, 99], [-9, -7, -6, -5, 4], [1.5, 600, 999]]
)
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_number_among_its_like_is_no_code(values, task):
    assert cleartree.fit(pd.DataFrame({"x": noise(), "y": cycled(values)}), "y", task=task, **QUICK).model


def test_two_spellings_of_a_class_are_merged_or_kept_apart():
    frame = pd.DataFrame({"x": noise(), "y": cycled(["Yes", "yes", "No", "No"])})
    for given in ({}, {"positive": "yes"}, {"negative": "No", "positive": "Yes"}):
        _, (merged, _) = ways_on(frame, "y", **given)
        assert sorted(merged.model.classes) == ["No", "Yes or yes"]
    genotypes = frame.assign(y=cycled(["AA", "Aa", "aa"]))
    assert len(cleartree.fit(genotypes, "y", **QUICK).model.classes) == 3


def test_a_stray_answer_has_no_place_on_a_scale():
    frame = pd.DataFrame({"x": noise(), "y": cycled([*AGREEMENT, "Don't know"])})
    stop, [result] = ways_on(frame, "y", ordinal=["y"])
    assert "Don't know" in stop.question and list(result.evaluation.confusion_matrix.labels) == AGREEMENT
    assert (
        "not known" in ways_on(frame.assign(y=cycled(["poor", "fair", "full"])), "y", ordinal="y")[0].question
    )


@pytest.mark.parametrize(
    "levels",
    [
        ["A", "B", "C", "D", "F"],
        ["T1", "T2a", "T2b", "T3"],
        ["1 poor", "2 fair", "3 full"],
        ["A1", "A2", "B1", "B2"],
        ["class a", "class b", "class c"],
    ],
)
def test_levels_that_are_counted_off_tell_their_order(tmp_path, levels):
    assert list(column_of(fit_column(tmp_path, cycled(levels[::-1]), ordinal="x")).levels) == levels


@pytest.mark.parametrize(
    "levels", [["L", "M", "H"], ["A+", "A", "A-", "B"], ["Q4 2019", "Q1 2020", "Q2 2020"]]
)
def test_letters_and_digits_alone_do_not(tmp_path, levels):
    with pytest.raises(AmbiguityError, match="not known"):
        fit_column(tmp_path, cycled(levels), ordinal="x")


@pytest.mark.parametrize("by_frame", [False, True])
def test_a_declared_class_keeps_its_place_when_no_row_has_it(by_frame):
    frame = pd.DataFrame({"x": noise(600)})
    frame["y"] = np.array([0, 1, 8, 9, 10])[np.digitize(frame.x + noise(600, 1) / 2, [-1, -0.3, 0.3, 1])]
    data = frame.assign(y=pd.Categorical(frame.y, range(11), ordered=True)) if by_frame else frame
    result = cleartree.fit(data, "y", ordinal="y" if by_frame else {"y": range(11)}, **QUICK)
    test = frame.iloc[result.test_index]
    right = cohen_kappa_score(test.y, result.model.predict(test), labels=range(11), weights="quadratic")
    assert result.evaluation.metrics["weighted_kappa"].value == pytest.approx(right)
    assert result.model.evaluate(test.assign(y=5)).rows == len(test)


@pytest.mark.parametrize("form", ["%m.%Y", "%m%Y", "%d%m%Y"])
def test_numbers_that_end_in_a_year_are_not_in_the_order_of_time(tmp_path, form):
    days = pd.date_range("2020-01-01", periods=500, freq="2D")
    path = write(tmp_path / "t.csv", {"t": days.strftime(form), "x": noise(500), "y": noise(500, 1)})
    with pytest.raises(AmbiguityError) as caught:
        cleartree.fit(path, "y", test_latest="t")
    first = caught.value.choices[0].options
    assert cleartree.fit(path, "y", test_latest="t", **first, **QUICK).test_index.min() > 380
    stop, _ = ways_on(pd.read_csv(path), "y", test_latest="t")
    assert "convert the column" in stop.otherwise
    for innocent in (days.strftime("%Y%m%d"), days.strftime("%Y.%m"), days.year + days.day_of_year / 400):
        write(path, {"t": innocent, "x": noise(500), "y": noise(500, 1)})
        assert cleartree.fit(path, "y", test_latest="t", **QUICK).test_index.min() > 380


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%b-%Y", "%B %Y", "%m/%Y"])
def test_the_first_days_of_months_read_one_way(tmp_path, form):
    months = pd.date_range("2018-01-01", periods=30, freq="MS").strftime(form)
    assert column_of(fit_column(tmp_path, cycled(months))).date_format == form


def test_a_point_among_semicolons_may_mark_thousands(tmp_path):
    path = write(tmp_path / "t.csv", {"x": cycled([1, 2]), "y": cycled(["950", "1.250", "2.100"])}, ";")
    _, results = ways_on(path, "y", task="regression")
    assert [result.model.predict(path).mean() > 1000 for result in results] == [False, True]


@pytest.mark.parametrize("role", ["weight", "frequency"])
def test_refit_needs_the_weights(role):
    frame = pd.DataFrame({"x": noise(), "y": cycled([0, 1]), "w": cycled([10, 1])})
    model = cleartree.fit(frame, "y", **QUICK, **{role: "w"}).model
    with pytest.raises(AmbiguityError, match=r"'w'.*1 in every row"):
        model.refit(frame[["x", "y"]])
    assert model.refit(frame.assign(w=1)).nodes()[0].rows == 120


def test_gaps_in_one_target_may_not_cost_another_many_rows_or_rows_of_one_sort():
    frame = pd.DataFrame({name: noise(1000, seed) for seed, name in enumerate("xabu")})
    table = frame[["x", "a", "b"]]
    for gaps, why in ((frame.u > 0.5, "a fifth"), (frame.x > 1.7, "in 'x'"), (frame.a < -1.7, "in 'a'")):
        stop, [alone] = ways_on(table.assign(b=frame.b.mask(gaps)), ["a", "b"])
        assert why in stop.question and alone.rows["skipped"] == 0 and alone.columns["b"] == "ignored"
    for seed in range(20):
        gaps = noise(1000, 10 + seed) > 1.1
        assert (
            cleartree.fit(table.assign(b=frame.b.mask(gaps)), ["a", "b"], **QUICK).rows["skipped"]
            == gaps.sum()
        )
    together = table.assign(a=frame.a.mask(frame.x > 0), b=frame.b.mask(frame.x > 0))
    assert cleartree.fit(together, ["a", "b"], **QUICK).rows["skipped"] == (frame.x > 0).sum()


def test_a_recipe_may_leave_out_a_column_that_has_gone():
    frame = pd.DataFrame({"x": noise(300), "z": noise(300, 1)}).assign(y=lambda t: t.x + t.z > 0)
    model = cleartree.fit(frame, "y", recipe=[{"do": "grow", "drop": ["scan", "z"]}], test_size=0).model
    assert model._tree.used_features == (0,)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, "categorical") for name in ("state", "ZIP", "home_county", "STFIPS", "productCode")),
        *((name, "numeric") for name in ("miles_to_city", "state_tax", "lines_of_code", "estate", "age")),
    ],
)
def test_a_name_tells_codes_from_amounts(tmp_path, name, kind):
    cells = cycled([1, 2, 4, 5, 6, 36, 48])
    assert fit_column(tmp_path, cells, name=name).columns[name] == kind
    assert fit_column(tmp_path, cells, name=name, numeric=name).columns[name] == "numeric"


def test_only_numbers_unlike_counts_may_be_codes(tmp_path):
    random = np.random.default_rng(0)
    for counts in (random.poisson(0.6, 600), random.poisson(2.5, 600), 1 + random.binomial(6, 0.4, 600)):
        assert not said(fit_column(tmp_path, counts, max_depth=1), "may be codes")
    assert said(fit_column(tmp_path, random.integers(1, 6, 600), max_depth=1), "may be codes", "'x'")


def test_whole_numbers_that_crowd_their_range_and_never_repeat_are_identifiers():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"a": random.permutation(460)[:400], "b": random.integers(0, 460, 400), "y": noise(400)}
    )
    assert cleartree.fit(frame, "y", **EXACT, max_depth=1).columns == {"a": "ignored", "b": "numeric"}
