"""A slide holds the picture's own words, as shapes that can be edited, with connectors glued to them."""

import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from pptx import Presentation
from pptx.enum.shapes import MSO_SHAPE_TYPE

import cleartree
from cleartree.cli import run
from cleartree.data.rows import Rows
from cleartree.model import Model
from cleartree.tree.column import Column
from tests import matrix
from tests.outcomes.tables import fit
from tests.programs import program
from tests.trees import random_tree, tree_of


def shapes_in(holder):
    for shape in holder.shapes:
        yield from shapes_in(shape) if shape.shape_type == MSO_SHAPE_TYPE.GROUP else [shape]


def words_in(holder):
    return {line for shape in shapes_in(holder) if shape.has_text_frame for line in shape.text.split("\n")}


def glued(slide):
    """For each connector, the node and the side at each end."""
    nodes = {
        card.shape_id: group.name
        for group in slide.shapes
        if group.name.startswith("Node")
        for card in group.shapes
    }
    ends = (shape.element.xpath(".//a:stCxn | .//a:endCxn") for shape in slide.shapes)
    return {tuple((nodes[end.id], end.idx) for end in pair) for pair in ends if pair}


@pytest.mark.parametrize(("left_to_right", "sides"), [(False, (2, 0)), (True, (3, 1))])
def test_every_branch_is_a_connector_and_every_word_is_text(left_to_right, sides, tmp_path):
    model = Model(random_tree(2, leaves=4, awkward=True))
    for name in ("tree.pptx", "tree.svg"):
        model.plot(tmp_path / name, left_to_right=left_to_right, title="<b>&")
    deck, picture = Presentation(tmp_path / "tree.pptx"), ElementTree.parse(tmp_path / "tree.svg")
    [slide] = deck.slides
    assert deck.slide_width * 9 == deck.slide_height * 16
    assert slide.shapes.title.text == "<b>&"
    assert glued(slide) == {
        ((f"Node {node.parent}", sides[0]), (f"Node {node.node}", sides[1])) for node in model.nodes()[1:]
    }
    assert {text.text for text in picture.iterfind(".//{*}g[@data-node]/{*}text")} <= words_in(slide)
    for shape in (each for each in shapes_in(slide) if not each.rotation):
        assert 0 <= shape.left <= shape.left + shape.width <= deck.slide_width
        assert 0 <= shape.top <= shape.top + shape.height <= deck.slide_height


@pytest.mark.filterwarnings("ignore::cleartree.DataWarning")
@pytest.mark.parametrize("outcome", matrix.OUTCOMES)
def test_every_outcome_and_kind_has_a_slide(outcome, tmp_path):
    model = matrix.fit(outcome, "plain", "holdout").model.prune(max_leaf_nodes=3)
    for kind in ("tree", "forest", *(["card"] if model.positive else [])):
        model.plot(tmp_path / "slide.pptx", kind=kind)
        assert len(words_in(Presentation(tmp_path / "slide.pptx").slides[0])) > 4


def test_a_large_tree_is_cut_unless_it_is_asked_for_whole(tmp_path):
    model, path = Model(random_tree(1, leaves=24)), tmp_path / "tree.pptx"
    with pytest.warns(cleartree.DataWarning, match="max_leaves"):
        model.plot(path)
    model.plot(path, max_leaves=24)
    names = {shape.name for shape in Presentation(path).slides[0].shapes}
    assert {f"Node {rule.leaf}" for rule in model.rules()} <= names
    with pytest.raises(cleartree.OptionError, match="size of its own"):
        model.plot(path, width_mm=100)


@pytest.mark.filterwarnings("error::cleartree.DataWarning")
@pytest.mark.parametrize("name", ["age", "abnormal neurological finding on arrival"])
def test_a_list_of_six_questions_is_whole(name, tmp_path):
    answers = np.repeat(np.eye(7), 5, axis=0)[:, :6]
    splits = {"L" * at: {"feature": at, "threshold": 0.5} for at in range(6)}
    rows = Rows(list(answers.T), answers.any(axis=1).astype(np.int32))
    tree = tree_of(
        [Column(f"{name} {at}") for at in range(6)], rows, splits, ("no", "needs an operation soon")
    )
    Model(tree).plot(tmp_path / "tree.pptx")
    assert len(glued(Presentation(tmp_path / "tree.pptx").slides[0])) == 12


@pytest.mark.slow
def test_libreoffice_opens_what_the_commands_write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Model(random_tree(2, leaves=4)).save("model.json")
    assert (
        run(["show", "model.json", "-o", "shown.pptx"])
        == run(["export", "model.json", "-o", "tree.pptx"])
        == 0
    )
    office = [program("soffice"), f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    subprocess.run([*office, "--convert-to", "fodp", "tree.pptx"], check=True, capture_output=True)
    connectors = ElementTree.parse("tree.fodp").findall(".//{*}connector")
    assert [sum(name.endswith("-shape") for name in each.attrib) for each in connectors] == [2] * 6


def test_either_command_may_write_a_slide_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Model(random_tree(2, leaves=2)).save("model.json")
    for command in ("show", "export", "show"):
        assert run([command, "model.json", "-o", "tree.pptx"]) == 0


@pytest.mark.filterwarnings("error::cleartree.DataWarning")
def test_a_survival_tree_of_eight_leaves_is_whole(tmp_path):
    model = fit("relapse", max_leaf_nodes=8, prune="none", search="greedy").model
    model.plot(tmp_path / "tree.pptx")
    names = {shape.name for shape in Presentation(tmp_path / "tree.pptx").slides[0].shapes}
    assert model.n_leaves == 8 and {f"Node {rule.leaf}" for rule in model.rules()} <= names


@pytest.mark.parametrize("left_to_right", [False, True])
def test_a_connector_that_turns_halfway_passes_behind_no_card_or_label(left_to_right, tmp_path):
    """LibreOffice turns every elbow halfway, and so does PowerPoint once a card is moved."""
    model = fit("relapse", max_leaf_nodes=5, prune="none", search="greedy").model
    model.plot(tmp_path / "tree.pptx", max_leaves=5, left_to_right=left_to_right)
    [slide] = Presentation(tmp_path / "tree.pptx").slides

    def span(shape):
        return (
            (shape.left, shape.left + shape.width) if left_to_right else (shape.top, shape.top + shape.height)
        )

    spans = {shape.shape_id: span(shape) for shape in shapes_in(slide)}
    ends = [pair for shape in slide.shapes if (pair := shape.element.xpath(".//a:stCxn | .//a:endCxn"))]
    boxes = [span(shape) for group in slide.shapes if group.name.startswith("Node") for shape in group.shapes]
    assert len({stop - start for start, stop in boxes}) > 1
    for parent, child in ends:
        leaves, arrives = spans[parent.id][1], spans[child.id][0]
        assert leaves < arrives
        assert not any(start < (leaves + arrives) / 2 < stop for start, stop in boxes)
