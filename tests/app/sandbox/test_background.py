"""Processes that last, and the browser that a repository's own tests find."""

import asyncio

import pytest

from app.sandbox.executor.browser import DRIVER
from tests.app.sandbox.bench import sandbox, workbench

LAUNCH = """require("playwright-core").chromium.launch().then(async (browser) => {
  const page = await browser.newPage();
  await page.setContent("<title>Launched</title>");
  require("node:assert").equal(await page.title(), "Launched");
  await browser.close();
});"""


async def test_the_limits_hold_between_calls(tmp_path):
    flood = "until [ -e /tmp/go ]; do sleep 0.1; done; head -c 3000000 /dev/zero; exec sleep 200"
    async with (
        workbench(tmp_path, settings={"sandbox_output_mb": 1}) as (bench, head),
        sandbox(bench, head) as box,
    ):
        await box.call("start", command=flood, seconds=0)
        await box.call("shell", command="touch /tmp/go", seconds=60)
        while "is running" in (output := (await box.call("output", id=1))["output"]):
            await asyncio.sleep(0.1)

    assert output.endswith("has ended. Stopped at the output limit of 1 MB.]")


@pytest.mark.slow
async def test_a_repositorys_playwright_finds_the_systems_chromium(tmp_path):
    install = f"mkdir node_modules && ln -s {DRIVER}/package node_modules/playwright-core"
    steps = {"setup": [install], "lint": [f"{DRIVER}/node launch.js"]}
    async with workbench(tmp_path, {"launch.js": LAUNCH}, **steps) as (bench, head):
        [check] = await bench.try_out(head)

    assert check.status == "passed", check.detail
