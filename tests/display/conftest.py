import pytest

from tests.display.pages import chromium, page_of


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("fonts")) as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser):
    """Opening a tab costs more than most tests, so they share one."""
    page, events = browser.new_page(), []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error))
    page.on("request", lambda request: events.append(request.url))
    return page, events


@pytest.fixture
def visit(tab, tmp_path):
    """Every visit must end with no error, and no request but for the page itself."""
    (page, events), path = tab, tmp_path / "report.html"
    events.clear()

    def visit(*about, viewport=None, address="", **named):
        path.write_text(page_of(*about, **named), encoding="utf-8")
        page.emulate_media(media="null")
        page.set_viewport_size(viewport or {"width": 1280, "height": 720})
        page.goto(path.as_uri() + address)
        return page

    yield visit
    assert set(events) <= {path.as_uri()}
