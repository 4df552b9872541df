"""ID3 and C4.5's gain ratio, against the textbook and against trying everything."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import cleartree

GOLF = Path(__file__).parents[2] / "examples" / "golf.csv"


def test_the_golf_table_gives_the_textbooks_tree():
    model = cleartree.fit(GOLF, "play", algorithm="id3").model
    root = model.explain_split(0)
    gains = {root.column: root.gain} | {each.column: each.gain for each in root.runners_up}
    assert gains == pytest.approx(
        {"outlook": 0.247, "humidity": 0.152, "wind": 0.048, "temperature": 0.029}, abs=5e-4
    )
    assert (model.n_leaves, model.depth, len(root.branches)) == (5, 2, 3)
    assert set(model.predict_proba(GOLF).ravel()) == {0, 1}
    assert "= 0.1564" in str(
        cleartree.fit(GOLF, "play", algorithm="id3", criterion="gain_ratio").model.explain_split(0)
    )


def gain_and_ratio(rows, branch):
    table = pd.crosstab(branch, rows.y, rows.w, aggfunc="sum").fillna(0).to_numpy()
    sizes = table.sum(axis=1)
    gain = entropy(table.sum(axis=0), base=2) - sizes @ entropy(table, base=2, axis=1) / sizes.sum()
    return gain, gain / entropy(sizes, base=2)


@pytest.mark.parametrize("criterion", ["entropy", "gain_ratio"])
def test_each_question_is_the_best_of_all(criterion):
    random = np.random.default_rng(3)
    table = pd.DataFrame(
        {
            name: random.choice(list("pqrstuv")[:count], 150)
            for name, count in {"a": 7, "b": 3, "c": 2}.items()
        }
    )
    table["x"] = np.where(random.random(150) < 0.1, np.nan, random.integers(0, 6, 150) / 2)
    table["y"] = np.where((table.x > 1) ^ (table.a < "r") ^ (random.random(150) < 0.2), "yes", "no")
    table["w"], table.loc[::11, "b"] = random.uniform(1, 3, 150), None
    options = {"criterion": criterion, "weight": "w", "test_size": 0, "max_depth": 2}
    model = cleartree.fit(table, "y", algorithm="id3", **options).model
    nodes, leaves = model._tree.nodes, model.apply(table)
    assert len(nodes.questions) > 2
    for node in nodes.questions.tolist():
        rows, split = table[nodes.in_subtree(node, leaves)], model.explain_split(node)
        ways = {name: [rows[name].fillna("?")] for name in "abc"}
        ways["x"] = [np.sign(rows.x - cut).fillna(0) for cut in np.unique(rows.x.dropna())[1:] - 0.1]
        scores = {
            name: max(gain_and_ratio(rows, way) for way in each)
            for name, each in ways.items()
            if each and each[0].nunique() > 1
        }
        average = np.mean([gain for gain, _ in scores.values()])
        merits = {
            name: ratio if criterion == "gain_ratio" else gain
            for name, (gain, ratio) in scores.items()
            if gain >= average - 1e-12
        }
        assert split.gain == pytest.approx(scores[split.column][0])
        assert merits[split.column] == pytest.approx(max(merits.values()))


def test_a_question_that_gains_nothing_is_still_asked():
    table = pd.DataFrame({"a": list("ppqq"), "b": list("pqpq"), "y": list("nyyn")})
    assert cleartree.fit(table, "y", algorithm="id3", test_size=0).model.n_leaves == 4


def test_an_amount_is_refused():
    table = pd.DataFrame({"a": list("ppqq"), "y": [0.5, 1.5, 2.5, 4.5]})
    with pytest.raises(cleartree.OptionError, match="not an amount"):
        cleartree.fit(table, "y", algorithm="id3")
