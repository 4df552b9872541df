"""Candidates against an exhaustive search, and against a stump on the node's rows."""

import json
from itertools import combinations

import numpy as np
import pytest

import cleartree
from tests.draft.tables import COLUMNS, FEATURES, OUTCOMES, loans, rows_at

TABLE = loans()


def ways_to_split(column):
    """Every mask of a left branch, with missing values on either side."""
    known, missing = column.dropna().unique(), column.isna().to_numpy()
    if column.name == "size":
        sides = [column.isin(["S", "M", "L"][:count]) for count in (1, 2, 3)]
    elif column.name in ("home", "region", "insured"):
        sides = [column.isin(group) for count in range(len(known)) for group in combinations(known, count)]
    else:
        sides = [column <= value for value in known]
    masks = [side.to_numpy() | extra for side in sides for extra in (False, missing)]
    return [mask for mask in masks if 0 < mask.sum() < len(mask)]


def gain(left, outcome, weight):
    """The fall in variance, which for a column of each class is the fall in Gini impurity."""

    def spread(rows):
        mean = np.average(outcome[rows], axis=0, weights=weight[rows])
        return (weight[rows] @ (outcome[rows] - mean) ** 2).sum()

    return (spread(left | ~left) - spread(left) - spread(~left)) / weight.sum()


@pytest.mark.parametrize("target", ["default", "loss"])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_candidate_is_the_best_of_all_splits(target, weighted):
    draft = cleartree.Draft(TABLE, target, weight="weight" if weighted else None, test_size=0, **COLUMNS)
    young, _ = draft.split(0, "age", at=35)
    rows = TABLE[TABLE.age <= 35]
    outcome = rows[["loss"]].to_numpy() if target == "loss" else rows[[target]].to_numpy() == ["no", "yes"]
    weight = rows.weight.to_numpy() if weighted else np.ones(len(rows))
    best = {name: max(gain(left, outcome, weight) for left in ways_to_split(rows[name])) for name in FEATURES}
    found = draft.candidates(young)
    assert {each.column: each.gain for each in found} == pytest.approx(best)
    assert [each.column for each in found] == sorted(best, key=best.get, reverse=True)

    along = draft.candidates(young, "age")
    assert [cut.at for cut in along] == sorted(rows.age.unique())[:-1]
    for cut in along:
        left = (rows.age <= cut.at).to_numpy()
        assert cut.gain == pytest.approx(gain(left, outcome, weight))
        assert cut.rows == (left.sum(), (~left).sum())


@pytest.mark.parametrize(
    "name", [name for name in OUTCOMES if name not in ("monotonic", "groups and a goal", "an effect")]
)
def test_candidates_are_stumps_on_the_rows_of_the_node(name):
    options = {**COLUMNS, **OUTCOMES[name], "test_size": 0, "prune": "none", "level_guard": False}
    draft = cleartree.Draft(TABLE, **options)
    _, node = draft.split(0, "size", at="S")
    rows, found = TABLE[rows_at(draft, TABLE, node)], draft.candidates(node)
    assert len(found) == len(FEATURES)
    for each in found[:4]:
        stump = cleartree.fit(rows, **options, max_depth=1, first_split=each.column).model
        assert sorted(each.rows) == sorted(leaf.rows for leaf in stump.nodes()[1:])
        draft.split(node, each.column, each.at, missing=each.missing, others=each.others)
        pairs = set(zip(draft.model.apply(rows), stump.apply(rows), strict=True))
        assert len(pairs) == 2


def test_the_best_candidate_for_an_effect_is_the_stump():
    """Only at the root, because a fit deals its own rows into those that choose and those that estimate."""
    table = loans(1200).eval("loss = loss + 6 * (arm == 'treated') * (age > 45)")
    options = {**COLUMNS, **OUTCOMES["an effect"], "test_size": 0, "prune": "none"}
    draft = cleartree.Draft(table, **options)
    draft.split(0, draft.candidates(0)[0].column)
    np.testing.assert_array_equal(
        draft.model.predict(table), cleartree.fit(table, **options, max_depth=1).model.predict(table)
    )
    assert "age" in str(draft)


def test_children_have_their_sizes_and_values():
    best = cleartree.Draft(TABLE, "loss", features="age", test_size=0).candidates(0)[0]
    children = TABLE.groupby(TABLE.age > best.at).loss
    assert best.rows == tuple(children.size())
    assert best.values == pytest.approx(tuple(children.mean()))


@pytest.mark.parametrize("column", FEATURES)
def test_the_peak_along_a_column_is_its_candidate(column):
    draft = cleartree.Draft(TABLE.dropna(), "default", test_size=0, **COLUMNS)
    candidate = next(each for each in draft.candidates(0) if each.column == column)
    peak = max(draft.candidates(0, column), key=lambda cut: cut.gain)
    assert peak.gain == pytest.approx(candidate.gain)
    draft.split(0, column, peak.at)
    assert sorted(leaf.rows for leaf in draft.model.nodes()[1:]) == sorted(peak.rows)


def test_candidates_keep_to_the_limits_that_were_asked_for():
    draft = cleartree.Draft(TABLE, "loss", min_samples_leaf=60, test_size=0, **COLUMNS)
    assert min(min(each.rows) for each in [*draft.candidates(0), *draft.candidates(0, "income")]) >= 60
    leaf, _ = draft.split(0, "age", at=30)
    assert not draft.candidates(leaf) and "No column divides" in str(draft.candidates(leaf))


def test_cuts_and_levels_share_a_typed_column_as_json():
    candidates = cleartree.Draft(TABLE, "loss", features=FEATURES, test_size=0).candidates(0)
    for columns in (candidates.to_arrow().to_pydict(), candidates.to_polars().to_dict(as_series=False)):
        assert [*map(json.loads, columns["at"])] == [each.at for each in candidates]
        assert columns["gain"] == [each.gain for each in candidates]
