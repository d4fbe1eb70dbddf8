import pytest

from benchmarks.pages import chromium


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program("chromium")) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A laptop's window with a touch screen. A script's error, or any request past the disk, fails the test."""
    page, faults = browser.new_page(offline=True, has_touch=True, viewport={"width": 1280, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []
