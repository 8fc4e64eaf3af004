"""Fixtures and helpers for tests that use Chromium."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from .requirements import require_program

CHROMIUM_ARGUMENTS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_program("chromium"), args=CHROMIUM_ARGUMENTS)


@pytest.fixture
def open_page(browser):
    """A function that opens a file or URL. The test fails on any console message, error or external request."""
    errors = []
    with ExitStack() as exit_stack:

        def open_location(location, fragment="", **options):
            url = location if isinstance(location, str) else location.as_uri()

            def record_external_request(request):
                if not request.url.startswith((url.partition("/runs/")[0], "data:")):
                    errors.append(request.url)

            page = exit_stack.enter_context(browser.new_page(**options))
            page.on("console", lambda message: errors.append(message.text))
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on("request", record_external_request)
            page.goto(f"{url}#{fragment}")
            return page

        yield open_location
    assert errors == []


def wait_for_render(page):
    """Wait until `page` has rendered its current URL."""
    fragment = page.evaluate("location.hash")
    expect(page.locator("body")).to_have_attribute("data-rendered-hash", fragment)


def open_tab(page, name):
    """Click the tab `name` in `page`, and wait for its view."""
    page.wait_for_selector("body[data-rendered-hash]")
    tab = page.locator("nav").get_by_role("link", name=name)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")


def locate_rows(page, table_id):
    """Return the body rows of the table `table_id` in `page`."""
    return page.locator(f'[data-table="{table_id}"] tbody tr')
