import numpy as np
import pytest

import cleartree
from cleartree.explain.questions import Outline, Wording, overview
from tests.trees import random_tree
from tests.workflow.tables import EXACT


def ends(tree, shown, root=0):
    return sorted(Outline(Wording(tree), shown.cut, root).ends)


@pytest.mark.parametrize("most", [7, 12])
@pytest.mark.parametrize("classes", [0, 3])
def test_the_best_leaves_are_those_that_the_named_call_keeps(classes, most):
    tree = random_tree(most, classes=classes, leaves=40)
    shown, words = overview(tree, most), Wording(tree, exhaustive=True)
    pruned = eval(shown.note.rpartition(": ")[2], {"model": cleartree.Model(tree)})
    assert shown.is_prunable and pruned.n_leaves == shown.leaves <= most
    assert {words.rule(node) for node in ends(tree, shown)} == {
        rule.rule for rule in pruned.rules(exhaustive=True)
    }

    def gain(nodes):
        return nodes.impurity[0] - np.average(
            nodes.impurity[nodes.leaves], weights=nodes.weight[nodes.leaves]
        )

    assert shown.kept == pytest.approx(gain(pruned._tree.nodes) / gain(tree.nodes))


def test_the_gain_is_measured_on_held_out_rows_where_it_can_be():
    x = np.random.default_rng(0).random(600)
    tree = cleartree.fit(
        {"x": x, "y": x**2}, "y", search="greedy", cv=3, max_leaf_nodes=30, prune="best"
    ).model._tree
    shown, loss = overview(tree), {size.leaves: size.loss for size in tree.training.sizes}
    assert shown.kept == pytest.approx((loss[1] - loss[shown.leaves]) / (loss[1] - loss[shown.all_leaves]))
    assert "held-out rows" in shown.note and "model.prune(max_leaf_nodes=12)" in shown.note


def test_a_branch_has_its_own_best_leaves():
    tree = random_tree(2, leaves=60)
    root = max(tree.nodes.tiers[1].tolist(), key=lambda node: tree.nodes.rows[node])
    shown = overview(tree, 6, root)
    assert tree.nodes.rows[ends(tree, shown, root)].sum() == tree.nodes.rows[root]
    assert len(ends(tree, shown, root)) == shown.leaves <= 6 and "prune" not in shown.note


def test_splits_that_only_pay_together_are_still_shown():
    bits = {f"b{bit}": np.arange(32) >> bit & 1 for bit in range(5)}
    tree = cleartree.fit({**bits, "y": sum(bits.values()) % 2}, "y", **EXACT).model._tree
    shown = overview(tree)
    assert (shown.leaves, shown.all_leaves, shown.kept) == (8, 32, 0) and "prune" not in shown.note
