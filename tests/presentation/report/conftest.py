"""Headless Chromium, offline, and a fixture that writes reports."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert executable, "These tests need Chromium or Chrome on the PATH. `.ci/browser` installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_page(browser):
    """Open a file. The test fails if the page then logs an error or requests any other resource."""
    errors, contexts = [], []

    def open_file(path, width=1200, **settings):
        size = {"width": width, "height": 900}
        contexts.append(browser.new_context(offline=True, viewport=size, **settings))
        page = contexts[-1].new_page()

        def record_request(request):
            if request.url != path.as_uri() and not request.url.startswith("data:"):
                errors.append(request.url)

        page.on("request", record_request)
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(path.as_uri())
        return page

    yield open_file
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def write_report(tmp_path, monkeypatch):
    """Write a fit's report, and return its path. Figures are slow to draw, so are off by default."""

    def write_file(fit, *arguments, figures=False, **keywords):
        if not figures:
            monkeypatch.setattr("hcgpy.presentation.report.page.draw_figures", lambda *_: ([], []))
        fit.report(tmp_path / "report.html", *arguments, **keywords)
        return tmp_path / "report.html"

    return write_file
