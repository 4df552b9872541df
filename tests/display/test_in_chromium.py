"""The report and the picture, used in a real Chromium."""

import io
import shlex
from dataclasses import replace

import numpy as np
import pytest
from pdfminer.high_level import extract_pages

import cleartree
from cleartree.display.picture import Look, tree_svg
from cleartree.document.blocks import Bullets
from cleartree.document.html import notebook_html
from cleartree.explain.nodes import SplitExplanation
from cleartree.explain.questions import Outline, Wording, overview
from cleartree.tree.fitted import Decision
from cleartree.validation.evaluation import core_tiles
from tests.display.pages import (
    IS_IN_VIEW,
    PHONE,
    TEXT_BOXES,
    letters_in,
    node,
    numbers,
    page_of,
    stays_apart,
    with_sizes,
)
from tests.trees import chain_tree, evaluate_tree, random_rows, random_tree
from tests.validation.making import tree_and_rows, tree_with, whole

HOSTILE = "</script><b>"


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_all_text_stays_apart_and_inside_its_box(browser):
    """The second font is as tall as those of emoji, whose lines overlap unless there is room for them."""
    tall = """@font-face {font-family: tall; src: local('DejaVu Sans');
        ascent-override: 98%; descent-override: 26%}"""
    page = browser.new_page()
    for classes, kind in ((0, "tree"), (2, "tree"), (26, "tree"), (2, "forest")):
        tree = random_tree(classes, classes=classes, leaves=10, awkward=True, weighted=True)
        svg = tree_svg(tree, Look(kind, intervals=True))
        for font in ("DejaVu Sans", "tall"):
            page.set_content(f"<style>{tall} svg {{font-family: '{font}'}}</style>{svg}")
            page.evaluate("document.fonts.ready")
            groups = page.evaluate(TEXT_BOXES)
            assert len(groups) > 10 and page.locator("b, script").count() == 0
            assert stays_apart(groups)
        assert page.evaluate("[...document.fonts][0].status") == "loaded"


@pytest.mark.parametrize("options", [{}, {"weighted": True, "groups": 40}])
def test_the_slider_agrees_with_the_library_and_its_command_keeps_the_cutoff(visit, options):
    tree, rows = tree_and_rows(leaves=4, **options)
    page, leaves = (
        visit(tree, rows, command="cleartree fit t.csv -o m.json", model_file="m.json"),
        tree.nodes.leaves,
    )
    read = """() => Object.fromEntries(Object.entries({
        counts: '#cutoff .matrix b', values: '#cutoff .figures b', intervals: '#cutoff .figures small',
        keep: '#keep-cutoff:not([hidden]) pre', answers: '.rules .answer', key: '#key li:not([hidden])',
        cards: '#viewer .leaf text:is(.answer, .other-answer)', bars: '#strip .flagged',
      }).map(([name, selector]) => [name, [...document.querySelectorAll(selector)]
        .filter(each => getComputedStyle(each).display !== 'none').map(each => each.textContent)]))"""
    saved, ruled = page.evaluate(read), numbers(page, ".rules [data-leaf]", "leaf")
    assert saved["counts"] == texts(page, "#scores .matrix b")[:4] and len(saved["key"]) == 2
    page.press("#slider", "Home")
    for cutoff in [np.inf, *np.unique(tree.nodes.value[leaves, 1])[::-1]]:
        moved, shown = replace(tree, decision=Decision(cutoff=cutoff)), page.evaluate(read)
        scores = evaluate_tree(moved, whole(rows))._scores
        assert shown["counts"] == [str(count) for count in scores.matrix.counts.ravel()]
        assert shown["values"] == [tile.value for tile in core_tiles(scores)]
        assert shown["intervals"] == [tile.interval for tile in core_tiles(scores)]
        assert shown["cards"] == moved.predictions[leaves].tolist()
        assert shown["answers"] == moved.predictions[ruled].tolist()
        assert len(shown["bars"]) == shown["cards"].count("yes")
        changed = leaves[moved.answers[leaves] != tree.answers[leaves]].tolist()
        assert numbers(page, "#viewer .changed") == changed
        assert ("answer changed" in shown["key"][-1]) == bool(changed)
        if np.isfinite(cutoff):
            command, call = shown["keep"]
            *start, typed, _, _ = shlex.split(command)
            assert start == ["cleartree", "cutoff", "m.json"] and call.endswith(f".with_cutoff({typed})")
            kept = cleartree.Model(tree).with_cutoff(float(typed))._tree
            assert kept.predictions[leaves].tolist() == shown["cards"]
        page.keyboard.press("ArrowRight")
    page.click("#reset")
    assert page.evaluate(read) == saved


