from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree import ConfusionMatrix
from cleartree.tree.fitted import Decision, SizeScore
from cleartree.validation.scoring import assess, with_scores
from cleartree.validation.verdict import verdict_of
from tests.trees import evaluate_tree
from tests.validation.making import rows_of, tree_and_rows, tree_with, whole, with_training

GOOD = (900, 100), (100, 900)
NOISE = (510, 490), (500, 500), (50, 40)
TARGET = Decision("min_sensitivity", 0.8, 0.49)


@pytest.mark.parametrize(
    ("train", "test", "changes", "said"),
    [
        (
            GOOD,
            [(450, 50), (50, 450)],
            {},
            ['misses 10% of "yes" cases (50 of 500)', "clearly beats", "no clear sign"],
        ),
        (
            GOOD,
            [(350, 150), (150, 350)],
            {},
            ["It overfits (accuracy 90.00% in training, 70.00% here)", "prune='auto'"],
        ),
        (GOOD, [(65, 10), (10, 65)], {}, ["It may overfit (accuracy 90.00% in training, 86.67% here)"]),
        (GOOD, [(9, 1), (1, 9)], {}, ["too small to be sure"]),
        (GOOD, [(100, 400), (400, 100)], {}, ["is below always answering"]),
        (
            [(200, 0), (140, 60)],
            [(400, 0), (280, 120)],
            {},
            [
                '50% of rows at the highest risk hold 100% of the "yes"',
                "flags no row",
                "every case",
                "min_sensitivity=0.8",
            ],
        ),
        (GOOD, [(450, 150), (50, 350)], {"decision": TARGET}, ["it clearly missed it: 70.0%"]),
        (
            GOOD,
            [(450, 50), (50, 450)],
            {"decision": Decision("max_flagged", 0.01, 2.0)},
            ["flags nobody", "milder"],
        ),
        ([(60, 40)], [(30, 20)], {}, ["one leaf", "no value"]),
        (
            NOISE,
            [(250, 250), (250, 250), (20, 20)],
            {"decision": TARGET},
            ["ends up flagging nearly everyone", "no value"],
        ),
        ([(50, 50)], [(30, 20)], {"decision": TARGET}, ["ends up flagging nearly everyone", "no value"]),
    ],
)
def test_the_verdict_follows_the_numbers(train, test, changes, said):
    tree = tree_with(*train)
    tree = replace(tree, **changes) if "decision" in changes else with_training(tree, **changes)
    sentences = verdict_of(evaluate_tree(tree, whole(rows_of(*test)))._scores)
    assert len(sentences) in (2, 3)
    assert [words for words in said if words not in " ".join(sentences)] == []


@pytest.mark.parametrize("changes", [{"search": "optimal"}, {"min_cell": 5}])
def test_lookahead_is_not_suggested_after_a_search_or_where_it_is_refused(changes):
    tree = with_training(tree_with(*GOOD), capped=True, **changes)
    assert "lookahead" not in evaluate_tree(tree, whole(rows_of((450, 50), (50, 450)))).verdict


def test_flagging_most_rows_has_value_when_most_are_cases():
    tree = replace(tree_with((48, 2), (2, 948)), decision=TARGET)
    assert "no value" not in evaluate_tree(tree, whole(rows_of((24, 1), (1, 474)))).verdict


def test_a_regression_verdict_gives_the_error_and_the_baseline():
    tree, rows = tree_and_rows(classes=0)
    found = evaluate_tree(tree, whole(rows))
    assert f"off by {found.mae:.3f} on average" in found.verdict
    assert f"explains {found.r2:.0%} of the variation" in found.verdict
    assert "worse than always" in evaluate_tree(tree, whole(replace(rows, target=rows.target[::-1]))).verdict


def test_weighted_counts_are_labelled():
    rows = rows_of((450, 50), (50, 450))
    found = evaluate_tree(tree_with(*GOOD), whole(replace(rows, weight=rows.target + 1.0)))
    assert "(100 of 1,000 by weight)" in found.verdict


def test_advice_that_opens_a_sentence_keeps_its_option_as_typed():
    sizes = SizeScore(2, 0.1, 0.2, 0.1), SizeScore(5, 0, 0.15, 0.1)
    tree = with_training(tree_with(*GOOD), prune="1se", sizes=sizes, min_cell=10)
    assert evaluate_tree(tree, whole(rows_of((45, 2), (3, 45)))).verdict.endswith("try prune='best'.")


def test_a_class_is_not_called_the_worst_while_a_rarer_one_is_missed_more():
    actual, predicted = [*"a" * 50, *"b" * 50, "c"], [*"a" * 90, *"b" * 10]
    verdicts = [ConfusionMatrix.from_labels(actual, [*predicted, last]).verdict for last in "ca"]
    assert verdicts[0].startswith('It does worst on "b", missing 80%')
    assert verdicts[1].startswith('Rarer classes aside, it does worst on "b", missing 80%')


def test_a_tree_that_still_holds_is_not_sent_to_be_refitted():
    tree = tree_with((980, 20), (350, 650))
    tree = with_scores(tree, evaluate_tree(tree, whole(rows_of((350, 150), (200, 300))))._scores)
    verdict = assess(tree, whole(rows_of((98, 2), (350, 650)))).verdict
    assert "It still holds" in verdict and "a different population" in verdict
    assert "refit" not in verdict.lower()


def test_a_tree_for_costs_no_longer_holds_once_its_mistakes_cost_more():
    random = np.random.default_rng(0)
    x = random.integers(2, size=2000)
    table = {"x": x, "y": np.where(random.random(2000) < 0.1 + 0.8 * x, "yes", "no")}
    table["loss"] = random.uniform(1, 3, 2000)
    model = cleartree.fit(table, "y", costs={"fn": "loss", "fp": 1}).model
    later = {name: column[::2] for name, column in table.items()}
    assert "It still holds, as far as these rows can tell: its cost is" in model.evaluate(later).verdict
    assert "It no longer holds: its cost is" in model.evaluate(later | {"loss": 9 * later["loss"]}).verdict


@pytest.mark.parametrize(
    ("target", "options"), [("ill", {}), ("ill", {"prune": "none"}), ("ill", {"min_cell": 5}), ("cost", {})]
)
def test_most_of_the_training_rows_cannot_show_that_a_tree_holds(target, options):
    random = np.random.default_rng(0)
    x, z, noise = random.normal(size=(3, 12_000))
    table = pd.DataFrame({"x": x, "z": z, "cost": x + z + noise, "ill": x + z + noise > 0})
    result = cleartree.fit(table[:2000], target, features=["x", "z"], search="greedy", cv=3, **options)
    most = table[:2000].drop(index=result.test_index)[100:]
    for overlapping in (most, table[100:2000], pd.concat([most, table[-100:]])):
        verdict = result.model.evaluate(overlapping).verdict
        assert "optimistic" in verdict and "holds" not in verdict
    for start in range(2000, 12_000, 2000):
        assert "optimistic" not in result.model.evaluate(table[start : start + 1600]).verdict
