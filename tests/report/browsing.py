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


# Scrolls a table's box, and lists the pinned cells of its head and first row that lie under another cell.
NAMES_ON_TOP = """(box) => {
    box.scrollIntoView();
    const covered = [];
    for (const left of [40, 150, 9999]) {
        box.scrollLeft = left;
        const cells = [...box.querySelectorAll("tr:first-child > *")];
        for (const cell of cells.filter((own) => getComputedStyle(own).left !== "auto")) {
            const { x, y, width, height } = cell.getBoundingClientRect();
            for (const share of [0.1, 0.5, 0.9]) {
                const top = document.elementFromPoint(x + share * width, y + height / 2);
                if (!cell.contains(top)) covered.push([left, cell.textContent]);
            }
        }
    }
    return { scrolled: box.scrollLeft, covered };
}"""
