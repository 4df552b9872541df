from dataclasses import replace

import numpy as np
import pytest

from cleartree.outcomes.classes.cutoffs import cutoff_stops, cutoff_table, cutoff_text
from cleartree.tree.fitted import Decision, SizeScore
from cleartree.validation.scoring import with_test_rows
from cleartree.validation.sizes import size_table
from tests.validation.making import rows_of, tree_with, whole, with_training

LEAVES = (90, 10), (70, 30), (40, 60)


def test_the_cutoff_table_shows_the_choice_among_its_neighbours():
    tree = replace(tree_with(*LEAVES), decision=Decision("min_sensitivity", 0.8, 0.3))
    text = cutoff_table(with_test_rows(tree, whole(rows_of((8, 2), (6, 4), (6, 4)))))
    assert "flags 66.7% of the training rows" in text
    assert [line.split() for line in text.splitlines()[-3:]] == [
        ["0.600", "33.3%", "60.0%", "80.0%", "33.3%", "40.0%", "70.0%"],
        ["→", "0.300", "66.7%", "90.0%", "45.0%", "66.7%", "80.0%", "40.0%"],
        ["0.100", "100.0%", "100.0%", "0.0%", "100.0%", "100.0%", "0.0%"],
    ]
    assert max(map(len, text.splitlines())) <= 80
    assert "no value" not in text


def test_it_is_empty_with_no_operating_point_and_blunt_about_flagging_everyone():
    assert cutoff_table(tree_with(*LEAVES)) == ""
    tree = replace(tree_with(*LEAVES), decision=Decision("min_sensitivity", 0.99, 0.1))
    assert "flagging nearly everyone" in " ".join(cutoff_table(tree).split())


def test_a_printed_cutoff_flags_the_same_leaves():
    random = np.random.default_rng(0)
    risks = np.unique([0, 1, 0.3, 0.1 + 0.2, *random.random(300) ** 8])[::-1]
    flagged = [(risks >= float(cutoff_text(risks, point))).sum() for point in range(1, len(risks) + 1)]
    assert flagged == list(range(1, len(risks) + 1))


def test_the_size_table_marks_this_tree_and_the_best_and_stays_short():
    sizes = tuple(
        SizeScore(size, 1 / (3 * size), 0.2 + abs(size - 77) / 1000, 0.01) for size in range(1, 400)
    )
    lines = size_table(
        with_training(tree_with(*LEAVES), sizes=sizes, objective="brier", folds=10)
    ).splitlines()
    marked = {line.split()[0]: line.partition("← ")[2] for line in lines if "←" in line}
    assert marked == {"3": "this tree", "77": "best"}
    assert len(lines) < 35
    for leaves, _, _, alpha, *_ in map(str.split, lines[3:-1]):
        assert sizes[int(leaves) - 1].alpha <= float(alpha) < 1.002 * sizes[int(leaves) - 1].alpha
    assert "no table of sizes" in size_table(tree_with(*LEAVES))


def test_the_marked_cutoff_is_the_saved_one():
    for saved, shown in (0.2, "0.200"), (0.10005, "0.10005"):
        tree = replace(tree_with(*LEAVES), decision=Decision("cutoff", saved, saved))
        assert cutoff_table(tree).partition("→")[2].split()[:2] == [shown, "66.7%"]


@pytest.mark.parametrize(
    ("decision", "shown"),
    [
        (Decision("min_sensitivity", 0.8, 0.2), "0.200"),
        (Decision("costs", costs=((0, 1), (3, 0))), "0.250"),
        (Decision(), "0.500"),
    ],
)
def test_the_sliders_saved_stop_names_the_cutoff_that_the_tree_goes_by(decision, shown):
    stops = cutoff_stops(replace(tree_with(*LEAVES), decision=decision), None)
    assert [stop.cutoff_text for stop in stops if stop.is_saved] == [shown]