def test_with_no_test_rows_it_says_so_and_slides_on_training_rows(visit):
    page = visit(tree_with((90, 10), (20, 80)), None)
    assert "no honest score" in page.inner_text(".verdict")
    assert texts(page, "#cutoff .matrix b") == ["80", "10", "20", "90"]
    assert "training rows" in page.inner_text("#cutoff .warning")


def test_a_card_shows_its_arithmetic_and_folds_but_a_drag_opens_nothing(visit):
    tree, rows = tree_and_rows()
    page = visit(tree, rows, address="#tree")
    split, cards = numbers(page, "#viewer .split")[1], page.locator("#viewer .node").count()
    box = node(page, split).locator(".card").bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 35, box["y"] + 20, steps=2)
    page.mouse.up()
    assert page.is_hidden("#panel")

    node(page, split).locator(".card").click(force=True)
    assert page.url.endswith(f"#node-{split}")
    assert page.text_content("#panel .conditions").strip() == Wording(tree).rule(split)
    worked = str(SplitExplanation(tree, split)).partition("\n\n")[2]
    assert " ".join(worked.split()) in " ".join(page.text_content("#panel .worked").split())
    page.click("#close")

    last = int(node(page, split).get_attribute("data-last"))
    node(page, split).locator(".toggle").click()
    assert numbers(page, "#viewer .node:visible") == [
        n for n in numbers(page, "#viewer .node") if not split < n <= last
    ]
    node(page, split).locator(".toggle").click()
    assert page.locator("#viewer .node:visible").count() == cards

    width = node(page, 0).bounding_box()["width"]
    page.click("#zoom-in")
    assert node(page, 0).bounding_box()["width"] == pytest.approx(1.25 * width, rel=0.02)
    page.click("#zoom-fit")
    assert page.locator("#viewer").evaluate("frame => frame.scrollWidth <= frame.clientWidth")


def test_the_focus_stays_in_view_and_the_panel_follows_it(visit):
    tree, rows = tree_and_rows()
    page = visit(tree, rows)
    page.press("#as-list", "Tab")
    first, second, *_ = Outline(Wording(tree)).answers(0)
    for key, reached in [("ArrowDown", first), ("ArrowRight", second), ("ArrowUp", 0)]:
        page.keyboard.press(key)
        assert numbers(page, ".node:focus") == [reached]
    page.keyboard.press("Enter")
    for key in ["ArrowDown", "ArrowRight", *["ArrowDown"] * 4, *["ArrowUp"] * 3]:
        page.keyboard.press(key)
        [focus] = numbers(page, ".node:focus")
        assert page.text_content("#panel h3").split()[1] == str(focus)
        assert page.evaluate(IS_IN_VIEW, ".node:focus")
    page.press("#close", "Escape")
    assert page.is_hidden("#panel") and numbers(page, ".node:focus") == [focus]
    node(page, 0).press("Space")
    assert page.locator("#viewer .node:visible").count() == 1


def test_a_large_tree_opens_on_its_best_leaves_and_back_retraces_the_way(visit):
    tree, rows = tree_and_rows(leaves=150, rows=100)
    page, nodes, best = visit(with_sizes(tree), rows), tree.nodes, overview(tree)
    assert page.locator("#viewer :is(.leaf, .cut)").count() == best.leaves <= 12
    assert f"--max-leaf-nodes {best.leaves} " in page.inner_text("#sizes")
    page.press("#size", "ArrowLeft")
    assert f"prune(max_leaf_nodes={best.leaves - 1})" in page.inner_text("#sizes")

    way = []
    while cut := numbers(page, "#viewer .cut"):
        way.append(max(cut, key=lambda number: nodes.rows[number]))
        node(page, way[-1]).press("Space")
    way.append(numbers(page, "#viewer .leaf")[-1])
    node(page, way[-1]).press("Enter")
    assert len(way) >= 3 and page.inner_text("#panel h3").startswith(f"Leaf {way[-1]} ")
    assert all(page.evaluate(IS_IN_VIEW, part) for part in ("#path", "#key", "#back", ".chosen"))
    links = page.locator("#path a").evaluate_all("all => all.map(link => Number(link.hash.split('-')[1]))")
    assert links[0] == 0 and links[-1] == way[-1] and set(way) <= set(links)
    address = page.url
    for was in reversed(way):
        page.go_back()
        page.wait_for_selector(f'.visited[data-node="{was}"]')
        assert page.is_hidden("#panel") and page.evaluate(IS_IN_VIEW, ".visited")

    page.goto(address)
    page.reload()
    assert numbers(page, ".chosen") == way[-1:] and page.evaluate(IS_IN_VIEW, ".chosen")
    page.click("#back")
    assert numbers(page, ".visited") == way[-2:-1]


