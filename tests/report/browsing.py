"""Headless Chromium, and pages that keep a record of what went wrong in them."""

import shutil
from contextlib import contextmanager

WIDE, NARROW = {"width": 1280, "height": 900}, {"width": 360, "height": 700}


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def launch(playwright):
    return playwright.chromium.launch(executable_path=find_chromium())


@contextmanager
def visit(browser, path, **options):
    """A page that, until it is left, may log no error, fetch nothing and run no script from a name."""
    faults = []
    with browser.new_context(**{"viewport": WIDE, "offline": True} | options) as context:
        context.set_default_timeout(20_000)
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "request", lambda sent: sent.url.startswith(("data:", path.as_uri())) or faults.append(sent.url)
        )
        page.goto(path.as_uri())
        yield page
        assert page.evaluate("window.broken") is None
    assert faults == []


def overflow(page):
    """The pixels by which the page is wider than its window."""
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")
