import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Not for the session: while Playwright runs, no other event loop can start in this thread.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if not path:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("put chromium on PATH to test the pages in a browser")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if it errs, breaks its policy, or asks for anything else."""
    pages, faults = [], []

    def open_page(url, **options):
        def check(route):
            asked = route.request.url
            if asked == url or (urlsplit(url).scheme == "http" and asked == url + "state"):
                return route.continue_()
            faults.append(f"it asked for {asked}")
            return route.abort()

        def listen(message):
            if "Content Security Policy" in message.text:
                faults.append(message.text)

        page = browser.new_page(**options)
        pages.append(page)
        page.set_default_timeout(60_000)
        page.route("**/*", check)
        page.on("pageerror", faults.append)
        page.on("console", listen)
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        if page.evaluate("window.ran || document.images.length"):
            faults.append("a name became markup")
        page.close()
    assert not faults
