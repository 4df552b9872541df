import math
import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cleartree
from cleartree.data.rows import Rows
from cleartree.explain.questions import Wording
from cleartree.explain.rules import MergedRules, Rules
from cleartree.tree.column import Column
from cleartree.tree.fitted import Decision
from cleartree.tree.nodes import HIDDEN
from cleartree.validation.scoring import with_test_rows
from tests import matrix
from tests.explain.literal import meets
from tests.rounds import first_quick
from tests.trees import COLUMNS, chain_tree, random_rows, random_tree_with_rows, raw_table, tree_of
from tests.validation.making import whole

TRICKY = (
    "missing",
    "unseen",
    "not red",
    "a or b",
    "c and d",
    "",
    " x",
    "<= 5",
    "e or missing",
    "(f)",
    '"g"',
    "{",
)
TRICKY_COLUMNS = (
    *COLUMNS[:2],
    Column("drink and drive", "categorical", "text", TRICKY),
    Column("it is", "ordinal", "text", TRICKY),
    Column("days in care", "categorical", "text", tuple(f"level {n}" for n in range(20))),
)


def rules(tree, **options):
    return Rules(Wording(tree, **options))


def leaves_by_reading(tree, features, **options):
    table, printed = raw_table(tree, features), rules(tree, **options)
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    return [[rule.leaf for rule in printed if meets(rule.rule, row, tree.schema.features)] for row in rows]


@pytest.mark.parametrize("seed", first_quick(range(24), 12))
def test_printed_rules_applied_literally_give_the_leaf_of_apply(seed):
    options = [{}, {"awkward": True}, {"columns": TRICKY_COLUMNS}][seed % 3]
    tree, train = random_tree_with_rows(seed, leaves=14, weighted=seed % 2, **options)
    train = train.take(np.arange(100))
    assert leaves_by_reading(tree, train.features) == [[leaf] for leaf in tree.apply(train.features, 100)]

    new = random_rows(tree, 100, seed).features
    expected = [[leaf] for leaf in tree.apply(new, 100)]
    assert leaves_by_reading(tree, new, exhaustive=True) == expected
    assert all(read in ([], leaf) for read, leaf in zip(leaves_by_reading(tree, new), expected, strict=True))


def test_conditions_on_one_column_merge():
    age = np.array([20.0, 40, 60, np.nan])
    splits = {"": {"feature": 0, "threshold": 30}, "R": {"feature": 0, "threshold": 45, "missing_left": True}}
    tree = tree_of([Column("age")], Rows([age], np.array([1.0, 3, 2, 3])), splits, ())
    assert [rule.rule for rule in rules(tree)] == ["30 < age <= 45 or missing", "age > 45", "age <= 30"]


def test_the_middle_of_an_order_is_named_alone():
    size = Column("size", "ordinal", "text", ("S", "M", "L"))
    rows = Rows([np.repeat([0, 1, 2], 20)], np.repeat([1.0, 2, 50], 20))
    splits = {
        "": {"feature": 0, "levels": [2], "others_left": True, "missing_left": True},
        "L": {"feature": 0, "levels": [0]},
    }
    found = rules(tree_of([size], rows, splits, ()))
    assert [str(rule) for rule in found] == [
        f"if size is {s} then {y}.0" for s, y in zip("LMS", (50, 2, 1), strict=True)
    ]


def test_shares_intervals_and_lift_agree_with_the_rows():
    tree, train = random_tree_with_rows(3)
    leaves, found = tree.apply(train.features, len(train)), rules(tree)
    assert [rule.value for rule in found] == sorted(tree.nodes.value[tree.nodes.leaves, 1], reverse=True)
    for rule in found:
        target = train.target[leaves == rule.leaf]
        interval = stats.binomtest(target.sum(), len(target)).proportion_ci(method="wilson")
        assert (rule.rows, rule.test_rows) == (len(target), None)
        assert (rule.share, rule.observed, rule.lift, rule.low, rule.high) == pytest.approx(
            (len(target) / len(train), target.mean(), target.mean() / train.target.mean(), *interval)
        )


def test_a_mean_has_students_interval():
    tree, train = random_tree_with_rows(3, classes=0, leaves=5)
    leaves = tree.apply(train.features, len(train))
    for rule in rules(tree):
        interval = stats.ttest_1samp(train.target[leaves == rule.leaf], 0).confidence_interval()
        assert (rule.low, rule.high) == pytest.approx(tuple(interval), rel=1e-3, nan_ok=True)


