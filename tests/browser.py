"""Headless Chromium, for the tests of pages. `make test` installs it."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    # Whatever a page asks for, nothing leaves this machine.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, "
    "EXCLUDE localhost, EXCLUDE *.localhost",
]
PATIENCE_MS = 90_000


@asynccontextmanager
async def browsing(**options):
    """A Playwright page in a new browser. `options` are a context's, such as `viewport`."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not on the PATH: run `make browser`."
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=FLAGS)
        try:
            page = await browser.new_page(**options)
            page.set_default_timeout(PATIENCE_MS)
            yield page
        finally:
            await browser.close()
