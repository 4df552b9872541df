"""Targets, codebooks and leaks, where real analyses go wrong in silence."""

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree import DataError
from tests.workflow.tables import EXACT, column_of, cycled, noise, said, write

CODEBOOK = {
    "column": ["PRIOR"] * 4 + ["SUB"] * 3,
    "code": [0, 1, 5, -9, 2, 5, -9],
    "label": ["None", "One", "Five, or more", "Missing", "Alcohol", "Heroin", "Missing"],
    "description": [""] * 4 + ["Primary substance", "", ""],
    "source": ["survey"] * 7,
}


@pytest.fixture
def admissions(tmp_path):
    random = np.random.default_rng(0)
    substance = random.choice([2, 5, 7, -9], 400)
    prior = np.where(random.random(400) < np.where(substance == 5, 0.9, 0.2), random.choice([1, 5], 400), 0)
    prior[:30] = -9
    table = write(tmp_path / "admissions.csv", {"SUB": substance, "AGE": noise(400), "PRIOR": prior})
    return table, write(tmp_path / "codebook.csv", CODEBOOK), prior


def test_a_missing_code_is_neither_a_class_nor_a_level(admissions):
    table, codebook, prior = admissions
    result = cleartree.fit(table, "prior", negative=0, na=-9, codebook=codebook, test_size=0)
    assert result.rows == {"train": 370, "test": 0, "skipped": 30}
    assert result.model._tree.nodes.counts[0].tolist() == [np.sum(prior == 0), np.sum(prior > 0)]
    assert column_of(result, "SUB").level_names == ("Alcohol", "Heroin", "7")
    assert said(result, "no label", "'SUB' (7)") and said(result, "Skipped 30 rows")
    assert "Primary substance" in str(result) and "Heroin" in str(result)
    assert result.model.predict({"SUB": [5, 2], "AGE": [0, 0]}).tolist() == ["not 0", "0"]


def test_a_missing_code_that_would_be_positive_stops_the_job(admissions):
    with pytest.raises(cleartree.DataError, match=r"-9.*na="):
        cleartree.fit(admissions[0], "PRIOR", negative=0, **EXACT)


@pytest.mark.parametrize(
    "sides",
    [
        {"positive": [1, 5]},
        {"positive": "1,5"},
        {"positive": "one,Five, or more"},
        {"negative": "None"},
        {"negative": 0.0, "positive": ["1", "Five, or more"]},
    ],
)
def test_sides_take_codes_or_labels(admissions, sides):
    table, codebook, _ = admissions
    target = cleartree.fit(
        table, "PRIOR", na=-9, codebook=codebook, **sides, **EXACT
    ).model._tree.schema.target
    assert [side == target.positive for side in target.class_of_level] == [False, True, True]


def test_values_on_neither_side_are_skipped(admissions):
    table, _, prior = admissions
    result = cleartree.fit(table, "PRIOR", negative=0, positive=5, **EXACT)
    assert result.model.classes == [0, 5] and result.rows["skipped"] == np.isin(prior, [1, -9]).sum()


@pytest.mark.parametrize(
    ("codebook", "message"),
    [
        (
            {"column": ["SUB", "SUB"], "code": [2, 2], "label": ["Alcohol", "Cocaine"]},
            "code 2 of 'SUB' two labels",
        ),
        ({"column": ["SEX"], "code": [2], "label": ["Female"]}, "matches no column"),
        ({"column": ["SUB"], "code": [2]}, "column, code and label"),
    ],
)
def test_the_wrong_codebook_is_refused(admissions, codebook, message):
    with pytest.raises(DataError, match=message):
        cleartree.fit(admissions[0], "PRIOR", codebook=pd.DataFrame(codebook))


def test_a_statistical_file_brings_its_labels(tmp_path):
    import pyreadstat

    frame = pd.DataFrame(
        {"sex": cycled([1, 2, 2]), "age": [99, *(noise()[1:] * 9 + 40).round()], "y": cycled([0, 1])}
    )
    labels = {"sex": {1: "Male", 2: "Female"}, "age": {99: "Refused"}, "y": {0: "Well", 1: "Ill"}}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    result = cleartree.fit(tmp_path / "t.sav", "y", positive="ill", **EXACT)
    assert result.columns == {"sex": "categorical", "age": "numeric"} and result.model.positive == 1
    assert column_of(result, "sex").labels == ("Male", "Female")


