import re
from contextlib import nullcontext
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from pdfminer.high_level import extract_pages
from PIL import Image

import cleartree
from cleartree import DataError, DataWarning, Model
from cleartree._support import colours
from cleartree.data.rows import Rows
from cleartree.display.picture import Look, drawing_of, tree_svg
from cleartree.display.picture.cards import Cards
from cleartree.display.picture.layout import Layout
from cleartree.display.picture.marks import Span, marks_of
from cleartree.display.picture.shapes import Box, Ribbon, Text, svg_text
from cleartree.explain.questions import Outline, Wording
from cleartree.outcomes.leaf import Bar, Bars, Steps
from cleartree.tree.column import Column
from cleartree.validation.scoring import with_test_rows
from tests import matrix
from tests.display.pages import inside, letters_in, overlap
from tests.trees import chain_tree, random_tree, tree_of
from tests.validation.making import tree_and_rows, whole

SVG = "{http://www.w3.org/2000/svg}"


def split_by_split(tree, root=0, is_turned=False):
    """As the editor draws it, with a card for each of successive cuts of one column."""
    words = Wording(tree)
    shown = Outline(words, root=root, joined=False)
    return Layout(Cards(words, marks_of(words.outcome)), shown, is_turned=is_turned).drawing()


def along(ribbon):
    """Points on a ribbon's two curves and the run between them."""
    t, points = np.linspace(0, 1, 12)[:, None], np.array(ribbon.points)
    curves = [
        (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t**2 * c + t**3 * d
        for a, b, c, d in (points[1:5], points[5:9])
    ]
    return np.vstack([*curves, np.linspace(points[4], points[5], 40)])


@pytest.mark.parametrize("seed", range(8))
def test_no_card_label_or_ribbon_runs_into_another(seed):
    tree = random_tree(seed, classes=(0, 2, 5, 26)[seed % 4], leaves=30, awkward=seed % 3 == 0)
    drawing = drawing_of(tree, Look(max_depth=99, left_to_right=seed >= 4))
    if seed % 5 == 0:
        drawing = split_by_split(tree, is_turned=seed >= 4)
    boxes = [
        (x := group.origin[0] + box.x, y := group.origin[1] + box.y, x + box.width, y + box.height)
        for group in drawing.groups
        for box in group.shapes
        if isinstance(box, Box) and box.role in ("card", "label")
    ]
    assert sum(group.role == "node leaf" for group in drawing.groups) == 30
    assert len(boxes) == 2 * sum(group.role == "edge" for group in drawing.groups) + 1
    assert all(inside(box, (0, 0, drawing.width, drawing.height)) for box in boxes)
    assert not any(overlap(a, b) for a, b in combinations(boxes, 2))

    edges = {
        g.data["node"]: [s for s in g.shapes if isinstance(s, Ribbon)]
        for g in drawing.groups
        if g.role == "edge"
    }
    points = np.vstack([along(ribbon) for ribbons in edges.values() for ribbon in ribbons])
    points += next(group.origin for group in drawing.groups if group.role == "edge")
    for box in np.array(boxes):
        assert not np.all((points > box[:2] + 0.1) & (points < box[2:] - 0.1), axis=1).any()
    per_row = [sum(r.width for r in edges[n]) / tree.nodes.rows[n] for n in edges if tree.nodes.rows[n] > 50]
    assert per_row == pytest.approx([per_row[0]] * len(per_row))


def test_names_stay_text_and_long_lists_stay_at_hand(tmp_path):
    levels = tuple(f"${n} \\frac <i> $" for n in range(30))
    rows = Rows([np.arange(30)], np.arange(30) % 2)
    tree = tree_of(
        [Column("R&D <5", "categorical", "text", levels)], rows, {"": {"feature": 0, "levels": range(15)}}
    )
    root = ElementTree.fromstring(tree_svg(tree))
    assert "R&D <5" in [text.text for text in root.iter(f"{SVG}text")]
    edge = root.find(f"{SVG}g[@class='branch']")
    assert "more" in edge.findall(f"{SVG}text")[-1].text
    assert all(level in edge.find(f"{SVG}title").text for level in levels[:15])
    Model(tree).plot(tmp_path / "tree.PDF")
    assert (tmp_path / "tree.PDF").read_bytes().startswith(b"%PDF")


def written(drawing, role):
    return [s.text for g in drawing.groups if g.role == role for s in g.shapes if isinstance(s, Text)]


def test_a_large_tree_is_drawn_with_the_leaves_that_pruning_keeps():
    tree = random_tree(5, leaves=60)
    drawing, kept = drawing_of(tree, Look()), Model(tree).prune(max_leaf_nodes=12)._tree.nodes
    ends = [group.data["node"] for group in drawing.groups if group.role in ("node leaf", "node cut")]
    assert tree.nodes.rows[ends].tolist() == kept.rows[kept.leaves].tolist()
    notes = " ".join(written(drawing, "notes"))
    assert f"best {len(ends)} of 60 leaves" in notes and f"prune(max_leaf_nodes={len(ends)})" in notes
    assert tree_svg(tree, Look(max_leaves=60)).count('class="node leaf"') == 60


def test_depth_is_no_limit():
    assert svg_text(split_by_split(chain_tree(1001))).count('class="node leaf"') == 1002


def test_successive_cuts_of_one_column_are_one_question():
    drawing = drawing_of(chain_tree(3), Look())
    assert [group.role for group in drawing.groups if "last" in group.data] == [
        "node split",
        *["node leaf"] * 4,
    ]
    bounds = [re.findall(r"\d\.5", label) for label in written(drawing, "branch")]
    assert bounds == [["0.5"], ["0.5", "1.5"], ["1.5", "2.5"], ["2.5"]]


@pytest.mark.parametrize(
    ("leaves", "width", "options", "is_cut"),
    [
        (3, 170, {"intervals": True}, False),
        (12, 85, {}, True),
        (20, 170, {"left_to_right": True}, True),
        (5, 85, {"kind": "forest"}, False),
    ],
)
def test_a_figure_has_its_width_and_seven_point_type_or_says_it_is_cut(
    tmp_path, leaves, width, options, is_cut
):
    with pytest.warns(DataWarning, match=f"of {leaves} leaves") if is_cut else nullcontext():
        Model(random_tree(4, leaves=leaves)).plot(
            tmp_path / "t.pdf", width_mm=width, title="Ward 9", **options
        )
    [page] = extract_pages(tmp_path / "t.pdf")
    letters = list(letters_in(page))
    text = "".join(letter.get_text() for letter in letters)
    assert page.width == pytest.approx(width * 72 / 25.4, abs=0.01)
    assert min(letter.size for letter in letters) >= 7
    assert all(letter.x0 >= 0 and letter.x1 <= page.width for letter in letters)
    assert "Ward9" in text and (f"of{leaves}leaves" in text) == is_cut


def test_svg_and_png_have_the_width_too(tmp_path):
    for name in ("t.svg", "t.png"):
        Model(random_tree(leaves=2)).plot(tmp_path / name, width_mm=60)
    assert ElementTree.parse(tmp_path / "t.svg").getroot().get("width") == "60mm"
    image = Image.open(tmp_path / "t.png")
    assert (image.width, image.info["dpi"][0]) == pytest.approx((60 / 25.4 * 600, 600), abs=1)


def test_on_axes_text_keeps_inside_them_and_in_step_with_them():
    figure = Figure((12, 6))
    axes, other = figure.subplots(1, 2)
    with pytest.warns(DataWarning, match="shows [3-9] of 12 leaves") as notices:
        assert Model(random_tree(4)).plot(ax=axes) is axes
    assert notices[0].filename == __file__
    figure.draw_without_rendering()
    assert not other.texts and all(
        inside(t.get_window_extent().extents, axes.bbox.extents) for t in axes.texts
    )
    smallest = min(text.get_size() for text in axes.texts)
    figure.set_size_inches(24, 12)
    figure.draw_without_rendering()
    assert smallest >= 7 and min(text.get_size() for text in axes.texts) == pytest.approx(2 * smallest)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_forest_plot_puts_each_rule_at_its_place_on_the_axis(classes):
    tree, rows = tree_and_rows(classes=classes, leaves=6)
    tree = with_test_rows(tree, whole(rows))
    groups = drawing_of(tree, Look("forest")).groups
    [axis] = [group for group in groups if group.role == "axis"]
    ticks = [shape for shape in axis.shapes if isinstance(shape, Text)][:-1]
    values = [float(tick.text.strip("%")) / (100 if classes else 1) for tick in ticks]
    scale = np.polyfit([tick.x for tick in ticks], values, 1)
    drawn = [group for group in groups if group.role == "estimate"]
    assert len(drawn) == 6
    for group in drawn:
        [rule] = [rule for rule in Model(tree).rules() if rule.leaf == group.data["node"]]
        points = [shape.x + shape.width / 2 for shape in group.shapes if shape.role == "point"]
        ends = [
            x for shape in group.shapes if shape.role == "interval" for x in (shape.x, shape.x + shape.width)
        ]
        wanted = [rule.observed, rule.test_observed, rule.low, rule.high, rule.test_low, rule.test_high]
        assert np.polyval(scale, points + ends) == pytest.approx(
            [v for v in wanted if not np.isnan(v)], abs=1e-9
        )


def test_intervals_on_the_leaves_are_those_of_the_rules():
    tree = random_tree(leaves=3)
    said = written(drawing_of(tree, Look(intervals=True)), "node leaf")
    assert all(f"({rule.low:.1%} to {rule.high:.1%})" in said for rule in Model(tree).rules())


@pytest.mark.parametrize(
    ("classes", "colors", "wanted"),
    [
        (2, ["navy", (1, 0, 0)], ["#000080", "#ff0000"]),
        (2, {"yes": "purple"}, [colours.NEGATIVE, "#800080"]),
        (2, "tab10", ["#1f77b4", "#ff7f0e"]),
        (0, "gray", ["#000000", "#ffffff"]),
        (0, ["white", "red"], ["#ffffff", "#ff0000"]),
    ],
)
def test_leaves_take_the_colours_given(tmp_path, classes, colors, wanted):
    rows = Rows([np.arange(2.0)], np.arange(2))
    tree = tree_of([Column("x")], rows, {"": {"feature": 0, "threshold": 0.5}}, ("no", "yes")[:classes])
    Model(tree).plot(tmp_path / "t.svg", colors=colors)
    tints = ElementTree.parse(tmp_path / "t.svg").findall(f".//{SVG}rect[@class='answer']")
    assert [tint.get("fill") for tint in tints] == wanted


def test_any_stack_of_marks_stays_on_its_card(tmp_path, monkeypatch):
    arms = Bars([Bar("treated", 0.8, "78.9%", "#2469b3"), Bar("control", 0.3, "33.9%", "#7db9e3")])
    stack = [Steps([0, 0.4, 1], [1, 0.5, 0.5], "#c2451e"), arms, Span(0.2, 0.5, 0.9, "#c2451e", 0.1)]
    monkeypatch.setattr("cleartree.display.picture.marks._NumberMarks.marks", lambda *_, **__: stack)
    Model(random_tree(classes=0, leaves=1)).plot(tmp_path / "t.svg")
    card = ElementTree.parse(tmp_path / "t.svg").find(f"{SVG}g[@class='node leaf']")
    border, *boxes = [
        [float(box.get(k, 0)) for k in ("x", "y", "width", "height")] for box in card.iter(f"{SVG}rect")
    ]
    assert all(inside((x, y, x + width, y + height), border) for x, y, width, height in boxes)
    x, y, width, height = boxes[1]
    steps = np.array([point.split(",") for point in card.find(f"{SVG}polyline").get("points").split()], float)
    wanted = [(0, 0), (0.4, 0), (0.4, 0.5), (1, 0.5), (1, 0.5)]
    assert (steps - (x, y)) / (width, height) == pytest.approx(np.array(wanted), abs=0.01)


def test_a_subtree_is_drawn_with_the_range_of_each_node():
    tree = random_tree(1)
    top, after = 1, int(tree.nodes.right[0])
    groups = [
        g for g in ElementTree.fromstring(svg_text(split_by_split(tree, top))) if "data-last" in g.attrib
    ]
    assert [int(g.get("data-node")) for g in groups] == list(range(top, after))
    assert int(groups[0].get("data-last")) == after - 1


def test_the_png_shows_the_same_drawing(tmp_path):
    tree = random_tree(2, leaves=4)
    Model(tree).plot(tmp_path / "tree.png")
    image, drawing = Image.open(tmp_path / "tree.png").convert("RGB"), drawing_of(tree, Look())
    assert image.size == pytest.approx((2 * drawing.width, 2 * drawing.height), abs=1)
    leaves = [group for group in drawing.groups if group.role == "node leaf"]
    painted = [
        "#" + bytes(image.getpixel((2 * g.origin[0] + 14, 2 * g.origin[1] + 24))).hex() for g in leaves
    ]
    assert painted == [(colours.NEGATIVE, colours.POSITIVE)[at] for at in tree.answers[tree.nodes.leaves]]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("t.jpg", {}, "end it in .svg"),
        ("t.svg", {"max_depth": -1}, "max_depth"),
        ("t.png", {"max_depth": 400}, "too large"),
        ("t.svg", {"max_leaves": 0}, "max_leaves"),
        ("t.svg", {"max_leaves": 3, "max_depth": 3}, "only one"),
        ("t.svg", {"kind": "pie"}, "'forest' or 'card'"),
        ("t.svg", {"width_mm": float("nan")}, "width_mm"),
        ("t.svg", {"width_mm": 10}, "no room"),
        ("t.svg", {"colors": ["red"]}, "needs 2 colours"),
        ("t.svg", {"colors": ["red", "bleu"]}, "'bleu' is not a colour"),
        ("t.svg", {"colors": {"class_0": "red"}}, "no 'class_0' to colour"),
    ],
)
def test_a_refusal_leaves_no_file(tmp_path, name, options, message):
    with pytest.raises(DataError, match=message):
        Model(chain_tree(400)).plot(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_letters_that_no_font_has_get_one_notice(tmp_path):
    rows = Rows([np.arange(2.0)], np.arange(2))
    tree = tree_of([Column("\U0004fff0\U0004fff1")], rows, {"": {"feature": 0, "threshold": 0.5}})
    with pytest.warns(DataWarning, match="Write SVG") as notices:
        Model(tree).plot(tmp_path / "tree.png")
    assert len(notices) == 1


def test_colours_differ_in_greyscale():
    def lightness(colour):
        linear = (np.array(list(bytes.fromhex(colour[1:]))) / 255) ** 2.2
        return 116 * (linear @ [0.2126, 0.7152, 0.0722]) ** (1 / 3) - 16

    assert lightness(colours.NEGATIVE) - lightness(colours.POSITIVE) > 20
    assert np.diff(sorted(map(lightness, colours.CLASSES))).min() > 8
    assert np.diff([lightness(colours.Palette().ramp(step / 10)) for step in range(11)]).max() < -4


def test_forest_plots_name_their_targets_and_those_left_out():
    targets = ["ill", "kind", "grade", "arm", "end"]
    tree = cleartree.fit(
        matrix.table(), targets, features=["age"], max_depth=1, prune="none", test_size=0
    ).model._tree
    drawing = drawing_of(tree, Look("forest"))
    assert written(drawing, "target") == targets[:4]
    assert "Only the first 4 targets are drawn" in " ".join(written(drawing, "notes"))


def test_a_figure_that_the_rows_cannot_give_is_not_called_hidden():
    options = {"features": ["age", "dose"], "prune": "none", "max_leaf_nodes": 6, "test_size": 0.015}
    model = cleartree.fit(matrix.table(), "pressure", treatment="arm", **options).model
    assert any(rule.test_rows and np.isnan(rule.test_observed) for rule in model.rules())
    assert "hidden" not in written(drawing_of(model._tree, Look("forest")), "estimate")
    assert "hidden" not in str(model.rules()) + model.rules()._repr_html_().partition("<style")[0]
