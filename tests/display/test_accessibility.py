"""Reports of real fits, checked by axe-core on a desktop and on a phone."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.display.pages import OUTCOMES, PHONE, TEXT_BOXES, fit_of, stays_apart

OPEN_ALL = "document.querySelectorAll('details:not(#arithmetic)').forEach(each => each.open = true)"
CUT_OFF = """all => all.filter(each => each.scrollWidth > each.clientWidth + 1)
    .map(each => each.getAttribute('aria-label') ?? each.tagName)"""
DESKTOP = {"width": 1280, "height": 720}
BY_DEFAULT = [("many classes", PHONE)]
CASES = [
    pytest.param(outcome, size, marks=[pytest.mark.slow] * ((outcome, size) not in BY_DEFAULT))
    for outcome in OUTCOMES
    for size in (DESKTOP, PHONE)
]


@pytest.mark.parametrize(("outcome", "size"), CASES, ids=lambda value: str(value).strip("{}")[:13])
def test_with_everything_open_nothing_is_cut_and_axe_finds_no_fault(tab, tmp_path, outcome, size):
    (page, events), path = tab, tmp_path / "report.html"
    fit_of(outcome).report(path)
    page.set_viewport_size(size)
    events.clear()
    page.goto(path.as_uri() + "#node-0")
    page.evaluate(OPEN_ALL)
    assert events == [path.as_uri()] and page.is_visible("#panel")
    assert page.locator("html, #viewer, .scrolls").evaluate_all(CUT_OFF) == []
    assert stays_apart(page.evaluate(TEXT_BOXES))

    page.evaluate("scrollTo(0, 0)")  # Or the bars that stay in view would count as hiding what is under them.
    options = {"resultTypes": ["violations"], "rules": {"target-size": {"enabled": True}}}
    found = Axe().run(page, options=options).response
    assert len(found["passes"]) > 30
    assert {
        fault["id"]: [each["html"][:150] for each in fault["nodes"][:3]] for fault in found["violations"]
    } == {}
