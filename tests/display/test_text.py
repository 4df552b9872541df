import re
from dataclasses import replace

import numpy as np
import pytest
from rich.cells import cell_len

import cleartree
from cleartree.data.rows import Rows
from cleartree.display.text import brief_tree_text, tree_text
from cleartree.explain.questions import Wording, overview
from cleartree.tree import edits
from cleartree.tree.column import Column
from cleartree.tree.fitted import Decision
from tests.trees import chain_tree, random_tree, tree_of
from tests.workflow.tables import EXACT


def stump(x, y, column=None, weight=None, **split):
    rows = Rows([np.array(x)], np.array(y), weight)
    return tree_of([column or Column("x")], rows, {"": {"feature": 0, **split}} if split else {})


def test_a_small_tree_in_full():
    tree = stump([0.001, 0.001, 0.003, 0.003, 0.003], [0, 0, 0, 1, 1], threshold=0.002)
    assert tree_text(tree, width=100).splitlines() == [
        "Tree for outcome: 2 leaves (*), depth 1",
        "",
        "node                rows  yes  no    prediction  chance of yes",
        "   0 all rows          5    2   3    no                  40.0%",
        "   1 ├─ x <= 0.002     2    0   2  * no                   0.0%",
        "   2 └─ x > 0.002      3    2   1  * yes                 66.7%",
        "",
        "Any missing value not mentioned follows the branch with more training rows.",
    ]


def test_is_missing_prints_as_just_that():
    text = tree_text(stump([np.nan, np.nan, 5, 7], [0, 0, 1, 1], Column("a"), threshold=np.inf))
    assert re.findall(r"─ (.*?)  ", text) == ["a is not missing", "a is missing"] and "inf" not in text


def test_missing_values_are_mentioned_if_the_note_would_be_false():
    text = tree_text(stump([1.0, 2, 3], [0, 1, 1], threshold=1.5, missing_left=True))
    assert "x <= 1.5 or missing" in text and "follows" not in text


def test_weighted_and_smoothed_values_stand_beside_real_counts():
    tree = stump([1.0] * 4, [0, 0, 0, 1], weight=np.array([2, 2, 2, 6]) / 3)
    assert re.search(r" 4 +1 +3  \* no +50\.0%\n", tree_text(tree, width=100))
    nodes, training = replace(tree.nodes, value=np.array([[0.6, 0.4]])), replace(tree.training, smoothing=5)
    text = tree_text(replace(tree, nodes=nodes, training=training), width=100)
    assert re.search(r"1 +3  \* no +40\.0% +50\.0%", text) and "are weighted and smoothed" in text


def test_the_saved_cutoff_decides_the_answers():
    tree = stump([1.0, 1, 2, 2, 2], [0, 0, 0, 0, 1], threshold=1.5)
    text = tree_text(replace(tree, decision=Decision("min_sensitivity", 0.8, 1 / 3)), width=100)
    assert re.findall(r"\* (\w+)", text) == ["no", "yes"] and "yes where its risk is at least 33.3%" in text


def test_a_codebook_gives_the_words():
    column = Column(
        "SUB1", "categorical", "number", ("1", "5", "9"), ("Other", "Heroin", "Other"), description="Drug"
    )
    text = tree_text(stump([0, 1, 2], [0, 1, 0], column, levels=[0]), width=100)
    assert "Drug is Other (1)" in text and "Drug is not Other (1)" in text


@pytest.mark.parametrize("width", [60, 80, 120])
@pytest.mark.parametrize("classes", [0, 2, 3, 4, 26])
def test_lines_fit_and_hold_no_control_characters(classes, width):
    tree = random_tree(classes, classes=classes, leaves=40, awkward=True, weighted=True)
    lines = tree_text(tree, width=width).split("\n")
    assert max(map(cell_len, lines)) <= width and all(line.isprintable() for line in lines)
    feature = tree.nodes.feature
    between_cuts = {node for node in range(1, 79) if feature[node] == feature[tree.nodes.parent[node]]}
    assert {int(line[:4]) for line in lines if line[:4].strip().isdecimal()} == set(range(79)) - between_cuts


def test_any_depth_prints_and_can_be_cut():
    x = np.arange(601.0)
    splits = {"R" * level: {"feature": level % 2, "threshold": level + 0.5} for level in range(600)}
    tree = tree_of([Column("x"), Column("z")], Rows([x, x], x.astype(int) % 2), splits)
    text = tree_text(tree, width=80)
    assert max(map(len, text.splitlines())) <= 80 and text.count(" * ") == 601 and "z > 599.5" in text
    assert "[599 leaves hidden]" in tree_text(tree, max_depth=2)


