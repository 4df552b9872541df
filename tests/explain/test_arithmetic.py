import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import cleartree
from cleartree import DataError
from cleartree.data.rows import Rows
from cleartree.explain.importance import importance
from cleartree.explain.nodes import RunnerUp, SplitExplanation, node_table
from cleartree.tree.column import Column
from cleartree.tree.nodes import LEAF, Stop
from tests.trees import random_tree, tree_of


def falls():
    x, fell = np.repeat([1.0, 2.0], [10, 15]), np.repeat([1, 0, 1, 0], [5, 5, 1, 14])
    return tree_of([Column("x"), Column("age")], Rows([x, x], fell), {"": {"feature": 0, "threshold": 1.5}})


def test_the_textbook_split_is_worked_through():
    found = SplitExplanation(falls(), 0)
    assert (found.impurity, found.left_impurity, found.right_impurity) == pytest.approx(
        (0.3648, 0.5, 28 / 225)
    )
    assert (found.weighted_impurity, found.gain) == pytest.approx((0.2747, 0.0901), abs=5e-5)
    for line in (
        "25 rows: 6 yes (24%), 19 no (76%)",
        "Gini impurity = 1 − (6/25)² − (19/25)² = 0.3648",
        "10/25 × 0.5000 + 15/25 × 0.1244 = 0.2747",
        "Information gain: 0.3648 − 0.2747 = 0.0901",
    ):
        assert line in str(found)


@pytest.mark.parametrize("seed", range(6))
def test_every_printed_sum_is_true(seed, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    tree = random_tree(seed, classes=(0, 2, 4)[seed % 3], weighted=seed % 2)
    text = "\n".join(str(SplitExplanation(tree, node)) for node in range(len(tree.nodes)))
    sums = re.findall(r"[:=] ([-−×+²/()\d., ]+) = ([\d.,]+)$", text, re.MULTILINE)
    assert len(sums) >= 22
    for sum_, result in sums:
        value = eval(sum_.translate(str.maketrans({"−": "-", "×": "*", "²": "**2", ",": ""})))
        assert value == pytest.approx(float(result.replace(",", "")), abs=2e-4 if seed % 3 else 0.1)


def test_runners_up_and_stability_are_listed():
    tree = falls()
    nodes = replace(
        tree.nodes,
        rival_feature=np.array([[1, LEAF], [LEAF, LEAF], [LEAF, LEAF]]),
        rival_gain=np.array([[0.04, 0], [0, 0], [0, 0]]),
        stability=np.array([0.6, np.nan, np.nan]),
    )
    found = SplitExplanation(replace(tree, nodes=nodes), 0)
    assert found.runners_up == (RunnerUp("age", 0.04),)
    assert re.search(r"age +0\.0400", str(found)) and "60% chose the same column" in str(found)


def test_each_reason_to_stop_has_its_own_words():
    tree = falls()
    stopped = [replace(tree, nodes=replace(tree.nodes, stop=np.full(3, why, np.int8))) for why in Stop]
    found = [SplitExplanation(each, 1) for each in stopped]
    assert len({each.stop for each in found}) == len(Stop)
    assert "max_depth" in str(found[Stop.MAX_DEPTH]) and found[0].column is None


@pytest.mark.parametrize("node", [-1, 3, 1.5, "0"])
def test_an_unknown_node_is_refused(node):
    with pytest.raises(DataError, match="from 0 to 2"):
        SplitExplanation(falls(), node)


def test_the_node_table_holds_the_same_figures():
    table = node_table(falls())
    frame = table.to_polars()
    assert frame["condition"].to_list() == ["all rows", "x <= 1.5", "x > 1.5"]
    assert frame["counts"].to_list() == [[19, 6], [5, 5], [14, 1]]
    assert frame["parent"].to_list() == [None, 0, 0] and frame["threshold"].to_list() == [1.5, None, None]
    assert table[0].gain == pytest.approx(0.0901, abs=5e-5) and "0.3648" in str(table)


def with_rivals(tree, *gains):
    features, figures = np.full((3, 2), LEAF), np.zeros((3, 2))
    features[0], figures[0] = [1, 2], gains
    columns = (Column("x"), Column("age"), Column("town", "categorical", "text", tuple("ABCDEFGH")))
    nodes = replace(
        tree.nodes, rival_feature=features, rival_gain=figures, stability=np.array([1, np.nan, np.nan])
    )
    return replace(tree, nodes=nodes, schema=replace(tree.schema, features=columns))


def test_runners_up_are_sorted_and_the_level_guard_is_explained():
    found = SplitExplanation(with_rivals(falls(), 0.04, 0.2), 0)
    assert [rival.column for rival in found.runners_up] == ["town", "age"]
    assert re.search(r"town +0.2000\n +x +0.0901  ← chosen\n +age +0.0400", str(found))
    assert "town gains more, but a column with many levels" in str(found)


@pytest.mark.parametrize(
    ("columns", "why"), [(["town", "x"], "town gains as much, but"), (["x", "town"], "Equal gains go to")]
)
def test_a_tie_is_put_down_to_the_order_of_columns_only_if_the_first_won(columns, why):
    x = np.arange(120) % 12
    table = {"town": np.array([*"abcdef"])[x // 2], "x": x, "y": (x > 5) ^ (np.arange(120) < 24)}
    table = {name: table[name] for name in (*columns, "y")}
    found = cleartree.fit(table, "y", search="greedy", test_size=0, max_depth=1).model.explain_split(0)
    assert why in str(found) and found.to_dict()["column"] == "x"
    assert found.to_dict()["runners_up"] == [{"column": "town", "gain": pytest.approx(0.18)}]


def test_a_forced_split_claims_no_agreement():
    tree = with_rivals(falls(), 0.3, 0.2)
    tree = replace(tree, training=tree.training.with_notes(first_split="x"))
    for text in (str(SplitExplanation(tree, 0)), str(importance(tree).stability)):
        assert "forced" in text and "100%" not in text and "luck" not in text


def test_the_gain_ratio_is_worked_through():
    tree = falls()
    entropies = np.array([stats.entropy(counts, base=2) for counts in tree.nodes.counts])
    nodes, training = replace(tree.nodes, impurity=entropies), replace(tree.training, criterion="gain_ratio")
    text = str(SplitExplanation(replace(tree, nodes=nodes, training=training), 0))
    gain, information = entropies @ [1, -0.4, -0.6], stats.entropy([10, 15], base=2)
    assert f"Split information: −10/25 log₂(10/25) − 15/25 log₂(15/25) = {information:.4f}" in text
    assert f"Gain ratio: {gain:.4f} / {information:.4f} = {gain / information:.4f}" in text
