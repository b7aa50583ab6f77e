"""A real browser on a real guard's pages."""

import os
import re
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from rig import get, process, until


@contextmanager
def watched(browser, folder, *arguments):
    """A command that serves the dashboard, and a page on it."""
    with process(folder / "out", *arguments) as guard:
        page, errors = browser.new_page(viewport={"width": 1280, "height": 900}), []
        page.on("pageerror", errors.append)
        page.goto(until(lambda: re.search(r"Dashboard: (\S+)", (folder / "out").read_text()), 90)[1])
        yield guard, page
        page.close()
    assert not errors


def running(browser, bundle, folder, name, *options):
    bundle.save(folder / "guard.sg")
    broker = () if "--mqtt" in options else ("--broker-port", 0)
    return watched(
        browser, folder, "run", folder / "guard.sg", "--stream", name, "--dashboard", "--port", 0, *broker, *options
    )


def says(page, headline, health):
    expect(page.locator("#headline")).to_contain_text(headline)
    assert get(page.url + "healthz")[0] == health


def look(page, name):
    """Pictures for a person to judge, if STREAMGUARD_TEST_PICTURES names a folder."""
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("STREAMGUARD_TEST_PICTURES"):
            page.wait_for_timeout(400)
            page.screenshot(path=Path(folder) / f"{name}-{width}.png", full_page=True)
