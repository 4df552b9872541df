"""The report's main jobs in a real Firefox, which Mozilla's Marionette drives."""

import io
from base64 import b64decode
from unittest.mock import patch

import pytest
from pdfminer.high_level import extract_pages

from tests.display.pages import (
    IS_IN_VIEW,
    TEXT_BOXES,
    fit_of,
    letters_in,
    page_of,
    stays_apart,
    with_own_fonts,
    with_sizes,
)
from tests.programs import program
from tests.validation.making import tree_and_rows

pytestmark = pytest.mark.slow
ENTER, ESCAPE, END, RIGHT, DOWN = "\ue007\ue00c\ue010\ue014\ue015"  # WebDriver's codes.
NOTE_ERRORS = "<script>errors = []; addEventListener('error', event => errors.push(event.message))</script>"


class Tab:
    def __init__(self, driver):
        self.driver = driver

    def call(self, function, *arguments):
        return self.driver.execute_script(f"return ({function})(...arguments)", arguments, sandbox=None)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def numbers(self, selector):
        return self.call("s => [...document.querySelectorAll(s)].map(each => +each.dataset.node)", selector)

    def click(self, selector):
        middle = """selector => {
            const element = document.querySelector(selector);
            element.scrollIntoView({block: 'center'});
            const box = element.getBoundingClientRect();
            return [box.left + box.width / 2, box.top + box.height / 2].map(Math.round) }"""
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(*self.call(middle, selector)).click().perform()

    def press(self, key, on=None):
        if on:
            self.call("selector => document.querySelector(selector).focus()", on)
        self.driver.actions.sequence("key", "keyboard").key_down(key).key_up(key).perform()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    from marionette_driver.marionette import Marionette

    folder = tmp_path_factory.mktemp("firefox")
    with patch.dict("os.environ", with_own_fonts(folder)):
        driver = Marionette(bin=program("firefox-esr"), headless=True, gecko_log=str(folder / "log"))
        driver.start_session()
    driver.timeout.implicit = 20
    yield driver
    driver.cleanup()


@pytest.fixture
def visit(firefox, tmp_path):
    tab, path = Tab(firefox), tmp_path / "report.html"

    def visit(page, width=1280):
        path.write_text(page.replace("<style>", NOTE_ERRORS + "<style>", 1), encoding="utf-8")
        firefox.set_window_rect(width=width, height=800)
        firefox.navigate(path.as_uri())
        return tab

    yield visit
    assert tab.call("() => window.errors") == []


def test_the_cutoff_moves_and_the_focus_stays_in_view(visit, tmp_path):
    result = fit_of("two classes")
    result.report(tmp_path / "fit.html")
    tab = visit((tmp_path / "fit.html").read_text("utf-8"))
    assert stays_apart(tab.call(TEXT_BOXES)) and tab.numbers("#viewer .changed") == []

    tab.press(END, on="#slider")
    cutoff = float(tab.find("#keep-cutoff var").text)
    before, after = (model.nodes() for model in (result.model, result.model.with_cutoff(cutoff)))
    changed = [
        a.node for a, b in zip(before, after, strict=True) if a.is_leaf and a.prediction != b.prediction
    ]
    assert sorted(tab.numbers("#viewer .changed")) == changed != []

    tab.press(ENTER, on='#viewer [data-node="0"].node')
    for key in (DOWN, RIGHT, DOWN):
        tab.press(key)
        [focus] = tab.numbers(".node:focus")
        assert tab.find("#panel h3").text.split()[1] == str(focus) != "0"
        assert tab.call(IS_IN_VIEW, ".node:focus")
    tab.press(ESCAPE, on="#close")
    assert not tab.find("#panel").is_displayed() and tab.numbers(".node:focus") == [focus]


@pytest.mark.parametrize("width", [1280, 500])
def test_a_large_tree_opens_branch_by_branch_and_back_retraces_the_way(visit, width):
    tree, rows = tree_and_rows(leaves=150, rows=100)
    tab, way = visit(page_of(with_sizes(tree), rows), width), []
    assert tab.call("() => document.documentElement.scrollWidth <= innerWidth")
    while cut := tab.numbers("#viewer .cut"):
        way.append(max(cut, key=lambda number: tree.nodes.rows[number]))
        tab.click(f'#viewer .cut[data-node="{way[-1]}"] .toggle')
        assert tab.numbers("#viewer .node")[0] == way[-1]
    way.append(tab.numbers("#viewer .leaf")[-1])
    tab.click(f'#viewer .leaf[data-node="{way[-1]}"]')
    assert len(way) >= 3 and tab.find("#panel h3").text.startswith(f"Leaf {way[-1]} ")
    assert all(tab.call(IS_IN_VIEW, part) for part in ("#path", "#key", "#back", ".chosen"))
    for was in reversed(way):
        tab.call("() => history.back()")
        tab.find(f'.visited[data-node="{was}"]')
        assert tab.call(IS_IN_VIEW, ".visited")


def test_on_a4_every_leaf_is_printed_in_seven_point_type(visit):
    tree, rows = tree_and_rows(classes=0, leaves=20)
    tab = visit(page_of(with_sizes(tree), rows))
    printed = tab.driver._send_message(
        "WebDriver:Print", {"page": {"width": 21, "height": 29.7}}, key="value"
    )
    pages = list(extract_pages(io.BytesIO(b64decode(printed))))
    letters = [letter for each in pages for letter in letters_in(each)]
    assert min(letter.size for letter in letters) >= 7
    assert max(letter.x1 for letter in letters) < pages[0].width - 25
    text = "".join(letter.get_text() for letter in letters)
    assert all(f"#{leaf}·" in text for leaf in tree.nodes.leaves) and text.count("Weightedbysize") == 1
