"""Reports made from test trees, and a real Chromium that knows only the fonts that Matplotlib ships."""

import os
from contextlib import contextmanager
from functools import cache
from itertools import combinations, starmap

import matplotlib
import numpy as np
from pdfminer.layout import LTChar, LTContainer
from playwright.sync_api import sync_playwright

import cleartree
from cleartree.display.report import report_html
from cleartree.model import Model
from cleartree.tree.fitted import SizeScore
from cleartree.validation.scoring import with_test_rows
from cleartree.workflow.result import FitResult
from tests.programs import program
from tests.trees import evaluate_tree
from tests.validation.making import whole, with_training

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PHONE = {"width": 360, "height": 700}
OUTCOMES = ["two classes", "many classes", "ordered", "amount", "several", "rate", "survival", "effect"]
FONT_CONFIG = """<fontconfig><dir>{fonts}</dir><cachedir>{cache}</cachedir>
<match><edit name="family" mode="append"><string>DejaVu Sans</string></edit></match></fontconfig>"""


def with_own_fonts(folder):
    """An environment in which a browser finds none of the machine's fonts."""
    config = folder / "fonts.conf"
    config.write_text(FONT_CONFIG.format(fonts=f"{matplotlib.get_data_path()}/fonts/ttf", cache=folder))
    return os.environ | {"FONTCONFIG_FILE": str(config)}


@contextmanager
def chromium(folder):
    path, environment = program("chromium"), with_own_fonts(folder)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS, env=environment)


def with_sizes(tree):
    sizes = [
        SizeScore(size, 1 / size, 0.1 + 0.1 / size, 0.01) for size in range(1, len(tree.nodes.leaves) + 3)
    ]
    return with_training(tree, sizes=tuple(sizes), objective="brier", folds=10)


def page_of(tree, rows, text="t.csv", command=None, model_file=""):
    """`text` stands wherever the report quotes something from outside the tree."""
    tree = with_test_rows(tree, whole(rows)) if rows else tree
    result = FitResult(
        Model(tree),
        evaluate_tree(tree, whole(rows)) if rows else None,
        _origin=text.replace("/", ""),
        rows={"train": int(tree.nodes.rows[0]), "test": len(rows or ()), "skipped": 3},
        columns={column.name: column.kind for column in tree.schema.features} | {text: "ignored"},
        notices=[text],
        _command=command or f"cleartree fit '{text}'",
        _model_file=model_file,
    )
    return report_html(result)


@cache
def fit_of(outcome):
    """A small real fit with every kind of evidence that its outcome has."""
    random, rows = np.random.default_rng(0), 900
    age, ward, treated = (
        random.integers(20, 80, rows),
        random.integers(3, size=rows),
        random.random(rows) < 0.5,
    )
    risk = 0.1 + 0.5 * (age > 50) * (ward > 0) + 0.2 * (ward == 2)
    chance = random.random(rows)
    grade = np.array(["Low", "Methamphetamine/speed", "High"])[(chance < risk) * 1 + (chance < risk / 2)]
    cost = (100 * risk + 10 * chance).round(1)
    columns, options = {
        "two classes": ({"y": chance < risk}, {}),
        "many classes": ({"y": grade}, {}),
        "ordered": ({"y": grade}, {"ordinal": {"y": ["Low", "Methamphetamine/speed", "High"]}}),
        "amount": ({"y": cost}, {}),
        "several": ({"y": cost, "z": age + chance}, {"target": ["y", "z"]}),
        "rate": ({"y": random.poisson(9 * risk), "years": 2 + chance}, {"exposure": "years"}),
        "survival": ({"y": random.exponential(1 / risk), "died": chance < 0.8}, {"event": "died"}),
        "effect": ({"y": cost * treated + 9 * chance, "arm": treated}, {"treatment": "arm"}),
    }[outcome]
    table = {"age": age, "ward": np.array(["East", "West", "<b>North"])[ward], "day": np.arange(rows) // 10}
    options = {"target": "y", "by": ["ward"], "test_latest": "day", "cv": 3, "max_leaf_nodes": 4} | options
    result = cleartree.fit(table | columns, **options)
    result.stability(3)
    if outcome == "two classes":
        result.ceiling()
    return result


def overlap(a, b):
    return min(a[2], b[2]) - max(a[0], b[0]) > 0.2 and min(a[3], b[3]) - max(a[1], b[1]) > 0.2


def inside(inner, outer):
    return all(inner[at] >= outer[at] - 0.2 and inner[at + 2] <= outer[at + 2] + 0.2 for at in (0, 1))


def stays_apart(groups):
    """Given what TEXT_BOXES measures."""
    return all(
        boxes
        and all(inside(box, frame) for box in boxes)
        and not any(starmap(overlap, combinations(boxes, 2)))
        for frame, boxes in groups
    )


def letters_in(item):
    if isinstance(item, LTChar) and item.upright and item.get_text().strip():
        yield item
    for inner in item if isinstance(item, LTContainer) else ():
        yield from letters_in(inner)


def node(page, number):
    return page.locator(f'#viewer .node[data-node="{number}"]')


def numbers(page, selector, name="node"):
    return page.locator(selector).evaluate_all(f"all => all.map(each => Number(each.dataset.{name}))")


# For each card, label or note: its box, and those of its lines of text.
# Text is measured by its geometry, since Firefox pads its client rectangle by a pixel.
TEXT_BOXES = """() => [...document.querySelectorAll('svg.cleartree > g:not(.edge)')]
  .filter(group => group.checkVisibility()).map(group => {
    const box = e => { const r = e.getBoundingClientRect(); return [r.left, r.top, r.right, r.bottom] };
    const textBox = e => { const r = e.getBBox(), m = e.getScreenCTM();
      const ends = [0, 1].map(i => new DOMPoint(r.x + i * r.width, r.y + i * r.height).matrixTransform(m));
      return [Math.min, Math.max].flatMap(pick => ['x', 'y'].map(axis => pick(...ends.map(p => p[axis])))) };
    const frame = group.querySelector('.card, .label') || group.ownerSVGElement;
    return [box(frame), [...group.querySelectorAll(':scope > text:not(.other-answer)')].map(textBox)] })"""

# Whether the middle of an element's top and of its bottom are what a finger would meet there.
IS_IN_VIEW = """selector => {
    const element = document.querySelector(selector);
    const box = (element.querySelector('.card') ?? element).getBoundingClientRect();
    return [box.top + 4, box.bottom - 8].every(y =>
        element.contains(document.elementFromPoint(box.left + box.width / 4, y)));
}"""
