import pytest
from playwright.sync_api import sync_playwright

from components import program


class Report:
    """report.html in the browser."""

    def __init__(self, page):
        self.page = page

    def shows(self, key):
        self.page.wait_for_selector(f'[data-shown="{key}"]')
        return self

    def text(self, selector):
        return self.page.inner_text(selector)

    def rows(self, table):
        return [row.split("\t") for row in self.page.locator(f"#{table} tbody tr").all_inner_texts()]

    def series(self, chart):
        """What Chart.js was given to draw, by label."""
        datasets = "id => Chart.getChart(id).data.datasets.map(({label, data}) => [label, data])"
        return dict(self.page.evaluate(datasets, chart))


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser):
    """Any error in a page's scripts fails the test, as does a request for anything but the page."""
    context = browser.new_context(offline=True, viewport={"width": 1240, "height": 900})
    faults = []

    def opened(path, fragment=""):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri() + fragment)
        return Report(page)

    yield opened
    context.close()
    assert faults == []