def test_every_cut_of_a_joined_question_has_an_address(visit):
    page = visit(chain_tree(4), None, address="#node-4")
    assert numbers(page, "#viewer .node") == [0, 1, 3, 5, 7, 8] and numbers(page, ".chosen") == [0]
    assert [heading.split()[1] for heading in texts(page, "#panel h3")] == ["4", "0", "2", "6"]


def test_rules_sort_and_lead_to_their_leaves_and_back(visit):
    tree, rows = tree_and_rows(classes=3, leaves=40)
    page = visit(tree, rows)
    page.click("#all-rules")
    assert page.locator(".rules [data-leaf]:visible").count() == 40
    for direction in (1, -1):
        page.get_by_role("button", name="Training rows").press("Enter")
        sizes = direction * tree.nodes.rows[numbers(page, ".rules [data-leaf]", "leaf")]
        assert sizes.tolist() == sorted(sizes)
    page.get_by_role("button", name="Prediction").press("Enter")
    leaves = numbers(page, ".rules [data-leaf]", "leaf")
    assert np.count_nonzero(np.diff(tree.answers[leaves])) == 2

    link = f'.rules a[href="#node-{leaves[30]}"]'
    page.click(link)
    page.wait_for_selector(f'.chosen[data-node="{leaves[30]}"]')
    assert page.evaluate(IS_IN_VIEW, ".chosen")
    page.go_back()
    page.wait_for_selector(f"{link}:focus")
    assert page.evaluate(IS_IN_VIEW, link)


def test_everything_shows_with_scripts_off(browser):
    tree, rows = tree_and_rows(leaves=16)
    page = browser.new_page(java_script_enabled=False)
    page.set_content(page_of(with_sizes(tree), rows))
    assert " ".join(page.inner_text(".verdict").split()) == evaluate_tree(tree, whole(rows)).verdict
    assert [f"#{each.get_attribute('id')}" for each in page.locator("section:visible").all()] == [
        link.get_attribute("href") for link in page.locator("nav a").all()
    ]
    page.click("#arithmetic summary")
    wanted = {"#viewer .leaf": 16, "#arithmetic article": 31, ".rules [data-leaf]": 16, "button": 0}
    assert {selector: page.locator(f"{selector}:visible").count() for selector in wanted} == wanted
    assert all(meaning.endswith(".") for meaning in texts(page, ".tiles span"))


@pytest.mark.parametrize("classes", [0, 2, 26])
def test_hostile_text_stays_text_and_the_page_fits_a_phone_and_paper(visit, classes):
    tree = with_sizes(random_tree(1, classes=classes, awkward=True))
    features, root = list(tree.schema.features), tree.nodes.feature[0]
    features[root] = replace(features[root], name=HOSTILE, description="")
    target = replace(tree.schema.target, column=replace(tree.schema.target.column, name=HOSTILE + "x" * 80))
    tree = replace(tree, schema=replace(tree.schema, features=tuple(features), target=target))
    page = visit(tree, random_rows(tree), HOSTILE + "<img src=x>", viewport=PHONE, address="#node-1")
    for part in ("h1", ".notices", "#viewer", "#path", "#panel", ".rules", "#importance", "#reproduce"):
        assert HOSTILE in page.text_content(part), part
    assert page.locator("img, :is(h1, .rules, .chips, .matrix th, #panel, #path) b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 690, "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth") == 690
    assert page.locator(":is(nav, input, .toolbar, #panel):visible").count() == 0


def test_on_a_phone_nothing_is_cut_and_every_target_suits_a_finger(visit):
    tree, rows = tree_and_rows(leaves=14)
    target = replace(tree.schema.target, class_names=("Methamphetamine", "Hospitalisation"))
    target = replace(target, column=replace(target.column, name="Gastroenterologist_recommendation"))
    tree = replace(tree, schema=replace(tree.schema, target=target))
    page = visit(tree, rows, "Try <i> or --min-weight-fraction-leaf 0.1.", viewport=PHONE, address="#tree")
    first = numbers(page, "#viewer .node")[:3]
    assert all(page.evaluate(IS_IN_VIEW, f'.node[data-node="{number}"]') for number in first)
    node(page, 0).press("Enter")
    overflows = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.outerHTML)"
    assert page.locator("#viewer, #panel div, #path, .tiles div").evaluate_all(overflows) == []
    small = """all => all.filter(each => { const box = each.getBoundingClientRect();
        return box.width && Math.min(box.width, box.height) < 24 }).map(each => each.outerHTML)"""
    assert page.locator("a, button, summary, input, .toggle, #viewer .node").evaluate_all(small) == []
    broken = """all => all.flatMap(each => [...each.childNodes])
      .filter(text => text.nodeType == 3).flatMap(text =>
        [...text.data.matchAll(/[\\w-]+/g)].filter(word => {
            const range = new Range();
            range.setStart(text, word.index), range.setEnd(text, word.index + word[0].length);
            return range.getClientRects().length > 1;
        }).map(word => word[0]))"""
    assert page.locator("h1, h2, th, th span, dt, .notices code").evaluate_all(broken) == []


