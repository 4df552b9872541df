"""A question with several branches is one thing, although it is stored as a chain of two-way splits."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree.learn.cost_complexity import impurity_risk
from cleartree.tree.question import chain_under
from tests import matrix

GOLF = Path(__file__).parents[2] / "examples" / "golf.csv"
pytestmark = pytest.mark.filterwarnings("ignore::cleartree.DataWarning")  # Of stray values and lost leaves.


def bushy(**options):
    options = {"features": matrix.FEATURES, "algorithm": "id3", "test_size": 0, "max_depth": 4, **options}
    return cleartree.fit(matrix.table(), "ill", **options).model


def branches_by_rule(model):
    splits = map(model.explain_split, model._tree.nodes.questions.tolist())
    return {split.rule: len(split.branches) for split in splits}


def test_a_question_made_by_hand_is_scored_and_counted_once(tmp_path):
    draft = cleartree.Draft(GOLF, "play", criterion="entropy", max_depth=2)
    draft.split(0, "outlook", at=[["sunny"], ["overcast"], ["rain"]])
    draft.grow(prune="none")
    draft.model.save(tmp_path / "model.json")
    for model in (
        cleartree.load(tmp_path / "model.json"),
        cleartree.Draft(GOLF, "play", criterion="entropy", start=draft.model).model,
    ):
        root, outlook = (
            model.explain_split(0),
            next(row for row in model.importance() if row.column == "outlook"),
        )
        assert (len(root.branches), root.gain) == (3, pytest.approx(0.2467, abs=1e-4))
        assert (model.depth, outlook.splits, outlook.impurity) == (
            2,
            1,
            pytest.approx(0.2467 / 0.9403, abs=1e-3),
        )
        assert {model.nodes()[branch].parent for branch in root.branches} == {0}
        assert [step.column for step in model.explain(pd.read_csv(GOLF).tail(1)).steps] == ["outlook", "wind"]
        assert model.to_dot().count("  0 -> ") == 3
    assert "1 of the 3 splits was chosen by hand" in str(draft.finish())
    with pytest.raises(cleartree.DataError, match="depth 3, beyond"):
        draft.split({"outlook": "rain", "wind": "weak"}, "temperature", at=["cool"])


@pytest.mark.parametrize("sizes", [(40, 30, 30), (30, 40, 30), (30, 25, 45)])
def test_what_has_no_branch_takes_the_largest(sizes):
    band = np.repeat([0, 1, 2], sizes)
    table = pd.DataFrame(
        {"x": band + 0.5, "level": np.array(list("abc"))[band], "y": band * 10.0 + np.arange(100) % 3}
    )
    strays = pd.DataFrame({"x": [np.nan, np.nan], "level": [None, "new"]})
    for column, at in (("x", [1, 2]), ("level", [["a"], ["b"], ["c"]])):
        draft = cleartree.Draft(table, "y", test_size=0, features=["x", "level"])
        draft.split(0, column, at=at)
        assert {draft.model.nodes()[leaf].rows for leaf in draft.model.apply(strays)} == {max(sizes)}
        assert "or missing" not in str(draft.model) + str(draft.model.rules())


def test_cuts_that_are_drawn_as_one_say_where_missing_values_go_if_not_to_the_largest_band():
    band = np.repeat([0, 1, 2], [40, 35, 25])
    table = pd.DataFrame({"x": band + 0.5, "y": np.array([0.5, 20, 25])[band]})
    model = cleartree.fit(table, "y", test_size=0, prune="none", features=["x"]).model
    assert model.nodes()[model.apply({"x": [np.nan]})[0]].rows == 35
    assert "1 < x <= 2 or missing" in str(model)


def test_pruning_keeps_the_best_subtree_of_whole_questions():
    model = bushy()
    nodes, risk = model._tree.nodes, impurity_risk(model._tree.nodes)
    assert nodes.joints.sum() > 5

    def least_cost(node, alpha):
        below = (
            np.inf
            if nodes.is_leaf[node]
            else sum(least_cost(each, alpha) for each in chain_under(nodes, node).branches)
        )
        return min(risk[node] + alpha, below)

    for alpha in np.geomspace(1e-4, 0.2, 25).tolist():
        pruned = model.prune(ccp_alpha=alpha)
        cost = impurity_risk(pruned._tree.nodes)[pruned._tree.nodes.leaves].sum() + alpha * pruned.n_leaves
        assert cost == pytest.approx(least_cost(0, alpha))
        assert branches_by_rule(pruned).items() <= branches_by_rule(model).items()


@pytest.mark.parametrize(
    "options", [{"prune": "1se"}, {"prune": "best", "first_split": "region"}, {"max_leaf_nodes": 9}]
)
def test_a_fit_drops_no_part_of_a_question(options):
    smaller, whole = bushy(**options), bushy(first_split=options.get("first_split"))
    assert 1 < smaller.n_leaves < whole.n_leaves
    assert branches_by_rule(smaller).items() <= branches_by_rule(whole).items()


def test_a_branch_is_smoothed_toward_its_question():
    model = bushy(first_split="region", max_depth=1, smoothing=50.0)
    root = model.nodes()[0]
    for branch in (model.nodes()[at] for at in model.explain_split(0).branches):
        assert branch.value == pytest.approx((branch.counts[1] + 50 * root.value) / (branch.rows + 50))


def test_a_part_of_a_question_cannot_be_collapsed():
    with pytest.raises(cleartree.OptionError, match="part of the question at node 0"):
        bushy(first_split="region").collapse(int(bushy(first_split="region").nodes()[0].right))


@pytest.mark.parametrize("gone", ["east", "north", "west"])
def test_a_refit_that_empties_a_branch_keeps_the_rest_of_its_question(gone):
    table = matrix.table(seed=1)
    model = bushy(first_split="region", max_depth=1).refit(table[table.region != gone])
    assert (model.depth, len(model.explain_split(0).branches)) == (1, 3)
