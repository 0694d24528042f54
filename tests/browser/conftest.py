"""Chromium on the real server. Any error in the browser's console fails the test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.reader import Reader

PATIENCE_MS = 60_000
DESKTOP = {"viewport": {"width": 1440, "height": 790}, "locale": "en-US", "reduced_motion": "reduce"}

expect.set_options(timeout=PATIENCE_MS)


# Not for the whole session: Playwright keeps an event loop running, which other tests would trip over.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def new_reader(browser, server_url):
    """`new_reader(**options)` takes Playwright's context options. Motion is reduced unless they say otherwise."""
    readers = []

    def make(url=server_url, **options):
        context = browser.new_context(**{**DESKTOP, **options})
        context.set_default_timeout(PATIENCE_MS)
        readers.append(Reader(context.new_page(), url))
        return readers[-1]

    yield make
    for reader in readers:
        reader.page.context.close()
    assert [error for reader in readers for error in reader.errors] == []


@pytest.fixture
def reader(new_reader):
    return new_reader()