@pytest.mark.parametrize(
    ("cells", "classes", "positive"),
    [
        (["no", "yes", "yes"], ["no", "yes"], "yes"),
        (["False", "True", "True"], ["False", "True"], "True"),
        (["1.0", "0", "1"], [0, 1], 1),
        (["well", "ill", "well"], ["ill", "well"], "ill"),
        (["10", "9", "2"], [2, 9, 10], None),
        (noise(), [], None),
        (range(40), [], None),
    ],
)
def test_classes_are_sorted_and_keep_their_type(tmp_path, cells, classes, positive):
    model = cleartree.fit(
        write(tmp_path / "t.csv", {"x": noise(seed=3), "y": cycled(cells)}), "y", **EXACT
    ).model
    assert (repr(model.classes), model.positive) == (repr(classes), positive)


def test_one_class_gives_one_leaf_and_a_notice():
    result = cleartree.fit(pd.DataFrame({"x": noise(), "y": "well"}), "y")
    assert result.model.n_leaves == 1 and said(result, "one class") and "well" in str(result)


def test_a_leak_behind_merged_classes_is_left_out_until_it_is_named():
    prior = np.array(cycled(range(6)))
    frame = pd.DataFrame({"chronic": prior == 5, "x": noise(), "prior": prior})
    result = cleartree.fit(frame, "prior", negative=0)
    assert result.columns["chronic"] == "ignored" and said(result, "leak", "'chronic'")
    assert (
        cleartree.fit(frame, "prior", negative=0, features=["chronic", "x"]).columns["chronic"] != "ignored"
    )
    assert cleartree.fit(frame, "prior").columns["chronic"] != "ignored"


@pytest.mark.parametrize(
    ("target", "leak"),
    [
        (cycled(["a", "b", "c"], 240), cycled([7.5, 1.5, 2.5], 240)),
        (noise(240), np.exp(-noise(240))),
        (cycled([0, 1], 240), cycled(["x", None], 240)),
    ],
)
def test_a_restated_target_is_left_out_but_never_the_only_column(target, leak):
    frame = pd.DataFrame({"leak": leak, "x": noise(240, seed=2), "y": target})
    assert cleartree.fit(frame, "y").columns["leak"] == "ignored"
    assert cleartree.fit(frame, "y", drop="x").columns["leak"] != "ignored"
    assert cleartree.fit(frame[:9], "y").columns["leak"] != "ignored"


def test_a_column_that_nearly_gives_the_target_away_stays_with_a_warning():
    frame = pd.DataFrame(
        {"boat": cycled(["A", None, "B", None], 400), "x": noise(400), "y": cycled([1, 0], 400)}
    )
    frame.loc[:19, "boat"] = None
    result = cleartree.fit(frame, "y")
    assert result.columns["boat"] == "categorical" and said(result, "'boat'", "leak")


def test_states_that_do_not_report_and_states_that_report_one_answer_are_pointed_out():
    state = np.array(cycled(["AZ", "GA", "NY", "OH", "TX"], 1000))
    answer = np.where(state == "GA", None, np.where((state == "AZ") | (noise(1000) > 0), "first", "repeat"))
    result = cleartree.fit(pd.DataFrame({"state": state, "x": noise(1000, 1), "y": answer}), "y")
    assert said(result, "gather", "'state' is 'GA'", "200 rows") and said(result, "pure", "'AZ'")


def test_rows_missing_at_random_raise_no_alarm():
    frame = pd.DataFrame(
        {"state": cycled("ABCDE", 1000), "y": np.where(noise(1000) > 1, None, noise(1000, 1) > 0)}
    )
    result = cleartree.fit(frame, "y")
    assert said(result, "Skipped") and not said(result, "gather") and not said(result, "pure")
