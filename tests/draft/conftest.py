import pytest

from tests.display.pages import chromium


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("fonts")) as browser:
        yield browser


@pytest.fixture
def tabs(browser):
    """Opens addresses. No tab may raise an error, or ask anything of another machine."""
    context, faults = browser.new_context(viewport={"width": 1300, "height": 950}), []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda request: "://127.0.0.1:" in request.url or faults.append(request.url))

    def open_tab(address):
        page = context.new_page()
        page.goto(address)
        return page

    yield open_tab
    context.close()
    assert faults == []
