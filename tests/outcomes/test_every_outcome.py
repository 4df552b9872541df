"""What rates, survival, effects and ordered classes must all do."""

import json
import pickle
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import cleartree
from tests.outcomes.tables import OUTCOMES, UNPRUNED, example, fit
from tests.tree.test_file import write_sealed

every_outcome = pytest.mark.parametrize("name", OUTCOMES)
BY = {"claims": "area", "relapse": "smoker", "trial": "sex", "recovery": "injury"}
PLANTED = {
    "claims": {"driver_age", "area"},
    "relapse": {"stage", "marker"},
    "trial": {"age"},
    "recovery": {"age", "injury"},
}


@cache
def fitted(name):
    return fit(name, by=BY[name])


@every_outcome
def test_the_default_tree_starts_with_what_was_planted(name):
    result = fitted(name)
    assert {node.column for node in result.model.nodes() if node.depth < 2} - {None} == PLANTED[name]
    assert sum(rule.rows for rule in result.model.rules()) == result.rows["train"]
    assert sum(part.rows for part in result.evaluation.by[BY[name]].values()) == result.rows["test"]
    assert "look like the training rows" in result.model.evaluate(example(name)).verdict
    assert result.model.drift(example(name).drop(result.test_index)).psi == pytest.approx(0, abs=1e-12)


@every_outcome
def test_a_saved_model_and_its_query_answer_alike(name, tmp_path):
    model, data = fitted(name).model, example(name)
    model.save(tmp_path / "model.json")
    for copy in (cleartree.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fitted(name))).model):
        assert (str(copy), str(copy.rules())) == (str(model), str(model.rules()))
    times = [12, 24.5] if name == "relapse" else []
    answers = duckdb.sql(model.to_sql(times=times)).df()
    assert answers["prediction"].tolist() == pytest.approx(model.predict(data).tolist())
    if times:
        assert answers[["survival_12", "survival_24.5"]].to_numpy() == pytest.approx(
            model.predict_survival(data, times)
        )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("claims", ["in an exposure of", "Deviance explained", "Predicted and observed"]),
        ("relapse", ["At risk", "Brier score over time", "Calibration at time"]),
        ("trial", ["Qini curve", "Overall effect", "did not choose the splits"]),
        ("recovery", ["Weighted kappa", "shares up to each class"]),
    ],
)
def test_the_report_has_what_is_particular_to_the_outcome(name, words, tmp_path):
    result = fitted(name)
    assert result.stability(2).agreement > 0.5
    json.dumps(result.to_dict(), allow_nan=False)
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert [each for each in words if each not in page] == []


@every_outcome
def test_frequency_is_copies_and_the_scale_of_weights_is_nothing(name):
    table, random = example(name).head(400), np.random.default_rng(0)
    table = table.assign(n=random.integers(1, 4, 400), w=random.uniform(0.5, 2, 400))
    options = {"max_depth": 2, "test_size": 0.25, "weight": "w", "cv": 3}
    options |= {"features": ["age", "sex"]} if name == "trial" else {}
    counted = fit(name, table, frequency="n", **options)
    copies = fit(name, table.loc[table.index.repeat(table["n"])].assign(n=1), frequency="n", **options)
    scaled = fit(name, table.assign(w=table["w"] * 3000), frequency="n", **options)
    for other in (copies, scaled):
        assert str(other.model.rules()) == str(counted.model.rules())
        for key, metric in counted.evaluation.metrics.items():
            twin = other.evaluation.metrics[key]
            assert [twin.value, twin.low] == pytest.approx([metric.value, metric.low], nan_ok=True), key


@pytest.mark.parametrize(
    ("name", "score"), [("claims", "d2"), ("relapse", "concordance"), ("trial", "effect")]
)
def test_copies_in_a_group_narrow_no_interval(name, score):
    table = example(name).assign(person=lambda table: table.index)
    model = fit(name, table, group="person", max_depth=1, **UNPRUNED).model
    once, thrice = (model.evaluate(pd.concat([table] * times)).metrics[score] for times in (1, 3))
    assert thrice.high - thrice.low == pytest.approx(once.high - once.low, rel=0.02)


@every_outcome
def test_a_small_table_is_cross_validated_and_has_a_ceiling(name):
    result = fit(name, example(name).head(150), cv=2, max_depth=2)
    assert (result.validation, result.evaluation.rows) == ("cv", 150)
    with threadpool_limits(1):
        comparison = fit(name, max_depth=1, test_size=0.5, prune="none").ceiling()
    assert all(np.isfinite(contrast.difference.value) for contrast in comparison.metrics.values())


@every_outcome
def test_a_draft_of_the_same_split_has_the_same_rules(name):
    grown = fit(name, max_depth=1, **UNPRUNED).model
    draft = cleartree.Draft(example(name), **OUTCOMES[name], **UNPRUNED)
    draft.split(0, draft.candidates(0)[0].column)
    for ours, theirs in zip(draft.model.rules(), grown.rules(), strict=True):
        assert (ours.rule, ours.rows, ours.low) == (theirs.rule, theirs.rows, pytest.approx(theirs.low))