def test_hidden_test_counts_stay_hidden():
    x = np.arange(6.0)
    splits = {"": {"feature": 0, "threshold": 1.5}, "R": {"feature": 0, "threshold": 3.5}}
    tree = tree_of([Column("x")], Rows([x], np.array([0, 0, 0, 1, 1, 1])), splits)
    counts = np.array([[60, 40], [30, 10], [30, 30], [HIDDEN, HIDDEN], [27, HIDDEN]])
    nodes = replace(tree.nodes, test_rows=np.array([100, 40, 60, 31, HIDDEN]), test_counts=counts)
    nodes = replace(nodes, test_observed=np.full(counts.shape, np.nan))
    found = rules(replace(tree, nodes=nodes, training=replace(tree.training, min_cell=5)))
    no_rows, no_counts, shown = found
    assert (shown.test_rows, shown.test_share, shown.test_observed, shown.test_lift) == (40, 0.4, 0.25, 0.625)
    assert (
        no_counts.test_rows == 31 and math.isnan(no_counts.test_observed) and math.isnan(no_counts.test_low)
    )
    assert no_rows.test_rows is None and math.isnan(no_rows.test_share)
    assert "test  hidden" in str(found) and "31 rows (31.0%): classes hidden" in str(found)
    assert "-1" not in str(found) + str(found._table())


@pytest.mark.parametrize("classes", [0, 2, 5])
def test_rules_become_data_frames(classes):
    found = rules(random_tree_with_rows(1, classes=classes)[0])
    for frame in (pd.DataFrame(found), found.to_pandas(), found.to_polars(), found.to_arrow().to_pandas()):
        assert list(frame.columns[:17]) == list(found.to_dict())[:17]
        assert list(frame["rule"]) == [rule.rule for rule in found]
        assert list(frame["prediction"]) == [rule.prediction for rule in found]


@pytest.mark.parametrize("classes", [3, 9])
def test_a_rule_gives_every_class_its_share_and_interval(classes):
    tree, train = random_tree_with_rows(1, classes=classes, leaves=6)
    test = random_rows(tree, 300, 1, edges=False)
    found = rules(with_test_rows(tree, whole(test)))
    frame, blocks = found.to_pandas(), str(found).split("\n\n")
    for prefix, rows in (("", train), ("test_", test)):
        leaves = tree.apply(rows.features, len(rows))
        for (at, rule), (place, name) in product(enumerate(found), enumerate(tree.schema.target.classes)):
            if len(own := rows.target[leaves == rule.leaf]):
                hits = stats.binomtest(int((own == place).sum()), len(own))
                wanted = [hits.statistic, *hits.proportion_ci(method="wilson")]
                figures = [frame[f"{prefix}{field}_{name}"][at] for field in ("observed", "low", "high")]
                assert figures == pytest.approx(wanted, abs=1e-4)
                assert not hits.k or f"{hits.statistic:.1%} {name} ({figures[1]:.1%} to" in blocks[at]


def test_a_rule_gives_evidence_for_every_target():
    x = np.arange(600) % 2
    table = {"x": x, "a": 10.0 * x + np.arange(600) % 3, "b": -100.0 * x + np.arange(600) % 5}
    found = cleartree.fit(table, ["a", "b"], task="regression", max_depth=1, test_size=0).model.rules()
    assert found.to_dict()["observed_a"] == [11, 1] and found.to_dict()["observed_b"] == [-98, 2]
    assert re.search(r"a: mean 11\.0+ \(.*\n +b: mean -98\.0+ \(", str(found))


def test_a_leaf_gives_the_range_that_predict_interval_does():
    x = np.arange(800) % 2
    model = cleartree.fit({"x": x, "y": 1000 + 500 * x + np.arange(800) % 201}, "y", max_depth=1).model
    [(low, high)] = model.predict_interval({"x": [1]}, 0.9)
    assert 1500 < low < 1520 and 1680 < high < 1700
    for shown in (model.rules(), model.explain({"x": 1}), model.explain_split(2), model._repr_svg_()):
        assert f"{low:,.0f} to {high:,.0f}" in str(shown)


def test_a_deep_tree_has_short_rules():
    assert {rule.rule for rule in rules(chain_tree(2000))} >= {
        "x <= 0.5",
        "1500.5 < x <= 1501.5",
        "x > 1999.5",
    }


