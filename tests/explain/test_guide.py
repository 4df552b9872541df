import re
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest

import cleartree
from tests.explain.printed_docs import PAGES, PICTURE, default_model, run_page

GUIDE = PAGES[0]
run_once = cache(run_page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_output_shown_is_what_the_examples_print(page):
    assert page.read_text("utf-8") == run_once(page)[0], "Run: python -m tests.explain.printed_docs"


def test_the_readmes_picture_shows_the_default_tree(tmp_path):
    default_model().plot(tmp_path / "tree.svg")
    shown, grown = (
        [*ElementTree.parse(path).getroot().itertext()] for path in (PICTURE, tmp_path / "tree.svg")
    )
    assert shown == grown, "Run: python -m tests.explain.printed_docs"


def test_every_number_in_the_guides_prose_comes_from_its_examples():
    def numbers(parts):
        return {float(number) for number in re.findall(r"\d+(?:\.\d+)?", " ".join(parts))}

    parts = run_once(GUIDE)[0].split("```")
    assert len(numbers(parts[::2])) > 20 and numbers(parts[::2]) <= numbers(parts[1::2])


def test_gini_and_entropy_seldom_prefer_different_splits():
    def left_after(side, criterion):
        return sum(sum(part) * cleartree.impurity(part, criterion) for part in (side, [60, 40] - side))

    pairs = np.random.default_rng(0).integers(0, [60, 40], (1000, 2, 2)) + np.array([1, 0])
    gini, entropy = ([left_after(a, c) < left_after(b, c) for a, b in pairs] for c in ("gini", "entropy"))
    assert np.mean(np.not_equal(gini, entropy)) < 0.03


def test_what_the_guide_concludes_is_what_it_measures():
    found = run_once(GUIDE)[1]
    assert found["disagreement"] > 0.03 and found["moved"] == [0, 0]
    gini, entropy = ((answers == found["diagnosis"]).mean() for answers in found["answers"].values())
    assert gini == pytest.approx(entropy, abs=0.015)

    assert [round(found[name].explain_split(0).gain, 3) for name in ("two_way", "golf")] == [0.226, 0.247]
    assert all(leaf.impurity == 0 for leaf in found["golf"].nodes() if leaf.is_leaf)

    limited = dict(found["limited"])
    unlimited = limited.pop("no limit")
    assert limited.pop("max_features=3") < unlimited + 0.01 and min(limited.values()) > unlimited + 0.05
    assert limited["min_samples_leaf=30"] == limited["min_weight_fraction_leaf=0.05"]

    *stopped, pruned = found["simple"].values()
    assert pruned > max(stopped) - 0.015
    *stopped, pruned = found["paired"].values()
    assert pruned > max(stopped) + 0.03

    plain, balanced = found["rare"].values()
    assert plain.sensitivity == 0 and balanced.sensitivity > 0.7 and balanced.accuracy < plain.accuracy

    sets, dummies, shallow = found["coded"].values()
    assert dummies[0] > 3 * sets[0] and shallow[2] + 0.1 < sets[2] == pytest.approx(dummies[2], abs=0.02)
    assert (
        found["searched"]["greedy"] < 0.8
        and found["searched"]["lookahead"] == found["searched"]["optimal"] == 1
    )