def test_on_a4_every_leaf_is_printed_in_seven_point_type_with_the_arithmetic_of_the_root(visit):
    tree, rows = tree_and_rows(classes=0, leaves=20)
    page = visit(with_sizes(tree), rows)
    assert sorted(numbers(page, "#printed .leaf")) == tree.nodes.leaves.tolist()
    pages = list(extract_pages(io.BytesIO(page.pdf(format="A4"))))
    letters = [letter for each in pages for letter in letters_in(each)]
    assert min(letter.size for letter in letters) >= 7
    assert max(letter.x1 for letter in letters) < pages[0].width - 38
    text = "".join(letter.get_text() for letter in letters)
    assert all(f"#{leaf}·" in text for leaf in tree.nodes.leaves) and text.count("Weightedbysize") == 1


def test_on_a_phone_steps_are_whole_the_forest_follows_the_slider_and_paper_has_branches(visit):
    tree, rows = tree_and_rows(leaves=20)
    page = visit(
        tree, rows, viewport={"width": 320, "height": 700}, address=f"#node-{tree.nodes.depth.argmax()}"
    )
    path, steps = page.locator("#path").bounding_box(), page.locator("#path a:visible")
    assert all(step.bounding_box()["y"] >= path["y"] for step in steps.all()) and path["height"] <= 80
    page.get_by_label("Show the earlier steps").click()
    assert steps.first.text_content() == "All rows"

    page.click("#forest summary")
    marks = [mark.bounding_box() for mark in page.locator("#forest .point:visible").all()]
    assert marks and all(0 < mark["x"] < 320 - mark["width"] for mark in marks)
    for key, answer in (("Home", "no"), ("End", "yes")):
        page.press("#slider", key)
        headings = texts(page, "#forest text:is(.answer, .other-answer):visible")
        assert {heading.split(" (")[0].split()[-1] for heading in headings} == {answer}

    page.emulate_media(media="print")
    assert page.locator("#stage.listed #printed .edge").first.evaluate("edge => edge.checkVisibility()")


def test_a_packed_report_opens_whole_and_the_keyboard_keeps_its_place_in_the_rules(visit, monkeypatch):
    monkeypatch.setattr("cleartree.display.report._MOST_LEAVES_UNPACKED", 100)
    tree, rows = tree_and_rows(classes=0, leaves=110)
    page = visit(tree, rows, address=f"#node-{tree.nodes.leaves[-1]}")
    assert f"Leaf {tree.nodes.leaves[-1]} " in page.inner_text("#panel h3")
    assert page.locator("#viewer .chosen").is_visible() and page.locator("#back").is_visible()
    assert not page.locator("#arithmetic h3").count()  # Building them all would keep the reader waiting.
    page.press("#all-rules", "Enter")
    links = page.locator(".rules > tbody > tr > th a:visible")
    assert links.count() == 110 and links.nth(10).evaluate("link => link === document.activeElement")
    links.nth(40).focus()
    for _ in range(20):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(IS_IN_VIEW, ":focus")


def test_a_notebooks_output_styles_nothing_outside_itself(browser):
    page = browser.new_page()
    page.set_content(notebook_html([Bullets("Notices", ["One"])]))
    selectors = page.evaluate("[...document.styleSheets[0].cssRules].map(rule => rule.selectorText)")
    assert selectors == [".cleartree.cleartree.cleartree"]
    assert page.locator(".notices").evaluate("list => getComputedStyle(list).paddingLeft") == "18px"
    page.close()