def test_classes_that_are_numbers_stand_apart_from_their_shares():
    frame = {"x": [1, 2] * 5, "y": [5, 5, 5, 5, 6, 6, 7, 8, 9, 5]}
    assert "5 × 5, 2 × 6, 1 × 7" in str(cleartree.fit(frame, "y", max_depth=1, **EXACT).model)


def test_many_classes_give_way_before_a_node_takes_two_lines():
    steps = np.repeat(np.arange(7), 2 ** np.arange(7))
    model = cleartree.fit({"measure": steps / 2, "y": [*np.array([*"abcdefg"])[steps]]}, "y", **EXACT).model
    wide, narrow = (tree_text(model._tree, width=width).split("\n\n")[1] for width in (100, 72))
    assert "commonest" in wide and "commonest" not in narrow
    assert len(wide.splitlines()) == len(narrow.splitlines()) == 1 + 8


def conditions(text):
    return re.findall(r"[├└]─ (.*?)  ", text)


def test_successive_cuts_of_a_column_are_one_question():
    assert conditions(tree_text(chain_tree(3))) == ["x <= 0.5", "0.5 < x <= 1.5", "1.5 < x <= 2.5", "x > 2.5"]
    assert tree_text(chain_tree(2000)).count("─ ") == 2001


def test_a_long_list_is_not_repeated_by_its_sibling():
    column = Column("state", "categorical", "text", tuple("ABCDEFGH"))
    tree = stump(
        range(8), [0, 1, 1, 1, 0, 0, 0, 0], column, levels=[1, 2, 3], others_left=True, missing_left=True
    )
    assert conditions(tree_text(tree)) == ["state in {B, C, D}", "any other state"]


def test_bands_are_printed_from_the_lowest():
    column = Column("age", "categorical", "text", ("18-24", "25-39", "40-64", "65+"))
    tree = stump([0, 1, 1, 2, 3], [0, 0, 0, 1, 1], column, levels=[2, 3])
    assert conditions(tree_text(tree)) == ["age 18 to 39", "age 40 or more"]


def test_splits_and_labels_made_by_hand_are_shown():
    tree = stump([1.0, 2, 3], [0, 1, 1], threshold=1.5)
    tree = replace(tree, nodes=tree.nodes.with_figures(split_by_hand=np.array([1, np.nan, np.nan])))
    model = cleartree.Model(edits.with_labels(tree, ["", "", "Refer\x1b"]))
    assert re.search(r"† x > 1.5 .* Refer\\x1b", str(model)) and "† was chosen by hand" in str(model)
    assert [rule.label for rule in model.rules()] == ["Refer\x1b", ""]
    assert "then  Refer\\x1b: yes" in str(model.rules())
    assert [node.by_hand for node in model.nodes()] == [True, False, False]
    assert "chosen by hand" in str(model.explain_split(0))


@pytest.mark.parametrize(("levels", "is_cut_short"), [(2, False), (60, True)])
def test_only_a_list_that_was_shortened_is_said_to_be(levels, is_cut_short):
    column = Column("a, … b", "categorical", "text", tuple(f"k{chr(200 + at)}" for at in range(levels)))
    codes = np.arange(levels)
    tree = stump(codes, codes % 2, column, levels=codes[::2].tolist())
    assert ("every level" in tree_text(tree)) == is_cut_short
    assert (
        "The rules give" in " ".join(brief_tree_text(Wording(tree), overview(tree), 1).split())
    ) == is_cut_short


def test_the_warning_on_missing_values_allows_for_a_band_that_is_not_the_largest():
    x = np.repeat([1.0, 2.0, 3.0], [4, 3, 3])
    splits = {"": {"feature": 0, "threshold": 1.5}, "R": {"feature": 0, "threshold": 2.5}}
    model = cleartree.Model(tree_of([Column("x")], Rows([x], (x == 2).astype(np.int32)), splits))
    with pytest.warns(cleartree.DataWarning, match="unless the printed tree says otherwise"):
        [leaf] = model.apply({"x": [np.nan]})
    assert model.nodes()[leaf].rows == 3
    assert re.search(rf"^ +{leaf} .* or missing", str(model), re.MULTILINE)