@pytest.mark.parametrize("seed", range(12))
def test_merged_rules_applied_literally_give_the_answer_of_predict(seed):
    tree, _ = random_tree_with_rows(seed, classes=2 + seed % 2, leaves=14)
    features, merged = random_rows(tree, 60, seed).features, MergedRules(Wording(tree, exhaustive=True))
    table = raw_table(tree, features)
    # Two ways are joined by an "or" between brackets, which no condition has.
    ways = {r.prediction: r.rule[1:-1].split(") or (") if ") or (" in r.rule else [r.rule] for r in merged}
    for *cells, expected in zip(*table.values(), tree.predictions[tree.apply(features, 60)], strict=True):
        row = dict(zip(table, cells, strict=True))
        met = [
            answer for answer in ways if any(meets(way, row, tree.schema.features) for way in ways[answer])
        ]
        assert met == [expected]
    assert sorted(leaf for rule in merged for leaf in rule.leaves) == tree.nodes.leaves.tolist()


def test_merged_rules_drop_conditions_that_decide_nothing():
    a, b = np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 0, 1])
    splits = {"": {"feature": 0, "threshold": 0.5}, "L": {"feature": 1, "threshold": 0.5}}
    tree = tree_of([Column("a"), Column("b")], Rows([a, b], np.array([0, 1, 1, 1])), splits)
    assert [str(rule) for rule in MergedRules(Wording(tree))] == [
        "if (a > 0.5) or (b > 0.5) then yes",
        "if a <= 0.5 and b <= 0.5 then no",
    ]


def test_a_long_list_is_printed_once():
    places = Column("place", "categorical", "text", tuple(f"Place number {n}" for n in range(20)))
    rows = Rows([np.arange(40) % 20, np.arange(40.0)], np.arange(40) % 2)
    cut = {"feature": 1, "threshold": 19.5}
    found = rules(
        tree_of([places, Column("x")], rows, {"": {"feature": 0, "levels": range(6)}, "L": cut, "R": cut})
    )
    assert (
        str(found).count("Place number 3") == 1
        and len(re.findall(r"place (not )?in list 1", str(found))) == 4
    )
    assert all("Place number 3" in rule.rule for rule in found)


def test_a_prediction_that_is_not_the_leafs_own_says_why():
    tree = tree_of([Column("x")], Rows([np.zeros(4)], np.array([0, 0, 0, 1])), {})
    smoothed = replace(tree.nodes, value=np.array([[0.4, 0.6]]))
    text = " ".join(
        str(rules(replace(tree, nodes=smoothed, training=replace(tree.training, smoothing=5)))).split()
    )
    assert (
        "60.0% chance (smoothed from 25.0%; not no, its commonest class, because chances are smoothed)"
        in text
    )
    assert "because of the cutoff" in " ".join(
        str(rules(replace(tree, decision=Decision("cutoff", 0.2, 0.2)))).split()
    )
    assert "because" not in str(rules(tree))


def test_a_notebook_shows_an_escaped_table():
    html = rules(random_tree_with_rows(1, awkward=True, leaves=30)[0])._repr_html_()
    assert html.count("<tr>") == 31 and "<b>" not in html


@pytest.mark.filterwarnings("ignore:Missing values")
@pytest.mark.parametrize("seed", range(2))
def test_an_effects_rules_say_where_a_missing_value_goes_unless_it_follows_the_most_rows(seed):
    """Only some of its rows choose the splits, and their larger branch need not be that of all."""
    table = matrix.table(seed)
    options = {"treatment": "arm", "features": ["age"], "max_depth": 1, "prune": "none", "test_size": 0.2}
    model = cleartree.fit(table, "pressure", **options).model
    [leaf] = model.apply(table.head(1).assign(age=np.nan))
    told = [rule.leaf for rule in model.rules() if "or missing" in rule.rule]
    assert [leaf] == (told or [max(model.rules(), key=lambda rule: rule.rows).leaf])


@pytest.mark.filterwarnings("ignore::cleartree.DataWarning")
@pytest.mark.parametrize(("cells", "stray"), [([1.5, 2.5], np.nan), (["a", "b"], None), (["a", "b"], "c")])
def test_between_equal_branches_the_note_says_where_a_stray_value_goes(cells, stray):
    table = pd.DataFrame({"x": cells * 10, "y": ["no", "yes"] * 10})
    model = cleartree.fit(table, "y", test_size=0, prune="none").model
    assert model.rules().notes[-1].endswith("in a tie the one with the higher number.")
    assert not any(" or " in rule.rule for rule in model.rules())
    assert model.apply(pd.DataFrame({"x": [cells[0], stray]}))[1] == 2