@pytest.mark.parametrize(
    ("name", "cells", "options", "message"),
    [
        ("claims", {"years": [1, -1]}, {}, "exposure 'years' cannot be negative"),
        ("claims", {"claims": [1, -1]}, {}, "count 'claims' cannot be negative"),
        ("claims", {"claims": [0]}, {}, "no events"),
        ("claims", {"years": ["a", "b"]}, {}, "must be numbers"),
        ("claims", {}, {"positive": 1}, "does not go with `exposure`"),
        ("claims", {}, {"criterion": "squared_error"}, "is not for rates"),
        ("claims", {}, {"event": "area"}, "Give only one"),
        ("claims", {}, {"min_cell": 5}, "does not work with rates"),
        ("relapse", {"months": [3, -1]}, {}, "time 'months' cannot be negative"),
        ("relapse", {"relapsed": [0]}, {}, "no events"),
        ("relapse", {"relapsed": ["a", "b"]}, {}, "Which value"),
        ("relapse", {}, {"features": ["age", "relapsed"]}, "may not split on it"),
        ("relapse", {}, {"task": "classification"}, "does not go with `event`"),
        ("relapse", {}, {"cutoff": 0.3}, "does not apply to a time to an event"),
        ("relapse", {}, {"target": ["months", "age"]}, "goes with one target"),
        ("relapse", {}, {"control": "no"}, "Give its column as `treatment`"),
        ("trial", {"arm": ["drug"]}, {}, "has only one"),
        ("trial", {"arm": ["a", "b", "c"]}, {}, "has 3.*two at a time"),
        ("trial", {"arm": ["red", "blue"]}, {}, "Which arm"),
        ("trial", {"pressure_after": ["x", "y", "z"]}, {}, "an amount or two classes"),
        ("trial", {}, {"control": "sugar"}, "not a value of 'arm'"),
        ("trial", {}, {"monotonic_cst": {"age": 1}}, "does not apply"),
        ("recovery", {}, {"task": "regression"}, "Leave one out"),
    ],
)
def test_what_makes_no_sense_is_refused(name, cells, options, message):
    table = (
        example(name).head(60).assign(**{column: np.resize(values, 60) for column, values in cells.items()})
    )
    with pytest.raises((cleartree.DataError, cleartree.OptionError), match=message):
        fit(name, table, **options)


@pytest.mark.parametrize(
    ("name", "column"), [("claims", "claims"), ("relapse", "relapsed"), ("trial", "arm")]
)
def test_later_rows_with_no_event_or_one_arm_are_scored_as_far_as_they_can_be(name, column):
    table = example(name)
    for rows in (table[table[column] == table[column].min()], table.head(1)):
        evaluation = fitted(name).model.evaluate(rows)
        assert "nan" not in str(evaluation) and json.dumps(evaluation.to_dict(), allow_nan=False)
        assert not all(metric.is_known for metric in evaluation.metrics.values())


@pytest.mark.parametrize("name", ["relapse", "trial", "recovery"])
def test_a_table_that_must_stream_is_refused(name, tmp_path, monkeypatch):
    monkeypatch.setattr("cleartree.data.rows._SMALL_BYTES", 0)
    pd.concat([example(name)] * 100).to_csv(path := tmp_path / "table.csv", index=False)
    with pytest.raises(cleartree.OptionError, match="needs all rows in memory at once"):
        fit(name, path, memory_limit="1MB")


@pytest.mark.parametrize(
    ("name", "outcome"), [("claims", "survival"), ("relapse", ""), ("trial", "rate"), ("recovery", "several")]
)
def test_a_file_whose_target_does_not_suit_its_outcome_is_refused(name, outcome, tmp_path):
    fitted(name).model.save(path := tmp_path / "model.json")
    document = json.loads(path.read_bytes())
    document["schema"]["target"]["outcome"] = outcome
    write_sealed(path, document)
    with pytest.raises(cleartree.DataError, match="is damaged: its target"):
        cleartree.load(path)


@pytest.mark.parametrize("target", ["profit", ["profit", "cost"]])
def test_a_means_interval_stops_at_zero_only_if_no_amount_is_negative(target, tmp_path):
    table = pd.DataFrame({"x": np.repeat([0, 1], 4), "profit": [-9.5, 10.5, -9.5, 10.5, 40, 50, 40, 50.5]})
    table["cost"] = [0, 0, 0, 20, 40, 50, 40, 50.5]
    options = {"features": "x", "task": "regression", **UNPRUNED}
    cleartree.fit(table, target, **options).model.save(tmp_path / "model.json")
    # Both are the mean plus or minus 3.182 standard errors.
    assert "(-17.9 to 18.9)" in str(cleartree.load(tmp_path / "model.json").rules())
    assert "(0.0 to 20.9)" in str(cleartree.fit(table, "cost", **options).model.rules())


@every_outcome
def test_what_a_model_says_survives_pickling_and_compares_by_its_figures(name):
    model, data = fitted(name).model, example(name)
    row, split, leaf = (
        model.explain(data[:1]),
        model.explain_split(0),
        model.explain_split(model.rules()[0].leaf),
    )
    for found in (row, split, leaf, model.profile(data), model.drift(data), model.evaluate(data)):
        copy = pickle.loads(pickle.dumps(found))
        assert (str(copy), json.dumps(copy.to_dict())) == (str(found), json.dumps(found.to_dict()))
    elsewhere = data[model.apply(data) != row.leaf][:1]
    assert row == model.explain(data[:1]) != model.explain(elsewhere)
    assert len({split, leaf, model.explain_split(0), model.explain_split(leaf.node)}) == 2
