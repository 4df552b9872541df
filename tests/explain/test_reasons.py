from itertools import product

import numpy as np
import pytest

from cleartree.data.rows import Rows
from cleartree.explain.reasons import RowExplanation
from cleartree.tree.column import MISSING, UNSEEN, Column
from tests.explain.literal import meets
from tests.trees import COLUMNS, chain_tree, random_rows, random_tree, raw_table, slow_leaves, tree_of


def every_distinct_row(tree):
    """One row for each combination of the stretches that the tree can tell apart."""
    choices = []
    for feature, column in enumerate(tree.schema.features):
        cuts = tree.nodes.threshold[(tree.nodes.feature == feature) & np.isfinite(tree.nodes.threshold)]
        levels = [MISSING, UNSEEN, *range(len(column.levels))]
        choices.append(levels if column.has_levels else [np.nan, 1e9, *cuts])
    columns = zip(tree.schema.features, zip(*product(*choices), strict=True), strict=True)
    return [np.array(values, np.int32 if column.has_levels else float) for column, values in columns]


@pytest.mark.parametrize("seed", range(9))
def test_no_change_of_fewer_columns_gives_another_answer(seed):
    tree = random_tree(seed, classes=(0, 2, 3)[seed % 3], columns=[COLUMNS[at] for at in (0, 1, 4, 8)])
    rows, grid = random_rows(tree, 15, seed), every_distinct_row(tree)
    for at in range(len(rows)):
        row = rows.take([at]).features
        found = RowExplanation(tree, row)
        assert found.leaf == slow_leaves(tree, row)[0] and found.prediction == tree.predictions[found.leaf]
        assert found.base + sum(step.change for step in found.steps) == pytest.approx(found.value)

        answers = {}
        for changed in product([False, True], repeat=4):
            columns = [
                g if free else np.full(len(g), x[0]) for g, x, free in zip(grid, row, changed, strict=True)
            ]
            answers[changed] = set(tree.apply(columns, len(grid[0])).tolist())
        fewest = min(
            sum(changed)
            for changed, leaves in answers.items()
            if any(tree.predictions[leaf] != found.prediction for leaf in leaves)
        )
        other = found.alternative
        names = [change.column for change in other.changes]
        assert len(names) == fewest and other.prediction != found.prediction
        assert other.leaf in answers[tuple(column.name in names for column in tree.schema.features)]
        raw = {name: cells[0] for name, cells in raw_table(tree, row).items()}
        assert not any(meets(change.condition, raw, tree.schema.features) for change in other.changes)


@pytest.mark.parametrize(("age", "needs"), [(33.0, "age <= 30"), (44.0, "age > 45")])
def test_the_nearer_threshold_is_offered(age, needs):
    splits = {"": {"feature": 0, "threshold": 30}, "R": {"feature": 0, "threshold": 45}}
    tree = tree_of([Column("age")], Rows([np.array([20.0, 40, 60])], np.array([0, 1, 0])), splits)
    found = RowExplanation(tree, np.array([[age]]))
    assert [(step.cell, step.condition) for step in found.steps] == [
        (f"{age:g}", c) for c in ("age > 30", "age <= 45")
    ]
    assert [step.value for step in found.steps] == [0.5, 1]
    assert f"{needs} (it is now {age:g})" in str(found) and "+16.7" in str(found)
    assert found.to_dict()["alternative"]["changes"][0]["condition"] == needs


def test_a_lone_leaf_has_no_other_answer():
    tree = random_tree(leaves=1)
    found = RowExplanation(tree, [None] * len(COLUMNS))
    assert (found.leaf, found.steps, found.alternative) == (0, (), None) and "No change" in str(found)


def test_a_deep_path_is_explained():
    found = RowExplanation(chain_tree(2000), [np.array([2000.0])])
    assert len(found.steps) == 2000 and found.alternative.changes[0].condition == "1998.5 < x <= 1999.5"
