"""The dashboard in a browser that has opened the printed link."""

import os
from contextlib import asynccontextmanager

import aiohttp
from yarl import URL

from app.clock import SystemClock
from handlers.dashboard.server import serving
from tests.browser import browsing

PHONE = {"width": 360, "height": 740}


async def signed_in_origin(link):
    """Where the link takes a browser."""
    browser = {"Sec-Fetch-Mode": "navigate"}
    async with aiohttp.request("GET", link, headers=browser, allow_redirects=False) as moved:
        return str(URL(moved.headers["Location"]).origin())


@asynccontextmanager
async def dashboard(settings, clock=None, **options):
    """A page on which `goto` takes a path. The test fails if a script or the policy complains."""
    complaints = []
    async with (
        serving(settings, clock or SystemClock(), "127.0.0.1", 0) as link,
        browsing(base_url=await signed_in_origin(link), **options) as page,
    ):
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda message: complaints.append(message.text))
        await page.goto(link)
        yield page
    assert [text for text in complaints if "Failed to load resource" not in text] == []


def path_of(pull):
    return f"/runs/{pull.repo.id}/{pull.number}"


async def check_layout(page, name):
    """The page fits a phone. With SCREENSHOTS=DIR, its picture is saved at both widths."""
    folder = os.environ.get("SCREENSHOTS")
    usual = page.viewport_size
    for device, size in (("phone", PHONE), ("desktop", usual)):
        await page.set_viewport_size(size)
        if folder:
            await page.screenshot(path=f"{folder}/{name}-{device}.png", full_page=True)
        assert await page.evaluate("document.documentElement.scrollWidth") == size["width"]
